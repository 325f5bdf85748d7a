//! Bloch phases from the standard library's sine and cosine, in double precision.

use std::f64::consts::TAU;

use tercet_core::contracts::BlochPhases;
use tercet_core::{Call, Real, Result, View, ViewMut};

use crate::Serial;

/// `x` less its nearest integer, which is exact.
fn fraction(x: f64) -> f64 {
    x - x.round()
}

impl<R: Real> BlochPhases<R> for Serial {
    fn bloch_phases(
        &self,
        call: &Call<'_>,
        k: View<'_, R>,
        cells: View<'_, R>,
        phases: ViewMut<'_, R>,
    ) -> Result<()> {
        let (dimensions, count) = (cells.shape()[0], cells.shape()[1]);
        let cells = cells.as_slice()?;
        let points = k.as_slice()?.chunks(dimensions);
        for (point, row) in points.zip(phases.into_slice()?.chunks_mut(2 * count)) {
            call.poll()?;
            for r in 0..count {
                let terms = (0..dimensions)
                    .map(|a| fraction(point[a].widen()) * cells[a * count + r].widen());
                let (sin, cos) = (TAU * fraction(terms.sum())).sin_cos();
                row[r] = R::of(cos);
                row[count + r] = R::of(sin);
            }
        }
        Ok(())
    }
}
