//! Integrals and initial value problems, for each member of a batch.

mod adaptive;
pub mod gauss;
mod kronrod;
mod ode;

pub use adaptive::{QuadOptions, quad};
pub use gauss::{FixedQuadOptions, fixed_quad};
pub use ode::{
    DenseOutput, Direction, Event, IvpOptions, Occurrences, OdeMethod, Trajectories, solve_ivp,
};

use tercet_arrays::batch::{Batch, Split};
use tercet_core::{Array, Context, Result, Scalar, Statuses};

use crate::solver::{Report, Run, Solver, precision_on};

/// An integral for each member, on the device if an argument is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Integral<T: Scalar> {
    /// The integral. For a member that did not converge, it is the best estimate.
    pub integral: Array<T>,
    /// An estimate of its error.
    pub error: Array<T::Real>,
    /// How each member ended.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member.
    pub evaluations: Vec<u64>,
    /// Whether each member's success rests on samples alone, so that a narrow peak could have been missed.
    /// For [`quad`] that is so only where the function cannot be bounded.
    pub only_sampled: Vec<bool>,
}

fn integrate<T: Scalar>(
    device: &Context,
    batch: &Batch<'_, T::Real>,
    solver: &impl Solver,
    split: Option<&Split>,
) -> Result<Integral<T>> {
    let (call, precision) = (&batch.begin(device)?, precision_on::<T::Real>(device, batch.kernel)?);
    let (mut integral, mut error) = (batch.allocate::<T>(call, &[])?, batch.allocate(call, &[])?);
    let outputs = vec![integral.view_mut().into_parts(), error.view_mut()];
    let Report { statuses, evaluations, only_sampled } =
        Run { call, batch, precision, split }.solve(solver, outputs, None)?;
    Ok(Integral { integral, error, statuses, evaluations, only_sampled })
}
