//! The base of `tercet.Array`, and NumPy's arrays as dynamic ones and back, without a copy.

#![expect(unsafe_code, reason = "NumPy's memory is reached through raw pointers")]

use std::cell::Cell;

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE, npy_intp};
use numpy::{
    PY_ARRAY_API, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::PyTypeInfo;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};
use smallvec::SmallVec;
use tercet::{Context, Scalar};
use tercet_dynamic::{Array, Class, ElementType, Place};

use crate::errors::OrRaise;

/// An array that Python keeps alive.
pub struct Held(Option<Array>);

impl Held {
    pub fn new(array: Array) -> Self {
        Self(Some(array))
    }

    pub fn get(&self) -> &Array {
        self.0.as_ref().expect("it has not been dropped")
    }
}

impl Drop for Held {
    /// Freeing a card's memory may wait for other libraries' work, and that may wait for the GIL.
    fn drop(&mut self) {
        if let Some(array) = self.0.take().filter(Array::waits_when_dropped) {
            Python::try_attach(|py| py.detach(|| drop(array)));
        }
    }
}

/// The memory of a NumPy array that Tercet has made.
#[pyclass(frozen, module = "tercet._native")]
struct Memory(#[expect(dead_code, reason = "it is only kept alive")] Array);

#[pyclass(frozen, subclass, module = "tercet._native")]
pub struct Resident {
    pub held: Held,
    /// Whether NumPy would give a number in its place. It then indexes as an integer does, and `+=` makes a new one.
    #[pyo3(get, name = "_is_number")]
    pub is_number: bool,
}

thread_local! {
    /// What the next `tercet.Array` is to hold. Python makes the object, since the class is its own.
    static PENDING: Cell<Option<Resident>> = const { Cell::new(None) };
}

impl Resident {
    fn place(&self) -> &Place {
        self.held.get().home().expect("it is resident")
    }
}

#[pymethods]
impl Resident {
    #[new]
    #[pyo3(signature = (*_given))]
    fn new(_given: &Bound<'_, PyTuple>) -> PyResult<Self> {
        PENDING.take().ok_or_else(|| {
            PyTypeError::new_err("make a tercet.Array with tercet.asarray or tercet.zeros.")
        })
    }

    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.held.get().shape())
    }

    /// The type of the elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        descriptor(py, self.held.get().element())
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.held.get().ndim()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.held.get().size()
    }

    /// The name of its backend, such as ``"vulkan"``.
    #[getter]
    fn backend(&self) -> &str {
        self.place().backend()
    }

    /// Its very device, such as ``"vulkan:0"``, which ``backend=`` also takes.
    #[getter]
    fn device(&self) -> &str {
        self.place().address()
    }

    #[getter]
    fn _is_on_host(&self) -> bool {
        self.place().is_host()
    }

    #[getter]
    fn _is_contiguous(&self) -> bool {
        self.held.get().layout().is_contiguous()
    }

    /// The same memory as a NumPy array.
    fn _shared(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        if !self.place().is_host() {
            let message = format!(
                "the array is on {}, and is not copied implicitly. Call .numpy().",
                self.device()
            );
            return Err(PyTypeError::new_err(message));
        }
        to_python(py, self.held.get().clone().at_home(None))
    }
}

