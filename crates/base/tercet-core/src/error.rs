//! The one error type.

use std::fmt;

use crate::Status;

/// The result of a Tercet call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument has the wrong shape or value.
    InvalidArgument,
    /// A file was read, and its content is wrong.
    InvalidFile,
    /// A file could not be read or written.
    Io(std::io::ErrorKind),
    /// The backend does not exist in this build or on this machine.
    Unavailable,
    /// The backend exists but will not run this problem.
    Refused,
    /// One member of a batch failed.
    Member {
        /// The member's position in the flattened batch.
        index: usize,
        /// How it failed.
        status: Status,
    },
    /// The call was cancelled. Its outputs are partly written.
    Cancelled,
    /// The host or the device had too little memory.
    OutOfMemory,
    /// The operating system would not start a thread.
    Threads,
    /// The device or its driver failed.
    Device,
}

/// A failure: a [kind](ErrorKind), and a message that says what happened and what to do.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `main` prints this form, so it reads as a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}
