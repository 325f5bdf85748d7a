//! Where things lie in a frame: first words of 64 bits, and then the slots.

use crate::instruction::Cycle;

/// The first member of the present block, times the size of a number.
pub const CURSOR: usize = 0;

/// The same for the end of the run.
pub const END: usize = 1;

/// The instructions that loops may still take before they poll.
pub const FUEL: usize = 2;

/// A frame and its slots start on a cache line.
pub const LINE_BYTES: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub cycles: usize,
    pub rows: usize,
    pub tables: usize,
    pub slots: usize,
    pub number_bytes: usize,
    pub block_bytes: usize,
}

impl Layout {
    /// The word that counts down a loop's trips.
    pub fn counter(&self, cycle: u32) -> usize {
        FUEL + 1 + cycle as usize
    }

    /// The word that each trip of a loop takes an amount from, so that it makes its request once that runs out.
    pub fn timer(&self, number: u32, cycle: &Cycle) -> (usize, u32) {
        match cycle.cap {
            Some(_) => (FUEL, cycle.span[1] - cycle.span[0]),
            None => (self.counter(number), 1),
        }
    }

    /// The word with a row's address.
    pub fn row(&self, row: u32) -> usize {
        FUEL + 1 + self.cycles + row as usize
    }

    /// The word with a table's address.
    pub fn table(&self, table: u16) -> usize {
        self.row(self.rows as u32) + usize::from(table)
    }

    /// The offset of a slot, in bytes.
    pub fn slot(&self, slot: u32) -> usize {
        (8 * (self.row(self.rows as u32) + self.tables)).next_multiple_of(LINE_BYTES)
            + slot as usize * self.block_bytes
    }

    pub fn lanes(&self) -> usize {
        self.block_bytes / self.number_bytes
    }
}

/// A cache line of a frame.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub(crate) [u64; 8]);
