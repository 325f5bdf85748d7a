use crate::{Call, Real, Result, View, ViewMut};

/// How two numbers become one. A NaN always survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are what they say")]
pub enum Reduction {
    Sum,
    Min,
    Max,
}

/// Reductions along one axis.
pub trait Reduce<R: Real> {
    /// Sets `target[i, k]` to the reduction of `source[i, j, k]` over `j`, in an order that depends
    /// on the shape alone. Both are contiguous, and no extent is 0.
    fn reduce(
        &self,
        call: &Call<'_>,
        reduction: Reduction,
        source: View<'_, R>,
        target: ViewMut<'_, R>,
    ) -> Result<()>;
}

/// Running sums along one axis.
pub trait Scan<R: Real> {
    /// Sets `target[i, j, k] = source[i, 0, k] + … + source[i, j, k]`, under the terms of [`Reduce`].
    fn scan(&self, call: &Call<'_>, source: View<'_, R>, target: ViewMut<'_, R>) -> Result<()>;
}
