//! Working memory with one row for each value, and one column for each member.

use crate::pack::Lane;
use crate::scratch::Scratch;

const CACHE_LINE: usize = 64;

/// Rows that start on cache lines. Their content is left over from earlier uses.
pub struct Rows<R: 'static> {
    memory: Scratch<R>,
    start: usize,
    count: usize,
    pitch: usize,
}

impl<R: Lane> Rows<R> {
    pub fn new(count: usize, width: usize) -> Self {
        let line = CACHE_LINE / size_of::<R>();
        // An odd number of lines keeps a column of long rows out of one cache set.
        let pitch = (width.div_ceil(line) | usize::from(width > 16 * line)) * line;
        let memory = Scratch::new(count * pitch + line, R::zero());
        Self { start: memory.as_ptr().align_offset(CACHE_LINE).min(line), memory, count, pitch }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    fn all(&self) -> &[R] {
        &self.memory[self.start..][..self.count * self.pitch]
    }

    #[inline]
    fn all_mut(&mut self) -> &mut [R] {
        &mut self.memory[self.start..][..self.count * self.pitch]
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[R] {
        &self.all()[index * self.pitch..][..self.pitch]
    }

    #[inline]
    pub fn row_mut(&mut self, index: usize) -> &mut [R] {
        let pitch = self.pitch;
        &mut self.all_mut()[index * pitch..][..pitch]
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[R]> {
        self.all().chunks(self.pitch)
    }

    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [R]> {
        let pitch = self.pitch;
        self.all_mut().chunks_mut(pitch)
    }
}
