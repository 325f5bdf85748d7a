//! Working memory that each thread keeps between calls, so that a hot loop allocates nothing.

use std::any::Any;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use tercet_core::{Pool, Result, host_zeros};

use crate::tuning::{LEAST_SCRATCH_BYTES, MAX_KEPT_BYTES, MAX_KEPT_VECTORS};

thread_local! {
    static SPARE: RefCell<Pool<Box<dyn Any>>> = const { RefCell::new(Pool::new(usize::MAX, MAX_KEPT_VECTORS)) };
}

/// A vector on loan from this thread's store. Its content is left over from earlier uses.
#[expect(
    clippy::box_collection,
    reason = "the box is what the store holds, so a loan allocates nothing"
)]
pub struct Scratch<E: 'static>(Option<Box<Vec<E>>>, usize);

impl<E: Copy + 'static> Scratch<E> {
    /// At least `len` elements, of which any new ones are `filler`.
    #[inline(always)]
    pub fn new(len: usize, filler: E) -> Self {
        let mut vector = take::<Vec<E>>();
        if vector.len() < len {
            grow(&mut vector, len, filler);
        }
        Self(Some(vector), len)
    }

    /// The same for a size that grows with the problem, and so may not fit the host.
    #[inline(always)]
    pub fn large(len: usize, filler: E) -> Result<Self> {
        if len.saturating_mul(size_of::<E>()) > MAX_KEPT_BYTES {
            host_zeros::<u8>(len.saturating_mul(size_of::<E>()))?;
        }
        Ok(Self::new(len, filler))
    }
}

#[cold]
fn grow<E: Copy>(vector: &mut Vec<E>, len: usize, filler: E) {
    vector.reserve(len.max(LEAST_SCRATCH_BYTES / size_of::<E>().max(1)) - vector.len());
    vector.resize(len, filler);
}

/// The spare value of type `W` that was given back last, or a new one.
pub fn take<W: Default + 'static>() -> Box<W> {
    let found = SPARE
        .try_with(|spare| spare.borrow_mut().take(|value, _| value.is::<W>())?.downcast().ok());
    found.ok().flatten().unwrap_or_default()
}

/// Keeps `value` for the next [`take`], unless the thread is ending.
pub fn give_back(value: Box<dyn Any>) {
    let _ = SPARE.try_with(|spare| spare.borrow_mut().keep(value, 0));
}

impl<E> Deref for Scratch<E> {
    type Target = [E];

    #[inline(always)]
    fn deref(&self) -> &[E] {
        self.0.as_ref().map_or(&[], |vector| &vector[..self.1])
    }
}

impl<E> DerefMut for Scratch<E> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [E] {
        self.0.as_mut().map_or(&mut [], |vector| &mut vector[..self.1])
    }
}

impl<E> Drop for Scratch<E> {
    fn drop(&mut self) {
        let kept = self.0.take().filter(|vector| size_of_val(&vector[..]) <= MAX_KEPT_BYTES);
        kept.into_iter().for_each(|vector| give_back(vector));
    }
}
