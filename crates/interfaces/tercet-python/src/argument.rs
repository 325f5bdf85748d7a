//! Arguments of traced functions on their way in, and results on their way out.

use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyTuple};
use tercet::{Arg, Array, Complex64, Real, Scalar, Split, Status, Statuses};

use crate::device::Device;
use crate::errors::{OrRaise, code};
use crate::operand::Operand;
use crate::resident::Resident;

/// A number, an array with one number for each member, or a 1-tuple of an array with a vector for each.
pub enum Argument<'py> {
    Number(Complex64, bool),
    Array(Operand<'py>),
    Vector(Operand<'py>),
}

impl<'py> FromPyObject<'_, 'py> for Argument<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(number) = object.cast::<PyFloat>() {
            Ok(Self::Number(number.value().into(), false))
        } else if let Ok(number) = object.cast::<PyComplex>() {
            Ok(Self::Number(Complex64::new(number.real(), number.imag()), true))
        } else if let Ok(tuple) = object.cast::<PyTuple>() {
            tuple.get_item(0)?.extract().map(Self::Vector)
        } else {
            object.extract().map(Self::Array)
        }
    }
}

impl Argument<'_> {
    pub fn arg<R: Real>(&self) -> PyResult<Arg<'_, R>> {
        match self {
            Self::Number(value, is_complex) => {
                let size = value.re.abs().max(value.im.abs());
                if size.is_normal() && !R::of(size).is_normal() {
                    return Err(PyValueError::new_err(format!(
                        "{size:e} is outside the range of {}. Change its units, or use float64.",
                        R::DTYPE
                    )));
                }
                Ok(if *is_complex {
                    Arg::number(value.convert::<R::Complex>())
                } else {
                    Arg::number(R::of(value.re))
                })
            }
            Self::Array(array) if array.dtype.is_complex() => {
                Ok(array.view::<R::Complex>()?.into())
            }
            Self::Array(array) => Ok(array.view::<R>()?.into()),
            Self::Vector(array) if array.dtype.is_complex() => {
                Arg::vector(array.view::<R::Complex>()?).or_raise()
            }
            Self::Vector(array) => Arg::vector(array.view::<R>()?).or_raise(),
        }
    }
}

pub fn args<'a, R: Real>(arguments: &'a [Argument<'_>]) -> PyResult<Vec<Arg<'a, R>>> {
    arguments.iter().map(Argument::arg).collect()
}

/// A second device, and its share unless that is to be measured.
pub type Helper<'py> = Option<(PyRef<'py, Device>, Option<f64>)>;

pub fn split(helper: Helper<'_>) -> Option<Split> {
    helper.map(|(device, share)| {
        share.map_or_else(
            || Split::measured(&device.context),
            |share| Split::fixed(&device.context, share),
        )
    })
}

/// A NumPy array or a resident one, without a copy.
pub fn export<T: Scalar + numpy::Element>(py: Python<'_>, array: Array<T>) -> PyResult<Py<PyAny>> {
    if array.view().buffer().is_some() {
        return Ok(Py::new(py, Resident::adopt(array)?)?.into_any());
    }
    let shape = array.shape().to_vec();
    Ok(array.into_vec().or_raise()?.into_pyarray(py).reshape(shape)?.into_any().unbind())
}

/// The arrays of a solver's result, its flat statuses and counts, and its failures in words.
pub type Solved = (Vec<Py<PyAny>>, Py<PyAny>, Py<PyAny>, Option<String>);

pub fn solved(
    py: Python<'_>,
    arrays: Vec<Py<PyAny>>,
    statuses: &Statuses,
    evaluations: Vec<u64>,
) -> Solved {
    let (mut codes, failures) = (vec![0_i8; evaluations.len()], statuses.failures());
    for (member, status) in failures {
        codes[*member] = code(*status);
    }
    let complaint = failures.first().map(|(member, status)| match codes.len() {
        1 => format!("the problem {status}"),
        members => {
            format!("{} of {members} members failed; member {member} {status}", failures.len())
        }
    });
    let counts: Vec<_> = evaluations.into_iter().map(u64::cast_signed).collect();
    (
        arrays,
        codes.into_pyarray(py).into_any().unbind(),
        counts.into_pyarray(py).into_any().unbind(),
        complaint,
    )
}
