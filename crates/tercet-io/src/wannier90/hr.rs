//! `_hr.dat`: a title, the orbital count, the cell count, the degeneracies, and a row for each element.

use std::collections::HashMap;

use tercet_core::{Complex64, Result, host_zeros};

use super::{Cell, Hoppings, describe, element, partner};
use crate::text::{Line, Text, real};

/// One `H(R)` of this order already takes 160 GB.
const MAX_ORBITALS: i32 = 100_000;
const MAX_CELLS: i32 = 10_000_000;

const COLUMNS: &str = "R1 R2 R3 m n Re Im";

/// Where Wannier90's columns, 5I5 and 2F12.6, begin and end.
const COLUMN_EDGES: [usize; 8] = [0, 5, 10, 15, 20, 25, 37, 49];

/// However few digits a file has, a larger difference is a mistake and not rounding.
const COARSEST_ROUNDING: f64 = 1e-4;

/// However many it has, the program that wrote it may have erred by this much of the largest element.
const FINEST_ROUNDING: f64 = 1e-9;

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
    let mut count = |name: &str, limit: i32| {
        let line = lines.next().ok_or_else(|| text.ended(format!("before {name}")))?;
        let [field] = line.columns(name)?;
        line.integer(field, name, 1, limit).map(|count| (count as usize, line.number))
    };
    let (orbitals, header) = count("the number of orbitals", MAX_ORBITALS)?;
    let (cells, _) = count("the number of cells", MAX_CELLS)?;
    let degeneracies = read_degeneracies(text, &mut lines, cells)?;

    let mut lines = lines.skip_while(|line| {
        line.fields().all(|field| real(field).is_none()) && line.columns::<7>(COLUMNS).is_ok()
    });
    let (expected, found) = (cells as u64 * (orbitals as u64).pow(2), lines.clone().count() as u64);
    if found < expected {
        lines.try_for_each(|line| Row::read(&line, orbitals).map(drop))?;
        return Err(text.ended(format!(
            "after {found} rows, but the header at line {header} announces {expected} ({cells} cells, {orbitals} orbitals). It is cut off, or the header is wrong"
        )));
    }
    let mut table = Table::new(orbitals, degeneracies)?;
    lines.try_for_each(|line| table.insert(&line))?;
    table.finish(text)
}

fn read_degeneracies<'a>(
    text: &Text,
    lines: &mut impl Iterator<Item = Line<'a>>,
    cells: usize,
) -> Result<Vec<f64>> {
    let mut degeneracies = Vec::new();
    while degeneracies.len() < cells {
        let line = lines.next().ok_or_else(|| {
            text.ended(format!("after {} of its {cells} degeneracies", degeneracies.len()))
        })?;
        for field in line.fields() {
            let name = format!(
                "degeneracy {} of the {cells} that the header announces",
                degeneracies.len() + 1
            );
            degeneracies.push(line.integer(field, &name, 1, i32::MAX)?.into());
        }
        if degeneracies.len() > cells {
            return Err(line.error(format!(
                "the header announces {cells} degeneracies, but this line brings them to {}",
                degeneracies.len()
            )));
        }
    }
    Ok(degeneracies)
}

struct Row<'a> {
    cell: Cell,
    place: usize,
    value: Complex64,
    written: [&'a str; 2],
}

impl<'a> Row<'a> {
    fn read(line: &Line<'a>, orbitals: usize) -> Result<Self> {
        let fields =
            line.columns(COLUMNS).or_else(|error| fixed_columns(line.text).ok_or(error))?;
        let (cell, place) = element(line, &fields, orbitals)?;
        let value = Complex64::new(
            line.real(fields[5], "the real part")?,
            line.real(fields[6], "the imaginary part")?,
        );
        Ok(Self { cell, place, value, written: [fields[5], fields[6]] })
    }
}

/// The fields of a row whose numbers fill their columns and so run together.
fn fixed_columns(text: &str) -> Option<[&str; 7]> {
    let text =
        Some(text.trim_end()).filter(|text| text.is_ascii() && text.len() == COLUMN_EDGES[7])?;
    let fields = std::array::from_fn(|column| {
        text[COLUMN_EDGES[column]..COLUMN_EDGES[column + 1]].trim_start()
    });
    fields.iter().all(|field| !field.is_empty() && !field.contains(' ')).then_some(fields)
}

/// How finely a file writes its numbers.
#[derive(Default)]
struct Digits {
    /// The most decimal places, after any exponent is applied.
    places: i32,
    /// The most significant digits.
    significant: i32,
}

