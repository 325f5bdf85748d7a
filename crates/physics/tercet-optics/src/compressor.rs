//! Adds spectral phase to pulses, and finds the group-delay dispersion that compresses them best.

use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::apply_within;
use tercet_arrays::fft::{Normalization, Plan};
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::Reduction;
use tercet_core::{Array, Call, Complex64, Context, Real, Result, Scalar, View};
use tercet_linalg::stack::{chunk, fetch, mapped, reduced, weighed};
use tercet_program::{ComplexExpr, Function};

use crate::source::send;
use crate::statistics::width;
use crate::{Grid, check_finite, invalid};

/// A pulse is sampled so that this many standard deviations of its spectrum lie within the highest frequency, and
/// its spectrum counts down to this share of its peak: in the first trials, and in the refined ones.
const COARSE: [f64; 2] = [12.0, 1e-6];
const FINE: [f64; 2] = [48.0, 1e-16];

/// It is sampled at most this many times more finely than on its grid.
const MAX_FINER: usize = 16;

/// The first trials are this share of `1/σ_ω²` apart, which is a quarter of the width of a peak, and at most this many.
const SPACING: f64 = 0.25;
const MAX_TRIALS: usize = 4096;

/// There are at least this many to each side of 0.
const LEAST_TRIALS: usize = 8;

/// Then the two neighbours of the best are tried this many times, at half the distance each time.
const ROUNDS: usize = 10;

/// A pulse may gain this share of its energy at the window's edges, which are this share of it at each end.
const STRAY: [f64; 2] = [1e-3, 1.0 / 64.0];

/// Larger coefficients, as times, are given in fs or ps and not in s.
const LONGEST_TIME: f64 = 1e-6;

/// The result of [`compress`], on the host.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compressed<R: Real> {
    /// Of the input's shape. With the carrier it is the analytic signal.
    pub field: Array<R::Complex>,
    /// What was added to each pulse of the flattened batch, in s². It is NaN for a pulse that is not finite.
    pub gdd: Vec<f64>,
    /// The highest power of each, in W, between the grid's times too.
    pub peak_power: Vec<f64>,
    /// From the first to the last time at which the power is half of that, in s.
    pub duration: Vec<f64>,
}

/// The spectra `(pulses, points)` of envelopes, or of the analytic signals of real fields.
fn spectra<T: Scalar>(
    call: &Call<'_>,
    grid: &Grid,
    field: View<'_, T>,
) -> Result<Temporary<<T::Real as Real>::Complex>> {
    let shape = [field.layout().len() / grid.points(), grid.points()];
    let given = Temporary::<<T::Real as Real>::Complex>::copy_of(call, field)?;
    let imaginary = f64::from(!grid.is_carrier_resolved());
    let kept = Function::new(|[re, im]| ComplexExpr::new(re, im * imaginary))?;
    let mut whole = mapped(call, &kept, &[given.view().reshape(shape)?.into()])?;
    Plan::new([grid.points()])
        .normalization(Normalization::Forward)
        .fft_in_place(&call.within(), whole.view_mut())?;
    if !grid.is_carrier_resolved() {
        return Ok(whole);
    }
    let sides: Vec<_> =
        grid.frequencies().iter().map(|&omega| 2.0 * f64::from(omega > 0.0)).collect();
    let mut analytic = Temporary::new(call, &shape)?;
    weighed(call, send::<T::Real>(call, &sides)?.view(), whole.view(), analytic.view_mut(), None)
        .map(|()| analytic)
}

/// The fields of some spectra `(pulses, points)` after these phases, on the host.
fn turned<R: Real>(
    call: &Call<'_>,
    spectra: View<'_, R::Complex>,
    phases: &[f64],
) -> Result<Vec<R::Complex>> {
    let factors: Vec<_> = phases.iter().map(|&own| Complex64::cis(own)).collect();
    let mut field = Temporary::new(call, spectra.shape())?;
    let plan = Plan::new([spectra.shape()[1]]).normalization(Normalization::Forward);
    weighed(call, send::<R::Complex>(call, &factors)?.view(), spectra, field.view_mut(), None)?;
    plan.ifft_in_place(&call.within(), field.view_mut())?;
    fetch(call, field.view())
}

