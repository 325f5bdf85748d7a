//! Interpolation and spreading, a weight at a time.

use tercet_core::contracts::{Samples, Spread};
use tercet_core::{Call, Real, Result, View, ViewMut, host_zeros};

use crate::Serial;

/// Visits the index of each value and of each point that it touches, through all the grids, with their weight.
fn for_each_weight(
    call: &Call<'_>,
    samples: &Samples,
    count: usize,
    mut visit: impl FnMut(usize, usize, f64),
) -> Result<()> {
    let (grid, taps) = (samples.grid(), samples.taps());
    let (points, len) = (grid.iter().product::<usize>(), samples.order().len());
    for (sample, cells) in samples.located() {
        call.poll()?;
        let mut touched = vec![(0, 1.0)];
        for (&n, (cell, within)) in grid.iter().zip(cells) {
            let along: Vec<_> =
                (0..taps.width).map(|tap| ((cell + tap) % n, taps.weight(tap, within))).collect();
            let extended = |&(point, weight): &(usize, f64)| {
                along.iter().map(move |own| (point * n + own.0, weight * own.1))
            };
            touched = touched.iter().flat_map(extended).collect();
        }
        for member in 0..count {
            for &(point, weight) in &touched {
                visit(member * len + sample, member * points + point, weight);
            }
        }
    }
    Ok(())
}

impl<R: Real> Spread<R> for Serial {
    fn interpolate(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        grids: View<'_, R>,
        values: ViewMut<'_, R>,
    ) -> Result<()> {
        let (count, grids, values) = (grids.shape()[0], grids.as_slice()?, values.into_slice()?);
        values.fill(R::zero());
        for_each_weight(call, samples, count, |value, point, weight| {
            (0..2).for_each(|part| {
                values[2 * value + part] += R::of(weight) * grids[2 * point + part]
            });
        })
    }

    fn spread(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        values: View<'_, R>,
        grids: ViewMut<'_, R>,
    ) -> Result<()> {
        let (count, values, grids) = (values.shape()[0], values.as_slice()?, grids.into_slice()?);
        // Kahan's sum, since a point may have any number of samples.
        let mut lost = host_zeros::<R>(grids.len())?;
        for_each_weight(call, samples, count, |value, point, weight| {
            for (at, value) in [0, 1].map(|part| (2 * point + part, values[2 * value + part])) {
                let term = R::of(weight) * value + lost[at];
                let sum = grids[at] + term;
                (grids[at], lost[at]) = (sum, term - (sum - grids[at]));
            }
        })
    }
}
