//! Determinants and Pfaffians.

use tercet_arrays::temporary::clear;
use tercet_core::contracts::Quantity;
use tercet_core::{
    Array, Context, Error, ErrorKind, Result, Scalar, Status, Statuses, View, ViewMut,
};

use super::batch::{Batch, BatchOptions};

/// One number, or one row of numbers, for each member of a batch.
#[derive(Debug)]
#[non_exhaustive]
pub struct Numbers<T: Scalar> {
    /// The results. They lie where the matrices do.
    pub values: Array<T>,
    /// The outcome for each matrix.
    pub statuses: Statuses,
}

/// The result of [`slogdet`].
#[derive(Debug)]
#[non_exhaustive]
pub struct LogDeterminants<T: Scalar> {
    /// The sign or the phase of each determinant, or 0 if it is 0.
    pub signs: Array<T>,
    /// The natural logarithm of its modulus.
    pub logarithms: Array<T::Real>,
    /// The outcome for each matrix.
    pub statuses: Statuses,
}

/// The determinant of each matrix in `(…, n, n)`. One that is too large for the type fails.
pub fn det<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &BatchOptions,
) -> Result<Numbers<T>> {
    allocating(
        &Batch::square(device, "det", a, Quantity::Determinant, options)?,
        Quantity::Determinant,
    )
}

/// [`det`], into the caller's output.
pub fn det_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    values: ViewMut<'_, T>,
    options: &BatchOptions,
) -> Result<Statuses> {
    run(
        &Batch::square(device, "det", a, Quantity::Determinant, options)?,
        Quantity::Determinant,
        values,
        None,
    )
}

/// The determinant as a sign and a logarithm, which do not overflow.
pub fn slogdet<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &BatchOptions,
) -> Result<LogDeterminants<T>> {
    let batch = Batch::square(device, "slogdet", a, Quantity::LogDeterminant, options)?;
    let (mut signs, mut logarithms) = (batch.allocate(&[])?, batch.allocate(&[])?);
    let statuses =
        run(&batch, Quantity::LogDeterminant, signs.view_mut(), Some(logarithms.view_mut()))?;
    Ok(LogDeterminants { signs, logarithms, statuses })
}

/// [`slogdet`], into the caller's outputs.
pub fn slogdet_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    signs: ViewMut<'_, T>,
    logarithms: ViewMut<'_, T::Real>,
    options: &BatchOptions,
) -> Result<Statuses> {
    let batch = Batch::square(device, "slogdet", a, Quantity::LogDeterminant, options)?;
    run(&batch, Quantity::LogDeterminant, signs, Some(logarithms))
}

/// The Pfaffian of each matrix in `(…, n, n)`, which must be antisymmetric to rounding. It is 0 for an odd order.
pub fn pfaffian<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &BatchOptions,
) -> Result<Numbers<T>> {
    allocating(
        &Batch::square(device, "pfaffian", a, Quantity::Pfaffian, options)?,
        Quantity::Pfaffian,
    )
}

/// [`pfaffian`], into the caller's output.
pub fn pfaffian_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    values: ViewMut<'_, T>,
    options: &BatchOptions,
) -> Result<Statuses> {
    run(
        &Batch::square(device, "pfaffian", a, Quantity::Pfaffian, options)?,
        Quantity::Pfaffian,
        values,
        None,
    )
}

fn allocating<T: Scalar>(batch: &Batch<'_, T>, quantity: Quantity) -> Result<Numbers<T>> {
    let mut values = batch.allocate(&[])?;
    run(batch, quantity, values.view_mut(), None).map(|statuses| Numbers { values, statuses })
}

fn run<T: Scalar>(
    batch: &Batch<'_, T>,
    quantity: Quantity,
    mut values: ViewMut<'_, T>,
    mut logarithms: Option<ViewMut<'_, T::Real>>,
) -> Result<Statuses> {
    let second = logarithms
        .as_mut()
        .map_or(Ok(None), |own| batch.target("logarithms", own.view_mut(), &[]))?;
    let targets = [batch.target("result", values.view_mut(), &[])?, second, None];
    let statuses =
        batch.decompose(quantity, targets).map_err(|error| with_remedy(error, quantity))?;
    if batch.rows == 0 {
        batch.call.transfer(View::from_slice(&[T::one()], [])?, values)?;
        logarithms.map_or(Ok(()), |own| clear(&batch.call, own))?;
    }
    Ok(statuses)
}

fn with_remedy(error: Error, quantity: Quantity) -> Error {
    let ErrorKind::Member { status, .. } = error.kind() else { return error };
    let remedy = match (status, quantity) {
        (Status::Overflow, Quantity::Determinant) => "Use slogdet.",
        (Status::Overflow, Quantity::Pfaffian) => {
            "Dividing the matrix by c divides its Pfaffian by c^(n/2)."
        }
        (Status::NotAntisymmetric, _) => {
            "Only a matrix that equals minus its transpose has a Pfaffian."
        }
        _ => return error,
    };
    Error::new(error.kind(), format!("{error} {remedy}"))
}
