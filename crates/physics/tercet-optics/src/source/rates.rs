//! The share of the atoms that a field ionises in each time step.
//!
//! Most of a window is too faint to ionise anything. Where the field is on the host, only the rest is worked on.

use std::f64::consts::{FRAC_PI_2, PI};
use std::ops::Range;

use num_traits::Float;
use tercet_arrays::batch::Arg;
use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Real, Result, Scalar, View};
use tercet_linalg::stack::planes;
use tercet_program::{Expr, Function, Outside, Table};

use super::{Inputs, components, power, square};
use crate::matter::adk_constants;
use crate::{FIELD_UNIT, Problem, Species};

/// The square of a field that ionises nothing, and can be divided by.
pub const FAINT: f64 = 1e-12;

/// An envelope's rate is a mean over this many phases in a quarter of a cycle: for several components, and for one.
const PHASES: [usize; 2] = [8, 32];

/// Means are not formed below this logarithm of a rate.
const NEGLIGIBLE: f64 = -100.0;

/// The times that are worked on start and end at multiples of this, so a running sum is grouped alike whatever its neighbours.
pub const GRANULE: usize = 32;

/// The rate of a species, as a function of the square of a field.
pub struct Law {
    energy: f64,
    /// The logarithms of the squares at the table's ends.
    ends: [f64; 2],
    /// The logarithms of the rates, or none for the ADK formula.
    rates: Vec<f64>,
    table: Option<Table>,
    /// The mean of cos 2φ over the electrons that an envelope sets free at the phases φ after a crest.
    crests: Option<Table>,
}

/// From a table of instantaneous rates, the logarithms of their means over a cycle, and the means of cos 2φ.
fn cycle_means(rates: &[f64], spacing: f64) -> [Vec<f64>; 2] {
    let phases = (0..PHASES[1]).map(|at| FRAC_PI_2 * (at as f64 + 0.5) / PHASES[1] as f64);
    let phases: Vec<_> =
        phases.map(|own| (2.0 * own.cos().ln() / spacing, (2.0 * own).cos())).collect();
    let (mut highest, mut means) = (Species::NO_RATE, [Vec::new(), Vec::new()]);
    for (index, &own) in rates.iter().enumerate() {
        highest = highest.max(own);
        let mut sums = [0.0; 2];
        for &(shift, cosine) in phases.iter().filter(|_| highest > NEGLIGIBLE) {
            let place = index as f64 + shift;
            if place < 0.0 {
                break;
            }
            let (below, above) = (rates[place as usize], rates[place as usize + 1]);
            let rate = (below + place.fract() * (above - below) - highest).exp();
            sums = [sums[0] + rate, sums[1] + rate * cosine];
        }
        means[0].push((highest + (sums[0] / PHASES[1] as f64).ln()).max(Species::NO_RATE));
        means[1].push(if sums[0] > 0.0 { sums[1] / sums[0] } else { 1.0 });
    }
    means
}

impl Law {
    /// With `is_mean` it is for the amplitude of a linearly polarised envelope.
    pub fn new(species: &Species, is_mean: bool) -> Result<Self> {
        let ends @ [low, high] = species.fields.map(|field| 2.0 * (field / FIELD_UNIT).ln());
        let cells = species.rates.len().saturating_sub(1) as f64;
        let axis: Vec<_> =
            (0..species.rates.len()).map(|at| low + (high - low) * at as f64 / cells).collect();
        let [rates, crests] = if is_mean {
            cycle_means(&species.rates, (high - low) / cells)
        } else {
            [species.rates.clone(), Vec::new()]
        };
        let table = |values: &[f64], outside| {
            (!values.is_empty())
                .then(|| Ok(Table::new(&[&axis], values)?.outside(outside)))
                .transpose()
        };
        let tables: [Result<_>; 2] = [table(&rates, Outside::Nan), table(&crests, Outside::Clamp)];
        let [table, crests] = tables;
        Ok(Self { energy: species.energy, ends, rates, table: table?, crests: crests? })
    }

    /// The square of a field up to which the logarithm of the rate stays below `least`.
    fn threshold(&self, least: f64) -> f64 {
        let ([constant, power, own], [low, high]) = (adk_constants(self.energy), self.ends);
        let count = if self.rates.is_empty() { 1024 } else { self.rates.len() };
        let square = |at: usize| (low + (high - low) * at as f64 / (count - 1) as f64).exp();
        let formula = |field: f64| constant + power * (own / field).ln() - own / (3.0 * field);
        let logarithm = |at: usize| {
            self.rates.get(at).copied().unwrap_or_else(|| formula(FIELD_UNIT * square(at).sqrt()))
        };
        let first = (0..count).find(|&at| logarithm(at) > least - 1.0).unwrap_or(count);
        0.98 * square(first.saturating_sub(1))
    }

