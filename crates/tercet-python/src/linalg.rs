//! `tercet.linalg`.

use pyo3::prelude::*;
use tercet::OnError;
use tercet::linalg::{EighOptions, Triangle, eigh_into, eigvalsh_into};

use crate::device::{Device, Workload};
use crate::operand::{Operand, parse_dtype, with_scalar};

/// `options` is whether to read the upper triangle, the subset's range, and whether to fill with NaN.
#[pyfunction]
pub fn eigh(
    py: Python<'_>,
    device: &Device,
    matrices: Operand<'_>,
    mut values: Operand<'_>,
    mut vectors: Option<Operand<'_>>,
    options: (bool, usize, usize, bool),
) -> PyResult<()> {
    let (upper, start, end, fill) = options;
    let options = EighOptions::default()
        .triangle(if upper { Triangle::Upper } else { Triangle::Lower })
        .subset(start..end)
        .on_error(if fill { OnError::Nan } else { OnError::Raise });
    with_scalar!(matrices.dtype, T => {
        let (matrices, values) = (matrices.view::<T>()?, values.view_mut()?);
        let vectors = vectors.as_mut().map(Operand::view_mut).transpose()?;
        device.run(py, |device| match vectors {
            Some(vectors) => eigh_into(device, matrices, values, vectors, &options),
            None => eigvalsh_into(device, matrices, values, &options),
        })
    })
    .map(drop)
}

#[pyfunction]
pub fn eigh_workload(dtype: &str, order: usize, batch: usize, vectors: bool) -> PyResult<Workload> {
    let describe = with_scalar!(parse_dtype(dtype)?, T => if vectors { tercet::Workload::eigh::<T> } else { tercet::Workload::eigvalsh::<T> });
    Ok(Workload(describe(order, batch)))
}
