//! Users' functions as tapes.
//!
//! Arithmetic on [`Expr`] adds nodes to the graph that its thread is recording, where equal nodes
//! are shared and constants are folded. What the outputs depend on becomes a [`Tape`]. The oracle
//! walks that as it is. The fast backends first [lower](Tape::lowered) the elementary functions to
//! arithmetic, so that each is written once for vectors and devices alike.

mod complex;
mod derive;
mod elementary;
mod expr;
mod function;
mod graph;
mod guard;
mod op;
mod table;
mod tape;

pub use complex::ComplexExpr;
pub use derive::Linearised;
pub use elementary::{Precision, TURNS_IN_A_RADIAN, wrap};
pub use expr::{Condition, Expr};
pub use function::{Function, Host, IntoOutputs, MAX_OPERATIONS};
pub use graph::{call_host, check_recording, fail, guarded};
pub use guard::Faults;
pub use op::{Elementary, Op};
pub use table::{Outside, Table};
pub use tape::{Evaluator, Node, Slots, Tape};
