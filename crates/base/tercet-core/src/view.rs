//! Borrowed arrays, over a host slice or a device buffer.

use std::fmt;
use std::ops::Range;

use crate::{ComplexScalar, DType, DeviceBuffer, Error, Layout, Real, Result, Scalar};

/// The whole memory behind a view: a host slice `H`, or a device buffer.
#[derive(Clone, Copy)]
pub(crate) enum Memory<'a, H> {
    Host(H),
    Device(&'a dyn DeviceBuffer),
}

/// A borrowed array with a shape and strides, in host or device memory.
///
/// ```
/// # use tercet_core::View;
/// let data = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let matrix = View::from_slice(&data, [2, 3])?;
/// assert_eq!(matrix.slice(0, 1..2, 1)?.as_slice()?, [4.0, 5.0, 6.0]);
/// # Ok::<(), tercet_core::Error>(())
/// ```
#[derive(Clone)]
pub struct View<'a, T> {
    pub(crate) memory: Memory<'a, &'a [T]>,
    pub(crate) layout: Layout,
}

/// A [`View`] that can be written to. No two of its elements share memory.
pub struct ViewMut<'a, T> {
    pub(crate) memory: Memory<'a, &'a mut [T]>,
    pub(crate) layout: Layout,
}

/// A view of any of the four types.
#[expect(missing_docs, reason = "the variants are those of `DType`")]
pub enum AnyView<'a> {
    F32(View<'a, f32>),
    F64(View<'a, f64>),
    Complex32(View<'a, crate::Complex32>),
    Complex64(View<'a, crate::Complex64>),
}

impl<'a> AnyView<'a> {
    /// The view, with its type as a value.
    pub fn of<T: Scalar>(view: View<'a, T>) -> Self {
        match T::DTYPE {
            DType::F32 => Self::F32(view.cast()),
            DType::F64 => Self::F64(view.cast()),
            DType::Complex32 => Self::Complex32(view.cast()),
            DType::Complex64 => Self::Complex64(view.cast()),
        }
    }
}

/// Evaluates an expression on the typed view inside an [`AnyView`].
#[macro_export]
macro_rules! with_view {
    ($any:expr, $view:ident => $body:expr) => {
        match $any {
            $crate::AnyView::F32($view) => $body,
            $crate::AnyView::F64($view) => $body,
            $crate::AnyView::Complex32($view) => $body,
            $crate::AnyView::Complex64($view) => $body,
        }
    };
}

pub(crate) fn filling(shape: &[usize], len: usize) -> Result<Layout> {
    let layout = Layout::contiguous(shape)?;
    if layout.len() != len {
        return Err(Error::invalid(format!(
            "the shape {shape:?} needs {} elements, not {len}.",
            layout.len()
        )));
    }
    Ok(layout)
}

pub(crate) fn not_on_host(buffer: &dyn DeviceBuffer) -> Error {
    Error::invalid(format!(
        "the array is on {}, where the host cannot read it. Copy it with `to_host`.",
        buffer.place()
    ))
}

fn contiguous_span(layout: &Layout) -> Result<Range<usize>> {
    if !layout.is_contiguous() {
        return Err(Error::invalid("the view is not contiguous. Copy it with `to_host`."));
    }
    let start = if layout.is_empty() { 0 } else { layout.offset() };
    Ok(start..start + layout.len())
}

/// What [`View`] and [`ViewMut`] do alike: both only rearrange the layout.
macro_rules! shared_methods {
    ($view:ident) => {
        impl<'a, T: Scalar> $view<'a, T> {
            /// The extent of each axis.
            pub fn shape(&self) -> &[usize] {
                self.layout.shape()
            }

            /// Every `step`-th index of `range` along `axis`; from its end if `step` is negative.
            pub fn slice(self, axis: usize, range: Range<usize>, step: isize) -> Result<Self> {
                Ok(Self { layout: self.layout.slice(axis, range, step)?, ..self })
            }

            /// The same elements with two axes exchanged.
            pub fn swap_axes(self, a: usize, b: usize) -> Result<Self> {
                Ok(Self { layout: self.layout.swap_axes(a, b)?, ..self })
            }

            /// The same elements under another shape. The view must be contiguous.
            pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
                Ok(Self { layout: self.layout.reshape(shape.as_ref())?, ..self })
            }

            #[doc(hidden)]
            pub fn layout(&self) -> &Layout {
                &self.layout
            }

            /// The buffer behind the view, unless it is in host memory.
            #[doc(hidden)]
            pub fn buffer(&self) -> Option<&'a dyn DeviceBuffer> {
                match self.memory {
                    Memory::Host(_) => None,
                    Memory::Device(buffer) => Some(buffer),
                }
            }

            /// A range of the elements of a contiguous view, on one axis.
            #[doc(hidden)]
            pub fn flat(self, elements: Range<usize>) -> Result<Self> {
                let len = self.layout.len();
                self.reshape([len])?.slice(0, elements, 1)
            }

            /// Elements of a buffer that holds `T`. The layout must lie inside it.
            #[doc(hidden)]
            pub fn on_device(buffer: &'a dyn DeviceBuffer, layout: Layout) -> Self {
                Self { memory: Memory::Device(buffer), layout }
            }
        }

        impl<T: Scalar> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let place = self.buffer().map_or("the host", |buffer| buffer.place());
                write!(f, "{} {:?} on {place}", T::DTYPE, self.shape())
            }
        }
    };
}

