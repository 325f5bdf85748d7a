//! Lines that pass through the SIMD lanes: contiguous ones by a transposition, and those that lie
//! side by side in strips.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::butterfly::{Z, sixteen};
use super::stages::Stages;
use super::{Kind, Lines};
use crate::pack::{Lane, Pack, Vector};
use crate::scratch::Scratch;
use crate::strided::{Source, Target};
use crate::transpose::{Rows, load_rows, store_rows};
use crate::tuning::FFT_SPARSE_STRIP;

/// Neighbouring columns, as one line of packs for each vector's width.
#[derive(Clone, Copy)]
pub struct Strip {
    pub width: usize,
    /// Packs from one line to the next.
    pub pitch: usize,
    /// For real numbers, the distance to the next row, which gives the imaginary parts; else 0.
    pub gap: usize,
}

impl Strip {
    /// Loads the row at `at` to `lines[0]`, `lines[pitch]` and so on. The last pack may overlap.
    #[inline(always)]
    pub fn load<S: Simd, R: Lane>(
        self,
        simd: S,
        source: Source<'_, R>,
        at: usize,
        lines: &mut [Z<S, R>],
    ) {
        let (lanes, Self { width, pitch, gap }) = (Vector::<S, R>::LEN, self);
        if width < lanes {
            let (second, counts) = self.narrow(lanes);
            let (a, b) = (
                source.load_some(simd, at, counts[0]),
                source.load_some(simd, at + second, counts[1]),
            );
            let (re, im) = if gap == 0 { a.deinterleave(b) } else { (a, b) };
            lines[0] = Pack::new(re, im);
            return;
        }
        for pack in 0..width.div_ceil(lanes) {
            let column = (pack * lanes).min(width - lanes);
            let (re, im) = if gap == 0 {
                let at = at + 2 * column;
                source.load(simd, at).deinterleave(source.load(simd, at + lanes))
            } else {
                (source.load(simd, at + column), source.load(simd, at + column + gap))
            };
            lines[pack * pitch] = Pack::new(re, im);
        }
    }

    #[inline(always)]
    pub fn store<S: Simd, R: Lane>(
        self,
        target: Target<'_, R>,
        at: usize,
        lines: &[Z<S, R>],
        scale: Vector<S, R>,
    ) {
        let (lanes, Self { width, pitch, gap }) = (Vector::<S, R>::LEN, self);
        if width < lanes {
            let ((second, counts), z) = (self.narrow(lanes), lines[0].scaled(scale));
            let (a, b) = if gap == 0 { z.re().interleave(z.im()) } else { (z.re(), z.im()) };
            target.store_some::<S>(at, counts[0], a);
            target.store_some::<S>(at + second, counts[1], b);
            return;
        }
        for pack in 0..width.div_ceil(lanes) {
            let (column, z) =
                ((pack * lanes).min(width - lanes), lines[pack * pitch].scaled(scale));
            if gap == 0 {
                let (a, b) = z.re().interleave(z.im());
                target.store::<S>(at + 2 * column, a);
                target.store::<S>(at + 2 * column + lanes, b);
            } else {
                target.store::<S>(at + column, z.re());
                target.store::<S>(at + column + gap, z.im());
            }
        }
    }

    /// For less than a pack: where its second vector starts, and the numbers in both.
    #[inline(always)]
    fn narrow(self, lanes: usize) -> (usize, [usize; 2]) {
        match self.gap {
            0 => (lanes, [2 * self.width, (2 * self.width).saturating_sub(lanes)]),
            gap => (gap, [self.width; 2]),
        }
    }
}

/// Cuts `inner` columns into strips of `width`, a multiple of `lanes`. The last takes any rest
/// that is less than a pack, so that its packs overlap only each other.
pub fn strip(inner: usize, width: usize, lanes: usize, index: usize) -> Range<usize> {
    let end = (index + 1) * width;
    index * width..if end + lanes > inner { inner } else { end }
}

pub fn strip_count(inner: usize, width: usize, lanes: usize) -> usize {
    (inner / lanes * lanes).div_ceil(width).max(1)
}

impl<R: Lane> Lines<R> {
    /// The packs that are read for a line, and those that are written.
    #[inline(always)]
    fn terms(&self, stages: &Stages<R>) -> [usize; 2] {
        let n = stages.len();
        [n + usize::from(self.kind == Kind::FromHalf), n + usize::from(self.kind == Kind::ToHalf)]
    }

    /// Where a term is loaded. Half a spectrum goes to the next line, in its natural order.
    #[inline(always)]
    fn slot(&self, slots: &[usize], term: usize) -> usize {
        if self.kind == Kind::FromHalf { slots.len() + 1 + term } else { slots[term] }
    }

