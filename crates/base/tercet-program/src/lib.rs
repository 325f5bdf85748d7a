//! The language of traced functions: building them, their derivatives, and the elementary functions.
//!
//! Arithmetic on [`Expr`] adds nodes to the graph that its thread is recording, where equal nodes
//! are shared and constants are folded. What the outputs depend on becomes a [`Tape`](tercet_core::tape::Tape). The oracle
//! walks that as it is. The fast backends first [lower](Passes::lowered) the elementary functions to
//! arithmetic, so that each is written once for vectors and devices alike.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod complex;
mod derive;
mod elementary;
mod expr;
mod function;
mod graph;
mod guard;
mod interpolation;
mod passes;
mod recording;
mod table;

pub use complex::ComplexExpr;
pub use derive::Linearised;
pub use elementary::{Precision, TURNS_IN_A_RADIAN, wrap};
pub use expr::{Condition, Expr};
pub use function::{Function, IntoOutputs, MAX_OPERATIONS};
pub use graph::check_recording;
pub use guard::{Faults, guarded};
pub use passes::{Evaluator, Passes, Slots};
pub use recording::{call_host, fail};
pub use table::{Outside, Table};
