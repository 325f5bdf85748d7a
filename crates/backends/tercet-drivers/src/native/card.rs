//! An open card: making it current, its failures, and its memory.

use std::ffi::c_int;
use std::sync::{Arc, OnceLock};

use tercet_core::{Error, ErrorKind, Owner, Result};
use tercet_gpu::driver::Binding;

use super::loading::{Opaque, Status};
use super::runtime::{Address, Functions, Listing, OUT_OF_MEMORY, Runtime, Selector};

pub struct Card {
    pub runtime: Arc<Runtime>,
    /// The backend and the hardware, for messages.
    pub place: String,
    pub architecture: String,
    handle: c_int,
    /// CUDA's primary context, which CuPy, JAX and PyTorch use too.
    context: Opaque,
    /// Why the card can no longer be trusted.
    lost: OnceLock<String>,
}

/// Memory on a card: Tercet's own, or another library's that `owner` keeps alive.
pub struct Allocation {
    card: Arc<Card>,
    pub address: Address,
    bytes: usize,
    owner: Option<Owner>,
}

/// After these a context refuses all work: its end, a memory fault, or any fault in a running kernel.
fn is_fatal(status: Status) -> bool {
    matches!(status.0, 4 | 214 | 700 | 702 | 709..=711 | 714..=719 | 999)
}

impl Card {
    pub fn open(runtime: Arc<Runtime>, listing: &Listing) -> Result<Arc<Self>> {
        let (api, mut context) = (runtime.vendor.api(), Opaque::default());
        if let Selector::Cuda(contexts) = &runtime.selector {
            let status = (contexts.retain)(&mut context, listing.handle);
            runtime.checked(status).map_err(|cause| {
                let message = format!(
                    "{api}: {} would not open ({cause}). Use the cpu backend.",
                    listing.name
                );
                Error::new(ErrorKind::Unavailable, message)
            })?;
        }
        let place = format!("{api} ({})", listing.name);
        Ok(Arc::new(Self {
            runtime,
            place,
            architecture: listing.architecture.clone(),
            handle: listing.handle,
            context,
            lost: OnceLock::new(),
        }))
    }

    pub fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Device, format!("{} failed: {cause}.", self.place))
    }

    pub fn out_of_memory(&self) -> Error {
        let message =
            format!("{} is out of memory. Free some arrays, or keep them on the host.", self.place);
        Error::new(ErrorKind::OutOfMemory, message)
    }

    pub fn health(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |reason| {
            let message = format!(
                "{} was lost ({reason}), and its arrays with it. Start again, or use the cpu backend.",
                self.place
            );
            Err(Error::new(ErrorKind::Device, message))
        })
    }

    pub fn checked(&self, status: Status) -> Result<()> {
        match self.runtime.checked(status) {
            Ok(()) => Ok(()),
            Err(_) if status == OUT_OF_MEMORY => Err(self.out_of_memory()),
            Err(cause) if is_fatal(status) => {
                self.lost.get_or_init(|| cause);
                self.health()
            }
            Err(cause) => Err(self.failure(cause)),
        }
    }

    /// Runs calls with this card current, and then restores the thread's own choice.
    pub fn current<O>(&self, work: impl FnOnce(&Functions) -> Result<O>) -> Result<O> {
        self.health()?;
        match &self.runtime.selector {
            // SAFETY: the context is retained for good, and the push is matched by a pop.
            Selector::Cuda(contexts) => unsafe {
                self.checked((contexts.push)(self.context))?;
                let outcome = work(&self.runtime.call);
                let popped = self.checked((contexts.pop)(&mut Opaque::default()));
                outcome.and_then(|output| popped.map(|()| output))
            },
            Selector::Hip(devices) => {
                let mut before = 0;
                self.checked((devices.current)(&mut before))?;
                self.checked((devices.select)(self.handle))?;
                let outcome = work(&self.runtime.call);
                let restored = self.checked((devices.select)(before));
                outcome.and_then(|output| restored.map(|()| output))
            }
        }
    }

    /// Waits for every stream of the card, other libraries' too, and then releases something.
    pub fn release(&self, release: impl FnOnce(&Functions) -> Status) {
        let _ = self.current(|call| {
            self.checked((call.wait_for_all)())?;
            self.checked(release(call))
        });
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let mut address = 0;
        self.current(|call| self.checked((call.allocate)(&mut address, bytes.max(1))))?;
        Ok(Allocation { card: self.clone(), address, bytes, owner: None })
    }

    pub fn borrow(self: &Arc<Self>, address: Address, bytes: usize, owner: Owner) -> Allocation {
        Allocation { card: self.clone(), address, bytes, owner: Some(owner) }
    }

    /// The address of a range, which must lie in an allocation on this card.
    pub fn address(&self, range: &Binding<'_>) -> Result<Address> {
        let fits = |found: &&Allocation| {
            std::ptr::eq(&*found.card, self) && range.offset + range.len <= found.bytes
        };
        match range.buffer.downcast_ref().filter(fits) {
            Some(allocation) => Ok(allocation.address + range.offset as Address),
            None => Err(self.failure("it was given a range outside its buffers")),
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the address is this allocation's own, and no work is left that could use it.
        let free = |call: &Functions| unsafe { (call.free)(self.address) };
        self.card.release(|call| if self.owner.is_some() { Status(0) } else { free(call) });
    }
}
