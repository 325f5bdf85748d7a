//! The points across a beam.

use std::f64::consts::{PI, TAU};

use tercet_core::{Complex64, Result};

use crate::hollow::{bessel_mode, bessel_zeros};
use crate::propagation::Profile;
use crate::{Absorber, Transverse, check_positive, invalid};

const SUBJECT: &str = "CrossSection";

/// The Hankel transform is a matrix, which takes 512 MiB for this many points.
const MAX_RADIAL: usize = 4096;

const MAX_POINTS: usize = 1 << 16;

const MAX_AREA: usize = 1 << 26;

/// Waves beyond this share of the highest wavenumber count as too fine for the points.
const FINE: f64 = 0.75;

/// The rim is this share of the way from the edge to the axis.
const RIM: f64 = 1.0 / 16.0;

/// The points across a beam, in m.
#[derive(Clone, Debug, PartialEq)]
pub struct CrossSection {
    /// The points and the extent of each axis.
    axes: Vec<(usize, f64)>,
    is_radial: bool,
}

/// The wave that a bin of a transform stands for, in whole turns.
fn turns(bin: usize, points: usize) -> f64 {
    bin.min(points - bin) as f64
}

impl CrossSection {
    /// For a round beam, which is 0 at the `radius`. The points are those of the quasi-discrete Hankel transform
    /// (Guizar-Sicairos and Gutiérrez-Vega, J. Opt. Soc. Am. A 21, 53), and are nearly even.
    pub fn radial(points: usize, radius: f64) -> Result<Self> {
        Self::checked(vec![(points, radius)], true)
    }

    /// For a periodic box, with its points and its widths along y and then x.
    pub fn cartesian(points: [usize; 2], widths: [f64; 2]) -> Result<Self> {
        Self::checked(points.into_iter().zip(widths).collect(), false)
    }

    /// For a beam that is periodic along x, and the same at each y.
    pub fn line(points: usize, width: f64) -> Result<Self> {
        Self::checked(vec![(points, width)], false)
    }

    fn checked(axes: Vec<(usize, f64)>, is_radial: bool) -> Result<Self> {
        let most = if is_radial { MAX_RADIAL } else { MAX_POINTS };
        for &(points, extent) in &axes {
            check_positive(SUBJECT, if is_radial { "the radius" } else { "the width" }, extent)?;
            if !(4..=most).contains(&points) {
                return Err(invalid(
                    SUBJECT,
                    format!("the points of an axis must be from 4 to {most}, not {points}"),
                ));
            }
        }
        let section = Self { axes, is_radial };
        if section.len() > MAX_AREA {
            return Err(invalid(
                SUBJECT,
                format!("it may have 2²⁶ points in all, not {}", section.len()),
            ));
        }
        Ok(section)
    }

