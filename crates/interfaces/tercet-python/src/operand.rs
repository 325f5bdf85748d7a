//! NumPy arrays and resident arrays as views, without a copy.

#![expect(unsafe_code, reason = "NumPy's memory is reached through raw pointers")]

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tercet::{DType, Scalar, View, ViewMut};

use crate::errors::OrRaise;
use crate::resident::Resident;

/// Runs `$body` with `$T` as the type that a `DType` stands for.
macro_rules! with_scalar {
    ($dtype:expr, $T:ident => $body:expr) => {
        match ($dtype.is_complex(), $dtype.is_double()) {
            (false, false) => {
                type $T = f32;
                $body
            }
            (false, true) => {
                type $T = f64;
                $body
            }
            (true, false) => {
                type $T = tercet::Complex32;
                $body
            }
            (true, true) => {
                type $T = tercet::Complex64;
                $body
            }
        }
    };
}
pub(crate) use with_scalar;

/// Runs `$body` with `$R` as the type of a `DType`'s parts.
macro_rules! with_real {
    ($dtype:expr, $R:ident => $body:expr) => {
        if $dtype.is_double() {
            type $R = f64;
            $body
        } else {
            type $R = f32;
            $body
        }
    };
}
pub(crate) use with_real;

/// Runs `$body` with `$T` as the type of an operand whose precision is `$R`.
macro_rules! with_kind {
    ($operand:expr, $R:ty, $T:ident => $body:expr) => {
        if $operand.dtype.is_complex() {
            type $T = <$R as tercet::Real>::Complex;
            $body
        } else {
            type $T = $R;
            $body
        }
    };
}
pub(crate) use with_kind;

/// The type that NumPy calls `name`.
pub fn parse_dtype(name: &str) -> PyResult<DType> {
    let mut all = [DType::F32, DType::F64, DType::Complex32, DType::Complex64].into_iter();
    all.find(|dtype| dtype.to_string() == name)
        .ok_or_else(|| PyTypeError::new_err(format!("unsupported dtype {name}")))
}

/// An array of one of the four types.
pub struct Operand<'py> {
    source: Source<'py>,
    pub dtype: DType,
}

enum Source<'py> {
    Host(Host<'py>),
    Device(Bound<'py, Resident>),
}

/// An aligned NumPy array whose strides are whole elements.
struct Host<'py> {
    array: Bound<'py, PyUntypedArray>,
}

impl<'py> FromPyObject<'_, 'py> for Operand<'py> {
    type Error = PyErr;

    /// Copies a NumPy array only if a slice of its type cannot hold its elements.
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(resident) = object.cast::<Resident>() {
            return Ok(Self {
                dtype: resident.get().dtype,
                source: Source::Device(resident.to_owned()),
            });
        }
        let mut array = object.cast::<PyUntypedArray>()?.to_owned();
        let descriptor = array.dtype();
        let dtype =
            match (descriptor.kind(), descriptor.itemsize(), descriptor.is_native_byteorder()) {
                (b'f', 4, Some(true)) => DType::F32,
                (b'f', 8, Some(true)) => DType::F64,
                (b'c', 8, Some(true)) => DType::Complex32,
                (b'c', 16, Some(true)) => DType::Complex64,
                _ => return Err(PyTypeError::new_err(format!("unsupported dtype {descriptor}"))),
            };
        let whole_steps =
            || array.strides().iter().all(|stride| stride % dtype.size() as isize == 0);
        if !(array.is_aligned() && (array.is_c_contiguous() || whole_steps())) {
            array = array.call_method0("copy")?.cast_into()?;
        }
        Ok(Self { source: Source::Host(Host { array }), dtype })
    }
}

impl Operand<'_> {
    fn check<T: Scalar>(&self) -> PyResult<()> {
        if T::DTYPE != self.dtype {
            return Err(PyTypeError::new_err(format!(
                "expected {}, found {}",
                T::DTYPE,
                self.dtype
            )));
        }
        Ok(())
    }

    pub fn view<T: Scalar>(&self) -> PyResult<View<'_, T>> {
        self.check::<T>()?;
        match &self.source {
            Source::Host(host) => host.view(),
            Source::Device(resident) => {
                Ok(View::on_device(resident.get().buffer.get(), resident.get().layout.clone()))
            }
        }
    }

    /// The package passes only outputs that share no memory with another operand.
    pub fn view_mut<T: Scalar>(&mut self) -> PyResult<ViewMut<'_, T>> {
        self.check::<T>()?;
        match &mut self.source {
            Source::Host(host) => host.view_mut(),
            Source::Device(resident) if !resident.get().writeable => {
                Err(PyValueError::new_err("the destination is read-only."))
            }
            Source::Device(resident) => {
                Ok(ViewMut::on_device(resident.get().buffer.get(), resident.get().layout.clone()))
            }
        }
    }
}

/// [`Operand`] has checked that `T` is the array's type.
impl Host<'_> {
    fn data<T: Scalar>(&self) -> *mut T {
        // SAFETY: `array` is a live NumPy array.
        let data = unsafe { (*_PyArray_GET_ITEM_DATA(self.array.as_array_ptr())).data };
        if self.array.is_empty() { std::ptr::dangling_mut() } else { data.cast() }
    }

    fn view<T: Scalar>(&self) -> PyResult<View<'_, T>> {
        let (data, shape) = (self.data::<T>(), self.array.shape());
        if self.array.is_c_contiguous() {
            // SAFETY: the array is aligned, holds this many `T` and outlives the view. As for any
            // extension that releases the GIL, the caller must not write to it meanwhile.
            return View::from_slice(
                unsafe { std::slice::from_raw_parts(data, self.array.len()) },
                shape,
            )
            .or_raise();
        }
        let strides: Vec<isize> =
            self.array.strides().iter().map(|stride| stride / size_of::<T>() as isize).collect();
        let reaches =
            || shape.iter().zip(&strides).map(|(&extent, stride)| (extent as isize - 1) * stride);
        let (before, after) = (
            -reaches().map(|reach| reach.min(0)).sum::<isize>(),
            reaches().map(|reach| reach.max(0)).sum::<isize>(),
        );
        // SAFETY: as above. NumPy calls every empty array contiguous, so this one has a first and a
        // last element in memory, and all between them belongs to one allocation.
        let span = unsafe {
            std::slice::from_raw_parts(data.offset(-before), (before + after + 1) as usize)
        };
        View::from_strided(span, shape, strides, before as usize).or_raise()
    }

    fn view_mut<T: Scalar>(&mut self) -> PyResult<ViewMut<'_, T>> {
        let data = self.data::<T>();
        // SAFETY: `array` is a live NumPy array.
        let flags: i32 = unsafe { (*_PyArray_GET_ITEM_DATA(self.array.as_array_ptr())).flags };
        if !(flags & NPY_ARRAY_WRITEABLE != 0 && self.array.is_c_contiguous()) {
            return Err(PyValueError::new_err("an output must be writeable and contiguous"));
        }
        // SAFETY: the array is aligned, holds this many `T`, outlives the view and is not aliased.
        ViewMut::from_slice(
            unsafe { std::slice::from_raw_parts_mut(data, self.array.len()) },
            self.array.shape(),
        )
        .or_raise()
    }
}
