//! Types, copies, and reading and writing by index.

use numpy::PyArrayDescr;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tercet_dynamic::{Index, Number, promotion};

use super::Object;
use crate::array::{descriptor, to_python, to_python_value};
use crate::destinations::Destinations;
use crate::errors::OrRaise;
use crate::operand::{Element, Single, array_of, index_of, operand_of, plain_array};
use crate::session::Backend;

#[pyfunction]
fn asarray(
    x: Object<'_, '_>,
    dtype: Option<Element>,
    copy: Option<bool>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let array = array_of(x, "x")?;
    if copy == Some(false)
        && plain_array(x)?.is_none()
        && array.home().is_none()
        && !x.hasattr("__dlpack__")?
    {
        return Err(pyo3::exceptions::PyValueError::new_err(format!(
            "asarray: a {} needs a copy.",
            x.get_type().name()?
        )));
    }
    let result =
        backend.run(py, |session| session.asarray(&array, dtype.map(|dtype| dtype.0), copy))?;
    let is_unchanged =
        result.home() == array.home() && result.is_same_view(&array) && plain_array(x)?.is_some();
    if is_unchanged { Ok(x.clone().unbind()) } else { to_python(py, result) }
}

/// A result of a typed call as a resident array, with no copy on the host.
#[pyfunction]
fn resident(x: Object<'_, '_>, backend: Backend) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let array = array_of(x, "x")?;
    to_python(
        py,
        backend.run(py, |session| session.site("asarray", [&array], || Ok(None))?.local(&array))?,
    )
}

/// A NumPy array's own memory, as an array on the CPU.
#[pyfunction]
fn shared(x: Object<'_, '_>) -> PyResult<Py<PyAny>> {
    if plain_array(x)?.is_none() {
        x.getattr("dtype")?.extract::<Element>()?;
        return Err(pyo3::exceptions::PyBufferError::new_err(
            "an array that is byte-swapped or unaligned cannot be shared. Use tercet.asarray.",
        ));
    }
    resident(x, Backend::named("cpu"))
}

#[pyfunction]
fn astype(x: Object<'_, '_>, dtype: Element) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let array = array_of(x, "x")?;
    to_python(py, Backend::default().run(py, |session| session.astype(&array, dtype.0))?)
}

/// An array of one of the four types, wherever it is.
#[pyfunction]
fn floating(x: Object<'_, '_>, name: &str) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let plain = plain_array(x)?;
    if plain.as_ref().is_some_and(|array| array.element().dtype().is_some()) {
        return Ok(x.clone().unbind());
    }
    let array = plain.map_or_else(|| array_of(x, name), Ok)?;
    to_python(py, Backend::default().run(py, |session| session.floating(name, &array))?)
}

#[pyfunction]
fn to_numpy(x: Object<'_, '_>, out: Option<Object<'_, '_>>) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let array = array_of(x, "x")?;
    let out = Destinations::new("numpy", out, 1)?;
    let fetched = Backend::default().run(py, |session| match out.arrays.first().cloned() {
        Some(mut target) => session.to_host_into(&array, &mut target).map(|()| target),
        None => session.to_host(&array),
    })?;
    out.deliver_one(py, fetched, to_python)
}

/// The only element, as one of Python's numbers.
#[pyfunction]
fn item(x: Object<'_, '_>) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let array = array_of(x, "x")?;
    match Backend::default().run(py, |session| session.holder(&array)?.item(&array))? {
        Number::Bool(holds) => holds.into_py_any(py),
        Number::Integer(whole) => whole.into_py_any(py),
        Number::Real(value) => value.into_py_any(py),
        Number::Complex(value) => value.into_py_any(py),
    }
}

#[pyfunction]
fn result_type(
    py: Python<'_>,
    dtypes: Vec<Element>,
    numbers: Vec<Single>,
) -> PyResult<Bound<'_, PyArrayDescr>> {
    let dtypes = dtypes.iter().map(|dtype| dtype.0);
    let numbers = numbers.iter().map(|number| number.0.element());
    descriptor(py, promotion::result_type("result_type", dtypes, numbers).or_raise()?)
}

#[pyfunction]
fn can_cast(source: Element, target: Element) -> bool {
    promotion::promote(source.0, target.0) == Some(target.0)
}

#[pyfunction]
fn get_item(x: Object<'_, '_>, key: Object<'_, '_>) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let array = array_of(x, "x")?;
    let index = index_of(key)?;
    match array.sliced(&index).or_raise()? {
        Some(view) if !Index::picks_one(&index, &view) => to_python(py, view),
        _ => {
            to_python_value(py, Backend::default().run(py, |session| session.get(&array, &index))?)
        }
    }
}

#[pyfunction]
fn set_item(x: Object<'_, '_>, key: Object<'_, '_>, value: Object<'_, '_>) -> PyResult<()> {
    let array = array_of(x, "x")?;
    let index = index_of(key)?;
    let is_literal = !value.hasattr(pyo3::intern!(x.py(), "dtype"))?;
    let value = operand_of(value, "the value")?;
    Backend::default().run(x.py(), |session| session.set(&array, &index, &value, is_literal))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(
        module,
        asarray,
        resident,
        shared,
        astype,
        floating,
        to_numpy,
        item,
        result_type,
        can_cast,
        get_item,
        set_item
    );
    Ok(())
}
