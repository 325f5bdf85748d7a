//! The currents of a gas that is being ionised.
//!
//! The ionised share is `f = 1 − (1 − f₀)·exp(−∫W dt)`, by the trapezoidal rule. The electrons' own current is
//! `∫ρfE dt`, which is integrated in frequency, so it need not end within the window.

use std::f64::consts::PI;

use tercet_algorithms::batch::{Arg, Output};
use tercet_algorithms::elementwise::apply_into;
use tercet_algorithms::stack::{planes, reduced, running_sums};
use tercet_algorithms::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::trace::{Expr, Function, Outside, Table};
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};

use super::{Inputs, components, power, square};
use crate::optics::media::adk_constants;
use crate::optics::{CHARGE, ELECTRON_MASS, FIELD_UNIT, LIGHT, PERMITTIVITY, Problem, Species};

/// A smaller share of the atoms, as a logarithm, is not ionised in one time step. That keeps subnormal numbers out.
const LEAST: f64 = -60.0;

/// The square of a field that ionises nothing, and can be divided by.
const FAINT: f64 = 1e-12;

/// The rate of an elliptical envelope is a mean over this many phases in a quarter of a cycle.
const PHASES: usize = 8;

pub struct Plasma<'a> {
    species: &'a [Species],
    /// From the components of a field to `W·dt` of each species.
    rates: Function<'static>,
    /// From one component, all if there are several, each species' `W·dt` and its running sum, and the density; to the
    /// loss, and to `ω_p²/2cω₀` times the field.
    currents: Function<'static>,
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
        let fields = count + usize::from(count > 1);
        let currents = Function::with_inputs(fields * parts + 2 * species.len() + 1, |inputs| {
            let mut inputs = Inputs::new(inputs, is_real);
            let given = inputs.fields(fields);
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
            let (own, loss) =
                (given[0] * inputs.real(), loss / power(&given[fields - count..]).greater(FAINT));
            [inputs.parts(own * loss), inputs.parts(own * drude)].concat()
        })?;
        Ok(Self { species, rates, currents })
    }

    fn rates<T: Scalar>(
        &self,
        call: &Call<'_>,
        field: &View<'_, T>,
    ) -> Result<Vec<Temporary<T::Real>>> {
        planes(call, &self.rates, &components(field)?)
    }

    /// Fills in the two currents of a field `(nodes, components, points)`.
    pub fn respond<R: Real, T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (field, density): (View<'_, T>, f64),
        currents: [ViewMut<'_, T>; 2],
    ) -> Result<()> {
        let rates = self.rates(call, &field)?;
        let sums =
            rates.iter().map(|rate| running_sums(call, rate.view())).collect::<Result<Vec<_>>>()?;
        let mut args = vec![Arg::from(field.clone())];
        if field.shape()[1] > 1 {
            args.extend(components(&field)?);
        }
        args.extend(
            rates.iter().zip(&sums).flat_map(|(rate, sum)| [rate.view().into(), sum.view().into()]),
        );
        args.push(Arg::setting(density));
        apply_into(
            &call.within(),
            &self.currents,
            &args,
            currents.map(Output::from),
            &Default::default(),
        )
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
