//! From a caller's indices to rows of ascending, distinct columns.

use std::fmt::Display;

use tercet_core::contracts::Pattern;
use tercet_core::{Error, Result, host_zeros};

/// The most rows, columns or entries of a matrix, whose indices have 32 bits.
pub const MAX_EXTENT: usize = u32::MAX as usize - 1;

/// An integer type in which positions are given: any of the built-in ones.
pub trait Index: Copy + TryInto<u32> + Display {}

impl<I: Copy + TryInto<u32> + Display> Index for I {}

/// A pattern, and how its entries follow from the values as they are given.
pub(super) struct Built {
    pub pattern: Pattern,
    /// Row `k` lists the given values that add up to entry `k`, unless that is just the `k`-th.
    pub assembly: Option<Pattern>,
}

pub(super) fn invalid(problem: impl Display) -> Error {
    Error::invalid(format!("sparse matrix: {problem}."))
}

pub(super) fn check_sizes(shape: [usize; 2], entries: usize) -> Result<()> {
    if shape[0].max(shape[1]).max(entries) > MAX_EXTENT {
        return Err(invalid(format!(
            "the shape {shape:?} with {entries} entries passes the limit of {MAX_EXTENT} for each"
        )));
    }
    Ok(())
}

/// Indices of 32 bits, each of which must be below `limit`.
pub(super) fn narrow(name: &str, indices: &[impl Index], limit: usize) -> Result<Vec<u32>> {
    let (mut narrowed, mut largest) = (host_zeros::<u32>(indices.len())?, 0);
    for (slot, &index) in narrowed.iter_mut().zip(indices) {
        *slot = index.try_into().unwrap_or(u32::MAX);
        largest = largest.max(*slot);
    }
    let is_outside = |&index: &u32| index as usize >= limit;
    match is_outside(&largest).then(|| narrowed.iter().position(is_outside)).flatten() {
        Some(at) => Err(invalid(format!(
            "{name} at position {at} is {}, but must be at least 0 and below {limit}",
            indices[at]
        ))),
        None => Ok(narrowed),
    }
}

/// The offsets of `lines` rows or columns that share `entries`.
pub(super) fn offsets(given: &[impl Index], lines: usize, entries: usize) -> Result<Vec<u32>> {
    if given.len() != lines + 1 {
        return Err(invalid(format!("{} offsets are needed, not {}", lines + 1, given.len())));
    }
    let offsets = narrow("the offset", given, entries + 1)?;
    if let Some(at) = offsets.windows(2).position(|pair| pair[0] > pair[1]) {
        let (from, to) = (offsets[at], offsets[at + 1]);
        return Err(invalid(format!(
            "the offsets fall from {from} to {to} at position {}",
            at + 1
        )));
    }
    if (offsets[0], offsets[lines] as usize) != (0, entries) {
        return Err(invalid(format!(
            "the offsets must run from 0 to the {entries} entries, not from {} to {}",
            offsets[0], offsets[lines]
        )));
    }
    Ok(offsets)
}

/// The row of each entry.
pub(super) fn expand(offsets: &[u32]) -> Result<Vec<u32>> {
    let mut rows = host_zeros(offsets[offsets.len() - 1] as usize)?;
    for (row, ends) in offsets.windows(2).enumerate() {
        rows[ends[0] as usize..ends[1] as usize].fill(row as u32);
    }
    Ok(rows)
}

pub(super) fn from_rows(width: usize, offsets: Vec<u32>, columns: Vec<u32>) -> Result<Built> {
    let ascends =
        |ends: &[u32]| columns[ends[0] as usize..ends[1] as usize].is_sorted_by(|a, b| a < b);
    if offsets.windows(2).all(ascends) {
        return Ok(Built { pattern: Pattern::new(width, offsets, columns)?, assembly: None });
    }
    let mut entries = host_zeros(columns.len())?;
    for (source, (entry, &column)) in entries.iter_mut().zip(&columns).enumerate() {
        *entry = u64::from(column) << 32 | source as u64;
    }
    merge(width, offsets, entries)
}

/// The offsets of entries that come row by row.
pub(super) fn offsets_of(height: usize, rows: &[u32]) -> Result<Vec<u32>> {
    let mut offsets = host_zeros::<u32>(height + 1)?;
    rows.iter().zip(1..).for_each(|(&row, end)| offsets[row as usize + 1] = end);
    for row in 1..offsets.len() {
        offsets[row] = offsets[row].max(offsets[row - 1]);
    }
    Ok(offsets)
}

/// A counting sort by row.
pub(super) fn from_pairs(
    [height, width]: [usize; 2],
    rows: &[u32],
    columns: &[u32],
) -> Result<Built> {
    let mut offsets = host_zeros::<u32>(height + 2)?;
    rows.iter().for_each(|&row| offsets[row as usize + 2] += 1);
    for row in 2..offsets.len() {
        offsets[row] += offsets[row - 1];
    }
    let mut entries = host_zeros(rows.len())?;
    for (source, (&row, &column)) in rows.iter().zip(columns).enumerate() {
        let next = &mut offsets[row as usize + 1];
        entries[*next as usize] = u64::from(column) << 32 | source as u64;
        *next += 1;
    }
    offsets.pop();
    merge(width, offsets, entries)
}

/// Sorts each row's entries, which hold a column above a source, and joins those of one column.
fn merge(width: usize, mut offsets: Vec<u32>, mut entries: Vec<u64>) -> Result<Built> {
    let count = entries.len();
    let (mut columns, mut sources) = (host_zeros::<u32>(count)?, host_zeros::<u32>(count)?);
    let (mut firsts, mut kept, mut start) = (host_zeros::<u32>(count + 1)?, 0, 0);
    for offset in &mut offsets[1..] {
        let end = *offset as usize;
        entries[start..end].sort_unstable();
        for at in start..end {
            let column = (entries[at] >> 32) as u32;
            if at == start || column != columns[kept - 1] {
                (columns[kept], firsts[kept]) = (column, at as u32);
                kept += 1;
            }
            sources[at] = entries[at] as u32;
        }
        (*offset, start) = (kept as u32, end);
    }
    firsts[kept] = count as u32;
    columns.truncate(kept);
    firsts.truncate(kept + 1);
    let is_direct = kept == count && sources.is_sorted();
    Ok(Built {
        pattern: Pattern::new(width, offsets, columns)?,
        assembly: (!is_direct).then(|| Pattern::new(count, firsts, sources)).transpose()?,
    })
}
