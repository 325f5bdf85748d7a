//! `_r.dat`: a title, the orbital count, the cell count, and a row for each element of the position matrix.

use tercet_core::{Complex64, Result};

use super::table::PositionTable;
use super::{Hoppings, element, row};
use crate::text::{Line, Text, real};

const COLUMNS: &str = "R1 R2 R3 m n, and Re Im for each of x, y and z";

/// The rows must be those of the model, which makes the counts above them redundant.
pub(super) fn read(text: &Text, hoppings: &Hoppings) -> Result<Vec<Complex64>> {
    let is_header = |line: &Line<'_>| {
        row::<11>(line, COLUMNS).map_or_else(
            |_| line.number == 1 || !line.starts_with_number() || line.fields().count() == 1,
            |fields| fields.iter().all(|field| real(field).is_none()),
        )
    };
    let mut table = PositionTable::new(hoppings)?;
    for line in text.lines().skip_while(is_header) {
        let fields = row::<11>(&line, COLUMNS)?;
        table.insert(&line, element(&line, &fields, hoppings.orbitals)?, &fields[5..])?;
    }
    table.finish(text)
}
