//! The graph that a thread is recording.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tercet_core::tape::{Host, Loop, Mixer, Node, Op};
use tercet_core::{Error, ErrorKind, Result};

use crate::Table;

thread_local! {
    /// The innermost recording is the last.
    static GRAPHS: RefCell<Vec<Graph>> = const { RefCell::new(Vec::new()) };
}

/// A constant, or a node of one graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    Constant(f64),
    Node { graph: u32, index: u32 },
}

/// Why a guarded value may mean nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    /// It continues a sentence that starts with "the function".
    pub text: String,
    /// Whether an element-wise call then fails as a whole, and not only the member.
    pub ends_the_call: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub id: u32,
    pub limit: usize,
    pub nodes: Vec<Node>,
    known: HashMap<Node, u32, BuildHasherDefault<Mixer>>,
    /// For each node, the innermost loop on whose state it depends, or 0. An inner loop has a greater number.
    pub scopes: Vec<u32>,
    /// The loops whose bodies are being recorded.
    pub open_scopes: Vec<u32>,
    pub scopes_so_far: u32,
    pub loops: Vec<Arc<Loop>>,
    pub tables: Vec<Table>,
    pub hosts: Vec<Arc<dyn Host>>,
    pub reasons: Vec<Reason>,
    /// Operators cannot return errors, so the first one waits here.
    pub fault: Option<Error>,
}

pub(crate) fn stray_value() -> Error {
    Error::invalid(
        "trace: a traced value was kept from another call, or used on another thread. It has a meaning only inside the function that received it.",
    )
}

impl Graph {
    fn intern(&mut self, node: Node) -> u32 {
        if self.nodes.len() >= self.limit && self.fault.is_none() {
            let message = format!(
                "trace: the function takes more than {} operations. Write its loops with fori_loop, or pass it as a host function.",
                self.limit
            );
            self.fault = Some(Error::new(ErrorKind::Refused, message));
        }
        if self.fault.is_some() {
            return 0;
        }
        *self.known.entry(node).or_insert_with_key(|node| {
            let inherited = node.args.iter().map(|&arg| self.scopes[arg as usize]).max();
            let scope = if let Op::State { scope, .. } = node.op { Some(scope) } else { inherited };
            self.scopes.push(scope.unwrap_or(0));
            self.nodes.push(node.clone());
            self.nodes.len() as u32 - 1
        })
    }

    pub(crate) fn index_of(&mut self, value: Term) -> u32 {
        match value {
            Term::Constant(value) => {
                self.intern(Node { op: Op::Constant(value.to_bits()), args: Default::default() })
            }
            Term::Node { graph, index } if graph == self.id => {
                let scope = self.scopes.get(index as usize).copied().unwrap_or(0);
                if scope != 0 && !self.open_scopes.contains(&scope) {
                    self.fault.get_or_insert(Error::invalid(
                        "trace: a value from inside a loop is used outside it. Make it a part of the loop's state.",
                    ));
                }
                index
            }
            Term::Node { .. } => {
                self.fault.get_or_insert_with(stray_value);
                0
            }
        }
    }

    /// The value of a node.
    pub(crate) fn term(&self, index: u32) -> Term {
        match self.nodes[index as usize].op {
            Op::Constant(bits) => Term::Constant(f64::from_bits(bits)),
            _ => Term::Node { graph: self.id, index },
        }
    }

    fn add(&mut self, op: Op, operands: impl Iterator<Item = Term>) -> Term {
        let args = operands.map(|operand| self.index_of(operand)).collect();
        let mut node = Node { op, args };
        if commutes(op) {
            node.args.sort_unstable();
        }
        Term::Node { graph: self.id, index: self.intern(node) }
    }
}

pub(crate) fn commutes(op: Op) -> bool {
    matches!(op, Op::Add | Op::Mul | Op::Equal | Op::And | Op::Or)
}

/// The place of an item in a list, to which it is added if it is new.
pub(crate) fn place_of<T>(list: &mut Vec<T>, item: T, are_same: impl Fn(&T, &T) -> bool) -> u32 {
    let known = list.iter().rposition(|known| are_same(known, &item));
    known.unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    }) as u32
}

pub(crate) fn with_graph<O>(work: impl FnOnce(&mut Graph) -> O) -> Option<O> {
    GRAPHS.with_borrow_mut(|graphs| graphs.last_mut().map(work))
}

/// Adds a node. Outside any recording the value belongs to no graph.
pub(crate) fn add(op: Op, operands: impl Iterator<Item = Term>) -> Term {
    with_graph(|graph| graph.add(op, operands)).unwrap_or(Term::Node { graph: 0, index: 0 })
}

/// The operand of `value`, if that is the result of the unary `op`.
pub(crate) fn operand_of(op: Op, value: Term) -> Option<Term> {
    let Term::Node { graph: id, index } = value else { return None };
    with_graph(|graph| {
        let node =
            graph.nodes.get(index as usize).filter(|node| graph.id == id && node.op == op)?;
        Some(Term::Node { graph: id, index: node.args[0] })
    })?
}

pub(crate) fn table_slot(table: &Table) -> u32 {
    with_graph(|graph| place_of(&mut graph.tables, table.clone(), Table::has_entries_of))
        .unwrap_or(0)
}

/// How many nodes the present recording has, if there is one.
pub fn recorded_nodes() -> Option<usize> {
    with_graph(|graph| graph.nodes.len())
}

/// The error that the present recording will end with, if it has met one.
pub fn check_recording() -> Result<()> {
    with_graph(|graph| graph.fault.clone().map_or(Ok(()), Err)).unwrap_or(Err(stray_value()))
}

/// Ends a recording even if the user's closure panics.
pub(crate) struct Open;

impl Open {
    /// Starts a recording of at most `limit` nodes.
    pub fn new(limit: usize) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let graph = Graph { id: NEXT.fetch_add(1, Relaxed), limit, ..Graph::default() };
        GRAPHS.with_borrow_mut(|graphs| graphs.push(graph));
        Self
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        // Dropped outside the borrow, since a host function's owner may run any code.
        drop(GRAPHS.with_borrow_mut(Vec::pop));
    }
}
