//! `_wsvec.dat`: for each element, `R1 R2 R3 m n`, a count, and that many shifts `T1 T2 T3`.

use std::collections::HashMap;
use std::ops::Range;

use tercet_core::Result;

use super::shifts::{MAX_SHIFTS, Shifts};
use super::{Cell, Hoppings, cell, describe, element, partner};
use crate::text::{Line, Text};

/// The shifts of one element.
#[derive(Clone, Default)]
struct Entry {
    /// Its line, or 0 while it is missing.
    line: usize,
    shifts: Range<usize>,
}

/// Splits each element evenly over the cells `R + T`.
pub(super) fn apply(text: &Text, hoppings: Hoppings) -> Result<Hoppings> {
    // Builds of Wannier90 that have this setting write an `_hr.dat` with the shifts already in it.
    let title = text.raw_lines().next().unwrap_or_default().to_lowercase().replace([' ', '.'], "");
    if title.contains("write_ndegen_applied=t") {
        return Ok(hoppings);
    }
    let (n, size) = (hoppings.orbitals, hoppings.orbitals.pow(2));
    let blocks: HashMap<Cell, usize> = hoppings.cells.iter().copied().zip(0..).collect();
    let (entries, shifts) = read(text, &hoppings, &blocks)?;

    for (index, entry) in entries.iter().enumerate() {
        let (cell, place) = (hoppings.cells[index / size], index % size);
        let (opposite, transposed) = partner(cell, place, n);
        if let Some(other) = blocks.get(&opposite).map(|block| &entries[block * size + transposed])
        {
            let negated =
                shifts[other.shifts.clone()].iter().rev().map(|shift| shift.map(|index| -index));
            if hoppings.elements[index].norm() > 0.0
                && !negated.eq(shifts[entry.shifts.clone()].iter().copied())
            {
                let element = describe(cell, place, n);
                return Err(text.error(entry.line, format!("not Hermitian: the shifts of {element} are not the opposites of those at line {}", other.line)));
            }
        }
    }
    let ranges = entries.iter().map(|entry| entry.shifts.clone()).collect();
    Shifts { ranges, all: shifts }
        .apply(&hoppings, |index, problem| text.error(entries[index].line, problem))
}

/// An entry for each element, and all their shifts, each element's in ascending order.
fn read(
    text: &Text,
    hoppings: &Hoppings,
    blocks: &HashMap<Cell, usize>,
) -> Result<(Vec<Entry>, Vec<Cell>)> {
    let (n, size) = (hoppings.orbitals, hoppings.orbitals.pow(2));
    let mut entries = vec![Entry::default(); hoppings.elements.len()];
    let mut shifts = Vec::new();
    let mut lines = text.lines().skip_while(|line: &Line<'_>| !line.starts_with_number());
    while let Some(line) = lines.next() {
        let (r, place) = element(&line, &line.columns::<5>("R1 R2 R3 m n")?, n)?;
        let Some(entry) = blocks.get(&r).map(|block| &mut entries[block * size + place]) else {
            return Err(line.error(format!(
                "{} is not in the model, so the two files come from different runs",
                describe(r, place, n)
            )));
        };
        if entry.line != 0 {
            return Err(line.error(format!(
                "{} was already given at line {}",
                describe(r, place, n),
                entry.line
            )));
        }
        let mut next = || {
            lines.next().ok_or_else(|| {
                text.ended(format!("within the shifts of {}. It is cut off", describe(r, place, n)))
            })
        };
        let count = next()?;
        let [field] = count.columns("the number of shifts")?;
        let start = shifts.len();
        for _ in 0..count.integer(field, "the number of shifts", 1, MAX_SHIFTS)? {
            let shift = next()?;
            shifts.push(cell(&shift, &shift.columns::<3>("T1 T2 T3")?, ["T1", "T2", "T3"])?);
        }
        shifts[start..].sort_unstable();
        *entry = Entry { line: line.number, shifts: start..shifts.len() };
    }
    if let Some(index) = entries.iter().position(|entry| entry.line == 0) {
        let element = describe(hoppings.cells[index / size], index % size, n);
        return Err(text.ended(format!(
            "without the shifts of {element}. It is cut off, or comes from another run"
        )));
    }
    Ok((entries, shifts))
}
