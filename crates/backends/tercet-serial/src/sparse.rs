//! The sparse product, an entry at a time.

use tercet_core::contracts::{Pattern, SparseProduct, SparseView, batched};
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};

use crate::Serial;

const ROWS_BETWEEN_POLLS: usize = 1 << 10;

impl<R: Real> SparseProduct<R> for Serial {
    fn multiply(
        &self,
        call: &Call<'_>,
        a: SparseView<'_, R>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (width, x, y) = (batched(y.shape())[2], x.as_slice()?, y.into_slice()?);
        let values = a.values.as_ref().map(View::as_slice).transpose()?;
        match values {
            None => product(call, a.pattern, |_| R::one(), x, y, width),
            Some(values) if a.parts() == 1 => product(call, a.pattern, |k| values[k], x, y, width),
            Some(values) => {
                let sign = R::of(if a.conjugate { -1.0 } else { 1.0 });
                let value = |k| R::Complex::from_parts(values[2 * k], sign * values[2 * k + 1]);
                let (x, y) = (bytemuck::cast_slice(x), bytemuck::cast_slice_mut(y));
                product(call, a.pattern, value, x, y, width / 2)
            }
        }
    }
}

fn product<T: Scalar>(
    call: &Call<'_>,
    pattern: &Pattern,
    value: impl Fn(usize) -> T,
    x: &[T],
    y: &mut [T],
    width: usize,
) -> Result<()> {
    for (index, row) in y.chunks_mut(width).enumerate() {
        let (i, x) =
            (index % pattern.rows(), &x[index / pattern.rows() * pattern.columns() * width..]);
        if i.is_multiple_of(ROWS_BETWEEN_POLLS) {
            call.poll()?;
        }
        for (column, sum) in row.iter_mut().enumerate() {
            *sum = T::zero();
            for k in pattern.row(i) {
                *sum += value(k) * x[pattern.indices()[k] as usize * width + column];
            }
        }
    }
    Ok(())
}
