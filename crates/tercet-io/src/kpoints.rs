//! Lists of k-points.

use std::path::Path;

use tercet_core::{Array, Result};

use crate::text::{Line, Text, quote, real};

/// Words by which other codes announce something other than a list of fractional points.
const OTHER_CONVENTIONS: [&str; 4] = ["cartesian", "tpiba", "line-mode", "crystal_b"];

/// Reads fractional k-points, one on each line, into an array of shape `(points, 3)`.
///
/// Titles and a count may come first, as in Wannier90's `_band.kpt`. A label before the
/// coordinates, and anything after them, such as a weight, is ignored.
pub fn read_kpoints(path: impl AsRef<Path>) -> Result<Array<f64>> {
    let text = Text::read(path.as_ref())?;
    let mut lines = text.lines().peekable();
    let mut announced = None;
    while let Some(line) = lines.next_if(|line| !is_point(line)) {
        let lower = line.text.to_lowercase();
        if let Some(word) = OTHER_CONVENTIONS.iter().find(|word| lower.contains(**word)) {
            return Err(line.error(format!(
                "{} is not supported: list every k-point, in fractional coordinates",
                quote(word)
            )));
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
    let width = numbers(&first).count();
    let mut k = Vec::new();
    for line in lines {
        let mut fields = line.fields().skip(usize::from(has_label(&line)));
        for name in ["k1", "k2", "k3"] {
            let field = fields.next().ok_or_else(|| {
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
    let counts_rows =
        |start: usize| k.iter().step_by(3).zip(start..).all(|(&k1, row)| k1 == row as f64);
    if width > 3 && points > 2 && (counts_rows(0) || counts_rows(1)) {
        return Err(first.error("the first column counts the rows, so it is unclear which three are k1, k2 and k3. Remove it"));
    }
    Array::from_vec(k, [points, 3])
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

/// Whether a line is meant as a point: two of its first three fields are numbers.
fn is_point(line: &Line<'_>) -> bool {
    line.fields().take(3).filter_map(real).count() >= 2
}
