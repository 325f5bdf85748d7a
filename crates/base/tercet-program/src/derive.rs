//! Forward derivatives of a tape, and the growth of rounding errors along it.

use std::cell::Cell;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use smallvec::SmallVec;
use tercet_core::Error;
use tercet_core::tape::{Elementary, Loop, Node, Op, Special, Tape};

use crate::looping::repeat;
use crate::replay::{Slots, values, walk};
use crate::{Condition, Expr, fail, special};

/// Near the largest number of single precision.
const HUGE: f64 = 1e25;

/// What is passed along a tape.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// A change of the inputs.
    Slope,
    /// The errors that each node commits, all adding up.
    Rounding,
    /// The same with their signs. Over many trips of a loop, the worst case would grow without bound.
    SignedRounding,
}

/// A tape that has been added to the present recording, and can be differentiated there.
pub struct Linearised<'a> {
    tape: &'a Tape,
    slots: Slots,
    values: Vec<Expr>,
}

impl<'a> Linearised<'a> {
    /// Adds the tape, which calls no host function, to the present recording.
    pub fn new(tape: &'a Tape, inputs: &[Expr], slots: Slots) -> Self {
        Self { tape, slots, values: values(tape, inputs, slots) }
    }

    /// The outputs.
    pub fn outputs(&self) -> Vec<Expr> {
        self.tape.pick(&self.values)
    }

    /// The derivative of each output by one input. It is the constant 0 where there is no dependence.
    pub fn derivatives(&self, input: usize) -> Vec<Expr> {
        self.along(|index| f64::from(index == input).into())
    }

    /// To first order, the change of each output when each input moves by `change` of its index.
    pub fn along(&self, change: impl Fn(usize) -> Expr) -> Vec<Expr> {
        self.propagate(&change, Change::Slope)
    }

    /// To first order, the most that rounding changes each output, in units of ε.
    pub fn rounding(&self) -> Vec<Expr> {
        self.rounding_from(|_| 0.0.into())
    }

    /// The same where each input is already off by `doubt` of its index, in those units.
    pub fn rounding_from(&self, doubt: impl Fn(usize) -> Expr) -> Vec<Expr> {
        self.propagate(&doubt, Change::Rounding)
    }

    /// Where the slope of the steps that a member takes may not be that of the function, along some of the first inputs.
    ///
    /// That is so where an equality holds at this point alone, and after a loop that decides by those inputs: a
    /// bisection has no slope, and an iteration that starts at its answer has that of the start.
    pub fn may_mislead(&self, inputs: usize) -> Condition {
        let nodes = self.tape.nodes();
        let has_deciding_loop = Cell::new(false);
        dependence(self.tape, &|input| input < inputs, false, &has_deciding_loop);
        let equalities: Vec<_> =
            (0..nodes.len()).filter(|&index| nodes[index].op == Op::Equal).collect();
        let mut may_mislead = Condition::from(has_deciding_loop.get());
        for input in (0..inputs).filter(|_| !equalities.is_empty()) {
            let slopes = self.changes(&|index| f64::from(index == input).into(), Change::Slope);
            for &index in &equalities {
                let [a, b] = [0, 1].map(|arg| slopes[nodes[index].args[arg] as usize]);
                may_mislead =
                    may_mislead | (Condition::assume(self.values[index]) & (a.lt(b) | a.gt(b)));
            }
        }
        may_mislead
    }

    fn propagate(&self, of_input: &dyn Fn(usize) -> Expr, kind: Change) -> Vec<Expr> {
        self.tape.pick(&self.changes(of_input, kind))
    }

    /// Gives each node its operands' changes times the partial derivatives, and any error of its own.
    fn changes(&self, of_input: &dyn Fn(usize) -> Expr, kind: Change) -> Vec<Expr> {
        let operands = |index: usize| -> SmallVec<[Expr; 4]> {
            self.tape.nodes()[index].args.iter().map(|&arg| self.values[arg as usize]).collect()
        };
        // Whether a node is constant on one side of a branch. An infinite slope must not make NaN of that.
        let may_be_flat = vec![Cell::new(false); self.values.len()];
        walk(
            self.tape,
            of_input,
            |index, node, dx| {
                let value = self.values[index];
                let passed = passed_on(node.op, &operands(index), value, dx, kind);
                if kind != Change::Slope {
                    return passed + committed(node, value);
                }
                let is_flat =
                    |arg: usize| dx[arg].is_zero() || may_be_flat[node.args[arg] as usize].get();
                may_be_flat[index].set(match node.op {
                    Op::Select => is_flat(1) || is_flat(2),
                    Op::Lesser | Op::Greater => is_flat(0) || is_flat(1),
                    _ => (0..dx.len()).all(is_flat),
                });
                let can_be_steep =
                    matches!(node.op, Op::Mul | Op::Div | Op::Elementary(_) | Op::Special(_));
                if passed.is_zero() || !(can_be_steep && may_be_flat[index].get()) {
                    return passed;
                }
                dx.iter()
                    .fold(!value.is_nan(), |all, change| all & change.eq(0.0))
                    .select(0.0, passed)
            },
            |index, own, dx| self.through_loop(own, &operands(index), dx, kind),
        )
    }

