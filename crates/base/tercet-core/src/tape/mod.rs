//! A traced function as a backend receives it. `tercet-program` builds and rewrites these.

mod mixer;
mod op;

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use crate::Result;

pub use self::mixer::Mixer;
pub use self::op::{Elementary, Op};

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

impl Tape {
    /// The tape of the nodes that the outputs depend on.
    pub fn pruned(mut nodes: Vec<Node>, mut outputs: Vec<u32>) -> Self {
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
    pub fn shared(self) -> Arc<Self> {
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

    /// The place where an evaluator keeps its form of the tape, in one precision.
    pub fn compiled_slot(&self, index: usize) -> &OnceLock<Arc<dyn Any + Send + Sync>> {
        &self.compiled[index]
    }

    /// The outputs among the values of all nodes.
    pub fn pick<V: Copy>(&self, values: &[V]) -> Vec<V> {
        self.outputs.iter().map(|&output| values[output as usize]).collect()
    }
}

/// Code that only the host can run.
pub trait Host: Send + Sync {
    /// Evaluates it once for each of `members`. Input `i` of the `j`-th of them is
    /// `inputs[i·members.len() + j]`, and the outputs are laid out likewise.
    fn call(&self, members: &[usize], inputs: &[f64], outputs: &mut [f64]) -> Result<()>;

    /// Whether it wants thousands of members at once, and only on the thread of the call.
    fn is_vectorised(&self) -> bool {
        false
    }
}
