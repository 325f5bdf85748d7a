//! Arrays whose type is known only at run time, and the calls on them.
//!
//! This is what every foreign language needs: promotion, broadcasting, indexing, outputs that may
//! overlap their inputs, and the choice of a device. The rules are NumPy's, except that nothing narrows
//! silently. A binding only converts its own values to an [`Array`] or a [`Number`], and an [`Error`] back.
//!
//! A [`Session`] stands for one call. It finds the [`Site`] where the call runs, which has the operations.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod arguments;
mod array;
mod convert;
mod devices;
mod either;
mod error;
pub mod kernels;
mod number;
pub mod operations;
mod outputs;
mod primitives;
pub mod promotion;
mod session;
pub mod shape;
pub mod traced;

pub use arguments::{Argument, Arguments};
pub use array::{Array, Index};
pub use devices::{Devices, Place};
pub use either::Either;
pub use error::{Error, Result};
pub use number::{Number, Operand};
pub use outputs::{Outputs, Spec};
pub use session::{Scope, Session, Site};
pub use tercet_core::{Class, ElementType};

/// Runs `$body` with `$R` as the type of a `DType`'s parts.
#[macro_export]
macro_rules! with_real {
    ($dtype:expr, $R:ident => $body:expr) => {
        if $dtype.is_double() {
            type $R = f64;
            $body
        } else {
            type $R = f32;
            $body
        }
    };
}

/// Runs `$body` with `$T` as the type that a `DType` stands for.
#[macro_export]
macro_rules! with_scalar {
    ($dtype:expr, $T:ident => $body:expr) => {{
        let dtype: tercet::DType = $dtype;
        match (dtype.is_complex(), dtype.is_double()) {
            (false, false) => {
                type $T = f32;
                $body
            }
            (false, true) => {
                type $T = f64;
                $body
            }
            (true, false) => {
                type $T = tercet::Complex32;
                $body
            }
            (true, true) => {
                type $T = tercet::Complex64;
                $body
            }
        }
    }};
}

/// Runs `$body` with `$T` as the complex or the real type of the precision `$R`.
#[macro_export]
macro_rules! with_parts {
    ($is_complex:expr, $R:ty, $T:ident => $body:expr) => {
        if $is_complex {
            type $T = <$R as tercet::Real>::Complex;
            $body
        } else {
            type $T = $R;
            $body
        }
    };
}
