//! The times and frequencies on which a pulse is sampled.

use std::f64::consts::TAU;

use tercet_core::Result;

use crate::{LIGHT, check_positive, invalid};

const SUBJECT: &str = "Grid";

const POINTS: std::ops::RangeInclusive<usize> = 8..=1 << 26;

/// Longer than any wave that a pulse is made of, and shorter than a wavelength given in µm or nm.
const LONGEST_WAVELENGTH: f64 = 0.05;

/// A periodic window of time, in the frame that moves with the group velocity at a central wavelength.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    points: usize,
    window: f64,
    wavelength: f64,
    is_carrier: bool,
    band: Option<[f64; 2]>,
}

fn check_wavelength(name: &str, wavelength: f64) -> Result<()> {
    check_positive(SUBJECT, name, wavelength)?;
    if wavelength > LONGEST_WAVELENGTH {
        return Err(invalid(SUBJECT, format!("{name} is in metres, so {wavelength} is too long")));
    }
    Ok(())
}

impl Grid {
    /// For an envelope: `points` times over `window` seconds, about a `wavelength` in metres.
    pub fn new(points: usize, window: f64, wavelength: f64) -> Result<Self> {
        if !POINTS.contains(&points) {
            return Err(invalid(
                SUBJECT,
                format!("the points must be from 8 to 2²⁶, not {points}"),
            ));
        }
        check_positive(SUBJECT, "the window", window)?;
        check_wavelength("the wavelength", wavelength)?;
        Ok(Self { points, window, wavelength, is_carrier: false, band: None })
    }

    /// For the field itself, with its carrier. The points must resolve the third harmonic.
    pub fn carrier_resolved(points: usize, window: f64, wavelength: f64) -> Result<Self> {
        let grid = Self { is_carrier: true, ..Self::new(points, window, wavelength)? };
        grid.check_third_harmonic().map(|()| grid)
    }

    /// Keeps only the wavelengths between these two, in metres. They must enclose the central one.
    pub fn with_band(self, [a, b]: [f64; 2]) -> Result<Self> {
        [a, b].into_iter().try_for_each(|end| check_wavelength("an end of the band", end))?;
        if !(a.min(b) < self.wavelength && self.wavelength < a.max(b)) {
            return Err(invalid(
                SUBJECT,
                format!(
                    "the band from {a:e} to {b:e} m must enclose the wavelength {:e} m",
                    self.wavelength
                ),
            ));
        }
        Ok(Self { band: Some([a.min(b), a.max(b)]), ..self })
    }

    /// The number of times.
    pub fn points(&self) -> usize {
        self.points
    }

    /// The period, in seconds.
    pub fn window(&self) -> f64 {
        self.window
    }

    /// The central wavelength, in metres.
    pub fn wavelength(&self) -> f64 {
        self.wavelength
    }

    /// Whether it holds the field with its carrier.
    pub fn is_carrier_resolved(&self) -> bool {
        self.is_carrier
    }

    /// The shortest and the longest wavelength that are kept, if it has such limits.
    pub fn band(&self) -> Option<[f64; 2]> {
        self.band
    }

    /// The central angular frequency.
    pub fn omega0(&self) -> f64 {
        TAU * LIGHT / self.wavelength
    }

    /// `(j − points/2)·window/points`
    pub fn times(&self) -> Vec<f64> {
        let half = self.points as f64 / 2.0;
        (0..self.points).map(|j| (j as f64 - half) * self.window / self.points as f64).collect()
    }

    /// The angular frequency of each term of a forward transform of a result.
    pub fn frequencies(&self) -> Vec<f64> {
        let (n, centre) = (self.points, if self.is_carrier { 0.0 } else { self.omega0() });
        let turns = |k: usize| if 2 * k < n { -(k as f64) } else { (n - k) as f64 };
        (0..n).map(|k| centre + turns(k) * TAU / self.window).collect()
    }

    pub(crate) fn step(&self) -> f64 {
        self.window / self.points as f64
    }

    /// The terms of the state, which is a real field's half spectrum or an envelope's whole one.
    #[doc(hidden)]
    pub fn bins(&self) -> usize {
        if self.is_carrier { self.points / 2 + 1 } else { self.points }
    }

    /// Their angular frequencies.
    pub(crate) fn bin_frequencies(&self) -> Vec<f64> {
        if !self.is_carrier {
            return self.frequencies();
        }
        (0..self.bins()).map(|k| k as f64 * TAU / self.window).collect()
    }

    /// Which bins may hold light. An envelope's reach below ω = 0 unless they must be `physical`.
    pub(crate) fn open_bins(&self, physical: bool) -> Vec<bool> {
        let is_open = |(k, omega): (usize, f64)| match self.band {
            _ if self.is_carrier && (k == 0 || 2 * k == self.points) => false,
            Some([short, long]) => (TAU * LIGHT / long..=TAU * LIGHT / short).contains(&omega),
            None => omega > 0.0 || !physical,
        };
        self.bin_frequencies().into_iter().enumerate().map(is_open).collect()
    }

    pub(crate) fn check_third_harmonic(&self) -> Result<()> {
        let reach = if self.is_carrier { 3.0 } else { 2.0 } * self.omega0();
        let needed = (reach * self.window / std::f64::consts::PI).floor() + 1.0;
        if self.points as f64 >= needed {
            return Ok(());
        }
        Err(invalid(
            SUBJECT,
            format!(
                "the third harmonic needs at least {needed} points in this window, not {}",
                self.points
            ),
        ))
    }
}
