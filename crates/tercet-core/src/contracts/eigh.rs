use std::ops::Range;

use crate::{Call, Result, Scalar, Statuses, View, ViewMut};

/// The QL iteration gives up after this many sweeps for each eigenvalue. It needs about two.
pub const MAX_SWEEPS_PER_VALUE: usize = 30;

/// The half of a Hermitian matrix that is read. The diagonal belongs to both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Triangle {
    /// Elements `[i, j]` with `i ≥ j`.
    #[default]
    Lower,
    /// Elements `[i, j]` with `i ≤ j`.
    Upper,
}

/// The sizes and options of a batch of Hermitian eigenproblems.
#[derive(Clone, Debug)]
pub struct EighProblem {
    /// The number of matrices, at least 1.
    pub batch: usize,
    /// Their order, at least 1.
    pub order: usize,
    /// The half that is read.
    pub triangle: Triangle,
    /// The eigenvalues to return, counted from the lowest. Not empty.
    pub subset: Range<usize>,
}

impl EighProblem {
    /// Element `[row, column]`, with `row ≥ column`, of the Hermitian matrix that `matrix` stands for.
    #[inline(always)]
    pub fn lower<T: Scalar>(&self, matrix: &[T], row: usize, column: usize) -> T {
        if row == column {
            T::from_real(matrix[row * self.order + row].real())
        } else if self.triangle == Triangle::Lower {
            matrix[row * self.order + column]
        } else {
            matrix[column * self.order + row].conjugate()
        }
    }
}

/// The batched Hermitian eigensolver.
pub trait Eigh<T: Scalar> {
    /// Refuses an order that the backend cannot solve. Asked before anything is allocated.
    fn admit_order(&self, _call: &Call<'_>, _order: usize) -> Result<()> {
        Ok(())
    }

    /// Solves `A v = λ v` for each matrix, and advances `call` by one for each.
    ///
    /// The views are contiguous, and hold `(batch, order, order)`, `(batch, count)` and
    /// `(batch, order, count)` elements, where `count` is the subset's length. Values ascend, and the
    /// vectors are orthonormal columns. The other triangle and the imaginary part of the diagonal
    /// are ignored. Entries may have any finite size. A member that fails is filled with NaN.
    fn eigh(
        &self,
        call: &Call<'_>,
        problem: &EighProblem,
        matrices: View<'_, T>,
        values: ViewMut<'_, T::Real>,
        vectors: Option<ViewMut<'_, T>>,
    ) -> Result<Statuses>;
}
