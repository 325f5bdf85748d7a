//! From a lowered tape to instructions: products are fused, chains ordered, and slots reused.

use std::sync::Arc;

use tercet_core::tape::{Op, Tape};
use tercet_core::{Real, Result};
use tercet_program::{Evaluator, Passes, Precision};

use super::instruction::{Action, HostCall, Instruction, NO_SLOT};

/// A value with one use is computed right before it, unless that delays more nodes than this.
const MAX_DELAYED: usize = 40;

/// A tape's instructions. Its slots are the inputs, the outputs, the constants, and then the rest.
#[derive(Debug)]
pub struct Code<R> {
    pub(super) instructions: Vec<Instruction<R>>,
    pub(super) calls: Vec<HostCall>,
    pub(super) constants: Vec<R>,
    pub(super) slots: usize,
    /// Whether it reads each input.
    pub reads: Vec<bool>,
    pub outputs: usize,
}

impl<R: Real> Code<R> {
    pub fn of(tape: &Tape) -> Result<Arc<Self>> {
        tape.compiled(Evaluator::Vector, Precision::of(R::DTYPE), |tape| {
            let (instructions, calls) = Scheduler::new(&tape).run();
            Ok(allocate(&tape, instructions, calls))
        })
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }
}

/// `±first·second ± addend`, where one sign at most is negative.
#[derive(Clone, Copy)]
struct Fused {
    factors: [u32; 2],
    addend: u32,
    product_sign: f64,
    addend_sign: f64,
}

/// Writes instructions whose operands, and whose `store`, are still nodes.
struct Scheduler<'a, R> {
    tape: &'a Tape,
    uses: Vec<usize>,
    /// How many nodes wait with each for its use, or 0 once it is computed.
    waiting: Vec<usize>,
    accumulator: u32,
    instructions: Vec<Instruction<R>>,
}

impl<'a, R: Real> Scheduler<'a, R> {
    fn new(tape: &'a Tape) -> Self {
        let mut uses = vec![0; tape.nodes().len()];
        tape.outputs().iter().for_each(|&output| uses[output as usize] += 2);
        for node in tape.nodes() {
            let is_square = node.op == Op::Mul && node.args[0] == node.args[1];
            let weight = if matches!(node.op, Op::Host { .. }) { 2 } else { 1 };
            node.args[usize::from(is_square)..]
                .iter()
                .for_each(|&arg| uses[arg as usize] += weight);
        }
        Self {
            tape,
            waiting: vec![0; uses.len()],
            uses,
            accumulator: NO_SLOT,
            instructions: Vec::new(),
        }
    }

    fn run(mut self) -> (Vec<Instruction<R>>, Vec<HostCall>) {
        let (mut calls, mut call_of) = (Vec::<HostCall>::new(), vec![0; self.uses.len()]);
        for (index, node) in self.tape.nodes().iter().enumerate() {
            match node.op {
                Op::Input(_) | Op::Constant(_) => {}
                Op::Host { slot, outputs } => {
                    call_of[index] = calls.len();
                    self.accumulator = NO_SLOT;
                    calls.push(HostCall {
                        before: self.instructions.len(),
                        host: slot as usize,
                        args: node.args.to_vec(),
                        results: vec![NO_SLOT; outputs as usize],
                    });
                }
                Op::Returned(output) => {
                    calls[call_of[node.args[0] as usize]].results[output as usize] = index as u32;
                }
                _ => {
                    let below: usize =
                        node.args.iter().map(|&arg| self.waiting[arg as usize]).sum();
                    self.waiting[index] = below + 1;
                    if self.uses[index] != 1
                        || (below >= MAX_DELAYED && node.op != Op::Mul)
                        || below >= 2 * MAX_DELAYED
                    {
                        self.compute(index as u32);
                    }
                }
            }
        }
        (self.instructions, calls)
    }

