//! The backends by kind and by name.

use tercet_core::{Error, ErrorKind};

/// Every name that opens a backend.
pub(crate) const NAMES: [&str; 8] =
    ["serial", "cpu", "gpu", "cuda", "hip", "vulkan", "metal", "dx12"];

/// A kind of backend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ComputeBackend {
    /// The oracle: plain loops on one thread. Every build has it.
    #[default]
    Serial,
    /// SIMD and threads.
    CpuMulti,
    /// The best hardware GPU.
    Gpu,
}

impl ComputeBackend {
    /// Its name in Python and on the command line: `serial`, `cpu` or `gpu`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Serial => "serial",
            Self::CpuMulti => "cpu",
            Self::Gpu => "gpu",
        }
    }
}

/// Which of several GPUs is meant.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(gpu), expect(dead_code, reason = "only GPUs have an index"))]
pub(crate) struct Wanted {
    pub index: Option<usize>,
    /// Where nothing names an index, the devices of the best kind are dealt out in turn.
    pub turn: usize,
}

pub(crate) fn not_built(name: &str) -> Error {
    let other = if cfg!(feature = "cpu") { "cpu" } else { "serial" };
    Error::new(
        ErrorKind::Unavailable,
        format!("{name}: this build does not have it. Use the {other} backend."),
    )
}
