//! One matrix in each lane, reduced to blocks of order 1 and 2 on its diagonal: Householder's reduction to Hessenberg
//! form, and then Francis's double-shift QR iteration. A real matrix stays real.
//!
//! Each lane sweeps its last block that is still larger. Outside that block its reflections are the identity.

use std::ops::Range;

use fearless_simd::prelude::*;
use num_traits::Float;
use tercet_core::Real;
use tercet_core::contracts::{MAX_SWEEPS_PER_ROW, SPARE_ROWS};

use super::reflection::{Vectors, reflect, reflect_some, reflection};
use crate::pack::{
    Element, Lane, Mask, Pack, Part, RealOf, Vector, constant, inverse_power, reciprocal,
};

/// One complex number of the precision `R` in each lane.
pub type Complex<S, R> = Pack<S, <R as Lane>::Pair>;

/// After each so many sweeps without an eigenvalue, a lane takes shifts that break any symmetry.
const EXCEPTIONAL: f64 = 10.0;

/// After so many, a complex matrix takes its better shift twice.
const SLOW: f64 = 4.0;

/// After so many, a coupling counts as zero if it is negligible beside 1.
const STUCK: f64 = 30.0;

/// `A = ZHZᴴ`. Both matrices have one more row and column of zeros, so that every reflection of a sweep has three rows.
pub struct Schur<'a, S: Simd, T: Element> {
    pub n: usize,
    pub pitch: usize,
    pub h: &'a mut [Pack<S, T>],
    /// `Zᵀ`. If it is empty, only the diagonal blocks of `H` are kept right.
    pub z: &'a mut [Pack<S, T>],
}

/// Smaller numbers count as zero, beside entries of about 1.
#[inline(always)]
pub fn least<R: Real>() -> R {
    <R as Float>::min_positive_value() / <R as Float>::epsilon()
}

#[inline(always)]
pub fn widened<S: Simd, T: Element>(x: Pack<S, T>) -> Complex<S, RealOf<T>> {
    if T::DTYPE.is_complex() { Pack::new(x.re(), x.im()) } else { Pack::from_real(x.re()) }
}

/// One of the two roots. That of a negative number is positive imaginary.
#[inline(always)]
fn square_root<S: Simd, R: Lane>(simd: S, z: Complex<S, R>) -> Complex<S, R> {
    let (zero, scale) = (constant::<S, R>(simd, 0.0), inverse_power::<S, R>(z.abs_sum()));
    let modulus = z.scaled(scale).abs_squared().sqrt() * inverse_power::<S, R>(scale);
    let larger = ((modulus + z.re().abs()) * R::of(0.5)).sqrt();
    let smaller = larger.simd_gt(zero).select(z.im() / (larger + larger), zero);
    Pack::new(smaller, larger).or_else(z.re().simd_lt(zero), Pack::new(larger, smaller))
}

/// The eigenvalues of `[[a, b], [c, d]]`, with that nearer to `d` last, and then an eigenvector of the first.
// One copy serves all callers.
#[inline(never)]
pub fn solve_block<S: Simd, R: Lane>(
    simd: S,
    block: &[Complex<S, R>; 4],
    is_real: bool,
) -> [Complex<S, R>; 4] {
    simd.vectorize(
        #[inline(always)]
        || {
            let ([a, b, c, d], zero, half) =
                (*block, Complex::<S, R>::zero(simd), constant::<S, R>(simd, 0.5));
            let scale = inverse_power::<S, R>(
                a.abs_sum().max(b.abs_sum()).max(c.abs_sum().max(d.abs_sum())),
            );
            let (back, c) = (inverse_power::<S, R>(scale), c.scaled(scale));
            let (gap, cross) = (a.minus(d).scaled(scale * half), b.scaled(scale).times(c));
            let root = square_root::<S, R>(simd, cross.add_product(gap, gap));
            let head = gap
                .minus(root)
                .or_else(gap.add_real_dot(root, zero.re()).simd_lt(zero.re()), gap.plus(root));
            let change = cross
                .times(reciprocal(head))
                .scaled(back)
                .or_else(head.abs_sum().simd_gt(zero.re()), zero);
            let is_pair = root.im().simd_ne(zero.re()) & Mask::<S, R>::splat(simd, is_real);
            let pair = Pack::new((a.re() + d.re()) * half, root.im() * back);
            [
                pair.or_else(is_pair, a.plus(change)),
                pair.conj().or_else(is_pair, d.minus(change)),
                head,
                c,
            ]
        },
    )
}

