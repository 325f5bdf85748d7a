//! Whether two arrays share memory.

use std::ops::Range;
use std::sync::Arc;

use super::Array;
use super::memory::Memory;

fn meet(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

impl Array {
    /// The addresses of a buffer that other libraries can reach. Two such buffers may be one memory.
    fn shared_addresses(&self) -> Option<Range<usize>> {
        self.buffer()?.addresses().map(|addresses| addresses.start as usize..addresses.end as usize)
    }

    /// The address of its memory, which for other buffers is 0.
    #[inline]
    fn origin(&self) -> usize {
        match &*self.memory {
            Memory::Host(host) => host.start().addr(),
            Memory::Device(_) => self.shared_addresses().map_or(0, |all| all.start),
        }
    }

    fn stored_size(&self) -> usize {
        if self.buffer().is_some() { self.element.carrier().size() } else { self.element.size() }
    }

    #[inline]
    fn addresses(&self) -> Range<usize> {
        let (span, origin, size) = (self.span(), self.origin(), self.stored_size());
        origin + span.start * size..origin + span.end * size
    }

    /// Whether one call must not read one of the two and write the other.
    ///
    /// On the host that is so if their spans meet. A GPU cannot read and write even distant parts of one buffer.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self.buffer(), other.buffer()) {
            (None, None) => !meet(&self.addresses(), &other.addresses()).is_empty(),
            (Some(_), Some(_)) => match (self.shared_addresses(), other.shared_addresses()) {
                (Some(own), Some(others)) => !meet(&own, &others).is_empty(),
                _ => Arc::ptr_eq(&self.memory, &other.memory),
            },
            _ => false,
        }
    }

    /// Whether the two are the same elements in the same order.
    pub fn is_same_view(&self, other: &Self) -> bool {
        self.addresses() == other.addresses()
            && self.element == other.element
            && self.shape().iter().eq(other.shape())
            && self.layout.strides().iter().eq(other.layout.strides())
            && self.overlaps(other)
    }

    /// Whether the two have a byte in common, which is a finer test than [`overlaps`](Self::overlaps).
    pub fn shares_elements(&self, other: &Self) -> bool {
        let both = meet(&self.addresses(), &other.addresses());
        if both.is_empty() || !self.overlaps(other) {
            return false;
        }
        let mut taken = vec![0_u64; both.len().div_ceil(64)];
        self.bytes_within(&both).for_each(|byte| taken[byte / 64] |= 1 << (byte % 64));
        other.bytes_within(&both).any(|byte| taken[byte / 64] >> (byte % 64) & 1 == 1)
    }

    /// Its bytes in a range of addresses, counted from the start of that.
    fn bytes_within(&self, range: &Range<usize>) -> impl Iterator<Item = usize> {
        let origin = self.origin();
        let size = self.stored_size();
        let starts = self
            .layout
            .runs(0..self.size())
            .flat_map(|run| run.positions())
            .map(move |position| origin + position * size);
        starts
            .flat_map(move |start| meet(&(start..start + size), range))
            .map(|address| address - range.start)
    }
}
