//! How a medium's functions of z become tables.

use std::cell::Cell;

use tercet_core::{Call, Complex64, Result};

use super::bins::Bins;
use super::curve::Interpolation;
use super::{Along, Curve};
use crate::propagation::{FitOptions, Profile};
use crate::{KERNEL, invalid};

/// A function is first sampled at least this often, in m, with a count within these limits. That finds a splice
/// or a lossy section of a tenth of a metre in ten kilometres.
const SPACING: f64 = 0.08;
const PROBES: [f64; 2] = [1024.0, 131_072.0];

/// The frequencies at which that is done, for a function that has them.
const FREQUENCIES: usize = 5;

pub struct Tables<'a> {
    pub call: &'a Call<'a>,
    pub length: f64,
    options: FitOptions,
}

impl<'a> Tables<'a> {
    pub fn new(call: &'a Call<'a>, length: f64, options: &FitOptions) -> Self {
        Self { call, length, options: options.scouted() }
    }

    /// With pieces and kinks that suit some values of a function too.
    pub fn with_function(self, sample: impl Fn(f64) -> Result<Vec<f64>>) -> Result<Self> {
        let probes = (self.length / SPACING).clamp(PROBES[0], PROBES[1]) as usize;
        let sample = |z| self.call.poll().and_then(|()| sample(z));
        Ok(Self { options: self.options.scouting([0.0, self.length], probes, sample)?, ..self })
    }

    pub fn with_along(self, along: &Along) -> Result<Self> {
        let length = self.length;
        let tables = Self { options: self.options.and_kinks(&along.kinks(length)), ..self };
        if !along.numbers().is_empty() {
            return Ok(tables);
        }
        tables.with_function(|z| Ok(vec![along.at(z, length)?]))
    }

    pub fn with_curve(
        self,
        [subject, name]: [&str; 2],
        curve: &Curve,
        bins: &Bins<'_>,
    ) -> Result<Self> {
        if !curve.varies() {
            return Ok(self);
        }
        let (omega, omega0) = (Self::frequencies(bins), bins.grid.omega0());
        self.with_function(|z| {
            curve.sample((subject, name, Interpolation::Linear), &omega, [omega0, z])
        })
    }

    /// The central frequency, and a few across the band.
    pub fn frequencies(bins: &Bins<'_>) -> Vec<f64> {
        let others = bins.omega.iter().step_by(bins.omega.len().div_ceil(FREQUENCIES - 1));
        [bins.grid.omega0()].into_iter().chain(others.copied()).collect()
    }

    /// A table of `sample(z)`, or its one value.
    pub fn of(
        &self,
        varies: bool,
        sample: impl Fn(f64) -> Result<Vec<Complex64>>,
    ) -> Result<Profile> {
        let first = sample(if varies { self.length / 2.0 } else { 0.0 })?;
        if !varies {
            return Profile::constant(&first);
        }
        let fill = |z, values: &mut [Complex64]| {
            self.call.poll()?;
            let found = sample(z)?;
            if found.len() != values.len() {
                return Err(invalid(
                    KERNEL,
                    format!("a function of z changes its shape at z = {z} m"),
                ));
            }
            values.copy_from_slice(&found);
            Ok(())
        };
        Profile::fit(first.len(), [0.0, self.length], fill, &self.options)
    }

    /// The same for a few real numbers.
    pub fn of_reals<V: IntoIterator<Item = f64>>(
        &self,
        varies: bool,
        sample: impl Fn(f64) -> Result<V>,
    ) -> Result<Profile> {
        self.of(varies, |z| Ok(sample(z)?.into_iter().map(Complex64::from).collect()))
    }

    /// About the least and the greatest value of a function that is not negative.
    pub fn extremes(
        &self,
        varies: bool,
        function: impl Fn(f64) -> Result<f64>,
    ) -> Result<[f64; 2]> {
        let seen = Cell::new([f64::INFINITY, 0.0]);
        self.of_reals(varies, |z| {
            let (value, [low, high]) = (function(z)?, seen.get());
            seen.set([value.min(low), value.max(high)]);
            Ok([value])
        })?;
        Ok(seen.get())
    }
}
