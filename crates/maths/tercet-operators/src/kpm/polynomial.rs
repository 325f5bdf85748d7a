//! One Chebyshev polynomial of a sparse matrix, through the banded recurrence: the filter of `eigsh`.

use tercet_core::contracts::{Recurrence, SparseView};
use tercet_core::{Array, Call, Complex64, Real, Result, ViewMut};
use tercet_linalg::fused::{axpby, scale};

use super::bounds::Bounds;
use super::ordering::Ordered;
use super::run::{Block, STEPS_BETWEEN_CHECKS};
use crate::sparse::Stored;

/// The values and the diagonal of the matrix that is ordered for `bounds`, with `interval` mapped to [−1, 1] instead.
fn rescaled<R: Real>(
    call: &Call<'_>,
    ordered: &Ordered<R>,
    bounds: Bounds,
    [from, to]: [f64; 2],
) -> Result<[Array<R>; 2]> {
    let (n, centre, radius) = (ordered.rows(), from / 2.0 + to / 2.0, (to - from) / 2.0);
    let factor = Complex64::from(bounds.radius() / radius);
    let (mut values, mut diagonal) = (call.allocate(ordered.values.shape())?, call.allocate(&[n])?);
    call.transfer(ordered.values.view(), values.view_mut())?;
    scale(call, factor, values.view_mut())?;
    call.kernels().fill(call, R::of((bounds.centre() - centre) / radius), diagonal.view_mut())?;
    let own = ordered.diagonal.view().reshape([n, 1])?;
    axpby(call, factor, own, Complex64::ONE, diagonal.view_mut().reshape([n, 1])?)?;
    Ok([values, diagonal])
}

/// Multiplies each row of `(count, n, parts)` by `T_degree` of the matrix, with `interval` mapped to [−1, 1].
/// The spectrum may reach outside it.
pub(crate) fn sparse_polynomial<R: Real>(
    call: &Call<'_>,
    matrix: &Stored<R>,
    interval: [f64; 2],
    degree: usize,
    mut rows: ViewMut<'_, R>,
) -> Result<()> {
    let ([count, n, parts], kernels) = ([0, 1, 2].map(|i| rows.shape()[i]), call.real_kernels());
    let bounds = Bounds::choose(call, matrix, None)?;
    let ordered = Ordered::whole(call, matrix, bounds)?;
    let ([values, diagonal], returning) =
        (rescaled(call, &ordered, bounds, interval)?, ordered.returning()?);
    let mut done = 0;
    while done < count {
        let [groups, lanes] = kernels.block_shape(call, n, (count - done) * parts)?;
        let starts = (done..count).step_by(lanes / parts).take(groups);
        let shares: Vec<_> = starts.map(|start| start..count.min(start + lanes / parts)).collect();
        let (shape, mut staged) = ([shares.len(), n, lanes], Block::zeros(call, [1, n, lanes])?);
        let mut vectors = [Block::zeros(call, shape)?, Block::zeros(call, shape)?];
        for (group, share) in shares.iter().enumerate() {
            let source = rows.view().slice(0, share.clone(), 1)?.swap_axes(0, 1)?;
            call.transfer(source, staged.by_site(share.len(), parts)?)?;
            let placing = SparseView::ones(&ordered.placing);
            kernels.multiply(call, placing, staged.group(0)?.view(), vectors[0].group(group)?)?;
        }
        for first in (0..degree).step_by(STEPS_BETWEEN_CHECKS) {
            call.poll()?;
            let (steps, [even, odd]) = (STEPS_BETWEEN_CHECKS.min(degree - first), &mut vectors);
            let recurrence = Recurrence {
                matrix: &ordered.matrix,
                values: values.view(),
                diagonal: diagonal.view(),
                vectors: [even.view_mut()?, odd.view_mut()?],
                first,
                reach: &[n; STEPS_BETWEEN_CHECKS][..steps],
                series: None,
            };
            kernels.advance(call, recurrence, &mut vec![0.0; steps * shares.len() * 2 * lanes])?;
        }
        for (group, share) in shares.into_iter().enumerate() {
            let reached = vectors[degree % 2].group(group)?;
            kernels.multiply(
                call,
                SparseView::ones(&returning),
                reached.view(),
                staged.group(0)?,
            )?;
            let source = staged.by_site(share.len(), parts)?.swap_axes(0, 1)?;
            done = share.end;
            call.transfer(source.view(), rows.view_mut().slice(0, share, 1)?)?;
        }
    }
    Ok(())
}
