//! Preconditioners and factors of a sparse matrix, as operators.

use pyo3::prelude::*;
use tercet::solvers::{self, MultigridOptions, Preconditioner, PreconditionerKind};
use tercet::{Scalar, ops, sparse};
use tercet_dynamic::Either;

use crate::device::Device;
use crate::errors::OrRaise;
use crate::leaves::choice;
use crate::operand::{Operand, with_scalar};
use crate::operator::Operator;
use crate::sparse::Matrix;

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
    with_scalar!(a.0.dtype(), T => {
        let a = a.typed::<T>()?;
        device.run(py, |device| ops::Operator::custom::<T>(&format!("{kind:?}"), Preconditioner::new(device, kind, a)?)).map(Operator::wrap)
    })
}

#[pyfunction]
pub fn factorize(py: Python<'_>, device: &Device, a: &Matrix) -> PyResult<Operator> {
    with_scalar!(a.0.dtype(), T => {
        let a = a.typed::<T>()?;
        device.run(py, |device| ops::Operator::custom::<T>("Factorization", sparse::factorize(device, a)?)).map(Operator::wrap)
    })
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Multigrid {
    own: Either,
    /// The cycle, as an operator.
    #[pyo3(get)]
    operator: Py<Operator>,
    /// The rows and the entries of each level.
    #[pyo3(get)]
    levels: Vec<(usize, usize)>,
}

impl Multigrid {
    fn wrap<T: Scalar>(py: Python<'_>, own: solvers::Multigrid<T::Real>) -> PyResult<Self> {
        let operator = ops::Operator::custom::<T>("Multigrid", own.clone()).or_raise()?;
        Ok(Self {
            operator: Py::new(py, Operator::wrap(operator))?,
            levels: own.levels().into_iter().map(Into::into).collect(),
            own: Either::new::<T::Real>(own),
        })
    }
}

#[pymethods]
impl Multigrid {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        a: &Matrix,
        near_null: Option<Operand>,
    ) -> PyResult<Self> {
        with_scalar!(a.0.dtype(), T => {
            let (a, near_null) = (a.typed::<T>()?, near_null.as_ref().map(Operand::view::<T>).transpose()?);
            let options = near_null.into_iter().fold(MultigridOptions::default(), MultigridOptions::near_null);
            Self::wrap::<T>(py, device.run(py, |device| solvers::Multigrid::new(device, a, &options))?)
        })
    }

    /// Another with new values, and the same aggregates where they suit.
    fn refactored(&self, py: Python<'_>, device: &Device, a: &Matrix) -> PyResult<Self> {
        with_scalar!(a.0.dtype(), T => {
            let (a, mut own) = (a.typed::<T>()?, self.own.get::<solvers::Multigrid<<T as Scalar>::Real>>().or_raise()?.clone());
            device.run(py, |device| own.refactor(device, a))?;
            Self::wrap::<T>(py, own)
        })
    }
}
