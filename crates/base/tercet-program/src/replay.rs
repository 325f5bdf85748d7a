//! Adding a tape to the present recording, node by node.

use smallvec::SmallVec;
use tercet_core::tape::{Loop, Node, Op, Tape};

use crate::looping::repeat;
use crate::{Condition, Expr};

/// Where a tape's tables and host functions start, among those of the tape that it is put in.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "each is a count of slots")]
pub struct Slots {
    pub tables: usize,
    pub hosts: usize,
}

impl Slots {
    /// The operation as it reads in the tape that it is put in.
    pub(crate) fn moved(self, op: Op) -> Op {
        match op {
            Op::Lookup(slot) => Op::Lookup(slot + self.tables as u32),
            Op::Interpolated(slot) => Op::Interpolated(slot + self.tables as u32),
            Op::Host { slot, outputs } => Op::Host { slot: slot + self.hosts as u32, outputs },
            _ => op,
        }
    }
}

/// Something for each node, from that of its operands. `of_loop` gives it for each result of a loop.
///
/// Both closures also get the place of the node.
pub(crate) fn walk<V: Copy>(
    tape: &Tape,
    of_input: &dyn Fn(usize) -> V,
    of_node: impl Fn(usize, &Node, &[V]) -> V,
    of_loop: impl Fn(usize, &Loop, &[V]) -> Vec<V>,
) -> Vec<V> {
    let mut found: Vec<V> = Vec::with_capacity(tape.nodes().len());
    let mut results = vec![Vec::new(); tape.loops().len()];
    for (index, node) in tape.nodes().iter().enumerate() {
        let args: SmallVec<[V; 4]> = node.args.iter().map(|&arg| found[arg as usize]).collect();
        found.push(match node.op {
            Op::Input(input) => of_input(input as usize),
            Op::Loop(own) => {
                results[own as usize] = of_loop(index, &tape.loops()[own as usize], &args);
                results[own as usize][0]
            }
            Op::Returned(part) if let Op::Loop(own) = tape.nodes()[node.args[0] as usize].op => {
                results[own as usize][part as usize]
            }
            _ => of_node(index, node, &args),
        });
    }
    found
}

/// Adds the tape to the present recording, and returns every node.
pub(crate) fn values(tape: &Tape, inputs: &[Expr], slots: Slots) -> Vec<Expr> {
    replay(tape, inputs, &|op, args| Expr::apply(slots.moved(op), args))
}

/// The same with each operation recorded by `apply`. Loops lose the parts of their states that nothing needs.
pub(crate) fn replay(
    tape: &Tape,
    inputs: &[Expr],
    apply: &dyn Fn(Op, &[Expr]) -> Expr,
) -> Vec<Expr> {
    let of_loop = |index: usize, own: &Loop, args: &[Expr]| {
        let needed = needed_parts(tape, index, own);
        let filled = |into: &[Expr], numbers: &[Expr]| {
            let mut all = into.to_vec();
            needed.iter().zip(numbers).for_each(|(&part, &number)| all[part] = number);
            all
        };
        let of = |all: &[Expr]| needed.iter().map(|&part| all[part]).collect::<Vec<_>>();
        let (last, is_capped) = repeat(&of(args), own.cap, |state| {
            let outputs = own.body.pick(&replay(&own.body, &filled(args, state), apply));
            (Condition::assume(outputs[0]), of(&outputs[1..]))
        });
        [filled(&args[..own.states()], &last), vec![is_capped.into()]].concat()
    };
    walk(tape, &|input| inputs[input], |_, node, args| apply(node.op, args), of_loop)
}

/// The parts of the state of the loop at `index` on which its condition or a result in use depends.
fn needed_parts(tape: &Tape, index: usize, own: &Loop) -> Vec<usize> {
    let mut is_needed = tape.used_results(index, own.states());
    let (condition, next) = own.body.outputs().split_at(1);
    let used =
        next.iter().zip(&is_needed).filter(|(_, is_needed)| **is_needed).map(|(&node, _)| node);
    let mut waiting: Vec<_> = used.chain([condition[0]]).collect();
    let mut is_seen = vec![false; own.body.nodes().len()];
    while let Some(node) = waiting.pop() {
        if !std::mem::replace(&mut is_seen[node as usize], true) {
            let Node { op, args } = &own.body.nodes()[node as usize];
            waiting.extend(args.iter().copied());
            if let Op::Input(part) = *op
                && let Some(&next) = next.get(part as usize)
            {
                is_needed[part as usize] = true;
                waiting.push(next);
            }
        }
    }
    (0..own.states()).filter(|&part| is_needed[part]).collect()
}
