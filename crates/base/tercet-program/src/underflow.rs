//! The signs of values that are 0 only because they underflow.

use tercet_core::tape::{Elementary, Loop, Node, Op, Special, Tape};

use crate::replay::{Slots, values, walk};
use crate::{Condition, Expr};

/// A value, and what it would be without underflow where it is 0.
#[derive(Clone, Copy)]
struct Faint {
    value: Expr,
    /// ±1 where it has underflowed. It is the constant 0 for a value that cannot.
    lost_sign: Expr,
    /// About the logarithm of its size there.
    lost_log: Expr,
}

impl Faint {
    fn plain(value: Expr) -> Self {
        Self { value, lost_sign: 0.0.into(), lost_log: 0.0.into() }
    }

    fn sign(self) -> Expr {
        self.value.eq(0.0).select(self.lost_sign, Expr::from(1.0).copysign(self.value))
    }

    fn log(self) -> Expr {
        let is_lost = self.value.eq(0.0) & self.lost_sign.ne(0.0);
        is_lost.select(self.lost_log, self.value.abs().ln())
    }
}

/// The sign and the logarithm of the result of an operation, if that is 0.
fn lost(op: Op, x: &[Faint]) -> Option<[Expr; 2]> {
    use Elementary::*;
    let (a, b) = (*x.first()?, *x.last()?);
    let positive = |log: Expr| Some([1.0.into(), log]);
    match op {
        Op::Elementary(Exp | Exp2) => positive(a.value),
        Op::Elementary(Erfc) => positive(-(a.value * a.value)),
        Op::Special(Special::K(_) | Special::Exp1 | Special::Airy(0)) => positive(-a.value),
        Op::Elementary(Pow) => {
            let is_even = (0.5 * b.value).floor().eq(0.5 * b.value);
            Some([is_even.select(a.sign().abs(), a.sign()), b.value * a.log()])
        }
        Op::Div => Some([a.sign() * b.sign(), a.log() - b.log()]),
        _ if x.iter().all(|operand| operand.lost_sign.is_zero()) => None,
        Op::Mul => Some([a.sign() * b.sign(), a.log() + b.log()]),
        Op::Add | Op::Sub => {
            let other = if op == Op::Add { b.sign() } else { -b.sign() };
            let larger = a.log().gt(b.log()).select(a.sign(), other);
            let cancels = a.value.ne(0.0) | (a.log().eq(b.log()) & a.sign().ne(other));
            Some([cancels.select(0.0, larger), a.log().greater(b.log())])
        }
        Op::Neg => Some([-a.sign(), a.log()]),
        Op::Abs | Op::Sqrt => Some([a.sign().abs(), a.log()]),
        Op::Hold | Op::Scale | Op::Elementary(Expm1 | Log1p | Sin | Tan | Sinh | Tanh | Erf) => {
            Some([a.value.eq(0.0).select(a.lost_sign, 0.0), a.lost_log])
        }
        Op::Select => {
            let holds = Condition::assume(a.value);
            Some([
                holds.select(x[1].lost_sign, b.lost_sign),
                holds.select(x[1].lost_log, b.lost_log),
            ])
        }
        _ => None,
    }
}

/// For each output that is 0: the sign that it has lost by underflow, or 0 if it is a true zero.
///
/// Underflow is followed from exponentials, powers and quotients, and not through loops.
pub fn underflowed_signs(tape: &Tape, inputs: &[Expr], slots: Slots) -> Vec<Expr> {
    let values = values(tape, inputs, slots);
    let of_node = |index: usize, node: &Node, x: &[Faint]| match lost(node.op, x) {
        Some([lost_sign, lost_log]) => Faint { value: values[index], lost_sign, lost_log },
        None => Faint::plain(values[index]),
    };
    let of_loop = |index: usize, own: &Loop, _: &[Faint]| {
        let mut results = vec![Faint::plain(0.0.into()); own.states() + 1];
        for (node, &value) in tape.nodes().iter().zip(&values).skip(index) {
            if let (Op::Returned(part), true) = (node.op, node.args[..] == [index as u32]) {
                results[part as usize].value = value;
            }
        }
        results
    };
    let all = walk(tape, &|input| Faint::plain(inputs[input]), of_node, of_loop);
    tape.pick(&all).into_iter().map(|output| output.lost_sign).collect()
}
