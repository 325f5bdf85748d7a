//! Recording a tape, and rewriting one.

use std::sync::Arc;

use tercet_core::Result;
use tercet_core::tape::{Op, Tape};

use crate::guard::resolve_guards;
use crate::recording::{self, MAX_NODES, Recording};
use crate::replay::{Slots, replay, values};
use crate::{Expr, Precision, special};

/// What a tape is lowered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evaluator {
    /// Blocks of SIMD lanes.
    Vector,
    /// WGSL.
    Device,
    /// WGSL, for a device that has elementary functions of its own.
    Vendor,
}

/// What makes one [`Tape`] from others.
pub trait Passes {
    /// Records what `body` computes. The caller keeps track of the slots.
    fn record(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Result<Tape>;

    /// The same function with its special functions and tables written out, as a backend takes it, if it has any.
    fn expanded(&self, precision: Precision) -> Result<Option<Arc<Tape>>>;

    /// The same function without the elementary functions that the evaluator lacks. Only a device needs `Hold`.
    fn lowered(&self, evaluator: Evaluator, precision: Precision) -> Result<Tape>;

    /// Adds the tape to the present recording, and returns its outputs.
    fn inline(&self, inputs: &[Expr], slots: Slots) -> Vec<Expr>;
}

fn rewritten(tape: &Tape, apply: impl Fn(Op, &[Expr]) -> Expr) -> Result<Tape> {
    Tape::record(tape.inputs(), |inputs| tape.pick(&replay(tape, inputs, &apply)))
}

impl Passes for Tape {
    fn record(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Result<Self> {
        let Recording { tape, reasons, .. } =
            recording::record(inputs, MAX_NODES, |inputs| Ok(body(inputs)))?;
        if reasons.is_empty() {
            return Ok(tape);
        }
        rewritten(&resolve_guards(tape.into(), reasons)?.0, Expr::apply)
    }

    fn expanded(&self, precision: Precision) -> Result<Option<Arc<Self>>> {
        if !self.needs_expansion() {
            return Ok(None);
        }
        let expand = |op, args: &[Expr]| match op {
            Op::Special(function) => special::write_out(precision, function, args),
            Op::Interpolated(_) => args[0],
            _ => Expr::apply(op, args),
        };
        self.derived().get(precision, || rewritten(self, expand)).map(Some)
    }

    fn lowered(&self, evaluator: Evaluator, precision: Precision) -> Result<Self> {
        let spell = |op, args: &[Expr]| match op {
            Op::Elementary(function) if evaluator != Evaluator::Vendor => {
                precision.spell_out(function, args)
            }
            _ => Expr::apply(op, args),
        };
        let spelled = rewritten(self, spell)?;
        if evaluator != Evaluator::Vector {
            return Ok(spelled);
        }
        // A constant that is still held must be rounded to the precision before it is computed with.
        let is_dropped = |op, args: &[Expr]| op == Op::Hold && args[0].constant().is_none();
        rewritten(
            &spelled,
            |op, args| if is_dropped(op, args) { args[0] } else { Expr::apply(op, args) },
        )
    }

    fn inline(&self, inputs: &[Expr], slots: Slots) -> Vec<Expr> {
        self.pick(&values(self, inputs, slots))
    }
}
