//! Sums of integers, extremes, and where those lie.

use std::ops::Range;

use tercet_core::contracts::Fold;
use tercet_core::{Call, Class, ElementType, Elements, ElementsMut, Result};

use super::words::{self, BLOCK, LAST, adjacent, key, word_of};
use crate::Cpu;
use crate::level::dispatch;
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::tuning::NANOS_A_MOVED_NUMBER;

/// A long axis is cut into segments of about this many elements, which threads share.
const SEGMENT: usize = 1 << 18;

/// A sum, or the best key and the row that has it.
type Partial = [i64; 2];

struct Folding<'a> {
    fold: Fold,
    element: ElementType,
    memory: &'a [u8],
    inner: usize,
}

impl Folding<'_> {
    /// Keys are turned over for a minimum, so that the greatest always wins.
    fn turn(&self) -> i64 {
        -i64::from(matches!(self.fold, Fold::Min | Fold::ArgMin))
    }

    fn merge(&self, first: Partial, second: Partial) -> Partial {
        match self.fold {
            Fold::Sum => [first[0].wrapping_add(second[0]), 0],
            _ if (second[0], first[1]) > (first[0], second[1]) => second,
            _ => first,
        }
    }

    /// Takes the words of one step into as many lanes.
    #[inline(always)]
    fn absorb(&self, words: &[i64], step: i64, best: &mut [i64], steps: &mut [i64]) {
        #[inline(always)]
        fn compare(
            words: &[i64],
            step: i64,
            best: &mut [i64],
            steps: &mut [i64],
            key: impl Fn(i64) -> i64,
        ) {
            for ((best, at), &word) in best.iter_mut().zip(steps).zip(words) {
                let key = key(word);
                *at ^= (*at ^ step) & -i64::from(key > *best);
                *best = key.max(*best);
            }
        }
        let turn = self.turn();
        match (self.fold, self.element.class()) {
            (Fold::Sum, _) => {
                best.iter_mut().zip(words).for_each(|(sum, &word)| *sum = sum.wrapping_add(word))
            }
            (_, Class::Real) => {
                compare(words, step, best, steps, |word| match key(Class::Real, word) {
                    LAST => LAST,
                    key => key ^ turn,
                })
            }
            (_, class) => {
                let flip = key(class, 0) ^ turn;
                compare(words, step, best, steps, |word| word ^ flip);
            }
        }
    }

    /// Folds some rows of the slab from `start` into one result for each of its columns.
    ///
    /// Short rows are taken several at a step, each in lanes of its own, which are merged at the end.
    #[inline(always)]
    fn segment(
        &self,
        start: usize,
        rows: Range<usize>,
        results: &mut [Partial],
        rooms: &mut [[i64; BLOCK]],
    ) {
        let [room, best, steps] = rooms else { unreachable!() };
        let inner = self.inner;
        if self.element == ElementType::Bool
            && inner == 1
            && !matches!(self.fold, Fold::ArgMin | Fold::ArgMax)
        {
            let count = count_true(&self.memory[start..][rows.clone()]);
            let holds = if self.fold == Fold::Min { count == rows.len() } else { count > 0 };
            results[0] = [
                if self.fold == Fold::Sum { count as i64 } else { i64::from(holds) ^ self.turn() },
                0,
            ];
            return;
        }
        // A few vectors of lanes hide the latency of a comparison, and more would only lengthen the merge.
        let together = (BLOCK / inner).min(rows.len() / 16).max(1);
        for (block, results) in results.chunks_mut(BLOCK).enumerate() {
            let columns = results.len();
            let lanes = together * columns;
            best[..lanes].fill(if self.fold == Fold::Sum { 0 } else { i64::MIN });
            steps[..lanes].fill(rows.start as i64);
            for row in rows.clone().step_by(together) {
                let run = adjacent(
                    start + row * inner + block * BLOCK,
                    together.min(rows.end - row) * columns,
                );
                self.absorb(
                    words::read(self.element, self.memory, run, room),
                    row as i64,
                    best,
                    steps,
                );
            }
            for (column, result) in results.iter_mut().enumerate() {
                let lane = |row: usize| {
                    [best[row * columns + column], steps[row * columns + column] + row as i64]
                };
                *result =
                    (1..together).fold(lane(0), |partial, row| self.merge(partial, lane(row)));
            }
        }
    }

    fn finish(&self, [best, row]: Partial) -> i64 {
        match self.fold {
            Fold::Sum => best,
            Fold::Min | Fold::Max => word_of(self.element.class(), best ^ self.turn()),
            Fold::ArgMin | Fold::ArgMax => row,
        }
    }
}