shared_methods!(View);
shared_methods!(ViewMut);

impl<'a, T: Scalar> View<'a, T> {
    /// Views `data` in row-major order.
    pub fn from_slice(data: &'a [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self { layout: filling(shape.as_ref(), data.len())?, memory: Memory::Host(data) })
    }

    /// Views `data[offset + Σ iₐ·strides[a]]` as element `(i₀, i₁, …)`.
    pub fn from_strided(
        data: &'a [T],
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self> {
        let layout = Layout::strided(shape.as_ref(), strides.as_ref(), offset, data.len())?;
        Ok(Self { layout, memory: Memory::Host(data) })
    }

    /// Repeats the elements to fill `shape`, by NumPy's rule, without a copy.
    pub fn broadcast(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self { layout: self.layout.broadcast(shape.as_ref())?, ..self })
    }

    /// The elements, if they are contiguous and in host memory.
    pub fn as_slice(&self) -> Result<&'a [T]> {
        Ok(&self.host_memory()?[contiguous_span(&self.layout)?])
    }

    /// The whole slice that the layout's positions index.
    #[doc(hidden)]
    pub fn host_memory(&self) -> Result<&'a [T]> {
        match self.memory {
            Memory::Host(data) => Ok(data),
            Memory::Device(buffer) => Err(not_on_host(buffer)),
        }
    }

    /// The real and any imaginary parts, on a new last axis.
    #[doc(hidden)]
    pub fn into_parts(self) -> View<'a, T::Real> {
        let memory = match self.memory {
            Memory::Host(data) => Memory::Host(bytemuck::cast_slice(data)),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        View { memory, layout: self.layout.split_parts(T::DTYPE.parts()) }
    }

    /// The same first element under other axes, which must reach no element outside the view.
    #[doc(hidden)]
    pub fn rearranged(self, shape: &[usize], strides: &[isize]) -> Result<Self> {
        self.shifted(0, shape, strides)
    }

    /// The same from the element that lies `by` positions on.
    #[doc(hidden)]
    pub fn shifted(self, by: usize, shape: &[usize], strides: &[isize]) -> Result<Self> {
        let layout = Layout::strided(shape, strides, self.layout.offset() + by, usize::MAX)?;
        Ok(Self { layout, ..self })
    }

    /// The view under another name of its type.
    #[doc(hidden)]
    pub fn cast<U: Scalar>(self) -> View<'a, U> {
        assert_eq!(T::DTYPE, U::DTYPE);
        let memory = match self.memory {
            Memory::Host(data) => Memory::Host(bytemuck::cast_slice(data)),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        View { memory, layout: self.layout }
    }

    #[doc(hidden)]
    pub fn dtype(&self) -> DType {
        T::DTYPE
    }
}

/// `C`, under the name that contracts know it by.
type Pair<C> = <<C as Scalar>::Real as Real>::Complex;

impl<'a, C: ComplexScalar> View<'a, C> {
    #[doc(hidden)]
    pub fn into_pairs(self) -> View<'a, Pair<C>> {
        self.cast()
    }
}

impl<'a, C: ComplexScalar> ViewMut<'a, C> {
    #[doc(hidden)]
    pub fn into_pairs(self) -> ViewMut<'a, Pair<C>> {
        let memory = match self.memory {
            Memory::Host(data) => Memory::Host(bytemuck::cast_slice_mut(data)),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        ViewMut { memory, layout: self.layout }
    }
}

/// The positions of contiguous parts in their memory, and the layout of their numbers from position 0 or on a device.
fn joined<T: Scalar>(parts: &Layout, is_on_host: bool) -> Result<(Range<usize>, Layout)> {
    let (span, size) = (contiguous_span(parts)?, T::DTYPE.parts());
    let whole = filling(&parts.shape()[..parts.shape().len() - 1], span.len() / size)?;
    let offset = if is_on_host { 0 } else { span.start / size };
    Ok((span, Layout::strided(whole.shape(), whole.strides(), offset, usize::MAX)?))
}

