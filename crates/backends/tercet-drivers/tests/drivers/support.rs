//! A real driver, with faults and limits planted in it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tercet_core::{Context, Error, ErrorKind, Result};
use tercet_gpu::driver::{
    Binding, Description, Handle, Library, LibraryState, Limits, Routine, Source,
};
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
    /// The calls of each kind of library, and what has been compiled.
    pub routines: [AtomicUsize; 3],
    pub sources: Mutex<Vec<Source>>,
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
    Some(plant(adapter.open(0, !faults.without_f64).unwrap(), faults))
}

pub fn plant(real: Box<dyn Driver>, faults: Faults) -> Result<Arc<Device>> {
    let mut description = real.description().clone();
    description.limits = faults.limits.unwrap_or(description.limits);
    Device::open(Box::new(Faulty { real, description, faults }))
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
        self.faults.switches.sources.lock().unwrap().push(source.clone());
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

    fn library(&self, library: Library) -> Option<&LibraryState> {
        self.real.library(library)
    }

    fn vendor(&self, routine: Routine<'_>) -> Result<()> {
        self.faults.switches.routines[routine.library() as usize].fetch_add(1, Relaxed);
        self.real.vendor(routine)
    }
}
