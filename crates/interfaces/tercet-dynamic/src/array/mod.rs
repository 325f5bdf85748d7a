//! Arrays of any element type, which share their memory with their views.

#![expect(
    unsafe_code,
    reason = "a language's arrays are shared and mutable, and come as addresses"
)]

mod aliases;
mod memory;
mod slicing;
mod views;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use memory::{Host, Memory};
pub use slicing::Index;
use tercet::{DType, Scalar, View, ViewMut};
use tercet_core::{DeviceBuffer, ElementType, Elements, ElementsMut, Layout, Owner};

use crate::devices::Place;
use crate::error::{Result, refuse};
use crate::shape::Tuple;

/// As many as NumPy allows.
const MAX_AXES: usize = 64;

/// A strided array. Its clones and views share its elements.
///
/// A resident array has a home, where calls on it run and leave their results. One without a home is the
/// caller's own, in host memory: it can go to any backend, and its results come back.
///
/// Whoever writes an array must see to it that no operand of the same call [overlaps](Self::overlaps) it.
/// [`Outputs`](crate::Outputs) does that.
#[derive(Clone)]
pub struct Array {
    memory: Arc<Memory>,
    element: ElementType,
    layout: Layout,
    home: Option<Place>,
    is_writeable: bool,
}

fn check_axes(shape: &[usize]) -> Result<()> {
    if shape.len() > MAX_AXES {
        refuse!(Value, "an array can have up to {MAX_AXES} axes, not {}.", shape.len());
    }
    Ok(())
}

/// The layout of the two usual orders, by rows or by columns, which need none of the checks of any other.
#[inline]
fn packed(shape: &[usize], strides: &[isize]) -> Option<Layout> {
    let layout = match (shape, strides) {
        (&[rows, columns], &[1, _]) if rows > 1 && columns > 1 => {
            Layout::contiguous(&[columns, rows]).ok()?.swap_axes(0, 1).ok()?
        }
        _ => Layout::contiguous(shape).ok()?,
    };
    layout.strides().iter().eq(strides).then_some(layout)
}

impl Array {
    /// A contiguous array in fresh host memory, which is zero or is to be written before it is read.
    pub fn on_host(
        element: ElementType,
        shape: &[usize],
        is_zeroed: bool,
        home: Option<Place>,
    ) -> Result<Self> {
        check_axes(shape)?;
        let layout = Layout::contiguous(shape)?;
        let memory =
            Memory::Host(Host::allocate(layout.len().saturating_mul(element.size()), is_zeroed)?);
        Ok(Self { memory: Arc::new(memory), element, layout, home, is_writeable: true })
    }

    /// Elements of a device's buffer, which holds the layout.
    pub fn on_device(
        buffer: Box<dyn DeviceBuffer>,
        element: ElementType,
        layout: Layout,
        home: Place,
    ) -> Result<Self> {
        check_axes(layout.shape())?;
        let is_writeable = layout.is_one_to_one();
        Ok(Self {
            memory: Arc::new(Memory::Device(buffer)),
            element,
            layout,
            home: Some(home),
            is_writeable,
        })
    }

    /// The caller's own array, whose first element is at `first`. The strides count elements.
    ///
    /// # Safety
    /// Every element must be aligned, lie in one allocation, and stay there while `owner` lives.
    pub unsafe fn borrow(
        first: *mut u8,
        element: ElementType,
        shape: &[usize],
        strides: &[isize],
        owner: Owner,
    ) -> Result<Self> {
        let (layout, is_writeable) = match packed(shape, strides) {
            Some(layout) => (layout, true),
            None => {
                let behind = shape.iter().zip(strides).map(|(&extent, &stride)| {
                    extent.saturating_sub(1) * stride.min(0).unsigned_abs()
                });
                let layout = Layout::strided(shape, strides, behind.sum(), usize::MAX)?;
                let is_distinct = layout.is_one_to_one();
                (layout, is_distinct)
            }
        };
        let memory = Memory::Host(Host::borrowed(
            first.wrapping_sub(layout.offset() * element.size()),
            owner,
        ));
        Ok(Self { memory: Arc::new(memory), element, is_writeable, layout, home: None })
    }

    /// Takes over the result of a typed call. One in a device's memory needs that device as its home.
    pub fn adopt<T: Scalar>(array: tercet::Array<T>, home: Option<Place>) -> Result<Self> {
        let layout = array.view().layout().clone();
        let memory = if array.view().buffer().is_some() && home.is_some() {
            Memory::Device(array.into_buffer().expect("it is on a device"))
        } else {
            let mut values = array.into_vec()?;
            Memory::Host(Host::borrowed(values.as_mut_ptr().cast(), Box::new(values)))
        };
        Ok(Self {
            memory: Arc::new(memory),
            element: T::DTYPE.into(),
            layout,
            home,
            is_writeable: true,
        })
    }

    /// The same host memory as an array with another home, or as the caller's own.
    #[must_use]
    pub fn at_home(self, home: Option<Place>) -> Self {
        assert!(self.buffer().is_none() && home.as_ref().is_none_or(Place::is_host));
        Self { home, ..self }
    }

