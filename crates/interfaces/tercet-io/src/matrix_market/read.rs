//! Reading. Memory follows what a file holds, and never what its size line claims.

use std::path::{Path, PathBuf};

use tercet_core::{Complex64, Error, ErrorKind, Result, Scalar, View, host_zeros};
use tercet_operators::sparse::{MAX_EXTENT, Matrix};

use super::{Field, Format, Symmetry, Word};
use crate::text::{Line, Text, is_separator, quote, real};

/// Even an empty row or column takes memory, so there may be only this many more than entries.
const MAX_EMPTY_LINES: usize = 1 << 27;

/// A title or comments may come before the banner.
const LINES_BEFORE_THE_BANNER: usize = 100;

/// Doubles hold every whole number below this.
const MAX_INTEGER: f64 = (1_u64 << 53) as f64;

struct Banner {
    format: Format,
    field: Field,
    symmetry: Symmetry,
}

/// What a file lists, with any other triangle filled in.
pub struct Entries {
    path: PathBuf,
    shape: [usize; 2],
    rows: Vec<u32>,
    columns: Vec<u32>,
    /// With a real and an imaginary part for each entry, if the field is complex.
    numbers: Vec<f64>,
    is_complex: bool,
}

fn banner_line(text: &Text) -> Option<Line<'_>> {
    let is_banner = |line: &Line<'_>| {
        let mut words =
            line.fields().map(|word| word.trim_start_matches('%')).filter(|word| !word.is_empty());
        line.text.contains('%')
            && words.next().is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket"))
    };
    text.lines_with_comments().take(LINES_BEFORE_THE_BANNER).find(is_banner)
}

/// Where a comment starts. A sign within a word, as in `1.#INF`, starts none.
fn comment(line: &str) -> Option<usize> {
    let mut signs = line.match_indices(['%', '#', '!']).map(|(at, _)| at);
    signs.find(|&at| line[..at].chars().next_back().is_none_or(is_separator))
}

/// Whether a file starts as a Matrix Market file does. A pipe cannot be read twice, and is taken to.
pub fn has_banner(path: &Path) -> bool {
    let is_pipe = path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir());
    is_pipe || Text::start_of(path).is_ok_and(|text| banner_line(&text).is_some())
}

impl Banner {
    fn read(line: Line<'_>) -> Result<Self> {
        let words = line.fields().skip_while(|word| word.trim_matches('%').is_empty()).skip(1);
        let words: Vec<_> =
            words.take_while(|word| !word.starts_with(['%', '#', '!'])).take(5).collect();
        let &[object, format, field, symmetry] = &words[..] else {
            return Err(line.error(
                "the banner needs four words, as in %%MatrixMarket matrix coordinate real general",
            ));
        };
        if !object.eq_ignore_ascii_case("matrix") {
            return Err(line.error(format!(
                "the file holds a {}, but only a matrix can be read",
                quote(object)
            )));
        }
        let parse = || {
            Ok::<_, String>(Self {
                format: Word::parse(format)?,
                field: Word::parse(field)?,
                symmetry: Word::parse(symmetry)?,
            })
        };
        match parse().map_err(|problem| line.error(problem))? {
            Self { format: Format::Array, field: Field::Pattern, .. } => {
                Err(line.error("an array cannot be a pattern"))
            }
            banner => Ok(banner),
        }
    }

    /// The shape, and the number of lines that should follow.
    fn sizes(&self, line: Line<'_>) -> Result<([usize; 2], usize)> {
        let count = |field, name| whole(&line, field, name, 0, MAX_EXTENT);
        let ([rows, columns], entries) = match self.format {
            Format::Array => (line.columns("the size: rows, columns")?, None),
            _ => line
                .columns("the size: rows, columns, entries")
                .map(|[rows, columns, entries]| ([rows, columns], Some(entries)))?,
        };
        let (rows, columns) =
            (count(rows, "the number of rows")?, count(columns, "the number of columns")?);
        if self.symmetry != Symmetry::General && rows != columns {
            return Err(line.error(format!(
                "a {} matrix must be square, not {rows} by {columns}",
                self.symmetry.name()
            )));
        }
        let lines = match (entries, self.symmetry) {
            (Some(entries), _) => count(entries, "the number of entries")?,
            (None, Symmetry::General) => rows.saturating_mul(columns),
            (None, Symmetry::SkewSymmetric) => rows.saturating_mul(rows.saturating_sub(1)) / 2,
            (None, _) => rows.saturating_mul(rows + 1) / 2,
        };
        if rows.max(columns) > lines.saturating_add(MAX_EMPTY_LINES) {
            return Err(line.error(format!(
                "the size {rows} by {columns} leaves more than the limit of {MAX_EMPTY_LINES} rows or columns empty"
            )));
        }
        Ok(([rows, columns], lines))
    }

