//! What a driver's calls refer to.

use std::any::Any;

/// A driver's own buffer or program, which it downcasts.
pub type Handle = Box<dyn Any + Send + Sync>;

/// A range of bytes in a buffer.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    /// From [`Driver::allocate`](crate::Driver::allocate).
    pub buffer: &'a Handle,
    /// The first byte.
    pub offset: usize,
    /// The number of bytes.
    pub len: usize,
}
