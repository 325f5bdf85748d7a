//! What the register allocator asks of an instruction set.

use asmkit::Label;

use crate::instruction::Operation;

/// The number of a vector register.
pub type Register = u8;

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    /// At this offset in the frame.
    Frame(usize),
}

/// One vector of the present block of a row.
#[derive(Clone, Copy)]
pub struct InRow {
    /// The word of the frame with the row's address.
    pub word: usize,
    pub vector: usize,
    /// For a row of pairs. An assembler chooses which numbers a half holds, to suit its shuffles.
    pub half: Option<u8>,
}

/// An instruction set. Words are those of the frame, whose address and cursor stay in registers.
pub trait Assembler {
    /// The vector registers that may be allocated. It keeps any others to itself.
    fn registers(&self) -> usize;

    /// Whether an operand may be in the frame, if no other is.
    fn reads_memory(&self, operation: Operation, operand: usize) -> bool;

    /// The result may share a register with any operand.
    fn compute(&mut self, operation: Operation, result: Register, operands: &[Place]);

    /// `spare` differs from the other two, and may be overwritten.
    fn gather(&mut self, result: Register, table_word: usize, index: Register, spare: Register);

    /// From one place to another, of which one at least is a register.
    fn copy(&mut self, to: Place, from: Place);

    /// A register of its own, which `copy` leaves alone.
    fn scratch(&self) -> Register;

    fn load(&mut self, to: Register, from: InRow);

    fn store(&mut self, to: InRow, from: Register);

    /// Jumps if whether any of the masks holds anywhere is `holds`.
    fn jump_on_masks(&mut self, masks: &[Place], holds: bool, to: Label);

    fn set_word(&mut self, word: usize, value: u32);

    /// Takes an amount from a word, and jumps if that leaves less than 0.
    fn count_down(&mut self, word: usize, amount: u32, to: Label);

    /// Advances the cursor, and jumps unless it has reached the end.
    fn advance(&mut self, bytes: usize, to: Label);

    fn jump(&mut self, to: Label);

    fn label(&mut self) -> Label;

    fn bind(&mut self, label: Label);

    /// Starts an entry.
    fn enter(&mut self) -> Label;

    /// Stores the cursor, and returns the number of an entry to the caller.
    fn leave(&mut self, entry: u32);
}
