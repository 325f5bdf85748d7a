//! `tercet.solvers`.

use pyo3::prelude::*;
use tercet::ops::{self, LinearOperator};
use tercet::solvers::{
    self, EigshOptions, Interior, Method, Preconditioner, PreconditionerKind, Solver,
    SolverOptions, Which,
};
use tercet::{Real, Scalar};

use crate::array::export;
use crate::device::Device;
use crate::errors::code;
use crate::leaves::choice;
use crate::operand::{Operand, parse_dtype, with_scalar};
use crate::operator::Operator;
use crate::sparse::Matrix;

/// What is given beside the operator. Operators and arrays have its precision.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings<'py> {
    preconditioner: Option<PyRef<'py, Operator>>,
    x0: Option<Operand>,
    rtol: Option<f64>,
    maxiter: Option<usize>,
}

fn linear<'a, T: Scalar>(
    operator: &'a Option<PyRef<'_, Operator>>,
) -> PyResult<Option<&'a dyn LinearOperator<T>>> {
    operator.as_ref().map(|operator| Ok(operator.typed::<T::Real>()? as _)).transpose()
}

/// Sets those that are given.
macro_rules! with_settings {
    ($options:ident, $settings:ident, $T:ty) => {{
        let options = linear::<$T>(&$settings.preconditioner)?
            .into_iter()
            .fold($options::default(), $options::preconditioner);
        let options = $settings
            .x0
            .as_ref()
            .map(Operand::view::<$T>)
            .transpose()?
            .into_iter()
            .fold(options, $options::x0);
        $settings
            .maxiter
            .into_iter()
            .fold($settings.rtol.into_iter().fold(options, $options::rtol), $options::maxiter)
    }};
}

/// A method, with the options that only some have.
#[derive(FromPyObject)]
pub struct Iteration {
    method: String,
    atol: f64,
    restart: usize,
    damp: f64,
}

/// The status, the residual and the iterations of each column.
#[pyfunction]
pub fn solve(
    device: &Device,
    iteration: Iteration,
    a: &Bound<'_, Operator>,
    b: Operand,
    mut x: Operand,
    settings: Settings<'_>,
) -> PyResult<Vec<(i8, f64, usize)>> {
    use Method::*;
    let Iteration { method, atol, restart, damp } = iteration;
    let method = choice(
        "method",
        &method,
        &[("cg", Cg), ("minres", Minres), ("bicgstab", Bicgstab), ("gmres", Gmres), ("lsqr", Lsqr)],
    )?;
    with_scalar!(b.dtype, T => {
        let options = with_settings!(SolverOptions, settings, T).atol(atol).restart(restart).damp(damp);
        let (operator, b, x) = (a.get().typed::<<T as Scalar>::Real>()?, b.view::<T>()?, x.view_mut()?);
        device.run(a.py(), |device| {
            let ends = Solver::new(method).solve_into(device, operator, b, x, &options)?.to_vec();
            Ok(ends.iter().map(|end| (code(end.status), end.residual, end.iterations)).collect())
        })
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Search<'py> {
    dtype: String,
    k: usize,
    which: String,
    sigma: Option<f64>,
    interior: Option<String>,
    overlap: Option<PyRef<'py, Operator>>,
    seed: u64,
    allow_unconverged: bool,
}

/// The values, the vectors, the residuals, the statuses and the iterations.
type Pairs = (Vec<f64>, Py<PyAny>, Vec<f64>, Vec<i8>, usize);

#[pyfunction]
pub fn eigsh(
    py: Python<'_>,
    device: &Device,
    a: &Operator,
    search: Search<'_>,
    settings: Settings<'_>,
) -> PyResult<Pairs> {
    let ends = [
        ("SA", Which::Smallest),
        ("LA", Which::Largest),
        ("LM", Which::LargestMagnitude),
        ("SM", Which::Nearest(0.0)),
    ];
    let which =
        search.sigma.map(Which::Nearest).unwrap_or(choice("eigsh: which", &search.which, &ends)?);
    let ways = [
        ("factorise", Interior::Factorise),
        ("factorize", Interior::Factorise),
        ("filter", Interior::Filter),
    ];
    let interior =
        search.interior.as_deref().map(|way| choice("eigsh: interior", way, &ways)).transpose()?;
    with_scalar!(parse_dtype(&search.dtype)?, T => {
        let options = with_settings!(EigshOptions, settings, T).which(which).seed(search.seed).allow_unconverged(search.allow_unconverged);
        let options = linear::<T>(&search.overlap)?.into_iter().fold(interior.into_iter().fold(options, EigshOptions::interior), EigshOptions::overlap);
        let (a, k) = (a.typed::<<T as Scalar>::Real>()?, search.k);
        let found = device.run(py, |device| solvers::eigsh(device, a, k, &options))?;
        let codes = (0..k).map(|index| code(found.statuses.get(index))).collect();
        Ok((found.values.iter().map(|value| value.widen()).collect(), export(py, &device.context, found.vectors)?, found.residuals, codes, found.iterations))
    })
}

#[pyfunction]
pub fn preconditioner(
    py: Python<'_>,
    device: &Device,
    kind: &str,
    a: &Matrix,
) -> PyResult<Operator> {
    use PreconditionerKind::*;
    let kind =
        choice("a preconditioner", kind, &[("jacobi", Jacobi), ("ilu0", Ilu0), ("ic0", Ic0)])?;
    with_scalar!(a.dtype, T => {
        let a = a.typed::<T>()?;
        device.run(py, |device| ops::Operator::custom::<T>(&format!("{kind:?}"), Preconditioner::new(device, kind, a)?)).map(Operator::wrap)
    })
}
