//! Cosine transforms of even length, with one line in each lane.
//!
//! By Makhoul's method, `v` holds the even terms of `x` and then the odd ones backwards. With its transform `V` and
//! `Wₖ = exp(−πi k/2n)`, the second type has `yₖ − i·yₙ₋ₖ = 2WₖVₖ`. The third type takes the same steps backwards.

use std::ops::Range;

use fearless_simd::prelude::*;
use tercet_core::contracts::{Cosine, root_of_unity};
use tercet_core::{Call, Result, Scalar};

use super::butterfly::Z;
use super::nanos_a_term;
use super::stages::Stages;
use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Element, Lane, Pack, Vector, constant};
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::strided::{Shared, Source, Target};
use crate::transpose::{Rows, load_rows, store_rows};

/// The vectors across a strip of columns, which then covers whole cache lines.
const STRIP: usize = 4;

struct Tables<R: Lane> {
    /// For half the length.
    stages: Stages<R>,
    /// `Wₖ` up to `n/2`.
    roots: Vec<R::Pair>,
}

/// The transforms along the middle axis of `(outer, n, inner)`.
struct Lines<'a, R: Lane> {
    tables: &'a Tables<R>,
    cosine: Cosine<'a>,
    shape: [usize; 3],
}

impl<R: Lane + Element> Lines<'_, R> {
    /// Transforms `x` in place. `room` has `n + 2` packs.
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, x: &mut [Vector<S, R>], room: &mut [Z<S, R>]) {
        let (Tables { stages, roots }, n) = (self.tables, x.len());
        let (line, half) = room.split_at_mut(n / 2 + 1);
        let (scale, first) =
            (constant::<S, R>(simd, self.cosine.transform.scale), R::of(self.cosine.first));
        let place = |j: usize| if 2 * j < n { 2 * j } else { 2 * (n - j) - 1 };
        if self.cosine.transform.inverse {
            half[0] = Pack::from_real(x[0] * first);
            for k in 1..roots.len() {
                half[k] =
                    Z::<S, R>::new(x[k], -x[n - k]).times(Pack::splat(simd, roots[k].conjugate()));
            }
            stages.tangle(simd, half, line);
            stages.run(simd, line);
            for j in 0..n / 2 {
                (x[place(2 * j)], x[place(2 * j + 1)]) =
                    (line[j].re() * scale, line[j].im() * scale);
            }
            return;
        }
        for (j, &slot) in stages.slots(false).iter().enumerate() {
            line[slot] = Pack::new(x[place(2 * j)], x[place(2 * j + 1)]);
        }
        stages.run(simd, line);
        stages.untangle(simd, line);
        x[0] = line[0].re() * scale * first;
        for k in 1..roots.len() {
            let turned = line[k].times(Pack::splat(simd, roots[k])).scaled(scale);
            (x[n - k], x[k]) = (-turned.im(), turned.re());
        }
    }

    /// The packs of rows, or else the strips of columns.
    fn pieces(&self, lanes: usize) -> usize {
        let [outer, _, inner] = self.shape;
        if inner == 1 { outer.div_ceil(lanes) } else { outer * inner.div_ceil(STRIP * lanes) }
    }

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        (source, target): (Source<'_, R>, Target<'_, R>),
        pieces: Range<usize>,
    ) {
        let ([outer, n, inner], lanes) = (self.shape, Vector::<S, R>::LEN);
        let (mut x, mut room) = (
            Scratch::new(STRIP * (n + 1), constant::<S, R>(simd, 0.0)),
            Scratch::new(n + 2, Z::<S, R>::zero(simd)),
        );
        let (x, strips) = (&mut *x, inner.div_ceil(STRIP * lanes));
        for piece in pieces {
            let (first, rows) = (
                piece % strips * STRIP * lanes,
                Rows::of::<S, R>((piece * lanes).min(outer), outer, n),
            );
            let (start, width) =
                (piece / strips * n * inner + first, (inner - first).min(STRIP * lanes));
            let packs = width.div_ceil(lanes);
            if inner == 1 {
                load_rows(
                    simd,
                    source,
                    rows,
                    #[inline(always)]
                    |term, pack: Pack<S, R>| x[term] = pack.re(),
                );
            } else {
                for term in 0..n {
                    source.prefetch(start + (term + 8) * inner, width + 1);
                    for pack in 0..packs {
                        x[pack * (n + 1) + term] = source.load_some(
                            simd,
                            start + term * inner + pack * lanes,
                            width - pack * lanes,
                        );
                    }
                }
            }
            for line in x.chunks_exact_mut(n + 1).take(packs) {
                self.transform(simd, &mut line[..n], &mut room);
            }
            if inner == 1 {
                store_rows(
                    simd,
                    target,
                    rows,
                    #[inline(always)]
                    |term| Pack::<S, R>::from_real(x[term]),
                );
            } else {
                for term in 0..n {
                    target.prefetch(start + (term + 8) * inner, width + 1);
                    for pack in 0..packs {
                        target.store_some::<S>(
                            start + term * inner + pack * lanes,
                            width - pack * lanes,
                            x[pack * (n + 1) + term],
                        );
                    }
                }
            }
        }
    }
}

/// `n` is even, and has no prime factor above 7.
pub fn run<R: Lane + Element>(
    cpu: &Cpu,
    call: &Call<'_>,
    cosine: Cosine<'_>,
    shape: [usize; 3],
    source: Option<&[R]>,
    target: &mut [R],
) -> Result<()> {
    let n = shape[1];
    let tables = cosine.transform.tables.get(n, || {
        let roots = (0..=n / 2).map(|k| root_of_unity(k, 4 * n).convert()).collect();
        Ok(Tables { stages: Stages::new(n / 2), roots })
    })?;
    let lines = Lines { tables: &tables, cosine, shape };
    let (pieces, nanos) =
        (lines.pieces(cpu.level.lanes::<R>()), nanos_a_term(n) * target.len() as f64 / 2.0);
    let task = items_in_a_task(nanos / pieces as f64, 1);
    #[expect(unsafe_code, reason = "the strips interleave")]
    // SAFETY: each piece goes to one task, which touches only the lines of that piece.
    let shared = unsafe { Shared::new(source, target) };
    cpu.pool.run(call, nanos, (0..pieces).step_by(task), |first| {
        dispatch!(cpu.level.token, simd => lines.run(simd, shared.ends(), first..pieces.min(first + task)));
        Ok(())
    })
}
