//! The matrix product, over broadcast batches.

use tercet_core::{Array, Call, Context, Error, Reader, Result, Scalar, View, Writer};

use crate::batch::broadcast;

/// `a·b` for `(…, m, k)` and `(…, k, n)`, whose leading axes broadcast. It is on the device if either is.
pub fn matmul<T: Scalar>(device: &Context, a: View<'_, T>, b: View<'_, T>) -> Result<Array<T>> {
    let mismatch = || {
        Error::invalid(format!(
            "matmul: the shapes {:?} and {:?} are not (…, m, k) and (…, k, n).",
            a.shape(),
            b.shape()
        ))
    };
    let ((left, &[m, k]), (right, &[rows, n])) =
        a.shape().split_last_chunk().zip(b.shape().split_last_chunk()).ok_or_else(mismatch)?;
    if k != rows {
        return Err(mismatch());
    }
    let batch = broadcast("matmul", [left, right].into_iter())?;
    let call = Call::begin(device, "matmul", T::DTYPE, batch.iter().product())?;
    let mut product = call.allocate_beside::<T, T>(
        if a.buffer().is_some() { &a } else { &b },
        &[&batch[..], &[m, n]].concat(),
    )?;
    if product.view().layout().is_empty() {
        return Ok(product);
    }
    let places = |own: &[usize]| tercet_core::Layout::contiguous(own)?.broadcast(&batch);
    let (in_a, in_b) = (places(left)?, places(right)?);
    // With one right operand, the left ones are one tall matrix.
    let (members, m) =
        if right.iter().all(|&extent| extent == 1) { (1, m * in_a.len()) } else { (in_a.len(), m) };
    let (mut a, mut b) = (Reader::new(&call, a.clone())?, Reader::new(&call, b.clone())?);
    let mut writer = Writer::new(&call, product.view_mut())?;
    for member in 0..members {
        let nth = |index: usize, len: usize| index * len..(index + 1) * len;
        let a = a.read(nth(in_a.position(member), m * k))?.reshape([m, k])?;
        let b = b.read(nth(in_b.position(member), k * n))?.reshape([k, n])?;
        call.kernels().gemm(
            &call,
            T::one(),
            a,
            b,
            T::zero(),
            writer.window(nth(member, m * n))?.reshape([m, n])?,
        )?;
        writer.commit(nth(member, m * n))?;
        call.advance(1);
    }
    call.finish();
    Ok(product)
}
