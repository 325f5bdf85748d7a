//! `tercet.linalg`.

use pyo3::prelude::*;
use tercet::linalg::{
    self, CholeskyOptions, EighOptions, Form, GemmOptions, Norm, QrOptions, SolveOptions, Triangle,
    TriangularOptions,
};
use tercet::{Complex64, OnError, Scalar};

use crate::device::{Device, Workload};
use crate::operand::{Operand, parse_dtype, with_scalar};

/// By BLAS's numbers, and then the conjugate.
const FORMS: [Form; 4] = [Form::Plain, Form::Transpose, Form::Adjoint, Form::Conjugate];

fn triangle(is_upper: bool) -> Triangle {
    if is_upper { Triangle::Upper } else { Triangle::Lower }
}

/// The one triangle that is named, or else both.
fn read(is_upper: Option<bool>) -> Triangle {
    is_upper.map_or(Triangle::Both, triangle)
}

fn on_error(fills_nan: bool) -> OnError {
    if fills_nan { OnError::Nan } else { OnError::Raise }
}

/// `options` is whether a named triangle is the upper, the subset's range, and whether to fill with NaN.
#[pyfunction]
pub fn eigh(
    py: Python<'_>,
    device: &Device,
    matrices: Operand<'_>,
    overlaps: Option<Operand<'_>>,
    mut values: Operand<'_>,
    mut vectors: Option<Operand<'_>>,
    options: (Option<bool>, usize, usize, bool),
) -> PyResult<()> {
    let (upper, start, end, fill) = options;
    let options =
        EighOptions::default().triangle(read(upper)).subset(start..end).on_error(on_error(fill));
    with_scalar!(matrices.dtype, T => {
        let (matrices, values) = (matrices.view::<T>()?, values.view_mut()?);
        let vectors = vectors.as_mut().map(Operand::view_mut).transpose()?;
        let overlaps = overlaps.as_ref().map(Operand::view).transpose()?;
        device.run(py, |device| match (overlaps, vectors) {
            (None, Some(vectors)) => linalg::eigh_into(device, matrices, values, vectors, &options),
            (None, None) => linalg::eigvalsh_into(device, matrices, values, &options),
            (Some(b), Some(vectors)) => linalg::eigh_generalized_into(device, matrices, b, values, vectors, &options),
            (Some(b), None) => linalg::eigvalsh_generalized_into(device, matrices, b, values, &options),
        })
    })
    .map(drop)
}

#[pyfunction]
pub fn eigh_workload(dtype: &str, order: usize, batch: usize, vectors: bool) -> PyResult<Workload> {
    let describe = with_scalar!(parse_dtype(dtype)?, T => if vectors { tercet::Workload::eigh::<T> } else { tercet::Workload::eigvalsh::<T> });
    Ok(Workload(describe(order, batch)))
}

/// `options` is whether to fill with NaN; the upper triangle or a complete `Q`; the form of a
/// triangular matrix, or the half that `cholesky` reads, of lower, upper and both; and whether its diagonal is 1.
#[pyfunction]
pub fn factorise(
    py: Python<'_>,
    device: &Device,
    kernel: &str,
    inputs: (Operand<'_>, Option<Operand<'_>>),
    mut outputs: (Operand<'_>, Option<Operand<'_>>),
    options: (bool, bool, usize, bool),
) -> PyResult<()> {
    let (policy, (_, flag, form, unit)) = (on_error(options.0), options);
    let general = SolveOptions::default().on_error(policy);
    with_scalar!(inputs.0.dtype, T => {
        let (a, b) = (inputs.0.view::<T>()?, inputs.1.as_ref().map(Operand::view).transpose()?);
        let (x, q) = (outputs.0.view_mut()?, outputs.1.as_mut().map(Operand::view_mut).transpose()?);
        device.run(py, |device| match (kernel, b) {
            ("solve", Some(b)) => linalg::solve_into(device, a, b, x, &general),
            (_, Some(b)) => {
                let options = TriangularOptions::default().form(FORMS[form % 4]).unit_diagonal(unit);
                linalg::solve_triangular_into(device, a, triangle(flag), b, x, &options.on_error(policy))
            }
            ("inv", _) => linalg::inv_into(device, a, x, &general),
            ("qr", _) => linalg::qr_into(device, a, q, x, &QrOptions::default().complete(flag).on_error(policy)),
            _ => {
                let options = CholeskyOptions::default().triangle(read((form < 2).then_some(form == 1)));
                linalg::cholesky_into(device, a, x, &options.upper(flag).on_error(policy))
            }
        })
    })
    .map(drop)
}

/// `weights` is α, β and the two forms. Without them it is `matmul`.
#[pyfunction]
pub fn gemm(
    py: Python<'_>,
    device: &Device,
    a: Operand<'_>,
    b: Operand<'_>,
    mut c: Operand<'_>,
    weights: Option<([f64; 2], [f64; 2], [usize; 2])>,
) -> PyResult<()> {
    with_scalar!(a.dtype, T => {
        let (a, b, c) = (a.view::<T>()?, b.view()?, c.view_mut()?);
        device.run(py, |device| match weights {
            None => linalg::matmul_into(device, a, b, c),
            Some((alpha, beta, forms)) => {
                let options = GemmOptions::default().a(FORMS[forms[0] % 4]).b(FORMS[forms[1] % 4]);
                linalg::gemm(device, number(alpha), a, b, number(beta), c, &options)
            }
        })
    })
}

fn number<T: Scalar>([re, im]: [f64; 2]) -> T {
    Complex64::new(re, im).convert()
}

#[pyfunction]
pub fn matmul_workload(dtype: &str, sizes: [usize; 3], batch: usize) -> PyResult<Workload> {
    Ok(Workload(
        with_scalar!(parse_dtype(dtype)?, T => tercet::Workload::matmul::<T>(sizes, batch)),
    ))
}

#[pyfunction]
pub fn vdot(
    py: Python<'_>,
    device: &Device,
    a: Operand<'_>,
    b: Operand<'_>,
    mut result: Operand<'_>,
) -> PyResult<()> {
    with_scalar!(a.dtype, T => {
        let (a, b, result) = (a.view::<T>()?, b.view()?, result.view_mut()?);
        device.run(py, |device| linalg::vdot_into(device, a, b, result))
    })
}

/// `order` is 1, 2, or anything else for the largest modulus.
#[pyfunction]
pub fn norm(
    py: Python<'_>,
    device: &Device,
    x: Operand<'_>,
    order: f64,
    mut result: Operand<'_>,
) -> PyResult<()> {
    let kind = match order {
        1.0 => Norm::One,
        2.0 => Norm::Two,
        _ => Norm::Max,
    };
    with_scalar!(x.dtype, T => {
        let (x, result) = (x.view::<T>()?, result.view_mut()?);
        device.run(py, |device| linalg::norm_into(device, x, kind, result))
    })
}

#[pyfunction]
pub fn axpy(
    py: Python<'_>,
    device: &Device,
    alpha: [f64; 2],
    x: Operand<'_>,
    mut y: Operand<'_>,
) -> PyResult<()> {
    with_scalar!(x.dtype, T => {
        let (x, y) = (x.view::<T>()?, y.view_mut()?);
        device.run(py, |device| linalg::axpy(device, number(alpha), x, y))
    })
}
