//! The currents of a gas that is being ionised.
//!
//! The ionised share is `f = 1 − (1 − f₀)·exp(−∫W dt)`, by the trapezoidal rule. The electrons' own current is
//! `∫ρfE dt`, which is integrated in frequency, so it need not end within the window.
//!
//! Most of a window is too faint to ionise anything. Where the field is on the host, only the rest is worked on.

use std::f64::consts::PI;
use std::ops::Range;

use num_traits::Float;
use tercet_algorithms::batch::Arg;
use tercet_algorithms::elementwise::apply_within;
use tercet_algorithms::stack::{planes, reduced, running_sums, weighed};
use tercet_algorithms::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::trace::{Expr, Function, Outside, Table};
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};

use super::{Inputs, components, power, scaling, square};
use crate::optics::media::adk_constants;
use crate::optics::{CHARGE, ELECTRON_MASS, FIELD_UNIT, LIGHT, PERMITTIVITY, Problem, Species};

/// A smaller share of the atoms, as a logarithm, is not ionised in one time step. That keeps subnormal numbers out.
const LEAST: f64 = -50.0;

/// The square of a field that ionises nothing, and can be divided by.
const FAINT: f64 = 1e-12;

/// The rate of an elliptical envelope is a mean over this many phases in a quarter of a cycle.
const PHASES: usize = 8;

/// The times that are worked on start and end at multiples of this, so a running sum is grouped alike whatever its neighbours.
const GRANULE: usize = 32;

pub struct Plasma<'a> {
    species: &'a [Species],
    /// From the components of a field to `W·dt` of each species.
    rates: Function<'static>,
    /// From those, each species' `W·dt` and its running sum, and the density; to the rate of loss, and `ω_p²/2cω₀`.
    factors: Function<'static>,
    /// Of a component and one of those factors.
    times: Function<'static>,
    /// No field ionises anything whose real numbers all stay within this.
    faint: f64,
}

/// A field, in V/m, up to which the rate counts as 0.
fn threshold(species: &Species, step: f64) -> f64 {
    let ([constant, power, own], [low, high]) = (adk_constants(species.energy), species.fields);
    let count = if species.rates.is_empty() { 1024 } else { species.rates.len() };
    let field = |at: usize| low * (high / low).powf(at as f64 / (count - 1) as f64);
    let formula = |field: f64| constant + power * (own / field).ln() - own / (3.0 * field);
    let logarithm =
        |at: usize| species.rates.get(at).copied().unwrap_or_else(|| formula(field(at)));
    let first = (0..count).find(|&at| logarithm(at) + step.ln() > LEAST - 1.0).unwrap_or(count);
    0.99 * field(first.saturating_sub(1))
}

/// `W·dt`, from the square of a field.
fn rate(species: &Species, step: f64) -> Result<impl Fn(Expr) -> Expr> {
    let ([constant, power, own], count) = (adk_constants(species.energy), species.rates.len());
    let [low, high] = species.fields.map(|field| 2.0 * (field / FIELD_UNIT).ln());
    let axis: Vec<_> =
        (0..count).map(|at| low + (high - low) * at as f64 / (count - 1) as f64).collect();
    let table = (count > 0).then(|| Table::new(&[&axis], &species.rates)).transpose()?;
    Ok(move |square: Expr| {
        let (square, own) = (square.greater(FAINT), own / FIELD_UNIT);
        let logarithm = match &table {
            Some(table) => {
                square
                    .ln()
                    .lt(low)
                    .select(2.0 * LEAST, table.clone().outside(Outside::Nan).at([square.ln()]))
                    + step.ln()
            }
            None => {
                (constant + power * own.ln() + step.ln())
                    - power / 2.0 * square.ln()
                    - own / 3.0 / square.sqrt()
            }
        };
        logarithm.lt(LEAST).select(0.0, logarithm.exp())
    })
}

/// Rows on the host over the whole window, from their values at some times: with 0 outside, or with their ends held.
fn continued<R: Real>(
    call: &Call<'_>,
    values: View<'_, R>,
    start: usize,
    [rows, points]: [usize; 2],
    is_held: bool,
) -> Result<Temporary<R>> {
    let (mut whole, len) = (Temporary::new(call, &[rows, 1, points])?, values.shape()[2]);
    for (row, own) in
        whole.view_mut().into_slice()?.chunks_mut(points).zip(values.as_slice()?.chunks(len))
    {
        let [before, after] = if is_held { [own[0], own[len - 1]] } else { [R::zero(); 2] };
        row[..start].fill(before);
        row[start..start + len].copy_from_slice(own);
        row[start + len..].fill(after);
    }
    Ok(whole)
}

