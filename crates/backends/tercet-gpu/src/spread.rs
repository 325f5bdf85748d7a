//! Interpolation with a thread for each sample, and spreading with one for each point of the grid.

use std::sync::Arc;

use tercet_core::contracts::{Samples, Spread};
use tercet_core::{Array, Call, Real, Result, View, ViewMut, host_zeros};

use crate::Gpu;
use crate::device::Sweep;
use crate::memory::{Buffer, Window};
use crate::shader::{Parameters, Shader};
use crate::sparse::scalar_type;
use crate::tuning::WIDE_GROUP;

/// Samples on a device, sorted by cell. The kernels describe its arrays.
struct Resident<R> {
    labels: Buffer,
    starts: Buffer,
    places: Array<R>,
    coefficients: Array<R>,
    /// The most samples that touch one point.
    crowd: usize,
}

/// The largest sum of `width` consecutive counts along each axis of a periodic grid.
fn crowd(mut counts: Vec<u32>, grid: &[usize], width: usize) -> usize {
    let mut stride = counts.len();
    for &n in grid {
        stride /= n;
        let mut line = vec![0; n];
        for block in counts.chunks_mut(n * stride) {
            for first in 0..stride {
                (0..n).for_each(|at| line[at] = block[first + at * stride]);
                let mut sum: u32 = line[n - width..].iter().sum();
                for (at, &left) in line[n - width..].iter().chain(&line).enumerate().take(n) {
                    sum = sum - left + line[at];
                    block[first + at * stride] = sum;
                }
            }
        }
    }
    counts.into_iter().max().unwrap_or(0) as usize
}

impl Gpu {
    /// The samples on this device. They are sent the first time.
    fn resident<R: Real>(&self, call: &Call<'_>, samples: &Samples) -> Result<Arc<Resident<R>>> {
        let (grid, count) = (samples.grid(), samples.order().len());
        let (points, axes) = (grid.iter().product::<usize>(), grid.len());
        let bytes = (count * axes.max(2)).max(2 * points) * size_of::<R>();
        if bytes > self.device.window_bytes() {
            return Err(self.device.too_large(call.kernel(), "a non-uniform transform", bytes));
        }
        samples.cache.get(call.place(), || {
            let cell_of = |cells: &[(usize, f64); 3]| {
                grid.iter().zip(cells).fold(0, |index, (n, own)| index * n + own.0)
            };
            let mut starts = host_zeros::<u32>(points + 2)?;
            samples.located().for_each(|(_, cells)| starts[cell_of(&cells) + 2] += 1);
            let crowd = crowd(starts[2..].to_vec(), grid, samples.taps().width);
            for cell in 2..starts.len() {
                starts[cell] += starts[cell - 1];
            }
            let (mut labels, mut places) = (host_zeros(2 * count)?, host_zeros(axes * count)?);
            for (given, cells) in samples.located() {
                let (cell, at) = (cell_of(&cells), starts[cell_of(&cells) + 1] as usize);
                starts[cell + 1] += 1;
                labels[2 * at..][..2].copy_from_slice(&[cell as u32, given as u32]);
                for (slot, own) in places[axes * at..][..axes].iter_mut().zip(cells) {
                    *slot = R::of(2.0 * own.1 - 1.0);
                }
            }
            let send = |numbers: Vec<R>| {
                let len = numbers.len();
                call.adopt(Array::from_vec(numbers, [len])?)
            };
            Ok(Resident {
                labels: self.send_words(call, &labels)?,
                starts: self.send_words(call, &starts[..=points])?,
                places: send(places)?,
                coefficients: send(
                    samples.taps().coefficients.iter().copied().map(R::of).collect(),
                )?,
                crowd,
            })
        })
    }

    fn spread_or_interpolate<R: Real>(
        &self,
        call: &Call<'_>,
        is_spreading: bool,
        samples: &Samples,
        [source, target]: [View<'_, R>; 2],
    ) -> Result<()> {
        let (device, memory, own) =
            (&self.device, &self.device.memory, self.resident::<R>(call, samples)?);
        let (grid, taps, count) = (samples.grid(), samples.taps(), samples.order().len());
        let (points, dtype) = (grid.iter().product(), scalar_type(memory.stored(R::DTYPE), true));
        let (read, written) = (memory.window(&source)?, memory.window(&target)?);
        let mut windows: Vec<Window<'_>> = vec![
            own.labels.words(0..2 * count),
            memory.window(&own.places.view())?,
            memory.window(&own.coefficients.view())?,
            read,
            written,
        ];
        windows.extend(is_spreading.then(|| own.starts.words(0..points + 1)));

        let terms = (0..taps.coefficients.len()).step_by(taps.width);
        let horner: String = terms
            .skip(1)
            .map(|at| format!("sum = sum * s + coefficients[point + {at}u];\n"))
            .collect();
        let shader = &Shader::new(if is_spreading { "spread" } else { "interpolate" }, dtype)
            .constant("GROUP", WIDE_GROUP)
            .constant("AXES", grid.len())
            .constant("WIDTH", taps.width)
            .define(format_args!(
                "fn polynomial(point: u32, s: Real) -> Real {{\nvar sum = coefficients[point];\n{horner}return sum;\n}}"
            ));

        // A crowded point takes its samples in several launches, so that no loop is long.
        let (taken, crowd) = (device.iterations() / 2, if is_spreading { own.crowd } else { 1 });
        let weights = source.shape()[0] * count * taps.width.pow(grid.len() as u32);
        let terms =
            if is_spreading { grid.len() * taps.coefficients.len() / taps.width } else { 0 };
        let rows = if let [.., rows, _] = *grid { rows } else { 1 };
        for skipped in (0..crowd).step_by(taken) {
            let shifts = [read, written].map(|window| window.shift() / 2);
            let words =
                [rows, grid[grid.len() - 1], points, count, shifts[0], shifts[1], skipped, taken];
            let sweep = Sweep {
                shader,
                parameters: Parameters::new(dtype).words(words),
                windows: &windows,
                threads: written.len() / 2,
                group: WIDE_GROUP,
                seconds: device.seconds(dtype, weights as f64 * (2 * terms + 16) as f64)
                    / crowd.div_ceil(taken) as f64,
            };
            device.sweep(call, &sweep)?;
        }
        Ok(())
    }
}

impl<R: Real> Spread<R> for Gpu {
    fn interpolate(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        grids: View<'_, R>,
        values: ViewMut<'_, R>,
    ) -> Result<()> {
        self.spread_or_interpolate(call, false, samples, [grids, values.view()])
    }

    fn spread(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        values: View<'_, R>,
        grids: ViewMut<'_, R>,
    ) -> Result<()> {
        self.spread_or_interpolate(call, true, samples, [values, grids.view()])
    }
}
