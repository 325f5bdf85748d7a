//! The user's function within a method.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use tercet_arrays::batch::Batch;
use tercet_core::Real;
use tercet_core::tape::Tape;
use tercet_program::{
    Enclosure, Expr, Function, Linearised, Passes, Precision, Sampling, Slots, Survey, Table,
    underflowed_signs,
};

/// Each method takes the function's own variables, and finds its other inputs at the end of `given`.
#[derive(Clone, Copy)]
pub(crate) struct Callee<'a> {
    pub tape: &'a Tape,
    pub slots: Slots,
    /// Its tables and the slot of their first summary, if it is to be bounded.
    summaries: (&'a [Table], usize),
}

impl<'a> Callee<'a> {
    pub fn new<R: Real>(batch: &mut Batch<'a, R>, function: &'a Function<'_>) -> Self {
        Self { tape: function.tape(), slots: batch.include(function), summaries: (&[], 0) }
    }

    /// One that the method may also [`enclose`](Self::enclose).
    pub fn bounded<R: Real>(batch: &mut Batch<'a, R>, function: &'a Function<'_>) -> Self {
        let plain = Self::new(batch, function);
        Self { summaries: (function.tables(), batch.add_summaries(function)), ..plain }
    }

    /// Another tape with the same slots.
    pub fn with_tape(self, tape: &'a Tape) -> Self {
        Self { tape, ..self }
    }

    pub fn inputs(&self, own: &[Expr], given: &[Expr]) -> Vec<Expr> {
        [own, &given[given.len() + own.len() - self.tape.inputs()..]].concat()
    }

    pub fn call(&self, own: &[Expr], given: &[Expr]) -> Vec<Expr> {
        self.tape.inline(&self.inputs(own, given), self.slots)
    }

    /// It must call no host function.
    pub fn linearised(&self, own: &[Expr], given: &[Expr]) -> Linearised<'a> {
        Linearised::new(self.tape, &self.inputs(own, given), self.slots)
    }

    /// Its outputs, with the least normal number of the right sign for each that has underflowed to 0.
    pub fn signed(&self, own: &[Expr], given: &[Expr], precision: Precision) -> Vec<Expr> {
        let signs = underflowed_signs(self.tape, &self.inputs(own, given), self.slots);
        let restore = |(value, sign): (Expr, Expr)| {
            if sign.is_zero() {
                value
            } else {
                value.eq(0.0).select(sign * precision.tiny(), value)
            }
        };
        self.call(own, given).into_iter().zip(signs).map(restore).collect()
    }

    /// Bounds on its outputs along a stretch.
    pub fn enclose(&self, own: &[Enclosure], given: &[Expr], sampling: Sampling) -> Vec<Enclosure> {
        let args = &given[given.len() + own.len() - self.tape.inputs()..];
        let inputs: Vec<_> =
            own.iter().copied().chain(args.iter().copied().map(Enclosure::fixed)).collect();
        let (tables, summaries) = self.summaries;
        Survey { tables, slots: self.slots, summaries, sampling }.outputs(self.tape, &inputs)
    }

    pub fn key(&self) -> [u64; 5] {
        let (tables, summaries) = self.summaries;
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let layouts = tables.iter().fold(0, |hash, table| hasher.hash_one((hash, table.layout())));
        [
            self.tape.id(),
            self.slots.tables as u64,
            self.slots.hosts as u64,
            summaries as u64,
            layouts,
        ]
    }
}
