//! Whether a function may jump as some of its inputs change.

use tercet_core::tape::{Elementary, Loop, Node, Op, Tape};

use crate::replay::walk;

#[derive(Clone, Copy, Default, PartialEq)]
struct Dependence {
    /// The marks of all inputs that it depends on.
    marks: u32,
    jumps: bool,
    /// It is the constant NaN, which a fault selects.
    is_fault: bool,
}

fn joined(x: &[Dependence]) -> Dependence {
    let marks = x.iter().fold(0, |marks, operand| marks | operand.marks);
    Dependence { marks, jumps: x.iter().any(|operand| operand.jumps), is_fault: false }
}

fn outputs(tape: &Tape, inputs: &[Dependence], matters: &dyn Fn(u32) -> bool) -> Vec<Dependence> {
    let of_node = |_, node: &Node, x: &[Dependence]| {
        let all = joined(x);
        let deciding = |marks: u32| Dependence { jumps: all.jumps || matters(marks), ..all };
        match node.op {
            Op::Constant(bits) => Dependence { is_fault: f64::from_bits(bits).is_nan(), ..all },
            Op::Select if x[1].is_fault || x[2].is_fault => joined(&x[1..]),
            Op::Interpolated(_) => joined(&x[1..]),
            Op::Less | Op::LessEqual | Op::Floor | Op::Round => deciding(all.marks),
            Op::Elementary(Elementary::Fmod) => deciding(all.marks),
            Op::CopySign => deciding(x[1].marks),
            _ => all,
        }
    };
    // A loop is taken to end where its result has converged, so its condition is no jump.
    let of_loop = |_, own: &Loop, x: &[Dependence]| {
        let mut inputs = x.to_vec();
        loop {
            let before = inputs.clone();
            for (part, next) in inputs.iter_mut().zip(&outputs(&own.body, &before, matters)[1..]) {
                *part = joined(&[*part, *next]);
            }
            if inputs == before {
                return [&inputs[..own.states()], &[Dependence::default()]].concat();
            }
        }
    };
    tape.pick(&walk(tape, &|input| inputs[input], of_node, of_loop))
}

/// Whether an output rests on a comparison or a rounding that `matters`, by the marks of the inputs that it depends on.
///
/// `abs`, `min`, `max` and tables are continuous, and do not count.
pub fn jumps(tape: &Tape, marks: &[u32], matters: impl Fn(u32) -> bool) -> bool {
    let inputs: Vec<_> =
        marks.iter().map(|&marks| Dependence { marks, ..Dependence::default() }).collect();
    joined(&outputs(tape, &inputs, &matters)).jumps
}
