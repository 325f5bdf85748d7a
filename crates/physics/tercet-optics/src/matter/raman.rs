//! The delayed response, as a filter on a window that is padded unless the light is periodic.

use std::f64::consts::{PI, TAU};

use tercet_core::contracts::is_smooth;
use tercet_core::{Call, Complex64, Result};

use crate::{Grid, check_finite, check_fraction, check_positive, invalid};

const SUBJECT: &str = "Raman";

/// After this many decay times an oscillator is below 10⁻¹⁰.
const DECAYS: f64 = 23.0;

/// The time step is too coarse if this much of the response is left at the highest frequency of the grid.
const UNRESOLVED: f64 = 0.05;

/// Longer than any response, and shorter than one whose times are given in ps or fs.
const LONGEST_TIME: f64 = 1e-3;

/// A measured response has no more samples than this.
const MAX_SAMPLES: usize = 1 << 20;

/// The share of the nonlinearity that is delayed, and its response `h(t)`, whose area is 1.
///
/// With two polarisations `h = h_a + h_b`, where `h_b` is the anisotropic part.
#[derive(Clone, Debug, PartialEq)]
pub struct Raman {
    fraction: f64,
    shape: Shape,
    /// What `h` and `h_b` take from each oscillator or sample.
    amounts: [Vec<f64>; 2],
}

#[derive(Clone, Debug, PartialEq)]
enum Shape {
    Oscillators(Vec<[f64; 2]>),
    Samples(Vec<f64>),
}

impl Raman {
    /// One oscillator, `h ∝ e^(−t/τ₂)·sin(t/τ₁)`.
    pub fn new(fraction: f64, tau1: f64, tau2: f64) -> Result<Self> {
        Self::oscillators(fraction, &[tau1], &[tau2], &[1.0])
    }

    /// A sum of oscillators, whose areas are in the proportions of `weights`.
    pub fn oscillators(fraction: f64, tau1: &[f64], tau2: &[f64], weights: &[f64]) -> Result<Self> {
        if tau1.len() != tau2.len() || tau1.len() != weights.len() {
            return Err(invalid(SUBJECT, "each oscillator needs a tau1, a tau2 and a weight"));
        }
        tau1.iter().chain(tau2).try_for_each(|&tau| check_positive(SUBJECT, "a time", tau))?;
        let times = tau1.iter().zip(tau2).map(|(&a, &b)| [a, b]).collect();
        Self::scaled(fraction, Shape::Oscillators(times), weights, weights.iter().sum())
    }

    /// Samples, in any unit, at times that ascend from 0 or later. The response is linear between them, and 0 outside.
    pub fn measured(fraction: f64, times: &[f64], response: &[f64]) -> Result<Self> {
        check_finite(SUBJECT, "each time", times)?;
        if times.len() != response.len() || !(2..=MAX_SAMPLES).contains(&times.len()) {
            let found = [times.len(), response.len()];
            return Err(invalid(
                SUBJECT,
                format!("it needs from 2 to 2²⁰ times, and as many samples, not {found:?}"),
            ));
        } else if times[0] < 0.0 || !times.is_sorted_by(|a, b| a < b) {
            return Err(invalid(
                SUBJECT,
                "the times must ascend, and a causal response has none below 0",
            ));
        }
        let areas =
            times.windows(2).zip(response.windows(2)).map(|(t, h)| (t[1] - t[0]) * (h[0] + h[1]));
        Self::scaled(fraction, Shape::Samples(times.to_vec()), response, areas.sum::<f64>() / 2.0)
    }

    fn scaled(fraction: f64, shape: Shape, amounts: &[f64], area: f64) -> Result<Self> {
        check_fraction(SUBJECT, "the fraction", fraction, 1.0)?;
        check_positive(SUBJECT, "the response's area", area)?;
        let times = match &shape {
            Shape::Oscillators(times) => times.as_flattened(),
            Shape::Samples(times) => times,
        };
        if let Some(time) = times.iter().rfind(|&&time| time > LONGEST_TIME) {
            return Err(invalid(
                SUBJECT,
                format!("the times are in seconds, so {time} is too long"),
            ));
        }
        let own = amounts.iter().map(|amount| amount / area).collect();
        Ok(Self { fraction, shape, amounts: [own, vec![0.0; amounts.len()]] })
    }

