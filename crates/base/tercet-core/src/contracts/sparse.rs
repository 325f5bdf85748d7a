use std::ops::Range;

use crate::{Cache, Call, Error, Real, Result, View, ViewMut};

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

/// What turns a product into `y = start + factor·weights·(sides − a·x)`. A missing array counts as 0, or as 1 for
/// the weights. All are contiguous.
#[derive(Clone)]
pub struct Relaxation<'a, R> {
    /// Shaped as `y`.
    pub start: Option<View<'a, R>>,
    /// The same.
    pub sides: Option<View<'a, R>>,
    /// One real number for each row of the matrix.
    pub weights: Option<View<'a, R>>,
    /// The factor on the correction.
    pub factor: f64,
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

    /// The same with a [`Relaxation`], in one pass over memory. A backend without that returns false, and the caller
    /// composes it.
    fn relax(
        &self,
        _call: &Call<'_>,
        _a: SparseView<'_, R>,
        _relaxation: &Relaxation<'_, R>,
        _x: View<'_, R>,
        _y: ViewMut<'_, R>,
    ) -> Result<bool> {
        Ok(false)
    }
}

/// `[batch, len, width]` of one side of a product.
pub fn batched(shape: &[usize]) -> [usize; 3] {
    [if shape.len() == 3 { shape[0] } else { 1 }, shape[shape.len() - 2], shape[shape.len() - 1]]
}
