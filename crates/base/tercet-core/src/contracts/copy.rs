use crate::{AnyView, Call, Result, Scalar, ViewMut};

/// Copies between layouts and types.
pub trait StridedCopy<T: Scalar> {
    /// Sets `target[i] = source[i]`, rounded to `T`, for every index `i`.
    ///
    /// The shapes are equal, the strides are any, and `source` is not complex unless `T` is.
    fn copy(&self, call: &Call<'_>, source: AnyView<'_>, target: ViewMut<'_, T>) -> Result<()>;

    /// Sets every element of the contiguous `target` to `value`.
    fn fill(&self, _call: &Call<'_>, value: T, target: ViewMut<'_, T>) -> Result<()> {
        target.into_slice().map(|target| target.fill(value))
    }
}