    /// The changes of a loop's results, from a loop that carries them beside the state.
    fn through_loop(&self, own: &Loop, x: &[Expr], dx: &[Expr], kind: Change) -> Vec<Expr> {
        let states = own.states();
        let inner = if kind == Change::Slope { kind } else { Change::SignedRounding };
        // A part that never changes is left out, since 0 times an infinite slope would be NaN.
        let mut changing: Vec<_> = (0..states).filter(|&part| !dx[part].is_zero()).collect();
        loop {
            let carried = changing.clone();
            let first: Vec<_> =
                x[..states].iter().copied().chain(carried.iter().map(|&part| dx[part])).collect();
            let (last, _) = repeat(&first, own.cap, |state| {
                let body = Linearised::new(
                    &own.body,
                    &[&state[..states], &x[states..]].concat(),
                    self.slots,
                );
                let of_input = |input: usize| match carried.binary_search(&input) {
                    Ok(place) => state[states + place],
                    Err(_) => dx[input],
                };
                let changes = &body.propagate(&of_input, inner)[1..];
                changing.extend((0..states).filter(|&part| !changes[part].is_zero()));
                let outputs = body.outputs();
                let next =
                    outputs[1..].iter().copied().chain(carried.iter().map(|&part| changes[part]));
                (Condition::assume(outputs[0]), next.collect())
            });
            changing.sort_unstable();
            changing.dedup();
            if changing == carried {
                let mut results = vec![Expr::from(0.0); states + 1];
                for (&part, &change) in carried.iter().zip(&last[states..]) {
                    results[part] = if kind == Change::Rounding { change.abs() } else { change };
                }
                return results;
            }
        }
    }
}

/// Whether each output depends on a varying input, by way of conditions too. Notes if a condition within a loop does.
fn dependence(
    tape: &Tape,
    varies: &dyn Fn(usize) -> bool,
    is_a_body: bool,
    decides: &Cell<bool>,
) -> Vec<bool> {
    let of_node = |_, node: &Node, args: &[bool]| {
        let depends = args.contains(&true);
        decides.set(decides.get() || (is_a_body && depends && node.op.is_condition()));
        depends
    };
    let of_loop = |_, own: &Loop, args: &[bool]| {
        let mut inputs = args.to_vec();
        loop {
            let next = dependence(&own.body, &|input| inputs[input], true, decides);
            let Some(first) = (0..own.states()).find(|&part| next[1 + part] && !inputs[part])
            else {
                return [&inputs[..own.states()], &next[..1]].concat();
            };
            (first..own.states()).for_each(|part| inputs[part] |= next[1 + part]);
        }
    };
    tape.pick(&walk(tape, varies, of_node, of_loop))
}

/// The error that a node commits, in units of ε.
fn committed(node: &Node, value: Expr) -> Expr {
    match node.op {
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Sqrt | Op::Constant(_) => value.abs(),
        Op::Elementary(_) => 4.0 * value.abs(),
        Op::Special(_) => 8.0 * value.abs(),
        _ => 0.0.into(),
    }
}

/// The change of `value = op(x)` when the operands change by `dx`.
fn passed_on(op: Op, x: &[Expr], value: Expr, dx: &[Expr], kind: Change) -> Expr {
    let weighted = |slope: Expr| if kind == Change::Rounding { slope.abs() } else { slope };
    let is_order = |arg: usize| matches!((op, arg), (Op::Special(Special::Jv), 0));
    match op {
        _ if dx.iter().all(|change| change.is_zero()) => 0.0.into(),
        Op::Select if dx[1].is_zero() && dx[2].is_zero() => 0.0.into(),
        Op::Select => Condition::assume(x[0]).select(dx[1], dx[2]),
        Op::Lesser => x[0].lt(x[1]).select(dx[0], dx[1]),
        Op::Greater => x[0].gt(x[1]).select(dx[0], dx[1]),
        Op::Scale => dx[0].scale(x[1]),
        // With the divisor's relative change, which stays in range where its square would not.
        Op::Div => {
            let inverse = weighted(x[1].recip());
            let by_divisor = weighted(-value).times(dx[1].times(inverse));
            // The change of a huge divisor overflows a little before the divisor does.
            let is_crushed =
                dx[1].abs().eq(f64::INFINITY) & x[1].abs().gt(HUGE) & value.abs().lt(HUGE.recip());
            let vanishes = Condition::from(!dx[1].is_zero()) & (value.eq(0.0) | is_crushed);
            dx[0].times(inverse) + vanishes.select(0.0, by_divisor)
        }
        _ => (0..x.len())
            .filter(|&arg| !dx[arg].is_zero() && (kind == Change::Slope || !is_order(arg)))
            .map(|arg| chain(op, weighted(partial(op, x, value, arg)), dx[arg]))
            .sum(),
    }
}

