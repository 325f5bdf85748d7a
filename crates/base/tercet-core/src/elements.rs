//! Borrowed arrays whose element type is a value.

use crate::view::{Memory, not_on_host};
use crate::{DeviceBuffer, ElementType, Layout, Result, Scalar, View, ViewMut};

/// A borrowed array of any [`ElementType`]. Its layout counts elements.
#[derive(Clone)]
pub struct Elements<'a> {
    /// The type of each element.
    pub element: ElementType,
    /// Where each lies in the memory.
    pub layout: Layout,
    memory: Memory<'a, &'a [u8]>,
}

/// [`Elements`] that can be written to.
pub struct ElementsMut<'a> {
    /// The type of each element.
    pub element: ElementType,
    /// Where each lies in the memory. No position repeats.
    pub layout: Layout,
    memory: Memory<'a, &'a mut [u8]>,
}

macro_rules! shared_methods {
    ($view:ident, $bytes:ty) => {
        impl<'a> $view<'a> {
            /// Elements in host memory, which is aligned for their type and holds the layout.
            pub fn on_host(element: ElementType, layout: Layout, bytes: $bytes) -> Self {
                Self { element, layout, memory: Memory::Host(bytes) }
            }

            /// Elements in a buffer of their [carrier](ElementType::carrier), which holds the layout.
            pub fn on_device(
                element: ElementType,
                layout: Layout,
                buffer: &'a dyn DeviceBuffer,
            ) -> Self {
                Self { element, layout, memory: Memory::Device(buffer) }
            }

            /// The buffer behind them, unless they are in host memory.
            pub fn buffer(&self) -> Option<&'a dyn DeviceBuffer> {
                match self.memory {
                    Memory::Host(_) => None,
                    Memory::Device(buffer) => Some(buffer),
                }
            }

            /// The extents of an array with this many axes.
            pub fn extents<const AXES: usize>(&self) -> [usize; AXES] {
                std::array::from_fn(|axis| self.layout.shape()[axis])
            }

            /// The same contiguous elements under another shape.
            pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
                Ok(Self { layout: self.layout.reshape(shape.as_ref())?, ..self })
            }

            /// The whole host memory that the layout's positions index.
            pub fn into_memory(self) -> Result<$bytes> {
                match self.memory {
                    Memory::Host(bytes) => Ok(bytes),
                    Memory::Device(buffer) => Err(not_on_host(buffer)),
                }
            }

            fn byte_span(&self) -> std::ops::Range<usize> {
                let span = self.layout.span();
                span.start * self.element.size()..span.end * self.element.size()
            }
        }
    };
}

shared_methods!(Elements, &'a [u8]);
shared_methods!(ElementsMut, &'a mut [u8]);

impl<'a> Elements<'a> {
    /// The same as a typed view. They must have that type.
    pub fn typed<T: Scalar>(self) -> View<'a, T> {
        assert_eq!(self.element, T::DTYPE.into());
        let memory = match self.memory {
            Memory::Host([]) => Memory::Host(&[][..]),
            Memory::Host(bytes) => Memory::Host(bytemuck::cast_slice(bytes)),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        View { memory, layout: self.layout }
    }

    /// The bytes of contiguous elements on the host.
    pub fn bytes(&self) -> Result<&'a [u8]> {
        Ok(&self.clone().into_memory()?[self.byte_span()])
    }
}

impl<'a> ElementsMut<'a> {
    /// The same as a typed view. They must have that type.
    pub fn typed<T: Scalar>(self) -> ViewMut<'a, T> {
        assert_eq!(self.element, T::DTYPE.into());
        let memory = match self.memory {
            Memory::Host([]) => Memory::Host(&mut [][..]),
            Memory::Host(bytes) => Memory::Host(bytemuck::cast_slice_mut(bytes)),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        ViewMut { memory, layout: self.layout }
    }

    /// The bytes of contiguous elements on the host.
    pub fn into_bytes(self) -> Result<&'a mut [u8]> {
        let span = self.byte_span();
        Ok(&mut self.into_memory()?[span])
    }

    /// Borrows them for writing, so that they can be used again.
    pub fn view_mut(&mut self) -> ElementsMut<'_> {
        let memory = match &mut self.memory {
            Memory::Host(bytes) => Memory::Host(&mut **bytes),
            Memory::Device(buffer) => Memory::Device(*buffer),
        };
        ElementsMut { element: self.element, layout: self.layout.clone(), memory }
    }

    /// Borrows them for reading.
    pub fn view(&self) -> Elements<'_> {
        let memory = match &self.memory {
            Memory::Host(bytes) => Memory::Host(&**bytes),
            Memory::Device(buffer) => Memory::Device(*buffer),
        };
        Elements { element: self.element, layout: self.layout.clone(), memory }
    }
}

impl<'a, T: Scalar> From<View<'a, T>> for Elements<'a> {
    fn from(view: View<'a, T>) -> Self {
        let memory = match view.memory {
            Memory::Host(data) => Memory::Host(bytemuck::cast_slice(data)),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        Self { element: T::DTYPE.into(), layout: view.layout, memory }
    }
}

impl<'a, T: Scalar> From<ViewMut<'a, T>> for ElementsMut<'a> {
    fn from(view: ViewMut<'a, T>) -> Self {
        let memory = match view.memory {
            Memory::Host(data) => Memory::Host(bytemuck::cast_slice_mut(data)),
            Memory::Device(buffer) => Memory::Device(buffer),
        };
        Self { element: T::DTYPE.into(), layout: view.layout, memory }
    }
}
