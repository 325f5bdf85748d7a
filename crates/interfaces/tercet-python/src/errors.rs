//! Tercet's errors as Python's exceptions.

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use tercet::{ErrorKind, Status};

pyo3::import_exception!(tercet, Error);
pyo3::import_exception!(tercet, BackendUnavailable);
pyo3::import_exception!(tercet, Refused);
pyo3::import_exception!(tercet, ConvergenceError);
pyo3::import_exception!(tercet, SingularError);

/// The values of `tercet.Status`.
const CODES: [Status; 12] = [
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
            status: status @ (Status::Singular | Status::NotPositiveDefinite),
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

impl<T> OrRaise<T> for tercet::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}
