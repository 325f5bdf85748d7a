//! Operators in units in which they are near 1, so that no square leaves the type's range.

use tercet_core::{Array, Real, Result, Scalar, View, ViewMut};

use crate::fused::lengths;
use crate::lanczos::{epsilon, random_rows};
use crate::ops::{Job, LinearOperator, Structure, by_rows};
use crate::scaling::{moderating, scaled_product};
use crate::sparse::Stored;

/// An operator times an even power of two.
pub(super) struct Scaled<'a, T: Scalar> {
    job: &'a Job<'a, T::Real>,
    pub given: &'a dyn LinearOperator<T>,
    pub factor: f64,
    /// Its scaled entries, if it is a sparse matrix.
    pub matrix: Option<Stored<T::Real>>,
}

pub(super) fn matrix_of<T: Scalar>(a: &dyn LinearOperator<T>) -> Option<&Stored<T::Real>> {
    if let Ok(Structure::Matrix(matrix)) = a.structure() { Some(matrix) } else { None }
}

impl<'a, T: Scalar> Scaled<'a, T> {
    pub fn new(job: &'a Job<'a, T::Real>, given: &'a dyn LinearOperator<T>) -> Result<Self> {
        let shape = [1, given.shape()[0], T::DTYPE.parts()];
        let (probe, mut image) = (random_rows(job, u64::MAX - 2, shape)?, job.lease(&shape)?);
        by_rows(given, &job.device, false)(probe.view(), image.view_mut())?;
        let gain = lengths(job.call, image.view())?[0] / (shape[1] as f64).sqrt();
        let factor = (2.0 * (moderating(gain, epsilon(job)?).log2() / 2.0).round()).exp2();
        let matrix = matrix_of(given).map(|matrix| times(job, matrix, factor)).transpose()?;
        Ok(Self { job, given, factor, matrix })
    }

    /// It as a function of `(count, n, parts)`.
    pub fn product(&self) -> impl Fn(View<'_, T::Real>, ViewMut<'_, T::Real>) -> Result<()> + '_ {
        let plain = by_rows(self.given, &self.job.device, false);
        move |x, y| scaled_product(self.job, (&plain, &[self.factor]), x, y)
    }
}

fn times<R: Real>(job: &Job<'_, R>, matrix: &Stored<R>, factor: f64) -> Result<Stored<R>> {
    if factor == 1.0 {
        return Ok(matrix.clone());
    }
    let given = matrix.host_values(job.call)?;
    let values = given.as_slice()?.iter().map(|part| R::of(part.widen() * factor)).collect();
    Ok(Stored::new(matrix.pattern.clone(), Array::from_vec(values, given.shape())?, None))
}
