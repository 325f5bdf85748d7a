//! DLPack's capsules, for arrays on CUDA and HIP devices. Those on the host go through NumPy's.

#![expect(unsafe_code, reason = "a capsule holds a C struct")]

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use tercet_core::{DeviceMemory, Layout, Owner};
use tercet_dynamic::{Array, Class, ElementType, Place};

use crate::array::{Held, Resident, to_python};
use crate::device::Device;
use crate::errors::OrRaise;

const READ_ONLY: u64 = 1;
const IS_COPY: u64 = 2;

/// DLPack's code for each class of elements that a GPU stores as other libraries do.
const CODES: [(Class, u8); 4] =
    [(Class::Signed, 0), (Class::Unsigned, 1), (Class::Real, 2), (Class::Complex, 5)];

/// The most axes of an array that is taken in, as in NumPy.
const MAX_AXES: i32 = 64;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    /// Its kind and its index.
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null means row-major.
    strides: *const i64,
    byte_offset: u64,
}

/// The struct from before version 1, which cannot say whether the array may be written to.
#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// What the two structs have in common.
trait Managed: Sized + 'static {
    /// The capsule's name, and its name once a consumer owns the struct.
    const NAMES: [&'static CStr; 2];

    fn new(tensor: Tensor, flags: u64) -> Self;

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;

    /// The tensor and the flags, if the version is known.
    fn content(&self) -> Option<(&Tensor, u64)>;
}

impl Managed for Legacy {
    const NAMES: [&'static CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(tensor: Tensor, _: u64) -> Self {
        Self { tensor, context: null_mut(), deleter: Some(delete_export) }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn content(&self) -> Option<(&Tensor, u64)> {
        Some((&self.tensor, READ_ONLY))
    }
}

impl Managed for Versioned {
    const NAMES: [&'static CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(tensor: Tensor, flags: u64) -> Self {
        Self { version: [1, 0], context: null_mut(), deleter: Some(delete_export), flags, tensor }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn content(&self) -> Option<(&Tensor, u64)> {
        (self.version[0] == 1).then_some((&self.tensor, self.flags))
    }
}

/// The struct comes first, so that a pointer to it is one to the whole.
#[repr(C)]
struct Export<M> {
    managed: M,
    /// The shape, and then the strides.
    axes: Vec<i64>,
    array: Held,
}

unsafe extern "C" fn delete_export<M>(managed: *mut M) {
    // SAFETY: it comes from `export`, and its owner deletes it once.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

unsafe extern "C" fn delete_capsule<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: under its first name the capsule still owns the struct.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAMES[0].as_ptr()) == 1 {
            delete_export(ffi::PyCapsule_GetPointer(capsule, M::NAMES[0].as_ptr()).cast::<M>());
        }
    }
}

/// A producer's struct, which is handed back on dropping.
struct Import<M: Managed>(*mut M);

// SAFETY: DLPack lets any thread call a deleter, and the struct is not otherwise used.
unsafe impl<M: Managed> Send for Import<M> {}
// SAFETY: as above.
unsafe impl<M: Managed> Sync for Import<M> {}

impl<M: Managed> Drop for Import<M> {
    fn drop(&mut self) {
        // SAFETY: the struct lives until its deleter is called, which is here alone.
        unsafe { (*self.0).deleter().inspect(|delete| delete(self.0)) };
    }
}

fn memory(device: &Device) -> PyResult<&dyn DeviceMemory> {
    device
        .context
        .backend()
        .memory()
        .ok_or_else(|| PyBufferError::new_err("the backend has no memory of its own"))
}

fn unshareable(error: tercet::Error) -> PyErr {
    PyBufferError::new_err(error.to_string())
}

fn export<'py, M: Managed>(
    py: Python<'py>,
    array: &Array,
    address: u64,
    device: [i32; 2],
    flags: u64,
) -> PyResult<Bound<'py, PyAny>> {
    let layout = array.layout();
    let dtype = array.element();
    let Some(&(_, code)) =
        CODES.iter().find(|(class, _)| *class == dtype.class() && dtype.size() >= 4)
    else {
        let message = format!(
            "a GPU holds {dtype} in 32 bits, so it cannot be shared. Convert it with astype(\"int32\")."
        );
        return Err(PyBufferError::new_err(message));
    };
    let shape = layout.shape().iter().map(|&extent| extent as i64);
    let axes: Vec<_> = shape.chain(layout.strides().iter().map(|&stride| stride as i64)).collect();
    let tensor = Tensor {
        // Consumers are known to ignore `byte_offset`.
        data: (address as usize + layout.offset() * dtype.size()) as *mut c_void,
        device,
        ndim: layout.shape().len() as i32,
        code,
        bits: 8 * dtype.size() as u8,
        lanes: 1,
        shape: axes.as_ptr(),
        strides: axes[axes.len() / 2..].as_ptr(),
        byte_offset: 0,
    };
    let export = Box::into_raw(Box::new(Export {
        managed: M::new(tensor, flags),
        axes,
        array: Held::new(array.clone()),
    }));
    // SAFETY: the name is constant, and the capsule takes over the struct, or else it is deleted here.
    unsafe {
        let capsule =
            ffi::PyCapsule_New(export.cast(), M::NAMES[0].as_ptr(), Some(delete_capsule::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete_export(export.cast::<M>()))
    }
}