impl<S: Simd, T: Element> Schur<'_, S, T> {
    /// The similarity by a reflection from row `k`, on these columns from the left and these rows from the right.
    #[inline(always)]
    pub fn transform<const N: usize>(
        &mut self,
        k: usize,
        tau: Pack<S, T>,
        mut tail: [Pack<S, T>; N],
        columns: Range<usize>,
        rows: Range<usize>,
    ) {
        let pitch = self.pitch;
        let from_left = Vectors {
            start: k * pitch + columns.start,
            along: pitch,
            across: 1,
            count: columns.len(),
        };
        reflect_some::<S, T, 1>(tau, &tail, self.h, from_left, 0);
        for entry in &mut tail {
            *entry = entry.conj();
        }
        let from_right =
            Vectors { start: rows.start * pitch + k, along: 1, across: pitch, count: rows.len() };
        reflect_some::<S, T, 1>(tau.conj(), &tail, self.h, from_right, 0);
        if !self.z.is_empty() {
            reflect_some::<S, T, 1>(
                tau.conj(),
                &tail,
                self.z,
                Vectors { start: k * pitch, count: self.n, ..from_left },
                0,
            );
        }
    }

    /// `spare` has room for a column.
    #[inline(always)]
    pub fn reduce(&mut self, simd: S, spare: &mut [Pack<S, T>]) {
        let (n, pitch) = (self.n, self.pitch);
        for k in 1..n - 1 {
            let tail = &mut spare[k + 1..n];
            for (i, entry) in (k + 1..).zip(&mut *tail) {
                *entry = std::mem::replace(&mut self.h[i * pitch + k - 1], Pack::zero(simd));
            }
            let [tau, beta] = reflection(simd, self.h[k * pitch + k - 1], tail, false);
            self.h[k * pitch + k - 1] = beta;
            reflect(
                simd,
                &tau,
                tail,
                self.h,
                Vectors { start: k * pitch + k, along: pitch, across: 1, count: n - k },
            );
            for entry in &mut *tail {
                *entry = entry.conj();
            }
            reflect(
                simd,
                &tau.conj(),
                tail,
                self.h,
                Vectors { start: k, along: 1, across: pitch, count: n },
            );
            if !self.z.is_empty() {
                reflect(
                    simd,
                    &tau.conj(),
                    tail,
                    self.z,
                    Vectors { start: k * pitch + 1, along: pitch, across: 1, count: n - 1 },
                );
            }
        }
    }

    /// The lanes in which `H[k, k − 1]` can be dropped, by the test of Ahues and Tisseur or for being below `floor`.
    #[inline(always)]
    fn is_negligible(&self, k: usize, floor: Part<S, T>) -> Mask<S, RealOf<T>> {
        let (at, epsilon) = (k * self.pitch + k, <RealOf<T> as Float>::epsilon());
        let (before, own) = (self.h[at - self.pitch - 1], self.h[at]);
        let (below, above) = (self.h[at - 1].abs_sum(), self.h[at - self.pitch].abs_sum());
        let (size, gap) = (own.abs_sum(), own.minus(before).abs_sum());
        let scale = inverse_power::<S, RealOf<T>>(below.max(above).max(size.max(gap)));
        let is_harmless = (below * (above * scale))
            .simd_le((gap * (size * scale) * epsilon).max(least::<RealOf<T>>()));
        below.simd_le(floor) | (below.simd_le((size + before.abs_sum()) * epsilon) & is_harmless)
    }

    /// Drops negligible couplings, from each lane's last row upwards until it has a block of order 3 or more.
    /// Returns the first and the last row of those blocks, which are 0 where there is none.
    #[inline(always)]
    fn split(&mut self, simd: S, last: Part<S, T>, floor: Part<S, T>) -> [Part<S, T>; 2] {
        let zero = Pack::<S, T>::zero(simd);
        let (mut low, mut high, mut length) = (zero.re(), zero.re(), zero.re());
        let mut is_open = last.simd_gt(zero.re());
        for k in (1..=last.reduce_max().widen() as usize).rev() {
            let (row, at) = (constant::<S, RealOf<T>>(simd, k as f64), k * self.pitch + k - 1);
            let (looks, is_negligible) =
                (is_open & row.simd_le(last), self.is_negligible(k, floor));
            self.h[at] = zero.or_else(looks & is_negligible, self.h[at]);
            let closes = looks & is_negligible & high.simd_gt(zero.re());
            length = (looks & !is_negligible).select(length + RealOf::<T>::of(1.0), zero.re());
            high = length.simd_eq(RealOf::<T>::of(2.0)).select(row + RealOf::<T>::of(1.0), high);
            low = closes.select(row, low);
            is_open &= !closes;
            if !is_open.any_true() {
                break;
            }
        }
        [low, high]
    }

    /// The entries at some offsets from each lane's own place on the diagonal.
    #[inline(always)]
    fn gather<const N: usize>(
        &self,
        simd: S,
        places: Part<S, T>,
        rows: Range<usize>,
        offsets: [usize; N],
    ) -> [Pack<S, T>; N] {
        let mut found = [Pack::zero(simd); N];
        for k in rows {
            let is_here = places.simd_eq(RealOf::<T>::of(k as f64));
            if is_here.any_true() {
                for j in 0..N {
                    found[j] = self.h[k * self.pitch + k + offsets[j]].or_else(is_here, found[j]);
                }
            }
        }
        found
    }

    /// The first column of `(H − μ₁)(H − μ₂)` on each lane's block, over a number of the size of `H`.
    #[inline(always)]
    fn opening(
        &self,
        simd: S,
        [low, high]: [Part<S, T>; 2],
        rows: Range<usize>,
        tries: Part<S, T>,
    ) -> [Pack<S, T>; 3] {
        let (p, of) = (self.pitch, RealOf::<T>::of);
        let [before, a, b, c, d] = self.gather(
            simd,
            high - of(2.0),
            rows.clone(),
            [p, p + 1, p + 2, 2 * p + 1, 2 * p + 2],
        );
        let [farther, nearer, ..] = solve_block::<S, RealOf<T>>(
            simd,
            &[widened(a), widened(b), widened(c), widened(d)],
            !T::DTYPE.is_complex(),
        );
        let is_doubled = if T::DTYPE.is_complex() {
            tries.simd_gt(of(SLOW))
        } else {
            nearer.im().simd_eq(of(0.0))
        };
        let is_exceptional =
            ((tries * of(1.0 / EXCEPTIONAL) + of(0.01)).floor() * of(EXCEPTIONAL)).simd_eq(tries);
        let size = c.abs_sum() + before.abs_sum();
        let away = Complex::<S, RealOf<T>>::new(size * of(0.75), size * of(0.66));
        let shifts = [
            widened(d).plus(away).or_else(is_exceptional, nearer.or_else(is_doubled, farther)),
            widened(d).plus(away.conj()).or_else(is_exceptional, nearer),
        ];

        let [a, b, c, d, after] = self.gather(simd, low, rows, [0, 1, p, p + 1, 2 * p + 1]);
        let (first, second) = (widened(a).minus(shifts[0]), widened(a).minus(shifts[1]));
        let scale = inverse_power::<S, RealOf<T>>(second.abs_sum() + c.abs_sum());
        let (square, sum) =
            (first.times(second.scaled(scale)), first.plus(widened(d).minus(shifts[1])));
        let below = c.scaled(scale);
        [
            Pack::new(square.re(), square.im()).add_product(b, below),
            below.times(Pack::new(sum.re(), sum.im())),
            below.times(after),
        ]
    }

    /// Chases the bulge down the rows `first..=last`, which hold the blocks of all lanes.
    #[inline(always)]
    fn sweep(
        &mut self,
        simd: S,
        [low, high]: [Part<S, T>; 2],
        [first, last]: [usize; 2],
        opening: [Pack<S, T>; 3],
    ) {
        let (zero, pitch) = (Pack::<S, T>::zero(simd), self.pitch);
        let (top, end) = if self.z.is_empty() { (first, last + 1) } else { (0, self.n) };
        for k in first..last {
            let row = constant::<S, RealOf<T>>(simd, k as f64);
            let (opens, goes_on) =
                (row.simd_eq(low) & row.simd_lt(high), row.simd_gt(low) & row.simd_lt(high));
            let (at, mut x) = ((k * pitch + k).max(1) - 1, opening);
            for i in 0..3 {
                x[i] = x[i].or_else(opens, self.h[at + i * pitch].or_else(goes_on, zero));
            }
            let mut tail = [x[1], x[2]];
            let [tau, beta] = reflection(simd, x[0], &mut tail, false);
            for (i, left) in [beta, zero, zero].into_iter().enumerate() {
                self.h[at + i * pitch] = left.or_else(goes_on, self.h[at + i * pitch]);
            }
            self.transform(k, tau, tail, k..end, top..(k + 4).min(last + 1));
        }
    }

    /// Returns the lanes that did not converge.
    #[inline(always)]
    pub fn iterate(&mut self, simd: S) -> Mask<S, RealOf<T>> {
        let (zero, one) =
            (constant::<S, RealOf<T>>(simd, 0.0), constant::<S, RealOf<T>>(simd, 1.0));
        let [tiny, small] = [least::<RealOf<T>>(), Float::epsilon()];
        let (mut high, mut tries) = (constant::<S, RealOf<T>>(simd, (self.n - 1) as f64), zero);
        for _ in 0..MAX_SWEEPS_PER_ROW * (self.n + SPARE_ROWS) {
            let floor = tries.simd_ge(RealOf::<T>::of(STUCK)).select(one * small, one * tiny);
            let ends = self.split(simd, high, floor);
            (tries, high) = (ends[1].simd_eq(high).select(tries + one, one), ends[1]);
            let last = high.reduce_max();
            let first = high
                .simd_gt(zero)
                .select(ends[0], Vector::<S, RealOf<T>>::splat(simd, last))
                .reduce_min();
            let rows @ [first, last] = [first.widen() as usize, last.widen() as usize];
            if last == 0 {
                break;
            }
            let opening = self.opening(simd, ends, first..last - 1, tries);
            self.sweep(simd, ends, rows, opening);
        }
        high.simd_gt(zero)
    }
}
