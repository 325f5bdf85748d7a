//! A finished recording.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::graph::{self, Mixer};
use super::{Expr, Op, Precision};
use crate::Result;

/// A solver repeats the user's function for each stage, and lowering multiplies that again.
const MAX_NODES: usize = 4_000_000;

/// A thread remembers this many tapes, and forgets all when they or their nodes grow too many.
const REMEMBERED_TAPES: usize = 256;
const REMEMBERED_NODES: usize = 200_000;

/// An operation on earlier nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it does.
    pub op: Op,
    /// The places of its operands.
    pub args: SmallVec<[u32; 4]>,
}

/// Nodes in an order in which they can be computed. The outputs depend on every one.
#[derive(Debug)]
pub struct Tape {
    nodes: Vec<Node>,
    outputs: Vec<u32>,
    inputs: usize,
    id: u64,
    /// For each evaluator and precision.
    compiled: [OnceLock<Arc<dyn Any + Send + Sync>>; 6],
}

/// Who keeps a compiled form with a tape.
#[derive(Clone, Copy, Debug)]
pub enum Evaluator {
    /// Blocks of SIMD lanes.
    Vector,
    /// WGSL.
    Device,
    /// WGSL, for a device that has elementary functions of its own.
    Vendor,
}

/// Where a tape's tables and host functions start, among those of the tape that it is put in.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "each is a count of slots")]
pub struct Slots {
    pub tables: usize,
    pub hosts: usize,
}

impl Tape {
    /// Records what `body` computes. The caller keeps track of the slots.
    pub fn record(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Result<Self> {
        Ok(graph::record(inputs, MAX_NODES, |inputs| Ok(body(inputs)))?.tape)
    }

    pub(super) fn pruned(mut nodes: Vec<Node>, mut outputs: Vec<u32>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let inputs = nodes.iter().filter(|node| matches!(node.op, Op::Input(_))).count();
        let mut needed = vec![false; nodes.len()];
        outputs.iter().for_each(|&output| needed[output as usize] = true);
        for (index, node) in nodes.iter().enumerate().rev() {
            if needed[index] {
                node.args.iter().for_each(|&arg| needed[arg as usize] = true);
            }
        }
        let (mut places, mut kept) = (Vec::with_capacity(nodes.len()), 0);
        nodes.retain_mut(|node| {
            let keep = needed[places.len()];
            places.push(kept);
            kept += u32::from(keep);
            node.args.iter_mut().for_each(|arg| *arg = places[*arg as usize]);
            keep
        });
        outputs.iter_mut().for_each(|output| *output = places[*output as usize]);
        Self {
            nodes,
            outputs,
            inputs,
            id: NEXT.fetch_add(1, Relaxed),
            compiled: Default::default(),
        }
    }

    /// An equal tape that this thread has seen, with its compiled forms, or else this one.
    pub(super) fn shared(self) -> Arc<Self> {
        thread_local! {
            static SEEN: RefCell<HashMap<u64, Arc<Tape>>> = RefCell::default();
        }
        let hash = BuildHasherDefault::<Mixer>::default().hash_one(self.content());
        SEEN.with_borrow_mut(|seen| {
            if let Some(known) = seen.get(&hash).filter(|known| known.content() == self.content()) {
                return known.clone();
            }
            let nodes: usize = seen.values().map(|tape| tape.nodes.len()).sum();
            if seen.len() >= REMEMBERED_TAPES || nodes > REMEMBERED_NODES {
                seen.clear();
            }
            let tape = Arc::new(self);
            seen.insert(hash, tape.clone());
            tape
        })
    }

    fn content(&self) -> (usize, &[Node], &[u32]) {
        (self.inputs, &self.nodes, &self.outputs)
    }

    /// A number that no other tape has.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The nodes.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The node of each output.
    pub fn outputs(&self) -> &[u32] {
        &self.outputs
    }

    /// The number of inputs, used or not.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// Whether it reads each input.
    pub fn used_inputs(&self) -> Vec<bool> {
        let mut used = vec![false; self.inputs];
        for node in &self.nodes {
            if let Op::Input(index) = node.op {
                used[index as usize] = true;
            }
        }
        used
    }

    /// Whether it calls a host function.
    pub fn calls_host(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.op, Op::Host { .. }))
    }

    /// About how many arithmetic operations it takes.
    pub fn cost(&self) -> usize {
        let cost = |node: &Node| if matches!(node.op, Op::Elementary(_)) { 40 } else { 1 };
        self.nodes.iter().map(cost).sum()
    }

    /// An evaluator's form of the tape, which `compile` makes the first time.
    pub fn compiled<C: Any + Send + Sync>(
        &self,
        evaluator: Evaluator,
        precision: Precision,
        compile: impl FnOnce(Tape) -> Result<C>,
    ) -> Result<Arc<C>> {
        let slot = &self.compiled[2 * evaluator as usize + usize::from(precision.is_double())];
        if let Some(found) = slot.get().and_then(|found| found.clone().downcast().ok()) {
            return Ok(found);
        }
        // Compiled outside the lock, which a `fork` could otherwise copy while it is held.
        let code = Arc::new(compile(self.lowered(evaluator, precision)?)?);
        slot.get_or_init(|| code.clone());
        Ok(code)
    }

    /// The same function without the elementary functions that the evaluator lacks. Only a device needs `Hold`.
    pub fn lowered(&self, evaluator: Evaluator, precision: Precision) -> Result<Self> {
        let has_functions = matches!(evaluator, Evaluator::Vendor);
        let spelled = Self::record(self.inputs, |inputs| {
            self.pick(&self.replay(inputs, |op, args| match op {
                Op::Elementary(function) if !has_functions => precision.spell_out(function, args),
                _ => Expr::apply(op, args),
            }))
        })?;
        let Evaluator::Vector = evaluator else { return Ok(spelled) };
        Self::record(self.inputs, |inputs| {
            let unheld =
                |op, args: &[Expr]| if op == Op::Hold { args[0] } else { Expr::apply(op, args) };
            spelled.pick(&spelled.replay(inputs, unheld))
        })
    }

    /// Adds the tape to the present recording, and returns its outputs.
    pub fn inline(&self, inputs: &[Expr], slots: Slots) -> Vec<Expr> {
        self.pick(&self.values(inputs, slots))
    }

    /// The same, and returns every node.
    pub(super) fn values(&self, inputs: &[Expr], slots: Slots) -> Vec<Expr> {
        self.replay(inputs, |op, args| {
            let moved = match op {
                Op::Lookup(slot) => Op::Lookup(slot + slots.tables as u32),
                Op::Host { slot, outputs } => Op::Host { slot: slot + slots.hosts as u32, outputs },
                _ => op,
            };
            Expr::apply(moved, args)
        })
    }

    pub(super) fn pick<V: Copy>(&self, values: &[V]) -> Vec<V> {
        self.outputs.iter().map(|&output| values[output as usize]).collect()
    }

    fn replay(&self, inputs: &[Expr], apply: impl Fn(Op, &[Expr]) -> Expr) -> Vec<Expr> {
        let mut values = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let args: SmallVec<[Expr; 4]> =
                node.args.iter().map(|&arg| values[arg as usize]).collect();
            values.push(match node.op {
                Op::Input(index) => inputs[index as usize],
                op => apply(op, &args),
            });
        }
        values
    }
}
