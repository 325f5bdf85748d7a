//! A measured spectrum, and the pulse that it makes on a grid.

use std::f64::consts::{PI, TAU};

use tercet_arrays::fft::Plan;
use tercet_core::{Array, Complex64, Context, Result, Scalar, View};

use crate::{Grid, LIGHT, check_finite, check_positive, invalid};

const SUBJECT: &str = "Spectrum";

/// The grid may leave out this share of a spectrum's energy.
const LOST: f64 = 1e-3;

/// The phase counts where the intensity is above this share of its peak. Elsewhere it is noise, and it goes on
/// in a straight line.
const PHASE_FLOOR: f64 = 1e-6;

/// The energy for each frequency of a pulse, and its spectral phase.
#[derive(Clone, Debug, PartialEq)]
pub struct Spectrum {
    /// These ascend.
    omega: Vec<f64>,
    intensity: Vec<f64>,
    /// It is unwrapped, and has no mean delay.
    phase: Vec<f64>,
}

/// A cubic through the values at two knots, whose slopes there are those of parabolas through the neighbours.
fn interpolate(x: &[f64], y: &[f64], point: f64) -> f64 {
    let j = x[1..x.len() - 1].partition_point(|&knot| knot <= point);
    let secant = |at: usize| (y[at + 1] - y[at]) / (x[at + 1] - x[at]);
    let slope = |at: usize| {
        let middle = at.clamp(1, x.len() - 2);
        let bend = (secant(middle) - secant(middle - 1)) / (x[middle + 1] - x[middle - 1]);
        secant(middle - 1) + bend * (2.0 * x[at] - x[middle] - x[middle - 1])
    };
    let (width, share) = (x[j + 1] - x[j], (point - x[j]) / (x[j + 1] - x[j]));
    let bulge = (1.0 - share) * (slope(j) - secant(j)) - share * (slope(j + 1) - secant(j));
    y[j] + width * share * (secant(j) + (1.0 - share) * bulge)
}

/// Takes the jumps of 2π and the mean slope out of a phase. Each rise is taken as near as can be to the last one,
/// from the peak outwards, so a chirp may pass π between samples.
fn straightened(omega: &[f64], intensity: &[f64], phase: &[f64]) -> Vec<f64> {
    let peak = (0..omega.len()).max_by(|&a, &b| intensity[a].total_cmp(&intensity[b])).unwrap_or(0);
    let range =
        phase.iter().fold([f64::MAX, f64::MIN], |[low, high], &own| [own.min(low), own.max(high)]);
    let is_wrapped = range[1] - range[0] < 1.01 * TAU;
    let mut smooth = vec![0.0; omega.len()];
    for side in [(peak..omega.len()).collect::<Vec<_>>(), (0..=peak).rev().collect()] {
        let mut slope = 0.0;
        for pair in side.windows(2) {
            let (gap, given) = (omega[pair[1]] - omega[pair[0]], phase[pair[1]] - phase[pair[0]]);
            let turns = if is_wrapped { ((given - slope * gap) / TAU).round() } else { 0.0 };
            let is_known = !given.is_nan()
                && intensity[pair[0]].min(intensity[pair[1]]) > PHASE_FLOOR * intensity[peak];
            let rise = if is_known { given - TAU * turns } else { slope * gap };
            // A jump of about π, as at a null, says nothing of the slope.
            if (rise - slope * gap).abs() < PI / 2.0 || !is_wrapped {
                slope = rise / gap;
            }
            smooth[pair[1]] = smooth[pair[0]] + rise;
        }
    }
    let mean = |values: &[f64]| {
        (1..omega.len())
            .map(|at| (intensity[at] + intensity[at - 1]) * (values[at] - values[at - 1]))
            .sum::<f64>()
    };
    let delay = mean(&smooth) / mean(omega);
    smooth.iter().zip(omega).map(|(own, at)| own - delay * (at - omega[peak])).collect()
}

impl Spectrum {
    /// From the energy for each wavelength, in any unit, at wavelengths in m, as a spectrometer gives it. Any phase
    /// is in radians, may be wrapped, and curves upwards for a positive GDD. It goes on straight where it is NaN.
    /// Without one the pulse is as short as can be.
    pub fn over_wavelengths(
        wavelengths: &[f64],
        intensity: &[f64],
        phase: Option<&[f64]>,
    ) -> Result<Self> {
        wavelengths.iter().try_for_each(|&own| check_positive(SUBJECT, "a wavelength", own))?;
        let omega: Vec<_> = wavelengths.iter().map(|own| TAU * LIGHT / own).collect();
        let jacobian = wavelengths
            .iter()
            .chain(std::iter::repeat(&1.0))
            .map(|own| (own / wavelengths[0]).powi(2));
        let intensity: Vec<_> =
            intensity.iter().zip(jacobian).map(|(own, factor)| own * factor).collect();
        Self::over_frequencies(&omega, &intensity, phase)
    }

