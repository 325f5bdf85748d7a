//! Every tuning number of the code generator. They were measured on Zen 3 with AVX2.

/// A value with one use is computed right before it, unless that delays more nodes than this.
pub const MAX_DELAYED: usize = 40;

/// The interpreter works on this many bytes at a time, so a block is a multiple of it.
pub const CHUNK_BYTES: usize = 32;

/// A block where there is no machine code, over which the decoding of an instruction spreads.
pub const INTERPRETED_BLOCK_BYTES: usize = 256;

/// Compiling takes as long as interpreting each instruction this often, and as this many instructions besides.
pub const REPEATS_TO_REPAY_COMPILING: u64 = 100;
pub const INSTRUCTIONS_TO_REPAY_COMPILING: u64 = 10_000;

/// The vectors that are worked on side by side. More spill too many registers.
pub const VECTORS_IN_A_BLOCK: usize = 4;

/// The same on x86 where there is a loop, which lasts as long as its slowest lane and has a state to hold.
pub const VECTORS_IN_A_LOOP: usize = 2;

/// The same on AVX2 where one in so many instructions loads or stores a row. Such code waits for memory.
pub const VECTORS_IN_A_STREAM: usize = 2;
pub const INSTRUCTIONS_FOR_A_MOVE: usize = 5;

/// A constant gets a register if it is read again within this many instructions.
pub const READ_AGAIN_SOON: u32 = 8;

/// Machine code for more instructions than this, counting each vector, would outgrow the second cache.
pub const MAX_INTERLEAVED_INSTRUCTIONS: usize = 40_000;

/// A longer routine is interpreted, since Arm's jumps would not reach across its code.
pub const MAX_COMPILED_INSTRUCTIONS: usize = 1_000_000;

/// A loop returns to its caller after this many instructions, which is about a tenth of a millisecond.
pub const INSTRUCTIONS_BETWEEN_POLLS: u32 = 100_000;

/// A solver's loop offers to regroup its members after this many steps. Moving one costs about three steps.
pub const STEPS_BETWEEN_REGROUPINGS: u32 = 32;
