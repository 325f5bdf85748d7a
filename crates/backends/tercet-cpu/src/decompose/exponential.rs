//! The exponential of one matrix in each lane, by the method of [`tercet_core::contracts::exponential`].

use fearless_simd::prelude::*;
use num_traits::Float;
use tercet_core::contracts::exponential::{
    FAR_FROM_ONE, MOST_UNCHECKED, OFFSET, TERMS, halvings, spared,
};
use tercet_core::{Real, Status};

use super::members::{Members, load, store};
use super::scaling::power_of_two;
use crate::pack::{Element, MAX_LANES, Pack, Part, RealOf, constant, inverse_power};
use crate::scratch::Scratch;

/// Adds to `ROWS` rows of `c` from `top`, `COLUMNS` columns at a time from `first`. Returns where it stops.
#[inline(always)]
fn add_blocks<S: Simd, T: Element, const ROWS: usize, const COLUMNS: usize>(
    [a, b]: [&[Pack<S, T>]; 2],
    c: &mut [Pack<S, T>],
    n: usize,
    [top, mut first]: [usize; 2],
) -> usize {
    let mut rows = [a; ROWS];
    for i in 0..ROWS {
        rows[i] = &a[(top + i) * n..][..n];
    }
    while first + COLUMNS <= n {
        let mut sums = [[a[0]; COLUMNS]; ROWS];
        for i in 0..ROWS {
            sums[i].copy_from_slice(&c[(top + i) * n + first..][..COLUMNS]);
        }
        for l in 0..n {
            let right = &b[l * n + first..][..COLUMNS];
            for i in 0..ROWS {
                for j in 0..COLUMNS {
                    sums[i][j] = sums[i][j].add_product(rows[i][l], right[j]);
                }
            }
        }
        for i in 0..ROWS {
            c[(top + i) * n + first..][..COLUMNS].copy_from_slice(&sums[i]);
        }
        first += COLUMNS;
    }
    first
}

/// `c += ab`
// One copy serves all callers.
#[inline(never)]
fn add_product<S: Simd, T: Element>(
    simd: S,
    factors: [&[Pack<S, T>]; 2],
    c: &mut [Pack<S, T>],
    n: usize,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            for top in (0..n - 1).step_by(2) {
                let has_room = size_of::<Part<S, T>>() == 64 || !T::DTYPE.is_complex();
                let first =
                    if has_room { add_blocks::<S, T, 2, 4>(factors, c, n, [top, 0]) } else { 0 };
                let first = add_blocks::<S, T, 2, 2>(factors, c, n, [top, first]);
                add_blocks::<S, T, 2, 1>(factors, c, n, [top, first]);
            }
            if n % 2 == 1 {
                let first = add_blocks::<S, T, 1, 3>(factors, c, n, [n - 1, 0]);
                add_blocks::<S, T, 1, 1>(factors, c, n, [n - 1, first]);
            }
        },
    );
}

/// The Frobenius norm of a matrix times `scale`. It is NaN if an entry is not finite.
#[inline(always)]
fn norm<S: Simd, T: Element>(simd: S, matrix: &[Pack<S, T>], scale: Part<S, T>) -> Part<S, T> {
    let mut square = constant::<S, RealOf<T>>(simd, 0.0);
    for entry in matrix {
        square += entry.scaled(scale).abs_squared();
    }
    square.sqrt()
}

