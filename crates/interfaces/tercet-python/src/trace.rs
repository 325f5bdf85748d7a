//! Values inside a traced function, and the operations on them under NumPy's names.

use std::cell::Cell;
use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tercet::trace::{ComplexExpr, Expr, Interpolation, Outside};
use tercet::{Complex64, ErrorKind};
use tercet_core::tape::Host;
use tercet_dynamic::traced::Traced::{self, Complex, Real, Truth, Whole};
use tercet_program::{call_host, check_recording};

use crate::errors::OrRaise;
use crate::operand::named;
use crate::session::keep_exception;

#[pyclass(frozen, from_py_object, module = "tercet._native")]
#[derive(Clone, Copy)]
pub struct Value {
    pub kind: Traced,
    /// Whether it rests on an argument that is an array, of which it stands for one element.
    #[pyo3(get)]
    pub is_element: bool,
}

impl From<Traced> for Value {
    fn from(kind: Traced) -> Self {
        Self { kind, is_element: false }
    }
}

/// The operands of an operation, and whether one of them is an element of an array.
pub struct Operands(pub Vec<Traced>, pub bool);

impl FromPyObject<'_, '_> for Operands {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut operands = Self(Vec::new(), false);
        for operand in object.try_iter()? {
            let operand = operand?;
            operands.1 |= operand.cast::<Value>().is_ok_and(|value| value.get().is_element);
            operands.0.push(operand.extract::<Given>()?.0);
        }
        Ok(operands)
    }
}

/// A `Value`, or one of Python's own numbers.
struct Given(Traced);

impl FromPyObject<'_, '_> for Given {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(if let Ok(value) = object.cast::<Value>() {
            value.get().kind
        } else if let Ok(truth) = object.cast::<pyo3::types::PyBool>() {
            Truth(truth.is_true().into())
        } else if object.is_instance_of::<pyo3::types::PyInt>() {
            Whole(object.extract::<f64>()?.into())
        } else if let Ok(number) = object.cast::<pyo3::types::PyComplex>() {
            Complex(Complex64::new(number.real(), number.imag()).into())
        } else {
            Real(object.extract::<f64>()?.into())
        }))
    }
}

#[pymethods]
impl Value {
    #[getter]
    fn is_complex(&self) -> bool {
        matches!(self.kind, Complex(_))
    }

    #[getter]
    fn is_condition(&self) -> bool {
        matches!(self.kind, Truth(_))
    }

    /// Whether it is not 0, if that is known already. Else what identifies the question, and whether it is the opposite of that.
    fn as_question(&self) -> PyResult<(Option<bool>, u32, bool)> {
        let truth = self.kind.truth();
        let (identity, is_negated) = truth.identity();
        check_recording().or_raise()?;
        Ok((Expr::from(truth).constant().map(|known| known != 0.0), identity, is_negated))
    }

    /// The same number, known to be an integer.
    fn whole(&self) -> Self {
        Self { kind: Whole(self.kind.complex().re), ..*self }
    }

    /// The same number, as an element of an array.
    fn element(&self) -> Self {
        Self { is_element: true, ..*self }
    }

    #[staticmethod]
    fn real_inputs(count: usize) -> Vec<Self> {
        (0..count).map(|index| Self::input(index, false)).collect()
    }

    /// The input at `index`, or the complex number in two.
    #[staticmethod]
    fn input(index: usize, is_complex: bool) -> Self {
        Traced::input(index, is_complex).into()
    }
}

thread_local! {
    static OPERATIONS: Cell<u64> = const { Cell::new(0) };
}

/// How often this thread has called `operate`, which measures the time that tracing takes.
#[pyfunction]
pub fn operations_so_far() -> u64 {
    OPERATIONS.get()
}

