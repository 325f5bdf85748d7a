//! The singular values or the eigenvalues of one large matrix, by faer and in double precision.
//!
//! faer's iterations can fail without saying so, and its eigenvectors can overflow. So each answer is tested, at a
//! cost that is small beside the work.

use bytemuck::{cast_slice, cast_slice_mut};
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors, SvdParams};
use faer::{Auto, MatMut, MatRef, Par};
use tercet_core::contracts::Quantity;
use tercet_core::{Complex64, Error, ErrorKind, Real, Result, Scalar, Status, host_zeros};

use super::balance::Balance;
use super::members::Members;
use super::scaling::normalise;
use crate::pack::{Element, RealOf};
use crate::tuning::DIVIDE_AND_CONQUER_LEAF;

/// A test fails at this many `nε`, which rounding stays far below.
const TOLERANCE: f64 = 4.0;

/// Works on the one member. Returns false if another method must.
pub fn run<T: Element>(members: &mut Members<'_, T>, par: Par) -> Result<bool> {
    match (members.problem.quantity, T::DTYPE.is_complex()) {
        (Quantity::Eig { .. }, true) => eig::<T, Complex64>(members, par),
        (Quantity::Eig { .. }, false) => eig::<T, f64>(members, par),
        (_, true) => singular::<T, Complex64>(members, par),
        (_, false) => singular::<T, f64>(members, par),
    }
}

fn stack(wanted: StackReq, n: usize) -> Result<MemBuffer> {
    let refusal = |_| {
        Error::new(ErrorKind::OutOfMemory, format!("the host has too little memory for order {n}."))
    };
    MemBuffer::try_new(wanted).map_err(refusal)
}

fn by_columns<W: Element>(numbers: &mut [W], n: usize) -> Option<MatMut<'_, W>> {
    (!numbers.is_empty()).then(|| MatMut::from_column_major_slice_mut(numbers, n, n))
}

/// Signs with no structure.
fn probe(n: usize) -> Vec<Complex64> {
    (0..n as u64)
        .map(|j| {
            if j.wrapping_mul(j + 7).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 63 == 1 {
                1.0
            } else {
                -1.0
            }
            .into()
        })
        .collect()
}

/// `Σ xⱼ·rowⱼ`
fn combined<W: Scalar>(rows: &[W], x: &[Complex64]) -> Vec<Complex64> {
    let mut sums = vec![Complex64::ZERO; x.len()];
    for (row, factor) in rows.chunks(x.len()).zip(x) {
        sums.iter_mut()
            .zip(row)
            .for_each(|(sum, entry)| *sum += entry.convert::<Complex64>() * factor);
    }
    sums
}

/// The product of each row, or of its conjugate, with `x`.
fn dots<W: Scalar>(rows: &[W], x: &[Complex64], conjugate: bool) -> Vec<Complex64> {
    let term = |(entry, x): (&W, &Complex64)| {
        if conjugate { entry.conjugate() } else { *entry }.convert::<Complex64>() * x
    };
    rows.chunks(x.len()).map(|row| row.iter().zip(x).map(term).sum()).collect()
}

fn length<W: Scalar<Real = f64>>(numbers: &[W]) -> f64 {
    numbers.iter().map(|number| number.abs_squared()).sum::<f64>().sqrt()
}

/// Whether two vectors agree to rounding, for a problem of order `n` and of this size.
fn agree(a: &[Complex64], b: &[Complex64], n: usize, size: f64) -> bool {
    let square: f64 = a.iter().zip(b).map(|(a, b)| (a - b).norm_sqr()).sum();
    square.sqrt() <= TOLERANCE * n as f64 * f64::EPSILON * size
}

/// faer decomposes the transpose, which lies by columns: `Aᵀ = LΣRᴴ`. So `U` is the conjugate of `R`, and `Vᴴ` is `Lᵀ`.
fn singular<T: Element, W: Element + Scalar<Real = f64>>(
    members: &mut Members<'_, T>,
    par: Par,
) -> Result<bool> {
    let (n, wanted) = (members.problem.order, members.sizes[1] / T::DTYPE.parts());
    let [a, values, left, right] = [n * n, n, wanted, wanted].map(host_zeros::<W>);
    let (mut a, mut values, mut left, mut right) = (a?, values?, left?, right?);
    a.iter_mut().zip(members.matrices).for_each(|(entry, given)| *entry = given.convert());
    let Some(scale) = normalise(&mut a) else {
        members.fail(0, Status::NotFinite);
        return Ok(true);
    };
    let which = if wanted > 0 { ComputeSvdVectors::Full } else { ComputeSvdVectors::No };
    let parameters =
        SvdParams { recursion_threshold: DIVIDE_AND_CONQUER_LEAF, ..Auto::<W>::auto() };
    let mut memory = stack(svd::svd_scratch::<W>(n, n, which, which, par, parameters.into()), n)?;
    let solved = svd::svd(
        MatRef::from_column_major_slice(&a, n, n),
        DiagMut::from_slice_mut(&mut values),
        by_columns(&mut left, n),
        by_columns(&mut right, n),
        par,
        MemStack::new(&mut memory),
        parameters.into(),
    );
    let (size, x) = (length(&a), probe(n));
    let mut is_sound = solved.is_ok()
        && values.is_sorted_by(|a, b| a.real() >= b.real())
        && agree(&[length(&values).into()], &[size.into()], n, size);
    if wanted > 0 {
        let turned = [&left, &right].map(|rows| combined(rows, &x));
        let weighed: Vec<_> = x.iter().zip(&values).map(|(x, value)| x * value.real()).collect();
        is_sound &= agree(&combined(&a, &turned[1]), &combined(&left, &weighed), n, size);
        is_sound &= [&left, &right]
            .iter()
            .zip(&turned)
            .all(|(rows, y)| agree(&dots(rows, y, true), &x, n, length(&x)));
    }
    if !is_sound {
        return Ok(false);
    }
    let found = members.output(0, 0);
    found
        .iter_mut()
        .zip(values)
        .for_each(|(found, value)| *found = RealOf::<T>::of(value.real() * scale));
    if !found[0].is_finite_number() {
        members.fail(0, Status::Overflow);
    } else if wanted > 0 {
        let u = MatMut::<T>::from_row_major_slice_mut(cast_slice_mut(members.output(1, 0)), n, n);
        crate::factorise::fill(u, |i, j| right[j * n + i].conjugate().convert());
        cast_slice_mut::<_, T>(members.output(2, 0))
            .iter_mut()
            .zip(left)
            .for_each(|(found, own)| *found = own.convert());
    }
    Ok(true)
}

