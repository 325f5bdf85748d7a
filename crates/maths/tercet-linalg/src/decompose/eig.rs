//! Eigenvalues and eigenvectors of general matrices.

use tercet_core::contracts::Quantity;
use tercet_core::{Array, Context, Real, Result, Scalar, Statuses, View, ViewMut};

use super::batch::{Batch, BatchOptions};
use crate::eigh::Eigenvalues;

/// The complex type of the same precision.
type Complex<T> = <<T as Scalar>::Real as Real>::Complex;

/// The result of [`eig`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Eig<C: Scalar> {
    /// The eigenvalues, of shape `(…, n)`, in no particular order.
    pub values: Array<C>,
    /// The right eigenvectors as columns of length 1, each with its largest entry real.
    pub vectors: Array<C>,
    /// The outcome for each matrix.
    pub statuses: Statuses,
}

/// The complex eigenvalues and right eigenvectors of each matrix in `(…, n, n)`.
///
/// An eigenpair of a real matrix is exactly real, or it has a positive imaginary part and its conjugate follows it.
pub fn eig<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &BatchOptions,
) -> Result<Eig<Complex<T>>> {
    let batch = Batch::square(device, "eig", a, Quantity::Eig { vectors: true }, options)?;
    let (mut values, mut vectors) =
        (batch.allocate(&[batch.rows])?, batch.allocate(&[batch.rows; 2])?);
    let statuses = run(&batch, values.view_mut(), Some(vectors.view_mut()))?;
    Ok(Eig { values, vectors, statuses })
}

/// [`eig`], into the caller's outputs.
pub fn eig_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    values: ViewMut<'_, Complex<T>>,
    vectors: ViewMut<'_, Complex<T>>,
    options: &BatchOptions,
) -> Result<Statuses> {
    run(
        &Batch::square(device, "eig", a, Quantity::Eig { vectors: true }, options)?,
        values,
        Some(vectors),
    )
}

/// The eigenvalues alone, which takes about half the time of [`eig`].
pub fn eigvals<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &BatchOptions,
) -> Result<Eigenvalues<Complex<T>>> {
    let batch = Batch::square(device, "eigvals", a, Quantity::Eig { vectors: false }, options)?;
    let mut values = batch.allocate(&[batch.rows])?;
    run(&batch, values.view_mut(), None).map(|statuses| Eigenvalues { values, statuses })
}

/// [`eigvals`], into the caller's output.
pub fn eigvals_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    values: ViewMut<'_, Complex<T>>,
    options: &BatchOptions,
) -> Result<Statuses> {
    run(
        &Batch::square(device, "eigvals", a, Quantity::Eig { vectors: false }, options)?,
        values,
        None,
    )
}

fn run<T: Scalar>(
    batch: &Batch<'_, T>,
    values: ViewMut<'_, Complex<T>>,
    vectors: Option<ViewMut<'_, Complex<T>>>,
) -> Result<Statuses> {
    let quantity = Quantity::Eig { vectors: vectors.is_some() };
    let vectors =
        vectors.map_or(Ok(None), |own| batch.target("eigenvectors", own, &[batch.rows; 2]))?;
    batch.decompose(quantity, [batch.target("eigenvalues", values, &[batch.rows])?, vectors, None])
}
