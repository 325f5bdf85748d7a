//! Tapes on blocks of SIMD lanes.
//!
//! The interpreter has one accumulator of several vectors, which stays in the processor's
//! registers. An instruction combines it with blocks in memory, and only a value that is needed
//! again later is stored. So a chain of arithmetic runs at the speed of the vector units, and the
//! cost of decoding an instruction is hidden behind the work on the one before.

mod compile;
mod execute;
mod instruction;
mod loader;
mod machine;
mod rows;

pub use compile::Code;
pub use loader::{Loader, Target, split_targets};
pub use machine::{IDLE, Machine, Plan};
pub use rows::Rows;
