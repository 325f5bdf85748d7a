//! `du/dz = L(z)u + N(u, z)` with an `L` that is diagonal or has small dense blocks, for a batch of fields that stay in the backend's memory.

mod adams;
mod advance;
mod control;
mod coupled;
mod fit;
mod flow;
mod lane;
mod matrices;
mod options;
mod profile;
mod rows;
mod run;
mod runge_kutta;
mod snapshot;
mod stretch;
pub mod sums;
mod survey;
mod tableau;

use std::ops::Range;

pub use control::{Control, Tally};
pub use fit::FitOptions;
pub use options::{Method, Settings, StepOptions};
pub use profile::{Pieces, Profile};
pub use run::{Equations, Run, check_planes};
pub use snapshot::{Snapshot, State};
#[doc(hidden)]
pub use survey::Survey;
use tercet_core::{Array, Context, Error, Real, Result, Scalar, Statuses, View, ViewMut};

const KERNEL: &str = "propagate";

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{KERNEL}: {problem}."))
}

/// The term `N(u, z)` of an equation. A closure with the arguments of [`evaluate`](Self::evaluate) is one.
pub trait Source<R: Real>: Sync {
    /// Fills `slope` with `N`. Both arrays are `(members, len)`, contiguous, and in the device's memory.
    ///
    /// `members` says which of the flattened batch they are. Several threads may call it at once, for different members.
    fn evaluate(
        &self,
        device: &Context,
        z: f64,
        members: Range<usize>,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
    ) -> Result<()>;

    /// Where it, or a low derivative of it, jumps. Steps end there, and look at it from their own side.
    fn kinks(&self) -> &[f64] {
        &[]
    }

    /// The longest adaptive step from `z`, such as [`Profile::max_step`] of a prefactor.
    fn max_step(&self, _z: f64) -> f64 {
        f64::INFINITY
    }

    /// [`evaluate`](Self::evaluate) at the end of a step, where it may note what [`review`](Self::review) needs.
    #[doc(hidden)]
    fn evaluate_last(
        &self,
        device: &Context,
        z: f64,
        members: Range<usize>,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self.evaluate(device, z, members, u, slope)
    }

    /// Whether a device may take steps before the host has seen those before them. It is then evaluated at fields
    /// that follow a failed step, and that may not be finite.
    #[doc(hidden)]
    fn can_be_surveyed(&self) -> bool {
        false
    }

    /// [`evaluate_last`](Self::evaluate_last) for such a step, which waits for nothing.
    #[doc(hidden)]
    fn evaluate_ahead(
        &self,
        device: &Context,
        (z, members): (f64, Range<usize>),
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
        _survey: &Survey<R>,
    ) -> Result<()> {
        self.evaluate(device, z, members, u, slope)
    }

    /// Measures what else the review of such a step needs, from the fields at its end.
    #[doc(hidden)]
    fn survey(
        &self,
        _device: &Context,
        _at: (f64, Range<usize>),
        _u: View<'_, R::Complex>,
        _survey: &Survey<R>,
    ) -> Result<()> {
        Ok(())
    }

    /// Looks at the fields `u` after each step that is accepted.
    #[doc(hidden)]
    fn review(
        &self,
        _device: &Context,
        _step: &Accepted<'_>,
        _u: View<'_, R::Complex>,
    ) -> Result<Review> {
        Ok(Review { unresolved: Vec::new(), max_step: f64::INFINITY })
    }

    /// Why a review stopped a member, and what to do about it.
    #[doc(hidden)]
    fn grievance(&self, _member: usize) -> String {
        String::new()
    }

    /// Whether threads other than the caller's may call it.
    #[doc(hidden)]
    fn is_concurrent(&self) -> bool {
        true
    }
}

/// Where some members stand after a step.
#[doc(hidden)]
pub struct Accepted<'a> {
    pub members: Range<usize>,
    pub z: f64,
    /// The norm of each member's field, or NaN for one that has failed.
    pub sizes: &'a [f64],
    /// How long the next step is meant to be.
    pub next: f64,
    /// The measurements of its survey, if it had one.
    pub found: &'a [Vec<f64>],
}

/// What a source makes of a step.
#[doc(hidden)]
pub struct Review {
    /// Which members their grid no longer resolves, so that they must stop.
    pub unresolved: Vec<bool>,
    /// It may depend only on the fields, so that a resumed run takes the same steps.
    pub max_step: f64,
}

impl<R: Real, F> Source<R> for F
where
    F: Fn(&Context, f64, Range<usize>, View<'_, R::Complex>, ViewMut<'_, R::Complex>) -> Result<()>
        + Sync,
{
    fn evaluate(
        &self,
        device: &Context,
        z: f64,
        members: Range<usize>,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self(device, z, members, u, slope)
    }
}

/// The result of [`propagate`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Solution<R: Real> {
    /// Of shape `(…, planes, len)`, where the start was. It is NaN at the planes that a member did not reach.
    pub u: Array<R::Complex>,
    /// What each member of the flattened batch reached, and what that took.
    pub tallies: Vec<Tally>,
    /// A member that fails leaves the others alone.
    pub statuses: Statuses,
}

/// Takes each row of `start`, which is `(…, len)`, from the first of the ascending `planes` through the others.
///
/// `linear` has `len` entries, or as many for each member. It is integrated exactly, and in double precision.
pub fn propagate<R: Real>(
    device: &Context,
    linear: &Profile,
    source: &dyn Source<R>,
    start: View<'_, R::Complex>,
    planes: &[f64],
    options: &StepOptions,
) -> Result<Solution<R>> {
    let span = check_planes(planes)?;
    let Some((&len, batch)) = start.shape().split_last().filter(|shape| *shape.0 > 0) else {
        return Err(invalid(format!(
            "the start needs a last axis, but has shape {:?}",
            start.shape()
        )));
    };
    let members = batch.iter().product();
    let call = Run::<R>::begin(device, members)?;
    let settings = options.settings::<R>(&call)?;
    let equations = Equations { linear, classes: &[], coupling: &[], source };
    let mut run = Run::new(&call, equations, [members, len], span, settings)?;
    let shape = [batch, &[planes.len(), len]].concat();
    let mut u = call.allocate_beside(&start, &shape)?;
    if members > 0 {
        let rows =
            tercet_arrays::temporary::Temporary::<R::Complex>::copy_of(&call, start.clone())?;
        run.start(&call, rows.view().reshape([members, len])?)?;
        let nan = [R::Complex::not_a_number()];
        call.transfer(View::from_slice(&nan, [])?, u.view_mut())?;
    }
    for (plane, &z) in planes.iter().enumerate() {
        run.advance(&call, z, None)?;
        run.visit(z, |members, rows| {
            let all = u.view_mut().reshape([batch.iter().product(), planes.len(), len])?;
            let target = all.slice(0, members.clone(), 1)?.slice(1, plane..plane + 1, 1)?;
            call.transfer(rows.reshape([members.len(), 1, len])?, target)
        })?;
    }
    call.finish();
    run.complaints().iter().for_each(|complaint| tracing::warn!("{complaint}"));
    Ok(Solution { u, tallies: run.tallies(), statuses: run.statuses() })
}