fn powers<C: Scalar>(field: &[C]) -> Vec<f64> {
    field.iter().map(|own| own.convert::<Complex64>().norm_sqr()).collect()
}

/// The mean and the variance of some places, with these weights.
fn moments(places: &[f64], weights: &[f64]) -> [f64; 2] {
    let total = weights.iter().sum::<f64>();
    let mean = |value: &dyn Fn(f64) -> f64| {
        places.iter().zip(weights).map(|(&x, weight)| value(x) * weight / total).sum::<f64>()
    };
    let centre = mean(&|x| x);
    [centre, mean(&|x| (x - centre).powi(2))]
}

/// The number of pulses in a field.
fn check_field(kernel: &str, grid: &Grid, shape: &[usize]) -> Result<usize> {
    match shape.split_last() {
        Some((&points, batch)) if points == grid.points() => Ok(batch.iter().product()),
        _ => Err(invalid(
            kernel,
            format!(
                "the field's last axis must have the grid's {} points, but its shape is {shape:?}",
                grid.points()
            ),
        )),
    }
}

/// Adds the spectral phase `Σ φₖ(ω − ω₀)ᵏ/k!` to each pulse on the last axis, with `phases` from the GDD on, in sᵏ.
/// A positive GDD delays the blue, as glass does. The result is on the host.
///
/// With the carrier, the real part counts and the result is the analytic signal. A pulse that would be stretched
/// round the window is refused.
pub fn disperse<T: Scalar>(
    device: &Context,
    grid: &Grid,
    field: View<'_, T>,
    phases: &[f64],
) -> Result<Array<<T::Real as Real>::Complex>> {
    const KERNEL: &str = "disperse";
    let (shape, points) = (field.shape().to_vec(), grid.points());
    let pulses = check_field(KERNEL, grid, &shape)?;
    check_finite(KERNEL, "each phase", phases)?;
    if let Some((own, k)) =
        phases.iter().zip(2..).find(|(own, k)| own.abs() > LONGEST_TIME.powi(*k))
    {
        return Err(invalid(
            KERNEL,
            format!("the phase of order {k} is in s to that power, so {own} is too large"),
        ));
    }
    let call = &Call::begin(device, KERNEL, <T::Real as Real>::Complex::DTYPE, pulses)?;
    if pulses == 0 {
        return Array::host_zeros(&shape);
    }
    let offsets: Vec<_> = grid.frequencies().iter().map(|omega| omega - grid.omega0()).collect();
    // The phase, or with `order` 1 the group delay.
    let series = |order: usize| -> Vec<f64> {
        let terms = phases.iter().enumerate().rev();
        let sum = |x: f64| {
            terms.clone().fold(0.0, |sum, (k, own)| own + sum * x / (k + 3 - order) as f64)
        };
        offsets.iter().map(|&x| sum(x) * if order == 0 { x * x / 2.0 } else { x }).collect()
    };
    let spectra = spectra(call, grid, field)?;
    let after = turned::<T::Real>(call, spectra.view(), &series(0))?;
    let (before, delays) =
        (turned::<T::Real>(call, spectra.view(), &vec![0.0; points])?, series(1));
    let (terms, edge) =
        (fetch::<Complex64>(call, spectra.view())?, (STRAY[1] * points as f64).ceil() as usize);
    let at_edges = |field: &[_]| {
        let power = powers(field);
        power[..edge].iter().chain(&power[points - edge..]).sum::<f64>() / power.iter().sum::<f64>()
    };
    for ((before, after), terms) in
        before.chunks(points).zip(after.chunks(points)).zip(terms.chunks(points))
    {
        let [mean, variance] = moments(&delays, &powers(terms));
        let is_far = mean.abs() + variance.sqrt() > grid.window() / 2.0;
        if at_edges(after) > 2.0 * at_edges(before) + STRAY[0]
            || (is_far && at_edges(before) < STRAY[0])
        {
            let window = (2.0 * grid.window()).max(2.0 * mean.abs() + 12.0 * variance.sqrt());
            return Err(invalid(
                KERNEL,
                format!(
                    "the pulse would be stretched round the window. Use one of {window:.1e} s, with the same time step"
                ),
            ));
        }
    }
    call.finish();
    Array::from_vec(after, shape)
}