impl<'a, R: Real> View<'a, R> {
    /// A contiguous real view from an even position, as complex numbers on one axis.
    #[doc(hidden)]
    pub fn into_complex(self) -> Result<View<'a, R::Complex>> {
        let len = self.layout.len();
        self.reshape([len / 2, 2])?.joined()
    }

    /// Undoes `into_parts` for a contiguous view.
    #[doc(hidden)]
    pub fn joined<T: Scalar<Real = R>>(self) -> Result<View<'a, T>> {
        let (span, layout) = joined::<T>(&self.layout, self.buffer().is_none())?;
        let memory = match self.memory {
            Memory::Host(data) => Memory::Host(bytemuck::cast_slice(&data[span])),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        Ok(View { memory, layout })
    }
}

impl<'a, R: Real> ViewMut<'a, R> {
    /// Undoes `into_parts` for a contiguous view.
    #[doc(hidden)]
    pub fn joined<T: Scalar<Real = R>>(self) -> Result<ViewMut<'a, T>> {
        let (span, layout) = joined::<T>(&self.layout, self.buffer().is_none())?;
        let memory = match self.memory {
            Memory::Host(data) => Memory::Host(bytemuck::cast_slice_mut(&mut data[span])),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        Ok(ViewMut { memory, layout })
    }
}

impl<'a, T: Scalar> ViewMut<'a, T> {
    /// Views `data` in row-major order.
    pub fn from_slice(data: &'a mut [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self { layout: filling(shape.as_ref(), data.len())?, memory: Memory::Host(data) })
    }

    /// Views `data[offset + Σ iₐ·strides[a]]` as element `(i₀, i₁, …)`. The axes may not overlap.
    pub fn from_strided(
        data: &'a mut [T],
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self> {
        let layout = Layout::strided(shape.as_ref(), strides.as_ref(), offset, data.len())?;
        if !layout.is_one_to_one() {
            return Err(Error::invalid(format!(
                "the axes of the shape {:?} overlap under the strides {:?}, so it cannot be written to.",
                layout.shape(),
                layout.strides()
            )));
        }
        Ok(Self { layout, memory: Memory::Host(data) })
    }

    /// Borrows the view for reading.
    pub fn view(&self) -> View<'_, T> {
        let memory = match &self.memory {
            Memory::Host(data) => Memory::Host(&**data),
            Memory::Device(buffer) => Memory::Device(*buffer),
        };
        View { memory, layout: self.layout.clone() }
    }

    /// Borrows the view for writing, so that it can be used again.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        let memory = match &mut self.memory {
            Memory::Host(data) => Memory::Host(&mut **data),
            Memory::Device(buffer) => Memory::Device(*buffer),
        };
        ViewMut { memory, layout: self.layout.clone() }
    }

    /// The elements, if they are contiguous and in host memory.
    pub fn into_slice(self) -> Result<&'a mut [T]> {
        let (data, layout) = self.into_host_memory()?;
        Ok(&mut data[contiguous_span(&layout)?])
    }

    /// The same first element under other axes, which must reach no element outside the view, and
    /// none twice.
    #[doc(hidden)]
    pub fn rearranged(self, shape: &[usize], strides: &[isize]) -> Result<Self> {
        let layout = Layout::strided(shape, strides, self.layout.offset(), usize::MAX)?;
        Ok(Self { layout, ..self })
    }

    /// A contiguous view in runs of `len` elements, each on one axis.
    #[doc(hidden)]
    pub fn into_chunks(self, len: usize) -> Result<Vec<Self>> {
        let Memory::Device(buffer) = self.memory else {
            let chunks = self.into_slice()?.chunks_mut(len).map(|chunk| ([chunk.len()], chunk));
            return chunks.map(|(shape, chunk)| Self::from_slice(chunk, shape)).collect();
        };
        let total = self.layout.len();
        let run = |first: usize| {
            Self::on_device(buffer, self.layout.clone()).flat(first..total.min(first + len))
        };
        (0..total).step_by(len).map(run).collect()
    }

    /// The whole slice, and the layout whose positions index it.
    #[doc(hidden)]
    pub fn into_host_memory(self) -> Result<(&'a mut [T], Layout)> {
        match self.memory {
            Memory::Host(data) => Ok((data, self.layout)),
            Memory::Device(buffer) => Err(not_on_host(buffer)),
        }
    }

    /// The real and any imaginary parts, on a new last axis.
    #[doc(hidden)]
    pub fn into_parts(self) -> ViewMut<'a, T::Real> {
        let memory = match self.memory {
            Memory::Host(data) => Memory::Host(bytemuck::cast_slice_mut(data)),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        ViewMut { memory, layout: self.layout.split_parts(T::DTYPE.parts()) }
    }
}
