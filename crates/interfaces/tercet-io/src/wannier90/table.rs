//! What the formats share: the header, and the tables that their rows fill.

use std::collections::HashMap;

use tercet_core::{Complex64, Result, host_zeros};

use super::{Cell, Hoppings, complex, describe, partner};
use crate::text::{Line, Text};

/// One `H(R)` of this order already takes 160 GB.
const MAX_ORBITALS: i32 = 100_000;
const MAX_CELLS: i32 = 10_000_000;

/// However few digits a file has, a larger difference is a mistake and not rounding.
const COARSEST_ROUNDING: f64 = 1e-4;

/// However many it has, the program that wrote it may have erred by this much of the largest element.
const FINEST_ROUNDING: f64 = 1e-9;

/// The orbital count, the cell count and the degeneracies.
pub(super) struct Header {
    pub orbitals: usize,
    pub degeneracies: Vec<f64>,
    line: usize,
}

impl Header {
    pub fn read<'a>(text: &Text, lines: &mut impl Iterator<Item = Line<'a>>) -> Result<Self> {
        let mut count = |name: &str, limit: i32| {
            let line = lines.next().ok_or_else(|| text.ended(format!("before {name}")))?;
            let [field] = line.columns(name)?;
            line.integer(field, name, 1, limit).map(|count| (count as usize, line.number))
        };
        let (orbitals, line) = count("the number of orbitals", MAX_ORBITALS)?;
        let (cells, _) = count("the number of cells", MAX_CELLS)?;
        Ok(Self { orbitals, degeneracies: read_degeneracies(text, lines, cells)?, line })
    }

    /// This comes before any table, so that memory follows what a file holds and not what it claims.
    pub fn check_length(&self, text: &Text, found: u64, expected: u64) -> Result<()> {
        if found >= expected {
            return Ok(());
        }
        Err(text.ended(format!(
            "after {found} rows, but the header at line {} announces {expected} ({} cells, {} orbitals). It is cut off, or the header is wrong",
            self.line,
            self.degeneracies.len(),
            self.orbitals
        )))
    }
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
pub(super) struct Table {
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
    pub fn new(Header { orbitals, degeneracies, .. }: Header) -> Result<Self> {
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

    /// Takes an element, whose real and imaginary parts are `written`.
    pub fn insert(
        &mut self,
        line: &Line<'_>,
        (cell, place): (Cell, usize),
        written: &[impl AsRef<str>],
    ) -> Result<()> {
        let value = complex(line, written)?;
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
        written.iter().for_each(|field| self.digits.note(field.as_ref()));
        Ok(())
    }

    /// Checks that `H(−R) = H(R)ᴴ` within the file's rounding.
    pub fn finish(self, text: &Text) -> Result<Hoppings> {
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
        let Self { cells, degeneracies, elements, .. } = self;
        Ok(Hoppings { orbitals: n, cells, degeneracies, elements, position_matrix: None, rounding })
    }
}

/// The elements of the position matrix read so far, which must be those of the hoppings.
///
/// Wannier90 forms it by finite differences, so it is not Hermitian, and is not checked for that.
pub(super) struct PositionTable<'a> {
    hoppings: &'a Hoppings,
    blocks: HashMap<Cell, usize>,
    elements: Vec<Complex64>,
    /// The line of each element, or 0.
    lines: Vec<usize>,
}

impl<'a> PositionTable<'a> {
    pub fn new(hoppings: &'a Hoppings) -> Result<Self> {
        Ok(Self {
            hoppings,
            blocks: hoppings.cells.iter().copied().zip(0..).collect(),
            elements: host_zeros(3 * hoppings.elements.len())?,
            lines: host_zeros(hoppings.elements.len())?,
        })
    }

    /// Takes an element, whose real and imaginary parts along x, y and z are `written`.
    pub fn insert(
        &mut self,
        line: &Line<'_>,
        (cell, place): (Cell, usize),
        written: &[impl AsRef<str>],
    ) -> Result<()> {
        let n = self.hoppings.orbitals;
        let Some(&block) = self.blocks.get(&cell) else {
            return Err(line.error(format!(
                "{} is not among the hoppings, so this row is garbled or comes from another run",
                describe(cell, place, n)
            )));
        };
        let earlier = std::mem::replace(&mut self.lines[block * n * n + place], line.number);
        if earlier != 0 {
            let element = describe(cell, place, n);
            return Err(line.error(format!("{element} was already given at line {earlier}")));
        }
        for (axis, parts) in written.chunks(2).enumerate() {
            self.elements[(3 * block + axis) * n * n + place] =
                complex(line, parts)? / self.hoppings.degeneracies[block];
        }
        Ok(())
    }

    pub fn finish(self, text: &Text) -> Result<Vec<Complex64>> {
        let n = self.hoppings.orbitals;
        let Some(index) = self.lines.iter().position(|&line| line == 0) else {
            return Ok(self.elements);
        };
        let element = describe(self.hoppings.cells[index / (n * n)], index % (n * n), n);
        Err(text.ended(format!(
            "without the position of {element}. It is cut off, or comes from another run"
        )))
    }
}
