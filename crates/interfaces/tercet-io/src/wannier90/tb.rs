//! `_tb.dat`: a title, the lattice, the counts and the degeneracies, then `H(R)` for each cell, and then `r(R)`.

use std::borrow::Cow;

use tercet_core::Result;
use tercet_quantum::tb::Lattice;

use super::table::{Header, PositionTable, Table};
use super::{Cell, Hoppings, cell, place, win};
use crate::text::{Line, Text, real};

fn is_vector(line: &Line<'_>) -> bool {
    line.columns::<3>("").is_ok_and(|fields| fields.iter().all(|field| real(field).is_some()))
}

/// The lines from the lattice on. A first line of three numbers is a title if three more follow it.
fn body(text: &Text) -> impl Iterator<Item = Line<'_>> + Clone {
    let is_title =
        |line: &Line<'_>| !is_vector(line) && (line.number == 1 || !line.starts_with_number());
    let lines = text.lines().skip_while(is_title);
    let has_four = lines.clone().take(4).filter(is_vector).count() == 4;
    lines.skip(usize::from(has_four))
}

/// Whether it is a `_tb.dat`, whatever its name.
pub(super) fn starts_with_lattice(text: &Text) -> bool {
    body(text).take(3).filter(is_vector).count() == 3
}

pub(super) fn read(text: &Text) -> Result<(Hoppings, Lattice)> {
    let mut lines = body(text);
    let vectors: Vec<_> = lines.by_ref().take(3).collect();
    if vectors.len() < 3 {
        return Err(text.ended("before its three lattice vectors"));
    }
    let lattice = win::vectors(&vectors[0], &vectors, 1.0)?;
    let header = Header::read(text, &mut lines)?;
    let orbitals = header.orbitals;
    let block_lines = orbitals.pow(2) + 1;
    let part_lines = header.degeneracies.len() as u64 * block_lines as u64;
    header.check_length(text, lines.clone().count() as u64, 2 * part_lines)?;

    let mut table = Table::new(header)?;
    for_each_row(lines.by_ref().take(part_lines as usize), block_lines, |line, cell| {
        let fields = line.columns::<4>("m n Re Im")?;
        let parts = [fields[2], fields[3]].map(with_exponent_letter);
        table.insert(line, (cell, place(line, &fields, orbitals)?), &parts)
    })?;
    let mut hoppings = table.finish(text)?;

    let mut positions = PositionTable::new(&hoppings)?;
    for_each_row(lines, block_lines, |line, cell| {
        let fields = line.columns::<8>("m n, and Re Im for each of x, y and z")?;
        let parts = fields.map(with_exponent_letter);
        positions.insert(line, (cell, place(line, &fields, orbitals)?), &parts[2..])
    })?;
    hoppings.position_matrix = Some(positions.finish(text)?);
    Ok((hoppings, lattice))
}

/// Gives `take` each row with its cell, which the first line of its block names.
fn for_each_row<'a>(
    lines: impl Iterator<Item = Line<'a>>,
    block_lines: usize,
    mut take: impl FnMut(&Line<'a>, Cell) -> Result<()>,
) -> Result<()> {
    let mut current = [0; 3];
    for (index, line) in lines.enumerate() {
        if index % block_lines == 0 {
            current = cell(&line, &line.columns::<3>("R1 R2 R3")?, ["R1", "R2", "R3"])?;
        } else {
            take(&line, current)?;
        }
    }
    Ok(())
}

/// Fortran drops the `E` to make room for a third digit, as in `0.12345678-100`.
fn with_exponent_letter(field: &str) -> Cow<'_, str> {
    match field.rsplit_once('-') {
        Some((mantissa, exponent))
            if exponent.len() == 3 && mantissa.ends_with(|c: char| c.is_ascii_digit()) =>
        {
            format!("{mantissa}E-{exponent}").into()
        }
        _ => field.into(),
    }
}
