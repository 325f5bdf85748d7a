//! Householder reflections `P = I − τvvᴴ` of one vector in each lane. `v` starts with 1, and only its tail is stored.

use fearless_simd::prelude::*;

use crate::pack::{Element, Pack, RealOf, constant, inverse_power};

/// Some vectors within an array.
#[derive(Clone, Copy)]
pub struct Vectors {
    pub start: usize,
    /// From one entry of a vector to the next.
    pub along: usize,
    /// From one vector to the next.
    pub across: usize,
    pub count: usize,
}

/// Returns `[τ, β]` of the reflection that takes `(head, tail)` to `(β, 0, …)`, and replaces the tail by that of `v`.
/// A tail of zeros gives the identity, unless `β` must be real and the head is not.
#[inline(always)]
pub fn reflection<S: Simd, T: Element>(
    simd: S,
    head: Pack<S, T>,
    tail: &mut [Pack<S, T>],
    is_real: bool,
) -> [Pack<S, T>; 2] {
    let (zero, one) = (Pack::<S, T>::zero(simd), constant::<S, RealOf<T>>(simd, 1.0));
    let mut rest = if is_real && T::DTYPE.is_complex() { head.im().abs() } else { zero.re() };
    for entry in &*tail {
        rest = rest.max(entry.abs_sum());
    }
    let (is_needed, scale) =
        (rest.simd_gt(zero.re()), inverse_power::<S, RealOf<T>>(rest.max(head.abs_sum())));
    let near_one = head.scaled(scale);
    let mut square = near_one.abs_squared();
    for entry in &mut *tail {
        *entry = entry.scaled(scale);
        square += entry.abs_squared();
    }
    let length = is_needed.select(square, one).sqrt();
    let length = near_one.re().simd_lt(zero.re()).select(-length, length);
    let pivot = Pack::<S, T>::new(near_one.re() + length, near_one.im());
    let inverse = pivot.conj().scaled(one / pivot.abs_squared());
    for entry in tail {
        *entry = entry.times(inverse);
    }
    let tau = pivot.conj().scaled(one / length).or_else(is_needed, zero);
    [tau, Pack::from_real(-length * inverse_power::<S, RealOf<T>>(scale)).or_else(is_needed, head)]
}

/// Reflects `WIDTH` vectors at a time, from the one at `first`. Returns where it stops.
#[inline(always)]
pub fn reflect_some<S: Simd, T: Element, const WIDTH: usize>(
    tau: Pack<S, T>,
    tail: &[Pack<S, T>],
    data: &mut [Pack<S, T>],
    Vectors { start, along, across, count }: Vectors,
    mut first: usize,
) -> usize {
    while first + WIDTH <= count {
        let head = start + first * across;
        let mut sums = [tau; WIDTH];
        for j in 0..WIDTH {
            sums[j] = data[head + j * across];
        }
        for (i, v) in tail.iter().enumerate() {
            for j in 0..WIDTH {
                sums[j] = sums[j].add_product(v.conj(), data[head + j * across + (i + 1) * along]);
            }
        }
        for j in 0..WIDTH {
            sums[j] = sums[j].times(tau);
            data[head + j * across] = data[head + j * across].minus(sums[j]);
        }
        for (i, &v) in tail.iter().enumerate() {
            for j in 0..WIDTH {
                let entry = &mut data[head + j * across + (i + 1) * along];
                *entry = entry.sub_product(v, sums[j]);
            }
        }
        first += WIDTH;
    }
    first
}

/// Multiplies each of the vectors by `P`.
// One copy serves all callers.
#[inline(never)]
pub fn reflect<S: Simd, T: Element>(
    simd: S,
    tau: &Pack<S, T>,
    tail: &[Pack<S, T>],
    data: &mut [Pack<S, T>],
    vectors: Vectors,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let first = reflect_some::<S, T, 4>(*tau, tail, data, vectors, 0);
            reflect_some::<S, T, 1>(*tau, tail, data, vectors, first);
        },
    );
}
