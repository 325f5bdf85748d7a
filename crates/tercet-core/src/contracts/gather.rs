use crate::{Call, Real, Result, View, ViewMut};

/// Picking along one axis.
pub trait Gather<R: Real> {
    /// Sets `target[i, j, k] = source[i, indices[j], k]`.
    ///
    /// Both are contiguous, no extent is 0, and the indices, which are on the host, are in range.
    fn gather(
        &self,
        call: &Call<'_>,
        source: View<'_, R>,
        indices: &[usize],
        target: ViewMut<'_, R>,
    ) -> Result<()>;
}