/// Scales `A` in `matrices[0]`, and leaves `B₁` to `B₅` in their places. Returns the squarings that each lane needs: −1 if it
/// is too large, and −2 if it must be balanced.
#[inline(always)]
fn expand<S: Simd, T: Element>(
    simd: S,
    [x, second, third, sixth, spare]: [&mut [Pack<S, T>]; 5],
    n: usize,
) -> Part<S, T> {
    let (zero, one) = (Pack::<S, T>::zero(simd), constant::<S, RealOf<T>>(simd, 1.0));
    let mut largest = zero.re();
    for entry in &*x {
        largest = largest.max(entry.abs_sum());
    }
    let (mut scale, mut needed) = (inverse_power::<S, RealOf<T>>(largest), [None; MAX_LANES]);
    let sizes = norm(simd, x, scale) * inverse_power::<S, RealOf<T>>(scale);
    for lane in 0..Pack::<S, T>::LANES {
        needed[lane] = halvings::<RealOf<T>>(sizes[lane].widen());
        scale[lane] = RealOf::<T>::of(power_of_two(-(needed[lane].unwrap_or(0) as i32)));
    }
    let (mut is_lost, least) = (one.simd_lt(one), RealOf::<T>::min_positive_value());
    let is_checked = scale.simd_lt(RealOf::<T>::of(power_of_two(-(MOST_UNCHECKED as i32))));
    if is_checked.any_true() {
        for entry in &*x {
            let size = entry.abs_sum();
            is_lost |= is_checked & size.simd_gt(zero.re()) & (size * scale).simd_lt(least);
        }
    }
    for at in 0..n * n {
        (x[at], second[at], third[at], sixth[at]) = (x[at].scaled(scale), zero, zero, zero);
    }
    add_product(simd, [x, x], second, n);
    add_product(simd, [second, x], third, n);
    add_product(simd, [third, third], sixth, n);

    let norms =
        [sizes * scale, norm(simd, second, one), norm(simd, third, one), norm(simd, sixth, one)];
    let mut squarings = -one;
    for lane in 0..Pack::<S, T>::LANES {
        let spared = spared(needed[lane].unwrap_or(0), norms.map(|norm| norm[lane].widen()));
        scale[lane] = RealOf::<T>::of(power_of_two(spared as i32));
        squarings[lane] =
            RealOf::<T>::of(needed[lane].map_or(-1.0, |needed| (needed - spared).into()));
    }
    let cube = scale * scale * scale;
    for at in 0..n * n {
        let powers = [
            x[at].scaled(scale),
            second[at].scaled(scale * scale),
            third[at].scaled(cube),
            sixth[at].scaled(cube * cube),
        ];
        let mut sums = [zero; 5];
        for (sum, terms) in sums.iter_mut().zip(TERMS) {
            for k in (0..4).rev() {
                *sum = sum.add_scaled(powers[k], constant::<S, RealOf<T>>(simd, terms[k]));
            }
        }
        [x[at], second[at], third[at], sixth[at], spare[at]] = sums;
    }
    is_lost.select(-one - one, squarings)
}

/// Squares `D + F` in the lanes that have squarings `left`. The next `F` goes to `next`.
#[inline(always)]
fn square<S: Simd, T: Element>(
    simd: S,
    [f, next]: [&mut [Pack<S, T>]; 2],
    d: &mut [Pack<S, T>],
    left: Part<S, T>,
) {
    let (n, zero) = (d.len(), Pack::<S, T>::zero(simd));
    let is_active = left.simd_gt(zero.re());
    for (own, one) in f.iter_mut().step_by(n + 1).zip(&mut *d) {
        let joins = is_active & own.abs_sum().simd_gt(RealOf::<T>::of(FAR_FROM_ONE));
        (*own, *one) = (own.plus(*one).or_else(joins, *own), zero.or_else(joins, *one));
    }
    for (i, (row, sums)) in f.chunks_exact_mut(n).zip(next.chunks_exact_mut(n)).enumerate() {
        for ((entry, sum), other) in row.iter_mut().zip(sums).zip(&*d) {
            *sum = entry.scaled(d[i].re() + other.re()).or_else(is_active, *entry);
            *entry = entry.or_else(is_active, zero);
        }
    }
    add_product(simd, [f, f], next, n);
}

#[inline(always)]
pub fn in_lanes<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) {
    let (n, lanes, zero) = (members.problem.order, Pack::<S, T>::LANES, Pack::<S, T>::zero(simd));
    let mut room = Scratch::new(5 * n * n + n, zero);
    let (d, mut rest) = room.split_at_mut(n);
    let [b1, b2, b3, b4, b5] = [(); 5].map(|()| rest.split_off_mut(..n * n).unwrap_or_default());
    for first in (0..members.count).step_by(lanes) {
        let count = lanes.min(members.count - first);
        load(simd, members.matrices(first, count), count, b1);
        let squarings = expand(simd, [b1, b2, b3, b4, b5], n);
        add_product(simd, [b1, b2], b3, n);
        for (sum, &entry) in b4.iter_mut().zip(&*b3) {
            *sum = sum.plus(entry);
        }
        for entry in b4.iter_mut().step_by(n + 1) {
            *entry = entry.plus(Pack::from_real(constant::<S, RealOf<T>>(simd, OFFSET)));
        }
        add_product(simd, [b4, b3], b5, n);

        d.fill(Pack::splat(simd, T::one()));
        let (mut f, mut next) = (&mut *b5, &mut *b4);
        for done in 0..squarings.reduce_max().widen() as usize {
            square(simd, [f, next], d, squarings - RealOf::<T>::of(done as f64));
            (f, next) = (next, f);
        }
        for (entry, &one) in f.iter_mut().step_by(n + 1).zip(&*d) {
            *entry = entry.plus(one);
        }
        store(simd, f, count, &mut members.outputs[0][first * members.sizes[0]..]);
        let failed =
            (norm(simd, f, zero.re()).is_nan() | squarings.simd_lt(zero.re())).to_bitmask();
        for lane in (0..count).filter(|lane| failed >> lane & 1 == 1) {
            let is_lost = squarings[lane].widen() < -1.0;
            members.fail(first + lane, if is_lost { Status::Unresolved } else { Status::Overflow });
        }
    }
}
