//! Resident arrays made from a few numbers.

use pyo3::prelude::*;
use tercet::random::Stream;
use tercet_dynamic::{Array, ElementType, Site};

use crate::array::to_python;
use crate::operand::{Element, Integers, Single, parse_dtype};
use crate::session::Backend;

fn create(
    py: Python<'_>,
    backend: &Backend,
    make: impl FnOnce(&Site<'_>) -> tercet_dynamic::Result<Array> + Send,
) -> PyResult<Py<PyAny>> {
    to_python(py, backend.run(py, |session| make(&session.site("asarray", [], || Ok(None))?))?)
}

#[pyfunction]
fn full(
    py: Python<'_>,
    kernel: &str,
    shape: Integers,
    value: Single,
    dtype: Option<Element>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let shape = shape.shape(kernel)?;
    let element = dtype.map_or(value.0.element(), |dtype| dtype.0);
    create(py, &backend, |site| site.full(element, &shape, value.0))
}

/// An array that is written before it is read.
#[pyfunction]
fn unfilled(
    py: Python<'_>,
    shape: Integers,
    dtype: Element,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let shape = shape.shape("empty")?;
    create(py, &backend, |site| site.empty(dtype.0, &shape))
}

#[pyfunction]
fn arange(
    py: Python<'_>,
    start: Single,
    stop: Single,
    step: Single,
    dtype: Option<Element>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    create(py, &backend, |site| site.arange([start.0, stop.0, step.0], dtype.map(|dtype| dtype.0)))
}

#[pyfunction]
fn linspace(
    py: Python<'_>,
    start: Single,
    stop: Single,
    num: isize,
    endpoint: bool,
    dtype: Option<Element>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let count = Integers([num].into_iter().collect()).shape("linspace")?[0];
    create(py, &backend, |site| {
        site.linspace([start.0, stop.0], count, endpoint, dtype.map(|dtype| dtype.0))
    })
}

#[pyfunction]
fn eye(
    py: Python<'_>,
    rows: isize,
    columns: isize,
    k: isize,
    dtype: Option<Element>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let shape = Integers([rows, columns].into_iter().collect()).shape("eye")?;
    create(py, &backend, |site| {
        site.eye([shape[0], shape[1]], k, dtype.map_or(ElementType::F64, |dtype| dtype.0))
    })
}

#[pyfunction]
fn draw(
    py: Python<'_>,
    is_normal: bool,
    shape: Vec<usize>,
    dtype: &str,
    seed: u64,
    first_member: usize,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let dtype = parse_dtype(dtype)?;
    create(py, &backend, |site| {
        site.draw(is_normal, dtype, &shape, Stream::new(seed).first_member(first_member))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module, full, unfilled, arange, linspace, eye, draw);
    Ok(())
}