    fn constant(&self, node: u32) -> Option<f64> {
        match self.tape.nodes()[node as usize].op {
            Op::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// A sum or difference with a product in it that nothing else needs.
    fn fused(&self, op: Op, args: &[u32]) -> Option<Fused> {
        let sign = [(Op::Add, 1.0), (Op::Sub, -1.0)].into_iter().find(|known| known.0 == op)?.1;
        let is_product = |&side: &usize| {
            let arg = args[side] as usize;
            self.tape.nodes()[arg].op == Op::Mul && self.waiting[arg] > 0
        };
        // With only one of two products rounded, x² − y² would not vanish at x = y.
        let varies = |&arg: &u32| {
            let node = &self.tape.nodes()[arg as usize];
            node.op == Op::Mul
                && (op == Op::Sub
                    || node.args.iter().all(|&factor| self.constant(factor).is_none()))
        };
        let side = [1, 0].into_iter().find(is_product).filter(|_| !args.iter().all(varies))?;
        let factors = &self.tape.nodes()[args[side] as usize].args;
        let (product_sign, addend_sign) = if side == 1 { (sign, 1.0) } else { (1.0, sign) };
        Some(Fused {
            factors: [factors[0], factors[1]],
            addend: args[1 - side],
            product_sign,
            addend_sign,
        })
    }

    /// Computes what waits below a node, the largest part first, and then the node.
    fn compute(&mut self, index: u32) {
        let node = &self.tape.nodes()[index as usize];
        let fused = self.fused(node.op, &node.args);
        let operands =
            fused.map_or(node.args.to_vec(), |f| vec![f.addend, f.factors[0], f.factors[1]]);
        let mut order = operands.clone();
        order.sort_by_key(|&operand| usize::MAX - self.waiting[operand as usize]);
        for operand in order {
            if self.waiting[operand as usize] > 0 {
                self.compute(operand);
            }
        }
        let held = operands.iter().position(|&operand| operand == self.accumulator);
        let varying = || operands.iter().position(|&operand| self.constant(operand).is_none());
        let place = held.or_else(varying).unwrap_or(0);
        let (action, [a, b], k) = match fused {
            Some(fused) => self.fused_action(fused, place),
            None => self.action(node.op, &operands, place),
        };
        let load = if held.is_some() { NO_SLOT } else { operands[place] };
        self.instructions.push(Instruction {
            action,
            repeats: 0,
            load,
            a,
            b,
            store: index,
            k: R::of(k),
        });
        (self.accumulator, self.waiting[index as usize]) = (index, 0);
    }

    /// `place` is 0 if the accumulator holds the addend, and else names the factor.
    fn fused_action(&self, fused: Fused, place: usize) -> (Action, [u32; 2], f64) {
        let Fused { factors, addend, product_sign, addend_sign } = fused;
        let by_signs = |plain, negative_product, negative_addend| match (product_sign, addend_sign)
        {
            (-1.0, _) => negative_product,
            (_, -1.0) => negative_addend,
            _ => plain,
        };
        if place == 0 {
            let constant =
                (0..2).find_map(|side| Some((self.constant(factors[side])?, factors[1 - side])));
            return match constant.filter(|_| addend_sign > 0.0) {
                Some((k, a)) => (Action::AddProductK, [a, NO_SLOT], product_sign * k),
                None => (
                    by_signs(Action::AddProduct, Action::SubProduct, Action::SubFromProduct),
                    factors,
                    0.0,
                ),
            };
        }
        let other = factors[2 - place];
        match (self.constant(other), self.constant(addend)) {
            (Some(k), _) if addend_sign > 0.0 => {
                (Action::MulKAdd, [NO_SLOT, addend], product_sign * k)
            }
            (_, Some(k)) if product_sign > 0.0 => {
                (Action::MulAddK, [other, NO_SLOT], addend_sign * k)
            }
            _ => {
                (by_signs(Action::MulAdd, Action::MulSubFrom, Action::MulSub), [other, addend], 0.0)
            }
        }
    }

    /// The action for `op` when the accumulator holds the operand at `place`.
    fn action(&self, op: Op, operands: &[u32], place: usize) -> (Action, [u32; 2], f64) {
        let mut others =
            (0..operands.len()).filter(|&other| other != place).map(|other| operands[other]);
        let [a, b] = [(); 2].map(|()| others.next().unwrap_or(NO_SLOT));
        let either = |plain, swapped| if place == 0 { plain } else { swapped };
        let constant = if operands.len() == 2 { self.constant(a) } else { None };
        let action = match (op, constant) {
            (Op::Add, Some(k)) => return (Action::AddK, [NO_SLOT; 2], k),
            (Op::Sub, Some(k)) if place == 0 => return (Action::AddK, [NO_SLOT; 2], -k),
            (Op::Mul, Some(k)) => return (Action::MulK, [NO_SLOT; 2], k),
            (Op::Mul, _) if operands[0] == operands[1] => {
                return (Action::Square, [NO_SLOT; 2], 0.0);
            }
            (Op::Lookup(table), _) => return (Action::Lookup, [NO_SLOT; 2], table.into()),
            (Op::Add, _) => Action::Add,
            (Op::Sub, _) => either(Action::Sub, Action::SubSwapped),
            (Op::Mul, _) => Action::Mul,
            (Op::Div, _) => either(Action::Div, Action::DivSwapped),
            (Op::Lesser, _) => either(Action::Lesser, Action::LesserSwapped),
            (Op::Greater, _) => either(Action::Greater, Action::GreaterSwapped),
            (Op::Less, _) => either(Action::Less, Action::LessSwapped),
            (Op::LessEqual, _) => either(Action::LessEqual, Action::LessEqualSwapped),
            (Op::CopySign, _) => either(Action::CopySign, Action::CopySignSwapped),
            (Op::Scale, _) => either(Action::Scale, Action::ScaleSwapped),
            (Op::Select, _) => [Action::Choose, Action::KeepIf, Action::KeepUnless][place],
            (Op::Equal, _) => Action::Equal,
            (Op::And, _) => Action::And,
            (Op::Or, _) => Action::Or,
            (Op::Neg, _) => Action::Neg,
            (Op::Abs, _) => Action::Abs,
            (Op::Sqrt, _) => Action::Sqrt,
            (Op::Floor, _) => Action::Floor,
            (Op::Round, _) => Action::Round,
            (Op::Not, _) => Action::Not,
            (Op::Exponent, _) => Action::Exponent,
            (Op::HighPart, _) => Action::HighPart,
            (Op::Wrap, _) => Action::Wrap,
            _ => unreachable!("{op:?} is lowered away, or is no instruction"),
        };
        (action, [a, b], 0.0)
    }
}

/// Which slot holds each node.
struct Homes {
    homes: Vec<u32>,
    /// The reads of each node that are still to come.
    reads: Vec<usize>,
    /// The slots from here on are reused.
    first_spare: u32,
    slots: u32,
    free: Vec<u32>,
}

impl Homes {
    fn read(&mut self, node: &mut u32) {
        if *node != NO_SLOT {
            let index = std::mem::replace(node, self.homes[*node as usize]) as usize;
            self.reads[index] -= 1;
            if self.reads[index] == 0 && *node >= self.first_spare {
                self.free.push(*node);
            }
        }
    }

    fn write(&mut self, node: &mut u32) {
        if *node != NO_SLOT {
            let index = *node as usize;
            if self.homes[index] == NO_SLOT && self.reads[index] > 0 {
                self.homes[index] = self.free.pop().unwrap_or(self.slots);
                self.slots = self.slots.max(self.homes[index] + 1);
            }
            *node = self.homes[index];
        }
    }
}

/// Replaces nodes by slots. A value that is only ever used from the accumulator gets none.
fn allocate<R: Real>(
    tape: &Tape,
    mut instructions: Vec<Instruction<R>>,
    mut calls: Vec<HostCall>,
) -> Code<R> {
    let (nodes, inputs, outputs) = (tape.nodes(), tape.inputs(), tape.outputs().len());
    let mut homes = vec![NO_SLOT; nodes.len()];
    for (place, &node) in tape.outputs().iter().enumerate() {
        let is_leaf = nodes[node as usize].args.is_empty();
        if is_leaf || homes[node as usize] != NO_SLOT {
            let (action, store) = (Action::Keep, homes.len() as u32);
            instructions.push(Instruction {
                action,
                repeats: 0,
                load: node,
                a: NO_SLOT,
                b: NO_SLOT,
                store,
                k: R::zero(),
            });
            homes.push((inputs + place) as u32);
        } else {
            homes[node as usize] = (inputs + place) as u32;
        }
    }
    let mut reads = vec![0; homes.len()];
    let operands = instructions.iter().flat_map(|one| [one.load, one.a, one.b]);
    let args = calls.iter().flat_map(|call| call.args.iter().copied());
    operands.chain(args).filter(|&node| node != NO_SLOT).for_each(|node| reads[node as usize] += 1);
    let mut constants = Vec::new();
    for (index, node) in nodes.iter().enumerate().filter(|(index, _)| reads[*index] > 0) {
        if let Op::Input(input) = node.op {
            homes[index] = input;
        } else if let Op::Constant(bits) = node.op {
            homes[index] = (inputs + outputs + constants.len()) as u32;
            constants.push(R::of(f64::from_bits(bits)));
        }
    }
    let first_spare = (inputs + outputs + constants.len()) as u32;
    let mut homes = Homes { homes, reads, first_spare, slots: first_spare, free: Vec::new() };
    let mut pending = calls.iter_mut().peekable();
    for place in 0..=instructions.len() {
        while let Some(call) = pending.next_if(|call| call.before == place) {
            call.args.iter_mut().for_each(|arg| homes.read(arg));
            call.results.iter_mut().for_each(|result| homes.write(result));
        }
        if let Some(Instruction { load, a, b, store, .. }) = instructions.get_mut(place) {
            [load, a, b].into_iter().for_each(|operand| homes.read(operand));
            homes.write(store);
        }
    }
    count_repeats(&mut instructions);
    Code {
        instructions,
        calls,
        constants,
        slots: homes.slots as usize,
        reads: tape.used_inputs(),
        outputs,
    }
}

/// The instruction after a host call always loads, so no run spans a call.
fn count_repeats<R: Real>(instructions: &mut [Instruction<R>]) {
    for place in (1..instructions.len()).rev() {
        let (next, own) = (instructions[place], &mut instructions[place - 1]);
        let may_repeat = matches!(own.action, Action::Add | Action::AddProductK)
            || (own.action == Action::MulAddK && own.a == next.a);
        if may_repeat && next.action == own.action && next.load == NO_SLOT && own.store == NO_SLOT {
            own.repeats = next.repeats.checked_add(1).unwrap_or(0);
        }
    }
}
