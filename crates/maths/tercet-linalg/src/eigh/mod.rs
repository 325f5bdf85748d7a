//! Eigenvalues and eigenvectors of batches of Hermitian matrices.

mod generalized;

use std::ops::Range;

use tercet_core::contracts::{EighProblem, Triangle};
use tercet_core::{
    Array, Call, Context, Error, OnError, Reader, Result, Scalar, Status, Statuses, View, ViewMut,
    Writer,
};

use crate::square::{square, with_remedy};

pub use generalized::{
    eigh_generalized, eigh_generalized_into, eigvalsh_generalized, eigvalsh_generalized_into,
};

/// Options of [`eigh`] and [`eigvalsh`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EighOptions {
    triangle: Option<Triangle>,
    subset: Option<Range<usize>>,
    on_error: OnError,
}

impl EighOptions {
    /// Reads only this half of each matrix. By default [`Triangle::Both`] are read, and checked.
    #[must_use]
    pub fn triangle(self, triangle: Triangle) -> Self {
        Self { triangle: Some(triangle), ..self }
    }

    /// Returns only these eigenvalues, counted from the lowest: `0..3` is the lowest three.
    #[must_use]
    pub fn subset(self, indices: Range<usize>) -> Self {
        Self { subset: Some(indices), ..self }
    }

    /// What to do about a matrix that fails: by default, return an error.
    #[must_use]
    pub fn on_error(self, on_error: OnError) -> Self {
        Self { on_error, ..self }
    }
}

/// The result of [`eigh`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigen<T: Scalar> {
    /// Ascending eigenvalues, of shape `(…, count)`.
    pub values: Array<T::Real>,
    /// Orthonormal eigenvectors as columns, of shape `(…, n, count)`. Their phases are arbitrary.
    pub vectors: Array<T>,
    /// The outcome for each matrix.
    pub statuses: Statuses,
}

/// Eigenvalues without their vectors.
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigenvalues<R: Scalar> {
    /// Of shape `(…, count)`. Those of a Hermitian matrix ascend.
    pub values: Array<R>,
    /// The outcome for each matrix.
    pub statuses: Statuses,
}

impl<T: Scalar> Eigen<T> {
    #[doc(hidden)]
    pub fn new(values: Array<T::Real>, vectors: Array<T>, statuses: Statuses) -> Self {
        Self { values, vectors, statuses }
    }
}

/// Eigenvalues and eigenvectors of each Hermitian matrix in an array of shape `(…, n, n)`.
///
/// A matrix must be Hermitian to rounding, or have one triangle all zero, unless the options name a
/// triangle. The result lies where the matrices do: on the host, or on the device.
pub fn eigh<T: Scalar>(
    device: &Context,
    matrices: View<'_, T>,
    options: &EighOptions,
) -> Result<Eigen<T>> {
    Eigenproblem::begin(device, "eigh", &matrices, options)?.pairs()
}

/// [`eigh`], into the caller's outputs.
pub fn eigh_into<T: Scalar>(
    device: &Context,
    matrices: View<'_, T>,
    values: ViewMut<'_, T::Real>,
    vectors: ViewMut<'_, T>,
    options: &EighOptions,
) -> Result<Statuses> {
    Eigenproblem::begin(device, "eigh", &matrices, options)?.run(values, Some(vectors))
}

/// The eigenvalues alone, which is several times faster than [`eigh`].
pub fn eigvalsh<T: Scalar>(
    device: &Context,
    matrices: View<'_, T>,
    options: &EighOptions,
) -> Result<Eigenvalues<T::Real>> {
    Eigenproblem::begin(device, "eigvalsh", &matrices, options)?.values()
}

/// [`eigvalsh`], into the caller's output.
pub fn eigvalsh_into<T: Scalar>(
    device: &Context,
    matrices: View<'_, T>,
    values: ViewMut<'_, T::Real>,
    options: &EighOptions,
) -> Result<Statuses> {
    Eigenproblem::begin(device, "eigvalsh", &matrices, options)?.run(values, None)
}

/// A call whose input has been checked.
struct Eigenproblem<'a, T> {
    call: Call<'a>,
    matrices: &'a View<'a, T>,
    /// The `B` of a generalised problem, in the same shape.
    overlaps: Option<&'a View<'a, T>>,
    batch_shape: &'a [usize],
    problem: EighProblem,
    on_error: OnError,
}

