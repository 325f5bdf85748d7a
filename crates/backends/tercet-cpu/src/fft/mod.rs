//! Fourier transforms over any axes.
//!
//! Leading axes are transformed one at a time, in strips of columns. The trailing ones follow
//! together, a block that fits the cache at a time. A line's method depends only on its length and
//! on whether it is contiguous, and no lane's arithmetic depends on another's.

mod butterfly;
mod cosine;
mod lanes;
mod library;
mod pruned;
mod split;
mod stages;
mod through;

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use library::Library;
use rustfft::FftNum;
use smallvec::SmallVec;
use split::Split;
use stages::Stages;
use tercet_core::contracts::{Cosine, Fft, Sphere, Transform, around, is_smooth};
use tercet_core::{Cache, Call, Result, View, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Element, Lane};
use crate::pool::items_in_a_task;
use crate::strided::{Shared, Source, Target, ends};
use crate::tuning::{
    FFT_NEAR_STRIP_BYTES, FFT_STRIP_BYTES, MAX_COLUMN_IN_LANES, MAX_ROW_IN_LANES, MIN_SPLIT_ROW,
    NANOS_A_BUTTERFLY, PLANE_BYTES,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Forward,
    Inverse,
    ToHalf,
    FromHalf,
}

enum Method<R: Lane> {
    /// A real line is a complex one of half the length.
    Lanes(Arc<Stages<R>>),
    /// Only for contiguous complex lines.
    Split(Arc<Split<R>>),
    Library(Arc<Library<R>>),
}

/// The transforms along the middle axis of `(outer, n, inner)`, seen as real numbers.
struct Lines<R: Lane> {
    kind: Kind,
    n: usize,
    inner: usize,
    scale: R,
    method: Method<R>,
}

fn stages<R: Lane>(tables: &Cache, n: usize) -> Result<Arc<Stages<R>>> {
    tables.get(n, || Ok(Stages::new(n)))
}

/// A rough time for one term of a transform of length `n`.
fn nanos_a_term(n: usize) -> f64 {
    NANOS_A_BUTTERFLY * f64::from(n.ilog2() + 2) * if is_smooth(n) { 1.0 } else { 4.0 }
}

impl<R: Lane> Lines<R> {
    /// The real numbers in an element of the source, and in one of the target.
    fn parts(&self) -> [usize; 2] {
        [2 - usize::from(self.kind == Kind::ToHalf), 2 - usize::from(self.kind == Kind::FromHalf)]
    }

    /// Those in a line of each.
    fn reals(&self) -> [usize; 2] {
        let (n, half) = (self.n, 2 * (self.n / 2 + 1));
        match self.kind {
            Kind::ToHalf => [n, half],
            Kind::FromHalf => [half, n],
            _ => [2 * n; 2],
        }
    }
}

impl<R: Lane + FftNum> Lines<R> {
    fn new(
        kind: Kind,
        transform: Transform<'_>,
        n: usize,
        inner: usize,
        lanes: usize,
    ) -> Result<Self> {
        let packed = if matches!(kind, Kind::ToHalf | Kind::FromHalf) { 2 } else { 1 };
        let longest = if inner == 1 { MAX_ROW_IN_LANES } else { MAX_COLUMN_IN_LANES };
        let is_split = packed == 1 && inner == 1 && n >= MIN_SPLIT_ROW && is_smooth(n);
        let split = is_split.then(|| {
            transform.tables.get((kind, n, lanes), || {
                Ok(split::factors(n, lanes)
                    .map(|factors| Arc::new(Split::new(factors, lanes, transform.inverse))))
            })
        });
        let method = if let Some(split) = split.transpose()?.and_then(|found| Option::clone(&found))
        {
            Method::Split(split)
        } else if n.is_multiple_of(packed) && n / packed <= longest && is_smooth(n) {
            Method::Lanes(stages(transform.tables, n / packed)?)
        } else {
            Method::Library(transform.tables.get((kind, n), || Library::new(kind, n))?)
        };
        Ok(Self { kind, n, inner, scale: R::of(transform.scale), method })
    }

