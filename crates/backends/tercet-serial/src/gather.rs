//! Picking, a row at a time.

use tercet_core::contracts::{Gather, NOTHING};
use tercet_core::{Cache, Call, Real, Result, View, ViewMut};

use crate::Serial;

const ROWS_BETWEEN_POLLS: usize = 1 << 12;

impl<R: Real> Gather<R> for Serial {
    fn gather(
        &self,
        call: &Call<'_>,
        source: View<'_, R>,
        indices: &[usize],
        _: &Cache,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (data, len, inner) = (source.as_slice()?, source.shape()[1], source.shape()[2]);
        for (row, target) in target.into_slice()?.chunks_mut(inner).enumerate() {
            if row.is_multiple_of(ROWS_BETWEEN_POLLS) {
                call.poll()?;
            }
            let (i, j) = (row / indices.len(), row % indices.len());
            match indices[j] {
                NOTHING => target.fill(R::of(0.0)),
                index => target.copy_from_slice(&data[(i * len + index) * inner..][..inner]),
            }
        }
        Ok(())
    }
}
