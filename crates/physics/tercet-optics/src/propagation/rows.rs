//! Passes over a field together with tables of the linear operator, such as its exponentials.
//!
//! Rows of a field may share their part of the operator, as plane waves of one angle do. The tables then hold each
//! class of rows once, and a pass spreads them over one small piece of the field at a time.

use tercet_arrays::arrays::Picks;
use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::in_pieces;

/// A pass touches about this many times more arrays than other work does that goes in pieces.
const CROWDING: usize = 8;

pub(super) struct Rows {
    /// The entries of a member.
    pub len: usize,
    /// The row of the tables for each row of a member. It is empty if the tables are as long as a member.
    pub classes: Vec<usize>,
}

/// The arrays of a pass, or of a piece of it. Each has two axes, and the tables broadcast over the first.
pub(super) struct Pass<'a, C: Scalar> {
    pub tables: Vec<View<'a, C>>,
    pub read: Vec<View<'a, C>>,
    pub written: Vec<ViewMut<'a, C>>,
}

fn by_rows<C: Scalar>(arrays: Vec<View<'_, C>>, len: usize) -> Result<Vec<View<'_, C>>> {
    let shapes: Vec<_> = arrays.iter().map(|own| [own.layout().len() / len, len]).collect();
    arrays.into_iter().zip(shapes).map(|(own, shape)| own.reshape(shape)).collect()
}

impl Rows {
    pub fn are_shared(&self) -> bool {
        !self.classes.is_empty()
    }

    /// Runs `work` on the whole pass or on each of its pieces, and returns the results in order.
    pub fn run<C: Scalar, O: Send>(
        &self,
        call: &Call<'_>,
        Pass { tables, read, written }: Pass<'_, C>,
        work: impl Fn(&Call<'_>, Pass<'_, C>) -> Result<O> + Sync,
    ) -> Result<Vec<O>> {
        if !self.are_shared() {
            let tables = by_rows(tables, self.len)?;
            return Ok(vec![work(call, Pass { tables, read, written })?]);
        }
        let width = self.len / self.classes.len();
        let (tables, read) = (by_rows(tables, width)?, by_rows(read, width)?);
        let extent = (read[0].shape()[0], CROWDING * width * size_of::<C>());
        in_pieces(call, extent, written, |call, rows, written| {
            let shape = [1, rows.len() * width];
            let picks = Picks::new(rows.clone().map(|row| self.classes[row % self.classes.len()]));
            let mut spread = Temporary::<C>::new(call, &[tables.len(), shape[1]])?;
            for (at, table) in tables.iter().enumerate() {
                let target = spread.view_mut().slice(0, at..at + 1, 1)?;
                picks.apply(&call.quiet(), [1, table.shape()[0], width], table.clone(), target)?;
            }
            let tables = (0..tables.len()).map(|at| spread.view().slice(0, at..at + 1, 1));
            let read = read.iter().map(|own| own.clone().slice(0, rows.clone(), 1)?.reshape(shape));
            let written = written.into_iter().map(|own| own.reshape(shape));
            let piece = Pass {
                tables: tables.collect::<Result<_>>()?,
                read: read.collect::<Result<_>>()?,
                written: written.collect::<Result<_>>()?,
            };
            work(call, piece)
        })
    }
}
