//! Column-major arrays, as the row-major transposes that kernels take without a copy.

use std::borrow::Cow;

use tercet::Scalar;
use tercet_dynamic::{Array, Result, with_scalar};

use crate::status::{self, TERCET_INVALID_ARGUMENT};

/// A square of this side and its mirror image stay in L1 while they are exchanged.
const TILE: usize = 16;

/// Whether its matrices are stored by columns, one after another, and not also by rows.
pub fn is_by_columns(array: &Array) -> bool {
    let (layout, Some(row)) = (array.layout(), array.ndim().checked_sub(2)) else { return false };
    !layout.is_contiguous() && layout.swap_axes(row, row + 1).is_ok_and(|own| own.is_contiguous())
}

pub fn transposed(array: &Array) -> Result<Cow<'_, Array>> {
    array.transposed().map(Cow::Owned)
}

pub fn as_given(array: &Array) -> Result<Cow<'_, Array>> {
    Ok(Cow::Borrowed(array))
}

/// Runs `work` on transposes if `is_turned`. It gets that flag, and the function that turns an array so.
///
/// Arguments that are wrong are tried again as they were given, so that the message speaks of those.
pub fn in_order(
    is_turned: bool,
    mut work: impl FnMut(bool, fn(&Array) -> Result<Cow<'_, Array>>) -> Result<()>,
) -> Result<()> {
    match is_turned.then(|| work(true, transposed)) {
        Some(Err(error)) if status::of(&error) == TERCET_INVALID_ARGUMENT => work(false, as_given),
        Some(outcome) => outcome,
        None => work(false, as_given),
    }
}

/// Conjugates, transposes, or does both to each of the contiguous square matrices of a host array, where it lies.
pub fn turn_in_place(matrices: &mut Array, conjugates: bool, transposes: bool) -> Result<()> {
    let n = matrices.shape()[matrices.ndim() - 1].max(1);
    with_scalar!(matrices.dtype()?, T => {
        for matrix in matrices.view_mut::<T>()?.into_slice()?.chunks_mut(n * n) {
            if conjugates && T::DTYPE.is_complex() {
                matrix.iter_mut().for_each(|entry| *entry = entry.conjugate());
            }
            if transposes {
                transpose(matrix, n);
            }
        }
    });
    Ok(())
}

fn transpose<T>(matrix: &mut [T], n: usize) {
    for top in (0..n).step_by(TILE) {
        for left in (0..=top).step_by(TILE) {
            for row in top..n.min(top + TILE) {
                (left..row.min(left + TILE))
                    .for_each(|column| matrix.swap(row * n + column, column * n + row));
            }
        }
    }
}