impl<'a> Plasma<'a> {
    pub fn new(problem: &Problem, species: &'a [Species]) -> Result<Self> {
        let (grid, count) = (&problem.grid, problem.polarisations);
        let (is_real, step) = (grid.is_carrier_resolved(), grid.step());
        let (parts, each) = (2 - usize::from(is_real), species.iter().map(|own| rate(own, step)));
        let each = each.collect::<Result<Vec<_>>>()?;
        let rates = Function::with_inputs(count * parts, |inputs| {
            let all = Inputs::new(inputs, is_real).fields(count);
            let mean = |rate: &dyn Fn(Expr) -> Expr| {
                let (mean, swing) = (0.5 * power(&all), 0.5 * square(&all).norm_sqr().sqrt());
                let cosines = (0..PHASES).map(|at| (PI * (at as f64 + 0.5) / PHASES as f64).cos());
                cosines.fold(Expr::from(0.0), |sum, cosine| sum + rate(mean + swing * cosine))
                    / PHASES as f64
            };
            each.iter()
                .map(|rate| if is_real || count == 1 { rate(power(&all)) } else { mean(rate) })
                .collect::<Vec<_>>()
        })?;
        let factors = Function::with_inputs(count * parts + 2 * species.len() + 1, |inputs| {
            let mut inputs = Inputs::new(inputs, is_real);
            let square = power(&inputs.fields(count)).greater(FAINT);
            // An envelope's square is twice the mean square of its field.
            let scale = parts as f64 / (2.0 * PERMITTIVITY * LIGHT * step * FIELD_UNIT.powi(2));
            let drude =
                CHARGE * CHARGE / (2.0 * ELECTRON_MASS * PERMITTIVITY * LIGHT * grid.omega0());
            let terms = species.iter().map(|&Species { atoms, energy, ionised, .. }| {
                let (rate, sum) = (inputs.real(), inputs.real());
                let change = (0.5 * rate - sum).exp_m1();
                let loss = rate * (change + 1.0) * (scale * energy * atoms * (1.0 - ionised));
                [loss, change * (-drude * atoms * (1.0 - ionised)) + drude * atoms * ionised]
            });
            let [loss, drude] =
                terms.reduce(|a, b| [a[0] + b[0], a[1] + b[1]]).unwrap_or([0.0.into(); 2]);
            let density = inputs.real();
            [density * loss / square, density * drude]
        })?;
        let faint = species.iter().map(|own| threshold(own, step)).fold(f64::INFINITY, f64::min);
        let faint = faint / FIELD_UNIT / ((count * parts) as f64).sqrt();
        Ok(Self { species, rates, factors, times: scaling(is_real)?, faint })
    }

    /// The times at which a field may ionise something, with one before and one after, unless there are none.
    fn active<T: Scalar>(&self, field: &View<'_, T>) -> Option<Range<usize>> {
        let (points, parts) = (field.shape()[2], T::DTYPE.parts());
        let Ok(numbers) = field.clone().into_parts().as_slice() else { return Some(0..points) };
        let faint = T::Real::of(self.faint);
        let is_strong = |some: &[T::Real]| {
            !some.iter().fold(true, |is_faint, own| is_faint & (own.abs() <= faint))
        };
        let spans = numbers.chunks(points * parts).filter_map(|row| {
            let granules = || row.chunks(GRANULE * parts);
            Some([granules().position(is_strong)?, granules().rposition(is_strong)?])
        });
        let [first, last] = spans.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])?;
        Some(first.saturating_sub(1) * GRANULE..points.min((last + 2) * GRANULE))
    }

    fn rates<T: Scalar>(
        &self,
        call: &Call<'_>,
        field: &View<'_, T>,
    ) -> Result<Vec<Temporary<T::Real>>> {
        planes(call, &self.rates, &components(field)?)
    }

    /// Fills in the two currents of a field `(nodes, components, points)`, and says so, unless both are 0.
    pub fn respond<R: Real, T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (field, density): (View<'_, T>, f64),
        currents: [ViewMut<'_, T>; 2],
    ) -> Result<bool> {
        let ([nodes, count, points], has_electrons) = (
            [0, 1, 2].map(|axis| field.shape()[axis]),
            self.species.iter().any(|own| own.ionised > 0.0),
        );
        let Some(times) = self.active(&field).or(has_electrons.then_some(0..1)) else {
            return Ok(false);
        };
        let strong = field.clone().slice(2, times.clone(), 1)?;
        let rates = self.rates(call, &strong)?;
        let sums =
            rates.iter().map(|rate| running_sums(call, rate.view())).collect::<Result<Vec<_>>>()?;
        let mut args = components(&strong)?;
        args.extend(
            rates.iter().zip(&sums).flat_map(|(rate, sum)| [rate.view().into(), sum.view().into()]),
        );
        args.push(Arg::setting(density));
        for (index, (mut factor, current)) in
            planes(call, &self.factors, &args)?.into_iter().zip(currents).enumerate()
        {
            if times.len() < points {
                factor = continued(call, factor.view(), times.start, [nodes, points], index == 1)?;
            }
            if count == 1 {
                weighed(call, factor.view(), field.clone(), current, None)
            } else {
                apply_within(
                    call,
                    &self.times,
                    &[field.clone().into(), factor.view().into()],
                    current,
                )
            }?;
        }
        Ok(true)
    }

    /// The electrons in a m³ at the density 1, after the field at each node.
    pub fn electrons<T: Scalar>(&self, call: &Call<'_>, field: View<'_, T>) -> Result<Vec<f64>> {
        let ([nodes, _, points], rates) =
            ([0, 1, 2].map(|axis| field.shape()[axis]), self.rates(call, &field)?);
        let mut electrons = vec![0.0; nodes];
        for (species, rate) in self.species.iter().zip(rates) {
            let sums = reduced(call, Reduction::Sum, rate.view(), [nodes, points, 1])?;
            for (all, sum) in electrons.iter_mut().zip(sums) {
                *all +=
                    species.atoms * (species.ionised - (1.0 - species.ionised) * (-sum).exp_m1());
            }
        }
        Ok(electrons)
    }
}
