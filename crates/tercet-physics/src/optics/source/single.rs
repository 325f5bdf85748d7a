//! The source of a fibre, whose field drives the responses as it is.

use std::ops::Range;

use tercet_algorithms::propagation::Source;
use tercet_algorithms::stack::weighed;
use tercet_algorithms::temporary::Temporary;
use tercet_core::{Call, Context, Real, Result, Scalar, View, ViewMut};

use super::Window;
use super::cubic::Cubic;
use crate::optics::{KERNEL, Problem};

pub struct Single<'a, R: Real> {
    problem: &'a Problem,
    window: &'a Window<'a, R>,
    cubic: Cubic<'a, R>,
}

impl<'a, R: Real> Single<'a, R> {
    pub fn new(call: &Call<'_>, problem: &'a Problem, window: &'a Window<'a, R>) -> Result<Self> {
        Ok(Self { problem, window, cubic: Cubic::new(call, problem)? })
    }

    fn respond<T: Scalar<Real = R>>(
        &self,
        (device, z): (&Context, f64),
        u: View<'_, R::Complex>,
        mut slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (call, window) = (&Call::unrecorded(device, KERNEL, 0), self.window);
        let field = window.to_times::<T>(call, u)?;
        let mut sum = Temporary::new(call, field.view().shape())?;
        self.cubic.respond(call, field.view(), sum.view_mut())?;
        window.with_bins(call, sum.view_mut(), |sum| {
            self.problem.prefactor.multiply::<R>(device, z, sum, slope.view_mut())
        })?;
        let Some(absorption) = &window.absorption else { return Ok(()) };
        weighed(call, absorption.view(), field.view(), sum.view_mut(), None)?;
        window.with_bins(call, sum.view_mut(), |lost| {
            weighed(call, window.open.view(), lost, slope, Some(-1.0))
        })
    }
}

impl<R: Real> Source<R> for Single<'_, R> {
    fn max_step(&self, z: f64) -> f64 {
        self.problem.prefactor.max_step(z)
    }

    fn kinks(&self) -> &[f64] {
        &self.problem.prefactor.pieces().kinks
    }

    fn evaluate(
        &self,
        device: &Context,
        z: f64,
        members: Range<usize>,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let grid = &self.problem.grid;
        let shape = [members.len(), self.problem.polarisations, grid.bins()];
        let respond = if grid.is_carrier_resolved() {
            Self::respond::<R>
        } else {
            Self::respond::<R::Complex>
        };
        respond(self, (device, z), u.reshape(shape)?, slope.reshape(shape)?)
    }
}