    /// Transforms the first of `lines`.
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, stages: &Stages<R>, lines: &mut [Z<S, R>]) {
        let (line, next) = lines.split_at_mut(stages.len() + 1);
        if self.kind == Kind::FromHalf {
            stages.tangle(simd, next, line);
        }
        stages.run(simd, line);
        if self.kind == Kind::ToHalf {
            stages.untangle(simd, line);
        }
    }

    #[inline(always)]
    fn factor<S: Simd>(&self, simd: S) -> Vector<S, R> {
        let half = R::of(if self.kind == Kind::ToHalf { 0.5 } else { 1.0 });
        Vector::<S, R>::splat(simd, self.scale * half)
    }

    /// Transforms `count` contiguous lines.
    #[inline(always)]
    pub(super) fn rows<S: Simd>(
        &self,
        simd: S,
        stages: &Stages<R>,
        (source, target): (Source<'_, R>, Target<'_, R>),
        count: usize,
    ) {
        if self.n == 16 && self.parts() == [2; 2] {
            return self.sixteens(simd, (source, target), count);
        }
        let (lanes, [read, written]) = (Vector::<S, R>::LEN, self.terms(stages));
        let (slots, scale) = (stages.slots(self.kind == Kind::Inverse), self.factor(simd));
        let mut lines = Scratch::new(2 * (stages.len() + 1), Z::<S, R>::zero(simd));
        let lines = &mut *lines;
        for first in (0..count).step_by(lanes) {
            let rows = |len| Rows::of::<S, R::Pair>(first, count, len);
            load_rows(
                simd,
                source,
                rows(read),
                #[inline(always)]
                |term, z| {
                    lines[self.slot(slots, term)] = z;
                },
            );
            self.transform(simd, stages, lines);
            store_rows(
                simd,
                target,
                rows(written),
                #[inline(always)]
                |term| lines[term].scaled(scale),
            );
        }
    }

    /// The same for complex lines of 16, which are one butterfly. Tables and loops would take as long as that does.
    #[inline(always)]
    fn sixteens<S: Simd>(
        &self,
        simd: S,
        (source, target): (Source<'_, R>, Target<'_, R>),
        count: usize,
    ) {
        let (scale, step) = (self.factor(simd), if self.kind == Kind::Inverse { 15 } else { 1 });
        let mut x = [Z::<S, R>::zero(simd); 16];
        for first in (0..count).step_by(Vector::<S, R>::LEN) {
            let rows = Rows::of::<S, R::Pair>(first, count, 16);
            load_rows(
                simd,
                source,
                rows,
                #[inline(always)]
                |term, z| x[term * step % 16] = z,
            );
            x = sixteen::<S, R>(simd, x);
            store_rows(
                simd,
                target,
                rows,
                #[inline(always)]
                |term| x[term % 16].scaled(scale),
            );
        }
    }

    /// Transforms some columns of the matrix at `outer`.
    #[inline(always)]
    pub(super) fn columns<S: Simd>(
        &self,
        simd: S,
        stages: &Stages<R>,
        (source, target): (Source<'_, R>, Target<'_, R>),
        outer: usize,
        columns: Range<usize>,
    ) {
        let (packs, pitch) = (columns.len().div_ceil(Vector::<S, R>::LEN), stages.len() + 1);
        let ([read, written], [from, to]) = (self.terms(stages), self.parts());
        let (slots, scale) = (stages.slots(self.kind == Kind::Inverse), self.factor(simd));
        let mut lines = Scratch::new((packs + 1) * pitch, Z::<S, R>::zero(simd));
        let (lines, inner, size) = (&mut *lines, self.inner, 2 * size_of::<R>());
        // A wide strip asks for two rows ahead. A narrow one of far rows asks for the next strip.
        let is_sparse =
            columns.len() * size <= FFT_SPARSE_STRIP[0] && inner * size >= FFT_SPARSE_STRIP[1];
        let (is_wide, ahead) =
            (packs > 2 && !is_sparse, if is_sparse { from * columns.len() } else { 4 * inner });
        let strip = |parts: usize| Strip { width: columns.len(), pitch, gap: (2 - parts) * inner };
        for term in 0..read {
            let at = 2 * (outer * read + term) * inner + from * columns.start;
            if is_wide || is_sparse {
                source.prefetch(at + ahead, from * columns.len());
            }
            strip(from).load(simd, source, at, &mut lines[self.slot(slots, term)..]);
        }
        for pack in 0..packs {
            self.transform(simd, stages, &mut lines[pack * pitch..]);
        }
        for term in 0..written {
            let at = 2 * (outer * written + term) * inner + to * columns.start;
            if is_wide {
                target.prefetch(at + ahead, to * columns.len());
            }
            strip(to).store::<S, R>(target, at, &lines[term..], scale);
        }
    }
}
