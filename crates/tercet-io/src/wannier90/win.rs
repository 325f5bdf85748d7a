//! `.win`, Wannier90's input: its lattice and its path.

use tercet_core::{Error, Result};
use tercet_physics::tb::{KPath, Lattice, PathPoint};

use crate::text::{Line, Text, quote};

/// CODATA 2018.
const ANGSTROMS_IN_A_BOHR: f64 = 0.529_177_210_903;

#[derive(Default)]
pub(super) struct Settings {
    pub lattice: Option<Lattice>,
    pub path: Option<KPath>,
    /// Whether Wannier90's own bands used shifts that the `_hr.dat` lacks, as they do by default.
    pub needs_shifts: bool,
}

pub(super) fn read(text: &Text) -> Result<Settings> {
    let has = |start: &str| text.lines().any(|line| squeeze(&line).starts_with(start));
    Ok(Settings {
        lattice: block(text, "unit_cell_cart")?
            .map(|(begin, lines)| lattice(&begin, &lines))
            .transpose()?,
        path: block(text, "kpoint_path")?
            .filter(|(_, lines)| !lines.is_empty())
            .map(|(_, lines)| path(&lines))
            .transpose()?,
        needs_shifts: !has("use_ws_distancef") && !has("write_ndegen_appliedt"),
    })
}

/// A line without case, spaces or punctuation, none of which matter in a keyword.
fn squeeze(line: &Line<'_>) -> String {
    line.text
        .chars()
        .filter(|&c| c.is_ascii_alphanumeric() || c == '_')
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

/// The line `begin NAME`, and those between it and `end NAME`.
fn block<'a>(text: &'a Text, name: &str) -> Result<Option<(Line<'a>, Vec<Line<'a>>)>> {
    let (opening, closing) = (format!("begin{name}"), format!("end{name}"));
    let mut lines = text.lines();
    let Some(begin) = lines.find(|line| squeeze(line) == opening) else {
        return match text.lines().find(|line| squeeze(line) == closing) {
            Some(end) => Err(end.error(format!("no \"begin {name}\" comes before this"))),
            None => Ok(None),
        };
    };
    if !lines.clone().any(|line| squeeze(&line) == closing) {
        return Err(begin.error(format!("no \"end {name}\" follows this")));
    }
    let inside = lines.by_ref().take_while(|line| squeeze(line) != closing).collect();
    match lines.find(|line| squeeze(line) == opening) {
        Some(again) => {
            Err(again.error(format!("{name} was already given at line {}", begin.number)))
        }
        None => Ok(Some((begin, inside))),
    }
}

fn at(line: &Line<'_>, error: &Error) -> Error {
    line.error(error.to_string().trim_end_matches('.'))
}

fn triple(line: &Line<'_>, fields: &[&str]) -> Result<Vec<f64>> {
    fields.iter().map(|field| line.real(field, "a coordinate")).collect()
}

fn lattice(begin: &Line<'_>, lines: &[Line<'_>]) -> Result<Lattice> {
    let (unit, rows) = match lines {
        [first, rows @ ..] if first.fields().count() == 1 && !first.starts_with_number() => {
            match squeeze(first) {
                word if word.starts_with("ang") => (1.0, rows),
                word if word.starts_with("bohr") => (ANGSTROMS_IN_A_BOHR, rows),
                _ => {
                    return Err(first.error(format!(
                        "the unit should be ang or bohr, but is {}",
                        quote(first.text.trim())
                    )));
                }
            }
        }
        rows => (1.0, rows),
    };
    if rows.len() != 3 {
        return Err(
            begin.error(format!("unit_cell_cart should hold 3 vectors, but has {}", rows.len()))
        );
    }
    let vector = |line: &Line<'_>| {
        Ok(triple(line, &line.columns::<3>("x y z")?)?.iter().map(|x| x * unit).collect())
    };
    Lattice::new(&rows.iter().map(vector).collect::<Result<Vec<Vec<f64>>>>()?)
        .map_err(|error| at(begin, &error))
}

fn path(lines: &[Line<'_>]) -> Result<KPath> {
    let segment = |line: &Line<'_>| {
        // A label may hold a prime, which elsewhere is a quotation mark.
        let words: Vec<_> = line.text.split_whitespace().collect();
        let fields = line.columns::<8>("a label and 3 coordinates, twice")?;
        let label = |at: usize| {
            if words.len() == 8 { words[at].trim_end_matches([',', ';']) } else { fields[at] }
        };
        let point =
            |at: usize| triple(line, &fields[at + 1..at + 4]).map(|k| PathPoint::new(label(at), k));
        let segment = (point(0)?, point(4)?);
        KPath::new(vec![segment.clone()]).map_err(|error| at(line, &error))?;
        Ok(segment)
    };
    KPath::new(lines.iter().map(segment).collect::<Result<_>>()?)
}
