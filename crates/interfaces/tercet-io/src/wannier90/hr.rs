//! `_hr.dat`: a title, the orbital count, the cell count, the degeneracies, and a row for each element.

use tercet_core::Result;

use super::table::{Header, Table};
use super::{Hoppings, complex, element, row};
use crate::text::{Line, Text, real};

const COLUMNS: &str = "R1 R2 R3 m n Re Im";

pub(super) fn read(text: &Text) -> Result<Hoppings> {
    let is_title =
        |line: &Line<'_>| !line.starts_with_number() || (line.number == 1 && !is_count(line));
    let lines = text.lines().skip_while(is_title);
    // A first line that is one number is the orbital count, or else a title that looks like it.
    read_body(text, lines.clone()).or_else(|error| match lines.clone().next() {
        Some(first) if first.number == 1 => read_body(text, lines.skip(1)).or(Err(error)),
        _ => Err(error),
    })
}

fn is_count(line: &Line<'_>) -> bool {
    line.columns("a count").is_ok_and(|[field]| real(field).is_some())
}

fn read_body<'a>(
    text: &'a Text,
    mut lines: impl Iterator<Item = Line<'a>> + Clone,
) -> Result<Hoppings> {
    let header = Header::read(text, &mut lines)?;
    let orbitals = header.orbitals;
    let mut lines = lines.skip_while(|line| {
        line.fields().all(|field| real(field).is_none()) && line.columns::<7>(COLUMNS).is_ok()
    });
    let expected = header.degeneracies.len() as u64 * (orbitals as u64).pow(2);
    if let Err(short) = header.check_length(text, lines.clone().count() as u64, expected) {
        // A garbled row is the likelier cause, and can be named.
        for line in lines {
            let fields = row::<7>(&line, COLUMNS)?;
            element(&line, &fields, orbitals)?;
            complex(&line, &fields[5..])?;
        }
        return Err(short);
    }
    let mut table = Table::new(header)?;
    lines.try_for_each(|line| {
        let fields = row::<7>(&line, COLUMNS)?;
        table.insert(&line, element(&line, &fields, orbitals)?, &fields[5..])
    })?;
    table.finish(text)
}
