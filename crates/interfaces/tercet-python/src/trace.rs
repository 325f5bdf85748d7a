//! Values inside a traced function, and the operations on them under NumPy's names.

use std::f64::consts::{LN_2, LN_10};
use std::sync::Arc;

use Kind::{Complex, Real, Truth, Whole};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tercet::trace::{ComplexExpr, Condition, Expr, Outside};
use tercet::{Complex64, ErrorKind};
use tercet_core::tape::Host;
use tercet_program::{call_host, check_recording, guarded};

use crate::device::keep_exception;
use crate::errors::OrRaise;

/// A double holds every whole number up to this one.
const MAX_WHOLE: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy)]
pub enum Kind {
    Real(Expr),
    /// A real number that NumPy would hold as an integer.
    Whole(Expr),
    Complex(ComplexExpr),
    Truth(Condition),
}

#[pyclass(frozen, module = "tercet._native")]
#[derive(Clone, Copy)]
pub struct Value {
    kind: Kind,
    /// Whether it rests on an argument that is an array, of which it stands for one element.
    #[pyo3(get)]
    is_element: bool,
}

impl From<Kind> for Value {
    fn from(kind: Kind) -> Self {
        Self { kind, is_element: false }
    }
}

/// The operands of an operation, and whether one of them is an element of an array.
pub struct Operands(Vec<Kind>, bool);

impl FromPyObject<'_, '_> for Operands {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut operands = Self(Vec::new(), false);
        for operand in object.try_iter()? {
            let operand = operand?;
            operands.1 |= operand.cast::<Value>().is_ok_and(|value| value.get().is_element);
            operands.0.push(operand.extract()?);
        }
        Ok(operands)
    }
}

impl FromPyObject<'_, '_> for Kind {
    type Error = PyErr;

    /// A `Value`, or one of Python's own numbers.
    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(value) = object.cast::<Value>() {
            return Ok(value.get().kind);
        }
        if let Ok(truth) = object.cast::<pyo3::types::PyBool>() {
            return Ok(Truth(truth.is_true().into()));
        }
        if object.is_instance_of::<pyo3::types::PyInt>() {
            return Ok(Whole(object.extract::<f64>()?.into()));
        }
        match object.cast::<pyo3::types::PyComplex>() {
            Ok(number) => Ok(Complex(Complex64::new(number.real(), number.imag()).into())),
            Err(_) => Ok(Real(object.extract::<f64>()?.into())),
        }
    }
}

impl Kind {
    fn complex(self) -> ComplexExpr {
        match self {
            Real(x) | Whole(x) => x.into(),
            Complex(z) => z,
            Truth(truth) => Expr::from(truth).into(),
        }
    }

    fn truth(self) -> Condition {
        match self {
            Truth(truth) => truth,
            other => other.complex().re.ne(0.0) | other.complex().im.ne(0.0),
        }
    }

    fn parts(self) -> Vec<Expr> {
        match self {
            Complex(z) => vec![z.re, z.im],
            other => vec![other.complex().re],
        }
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
        let re = Expr::input(index);
        Self::from(if is_complex {
            Complex(ComplexExpr::new(re, Expr::input(index + 1)))
        } else {
            Real(re)
        })
    }
}

/// What means the same for every kind of number.
fn of_any(name: &str, operands: &[Kind]) -> Option<Kind> {
    let (first, last) = (*operands.first()?, *operands.last()?);
    let (z, w, truths) = (
        first.complex(),
        last.complex(),
        operands.iter().all(|operand| matches!(operand, Truth(_))),
    );
    let is_equal = || z.re.eq(w.re) & z.im.eq(w.im);
    Some(match name {
        "logical_and" => Truth(first.truth() & last.truth()),
        "logical_or" => Truth(first.truth() | last.truth()),
        "bitwise_and" | "multiply" if truths => Truth(first.truth() & last.truth()),
        "bitwise_or" if truths => Truth(first.truth() | last.truth()),
        "logical_xor" | "bitwise_xor" if truths || name == "logical_xor" => {
            Truth(!first.truth().agrees(last.truth()))
        }
        "logical_not" | "invert" if truths || name == "logical_not" => Truth(!first.truth()),
        "equal" => Truth(is_equal()),
        "not_equal" => Truth(!is_equal()),
        "isnan" => Truth(z.re.is_nan() | z.im.is_nan()),
        "isinf" => Truth(z.re.abs().eq(f64::INFINITY) | z.im.abs().eq(f64::INFINITY)),
        "isfinite" => Truth(z.is_finite()),
        "absolute" | "fabs" => Real(z.norm()),
        "real" => Real(z.re),
        "imag" => Real(z.im),
        "angle" => Real(z.arg()),
        "complex" => Complex(z),
        "positive" => first,
        "where" => match (*operands.get(1)?, last) {
            (Truth(yes), Truth(no)) => Truth((first.truth() & yes) | (!first.truth() & no)),
            (yes @ Complex(_), no) | (yes, no @ Complex(_)) => {
                Complex(first.truth().select_complex(yes.complex(), no.complex()))
            }
            (yes, no) => Real(first.truth().select(yes.complex().re, no.complex().re)),
        },
        _ => return None,
    })
}

