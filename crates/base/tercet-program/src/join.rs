//! Joins the results of a function that was traced once for each side of a branch.
//!
//! What follows the branch has then been recorded twice, on different values. Where the two copies are the
//! same operations, the choice is moved up to those values, so that the work is done once.

use std::collections::HashMap;

use smallvec::{SmallVec, smallvec};
use tercet_core::tape::{Elementary, Op};

use crate::graph::{Graph, commutes, with_graph};
use crate::{Condition, Expr};

/// Two copies are compared down to this depth, which bounds the stack.
const MAX_DEPTH: usize = 300;

/// They are merged if they differ in one value, or in up to this many and save this many operations for each.
const MAX_CHOICES: usize = 8;
const GAIN_FOR_A_CHOICE: usize = 8;

/// A node of each side.
type Pair = [u32; 2];

/// How one node stands for a pair.
#[derive(Clone)]
struct Merge {
    /// The pairs that its operands stand for, or none if it chooses between the two.
    operands: Option<SmallVec<[Pair; 4]>>,
    /// The pairs below it that are chosen between.
    choices: SmallVec<[Pair; 2]>,
    /// The operations that it saves.
    gain: usize,
}

struct Planner<'a> {
    graph: &'a Graph,
    /// Nodes before this one were there before the branch.
    since: u32,
    merges: HashMap<Pair, Merge>,
}

impl Planner<'_> {
    /// The operands of both, side by side, if they are the same operation.
    fn operands(&self, pair: Pair) -> Option<SmallVec<[Pair; 4]>> {
        let node = |index: u32| &self.graph.nodes[index as usize];
        let [a, b] = pair.map(node);
        let is_alike = a.op == b.op && a.args.len() == b.args.len() && !a.args.is_empty();
        let is_new = pair.iter().all(|&index| index >= self.since);
        let is_kept_apart = match a.op {
            Op::Host { .. } => true,
            Op::Elementary(Elementary::Pow) => a.args.last() != b.args.last(),
            _ => false,
        };
        if !is_alike || !is_new || is_kept_apart {
            return None;
        }
        let straight: SmallVec<[Pair; 4]> =
            a.args.iter().zip(&b.args).map(|(&a, &b)| [a, b]).collect();
        if !commutes(a.op) {
            return Some(straight);
        }
        let crossed = smallvec![[a.args[0], b.args[1]], [a.args[1], b.args[0]]];
        let likeness =
            |&[a, b]: &Pair| 2 * usize::from(a == b) + usize::from(node(a).op == node(b).op);
        [crossed, straight]
            .into_iter()
            .max_by_key(|pairs| pairs.iter().map(likeness).sum::<usize>())
    }

    fn plan(&mut self, pair: Pair, depth: usize) -> Merge {
        if pair[0] == pair[1] {
            return Merge { operands: None, choices: SmallVec::new(), gain: 0 };
        }
        if let Some(known) = self.merges.get(&pair) {
            return known.clone();
        }
        let chosen = Merge { operands: None, choices: smallvec![pair], gain: 0 };
        let is_affordable = depth < MAX_DEPTH && self.merges.len() < 4 * self.graph.nodes.len();
        let merged = self.operands(pair).filter(|_| is_affordable).and_then(|operands| {
            let op = self.graph.nodes[pair[0] as usize].op;
            let below: SmallVec<[_; 4]> =
                operands.iter().map(|&pair| self.plan(pair, depth + 1)).collect();
            let mut choices: SmallVec<[_; 2]> =
                below.iter().flat_map(|own| own.choices.clone()).collect();
            choices.sort_unstable();
            choices.dedup();
            let gain = below.iter().fold(op.cost(), |gain, own| gain.saturating_add(own.gain));
            let pays = match op {
                Op::Loop(_) => true,
                Op::Returned(_) => below[0].operands.is_some(),
                _ => {
                    choices.len() == 1
                        || (choices.len() <= MAX_CHOICES
                            && gain >= GAIN_FOR_A_CHOICE * choices.len())
                }
            };
            if matches!(op, Op::Loop(_)) {
                choices = smallvec![pair];
            }
            pays.then_some(Merge { operands: Some(operands), choices, gain })
        });
        self.merges.entry(pair).or_insert(merged.unwrap_or(chosen)).clone()
    }
}

/// `yes` where the condition holds and `no` elsewhere. The recording had `since` nodes at the branch.
pub fn join(condition: Condition, yes: &[Expr], no: &[Expr], since: usize) -> Vec<Expr> {
    let planned = with_graph(|graph| {
        let pair = |(yes, no): (&Expr, &Expr)| [yes, no].map(|side| graph.index_of(side.0));
        let pairs: Vec<_> = yes.iter().zip(no).map(pair).collect();
        graph.fault.is_none().then(|| {
            let mut planner = Planner { graph, since: since as u32, merges: HashMap::new() };
            pairs.iter().for_each(|&pair| drop(planner.plan(pair, 0)));
            (pairs, planner.merges)
        })
    });
    let Some((pairs, merges)) = planned.flatten() else { return yes.to_vec() };
    // Operands come before their users, so in order each pair finds its own done.
    let mut needed = std::collections::BTreeSet::new();
    let mut waiting = pairs.clone();
    let operands = |pair: &Pair| merges.get(pair).and_then(|merge| merge.operands.clone());
    while let Some(pair) = waiting.pop() {
        if needed.insert(pair) {
            waiting.extend(operands(&pair).into_iter().flatten());
        }
    }
    let mut joined: HashMap<Pair, Expr> = HashMap::new();
    for pair in needed {
        let found = with_graph(|graph| {
            (graph.nodes[pair[0] as usize].op, pair.map(|side| Expr(graph.term(side))))
        });
        let Some((op, [yes, no])) = found else { break };
        let value = match operands(&pair) {
            Some(operands) => {
                Expr::apply(op, &operands.iter().map(|pair| joined[pair]).collect::<Vec<_>>())
            }
            None if pair[0] == pair[1] => yes,
            None => condition.select(yes, no),
        };
        joined.insert(pair, value);
    }
    pairs.iter().map(|pair| joined[pair]).collect()
}
