//! Owned arrays.

use std::fmt;

use crate::view::{Memory, filling, not_on_host};
use crate::{DeviceBuffer, Error, ErrorKind, Layout, Result, Scalar, View, ViewMut};

enum Storage<T> {
    Host(Vec<T>),
    Device(Box<dyn DeviceBuffer>),
}

/// An owned row-major array, in host or device memory.
///
/// [`Context::zeros`](crate::Context::zeros) and [`Context::asarray`](crate::Context::asarray)
/// make one that stays on a device between calls.
pub struct Array<T> {
    storage: Storage<T>,
    layout: Layout,
}

/// Asks for huge pages behind a large block. Touching fresh memory in small pages costs more than most kernels do.
#[cfg(target_os = "linux")]
pub fn prefer_huge_pages(start: *const u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    if bytes >= 2 * HUGE_PAGE {
        let first = start.wrapping_add(skipped).cast_mut().cast();
        #[expect(unsafe_code, reason = "the standard library gives no advice on pages")]
        // SAFETY: this advice changes no content, wherever the range lies.
        unsafe {
            libc::madvise(first, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE);
        }
    }
}

/// Other systems take no such advice.
#[cfg(not(target_os = "linux"))]
pub fn prefer_huge_pages(_start: *const u8, _bytes: usize) {}

/// A zeroed vector, or an error where `vec!` would abort.
pub fn host_zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len)
        .inspect(|vector: &Vec<T>| {
            prefer_huge_pages(vector.as_ptr().cast(), size_of_val(&vector[..]))
        })
        .map_err(|()| {
            let gibibytes = len as f64 * size_of::<T>() as f64 / f64::from(1 << 30);
            Error::new(
                ErrorKind::OutOfMemory,
                format!("the host cannot allocate {gibibytes:.1} GiB."),
            )
        })
}

impl<T: Scalar> Array<T> {
    /// Takes over `data`, in row-major order, as a host array.
    pub fn from_vec(data: Vec<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self { layout: filling(shape.as_ref(), data.len())?, storage: Storage::Host(data) })
    }

    #[doc(hidden)]
    pub fn host_zeros(shape: &[usize]) -> Result<Self> {
        Self::from_vec(host_zeros(Layout::contiguous(shape)?.len())?, shape)
    }

    pub(crate) fn on_device(buffer: Box<dyn DeviceBuffer>, layout: Layout) -> Self {
        Self { storage: Storage::Device(buffer), layout }
    }

    /// The buffer of a device array.
    #[doc(hidden)]
    pub fn into_buffer(self) -> Option<Box<dyn DeviceBuffer>> {
        match self.storage {
            Storage::Host(_) => None,
            Storage::Device(buffer) => Some(buffer),
        }
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// Borrows the array for reading.
    pub fn view(&self) -> View<'_, T> {
        let memory = match &self.storage {
            Storage::Host(data) => Memory::Host(data.as_slice()),
            Storage::Device(buffer) => Memory::Device(buffer.as_ref()),
        };
        View { memory, layout: self.layout.clone() }
    }

    /// Borrows the array for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        let memory = match &mut self.storage {
            Storage::Host(data) => Memory::Host(data.as_mut_slice()),
            Storage::Device(buffer) => Memory::Device(&**buffer),
        };
        ViewMut { memory, layout: self.layout.clone() }
    }

    /// The same elements under another shape.
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self { layout: self.layout.reshape(shape.as_ref())?, ..self })
    }

    /// The elements of a host array.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.view().as_slice()
    }

    /// The elements of a host array, without a copy.
    pub fn into_vec(self) -> Result<Vec<T>> {
        match self.storage {
            Storage::Host(data) => Ok(data),
            Storage::Device(buffer) => Err(not_on_host(buffer.as_ref())),
        }
    }
}

impl<T: Scalar> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
