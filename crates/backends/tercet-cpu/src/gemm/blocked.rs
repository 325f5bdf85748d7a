//! A tile of a product, with a block of sums in registers.
//!
//! A panel of the right operand is packed with its real and imaginary parts apart. The rows of the
//! left one pass it a few at a time, and each sum takes its terms in order.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use tercet_core::{Call, Result};

use super::{Multiplication, Tile};
use crate::pack::{Element, Pack, Part, RealOf};
use crate::scratch::Scratch;
use crate::strided::{Source, Target};
use crate::transpose::{Rows, load_pack, load_rows, store_pack, store_rows};
use crate::tuning::{GEMM_DEPTH, TILE_ROWS};

/// From this many columns the left operand is read often enough to repay a compact copy.
const COLUMNS_TO_REPAY_A_COPY: usize = 192;

/// A poll reads the clock, which takes as long as a panel of a small product.
const TERMS_BETWEEN_POLLS: usize = 1 << 13;

/// One depth of terms.
struct Pass<'a, T: Element> {
    multiplication: &'a Multiplication<'a, T>,
    tile: &'a Tile,
    terms: Range<usize>,
    /// The tile's rows of the left operand from the first of these terms, and their distance.
    left: (&'a [T], usize),
    /// The factor on what `c` holds.
    beta: T,
    c: (Source<'a, RealOf<T>>, Target<'a, RealOf<T>>),
}

/// The most packs across a block whose sums stay in registers.
const fn widest<S: Simd, T: Element>() -> usize {
    let has_32_registers = size_of::<Part<S, T>>() == 64 || cfg!(target_arch = "aarch64");
    (if has_32_registers { 4 } else { 2 }) / T::DTYPE.parts()
}

/// Whether the packs `P` are AVX2's, and fill four vectors of 512 bits.
const fn is_wide_row<P, S: Simd, T: Element>() -> bool {
    cfg!(target_arch = "x86_64") && size_of::<Part<S, T>>() == 32 && size_of::<P>() == 256
}

#[inline(always)]
pub(super) fn run<S: Simd, T: Element>(
    simd: S,
    call: &Call<'_>,
    multiplication: &Multiplication<'_, T>,
    tile: &Tile,
    c: (Source<'_, RealOf<T>>, Target<'_, RealOf<T>>),
    is_wide: bool,
) -> Result<()> {
    let (a, lanes) = (&multiplication.a, Pack::<S, T>::LANES);
    let is_copied =
        a.conjugate || a.strides[2] != 1 || tile.columns.len() >= COLUMNS_TO_REPAY_A_COPY;
    let pitch = GEMM_DEPTH.min(tile.terms.len()) + 64 / size_of::<T>();
    let mut copy = Scratch::new(if is_copied { tile.rows.len() * pitch } else { 0 }, T::zero());
    let mut unwatched = 0;
    for first in tile.terms.clone().step_by(GEMM_DEPTH) {
        let terms = first..tile.terms.end.min(first + GEMM_DEPTH);
        let left = if is_copied {
            copy_left(simd, multiplication, tile, terms.clone(), &mut copy, pitch);
            (&*copy, pitch)
        } else {
            (&a.data[a.at([tile.member, tile.rows.start, first])..], a.strides[1])
        };
        let beta = if first == tile.terms.start { multiplication.beta } else { T::one() };
        let (pass, mut column) =
            (Pass { multiplication, tile, terms, left, beta, c }, tile.columns.start);
        while column < tile.columns.end {
            unwatched += tile.rows.len() * pass.terms.len();
            if unwatched >= TERMS_BETWEEN_POLLS {
                unwatched = 0;
                call.poll()?;
            }
            column += match (tile.columns.end - column).div_ceil(lanes) {
                8.. if const { is_wide_row::<[Pack<S, T>; 8], S, T>() } && is_wide => {
                    pass.panel::<S, 8>(simd, column)
                }
                4.. if const { is_wide_row::<[Pack<S, T>; 4], S, T>() } && is_wide => {
                    pass.panel::<S, 4>(simd, column)
                }
                4.. if const { widest::<S, T>() == 4 } => pass.panel::<S, 4>(simd, column),
                2.. if const { widest::<S, T>() >= 2 } => pass.panel::<S, 2>(simd, column),
                _ => pass.panel::<S, 1>(simd, column),
            };
        }
    }
    Ok(())
}

#[inline(always)]
fn copy_left<S: Simd, T: Element>(
    simd: S,
    Multiplication { a, .. }: &Multiplication<'_, T>,
    tile: &Tile,
    terms: Range<usize>,
    copy: &mut [T],
    pitch: usize,
) {
    let (len, parts, lanes) = (terms.len(), T::DTYPE.parts(), Pack::<S, T>::LANES);
    let start = |row: usize| a.at([tile.member, tile.rows.start + row, terms.start]);
    if a.strides[2] == 1 {
        for (row, copy) in copy.chunks_mut(pitch).enumerate() {
            a.source().prefetch(parts * start(row + 1), parts * len);
            for (slot, &entry) in copy.iter_mut().zip(&a.data[start(row)..][..len]) {
                *slot = if a.conjugate { entry.conjugate() } else { entry };
            }
        }
        return;
    }
    let target = Target::new(cast_slice_mut(copy));
    for row in (0..tile.rows.len()).step_by(lanes) {
        let (count, pitch) = (lanes.min(tile.rows.len() - row), parts * pitch);
        store_rows(
            simd,
            target,
            Rows { start: row * pitch, count, len, pitch },
            #[inline(always)]
            |l| {
                let at = start(row) + l * a.strides[2];
                a.source().prefetch(parts * (at + lanes), parts * lanes);
                let pack = load_pack::<S, T>(simd, a.source(), at, count);
                if a.conjugate { pack.conj() } else { pack }
            },
        );
    }
}

