//! Machine code in memory that can be run. That memory is never writable and executable at once.

#![expect(unsafe_code, reason = "generated code is called through its address")]

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{Mmap, MmapMut};

use super::MachineCode;
use crate::layout::Line;

#[cfg(target_arch = "x86_64")]
type Entry = unsafe extern "sysv64" fn(*mut Line) -> u32;
#[cfg(not(target_arch = "x86_64"))]
type Entry = unsafe extern "C" fn(*mut Line) -> u32;

pub struct Executable {
    memory: Mmap,
    entries: Vec<u32>,
}

/// Arm's instruction cache does not follow writes by itself. Returns whether it has been told.
fn announce(code: &[u8]) -> bool {
    #[cfg(all(target_arch = "aarch64", target_vendor = "apple"))]
    {
        unsafe extern "C" {
            fn sys_icache_invalidate(start: *const u8, len: usize);
        }
        // SAFETY: the range is mapped.
        unsafe { sys_icache_invalidate(code.as_ptr(), code.len()) };
    }
    #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
    {
        unsafe extern "C" {
            fn __clear_cache(start: *const u8, end: *const u8);
        }
        // SAFETY: the range is mapped.
        unsafe { __clear_cache(code.as_ptr_range().start, code.as_ptr_range().end) };
    }
    !code.is_empty() && cfg!(any(target_arch = "x86_64", target_os = "macos", target_os = "linux"))
}

impl Executable {
    /// Whether this process may run code that it has written.
    pub fn is_allowed() -> bool {
        /// 0 until it is known, and then 1 plus the answer.
        static KNOWN: AtomicU8 = AtomicU8::new(0);
        if KNOWN.load(Relaxed) == 0 {
            let is_allowed =
                Self::new(MachineCode { bytes: vec![0], entries: Vec::new() }).is_some();
            KNOWN.store(1 + u8::from(is_allowed), Relaxed);
        }
        KNOWN.load(Relaxed) == 2
    }

    /// Returns `None` if the system refuses.
    pub fn new(code: MachineCode) -> Option<Self> {
        let mut memory = MmapMut::map_anon(code.bytes.len()).ok()?;
        memory.copy_from_slice(&code.bytes);
        let memory = memory.make_exec().ok()?;
        announce(&memory).then_some(Self { memory, entries: code.entries })
    }

    /// Runs from an entry, and returns the next.
    ///
    /// # Safety
    ///
    /// The code must be for this processor, and the frame its routine's, as [`Frame::resume`](crate::Frame::resume) asks.
    pub unsafe fn run(&self, frame: &mut [Line], entry: usize) -> usize {
        let start = self.memory[self.entries[entry] as usize..].as_ptr();
        // SAFETY: an entry is a function of this type, and the rest is the caller's word.
        unsafe { std::mem::transmute::<*const u8, Entry>(start)(frame.as_mut_ptr()) as usize }
    }
}
