//! Working arrays that a hot loop does not allocate again.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tercet_core::{Array, Call, Layout, MemoryId, Pool, Result, Scalar, View, ViewMut};

/// A thread keeps this much host memory between calls, in at most `MAX_KEPT` arrays.
const KEPT_BYTES: usize = 128 << 20;
const MAX_KEPT: usize = 32;

/// A host array of this many bytes or more starts on a cache line, since a vector that straddles two costs two loads.
const ALIGNED_BYTES: usize = 4 << 10;
const LINE_BYTES: usize = 64;

thread_local! {
    /// A device has a pool of its own.
    static KEPT: RefCell<Pool<Box<dyn Any>>> = const { RefCell::new(Pool::new(KEPT_BYTES, MAX_KEPT)) };
}

/// A contiguous array of unspecified content in the backend's memory.
pub struct Temporary<T: Scalar> {
    /// On one axis, and perhaps longer than needed. It is there until the drop.
    array: Option<Box<Array<T>>>,
    layout: Layout,
    /// The elements before its first.
    lead: usize,
}

impl<T: Scalar> Temporary<T> {
    /// One of this shape.
    pub fn new(call: &Call<'_>, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        let is_aligned = call.place().is_none() && layout.len() >= ALIGNED_BYTES / size_of::<T>();
        let spare = if is_aligned { LINE_BYTES / size_of::<T>() } else { 0 };
        let len = layout.len().saturating_add(spare);
        let bytes = len.saturating_mul(size_of::<T>());
        let kept = KEPT.try_with(|kept| {
            let suits = |array: &Box<dyn Any>, size: usize| {
                call.place().is_none()
                    && array.is::<Array<T>>()
                    && (size / 2..=size).contains(&bytes)
            };
            kept.borrow_mut().take(suits)?.downcast().ok()
        });
        let array: Box<Array<T>> = match kept.ok().flatten() {
            Some(array) => array,
            None => Box::new(call.allocate(&[len])?),
        };
        let address = if is_aligned { array.as_slice()?.as_ptr().addr() } else { 0 };
        Ok(Self {
            array: Some(array),
            layout,
            lead: address.wrapping_neg() % LINE_BYTES / size_of::<T>(),
        })
    }

    /// A copy of `source`, from wherever it lies.
    pub fn copy_of(call: &Call<'_>, source: View<'_, impl Scalar>) -> Result<Self> {
        let mut copy = Self::new(call, source.shape())?;
        call.transfer(source, copy.view_mut())?;
        Ok(copy)
    }

    /// Itself if it has that type already, and else a rounded copy.
    pub fn converted<U: Scalar>(self, call: &Call<'_>) -> Result<Temporary<U>> {
        let mut own = Some(self);
        match (&mut own as &mut dyn Any).downcast_mut().and_then(Option::take) {
            Some(same) => Ok(same),
            None => Temporary::copy_of(call, own.expect("it was not taken").view()),
        }
    }

    fn place(&self) -> Option<MemoryId> {
        Some(self.array.as_ref()?.view().buffer()?.memory())
    }

    fn capacity(&self) -> usize {
        self.array.as_ref().map_or(0, |array| array.shape()[0] - self.lead)
    }

    /// Borrows it for reading.
    pub fn view(&self) -> View<'_, T> {
        let whole = self.array.as_ref().map(|array| array.view());
        whole
            .and_then(|whole| {
                whole.shifted(self.lead, self.layout.shape(), self.layout.strides()).ok()
            })
            .expect("it holds its layout")
    }

    /// Borrows it for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        let whole = self.array.as_mut().map(|array| array.view_mut());
        whole
            .and_then(|whole| {
                if self.lead == 0 {
                    Some(whole)
                } else {
                    whole.flat(self.lead..self.lead + self.layout.len()).ok()
                }
            })
            .and_then(|own| own.rearranged(self.layout.shape(), self.layout.strides()).ok())
            .expect("it holds its layout")
    }
}

impl<T: Scalar> Drop for Temporary<T> {
    fn drop(&mut self) {
        let Some(array) = self.array.take().filter(|array| array.view().buffer().is_none()) else {
            return;
        };
        let bytes = array.shape()[0] * size_of::<T>();
        let _ = KEPT.try_with(|kept| kept.borrow_mut().keep(array, bytes));
    }
}

/// The temporaries of a value that is used again and again. It keeps them, whatever their size.
pub struct Workspace<R: Scalar>(Mutex<Pool<Temporary<R>>>);

/// A [`Temporary`] that returns to its workspace.
pub struct Lease<'a, R: Scalar>(Option<Temporary<R>>, &'a Workspace<R>);

impl<R: Scalar> Default for Workspace<R> {
    fn default() -> Self {
        Self(Mutex::new(Pool::new(usize::MAX, Self::MAX_IDLE)))
    }
}

impl<R: Scalar> Workspace<R> {
    /// Beyond this many idle arrays it lets the oldest go.
    const MAX_IDLE: usize = 32;

    fn idle(&self) -> MutexGuard<'_, Pool<Temporary<R>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A contiguous array of unspecified content in the backend's memory.
    pub fn lease(&self, call: &Call<'_>, shape: &[usize]) -> Result<Lease<'_, R>> {
        let layout = Layout::contiguous(shape)?;
        let suits = |temporary: &Temporary<R>, bytes: usize| {
            let len = bytes / size_of::<R>();
            (len / 4..=len).contains(&layout.len()) && temporary.place() == call.place()
        };
        let idle = self.idle().take_smallest(suits);
        let mut temporary = idle.map_or_else(|| Temporary::new(call, shape), Ok)?;
        temporary.layout = layout;
        Ok(Lease(Some(temporary), self))
    }

    /// A copy of `source`, from wherever it lies.
    pub fn copy_of(&self, call: &Call<'_>, source: View<'_, R>) -> Result<Lease<'_, R>> {
        let mut copy = self.lease(call, source.shape())?;
        call.transfer(source, copy.view_mut()).map(|()| copy)
    }
}

impl<R: Scalar> Lease<'_, R> {
    /// Borrows it for reading.
    pub fn view(&self) -> View<'_, R> {
        self.0.as_ref().expect("it has not been dropped").view()
    }

    /// Borrows it for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, R> {
        self.0.as_mut().expect("it has not been dropped").view_mut()
    }
}

impl<R: Scalar> Drop for Lease<'_, R> {
    fn drop(&mut self) {
        if let Some(temporary) = self.0.take() {
            let bytes = temporary.capacity() * size_of::<R>();
            self.1.idle().keep(temporary, bytes);
        }
    }
}

/// Whether a contract can take the view as it is.
pub fn is_ready<T: Scalar>(call: &Call<'_>, view: &View<'_, T>) -> bool {
    is_local(call, view) && view.layout().is_contiguous()
}

/// Whether a view lies in the backend's memory.
pub fn is_local<T: Scalar>(call: &Call<'_>, view: &View<'_, T>) -> bool {
    view.buffer().is_some() == call.place().is_some()
}

/// Sets every element of a view, wherever it lies, to zero.
pub fn clear<T: Scalar>(call: &Call<'_>, target: ViewMut<'_, T>) -> Result<()> {
    if target.layout().is_empty() {
        Ok(())
    } else if target.layout().is_contiguous() && is_local(call, &target.view()) {
        call.kernels().fill(call, T::zero(), target)
    } else {
        call.transfer(View::from_slice(&[T::zero()], [])?, target)
    }
}
