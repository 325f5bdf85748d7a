//! Large matrices, by faer's blocked reduction and divide and conquer.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors, SelfAdjointEvdParams};
use faer::{Auto, MatMut, Par};
use num_traits::Float;
use tercet_core::contracts::{Triangle, is_graded};
use tercet_core::{Error, ErrorKind, Real, Result, Scalar, Status, host_zeros};

use super::Members;
use crate::pack::{Element, RealOf};
use crate::tuning::DIVIDE_AND_CONQUER_LEAF;

/// Solves the one member, and returns false if faer could not, as when a block of it underflows.
///
/// The working memory is too large to keep, and cheap beside the work.
pub(super) fn solve<T: Element>(members: &mut Members<'_, T>, parallelism: Par) -> Result<bool> {
    let (problem, n) = (members.problem, members.problem.order);
    let with_vectors = !members.vectors.is_empty();
    let mut a: Vec<T> = host_zeros(n * n)?;
    let half = match problem.triangle.resolve(members.matrix(0), n) {
        Ok(half) => half,
        Err(status) => {
            members.fail(0, status);
            return Ok(true);
        }
    };
    let Some(scale) = load(members, half, &mut a) else {
        members.fail(0, Status::NotFinite);
        return Ok(true);
    };
    let mut values: Vec<T> = host_zeros(n)?;
    let mut vectors: Vec<T> = host_zeros(if with_vectors { n * n } else { 0 })?;
    let parameters =
        SelfAdjointEvdParams { recursion_threshold: DIVIDE_AND_CONQUER_LEAF, ..Auto::<T>::auto() };
    let wanted = if with_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    let mut stack = MemBuffer::try_new(evd::self_adjoint_evd_scratch::<T>(
        n,
        wanted,
        parallelism,
        parameters.into(),
    ))
    .map_err(|_| {
        Error::new(
            ErrorKind::OutOfMemory,
            format!("eigh: the host has too little memory for order {n}."),
        )
    })?;
    let solved = evd::self_adjoint_evd(
        MatMut::from_column_major_slice_mut(&mut a, n, n).as_ref(),
        DiagMut::from_slice_mut(&mut values),
        with_vectors.then(|| MatMut::from_column_major_slice_mut(&mut vectors, n, n)),
        parallelism,
        MemStack::new(&mut stack),
        parameters.into(),
    );
    if solved.is_err()
        || !values.iter().all(|&value| value.is_finite_number())
        || !is_unitary(&vectors, n)
    {
        return Ok(false);
    }
    let (chosen_values, chosen_vectors) = members.outputs(0);
    for (chosen, value) in chosen_values.iter_mut().zip(&values[problem.subset.clone()]) {
        *chosen = value.real() * scale;
    }
    for (row, chosen) in chosen_vectors.chunks_mut(problem.subset.len()).enumerate() {
        chosen
            .iter_mut()
            .zip(problem.subset.clone())
            .for_each(|(entry, column)| *entry = vectors[column * n + row]);
    }
    if !chosen_values.iter().all(|&value| value.is_finite_number()) {
        members.fail(0, Status::Overflow);
    } else if is_graded(half, members.matrix(0), n) {
        members.report_graded(0);
    }
    Ok(true)
}

/// Whether `VᴴVx = x` within the bound, for one `x` with no structure. True if there are no vectors.
fn is_unitary<T: Element>(vectors: &[T], n: usize) -> bool {
    let x = |j: usize| RealOf::<T>::of((j as f64 * j as f64).sin().signum());
    let mut product = vec![T::zero(); n];
    for (j, column) in vectors.chunks(n).enumerate() {
        product.iter_mut().zip(column).for_each(|(sum, entry)| *sum += entry.times(x(j)));
    }
    let bound = RealOf::<T>::of(16.0 * n as f64) * RealOf::<T>::epsilon();
    vectors.chunks(n).enumerate().all(|(j, column)| {
        let back = column
            .iter()
            .zip(&product)
            .fold(T::zero(), |sum, (entry, &value)| sum + entry.conjugate() * value);
        (back - T::from_real(x(j))).abs_squared() <= bound * bound
    })
}

/// Writes the lower triangle by columns, divided by the power of two that it returns, since faer's
/// tolerances assume entries near 1. Entries below ε² become zero, since faer underflows on them.
/// `None` if the matrix is not finite.
fn load<T: Element>(members: &Members<'_, T>, half: Triangle, a: &mut [T]) -> Option<RealOf<T>> {
    let (n, matrix) = (members.problem.order, members.matrix(0));
    let smallest = RealOf::<T>::min_positive_value();
    let mut largest = smallest;
    for i in 0..n {
        for j in 0..=i {
            let entry =
                Some(half.entry(matrix, n, i, j)).filter(|&entry| entry.is_finite_number())?;
            largest = largest.max(entry.real().abs()).max(entry.imag().abs());
            a[j * n + i] = entry;
        }
    }
    let scale = RealOf::<T>::of(largest.min(smallest.recip()).widen().log2().floor().exp2());
    let negligible = RealOf::<T>::epsilon().powi(4);
    for entry in a {
        *entry = Some(entry.times(scale.recip()))
            .filter(|entry| entry.abs_squared() > negligible)
            .unwrap_or(T::zero());
    }
    Some(scale)
}
