//! The ends of a stencil's lines.
//!
//! Neighbours along the last axis are read where they lie, which is wrong where they lie across the end of a line.
//! Those few members are then computed again. That costs less than a mended copy of each row.

use smallvec::SmallVec;
use tercet_core::Result;

use super::loader::Loader;
use super::machine::Machine;
use super::plan::Plan;
use super::rows::Rows;
use super::sinks::Sinks;
use crate::pack::Lane;
use crate::scratch::Scratch;

pub struct Edges<R: 'static> {
    /// The members at the start of a line, and at its end, that have a neighbour beyond it.
    reach: [usize; 2],
    /// The place of each such member in the strip, and its column.
    members: Scratch<[usize; 2]>,
    /// The routine's rows, for those members alone.
    rows: Rows<R>,
}

impl<R: Lane> Edges<R> {
    pub fn new(plan: &Plan<'_, R>, reach: [usize; 2]) -> Self {
        let lines = plan.strip / plan.inputs.shape[plan.inputs.shape.len() - 1] + 2;
        let most = plan.strip.min(lines * (reach[0] + reach[1]));
        let width = most.next_multiple_of(plan.routine.lanes());
        let rows = Rows::new(plan.written_rows + plan.readers.len(), width);
        Self { reach, members: Scratch::new(most, [0; 2]), rows }
    }

    /// Replaces their results among the members from `first` on, which the loader still holds.
    pub fn mend(
        &mut self,
        loader: &Loader<'_, R>,
        machine: &mut Machine<'_, R>,
        first: usize,
        sinks: &mut Sinks<'_, R>,
    ) -> Result<()> {
        let count = loader.find_edges(self.reach, &mut self.members);
        if count == 0 {
            return Ok(());
        }
        let members = &self.members[..count];
        for (reader, row) in self.rows.iter_mut().skip(sinks.targets.len()).enumerate() {
            loader.gather(reader, members, row);
        }
        let rows: SmallVec<[_; 32]> = self.rows.iter_mut().map(<[R]>::as_mut_ptr).collect();
        #[expect(unsafe_code, reason = "rows are passed by their addresses")]
        // SAFETY: each row is this one's own, and holds whole blocks for all of these members.
        unsafe { machine.run(&rows, 0..count, sinks) }?;
        for (target, row) in sinks.targets.iter_mut().zip(self.rows.iter()) {
            for (&[place, _], &value) in members.iter().zip(row) {
                target.data[first + place] = value;
            }
        }
        Ok(())
    }
}
