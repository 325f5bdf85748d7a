//! `Av = λBv`, as the ordinary problem of `L⁻¹AL⁻ᴴ`, where `B = LLᴴ`.

use tercet_arrays::batch::broadcast;
use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::{EighProblem, Factorisation, Fill, Operation, Reading, Triangle};
use tercet_core::{Call, Context, Error, Result, Scalar, Statuses, View, ViewMut};

use super::{Eigen, Eigenproblem, Eigenvalues, EighOptions, square};
use crate::factorise::nothing;

/// Solves `Av = λBv` for Hermitian `A` and positive definite `B`, whose leading axes broadcast.
///
/// Both are checked alike, or the same triangle of both is read. The vectors are normalised so that `VᴴBV = I`.
pub fn eigh_generalized<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    options: &EighOptions,
) -> Result<Eigen<T>> {
    with_job(device, "eigh", [a, b], options, |eigenproblem| eigenproblem.pairs())
}

/// [`eigh_generalized`], into the caller's outputs.
pub fn eigh_generalized_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    values: ViewMut<'_, T::Real>,
    vectors: ViewMut<'_, T>,
    options: &EighOptions,
) -> Result<Statuses> {
    with_job(device, "eigh", [a, b], options, |eigenproblem| {
        eigenproblem.run(values, Some(vectors))
    })
}

/// The eigenvalues of [`eigh_generalized`] alone.
pub fn eigvalsh_generalized<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    options: &EighOptions,
) -> Result<Eigenvalues<T::Real>> {
    with_job(device, "eigvalsh", [a, b], options, |eigenproblem| eigenproblem.values())
}

/// [`eigvalsh_generalized`], into the caller's output.
pub fn eigvalsh_generalized_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    values: ViewMut<'_, T::Real>,
    options: &EighOptions,
) -> Result<Statuses> {
    with_job(device, "eigvalsh", [a, b], options, |eigenproblem| eigenproblem.run(values, None))
}

fn with_job<T: Scalar, O>(
    device: &Context,
    kernel: &'static str,
    [a, b]: [View<'_, T>; 2],
    options: &EighOptions,
    work: impl FnOnce(&Eigenproblem<'_, T>) -> Result<O>,
) -> Result<O> {
    let ((left, n), (right, other)) = (square(kernel, a.shape())?, square(kernel, b.shape())?);
    if n != other {
        return Err(Error::invalid(format!("{kernel}: a has order {n}, but b has order {other}.")));
    }
    let shape = [&broadcast(kernel, [left, right].into_iter())?[..], &[n, n]].concat();
    let (a, b) = (a.broadcast(&shape)?, b.broadcast(&shape)?);
    let eigenproblem =
        Eigenproblem { overlaps: Some(&b), ..Eigenproblem::begin(device, kernel, &a, options)? };
    eigenproblem.call.kernels::<T>().admit_size(
        &eigenproblem.call,
        &stage(
            &eigenproblem.problem,
            Operation::Substitute,
            n,
            [Reading::default(), hermitian(&eigenproblem.problem)],
        ),
    )?;
    work(&eigenproblem)
}

fn hermitian(problem: &EighProblem) -> Reading {
    Reading { fill: Fill::Hermitian(problem.triangle), ..Reading::default() }
}

fn stage(
    problem: &EighProblem,
    operation: Operation,
    columns: usize,
    readings: [Reading; 2],
) -> Factorisation {
    Factorisation { operation, batch: problem.batch, rows: problem.order, columns, readings }
}

/// Takes what the contract of the ordinary problem does. A member that fails passes NaN to the later
/// stages, and keeps its first status.
pub(super) fn solve<T: Scalar>(
    call: &Call<'_>,
    problem: &EighProblem,
    [a, b]: [View<'_, T>; 2],
    values: ViewMut<'_, T::Real>,
    vectors: Option<ViewMut<'_, T>>,
) -> Result<Statuses> {
    let (n, count, quiet) = (problem.order, problem.subset.len(), call.quiet());
    let temporary = |columns: usize| Temporary::<T>::new(call, &[problem.batch * n * columns]);
    let (mut factor, mut half, mut reduced) = (temporary(n)?, temporary(n)?, temporary(n)?);
    let run = |operation, columns, readings, inputs: [View<'_, T>; 2], target: ViewMut<'_, T>| {
        call.poll()?;
        call.kernels().factorise(
            &quiet,
            &stage(problem, operation, columns, readings),
            inputs,
            [target, nothing()?.1],
        )
    };
    let plain = Reading::default();
    let hermitian = hermitian(problem);
    let lower = Reading { fill: Fill::Triangular(Triangle::Lower), ..plain };
    let adjoint = |reading| Reading { transposed: true, conjugated: true, ..reading };
    let mut stages = vec![
        run(
            Operation::Cholesky(Triangle::Lower),
            n,
            [hermitian, plain],
            [b, nothing()?.0],
            factor.view_mut(),
        )?,
        run(Operation::Substitute, n, [lower, hermitian], [factor.view(), a], half.view_mut())?,
        run(
            Operation::Substitute,
            n,
            [lower, adjoint(plain)],
            [factor.view(), half.view()],
            reduced.view_mut(),
        )?,
    ];
    let all = 0..problem.batch * n * count;
    let target = vectors.is_some().then(|| half.view_mut().flat(all.clone())).transpose()?;
    let ordinary = EighProblem { triangle: Triangle::Lower, ..problem.clone() };
    stages.push(call.kernels().eigh(call, &ordinary, reduced.view(), values, target)?);
    if let Some(vectors) = vectors {
        stages.push(run(
            Operation::Substitute,
            count,
            [adjoint(lower), plain],
            [factor.view(), half.view().flat(all)?],
            vectors,
        )?);
    }
    Ok(Statuses::from_failures(stages.iter().flat_map(Statuses::failures).copied().collect()))
}
