//! The graph that a thread is recording.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::expr::Term;
use super::guard::{self, Faults, Guards};
use super::{Condition, Expr, Host, Node, Op, Table, Tape};
use crate::{Error, ErrorKind, Result};

thread_local! {
    /// The innermost recording is the last.
    static GRAPHS: RefCell<Vec<Graph>> = const { RefCell::new(Vec::new()) };
}

/// Nodes are a few small integers, which a multiplication mixes well enough.
#[derive(Default)]
pub(super) struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            self.write_u64(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word ^ 0x5555) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Default)]
struct Graph {
    id: u32,
    limit: usize,
    nodes: Vec<Node>,
    known: HashMap<Node, u32, BuildHasherDefault<Mixer>>,
    tables: Vec<Table>,
    hosts: Vec<Arc<dyn Host>>,
    guards: Guards,
    /// Operators cannot return errors, so the first one waits here.
    fault: Option<Error>,
}

/// A finished recording, with what its slots refer to.
pub(super) struct Recording {
    pub tape: Tape,
    pub tables: Vec<Table>,
    pub hosts: Vec<Arc<dyn Host>>,
    pub faults: Option<Faults>,
}

fn stray_value() -> Error {
    Error::invalid(
        "trace: a traced value was kept from another call, or used on another thread. It has a meaning only inside the function that received it.",
    )
}

impl Graph {
    fn intern(&mut self, node: Node) -> u32 {
        if self.nodes.len() >= self.limit && self.fault.is_none() {
            let message = format!(
                "trace: the function takes more than {} operations. Shorten its loops, or pass it as a host function.",
                self.limit
            );
            self.fault = Some(Error::new(ErrorKind::Refused, message));
        }
        if self.fault.is_some() {
            return 0;
        }
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() as u32 - 1
        })
    }

    fn index_of(&mut self, value: Expr) -> u32 {
        match value.0 {
            Term::Constant(value) => {
                self.intern(Node { op: Op::Constant(value.to_bits()), args: Default::default() })
            }
            Term::Node { graph, index } if graph == self.id => index,
            Term::Node { .. } => {
                self.fault.get_or_insert_with(stray_value);
                0
            }
        }
    }

    fn add(&mut self, op: Op, operands: &[Expr]) -> Expr {
        let args = operands.iter().map(|&operand| self.index_of(operand)).collect();
        let mut node = Node { op, args };
        if matches!(op, Op::Add | Op::Mul | Op::Equal | Op::And | Op::Or) {
            node.args.sort_unstable();
        }
        Expr(Term::Node { graph: self.id, index: self.intern(node) })
    }
}

fn with_graph<O>(work: impl FnOnce(&mut Graph) -> O) -> Option<O> {
    GRAPHS.with_borrow_mut(|graphs| graphs.last_mut().map(work))
}

/// Adds a node. Outside any recording the value belongs to no graph.
pub(super) fn add(op: Op, operands: &[Expr]) -> Expr {
    with_graph(|graph| graph.add(op, operands)).unwrap_or(Expr(Term::Node { graph: 0, index: 0 }))
}

/// The operand of `value`, if that is the result of the unary `op`.
pub(super) fn operand_of(op: Op, value: Expr) -> Option<Expr> {
    let Term::Node { graph: id, index } = value.0 else { return None };
    with_graph(|graph| {
        let node =
            graph.nodes.get(index as usize).filter(|node| graph.id == id && node.op == op)?;
        Some(Expr(Term::Node { graph: id, index: node.args[0] }))
    })?
}

pub(super) fn table_slot(table: &Table) -> u32 {
    let slot = with_graph(|graph| {
        graph.tables.iter().position(|known| known.is(table)).unwrap_or_else(|| {
            graph.tables.push(table.clone());
            graph.tables.len() - 1
        })
    });
    slot.unwrap_or(0) as u32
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
    let held = add(Op::Hold, &[value]);
    with_graph(|graph| {
        let index = graph.index_of(held);
        graph.guards.raised.insert(index, fault);
    });
    held
}

/// Spoils the outputs that rest on a guarded value. Returns the fault of them all, and the reasons.
fn apply_guards(outputs: &mut [Expr]) -> Option<(Expr, Vec<String>)> {
    let (guards, nodes, id) = with_graph(|graph| {
        let guards = std::mem::take(&mut graph.guards);
        (!guards.raised.is_empty() && graph.fault.is_none()).then(|| {
            // The limit is on the user's own operations.
            graph.limit = usize::MAX;
            (guards, graph.nodes.clone(), graph.id)
        })
    })??;
    let faults = guards.spread(&nodes, |index| Expr(Term::Node { graph: id, index }));
    let mut any = Expr::from(0.0);
    for output in outputs {
        if let Term::Node { graph, index } = output.0
            && graph == id
        {
            any = guard::either(any, faults[index as usize]);
            *output = guard::spoiled(*output, faults[index as usize]);
        }
    }
    (!any.is_zero()).then_some((any, guards.reasons))
}

/// Makes the present recording end with an error, and returns a value to go on with.
pub fn fail(error: Error) -> Expr {
    with_graph(|graph| graph.fault = graph.fault.take().or(Some(error)));
    f64::NAN.into()
}

/// The error that the present recording will end with, if it has met one.
pub fn check_recording() -> Result<()> {
    with_graph(|graph| graph.fault.clone().map_or(Ok(()), Err)).unwrap_or(Err(stray_value()))
}

/// Records a call of a host function.
pub fn call_host(host: Arc<dyn Host>, inputs: &[Expr], outputs: usize) -> Vec<Expr> {
    let slot = with_graph(|graph| {
        graph.hosts.push(host);
        graph.hosts.len() - 1
    });
    call_slot(slot.unwrap_or(0), inputs, outputs)
}

pub(super) fn call_slot(slot: usize, inputs: &[Expr], outputs: usize) -> Vec<Expr> {
    let call = add(Op::Host { slot: slot as u32, outputs: outputs as u32 }, inputs);
    (0..outputs as u32).map(|output| add(Op::Returned(output), &[call])).collect()
}

/// Ends a recording even if the user's closure panics.
struct Open;

impl Drop for Open {
    fn drop(&mut self) {
        // Dropped outside the borrow, since a host function's owner may run any code.
        drop(GRAPHS.with_borrow_mut(Vec::pop));
    }
}

/// Records what `body` computes from `inputs` values, in at most `limit` nodes.
pub(super) fn record(
    inputs: usize,
    limit: usize,
    body: impl FnOnce(&[Expr]) -> Result<Vec<Expr>>,
) -> Result<Recording> {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let graph = Graph { id: NEXT.fetch_add(1, Relaxed), limit, ..Graph::default() };
    GRAPHS.with_borrow_mut(|graphs| graphs.push(graph));
    let _open = Open;
    let given: Vec<_> = (0..inputs.min(limit + 1)).map(Expr::input).collect();
    check_recording()?;
    let mut outputs = body(&given)?;
    let guarded = apply_guards(&mut outputs);
    let mut graph = with_graph(std::mem::take).ok_or_else(stray_value)?;
    let outputs = outputs.into_iter().map(|output| graph.index_of(output)).collect();
    let faults = guarded.map(|(any, reasons)| (graph.index_of(any), reasons));
    if let Some(fault) = graph.fault {
        return Err(fault);
    }
    let faults = faults.map(|(any, reasons)| Faults {
        tape: Tape::pruned(graph.nodes.clone(), vec![any]).shared(),
        reasons,
    });
    let tape = Tape::pruned(graph.nodes, outputs);
    Ok(Recording { tape, tables: graph.tables, hosts: graph.hosts, faults })
}
