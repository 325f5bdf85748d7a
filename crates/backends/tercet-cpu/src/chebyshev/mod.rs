//! The Chebyshev recurrence, several steps at a time on a band of levels that stays in cache.
//!
//! A step at a time, both vectors would pass through memory in every step. Instead a wave runs down
//! the levels: level `l` takes its first step, then `l − 1` its second, and so on. The vectors of a
//! block lie side by side, so that an entry of the matrix serves a whole SIMD vector.

mod schedule;
mod step;

use schedule::Schedule;
use step::Stepper;
use tercet_core::contracts::{Chebyshev, Recurrence};
use tercet_core::{Call, Result};

use crate::Cpu;
use crate::pack::Lane;
use crate::scratch::Scratch;
use crate::tuning::{BLOCK_STATE_BYTES, NANOS_AN_ENTRY, SITE_BYTES};

impl<R: Lane> Chebyshev<R> for Cpu {
    fn block_shape(&self, _: &Call<'_>, rows: usize, width: usize) -> Result<[usize; 2]> {
        let bytes =
            (width.min(SITE_BYTES) * size_of::<R>()).next_power_of_two().clamp(16, SITE_BYTES);
        let lanes = bytes / size_of::<R>();
        // A small matrix has too few levels to share among threads, and shares groups instead.
        let groups = (BLOCK_STATE_BYTES / (2 * rows * bytes).max(1)).clamp(1, self.pool.threads());
        Ok([groups.min(width.div_ceil(lanes)), lanes])
    }

    fn advance(
        &self,
        call: &Call<'_>,
        recurrence: Recurrence<'_, R>,
        overlaps: &mut [f64],
    ) -> Result<()> {
        let (matrix, reach, parts) =
            (recurrence.matrix, recurrence.reach, recurrence.values.shape()[1]);
        let (groups, lanes) = (recurrence.vectors[0].shape()[0], recurrence.vectors[0].shape()[2]);
        let rows = reach.last().copied().unwrap_or(0);
        let entries = matrix.pattern().offsets()[rows] as usize;
        let nanos = (groups * (entries + 2 * rows) * parts) as f64 * NANOS_AN_ENTRY;
        let bytes =
            (2 * lanes + 1) * size_of::<R>() + entries * (4 + parts * size_of::<R>()) / rows.max(1);
        let threads = self.pool.threads_for(nanos * reach.len() as f64).div_ceil(groups);
        let schedule = Schedule::new(matrix.levels(), rows, bytes, threads, reach.len());
        let (blocks, size) = (schedule.blocks(), 2 * lanes);
        let mut sums = Scratch::new(schedule.depth() * groups * blocks * size, R::of(0.0));
        let mut stepper = Stepper::new(self.level, recurrence)?;
        overlaps.fill(0.0);
        for (round, overlaps) in overlaps.chunks_mut(schedule.depth() * groups * size).enumerate() {
            let depth = overlaps.len() / (groups * size);
            let shared = stepper.round(round * schedule.depth(), blocks, &mut sums);
            for (phase, count) in schedule.phases().into_iter().enumerate() {
                self.pool.run(call, nanos * depth as f64, 0..groups * count, |task| {
                    schedule.walk(phase, task % count, depth, |step, block, rows| {
                        #[expect(unsafe_code, reason = "tasks share the vectors")]
                        // SAFETY: a schedule visits each step and block once, and never lets a task
                        // write rows that another of the same phase and group reads or writes.
                        unsafe {
                            shared.step(task / count, step, block, rows);
                        }
                        call.poll()
                    })
                })?;
            }
            // The blocks depend on the levels alone, so the bits are the same under any schedule.
            for (totals, sums) in overlaps.chunks_mut(size).zip(sums.chunks((blocks * size).max(1)))
            {
                for block in sums.chunks(size) {
                    totals.iter_mut().zip(block).for_each(|(total, sum)| *total += sum.widen());
                }
            }
        }
        Ok(())
    }
}
