//! The singular value decomposition. A matrix that is not square is first made so by a QR factorisation.

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Quantity;
use tercet_core::{Array, Call, Context, OnError, Result, Scalar, Statuses, View, ViewMut};

use super::batch::{Batch, decompose, matrices};
use super::determinant::Numbers;
use crate::factorise::{QrOptions, identities, qr_into};
use crate::options::options;
use crate::stack::set_product;

options! {
    /// Options of [`svd`] and [`svdvals`].
    SvdOptions {
        /// Whether `U` and `Vᴴ` are square. By default there is one vector of each for each singular value.
        complete: bool,
    }
}

/// The result of [`svd`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Svd<T: Scalar> {
    /// The left singular vectors, as orthonormal columns.
    pub u: Array<T>,
    /// The singular values in descending order, of shape `(…, min(m, n))`.
    pub values: Array<T::Real>,
    /// The conjugates of the right singular vectors, as orthonormal rows.
    pub vh: Array<T>,
    /// The outcome for each matrix.
    pub statuses: Statuses,
}

/// `A = UΣVᴴ` for each matrix in `(…, m, n)`, of any rank.
pub fn svd<T: Scalar>(device: &Context, a: View<'_, T>, options: &SvdOptions) -> Result<Svd<T>> {
    let batch = begin(device, "svd", a, true, options)?;
    let [left, right] = members(&batch, options);
    let (mut u, mut vh) = (batch.allocate(&left)?, batch.allocate(&right)?);
    let mut values = batch.allocate(&[batch.rows.min(batch.columns)])?;
    let statuses = run(&batch, values.view_mut(), Some([u.view_mut(), vh.view_mut()]), options)?;
    Ok(Svd { u, values, vh, statuses })
}

/// [`svd`], into the caller's outputs.
pub fn svd_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    u: ViewMut<'_, T>,
    values: ViewMut<'_, T::Real>,
    vh: ViewMut<'_, T>,
    options: &SvdOptions,
) -> Result<Statuses> {
    let batch = begin(device, "svd", a, true, options)?;
    run(&batch, values, Some([u, vh]), options)
}

/// The singular values alone, with one more axis than the batch.
pub fn svdvals<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &SvdOptions,
) -> Result<Numbers<T::Real>> {
    let batch = begin(device, "svdvals", a, false, options)?;
    let mut values = batch.allocate(&[batch.rows.min(batch.columns)])?;
    run(&batch, values.view_mut(), None, options).map(|statuses| Numbers { values, statuses })
}

/// [`svdvals`], into the caller's output.
pub fn svdvals_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    values: ViewMut<'_, T::Real>,
    options: &SvdOptions,
) -> Result<Statuses> {
    run(&begin(device, "svdvals", a, false, options)?, values, None, options)
}

fn begin<'a, T: Scalar>(
    device: &'a Context,
    kernel: &'static str,
    a: View<'a, T>,
    vectors: bool,
    options: &SvdOptions,
) -> Result<Batch<'a, T>> {
    let batch = Batch::new(device, kernel, a, options.on_error)?;
    batch.admit(Quantity::Svd { vectors }).map(|()| batch)
}

/// The shapes of one `U` and one `Vᴴ`.
fn members<T: Scalar>(
    &Batch { rows, columns, .. }: &Batch<'_, T>,
    options: &SvdOptions,
) -> [[usize; 2]; 2] {
    let [left, right] = if options.complete { [rows, columns] } else { [rows.min(columns); 2] };
    [[rows, left], [right, columns]]
}

fn run<'v, T: Scalar>(
    batch: &Batch<'_, T>,
    values: ViewMut<'_, T::Real>,
    mut vectors: Option<[ViewMut<'v, T>; 2]>,
    options: &SvdOptions,
) -> Result<Statuses> {
    let (call, [left, right], has_vectors) =
        (&batch.call, members(batch, options), vectors.is_some());
    let mut targets =
        [batch.target("singular values", values, &[batch.rows.min(batch.columns)])?, None, None];
    if let Some([u, vh]) = &mut vectors {
        targets[1] = batch.target("left vectors", u.view_mut(), &left)?;
        targets[2] = batch.target("right vectors", vh.view_mut(), &right)?;
    }
    if batch.a.layout().is_empty() {
        let mut unitary = vectors.into_iter().flatten().filter(|own| !own.layout().is_empty());
        return unitary.try_for_each(|own| identities(call, own)).map(|()| Statuses::default());
    } else if batch.rows == batch.columns {
        return batch.decompose(Quantity::Svd { vectors: has_vectors }, targets);
    }
    batch.in_chunks(targets, 4, &|a, [values, u, vh]| {
        let (count, quiet) = (a.shape()[0], &call.quiet());
        let is_wide = batch.rows < batch.columns;
        let tall = if is_wide { a.swap_axes(1, 2)? } else { a };
        let mut vectors = None;
        if has_vectors {
            let (u, vh) = (
                matrices(u, [count, left[0], left[1]])?,
                matrices(vh, [count, right[0], right[1]])?,
            );
            // The factors of the transpose are the transposes, in the other order.
            vectors =
                Some(if is_wide { [vh.swap_axes(1, 2)?, u.swap_axes(1, 2)?] } else { [u, vh] });
        }
        through_qr(quiet, tall, values, vectors).inspect(|_| call.advance(count))
    })
}

/// For `(count, m, n)` with `m > n`: if `A = QR` and `R = UΣVᴴ`, then `QU` holds the left vectors.
fn through_qr<T: Scalar>(
    call: &Call<'_>,
    a: View<'_, T>,
    values: ViewMut<'_, T::Real>,
    vectors: Option<[ViewMut<'_, T>; 2]>,
) -> Result<Statuses> {
    let [count, m, n] = [0, 1, 2].map(|axis| a.shape()[axis]);
    let kept = vectors.as_ref().map_or(n, |[u, _]| u.shape()[2]);
    let mut q =
        vectors.as_ref().map(|_| Temporary::<T>::new(call, &[count, m, kept])).transpose()?;
    let mut r = Temporary::<T>::new(call, &[count, kept, n])?;
    let options = QrOptions::default().complete(kept > n).on_error(OnError::Nan);
    let factorised =
        qr_into(&call.within(), a, q.as_mut().map(Temporary::view_mut), r.view_mut(), &options)?;
    if kept > n {
        r = Temporary::copy_of(call, r.view().slice(1, 0..n, 1)?)?;
    }
    let shape = [count, n, if q.is_some() { n } else { 0 }];
    let (mut left, mut right) =
        (Temporary::<T>::new(call, &shape)?, Temporary::<T>::new(call, &shape)?);
    let all = 0..count * n * shape[2] * T::DTYPE.parts();
    let outputs = [
        values,
        left.view_mut().into_parts().flat(all.clone())?,
        right.view_mut().into_parts().flat(all)?,
    ];
    let decomposed = decompose(call, Quantity::Svd { vectors: q.is_some() }, r.view(), outputs)?;
    if let Some((q, [mut u, vh])) = q.zip(vectors) {
        set_product(
            call,
            u.view_mut().slice(2, 0..n, 1)?,
            q.view().slice(2, 0..n, 1)?,
            left.view(),
        )?;
        call.transfer(q.view().slice(2, n..kept, 1)?, u.slice(2, n..kept, 1)?)?;
        call.transfer(right.view(), vh)?;
    }
    Ok(Statuses::from_failures([factorised.failures(), decomposed.failures()].concat()))
}
