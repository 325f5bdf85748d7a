//! Products with a small result: one to a lane, or as inner products along the lanes.

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;

use super::{Multiplication, Operand, Tile};
use crate::pack::{Element, Pack, RealOf};
use crate::scratch::Scratch;
use crate::strided::{Source, Target, ends};
use crate::transpose::{Rows, load_pack, load_rows, store_rows};

/// Sums that run side by side in an inner product, to cover the latency of the additions.
const CHAINS: usize = 2;

/// Rows that share one pass over a column. Memory is also faster in several streams.
const ROWS: usize = 4;

/// How far ahead an inner product asks for its numbers.
const BYTES_AHEAD: usize = 1024;

#[inline(always)]
fn load<S: Simd, T: Element>(
    simd: S,
    operand: &Operand<'_, T>,
    first: usize,
    count: usize,
    packs: &mut [Pack<S, T>],
) {
    let pitch = operand.strides[0] * T::DTYPE.parts();
    let rows = Rows { start: first * pitch, count, len: packs.len(), pitch };
    load_rows(
        simd,
        operand.source(),
        rows,
        #[inline(always)]
        |index, pack: Pack<S, T>| {
            packs[index] = if operand.conjugate { pack.conj() } else { pack };
        },
    );
}

/// Computes the members from `first` that fill `c`.
#[inline(always)]
pub(super) fn in_lanes<S: Simd, T: Element>(
    simd: S,
    multiplication: &Multiplication<'_, T>,
    first: usize,
    c: &mut [T],
) {
    let ([_, m, k, n], zero) = (multiplication.sizes, Pack::<S, T>::zero(simd));
    let mut room = Scratch::new(m * k + k * n + m * n, zero);
    let (a, rest) = room.split_at_mut(m * k);
    let (b, sums) = rest.split_at_mut(k * n);
    let (members, (old, new)) = (c.len() / (m * n), ends(None, cast_slice_mut(c)));
    let beta = Pack::splat(simd, multiplication.beta);
    for member in (0..members).step_by(Pack::<S, T>::LANES) {
        let rows = Rows::of::<S, T>(member, members, m * n);
        load(simd, &multiplication.a, first + member, rows.count, a);
        load(simd, &multiplication.b, first + member, rows.count, b);
        if !multiplication.beta.is_zero() {
            load_rows(
                simd,
                old,
                rows,
                #[inline(always)]
                |index, pack| sums[index] = beta.times(pack),
            );
        }
        for (i, sums) in sums.chunks_exact_mut(n).enumerate() {
            let first = some_columns::<S, T, 4>(simd, multiplication, [a, b], i, 0, sums);
            some_columns::<S, T, 1>(simd, multiplication, [a, b], i, first, sums);
        }
        store_rows(
            simd,
            new,
            rows,
            #[inline(always)]
            |index| sums[index],
        );
    }
}

/// Adds to row `i`, `WIDTH` columns at a time from `first`. Returns where it stops.
#[inline(always)]
fn some_columns<S: Simd, T: Element, const WIDTH: usize>(
    simd: S,
    multiplication: &Multiplication<'_, T>,
    [a, b]: [&[Pack<S, T>]; 2],
    i: usize,
    mut first: usize,
    row: &mut [Pack<S, T>],
) -> usize {
    let (zero, alpha) = (Pack::<S, T>::zero(simd), Pack::splat(simd, multiplication.alpha));
    while first + WIDTH <= row.len() {
        let mut sums = [zero; WIDTH];
        for l in 0..multiplication.sizes[2] {
            let factor = a[multiplication.a.at([0, i, l])];
            for j in 0..WIDTH {
                sums[j] = sums[j].add_product(factor, b[multiplication.b.at([0, first + j, l])]);
            }
        }
        for (slot, sum) in row[first..][..WIDTH].iter_mut().zip(sums) {
            *slot = multiplication.weigh(
                if multiplication.beta.is_zero() { zero } else { *slot },
                alpha,
                sum,
            );
        }
        first += WIDTH;
    }
    first
}

