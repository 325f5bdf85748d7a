//! Values that mean nothing for some inputs, such as a table's beyond its ends.
//!
//! NaN alone cannot mark them, since a comparison would swallow it. So each node gets a fault
//! beside its value: 0, or the number of a reason. A fault passes to whatever uses the value, but not
//! through a branch that is not taken.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Condition, Expr, Node, Op, Tape};

/// Where a function has no value, and why.
#[derive(Debug)]
pub struct Faults {
    /// It takes the function's inputs, and gives 0, or the place of a reason plus 1.
    pub tape: Arc<Tape>,
    /// Each continues a sentence that starts with "the function".
    pub reasons: Vec<String>,
}

/// The guarded nodes of a recording.
#[derive(Default)]
pub(super) struct Guards {
    /// The fault that each raises by itself.
    pub raised: HashMap<u32, Expr>,
    pub reasons: Vec<String>,
}

impl Guards {
    /// The number that stands for a reason in a fault.
    pub fn number(&mut self, reason: String) -> f64 {
        let place = self.reasons.iter().position(|known| *known == reason).unwrap_or_else(|| {
            self.reasons.push(reason);
            self.reasons.len() - 1
        });
        place as f64 + 1.0
    }

    /// Records the fault of each node. `value_of` gives a node's value.
    pub fn spread(&self, nodes: &[Node], value_of: impl Fn(u32) -> Expr) -> Vec<Expr> {
        let mut faults: Vec<Expr> = Vec::with_capacity(nodes.len());
        for (index, node) in (0..).zip(nodes) {
            let fault = |arg: usize| faults[node.args[arg] as usize];
            let holds = |arg: usize| Condition::assume(value_of(node.args[arg]));
            let is_mask = |arg: usize| nodes[node.args[arg] as usize].op.is_condition();
            let any = (0..node.args.len()).map(fault).fold(0.0.into(), either);
            // An operand that settles the result by itself excuses the other.
            let unless = |settles: &dyn Fn(usize) -> Condition| {
                let excuses = |arg: usize| settles(arg) & fault(arg).eq(0.0);
                (excuses(0) | excuses(1)).select(0.0, any)
            };
            let inherited = match node.op {
                _ if any.is_zero() => any,
                Op::Select if fault(1).is_zero() && fault(2).is_zero() => fault(0),
                Op::Select => either(fault(0), holds(0).select(fault(1), fault(2))),
                Op::Or => unless(&holds),
                Op::And => unless(&|arg| !holds(arg)),
                Op::Mul if is_mask(0) || is_mask(1) => {
                    unless(&|arg| Condition::from(is_mask(arg)) & !holds(arg))
                }
                _ => any,
            };
            faults.push(self.raised.get(&index).map_or(inherited, |&own| either(inherited, own)));
        }
        faults
    }
}

/// A fault if one of the two is.
pub(super) fn either(first: Expr, second: Expr) -> Expr {
    match (first.is_zero(), second.is_zero()) {
        (true, _) => second,
        (_, true) => first,
        _ if first.0 == second.0 => first,
        _ => first.greater(second),
    }
}

/// The value, or NaN where it has a fault. It is a product, so that its derivative is NaN there too.
pub(super) fn spoiled(value: Expr, fault: Expr) -> Expr {
    value * fault.eq(0.0).select(1.0, f64::NAN)
}
