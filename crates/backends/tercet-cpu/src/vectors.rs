//! Fused arithmetic on vectors. It waits for memory, so no product is fused with its sum, and every
//! SIMD level gives the same bits.

#![expect(unsafe_code, reason = "a step may read the vector that it writes")]

use std::ops::Range;

use tercet_core::contracts::{Link, MAX_VECTORS, Pass, Step, Vectors, Weighing};
use tercet_core::{Call, Complex64, Result, View, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::Lane;
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::tuning::{MAP_TASKS_MERGED, NANOS_A_MOVED_NUMBER, VECTOR_BLOCK, VECTOR_STRIP_BYTES};

/// Numbers that are worked on together, in several registers.
const WIDTH: usize = 16;

struct FusedPass<'a, R> {
    pass: Pass<'a>,
    starts: [*mut R; MAX_VECTORS],
    /// Real numbers in a row.
    len: usize,
    is_complex: bool,
}

// SAFETY: each block of the vectors goes to one task.
unsafe impl<R> Sync for FusedPass<'_, R> {}

/// Where a term's vector starts, and its coefficient's parts.
type Operand<R> = (*const R, R, R);

impl Cpu {
    /// How many items of `nanos` each make a task, of `count` in all.
    fn task_of(&self, nanos: f64, count: usize) -> usize {
        let least = items_in_a_task(nanos, 1);
        count.div_ceil(4 * self.pool.threads()).clamp(least, MAP_TASKS_MERGED * least)
    }
}

