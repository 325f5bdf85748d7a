//! Reading. Memory follows what a file holds, and never what its size line claims.

use std::path::{Path, PathBuf};

use tercet_core::{Complex64, Error, ErrorKind, Result, Scalar, View, host_zeros};
use tercet_operators::sparse::Matrix;

use super::banner::{Banner, banner_line, comment};
use super::plain::{Listed, read_plain};
use super::{Field, Format, Symmetry, Word};
use crate::text::{Line, Text};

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

impl Entries {
    /// Reads a file, whatever its field, on up to this many threads.
    pub fn read(path: &Path, threads: usize) -> Result<Self> {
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
        let body = lines.clone().next().filter(|_| !is_array).map(|line| text.rest(line.0));
        if let Some(listed) = body
            .map(|body| read_plain(&banner, body, (shape, promised), threads))
            .transpose()?
            .flatten()
        {
            Listed { rows: entries.rows, columns: entries.columns, numbers: entries.numbers } =
                listed;
            found = promised;
            for at in 0..if banner.symmetry == Symmetry::General { 0 } else { promised } {
                let (place, value) = entries.get(at);
                entries.mirror(place, banner.symmetry.mirror(value), &mut triangles)?;
            }
        }
        // Any other file goes line by line, which also finds what is wrong with it.
        for (raw, number) in lines.take(if found > 0 { 0 } else { usize::MAX }) {
            let plain = banner.plain_entry(raw, shape).map(|found| found.0);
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
            entries.push(place, value)?;
            if banner.symmetry != Symmetry::General {
                entries.mirror(place, banner.symmetry.mirror(value), &mut triangles)?;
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

    fn get(&self, at: usize) -> ([usize; 2], Complex64) {
        let value = match self.is_complex {
            true => Complex64::new(self.numbers[2 * at], self.numbers[2 * at + 1]),
            false => self.numbers[at].into(),
        };
        ([self.rows[at] as usize, self.columns[at] as usize], value)
    }

    /// Puts `value` across the diagonal from a place, and counts the triangle that the place is in.
    fn mirror(
        &mut self,
        [row, column]: [usize; 2],
        value: Complex64,
        triangles: &mut [usize; 2],
    ) -> Result<()> {
        if row == column {
            return Ok(());
        }
        triangles[usize::from(row < column)] += 1;
        self.push([column, row], value)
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
        let build = |values: &[T]| {
            let values = View::from_slice(values, [values.len()])?;
            Ok(Matrix::from_coo(self.shape, &self.rows, &self.columns, values)?.in_own_order())
        };
        if T::DTYPE.is_double() && T::DTYPE.is_complex() == self.is_complex {
            return build(bytemuck::cast_slice(&self.numbers));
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
        build(&values)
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
        let (place @ [row, column], _) = banner
            .plain_entry(line.text, shape)
            .map_or_else(|| banner.entry(line, shape), |found| Ok(found.0))?;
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
