//! A traced function as a backend receives it. `tercet-program` builds and rewrites these.

mod mixer;
mod op;
mod special;

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use crate::{Cache, Result};

pub use self::mixer::Mixer;
pub use self::op::{Elementary, Op};
pub use self::special::Special;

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

/// A loop of one member: while a condition on its state holds, the state is replaced.
///
/// The operands of its [`Op::Loop`] are the first state, and then the values that the body captures. Its
/// results are the last state, and then 1 if the cap ended it and else 0.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// From a state and the captured values to the condition and the next state.
    pub body: Tape,
    /// The most times that the state is replaced. A solver's loop has none, since it counts its own steps.
    pub cap: Option<u32>,
}

impl Loop {
    /// The numbers in a state.
    pub fn states(&self) -> usize {
        self.body.outputs.len() - 1
    }
}

/// Nodes in an order in which they can be computed. The outputs depend on every one.
///
/// A branch is an [`Op::Select`]. What only its other side needs has no effect on a member, so an
/// evaluator may compute that or skip it.
pub struct Tape {
    nodes: Vec<Node>,
    outputs: Vec<u32>,
    /// Whether it reads each input.
    reads: Vec<bool>,
    loops: Vec<Arc<Loop>>,
    id: u64,
    calls_host: bool,
    needs_expansion: bool,
    size: usize,
    cost: usize,
    derived: Cache,
}

impl PartialEq for Tape {
    fn eq(&self, other: &Self) -> bool {
        self.content() == other.content()
    }
}

impl Eq for Tape {}

impl Hash for Tape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.content().hash(state);
    }
}

impl std::fmt::Debug for Tape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.content().fmt(f)
    }
}

impl Tape {
    /// The tape of the nodes that the outputs depend on. An [`Op::Loop`] names one of `loops`.
    pub fn pruned(
        inputs: usize,
        mut nodes: Vec<Node>,
        mut outputs: Vec<u32>,
        loops: &[Arc<Loop>],
    ) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let mut needed = vec![false; nodes.len()];
        outputs.iter().for_each(|&output| needed[output as usize] = true);
        for (index, node) in nodes.iter().enumerate().rev() {
            if needed[index] {
                node.args.iter().for_each(|&arg| needed[arg as usize] = true);
            }
        }
        let mut places = Vec::with_capacity(nodes.len());
        let mut own_loops: Vec<Arc<Loop>> = Vec::new();
        let mut kept = 0;
        nodes.retain_mut(|node| {
            let keep = needed[places.len()];
            places.push(kept);
            kept += u32::from(keep);
            node.args.iter_mut().for_each(|arg| *arg = places[*arg as usize]);
            if keep && let Op::Loop(index) = &mut node.op {
                own_loops.push(loops[*index as usize].clone());
                *index = own_loops.len() as u32 - 1;
            }
            keep
        });
        outputs.iter_mut().for_each(|output| *output = places[*output as usize]);
        let mut reads = vec![false; inputs];
        for node in &nodes {
            if let Op::Input(input) = node.op {
                reads[input as usize] = true;
            }
        }
        let bodies = || own_loops.iter().map(|own| &own.body);
        let is_host = |node: &Node| matches!(node.op, Op::Host { .. });
        Self {
            id: NEXT.fetch_add(1, Relaxed),
            calls_host: nodes.iter().any(is_host) || bodies().any(Self::calls_host),
            needs_expansion: nodes
                .iter()
                .any(|node| matches!(node.op, Op::Special(_) | Op::Interpolated(_)))
                || bodies().any(Self::needs_expansion),
            size: nodes.len() + bodies().map(Self::size).sum::<usize>(),
            cost: nodes.iter().map(|node| node.op.cost()).chain(bodies().map(Self::cost)).sum(),
            derived: Cache::default(),
            nodes,
            outputs,
            reads,
            loops: own_loops,
        }
    }

    /// An equal tape that this thread has seen, with its compiled forms, or else this one.
    pub fn shared(self) -> Arc<Self> {
        thread_local! {
            static SEEN: RefCell<HashMap<u64, Arc<Tape>>> = RefCell::default();
        }
        let hash = BuildHasherDefault::<Mixer>::default().hash_one(&self);
        SEEN.with_borrow_mut(|seen| {
            if let Some(known) = seen.get(&hash).filter(|known| ***known == self) {
                return known.clone();
            }
            let nodes: usize = seen.values().map(|tape| tape.size).sum();
            if seen.len() >= REMEMBERED_TAPES || nodes > REMEMBERED_NODES {
                seen.clear();
            }
            let tape = Arc::new(self);
            seen.insert(hash, tape.clone());
            tape
        })
    }

    fn content(&self) -> (usize, &[Node], &[u32], &[Arc<Loop>]) {
        (self.inputs(), &self.nodes, &self.outputs, &self.loops)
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
        self.reads.len()
    }

    /// Whether it reads an input.
    pub fn reads(&self, input: usize) -> bool {
        self.reads[input]
    }

    /// The loop of each [`Op::Loop`].
    pub fn loops(&self) -> &[Arc<Loop>] {
        &self.loops
    }

    /// Whether each part of the last state of the loop at a node is used.
    pub fn used_results(&self, node: usize, states: usize) -> Vec<bool> {
        let mut is_used = vec![false; states];
        for later in self.nodes[node..].iter().filter(|later| later.args[..] == [node as u32]) {
            if let Op::Returned(part) = later.op
                && let Some(is_used) = is_used.get_mut(part as usize)
            {
                *is_used = true;
            }
        }
        is_used
    }

    /// The first thing that `look` finds in an operation, here or in a loop.
    pub fn find<V>(&self, look: &impl Fn(Op) -> Option<V>) -> Option<V> {
        let own = self.nodes.iter().find_map(|node| look(node.op));
        own.or_else(|| self.loops.iter().find_map(|own| own.body.find(look)))
    }

    /// Whether it calls a host function.
    pub fn calls_host(&self) -> bool {
        self.calls_host
    }

    /// Whether it holds an [`Op::Special`] or an [`Op::Interpolated`], which no backend takes.
    pub fn needs_expansion(&self) -> bool {
        self.needs_expansion
    }

    /// The number of its nodes, with those of its loops.
    pub fn size(&self) -> usize {
        self.size
    }

    /// About how many arithmetic operations it takes, if each loop runs once.
    pub fn cost(&self) -> usize {
        self.cost
    }

    /// The same if each loop runs this many times, or up to its cap.
    pub fn cost_with_trips(&self, trips: u32) -> f64 {
        let repeats = |own: &Arc<Loop>| {
            let trips = own.cap.map_or(trips, |cap| cap.min(trips));
            f64::from(trips) * own.body.cost_with_trips(trips) - own.body.cost as f64
        };
        self.cost as f64 + self.loops.iter().map(repeats).sum::<f64>()
    }

    /// Where evaluators keep their forms of the tape.
    pub fn derived(&self) -> &Cache {
        &self.derived
    }

    /// Sets `values` to those of all nodes of a tape without loops, tables or host functions.
    #[inline]
    pub fn walk(&self, input: impl Fn(usize) -> f64, values: &mut Vec<f64>) {
        values.clear();
        for node in self.nodes() {
            let arg = |place| node.args.get(place).map_or(0.0, |&arg: &u32| values[arg as usize]);
            values.push(match node.op {
                Op::Input(index) => input(index as usize),
                op => op.apply([arg(0), arg(1), arg(2)]).unwrap_or(f64::NAN),
            });
        }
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
