//! What a driver's calls refer to.

use std::any::Any;
use std::sync::Arc;

/// A driver's own buffer or program, which it downcasts.
pub type Handle = Arc<dyn Any + Send + Sync>;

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

/// The same, with a hold on its buffer.
#[derive(Clone)]
pub struct Held {
    buffer: Handle,
    offset: usize,
    len: usize,
}

impl From<Binding<'_>> for Held {
    fn from(Binding { buffer, offset, len }: Binding<'_>) -> Self {
        Self { buffer: buffer.clone(), offset, len }
    }
}

impl Held {
    /// The range.
    pub fn binding(&self) -> Binding<'_> {
        Binding { buffer: &self.buffer, offset: self.offset, len: self.len }
    }
}

/// One piece of work in a submission.
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Command {
    /// Some workgroups of a program, and at least one.
    Launch { program: Handle, parameters: Vec<u8>, bindings: Vec<Held>, groups: usize },
    /// A copy of some whole words from the host, to a range of their size.
    Write { bytes: Vec<u8>, target: Held },
}

impl Command {
    /// What it carries from the host.
    pub fn payload(&self) -> &[u8] {
        match self {
            Self::Launch { parameters, .. } => parameters,
            Self::Write { bytes, .. } => bytes,
        }
    }
}
