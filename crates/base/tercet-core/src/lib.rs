//! Scalars, arrays, errors and the contracts that every backend implements.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod array;
mod backend;
mod cache;
mod call;
mod context;
pub mod contracts;
mod error;
mod layout;
mod prefetch;
mod record;
mod scalar;
mod staging;
mod status;
pub mod trace;
mod view;

pub use array::{Array, host_zeros};
pub use backend::{
    Backend, DeviceBuffer, DeviceMemory, Kernels, MemoryId, Owner, Piecework, RealKernels,
};
pub use cache::Cache;
pub use call::{Call, CancelToken, Progress};
pub use context::Context;
pub use error::{Error, ErrorKind, Result};
pub use layout::{Layout, Run};
pub use num_complex::{Complex32, Complex64};
pub use prefetch::prefetch;
pub use record::{CallRecord, Record, Traffic};
pub use scalar::{ComplexScalar, DType, Real, Scalar};
pub use staging::{Reader, Writer};
pub use status::{OnError, Status, Statuses};
pub use view::{AnyView, View, ViewMut};
