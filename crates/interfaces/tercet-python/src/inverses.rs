//! Preconditioners and factors of a sparse matrix, as operators.

use pyo3::prelude::*;
use tercet::solvers::PreconditionerKind;
use tercet_dynamic::Either;
use tercet_dynamic::kernels::inverses;

use crate::device::Device;
use crate::leaves::choice;
use crate::operand::Operand;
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
    device.run_dynamic(py, |device| inverses::preconditioner(device, kind, &a.0)).map(Operator)
}

#[pyfunction]
pub fn factorize(py: Python<'_>, device: &Device, a: &Matrix) -> PyResult<Operator> {
    device.run_dynamic(py, |device| inverses::factorize(device, &a.0)).map(Operator)
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Multigrid {
    own: inverses::Multigrid,
    /// The cycle, as an operator.
    #[pyo3(get)]
    operator: Py<Operator>,
}

impl Multigrid {
    fn wrap(py: Python<'_>, (own, cycle): (inverses::Multigrid, Either)) -> PyResult<Self> {
        Ok(Self { own, operator: Py::new(py, Operator(cycle))? })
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
        let near_null = near_null.as_ref().map(|vectors| &vectors.array);
        Self::wrap(
            py,
            device.run_dynamic(py, |device| inverses::Multigrid::new(device, &a.0, near_null))?,
        )
    }

    /// The rows and the entries of each level.
    #[getter]
    fn levels(&self) -> Vec<(usize, usize)> {
        self.own.levels.clone()
    }

    /// Another with new values, and the same aggregates where they suit.
    fn refactored(&self, py: Python<'_>, device: &Device, a: &Matrix) -> PyResult<Self> {
        Self::wrap(py, device.run_dynamic(py, |device| self.own.refactored(device, &a.0))?)
    }
}