impl<R: Lane> Vectors<R> for Cpu {
    fn pass(
        &self,
        call: &Call<'_>,
        pass: Pass<'_>,
        written: &mut [ViewMut<'_, R>],
        read: &[View<'_, R>],
        dots: &mut [Complex64],
    ) -> Result<bool> {
        let shape = written.first().map_or_else(|| read[0].shape(), ViewMut::shape);
        let (rows, len, is_complex) = (shape[0], shape[1] * shape[2], shape[2] == 2);
        let (mut starts, writable) = ([std::ptr::null_mut(); MAX_VECTORS], written.len());
        for (start, view) in starts.iter_mut().zip(written) {
            *start = view.view_mut().into_slice()?[..rows * len].as_mut_ptr();
        }
        for (start, view) in starts[writable..].iter_mut().zip(read) {
            *start = view.as_slice()?[..rows * len].as_ptr().cast_mut();
        }
        let terms = || pass.steps.iter().flat_map(|step| step.1).map(|term| &term.0);
        assert!(terms().chain(pass.dots.as_flattened()).all(|&vector| !starts[vector].is_null()));
        assert!(pass.steps.iter().all(|step| step.0 < writable));

        let (fused, blocks) =
            (FusedPass { pass, starts, len, is_complex }, len.div_ceil(VECTOR_BLOCK));
        let moved = terms().count() + pass.steps.len() + pass.dots.len();
        let nanos = (moved * len.min(VECTOR_BLOCK)) as f64 * NANOS_A_MOVED_NUMBER;
        let (task, each) = (self.task_of(nanos, rows * blocks), pass.dots.len().max(1));
        let mut sums = Scratch::new(rows * blocks * each, Complex64::ZERO);
        let (total, tasks) =
            (nanos * (rows * blocks) as f64, sums.chunks_mut(task * each).enumerate());
        self.pool.run(call, total, tasks, |(index, sums)| {
            for (block, sums) in (index * task..).zip(sums.chunks_mut(each)) {
                dispatch!(self.level.token, _simd => fused.block(block / blocks, block % blocks, sums));
            }
            Ok(())
        })?;
        for (index, dot) in dots.iter_mut().enumerate() {
            let (which, row) = (index / rows, index % rows);
            *dot = (0..blocks).map(|block| sums[(row * blocks + block) * each + which]).sum();
        }
        Ok(true)
    }

    fn predict(
        &self,
        call: &Call<'_>,
        terms: &[([View<'_, R::Complex>; 2], f64)],
        sums: [ViewMut<'_, R::Complex>; 2],
    ) -> Result<bool> {
        self.predict_in_blocks::<R>(call, terms, sums).map(|()| true)
    }

    fn correct(
        &self,
        call: &Call<'_>,
        read: &[View<'_, R::Complex>; 4],
        u: ViewMut<'_, R::Complex>,
    ) -> Result<Option<[f64; 2]>> {
        self.correct_in_blocks::<R>(call, read, u).map(Some)
    }

    fn nest(
        &self,
        call: &Call<'_>,
        links: &[Link<'_, R::Complex>],
        sum: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        self.nest_in_blocks::<R>(call, links, sum).map(|()| true)
    }

    fn weigh(
        &self,
        call: &Call<'_>,
        weighing: &Weighing<'_, R>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<bool> {
        let (len, parts, own) = (x.shape()[1], x.shape()[2], weighing.weights.shape()[1]);
        let (weights, x, y) = (weighing.weights.as_slice()?, x.as_slice()?, y.into_slice()?);
        let nanos = (3 * parts) as f64 * NANOS_A_MOVED_NUMBER;
        let task = self.task_of(nanos, x.len() / parts).next_multiple_of(WIDTH);
        let total = nanos * (x.len() / parts) as f64;
        let tasks = x.chunks(task * parts).zip(y.chunks_mut(task * parts)).enumerate();
        self.pool.run(call, total, tasks, |(index, (mut x, mut y))| {
            let mut weights_left = &weights[index * task % len * own..];
            while !x.is_empty() {
                let count = x.len().min(weights_left.len() / own * parts);
                let (some, into) = (&x[..count], y.split_off_mut(..count).unwrap_or_default());
                dispatch!(self.level.token, _simd => match (own, parts) {
                    (1, 1) => weigh::<R, 1, 1>(weighing, weights_left, some, into),
                    (1, _) => weigh::<R, 1, 2>(weighing, weights_left, some, into),
                    _ => weigh::<R, 2, 2>(weighing, weights_left, some, into),
                });
                (x, weights_left) = (&x[count..], weights);
            }
            Ok(())
        })?;
        Ok(true)
    }
}

#[inline(always)]
fn weigh<R: Lane, const OWN: usize, const PARTS: usize>(
    weighing: &Weighing<'_, R>,
    weights: &[R],
    x: &[R],
    y: &mut [R],
) {
    let (re, im) = (R::of(weighing.factor.re), R::of(weighing.factor.im));
    let sign = R::of(if weighing.conjugate { -1.0 } else { 1.0 });
    let all = y.as_chunks_mut::<PARTS>().0.iter_mut().zip(x.as_chunks::<PARTS>().0);
    let all = all.zip(weights.as_chunks::<OWN>().0);
    let (is_real, add) = (im == R::zero(), weighing.add);
    for ((y, x), weight) in all {
        let mut product = x.map(|part| part * weight[0]);
        if OWN == 2 {
            product[0] -= sign * weight[OWN - 1] * x[PARTS - 1];
            product[PARTS - 1] += sign * weight[OWN - 1] * x[0];
        }
        let mut scaled = product.map(|part| part * re);
        if PARTS == 2 && !is_real {
            scaled[0] -= im * product[PARTS - 1];
            scaled[PARTS - 1] += im * product[0];
        }
        for part in 0..PARTS {
            y[part] = if add { y[part] + scaled[part] } else { scaled[part] };
        }
    }
}

impl<R: Lane> FusedPass<'_, R> {
    #[inline(always)]
    fn block(&self, row: usize, block: usize, sums: &mut [Complex64]) {
        let first = row * self.len + block * VECTOR_BLOCK;
        let (end, strip) =
            ((first + VECTOR_BLOCK).min((row + 1) * self.len), VECTOR_STRIP_BYTES / size_of::<R>());
        sums.fill(Complex64::ZERO);
        for start in (first..end).step_by(strip) {
            let numbers = start..end.min(start + strip);
            for step in self.pass.steps {
                self.step(step, row, numbers.clone());
            }
            for (sum, &[a, b]) in sums.iter_mut().zip(self.pass.dots) {
                // SAFETY: the numbers lie in each vector, and nothing writes to them meanwhile.
                let [x, y] = [a, b].map(|vector| unsafe {
                    std::slice::from_raw_parts(self.starts[vector].add(start), numbers.len())
                });
                *sum += if self.is_complex && a != b {
                    dot::<R, true>(x, y)
                } else {
                    dot::<R, false>(x, y)
                };
            }
        }
    }

    #[inline(always)]
    fn step(&self, Step(target, terms): &Step<'_>, row: usize, numbers: Range<usize>) {
        let (mut operands, mut count) =
            ([(std::ptr::null(), R::zero(), R::zero()); MAX_VECTORS], 0);
        for term in *terms {
            let factor = term.of_row(row);
            operands[count] =
                (self.starts[term.0].cast_const(), R::of(factor.re), R::of(factor.im));
            count += usize::from(factor != Complex64::ZERO);
        }
        let (target, operands) = (self.starts[*target], &operands[..count]);
        let (middle, end) = (numbers.end - numbers.len() % WIDTH, numbers.end);
        // SAFETY: the numbers lie in each vector, belong to this task, and are whole pairs if complex.
        unsafe {
            if self.is_complex && operands.iter().any(|operand| operand.2 != R::zero()) {
                combine::<R, WIDTH, true>(target, operands, numbers.start..middle);
                combine::<R, 2, true>(target, operands, middle..end);
            } else {
                combine::<R, WIDTH, false>(target, operands, numbers.start..middle);
                combine::<R, 1, false>(target, operands, middle..end);
            }
        }
    }
}

/// # Safety
/// The numbers, of which there are a multiple of `W`, must lie in each vector.
#[inline(always)]
unsafe fn combine<R: Lane, const W: usize, const COMPLEX: bool>(
    target: *mut R,
    operands: &[Operand<R>],
    numbers: Range<usize>,
) {
    for at in numbers.step_by(W) {
        let mut sum = [R::zero(); W];
        for &(start, re, im) in operands {
            // SAFETY: by the caller's word.
            let x: [R; W] = unsafe { *start.add(at).cast() };
            for lane in 0..W {
                sum[lane] += re * x[lane];
                if COMPLEX {
                    sum[lane] += if lane % 2 == 0 { -im } else { im } * x[(lane ^ 1) % W];
                }
            }
        }
        // SAFETY: as above.
        unsafe { *target.add(at).cast() = sum };
    }
}

/// `Σ conj(x)·y`, of which the imaginary part only if `COMPLEX`.
#[inline(always)]
fn dot<R: Lane, const COMPLEX: bool>(x: &[R], y: &[R]) -> Complex64 {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<WIDTH>(), y.as_chunks::<WIDTH>());
    let (mut straight, mut crossed) = ([R::zero(); WIDTH], [R::zero(); WIDTH]);
    for (x, y) in x.iter().zip(y) {
        for lane in 0..WIDTH {
            straight[lane] += x[lane] * y[lane];
            if COMPLEX {
                crossed[lane] += x[lane] * y[lane ^ 1];
            }
        }
    }
    // This keeps the compiler from breaking the vectors above into single numbers.
    let (straight, crossed) = std::hint::black_box((straight, crossed));
    let mut sum = Complex64::ZERO;
    for lane in (0..WIDTH).step_by(2) {
        let across = crossed[lane].widen() - crossed[lane + 1].widen();
        sum += Complex64::new(straight[lane].widen() + straight[lane + 1].widen(), across);
    }
    for (lane, x) in x_rest.iter().enumerate() {
        sum.re += (*x * y_rest[lane]).widen();
        if COMPLEX {
            sum.im += (*x * y_rest[lane ^ 1]).widen() * if lane % 2 == 0 { 1.0 } else { -1.0 };
        }
    }
    sum
}
