//! Tercet's errors as Python's exceptions.

use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOverflowError, PyTypeError, PyValueError, PyZeroDivisionError,
};
use pyo3::prelude::*;
use tercet::{ErrorKind, Status};

pyo3::import_exception!(numpy.exceptions, AxisError);
pyo3::import_exception!(numpy.linalg, LinAlgError);
pyo3::import_exception!(tercet, Error);
pyo3::import_exception!(tercet, BackendUnavailable);
pyo3::import_exception!(tercet, Refused);
pyo3::import_exception!(tercet, ConvergenceError);
pyo3::import_exception!(tercet, SingularError);

/// The values of `tercet.Status`.
const CODES: [Status; 17] = [
    Status::Ok,
    Status::NotFinite,
    Status::Overflow,
    Status::NotConverged,
    Status::NoSignChange,
    Status::Pole,
    Status::Singular,
    Status::StepTooSmall,
    Status::NotPositiveDefinite,
    Status::Breakdown,
    Status::Unresolved,
    Status::NotHermitian,
    Status::Inconsistent,
    Status::TooManyEvents,
    Status::Underdetermined,
    Status::NotAntisymmetric,
    Status::NotCoarsened,
];

pub fn code(status: Status) -> i8 {
    CODES.iter().position(|&known| known == status).map_or(-1, |code| code as i8)
}

pub fn exception(error: tercet::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Member { status: Status::NotConverged, .. } => {
            ConvergenceError::new_err(message)
        }
        ErrorKind::Member {
            index,
            status: status @ (Status::Singular | Status::NotPositiveDefinite | Status::NotCoarsened),
        } => SingularError::new_err((message, index, code(status))),
        ErrorKind::InvalidArgument | ErrorKind::InvalidFile | ErrorKind::Member { .. } => {
            PyValueError::new_err(message)
        }
        ErrorKind::Io(kind) => std::io::Error::new(kind, message).into(),
        ErrorKind::Unavailable => BackendUnavailable::new_err(message),
        ErrorKind::Refused => Refused::new_err(message),
        ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
        _ => Error::new_err(message),
    }
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for tercet_dynamic::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        use tercet_dynamic::Error::*;
        self.map_err(|error| match error {
            Call(error) => exception(error),
            Type(message) => PyTypeError::new_err(message),
            Index(message) => PyIndexError::new_err(message),
            Axis { axis, axes } => AxisError::new_err((axis, axes)),
            Member(error) => LinAlgError::new_err(error.to_string()),
            Matrix(message) => LinAlgError::new_err(message),
            Overflow(message) => PyOverflowError::new_err(message),
            ZeroDivision(message) => PyZeroDivisionError::new_err(message),
        })
    }
}

impl<T> OrRaise<T> for tercet::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}
