//! A small matrix times a long one that is stored by rows. Nothing is used often enough to repay packing it.

use fearless_simd::prelude::*;

use super::{Multiplication, Tile};
use crate::pack::{Element, Pack, RealOf};
use crate::strided::{Source, Target};
use crate::transpose::{load_pack, store_pack};

/// Rows of the result, and terms of its sums, that go together. More streams that lie a power of two apart
/// would push each other out of the cache.
const GROUP: usize = 4;

/// The columns of a strip, whose sums stay in the first cache.
const STRIP: usize = 512;

/// Where a group of sums and a group of terms lie.
struct Block<'a, S: Simd, T: Element> {
    factors: [[Pack<S, T>; GROUP]; GROUP],
    b: Source<'a, RealOf<T>>,
    terms: [usize; GROUP],
    rows: [usize; GROUP],
    /// The rows and the terms that are there.
    counts: [usize; 2],
    /// The factor on what the result holds, unless that is not read.
    kept: Option<Pack<S, T>>,
}

impl<S: Simd, T: Element> Block<'_, S, T> {
    #[inline(always)]
    fn pack(
        &self,
        simd: S,
        (old, c): (Source<'_, RealOf<T>>, Target<'_, RealOf<T>>),
        [rows, terms]: [usize; 2],
        [column, count]: [usize; 2],
    ) {
        let mut x = [Pack::<S, T>::zero(simd); GROUP];
        for term in 0..terms {
            x[term] = load_pack(simd, self.b, self.terms[term] + column, count);
        }
        for row in 0..rows {
            let at = self.rows[row] + column;
            let mut sum = match self.kept {
                Some(kept) => kept.times(load_pack(simd, old, at, count)),
                None => Pack::zero(simd),
            };
            for term in 0..terms {
                sum = sum.add_product(self.factors[row][term], x[term]);
            }
            store_pack(c, at, count, sum);
        }
    }
}

#[inline(always)]
pub fn run<S: Simd, T: Element>(
    simd: S,
    multiplication: &Multiplication<'_, T>,
    tile: &Tile,
    ends: (Source<'_, RealOf<T>>, Target<'_, RealOf<T>>),
) {
    let (Multiplication { a, b, alpha, beta, sizes: [.., n] }, lanes) =
        (multiplication, Pack::<S, T>::LANES);
    for first in tile.columns.clone().step_by(STRIP) {
        let end = tile.columns.end.min(first + STRIP);
        let whole = end - (end - first) % lanes;
        for row in tile.rows.clone().step_by(GROUP) {
            for term in tile.terms.clone().step_by(GROUP) {
                let kept = if term == tile.terms.start { *beta } else { T::one() };
                let mut block = Block::<S, T> {
                    factors: [[Pack::zero(simd); GROUP]; GROUP],
                    b: b.source(),
                    terms: std::array::from_fn(|at| b.at([tile.member, 0, term + at])),
                    rows: std::array::from_fn(|at| tile.start + (row + at) * n),
                    counts: [tile.rows.end - row, tile.terms.end - term]
                        .map(|left| left.min(GROUP)),
                    kept: if kept.is_zero() { None } else { Some(Pack::splat(simd, kept)) },
                };
                for i in 0..block.counts[0] {
                    for l in 0..block.counts[1] {
                        block.factors[i][l] = Pack::splat(
                            simd,
                            *alpha * a.data[a.at([tile.member, row + i, term + l])],
                        );
                    }
                }
                // With constant counts the loops unroll.
                if block.counts == [GROUP; 2] {
                    for column in (first..whole).step_by(lanes) {
                        block.pack(simd, ends, [GROUP; 2], [column, lanes]);
                    }
                } else {
                    for column in (first..whole).step_by(lanes) {
                        block.pack(simd, ends, block.counts, [column, lanes]);
                    }
                }
                block.pack(simd, ends, block.counts, [whole, end - whole]);
            }
        }
    }
}
