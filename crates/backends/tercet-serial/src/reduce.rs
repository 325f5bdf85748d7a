//! Reductions and running sums, from first to last and in double precision.

use tercet_core::contracts::{Reduce, Reduction, Scan};
use tercet_core::{Call, Real, Result, View, ViewMut};

use crate::Serial;

const ELEMENTS_BETWEEN_POLLS: usize = 1 << 16;

/// Shows each running result to `visit`, with its indices `[i, j, k]`.
fn accumulate<R: Real>(
    call: &Call<'_>,
    reduction: Reduction,
    source: &View<'_, R>,
    mut visit: impl FnMut([usize; 3], R),
) -> Result<()> {
    let (data, len, inner) = (source.as_slice()?, source.shape()[1], source.shape()[2]);
    for line in 0..data.len() / len {
        let (i, k, mut total) = (line / inner, line % inner, 0.0_f64);
        for j in 0..len {
            if (line * len + j).is_multiple_of(ELEMENTS_BETWEEN_POLLS) {
                call.poll()?;
            }
            let value = data[(i * len + j) * inner + k].widen();
            total = match reduction {
                _ if j == 0 => value,
                _ if value.is_nan() || total.is_nan() => f64::NAN,
                Reduction::Sum => total + value,
                Reduction::Min => total.min(value),
                Reduction::Max => total.max(value),
            };
            visit([i, j, k], R::of(total));
        }
    }
    Ok(())
}

impl<R: Real> Reduce<R> for Serial {
    fn reduce(
        &self,
        call: &Call<'_>,
        reduction: Reduction,
        source: View<'_, R>,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (target, inner) = (target.into_slice()?, source.shape()[2]);
        accumulate(call, reduction, &source, |[i, _, k], total| target[i * inner + k] = total)
    }
}

impl<R: Real> Scan<R> for Serial {
    fn scan(&self, call: &Call<'_>, source: View<'_, R>, target: ViewMut<'_, R>) -> Result<()> {
        let (target, len, inner) = (target.into_slice()?, source.shape()[1], source.shape()[2]);
        accumulate(call, Reduction::Sum, &source, |[i, j, k], total| {
            target[(i * len + j) * inner + k] = total;
        })
    }
}
