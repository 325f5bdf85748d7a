//! The description of an array, and its checks.

use std::ffi::c_void;

use tercet::DType;
use tercet_core::Layout;
use tercet_dynamic::shape::{Shape, Tuple};
use tercet_dynamic::{Array, ElementType, Error, Place, Result};

use crate::device::Device;
use crate::pointers::{choice, count, required, slice};
use crate::status::refuse;

/// `float`
pub const TERCET_FLOAT32: i32 = 1;
/// `double`
pub const TERCET_FLOAT64: i32 = 2;
/// Two `float`s, the real part first.
pub const TERCET_COMPLEX64: i32 = 3;
/// Two `double`s, the real part first.
pub const TERCET_COMPLEX128: i32 = 4;
/// `int32_t`, for the indices of a sparse matrix.
pub const TERCET_INT32: i32 = 5;
/// `int64_t`, for the indices of a sparse matrix.
pub const TERCET_INT64: i32 = 6;

/// The last axis is contiguous, as in C.
pub const TERCET_ROW_MAJOR: i32 = 0;
/// The first axis is contiguous, as in Fortran.
pub const TERCET_COLUMN_MAJOR: i32 = 1;
/// Matrices follow one another, and each is stored by columns, as for LAPACK.
pub const TERCET_COLUMN_MAJOR_BATCH: i32 = 2;

/// The most axes that an array can have.
pub const TERCET_MAX_AXES: usize = 8;

const TYPES: [(i32, ElementType); 6] = [
    (TERCET_FLOAT32, ElementType::F32),
    (TERCET_FLOAT64, ElementType::F64),
    (TERCET_COMPLEX64, ElementType::Complex32),
    (TERCET_COMPLEX128, ElementType::Complex64),
    (TERCET_INT32, ElementType::I32),
    (TERCET_INT64, ElementType::I64),
];

/// Elements of one type in a device's memory. `tercet_resident_array` describes an array in it.
pub struct Buffer {
    pub(crate) array: Array,
    pub(crate) place: Place,
}

/// Describes an array, and owns nothing. Element (i, j, ...) is number `offset + i*strides[0] + j*strides[1] + ...`
/// of `data` or of `buffer`. Exactly one of those two is set, unless the array is empty.
#[repr(C)]
pub struct Description {
    /// Memory of the host. A call on a GPU sends it there, and brings results back.
    data: *mut c_void,
    /// Memory of a device.
    buffer: *const Buffer,
    /// It counts elements, as the strides do.
    offset: i64,
    /// One of the constants from `TERCET_FLOAT32` to `TERCET_INT64`.
    dtype: i32,
    /// The number of axes.
    ndim: i32,
    /// The extent of each axis.
    shape: [i64; TERCET_MAX_AXES],
    /// They may be negative. If all are 0, the array is contiguous and row-major.
    strides: [i64; TERCET_MAX_AXES],
}

/// One of the four types that kernels compute in.
pub(crate) fn dtype(name: &str, constant: i32) -> Result<DType> {
    let element = choice(name, constant, &TYPES)?;
    element.dtype().ok_or_else(|| not_numbers(name, element))
}

fn not_numbers(name: &str, element: ElementType) -> Error {
    Error::Type(format!("{name} must be real or complex, not {element}."))
}

impl Description {
    /// A contiguous array that lies nowhere yet. With a wrong argument, its `ndim` is one that every call refuses.
    ///
    /// # Safety
    /// `shape` must hold `ndim` numbers.
    unsafe fn contiguous(dtype: i32, ndim: i32, shape: *const i64, order: i32) -> Self {
        let (data, buffer, none) = (std::ptr::null_mut(), std::ptr::null(), [0; TERCET_MAX_AXES]);
        let mut made =
            Self { data, buffer, offset: 0, dtype, ndim: -1, shape: none, strides: none };
        let Some(len) = usize::try_from(ndim).ok().filter(|&len| len <= TERCET_MAX_AXES) else {
            return made;
        };
        // SAFETY: by the caller's word.
        let Ok(shape) = (unsafe { slice("shape", shape, len) }) else { return made };
        let mut fastest_first: Shape = (0..len).rev().collect();
        match order {
            TERCET_ROW_MAJOR => {}
            TERCET_COLUMN_MAJOR => fastest_first.reverse(),
            TERCET_COLUMN_MAJOR_BATCH => fastest_first[..len.min(2)].reverse(),
            _ => return made,
        }
        let mut stride = 1_i64;
        for axis in fastest_first {
            (made.shape[axis], made.strides[axis]) = (shape[axis], stride);
            stride = stride.saturating_mul(shape[axis].max(1));
        }
        Self { ndim, ..made }
    }