/// A slope times a change. Where a root's slope is infinite, no change still gives none.
fn chain(op: Op, slope: Expr, change: Expr) -> Expr {
    let is_root = matches!(op, Op::Sqrt | Op::Elementary(Elementary::Pow | Elementary::Cbrt));
    if is_root { change.eq(0.0).select(0.0, slope * change) } else { slope.times(change) }
}

/// The derivative of `value = op(x)` by the operand `arg`.
///
/// Every operation is named, so that a new one does not compile until it has a rule.
#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn partial(op: Op, x: &[Expr], value: Expr, arg: usize) -> Expr {
    let sign = |x: Expr| Expr::from(1.0).copysign(x);
    match op {
        Op::Add | Op::Hold | Op::HighPart | Op::Wrap => 1.0.into(),
        Op::Sub if arg == 0 => 1.0.into(),
        Op::Sub | Op::Neg => (-1.0).into(),
        Op::Mul => x[1 - arg],
        Op::Abs => sign(x[0]),
        Op::Sqrt => 0.5 / value,
        Op::CopySign if arg == 0 => sign(x[0]) * sign(x[1]),
        Op::Elementary(function) => elementary_partial(function, x, value, arg),
        Op::Special(function) => special::partial(function, x, value, arg),
        Op::Record | Op::Guard(_) | Op::Interpolated(_) => f64::from(arg == 0).into(),
        // These are constant between their jumps.
        Op::CopySign | Op::Floor | Op::Round | Op::Exponent | Op::Lookup(_) => 0.0.into(),
        Op::Less | Op::LessEqual | Op::Equal | Op::And | Op::Or | Op::Not => 0.0.into(),
        Op::Host { .. } | Op::Returned(_) => {
            fail(Error::invalid("trace: a host function has no exact derivative."))
        }
        Op::Input(_) | Op::Constant(_) | Op::State { .. } => unreachable!("it has no operand"),
        Op::Select | Op::Lesser | Op::Greater | Op::Scale | Op::Div | Op::Loop(_) => {
            unreachable!("it has a rule of its own")
        }
    }
}

fn elementary_partial(function: Elementary, operands: &[Expr], value: Expr, arg: usize) -> Expr {
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    match function {
        Elementary::Exp => value,
        Elementary::Exp2 => LN_2 * value,
        Elementary::Expm1 => x.exp(),
        Elementary::Log => x.recip(),
        Elementary::Log2 => LN_2.recip() / x,
        Elementary::Log10 => LN_10.recip() / x,
        Elementary::Log1p => (1.0 + x).recip(),
        Elementary::Pow if arg == 0 => y.eq(0.0).select(0.0, y * x.powf(y - 1.0)),
        Elementary::Pow => value.eq(0.0).select(0.0, value * x.abs().ln()),
        Elementary::Cbrt => (3.0 * value * value).recip(),
        Elementary::Hypot => value.eq(0.0).select(0.0, operands[arg] / value),
        Elementary::Fmod if arg == 0 => 1.0.into(),
        Elementary::Fmod => ((value - x) / y).round_ties_even(),
        Elementary::Sin => x.cos(),
        Elementary::Cos => -x.sin(),
        Elementary::Tan => 1.0 + value * value,
        Elementary::Asin => ((1.0 - x) * (1.0 + x)).sqrt().recip(),
        Elementary::Acos => -((1.0 - x) * (1.0 + x)).sqrt().recip(),
        Elementary::Atan2 => (if arg == 0 { y } else { -x }) / x.hypot(y) / x.hypot(y),
        Elementary::Sinh => x.cosh(),
        Elementary::Cosh => x.sinh(),
        Elementary::Tanh => x.cosh().powi(-2),
        Elementary::Asinh => x.hypot(1.0).recip(),
        Elementary::Acosh => ((x - 1.0).sqrt() * (x + 1.0).sqrt()).recip(),
        Elementary::Atanh => ((1.0 - x) * (1.0 + x)).recip(),
        Elementary::Erf => FRAC_2_SQRT_PI * (-(x * x)).exp(),
        Elementary::Erfc => -FRAC_2_SQRT_PI * (-(x * x)).exp(),
    }
}
