//! An open and probed device: its programs, and its launches.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use tercet_core::{Call, DType, Error, ErrorKind, Result, Status, Statuses};

use crate::driver::{
    ALIGNMENT, Command, Description, Driver, Handle, Kind, Library, LibraryState, Routine, Standing,
};
use crate::memory::{Memory, Window};
use crate::probe::{self, Findings, Rates};
use crate::queue::{Occasion, Prepared, Queue};
use crate::shader::{Parameters, Shader};
use crate::tuning::{
    ASSUMED_EFFICIENCY, DISCRETE_CHUNK_BYTES, ITERATIONS_IN_A_LAUNCH, MAX_PROGRAMS, POOLED_CHUNKS,
    SHARED_CHUNK_BYTES, Tuning,
};

/// What moving an element costs, counted as arithmetic.
const FLOPS_A_MOVE: f64 = 8.0;

/// A device whose arithmetic has been checked, and whose rates are known.
pub struct Device {
    pub(crate) memory: Memory,
    pub(crate) address: String,
    findings: Findings,
    programs: Mutex<HashMap<Shader, Arc<Program>>>,
    has_narrowed: AtomicBool,
    /// Whether each kind of library has been asked for.
    asked: [AtomicBool; 3],
}

struct Program {
    handle: Handle,
    /// Whether the driver has taken a launch of it.
    has_run: AtomicBool,
}

/// A launch that can be queued any number of times.
pub(crate) struct Replayable(Arc<Program>, Prepared);

/// One launch.
pub(crate) struct Launch<'a> {
    pub shader: &'a Shader,
    pub parameters: Parameters,
    /// One for each storage buffer of the kernel, in order.
    pub windows: &'a [Window<'a>],
    pub groups: usize,
    /// Its estimated time.
    pub seconds: f64,
}

/// A kernel with independent threads, in as many launches as they need.
pub(crate) struct Sweep<'a> {
    pub shader: &'a Shader,
    /// Each launch adds its first thread, and the end of its threads.
    pub parameters: Parameters,
    pub windows: &'a [Window<'a>],
    pub threads: usize,
    /// Threads in a workgroup.
    pub group: usize,
    /// The estimated time of them all.
    pub seconds: f64,
}

fn chunk_bytes(description: &Description) -> usize {
    if description.kind == Kind::Discrete { DISCRETE_CHUNK_BYTES } else { SHARED_CHUNK_BYTES }
}

impl Device {
    /// Probes the driver's device, and refuses it if it gives a wrong answer.
    pub fn open(driver: Box<dyn Driver>, tuning: Tuning) -> Result<Arc<Self>> {
        let description = driver.description().clone();
        let memory =
            Memory::new(Queue::new(driver, tuning), POOLED_CHUNKS * chunk_bytes(&description))?;
        Ok(Arc::new(Self {
            findings: probe::run(&memory)?,
            memory,
            address: format!("{}:{}", description.api, description.index),
            programs: Mutex::default(),
            has_narrowed: false.into(),
            asked: Default::default(),
        }))
    }

    /// The device as its driver describes it.
    pub fn description(&self) -> &Description {
        self.memory.driver().description()
    }

    /// An error if the device has been lost.
    pub fn health(&self) -> Result<()> {
        self.memory.queue().health()
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        self.memory.queue().tuning()
    }

    /// The time that a launch is sized to take at most.
    pub(crate) fn launch_seconds(&self) -> f64 {
        self.tuning().launch_seconds()
    }

    /// Whether its sums may use subgroups.
    pub(crate) fn has_subgroups(&self) -> bool {
        self.findings.has_subgroups && self.tuning().subgroups > 0
    }

    /// What the probe measured.
    pub fn rates(&self) -> Rates {
        self.findings.rates
    }

    /// The vendor's library of a kind, if it makes one. It warns once if a named one is missing.
    pub fn library(&self, library: Library) -> Option<&LibraryState> {
        let state = self.memory.driver().library(library)?;
        if let Standing::Missing { reason, is_named: true } = &state.standing
            && !self.asked[library as usize].swap(true, Relaxed)
        {
            tracing::warn!(
                "{} is asked for, but Tercet's own kernel runs in its place: {reason}.",
                state.name
            );
        }
        Some(state)
    }

    /// True once, for the first real call that fast mode narrows.
    pub(crate) fn is_first_narrowing(&self, kernel: &str) -> bool {
        kernel != "check" && !self.has_narrowed.swap(true, Relaxed)
    }

    /// The most bytes of temporaries for one chunk of a batch.
    pub(crate) fn chunk_bytes(&self) -> usize {
        chunk_bytes(self.description()).min(self.description().limits.buffer_bytes)
    }

    /// The most bytes in a window, wherever it starts. Kernels count its 32-bit words in an `i32`.
    pub(crate) fn window_bytes(&self) -> usize {
        let limits = self.description().limits;
        limits
            .binding_bytes
            .min(limits.buffer_bytes)
            .min((i32::MAX as usize).saturating_mul(4))
            .saturating_sub(2 * ALIGNMENT)
    }

    /// The most threads in a launch with workgroups of this size.
    pub(crate) fn max_threads(&self, group: usize) -> usize {
        self.description().limits.groups.min(1 << 22) * group
    }

    /// The loop iterations that one thread may take in one launch.
    pub(crate) fn iterations(&self) -> usize {
        self.loop_limit().unwrap_or(ITERATIONS_IN_A_LAUNCH)
    }

    /// The iterations that are safe on a device that silently ends longer loops.
    pub(crate) fn loop_limit(&self) -> Option<usize> {
        self.findings.loop_limit.map(|limit| limit * 3 / 4)
    }