/// Whether the array has a negative stride, and whether it can be written.
#[pyfunction]
pub fn sharing_terms(array: &Resident) -> (bool, bool) {
    let array = array.held.get();
    (array.layout().strides().iter().any(|&stride| stride < 0), array.is_writeable())
}

/// `place` is DLPack's kind of device, and its index.
#[pyfunction]
pub fn to_capsule<'py>(
    py: Python<'py>,
    device: &Device,
    array: &Resident,
    place: [i32; 2],
    versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let array = array.held.get();
    let buffer =
        array.buffer().ok_or_else(|| PyBufferError::new_err("the array is on the host"))?;
    let call = tercet_core::Call::unrecorded(&device.context, "dlpack", 1);
    let address =
        memory(device)?.lend(&call, array.element().carrier(), buffer).map_err(unshareable)?;
    let flags =
        if array.is_writeable() { 0 } else { READ_ONLY } | if is_copy { IS_COPY } else { 0 };
    match versioned {
        true => export::<Versioned>(py, array, address, place, flags),
        false if array.is_writeable() => export::<Legacy>(py, array, address, place, flags),
        false => Err(PyBufferError::new_err(
            "the array is read-only, which DLPack can say only from version 1.",
        )),
    }
}

/// The array in a capsule, which must be on the device that `place` stands for.
#[pyfunction]
pub fn from_capsule(
    device: &Device,
    capsule: &Bound<'_, PyAny>,
    place: [i32; 2],
) -> PyResult<Py<PyAny>> {
    let found = import::<Versioned>(device, capsule, place)
        .or_else(|| import::<Legacy>(device, capsule, place));
    let refusal =
        || PyBufferError::new_err("__dlpack__ gave no capsule, or one that is already used.");
    to_python(capsule.py(), found.ok_or_else(refusal)??)
}

fn import<M: Managed>(
    device: &Device,
    capsule: &Bound<'_, PyAny>,
    place: [i32; 2],
) -> Option<PyResult<Array>> {
    let [name, used] = M::NAMES.map(CStr::as_ptr);
    // SAFETY: a capsule of this name holds such a struct, and renaming it passes that on.
    let (managed, owner) = unsafe {
        let managed = (ffi::PyCapsule_IsValid(capsule.as_ptr(), name) == 1)
            .then(|| ffi::PyCapsule_GetPointer(capsule.as_ptr(), name))?;
        ffi::PyCapsule_SetName(capsule.as_ptr(), used);
        (&*managed.cast::<M>(), Import::<M>(managed.cast()))
    };
    Some(match managed.content() {
        Some((tensor, flags)) if tensor.device == place => {
            adopt(device, tensor, flags, Box::new(owner))
        }
        Some(_) => {
            Err(PyBufferError::new_err("the array is not where its __dlpack_device__ says."))
        }
        None => Err(PyBufferError::new_err("the array comes in a version of DLPack other than 1.")),
    })
}

fn dtype_of(tensor: &Tensor) -> PyResult<ElementType> {
    let class = CODES
        .iter()
        .find(|(_, code)| *code == tensor.code && tensor.lanes == 1 && tensor.bits >= 32);
    class.and_then(|(class, _)| ElementType::of(*class, usize::from(tensor.bits / 8))).ok_or_else(|| {
        PyTypeError::new_err(
            "an array on a GPU must be float32, float64, complex64, complex128, or integers of 32 or 64 bits. Convert it in its own library.",
        )
    })
}

/// The layout over the elements from the lowest that the tensor reaches.
fn layout_of(tensor: &Tensor) -> PyResult<Layout> {
    if !(0..=MAX_AXES).contains(&tensor.ndim) {
        return Err(PyBufferError::new_err(format!("an array can have up to {MAX_AXES} axes.")));
    }
    let read = |numbers: *const i64| {
        // SAFETY: the shape has a number for each axis, and so have the strides if they are there.
        (0..tensor.ndim as usize).map(move |axis| unsafe { *numbers.add(axis) })
    };
    let shape: Vec<_> = read(tensor.shape).map(|extent| extent as usize).collect();
    let plain = Layout::contiguous(&shape).or_raise()?;
    if tensor.strides.is_null() || plain.is_empty() {
        return Ok(plain);
    }
    let strides: Vec<_> = read(tensor.strides).map(|stride| stride as isize).collect();
    let behind = shape
        .iter()
        .zip(&strides)
        .map(|(extent, stride)| (extent - 1).saturating_mul(stride.min(&0).unsigned_abs()));
    Layout::strided(&shape, &strides, behind.fold(0, usize::saturating_add), usize::MAX >> 8)
        .or_raise()
}

fn adopt(device: &Device, tensor: &Tensor, flags: u64, owner: Owner) -> PyResult<Array> {
    let dtype = dtype_of(tensor)?;
    let layout = layout_of(tensor)?;
    let first = (tensor.data as u64).wrapping_add(tensor.byte_offset);
    let lowest = first.wrapping_sub((layout.offset() * dtype.size()) as u64);
    let len = layout.span().len();
    // SAFETY: the tensor is on this device, spans this much, and lives as long as its owner.
    let (buffer, start) = unsafe { memory(device)?.borrow(dtype.carrier(), lowest, len, owner) }
        .map_err(unshareable)?;
    let layout =
        Layout::strided(layout.shape(), layout.strides(), start + layout.offset(), start + len)
            .or_raise()?;
    let array = Array::on_device(buffer, dtype, layout, Place::of(&device.context)).or_raise()?;
    Ok(if flags & READ_ONLY == 0 { array } else { array.read_only() })
}
