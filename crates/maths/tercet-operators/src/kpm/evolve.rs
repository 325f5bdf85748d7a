//! Time evolution: `exp(−iHt) = exp(−i·centre·t) Σ (2 − δₖ₀)(−i)ᵏ Jₖ(radius·t) Tₖ(H̃)`.

use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::SparseView;
use tercet_core::{Array, Call, Complex64, Context, Real, Result, Scalar, View, ViewMut, setters};
use tercet_linalg::fused::{Each, lengths};

use super::bounds::Bounds;
use super::invalid;
use super::run::{Block, Run};
use super::subject::{self, Subject};
use crate::ops::Operator;
use crate::scaling::{moderating, scale_rows};

/// The most `radius·t` in one series. Its tail then adds a few percent to the steps.
const MAX_SERIES_PHASE: f64 = 4096.0;

/// The most `radius·t` in a call, which takes about as many products.
const MAX_PHASE: f64 = 1e9;

/// Options of [`evolve`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EvolveOptions {
    bounds: Option<(f64, f64)>,
}

impl EvolveOptions {
    setters! {
        /// An interval that holds the spectrum. By default one is found.
        bounds: (f64, f64),
    }
}

/// `exp(−iHt)ψ` for each time, to rounding, with `ħ = 1`.
///
/// `states` is `(n)` or `(count, n)`, at time 0. The result has a first axis for the times, and is
/// on the device if the states are. Each time goes on from the nearest one that is closer to 0.
/// `h` is as in [`moments`](super::moments).
pub fn evolve<R: Real>(
    device: &Context,
    h: impl Into<Operator<R>>,
    states: View<'_, R::Complex>,
    times: &[f64],
    options: &EvolveOptions,
) -> Result<Array<R::Complex>> {
    compute(device, &h.into(), states, times, options)
}

/// The way to one of the times.
struct Leg {
    time: usize,
    /// Whether it starts from time 0, and not from the leg before.
    is_fresh: bool,
    /// It takes this many series, each over `span`.
    repeats: usize,
    span: f64,
}

fn legs(times: &[f64], bounds: Bounds) -> Result<Vec<Leg>> {
    if let Some(time) =
        times.iter().find(|time| !(0.0..=MAX_PHASE).contains(&(time.abs() * bounds.radius())))
    {
        return Err(invalid(format!(
            "a time must be finite, and at most 1e9 over half the spectrum's width; found {time:?}"
        )));
    }
    let mut order: Vec<usize> = (0..times.len()).collect();
    order.sort_by_key(|&at| (times[at] < 0.0, times[at].abs().to_bits()));
    let leg = |(index, &time): (usize, &usize)| {
        let last = order[..index]
            .last()
            .map(|&last| times[last])
            .filter(|&last| (last < 0.0) == (times[time] < 0.0));
        let span = times[time] - last.unwrap_or(0.0);
        let repeats = (span.abs() * bounds.radius() / MAX_SERIES_PHASE).ceil();
        Leg {
            time,
            is_fresh: last.is_none(),
            repeats: repeats as usize,
            span: span / repeats.max(1.0),
        }
    };
    Ok(order.iter().enumerate().map(leg).collect())
}