#[inline(always)]
pub fn count_true(mask: &[u8]) -> usize {
    let mut count = 0;
    // A byte can count this many, so the sum stays in narrow lanes.
    for chunk in mask.chunks(128) {
        count += usize::from(
            chunk.iter().fold(0_u8, |count, &value| count.wrapping_add((value != 0).into())),
        );
    }
    count
}

pub fn run(
    cpu: &Cpu,
    call: &Call<'_>,
    fold: Fold,
    source: &Elements<'_>,
    target: ElementsMut<'_>,
) -> Result<()> {
    let [outer, len, inner] = source.extents();
    let folding = Folding { fold, element: source.element, memory: source.bytes()?, inner };
    let rows = (SEGMENT / inner).max(64).min(len);
    let segments = len.div_ceil(rows);
    let mut partials = Scratch::<Partial>::large(outer * segments * inner, [0; 2])?;
    let task = items_in_a_task((rows * inner) as f64 * NANOS_A_MOVED_NUMBER, 1);
    let tasks = partials.chunks_mut(task * inner).enumerate();
    cpu.pool.run(call, source.layout.len() as f64 * NANOS_A_MOVED_NUMBER, tasks, |(index, partials)| {
        let mut rooms = Scratch::new(3, [0; BLOCK]);
        dispatch!(cpu.level.token, _simd => {
            for (piece, results) in (index * task..).zip(partials.chunks_mut(inner)) {
                let first = piece % segments * rows;
                folding.segment(piece / segments * len * inner, first..len.min(first + rows), results, &mut rooms);
            }
        });
        Ok(())
    })?;
    let element = target.element;
    let memory = target.into_bytes()?;
    for (slab, partials) in partials.chunks(segments * inner).enumerate() {
        for column in 0..inner {
            let later = partials[column..].iter().step_by(inner).skip(1);
            let whole = later.fold(partials[column], |first, &second| folding.merge(first, second));
            words::store(
                element,
                memory,
                adjacent(slab * inner + column, 1),
                &[folding.finish(whole)],
            );
        }
    }
    Ok(())
}

pub fn running_sum(
    cpu: &Cpu,
    call: &Call<'_>,
    source: &Elements<'_>,
    target: ElementsMut<'_>,
) -> Result<()> {
    let [_, len, inner] = source.extents();
    let slab = len * inner;
    let task = slab * items_in_a_task(slab as f64 * NANOS_A_MOVED_NUMBER, 1);
    let terms: &[i64] = bytemuck::cast_slice(source.bytes()?);
    let sums: &mut [i64] = bytemuck::cast_slice_mut(target.into_bytes()?);
    let tasks = sums.chunks_mut(task).zip(terms.chunks(task));
    cpu.pool.run(call, terms.len() as f64 * NANOS_A_MOVED_NUMBER, tasks, |(sums, terms)| {
        for (sums, terms) in sums.chunks_mut(slab).zip(terms.chunks(slab)) {
            if inner == 1 {
                let mut total = 0_i64;
                for (sum, &term) in sums.iter_mut().zip(terms) {
                    total = total.wrapping_add(term);
                    *sum = total;
                }
            } else {
                sums[..inner].copy_from_slice(&terms[..inner]);
                (inner..slab).for_each(|at| sums[at] = sums[at - inner].wrapping_add(terms[at]));
            }
        }
        Ok(())
    })
}