    /// Sets `h_b` to a share of each oscillator, or one share for all. By default it is 0.
    pub fn with_anisotropy(mut self, shares: &[f64]) -> Result<Self> {
        check_finite(SUBJECT, "the anisotropy", shares)?;
        let [whole, part] = &mut self.amounts;
        if shares.len() != 1
            && (shares.len() != whole.len() || matches!(self.shape, Shape::Samples(_)))
        {
            return Err(invalid(
                SUBJECT,
                "the anisotropy needs one share, or one for each oscillator",
            ));
        }
        *part =
            whole.iter().zip(shares.iter().cycle()).map(|(whole, share)| whole * share).collect();
        Ok(self)
    }

    /// As [`measured`](Self::measured), from samples of `h_a` and of `h_b` in one unit.
    pub fn measured_parts(
        fraction: f64,
        times: &[f64],
        [isotropic, anisotropic]: [&[f64]; 2],
    ) -> Result<Self> {
        if isotropic.len() != anisotropic.len() {
            return Err(invalid(SUBJECT, "the two parts need equally many samples"));
        }
        let whole: Vec<_> = isotropic.iter().zip(anisotropic).map(|(a, b)| a + b).collect();
        let mut raman = Self::measured(fraction, times, &whole)?;
        let unit = |values: &[f64]| values.iter().map(|value| value.abs()).sum::<f64>();
        let scale = unit(&raman.amounts[0]) / unit(&whole);
        raman.amounts[1] = anisotropic.iter().map(|value| value * scale).collect();
        Ok(raman)
    }

    pub(crate) fn fraction(&self) -> f64 {
        self.fraction
    }

    pub(crate) fn describe(&self) -> Vec<(&'static str, Vec<f64>)> {
        let mut all = vec![("raman_fraction", vec![self.fraction])];
        if let Shape::Oscillators(times) = &self.shape {
            all.push(("raman_tau1", times.iter().map(|times| times[0]).collect()));
            all.push(("raman_tau2", times.iter().map(|times| times[1]).collect()));
            all.push(("raman_weights", self.amounts[0].clone()));
        }
        all
    }

    /// The length of a window in which it does not wrap round, or the grid's own if it is meant to.
    pub(crate) fn padded(&self, grid: &Grid, wraps: bool) -> usize {
        if wraps {
            return grid.points();
        }
        let memory = match &self.shape {
            Shape::Oscillators(times) => {
                times.iter().fold(0.0, |most, t| (DECAYS * t[1]).max(most))
            }
            Shape::Samples(times) => times[times.len() - 1],
        };
        let least = grid.points() + (memory.min(grid.window()) / grid.step()).ceil() as usize;
        // Factors of two make the transform fast.
        let unit = (least / 32).next_power_of_two().max(2);
        (least.div_ceil(unit)..).find(|&n| is_smooth(n)).unwrap_or(0) * unit
    }