/// The top of the parabola through the highest of some periodic samples and its neighbours.
fn summit(samples: &[f64]) -> f64 {
    let (len, highest) =
        (samples.len(), samples.iter().fold(0.0, |most, &own| if own > most { own } else { most }));
    let at = samples.iter().position(|&own| own == highest).unwrap_or(0);
    let [before, after] = [len - 1, 1].map(|shift| samples[(at + shift) % len]);
    let bend = 2.0 * highest - before - after;
    if bend > 0.0 { highest + (after - before).powi(2) / (8.0 * bend) } else { highest }
}

/// One pulse under trial, on times of its own. Its power does not depend on where in a transform its spectrum lies.
struct Trials<'a, R: Real> {
    call: &'a Call<'a>,
    /// The terms that count, by frequency.
    spectrum: Temporary<R::Complex>,
    /// `(ω − ω̄)²/2σ²` at each of them.
    squares: Temporary<R>,
    times: usize,
    plan: Plan,
    /// Of a term, its square, and a GDD times σ²; and the power of a field.
    functions: &'a [Function<'static>; 2],
}

impl<'a, R: Real> Trials<'a, R> {
    fn functions() -> Result<[Function<'static>; 2]> {
        let chirp = Function::new(|[re, im, square, gdd]| {
            ComplexExpr::new(re, im) * ComplexExpr::cis(square * gdd)
        })?;
        Ok([chirp, Function::new(|[re, im]| re * re + im * im)?])
    }

    /// `terms` and `squares` are in the order of a transform, and σ spans `spread` of them.
    fn new(
        (call, functions): (&'a Call<'a>, &'a [Function<'static>; 2]),
        (terms, squares, spread): (&[R::Complex], &[f64], f64),
        [resolution, floor]: [f64; 2],
    ) -> Result<Self> {
        let (points, weights) = (terms.len(), powers(terms));
        let least = floor * weights.iter().copied().fold(0.0, f64::max);
        let order: Vec<_> = (points.div_ceil(2)..points).chain(0..points.div_ceil(2)).collect();
        let is_lit = |&at: &usize| weights[at] >= least;
        let lit = &order[order.iter().position(is_lit).unwrap_or(0)
            ..=order.iter().rposition(is_lit).unwrap_or(0)];
        let wanted = ((2.0 * resolution * spread) as usize).min(MAX_FINER * points);
        let times = wanted.max(lit.len()).next_power_of_two();
        Ok(Self {
            call,
            spectrum: send(call, &lit.iter().map(|&at| terms[at]).collect::<Vec<_>>())?,
            squares: send(call, &lit.iter().map(|&at| squares[at]).collect::<Vec<_>>())?,
            times,
            plan: Plan::new([times]).normalization(Normalization::Forward),
            functions,
        })
    }

    /// The power `(trials, times)` after each of some GDDs, which are in units of `1/σ²`.
    fn powers(&self, gdds: &[f64]) -> Result<Temporary<R>> {
        let (call, column) = (self.call, send::<R>(self.call, gdds)?);
        let args: [Arg<'_, R>; 3] = [
            self.spectrum.view().into(),
            self.squares.view().into(),
            column.view().reshape([gdds.len(), 1])?.into(),
        ];
        let mut fields = Temporary::<R::Complex>::new(call, &[gdds.len(), self.times])?;
        clear(call, fields.view_mut())?;
        let lit = fields.view_mut().slice(1, 0..self.spectrum.view().shape()[0], 1)?;
        apply_within(call, &self.functions[0], &args, lit)?;
        self.plan.ifft_in_place(&call.within(), fields.view_mut())?;
        mapped(call, &self.functions[1], &[fields.view().into()])
    }

    /// The one of a few GDDs that gives the highest peak between the times, and that peak.
    fn refined(&self, gdds: &[f64]) -> Result<[f64; 2]> {
        let all = fetch::<f64>(self.call, self.powers(gdds)?.view())?;
        let peaks = gdds.iter().zip(all.chunks(self.times)).map(|(&gdd, own)| [gdd, summit(own)]);
        Ok(peaks.max_by(|a, b| a[1].total_cmp(&b[1])).unwrap_or_default())
    }

    /// The one of many GDDs that gives the highest sample.
    fn best(&self, gdds: &[f64]) -> Result<f64> {
        let mut peaks = Vec::new();
        for some in gdds.chunks(chunk(self.call, 2 * self.times * size_of::<R::Complex>())) {
            self.call.poll()?;
            let shape = [some.len(), self.times, 1];
            peaks.extend(reduced(self.call, Reduction::Max, self.powers(some)?.view(), shape)?);
        }
        let best = (0..gdds.len()).max_by(|&a, &b| peaks[a].total_cmp(&peaks[b])).unwrap_or(0);
        Ok(gdds[best])
    }
}