    /// The time that this many floating-point operations should take.
    pub(crate) fn seconds(&self, dtype: DType, flops: f64) -> f64 {
        let rates = self.rates();
        flops
            / (rates.double_flops.filter(|_| dtype.is_double()).unwrap_or(rates.single_flops)
                * ASSUMED_EFFICIENCY)
    }

    /// The refusal for a part of a problem that cannot be split, and is too large.
    pub(crate) fn too_large(&self, kernel: &str, what: &str, bytes: usize) -> Error {
        let message = format!(
            "{kernel}: {what} takes {bytes} bytes, but a kernel on {} can see only {} at once. Use the cpu backend.",
            self.memory.place(),
            self.window_bytes()
        );
        Error::new(ErrorKind::Refused, message)
    }

    /// The time to read or write this many elements.
    pub(crate) fn seconds_to_move(&self, elements: usize) -> f64 {
        self.seconds(DType::F32, elements as f64 * FLOPS_A_MOVE)
    }

    /// The error for a kernel that did not leave its marks.
    pub(crate) fn abandoned(&self, call: &Call<'_>) -> Error {
        let message = format!(
            "{}: {} abandoned a kernel before its end. Use the cpu backend.",
            call.kernel(),
            self.memory.place()
        );
        Error::new(ErrorKind::Device, message)
    }

    /// The statuses that a kernel has left as marks, which count through `outcomes` from that of a solved member.
    pub(crate) fn statuses(
        &self,
        call: &Call<'_>,
        marks: &[u32],
        solved: u32,
        outcomes: &[Status],
    ) -> Result<Statuses> {
        let mut statuses = Statuses::default();
        // This pass is vectorised, and is usually the only one.
        if marks.iter().fold(0, |differences, mark| differences | (mark ^ solved)) != 0 {
            for (member, mark) in marks.iter().enumerate() {
                let outcome = outcomes.get(mark.wrapping_sub(solved) as usize);
                statuses.push(member, *outcome.ok_or_else(|| self.abandoned(call))?);
            }
        }
        Ok(statuses)
    }

    /// The launches of a sweep.
    pub(crate) fn prepare_sweep(&self, sweep: &Sweep<'_>) -> Result<Vec<Replayable>> {
        let &Sweep { shader, windows, threads, group, .. } = sweep;
        let launches = ((sweep.seconds / self.launch_seconds()) as usize).max(1);
        let step = threads.div_ceil(launches).next_multiple_of(group).min(self.max_threads(group));
        let prepare = |first: usize| {
            let count = step.min(threads - first);
            let parameters = sweep.parameters.clone().words([first, first + count]);
            let seconds = sweep.seconds * count as f64 / threads as f64;
            self.prepare(&Launch {
                shader,
                parameters,
                windows,
                groups: count.div_ceil(group),
                seconds,
            })
        };
        (0..threads).step_by(step).map(prepare).collect()
    }

    /// Returns the number of workgroups that it launched.
    pub(crate) fn sweep(&self, call: &Call<'_>, sweep: &Sweep<'_>) -> Result<usize> {
        for launch in self.prepare_sweep(sweep)? {
            self.enqueue(call, &launch, Occasion::Once)?;
        }
        Ok(sweep.threads.div_ceil(sweep.group))
    }

    pub(crate) fn launch(&self, call: &Call<'_>, launch: &Launch<'_>) -> Result<()> {
        if launch.groups == 0 {
            return Ok(());
        }
        self.enqueue(call, &self.prepare(launch)?, Occasion::Once)
    }

    fn prepare(&self, launch: &Launch<'_>) -> Result<Replayable> {
        let program = self.program(launch.shader)?;
        let command = Arc::new(Command::Launch {
            program: program.handle.clone(),
            parameters: launch.parameters.bytes().to_vec(),
            bindings: launch.windows.iter().map(|window| window.binding().into()).collect(),
            groups: launch.groups,
        });
        let is_shared = launch.windows.iter().any(|window| window.is_shared);
        Ok(Replayable(program, Prepared { command, seconds: launch.seconds, is_shared }))
    }

    pub(crate) fn enqueue(
        &self,
        call: &Call<'_>,
        launch: &Replayable,
        occasion: Occasion,
    ) -> Result<()> {
        let Replayable(program, prepared) = launch;
        let occasion = if program.has_run.load(Relaxed) { occasion } else { Occasion::First };
        self.memory.queue().launch(call, prepared, occasion)?;
        program.has_run.store(true, Relaxed);
        Ok(())
    }

    /// Queues a routine of the vendor's, which takes about this long.
    pub(crate) fn vendor(&self, call: &Call<'_>, routine: Routine<'_>, seconds: f64) -> Result<()> {
        self.memory.queue().before_routine(call, seconds)?;
        // A product may have added to its result before it failed.
        let can_repeat = routine.library() != Library::Blas;
        match self.memory.driver().vendor(routine) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && can_repeat => {
                self.memory.empty_pool(call).and_then(|()| self.memory.driver().vendor(routine))
            }
            outcome => outcome,
        }
    }

    /// Compiles outside the lock: two threads may then both compile, but neither blocks the other.
    fn program(&self, shader: &Shader) -> Result<Arc<Program>> {
        let programs = || self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = programs().get(shader) {
            return Ok(program.clone());
        }
        let source = shader.source();
        let handle = self.memory.driver().compile(&source).map_err(|error| {
            if source.trusted { Error::new(ErrorKind::Device, error.to_string()) } else { error }
        })?;
        let program = Arc::new(Program { handle, has_run: false.into() });
        let mut programs = programs();
        if programs.len() >= MAX_PROGRAMS {
            programs.clear();
        }
        programs.insert(shader.clone(), program.clone());
        Ok(program)
    }
}
