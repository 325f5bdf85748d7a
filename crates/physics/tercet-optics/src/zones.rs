//! The parts of the band and of the window that must stay nearly empty, and how fast light moves towards them.

use std::f64::consts::TAU;
use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Complex64, Result, Scalar, View};
use tercet_linalg::stack::sizes;

use crate::problem::depths;
use crate::{LIGHT, Problem};

/// The edges of the window and of the band are this share of it, at each end.
const EDGE: f64 = 1.0 / 64.0;

/// The least weight of the band's red edge.
const FAR_RED: f64 = 0.04;

/// Light counts as going round the window at most this many times over the medium's length.
pub const MAX_ROUNDS: f64 = 16.0;

/// An operator that varies is looked at in this many places.
const LOOKS: usize = 9;

/// A wave has at least this share of its mean power at the window's edges.
const WAVE: f64 = 0.25;

/// The power of a train of pulses has less than this share of a term with the window's own period.
const TRAIN: f64 = 1e-3;

/// Some stretches of the last axis of an array.
pub struct Zone(Vec<Range<usize>>);

impl Zone {
    fn of(is_inside: &[bool]) -> Self {
        let (mut ranges, mut start) = (Vec::new(), 0);
        for alike in is_inside.chunk_by(|a, b| a == b) {
            ranges.extend(alike[0].then_some(start..start + alike.len()));
            start += alike.len();
        }
        Self(ranges)
    }

    /// The open bins whose angular frequency and depth in the band's edge pass a test.
    fn of_bins(problem: &Problem, test: impl Fn(f64, f64) -> bool) -> Self {
        let all = problem.grid.bin_frequencies().into_iter().zip(&problem.open);
        let open: Vec<_> = all.clone().filter(|bin| *bin.1 > 0.0).map(|bin| bin.0).collect();
        let mut depths = depths(&open, problem.grid.omega0(), EDGE);
        let is_inside = |(omega, &open): (f64, &f64)| {
            open > 0.0 && depths.next().is_some_and(|own| test(omega, own))
        };
        Self::of(&all.map(is_inside).collect::<Vec<_>>())
    }

    /// The blue edge of the band and its red edge, each with the weight of the energy there. The matter drives light
    /// in proportion to its frequency, so the faint tail that a plasma sends far into the infrared hardly acts back.
    pub fn band_edges(problem: &Problem) -> [(Self, f64); 2] {
        let (omega0, all) = (problem.grid.omega0(), problem.grid.bin_frequencies());
        let [blue, red] = [true, false].map(|is_blue| {
            Self::of_bins(problem, |omega, depth| depth > 0.0 && (omega > omega0) == is_blue)
        });
        let top = red.0.iter().cloned().flatten().map(|bin| all[bin].abs()).fold(0.0, f64::max);
        [(blue, 1.0), (red, (top / omega0).powi(2).clamp(FAR_RED, 1.0))]
    }

    /// Where a dispersion fit is extrapolated.
    pub fn doubtful(problem: &Problem) -> Self {
        let trusted = problem.transverse.as_ref().map_or(0.0, |own| own.trusted);
        Self::of_bins(problem, |omega, _| omega * trusted > TAU * LIGHT)
    }

