//! The Matrix Market exchange format: a banner, comments, a size line, and a line for each entry.

mod banner;
mod plain;
mod read;
mod write;

use std::path::Path;

use tercet_core::{Complex64, Result, Scalar};
use tercet_operators::sparse::Matrix;

pub use banner::has_banner;
pub use read::Entries;
pub use write::{WriteOptions, write_matrix_market};

/// How a Matrix Market file lists a matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Each entry with its row and column.
    #[default]
    Coordinate,
    /// Every element, column by column.
    Array,
}

/// The kind of number in a Matrix Market file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Field {
    /// One real number.
    Real,
    /// A real and an imaginary part.
    Complex,
    /// A whole number.
    Integer,
    /// None: each listed entry is 1.
    Pattern,
}

/// How the upper triangle follows from the lower one, which alone is listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Symmetry {
    /// It does not, and both are listed.
    #[default]
    General,
    /// `A[j, i] = A[i, j]`.
    Symmetric,
    /// `A[j, i] = −A[i, j]`.
    SkewSymmetric,
    /// `A[j, i] = conj(A[i, j])`.
    Hermitian,
}

/// One of the banner's words.
pub trait Word: Copy + PartialEq + 'static {
    /// What the word says.
    const ROLE: &'static str;
    /// Each spelling that is read. The first of each value is the one that is written.
    const SPELLINGS: &'static [(&'static str, Self)];

    /// The value that a word names in any letter case, or what is wrong with it.
    fn parse(word: &str) -> Result<Self, String> {
        let found = Self::SPELLINGS.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
        found.map(|found| found.1).ok_or_else(|| {
            let names = Self::SPELLINGS.iter().filter(|(known, value)| value.name() == *known);
            let names: Vec<_> = names.map(|found| found.0).collect();
            format!(
                "the {} is {}, but must be one of {}",
                Self::ROLE,
                crate::text::quote(word),
                names.join(", ")
            )
        })
    }

    /// Its usual spelling.
    fn name(self) -> &'static str {
        Self::SPELLINGS.iter().find(|(_, value)| *value == self).map_or("", |found| found.0)
    }
}

impl Word for Format {
    const ROLE: &'static str = "format";
    const SPELLINGS: &'static [(&'static str, Self)] =
        &[("coordinate", Self::Coordinate), ("array", Self::Array)];
}

impl Word for Field {
    const ROLE: &'static str = "field";
    const SPELLINGS: &'static [(&'static str, Self)] = &[
        ("real", Self::Real),
        ("complex", Self::Complex),
        ("integer", Self::Integer),
        ("pattern", Self::Pattern),
        ("double", Self::Real),
        ("unsigned-integer", Self::Integer),
    ];
}

impl Word for Symmetry {
    const ROLE: &'static str = "symmetry";
    const SPELLINGS: &'static [(&'static str, Self)] = &[
        ("general", Self::General),
        ("symmetric", Self::Symmetric),
        ("skew-symmetric", Self::SkewSymmetric),
        ("hermitian", Self::Hermitian),
    ];
}

impl Symmetry {
    /// The element across the diagonal from `value`.
    fn mirror(self, value: Complex64) -> Complex64 {
        match self {
            Self::SkewSymmetric => -value,
            Self::Hermitian => value.conj(),
            _ => value,
        }
    }

    /// The first row that an array lists in a column.
    fn first_row(self, column: usize) -> usize {
        match self {
            Self::General => 0,
            Self::SkewSymmetric => column + 1,
            _ => column,
        }
    }
}

/// Reads a Matrix Market file of any format, field and symmetry, compressed by gzip or not.
///
/// The other triangle of a symmetric file is filled in, repeated entries are summed, and an array's
/// zeros are left out. A complex file needs a complex `T`. A file that is short, long or garbled is
/// an error that names the line.
pub fn read_matrix_market<T: Scalar>(path: impl AsRef<Path>) -> Result<Matrix<T>> {
    Entries::read(path.as_ref(), 1)?.into_matrix()
}