/// faer's eigenvalues of a real matrix that lies by rows, with any eigenvectors one after another.
fn real_eig(
    a: &[f64],
    values: &mut [Complex64],
    vectors: &mut [Complex64],
    par: Par,
    memory: &mut MemStack,
) -> Result<bool> {
    let n = values.len();
    let (mut re, mut im, mut parts) =
        (vec![0.0; n], vec![0.0; n], host_zeros::<f64>(vectors.len())?);
    let a = MatRef::from_row_major_slice(a, n, n);
    let [real, imaginary] = [&mut re, &mut im].map(|own| DiagMut::from_slice_mut(own));
    let mut is_sound = evd::evd_real(
        a,
        real,
        imaginary,
        None,
        by_columns(&mut parts, n),
        par,
        memory,
        Default::default(),
    )
    .is_ok();
    let mut k = 0;
    while k < n && is_sound {
        // A conjugate pair has its real parts in one column, and the imaginary ones in the next.
        let width = if im[k] == 0.0 { 1 } else { 2 };
        is_sound = k + width <= n;
        for own in k..n.min(k + width) {
            let sign =
                if width == 1 { 0.0 } else { im[k].signum() * if own == k { 1.0 } else { -1.0 } };
            values[own] = Complex64::new(re[k], im[k] * sign);
            for (i, entry) in vectors.iter_mut().skip(own * n).take(n).enumerate() {
                *entry = Complex64::new(
                    parts[k * n + i],
                    sign * parts[(n - 1).min(k + width - 1) * n + i],
                );
            }
        }
        k += width;
    }
    Ok(is_sound)
}

fn eig<T: Element, W: Element + Scalar<Real = f64>>(
    members: &mut Members<'_, T>,
    par: Par,
) -> Result<bool> {
    let (n, mut balance) = (members.problem.order, Balance::default());
    let (mut a, mut values, mut vectors) =
        (host_zeros::<W>(n * n)?, host_zeros(n)?, host_zeros(members.sizes[1] / 2)?);
    balance.apply(members.matrices, n, &mut a);
    if balance.has_failed() {
        members.fail(0, Status::Overflow);
        return Ok(true);
    }
    let which = if vectors.is_empty() { ComputeEigenvectors::No } else { ComputeEigenvectors::Yes };
    let mut memory = stack(
        evd::evd_scratch::<W>(n, ComputeEigenvectors::No, which, par, Default::default()),
        n,
    )?;
    let memory = MemStack::new(&mut memory);
    let mut is_sound = if W::DTYPE.is_complex() {
        let (a, values) = (
            MatRef::from_row_major_slice(cast_slice(&a), n, n),
            DiagMut::from_slice_mut(&mut values),
        );
        evd::evd_cplx::<f64>(
            a,
            values,
            None,
            by_columns(&mut vectors, n),
            par,
            memory,
            Default::default(),
        )
        .is_ok()
    } else {
        real_eig(cast_slice(&a), &mut values, &mut vectors, par, memory)?
    };

    // The sums of the eigenvalues and of their squares are the traces of A and of A².
    let (size, entry) = (length(&a), |at: usize| a[at].convert::<Complex64>());
    let traces = [
        (0..n).map(|k| entry(k * n + k) * size).sum(),
        (0..n).flat_map(|i| (0..n).map(move |j| entry(i * n + j) * entry(j * n + i))).sum(),
    ];
    let sums = [
        values.iter().map(|value| value * size).sum(),
        values.iter().map(|value| value * value).sum(),
    ];
    is_sound &= agree(&traces, &sums, n, size * size);
    if !vectors.is_empty() {
        for vector in vectors.chunks_mut(n) {
            is_sound &= normalise(vector).is_some();
            let factor = 1.0 / length(vector);
            vector.iter_mut().for_each(|entry| *entry *= factor);
        }
        let x = probe(n);
        let weighed: Vec<_> = x.iter().zip(&values).map(|(x, value)| x * value).collect();
        is_sound &= agree(
            &dots(&a, &combined(&vectors, &x), false),
            &combined(&vectors, &weighed),
            n,
            size,
        );
    }
    if is_sound {
        balance.undo(members, 0, &values, &mut vectors);
    }
    Ok(is_sound)
}
