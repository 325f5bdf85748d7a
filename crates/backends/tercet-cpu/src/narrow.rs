//! Column indices of 16 bits. A sparse product waits for memory, and with these it reads a sixth less for a real matrix.

use std::sync::Arc;

use tercet_core::contracts::Pattern;
use tercet_core::{Result, host_zeros};

use crate::tuning::MIN_NARROWED_ENTRIES;

/// The rows that count their columns from one base.
pub const BLOCK: usize = 256;

/// The type of a column index.
pub trait Column: Copy + Sync {
    fn get(self) -> usize;
}

impl Column for u16 {
    #[inline(always)]
    fn get(self) -> usize {
        self.into()
    }
}

impl Column for u32 {
    #[inline(always)]
    fn get(self) -> usize {
        self as usize
    }
}

/// A pattern's columns, in those blocks of rows that span few enough. Unsafe code relies on their being the pattern's.
pub struct Narrow {
    bases: Vec<Option<u32>>,
    distances: Vec<u16>,
}

impl Narrow {
    /// It is worked out once for a pattern, and not for a small one.
    pub fn of(pattern: &Pattern) -> Result<Option<Arc<Self>>> {
        let make = || {
            let mut distances = host_zeros::<u16>(pattern.indices().len())?;
            let mut narrow = |first: usize| {
                let entries = pattern.row(first).start
                    ..pattern.row((first + BLOCK).min(pattern.rows()) - 1).end;
                let columns = &pattern.indices()[entries.clone()];
                let high = columns.iter().fold(0, |a, &b| b.max(a));
                let base = columns.iter().fold(high, |a, &b| b.min(a));
                (high - base <= u16::MAX.into()).then(|| {
                    let slots = distances[entries].iter_mut().zip(columns);
                    slots.for_each(|(slot, column)| *slot = (column - base) as u16);
                    base
                })
            };
            let bases = (0..pattern.rows()).step_by(BLOCK).map(&mut narrow).collect();
            Ok(Self { bases, distances })
        };
        let is_large = pattern.indices().len() >= MIN_NARROWED_ENTRIES;
        is_large.then(|| pattern.cache.get((), make)).transpose()
    }

    /// If a row's block is narrow, its base, and the distance from that for each of the pattern's entries there.
    #[inline(always)]
    pub fn around(&self, row: usize) -> Option<(usize, &[u16])> {
        self.bases[row / BLOCK].map(|base| (base as usize, &self.distances[..]))
    }
}
