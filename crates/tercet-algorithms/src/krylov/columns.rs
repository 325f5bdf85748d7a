//! Whether LSQR has passed over a column that is tiny only because of its unit.
//!
//! LSQR stops where the gradient `Aᴴr` is at the rounding of the whole of `A`. At a true solution `r`
//! is also at right angles to each column `aⱼ`, however short. For normal numbers `p`, `(Aᴴp)ⱼ` is
//! about `‖aⱼ‖`, so that angle can be measured for any operator.

use tercet_core::{Complex64, Real, Result, Status, View, ViewMut, host_zeros};

use super::cycle::Row;
use crate::fused::axpby;
use crate::lanczos::{Product, epsilon, random_rows};
use crate::ops::Job;

/// A column is passed over only if this many probes all find it short. One alone may by chance.
const PROBES: u64 = 4;

/// It has nothing in common with the powers of two, so it changes every rounding.
const ODD_FACTOR: f64 = 0.618_033_988_749_895;

/// Fails each row that has stopped on its gradient with a column still to be resolved.
pub(super) fn check<R: Real>(
    job: &Job<'_, R>,
    adjoint: Product<'_, R>,
    residuals: View<'_, R>,
    columns: usize,
    rows: &mut [Row],
) -> Result<()> {
    for (index, row) in rows.iter_mut().enumerate() {
        if row.verdict != Some(Status::Ok) || row.residual <= row.tolerance || columns == 0 {
            continue;
        }
        let residual = residuals.clone().slice(0, index..index + 1, 1)?;
        if let Some(column) = passed_over(job, adjoint, (residual, row.residual), columns)? {
            tracing::warn!(
                "lsqr: column {column} is too short beside the others to be resolved. Give the columns similar lengths, as the Jacobi preconditioner does for a tall matrix."
            );
            row.verdict = Some(Status::NotConverged);
        }
    }
    Ok(())
}

/// Returns a column that the residual `r`, of one row and of this length, still points along.
fn passed_over<R: Real>(
    job: &Job<'_, R>,
    adjoint: Product<'_, R>,
    (r, length): (View<'_, R>, f64),
    columns: usize,
) -> Result<Option<usize>> {
    let [_, rows, parts] = [0, 1, 2].map(|axis| r.shape()[axis]);
    let epsilon = epsilon(job)?;
    // Only a column far shorter than the others can have this cosine, once LSQR has stopped.
    let least_cosine = epsilon.sqrt().min(1e-5).sqrt();
    // `|Aᴴv|` times `scale`, worked out at another magnitude if `detour` is not 1.
    let sizes = |v: View<'_, R>, scale: f64, detour: f64| -> Result<Vec<f64>> {
        let (mut scaled, mut image) = (job.lease(v.shape())?, job.lease(&[1, columns, parts])?);
        axpby(job.call, (scale * detour).into(), v, Complex64::ZERO, scaled.view_mut())?;
        adjoint(scaled.view(), image.view_mut())?;
        let mut host = host_zeros::<R>(columns * parts)?;
        job.call.transfer(image.view(), ViewMut::from_slice(&mut host, [1, columns, parts])?)?;
        let size = |parts: &[R]| parts.iter().fold(0.0, |size: f64, part| size.hypot(part.widen()));
        Ok(host.chunks(parts).map(|parts| size(parts) / detour).collect())
    };

    let gradient = sizes(r.clone(), length.recip(), 1.0)?;
    let mut suspects: Vec<_> = (0..columns).filter(|&j| gradient[j] > 0.0).collect();
    for seed in 0..PROBES {
        if suspects.is_empty() {
            return Ok(None);
        }
        let probe = random_rows(job, seed, [1, rows, parts])?;
        let lengths = sizes(probe.view(), 1.0, 1.0)?;
        suspects.retain(|&j| gradient[j] > least_cosine * lengths[j]);
    }
    // Where an operator's zero column comes out as rounding, it does not scale with the vector.
    for detour in [ODD_FACTOR, ODD_FACTOR.powi(2)] {
        if !suspects.is_empty() {
            let again = sizes(r.clone(), length.recip(), detour)?;
            suspects.retain(|&j| (again[j] - gradient[j]).abs() <= epsilon.sqrt() * gradient[j]);
        }
    }
    Ok(suspects.first().copied())
}
