//! The source of a fibre, whose field drives the responses as it is.

use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::weighed;

use super::Window;
use super::cubic::Cubic;
use crate::Problem;

pub struct Single<'a, R: Real> {
    problem: &'a Problem,
    window: &'a Window<'a, R>,
    cubic: Cubic<'a, R>,
}

impl<'a, R: Real> Single<'a, R> {
    pub fn new(call: &Call<'_>, problem: &'a Problem, window: &'a Window<'a, R>) -> Result<Self> {
        Ok(Self { problem, window, cubic: Cubic::new(call, problem, false)? })
    }

    /// As [`Matter::slope`](super::Matter::slope), for fields of the type `T`. It shows `see` the field at the times.
    pub fn slope<T: Scalar<Real = R>, O>(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
        see: impl FnOnce(View<'_, T>) -> Result<O>,
    ) -> Result<O> {
        let shape = [u.shape()[0], self.problem.polarisations, self.problem.grid.bins()];
        let (window, mut slope) = (self.window, slope.reshape(shape)?);
        let field = window.to_times::<T>(call, u.reshape(shape)?)?;
        let seen = see(field.view())?;
        let mut sum = Temporary::new(call, field.view().shape())?;
        self.cubic.respond(call, field.view(), None, sum.view_mut())?;
        window.with_bins(call, sum.view_mut(), |sum| {
            self.problem.prefactor.multiply::<R>(&call.within(), z, sum, slope.view_mut())
        })?;
        if let Some(absorption) = &window.absorption {
            weighed(call, absorption.view(), field.view(), sum.view_mut(), None)?;
            window.with_bins(call, sum.view_mut(), |lost| {
                weighed(call, window.open.view(), lost, slope, Some(-1.0))
            })?;
        }
        Ok(seen)
    }
}
