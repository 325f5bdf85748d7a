//! Sorting, always of plain 64-bit keys, which the standard library sorts without branches.

use tercet_core::contracts::Order;
use tercet_core::{Call, Class, ElementType, Elements, ElementsMut, Result};

use super::words::{self, LAST, adjacent, key, word_of};
use crate::Cpu;
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::tuning::NANOS_A_SORTED_KEY;

/// A longer row is first split at its medians, so that the call can be stopped between the pieces.
const LONGEST_PIECE: usize = 1 << 23;

/// A shorter row does not repay a split for a second thread.
const SHORTEST_PIECE: usize = 1 << 14;

struct Sorting<'a> {
    cpu: &'a Cpu,
    call: &'a Call<'a>,
    element: ElementType,
    /// All bits are set for a descending order, in which keys are turned over.
    turn: i64,
    /// The threads that share one row.
    threads: usize,
}

impl Sorting<'_> {
    fn sort(&self, keys: &mut [i64]) -> Result<()> {
        let longest = keys.len().div_ceil(self.threads).clamp(SHORTEST_PIECE, LONGEST_PIECE);
        if keys.len() <= longest {
            keys.sort_unstable();
            return Ok(());
        }
        let nanos = keys.len() as f64 * NANOS_A_SORTED_KEY;
        let mut pieces = vec![keys];
        while pieces[0].len() > longest {
            self.cpu.pool.run(self.call, nanos, pieces.iter_mut(), |piece| {
                piece.select_nth_unstable(piece.len().div_ceil(2));
                Ok(())
            })?;
            let halves =
                pieces.into_iter().map(|piece| piece.split_at_mut(piece.len().div_ceil(2)));
            pieces = halves.flat_map(|(low, high)| [low, high]).collect();
        }
        self.cpu.pool.run(self.call, nanos, pieces.into_iter(), |piece| {
            piece.sort_unstable();
            Ok(())
        })
    }

    fn key(&self, word: i64) -> i64 {
        key(self.element.class(), word) ^ self.turn
    }

    fn values(&self, row: &[i64], sorted: &mut [i64]) -> Result<()> {
        let class = self.element.class();
        sorted.iter_mut().zip(row).for_each(|(slot, &word)| *slot = self.key(word));
        self.sort(sorted)?;
        // Zeros and NaN differ in bits that their keys lack, so they are copied in their order.
        let shared = [0, LAST].map(|key| key ^ self.turn).map(|key| {
            (
                key,
                sorted.partition_point(|&other| other < key)
                    ..sorted.partition_point(|&other| other <= key),
            )
        });
        sorted.iter_mut().for_each(|slot| *slot = word_of(class, *slot ^ self.turn));
        for (key, places) in shared.into_iter().filter(|_| class == Class::Real) {
            let originals = row.iter().filter(|&&word| self.key(word) == key);
            sorted[places].iter_mut().zip(originals).for_each(|(slot, &word)| *slot = word);
        }
        Ok(())
    }

    /// Sorts the leading bits of each key with its index in one word. Those that tie are then sorted in full.
    fn indices(&self, row: &[i64], sorted: &mut [i64]) -> Result<()> {
        let keys = || row.iter().map(|&word| self.key(word));
        let (least, greatest) = keys().fold((i64::MAX, i64::MIN), |(least, greatest), key| {
            (least.min(key), greatest.max(key))
        });
        let index_bits = row.len().next_power_of_two().trailing_zeros();
        let dropped = (index_bits + 1).saturating_sub(greatest.abs_diff(least).leading_zeros());
        for ((slot, key), index) in sorted.iter_mut().zip(keys()).zip(0..) {
            *slot = (key.abs_diff(least) >> dropped << index_bits) as i64 | index;
        }
        self.sort(sorted)?;
        let index_of = |packed: i64| packed & ((1 << index_bits) - 1);
        if dropped > 0 {
            for ties in sorted
                .chunk_by_mut(|a, b| a >> index_bits == b >> index_bits)
                .filter(|ties| ties.len() > 1)
            {
                ties.sort_unstable_by_key(|&packed| {
                    (self.key(row[index_of(packed) as usize]), packed)
                });
            }
        }
        sorted.iter_mut().for_each(|slot| *slot = index_of(*slot));
        Ok(())
    }
}

pub fn run(
    cpu: &Cpu,
    call: &Call<'_>,
    order: Order,
    source: &Elements<'_>,
    target: ElementsMut<'_>,
) -> Result<()> {
    let [rows, len] = source.extents();
    let is_alone = rows < cpu.pool.threads();
    let threads = if is_alone { cpu.pool.threads() } else { 1 };
    let sorting = Sorting {
        cpu,
        call,
        element: source.element,
        turn: -i64::from(order.is_descending),
        threads,
    };
    let (memory, element) = (source.bytes()?, target.element);
    let nanos = len as f64 * NANOS_A_SORTED_KEY;
    let task = items_in_a_task(nanos, 1);
    let tasks = target.into_bytes()?.chunks_mut(task * len * element.size()).enumerate();
    // The threads share either the rows or the pieces of each.
    let shared_nanos = if is_alone || len > LONGEST_PIECE { 0.0 } else { rows as f64 * nanos };
    cpu.pool.run(call, shared_nanos, tasks, |(index, results)| {
        let room =
            |element: ElementType| Scratch::large(if element.size() == 8 { 0 } else { len }, 0);
        let (mut given, mut found) = (room(source.element)?, room(element)?);
        for (row, result) in (index * task..).zip(results.chunks_mut(len * element.size())) {
            let row = words::read(source.element, memory, adjacent(row * len, len), &mut given);
            let sorted =
                if element.size() == 8 { bytemuck::cast_slice_mut(result) } else { &mut found[..] };
            if order.gives_indices {
                sorting.indices(row, sorted)
            } else {
                sorting.values(row, sorted)
            }?;
            if element.size() != 8 {
                words::store(element, result, adjacent(0, len), &found);
            }
        }
        Ok(())
    })
}
