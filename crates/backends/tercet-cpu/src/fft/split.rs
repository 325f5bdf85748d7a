//! A long line as a matrix, whose columns and then rows fill the lanes.
//!
//! With `n = n₁n₂`, term `j₁n₂ + j₂` lies in row `j₁` and column `j₂`. The columns are transformed, entry `(k₁, j₂)` is
//! multiplied by `exp(−2πi k₁j₂/n)`, and the transform of row `k₁` then holds the terms `k₁ + n₁k₂`.

use std::ops::Range;

use fearless_simd::prelude::*;
use tercet_core::contracts::root_of_unity;
use tercet_core::{Call, Complex64, Result, Scalar};

use super::butterfly::Z;
use super::lanes::{strip, strip_count};
use super::nanos_a_term;
use super::stages::{Stages, cost};
use crate::pack::{Lane, MAX_LANES, Pack, Vector, constant};
use crate::pool::Pool;
use crate::scratch::Scratch;
use crate::strided::{Shared, Source, Target, ends};
use crate::transpose::transpose;
use crate::tuning::{FFT_SPLIT_PACKS, FFT_SPLIT_RATIO, PLANE_BYTES};

/// Loading and storing a pack, in the units of [`cost`].
const MOVING: usize = 20;

/// The tables for one length and direction.
pub struct Split<R: Lane> {
    columns: Stages<R>,
    rows: Stages<R>,
    is_inverse: bool,
    /// A twiddle is a product of two. This is that of the first column of each pack, for each `k₁`...
    far: Vec<R::Pair>,
    /// ...and this that of each lane, as a vector of real and one of imaginary parts for each `k₁`.
    near: Vec<R>,
    /// The numbers before those, which bring them to the start of a cache line.
    lead: usize,
}

/// The cheapest `[n₁, n₂]` that both fill the lanes.
pub fn factors(n: usize, lanes: usize) -> Option<[usize; 2]> {
    let shorter = (lanes..=n.isqrt())
        .filter(|&own| n.is_multiple_of(own) && n / own <= FFT_SPLIT_RATIO * own);
    let pass = |len: usize, count: usize| count.div_ceil(lanes) * len * (cost(len) + MOVING);
    shorter.rev().map(|own| [n / own, own]).min_by_key(|&[a, b]| pass(a, b) + pass(b, a))
}

impl<R: Lane> Split<R> {
    pub fn new([n1, n2]: [usize; 2], lanes: usize, is_inverse: bool) -> Self {
        let root = |k: usize| {
            if is_inverse { root_of_unity(k, n1 * n2).conj() } else { root_of_unity(k, n1 * n2) }
        };
        let firsts = (0..n2).step_by(lanes).map(|first| first.min(n2 - lanes));
        let far = firsts.flat_map(|first| (0..n1).map(move |k| root(k * first).convert()));
        let parts = [Complex64::real, Complex64::imag];
        let near = (0..n1).flat_map(|k| {
            parts.map(|part| (0..lanes).map(move |lane| R::of(part(root(k * lane)))))
        });
        let mut table = Vec::<R>::with_capacity(2 * n1 * lanes + MAX_LANES);
        let lead = table.as_ptr().addr().wrapping_neg() % 64 / size_of::<R>();
        table.extend(std::iter::repeat_n(R::of(0.0), lead).chain(near.flatten()));
        Self {
            columns: Stages::new(n1),
            rows: Stages::new(n2),
            is_inverse,
            far: far.collect(),
            near: table,
            lead,
        }
    }

    fn len(&self) -> usize {
        self.columns.len() * self.rows.len()
    }

    /// Whether a line is too long for the second cache, so that its strips are asked for ahead.
    #[inline(always)]
    fn is_far(&self) -> bool {
        self.len() * size_of::<R::Pair>() > PLANE_BYTES
    }

    /// The packs from one pack of columns to the next. An odd number spreads them over the cache.
    fn pitch(&self) -> usize {
        self.columns.len() | 1
    }

    /// Transforms the packs of columns from `first` that fill `middle`. The last pack of all may overlap the one before.
    #[inline(always)]
    fn down<S: Simd>(&self, simd: S, source: Source<'_, R>, first: usize, middle: &mut [Z<S, R>]) {
        let (lanes, n2, pitch) = (Vector::<S, R>::LEN, self.rows.len(), self.pitch());
        let (packs, is_far) = (middle.len() / pitch, self.is_far());
        for (row, &slot) in self.columns.slots(self.is_inverse).iter().enumerate() {
            if is_far {
                source.prefetch(2 * ((row + 4) * n2 + first * lanes), 2 * packs * lanes);
            }
            for pack in 0..packs {
                let (at, mut pair) = (
                    2 * (row * n2 + ((first + pack) * lanes).min(n2 - lanes)),
                    [constant::<S, R>(simd, 0.0); 2],
                );
                source.load_spaced(simd, at, lanes, &mut pair);
                let (re, im) = pair[0].deinterleave(pair[1]);
                middle[pack * pitch + slot] = Pack::new(re, im);
            }
        }
        self.columns.run_each(simd, middle, pitch);
    }

