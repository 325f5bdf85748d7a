//! The matrix product, by its definition.

use tercet_core::contracts::Gemm;
use tercet_core::{Call, Result, Scalar, View, ViewMut};

use crate::Serial;

impl<T: Scalar> Gemm<T> for Serial {
    fn gemm(
        &self,
        call: &Call<'_>,
        alpha: T,
        a: View<'_, T>,
        b: View<'_, T>,
        beta: T,
        c: ViewMut<'_, T>,
    ) -> Result<()> {
        let (rows, inner, columns) = (a.shape()[0], a.shape()[1], b.shape()[1]);
        let (a, b, c) = (a.as_slice()?, b.as_slice()?, c.into_slice()?);
        for i in 0..rows {
            call.poll()?;
            for j in 0..columns {
                let mut sum = T::zero();
                for l in 0..inner {
                    sum += a[i * inner + l] * b[l * columns + j];
                }
                let kept = if beta.is_zero() { T::zero() } else { beta * c[i * columns + j] };
                c[i * columns + j] = alpha * sum + kept;
            }
        }
        Ok(())
    }
}
