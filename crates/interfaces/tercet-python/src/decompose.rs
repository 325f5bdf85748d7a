//! The functions of `tercet.linalg` for general matrices.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet_dynamic::kernels::Decomposition;

use crate::array::{to_python, to_python_value};
use crate::destinations::Destinations;
use crate::linalg::on_error;
use crate::operand::array_of;
use crate::session::Backend;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// What the function of this name does.
#[pyfunction]
#[pyo3(signature = (name, a, errors, out, backend, is_complete = false, rcond = None))]
fn decompose(
    name: &str,
    a: Object<'_, '_>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
    is_complete: bool,
    rcond: Option<f64>,
) -> PyResult<Vec<Py<PyAny>>> {
    use Decomposition::*;
    let known =
        [Det, Slogdet, Pfaffian, Expm, Eig, Eigvals, Svd { is_complete }, Svdvals, Pinv { rcond }];
    let what = known
        .into_iter()
        .find(|own| own.kernel() == name)
        .ok_or_else(|| PyValueError::new_err(name.to_owned()))?;
    let (py, on_error) = (a.py(), on_error(name, errors)?);
    let out = Destinations::new(name, out, what.results())?;
    let a = array_of(a, "a")?;
    out.deliver(
        py,
        backend.run(py, |session| session.decompose(what, &a, on_error, &out.arrays))?,
        to_python_value,
    )
}

/// The solutions, the residuals and the singular values, and then the ranks as a flat list.
#[pyfunction]
fn lstsq(
    a: Object<'_, '_>,
    b: Object<'_, '_>,
    rcond: Option<f64>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<([Py<PyAny>; 3], Vec<usize>)> {
    let (py, on_error) = (a.py(), on_error("lstsq", errors)?);
    let out = Destinations::new("lstsq", out, 1)?;
    let (a, b) = (array_of(a, "a")?, array_of(b, "b")?);
    let found = backend.run(py, |session| session.lstsq([&a, &b], rcond, on_error, &out.arrays))?;
    let [x, residuals, values] = found.arrays;
    Ok((
        [out.deliver_one(py, x, to_python)?, to_python(py, residuals)?, to_python(py, values)?],
        found.ranks,
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module, decompose, lstsq);
    Ok(())
}
