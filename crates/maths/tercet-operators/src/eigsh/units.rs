//! Operators in units in which they are near 1, so that no square leaves the type's range.

use tercet_core::{Array, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::fused::lengths;

use crate::lanczos::{epsilon, random_rows};
use crate::ops::{LinearOperator, Structure, by_rows};
use crate::scaling::{moderating, scaled_product};
use crate::sparse::Stored;
use crate::workbench::Workbench;

/// An operator times an even power of two.
pub(super) struct Scaled<'a, T: Scalar> {
    bench: &'a Workbench<'a, T::Real>,
    pub given: &'a dyn LinearOperator<T>,
    pub factor: f64,
    /// Its scaled entries, if it is a sparse matrix.
    pub matrix: Option<Stored<T::Real>>,
}

pub(super) fn matrix_of<T: Scalar>(a: &dyn LinearOperator<T>) -> Option<&Stored<T::Real>> {
    if let Ok(Structure::Matrix(matrix)) = a.structure() { Some(matrix) } else { None }
}

impl<'a, T: Scalar> Scaled<'a, T> {
    pub fn new(
        bench: &'a Workbench<'a, T::Real>,
        given: &'a dyn LinearOperator<T>,
    ) -> Result<Self> {
        let shape = [1, given.shape()[0], T::DTYPE.parts()];
        let (probe, mut image) = (random_rows(bench, u64::MAX - 2, shape)?, bench.lease(&shape)?);
        by_rows(given, &bench.device, false)(probe.view(), image.view_mut())?;
        let gain = lengths(bench.call, image.view())?[0] / (shape[1] as f64).sqrt();
        let factor = (2.0 * (moderating(gain, epsilon(bench)?).log2() / 2.0).round()).exp2();
        let matrix = matrix_of(given).map(|matrix| times(bench, matrix, factor)).transpose()?;
        Ok(Self { bench, given, factor, matrix })
    }

    /// It as a function of `(count, n, parts)`.
    pub fn product(&self) -> impl Fn(View<'_, T::Real>, ViewMut<'_, T::Real>) -> Result<()> + '_ {
        let plain = by_rows(self.given, &self.bench.device, false);
        move |x, y| scaled_product(self.bench, (&plain, &[self.factor]), x, y)
    }
}

fn times<R: Real>(bench: &Workbench<'_, R>, matrix: &Stored<R>, factor: f64) -> Result<Stored<R>> {
    if factor == 1.0 {
        return Ok(matrix.clone());
    }
    let given = matrix.host_values(bench.call)?;
    let values = given.as_slice()?.iter().map(|part| R::of(part.widen() * factor)).collect();
    Ok(Stored::new(matrix.pattern.clone(), Array::from_vec(values, given.shape())?, None))
}
