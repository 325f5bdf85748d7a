//! Finds the nodes that only one side of a branch needs, so that an evaluator can skip them.
//!
//! Regions form a tree. A node lies in the deepest one that holds all its uses, where the use by one side of a
//! `Select` counts as lying in the region of that side.

use std::collections::HashMap;

use tercet_core::tape::{Op, Tape};

/// Fewer operations than this cost less than a test and a jump that may be mispredicted.
const WORTH_SKIPPING: usize = 20;

/// Deeper regions count as part of their parent, which bounds the stack here and in a shader's compiler.
const MAX_DEPTH: usize = 40;

/// A step in the evaluation of a tape.
#[derive(Debug)]
pub enum Statement {
    /// Computes the node at this place.
    Node(u32),
    /// Work that only those members need for which a node's truth value is `holds`.
    #[expect(missing_docs, reason = "see above")]
    If { condition: u32, holds: bool, body: Vec<Statement> },
}

#[derive(Clone, Copy)]
struct Region {
    parent: usize,
    depth: usize,
    side: (u32, bool),
}

/// The region of each node of a tape.
pub struct Regions<'a> {
    tape: &'a Tape,
    /// The first is the whole tape.
    regions: Vec<Region>,
    children: HashMap<(usize, (u32, bool)), usize>,
    homes: Vec<usize>,
}

impl<'a> Regions<'a> {
    /// The statements that compute all outputs.
    pub fn of(tape: &'a Tape) -> Vec<Statement> {
        Self::new(tape).statements(0, (0..tape.nodes().len() as u32).collect()).0
    }

    /// For the body of a loop: the statements that compute the condition, and those that then give the next state.
    pub fn of_a_loop(body: &'a Tape) -> [Vec<Statement>; 2] {
        let mut is_tested = vec![false; body.nodes().len()];
        is_tested[body.outputs()[0] as usize] = true;
        for (index, node) in body.nodes().iter().enumerate().rev() {
            if is_tested[index] {
                node.args.iter().for_each(|&arg| is_tested[arg as usize] = true);
            }
        }
        let (test, rest) =
            (0..is_tested.len() as u32).partition(|&index| is_tested[index as usize]);
        let regions = Self::new(body);
        [test, rest].map(|nodes| regions.statements(0, nodes).0)
    }

    fn new(tape: &'a Tape) -> Self {
        let whole = Region { parent: 0, depth: 0, side: (u32::MAX, false) };
        let homes = vec![usize::MAX; tape.nodes().len()];
        let mut own = Self { tape, regions: vec![whole], children: HashMap::new(), homes };
        tape.outputs().iter().for_each(|&output| own.homes[output as usize] = 0);
        for (index, node) in tape.nodes().iter().enumerate().rev() {
            for (place, &arg) in node.args.iter().enumerate() {
                let mut region = own.homes[index];
                if node.op == Op::Select && place > 0 && own.homes[arg as usize] != 0 {
                    region = own.child(region, (node.args[0], place == 1));
                }
                own.homes[arg as usize] = own.common(own.homes[arg as usize], region);
            }
        }
        own
    }

    fn child(&mut self, parent: usize, side: (u32, bool)) -> usize {
        let depth = self.regions[parent].depth + 1;
        if depth > MAX_DEPTH {
            return parent;
        }
        *self.children.entry((parent, side)).or_insert_with(|| {
            self.regions.push(Region { parent, depth, side });
            self.regions.len() - 1
        })
    }

    /// The deepest region that holds both. The first may be none yet.
    fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b && a != usize::MAX {
            if self.regions[a].depth > self.regions[b].depth {
                a = self.regions[a].parent;
            } else {
                b = self.regions[b].parent;
            }
        }
        b
    }

    /// Orders nodes that lie in a region or below it. Those below wait for the first `Select` of their side.
    ///
    /// Also returns those that still wait, since that `Select` is not among the nodes.
    fn statements(&self, region: usize, nodes: Vec<u32>) -> (Vec<Statement>, Vec<u32>) {
        let mut waiting: HashMap<usize, Vec<u32>> = HashMap::new();
        let mut statements = Vec::with_capacity(nodes.len());
        for index in nodes {
            let mut home = self.homes[index as usize];
            if home != region {
                while self.regions[home].parent != region {
                    home = self.regions[home].parent;
                }
                waiting.entry(home).or_default().push(index);
                continue;
            }
            let node = &self.tape.nodes()[index as usize];
            let may_flush = node.op == Op::Select && !waiting.is_empty();
            for holds in [true, false].into_iter().filter(|_| may_flush) {
                let child = self.children.get(&(region, (node.args[0], holds)));
                if let Some((child, nodes)) = child.and_then(|child| waiting.remove_entry(child)) {
                    let is_worth_it = self.is_worth_skipping(&nodes);
                    let (body, left) = self.statements(child, nodes);
                    if !left.is_empty() {
                        waiting.insert(child, left);
                    }
                    if is_worth_it {
                        statements.push(Statement::If {
                            condition: self.regions[child].side.0,
                            holds,
                            body,
                        });
                    } else {
                        statements.extend(body);
                    }
                }
            }
            statements.push(Statement::Node(index));
        }
        let mut left: Vec<_> = waiting.into_values().flatten().collect();
        left.sort_unstable();
        (statements, left)
    }

    fn is_worth_skipping(&self, nodes: &[u32]) -> bool {
        let cost = |&index: &u32| match self.tape.nodes()[index as usize].op {
            Op::Loop(_) | Op::Host { .. } | Op::Record => WORTH_SKIPPING,
            Op::Constant(_) | Op::Input(_) => 0,
            Op::Div | Op::Sqrt | Op::Lookup(_) => 4,
            op => op.cost(),
        };
        nodes.iter().map(cost).sum::<usize>() >= WORTH_SKIPPING
    }
}
