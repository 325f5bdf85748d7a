//! A tape's instructions for one way to call it, and their machine code once that pays.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use tercet_core::tape::{Op, Tape};
use tercet_core::{Error, ErrorKind, Result};
use tercet_program::{Evaluator, Passes, Precision};

use crate::instruction::{Action, Instruction};
use crate::layout::{LINE_BYTES, Layout};
use crate::listing::Listing;
use crate::liveness::assign_slots;
use crate::machine::{Executable, InstructionSet, MachineCode, Target, assemble};
use crate::select::{Access, Accesses, select};
use crate::tuning::*;

/// Everything besides the tape that a routine is made for.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// That of each input, and then of each output.
    pub accesses: Accesses,
    /// That of the numbers.
    pub precision: Precision,
    /// Without one the routine is interpreted, and products are not fused.
    pub instructions: Option<InstructionSet>,
    /// Whether there are so few members that a block should be as short as it can be.
    pub is_narrow: bool,
}

/// Instructions, ready to run in a [`Frame`](crate::Frame).
pub struct Routine {
    pub(crate) listing: Listing,
    pub(crate) slots: Vec<u32>,
    pub(crate) layout: Layout,
    /// The instructions with the offsets of the slots in place of the values.
    pub(crate) resolved: Vec<Instruction>,
    /// The place of the instruction that follows each request.
    pub(crate) resumptions: Vec<u32>,
    instructions: Option<InstructionSet>,
    /// The instructions that have been interpreted so far.
    spent: AtomicU64,
    is_claimed: AtomicBool,
    executable: OnceLock<Executable>,
}

/// The vectors that are worked on side by side, to cover the latency of each.
fn side_by_side(listing: &Listing, set: InstructionSet) -> usize {
    let is_move = |own: &&Instruction| matches!(own.action, Action::Load(_) | Action::Store(_));
    let moves = listing.instructions.iter().filter(is_move).count();
    let wanted = match set {
        InstructionSet::Avx2 if moves * INSTRUCTIONS_FOR_A_MOVE >= listing.instructions.len() => {
            VECTORS_IN_A_STREAM
        }
        InstructionSet::Avx2 | InstructionSet::Avx512 if !listing.cycles.is_empty() => {
            VECTORS_IN_A_LOOP
        }
        _ => VECTORS_IN_A_BLOCK,
    };
    1 << wanted.min(MAX_INTERLEAVED_INSTRUCTIONS / listing.instructions.len()).max(1).ilog2()
}

impl Routine {
    /// The routine of a tape, which keeps it.
    pub fn of(tape: &Tape, signature: Signature) -> Result<Arc<Self>> {
        tape.derived().get_with(signature, |signature| Self::new(tape, signature))
    }

    fn new(tape: &Tape, signature: &Signature) -> Result<Self> {
        let &Signature { ref accesses, precision, instructions, is_narrow } = signature;
        let lowered = tape
            .derived()
            .get((Evaluator::Vector, precision), || tape.lowered(Evaluator::Vector, precision))?;
        let last_table = std::cell::Cell::new(None);
        lowered.find(&|op| {
            if let Op::Lookup(slot) = op {
                last_table.set(last_table.get().max(Some(slot as usize)));
            }
            None::<()>
        });
        let tables = last_table.get().map_or(0, |last| last + 1);
        if tables > usize::from(u16::MAX) {
            return Err(Error::new(
                ErrorKind::Refused,
                "trace: the function reads more than 65535 tables.",
            ));
        }
        let mut listing = select(&lowered, accesses, precision, instructions.is_some());
        let (slots, count) = assign_slots(&mut listing);
        let instructions_if_compiled = instructions.filter(|_| Executable::is_allowed());
        let block_bytes = match instructions_if_compiled {
            Some(set) => {
                set.vector_bytes() * if is_narrow { 1 } else { side_by_side(&listing, set) }
            }
            None if is_narrow => CHUNK_BYTES,
            None => INTERPRETED_BLOCK_BYTES,
        };
        let row = |access: &Access| match *access {
            Access::Uniform => 0,
            Access::Single(row) | Access::Pair(row, _) => row as usize + 1,
        };
        let layout = Layout {
            cycles: listing.cycles.len(),
            rows: accesses.iter().map(row).max().unwrap_or(0),
            tables,
            slots: count as usize,
            number_bytes: precision.either(4, 8),
            block_bytes: block_bytes.next_multiple_of(CHUNK_BYTES),
        };
        let offset =
            |value: u32| slots.get(value as usize).map_or(0, |&slot| layout.slot(slot) as u32);
        let resolve = |own: &Instruction| Instruction {
            result: offset(own.result),
            operands: own.operands.map(offset),
            ..*own
        };
        let mut resumptions = vec![0; listing.requests.len()];
        for (place, instruction) in (0..).zip(&listing.instructions) {
            match instruction.action {
                Action::Ask(request) => resumptions[request as usize] = place + 1,
                Action::Enter(cycle) => {
                    resumptions[listing.cycles[cycle as usize].request as usize] = place + 1
                }
                _ => {}
            }
        }
        Ok(Self {
            resolved: listing.instructions.iter().map(resolve).collect(),
            resumptions,
            listing,
            slots,
            layout,
            instructions,
            spent: AtomicU64::new(0),
            is_claimed: AtomicBool::new(instructions_if_compiled.is_none()),
            executable: OnceLock::new(),
        })
    }

    /// The lanes in a block.
    pub fn lanes(&self) -> usize {
        self.layout.lanes()
    }

    /// The number of instructions.
    pub fn size(&self) -> usize {
        self.listing.instructions.len()
    }

    /// The [`Line`](crate::Line)s that a frame takes.
    pub fn frame_lines(&self) -> usize {
        self.layout.slot(self.layout.slots as u32).div_ceil(LINE_BYTES)
    }

    /// Whether its products are fused, which the processor can then do.
    pub(crate) fn fuses(&self) -> bool {
        self.instructions.is_some()
    }

    /// Its machine code, which need not be for this processor.
    pub fn machine_code(&self) -> Result<MachineCode> {
        let set = self.instructions.filter(|_| self.size() <= MAX_COMPILED_INSTRUCTIONS);
        let set = set.ok_or_else(|| Error::invalid("the routine is only interpreted."))?;
        assemble(Target { set, listing: &self.listing, slots: &self.slots, layout: self.layout })
    }

    /// Counts instructions as interpreted, or as about to be, and compiles once that would have cost less.
    ///
    /// One thread compiles while the others go on interpreting, so there is no lock for a `fork` to copy.
    pub fn spend(&self, instructions: u64) {
        if self.is_claimed.load(Relaxed) {
            return;
        }
        let spent = self.spent.fetch_add(instructions, Relaxed).saturating_add(instructions);
        let price =
            INSTRUCTIONS_TO_REPAY_COMPILING + REPEATS_TO_REPAY_COMPILING * self.size() as u64;
        if spent >= price
            && !self.is_claimed.swap(true, Relaxed)
            && self.instructions.is_some_and(InstructionSet::is_available)
            && let Some(executable) = self.machine_code().ok().and_then(Executable::new)
        {
            let _ = self.executable.set(executable);
        }
    }

    /// Whether it runs as machine code by now.
    pub fn is_compiled(&self) -> bool {
        self.executable.get().is_some()
    }

    pub(crate) fn executable(&self) -> Option<&Executable> {
        self.executable.get()
    }
}
