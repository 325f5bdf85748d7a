//! A loaded kernel, and the arguments of one launch of it.

use std::ffi::c_void;
use std::ptr::{from_mut, null_mut};
use std::sync::Arc;

use tercet_core::Result;
use tercet_gpu::driver::{Handle, Held, MAX_PARAMETER_BYTES};

use super::card::Card;
use super::loading::Opaque;
use super::runtime::{Address, STREAM};

pub struct Program {
    pub card: Arc<Card>,
    pub module: Opaque,
    pub function: Opaque,
    pub group: u32,
    pub buffers: usize,
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: no launch of it is left.
        self.card.release(|call| unsafe { (call.unload_module)(self.module) });
    }
}

/// All that decides what a launch does.
pub struct Launch {
    pub program: Arc<Program>,
    pub groups: u32,
    parameters: Vec<u8>,
    addresses: Vec<Address>,
    /// The 32-bit words in each buffer.
    sizes: Vec<u32>,
}

/// Room for any kernel's parameters, aligned as their widest field may be.
#[repr(align(32))]
struct Parameters([u8; MAX_PARAMETER_BYTES]);

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.program, &other.program)
            && (self.groups, &self.addresses, &self.sizes)
                == (other.groups, &other.addresses, &other.sizes)
            && self.parameters == other.parameters
    }
}

impl Launch {
    pub fn new(
        card: &Card,
        program: &Handle,
        parameters: &[u8],
        bindings: &[Held],
        groups: usize,
    ) -> Result<Self> {
        let fits = |program: &Arc<Program>| {
            program.buffers == bindings.len() && parameters.len() <= MAX_PARAMETER_BYTES
        };
        let Some(program) = program.clone().downcast().ok().filter(fits) else {
            return Err(card.failure("a launch does not fit its kernel"));
        };
        let ranges = bindings.iter().map(Held::binding);
        Ok(Self {
            program,
            groups: groups as u32,
            parameters: parameters.to_vec(),
            addresses: ranges.clone().map(|range| card.address(&range)).collect::<Result<_>>()?,
            sizes: ranges.map(|range| (range.len / 4) as u32).collect(),
        })
    }

    /// Shows `see` the arguments of a `Translation`, as a list of pointers.
    pub fn with_arguments<O>(&self, see: impl FnOnce(*mut *mut c_void) -> O) -> O {
        let mut padded = Parameters([0; MAX_PARAMETER_BYTES]);
        padded.0[..self.parameters.len()].copy_from_slice(&self.parameters);
        let (mut addresses, mut sizes) = (self.addresses.clone(), self.sizes.clone());
        let mut arguments: Vec<*mut c_void> = vec![padded.0.as_mut_ptr().cast()];
        arguments.extend(addresses.iter_mut().map(|address| from_mut(address).cast()));
        arguments.extend(sizes.iter_mut().map(|size| from_mut(size).cast()));
        see(arguments.as_mut_ptr())
    }

    /// The card must be current.
    pub fn start(&self, card: &Card) -> Result<()> {
        let Program { function, group, .. } = *self.program;
        // SAFETY: the arguments are copied, and the kernel keeps to its ranges.
        card.checked(self.with_arguments(|arguments| unsafe {
            (card.runtime.call.launch)(
                function,
                self.groups,
                1,
                1,
                group,
                1,
                1,
                0,
                STREAM,
                arguments,
                null_mut(),
            )
        }))
    }
}