    /// The same from the energy for each frequency, at angular frequencies in rad/s.
    pub fn over_frequencies(
        omega: &[f64],
        intensity: &[f64],
        phase: Option<&[f64]>,
    ) -> Result<Self> {
        if omega.len() < 3
            || intensity.len() != omega.len()
            || phase.is_some_and(|own| own.len() != omega.len())
        {
            return Err(invalid(
                SUBJECT,
                "it needs three or more samples, with equally many in each column",
            ));
        }
        omega.iter().try_for_each(|&own| check_positive(SUBJECT, "a frequency", own))?;
        let known = phase.unwrap_or_default().iter().filter(|own| !own.is_nan());
        check_finite(
            SUBJECT,
            "each sample",
            &intensity.iter().chain(known).copied().collect::<Vec<_>>(),
        )?;
        let peak = intensity.iter().copied().fold(0.0, f64::max);
        check_positive(SUBJECT, "the highest intensity", peak)?;
        let mut order: Vec<_> = (0..omega.len()).collect();
        order.sort_by(|&a, &b| omega[a].total_cmp(&omega[b]));
        let sorted = |values: &[f64]| order.iter().map(|&at| values[at]).collect::<Vec<_>>();
        let omega = sorted(omega);
        if !omega.is_sorted_by(|a, b| a < b) {
            return Err(invalid(SUBJECT, "two samples are at the same frequency"));
        }
        let intensity: Vec<_> = sorted(intensity).iter().map(|own| own.max(0.0) / peak).collect();
        let phase = phase
            .map_or(vec![0.0; omega.len()], |own| straightened(&omega, &intensity, &sorted(own)));
        Ok(Self { omega, intensity, phase })
    }

    /// The energy up to each sample, in the unit of the intensity.
    fn cumulative(&self) -> Vec<f64> {
        let cells = self.omega.windows(2).zip(self.intensity.windows(2));
        let sums = cells.scan(0.0, |sum, (x, y)| {
            *sum += (x[1] - x[0]) * (y[0] + y[1]) / 2.0;
            Some(*sum)
        });
        [0.0].into_iter().chain(sums).collect()
    }

    /// The energy below a frequency.
    fn below(&self, sums: &[f64], omega: f64) -> f64 {
        let (x, y) = (&self.omega, &self.intensity);
        let j = x[1..x.len() - 1].partition_point(|&knot| knot <= omega);
        let share = ((omega - x[j]) / (x[j + 1] - x[j])).clamp(0.0, 1.0);
        sums[j] + (x[j + 1] - x[j]) * share * (y[j] + share * (y[j + 1] - y[j]) / 2.0)
    }

    /// The pulse with this energy in J, in √W on the grid's times and centred in its window. With the carrier it is
    /// the analytic signal. A grid that would cut off the spectrum is refused.
    pub fn pulse<C: Scalar>(&self, device: &Context, grid: &Grid, energy: f64) -> Result<Array<C>> {
        if !(energy >= 0.0 && energy.is_finite()) {
            return Err(invalid(
                SUBJECT,
                format!("the energy must be finite and not negative, not {energy}"),
            ));
        }
        let (sums, spacing, x) = (self.cumulative(), TAU / grid.window(), &self.omega);
        let is_open = |omega: f64| {
            omega > 0.0
                && grid
                    .band()
                    .is_none_or(|[short, long]| (short..=long).contains(&(TAU * LIGHT / omega)))
        };
        let cell = |omega: f64| {
            self.below(&sums, omega + spacing / 2.0) - self.below(&sums, omega - spacing / 2.0)
        };
        let omega = grid.frequencies();
        let kept = omega.iter().filter(|&&own| is_open(own)).map(|&own| cell(own)).sum::<f64>()
            / sums[sums.len() - 1];
        if kept < 1.0 - LOST {
            let lit = || {
                x.iter()
                    .zip(&self.intensity)
                    .filter(|own| *own.1 > 0.0)
                    .map(|own| TAU * LIGHT / own.0)
            };
            let (long, short) = (lit().next().unwrap_or(0.0), lit().next_back().unwrap_or(0.0));
            let problem = format!(
                "it reaches from {short:.3e} to {long:.3e} m, and {:.1} % of its energy lies outside the grid. Use more points, a wider band, or another central wavelength",
                100.0 * (1.0 - kept)
            );
            return Err(invalid(SUBJECT, problem));
        }
        let is_late = |&at: &usize| {
            2.0 * (self.phase[at] - self.phase[at - 1]).abs() > grid.window() * (x[at] - x[at - 1])
        };
        if (1..x.len()).filter(is_late).map(|at| sums[at] - sums[at - 1]).sum::<f64>()
            > LOST * sums[sums.len() - 1]
        {
            return Err(invalid(
                SUBJECT,
                "its phase makes the pulse longer than the window. Use a longer one",
            ));
        }
        let roots: Vec<_> = self.intensity.iter().map(|own| own.sqrt()).collect();
        // The middle of the window is half a period after the transform's origin.
        let centre = if grid.is_carrier_resolved() { 0.0 } else { grid.omega0() };
        let term = |&omega: &f64| match is_open(omega) && (x[0]..=x[x.len() - 1]).contains(&omega) {
            true => Complex64::from_polar(
                interpolate(x, &roots, omega).max(0.0),
                interpolate(x, &self.phase, omega) + (omega - centre) * grid.window() / 2.0,
            ),
            false => Complex64::ZERO,
        };
        let terms: Vec<_> = omega.iter().map(term).collect();
        let total = terms.iter().map(Complex64::norm_sqr).sum::<f64>();
        if terms.iter().filter(|own| own.norm_sqr() > 1e-2).count() < 3 {
            let problem = format!(
                "it is too narrow for frequencies that are {spacing:.3e} rad/s apart. Use a longer window"
            );
            return Err(invalid(SUBJECT, problem));
        }
        let field =
            Plan::new([grid.points()]).ifft(device, View::from_slice(&terms, [terms.len()])?)?;
        let scale = grid.points() as f64 * (energy / (total * grid.window())).sqrt();
        let values = field.as_slice()?.iter().map(|own| (own * scale).convert());
        Array::from_vec(values.collect(), [grid.points()])
    }
}
