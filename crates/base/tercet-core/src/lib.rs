//! Scalars, arrays, errors and the contracts that every backend implements.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod array;
mod backend;
mod buffer;
mod cache;
mod call;
mod context;
pub mod contracts;
mod element;
mod elements;
mod error;
mod fork;
mod layout;
mod macros;
mod pool;
mod prefetch;
mod record;
mod scalar;
mod staging;
mod status;
mod statuses;
pub mod tape;
mod view;

pub use array::{Array, host_zeros, prefer_huge_pages};
pub use backend::{Backend, DeviceMemory, Kernels, Piecework, RealKernels};
pub use buffer::{DeviceBuffer, MemoryId, Owner};
pub use cache::Cache;
pub use call::{Call, CancelToken, Progress};
pub use context::Context;
pub use element::{Class, ElementType};
pub use elements::{Elements, ElementsMut};
pub use error::{Error, ErrorKind, Result};
pub use fork::Process;
pub use layout::{Layout, Run};
pub use num_complex::{Complex32, Complex64};
pub use pool::Pool;
pub use prefetch::prefetch;
pub use record::{CallRecord, Record, Traffic};
pub use scalar::{ComplexScalar, DType, Real, Scalar};
pub use staging::{Reader, Writer};
pub use status::Status;
pub use statuses::{OnError, Statuses};
pub use view::{AnyView, View, ViewMut};
