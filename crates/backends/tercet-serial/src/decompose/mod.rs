//! Determinants, singular values and general eigenproblems, in double precision for every type.

mod determinant;
mod eig;
mod svd;

use tercet_core::contracts::{Decompose, Decomposition, Quantity, antisymmetry_tolerance};
use tercet_core::{Call, Complex64, Error, Real, Result, Scalar, Status, Statuses, View, ViewMut};

use crate::Serial;
use crate::matrix::Matrix;

/// The numbers of each output, or why there are none.
type Found = std::result::Result<[Vec<Complex64>; 3], Status>;

fn member<T: Scalar>(call: &Call<'_>, problem: &Decomposition, stored: &[T]) -> Result<Found> {
    if !stored.iter().all(|entry| entry.is_finite_number()) {
        return Ok(Err(Status::NotFinite));
    }
    let n = problem.order;
    let a = Matrix::new(n, n, |i, j| stored[i * n + j].convert())?;
    match problem.quantity {
        Quantity::Determinant => Ok(determinant::determinant(call, a)?.value()),
        Quantity::LogDeterminant => Ok(determinant::determinant(call, a)?.logarithm()),
        Quantity::Pfaffian => determinant::pfaffian(call, a, antisymmetry_tolerance::<T::Real>()),
        Quantity::Svd { vectors } => svd::svd(call, a, vectors),
        Quantity::Eig { vectors } => eig::eig(call, a, !T::DTYPE.is_complex(), vectors),
        Quantity::Exponential => {
            Err(Error::invalid("the serial backend has no fused exponential."))
        }
    }
}

/// Writes the numbers, with their imaginary parts if there is room for those.
fn store<R: Real>(numbers: &[Complex64], output: &mut [R]) {
    let parts = output.len() / numbers.len().max(1);
    for (slot, part) in
        output.iter_mut().zip(numbers.iter().flat_map(|z| [z.re, z.im].into_iter().take(parts)))
    {
        *slot = R::of(part);
    }
}

impl<T: Scalar> Decompose<T> for Serial {
    fn decompose(
        &self,
        call: &Call<'_>,
        problem: &Decomposition,
        matrices: View<'_, T>,
        [first, second, third]: [ViewMut<'_, T::Real>; 3],
    ) -> Result<Statuses> {
        let mut rest = [first.into_slice()?, second.into_slice()?, third.into_slice()?];
        let (sizes, mut statuses) = (problem.output_sizes(T::DTYPE), Statuses::default());
        for (index, stored) in matrices.as_slice()?.chunks(problem.order.pow(2)).enumerate() {
            let mut outputs =
                [0, 1, 2].map(|at| rest[at].split_off_mut(..sizes[at]).unwrap_or_default());
            let found = member(call, problem, stored)?;
            for (numbers, output) in found.iter().flatten().zip(&mut outputs) {
                store(numbers, output);
            }
            let is_finite = problem.quantity == Quantity::LogDeterminant
                || outputs.iter().flat_map(|output| output.iter()).all(|x| x.is_finite_number());
            if let Some(status) = found.err().or((!is_finite).then_some(Status::Overflow)) {
                outputs.iter_mut().for_each(|output| output.fill(Scalar::not_a_number()));
                statuses.push(index, status);
            }
            call.advance(1);
        }
        Ok(statuses)
    }
}
