//! Picking and putting by index, and the indices of a mask.

use tercet_core::{Call, Elements, ElementsMut, Result};

use super::fold::count_true;
use crate::Cpu;
use crate::level::dispatch;
use crate::pool::items_in_a_task;
use crate::tuning::NANOS_A_MOVED_NUMBER;

/// A row that is fetched from anywhere costs as much as this many bytes in sequence.
const BYTES_A_JUMP: usize = 48;

fn nanos_a_row(width: usize) -> f64 {
    (width + BYTES_A_JUMP) as f64 / 8.0 * NANOS_A_MOVED_NUMBER
}

/// Copies rows of `width` bytes, each from the first of a pair of places to the second.
fn copy_rows(
    width: usize,
    from: &[u8],
    to: &mut [u8],
    pairs: impl Iterator<Item = (usize, usize)>,
) {
    fn narrow<const WIDTH: usize>(
        from: &[u8],
        to: &mut [u8],
        pairs: impl Iterator<Item = (usize, usize)>,
    ) {
        let (from, to) = (from.as_chunks::<WIDTH>().0, to.as_chunks_mut::<WIDTH>().0);
        pairs.for_each(|(source, target)| to[target] = from[source]);
    }
    match width {
        1 => narrow::<1>(from, to, pairs),
        2 => narrow::<2>(from, to, pairs),
        4 => narrow::<4>(from, to, pairs),
        8 => narrow::<8>(from, to, pairs),
        16 => narrow::<16>(from, to, pairs),
        _ => pairs.for_each(|(source, target)| {
            to[target * width..][..width].copy_from_slice(&from[source * width..][..width])
        }),
    }
}

pub fn pick(
    cpu: &Cpu,
    call: &Call<'_>,
    source: &Elements<'_>,
    indices: &[i64],
    target: ElementsMut<'_>,
) -> Result<()> {
    let [outer, len, inner] = source.extents();
    let width = inner * source.element.size();
    let (from, count) = (source.bytes()?, indices.len());
    let task = items_in_a_task(nanos_a_row(width), 1);
    let tasks = target.into_bytes()?.chunks_mut(task * width).enumerate();
    cpu.pool.run(call, (outer * count) as f64 * nanos_a_row(width), tasks, |(index, mut rest)| {
        let mut row = index * task;
        while !rest.is_empty() {
            let picks = &indices[row % count..];
            let picks = &picks[..picks.len().min(rest.len() / width)];
            let (to, later) = rest.split_at_mut(picks.len() * width);
            let slab = &from[row / count * len * width..][..len * width];
            copy_rows(width, slab, to, picks.iter().map(|&pick| pick as usize).zip(0..));
            (row, rest) = (row + picks.len(), later);
        }
        Ok(())
    })
}

pub fn put(
    cpu: &Cpu,
    call: &Call<'_>,
    source: &Elements<'_>,
    indices: &[i64],
    target: ElementsMut<'_>,
) -> Result<()> {
    let [outer, len, inner] = target.extents();
    let width = inner * source.element.size();
    let nanos = indices.len() as f64 * nanos_a_row(width);
    let task = items_in_a_task(nanos, 1);
    let given = indices.len() * width;
    let tasks = target
        .into_bytes()?
        .chunks_mut(task * len * width)
        .zip(source.bytes()?.chunks(task * given));
    cpu.pool.run(call, outer as f64 * nanos, tasks, |(to, from)| {
        for (to, from) in to.chunks_mut(len * width).zip(from.chunks(given)) {
            copy_rows(width, from, to, indices.iter().map(|&index| index as usize).enumerate());
        }
        Ok(())
    })
}

pub fn nonzero(cpu: &Cpu, call: &Call<'_>, mask: &[u8], mut target: &mut [i64]) -> Result<()> {
    let task = items_in_a_task(NANOS_A_MOVED_NUMBER, 1);
    let tasks = mask.chunks(task).enumerate().map(|(index, mask)| {
        let count = dispatch!(cpu.level.token, _simd => count_true(mask));
        (index * task, mask, target.split_off_mut(..count).unwrap_or_default())
    });
    cpu.pool.run(call, mask.len() as f64 * NANOS_A_MOVED_NUMBER, tasks, |(first, mask, found)| {
        // Every index is written, and the next overwrites one that does not count. So nothing branches on the mask.
        let mut count = 0;
        for (index, &holds) in (first as i64..).zip(mask) {
            let Some(slot) = found.get_mut(count) else { break };
            *slot = index;
            count += usize::from(holds != 0);
        }
        Ok(())
    })
}