    /// The points of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.0).collect()
    }

    fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.0).product()
    }

    /// The positions along each axis: r, or y and x, or x. A periodic one has 0 at the index `points / 2`.
    pub fn coordinates(&self) -> Vec<Vec<f64>> {
        let along = |&(points, extent): &(usize, f64)| {
            if self.is_radial {
                let zeros = bessel_zeros(0, points + 1);
                return zeros[..points].iter().map(|zero| zero / zeros[points] * extent).collect();
            }
            (0..points)
                .map(|at| (at as f64 - (points / 2) as f64) * extent / points as f64)
                .collect()
        };
        self.axes.iter().map(along).collect()
    }

    /// The area in m² that each point stands for, in row-major order. On a line it is a width.
    pub fn areas(&self) -> Vec<f64> {
        let (points, radius) = self.axes[0];
        if !self.is_radial {
            return vec![self.cell(); self.len()];
        }
        let zeros = bessel_zeros(0, points + 1);
        zeros[..points]
            .iter()
            .map(|&zero| PI * (2.0 * radius / (zeros[points] * libm::j1(zero))).powi(2))
            .collect()
    }

    fn cell(&self) -> f64 {
        self.axes.iter().map(|&(points, extent)| extent / points as f64).product()
    }

    #[doc(hidden)]
    pub fn is_line(&self) -> bool {
        !self.is_radial && self.axes.len() == 1
    }

    /// Joins a value for each point of each axis into one for each point.
    fn joined<V: Copy>(axes: Vec<Vec<V>>, join: impl Fn(V, V) -> V) -> Vec<V> {
        let pairs = |a: Vec<V>, b: Vec<V>| {
            a.iter()
                .flat_map(|&a| b.iter().map(move |&b| (a, b)))
                .map(|(a, b)| join(a, b))
                .collect()
        };
        axes.into_iter().reduce(pairs).unwrap_or_default()
    }

    fn wavenumbers(&self) -> Vec<Vec<f64>> {
        let along = |&(points, extent): &(usize, f64)| {
            if self.is_radial {
                return bessel_zeros(0, points).iter().map(|zero| zero / extent).collect();
            }
            (0..points).map(|bin| TAU * turns(bin, points) / extent).collect()
        };
        self.axes.iter().map(along).collect()
    }

    /// About the share of its waves that differ in `k⊥²`, where that is small enough to exploit.
    pub(super) fn distinct_share(&self) -> f64 {
        match self.axes[..] {
            [y, x] if y == x => 1.0 / 7.0,
            [_, _] => 1.0 / 3.5,
            _ => 1.0,
        }
    }

    /// `k⊥²` of each wave.
    pub(super) fn squares(&self) -> Vec<f64> {
        let squares =
            self.wavenumbers().into_iter().map(|axis| axis.iter().map(|k| k * k).collect());
        Self::joined(squares.collect(), |a, b| a + b)
    }

    /// The greatest over the axes of each value, as a share of the greatest on its axis.
    fn outermost(axes: Vec<Vec<f64>>) -> Vec<f64> {
        let shares = axes.into_iter().map(|axis| {
            let most = axis.iter().fold(0.0, |most, own| own.abs().max(most));
            axis.iter().map(|own| own.abs() / most).collect()
        });
        Self::joined(shares.collect(), f64::max)
    }

    /// The way from its waves to its points, with `stacked` polarisations at each.
    pub(super) fn geometry(
        &self,
        shape: Vec<usize>,
        stacked: usize,
        absorber: (&Absorber, f64),
    ) -> Result<Transverse> {
        let (points, extent) = self.axes[0];
        let mut geometry = if self.is_radial {
            let modes: Vec<_> =
                bessel_zeros(0, points).into_iter().map(|u| bessel_mode(0, u)).collect();
            let at = |r: f64| modes.iter().map(move |mode| mode(r / extent) / extent);
            let values: Vec<_> = self.coordinates().remove(0).into_iter().flat_map(at).collect();
            Transverse::of_modes(shape, &values, &self.areas(), &at(0.0).collect::<Vec<_>>())?
        } else {
            let phases = self.axes.iter().map(|&(n, _)| {
                let phase = |bin: usize| {
                    Complex64::cis(TAU * (bin * (n / 2) % n) as f64 / n as f64) / (n as f64).sqrt()
                };
                (0..n).map(phase).collect()
            });
            let axis = Profile::constant(&Self::joined(phases.collect(), |a, b| a * b))?;
            Transverse { cell: self.cell(), ..Transverse::plain(shape, axis)? }
        };
        let each =
            |values: Vec<f64>| values.into_iter().flat_map(|own| vec![own; stacked]).collect();
        let beyond = |shares: &[f64], limit: f64| {
            each(shares.iter().map(|&own| f64::from(own > limit)).collect())
        };
        let (outward, names) = (
            Self::outermost(self.coordinates()),
            if self.is_radial { &["r"][..] } else { &["y", "x"][2 - self.axes.len()..] },
        );
        geometry.rows = [points, self.len() / points, stacked];
        geometry.is_sampled = self.is_radial;
        (geometry.areas, geometry.rim) = (each(self.areas()), beyond(&outward, 1.0 - RIM));
        geometry.fine = beyond(&Self::outermost(self.wavenumbers()), FINE);
        geometry.absorption = absorber.0.in_space(&outward, absorber.1);
        geometry.coordinates =
            names.iter().map(|&name| name.into()).zip(self.coordinates()).collect();
        Ok(geometry)
    }

    pub(super) fn describe(&self) -> (&'static str, Vec<f64>) {
        (
            if self.is_radial { "radius" } else { "widths" },
            self.axes.iter().map(|axis| axis.1).collect(),
        )
    }
}