/// Records the NumPy function of this name, or returns `None` if it cannot be traced for these operands.
#[pyfunction]
#[pyo3(signature = (name, *operands))]
pub fn operate(name: &str, operands: Operands) -> PyResult<Option<Value>> {
    let Operands(operands, is_element) = operands;
    if name == "add" && operands.iter().all(|operand| matches!(operand, Truth(_))) {
        return Err(PyTypeError::new_err(
            "NumPy adds two conditions as `or`, but counts them in np.sum, and tracing cannot tell which is meant. Write a | b, or count with 1 * a + 1 * b.",
        ));
    }
    OPERATIONS.set(OPERATIONS.get() + 1);
    let result = tercet_dynamic::traced::operate(name, &operands);
    check_recording().or_raise()?;
    Ok(result.map(|kind| Value { kind, is_element }))
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Function(pub tercet::trace::Function<'static>);

#[pymethods]
impl Function {
    /// Records what `body()` returns: a list of values, of which a complex one is two outputs.
    #[new]
    fn new(body: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut raised = None;
        let function = tercet::trace::Function::with_inputs(0, |_| {
            let outputs = body.call0().and_then(|outputs| outputs.extract::<Vec<Given>>());
            outputs
                .map_err(|error| raised = Some(error))
                .unwrap_or_default()
                .into_iter()
                .map(|given| given.0.parts())
                .collect::<Vec<_>>()
        });
        raised.map_or(function.or_raise().map(Self), Err)
    }

    /// A number that functions share only if they are the same operations and constants.
    #[getter]
    fn identity(&self) -> u64 {
        self.0.tape().id()
    }

    /// Why a member alone may fail, each as the rest of a sentence that starts with "the function".
    #[getter]
    fn failures(&self) -> Vec<&str> {
        let reasons = self.0.faults().into_iter().flat_map(|faults| &faults.reasons);
        reasons.filter(|reason| !reason.ends_the_call).map(|reason| &*reason.text).collect()
    }
}

/// A Python function from a `(inputs, members)` array to a contiguous `(outputs, members)` one.
struct Callback(Py<PyAny>);

impl Host for Callback {
    fn call(&self, members: &[usize], inputs: &[f64], outputs: &mut [f64]) -> tercet::Result<()> {
        let called = Python::attach(|py| {
            let returned =
                self.0.bind(py).call1((PyArray1::from_slice(py, inputs), members.len()))?;
            let returned = returned.extract::<PyReadonlyArray2<'_, f64>>()?;
            let values = returned.as_slice().ok().filter(|values| values.len() == outputs.len());
            values
                .map(|values| outputs.copy_from_slice(values))
                .ok_or_else(|| PyValueError::new_err("a host function returned the wrong shape"))
        });
        called.map_err(|error| {
            keep_exception(error);
            tercet::Error::new(ErrorKind::Cancelled, "a host function raised an exception.")
        })
    }

    fn is_vectorised(&self) -> bool {
        true
    }
}

/// A host function. All calls of one such object share a slot.
#[pyclass(frozen, module = "tercet._native")]
pub struct HostFunction(Arc<dyn Host>);

#[pymethods]
impl HostFunction {
    #[new]
    fn new(callback: Py<PyAny>) -> Self {
        Self(Arc::new(Callback(callback)))
    }
}

/// Records a call of a host function that returns `count` real or complex numbers.
#[pyfunction]
pub fn record_host(
    function: &HostFunction,
    inputs: Operands,
    count: usize,
    is_complex: bool,
) -> PyResult<Vec<Value>> {
    let Operands(inputs, is_element) = inputs;
    let (inputs, parts): (Vec<_>, _) =
        (inputs.into_iter().flat_map(Traced::parts).collect(), 1 + usize::from(is_complex));
    let outputs = call_host(function.0.clone(), &inputs, count * parts);
    check_recording().or_raise()?;
    let value = |parts: &[Expr]| {
        let kind =
            if is_complex { Complex(ComplexExpr::new(parts[0], parts[1])) } else { Real(parts[0]) };
        Value { kind, is_element }
    };
    Ok(outputs.chunks(parts).map(value).collect())
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Table(tercet::trace::Table);

#[pymethods]
impl Table {
    #[new]
    fn new(
        axes: Vec<PyReadonlyArray1<'_, f64>>,
        values: PyReadonlyArray1<'_, f64>,
        outside: Option<&str>,
        method: &str,
    ) -> PyResult<Self> {
        let methods = [
            ("linear", Interpolation::Linear),
            ("cubic", Interpolation::Cubic),
            ("pchip", Interpolation::Pchip),
        ];
        let method = named(method, &methods).ok_or_else(|| {
            PyValueError::new_err(format!(
                "Table: method must be \"linear\", \"cubic\" or \"pchip\", not {method:?}."
            ))
        })?;
        let outside = match outside {
            None => Outside::Fail,
            Some("clamp") => Outside::Clamp,
            Some("nan") => Outside::Nan,
            Some("extrapolate") => Outside::Extrapolate,
            Some(outside) => {
                return Err(PyValueError::new_err(format!(
                    "Table: outside must be None, \"clamp\", \"nan\" or \"extrapolate\", not {outside:?}."
                )));
            }
        };
        let axes = axes.iter().map(|axis| axis.as_slice()).collect::<Result<Vec<_>, _>>()?;
        Ok(Self(
            tercet::trace::Table::with_interpolation(&axes, values.as_slice()?, method)
                .or_raise()?
                .outside(outside),
        ))
    }

    fn at(&self, point: Operands) -> PyResult<Value> {
        let Operands(point, is_element) = point;
        if point.iter().any(|coordinate| matches!(coordinate, Complex(_))) {
            return Err(PyTypeError::new_err("Table: a coordinate must be real."));
        }
        let value = self.0.at(point.into_iter().flat_map(Traced::parts).collect::<Vec<_>>());
        check_recording().or_raise().map(|()| Value { kind: Real(value), is_element })
    }
}
