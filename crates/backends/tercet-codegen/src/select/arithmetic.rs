//! The instructions of one node.

use smallvec::SmallVec;
use tercet_core::tape::Op;

use super::scope::{Forms, Mask, Scope};
use crate::instruction::Operation::{self, *};
use crate::instruction::{Request, Value};
use crate::listing::{Listing, Preset};

impl Listing {
    /// The stored digits of a number, and one whose last digits are the bias of its exponent.
    fn format(&self) -> (u32, f64) {
        let (digits, bias) = self.precision.either((23, 127), (52, 1023));
        (digits, ((1_u64 << digits) + bias) as f64)
    }

    fn with_number(&mut self, operation: Operation, value: Value, number: f64) -> Value {
        let number = self.number(number);
        self.compute(operation, &[value, number])
    }

    fn with_bits(&mut self, operation: Operation, value: Value, bits: u64) -> Value {
        let bits = self.bits(bits);
        self.compute(operation, &[value, bits])
    }

    fn abs(&mut self, x: Value) -> Value {
        self.with_bits(And, x, !self.bits_of(-0.0))
    }

    /// In two factors, so that neither leaves the normal range.
    fn scale(&mut self, x: Value, power: Value, fuses: bool) -> Value {
        let bias = self.format().1;
        let first = if fuses {
            let operands = [power, self.number(0.5), self.number(bias)];
            self.compute(MulAdd, &operands)
        } else {
            let half = self.with_number(Mul, power, 0.5);
            self.with_number(Add, half, bias)
        };
        let taken = self.with_number(Sub, first, 2.0 * bias);
        let second = self.compute(Sub, &[power, taken]);
        [first, second].into_iter().fold(x, |x, exponent| {
            let factor = self.compute(ShiftUp, &[exponent]);
            self.compute(Mul, &[x, factor])
        })
    }

    fn exponent(&mut self, x: Value) -> Value {
        let (digits, bias) = self.format();
        let carried = self.with_bits(AddBits, x, self.bits_of(1.0) - self.bits_of(181.0 / 256.0));
        let field = self.compute(ShiftDown, &[carried]);
        let biased = self.with_number(Or, field, (1_u64 << digits) as f64);
        self.with_number(Sub, biased, bias)
    }

    fn look_up(&mut self, slot: u32, index: Value) -> Value {
        let last = self.preset(Preset::LastIndex(slot));
        // This order turns NaN into 0.
        let index = self.with_number(Greater, index, 0.0);
        let index = self.compute(Lesser, &[index, last]);
        self.compute(Gather(slot as u16), &[index])
    }

    fn both(&mut self, a: Mask, b: Mask) -> Mask {
        let (operation, operands) = match (a.is_negated, b.is_negated) {
            (false, false) => (And, [a, b]),
            (true, false) => (AndNot, [a, b]),
            (false, true) => (AndNot, [b, a]),
            (true, true) => (Or, [a, b]),
        };
        Mask {
            bits: self.compute(operation, &operands.map(|mask| mask.bits)),
            is_negated: operation == Or,
        }
    }
}