    /// The same elements, which cannot be written through the result.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { is_writeable: false, ..self }
    }

    /// The type of the elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The same, if it is one of the four types that kernels compute in.
    pub fn dtype(&self) -> Result<DType> {
        match self.element.dtype() {
            Some(dtype) => Ok(dtype),
            None => refuse!(
                Type,
                "dtype must be float32, float64, complex64 or complex128, not {}.",
                self.element
            ),
        }
    }

    /// Where each element lies in the memory.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.layout.len()
    }

    /// Where it resides, unless it is the caller's own.
    pub fn home(&self) -> Option<&Place> {
        self.home.as_ref()
    }

    /// Whether it can be written.
    pub fn is_writeable(&self) -> bool {
        self.is_writeable
    }

    /// The buffer behind it, unless it is in host memory.
    pub fn buffer(&self) -> Option<&dyn DeviceBuffer> {
        match &*self.memory {
            Memory::Host(_) => None,
            Memory::Device(buffer) => Some(&**buffer),
        }
    }

    /// The address of its first element, if it is in host memory.
    pub fn address(&self) -> Option<*mut u8> {
        match &*self.memory {
            Memory::Host(host) => {
                Some(host.start().wrapping_add(self.layout.offset() * self.element.size()))
            }
            Memory::Device(_) => None,
        }
    }

    /// Whether dropping it frees memory that other libraries can reach, which may wait for their work.
    pub fn waits_when_dropped(&self) -> bool {
        Arc::strong_count(&self.memory) == 1
            && self.buffer().is_some_and(|buffer| buffer.addresses().is_some())
    }

    /// [`Layout::span`] in one pass. A small call needs it for each pair of its arrays, and this layout cannot overflow.
    #[inline]
    fn span(&self) -> Range<usize> {
        let mut span = self.layout.offset()..self.layout.offset() + 1;
        for (&extent, &stride) in self.shape().iter().zip(self.layout.strides()) {
            let Some(steps) = extent.checked_sub(1) else { return 0..0 };
            let end = if stride < 0 { &mut span.start } else { &mut span.end };
            *end = end.wrapping_add_signed((steps as isize).wrapping_mul(stride));
        }
        span
    }

    /// The bytes that it spans, and its layout within them.
    #[inline]
    fn extent(&self) -> Result<(Range<usize>, Layout)> {
        let span = self.span();
        let size = self.element.size();
        let layout = match span.start {
            0 => self.layout.clone(),
            start => Layout::strided(
                self.shape(),
                self.layout.strides(),
                self.layout.offset() - start,
                span.len(),
            )?,
        };
        Ok((span.start * size..span.end * size, layout))
    }

    fn check_writeable(&self) -> Result<()> {
        if !self.is_writeable {
            refuse!(Value, "the destination is read-only.");
        }
        Ok(())
    }

    /// Refuses it as the destination that a caller names for a result.
    pub fn check_destination(
        &self,
        kernel: &str,
        element: ElementType,
        shape: &[usize],
    ) -> Result<()> {
        if self.element != element {
            refuse!(Type, "{kernel}: out must be {element}, not {}.", self.element);
        } else if self.shape() != shape {
            refuse!(
                Value,
                "{kernel}: out must have shape {}, not {}.",
                Tuple(shape),
                Tuple(self.shape())
            );
        } else if !self.is_writeable {
            refuse!(Value, "{kernel}: out is read-only.");
        }
        Ok(())
    }

    fn check_type<T: Scalar>(&self) -> Result<()> {
        if self.element != T::DTYPE.into() {
            refuse!(
                Type,
                "an array is {}, but must be {} like the others.",
                self.element,
                T::DTYPE
            );
        }
        Ok(())
    }

    /// Borrows it for a typed call.
    pub fn view<T: Scalar>(&self) -> Result<View<'_, T>> {
        self.check_type::<T>()?;
        Ok(self.elements()?.typed())
    }

    /// Borrows it as the output of a typed call.
    pub fn view_mut<T: Scalar>(&mut self) -> Result<ViewMut<'_, T>> {
        self.check_type::<T>()?;
        Ok(self.elements_mut()?.typed())
    }

    /// Borrows it for an exact operation.
    pub fn elements(&self) -> Result<Elements<'_>> {
        Ok(match &*self.memory {
            Memory::Device(buffer) => {
                Elements::on_device(self.element, self.layout.clone(), &**buffer)
            }
            Memory::Host(host) => {
                let (bytes, layout) = self.extent()?;
                // SAFETY: every layout is derived from one inside the memory, and writers keep clear of operands.
                Elements::on_host(self.element, layout, unsafe { host.slice(bytes) })
            }
        })
    }

    /// Borrows it as the output of an exact operation.
    pub fn elements_mut(&mut self) -> Result<ElementsMut<'_>> {
        self.check_writeable()?;
        Ok(match &*self.memory {
            Memory::Device(buffer) => {
                ElementsMut::on_device(self.element, self.layout.clone(), &**buffer)
            }
            Memory::Host(host) => {
                let (bytes, layout) = self.extent()?;
                // SAFETY: as above.
                ElementsMut::on_host(self.element, layout, unsafe { host.slice_mut(bytes) })
            }
        })
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {:?} on {}",
            self.element,
            self.shape(),
            self.home().map_or("the host", Place::address)
        )
    }
}
