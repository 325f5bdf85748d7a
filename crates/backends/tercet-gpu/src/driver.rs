//! The little that Tercet needs from a vendor's API.

use std::any::Any;
use std::sync::Arc;

use tercet_core::{Error, ErrorKind, Owner, Result};

pub use crate::binding::{Binding, Command, Handle, Held};
pub use crate::library::{Factor, Form, Library, LibraryState, Lines, Routine, Standing};

/// A [`Binding`] starts at a multiple of this many bytes, which every API accepts.
pub const ALIGNMENT: usize = 256;

/// The most bytes of parameters that a launch has. CUDA and HIP take 4096 with the buffers' addresses.
pub const MAX_PARAMETER_BYTES: usize = 3328;

/// A function of Tercet's whose name starts so stands for the C function that the rest names.
pub const VENDOR_PREFIX: &str = "vendor_";

/// The most bytes that the commands of one submission carry, with each rounded up to [`ALIGNMENT`].
pub const MAX_SUBMISSION_BYTES: usize = 4 << 20;

/// Asked now and then during a long wait, which its error ends.
pub type Poll<'a> = &'a dyn Fn() -> Result<()>;

/// What kind of device it is. The better kinds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A card with its own memory.
    Discrete,
    /// One that shares the host's memory.
    Integrated,
    /// A program on the CPU.
    Software,
}

/// What a device allows. Kernels are chunked to fit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes in one buffer.
    pub buffer_bytes: usize,
    /// Bytes of a buffer that one launch can see.
    pub binding_bytes: usize,
    /// Bytes of workgroup memory, at least 16 KiB.
    pub workgroup_bytes: usize,
    /// Threads in a workgroup, at least 256.
    pub threads: usize,
    /// Storage buffers in one launch, at least 8.
    pub bindings: usize,
    /// Workgroups in one launch.
    pub groups: usize,
}

/// A device.
#[derive(Clone, Debug)]
pub struct Description {
    /// The backend's name, such as `vulkan`.
    pub api: &'static str,
    /// Its place among that API's devices.
    pub index: usize,
    /// The hardware, in words.
    pub name: String,
    /// What kind of device it is.
    pub kind: Kind,
    /// Whether it claims to have f64, and the u64 through which kernels read its bits.
    pub has_f64: bool,
    /// Whether it has C's mathematical functions in f64, under [`VENDOR_PREFIX`].
    pub has_functions: bool,
    /// Whether it claims to have `subgroupAdd`.
    pub has_subgroups: bool,
    /// What it allows.
    pub limits: Limits,
}

/// A compute shader whose entry point is `main`, on a one-dimensional grid.
///
/// Binding 0 of group 0 holds its uniform parameters, and its storage buffers follow in order.
#[derive(Clone, Debug)]
pub struct Source {
    /// A name for messages.
    pub name: &'static str,
    /// The whole WGSL text.
    pub wgsl: String,
    /// Whether it writes to each storage buffer.
    pub writes: Vec<bool>,
    /// Whether it is Tercet's own: its loops end, and it reads no workgroup memory before writing it.
    pub trusted: bool,
}

/// One open device. Its work runs in the order that it was given, from whichever thread.
///
/// No method may panic or return stale data: a lost device or a failed allocation is an error.
pub trait Driver: Any + Send + Sync {
    /// The device and its limits.
    fn description(&self) -> &Description;

    /// A buffer of unspecified content. `bytes` is a positive multiple of [`ALIGNMENT`].
    fn allocate(&self, bytes: usize) -> Result<Handle>;

    /// Queues a copy from the host. `source` may be reused at once.
    fn upload(&self, source: &[u8], target: &Handle, offset: usize) -> Result<()>;

    /// Copies to the host, after all earlier work.
    fn download(&self, source: &Handle, offset: usize, target: &mut [u8]) -> Result<()>;

    /// A program. A fault in the text is an `InvalidArgument` that quotes the compiler.
    fn compile(&self, source: &Source) -> Result<Handle>;

    /// Starts some commands, each after the one before. Those in the range `recurring` are launches that are
    /// likely to come again, just as they are.
    fn submit(&self, commands: &[Arc<Command>], recurring: std::ops::Range<usize>) -> Result<()>;

    /// Waits for all earlier work.
    fn wait(&self, poll: Option<Poll<'_>>) -> Result<()>;

    /// An error if the device is known to be lost. It does not wait.
    fn health(&self) -> Result<()> {
        Ok(())
    }

    /// The vendor's library of a kind, if it makes one.
    fn library(&self, _library: Library) -> Option<&LibraryState> {
        None
    }

    /// Queues a routine of a library that is there.
    fn vendor(&self, _routine: Routine<'_>) -> Result<()> {
        Err(Error::new(ErrorKind::Device, "the driver has no library of routines."))
    }

    /// Where a buffer starts, if other libraries can reach it there. Dropping such a buffer must wait
    /// for their work too.
    fn address(&self, _buffer: &Handle) -> Option<u64> {
        None
    }

    /// Another library's memory as a buffer, if the API allows that.
    ///
    /// # Safety
    /// The range must be on this device, and `owner` must keep alive the part of it that is used.
    #[expect(unsafe_code, reason = "an address cannot be checked")]
    unsafe fn borrow(&self, _address: u64, _bytes: usize, _owner: Owner) -> Option<Handle> {
        None
    }

    /// Makes the second stream wait for what the first has been given so far, if the API has streams.
    ///
    /// # Safety
    /// Each must be a stream of this device, or 0 for the driver's own.
    #[expect(unsafe_code, reason = "a stream cannot be checked")]
    unsafe fn order(&self, _streams: [usize; 2]) -> Option<Result<()>> {
        None
    }
}
