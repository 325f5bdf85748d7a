//! What a program's lookups read.

use std::ops::Range;
use std::sync::Arc;

use tercet_core::tape::{Op, Tape};
use tercet_core::{Array, Call, Real, Result, View};
use tercet_program::Table;

/// Single precision counts exactly up to here.
pub(super) const MAX_INDEX: usize = 1 << 24;

/// The content of a slot.
pub(super) enum Slot {
    Table(Table),
    /// The summary of this table. It is made only if the program reads it.
    Summary(Table),
    /// The rows of a source, for the members of one piece at a time.
    Rows {
        source: usize,
    },
}

fn reads(tape: &Tape, slot: usize) -> Result<bool> {
    let lookup = Op::Lookup(slot as u32);
    let find = || Ok(tape.find(&|op| (op == lookup).then_some(())).is_some());
    tape.derived().get(lookup, find).map(|found| *found)
}

impl Slot {
    /// Its entries in the backend's memory, unless they differ between pieces.
    pub fn resident<R: Real>(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        slot: usize,
    ) -> Result<Option<Arc<Array<R>>>> {
        match self {
            Self::Summary(table) if reads(tape, slot)? => table.summary().resident(call).map(Some),
            Self::Table(table) | Self::Summary(table) => table.resident(call).map(Some),
            Self::Rows { .. } => Ok(None),
        }
    }
}

/// A view with each axis that only repeats cut to one element. Only the axes in the range are.
pub(super) fn distinct<'a, R: Real>(view: &View<'a, R>, axes: Range<usize>) -> Result<View<'a, R>> {
    let mut repeating = axes.filter(|&axis| view.layout().strides()[axis] == 0);
    repeating.try_fold(view.clone(), |view, axis| view.slice(axis, 0..1, 1))
}

/// The rows of one piece, as a table.
pub(super) struct Rows<'a, R: Real> {
    given: View<'a, R>,
    copy: Option<Array<R>>,
    /// Where each starts.
    starts: Array<R>,
}

impl<'a, R: Real> Rows<'a, R> {
    pub fn new(call: &Call<'_>, rows: &View<'a, R>) -> Result<Self> {
        let axes = rows.shape().len() - 1;
        let given = distinct(rows, 0..axes)?;
        let is_in_place = given.layout().is_contiguous()
            && given.buffer().is_some() == call.backend().memory().is_some();
        let mut copy = (!is_in_place).then(|| call.allocate(given.shape())).transpose()?;
        copy.iter_mut().try_for_each(|copy| call.transfer(given.clone(), copy.view_mut()))?;
        let starts = (0..given.layout().len()).step_by(given.shape()[axes]);
        let starts = starts.map(|start| R::of(start as f64)).collect();
        let starts = Array::from_vec(starts, [&given.shape()[..axes], &[1]].concat())?;
        Ok(Self { given, copy, starts: call.adopt(starts)? })
    }

    pub fn table(&self) -> Result<View<'_, R>> {
        let rows = self.copy.as_ref().map_or(self.given.clone(), Array::view);
        rows.reshape([self.given.layout().len()])
    }

    /// As a source for a piece of this shape.
    pub fn starts(&self, shape: &[usize]) -> Result<View<'_, R>> {
        self.starts.view().broadcast([shape, &[1]].concat())
    }
}