    /// The indices, and the numbers, on each line.
    fn widths(&self) -> [usize; 2] {
        let numbers = match self.field {
            Field::Pattern => 0,
            Field::Complex => 2,
            _ => 1,
        };
        [if self.format == Format::Array { 0 } else { 2 }, numbers]
    }

    /// An entry as programs write it, at a tenth of the cost of [`entry`](Self::entry).
    fn plain_entry(&self, text: &str, shape: [usize; 2]) -> Option<([usize; 2], Complex64)> {
        let (mut words, [indices, numbers]) = (text.split_ascii_whitespace(), self.widths());
        let (mut place, mut value) = ([0; 2], [1.0, 0.0]);
        for axis in 0..indices {
            place[axis] = words
                .next()?
                .parse::<usize>()
                .ok()?
                .checked_sub(1)
                .filter(|&at| at < shape[axis])?;
        }
        for part in &mut value[..numbers] {
            *part = words
                .next()?
                .parse()
                .ok()
                .filter(|&part: &f64| part.is_finite() && self.holds(part))?;
        }
        words.next().is_none().then_some((place, Complex64::new(value[0], value[1])))
    }

    fn holds(&self, number: f64) -> bool {
        self.field != Field::Integer || (number.fract() == 0.0 && number.abs() < MAX_INTEGER)
    }

    fn entry(&self, line: Line<'_>, shape: [usize; 2]) -> Result<([usize; 2], Complex64)> {
        let [indices, numbers] = self.widths();
        let names = [
            &["row", "column"][..indices],
            [&[][..], &["value"], &["real part", "imaginary part"]][numbers],
        ]
        .concat();
        // Fortran's list-directed output puts a complex number in brackets.
        let fields = line
            .fields()
            .map(|field| field.trim_matches(['(', ')']))
            .filter(|field| !field.is_empty());
        let found = fields.clone().count();
        if found != names.len() {
            let plural = if names.len() == 1 { "" } else { "s" };
            return Err(line.error(format!(
                "expected {} column{plural} ({}), found {found}",
                names.len(),
                names.join(", ")
            )));
        }
        let (mut place, mut value) = ([0; 2], [1.0, 0.0]);
        for (at, (field, name)) in fields.zip(names).enumerate() {
            let name = format!("the {name}");
            if at < indices {
                place[at] = whole(&line, field, &name, 1, shape[at])? - 1;
                continue;
            }
            // "nan" and "inf" are values, but digits that overflow are not.
            let spelled = real(field).filter(|_| !field.contains(|c: char| c.is_ascii_digit()));
            value[at - indices] = spelled.map_or_else(|| line.real(field, &name), Ok)?;
            if !self.holds(value[at - indices])
                || (self.field == Field::Integer && field.contains(','))
            {
                return Err(line.error(format!(
                    "the field is integer, so {name} should be a whole number below 2⁵³, but is {}",
                    quote(field)
                )));
            }
        }
        Ok((place, Complex64::new(value[0], value[1])))
    }
}

fn whole(line: &Line<'_>, field: &str, name: &str, low: usize, high: usize) -> Result<usize> {
    match real(field).filter(|_| !field.contains(',')) {
        Some(value) if value.fract() == 0.0 && (low as f64..=high as f64).contains(&value) => {
            Ok(value as usize)
        }
        _ => Err(line.error(format!(
            "{name} should be a whole number from {low} to {high}, but is {}",
            quote(field)
        ))),
    }
}