impl Scope<'_> {
    /// A sum or a difference with a product in it that nothing else needs, as one operation and its operands.
    fn fused(&self, op: Op, args: &[u32]) -> Option<(Operation, [u32; 3])> {
        let node = |arg: u32| &self.tape.nodes()[arg as usize];
        // With only one of two products rounded, x² − y² would not vanish at x = y.
        let is_unsafe = |&arg: &u32| {
            let has_constant = node(arg).args.iter().any(|&factor| self.constant(factor).is_some());
            node(arg).op == Op::Mul && (op == Op::Sub || !has_constant)
        };
        if !self.fuses || !matches!(op, Op::Add | Op::Sub) || args.iter().all(is_unsafe) {
            return None;
        }
        let is_free =
            |&side: &usize| node(args[side]).op == Op::Mul && self.waiting[args[side] as usize] > 0;
        let side = [1, 0].into_iter().find(is_free)?;
        let operation = if op == Op::Add { MulAdd } else { [MulSub, NegMulAdd][side] };
        let factors = &node(args[side]).args;
        Some((operation, [factors[0], factors[1], args[1 - side]]))
    }

    /// Computes what waits below a node, the largest part first, and then the node.
    pub fn arithmetic(&mut self, index: u32) -> Forms {
        let node = &self.tape.nodes()[index as usize];
        let fused = self.fused(node.op, &node.args);
        let args = fused.as_ref().map_or(&node.args[..], |(_, args)| args);
        let mut order = SmallVec::<[u32; 4]>::from_slice(args);
        order.sort_by_key(|&arg| std::cmp::Reverse(self.waiting[arg as usize]));
        order.into_iter().for_each(|arg| self.settle(arg));
        if fused.is_some() {
            node.args.iter().for_each(|&arg| self.waiting[arg as usize] = 0);
        }
        let is_mask = |arg: usize| {
            self.forms[args[arg] as usize].mask.is_some() && self.is_condition(args[arg])
        };
        match node.op {
            Op::Not => (!self.truth(args[0])).into(),
            Op::And | Op::Or => {
                let [a, b] = [0, 1].map(|arg| self.truth(args[arg]));
                if node.op == Op::And {
                    self.listing.both(a, b)
                } else {
                    !self.listing.both(!a, !b)
                }
                .into()
            }
            Op::Equal if is_mask(0) && is_mask(1) => {
                let [a, b] = [0, 1].map(|arg| self.truth(args[arg]));
                Mask {
                    bits: self.listing.compute(Xor, &[a.bits, b.bits]),
                    is_negated: a.is_negated == b.is_negated,
                }
                .into()
            }
            Op::Select => self.choice(args).into(),
            Op::CopySign => self.copy_sign(args).into(),
            op => {
                let operands: SmallVec<[_; 4]> = args.iter().map(|&arg| self.real(arg)).collect();
                match fused {
                    Some((operation, _)) => self.listing.compute(operation, &operands).into(),
                    None => self.of_numbers(op, &operands),
                }
            }
        }
    }

    fn is_condition(&self, node: u32) -> bool {
        self.tape.nodes()[node as usize].op.is_condition()
    }

    fn of_numbers(&mut self, op: Op, operands: &[Value]) -> Forms {
        let x = operands[0];
        let listing = &mut *self.listing;
        let plain = match op {
            Op::Add => Add,
            Op::Sub => Sub,
            Op::Mul => Mul,
            Op::Div => Div,
            Op::Sqrt => Sqrt,
            Op::Floor => Floor,
            Op::Round => Round,
            Op::Lesser => Lesser,
            Op::Greater => Greater,
            Op::Less => Less,
            Op::LessEqual => LessEqual,
            Op::Equal => Equal,
            Op::Hold => return x.into(),
            Op::Neg => return listing.with_number(Xor, x, -0.0).into(),
            Op::Abs => return listing.abs(x).into(),
            Op::Scale => return listing.scale(x, operands[1], self.fuses).into(),
            Op::Exponent => return listing.exponent(x).into(),
            Op::HighPart => {
                return listing.with_bits(And, x, u64::MAX << (listing.format().0 / 2 + 1)).into();
            }
            Op::Lookup(slot) => return listing.look_up(slot, x).into(),
            Op::Wrap => return self.wrap(x).into(),
            _ => unreachable!("{op:?} is lowered away, or is no arithmetic"),
        };
        let bits = listing.compute(plain, operands);
        if op.is_condition() { Mask { bits, is_negated: false }.into() } else { bits.into() }
    }

    fn choice(&mut self, args: &[u32]) -> Value {
        let mask = self.truth(args[0]);
        let has_no_bits =
            [1, 2].map(|arg| self.constant(args[arg]).is_some_and(|number| number.to_bits() == 0));
        let [yes, no] = [1, 2].map(|arg| self.real(args[arg]));
        match has_no_bits {
            [_, true] => self.masked(mask, yes),
            [true, _] => self.masked(!mask, no),
            _ if mask.is_negated => self.listing.compute(Blend, &[mask.bits, no, yes]),
            _ => self.listing.compute(Blend, &[mask.bits, yes, no]),
        }
    }

    fn copy_sign(&mut self, args: &[u32]) -> Value {
        let [size, like] = [0, 1].map(|arg| self.real(args[arg]));
        let operands = [self.listing.abs(size), self.listing.with_number(And, like, -0.0)];
        self.listing.compute(Or, &operands)
    }

    fn wrap(&mut self, angle: Value) -> Value {
        let angles = self.listing.copy(angle);
        let operands =
            [self.listing.number(self.listing.precision.large_angle()), self.listing.abs(angles)];
        let is_large = self.listing.compute(Less, &operands);
        let mask = self.narrowed(Mask { bits: is_large, is_negated: false });
        self.listing.ask(mask, Request::Wrap { mask, angles });
        angles
    }
}
