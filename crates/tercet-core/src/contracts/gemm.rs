use crate::{Call, Result, Scalar, View, ViewMut};

/// The matrix product.
pub trait Gemm<T: Scalar> {
    /// Sets `c = alpha·a·b + beta·c`, in the precision of `T` throughout.
    ///
    /// `a` is `(m, k)`, `b` is `(k, n)` and `c` is `(m, n)`, all contiguous; any size may be 0.
    /// Where `beta` is 0, `c` is not read, so a NaN in it does not survive.
    fn gemm(
        &self,
        call: &Call<'_>,
        alpha: T,
        a: View<'_, T>,
        b: View<'_, T>,
        beta: T,
        c: ViewMut<'_, T>,
    ) -> Result<()>;
}
