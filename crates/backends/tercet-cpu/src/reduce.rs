//! Reductions and running sums, over blocks of rows whose size depends on the shape alone.

use tercet_core::contracts::{Reduce, Reduction, Scan};
use tercet_core::{Call, Result, View, ViewMut, host_zeros};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::Lane;
use crate::pool::items_in_a_task;
use crate::tuning::NANOS_A_MOVED_NUMBER;

/// Short rows are laid side by side up to this many numbers, which then fill several vectors.
const WIDTH: usize = 64;

/// How many numbers are combined in sequence, before the partial results are combined in turn.
const DEPTH: usize = 128;

/// An array `(outer, len, inner)`, cut along its middle axis.
#[derive(Clone, Copy)]
struct Blocks<'a, R> {
    data: &'a [R],
    len: usize,
    inner: usize,
    /// In a block.
    rows: usize,
    /// For each outer index.
    count: usize,
}

impl<'a, R: Lane> Blocks<'a, R> {
    fn new(data: &'a [R], len: usize, inner: usize) -> Self {
        let rows = (DEPTH * (WIDTH / inner).max(1)).min(len);
        Self { data, len, inner, rows, count: len.div_ceil(rows) }
    }

    fn total(&self) -> usize {
        self.data.len() / (self.len * self.inner) * self.count
    }

    #[inline(always)]
    fn get(&self, index: usize) -> &'a [R] {
        let (outer, first) = if self.count == 1 {
            (index, 0)
        } else {
            (index / self.count, index % self.count * self.rows)
        };
        &self.data[(outer * self.len + first) * self.inner..]
            [..self.rows.min(self.len - first) * self.inner]
    }

    /// Fills the part of the `(blocks, inner)` results that starts at `first`.
    #[inline(always)]
    fn fold(&self, first: usize, mut results: &mut [R], combine: impl Fn(R, R) -> R + Copy) {
        let (mut block, mut column, inner) = (first / self.inner, first % self.inner, self.inner);
        let width = (WIDTH / inner).max(1) * inner;
        while !results.is_empty() {
            let (head, rest) = results.split_at_mut(results.len().min(inner - column));
            let data = self.get(block);
            if inner < width && data.len() >= 2 * width {
                let mut partial = [R::zero(); WIDTH];
                fold_rows(data, width, &mut partial[..width], combine);
                fold_rows(&partial[..width], inner, head, combine);
            } else if inner == 1 {
                head[0] = data[1..].iter().copied().fold(data[0], combine);
            } else {
                fold_rows(&data[column..], inner, head, combine);
            }
            (results, block, column) = (rest, block + 1, 0);
        }
    }
}

#[inline(always)]
fn fold_rows<R: Lane>(data: &[R], pitch: usize, results: &mut [R], combine: impl Fn(R, R) -> R) {
    results.copy_from_slice(&data[..results.len()]);
    for row in data.chunks(pitch).skip(1) {
        for (result, &value) in results.iter_mut().zip(row) {
            *result = combine(*result, value);
        }
    }
}

impl Cpu {
    /// Reduces each block.
    fn fold_blocks<R: Lane>(
        &self,
        call: &Call<'_>,
        reduction: Reduction,
        blocks: Blocks<'_, R>,
        results: &mut [R],
    ) -> Result<()> {
        let granule = if blocks.inner <= WIDTH { blocks.inner } else { 16 * WIDTH };
        let task = items_in_a_task(blocks.rows as f64 * NANOS_A_MOVED_NUMBER, granule);
        let nanos = blocks.data.len() as f64 * NANOS_A_MOVED_NUMBER;
        self.pool.run(call, nanos, results.chunks_mut(task).enumerate(), |(index, results)| {
            dispatch!(self.level.token, _simd => match reduction {
                Reduction::Sum => blocks.fold(index * task, results, |a, b| a + b),
                Reduction::Min => blocks.fold(index * task, results, |a, b| if (b < a) | b.is_nan() { b } else { a }),
                Reduction::Max => blocks.fold(index * task, results, |a, b| if (b > a) | b.is_nan() { b } else { a }),
            });
            Ok(())
        })
    }

