//! `.win`, Wannier90's input: its lattice, its path, and the settings that the shifts depend on.

use tercet_core::{Error, Result};
use tercet_quantum::tb::{KPath, Lattice, PathPoint};

use super::Cell;
use crate::text::{Line, Text, is_separator, quote};

/// CODATA 2018.
const ANGSTROMS_IN_A_BOHR: f64 = 0.529_177_210_903;

/// Wannier90's default for `ws_distance_tol`, in ångströms.
const TIE: f64 = 1e-5;

/// It keeps the vectors of the nearest supercells within the range of a cell's index.
const MAX_MESH: i32 = 100_000;

#[derive(Default)]
pub(super) struct Settings {
    pub lattice: Option<Lattice>,
    pub path: Option<KPath>,
    /// Whether Wannier90's own bands used shifts that the model's files lack, if that is stated.
    pub has_shifts: Option<bool>,
    /// The k-mesh that the model was made on.
    pub mesh: Option<Cell>,
    /// Images whose distances differ by less than this share a hopping.
    pub tie: f64,
    /// Whether `_centres.xyz` has each centre moved into the home cell.
    pub translates_centres: bool,
}

/// The settings of the shifts are read only if they matter, which they do not beside a `_wsvec.dat`.
pub(super) fn read(text: &Text, has_wsvec: bool) -> Result<Settings> {
    let flag = |name| value(text, name).map(|line| flag(&line, name)).transpose();
    let has_shifts = if has_wsvec || flag("write_ndegen_applied")? == Some(true) {
        Some(false)
    } else {
        flag("use_ws_distance")?
    };
    let if_shifted = |name| value(text, name).filter(|_| has_shifts != Some(false));
    let tie = if_shifted("ws_distance_tol")
        .map(|line| line.real(line.columns::<1>("ws_distance_tol")?[0], "ws_distance_tol"));
    Ok(Settings {
        lattice: block(text, "unit_cell_cart")?.map(|block| lattice(&block)).transpose()?,
        path: block(text, "kpoint_path")?.map(|block| path(&block)).transpose()?.flatten(),
        has_shifts,
        mesh: if_shifted("mp_grid").map(|line| mesh(&line)).transpose()?,
        tie: tie.transpose()?.unwrap_or(TIE),
        translates_centres: flag("translate_home_cell")? == Some(true),
    })
}

/// The rest of a line that starts with these words, in any letter case, and with any punctuation between them.
fn after<'a>(line: &Line<'a>, words: &[&str]) -> Option<Line<'a>> {
    let is_punctuation = |c: char| is_separator(c) || "=:_".contains(c);
    let mut rest = *line;
    for word in words {
        let (start, end) =
            rest.text.trim_start_matches(is_punctuation).split_at_checked(word.len())?;
        rest.text = start.eq_ignore_ascii_case(word).then_some(end)?;
    }
    let goes_on = rest.text.starts_with(|c: char| c.is_alphabetic() || c == '_');
    rest.text = rest.text.trim_start_matches(is_punctuation);
    (!goes_on).then_some(rest)
}

fn value<'a>(text: &'a Text, keyword: &str) -> Option<Line<'a>> {
    text.lines().find_map(|line| after(&line, &[keyword]))
}

fn flag(value: &Line<'_>, name: &str) -> Result<bool> {
    match value.text.trim_start_matches('.').chars().next() {
        Some('t' | 'T') => Ok(true),
        Some('f' | 'F') => Ok(false),
        _ => {
            Err(value
                .error(format!("{name} should be true or false, but is {}", quote(value.text))))
        }
    }
}