impl<T: Element> Pass<'_, T> {
    /// Packs `width` columns of the right operand from `first`.
    #[inline(always)]
    fn pack<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        first: usize,
        width: usize,
        packed: &mut [[Pack<S, T>; WIDTH]],
    ) {
        let (b, lanes, parts) = (&self.multiplication.b, Pack::<S, T>::LANES, T::DTYPE.parts());
        let start = b.at([self.tile.member, first, self.terms.start]);
        if b.strides[1] == 1 {
            for (l, packs) in packed.iter_mut().enumerate() {
                let at = start + l * b.strides[2];
                b.source().prefetch(parts * (at + 8 * b.strides[2]), parts * WIDTH * lanes + 1);
                for j in 0..WIDTH {
                    packs[j] = load_pack(simd, b.source(), at + j * lanes, width - j * lanes);
                }
            }
        } else {
            for j in 0..WIDTH {
                let (count, pitch) = (lanes.min(width - j * lanes), parts * b.strides[1]);
                let rows = Rows {
                    start: parts * start + j * lanes * pitch,
                    count,
                    len: packed.len(),
                    pitch,
                };
                load_rows(
                    simd,
                    b.source(),
                    rows,
                    #[inline(always)]
                    |l, pack| packed[l][j] = pack,
                );
            }
        }
        if b.conjugate {
            for pack in packed.as_flattened_mut() {
                *pack = pack.conj();
            }
        }
    }

    /// Prefetches the share of the panel from `column` that falls to the block at row `top`.
    #[inline(always)]
    fn ask_for_next_panel(&self, column: usize, width: usize, top: usize) {
        let (b, tile, parts) = (&self.multiplication.b, self.tile, T::DTYPE.parts());
        let (column, term) = if column < tile.columns.end {
            (column, self.terms.start)
        } else {
            (tile.columns.start, self.terms.end)
        };
        if b.strides[1] == 1 && term < tile.terms.end {
            let each = self.terms.len().div_ceil(tile.rows.len().div_ceil(TILE_ROWS));
            for l in (top / TILE_ROWS * each..self.terms.len()).take(each) {
                b.source()
                    .prefetch(parts * b.at([tile.member, column, term + l]), parts * width + 1);
            }
        }
    }

    /// Computes the columns from `first` that fill `WIDTH` packs, and returns how many those are.
    #[inline(always)]
    fn panel<S: Simd, const WIDTH: usize>(&self, simd: S, first: usize) -> usize {
        let (Self { multiplication, tile, left: (left, pitch), c: (old, new), .. }, depth) =
            (self, self.terms.len());
        let (lanes, parts, zero) =
            (Pack::<S, T>::LANES, T::DTYPE.parts(), Pack::<S, T>::zero(simd));
        let width = (WIDTH * lanes).min(tile.columns.end - first);
        let mut packed = Scratch::new(depth, [zero; WIDTH]);
        let packed = &mut packed[..depth];
        self.pack(simd, first, width, packed);
        #[cfg(target_arch = "x86_64")]
        let wide = match const { is_wide_row::<[Pack<S, T>; WIDTH], S, T>() } {
            true => Some(super::wide::Panel::new::<T, _>(packed)),
            false => None,
        };
        for top in (0..tile.rows.len()).step_by(TILE_ROWS) {
            // A short last block repeats its last row, and does not store the repeats.
            let (count, mut rows) =
                (TILE_ROWS.min(tile.rows.len() - top), [&left[..depth]; TILE_ROWS]);
            let place = |i: usize| {
                tile.start + (tile.rows.start + top + i) * multiplication.sizes[3] + first
            };
            for i in 0..TILE_ROWS {
                rows[i] = &left[(top + i.min(count - 1)) * pitch..][..depth];
                new.prefetch(parts * place(i), parts * WIDTH * lanes + 1);
            }
            self.ask_for_next_panel(first + width, WIDTH * lanes, top);
            let mut sums = [[zero; WIDTH]; TILE_ROWS];
            #[cfg(target_arch = "x86_64")]
            if let Some(wide) = &wide {
                sums = wide.sums(rows);
            }
            let is_summed = const { is_wide_row::<[Pack<S, T>; WIDTH], S, T>() };
            for l in 0..if is_summed { 0 } else { depth } {
                for i in 0..TILE_ROWS {
                    let factor = Pack::splat(simd, rows[i][l]);
                    for j in 0..WIDTH {
                        sums[i][j] = sums[i][j].add_product(factor, packed[l][j]);
                    }
                }
            }
            let block = sums;
            for (i, sums) in block[..count].iter().enumerate() {
                for (j, &sum) in sums.iter().enumerate() {
                    let (at, count) = (place(i) + j * lanes, width - j * lanes);
                    let mut kept = zero;
                    if !self.beta.is_zero() {
                        kept = load_pack(simd, *old, at, count);
                        if !self.beta.is_one() {
                            kept = kept.times(Pack::splat(simd, self.beta));
                        }
                    }
                    store_pack(
                        *new,
                        at,
                        count,
                        multiplication.weigh(kept, Pack::splat(simd, multiplication.alpha), sum),
                    );
                }
            }
        }
        width
    }
}
