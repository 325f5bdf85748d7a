//! The memory that an array and its views share.

#![expect(
    unsafe_code,
    reason = "a language's arrays are shared and mutable, and come as addresses"
)]

use std::alloc;
use std::ops::Range;

use tercet::{Error, ErrorKind};
use tercet_core::{DeviceBuffer, Owner, prefer_huge_pages};

/// An array starts on a cache line, which vectors want and JAX needs in order to share it.
const LINE: usize = 64;

pub enum Memory {
    Host(Host),
    Device(Box<dyn DeviceBuffer>),
}

pub struct Host {
    start: *mut u8,
    keeper: Keeper,
}

enum Keeper {
    Allocation(*mut u8, alloc::Layout),
    Owner(#[expect(dead_code, reason = "it is only kept alive")] Owner),
}

// SAFETY: the bytes are plain numbers. As in NumPy, the caller must not write an array that another thread uses.
unsafe impl Send for Host {}
// SAFETY: as above.
unsafe impl Sync for Host {}

impl Host {
    /// Fresh memory, which is zero or is to be written before it is read.
    pub fn allocate(bytes: usize, is_zeroed: bool) -> tercet::Result<Self> {
        // The line is found by hand, since the allocator clears a block that it has to align, page by page.
        let layout = alloc::Layout::from_size_align(bytes.saturating_add(LINE), 1).ok();
        // SAFETY: the size is not 0.
        let block = layout.map(|layout| unsafe {
            if is_zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) }
        });
        let Some((block, layout)) = block.filter(|block| !block.is_null()).zip(layout) else {
            let gibibytes = bytes as f64 / f64::from(1 << 30);
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("the host cannot allocate {gibibytes:.1} GiB."),
            ));
        };
        let start = block.wrapping_add(block.addr().wrapping_neg() % LINE);
        prefer_huge_pages(start, bytes);
        Ok(Self { start, keeper: Keeper::Allocation(block, layout) })
    }

    /// Another's memory, which stays in place while `owner` lives.
    pub fn borrowed(start: *mut u8, owner: Owner) -> Self {
        Self { start, keeper: Keeper::Owner(owner) }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// # Safety
    /// The bytes must lie in this memory, be aligned for `E`, and not be written while the slice lives.
    pub unsafe fn slice<E>(&self, bytes: Range<usize>) -> &[E] {
        if bytes.is_empty() {
            return &[];
        }
        // SAFETY: by the caller's word.
        unsafe {
            std::slice::from_raw_parts(
                self.start.add(bytes.start).cast(),
                bytes.len() / size_of::<E>(),
            )
        }
    }

    /// # Safety
    /// Likewise, and they must not be read either.
    #[expect(clippy::mut_from_ref, reason = "views share this memory")]
    pub unsafe fn slice_mut<E>(&self, bytes: Range<usize>) -> &mut [E] {
        if bytes.is_empty() {
            return &mut [];
        }
        // SAFETY: by the caller's word.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.start.add(bytes.start).cast(),
                bytes.len() / size_of::<E>(),
            )
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Keeper::Allocation(block, layout) = self.keeper {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(block, layout) };
        }
    }
}
