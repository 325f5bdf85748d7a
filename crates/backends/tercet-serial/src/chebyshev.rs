//! The Chebyshev recurrence, a whole step at a time. It knows nothing of levels or reach.

use tercet_core::contracts::{Chebyshev, Recurrence, SparseProduct, SparseView};
use tercet_core::{Call, Real, Result, Scalar, host_zeros};
use tercet_core::{View, ViewMut};

use crate::Serial;

const MAX_LANES: usize = 8;

impl<R: Real> Chebyshev<R> for Serial {
    fn block_shape(&self, _: &Call<'_>, _: usize, width: usize) -> Result<[usize; 2]> {
        Ok([1, width.next_multiple_of(2).min(MAX_LANES)])
    }

    fn advance(
        &self,
        call: &Call<'_>,
        recurrence: Recurrence<'_, R>,
        overlaps: &mut [f64],
    ) -> Result<()> {
        let Recurrence { matrix, values, diagonal, vectors: [even, odd], first, series, .. } =
            recurrence;
        let (shape @ [_, lanes], diagonal) =
            ([even.shape()[1], even.shape()[2]], diagonal.as_slice()?);
        let h = SparseView { pattern: matrix.pattern(), values: Some(values), conjugate: false };
        let (even, odd) = (even.into_slice()?, odd.into_slice()?);
        let mut series = match series {
            Some((coefficients, sum)) => Some((coefficients, sum.into_slice()?)),
            None => None,
        };
        let mut product = host_zeros::<R>(even.len())?;
        for (step, overlaps) in overlaps.chunks_mut(2 * lanes).enumerate() {
            let k = first + step;
            let (current, other) =
                if k % 2 == 0 { (&*even, &mut *odd) } else { (&*odd, &mut *even) };
            let into = ViewMut::from_slice(&mut product, shape)?;
            self.multiply(call, h.clone(), View::from_slice(current, shape)?, into)?;
            overlaps.fill(0.0);
            for at in 0..current.len() {
                let applied = product[at] + diagonal[at / lanes] * current[at];
                other[at] = if k == 0 { applied } else { applied + applied - other[at] };
                overlaps[at % lanes] += current[at].widen() * current[at].widen();
                overlaps[lanes + at % lanes] += other[at].widen() * current[at].widen();
            }
            if let Some((coefficients, sum)) = &mut series {
                let terms = bytemuck::cast_slice::<R, R::Complex>(current);
                for (sum, &term) in
                    bytemuck::cast_slice_mut::<R, R::Complex>(sum).iter_mut().zip(terms)
                {
                    *sum += coefficients[step].convert::<R::Complex>() * term;
                }
            }
        }
        Ok(())
    }
}