impl Digits {
    fn note(&mut self, field: &str) {
        let (mantissa, exponent) = field.split_once(['e', 'E', 'd', 'D']).unwrap_or((field, "0"));
        let places =
            mantissa.split_once(['.', ',']).map_or(0, |(_, fraction)| fraction.len() as i32);
        self.places = self.places.max(places.saturating_sub(exponent.parse().unwrap_or(0)));
        let digits = mantissa.bytes().filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0');
        self.significant = self.significant.max(digits.count() as i32);
    }

    /// The most that two roundings of one complex number of about this size can differ by.
    fn rounding(&self, size: f64) -> f64 {
        let unit = 10f64.powi(-self.places).max(size * 10f64.powi(1 - self.significant));
        1.5 * unit.min(COARSEST_ROUNDING)
    }
}

/// The elements read so far. Rows may come in any order; the cells' order is that of first mention.
struct Table {
    orbitals: usize,
    degeneracies: Vec<f64>,
    cells: Vec<Cell>,
    blocks: HashMap<Cell, usize>,
    elements: Vec<Complex64>,
    /// The line of each element, or 0.
    lines: Vec<usize>,
    digits: Digits,
}

impl Table {
    fn new(orbitals: usize, degeneracies: Vec<f64>) -> Result<Self> {
        let len = degeneracies.len() * orbitals * orbitals;
        Ok(Self {
            orbitals,
            degeneracies,
            cells: Vec::new(),
            blocks: HashMap::new(),
            elements: host_zeros(len)?,
            lines: host_zeros(len)?,
            digits: Digits::default(),
        })
    }

    fn insert(&mut self, line: &Line<'_>) -> Result<()> {
        let Row { cell, place, value, written } = Row::read(line, self.orbitals)?;
        let block = *self.blocks.entry(cell).or_insert_with(|| {
            self.cells.push(cell);
            self.cells.len() - 1
        });
        let Some(degeneracy) = self.degeneracies.get(block) else {
            // The stray cell may have come earlier: it is the one with the fewest rows.
            let rows = |block: &&[usize]| block.iter().filter(|&&line| line > 0).count();
            let size = self.orbitals * self.orbitals;
            let sparse =
                self.lines.chunks(size).rev().min_by_key(rows).filter(|block| rows(block) < size);
            let hint = sparse
                .and_then(|block| block.iter().max())
                .map(|line| format!(". The cell at line {line} is incomplete, and may be garbled"));
            return Err(line.error(format!(
                "this row brings one cell more than the {block} that the header announces{}",
                hint.unwrap_or_default()
            )));
        };
        let index = block * self.orbitals * self.orbitals + place;
        if self.lines[index] != 0 {
            return Err(line.error(format!(
                "{} was already given at line {}",
                describe(cell, place, self.orbitals),
                self.lines[index]
            )));
        }
        (self.elements[index], self.lines[index]) = (value / degeneracy, line.number);
        written.iter().for_each(|field| self.digits.note(field));
        Ok(())
    }

    /// Checks that `H(−R) = H(R)ᴴ` within the file's rounding.
    fn finish(self, text: &Text) -> Result<Hoppings> {
        let (n, size) = (self.orbitals, self.orbitals * self.orbitals);
        let largest = self.elements.iter().fold(0.0, |largest, z| z.norm().max(largest));
        let rounding = |size: f64| self.digits.rounding(size).max(FINEST_ROUNDING * largest);
        for (index, &value) in self.elements.iter().enumerate() {
            let (cell, place, degeneracy) =
                (self.cells[index / size], index % size, self.degeneracies[index / size]);
            let (opposite, transposed) = partner(cell, place, n);
            let other = self.blocks.get(&opposite).map(|block| block * size + transposed);
            let mirrored = other.map_or(Complex64::ZERO, |other| self.elements[other]);
            if (value - mirrored.conj()).norm() > rounding(value.norm() * degeneracy) {
                let found = match other {
                    Some(other) if other == index => {
                        "on the diagonal, where it must be real".to_owned()
                    }
                    Some(other) => format!(
                        "but its partner at line {} is {mirrored}, which is not its conjugate",
                        self.lines[other]
                    ),
                    None => format!(
                        "but its partner, {}, is missing",
                        describe(opposite, transposed, n)
                    ),
                };
                let divided = if degeneracy == 1.0 {
                    String::new()
                } else {
                    format!(" once divided by its degeneracy, {degeneracy}")
                };
                return Err(text.error(
                    self.lines[index],
                    format!(
                        "not Hermitian: {} is {value}{divided}, {found}",
                        describe(cell, place, n)
                    ),
                ));
            }
        }
        let rounding =
            rounding(largest * self.degeneracies.iter().fold(1.0, |a: f64, &b| a.max(b)));
        Ok(Hoppings { orbitals: n, cells: self.cells, elements: self.elements, rounding })
    }
}
