//! The banner and the size line, and what they say an entry's line holds.

use std::path::Path;

use tercet_core::{Complex64, Result};
use tercet_operators::sparse::MAX_EXTENT;

use super::{Field, Format, Symmetry, Word};
use crate::text::{Line, Text, is_separator, quote, real};

/// Even an empty row or column takes memory, so there may be only this many more than entries.
const MAX_EMPTY_LINES: usize = 1 << 27;

/// A title or comments may come before the banner.
const LINES_BEFORE_THE_BANNER: usize = 100;

/// Doubles hold every whole number below this.
const MAX_INTEGER: f64 = (1_u64 << 53) as f64;

pub struct Banner {
    pub format: Format,
    pub field: Field,
    pub symmetry: Symmetry,
}

pub fn banner_line(text: &Text) -> Option<Line<'_>> {
    let is_banner = |line: &Line<'_>| {
        let mut words =
            line.fields().map(|word| word.trim_start_matches('%')).filter(|word| !word.is_empty());
        line.text.contains('%')
            && words.next().is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket"))
    };
    text.lines_with_comments().take(LINES_BEFORE_THE_BANNER).find(is_banner)
}

/// Where a comment starts. A sign within a word, as in `1.#INF`, starts none.
pub fn comment(line: &str) -> Option<usize> {
    let mut signs = line.match_indices(['%', '#', '!']).map(|(at, _)| at);
    signs.find(|&at| line[..at].chars().next_back().is_none_or(is_separator))
}

/// Whether a file starts as a Matrix Market file does. A pipe cannot be read twice, and is taken to.
pub fn has_banner(path: &Path) -> bool {
    let is_pipe = path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir());
    is_pipe || Text::start_of(path).is_ok_and(|text| banner_line(&text).is_some())
}

impl Banner {
    pub fn read(line: Line<'_>) -> Result<Self> {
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
    pub fn sizes(&self, line: Line<'_>) -> Result<([usize; 2], usize)> {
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
    pub fn widths(&self) -> [usize; 2] {
        let numbers = match self.field {
            Field::Pattern => 0,
            Field::Complex => 2,
            _ => 1,
        };
        [if self.format == Format::Array { 0 } else { 2 }, numbers]
    }

    pub fn holds(&self, number: f64) -> bool {
        self.field != Field::Integer || (number.fract() == 0.0 && number.abs() < MAX_INTEGER)
    }

    pub fn entry(&self, line: Line<'_>, shape: [usize; 2]) -> Result<([usize; 2], Complex64)> {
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
