//! A log of what ran where, and what it moved.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{DType, ElementType};

/// One call in a [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallRecord {
    /// The operation, such as `eigh` or `bands`.
    pub kernel: &'static str,
    /// The backend that ran it.
    pub backend: String,
    /// The type that was asked for.
    pub dtype: DType,
    /// The same, or the integers or truth values that it stands in for.
    #[doc(hidden)]
    pub element: ElementType,
    /// Whether fast mode computed it in single precision instead.
    pub fast_mode: bool,
    /// Why this backend, where Tercet chose it.
    pub reason: Option<String>,
}

/// Something that a [`Record`] counts.
#[derive(Clone, Copy)]
pub enum Traffic {
    /// Bytes of array data sent to a device.
    Uploaded,
    /// Bytes of array data fetched from a device.
    Downloaded,
    /// Buffers that a device's driver had to allocate.
    Allocations,
    /// Times that the host waited for a device.
    Waits,
    /// Kernels, and routines of a vendor's library, that a device was given.
    Launches,
    /// Batches in which it was given them.
    Submissions,
}

#[derive(Debug, Default)]
struct Log {
    calls: Vec<CallRecord>,
    counts: [u64; 6],
}

/// Collects the calls made through [`Context::with_record`](crate::Context::with_record).
///
/// Clones share one log.
#[derive(Clone, Debug, Default)]
pub struct Record(Arc<Mutex<Log>>);

impl Record {
    /// An empty record.
    pub fn new() -> Self {
        Self::default()
    }

    /// The calls so far, in order.
    pub fn calls(&self) -> Vec<CallRecord> {
        self.log().calls.clone()
    }

    /// Bytes of array data sent to a device. Kernel parameters are not counted.
    pub fn uploaded_bytes(&self) -> u64 {
        self.log().counts[Traffic::Uploaded as usize]
    }

    /// Bytes of array data fetched from a device. Statuses are not counted.
    pub fn downloaded_bytes(&self) -> u64 {
        self.log().counts[Traffic::Downloaded as usize]
    }

    /// Device buffers that were newly allocated, not taken from the pool.
    pub fn allocations(&self) -> u64 {
        self.log().counts[Traffic::Allocations as usize]
    }

    /// Times that the host waited for a device.
    pub fn waits(&self) -> u64 {
        self.log().counts[Traffic::Waits as usize]
    }

    /// Kernels that a device was given. A routine of a vendor's library counts as one.
    pub fn launches(&self) -> u64 {
        self.log().counts[Traffic::Launches as usize]
    }

    /// Batches in which launches were handed to a device's driver.
    pub fn submissions(&self) -> u64 {
        self.log().counts[Traffic::Submissions as usize]
    }

    pub(crate) fn push(&self, call: CallRecord) {
        self.log().calls.push(call);
    }

    pub(crate) fn count(&self, traffic: Traffic, amount: u64) {
        self.log().counts[traffic as usize] += amount;
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
