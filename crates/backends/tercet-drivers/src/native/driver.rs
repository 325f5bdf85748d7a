//! The `Driver` of a card.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tercet_core::{Owner, Result};
use tercet_gpu::Driver;
use tercet_gpu::driver::{
    Binding, Command, Description, Handle, Library, LibraryState, Poll, Routine, Source,
};

use super::card::{Allocation, Card};
use super::compiler::Compiler;
use super::graph::{Graphs, LEAST_LAUNCHES};
use super::launch::{Launch, Program};
use super::libraries::Libraries;
use super::loading::Opaque;
use super::runtime::{EVENT_WITHOUT_TIMING, NOT_READY, STREAM};
use super::transfer::Staging;
use crate::store::Store;
use crate::translate::{ENTRY, translate};

/// A long wait asks the card this often.
const GLANCE: Duration = Duration::from_micros(100);

pub struct NativeDriver {
    pub card: Arc<Card>,
    pub description: Description,
    pub compiler: Arc<Compiler>,
    /// What the compiler compiles for.
    pub target: String,
    pub store: Store,
    pub staging: Mutex<Staging>,
    pub graphs: Mutex<Graphs>,
    pub libraries: Libraries,
}

impl NativeDriver {
    fn transfer(&self, work: impl FnOnce(&mut Staging) -> Result<()>) -> Result<()> {
        let mut staging = self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        self.card.current(|_| work(&mut staging))
    }
}

impl Driver for NativeDriver {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        Ok(Arc::new(self.card.allocate(bytes)?))
    }

    fn upload(&self, source: &[u8], target: &Handle, offset: usize) -> Result<()> {
        let target = self.card.address(&Binding { buffer: target, offset, len: source.len() })?;
        self.transfer(|staging| staging.upload(&self.card, source, target))
    }

    fn download(&self, source: &Handle, offset: usize, target: &mut [u8]) -> Result<()> {
        let source = self.card.address(&Binding { buffer: source, offset, len: target.len() })?;
        self.transfer(|staging| staging.download(&self.card, source, target))
    }

    fn compile(&self, source: &Source) -> Result<Handle> {
        let (card, kernel) = (&self.card, translate(source)?);
        let code = self.compiler.compile(&kernel.text, &self.target, &self.store);
        let code =
            code.map_err(|log| card.failure(format!("in the kernel {}, {log}", source.name)))?;
        card.current(|call| {
            let (mut module, function) = (Opaque::default(), Opaque::default());
            // SAFETY: the code is the compiler's, whole, and is copied.
            card.checked(unsafe { (call.load_module)(&mut module, code.as_ptr()) })?;
            let mut program = Program {
                card: card.clone(),
                module,
                function,
                group: kernel.group,
                buffers: kernel.buffers,
            };
            // SAFETY: it writes one handle.
            card.checked(unsafe {
                (call.function)(&mut program.function, module, ENTRY.as_ptr())
            })?;
            Ok(Arc::new(program) as Handle)
        })
    }

    fn submit(&self, commands: &[Arc<Command>], recurring: Range<usize>) -> Result<()> {
        let (card, mut graph) = (&self.card, Vec::new());
        card.current(|_| {
            commands.iter().enumerate().try_for_each(|(index, command)| match &**command {
                Command::Launch { program, parameters, bindings, groups } => {
                    let launch = Launch::new(card, program, parameters, bindings, *groups)?;
                    if recurring.len() < LEAST_LAUNCHES || !recurring.contains(&index) {
                        return launch.start(card);
                    }
                    graph.push(launch);
                    if graph.len() < recurring.len() {
                        return Ok(());
                    }
                    let mut graphs = self.graphs.lock().unwrap_or_else(PoisonError::into_inner);
                    graphs.start(card, std::mem::take(&mut graph))
                }
                Command::Write { bytes, target } => {
                    self.upload(bytes, target.binding().buffer, target.binding().offset)
                }
            })
        })
    }

    fn wait(&self, poll: Option<Poll<'_>>) -> Result<()> {
        let (card, mut event) = (&self.card, Opaque::default());
        let Some(poll) = poll else {
            // SAFETY: the default stream always exists.
            return card.current(|call| card.checked(unsafe { (call.wait_for_stream)(STREAM) }));
        };
        card.current(|call| card.checked((call.new_event)(&mut event, EVENT_WITHOUT_TIMING)))?;
        let is_done = || {
            // SAFETY: the event is this card's.
            card.current(|call| match unsafe { (call.query_event)(event) } {
                NOT_READY => Ok(false),
                status => card.checked(status).map(|()| true),
            })
        };
        let watch = || {
            // SAFETY: the event is this card's.
            card.current(|call| card.checked(unsafe { (call.record_event)(event, STREAM) }))?;
            while !is_done()? {
                poll()?;
                std::thread::sleep(GLANCE);
            }
            Ok(())
        };
        let outcome = watch();
        // SAFETY: the event is not used again, and the driver frees it once it has passed.
        outcome.and(card.current(|call| card.checked(unsafe { (call.destroy_event)(event) })))
    }

    fn health(&self) -> Result<()> {
        self.card.health()
    }

    fn library(&self, library: Library) -> Option<&LibraryState> {
        self.libraries.state(library)
    }

    fn vendor(&self, routine: Routine<'_>) -> Result<()> {
        self.card.current(|_| self.libraries.run(routine))
    }

    fn address(&self, buffer: &Handle) -> Option<u64> {
        buffer.downcast_ref::<Allocation>().map(|allocation| allocation.address)
    }

    unsafe fn borrow(&self, address: u64, bytes: usize, owner: Owner) -> Option<Handle> {
        Some(Arc::new(self.card.borrow(address, bytes, owner)))
    }

    unsafe fn order(&self, [first, then]: [usize; 2]) -> Option<Result<()>> {
        let (card, mut event) = (&self.card, Opaque::default());
        Some(card.current(|call| {
            card.checked((call.new_event)(&mut event, EVENT_WITHOUT_TIMING))?;
            // SAFETY: the streams are this card's by the caller's word, and the driver frees the event once it has passed.
            unsafe {
                let ordered = card
                    .checked((call.record_event)(event, first))
                    .and_then(|()| card.checked((call.hold_stream)(then, event, 0)));
                ordered.and(card.checked((call.destroy_event)(event)))
            }
        }))
    }
}
