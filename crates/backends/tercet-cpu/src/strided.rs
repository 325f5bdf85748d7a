//! Arrays that are read and written a vector at a time, in place, by several threads at once.
//!
//! Threads that share the columns of a row-major array cannot each hold a slice. These types only
//! copy numbers in and out, with checked bounds, so no reference to an element outlives an access.

#![expect(unsafe_code, reason = "interleaved parts of one slice have no safe form")]

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use crate::pack::{Lane, Vector, constant};

/// Numbers to read, which a [`Target`] may also write.
#[derive(Clone, Copy)]
pub struct Source<'a, R> {
    start: *const R,
    len: usize,
    life: PhantomData<&'a [R]>,
}

/// Numbers to write. Its copies stay on one thread, unless they are [`Shared`].
#[derive(Clone, Copy)]
pub struct Target<'a, R> {
    start: *mut R,
    len: usize,
    life: PhantomData<&'a mut [R]>,
}

/// A source and a target for several threads.
pub struct Shared<'a, R>(Source<'a, R>, Target<'a, R>);

// SAFETY: `Shared::new` leaves it to its caller to keep the threads apart.
unsafe impl<R: Send + Sync> Sync for Shared<'_, R> {}

impl<'a, R: Lane> Shared<'a, R> {
    /// # Safety
    ///
    /// While one thread writes an element, no other may read or write it.
    pub unsafe fn new(source: Option<&'a [R]>, target: &'a mut [R]) -> Self {
        let (source, target) = ends(source, target);
        Self(source, target)
    }

    pub fn ends(&self) -> (Source<'a, R>, Target<'a, R>) {
        (self.0, self.1)
    }
}

/// Both ends of a pass, which is in place if there is no source.
pub fn ends<'a, R: Lane>(
    source: Option<&'a [R]>,
    target: &'a mut [R],
) -> (Source<'a, R>, Target<'a, R>) {
    let target = Target::new(target);
    let own = Source { start: target.start, len: target.len, life: PhantomData };
    (source.map_or(own, Source::new), target)
}

impl<'a, R: Lane> Source<'a, R> {
    #[inline(always)]
    pub fn new(data: &'a [R]) -> Self {
        Self { start: data.as_ptr(), len: data.len(), life: PhantomData }
    }

    #[inline(always)]
    pub fn get(self, at: usize) -> R {
        assert!(at < self.len);
        // SAFETY: the element is in the slice, and nobody is writing it.
        unsafe { self.start.add(at).read() }
    }

    #[inline(always)]
    pub fn load<S: Simd>(self, simd: S, at: usize) -> Vector<S, R> {
        let lanes = Vector::<S, R>::LEN;
        assert!(at < self.len.saturating_sub(lanes - 1));
        // SAFETY: the elements are in the slice, and nobody writes them before they are copied.
        Vector::<S, R>::from_slice(simd, unsafe {
            std::slice::from_raw_parts(self.start.add(at), lanes)
        })
    }

    /// Fills `vectors` from places `pitch` apart, with one check of the bounds.
    #[inline(always)]
    pub fn load_spaced<S: Simd>(
        self,
        simd: S,
        at: usize,
        pitch: usize,
        vectors: &mut [Vector<S, R>],
    ) {
        let lanes = Vector::<S, R>::LEN;
        assert!(
            at.saturating_add(pitch.saturating_mul(vectors.len() - 1))
                < self.len.saturating_sub(lanes - 1)
        );
        for (index, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: the last vector is in the slice, and so are the others. Nobody writes them before they are copied.
            let numbers =
                unsafe { std::slice::from_raw_parts(self.start.add(at + index * pitch), lanes) };
            *vector = Vector::<S, R>::from_slice(simd, numbers);
        }
    }

    /// Up to a vector of numbers, and then zeros.
    #[inline(always)]
    pub fn load_some<S: Simd>(self, simd: S, at: usize, count: usize) -> Vector<S, R> {
        let lanes = Vector::<S, R>::LEN;
        if count >= lanes {
            return self.load(simd, at);
        }
        let mut vector = constant::<S, R>(simd, 0.0);
        for lane in 0..lanes {
            if lane < count {
                vector[lane] = self.get(at + lane);
            }
        }
        vector
    }

    /// Asks for these numbers ahead of their use. They need not exist.
    #[inline(always)]
    pub fn prefetch(self, at: usize, count: usize) {
        tercet_core::prefetch::<false>(self.start.wrapping_add(at), count);
    }
}

impl<'a, R: Lane> Target<'a, R> {
    #[inline(always)]
    pub fn new(data: &'a mut [R]) -> Self {
        Self { start: data.as_mut_ptr(), len: data.len(), life: PhantomData }
    }

    #[inline(always)]
    pub fn set(self, at: usize, value: R) {
        assert!(at < self.len);
        // SAFETY: the element is in the slice, and nobody else is using it.
        unsafe { self.start.add(at).write(value) }
    }

    #[inline(always)]
    pub fn store<S: Simd>(self, at: usize, vector: Vector<S, R>) {
        let lanes = Vector::<S, R>::LEN;
        assert!(at < self.len.saturating_sub(lanes - 1));
        // SAFETY: the elements are in the slice, and nobody else is using them.
        vector.store_slice(unsafe { std::slice::from_raw_parts_mut(self.start.add(at), lanes) });
    }

    /// Writes `vectors` to places `pitch` apart, with one check of the bounds.
    #[inline(always)]
    pub fn store_spaced<S: Simd>(self, at: usize, pitch: usize, vectors: &[Vector<S, R>]) {
        let lanes = Vector::<S, R>::LEN;
        assert!(
            at.saturating_add(pitch.saturating_mul(vectors.len() - 1))
                < self.len.saturating_sub(lanes - 1)
        );
        for (index, vector) in vectors.iter().enumerate() {
            // SAFETY: the last vector is in the slice, and so are the others. Nobody else is using them.
            vector.store_slice(unsafe {
                std::slice::from_raw_parts_mut(self.start.add(at + index * pitch), lanes)
            });
        }
    }

    /// The first `count` lanes, or all.
    #[inline(always)]
    pub fn store_some<S: Simd>(self, at: usize, count: usize, vector: Vector<S, R>) {
        let lanes = Vector::<S, R>::LEN;
        if count >= lanes {
            return self.store::<S>(at, vector);
        }
        for lane in 0..lanes {
            if lane < count {
                self.set(at + lane, vector[lane]);
            }
        }
    }

    #[inline(always)]
    pub fn prefetch(self, at: usize, count: usize) {
        tercet_core::prefetch::<false>(self.start.wrapping_add(at).cast_const(), count);
    }
}