    pub fn window_edges(points: usize) -> Self {
        let edge = (EDGE * points as f64).ceil() as usize;
        Self(vec![0..edge, points - edge..points])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// 1 for an index within it, and else 0.
    pub fn weight(&self, index: usize) -> f64 {
        self.0.iter().any(|range| range.contains(&index)).into()
    }

    /// The norm within it of each of some contiguous arrays `(count, rows, len)`.
    pub fn norms<T: Scalar>(&self, call: &Call<'_>, arrays: View<'_, T>) -> Result<Vec<f64>> {
        let (width, mut start) = (self.0.iter().map(Range::len).sum(), 0);
        if width == 0 {
            return Ok(vec![0.0; arrays.shape()[0]]);
        }
        let mut parts = Temporary::<T>::new(call, &[arrays.shape()[0], arrays.shape()[1], width])?;
        for range in &self.0 {
            let target = parts.view_mut().slice(2, start..start + range.len(), 1)?;
            call.transfer(arrays.clone().slice(2, range.clone(), 1)?, target)?;
            start += range.len();
        }
        sizes(call, parts.view())
    }
}

/// How an input fills the window.
#[derive(Clone, Copy, PartialEq)]
pub enum Filled {
    /// With light that ends within it, or is cut off by it.
    Pulse,
    /// The same on a flat background.
    Pedestal,
    /// With a continuous wave or a train of pulses, which is meant to wrap round.
    Wave,
}

impl Filled {
    /// Of one member's field.
    pub fn by<C: Scalar>(problem: &Problem, field: &[C]) -> Self {
        let (points, mut power) = (problem.grid.points(), vec![0.0; problem.grid.points()]);
        let imaginary = f64::from(!problem.grid.is_carrier_resolved());
        for (row, area) in field.chunks(points).zip(problem.areas()) {
            for (sum, own) in power.iter_mut().zip(row.iter().map(|own| own.convert::<Complex64>()))
            {
                *sum += area * (own.re * own.re + imaginary * own.im * own.im);
            }
        }
        let outer = |share: f64| {
            let count = (share * points as f64).ceil() as usize;
            power[..count].iter().chain(&power[points - count..]).sum::<f64>() / (2 * count) as f64
        };
        let turn = Complex64::cis(TAU / points as f64);
        let slowest =
            power.iter().fold(Complex64::ZERO, |sum, own| sum * turn + own).norm() / points as f64;
        match [outer(EDGE), outer(0.125), outer(0.5)] {
            [_, _, mean] if !(mean > 0.0 && mean.is_finite()) => Self::Pulse,
            [edge, _, mean] if edge >= WAVE * mean || slowest < TRAIN * mean => Self::Wave,
            [edge, wings, _] if edge >= 0.7 * wings => Self::Pedestal,
            _ => Self::Pulse,
        }
    }
}

/// How many times light would go round the window over the medium's length, at most: at each bin of the first row,
/// and what each row adds to that at the central frequency.
pub fn rounds(problem: &Problem) -> [Vec<f64>; 2] {
    let (omega, bins) = (problem.grid.bin_frequencies(), problem.grid.bins());
    let spacing = TAU / problem.grid.window();
    let has_next = |bin: usize| {
        let next = (bin + 1) % bins;
        problem.open[bin] * problem.open[next] > 0.0
            && (omega[next] - omega[bin]).abs() < 1.5 * spacing
    };
    let offset = |bin: &usize| (omega[*bin] - problem.grid.omega0()).abs();
    let centre =
        (0..bins).filter(|&bin| has_next(bin)).min_by(|a, b| offset(a).total_cmp(&offset(b)));
    let (mut by_bin, mut by_row) = (vec![0.0_f64; bins], vec![0.0_f64; problem.areas().len()]);
    let looks = if problem.linear.is_constant() { 1 } else { LOOKS };
    for look in 0..looks {
        let rates = problem.linear.at(problem.length * (look as f64 + 0.5) / looks as f64);
        let slope = |row: usize, bin: usize| {
            (rates[row * bins + (bin + 1) % bins].im - rates[row * bins + bin].im) * problem.length
                / TAU
        };
        for bin in (0..bins).filter(|&bin| has_next(bin)) {
            by_bin[bin] = by_bin[bin].max(slope(0, bin).abs().min(MAX_ROUNDS));
        }
        for (row, most) in by_row.iter_mut().enumerate() {
            let class = problem.classes().get(row).copied().unwrap_or(row);
            let own = centre.map_or(0.0, |bin| slope(class, bin) - slope(0, bin));
            *most = most.max(own.abs().min(MAX_ROUNDS));
        }
    }
    [by_bin, by_row]
}