    /// The columns in a strip of about `bytes`.
    fn strip_width(&self, lanes: usize, bytes: usize) -> usize {
        (bytes / (self.reals()[0] * size_of::<R>() * lanes)).max(1) * lanes
    }
}

impl Cpu {
    fn rows<R: Lane + FftNum>(
        &self,
        lines: &Lines<R>,
        source: Option<&[R]>,
        target: &mut [R],
    ) -> Result<()> {
        match &lines.method {
            Method::Library(library) => library.rows(lines, source, target),
            Method::Split(split) => {
                dispatch!(self.level.token, simd => split.rows(simd, source, target, lines.scale))
            }
            Method::Lanes(stages) => {
                let (count, ends) = (target.len() / lines.reals()[1], ends(source, target));
                dispatch!(self.level.token, simd => lines.rows(simd, stages, ends, count));
                Ok(())
            }
        }
    }

    /// Transforms the strips in a range of all the matrices' strips.
    fn strips<R: Lane + FftNum>(
        &self,
        lines: &Lines<R>,
        ends: (Source<'_, R>, Target<'_, R>),
        width: usize,
        mut indices: std::ops::Range<usize>,
    ) -> Result<()> {
        let lanes = self.level.lanes::<R>();
        let count = lanes::strip_count(lines.inner, width, lanes);
        indices.try_for_each(|index| {
            let (outer, columns) = (index / count, lanes::strip(lines.inner, width, lanes, index % count));
            match &lines.method {
                Method::Split(_) => unreachable!("a split line is contiguous"),
                Method::Library(library) => library.columns(lines, ends, outer, columns),
                Method::Lanes(stages) => {
                    dispatch!(self.level.token, simd => lines.columns(simd, stages, ends, outer, columns));
                    Ok(())
                }
            }
        })
    }

    /// Transforms all lines of a block, on this thread.
    fn block<R: Lane + FftNum>(
        &self,
        lines: &Lines<R>,
        source: Option<&[R]>,
        target: &mut [R],
    ) -> Result<()> {
        if lines.inner == 1 {
            return self.rows(lines, source, target);
        }
        let (lanes, outer) =
            (self.level.lanes::<R>(), target.len() / (lines.reals()[1] * lines.inner));
        let width = lines.strip_width(lanes, FFT_NEAR_STRIP_BYTES);
        let strips = outer * lanes::strip_count(lines.inner, width, lanes);
        self.strips(lines, ends(source, target), width, 0..strips)
    }

    /// Runs `axes` one after another on each block of the first one's lines.
    fn in_blocks<R: Lane + FftNum>(
        &self,
        call: &Call<'_>,
        axes: &[Lines<R>],
        source: Option<&[R]>,
        target: &mut [R],
    ) -> Result<()> {
        let [read, written] = axes[0].reals().map(|reals| reals * axes[0].inner);
        let nanos =
            axes.iter().map(|lines| nanos_a_term(lines.n)).sum::<f64>() * written as f64 / 2.0;
        let in_lanes = axes[0].inner == 1 && matches!(axes[0].method, Method::Lanes(_));
        let task = items_in_a_task(nanos, if in_lanes { self.level.lanes::<R>() } else { 1 });
        let total = nanos * (target.len() / written) as f64;
        self.pool.run(
            call,
            total,
            target.chunks_mut(task * written).enumerate(),
            |(index, target)| {
                let len = target.len() / written * read;
                let mut source = source.map(|source| &source[index * task * read..][..len]);
                axes.iter().rev().try_for_each(|lines| self.block(lines, source.take(), target))
            },
        )
    }

