//! The GPU backend: each kernel once, in WGSL, launched through a [`Driver`]. No vendor API is here.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod binding;
mod bloch;
mod chebyshev;
mod copy;
mod custom;
mod decompose;
mod device;
mod discrete;
pub mod driver;
mod eigh;
mod factorise;
mod fft;
mod gather;
mod gemm;
mod lead;
mod library;
mod map;
mod memory;
mod probe;
mod queue;
mod random;
mod reduce;
mod shader;
mod sparse;
mod spread;
mod steer;
mod tape;
mod tuning;

use std::sync::Arc;

pub use device::Device;
pub use driver::Driver;
use driver::Library;
use library::Libraries;
pub use memory::forked;
pub use probe::Rates;
use tercet_core::contracts::SparseFactorise;
use tercet_core::{Backend, Context, DType, DeviceMemory, Error, ErrorKind, Result};
pub use tuning::Tuning;

/// A device, under one precision policy.
struct Gpu {
    device: Arc<Device>,
    fast_mode: bool,
    libraries: Libraries,
}

impl Device {
    /// The device as a backend. All its backends share its memory.
    ///
    /// In fast mode, a device without f64 stores and computes doubles as singles.
    pub fn backend(self: &Arc<Self>, fast_mode: bool) -> Context {
        Context::new(Arc::new(Gpu {
            device: self.clone(),
            fast_mode,
            libraries: Libraries::ThoseOn,
        }))
    }

    /// The device with Tercet's own kernels, or with one of the vendor's libraries, to check it.
    pub fn backend_with(self: &Arc<Self>, library: Option<Library>) -> Context {
        Context::new(Arc::new(Gpu {
            device: self.clone(),
            fast_mode: false,
            libraries: Libraries::Only(library),
        }))
    }
}

impl Backend for Gpu {
    fn name(&self) -> &str {
        self.device.description().api
    }

    fn address(&self) -> &str {
        &self.device.address
    }

    fn hardware(&self) -> &str {
        &self.device.description().name
    }

    fn is_software(&self) -> bool {
        self.device.description().kind == driver::Kind::Software
    }

    fn fault(&self) -> Option<&Error> {
        self.device.memory.f64_fault()
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        Some(&self.device.memory)
    }

    fn admit(&self, kernel: &str, dtype: DType) -> Result<DType> {
        self.device.memory.check_process()?;
        let (stored, place) = (self.device.memory.stored(dtype), &self.device.memory.place());
        if stored != dtype && !self.fast_mode {
            let fault = if self.fault().is_some() { " that passes its probe" } else { "" };
            let message = format!(
                "{kernel}: {place} has no float64{fault}. Use {stored} (--precision single), or the cpu backend, or allow fast mode to narrow it."
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        if stored != dtype && self.device.is_first_narrowing(kernel) {
            tracing::warn!(
                "fast mode: {place} has no float64, so doubles are stored and computed in single precision"
            );
        }
        Ok(stored)
    }

    fn window_bytes(&self) -> usize {
        self.device.window_bytes()
    }

    fn max_arrays(&self) -> usize {
        self.device.description().limits.bindings
    }

    fn chunk_members(&self, member_bytes: usize) -> usize {
        (self.device.chunk_bytes() / member_bytes.max(1)).max(1)
    }
}

impl SparseFactorise for Gpu {}
