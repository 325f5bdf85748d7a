//! Statuses, and the text of the last failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use tercet::ErrorKind;
use tercet_dynamic::{Error, Result};

use crate::floating::with_defaults;

/// What a call returns: `TERCET_OK`, or the kind of its failure. `tercet_last_error` has the text.
pub type Status = i32;

/// The call succeeded.
pub const TERCET_OK: Status = 0;
/// A pointer is null, or a shape or a value is wrong. Nothing was written.
pub const TERCET_INVALID_ARGUMENT: Status = 1;
/// An array or an operator has the wrong type of element. Nothing was written.
pub const TERCET_WRONG_TYPE: Status = 2;
/// This machine does not have the backend.
pub const TERCET_UNAVAILABLE: Status = 3;
/// The backend will not run this problem.
pub const TERCET_REFUSED: Status = 4;
/// The host or the device has too little memory, or a thread could not start.
pub const TERCET_OUT_OF_RESOURCES: Status = 5;
/// The device or its driver failed.
pub const TERCET_DEVICE_FAILED: Status = 6;
/// A callback returned a number other than 0.
pub const TERCET_CALLBACK_FAILED: Status = 7;
/// Tercet has a fault of its own. Please report the text.
pub const TERCET_INTERNAL_ERROR: Status = 8;
/// An input holds a NaN or an infinity.
pub const TERCET_NOT_FINITE: Status = 16;
/// The answer is too large for its type.
pub const TERCET_OVERFLOW: Status = 17;
/// An iteration reached its limit.
pub const TERCET_NOT_CONVERGED: Status = 18;
/// A matrix is singular.
pub const TERCET_SINGULAR: Status = 19;
/// A matrix is not positive definite.
pub const TERCET_NOT_POSITIVE_DEFINITE: Status = 20;
/// A matrix is not Hermitian.
pub const TERCET_NOT_HERMITIAN: Status = 21;
/// The method cannot go on with this matrix, as when conjugate gradients meet an indefinite one.
pub const TERCET_BREAKDOWN: Status = 22;

thread_local!(static LAST: RefCell<CString> = RefCell::default());

/// What the shared messages say in Python's terms, and the same in C's.
const PHRASES: [(&str, &str); 4] = [
    (": out must", ": an output must"),
    ("two arrays in out", "two outputs"),
    ("pass b[..., None]", "give b a last axis of extent 1"),
    (" Convert the values with astype.", ""),
];

/// Returns an error of a wrong argument, with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err(tercet::Error::invalid(format!($($message)*)).into())
    };
}
pub(crate) use refuse;

fn of_member(status: tercet::Status) -> Status {
    use tercet::Status::*;
    match status {
        Ok => TERCET_OK,
        NotFinite => TERCET_NOT_FINITE,
        Overflow => TERCET_OVERFLOW,
        NotConverged => TERCET_NOT_CONVERGED,
        Singular => TERCET_SINGULAR,
        NotPositiveDefinite => TERCET_NOT_POSITIVE_DEFINITE,
        NotHermitian => TERCET_NOT_HERMITIAN,
        _ => TERCET_BREAKDOWN,
    }
}

pub(crate) fn of(error: &Error) -> Status {
    match error {
        Error::Call(error) => match error.kind() {
            ErrorKind::Member { status, .. } => of_member(status),
            ErrorKind::Unavailable => TERCET_UNAVAILABLE,
            ErrorKind::Refused => TERCET_REFUSED,
            ErrorKind::OutOfMemory | ErrorKind::Threads => TERCET_OUT_OF_RESOURCES,
            ErrorKind::Device => TERCET_DEVICE_FAILED,
            ErrorKind::Cancelled => TERCET_CALLBACK_FAILED,
            _ => TERCET_INVALID_ARGUMENT,
        },
        Error::Type(_) => TERCET_WRONG_TYPE,
        Error::Member(error) => of(&error.clone().into()),
        _ => TERCET_INVALID_ARGUMENT,
    }
}

/// Runs the body of a C function. A failure, or a panic, becomes a status and this thread's last error.
pub(crate) fn guard(function: &str, body: impl FnOnce() -> Result<()>) -> Status {
    let (status, message) = match with_defaults(|| catch_unwind(AssertUnwindSafe(body))) {
        Ok(Ok(())) => return TERCET_OK,
        Ok(Err(error)) => (of(&error), error.to_string()),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text =
                text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason is known");
            (TERCET_INTERNAL_ERROR, format!("an internal error: {text}."))
        }
    };
    // The C function's name takes the place of its kernel's.
    let kernel = message.split_once(": ").filter(|(kernel, _)| function.contains(kernel));
    let text = format!("{function}: {}", kernel.map_or(&*message, |parts| parts.1));
    let text = PHRASES.iter().fold(text, |text, (python, c)| text.replace(python, c));
    let _ = LAST
        .try_with(|last| last.replace(CString::new(text.replace('\0', " ")).unwrap_or_default()));
    status
}

/// The text of the calling thread's last failure, or an empty text. It lasts until that thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_last_error() -> *const c_char {
    LAST.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn tercet_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_text() {
        assert_eq!(guard("tercet_f", || panic!("{} went wrong", 3)), TERCET_INTERNAL_ERROR);
        assert_eq!(LAST.take().as_c_str(), c"tercet_f: an internal error: 3 went wrong.");
    }
}
