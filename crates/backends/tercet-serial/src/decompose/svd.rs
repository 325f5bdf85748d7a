//! One-sided Jacobi: pairs of columns are rotated until all are orthogonal, and their lengths are the singular values.

use tercet_core::contracts::MAX_JACOBI_SWEEPS;
use tercet_core::{Call, Complex64, Result, Status};

use super::Found;
use crate::factorise::qr;
use crate::matrix::{Matrix, length, shifted};

/// A shorter column is not rotated, since its angles would underflow.
const SHORTEST: f64 = f64::MIN_POSITIVE / (f64::EPSILON * f64::EPSILON);

/// Makes two columns of `w` orthogonal, unless they are already or one is shorter than `floor`.
fn orthogonalise(w: &mut Matrix, v: &mut Matrix, [p, q]: [usize; 2], floor: f64) -> bool {
    let [x, y] = [p, q].map(|j| length(w.column(j)));
    if x.min(y) <= floor {
        return false;
    }
    let cosine: Complex64 =
        w.column(p).zip(w.column(q)).map(|(a, b)| (a / x).conj() * (b / y)).sum();
    if cosine.norm() <= (w.columns as f64).sqrt() * f64::EPSILON {
        return false;
    }
    let gap = (y / x - x / y) / 2.0;
    let tangent = cosine.conj() / (gap + gap.hypot(cosine.norm()).copysign(gap));
    let rotation = [Complex64::ONE, -tangent].map(|own| own / tangent.norm().hypot(1.0));
    w.rotate_columns(p, q, rotation);
    v.rotate_columns(p, q, rotation);
    true
}

pub fn svd(call: &Call<'_>, mut w: Matrix, has_vectors: bool) -> Result<Found> {
    let (n, power) = (w.columns, w.normalise());
    let mut v = Matrix::identity(n, n)?;
    // The rounding of a column that should vanish may never become orthogonal, but it shrinks with each sweep.
    let least = w.entries.iter().map(|z| z.norm()).filter(|&size| size > 0.0).fold(1.0, f64::min);
    let floor = SHORTEST.max(least * f64::EPSILON);
    for sweep in 0.. {
        let mut has_turned = false;
        for p in 0..n {
            call.poll()?;
            (p + 1..n).for_each(|q| has_turned |= orthogonalise(&mut w, &mut v, [p, q], floor));
        }
        if !has_turned {
            break;
        } else if sweep == MAX_JACOBI_SWEEPS {
            return Ok(Err(Status::NotConverged));
        }
    }
    let mut order: Vec<_> = (0..n).map(|j| (length(w.column(j)), j)).collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    let values = order.iter().map(|own| shifted(own.0.into(), power)).collect();
    if !has_vectors {
        return Ok(Ok([values, Vec::new(), Vec::new()]));
    }
    // Q has the directions of the columns, and completes them where they vanish.
    let mut u = Matrix::identity(n, n)?;
    qr(call, n, &mut Matrix::new(n, n, |i, j| w[[i, order[j].1]])?, &mut u)?;
    Ok(Ok([values, u.entries, Matrix::new(n, n, |i, j| v[[j, order[i].1]].conj())?.entries]))
}
