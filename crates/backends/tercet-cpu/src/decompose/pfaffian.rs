//! Pfaffians, by Parlett and Reid's elimination with pivoting.
//!
//! A step brings the largest entry of row `k` to column `k + 1`, where it is the next factor. With the multipliers
//! `t = A[k, :]/A[k, k + 1]` and the column `c = A[:, k + 1]`, it then adds `tcᵀ − ctᵀ` to the rest.

use fearless_simd::prelude::*;
use tercet_core::contracts::antisymmetry_tolerance;
use tercet_core::{Call, Complex64, Real, Result, Scalar, Status};

use super::members::{Members, load};
use super::product::Product;
use super::scaling::{equilibrate_alike, exponent, is_moderate, largest, shifted};
use crate::pack::{Element, MAX_LANES, Mask, Pack, RealOf, reciprocal};
use crate::scratch::Scratch;

/// Checks a matrix, scales it and makes it antisymmetric to the last bit. Returns its power of two.
#[inline(always)]
fn prepare<T: Scalar>(a: &mut [T], n: usize) -> std::result::Result<i32, Status> {
    let size = largest(a);
    let limit = antisymmetry_tolerance::<T::Real>() * size;
    let is_mirrored = |i: usize| (0..=i).all(|j| largest(&[a[i * n + j] + a[j * n + i]]) <= limit);
    if !(size.is_finite() && (0..n).all(is_mirrored)) {
        return Err(Status::NotAntisymmetric);
    }
    let power = if is_moderate(a) { 0 } else { equilibrate_alike(a, n) };
    for i in 0..n {
        for j in 0..=i {
            let mean = (a[j * n + i] - a[i * n + j]).times(T::Real::of(0.5));
            (a[i * n + j], a[j * n + i]) = (-mean, mean);
        }
    }
    Ok(power)
}

/// An odd order has a last factor of 0.
fn factors<T: Scalar>(n: usize, entry: impl Fn(usize) -> T) -> impl Iterator<Item = T> {
    (0..n)
        .step_by(2)
        .map(move |k| if n.is_multiple_of(2) { entry(k * n + k + 1) } else { T::zero() })
}

/// Returns the lanes with an odd number of exchanges.
#[inline(always)]
fn eliminate<S: Simd, T: Element>(simd: S, a: &mut [Pack<S, T>], n: usize) -> Mask<S, RealOf<T>> {
    let zero = Pack::<S, T>::zero(simd);
    let mut is_odd = zero.re().simd_ne(zero.re());
    for k in (0..n - 1).step_by(2) {
        let mut most = zero.re();
        for entry in &a[k * n + k + 1..(k + 1) * n] {
            most = most.max(entry.abs_sum());
        }
        let mut unplaced = a[k * n + k + 1].abs_sum().simd_lt(most);
        is_odd ^= unplaced;
        for other in k + 2..n {
            let mask = unplaced & a[k * n + other].abs_sum().simd_eq(most);
            if mask.any_true() {
                for [across, along] in [[n, 1], [1, n]] {
                    for at in k..n {
                        let (p, q) = ((k + 1) * across + at * along, other * across + at * along);
                        (a[p], a[q]) = (a[q].or_else(mask, a[p]), a[p].or_else(mask, a[q]));
                    }
                }
                unplaced &= !mask;
            }
        }
        let inverse = reciprocal(a[k * n + k + 1]);
        for entry in &mut a[k * n + k + 2..(k + 1) * n] {
            *entry = entry.times(inverse);
        }
        for i in k + 2..n {
            let (factor, above) = (a[k * n + i], a[(k + 1) * n + i]);
            for j in i + 1..n {
                let entry = a[i * n + j]
                    .sub_product(factor, a[(k + 1) * n + j])
                    .add_product(above, a[k * n + j]);
                (a[i * n + j], a[j * n + i]) = (entry, zero.minus(entry));
            }
        }
    }
    is_odd
}

#[inline(always)]
pub fn in_lanes<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) {
    let (n, lanes) = (members.problem.order, Pack::<S, T>::LANES);
    let (mut a, mut staged) =
        (Scratch::new(n * n, Pack::<S, T>::zero(simd)), Scratch::new(lanes * n * n, T::zero()));
    for first in (0..members.count).step_by(lanes) {
        let (count, mut powers) = (lanes.min(members.count - first), [Ok(0); MAX_LANES]);
        staged[..count * n * n].copy_from_slice(members.matrices(first, count));
        for (matrix, power) in staged.chunks_mut(n * n).zip(&mut powers[..count]) {
            *power = prepare(matrix, n);
        }
        load(simd, &staged, count, &mut a);
        let is_odd = eliminate(simd, &mut a, n);
        for lane in 0..count {
            match powers[lane] {
                Ok(power) => {
                    Product::of(is_odd.test(lane), power, factors(n, |at| a[at].get(lane)))
                        .store(members, first + lane)
                }
                Err(status) => members.fail(first + lane, status),
            }
        }
    }
}

/// Works on the one member.
#[inline(always)]
pub fn large<T: Element>(call: &Call<'_>, members: &mut Members<'_, T>) -> Result<()> {
    let (n, mut is_odd) = (members.problem.order, false);
    let mut a = Scratch::large(n * n, T::zero())?;
    a.copy_from_slice(members.matrices);
    let power = match prepare(&mut a, n) {
        Ok(power) => power,
        Err(status) => {
            members.fail(0, status);
            return Ok(());
        }
    };
    for k in (0..if n.is_multiple_of(2) { n } else { 0 }).step_by(2) {
        call.poll()?;
        let size = |j: usize| a[k * n + j].abs_sum();
        let best = (k + 2..n).fold(k + 1, |best, j| if size(j) > size(best) { j } else { best });
        is_odd ^= best != k + 1;
        (k..n).for_each(|j| a.swap((k + 1) * n + j, best * n + j));
        (k..n).for_each(|i| a.swap(i * n + k + 1, i * n + best));
        let (factors, rest) = a[k * n..].split_at_mut(n);
        let (above, rest) = rest.split_at_mut(n);
        let own = exponent(largest(&factors[k + 1..k + 2]));
        let inverse = shifted(factors[k + 1].convert::<Complex64>(), -own).inv();
        for factor in &mut factors[k + 2..] {
            *factor = (shifted(factor.convert::<Complex64>(), -own) * inverse).convert();
        }
        for (i, row) in (k + 2..).zip(rest.chunks_mut(n)) {
            let (t, c) = (factors[i], above[i]);
            for (entry, (&factor, &above)) in
                row[k + 2..].iter_mut().zip(factors[k + 2..].iter().zip(&above[k + 2..]))
            {
                *entry += c * factor - t * above;
            }
        }
    }
    Product::of(is_odd, power, factors(n, |at| a[at])).store(members, 0);
    Ok(())
}
