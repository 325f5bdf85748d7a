use crate::{Call, Result, Scalar, View, ViewMut};

/// `alpha·a·b + beta·c`, for each member of a batch.
#[derive(Clone)]
pub struct Product<'a, T> {
    /// The factor on the product.
    pub alpha: T,
    /// `(batch, m, k)`. No stride is negative, and a member is contiguous along its rows or columns.
    pub a: View<'a, T>,
    /// `(batch, k, n)`, likewise.
    pub b: View<'a, T>,
    /// Whether the conjugates of `a` and of `b` are meant.
    pub conjugate: [bool; 2],
    /// The factor on `c`. Where it is 0, `c` is not read, so a NaN in it does not survive.
    pub beta: T,
    /// Asks that a row's bits depend on no other row. Only for one real member, stored by rows.
    pub row_by_row: bool,
}

impl<T: Scalar> Product<'_, T> {
    /// `[batch, m, k, n]`
    pub fn sizes(&self) -> [usize; 4] {
        let (a, b) = (self.a.shape(), self.b.shape());
        [a[0], a[1], a[2], b[2]]
    }
}

/// The matrix product, in at least the precision of `T` throughout.
pub trait Gemm<T: Scalar> {
    /// Sets the contiguous `(batch, m, n)` to the product. Any size may be 0.
    fn products(&self, call: &Call<'_>, product: Product<'_, T>, c: ViewMut<'_, T>) -> Result<()>;

    /// Sets `c = alpha·a·b + beta·c` for contiguous matrices; row by row if they are real.
    fn gemm(
        &self,
        call: &Call<'_>,
        alpha: T,
        a: View<'_, T>,
        b: View<'_, T>,
        beta: T,
        c: ViewMut<'_, T>,
    ) -> Result<()> {
        let (m, k, n) = (a.shape()[0], a.shape()[1], b.shape()[1]);
        let (a, b) = (a.reshape([1, m, k])?, b.reshape([1, k, n])?);
        let row_by_row = !T::DTYPE.is_complex();
        let product = Product { alpha, a, b, conjugate: [false; 2], beta, row_by_row };
        self.products(call, product, c.reshape([1, m, n])?)
    }
}
