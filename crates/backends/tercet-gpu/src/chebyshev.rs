//! The Chebyshev recurrence, with one launch a step. Only the inner products come back.

use std::ops::Range;

use tercet_core::contracts::{
    Chebyshev, Pattern, Recurrence, Reduce, Reduction, SparseProduct, SparseView,
};
use tercet_core::{Array, Call, Real, Result, ViewMut};

use crate::Gpu;
use crate::device::Launch;
use crate::shader::{Parameters, Shader};
use crate::sparse::{scalar_type, values_of};
use crate::tuning::{CHEBYSHEV_DEPTH, CHEBYSHEV_LANES, MAX_FUSED_ROW, SEGMENT_ENTRIES, WIDE_GROUP};

/// The number of entries in a pattern's longest row.
struct Longest(usize);

fn longest_row(pattern: &Pattern) -> Result<usize> {
    let find =
        || Ok(Longest((0..pattern.rows()).map(|row| pattern.row(row).len()).max().unwrap_or(0)));
    Ok(pattern.cache.get((), find)?.0)
}

impl<R: Real> Chebyshev<R> for Gpu {
    fn block_shape(&self, call: &Call<'_>, rows: usize, width: usize) -> Result<[usize; 2]> {
        let size = self.device.memory.stored(R::DTYPE).size();
        // The product that starts a block may need a window of a whole segment's sums.
        let fitting = self.device.window_bytes() / (rows.max(SEGMENT_ENTRIES) * size);
        if fitting < 2 {
            return Err(self.device.too_large(call.kernel(), "a pair of vectors", 2 * rows * size));
        }
        Ok([1, width.min(CHEBYSHEV_LANES).next_power_of_two().clamp(2, 1 << fitting.ilog2())])
    }

    fn advance(
        &self,
        call: &Call<'_>,
        recurrence: Recurrence<'_, R>,
        overlaps: &mut [f64],
    ) -> Result<()> {
        let Recurrence { matrix, values, diagonal, vectors, first, reach, series } = recurrence;
        let (device, memory, pattern) = (&self.device, &self.device.memory, matrix.pattern());
        let (shape @ [_, lanes], value_parts) =
            ([pattern.rows(), vectors[0].shape()[2]], values.shape()[1]);
        let dtype = scalar_type(memory.stored(R::DTYPE), value_parts == 2 || series.is_some());
        let (parts, room) = (dtype.parts(), device.window_bytes() / dtype.size() * dtype.parts());
        // A long row would hold up its workgroup, so the general product takes such a matrix.
        let is_fused = longest_row(pattern)? <= MAX_FUSED_ROW.min(room / value_parts);
        let mut given = (!is_fused).then(|| call.allocate::<R>(&shape)).transpose()?;
        let segments =
            self.segments(call, pattern, if is_fused { MAX_FUSED_ROW } else { SEGMENT_ENTRIES })?;
        let shader = &Shader::new("chebyshev", dtype)
            .constant("GROUP", WIDE_GROUP)
            .constant("DEPTH", CHEBYSHEV_DEPTH)
            .constant("VALUE_PARTS", value_parts)
            .flag("CONJUGATE", false)
            .flag("GIVEN", !is_fused)
            .flag("SERIES", series.is_some());

        let rows = reach.last().copied().unwrap_or(0);
        let group_rows = WIDE_GROUP * CHEBYSHEV_DEPTH * parts / lanes;
        let most_rows = (device.max_threads(WIDE_GROUP) / WIDE_GROUP * group_rows).min(room - 1);
        let seconds = |entries: usize| device.seconds_to_move(entries * (lanes + 2));
        let pieces: Vec<Range<usize>> = if is_fused {
            let most_entries =
                ((device.launch_seconds() / seconds(1)) as usize).min(room / value_parts);
            segments.pieces(rows, most_rows, most_entries).collect()
        } else {
            (0..rows).step_by(most_rows).map(|start| start..rows.min(start + most_rows)).collect()
        };
        let groups: usize = pieces.iter().map(|piece| piece.len().div_ceil(group_rows)).sum();
        let batch = (room / (groups * 2 * lanes)).min(reach.len());
        if batch == 0 {
            let bytes = groups * 2 * lanes * dtype.size() / parts;
            return Err(device.too_large(call.kernel(), "one step's partial sums", bytes));
        }
        let mut sums = call.allocate::<R>(&[batch, groups, 2 * lanes])?;
        let mut totals = call.allocate::<R>(&[reach.len(), 2 * lanes])?;
        let sum =
            series.as_ref().map_or(Ok(memory.spare()), |(_, sum)| memory.window(&sum.view()))?;
        let diagonal = memory.window(&diagonal)?;

        for step in 0..reach.len() {
            let k = first + step;
            let (current, other) = (vectors[k % 2].view(), vectors[1 - k % 2].view());
            if let Some(given) = &mut given {
                let h = SparseView { pattern, values: Some(values.clone()), conjugate: false };
                self.multiply(call, h, current.clone().reshape(shape)?, given.view_mut())?;
            }
            let (current, other) = (memory.window(&current)?, memory.window(&other)?);
            let values = memory.window(&given.as_ref().map_or(values.clone(), Array::view))?;
            let coefficient = series.as_ref().map(|(all, _)| all[step]).unwrap_or_default();
            let (all_sums, mut done) = (memory.window(&sums.view())?, step % batch * groups);
            for piece in &pieces {
                let own = if is_fused { piece.clone() } else { 0..0 };
                let ([offsets, indices], entries) =
                    (segments.windows(&own), segments.entries(&own));
                let values =
                    if is_fused { values_of(values, entries.clone(), value_parts) } else { values };
                let words = [
                    lanes / parts,
                    entries.start,
                    offsets.shift(),
                    indices.shift(),
                    values.shift(),
                    current.shift() / parts,
                    diagonal.shift(),
                    other.shift() / parts,
                    sum.shift() / parts,
                    done * 2 * lanes / parts,
                    piece.start,
                    piece.len(),
                ];
                let parameters = Parameters::new(dtype).real(coefficient.re).real(coefficient.im);
                let launch = Launch {
                    shader,
                    parameters: parameters.real(if k == 0 { 1.0 } else { 2.0 }).words(words),
                    windows: &[offsets, indices, values, current, diagonal, other, sum, all_sums],
                    groups: piece.len().div_ceil(group_rows),
                    seconds: seconds(entries.len() + 3 * piece.len()),
                };
                device.launch(call, &launch)?;
                done += launch.groups;
            }
            if (step + 1) % batch == 0 || step + 1 == reach.len() {
                let filled = sums.view_mut().slice(0, 0..step % batch + 1, 1)?;
                let target = totals.view_mut().slice(0, step / batch * batch..step + 1, 1)?;
                self.reduce(call, Reduction::Sum, filled.view(), target)?;
            }
        }
        let mut found = vec![R::of(0.0); overlaps.len()];
        call.transfer(totals.view(), ViewMut::from_slice(&mut found, totals.shape())?)?;
        overlaps.iter_mut().zip(found).for_each(|(overlap, found)| *overlap = found.widen());
        Ok(())
    }
}
