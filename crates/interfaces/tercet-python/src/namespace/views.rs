//! The same elements under other axes, and the arithmetic of shapes.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tercet_dynamic::{Array, Index, shape};

use super::Object;
use crate::array::to_python;
use crate::errors::OrRaise;
use crate::operand::{Integers, array_of, index_of};
use crate::session::Backend;

fn view(
    x: Object<'_, '_>,
    change: impl FnOnce(&Array) -> tercet_dynamic::Result<Array>,
) -> PyResult<Py<PyAny>> {
    to_python(x.py(), change(&array_of(x, "x")?).or_raise()?)
}

#[pyfunction]
fn reshape(x: Object<'_, '_>, shape: Integers, copy: Option<bool>) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let array = array_of(x, "x")?;
    to_python(py, Backend::default().run(py, |session| session.reshape(&array, &shape.0, copy))?)
}

#[pyfunction]
fn permute_dims(x: Object<'_, '_>, axes: Option<Integers>) -> PyResult<Py<PyAny>> {
    view(x, |array| array.permuted(Integers::axes(&axes)))
}

#[pyfunction]
fn matrix_transpose(x: Object<'_, '_>) -> PyResult<Py<PyAny>> {
    view(x, Array::transposed)
}

#[pyfunction]
fn moveaxis(x: Object<'_, '_>, source: Integers, destination: Integers) -> PyResult<Py<PyAny>> {
    view(x, |array| array.moved(&source.0, &destination.0))
}

#[pyfunction]
fn expand_dims(x: Object<'_, '_>, axis: Integers) -> PyResult<Py<PyAny>> {
    view(x, |array| array.expanded(&axis.0))
}

#[pyfunction]
fn squeeze(x: Object<'_, '_>, axis: Option<Integers>) -> PyResult<Py<PyAny>> {
    view(x, |array| array.squeezed(Integers::axes(&axis)))
}

#[pyfunction]
fn flip(x: Object<'_, '_>, axis: Option<Integers>) -> PyResult<Py<PyAny>> {
    view(x, |array| array.flipped(Integers::axes(&axis)))
}

#[pyfunction]
fn broadcast_to(x: Object<'_, '_>, shape: Integers) -> PyResult<Py<PyAny>> {
    let shape = shape.shape("broadcast_to")?;
    view(x, |array| array.broadcast(&shape))
}

#[pyfunction]
fn diagonal(x: Object<'_, '_>, offset: isize, axis1: isize, axis2: isize) -> PyResult<Py<PyAny>> {
    view(x, |array| array.diagonal(offset, [axis1, axis2]).map(Array::read_only))
}

#[pyfunction]
fn component(x: Object<'_, '_>, is_imaginary: bool) -> PyResult<Py<PyAny>> {
    view(x, |array| array.component(is_imaginary && array.element().is_complex()))
}

#[pyfunction]
fn as_shape(py: Python<'_>, shape: Integers) -> PyResult<Bound<'_, PyTuple>> {
    PyTuple::new(py, shape.0)
}

#[pyfunction]
fn broadcast_shapes<'py>(
    py: Python<'py>,
    kernel: &str,
    shapes: Vec<Vec<usize>>,
) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, shape::common(kernel, shapes.iter().map(Vec::as_slice)).or_raise()?)
}

#[pyfunction]
fn counted_axis(axis: isize, ndim: usize) -> PyResult<usize> {
    shape::axis(axis, ndim).or_raise()
}

#[pyfunction]
fn completed_shape(py: Python<'_>, shape: Integers, size: usize) -> PyResult<Bound<'_, PyTuple>> {
    PyTuple::new(py, shape::complete(&shape.0, size).or_raise()?)
}

type Ranges = Vec<(usize, usize, isize)>;

/// The start, the end and the step of a key's range on each axis of a shape, and the shape that it selects.
#[pyfunction]
fn key_ranges(shape: Vec<usize>, key: Object<'_, '_>) -> PyResult<(Ranges, Vec<usize>)> {
    let found = Index::ranges(&index_of(key)?, &shape).or_raise()?;
    let (ranges, selected) =
        found.ok_or_else(|| PyTypeError::new_err("the key holds an array."))?;
    Ok((
        ranges.into_iter().map(|(range, step)| (range.start, range.end, step)).collect(),
        selected.to_vec(),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(
        module,
        reshape,
        permute_dims,
        matrix_transpose,
        moveaxis,
        expand_dims,
        squeeze,
        flip,
        broadcast_to
    );
    add_functions!(
        module,
        diagonal,
        component,
        as_shape,
        broadcast_shapes,
        counted_axis,
        completed_shape,
        key_ranges
    );
    Ok(())
}