fn of_reals(name: &str, x: Expr, y: Expr) -> Option<Kind> {
    Some(Real(match name {
        "less" => return Some(Truth(x.lt(y))),
        "less_equal" => return Some(Truth(x.le(y))),
        "greater" => return Some(Truth(x.gt(y))),
        "greater_equal" => return Some(Truth(x.ge(y))),
        "signbit" => return Some(Truth(Expr::from(1.0).copysign(x).lt(0.0))),
        "add" => x + y,
        "subtract" => x - y,
        "multiply" => x * y,
        "divide" => x / y,
        "negative" => -x,
        "conjugate" => x,
        "power" | "float_power" => x.powf(y),
        "square" => x * x,
        "reciprocal" => x.recip(),
        "floor_divide" => x.div_floor(y),
        "remainder" => x.rem_floor(y),
        "fmod" => x.fmod(y),
        "minimum" => x.min(y),
        "maximum" => x.max(y),
        "fmin" => y.is_nan().select(x, x.lesser(y)),
        "fmax" => y.is_nan().select(x, x.greater(y)),
        "sign" => x.abs().gt(0.0).select(Expr::from(1.0).copysign(x), x.floor()),
        "heaviside" => x.eq(0.0).select(y, x.is_nan().select(x, x.gt(0.0))),
        "copysign" => x.copysign(y),
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "trunc" => x.trunc(),
        "rint" => x.round_ties_even(),
        "sqrt" => x.sqrt(),
        "cbrt" => x.cbrt(),
        "hypot" => x.hypot(y),
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "expm1" => x.exp_m1(),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "log1p" => x.ln_1p(),
        "logaddexp" => x.ln_add_exp(y),
        "expit" => (1.0 + (-x).exp()).recip(),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "arcsin" => x.asin(),
        "arccos" => x.acos(),
        "arctan" => x.atan(),
        "arctan2" => x.atan2(y),
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "tanh" => x.tanh(),
        "arcsinh" => x.asinh(),
        "arccosh" => x.acosh(),
        "arctanh" => x.atanh(),
        "erf" => x.erf(),
        "erfc" => x.erfc(),
        "deg2rad" | "radians" => x * 1_f64.to_radians(),
        "rad2deg" | "degrees" => x * 1_f64.to_degrees(),
        _ => return None,
    }))
}

fn of_complexes(name: &str, z: ComplexExpr, w: ComplexExpr) -> Option<Kind> {
    Some(Complex(match name {
        "add" => z + w,
        "subtract" => z - w,
        "multiply" => z * w,
        "divide" => z / w,
        "negative" => -z,
        "conjugate" => z.conj(),
        "power" | "float_power" => z.powc(w),
        "square" => z * z,
        "reciprocal" => 1.0 / z,
        "sqrt" => z.sqrt(),
        "exp" => z.exp(),
        "exp2" => (z * LN_2).exp(),
        "log" => z.ln(),
        "log2" => z.ln() / LN_2,
        "log10" => z.ln() / LN_10,
        "sin" => z.sin(),
        "cos" => z.cos(),
        "tan" => z.tan(),
        "sinh" => z.sinh(),
        "cosh" => z.cosh(),
        "tanh" => z.tanh(),
        _ => return None,
    }))
}

/// The result as an integer, if NumPy's would be one. A remainder or a whole quotient needs
/// the last digits of its dividend, so it has no value once those are rounded.
fn keep_whole(name: &str, operands: &[Kind], result: Kind) -> Kind {
    let numbers = &operands[usize::from(name == "where")..];
    let Real(value) = result else { return result };
    if !numbers.iter().all(|number| matches!(number, Whole(_) | Truth(_))) {
        return result;
    }
    match name {
        "add" | "subtract" | "multiply" | "negative" | "absolute" | "square" | "power" | "sign"
        | "minimum" | "maximum" | "where" => Whole(value),
        "remainder" | "fmod" | "floor_divide" => {
            let is_rounded = numbers[0].complex().re.abs().ge(MAX_WHOLE);
            let reason = "divides an integer of 2⁵³ or more with a remainder, but integers are computed as float64, which has rounded it. Reduce it earlier, or use NumPy for this step.";
            Whole(guarded(value, is_rounded, reason.to_owned()))
        }
        _ => result,
    }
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
    let result = of_any(name, &operands).or_else(|| {
        let (z, w) = (operands.first()?.complex(), operands.last()?.complex());
        if operands.iter().any(|operand| matches!(operand, Complex(_))) {
            of_complexes(name, z, w)
        } else {
            of_reals(name, z.re, w.re)
        }
    });
    let result = result.map(|result| keep_whole(name, &operands, result));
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
            let outputs = body.call0().and_then(|outputs| outputs.extract::<Vec<Kind>>());
            outputs
                .map_err(|error| raised = Some(error))
                .unwrap_or_default()
                .into_iter()
                .map(Kind::parts)
                .collect::<Vec<_>>()
        });
        raised.map_or(function.or_raise().map(Self), Err)
    }

    /// A number that functions share only if they are the same operations and constants.
    #[getter]
    fn identity(&self) -> u64 {
        self.0.tape().id()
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

/// Records a call of a host function that returns `count` real or complex numbers.
#[pyfunction]
pub fn record_host(
    callback: Py<PyAny>,
    inputs: Operands,
    count: usize,
    is_complex: bool,
) -> PyResult<Vec<Value>> {
    let Operands(inputs, is_element) = inputs;
    let (inputs, parts): (Vec<_>, _) =
        (inputs.into_iter().flat_map(Kind::parts).collect(), 1 + usize::from(is_complex));
    let outputs = call_host(Arc::new(Callback(callback)), &inputs, count * parts);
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
    ) -> PyResult<Self> {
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
        Ok(Self(tercet::trace::Table::new(&axes, values.as_slice()?).or_raise()?.outside(outside)))
    }

    fn at(&self, point: Operands) -> PyResult<Value> {
        let Operands(point, is_element) = point;
        if point.iter().any(|coordinate| matches!(coordinate, Complex(_))) {
            return Err(PyTypeError::new_err("Table: a coordinate must be real."));
        }
        let value = self.0.at(point.into_iter().flat_map(Kind::parts).collect::<Vec<_>>());
        check_recording().or_raise().map(|()| Value { kind: Real(value), is_element })
    }
}
