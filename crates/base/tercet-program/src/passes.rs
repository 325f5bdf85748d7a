//! Recording a tape, and rewriting one.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;
use tercet_core::Result;
use tercet_core::tape::{Op, Tape};

use crate::{Expr, Precision, recording};

/// A solver repeats the user's function for each stage, and lowering multiplies that again.
const MAX_NODES: usize = 4_000_000;

/// Who keeps a compiled form with a tape.
#[derive(Clone, Copy, Debug)]
pub enum Evaluator {
    /// Blocks of SIMD lanes.
    Vector,
    /// WGSL.
    Device,
    /// WGSL, for a device that has elementary functions of its own.
    Vendor,
}

/// Where a tape's tables and host functions start, among those of the tape that it is put in.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "each is a count of slots")]
pub struct Slots {
    pub tables: usize,
    pub hosts: usize,
}

/// What makes one [`Tape`] from others.
pub trait Passes {
    /// Records what `body` computes. The caller keeps track of the slots.
    fn record(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Result<Tape>;

    /// An evaluator's form of the tape, which `compile` makes the first time.
    fn compiled<C: Any + Send + Sync>(
        &self,
        evaluator: Evaluator,
        precision: Precision,
        compile: impl FnOnce(Tape) -> Result<C>,
    ) -> Result<Arc<C>>;

    /// The same function without the elementary functions that the evaluator lacks. Only a device needs `Hold`.
    fn lowered(&self, evaluator: Evaluator, precision: Precision) -> Result<Tape>;

    /// Adds the tape to the present recording, and returns its outputs.
    fn inline(&self, inputs: &[Expr], slots: Slots) -> Vec<Expr>;
}

impl Passes for Tape {
    fn record(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Result<Self> {
        Ok(recording::record(inputs, MAX_NODES, |inputs| Ok(body(inputs)))?.tape)
    }

    fn compiled<C: Any + Send + Sync>(
        &self,
        evaluator: Evaluator,
        precision: Precision,
        compile: impl FnOnce(Tape) -> Result<C>,
    ) -> Result<Arc<C>> {
        let slot = self.compiled_slot(2 * evaluator as usize + usize::from(precision.is_double()));
        if let Some(found) = slot.get().and_then(|found| found.clone().downcast().ok()) {
            return Ok(found);
        }
        // Compiled outside the lock, which a `fork` could otherwise copy while it is held.
        let code = Arc::new(compile(self.lowered(evaluator, precision)?)?);
        slot.get_or_init(|| code.clone());
        Ok(code)
    }

    fn lowered(&self, evaluator: Evaluator, precision: Precision) -> Result<Self> {
        let has_functions = matches!(evaluator, Evaluator::Vendor);
        let spelled = Self::record(self.inputs(), |inputs| {
            self.pick(&replay(self, inputs, |op, args| match op {
                Op::Elementary(function) if !has_functions => precision.spell_out(function, args),
                _ => Expr::apply(op, args),
            }))
        })?;
        let Evaluator::Vector = evaluator else { return Ok(spelled) };
        Self::record(self.inputs(), |inputs| {
            let unheld =
                |op, args: &[Expr]| if op == Op::Hold { args[0] } else { Expr::apply(op, args) };
            spelled.pick(&replay(&spelled, inputs, unheld))
        })
    }

    fn inline(&self, inputs: &[Expr], slots: Slots) -> Vec<Expr> {
        self.pick(&values(self, inputs, slots))
    }
}

/// Adds the tape to the present recording, and returns every node.
pub(crate) fn values(tape: &Tape, inputs: &[Expr], slots: Slots) -> Vec<Expr> {
    replay(tape, inputs, |op, args| {
        let moved = match op {
            Op::Lookup(slot) => Op::Lookup(slot + slots.tables as u32),
            Op::Host { slot, outputs } => Op::Host { slot: slot + slots.hosts as u32, outputs },
            _ => op,
        };
        Expr::apply(moved, args)
    })
}

fn replay(tape: &Tape, inputs: &[Expr], apply: impl Fn(Op, &[Expr]) -> Expr) -> Vec<Expr> {
    let mut values = Vec::with_capacity(tape.nodes().len());
    for node in tape.nodes() {
        let args: SmallVec<[Expr; 4]> = node.args.iter().map(|&arg| values[arg as usize]).collect();
        values.push(match node.op {
            Op::Input(index) => inputs[index as usize],
            op => apply(op, &args),
        });
    }
    values
}