    /// Transforms one axis of an array of any size.
    fn axis<R: Lane + FftNum>(
        &self,
        call: &Call<'_>,
        lines: Lines<R>,
        source: Option<&[R]>,
        target: &mut [R],
    ) -> Result<()> {
        let (lanes, matrix) = (self.level.lanes::<R>(), lines.reals()[1] * lines.inner);
        if let Method::Split(split) = &lines.method
            && target.len() < 4 * self.pool.threads() * matrix
        {
            return target.chunks_exact_mut(matrix).enumerate().try_for_each(|(index, target)| {
                let source = source.map(|source| &source[index * matrix..][..matrix]);
                dispatch!(self.level.token, simd => split.share(simd, (&self.pool, call), source, target, lines.scale))
            });
        } else if lines.inner == 1 || matrix * size_of::<R>() <= FFT_STRIP_BYTES {
            return self.in_blocks(call, &[lines], source, target);
        }
        let width = lines.strip_width(lanes, FFT_STRIP_BYTES);
        let strips = target.len() / matrix * lanes::strip_count(lines.inner, width, lanes);
        let nanos = nanos_a_term(lines.n) * target.len() as f64 / 2.0;
        let task = items_in_a_task(nanos / strips as f64, 1);
        #[expect(unsafe_code, reason = "the strips interleave")]
        // SAFETY: each strip goes to one task, which touches only the columns of that strip.
        let shared = unsafe { Shared::new(source, target) };
        self.pool.run(call, nanos, (0..strips).step_by(task), |first| {
            self.strips(&lines, shared.ends(), width, first..strips.min(first + task))
        })
    }
}

impl<R: Lane + Element + FftNum> Fft<R> for Cpu {
    fn fft(
        &self,
        call: &Call<'_>,
        mut transform: Transform<'_>,
        axes: &[usize],
        source: Option<View<'_, R::Complex>>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (layout, target) = (target.layout().clone(), cast_slice_mut(target.into_slice()?));
        let mut source = source.map(|source| source.as_slice()).transpose()?.map(cast_slice);
        let kind = if transform.inverse { Kind::Inverse } else { Kind::Forward };
        let mut trailing = SmallVec::<[Lines<R>; 4]>::new();
        for &axis in axes {
            let [_, n, inner] = around(layout.shape(), axis);
            let lines = Lines::new(kind, transform, n, inner, self.level.lanes::<R>())?;
            transform.scale = 1.0;
            if n * inner * size_of::<R::Complex>() <= PLANE_BYTES {
                trailing.push(lines);
            } else {
                self.axis(call, lines, source.take(), target)?;
            }
        }
        if trailing.is_empty() { Ok(()) } else { self.in_blocks(call, &trailing, source, target) }
    }

    fn to_half(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let lines = Lines::new(
            Kind::ToHalf,
            transform,
            source.shape()[1],
            source.shape()[2],
            self.level.lanes::<R>(),
        )?;
        self.axis(call, lines, Some(source.as_slice()?), cast_slice_mut(target.into_slice()?))
    }

    fn half_to_real(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R::Complex>,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let lines = Lines::new(
            Kind::FromHalf,
            transform,
            target.shape()[1],
            target.shape()[2],
            self.level.lanes::<R>(),
        )?;
        self.axis(call, lines, Some(cast_slice(source.as_slice()?)), target.into_slice()?)
    }

    fn cosine(
        &self,
        call: &Call<'_>,
        cosine: Cosine<'_>,
        source: Option<View<'_, R>>,
        target: ViewMut<'_, R>,
    ) -> Result<bool> {
        let shape @ [_, n, _] = around(target.shape(), 1);
        if n % 2 == 1 || n > MAX_COLUMN_IN_LANES || !is_smooth(n) {
            return Ok(false);
        }
        let source = source.map(|source| source.as_slice()).transpose()?;
        cosine::run(self, call, cosine, shape, source, target.into_slice()?).map(|()| true)
    }

    fn pruned(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        sphere: &Sphere,
        source: View<'_, R::Complex>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        if !fits_lanes(sphere) {
            return Ok(false);
        }
        let (source, target) =
            (cast_slice(source.as_slice()?), cast_slice_mut(target.into_slice()?));
        pruned::run::<R>(self, call, transform, sphere, source, target).map(|()| true)
    }

    fn through_grid(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        sphere: &Sphere,
        weights: View<'_, R>,
        source: View<'_, R::Complex>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        if !fits_lanes(sphere) {
            return Ok(false);
        }
        let (source, target) =
            (cast_slice(source.as_slice()?), cast_slice_mut(target.into_slice()?));
        through::run(self, call, transform, sphere, weights.as_slice()?, source, target)?;
        Ok(true)
    }
}

fn fits_lanes(sphere: &Sphere) -> bool {
    sphere.grid.iter().all(|&n| n <= MAX_COLUMN_IN_LANES && is_smooth(n))
}
