//! Programs on SIMD lanes, as machine code or interpreted, with one member in each lane.
//!
//! A lowered tape first becomes a [`Routine`]: instructions on blocks of lanes, in which products are fused and
//! truth values are masks. Each value has a slot in a [`Frame`]. The interpreter works on those slots. The machine
//! code is the same instructions with the slots cached in registers, and with several vectors side by side to hide
//! the latency of each. So both give the same bits, and one can take over from the other.
//!
//! Neither calls out. Where a routine needs something, such as a host function, it stores its registers and
//! returns a [`Request`], and is then resumed.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod frame;
mod instruction;
mod interpret;
mod layout;
mod listing;
mod liveness;
mod machine;
mod routine;
mod select;
mod tuning;

pub use frame::{Engine, Frame};
pub use instruction::{Request, Value};
pub use layout::Line;
pub use machine::{InstructionSet, MachineCode};
pub use routine::{Routine, Signature};
pub use select::{Access, Accesses};
