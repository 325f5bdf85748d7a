//! The language of traced functions: building them, their derivatives and bounds, and the elementary and special functions.
//!
//! Arithmetic on [`Expr`] adds nodes to the graph that its thread is recording, where equal nodes
//! are shared and constants are folded. What the outputs depend on becomes a [`Tape`](tercet_core::tape::Tape), in
//! which each loop holds a tape of its own. The oracle walks that as it is. The fast backends first
//! [lower](Passes::lowered) the elementary functions to arithmetic, so that each is written once for vectors and
//! devices alike, and then find the [`Regions`] that only one side of a branch needs.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod arrays;
mod bounds;
mod complex;
mod control;
mod derive;
mod elementary;
mod expr;
mod function;
mod graph;
mod guard;
mod integer;
mod interpolation;
mod join;
mod jumps;
mod looping;
mod passes;
mod recording;
mod regions;
mod replay;
pub mod sampling;
pub mod special;
mod spline;
mod table;
mod underflow;

pub use arrays::{LocalArray, SharedArray, position};
pub use bounds::{Enclosure, Interval, Sampling, Survey};
pub use complex::ComplexExpr;
pub use control::{Carried, DEFAULT_MAX_STEPS, fori_loop, while_loop, while_loop_up_to};
pub use derive::Linearised;
pub use elementary::{Precision, TURNS_IN_A_RADIAN, wrap};
pub use expr::{Condition, Expr};
pub use function::{Function, IntoOutputs, MAX_OPERATIONS};
pub use graph::{Reason, check_recording, recorded_nodes};
pub use guard::{Faults, guarded};
pub use integer::Int;
pub use join::join;
pub use jumps::jumps;
pub use looping::repeat;
pub use passes::{Evaluator, Passes};
pub use recording::{call_host, fail};
pub use regions::{Regions, Statement};
pub use replay::Slots;
pub use table::{Interpolation, Outside, Table};
pub use underflow::underflowed_signs;
