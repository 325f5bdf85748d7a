//! The matrix product, by its definition, with sums in double precision.

use tercet_core::contracts::{Gemm, Product};
use tercet_core::{Call, Complex64, Result, Scalar, View, ViewMut};

use crate::Serial;

/// Element `[member, row, column]` of an operand.
fn entries<'a, T: Scalar>(
    view: &'a View<'_, T>,
    conjugate: bool,
) -> Result<impl Fn([usize; 3]) -> T + 'a> {
    let (data, offset) = (view.host_memory()?, view.layout().offset());
    let strides = [0, 1, 2].map(|axis| view.layout().strides()[axis] as usize);
    Ok(move |[member, i, j]: [usize; 3]| {
        let entry = data[offset + member * strides[0] + i * strides[1] + j * strides[2]];
        if conjugate { entry.conjugate() } else { entry }
    })
}

impl<T: Scalar> Gemm<T> for Serial {
    fn products(&self, call: &Call<'_>, product: Product<'_, T>, c: ViewMut<'_, T>) -> Result<()> {
        let ([_, rows, inner, columns], Product { alpha, beta, conjugate, .. }) =
            (product.sizes(), &product);
        let (a, b) = (entries(&product.a, conjugate[0])?, entries(&product.b, conjugate[1])?);
        for (row, c) in c.into_slice()?.chunks_mut(columns.max(1)).enumerate() {
            call.poll()?;
            let (member, i) = (row / rows, row % rows);
            for j in 0..columns {
                let terms = (0..inner).map(|l| (a([member, i, l]), b([member, l, j])));
                let sum: T = if T::DTYPE.is_complex() {
                    terms
                        .map(|(a, b)| a.convert::<Complex64>() * b.convert::<Complex64>())
                        .sum::<Complex64>()
                        .convert()
                } else {
                    terms
                        .fold(0.0, |sum, (a, b)| sum + a.convert::<f64>() * b.convert::<f64>())
                        .convert()
                };
                let kept = if beta.is_zero() { T::zero() } else { *beta * c[j] };
                c[j] = if alpha.is_one() { sum } else { *alpha * sum } + kept;
            }
        }
        Ok(())
    }
}
