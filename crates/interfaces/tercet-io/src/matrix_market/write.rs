//! Writing. Every number has the fewest digits that read back as the same double.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tercet_core::{Complex64, Context, Error, ErrorKind, Result, Scalar};
use tercet_operators::sparse::Matrix;

use super::{Field, Format, Symmetry, Word};
use crate::output::write_whole;

/// An array of more elements would pass the limit on a file's size, and could not be read back.
const MAX_ARRAY_ELEMENTS: usize = 1 << 31;

/// Options of [`write_matrix_market`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    format: Format,
    field: Option<Field>,
    symmetry: Symmetry,
    comment: String,
}

impl WriteOptions {
    /// By default, coordinates.
    #[must_use]
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// By default real or complex, as the matrix is. Only a pattern may lose values.
    #[must_use]
    pub fn field(self, field: Field) -> Self {
        Self { field: Some(field), ..self }
    }

    /// By default, general. The matrix must have the symmetry exactly.
    #[must_use]
    pub fn symmetry(self, symmetry: Symmetry) -> Self {
        Self { symmetry, ..self }
    }

    /// Text for the comment lines.
    #[must_use]
    pub fn comment(self, comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..self }
    }
}

struct Listing<'a, T: Scalar> {
    matrix: &'a Matrix<T>,
    values: Vec<T>,
    field: Field,
    options: &'a WriteOptions,
}

/// Writes a Matrix Market file, compressed by gzip if its name ends in `.gz`.
///
/// Options that the matrix does not meet are refused before the file is touched. A file that is there
/// is replaced whole or not at all.
pub fn write_matrix_market<T: Scalar>(
    device: &Context,
    path: impl AsRef<Path>,
    matrix: &Matrix<T>,
    options: &WriteOptions,
) -> Result<()> {
    let (path, natural) =
        (path.as_ref(), if T::DTYPE.is_complex() { Field::Complex } else { Field::Real });
    let listing = Listing {
        matrix,
        values: matrix.values(device)?,
        field: options.field.unwrap_or(natural),
        options,
    };
    listing
        .check()
        .map_err(|problem| Error::invalid(format!("write_matrix_market: {problem}.")))?;
    let write = |file: &mut dyn Write| {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            return listing.write(file);
        }
        let mut compressed = GzEncoder::new(file, Compression::fast());
        listing.write(&mut compressed)?;
        compressed.try_finish()
    };
    write_whole(path, write).map_err(|cause| {
        Error::new(ErrorKind::Io(cause.kind()), format!("{}: {cause}.", path.display()))
    })
}

impl<T: Scalar> Listing<'_, T> {
    fn row(&self, row: usize) -> std::ops::Range<usize> {
        self.matrix.offsets()[row] as usize..self.matrix.offsets()[row + 1] as usize
    }

    fn entries(&self) -> impl Iterator<Item = (usize, usize, Complex64)> + Clone {
        let entry = |row: usize, at: usize| {
            (row, self.matrix.indices()[at] as usize, self.values[at].convert())
        };
        (0..self.matrix.shape()[0]).flat_map(move |row| self.row(row).map(move |at| entry(row, at)))
    }

    fn element(&self, row: usize, column: usize) -> Option<Complex64> {
        let at = self.matrix.indices()[self.row(row)].binary_search(&(column as u32)).ok()?;
        Some(self.values[self.row(row).start + at].convert())
    }

    fn check(&self) -> Result<(), String> {
        let (&WriteOptions { format, symmetry, .. }, [rows, columns]) =
            (self.options, self.matrix.shape());
        if self.field == Field::Pattern
            && (format == Format::Array
                || !matches!(symmetry, Symmetry::General | Symmetry::Symmetric))
        {
            return Err(
                "a pattern must have the format coordinate, and be general or symmetric".to_owned()
            );
        }
        if format == Format::Array && rows.saturating_mul(columns) > MAX_ARRAY_ELEMENTS {
            return Err(format!(
                "an array of {rows} by {columns} passes the limit of 2³¹ elements. Write coordinates"
            ));
        }
        if symmetry != Symmetry::General && rows != columns {
            return Err(format!(
                "a {} matrix must be square, not {rows} by {columns}",
                symmetry.name()
            ));
        }
        for (row, column, value) in self.entries() {
            let fits = match self.field {
                Field::Real => value.im == 0.0,
                Field::Integer => {
                    value.im == 0.0
                        && value.re.fract() == 0.0
                        && value.re.abs() < (1_u64 << 53) as f64
                }
                _ => true,
            };
            if !fits {
                return Err(format!(
                    "element [{row}, {column}] does not fit the field {}",
                    self.field.name()
                ));
            }
            let is_mirrored = || match self.element(column, row) {
                mirror if self.field == Field::Pattern => mirror.is_some(),
                mirror => mirror.unwrap_or_default() == symmetry.mirror(value),
            };
            if symmetry != Symmetry::General && !is_mirrored() {
                return Err(format!("the matrix is not {} at [{row}, {column}]", symmetry.name()));
            }
        }
        Ok(())
    }

    fn write(&self, sink: &mut dyn Write) -> io::Result<()> {
        let (WriteOptions { format, symmetry, comment, .. }, [rows, columns]) =
            (self.options, self.matrix.shape());
        let mut out = BufWriter::with_capacity(1 << 16, sink);
        // The format allows "hermitian" only with a complex field.
        let is_plain = *symmetry == Symmetry::Hermitian && self.field != Field::Complex;
        let named = if is_plain { Symmetry::Symmetric } else { *symmetry };
        writeln!(
            out,
            "%%MatrixMarket matrix {} {} {}",
            format.name(),
            self.field.name(),
            named.name()
        )?;
        comment
            .lines()
            .flat_map(|line| line.split('\r'))
            .try_for_each(|line| writeln!(out, "% {line}"))?;
        let number = |out: &mut BufWriter<_>, value: Complex64| match self.field {
            Field::Pattern => writeln!(out),
            Field::Integer => writeln!(out, "{}", value.re as i64),
            Field::Real => writeln!(out, "{:?}", value.re),
            Field::Complex => writeln!(out, "{:?} {:?}", value.re, value.im),
        };
        if *format == Format::Array {
            writeln!(out, "{rows} {columns}")?;
            for column in 0..columns {
                (symmetry.first_row(column)..rows).try_for_each(|row| {
                    number(&mut out, self.element(row, column).unwrap_or_default())
                })?;
            }
            return out.flush();
        }
        let listed = self.entries().filter(|&(row, column, _)| row >= symmetry.first_row(column));
        writeln!(out, "{rows} {columns} {}", listed.clone().count())?;
        for (row, column, value) in listed {
            write!(
                out,
                "{} {}{}",
                row + 1,
                column + 1,
                if self.field == Field::Pattern { "" } else { " " }
            )?;
            number(&mut out, value)?;
        }
        out.flush()
    }
}