    /// `W·dt`, or 0 where its logarithm is below `least`.
    fn share(&self, square: Expr, step: f64, least: f64) -> Expr {
        let ([constant, power, own], square) = (adk_constants(self.energy), square.greater(FAINT));
        let (own, place) = (own / FIELD_UNIT, square.ln());
        let logarithm = match &self.table {
            Some(table) => {
                place.lt(self.ends[0]).select(Species::NO_RATE, table.at([place])) + step.ln()
            }
            None => {
                (constant + power * own.ln() + step.ln())
                    - power / 2.0 * place
                    - own / 3.0 / square.sqrt()
            }
        };
        logarithm.lt(least).select(0.0, logarithm.exp())
    }
}

/// The rates of all species.
pub struct Rates {
    /// From the components of a field and the share of a time step, to `W·dt` of each species. If the crests count,
    /// each is followed by its mean of `W·dt·cos 2φ`, times the degree of linear polarisation.
    function: Function<'static>,
    /// No field ionises anything whose real numbers all stay within this.
    pub faint: f64,
}

impl Rates {
    /// A share of the atoms whose logarithm is below `least` is not ionised in one time step.
    pub fn new(problem: &Problem, laws: &[Law], least: f64, has_crests: bool) -> Result<Self> {
        let (count, step) = (problem.polarisations, problem.grid.step());
        let is_real = problem.grid.is_carrier_resolved();
        let numbers = count * (2 - usize::from(is_real));
        let function = Function::with_inputs(numbers + 1, |inputs| {
            let mut inputs = Inputs::new(inputs, is_real);
            let (all, part) = (inputs.fields(count), inputs.real());
            let along_ellipse = |law: &Law| {
                let (mean, swing) = (0.5 * power(&all), 0.5 * square(&all).norm_sqr().sqrt());
                let cosines =
                    (0..PHASES[0]).map(|at| (PI * (at as f64 + 0.5) / PHASES[0] as f64).cos());
                let [rate, crest] = cosines.fold([Expr::from(0.0); 2], |sums, cosine| {
                    let rate = law.share(mean + swing * cosine, step, least) / PHASES[0] as f64;
                    [sums[0] + rate, sums[1] + rate * cosine]
                });
                [rate, crest * swing / mean.greater(FAINT)]
            };
            let direct = |law: &Law| {
                let (rate, place) =
                    (law.share(power(&all), step, least), power(&all).greater(FAINT).ln());
                [rate, law.crests.as_ref().map_or(rate, |table| rate * table.at([place]))]
            };
            let each = laws
                .iter()
                .map(|law| if is_real || count == 1 { direct(law) } else { along_ellipse(law) });
            let outputs = each.flat_map(|own| own.into_iter().take(1 + usize::from(has_crests)));
            outputs.map(|own| own * part).collect::<Vec<_>>()
        })?;
        let squares = laws.iter().map(|law| law.threshold(least - step.ln()));
        Ok(Self {
            function,
            faint: (squares.fold(f64::INFINITY, f64::min) / numbers as f64).sqrt(),
        })
    }

    /// The function's outputs for a field `(nodes, components, times)` whose times are this share of a step apart.
    pub fn of<T: Scalar>(
        &self,
        call: &Call<'_>,
        field: &View<'_, T>,
        part: f64,
    ) -> Result<Vec<Temporary<T::Real>>> {
        let mut args = components(field)?;
        args.push(Arg::setting(part));
        planes(call, &self.function, &args)
    }
}

/// The times at which a contiguous field `(nodes, components, points)` passes `faint`, with some before and after,
/// unless there are none. On a device they are all.
pub fn strong_times<T: Scalar>(field: &View<'_, T>, faint: f64) -> Option<Range<usize>> {
    let (points, parts) = (field.shape()[2], T::DTYPE.parts());
    let Ok(numbers) = field.clone().into_parts().as_slice() else { return Some(0..points) };
    let faint = T::Real::of(faint);
    let is_strong =
        |some: &[T::Real]| !some.iter().fold(true, |is_faint, own| is_faint & (own.abs() <= faint));
    let spans = numbers.chunks(points * parts).filter_map(|row| {
        let granules = || row.chunks(GRANULE * parts);
        Some([granules().position(is_strong)?, granules().rposition(is_strong)?])
    });
    let [first, last] = spans.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])?;
    Some(first.saturating_sub(1) * GRANULE..points.min((last + 2) * GRANULE))
}
