//! Values that mean nothing for some inputs, such as a table's beyond its ends.
//!
//! NaN alone cannot mark them, since a comparison would swallow it. So each node gets a fault
//! beside its value: 0, or the number of a reason. A fault passes to whatever uses the value, but not
//! through a branch that is not taken.

use std::sync::Arc;

use tercet_core::tape::{Node, Op, Tape};

use crate::graph::{Guards, Term, with_graph};
use crate::{Condition, Expr};

/// Where a function has no value, and why.
#[derive(Debug)]
pub struct Faults {
    /// It takes the function's inputs, and gives 0, or the place of a reason plus 1.
    pub tape: Arc<Tape>,
    /// Each continues a sentence that starts with "the function".
    pub reasons: Vec<String>,
}

/// A fault if one of the two is.
fn either(first: Expr, second: Expr) -> Expr {
    match (first.is_zero(), second.is_zero()) {
        (true, _) => second,
        (_, true) => first,
        _ if first.0 == second.0 => first,
        _ => first.greater(second),
    }
}

/// The value, or NaN where it has a fault. It is a product, so that its derivative is NaN there too.
fn spoiled(value: Expr, fault: Expr) -> Expr {
    value * fault.eq(0.0).select(1.0, f64::NAN)
}

/// Records the fault of each node. `value_of` gives a node's value.
fn spread(guards: &Guards, nodes: &[Node], value_of: impl Fn(u32) -> Expr) -> Vec<Expr> {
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
        faults
            .push(guards.raised.get(&index).map_or(inherited, |&own| either(inherited, Expr(own))));
    }
    faults
}

/// The value, which means nothing where `fails` holds. An output that rests on it is then NaN, and
/// the function's [`Faults`] give the `reason`.
pub fn guarded(value: Expr, fails: Condition, reason: String) -> Expr {
    let number = with_graph(|graph| graph.guards.number(reason));
    let fault = fails.select(number.unwrap_or(0.0), 0.0);
    if fault.is_zero() {
        return value;
    }
    // A node of its own, since the same value may also be used unguarded.
    let held = Expr::node(Op::Hold, &[value]);
    with_graph(|graph| {
        let index = graph.index_of(held.0);
        graph.guards.raised.insert(index, fault.0);
    });
    held
}

/// Spoils the outputs that rest on a guarded value. Returns the fault of them all, and the reasons.
pub(crate) fn apply_guards(outputs: &mut [Expr]) -> Option<(Expr, Vec<String>)> {
    let (guards, nodes, id) = with_graph(|graph| {
        let guards = std::mem::take(&mut graph.guards);
        (!guards.raised.is_empty() && graph.fault.is_none()).then(|| {
            // The limit is on the user's own operations.
            graph.limit = usize::MAX;
            (guards, graph.nodes.clone(), graph.id)
        })
    })??;
    let faults = spread(&guards, &nodes, |index| Expr(Term::Node { graph: id, index }));
    let mut any = Expr::from(0.0);
    for output in outputs {
        if let Term::Node { graph, index } = output.0
            && graph == id
        {
            any = either(any, faults[index as usize]);
            *output = spoiled(*output, faults[index as usize]);
        }
    }
    (!any.is_zero()).then_some((any, guards.reasons))
}
