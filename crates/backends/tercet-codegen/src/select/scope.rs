//! The nodes of one tape, in the order in which they are computed.

use tercet_core::tape::{Op, Tape};
use tercet_program::Statement;

use super::Access;
use crate::instruction::{Action, Operation, Row, Value};
use crate::listing::{Listing, Preset};
use crate::tuning::MAX_DELAYED;

/// A truth value in lanes. A negation costs nothing until the bits are needed.
#[derive(Clone, Copy)]
pub struct Mask {
    pub bits: Value,
    pub is_negated: bool,
}

impl std::ops::Not for Mask {
    type Output = Self;
    fn not(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }
}

/// A node's value, in the forms that have been needed.
#[derive(Clone, Copy, Default)]
pub struct Forms {
    pub real: Option<Value>,
    pub mask: Option<Mask>,
}

impl From<Value> for Forms {
    fn from(real: Value) -> Self {
        Self { real: Some(real), mask: None }
    }
}

impl From<Mask> for Forms {
    fn from(mask: Mask) -> Self {
        Self { real: None, mask: Some(mask) }
    }
}

/// Where an input comes from.
#[derive(Clone, Copy)]
pub enum Source {
    Row(Access),
    Value(Value),
}

/// The whole tape, or the body of one loop.
pub struct Scope<'a> {
    pub listing: &'a mut Listing,
    pub tape: &'a Tape,
    sources: Vec<Source>,
    pub forms: Vec<Forms>,
    /// The results of each loop and host function, by its node.
    pub results: std::collections::HashMap<u32, Vec<Forms>>,
    /// The forms before each late load or conversion. One that a skipped region makes is not there after it.
    pub undone: Vec<(u32, Forms)>,
    /// The lanes that need the present region, unless any may run.
    pub mask: Option<Value>,
    pub fuses: bool,
    uses: Vec<u32>,
    /// How many nodes wait with each for its use, or 0 once it is computed.
    pub waiting: Vec<usize>,
}

impl<'a> Scope<'a> {
    pub fn new(
        listing: &'a mut Listing,
        tape: &'a Tape,
        sources: Vec<Source>,
        mask: Option<Value>,
        fuses: bool,
    ) -> Self {
        let mut uses = vec![0; tape.nodes().len()];
        tape.outputs().iter().for_each(|&output| uses[output as usize] += 2);
        for node in tape.nodes() {
            let is_square = node.op == Op::Mul && node.args[0] == node.args[1];
            node.args[usize::from(is_square)..].iter().for_each(|&arg| uses[arg as usize] += 1);
        }
        Self {
            forms: vec![Forms::default(); uses.len()],
            waiting: vec![0; uses.len()],
            results: Default::default(),
            undone: Vec::new(),
            listing,
            tape,
            sources,
            mask,
            fuses,
            uses,
        }
    }

    /// Writes statements. A node with one use waits for that, which keeps few values alive.
    pub fn run(&mut self, statements: &[Statement]) {
        for statement in statements {
            let index = match statement {
                Statement::Node(index) => *index,
                Statement::If { condition, holds, body } => {
                    self.region(*condition, *holds, body);
                    continue;
                }
            };
            let node = &self.tape.nodes()[index as usize];
            match node.op {
                Op::Input(_) | Op::Constant(_) => {}
                Op::Loop(own) => self.cycle(index, &self.tape.loops()[own as usize]),
                Op::Host { slot, outputs } => self.host_call(index, slot, outputs),
                Op::Record => self.record(index),
                Op::Returned(part) => {
                    self.forms[index as usize] = self.results[&node.args[0]][part as usize]
                }
                _ => {
                    let below: usize =
                        node.args.iter().map(|&arg| self.waiting[arg as usize]).sum();
                    self.waiting[index as usize] = below + 1;
                    // A product waits longer, so that it can be fused.
                    let limit = MAX_DELAYED * if node.op == Op::Mul { 2 } else { 1 };
                    if self.uses[index as usize] != 1 || below >= limit {
                        self.settle(index);
                    }
                }
            }
        }
    }

    /// Computes a node, if it waits.
    pub fn settle(&mut self, index: u32) {
        if self.waiting[index as usize] > 0 {
            self.forms[index as usize] = self.arithmetic(index);
            self.waiting[index as usize] = 0;
        }
    }

    pub fn constant(&self, node: u32) -> Option<f64> {
        match self.tape.nodes()[node as usize].op {
            Op::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    fn learn(&mut self, node: u32, forms: Forms) {
        self.undone.push((node, std::mem::replace(&mut self.forms[node as usize], forms)));
    }

    /// A node as a number.
    pub fn real(&mut self, node: u32) -> Value {
        self.settle(node);
        let known = self.forms[node as usize];
        let real = match (known, self.tape.nodes()[node as usize].op) {
            (Forms { real: Some(real), .. }, _) => return real,
            (_, Op::Constant(bits)) => return self.listing.number(f64::from_bits(bits)),
            (_, Op::Input(input)) => self.load(input),
            (Forms { mask, .. }, _) => {
                let one = self.listing.number(1.0);
                self.masked(mask.expect("a node is computed before its use"), one)
            }
        };
        self.learn(node, Forms { real: Some(real), ..known });
        real
    }

    /// A node as a truth value.
    pub fn truth(&mut self, node: u32) -> Mask {
        self.settle(node);
        if let Some(mask) = self.forms[node as usize].mask {
            return mask;
        }
        let operands = [self.real(node), self.listing.number(0.0)];
        let mask =
            Mask { bits: self.listing.compute(Operation::Equal, &operands), is_negated: true };
        self.learn(node, Forms { mask: Some(mask), ..self.forms[node as usize] });
        mask
    }

    /// The value where the mask holds, and no bits elsewhere.
    pub fn masked(&mut self, mask: Mask, value: Value) -> Value {
        self.listing.compute(
            if mask.is_negated { Operation::AndNot } else { Operation::And },
            &[mask.bits, value],
        )
    }

    fn load(&mut self, input: u32) -> Value {
        let mut load = |index, half| {
            let value = self.listing.fresh();
            self.listing.push(Action::Load(Row { index, half }), value, &[]);
            value
        };
        match self.sources[input as usize] {
            Source::Value(value) => value,
            Source::Row(Access::Uniform) => self.listing.preset(Preset::Input(input)),
            Source::Row(Access::Single(index)) => load(index, None),
            Source::Row(Access::Pair(index, part)) => {
                let halves = [0, 1].map(|half| load(index, Some(half)));
                if let Some(other) = self.partner(input, Access::Pair(index, 1 - part)) {
                    let real = self.listing.compute(Operation::Unzip(1 - part), &halves);
                    self.learn(other, real.into());
                }
                self.listing.compute(Operation::Unzip(part), &halves)
            }
        }
    }

    /// The node of a neighbouring input with this access, if the tape reads that.
    fn partner(&self, input: u32, access: Access) -> Option<u32> {
        let has_it = |&other: &u32| matches!(self.sources.get(other as usize), Some(Source::Row(own)) if *own == access);
        let other = [input + 1, input.wrapping_sub(1)].into_iter().find(has_it)?;
        // Inputs are the first nodes.
        let mut inputs = self.tape.nodes().iter().take(other as usize + 1);
        inputs.rposition(|node| node.op == Op::Input(other)).map(|place| place as u32)
    }
}
