//! What the calls on square matrices share.

use tercet_core::{Error, ErrorKind, Result, Status};

/// The batch's shape and the order.
pub(crate) fn square<'s>(kernel: &str, shape: &'s [usize]) -> Result<(&'s [usize], usize)> {
    match shape {
        [batch @ .., rows, columns] if rows == columns => Ok((batch, *rows)),
        _ => Err(Error::invalid(format!(
            "{kernel}: expected square matrices, of shape (..., n, n), but the shape is {shape:?}."
        ))),
    }
}

/// Adds what to do, if the error is that of a matrix that is not Hermitian.
pub(crate) fn with_remedy(error: Error) -> Error {
    match error.kind() {
        kind @ ErrorKind::Member { status: Status::NotHermitian, .. } => Error::new(
            kind,
            format!(
                "{error} Average it with its adjoint, or name the one triangle to read: UPLO in Python, triangle in Rust and C."
            ),
        ),
        _ => error,
    }
}