/// Computes a tile whose operands are both contiguous along the sum.
#[inline(always)]
pub(super) fn dots<S: Simd, T: Element>(
    simd: S,
    multiplication: &Multiplication<'_, T>,
    tile: &Tile,
    (old, new): (Source<'_, RealOf<T>>, Target<'_, RealOf<T>>),
) {
    let (parts, mut top) = (T::DTYPE.parts(), tile.rows.start);
    while top < tile.rows.end {
        let count = if tile.rows.end - top >= ROWS { ROWS } else { 1 };
        for j in tile.columns.clone() {
            let mut sums = [T::zero(); ROWS];
            if count == ROWS {
                sums = dot::<S, T, ROWS>(simd, multiplication, tile, [top, j]);
            } else {
                [sums[0]] = dot::<S, T, 1>(simd, multiplication, tile, [top, j]);
            }
            for (i, &sum) in (top..).zip(&sums[..count]) {
                let at = parts * (tile.start + i * multiplication.sizes[3] + j);
                let mut result =
                    if multiplication.alpha.is_one() { sum } else { multiplication.alpha * sum };
                if !multiplication.beta.is_zero() {
                    result +=
                        multiplication.beta * T::from_parts(old.get(at), old.get(at + parts - 1));
                }
                new.set(at + parts - 1, result.imag());
                new.set(at, result.real());
            }
        }
        top += count;
    }
}

/// The sums of `COUNT` rows from `top`, against one column.
#[inline(always)]
fn dot<S: Simd, T: Element, const COUNT: usize>(
    simd: S,
    Multiplication { a, b, .. }: &Multiplication<'_, T>,
    tile: &Tile,
    [top, column]: [usize; 2],
) -> [T; COUNT] {
    let (lanes, parts, len) = (Pack::<S, T>::LANES, T::DTYPE.parts(), tile.terms.len());
    let (in_a, in_b) =
        (a.at([tile.member, top, tile.terms.start]), b.at([tile.member, column, tile.terms.start]));
    let mut sums = [[Pack::<S, T>::zero(simd); CHAINS]; COUNT];
    macro_rules! add {
        ($chain:expr, $first:expr, $count:expr) => {{
            let y = load_pack::<S, T>(simd, b.source(), in_b + $first, $count);
            let y = if a.conjugate == b.conjugate { y } else { y.conj() };
            for row in 0..COUNT {
                let x = load_pack(simd, a.source(), in_a + row * a.strides[1] + $first, $count);
                sums[row][$chain] = sums[row][$chain].add_product(x, y);
            }
        }};
    }
    let (step, ahead) = (CHAINS * lanes, BYTES_AHEAD / size_of::<T>());
    for round in 0..len / step {
        for row in 0..COUNT {
            a.source()
                .prefetch(parts * (in_a + row * a.strides[1] + round * step + ahead), parts * step);
        }
        b.source().prefetch(parts * (in_b + round * step + ahead), parts * step);
        for chain in 0..CHAINS {
            add!(chain, round * step + chain * lanes, lanes);
        }
    }
    for first in (len / step * step..len).step_by(lanes) {
        add!(0, first, len - first);
    }
    let mut totals = [T::zero(); COUNT];
    for row in 0..COUNT {
        let total = sums[row][0].plus(sums[row][1]);
        let total = if a.conjugate { total.conj() } else { total };
        totals[row] = T::from_parts(total.re().reduce_sum(), total.im().reduce_sum());
    }
    totals
}

impl<T: Element> Multiplication<'_, T> {
    /// `kept + alpha·sum`. An infinite part of the sum survives an `alpha` of 1.
    #[inline(always)]
    pub(super) fn weigh<S: Simd>(
        &self,
        kept: Pack<S, T>,
        alpha: Pack<S, T>,
        sum: Pack<S, T>,
    ) -> Pack<S, T> {
        if self.alpha.is_one() { kept.plus(sum) } else { kept.add_product(alpha, sum) }
    }
}
