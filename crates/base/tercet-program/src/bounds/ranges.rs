//! The values that each operation takes over ranges of its operands.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use tercet_core::tape::{Elementary, Node, Op, Tape};

use super::interval::Interval;
use super::special;
use crate::derive::partial;
use crate::recording::{MAX_NODES, record};
use crate::replay::walk;
use crate::{Condition, Expr};

const INFINITY: f64 = f64::INFINITY;

/// Whether both operands of a node are the same value.
pub(super) fn has_equal_operands(node: &Node) -> bool {
    matches!(node.args[..], [a, b] if a == b)
}

/// The range of an operation. That of a truth value is from 0 to 1 where it is undecided.
///
/// Operands beyond the operation's domain are left out.
#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn range(op: Op, x: &[Interval]) -> Interval {
    if x.iter().all(|operand| operand.is_point()) {
        let operands: Vec<_> = x.iter().map(|operand| operand.low).collect();
        return Interval::point(Expr::apply(op, &operands));
    }
    let (a, b) = (x[0], x[x.len() - 1]);
    let unary = |end: Expr| Expr::apply(op, &[end]);
    let binary = |a: Expr, b: Expr| Expr::apply(op, &[a, b]);
    match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a * b.recip(),
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Sqrt => a.clamped(0.0, INFINITY).rising(unary),
        Op::Floor | Op::Round => a.rising(unary),
        Op::CopySign => a.abs() * b.rising(|end| Expr::from(1.0).copysign(end)),
        Op::Less | Op::LessEqual => Interval::new(binary(a.high, b.low), binary(a.low, b.high)),
        Op::Equal => Interval::new(a.high.le(b.low) & b.high.le(a.low), (a - b).holds(0.0)),
        Op::And | Op::Or | Op::Lesser | Op::Greater => {
            Interval::new(binary(a.low, b.low), binary(a.high, b.high))
        }
        Op::Not => a.falling(unary),
        Op::Select => selection(a, x[1], x[2]),
        // A function asks for an exponent only to rescale by a power of two that cancels.
        Op::Exponent => Interval::point(0.0),
        Op::Scale => a * b.rising(|power| Expr::from(1.0).scale(power)),
        Op::HighPart | Op::Hold | Op::Wrap | Op::Record | Op::Guard(_) | Op::Interpolated(_) => a,
        Op::Elementary(function) => elementary(function, a, b),
        Op::Special(function) => special::range(function, x),
        Op::Lookup(_) | Op::Host { .. } | Op::Loop(_) | Op::Returned(_) => Interval::entire(),
        Op::Input(_) | Op::Constant(_) | Op::State { .. } => unreachable!("it has no operand"),
    }
}

fn selection(condition: Interval, yes: Interval, no: Interval) -> Interval {
    if yes.is_nan() || no.is_nan() {
        return if yes.is_nan() { no } else { yes };
    }
    let [always, sometimes] = condition.ends().map(Condition::assume);
    Interval::chosen(always, yes, no).hull(Interval::chosen(sometimes, yes, no))
}

/// Whether a range holds `phase` plus a whole number of periods.
fn meets(x: Interval, phase: f64, period: f64) -> Condition {
    let turns = x.rising(|end| (end - phase) * period.recip());
    turns.high.floor().ge(turns.low)
}

/// A sine wave with these values at the ends, and a crest at `crest`.
fn wave(x: Interval, values: [Expr; 2], crest: f64) -> Interval {
    let plain = Interval::between(values);
    Interval::new(
        meets(x, crest + PI, TAU).select(-1.0, plain.low),
        meets(x, crest, TAU).select(1.0, plain.high),
    )
}

/// Whether the range of the point `(x, y)` meets the cut of its angle.
pub(super) fn meets_cut(y: Interval, x: Interval) -> Condition {
    x.low.le(0.0) & y.low.lt(0.0) & y.high.ge(0.0)
}

/// Whether the remainder of `x` by `y` may jump.
pub(super) fn wraps(x: Interval, y: Interval) -> Condition {
    let quotients = (x * y.recip()).rising(Expr::trunc);
    quotients.low.lt(quotients.high)
}

fn elementary(function: Elementary, x: Interval, y: Interval) -> Interval {
    use Elementary::*;
    let of = |end: Expr| Expr::apply(Op::Elementary(function), &[end]);
    let at_corners = |x: Interval| {
        let of_both = |a: Expr, b: Expr| Expr::apply(Op::Elementary(function), &[a, b]);
        let [low, high] = y.ends().map(|b| Interval::between(x.ends().map(|a| of_both(a, b))));
        if y.is_point() { low } else { low.hull(high) }
    };
    match function {
        Exp | Exp2 | Expm1 | Cbrt | Sinh | Tanh | Asinh | Erf => x.rising(of),
        Log | Log2 | Log10 => x.clamped(0.0, INFINITY).rising(of),
        Log1p => x.clamped(-1.0, INFINITY).rising(of),
        Asin | Atanh => x.clamped(-1.0, 1.0).rising(of),
        Acos => x.clamped(-1.0, 1.0).falling(of),
        Acosh => x.clamped(1.0, INFINITY).rising(of),
        Erfc => x.falling(of),
        Cosh => x.abs().rising(of),
        Sin => wave(x, x.ends().map(of), FRAC_PI_2),
        Cos => wave(x, x.ends().map(of), 0.0),
        Tan => x.rising(of).unless(meets(x, FRAC_PI_2, PI)),
        Hypot => Interval::new(x.least().hypot(y.least()), x.largest().hypot(y.largest())),
        Atan2 => Interval::chosen(meets_cut(x, y), Interval::around(PI), at_corners(x)),
        Fmod => {
            let any = Interval::around(y.largest()).within(x.hull(Interval::point(0.0)));
            Interval::chosen(wraps(x, y), any, at_corners(x))
        }
        Pow => {
            // A negative base has only whole powers, and an odd one keeps its sign.
            let sizes = at_corners(x.abs());
            let half = 0.5 * y.low;
            let is_odd = x.low.lt(0.0) & (half - half.floor()).eq(0.5);
            let signed = Interval::chosen(x.high.lt(0.0), -sizes, sizes.hull(-sizes));
            Interval::chosen(is_odd, signed, sizes)
        }
    }
}

/// The range of the derivative of `value = op(x)` by the operand `arg`.
pub(super) fn partial_range(op: Op, x: &[Interval], value: Interval, arg: usize) -> Interval {
    let given = [x, &[value]].concat();
    let formula = record(given.len(), MAX_NODES, |inputs| {
        let known = |(range, &input): (&Interval, &Expr)| match range.low.constant() {
            Some(constant) if range.is_point() => constant.into(),
            _ => input,
        };
        let inputs: Vec<_> = given.iter().zip(inputs).map(known).collect();
        Ok(vec![partial(op, &inputs[..x.len()], inputs[x.len()], arg)])
    });
    formula.map_or(Interval::entire(), |formula| of_formula(&formula.tape, &given))
}

/// The range of a tape's first output.
fn of_formula(tape: &Tape, inputs: &[Interval]) -> Interval {
    let of_node = |_, node: &Node, x: &[Interval]| match node.op {
        Op::Mul if has_equal_operands(node) => x[0].square(),
        Op::Equal if has_equal_operands(node) => Interval::point(1.0),
        op => range(op, x),
    };
    let of_loop = |_, own: &tercet_core::tape::Loop, _: &[Interval]| {
        vec![Interval::entire(); own.states() + 1]
    };
    tape.pick(&walk(tape, &|input| inputs[input], of_node, of_loop))[0]
}