/// NumPy's object for a type.
pub fn descriptor(py: Python<'_>, element: ElementType) -> PyResult<Bound<'_, PyArrayDescr>> {
    static ALL: PyOnceLock<Vec<Py<PyArrayDescr>>> = PyOnceLock::new();
    let named = |element: &ElementType| PyArrayDescr::new(py, element.name()).map(Bound::unbind);
    Ok(ALL.get_or_try_init(py, || ElementType::ALL.iter().map(named).collect())?[element as usize]
        .bind(py)
        .clone())
}

/// The type that NumPy's object stands for, in either byte order.
pub fn element_of(descriptor: &Bound<'_, PyArrayDescr>) -> Option<ElementType> {
    let class = match descriptor.kind() {
        b'b' => Class::Bool,
        b'u' => Class::Unsigned,
        b'i' => Class::Signed,
        b'f' => Class::Real,
        b'c' => Class::Complex,
        _ => return None,
    };
    ElementType::of(class, descriptor.itemsize())
}

/// A NumPy array's own memory, if its type, its byte order and its alignment allow that.
pub fn borrowed(array: &Bound<'_, PyUntypedArray>) -> PyResult<Option<Array>> {
    let descriptor = array.dtype();
    let Some(element) = element_of(&descriptor)
        .filter(|_| descriptor.is_native_byteorder() != Some(false) && array.is_aligned())
    else {
        return Ok(None);
    };
    let size = element.size() as isize;
    if array
        .shape()
        .iter()
        .zip(array.strides())
        .any(|(&extent, stride)| extent > 1 && stride % size != 0)
    {
        return Ok(None);
    }
    let strides: SmallVec<[_; 5]> = array.strides().iter().map(|stride| stride / size).collect();
    // SAFETY: the array is alive and aligned, and the owner keeps it so.
    let (borrowed, flags): (_, i32) = unsafe {
        let fields = &*_PyArray_GET_ITEM_DATA(array.as_array_ptr());
        (
            Array::borrow(
                fields.data.cast(),
                element,
                array.shape(),
                &strides,
                Box::new(array.clone().unbind()),
            ),
            fields.flags,
        )
    };
    let borrowed = borrowed.or_raise()?;
    Ok(Some(if flags & NPY_ARRAY_WRITEABLE == 0 { borrowed.read_only() } else { borrowed }))
}

fn to_resident(py: Python<'_>, array: Array, is_number: bool) -> PyResult<Py<PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let class = CLASS.import(py, "tercet._arrays.array", "Array")?;
    PENDING.set(Some(Resident { held: Held::new(array), is_number }));
    let made = class.call0();
    PENDING.take();
    made.map(Bound::unbind)
}

/// A `tercet.Array` if the array is resident, and else a NumPy array.
pub fn to_python(py: Python<'_>, array: Array) -> PyResult<Py<PyAny>> {
    let Some(address) = array.address().filter(|_| array.home().is_none()) else {
        return to_resident(py, array, false);
    };
    let size = array.element().size() as isize;
    let mut shape: SmallVec<[_; 5]> =
        array.shape().iter().map(|&extent| extent as npy_intp).collect();
    let mut strides: SmallVec<[_; 5]> =
        array.layout().strides().iter().map(|stride| stride.wrapping_mul(size)).collect();
    let descriptor = descriptor(py, array.element())?;
    let flags = if array.is_writeable() { NPY_ARRAY_WRITEABLE } else { 0 };
    let memory = Py::new(py, Memory(array))?;
    // SAFETY: the layout lies in the memory, which the new array owns as its base. Both calls take over a reference.
    unsafe {
        let made = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            PyUntypedArray::type_object_raw(py),
            descriptor.into_dtype_ptr(),
            shape.len() as i32,
            shape.as_mut_ptr(),
            strides.as_mut_ptr(),
            address.cast(),
            flags,
            std::ptr::null_mut(),
        );
        let made = Bound::from_owned_ptr_or_err(py, made)?;
        if PY_ARRAY_API.PyArray_SetBaseObject(py, made.as_ptr().cast(), memory.into_ptr()) != 0 {
            return Err(PyErr::fetch(py));
        }
        Ok(made.unbind())
    }
}

/// The same, but an array without axes is a number: NumPy's, or a `tercet.Array` that acts as one.
pub fn to_python_value(py: Python<'_>, array: Array) -> PyResult<Py<PyAny>> {
    match (array.ndim(), array.home()) {
        (0, Some(_)) => to_resident(py, array, true),
        (0, None) => to_python(py, array)?.bind(py).get_item(()).map(Bound::unbind),
        _ => to_python(py, array),
    }
}

/// One of NumPy's numbers.
pub fn to_number<T: Scalar>(py: Python<'_>, mut number: T) -> PyResult<Py<PyAny>> {
    let descriptor = descriptor(py, T::DTYPE.into())?;
    // SAFETY: the number has the descriptor's type, and NumPy copies it. The descriptor is only borrowed.
    unsafe {
        let made = PY_ARRAY_API.PyArray_Scalar(
            py,
            (&raw mut number).cast(),
            descriptor.as_dtype_ptr(),
            std::ptr::null_mut(),
        );
        Bound::from_owned_ptr_or_err(py, made).map(Bound::unbind)
    }
}

/// The result of a typed call: a `tercet.Array` if it is in a device's memory, and else a NumPy array.
pub fn export<T: Scalar>(
    py: Python<'_>,
    device: &Context,
    result: tercet::Array<T>,
) -> PyResult<Py<PyAny>> {
    let home = result.view().buffer().map(|_| Place::of(device));
    to_python(py, Array::adopt(result, home).or_raise()?)
}

/// A result in host memory, as a NumPy array.
pub fn export_host<T: Scalar>(py: Python<'_>, result: tercet::Array<T>) -> PyResult<Py<PyAny>> {
    to_python(py, Array::adopt(result, None).or_raise()?)
}