impl<'a, T: Scalar> Eigenproblem<'a, T> {
    fn begin(
        device: &'a Context,
        kernel: &'static str,
        matrices: &'a View<'a, T>,
        options: &EighOptions,
    ) -> Result<Self> {
        let (batch_shape, order) = square(kernel, matrices.shape())?;
        let subset = options.subset.clone().unwrap_or(0..order);
        if subset.start > subset.end || subset.end > order {
            return Err(Error::invalid(format!(
                "{kernel}: the subset {subset:?} does not lie within the {order} eigenvalues."
            )));
        }
        let batch = batch_shape.iter().product();
        let call = Call::begin(device, kernel, T::DTYPE, batch)?;
        call.kernels::<T>().admit_order(&call, order)?;
        Ok(Self {
            call,
            matrices,
            overlaps: None,
            batch_shape,
            problem: EighProblem {
                batch,
                order,
                triangle: options.triangle.unwrap_or(Triangle::Both),
                subset,
            },
            on_error: options.on_error,
        })
    }

    fn count(&self) -> usize {
        self.problem.subset.len()
    }

    fn allocate<U: Scalar>(&self, member: &[usize]) -> Result<Array<U>> {
        self.call.allocate_beside(
            self.overlaps.filter(|b| b.buffer().is_some()).unwrap_or(self.matrices),
            &[self.batch_shape, member].concat(),
        )
    }

    fn pairs(&self) -> Result<Eigen<T>> {
        let mut values = self.allocate(&[self.count()])?;
        let mut vectors = self.allocate(&[self.problem.order, self.count()])?;
        let statuses = self.run(values.view_mut(), Some(vectors.view_mut()))?;
        Ok(Eigen { values, vectors, statuses })
    }

    fn values(&self) -> Result<Eigenvalues<T::Real>> {
        let mut values = self.allocate(&[self.count()])?;
        let statuses = self.run(values.view_mut(), None)?;
        Ok(Eigenvalues { values, statuses })
    }

    fn run(
        &self,
        values: ViewMut<'_, T::Real>,
        vectors: Option<ViewMut<'_, T>>,
    ) -> Result<Statuses> {
        let (call, batch, n, count) =
            (&self.call, self.problem.batch, self.problem.order, self.count());
        call.check_shape("eigenvalues", values.shape(), self.batch_shape, &[count])?;
        if let Some(vectors) = &vectors {
            call.check_shape("eigenvectors", vectors.shape(), self.batch_shape, &[n, count])?;
        }
        let mut statuses = Statuses::default();
        if batch == 0 || count == 0 {
            return Ok(statuses);
        }
        let (mut values, mut vectors) = (values, vectors);
        let mut matrices = Reader::new(call, self.matrices.clone())?;
        let mut values = Writer::new(call, values.view_mut())?;
        let mut vectors =
            vectors.as_mut().map(|view| Writer::new(call, view.view_mut())).transpose()?;
        let mut overlaps = self.overlaps.map(|view| Reader::new(call, view.clone())).transpose()?;
        let direct = overlaps.is_none()
            && matrices.is_direct()
            && values.is_direct()
            && vectors.as_ref().is_none_or(Writer::is_direct);
        let chunk = if direct {
            batch
        } else {
            call.backend().chunk_members(
                (n * n).saturating_mul(if overlaps.is_some() { 5 } else { 2 } * size_of::<T>()),
            )
        };
        for first in (0..batch).step_by(chunk) {
            let problem = EighProblem { batch: chunk.min(batch - first), ..self.problem.clone() };
            let elements = |size: usize| first * size..(first + problem.batch) * size;
            let (a, w) = (matrices.read(elements(n * n))?, values.window(elements(count))?);
            let v =
                vectors.as_mut().map(|writer| writer.window(elements(n * count))).transpose()?;
            let part = match &mut overlaps {
                Some(b) => generalized::solve(call, &problem, [a, b.read(elements(n * n))?], w, v),
                None => call.kernels().eigh(call, &problem, a, w, v),
            }?;
            values.commit(elements(count))?;
            vectors.iter_mut().try_for_each(|writer| writer.commit(elements(n * count)))?;
            statuses.append(first, &part);
            if self.on_error == OnError::Raise {
                let noun = match statuses.failures().first() {
                    Some((_, Status::NotPositiveDefinite)) => "matrix b",
                    _ if overlaps.is_some() => "pair",
                    _ => "matrix",
                };
                statuses.raise(call.kernel(), noun, self.batch_shape).map_err(with_remedy)?;
            }
        }
        call.finish();
        Ok(statuses)
    }
}