    /// Transforms these rows, which are a pack or more, through `lines`.
    #[inline(always)]
    fn across<S: Simd>(
        &self,
        simd: S,
        middle: &[Z<S, R>],
        rows: Range<usize>,
        lines: &mut [Z<S, R>],
        (target, scale): (Target<'_, R>, R),
    ) {
        let (lanes, n1, n2) = (Vector::<S, R>::LEN, self.columns.len(), self.rows.len());
        let (packs, pitch, slots) =
            (rows.len().div_ceil(lanes), n2 | 1, self.rows.slots(self.is_inverse));
        let top = |pack: usize| (rows.start + pack * lanes).min(rows.end - lanes);
        for (index, (columns, far)) in
            middle.chunks_exact(self.pitch()).zip(self.far.chunks_exact(n1)).enumerate()
        {
            let slots = &slots[(index * lanes).min(n2 - lanes)..][..lanes];
            for pack in 0..packs {
                let (own, far) = (&columns[top(pack)..][..lanes], &far[top(pack)..][..lanes]);
                let near = &self.near[self.lead + 2 * lanes * top(pack)..][..2 * lanes * lanes];
                let (mut re, mut im) = ([own[0].re(); MAX_LANES], [own[0].re(); MAX_LANES]);
                for k in 0..lanes {
                    let (cos, sin) = near[2 * lanes * k..][..2 * lanes].split_at(lanes);
                    let near = Z::<S, R>::new(
                        Vector::<S, R>::from_slice(simd, cos),
                        Vector::<S, R>::from_slice(simd, sin),
                    );
                    let turned = own[k].times(near.times(Pack::splat(simd, far[k])));
                    (re[k], im[k]) = (turned.re(), turned.im());
                }
                transpose::<S, R>(&mut re);
                transpose::<S, R>(&mut im);
                for j in 0..lanes {
                    lines[pack * pitch + slots[j]] = Pack::new(re[j], im[j]);
                }
            }
        }
        self.rows.run_each(simd, &mut lines[..packs * pitch], pitch);
        let is_far = self.is_far();
        for k in 0..n2 {
            if is_far {
                target.prefetch(2 * ((k + 4) * n1 + rows.start), 2 * rows.len());
            }
            for pack in 0..packs {
                let (z, at) = (lines[pack * pitch + k], 2 * (k * n1 + top(pack)));
                let (a, b) = (z.re() * scale).interleave(z.im() * scale);
                target.store_spaced::<S>(at, lanes, &[a, b]);
            }
        }
    }

    // One copy of each pass serves both callers.
    #[inline(never)]
    fn first_pass<S: Simd>(
        &self,
        simd: S,
        source: Source<'_, R>,
        first: usize,
        middle: &mut [Z<S, R>],
    ) {
        simd.vectorize(
            #[inline(always)]
            || self.down(simd, source, first, middle),
        );
    }

    #[inline(never)]
    fn second_pass<S: Simd>(
        &self,
        simd: S,
        middle: &[Z<S, R>],
        strips: Range<usize>,
        lines: &mut [Z<S, R>],
        to: (Target<'_, R>, R),
    ) {
        let lanes = Vector::<S, R>::LEN;
        simd.vectorize(
            #[inline(always)]
            || {
                for index in strips {
                    self.across(
                        simd,
                        middle,
                        strip(self.columns.len(), FFT_SPLIT_PACKS * lanes, lanes, index),
                        lines,
                        to,
                    );
                }
            },
        );
    }

    /// The packs between the passes, the packs of a strip in the second, and the number of those strips.
    fn room(&self, lanes: usize) -> [usize; 3] {
        let strips = strip_count(self.columns.len(), FFT_SPLIT_PACKS * lanes, lanes);
        [
            self.rows.len().div_ceil(lanes) * self.pitch(),
            (FFT_SPLIT_PACKS + 1) * (self.rows.len() | 1),
            strips,
        ]
    }

    /// Transforms contiguous lines on this thread.
    pub fn rows<S: Simd>(
        &self,
        simd: S,
        source: Option<&[R]>,
        target: &mut [R],
        scale: R,
    ) -> Result<()> {
        let ([between, held, strips], reals) = (self.room(Vector::<S, R>::LEN), 2 * self.len());
        let mut room = Scratch::large(between + held, Z::<S, R>::zero(simd))?;
        let (middle, lines) = room.split_at_mut(between);
        for (index, target) in target.chunks_exact_mut(reals).enumerate() {
            let (source, target) =
                ends(source.map(|source| &source[index * reals..][..reals]), target);
            for (index, own) in middle.chunks_mut(FFT_SPLIT_PACKS * self.pitch()).enumerate() {
                self.first_pass(simd, source, index * FFT_SPLIT_PACKS, own);
            }
            self.second_pass(simd, middle, 0..strips, lines, (target, scale));
        }
        Ok(())
    }

    /// Transforms one line on all threads, with the same bits.
    pub fn share<S: Simd>(
        &self,
        simd: S,
        (pool, call): (&Pool, &Call<'_>),
        source: Option<&[R]>,
        target: &mut [R],
        scale: R,
    ) -> Result<()> {
        let ([between, held, strips], zero) =
            (self.room(Vector::<S, R>::LEN), Z::<S, R>::zero(simd));
        let (mut middle, nanos) =
            (Scratch::large(between, zero)?, nanos_a_term(self.len()) * self.len() as f64 / 2.0);
        #[expect(unsafe_code, reason = "the strips interleave")]
        // SAFETY: the first pass only reads. In the second each strip goes to one task, which writes only its own terms.
        let shared = unsafe { Shared::new(source, target) };
        pool.run(
            call,
            nanos,
            middle.chunks_mut(FFT_SPLIT_PACKS * self.pitch()).enumerate(),
            |(index, own)| {
                self.first_pass(simd, shared.ends().0, index * FFT_SPLIT_PACKS, own);
                Ok(())
            },
        )?;
        let middle = &*middle;
        pool.run(call, nanos, 0..strips, |index| {
            self.second_pass(
                simd,
                middle,
                index..index + 1,
                &mut Scratch::new(held, zero),
                (shared.ends().1, scale),
            );
            Ok(())
        })
    }
}
