//! Branches, loops and indexing inside a traced function.

use std::cell::{Cell, RefCell};

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tercet::trace::{Expr, Int};
use tercet_dynamic::traced::Traced::{self, Complex, Real, Whole};
use tercet_dynamic::traced::control::{self, End};
use tercet_program::check_recording;

use crate::errors::OrRaise;
use crate::trace::{Operands, Value};

fn values(numbers: Vec<Traced>, is_element: bool) -> PyResult<Vec<Value>> {
    check_recording().or_raise()?;
    Ok(numbers.into_iter().map(|kind| Value { kind, is_element }).collect())
}

/// A number that counts or indexes.
fn count(number: Traced) -> PyResult<Expr> {
    match number {
        Real(x) | Whole(x) => Ok(x),
        _ => Err(PyTypeError::new_err(
            "a complex number or a condition cannot count or index. Choose by a condition with `if`.",
        )),
    }
}

/// How many nodes the recording of this thread has, or `None` outside one.
#[pyfunction]
pub fn recorded_nodes() -> Option<usize> {
    tercet_program::recorded_nodes()
}

#[pyfunction]
pub fn join(condition: Value, yes: Operands, no: Operands, since: usize) -> PyResult<Vec<Value>> {
    values(control::join(condition.kind, &yes.0, &no.0, since), condition.is_element | yes.1 | no.1)
}

/// The numbers, which mean nothing where `fails` holds.
#[pyfunction]
pub fn unless(numbers: Operands, fails: Value, reason: &str) -> PyResult<Vec<Value>> {
    values(
        numbers.0.iter().map(|&number| control::unless(number, fails.kind, reason)).collect(),
        numbers.1 | fails.is_element,
    )
}

/// An index, which may be negative, as one from the start of `len` elements.
#[pyfunction]
pub fn position(index: Value, len: usize) -> PyResult<Value> {
    Ok(values(vec![Whole(tercet_program::position(count(index.kind)?, len))], index.is_element)?[0])
}

#[pyfunction]
pub fn pick(elements: Operands, position: Value) -> PyResult<Value> {
    Ok(values(
        vec![control::pick(&elements.0, count(position.kind)?)],
        elements.1 | position.is_element,
    )?[0])
}

/// The last state of a loop that a `condition` ends, or else a count over `bounds`.
#[pyfunction]
#[pyo3(signature = (first, body, *, condition = None, max_steps = 0, bounds = None))]
pub fn record_loop(
    first: Operands,
    body: &Bound<'_, PyAny>,
    condition: Option<&Bound<'_, PyAny>>,
    max_steps: u32,
    bounds: Option<Operands>,
) -> PyResult<Vec<Value>> {
    let is_element = Cell::new(first.1 || bounds.as_ref().is_some_and(|bounds| bounds.1));
    let raised = RefCell::new(None);
    let call = |function: &Bound<'_, PyAny>, state: &[Traced]| {
        if raised.borrow().is_some() {
            return Vec::new();
        }
        let given = values(state.to_vec(), first.1);
        let returned = given.and_then(|given| function.call1((given,))?.extract::<Operands>());
        let Operands(numbers, of_elements) = returned.unwrap_or_else(|error| {
            raised.replace(Some(error));
            Operands(Vec::new(), false)
        });
        is_element.set(is_element.get() | of_elements);
        numbers
    };
    let goes_on = |state: &[Traced]| {
        condition.and_then(|own| call(own, state).pop()).unwrap_or(Complex(0.0.into()))
    };
    let end = match bounds.as_ref().map(|bounds| &bounds.0[..]) {
        Some(&[start, stop]) => End::Count([count(start)?, count(stop)?]),
        _ => End::While(&goes_on, max_steps),
    };
    let last = control::repeat(&first.0, end, &|state| call(body, state));
    raised.into_inner().map_or_else(|| values(last, is_element.get()), Err)
}

#[pyclass(frozen, module = "tercet._native")]
pub struct SharedArray(tercet::trace::SharedArray);

#[pymethods]
impl SharedArray {
    #[new]
    fn new(numbers: PyReadonlyArray1<'_, f64>) -> PyResult<Self> {
        tercet::trace::SharedArray::new(numbers.as_slice()?).or_raise().map(Self)
    }

    /// If it `is_whole`, an element that the precision would round fails its member.
    #[pyo3(signature = (position, *, is_whole = false))]
    fn at(&self, position: Value, is_whole: bool) -> PyResult<Value> {
        let element = self.0.get(Int::assume(count(position.kind)?));
        let element = if is_whole { Whole(Int::floor(element).into()) } else { Real(element) };
        Ok(values(vec![element], position.is_element)?[0])
    }
}