    /// The filters for the half spectrum of such a window: of `h` for one component of the field, of `h_a + h_b/2`
    /// and `h_b/2` for two, and of `h_a` and `h_b` for three. A second one that is 0 is left out.
    pub(crate) fn filters(
        &self,
        call: &Call<'_>,
        (grid, padded): (&Grid, usize),
        components: usize,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Vec<Complex64>>> {
        let spacing = TAU / (padded as f64 * grid.step());
        // Periodic light has always been there, so it meets the whole response.
        let end = if padded == grid.points() { 1e3 * LONGEST_TIME } else { grid.window() };
        let transform = |amounts| self.transform(call, amounts, end, spacing, padded / 2 + 1);
        let mut filters = vec![transform(&self.amounts[0])?];
        if filters[0][padded / 2].norm() > UNRESOLVED {
            warnings.push(format!(
                "propagate: the time step of {:.3e} s is too coarse for the Raman response, which reaches beyond the grid's {:.3e} rad/s. Use more points.",
                grid.step(),
                PI / grid.step()
            ));
        }
        if components > 1 && self.amounts[1].iter().any(|&amount| amount != 0.0) {
            let share = if components == 2 { 0.5 } else { 1.0 };
            let part: Vec<_> =
                transform(&self.amounts[1])?.iter().map(|value| value * share).collect();
            filters[0].iter_mut().zip(&part).for_each(|(whole, part)| *whole -= part);
            filters.push(part);
        }
        filters.iter_mut().flatten().for_each(|value| *value *= self.fraction / padded as f64);
        Ok(filters)
    }

    /// `∫ h(t)·e^(−iνt) dt` up to `end`, in closed form, at `count` frequencies from 0.
    fn transform(
        &self,
        call: &Call<'_>,
        amounts: &[f64],
        end: f64,
        spacing: f64,
        count: usize,
    ) -> Result<Vec<Complex64>> {
        let mut sums = tercet_core::host_zeros::<Complex64>(count)?;
        match &self.shape {
            Shape::Oscillators(all) => {
                let turn = |k: usize| Complex64::cis(-(k as f64) * spacing * end);
                let turns: Vec<_> = (0..count).map(turn).collect();
                for (&[tau1, tau2], amount) in all.iter().zip(amounts) {
                    call.poll()?;
                    let height = amount * (tau1 / tau2 / tau2 + 1.0 / tau1) / (2.0 * Complex64::I);
                    let poles = [1.0, -1.0].map(|sign| Complex64::new(-1.0 / tau2, sign / tau1));
                    let poles = poles.map(|pole| (pole, (pole * end).exp()));
                    for (k, (sum, turn)) in sums.iter_mut().zip(&turns).enumerate() {
                        let shift = Complex64::I * (k as f64 * spacing);
                        let [plus, minus] =
                            poles.map(|(pole, left)| (left * turn - 1.0) / (pole - shift));
                        *sum += height * (plus - minus);
                    }
                }
            }
            Shape::Samples(times) => {
                for (t, h) in
                    times.windows(2).zip(amounts.windows(2)).filter(|pair| pair.0[0] < end)
                {
                    call.poll()?;
                    let share = ((end - t[0]) / (t[1] - t[0])).min(1.0);
                    let (width, rise) = (share * (t[1] - t[0]), share * (h[1] - h[0]));
                    add_segment(
                        &mut sums,
                        spacing,
                        [t[0] + width / 2.0, width],
                        [h[0] + rise / 2.0, rise],
                    );
                }
            }
        }
        Ok(sums)
    }
}

/// Adds the transform of a straight piece, `w·e^(−iνm)·(mean·j₀(x) − i·rise·j₁(x)/2)` with `x = νw/2`.
fn add_segment(
    sums: &mut [Complex64],
    spacing: f64,
    [middle, width]: [f64; 2],
    [mean, rise]: [f64; 2],
) {
    let turns = [Complex64::cis(-spacing * middle), Complex64::cis(spacing * width / 2.0)];
    let (mut delay, mut phase) = (Complex64::from(width), Complex64::ONE);
    for (k, sum) in sums.iter_mut().enumerate() {
        let x = k as f64 * spacing * width / 2.0;
        let (j0, j1) = if x < 0.01 {
            (1.0 - x * x / 6.0 * (1.0 - x * x / 20.0), x / 3.0 * (1.0 - x * x / 10.0))
        } else {
            (phase.im / x, (phase.im / x - phase.re) / x)
        };
        *sum += delay * Complex64::new(mean * j0, -rise * j1 / 2.0);
        (delay, phase) = (delay * turns[0], phase * turns[1]);
    }
}
