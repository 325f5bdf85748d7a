//! All responses at the nodes of a beam.
//!
//! They differ in their factor at each frequency, so they stay apart until they are back at the bins: the cubic
//! ones, the losses, and the electrons' current. Each is a rate for each metre, times the field.

use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::update_quietly;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::{Call, Complex64, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::weighed_by;
use tercet_program::Function;

use super::cubic::{Blend, Cubic};
use super::plasma::Plasma;
use super::{Inputs, Window, scaling, send, send_any};
use crate::propagation::Pieces;
use crate::{Problem, Transverse};

/// The matter at one z.
pub struct Local<R: Real> {
    /// The factor on the cubic terms.
    pub density: f64,
    /// That of each species.
    pub densities: Vec<f64>,
    pub blend: Option<Blend<R>>,
}

pub struct Responses<'a, R: Real> {
    window: &'a Window<'a, R>,
    pub cubic: Cubic<'a, R>,
    pub plasma: Option<Plasma<'a>>,
    /// Of the cubic terms and of the electrons' current, at each bin.
    factors: [Temporary<R::Complex>; 2],
    /// The fill and the absorber's loss at each node, side by side, if there is either.
    pub at_nodes: Option<Temporary<R>>,
    /// Of a response and the fill.
    fill: Option<Function<'static>>,
    /// Of the losses, the field, and the absorber's rates.
    absorb: Option<Function<'static>>,
}

/// A bound on the density of any species along z.
fn highest_density(transverse: &Transverse) -> f64 {
    let (table, entries) = match transverse.mixture.first() {
        Some(table) => (table, 1..table.len()),
        None => (&transverse.scalars, 2..3),
    };
    let Pieces { starts, coefficients, .. } = table.pieces();
    let pieces = starts
        .windows(2)
        .map(|rows| &coefficients[rows[0] * table.width()..rows[1] * table.width()]);
    let bound = |rows: &[Complex64]| {
        rows.chunks(table.width())
            .flat_map(|row| &row[entries.clone()])
            .map(|own| own.re.abs())
            .sum()
    };
    pieces.map(bound).fold(0.0, f64::max)
}

impl<'a, R: Real> Responses<'a, R> {
    pub fn new(
        call: &Call<'_>,
        problem: &'a Problem,
        transverse: &'a Transverse,
        window: &'a Window<'a, R>,
    ) -> Result<Self> {
        let (Transverse { fill, absorption, plasma, .. }, grid) = (transverse, &problem.grid);
        let (is_real, nodes) = (grid.is_carrier_resolved(), fill.len().max(absorption.len()));
        let turn = -Complex64::I * grid.omega0() / grid.points() as f64;
        let collisions = plasma.first().map_or(0.0, |own| own.collisions);
        let bins = grid.bin_frequencies().into_iter().zip(&problem.open);
        let drude: Vec<_> = bins
            .map(|(omega, &open)| {
                if open > 0.0 { turn / Complex64::new(omega, collisions) } else { Complex64::ZERO }
            })
            .map(|own| if is_real { own.conj() } else { own })
            .collect();
        let pairs = (0..nodes).flat_map(|at| {
            [fill.get(at).map_or(1.0, |own| *own), absorption.get(at).map_or(0.0, |own| *own)]
        });
        let (parts, rates) = (
            2 - usize::from(is_real),
            usize::from(nodes > 0) + usize::from(window.absorption.is_some()),
        );
        let absorb = Function::with_inputs(2 * parts + rates, |inputs| {
            let mut inputs = Inputs::new(inputs, is_real);
            let (losses, field) = (inputs.field(), inputs.field());
            let sum = (0..rates).fold(losses, |sum, _| sum + field * inputs.real());
            inputs.parts(sum)
        })?;
        Ok(Self {
            window,
            cubic: Cubic::new(call, problem, !transverse.mixture.is_empty())?,
            plasma: (!plasma.is_empty())
                .then(|| Plasma::new(problem, transverse, highest_density(transverse)))
                .transpose()?,
            factors: [send(call, &problem.prefactor.at(0.0))?, send(call, &drude)?],
            at_nodes: send_any(call, &pairs.collect::<Vec<_>>())?,
            fill: (!fill.is_empty()).then(|| scaling(is_real)).transpose()?,
            absorb: (!absorption.is_empty() || window.absorption.is_some()).then_some(absorb),
        })
    }

    /// Whether a field that is too faint to ionise meets only an instantaneous term, the same at each node and time.
    pub fn is_plain(&self) -> bool {
        let has_electrons = self.plasma.as_ref().is_some_and(Plasma::has_electrons);
        self.cubic.is_instant() && self.fill.is_none() && self.absorb.is_none() && !has_electrons
    }

    /// How many stay apart.
    pub fn count(&self) -> usize {
        if self.plasma.is_some() { 3 } else { 1 + usize::from(self.absorb.is_some()) }
    }

    /// Fills them in for a field `(nodes, components, points)`, with those nodes' `(nodes, 2)` numbers.
    /// Returns how many it has filled in: the others are 0.
    pub fn respond<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (field, local): (View<'_, T>, &Local<R>),
        at_nodes: Option<View<'_, R>>,
        responses: &mut [ViewMut<'_, T>],
    ) -> Result<usize> {
        self.cubic.respond(call, field.clone(), local.blend.as_ref(), responses[0].view_mut())?;
        let has_currents = match (&self.plasma, &mut responses[1..]) {
            (Some(plasma), [loss, drude]) => plasma.respond(
                call,
                (field.clone(), &local.densities),
                [loss.view_mut(), drude.view_mut()],
            )?,
            _ => false,
        };
        let responses = if has_currents {
            responses
        } else {
            &mut responses[..1 + usize::from(self.absorb.is_some())]
        };
        responses
            .iter_mut()
            .skip(1)
            .filter(|_| !has_currents)
            .try_for_each(|loss| clear(call, loss.view_mut()))?;
        let column = |at: usize| {
            let own = at_nodes.clone().map(|all| {
                all.reshape([field.shape()[0], 1, 2])?.slice(2, at..at + 1, 1).map(Arg::from)
            });
            own.into_iter().collect::<Result<Vec<_>>>()
        };
        if let Some(fill) = &self.fill {
            responses
                .iter_mut()
                .try_for_each(|own| update_quietly(call, fill, &column(0)?, own.view_mut()))?;
        }
        let Some(absorb) = &self.absorb else { return Ok(responses.len()) };
        let in_time = self.window.absorption.iter().map(|rates| Arg::from(rates.view()));
        let args: Vec<_> =
            [field.clone().into()].into_iter().chain(column(1)?).chain(in_time).collect();
        update_quietly(call, absorb, &args, responses[1].view_mut()).map(|()| responses.len())
    }

    /// Takes them to the bins, which destroys them, and sets `slope` to their sum.
    pub fn sum<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (responses, density): (Vec<ViewMut<'_, T>>, f64),
        mut slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        responses.into_iter().enumerate().try_for_each(|(index, response)| {
            self.window.with_bins(call, response, |own| match index {
                0 => weighed_by(
                    call,
                    (density, self.factors[0].view()),
                    own,
                    slope.view_mut(),
                    false,
                ),
                1 => weighed_by(call, (-1.0, self.window.open.view()), own, slope.view_mut(), true),
                _ => weighed_by(call, (1.0, self.factors[1].view()), own, slope.view_mut(), true),
            })
        })
    }
}
