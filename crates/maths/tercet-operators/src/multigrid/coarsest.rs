//! The inverse of the last level, from its singular values, so that a null space does no harm.

use tercet_core::{Array, Call, Result, Scalar};
use tercet_linalg::decompose::svd;

use super::indefinite;
use super::smoother::{NEGATIVE_SHARE, Rounding};
use crate::small::{Small, eigenpairs};
use crate::sparse::{Rows, Stored, by_rows};

pub fn inverse<T: Scalar<Real = f64>>(
    call: &Call<'_>,
    a: Rows<'_, T>,
    rounding: &Rounding,
) -> Result<Stored<f64>> {
    let (n, device) = (a.len(), call.within());
    // In these units the rounding is the same in every direction.
    let scales: Vec<_> = rounding
        .sizes
        .iter()
        .map(|&size| if size > 0.0 { size.sqrt().recip() } else { 0.0 })
        .collect();
    let mut scaled = Small::from_fn(n, n, |_, _| 0.0);
    for row in 0..n {
        for (column, value) in a.row(row) {
            scaled[[row, column]] =
                value.times(rounding.sign * scales[row]).times(scales[column]).convert();
        }
    }
    // The product of eigenpairs is rounded too.
    let noise = rounding.share + n as f64 * f64::EPSILON * scaled.largest();
    let skew = Small::from_fn(n, n, |i, j| scaled[[i, j]] - scaled[[j, i]].conj());
    let (values, left, right) = if n == 0 {
        (Vec::new(), skew, scaled)
    } else if skew.largest() <= noise {
        let (values, vectors) = eigenpairs::<T>(&device, &scaled)?;
        if values[0] < -NEGATIVE_SHARE.max(4.0 * noise) {
            return Err(indefinite("it has eigenvalues of both signs"));
        }
        (values, vectors.clone(), vectors)
    } else {
        let found = svd(&device, scaled.to_array::<T>()?.view(), &Default::default())?;
        (
            Array::into_vec(found.values)?,
            Small::of(found.u.view())?,
            Small::of(found.vh.view())?.adjoint(),
        )
    };
    // A null vector is passed on as a step of Jacobi's method would pass it, which keeps the inverse definite.
    let divided = Small::from_fn(n, n, |i, k| {
        right[[i, k]] / if values[k] > noise { values[k] } else { 1.0 }
    });
    let inverse = divided.times(&left.adjoint());
    let made = by_rows::<T, _>(
        call,
        [n; 2],
        usize::MAX,
        || Ok(()),
        |(), i, entries| {
            (0..n).for_each(|j| {
                entries
                    .push(j, (inverse[[i, j]] * (rounding.sign * scales[i]) * scales[j]).convert())
            });
        },
    );
    Ok(made?.expect("it is small").stored)
}