/// As in any Fortran list, `3*6` is `6 6 6`.
fn mesh(value: &Line<'_>) -> Result<Cell> {
    let mut counts = Vec::new();
    for field in value.fields() {
        let (repeats, count) = field.split_once('*').unwrap_or(("1", field));
        let repeats = value.integer(repeats, "a repeat in mp_grid", 1, 3)?;
        let count = value.integer(count, "a count of mp_grid", 1, MAX_MESH)?;
        counts.extend(std::iter::repeat_n(count, repeats as usize));
    }
    let found = counts.len();
    counts.try_into().map_err(|_| value.error(format!("mp_grid needs 3 counts, but has {found}")))
}

struct Block<'a> {
    /// What follows `begin NAME` on its line.
    begin: Line<'a>,
    /// The lines between that and `end NAME`.
    lines: Vec<Line<'a>>,
}

impl Block<'_> {
    /// Wannier90 reads nothing from the first line, so its results have no trace of what stands there.
    fn pass_over_begin(&self) {
        if self.begin.fields().any(|field| !field.to_lowercase().starts_with("ang")) {
            let news = format!(
                "{} is passed over, as Wannier90 does with all that follows a block's name",
                quote(self.begin.text.trim())
            );
            tracing::warn!("{}", self.begin.error(news));
        }
    }
}

fn block<'a>(text: &'a Text, name: &str) -> Result<Option<Block<'a>>> {
    let opens = |line: Line<'a>| after(&line, &["begin", name]);
    let closes = |line: &Line<'_>| after(line, &["end", name]).is_some();
    let mut lines = text.lines();
    let Some(begin) = lines.find_map(opens) else {
        return match text.lines().find(closes) {
            Some(end) => Err(end.error(format!("no \"begin {name}\" comes before this"))),
            None => Ok(None),
        };
    };
    if !lines.clone().any(|line| closes(&line)) {
        return Err(begin.error(format!("no \"end {name}\" follows this")));
    }
    let inside = lines.by_ref().take_while(|line| !closes(line)).collect();
    match lines.find_map(opens) {
        Some(again) => {
            Err(again.error(format!("{name} was already given at line {}", begin.number)))
        }
        None => Ok(Some(Block { begin, lines: inside })),
    }
}

fn at(line: &Line<'_>, error: &Error) -> Error {
    line.error(error.to_string().trim_end_matches('.'))
}

fn triple(line: &Line<'_>, fields: &[&str]) -> Result<Vec<f64>> {
    fields.iter().map(|field| line.real(field, "a coordinate")).collect()
}

fn lattice(block: &Block<'_>) -> Result<Lattice> {
    let Block { begin, lines } = block;
    let (unit, rows) = match &lines[..] {
        [first, rows @ ..] if first.fields().count() == 1 && !first.starts_with_number() => {
            match first.fields().collect::<String>().to_lowercase() {
                word if word.contains("ang") => (1.0, rows),
                word if word.contains("bohr") => (ANGSTROMS_IN_A_BOHR, rows),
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
    match *rows {
        [second, third] if begin.starts_with_number() => {
            vectors(begin, &[*begin, second, third], unit)
        }
        [_, _, _] => {
            block.pass_over_begin();
            vectors(begin, rows, unit)
        }
        _ => {
            Err(begin
                .error(format!("unit_cell_cart should hold 3 vectors, but has {}", rows.len())))
        }
    }
}

/// The lattice with a vector on each row. If they are dependent, the error is at `begin`.
pub(super) fn vectors(begin: &Line<'_>, rows: &[Line<'_>], unit: f64) -> Result<Lattice> {
    let vector = |line: &Line<'_>| {
        Ok(triple(line, &line.columns::<3>("x y z")?)?.iter().map(|x| x * unit).collect())
    };
    Lattice::new(&rows.iter().map(vector).collect::<Result<Vec<Vec<f64>>>>()?)
        .map_err(|error| at(begin, &error))
}

fn path(block: &Block<'_>) -> Result<Option<KPath>> {
    block.pass_over_begin();
    if block.lines.is_empty() {
        return Ok(None);
    }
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
    KPath::new(block.lines.iter().map(segment).collect::<Result<_>>()?).map(Some)
}
