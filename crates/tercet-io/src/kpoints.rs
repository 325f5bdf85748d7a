//! Lists of k-points.

use std::path::Path;

use tercet_core::{Array, Error, Result};

use crate::text::{Line, Text, begins_as_number, counts_rows, quote, real};

/// Words by which other codes announce something other than a list of fractional points.
const OTHER_CONVENTIONS: [&str; 6] =
    ["cartesian", "tpiba", "line-mode", "crystal_b", "crystal_c", "automatic"];

/// The same, as VASP lets them be shortened on the line after the count.
const SHORTENED: [&str; 5] = ["c", "k", "cart", "l", "line"];

/// Units that show `kx ky kz` to be Cartesian.
const INVERSE_LENGTHS: [&str; 9] =
    ["1/ang", "1/a", "1/å", "1/nm", "1/bohr", "pi/a", "π/a", "^-1", "⁻¹"];

/// Reads fractional k-points, one on each line, into an array of shape `(points, 3)`.
///
/// Titles and a count may come first, as in Wannier90's `_band.kpt`. A label before the
/// coordinates, and anything after them, such as a weight, is ignored. A header that names the columns
/// `k1 k2 k3` or `kx ky kz` says which they are.
pub fn read_kpoints(path: impl AsRef<Path>) -> Result<Array<f64>> {
    let text = Text::read(path.as_ref())?;
    let mut lines = text
        .lines()
        .filter(|line| !line.text.trim_start().to_lowercase().starts_with("end"))
        .peekable();
    let (mut announced, mut above) = (None, None);
    while let Some(line) = lines.next_if(|line| !is_point(line)) {
        above = Some(line);
        if announced.is_some() && SHORTENED.contains(&line.text.trim().to_lowercase().as_str()) {
            return Err(unsupported(&line, line.text.trim()));
        }
        if let Ok([field]) = line.columns("the count")
            && real(field).is_some()
        {
            announced =
                Some((line.integer(field, "the number of k-points", 1, i32::MAX)? as usize, line));
        }
    }
    let Some(&first) = lines.peek() else {
        return Err(text.ended("before any k-point, a line of three fractional coordinates"));
    };
    let mut named = None;
    for line in text.lines_with_comments().take_while(|line| line.number < first.number) {
        let lower = line.text.to_lowercase();
        if let Some(word) = OTHER_CONVENTIONS.iter().find(|word| lower.contains(**word)) {
            return Err(unsupported(&line, word));
        }
        let is_cartesian =
            line.named_columns([&["kx"]]).is_some() && line.named_columns([&["k1"]]).is_none();
        if let Some(unit) =
            INVERSE_LENGTHS.iter().find(|unit| is_cartesian && lower.contains(**unit))
        {
            return Err(unsupported(&line, unit));
        }
        named = line.named_columns([&["k1", "kx"], &["k2", "ky"], &["k3", "kz"]]).or(named);
    }
    let is_row = |line: &Line<'_>| {
        line.is_garbled(&first) || (named.is_some() && line.fields().filter_map(real).count() > 1)
    };
    if let Some(line) = above.filter(is_row) {
        return Err(line.error("this looks like a k-point, but not all its coordinates are numbers. If it is a title, start it with #"));
    }
    let width = numbers(&first).count();
    let mut k = Vec::new();
    for line in lines {
        if has_gap(&line) {
            return Err(
                line.error("a cell is empty, so it is unclear which numbers are k1, k2 and k3")
            );
        }
        let is_sum = |label: &str| ["total", "sum"].contains(&label.to_lowercase().as_str());
        if line.fields().next().is_some_and(is_sum) {
            return Err(line.error("a row of sums is no k-point. Remove it"));
        }
        // A header says nothing about a row with another number of fields.
        let places = match named {
            Some((places, columns)) if columns == line.fields().count() => places,
            _ => [0, 1, 2].map(|place| place + usize::from(has_label(&line))),
        };
        for (place, name) in places.into_iter().zip(["k1", "k2", "k3"]) {
            let field = line.fields().nth(place).ok_or_else(|| {
                line.error(format!("expected 3 coordinates, but {name} is missing"))
            })?;
            k.push(line.real(field, name)?);
        }
        let found = numbers(&line).count();
        if found != width {
            return Err(
                line.error(format!("found {found} numbers, but line {} has {width}", first.number))
            );
        }
    }
    let points = k.len() / 3;
    if let Some((count, line)) = announced.filter(|&(count, _)| count != points) {
        return Err(line
            .error(format!("this line announces {count} k-points, but the file lists {points}")));
    }
    let is_named = named.is_some_and(|(_, columns)| columns == first.fields().count());
    if !is_named && width > 3 && counts_rows(k.iter().step_by(3).copied()) {
        return Err(first.error("the first column counts the rows, so it is unclear which three are k1, k2 and k3. Remove it"));
    }
    Array::from_vec(k, [points, 3])
}

fn unsupported(line: &Line<'_>, word: &str) -> Error {
    line.error(format!(
        "{} is not supported: list every k-point, in fractional coordinates",
        quote(word)
    ))
}

/// Whether an empty cell stands between two of the first numbers of a CSV row.
fn has_gap(line: &Line<'_>) -> bool {
    let cells = line.text.split(if line.text.contains(';') { ';' } else { ',' }).map(str::trim);
    cells.skip_while(|cell| real(cell).is_none()).take(3).any(str::is_empty)
}

/// Whether the first field is a name such as `X` or `K1`, and not a mistyped number.
fn has_label(line: &Line<'_>) -> bool {
    let is_name = |field: &str| {
        field.starts_with(|c: char| c.is_alphabetic() || c == '\\' || c == '$')
            && !field.contains('.')
            && real(field).is_none()
    };
    line.fields().next().is_some_and(is_name)
}

fn numbers<'a>(line: &Line<'a>) -> impl Iterator<Item = f64> + use<'a> {
    line.fields().skip(usize::from(has_label(line))).map_while(real)
}

/// Whether a line is meant as a point: two of its first three fields are numbers, if garbled.
fn is_point(line: &Line<'_>) -> bool {
    let is_numeric = |field: &&str| {
        real(field).is_some()
            || field.contains("***")
            || (field.contains('.') && begins_as_number(field))
    };
    line.fields().take(3).filter(is_numeric).count() >= 2
}
