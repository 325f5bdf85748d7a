use crate::{Cache, Call, Real, Result, View, ViewMut};

/// The index that picks zeros.
pub const NOTHING: usize = usize::MAX;

/// Picking along one axis.
pub trait Gather<R: Real> {
    /// Sets `target[i, j, k] = source[i, indices[j], k]`.
    ///
    /// Both are contiguous and no extent is 0. The indices are on the host, and are in range or
    /// [`NOTHING`]. A backend may keep its copy of them in `kept`, which belongs to them alone.
    fn gather(
        &self,
        call: &Call<'_>,
        source: View<'_, R>,
        indices: &[usize],
        kept: &Cache,
        target: ViewMut<'_, R>,
    ) -> Result<()>;
}