/// Finds for each pulse on the last axis the GDD that gives it the highest peak power, and adds that.
///
/// With the carrier, the real part counts. The GDD is taken about the middle of a pulse's own spectrum, so the pulse
/// stays where it is.
pub fn compress<T: Scalar>(
    device: &Context,
    grid: &Grid,
    field: View<'_, T>,
) -> Result<Compressed<T::Real>> {
    const KERNEL: &str = "compress";
    let (shape, points) = (field.shape().to_vec(), grid.points());
    let pulses = check_field(KERNEL, grid, &shape)?;
    let call = &Call::begin(device, KERNEL, <T::Real as Real>::Complex::DTYPE, pulses)?;
    let mut result = Compressed {
        field: Array::host_zeros(&shape)?,
        gdd: Vec::new(),
        peak_power: Vec::new(),
        duration: Vec::new(),
    };
    if pulses == 0 {
        return Ok(result);
    }
    let (spectra, omega) = (spectra(call, grid, field)?, grid.frequencies());
    let functions = Trials::<T::Real>::functions()?;
    for (pulse, target) in result.field.view_mut().into_slice()?.chunks_mut(points).enumerate() {
        let own = spectra.view().slice(0, pulse..pulse + 1, 1)?;
        let terms = fetch::<<T::Real as Real>::Complex>(call, own.clone())?;
        let before = turned::<T::Real>(call, own.clone(), &vec![0.0; points])?;
        let ([mean, variance], [_, extent]) =
            (moments(&omega, &powers(&terms)), moments(&grid.times(), &powers(&before)));
        let (gdd, power) = if variance * grid.window().powi(2) > 1.0 {
            let squares: Vec<_> =
                omega.iter().map(|own| (own - mean).powi(2) / (2.0 * variance)).collect();
            let spread = variance.sqrt() * grid.window() / std::f64::consts::TAU;
            let trials = |depth| {
                Trials::<T::Real>::new((call, &functions), (&terms, &squares, spread), depth)
            };
            // No GDD can undo more than it takes to sweep the spectrum over the pulse's length.
            let reach = 2.0 * (extent * variance).sqrt();
            let side = ((reach / SPACING).ceil() as usize).clamp(LEAST_TRIALS, MAX_TRIALS / 2);
            let gap = reach / side as f64;
            let first: Vec<_> = (0..=2 * side).map(|at| at as f64 * gap - reach).collect();
            let (rough, trials) = (trials(COARSE)?.best(&first)?, trials(FINE)?);
            let [mut best, mut peak] = trials.refined(&[rough])?;
            for step in (0..ROUNDS).map(|round| gap / (1 << round) as f64) {
                let found = trials.refined(&[best - step, best + step])?;
                if found[1] > peak {
                    [best, peak] = found;
                }
            }
            let phases: Vec<_> = squares.iter().map(|own| own * best).collect();
            target.copy_from_slice(&turned::<T::Real>(call, own, &phases)?);
            (best / variance, fetch::<f64>(call, trials.powers(&[best])?.view())?)
        } else {
            // A field of zeros or a continuous wave has nothing to gain, and one that is not finite gives NaN.
            target.copy_from_slice(&before);
            let power = powers(&before);
            (0.0 * power.iter().sum::<f64>(), power)
        };
        let peak = 0.0 * gdd + summit(&power);
        result.gdd.push(gdd);
        result.peak_power.push(peak.abs());
        result.duration.push(width(&power, peak) * grid.window() / power.len() as f64);
        call.advance(1);
    }
    call.finish();
    Ok(result)
}
