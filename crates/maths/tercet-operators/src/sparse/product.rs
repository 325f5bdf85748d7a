//! Products with vectors of any layout, wherever they lie.

use tercet_arrays::temporary::is_local;
use tercet_core::{
    Array, Call, Context, Error, Reader, Real, Result, Scalar, View, ViewMut, Writer,
};

use super::Matrix;
use super::stored::Stored;

/// A backend may keep a row of partial sums for each of this many pieces of a long row.
const MIN_ROWS_IN_A_WINDOW: usize = 128;

impl<T: Scalar> Matrix<T> {
    /// `A·x`, for a vector `(columns)` or a block `(columns, k)`. It is on the device if `x` is.
    ///
    /// A real matrix takes complex vectors as it is. A complex one needs complex vectors.
    pub fn apply<V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        x: View<'_, V>,
    ) -> Result<Array<V>> {
        self.allocating(device, false, x)
    }

    /// [`apply`](Self::apply), into the caller's output. Two row-major or two column-major blocks
    /// need no copy.
    pub fn apply_into<V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        x: View<'_, V>,
        y: ViewMut<'_, V>,
    ) -> Result<()> {
        self.fill(&self.begin(device, false, &x)?, false, x, y)
    }

    /// `Aᴴ·x`. The first such product stores the transpose, which doubles the matrix's memory.
    pub fn apply_adjoint<V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        x: View<'_, V>,
    ) -> Result<Array<V>> {
        self.allocating(device, true, x)
    }

    /// [`apply_adjoint`](Self::apply_adjoint), into the caller's output.
    pub fn apply_adjoint_into<V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        x: View<'_, V>,
        y: ViewMut<'_, V>,
    ) -> Result<()> {
        self.fill(&self.begin(device, true, &x)?, true, x, y)
    }

    fn allocating<V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        adjoint: bool,
        x: View<'_, V>,
    ) -> Result<Array<V>> {
        let call = self.begin(device, adjoint, &x)?;
        let shape = [&[self.shape()[usize::from(adjoint)]], &x.shape()[1..]].concat();
        let mut y = call.allocate_beside(&x, &shape)?;
        self.fill(&call, adjoint, x, y.view_mut())?;
        Ok(y)
    }

    fn begin<'a, V: Scalar>(
        &self,
        device: &'a Context,
        adjoint: bool,
        x: &View<'_, V>,
    ) -> Result<Call<'a>> {
        let (kernel, inner) = ("sparse product", self.shape()[usize::from(!adjoint)]);
        if !matches!(*x.shape(), [len] | [len, _] if len == inner) {
            return Err(Error::invalid(format!(
                "{kernel}: the vectors must have shape [{inner}] or [{inner}, k], not {:?}.",
                x.shape()
            )));
        }
        if T::DTYPE.parts() > V::DTYPE.parts() {
            return Err(Error::invalid(format!(
                "{kernel}: a complex matrix needs complex vectors. Convert them with `astype`."
            )));
        }
        let call = Call::begin(device, kernel, V::DTYPE, 1)?;
        call.check_place(x.buffer())?;
        if inner * size_of::<V>() > device.backend().window_bytes() {
            let message = format!(
                "{kernel}: a vector takes {} bytes, but a kernel on {} can see only {} at once. Use the cpu backend.",
                inner * size_of::<V>(),
                device.name(),
                device.backend().window_bytes()
            );
            return Err(Error::new(tercet_core::ErrorKind::Refused, message));
        }
        Ok(call)
    }

    fn fill<V: Scalar<Real = T::Real>>(
        &self,
        call: &Call<'_>,
        adjoint: bool,
        x: View<'_, V>,
        mut y: ViewMut<'_, V>,
    ) -> Result<()> {
        call.check_shape(
            "product",
            y.shape(),
            &[self.shape()[usize::from(adjoint)]],
            &x.shape()[1..],
        )?;
        let &[inner, count] = x.shape() else {
            return block(call, &self.stored, adjoint, x, y);
        };
        let by_columns = |view: View<'_, V>| {
            view.swap_axes(0, 1).is_ok_and(|view| view.layout().is_contiguous())
        };
        let fitting =
            call.backend().window_bytes() / (inner.max(MIN_ROWS_IN_A_WINDOW) * size_of::<V>());
        let are_columns = by_columns(x.clone()) && by_columns(y.view());
        if are_columns && is_local(call, &x) && is_local(call, &y.view()) && !y.layout().is_empty()
        {
            call.check_place(y.buffer())?;
            let (x, mut y) = (x.swap_axes(0, 1)?.into_parts(), y.swap_axes(0, 1)?.into_parts());
            let step =
                (call.backend().window_bytes() / (inner.max(y.shape()[1]) * size_of::<V>())).max(1);
            return (0..count).step_by(step).try_for_each(|first| {
                let some = first..count.min(first.saturating_add(step));
                let (x, y) =
                    (x.clone().slice(0, some.clone(), 1)?, y.view_mut().slice(0, some, 1)?);
                self.stored.multiply(call, adjoint, x, y)
            });
        }
        let step = if are_columns { 1 } else { fitting.max(1) };
        for first in (0..count).step_by(step) {
            let columns = first..count.min(first.saturating_add(step));
            let target = y.view_mut().slice(1, columns.clone(), 1)?;
            block(call, &self.stored, adjoint, x.clone().slice(1, columns, 1)?, target)?;
        }
        Ok(())
    }
}

/// The product with vectors that fit in the backend's window.
fn block<R: Real, V: Scalar<Real = R>>(
    call: &Call<'_>,
    matrix: &Stored<R>,
    adjoint: bool,
    x: View<'_, V>,
    y: ViewMut<'_, V>,
) -> Result<()> {
    let (inner, rows, len) = (x.shape()[0], y.shape()[0], y.layout().len());
    if len == 0 {
        return Ok(());
    }
    let width = len / rows * V::DTYPE.parts();
    let (mut reader, mut writer) = (Reader::new(call, x)?, Writer::new(call, y)?);
    let x = reader.read(0..inner * (len / rows))?.into_parts().reshape([inner, width])?;
    matrix.multiply(
        call,
        adjoint,
        x,
        writer.window(0..len)?.into_parts().reshape([rows, width])?,
    )?;
    writer.commit(0..len)
}