    /// Fills in its extents and strides, and returns their number.
    #[inline]
    fn layout(
        &self,
        name: &str,
        element: ElementType,
        shape: &mut [usize; TERCET_MAX_AXES],
        strides: &mut [isize; TERCET_MAX_AXES],
    ) -> Result<usize> {
        let Some(given) = usize::try_from(self.ndim).ok().and_then(|ndim| self.shape.get(..ndim))
        else {
            refuse!(
                "{name} is no array: it needs 0 to {TERCET_MAX_AXES} axes, a shape and a known order."
            )
        };
        if given.iter().any(|&extent| extent < 0) {
            refuse!("{name} has the shape {}, with a negative extent.", Tuple(given));
        }
        (*shape, *strides) =
            (self.shape.map(|own| own as usize), self.strides.map(|own| own as isize));
        let (shape, strides) = (&shape[..given.len()], &mut strides[..given.len()]);
        if strides.iter().all(|&stride| stride == 0) {
            strides.copy_from_slice(Layout::contiguous(shape)?.strides());
        }
        let axes = || shape.iter().zip(&*strides).filter(|axis| *axis.0 > 1);
        if !shape.contains(&0) && axes().any(|axis| *axis.1 == 0) {
            refuse!(
                "{name} has the strides {}, and only an axis of extent 1 may have 0.",
                Tuple(strides)
            );
        }
        let reach =
            axes().map(|(extent, stride)| (extent - 1).saturating_mul(stride.unsigned_abs()));
        if reach.fold(self.offset.unsigned_abs() as usize, usize::saturating_add)
            > isize::MAX as usize / 2 / element.size()
        {
            refuse!(
                "{name} reaches further than any memory, with the shape {} and the strides {}.",
                Tuple(shape),
                Tuple(strides)
            );
        }
        Ok(given.len())
    }

    /// The array of any type, for one call on this device.
    pub(crate) fn checked(&self, name: &str, device: &Device) -> Result<Array> {
        let Some(&(_, element)) = TYPES.iter().find(|known| known.0 == self.dtype) else {
            return Err(Error::Type(format!(
                "{name} has the dtype {}, which names no type.",
                self.dtype
            )));
        };
        let (mut shape, mut strides) = ([0; TERCET_MAX_AXES], [0; TERCET_MAX_AXES]);
        let ndim = self.layout(name, element, &mut shape, &mut strides)?;
        let (shape, strides) = (&shape[..ndim], &strides[..ndim]);
        // SAFETY: the caller describes only buffers that it has not freed.
        if let Some(buffer) = unsafe { self.buffer.as_ref() } {
            device.check_owns(name, &buffer.place)?;
            if !self.data.is_null() {
                refuse!("{name} has both data and a buffer.");
            } else if buffer.array.element() != element {
                return Err(Error::Type(format!(
                    "{name} is {element}, but its buffer holds {}.",
                    buffer.array.element()
                )));
            }
            return buffer.array.strided(shape, strides, count("an offset", self.offset)?);
        }
        if shape.contains(&0) {
            return Array::on_host(element, shape, false, None);
        } else if self.data.is_null() {
            refuse!("{name} has neither data nor a buffer: both are NULL.");
        } else if !self.data.addr().is_multiple_of(element.real().size()) {
            refuse!("{name} is not aligned for {element}.");
        }
        let first =
            self.data.cast::<u8>().wrapping_offset(self.offset as isize * element.size() as isize);
        // SAFETY: it is aligned, and the caller describes only memory that outlasts the call. No result keeps it.
        unsafe { Array::borrow(first, element, shape, strides, Box::new(())) }
    }
}

impl Device {
    /// A real or complex array that a call needs.
    #[inline]
    pub(crate) fn array(&self, name: &str, given: Option<&Description>) -> Result<Array> {
        let array = required(name, given)?.checked(name, self)?;
        if array.element().dtype().is_some() {
            Ok(array)
        } else {
            Err(not_numbers(name, array.element()))
        }
    }

    /// One that may be null.
    pub(crate) fn optional(
        &self,
        name: &str,
        given: Option<&Description>,
    ) -> Result<Option<Array>> {
        given.map(|_| self.array(name, given)).transpose()
    }
}

/// Describes contiguous memory of the host. `order` is `TERCET_ROW_MAJOR`, `TERCET_COLUMN_MAJOR` or
/// `TERCET_COLUMN_MAJOR_BATCH`. A wrong argument is reported by the call that is given the result.
///
/// # Safety
/// `shape` must hold `ndim` numbers. The memory must be there whenever the result is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_host_array(
    data: *const c_void,
    dtype: i32,
    ndim: i32,
    shape: *const i64,
    order: i32,
) -> Description {
    // SAFETY: by the caller's word.
    Description {
        data: data.cast_mut(),
        ..unsafe { Description::contiguous(dtype, ndim, shape, order) }
    }
}

/// Describes the first elements of a buffer in the same way.
///
/// # Safety
/// `shape` must hold `ndim` numbers. The buffer must be there whenever the result is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_resident_array(
    buffer: Option<&Buffer>,
    ndim: i32,
    shape: *const i64,
    order: i32,
) -> Description {
    let known = TYPES.iter().find(|known| buffer.is_some_and(|own| own.array.element() == known.1));
    let dtype = known.map_or(TERCET_FLOAT64, |known| known.0);
    let buffer = buffer.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: by the caller's word.
    Description { buffer, ..unsafe { Description::contiguous(dtype, ndim, shape, order) } }
}