    fn reduce_blocks<R: Lane>(
        &self,
        call: &Call<'_>,
        reduction: Reduction,
        blocks: Blocks<'_, R>,
        target: &mut [R],
    ) -> Result<()> {
        if blocks.count == 1 {
            return self.fold_blocks(call, reduction, blocks, target);
        }
        let mut partial = host_zeros(blocks.total() * blocks.inner)?;
        self.fold_blocks(call, reduction, blocks, &mut partial)?;
        self.reduce_blocks(
            call,
            reduction,
            Blocks::new(&partial, blocks.count, blocks.inner),
            target,
        )
    }

    /// Each block's own running sums, plus the running sum of the blocks before it.
    fn scan_blocks<R: Lane>(
        &self,
        call: &Call<'_>,
        blocks: Blocks<'_, R>,
        mut target: &mut [R],
    ) -> Result<()> {
        let (inner, mut carried) = (blocks.inner, Vec::new());
        if blocks.count > 1 {
            let mut sums = host_zeros(blocks.total() * inner)?;
            carried = host_zeros(sums.len())?;
            self.fold_blocks(call, Reduction::Sum, blocks, &mut sums)?;
            self.scan_blocks(call, Blocks::new(&sums, blocks.count, inner), &mut carried)?;
        }
        let task = items_in_a_task((2 * blocks.rows * inner) as f64 * NANOS_A_MOVED_NUMBER, 1);
        let tasks = (0..blocks.total()).step_by(task).map(move |first| {
            let range = first..blocks.total().min(first + task);
            let len: usize = range.clone().map(|block| blocks.get(block).len()).sum();
            (range, target.split_off_mut(..len).unwrap_or_default())
        });
        self.pool.run(call, 2.0 * blocks.data.len() as f64 * NANOS_A_MOVED_NUMBER, tasks, |(range, mut rest)| {
            dispatch!(self.level.token, _simd => {
                for block in range {
                    let (data, sums) = (blocks.get(block), rest.split_off_mut(..blocks.get(block).len()).unwrap_or_default());
                    let before = (block % blocks.count > 0).then(|| &carried[(block - 1) * inner..][..inner]);
                    scan_block(data, inner, before, sums);
                }
            });
            Ok(())
        })
    }
}

#[inline(always)]
fn scan_block<R: Lane>(data: &[R], inner: usize, before: Option<&[R]>, sums: &mut [R]) {
    if inner == 1 {
        // Only one addition in each four waits for the sum so far.
        let (carried, mut total) = (before.map_or(R::zero(), |before| before[0]), R::zero());
        let ((fours, rest), (sum_fours, last_sums)) =
            (data.as_chunks::<4>(), sums.as_chunks_mut::<4>());
        for (&[a, b, c, d], sums) in fours.iter().zip(sum_fours) {
            let own = [a, a + b, a + b + c, a + b + (c + d)];
            *sums = own.map(|own| carried + (total + own));
            total += own[3];
        }
        for (&value, sum) in rest.iter().zip(last_sums) {
            total += value;
            *sum = carried + total;
        }
        return;
    }
    sums[..inner].copy_from_slice(&data[..inner]);
    for start in (inner..data.len()).step_by(inner) {
        let (above, row) = sums[start - inner..start + inner].split_at_mut(inner);
        row.iter_mut()
            .zip(above.iter().zip(&data[start..]))
            .for_each(|(sum, (&above, &value))| *sum = above + value);
    }
    for (row, before) in sums.chunks_mut(inner).zip(before.into_iter().cycle()) {
        row.iter_mut().zip(before).for_each(|(sum, &before)| *sum += before);
    }
}

impl<R: Lane> Reduce<R> for Cpu {
    fn reduce(
        &self,
        call: &Call<'_>,
        reduction: Reduction,
        source: View<'_, R>,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let blocks = Blocks::new(source.as_slice()?, source.shape()[1], source.shape()[2]);
        self.reduce_blocks(call, reduction, blocks, target.into_slice()?)
    }
}

impl<R: Lane> Scan<R> for Cpu {
    fn scan(&self, call: &Call<'_>, source: View<'_, R>, target: ViewMut<'_, R>) -> Result<()> {
        let blocks = Blocks::new(source.as_slice()?, source.shape()[1], source.shape()[2]);
        self.scan_blocks(call, blocks, target.into_slice()?)
    }
}
