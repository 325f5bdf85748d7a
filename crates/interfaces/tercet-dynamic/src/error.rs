//! Errors, in the classes that a language's own exceptions tell apart.

use std::fmt;

/// The result of a dynamic call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Each message says what happened and what to do.
#[derive(Clone, Debug)]
pub enum Error {
    /// An error of a typed call, or a wrong value or shape.
    Call(tercet::Error),
    /// An operand has the wrong type, or would be narrowed.
    Type(String),
    /// An index is out of range, or there are too many.
    Index(String),
    /// An array does not have this axis.
    Axis {
        /// As it was given.
        axis: isize,
        /// How many the array has.
        axes: usize,
    },
    /// An operand is no matrix, or is not square.
    Matrix(String),
    /// A member of a batch failed, where NumPy raises its error of linear algebra whatever the cause.
    Member(tercet::Error),
    /// An integer does not fit its type.
    Overflow(String),
    /// An integer is divided by zero.
    ZeroDivision(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(error) | Self::Member(error) => error.fmt(f),
            Self::Axis { axis, axes } => write!(f, "an array of {axes} axes has no axis {axis}."),
            Self::Type(message)
            | Self::Index(message)
            | Self::Matrix(message)
            | Self::Overflow(message)
            | Self::ZeroDivision(message) => f.write_str(message),
        }
    }
}

impl From<tercet::Error> for Error {
    fn from(error: tercet::Error) -> Self {
        Self::Call(error)
    }
}

/// Returns an error of a class, or of a wrong value, with a formatted message.
macro_rules! refuse {
    (Value, $($message:tt)*) => {
        return Err(tercet::Error::invalid(format!($($message)*)).into())
    };
    ($class:ident, $($message:tt)*) => {
        return Err($crate::Error::$class(format!($($message)*)))
    };
}
pub(crate) use refuse;
