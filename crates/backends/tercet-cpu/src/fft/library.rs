//! Long real lines, long columns, and lines with a large prime factor, one at a time by rustfft and realfft.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{FftNum, FftPlanner};
use tercet_core::{Result, host_zeros};

use super::{Kind, Lines};
use crate::pack::Lane;
use crate::scratch::Scratch;
use crate::strided::{Source, Target};
use crate::tuning::MAX_KEPT_BYTES;

pub enum Library<R> {
    Complex(Arc<dyn rustfft::Fft<R>>),
    ToHalf(Arc<dyn RealToComplex<R>>),
    FromHalf(Arc<dyn ComplexToReal<R>>),
}

impl<R: Lane + FftNum> Library<R> {
    pub fn new(kind: Kind, n: usize) -> Result<Self> {
        // The planners abort where memory runs out.
        if n * size_of::<Complex<R>>() > MAX_KEPT_BYTES {
            host_zeros::<Complex<R>>(if tercet_core::contracts::is_smooth(n) {
                2 * n
            } else {
                12 * n
            })?;
        }
        Ok(match kind {
            Kind::Forward => Self::Complex(FftPlanner::new().plan_fft_forward(n)),
            Kind::Inverse => Self::Complex(FftPlanner::new().plan_fft_inverse(n)),
            Kind::ToHalf => Self::ToHalf(RealFftPlanner::new().plan_fft_forward(n)),
            Kind::FromHalf => Self::FromHalf(RealFftPlanner::new().plan_fft_inverse(n)),
        })
    }

    /// Transforms contiguous lines.
    pub fn rows(&self, lines: &Lines<R>, source: Option<&[R]>, target: &mut [R]) -> Result<()> {
        let ([read, written], zero) = (lines.reals(), R::of(0.0));
        let (copied, room) = match self {
            Self::Complex(plan) if source.is_some() => (0, plan.get_immutable_scratch_len()),
            Self::Complex(plan) => (0, plan.get_inplace_scratch_len()),
            Self::ToHalf(plan) => (read, plan.get_scratch_len()),
            Self::FromHalf(plan) => (read, plan.get_scratch_len()),
        };
        let (mut copy, mut room) = (Scratch::large(copied, zero)?, Scratch::large(2 * room, zero)?);
        let room: &mut [Complex<R>] = cast_slice_mut(&mut room);
        for (index, y) in target.chunks_exact_mut(written).enumerate() {
            let x = source.map(|source| &source[index * read..][..read]);
            // realfft overwrites its input. It fails only on wrong lengths, or on the two imaginary
            // parts that are cleared here.
            copy.copy_from_slice(&x.unwrap_or_default()[..copied]);
            match (self, x) {
                (Self::Complex(plan), None) => plan.process_with_scratch(cast_slice_mut(y), room),
                (Self::Complex(plan), Some(x)) => {
                    plan.process_immutable_with_scratch(cast_slice(x), cast_slice_mut(y), room);
                }
                (Self::ToHalf(plan), _) => {
                    let _ = plan.process_with_scratch(&mut copy, cast_slice_mut(y), room);
                }
                (Self::FromHalf(plan), _) => {
                    copy[1] = zero;
                    copy[if written.is_multiple_of(2) { read - 1 } else { 1 }] = zero;
                    let _ = plan.process_with_scratch(cast_slice_mut(&mut copy), y, room);
                }
            }
            if lines.scale != R::of(1.0) {
                y.iter_mut().for_each(|value| *value *= lines.scale);
            }
        }
        Ok(())
    }

    /// Transforms some columns of the matrix at `outer`, through contiguous copies.
    pub fn columns(
        &self,
        lines: &Lines<R>,
        (source, target): (Source<'_, R>, Target<'_, R>),
        outer: usize,
        columns: Range<usize>,
    ) -> Result<()> {
        let ([read, written], [from, to], zero) = (lines.reals(), lines.parts(), R::of(0.0));
        let mut x = Scratch::large(columns.len() * read, zero)?;
        let mut y = Scratch::large(columns.len() * written, zero)?;
        for real in (0..read).step_by(from) {
            let at = (outer * read + real) * lines.inner + from * columns.start;
            for (column, line) in x.chunks_exact_mut(read).enumerate() {
                (0..from)
                    .for_each(|part| line[real + part] = source.get(at + from * column + part));
            }
        }
        self.rows(lines, Some(&x), &mut y)?;
        for real in (0..written).step_by(to) {
            let at = (outer * written + real) * lines.inner + to * columns.start;
            for (column, line) in y.chunks_exact(written).enumerate() {
                (0..to).for_each(|part| target.set(at + to * column + part, line[real + part]));
            }
        }
        Ok(())
    }
}
