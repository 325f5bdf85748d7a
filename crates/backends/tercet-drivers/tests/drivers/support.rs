//! A real driver, with faults and limits planted in it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tercet_core::{Context, Error, ErrorKind, Result, View};
use tercet_gpu::driver::{
    Binding, Command, Description, Handle, Library, LibraryState, Limits, Poll, Routine, Source,
};
use tercet_gpu::{Device, Driver, Tuning};
use tercet_operators::krylov::{Solution, SolverOptions, cg};
use tercet_operators::sparse::Matrix;

/// What to plant.
#[derive(Clone, Default)]
pub struct Faults {
    pub without_f64: bool,
    /// Lower limits, which every allocation and launch is then held to.
    pub limits: Option<Limits>,
    /// A text to replace in every shader, and its replacement.
    pub edit: Option<(&'static str, &'static str)>,
    /// Changes to the tuning numbers.
    pub tuning: &'static str,
    pub switches: Arc<Switches>,
}

/// Faults that a test turns on once the device is open.
#[derive(Default)]
pub struct Switches {
    pub out_of_memory: AtomicBool,
    pub drops_launches: AtomicBool,
    pub refuses_submissions: AtomicBool,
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
    let tuning = Tuning::new(description.kind, faults.tuning)?;
    Device::open(Box::new(Faulty { real, description, faults }), tuning)
}

/// Conjugate gradients on the second difference of `n` points, whose solution is `(i + 1)(n − i)/2`.
pub fn solve_chain(device: &Context, n: usize) -> Result<Solution<f32>> {
    let columns = |row: usize| row.saturating_sub(1)..n.min(row + 2);
    let offsets: Vec<usize> =
        (0..=n).map(|end| (0..end).map(|row| columns(row).len()).sum()).collect();
    let indices: Vec<_> = (0..n).flat_map(columns).collect();
    let values: Vec<_> = (0..n)
        .flat_map(|row| columns(row).map(move |at| if at == row { 2f32 } else { -1.0 }))
        .collect();
    let a =
        Matrix::from_csr([n, n], &offsets, &indices, View::from_slice(&values, [values.len()])?)?;
    cg(device, &a, View::from_slice(&vec![1.0; n], [n])?, &SolverOptions::default().rtol(1e-2))
}

/// Runs a program without parameters on the first 256 bytes of a buffer.
pub fn launch(driver: &dyn Driver, program: Handle, buffer: &Handle, groups: usize) -> Result<()> {
    let bindings = vec![Binding { buffer, offset: 0, len: 256 }.into()];
    driver.submit(
        &[Arc::new(Command::Launch { program, parameters: vec![0; 16], bindings, groups })],
        0..0,
    )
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

    fn submit(&self, commands: &[Arc<Command>], recurring: std::ops::Range<usize>) -> Result<()> {
        let (limits, switches) = (self.description.limits, &self.faults.switches);
        if switches.refuses_submissions.load(Relaxed) {
            return Err(Error::new(ErrorKind::OutOfMemory, "planted."));
        }
        let is_kept = |command: &&Arc<Command>| {
            let Command::Launch { bindings, groups, .. } = &***command else { return true };
            assert!(*groups <= limits.groups && bindings.len() <= limits.bindings);
            assert!(bindings.iter().all(|held| held.binding().len <= limits.binding_bytes));
            !switches.drops_launches.load(Relaxed)
        };
        let kept: Vec<_> = commands.iter().filter(is_kept).cloned().collect();
        self.real.submit(&kept, if kept.len() == commands.len() { recurring } else { 0..0 })
    }

    fn wait(&self, poll: Option<Poll<'_>>) -> Result<()> {
        self.real.wait(poll)
    }

    fn library(&self, library: Library) -> Option<&LibraryState> {
        self.real.library(library)
    }

    fn vendor(&self, routine: Routine<'_>) -> Result<()> {
        self.faults.switches.routines[routine.library() as usize].fetch_add(1, Relaxed);
        self.real.vendor(routine)
    }
}