fn compute<R: Real>(
    device: &Context,
    h: &Operator<R>,
    states: View<'_, R::Complex>,
    times: &[f64],
    options: &EvolveOptions,
) -> Result<Array<R::Complex>> {
    let (call, n) = (Call::begin(device, "evolve", R::Complex::DTYPE, 1)?, h.shape()[0]);
    subject::check(&call, h)?;
    let (count, strides) = match (states.shape(), states.layout().strides()) {
        (&[len], &[stride]) if len == n => (1, [0, stride]),
        (&[count, len], &[down, across]) if len == n => (count, [down, across]),
        (shape, _) => {
            return Err(invalid(format!(
                "the states must have shape [{n}] or [count, {n}], not {shape:?}"
            )));
        }
    };
    let [groups, lanes] = subject::block_shape(&call, h, count.max(1), 2)?;
    let bounds = subject::bounds(&call, h, options.bounds)?;
    let legs = legs(times, bounds)?;
    let mut result = call.allocate_beside(&states, &[&[times.len()], states.shape()].concat())?;
    if count * times.len() == 0 {
        return Ok(result);
    }
    let about = |phase: f64| (phase + 10.0 * phase.cbrt()) as usize + 1;
    let steps: usize =
        legs.iter().map(|leg| leg.repeats * about(leg.span.abs() * bounds.radius())).sum();
    let call = Call::unrecorded(device, "evolve", steps * count);
    let (subject, states) =
        (Subject::whole(&call, h, bounds)?, states.rearranged(&[count, n], &strides)?);
    let returning =
        if let Subject::Banded(ordered) = &subject { Some(ordered.returning()?) } else { None };
    let mut staged = Block::zeros(&call, [1, n, lanes])?;
    for first in (0..count).step_by(groups * lanes / 2) {
        let starts = (first..count).step_by(lanes / 2).take(groups);
        let shares: Vec<Range<usize>> =
            starts.map(|start| start..count.min(start + lanes / 2)).collect();
        let mut run = Run::new(&call, subject.clone(), bounds, [shares.len(), lanes], 2)?;
        let mut sum = Block::zeros(&call, run.shape())?;
        let starts =
            shares.iter().map(|share| moderated(&call, states.clone().slice(0, share.clone(), 1)?));
        let starts = starts.collect::<Result<Vec<_>>>()?;
        for leg in &legs {
            call.poll()?;
            for (group, share) in shares.iter().enumerate().filter(|_| leg.is_fresh) {
                let source = starts[group].0.view().swap_axes(0, 1)?;
                call.transfer(source, staged.by_site(share.len(), 2)?)?;
                run.place(&call, group, staged.group(0)?.view())?;
            }
            let coefficients = coefficients::<R>(leg.span, bounds);
            for _ in 0..leg.repeats {
                run.restart(&call)?;
                sum.clear(&call)?;
                let vectors = shares.iter().map(Range::len).sum();
                run.advance(
                    &call,
                    coefficients.len(),
                    vectors,
                    Some((&coefficients, &mut sum)),
                    |_, _, _| {},
                )?;
                std::mem::swap(&mut run.vectors[0], &mut sum);
            }
            for (group, share) in shares.iter().enumerate() {
                let reached = run.vectors[0].group(group)?;
                match &returning {
                    Some(returning) => call.real_kernels().multiply(
                        &call,
                        SparseView::ones(returning),
                        reached.view(),
                        staged.group(0)?,
                    ),
                    None => call.transfer(reached.view(), staged.group(0)?),
                }?;
                let rows = leg.time * count + share.start..leg.time * count + share.end;
                let target =
                    result.view_mut().reshape([times.len() * count, n])?.slice(0, rows, 1)?;
                let source = staged.by_site(share.len(), 2)?.swap_axes(0, 1)?;
                transfer_scaled(&call, source.view(), &starts[group].1, target.into_parts())?;
            }
        }
    }
    call.finish();
    Ok(result)
}

/// Some states as `(count, n, 2)`, in units in which their squares stay in range, and each one's unit.
fn moderated<C: Scalar>(
    call: &Call<'_>,
    states: View<'_, C>,
) -> Result<(Temporary<C::Real>, Each<f64>)> {
    let mut rows = Temporary::<C::Real>::copy_of(call, states.into_parts())?;
    let (quiet, epsilon) = (call.quiet(), tercet_linalg::stack::epsilon::<C::Real>(call)?);
    let factors: Each<f64> =
        lengths(&quiet, rows.view())?.iter().map(|&size| moderating(size, epsilon)).collect();
    scale_rows(&quiet, &factors, rows.view_mut())?;
    Ok((rows, factors.iter().map(|factor| factor.recip()).collect()))
}

/// Copies such rows, each times its unit.
fn transfer_scaled<R: Real>(
    call: &Call<'_>,
    source: View<'_, R>,
    units: &[f64],
    target: ViewMut<'_, R>,
) -> Result<()> {
    if units.iter().all(|&unit| unit == 1.0) {
        return call.transfer(source, target);
    }
    let mut rows = Temporary::<R>::copy_of(call, source)?;
    scale_rows(&call.quiet(), units, rows.view_mut())?;
    call.transfer(rows.view(), target)
}

/// The series for one span of time, up to where it falls below the rounding of `R`.
fn coefficients<R: Real>(span: f64, bounds: Bounds) -> Vec<Complex64> {
    let mut bessel = bessel(span.abs() * bounds.radius());
    while bessel.pop_if(|last| last.abs() < R::epsilon().widen() / 64.0).is_some() {}
    let (turn, mut phase) =
        (Complex64::new(0.0, -span.signum()), Complex64::cis(-bounds.centre() * span));
    let term = |(k, value): (usize, f64)| {
        let term = phase * if k == 0 { value } else { 2.0 * value };
        phase *= turn;
        term
    };
    bessel.into_iter().enumerate().map(term).collect()
}

/// `Jₖ(x)` until far into its decay, by Miller's downward recurrence, scaled by `J₀ + 2 Σ J₂ₖ = 1`.
fn bessel(x: f64) -> Vec<f64> {
    const LARGE: f64 = 1e200;
    if x < 1e-20 {
        return vec![1.0];
    }
    let last = (x + 16.0 * x.cbrt()) as usize + 24;
    let mut values = vec![0.0; last + 2];
    values[last] = 1.0;
    for k in (1..=last).rev() {
        values[k - 1] = 2.0 * k as f64 / x * values[k] - values[k + 1];
        if values[k - 1].abs() > LARGE {
            values[k - 1..].iter_mut().for_each(|value| *value /= LARGE);
        }
    }
    let total = 2.0 * values.iter().step_by(2).sum::<f64>() - values[0];
    values.iter().map(|value| value / total).collect()
}
