//! Values that mean nothing for some inputs, such as a table's beyond its ends.
//!
//! NaN alone cannot mark them, since a comparison would swallow it. So each node gets a fault
//! beside its value: 0, or the number of a reason. A fault passes to whatever uses the value, but not
//! through a branch that is not taken. It ends a loop, and passes to all its results.

use std::sync::Arc;

use smallvec::SmallVec;
use tercet_core::Result;
use tercet_core::tape::{Loop, Node, Op, Tape};

use crate::graph::{place_of, with_graph};
use crate::looping::repeat;
use crate::recording::{MAX_NODES, record};
use crate::replay::walk;
use crate::{Condition, Expr, Reason};

/// Where a function has no value, and why.
#[derive(Debug)]
pub struct Faults {
    /// If any reason ends the call: from the function's inputs to 0, or to the place of such a reason plus 1.
    pub tape: Option<Arc<Tape>>,
    /// All that the function has.
    pub reasons: Vec<Reason>,
}

impl Reason {
    /// One for which an element-wise call returns an error, and a solver's member fails.
    pub fn of_the_call(text: impl Into<String>) -> Self {
        Self { text: text.into(), ends_the_call: true }
    }

    /// One for which only the member fails, in any call.
    pub fn of_a_member(text: impl Into<String>) -> Self {
        Self { text: text.into(), ends_the_call: false }
    }
}

/// The value, which means nothing where `fails` holds. An output that rests on it is then NaN, and
/// the function's [`Faults`] give the `reason`.
pub fn guarded(value: Expr, fails: Condition, reason: Reason) -> Expr {
    if Expr::from(fails).is_zero() {
        return value;
    }
    let place = with_graph(|graph| place_of(&mut graph.reasons, reason, PartialEq::eq));
    Expr::node(Op::Guard(place.unwrap_or(0)), &[value, fails.into()])
}

#[derive(Clone, Copy)]
struct Checked {
    value: Expr,
    fault: Expr,
}

/// A fault if one of the two is.
fn either(first: Expr, second: Expr) -> Expr {
    match (first.is_zero(), second.is_zero()) {
        (true, _) => second,
        (_, true) => first,
        _ if first.0 == second.0 => first,
        _ => first.greater(second),
    }
}

fn any(all: impl IntoIterator<Item = Checked>) -> Expr {
    all.into_iter().map(|checked| checked.fault).fold(0.0.into(), either)
}

/// The fault that a node takes from its operands.
fn inherited(tape: &Tape, node: &Node, args: &[Checked]) -> Expr {
    let any = any(args.iter().copied());
    let fault = |arg: usize| args[arg].fault;
    let holds = |arg: usize| Condition::assume(args[arg].value);
    let is_mask = |arg: usize| tape.nodes()[node.args[arg] as usize].op.is_condition();
    // An operand that settles the result by itself excuses the other.
    let unless = |settles: &dyn Fn(usize) -> Condition| {
        let excuses = |arg: usize| settles(arg) & fault(arg).eq(0.0);
        (excuses(0) | excuses(1)).select(0.0, any)
    };
    match node.op {
        _ if any.is_zero() => any,
        Op::Select if fault(1).is_zero() && fault(2).is_zero() => fault(0),
        Op::Select => either(fault(0), holds(0).select(fault(1), fault(2))),
        Op::Or => unless(&holds),
        Op::And => unless(&|arg| !holds(arg)),
        Op::Mul if is_mask(0) || is_mask(1) => {
            unless(&|arg| Condition::from(is_mask(arg)) & !holds(arg))
        }
        _ => any,
    }
}

/// The outputs of a tape with their faults. `numbers` has the fault of each reason, or 0 to pass over it.
fn spread(tape: &Tape, inputs: &[Checked], numbers: &[f64]) -> Vec<Checked> {
    let of_node = |_, node: &Node, args: &[Checked]| {
        let fault = inherited(tape, node, args);
        let values: SmallVec<[_; 4]> = args.iter().map(|arg| arg.value).collect();
        match node.op {
            Op::Guard(reason) if numbers[reason as usize] == 0.0 => args[0],
            Op::Guard(reason) => {
                let own = Condition::assume(values[1]).select(numbers[reason as usize], 0.0);
                Checked { value: values[0], fault: either(fault, own) }
            }
            op => Checked { value: Expr::apply(op, &values), fault },
        }
    };
    let of_loop = |_, own: &Loop, args: &[Checked]| through_loop(own, args, numbers);
    tape.pick(&walk(tape, &|input| inputs[input], of_node, of_loop))
}

/// The state gains a last part, which holds the first fault.
fn through_loop(own: &Loop, args: &[Checked], numbers: &[f64]) -> Vec<Checked> {
    let (state, captured) = args.split_at(own.states());
    let first: Vec<_> =
        state.iter().map(|part| part.value).chain([any(state.iter().copied())]).collect();
    let mut can_fail = false;
    let (mut last, is_capped) = repeat(&first, own.cap, |present| {
        let sound =
            present[..state.len()].iter().map(|&value| Checked { value, fault: 0.0.into() });
        let outputs =
            spread(&own.body, &sound.chain(captured.iter().copied()).collect::<Vec<_>>(), numbers);
        let fault = any(outputs.iter().copied());
        can_fail = !fault.is_zero();
        // A fault of the condition takes one more trip to reach the state.
        let goes_on = Condition::assume(outputs[0].value) | outputs[0].fault.ne(0.0);
        let is_sound = Condition::from(!can_fail) | present[state.len()].eq(0.0);
        (goes_on & is_sound, outputs[1..].iter().map(|part| part.value).chain([fault]).collect())
    });
    let fault = last.pop().filter(|_| can_fail).unwrap_or(first[state.len()]);
    last.into_iter().chain([is_capped.into()]).map(|value| Checked { value, fault }).collect()
}

/// A tape without guards, whose outputs are NaN where they rest on a fault, and what tells of those.
pub(crate) fn resolve_guards(
    tape: Arc<Tape>,
    reasons: Vec<Reason>,
) -> Result<(Arc<Tape>, Option<Faults>)> {
    if tape.find(&|op| matches!(op, Op::Guard(_)).then_some(())).is_none() {
        return Ok((tape, None));
    }
    let checked = |numbers: Vec<f64>, outputs: fn(Vec<Checked>) -> Vec<Expr>| {
        let make = || {
            let body = |inputs: &[Expr]| {
                let inputs: Vec<_> =
                    inputs.iter().map(|&value| Checked { value, fault: 0.0.into() }).collect();
                Ok(outputs(spread(&tape, &inputs, &numbers)))
            };
            Ok(record(tape.inputs(), MAX_NODES, body)?.tape)
        };
        tape.derived().get(numbers.clone(), make)
    };
    // It is a product, so that the derivative is NaN there too.
    let spoiled = |all: Vec<Checked>| {
        all.iter().map(|output| output.value * output.fault.eq(0.0).select(1.0, f64::NAN)).collect()
    };
    let resolved = checked(vec![0.5; reasons.len()], spoiled)?;
    let numbers: Vec<_> = (1..)
        .zip(&reasons)
        .map(|(number, own)| f64::from(number * u32::from(own.ends_the_call)))
        .collect();
    let ends_the_call = tape.find(&|op| {
        matches!(op, Op::Guard(own) if reasons[own as usize].ends_the_call).then_some(())
    });
    let faults = ends_the_call.map(|()| checked(numbers, |all| vec![any(all)])).transpose()?;
    Ok((resolved, Some(Faults { tape: faults, reasons })))
}
