//! The singular value decomposition of one matrix in each lane: Golub and Kahan's reduction to a real bidiagonal, its
//! QR iteration, and then the reflections applied to its real vectors. That takes a fifth of the arithmetic of Jacobi's method.

use fearless_simd::prelude::*;
use tercet_core::{Result, Scalar, Status};

use super::bidiagonal::Bidiagonal;
use super::members::{Members, load, store};
use super::reflection::{Vectors, reflect, reflection};
use super::scaling::normalise;
use crate::pack::{Element, MAX_LANES, Pack, Part, RealOf, constant};
use crate::scratch::Scratch;

/// Reduces `a`. Row `k` of `lefts` gets `τ` in column `k` and then the tail of the reflection from the left, and
/// `a` gets that of the one from the right a column further on.
#[inline(always)]
fn bidiagonalise<S: Simd, T: Element>(
    simd: S,
    [a, lefts]: [&mut [Pack<S, T>]; 2],
    b: &mut Bidiagonal<'_, S, RealOf<T>>,
) {
    let n = b.diagonal.len();
    for k in 0..n {
        let (own, rest) = (&mut lefts[k * n + k..(k + 1) * n], n - k - 1);
        for (i, entry) in own.iter_mut().enumerate() {
            *entry = a[(k + i) * n + k];
        }
        let [tau, beta] = reflection(simd, own[0], &mut own[1..], true);
        (own[0], b.diagonal[k], b.above[k]) = (tau, beta.re(), constant::<S, RealOf<T>>(simd, 0.0));
        if rest > 0 {
            reflect(
                simd,
                &tau,
                &own[1..],
                a,
                Vectors { start: k * n + k + 1, along: n, across: 1, count: rest },
            );
            let (own, below) = a[k * n + k + 1..].split_at_mut(rest);
            let [tau, beta] = reflection(simd, own[0], &mut own[1..], true);
            (own[0], b.above[k]) = (tau, beta.re());
            reflect(
                simd,
                &tau,
                &own[1..],
                below,
                Vectors { start: k + 1, along: 1, across: n, count: rest },
            );
        }
    }
}

/// The singular vectors of `A` from the bidiagonal's, by the reflections that start `offset` columns after the diagonal.
/// The left ones become columns, and the right ones the rows of `Vᴴ`.
#[inline(always)]
fn back_transform<S: Simd, T: Element>(
    simd: S,
    (reflections, offset): (&[Pack<S, T>], usize),
    real: &[Part<S, T>],
    vectors: &mut [Pack<S, T>],
    n: usize,
) {
    let [along, across] = if offset == 0 { [n, 1] } else { [1, n] };
    for (j, row) in real.chunks(n).enumerate() {
        for (i, &entry) in row.iter().enumerate() {
            vectors[j * across + i * along] = Pack::from_real(entry);
        }
    }
    // A few vectors at a time stay in the first cache through all reflections.
    for j in (0..n).step_by(4) {
        for k in (offset..n).rev() {
            let own = &reflections[(k - offset) * n..][k..n];
            let some =
                Vectors { start: j * across + k * along, along, across, count: 4.min(n - j) };
            reflect(simd, &own[0].conj(), &own[1..], vectors, some);
        }
    }
}

#[inline(always)]
pub fn in_lanes<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) -> Result<()> {
    let (n, lanes, zero) = (members.problem.order, Pack::<S, T>::LANES, Pack::<S, T>::zero(simd));
    let wanted = if members.sizes[1] > 0 { n * n } else { 0 };
    let mut staged = Scratch::large(lanes.min(members.count) * n * n, T::zero())?;
    let (mut packs, mut reals) =
        (Scratch::large(2 * n * n + wanted, zero)?, Scratch::large(2 * (n + wanted), zero.re())?);
    let ((a, packs), (bands, reals)) = (packs.split_at_mut(n * n), reals.split_at_mut(2 * n));
    let ((lefts, vectors), (diagonal, above), (left, right)) =
        (packs.split_at_mut(n * n), bands.split_at_mut(n), reals.split_at_mut(wanted));
    let mut b = Bidiagonal { diagonal, above, left, right };
    for first in (0..members.count).step_by(lanes) {
        let (count, mut scales) = (lanes.min(members.count - first), [None; MAX_LANES]);
        staged[..count * n * n].copy_from_slice(members.matrices(first, count));
        for (matrix, scale) in staged.chunks_mut(n * n).zip(&mut scales[..count]) {
            *scale = normalise(matrix);
        }
        load(simd, &staged, count, a);
        bidiagonalise(simd, [a, lefts], &mut b);
        for rows in [&mut *b.left, &mut *b.right] {
            rows.fill(zero.re());
            for entry in rows.iter_mut().step_by(n + 1) {
                *entry = constant::<S, RealOf<T>>(simd, 1.0);
            }
        }
        let stuck = b.diagonalise(simd).to_bitmask();
        for (offset, (reflections, real)) in
            [(&*lefts, &*b.left), (&*a, &*b.right)].into_iter().enumerate()
        {
            if wanted > 0 {
                back_transform(simd, (reflections, offset), real, vectors, n);
                store(
                    simd,
                    vectors,
                    count,
                    &mut members.outputs[1 + offset][first * members.sizes[1]..],
                );
            }
        }
        for lane in 0..count {
            let Some(scale) = scales[lane].filter(|_| stuck >> lane & 1 == 0) else {
                members.fail(first + lane, Status::NotConverged);
                continue;
            };
            let values = members.output(0, first + lane);
            for (value, found) in values.iter_mut().zip(&*b.diagonal) {
                *value = found[lane] * scale;
            }
            if !values[0].is_finite_number() {
                members.fail(first + lane, Status::Overflow);
            }
        }
    }
    Ok(())
}
