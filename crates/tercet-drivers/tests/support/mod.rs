//! A real driver, with faults and limits planted in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use tercet_core::{Context, Error, ErrorKind, Result};
use tercet_gpu::driver::{Binding, Description, Handle, Limits, Routine, Source};
use tercet_gpu::{Device, Driver};

/// What to plant.
#[derive(Clone, Default)]
pub struct Faults {
    pub without_f64: bool,
    /// Lower limits, which every allocation and launch is then held to.
    pub limits: Option<Limits>,
    /// A text to replace in every shader, and its replacement.
    pub edit: Option<(&'static str, &'static str)>,
    pub switches: Arc<Switches>,
}

/// Faults that a test turns on once the device is open.
#[derive(Default)]
pub struct Switches {
    pub out_of_memory: AtomicBool,
    pub drops_launches: AtomicBool,
    /// Whether a pretended vendor library takes every routine, and how many it has taken.
    pub has_vendor: AtomicBool,
    pub vendor_calls: AtomicUsize,
    pub compilations: AtomicUsize,
}

struct Faulty {
    real: Box<dyn Driver>,
    description: Description,
    faults: Faults,
}

/// `None`, with a message, on a machine without a device. In CI that is a failure.
pub fn try_open(faults: Faults) -> Option<Result<Arc<Device>>> {
    let Some(adapter) =
        tercet_drivers::wgpu::adapters().into_iter().min_by_key(|adapter| adapter.kind())
    else {
        assert!(std::env::var_os("CI").is_none(), "CI needs a Vulkan device");
        eprintln!("skipped: there is no Vulkan, Metal or DX12 device");
        return None;
    };
    let real = adapter.open(0, !faults.without_f64).unwrap();
    let mut description = real.description().clone();
    description.limits = faults.limits.unwrap_or(description.limits);
    Some(Device::open(Box::new(Faulty { real, description, faults })))
}

pub fn open(faults: Faults) -> Option<Context> {
    try_open(faults).map(|device| device.unwrap().backend(false))
}

impl Driver for Faulty {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        assert!(bytes <= self.description.limits.buffer_bytes);
        if self.faults.switches.out_of_memory.load(Relaxed) {
            return Err(Error::new(ErrorKind::OutOfMemory, "planted"));
        }
        self.real.allocate(bytes)
    }

    fn upload(&self, source: &[u8], target: &Handle, offset: usize) -> Result<()> {
        self.real.upload(source, target, offset)
    }

    fn download(&self, source: &Handle, offset: usize, target: &mut [u8]) -> Result<()> {
        self.real.download(source, offset, target)
    }

    fn compile(&self, source: &Source) -> Result<Handle> {
        self.faults.switches.compilations.fetch_add(1, Relaxed);
        let wgsl = self
            .faults
            .edit
            .map_or(source.wgsl.clone(), |(old, new)| source.wgsl.replace(old, new));
        self.real.compile(&Source { wgsl, ..source.clone() })
    }

    fn launch(
        &self,
        program: &Handle,
        parameters: &[u8],
        bindings: &[Binding<'_>],
        groups: usize,
    ) -> Result<()> {
        let limits = self.description.limits;
        assert!(
            groups <= limits.groups
                && bindings.iter().all(|binding| binding.len <= limits.binding_bytes)
        );
        if self.faults.switches.drops_launches.load(Relaxed) {
            return Ok(());
        }
        self.real.launch(program, parameters, bindings, groups)
    }

    fn wait(&self) -> Result<()> {
        self.real.wait()
    }

    /// The pretended library answers with zeros.
    fn vendor(&self, routine: Routine<'_>) -> Result<bool> {
        if !self.faults.switches.has_vendor.load(Relaxed) {
            return Ok(false);
        }
        let (Routine::Gemm { c: output, .. }
        | Routine::Eigh { values: output, .. }
        | Routine::Fft { target: output, .. }) = routine;
        self.faults.switches.vendor_calls.fetch_add(1, Relaxed);
        self.real.upload(&vec![0; output.len], output.buffer, output.offset).map(|()| true)
    }
}
