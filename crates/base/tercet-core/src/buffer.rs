//! A device's allocations, as views and arrays see them.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// Tells one device's memory from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryId(u64);

impl MemoryId {
    /// An identity that no other memory has.
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// An allocation that the host cannot read. Its backend downcasts it.
pub trait DeviceBuffer: Any + Send + Sync {
    /// The memory that it belongs to.
    fn memory(&self) -> MemoryId;

    /// The device, for messages.
    fn place(&self) -> &str;

    /// The addresses of its bytes, where other libraries can reach the device's memory.
    fn addresses(&self) -> Option<Range<u64>>;
}

/// Whatever keeps another library's memory alive.
pub type Owner = Box<dyn Any + Send + Sync>;
