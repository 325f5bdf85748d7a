//! Working arrays that a hot loop does not allocate again.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tercet_core::{Array, Call, Layout, Result, Scalar, View, ViewMut};

/// A thread keeps this much host memory between calls, in at most `MAX_KEPT` arrays.
const KEPT_BYTES: usize = 128 << 20;
const MAX_KEPT: usize = 32;

/// A host array of this many bytes or more starts on a cache line, since a vector that straddles two costs two loads.
const ALIGNED_BYTES: usize = 4 << 10;
const LINE_BYTES: usize = 64;

thread_local! {
    /// Each array and its bytes, the oldest first. A device has a pool of its own.
    static KEPT: RefCell<Vec<(Box<dyn Any>, usize)>> = const { RefCell::new(Vec::new()) };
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
            let mut kept = kept.borrow_mut();
            let suits = |(array, size): &(Box<dyn Any>, usize)| {
                array.is::<Array<T>>() && (size / 2..=*size).contains(&bytes)
            };
            let place = kept.iter().rposition(suits).filter(|_| call.place().is_none())?;
            kept.remove(place).0.downcast().ok()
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
    pub(crate) fn converted<U: Scalar>(self, call: &Call<'_>) -> Result<Temporary<U>> {
        let mut own = Some(self);
        match (&mut own as &mut dyn Any).downcast_mut().and_then(Option::take) {
            Some(same) => Ok(same),
            None => Temporary::copy_of(call, own.expect("it was not taken").view()),
        }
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
        if bytes <= KEPT_BYTES {
            let _ = KEPT.try_with(|kept| {
                let mut kept = kept.borrow_mut();
                kept.push((array, bytes));
                while kept.len() > MAX_KEPT
                    || kept.iter().map(|entry| entry.1).sum::<usize>() > KEPT_BYTES
                {
                    kept.remove(0);
                }
            });
        }
    }
}

/// The temporaries of a value that is used again and again. It keeps them, whatever their size.
pub(crate) struct Workspace<R: Scalar>(Mutex<Vec<Temporary<R>>>);

/// A [`Temporary`] that returns to its workspace.
pub(crate) struct Lease<'a, R: Scalar>(Option<Temporary<R>>, &'a Workspace<R>);

impl<R: Scalar> Default for Workspace<R> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<R: Scalar> Workspace<R> {
    /// Beyond this many idle arrays it lets the oldest go.
    const MAX_IDLE: usize = 32;

    fn idle(&self) -> MutexGuard<'_, Vec<Temporary<R>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A contiguous array of unspecified content in the backend's memory.
    pub fn lease(&self, call: &Call<'_>, shape: &[usize]) -> Result<Lease<'_, R>> {
        let (layout, mut idle) = (Layout::contiguous(shape)?, self.idle());
        let size = |(place, temporary): (usize, &Temporary<R>)| {
            let whole = temporary.array.as_ref()?.view();
            let is_here = whole.buffer().map(|buffer| buffer.memory()) == call.place();
            let len = whole.shape()[0] - temporary.lead;
            (is_here && (len / 4..=len).contains(&layout.len())).then_some((len, place))
        };
        let mut temporary =
            match idle.iter().enumerate().rev().filter_map(size).min_by_key(|found| found.0) {
                Some((_, place)) => idle.remove(place),
                None => Temporary::new(call, shape)?,
            };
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
    pub fn view(&self) -> View<'_, R> {
        self.0.as_ref().expect("it has not been dropped").view()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, R> {
        self.0.as_mut().expect("it has not been dropped").view_mut()
    }
}

impl<R: Scalar> Drop for Lease<'_, R> {
    fn drop(&mut self) {
        let mut idle = self.1.idle();
        idle.extend(self.0.take());
        if idle.len() > Workspace::<R>::MAX_IDLE {
            idle.remove(0);
        }
    }
}

/// Whether a contract can take the view as it is.
pub(crate) fn is_ready<T: Scalar>(call: &Call<'_>, view: &View<'_, T>) -> bool {
    is_local(call, view) && view.layout().is_contiguous()
}

/// Whether a view lies in the backend's memory.
pub(crate) fn is_local<T: Scalar>(call: &Call<'_>, view: &View<'_, T>) -> bool {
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
