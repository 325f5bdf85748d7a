//! Recording a loop. Its body is recorded like anything else, and what depends on its state is then cut out.
//!
//! So work that is the same in every trip stays outside the loop.

use std::collections::HashMap;
use std::sync::Arc;

use tercet_core::tape::{Loop, Node, Op, Tape};
use tercet_core::{Error, ErrorKind};

use crate::graph::{Graph, Term, commutes, place_of, with_graph};
use crate::{Condition, Expr, fail};

/// Loops within loops, those of the special functions and the solvers included.
const MAX_DEPTH: usize = 12;

/// The loop from the state `first`, whose `body` gives the condition and the next state.
///
/// Returns the last state, and whether the cap ended the loop. Without a cap it must end by itself.
pub fn repeat(
    first: &[Expr],
    cap: Option<u32>,
    body: impl FnOnce(&[Expr]) -> (Condition, Vec<Expr>),
) -> (Vec<Expr>, Condition) {
    let skipped = || (first.to_vec(), false.into());
    let Some(scope) = with_graph(open_scope).flatten() else {
        let message = format!("trace: loops lie more than {MAX_DEPTH} deep within each other.");
        fail(Error::new(ErrorKind::Refused, message));
        return skipped();
    };
    let parts = 0..first.len() as u32;
    let state: Vec<_> =
        parts.clone().map(|part| Expr::node(Op::State { scope, part }, &[])).collect();
    let (goes_on, next) = body(&state);
    if next.len() != first.len() {
        let [first, next] = [first.len(), next.len()];
        fail(Error::invalid(format!(
            "trace: a loop's state has {first} numbers, but its body gives {next}."
        )));
    }
    let outputs = [&[goes_on.into()], &next[..]].concat();
    let closed = with_graph(|graph| close_scope(graph, &outputs, cap)).flatten();
    let Some((index, captured)) = closed.filter(|_| !outputs[0].is_zero()) else {
        return skipped();
    };
    let operands: Vec<_> = first.iter().copied().chain(captured.into_iter().map(Expr)).collect();
    let whole = Expr::node(Op::Loop(index), &operands);
    let result = |part: u32| Expr::node(Op::Returned(part), &[whole]);
    (parts.clone().map(result).collect(), Condition::assume(result(parts.end)))
}

fn open_scope(graph: &mut Graph) -> Option<u32> {
    (graph.open_scopes.len() < MAX_DEPTH).then(|| {
        graph.scopes_so_far += 1;
        graph.open_scopes.push(graph.scopes_so_far);
        graph.scopes_so_far
    })
}

/// Ends the innermost loop. Returns its place among the graph's loops, and the values that it captures.
fn close_scope(graph: &mut Graph, outputs: &[Expr], cap: Option<u32>) -> Option<(u32, Vec<Term>)> {
    let outputs: Vec<_> = outputs.iter().map(|output| graph.index_of(output.0)).collect();
    let scope = graph.open_scopes.pop().filter(|_| graph.fault.is_none())?;
    let is_inside = |index: u32| graph.scopes[index as usize] == scope;
    // Each node gets its place in the body when it is first needed, so equal bodies give equal tapes.
    let mut places = HashMap::new();
    let mut nodes = Vec::new();
    let mut captured = Vec::new();
    let states = outputs.len() - 1;
    let mut place = |index: u32, nodes: &mut Vec<Node>, own: Option<Node>| {
        *places.entry(index).or_insert_with(|| {
            let leaf = |op| Node { op, args: Default::default() };
            nodes.push(own.unwrap_or_else(|| match graph.nodes[index as usize].op {
                constant @ Op::Constant(_) => leaf(constant),
                _ => {
                    captured.push(graph.term(index));
                    leaf(Op::Input((states + captured.len() - 1) as u32))
                }
            }));
            nodes.len() as u32 - 1
        })
    };
    for index in reached(graph, &outputs, &is_inside) {
        let Node { op, args } = &graph.nodes[index as usize];
        let op = if let Op::State { part, .. } = op { Op::Input(*part) } else { *op };
        // Whether an operand from outside is older than one from inside depends on what was recorded before.
        let mut args = args.clone();
        if commutes(op) {
            args.sort_by_key(|&arg| is_inside(arg));
        }
        let args = args.iter().map(|&arg| place(arg, &mut nodes, None)).collect();
        place(index, &mut nodes, Some(Node { op, args }));
    }
    let outputs = outputs.iter().map(|&output| place(output, &mut nodes, None)).collect();
    let body = Tape::pruned(states + captured.len(), nodes, outputs, &graph.loops);
    Some((place_of(&mut graph.loops, Arc::new(Loop { body, cap }), PartialEq::eq), captured))
}

/// The nodes inside a loop that its outputs need, in order.
fn reached(graph: &Graph, outputs: &[u32], is_inside: &impl Fn(u32) -> bool) -> Vec<u32> {
    // A node's operands come before it, so the greatest that is waiting has no user left.
    let mut waiting: std::collections::BinaryHeap<_> = outputs.iter().copied().collect();
    let mut found = Vec::new();
    while let Some(index) = waiting.pop() {
        if is_inside(index) && found.last() != Some(&index) {
            found.push(index);
            waiting.extend(graph.nodes[index as usize].args.iter().copied());
        }
    }
    found.reverse();
    found
}
