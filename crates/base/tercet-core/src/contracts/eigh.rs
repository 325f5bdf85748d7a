use std::ops::Range;

use super::Triangle;
use crate::{Call, Result, Scalar, Statuses, View, ViewMut};

/// The QL iteration gives up after this many sweeps for each eigenvalue. It needs about two.
pub const MAX_SWEEPS_PER_VALUE: usize = 30;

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
    /// vectors are orthonormal columns. Where one triangle is named, the other and the imaginary part
    /// of the diagonal are ignored. Entries may have any finite size, and a graded matrix keeps its
    /// small eigenvalues. A member that fails is filled with NaN.
    fn eigh(
        &self,
        call: &Call<'_>,
        problem: &EighProblem,
        matrices: View<'_, T>,
        values: ViewMut<'_, T::Real>,
        vectors: Option<ViewMut<'_, T>>,
    ) -> Result<Statuses>;
}
