//! Arrays in a GPU's memory. `tercet.Array` wraps one, or a NumPy array on a host backend.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet::{Array, DType, Scalar};
use tercet_core::{DeviceBuffer, Layout};

use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_scalar};

/// Some elements of a buffer, which its slices share.
#[pyclass(frozen, module = "tercet._native")]
#[derive(Clone)]
pub struct Resident {
    pub buffer: Arc<Held>,
    pub dtype: DType,
    pub layout: Layout,
    /// The elements in the whole buffer.
    pub capacity: usize,
    /// False for another library's array that must not change.
    #[pyo3(get)]
    pub writeable: bool,
}

/// A buffer, which is there until the drop.
pub struct Held(Option<Box<dyn DeviceBuffer>>);

impl Held {
    pub fn new(buffer: Box<dyn DeviceBuffer>) -> Arc<Self> {
        Arc::new(Self(Some(buffer)))
    }

    pub fn get(&self) -> &dyn DeviceBuffer {
        self.0.as_deref().expect("it has not been dropped")
    }
}

impl Drop for Held {
    /// Freeing a card's memory may wait for other libraries' work, and that may wait for the GIL.
    fn drop(&mut self) {
        if let Some(buffer) = self.0.take().filter(|buffer| buffer.addresses().is_some()) {
            Python::try_attach(|py| py.detach(|| drop(buffer)));
        }
    }
}

impl Resident {
    pub fn adopt<T: Scalar>(array: Array<T>) -> PyResult<Self> {
        let layout = array.view().layout().clone();
        let buffer = array
            .into_buffer()
            .ok_or_else(|| PyValueError::new_err("the backend has no memory of its own"))?;
        Ok(Self {
            buffer: Held::new(buffer),
            dtype: T::DTYPE,
            capacity: layout.len(),
            layout,
            writeable: true,
        })
    }
}

#[pymethods]
impl Resident {
    #[staticmethod]
    fn zeros(py: Python<'_>, device: &Device, shape: Vec<usize>, dtype: &str) -> PyResult<Self> {
        with_scalar!(parse_dtype(dtype)?, T => Self::adopt(device.run(py, |device| device.zeros::<T>(shape))?))
    }

    /// An array of unspecified content, for a result.
    #[staticmethod]
    fn empty(py: Python<'_>, device: &Device, shape: Vec<usize>, dtype: &str) -> PyResult<Self> {
        with_scalar!(parse_dtype(dtype)?, T => Self::adopt(device.run(py, |device| device.unfilled::<T>(&shape))?))
    }

    /// A contiguous copy of a host array, or of one on this device, in the given type.
    #[staticmethod]
    fn copy_of(
        py: Python<'_>,
        device: &Device,
        source: Operand<'_>,
        dtype: &str,
    ) -> PyResult<Self> {
        let dtype = parse_dtype(dtype)?;
        with_scalar!(source.dtype, S => {
            let source = source.view::<S>()?;
            if dtype == S::DTYPE {
                return Self::adopt(device.run(py, |device| device.asarray(source))?);
            }
            with_scalar!(dtype, T => Self::adopt(device.run(py, |device| device.astype::<T>(source))?))
        })
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyTuple>> {
        pyo3::types::PyTuple::new(py, self.layout.shape())
    }

    /// The strides and the offset, in elements.
    #[getter]
    fn placement(&self) -> (&[isize], usize) {
        (self.layout.strides(), self.layout.offset())
    }

    #[getter]
    fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// Other elements of the same buffer.
    fn rearranged(&self, shape: Vec<usize>, strides: Vec<isize>, offset: usize) -> PyResult<Self> {
        Ok(Self {
            layout: Layout::strided(&shape, &strides, offset, self.capacity).or_raise()?,
            ..self.clone()
        })
    }

    #[getter]
    fn dtype(&self) -> String {
        self.dtype.to_string()
    }

    /// The real parts of a complex array for 0, and the imaginary ones for 1.
    fn part(&self, part: usize) -> PyResult<Self> {
        let (layout, capacity) = (&self.layout, 2 * self.capacity);
        let strides: Vec<_> =
            layout.strides().iter().map(|stride| stride.wrapping_mul(2)).collect();
        Ok(Self {
            layout: Layout::strided(layout.shape(), &strides, 2 * layout.offset() + part, capacity)
                .or_raise()?,
            dtype: if self.dtype.is_double() { DType::F64 } else { DType::F32 },
            capacity,
            ..self.clone()
        })
    }

    /// Where the buffer starts, if other libraries can reach it. Two buffers may then be one memory.
    #[getter]
    fn address(&self) -> u64 {
        self.buffer.get().addresses().map_or(0, |addresses| addresses.start)
    }

    fn shares_buffer(&self, other: &Self) -> bool {
        match (self.buffer.get().addresses(), other.buffer.get().addresses()) {
            (Some(own), Some(others)) => own.start < others.end && others.start < own.end,
            _ => Arc::ptr_eq(&self.buffer, &other.buffer),
        }
    }
}

/// Copies `source`, broadcast, into `target`, which shares no buffer with it and has its type.
#[pyfunction]
pub fn copy(
    py: Python<'_>,
    device: &Device,
    source: Operand<'_>,
    mut target: Operand<'_>,
) -> PyResult<()> {
    with_scalar!(source.dtype, T => {
        let (source, target) = (source.view::<T>()?, target.view_mut::<T>()?);
        device.run(py, |device| device.copy(source, target))
    })
}
