//! The `Driver` of a card.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use tercet_core::{Owner, Result};
use tercet_gpu::Driver;
use tercet_gpu::driver::{
    Binding, Description, Handle, Library, LibraryState, MAX_PARAMETER_BYTES, Routine, Source,
};

use super::card::{Allocation, Card};
use super::compiler::Compiler;
use super::libraries::Libraries;
use super::loading::Opaque;
use super::runtime::STREAM;
use super::transfer::Staging;
use crate::store::Store;
use crate::translate::{ENTRY, translate};

pub struct NativeDriver {
    pub card: Arc<Card>,
    pub description: Description,
    pub compiler: Arc<Compiler>,
    /// What the compiler compiles for.
    pub target: String,
    pub store: Store,
    pub staging: Mutex<Staging>,
    pub libraries: Libraries,
}

struct Program {
    card: Arc<Card>,
    module: Opaque,
    function: Opaque,
    group: u32,
    buffers: usize,
}

/// Room for any kernel's parameters, aligned as their widest field may be.
#[repr(align(32))]
struct Parameters([u8; MAX_PARAMETER_BYTES]);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: no launch of it is left.
        self.card.release(|call| unsafe { (call.unload_module)(self.module) });
    }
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
        Ok(Box::new(self.card.allocate(bytes)?))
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
            Ok(Box::new(program) as Handle)
        })
    }

    fn launch(
        &self,
        program: &Handle,
        parameters: &[u8],
        bindings: &[Binding<'_>],
        groups: usize,
    ) -> Result<()> {
        let card = &self.card;
        let fits = |program: &&Program| {
            program.buffers == bindings.len() && parameters.len() <= MAX_PARAMETER_BYTES
        };
        let Some(program) = program.downcast_ref().filter(fits) else {
            return Err(card.failure("a launch does not fit its kernel"));
        };
        if groups == 0 {
            return Ok(());
        }
        let mut padded = Parameters([0; MAX_PARAMETER_BYTES]);
        padded.0[..parameters.len()].copy_from_slice(parameters);
        let mut addresses =
            bindings.iter().map(|range| card.address(range)).collect::<Result<Vec<_>>>()?;
        let mut sizes: Vec<_> = bindings.iter().map(|range| range.len as u32).collect();
        let mut arguments: Vec<*mut c_void> = vec![padded.0.as_mut_ptr().cast()];
        arguments.extend(addresses.iter_mut().map(|address| std::ptr::from_mut(address).cast()));
        arguments.extend(sizes.iter_mut().map(|size| std::ptr::from_mut(size).cast()));
        let (function, groups, group) = (program.function, groups as u32, program.group);
        card.current(|call| {
            // SAFETY: these are the arguments of a `Translation`, and are copied. The kernel keeps to its ranges.
            card.checked(unsafe {
                (call.launch)(
                    function,
                    groups,
                    1,
                    1,
                    group,
                    1,
                    1,
                    0,
                    STREAM,
                    arguments.as_mut_ptr(),
                    std::ptr::null_mut(),
                )
            })
        })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the default stream always exists.
        self.card.current(|call| self.card.checked(unsafe { (call.wait_for_stream)(STREAM) }))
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
        Some(Box::new(self.card.borrow(address, bytes, owner)))
    }
}
