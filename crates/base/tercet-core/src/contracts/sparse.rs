use std::ops::Range;

use crate::{Cache, Call, Error, ErrorKind, Real, Result, View, ViewMut};

/// Where a sparse matrix has entries, row by row. It lies on the host and never changes, so a
/// backend sends it once. A row may list its columns in any order.
pub struct Pattern {
    columns: usize,
    offsets: Vec<u32>,
    indices: Vec<u32>,
    /// For a backend's own forms of it.
    pub cache: Cache,
}

impl Pattern {
    /// Row `i` has the columns `indices[offsets[i]..offsets[i + 1]]`. Unsafe code relies on the
    /// check made here; callers make their own first, for better messages.
    pub fn new(columns: usize, offsets: Vec<u32>, indices: Vec<u32>) -> Result<Self> {
        let is_sound = offsets.first() == Some(&0)
            && offsets.is_sorted()
            && offsets.last().map(|&end| end as usize) == Some(indices.len())
            && (indices.is_empty()
                || (indices.iter().fold(0, |a, &b| b.max(a)) as usize) < columns);
        if !is_sound {
            return Err(Error::invalid("a sparse pattern has an offset or an index out of range."));
        }
        Ok(Self { columns, offsets, indices, cache: Cache::default() })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The first entry of each row, and then the number of entries.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The column of each entry.
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// The entries of a row.
    #[inline]
    pub fn row(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }
}

/// A sparse matrix, with its values in the backend's memory.
#[derive(Clone)]
pub struct SparseView<'a, R> {
    /// Where its entries are.
    pub pattern: &'a Pattern,
    /// Contiguous, of shape `(entries, 1)` if real and `(entries, 2)` if complex. Without them
    /// every entry is 1, which makes a product a gather or a scatter-add.
    pub values: Option<View<'a, R>>,
    /// Whether the conjugates of the values are meant.
    pub conjugate: bool,
}

impl<'a, R: Real> SparseView<'a, R> {
    /// The matrix with a 1 at each entry.
    pub fn ones(pattern: &'a Pattern) -> Self {
        Self { pattern, values: None, conjugate: false }
    }

    /// The real numbers stored for an entry: 0, 1 or 2.
    pub fn parts(&self) -> usize {
        self.values.as_ref().map_or(0, |values| values.shape()[1])
    }
}

/// The product of a sparse matrix and a block of vectors.
pub trait SparseProduct<R: Real> {
    /// Brings a pattern to the backend's memory now, as its first product would.
    fn keep(&self, _call: &Call<'_>, _pattern: &Pattern) -> Result<()> {
        Ok(())
    }

    /// Sets `y = a·x`, for the contiguous `(columns, width)` and `(rows, width)`. Both may have a batch
    /// axis in front, and then both fit in the window.
    ///
    /// Against complex values, each pair of neighbours in a row of `x` or `y` is a complex number.
    /// `y` is not empty, and `x` fits in the backend's window. Only stored entries meet `x`, so a
    /// NaN in it reaches no other row. A column's bits do not depend on the width.
    fn multiply(
        &self,
        call: &Call<'_>,
        a: SparseView<'_, R>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()>;
}

/// `[batch, len, width]` of one side of a product.
pub fn batched(shape: &[usize]) -> [usize; 3] {
    [if shape.len() == 3 { shape[0] } else { 1 }, shape[shape.len() - 2], shape[shape.len() - 1]]
}

/// A factorised matrix.
pub trait Factors: Send + Sync {
    /// Overwrites consecutive right-hand sides with the solutions. If the matrix is singular, they
    /// are not finite.
    fn solve(&self, call: &Call<'_>, vectors: &mut [f64]) -> Result<()>;
}

/// Sparse elimination with row exchanges, on the host and in double precision. It is optional.
pub trait SparseFactorise {
    /// The pattern is square, holds its diagonal, and has ascending columns. A value, and an element
    /// of a vector, is `parts` numbers.
    fn factorise_sparse(
        &self,
        call: &Call<'_>,
        _pattern: &Pattern,
        _values: &[f64],
        _parts: usize,
    ) -> Result<Box<dyn Factors + '_>> {
        let message = format!(
            "{}: {} has no sparse factorisation. Use the filter, which needs only products, or the cpu backend.",
            call.kernel(),
            call.backend().name()
        );
        Err(Error::new(ErrorKind::Refused, message))
    }
}
