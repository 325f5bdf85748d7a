//! Picking, with the target's rows shared among the threads.

use tercet_core::contracts::{Gather, NOTHING};
use tercet_core::{Cache, Call, Result, View, ViewMut};

use crate::Cpu;
use crate::pack::Lane;
use crate::pool::items_in_a_task;
use crate::tuning::NANOS_A_MOVED_NUMBER;

/// A row that is fetched from anywhere costs as much as this many numbers in sequence.
const NUMBERS_A_JUMP: usize = 6;

impl<R: Lane> Gather<R> for Cpu {
    fn gather(
        &self,
        call: &Call<'_>,
        source: View<'_, R>,
        indices: &[usize],
        _: &Cache,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (data, len, inner) = (source.as_slice()?, source.shape()[1], source.shape()[2]);
        let (target, nanos) =
            (target.into_slice()?, (inner + NUMBERS_A_JUMP) as f64 * NANOS_A_MOVED_NUMBER);
        let (task, total) = (items_in_a_task(nanos, 1), (target.len() / inner) as f64 * nanos);
        self.pool.run(
            call,
            total,
            target.chunks_mut(task * inner).enumerate(),
            |(index, mut rest)| {
                let (mut outer, mut picks) =
                    (index * task / indices.len(), &indices[index * task % indices.len()..]);
                while let Some(rows) = rest
                    .split_off_mut(..rest.len().min(picks.len() * inner))
                    .filter(|rows| !rows.is_empty())
                {
                    let slab = &data[outer * len * inner..][..len * inner];
                    match inner {
                        1 => pick::<R, 1>(slab, picks, rows),
                        2 => pick::<R, 2>(slab, picks, rows),
                        _ => {
                            rows.chunks_mut(inner).zip(picks).for_each(|(row, &pick)| match pick {
                                NOTHING => row.fill(R::of(0.0)),
                                _ => row.copy_from_slice(&slab[pick * inner..][..inner]),
                            })
                        }
                    }
                    (outer, picks) = (outer + 1, indices);
                }
                Ok(())
            },
        )
    }
}

fn pick<R: Lane, const INNER: usize>(slab: &[R], picks: &[usize], rows: &mut [R]) {
    let slab = slab.as_chunks::<INNER>().0;
    rows.as_chunks_mut()
        .0
        .iter_mut()
        .zip(picks)
        .for_each(|(row, &pick)| *row = slab.get(pick).copied().unwrap_or([R::of(0.0); INNER]));
}