impl Entries {
    /// Reads a file, whatever its field.
    pub fn read(path: &Path) -> Result<Self> {
        let text = Text::read(path)?;
        let first = banner_line(&text).ok_or_else(|| {
            text.error(1, "expected a banner such as %%MatrixMarket matrix coordinate real general, which says what the numbers mean")
        })?;
        let banner = Banner::read(first)?;
        let mut lines = text.raw_lines().zip(1..).skip(first.number);
        let content = |(raw, number)| text.line(raw, number, comment(raw));
        let size_line =
            lines.find_map(content).ok_or_else(|| text.ended("before its size line"))?;
        let (shape, promised) = banner.sizes(size_line)?;
        let (is_complex, is_array) =
            (banner.field == Field::Complex, banner.format == Format::Array);
        let mut entries = Self {
            path: path.to_owned(),
            shape,
            rows: Vec::new(),
            columns: Vec::new(),
            numbers: Vec::new(),
            is_complex,
        };

        let (mut found, mut next, mut triangles) = (0, [banner.symmetry.first_row(0), 0], [0; 2]);
        for (raw, number) in lines {
            let plain = banner.plain_entry(raw, shape);
            let line = if plain.is_some() { None } else { content((raw, number)) };
            if found == promised && (plain.is_some() || line.is_some()) {
                return Err(text.error(
                    number,
                    format!(
                        "line {} promises {promised} entries, and this is one more",
                        size_line.number
                    ),
                ));
            }
            let Some((mut place, value)) =
                line.map(|line| banner.entry(line, shape)).transpose()?.or(plain)
            else {
                continue;
            };
            found += 1;
            if is_array {
                place = next;
                next = if next[0] + 1 < shape[0] {
                    [next[0] + 1, next[1]]
                } else {
                    [banner.symmetry.first_row(next[1] + 1), next[1] + 1]
                };
                if value == Complex64::ZERO {
                    continue;
                }
            }
            let [row, column] = place;
            entries.push(place, value)?;
            if banner.symmetry != Symmetry::General && row != column {
                entries.push([column, row], banner.symmetry.mirror(value))?;
                triangles[usize::from(row < column)] += 1;
            }
        }
        if found < promised {
            return Err(text.ended(format!(
                "after {found} of the {promised} entries that line {} promises",
                size_line.number
            )));
        }
        if !triangles.contains(&0) {
            let lines = text.raw_lines().zip(1..).skip(size_line.number).filter_map(content);
            check_one_triangle(&banner, shape, lines)?;
        }
        Ok(entries)
    }

    fn push(&mut self, [row, column]: [usize; 2], value: Complex64) -> Result<()> {
        if self
            .rows
            .try_reserve(1)
            .and(self.columns.try_reserve(1))
            .and(self.numbers.try_reserve(2))
            .is_err()
        {
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("{}: its entries do not fit in memory.", self.path.display()),
            ));
        }
        self.rows.push(row as u32);
        self.columns.push(column as u32);
        self.numbers.push(value.re);
        self.numbers.extend(self.is_complex.then_some(value.im));
        Ok(())
    }

    /// Whether the file's field is complex.
    pub fn is_complex(&self) -> bool {
        self.is_complex
    }

    /// The matrix, rounded to `T`.
    pub fn into_matrix<T: Scalar>(self) -> Result<Matrix<T>> {
        let refuse =
            |problem: String| Err(Error::invalid(format!("{}: {problem}.", self.path.display())));
        if self.is_complex && !T::DTYPE.is_complex() {
            return refuse(format!(
                "the matrix is complex, and {} would drop its imaginary parts",
                T::DTYPE
            ));
        }
        let mut values = host_zeros::<T>(self.rows.len())?;
        for (slot, parts) in
            values.iter_mut().zip(self.numbers.chunks(1 + usize::from(self.is_complex)))
        {
            let value = Complex64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
            *slot = value.convert();
            if value.is_finite() && !slot.convert::<Complex64>().is_finite() {
                return refuse(format!("{:e} is too large for {}", value.norm(), T::DTYPE));
            }
        }
        Ok(Matrix::from_coo(
            self.shape,
            &self.rows,
            &self.columns,
            View::from_slice(&values, [values.len()])?,
        )?
        .in_own_order())
    }
}

/// Entries may stand on either side of the diagonal, but one on both would silently count twice.
fn check_one_triangle<'a>(
    banner: &Banner,
    shape: [usize; 2],
    lines: impl Iterator<Item = Line<'a>>,
) -> Result<()> {
    let mut seen = std::collections::HashMap::new();
    for line in lines {
        let (place @ [row, column], _) =
            banner.plain_entry(line.text, shape).map_or_else(|| banner.entry(line, shape), Ok)?;
        if let Some(other) = seen.get(&[column, row]).filter(|_| row != column) {
            return Err(line.error(format!(
                "line {other} already gives this entry's mirror. A {} file lists one triangle; call it general if it lists both",
                banner.symmetry.name()
            )));
        }
        seen.insert(place, line.number);
    }
    Ok(())
}
