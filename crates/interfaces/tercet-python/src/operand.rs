//! Python's values as the operands, shapes, types and indices of dynamic calls.

use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::{PyIndexError, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PySlice, PyTuple};
use smallvec::{SmallVec, smallvec};
use tercet::{Complex64, DType, Scalar, View, ViewMut};
use tercet_dynamic::shape::{Shape, Tuple};
use tercet_dynamic::{Array, ElementType, Index, Number};

use crate::array::{Resident, borrowed, element_of};
use crate::errors::OrRaise;

pub(crate) use tercet_dynamic::{with_real, with_scalar};

/// Runs `$body` with `$T` as the type of an operand whose precision is `$R`.
macro_rules! with_kind {
    ($operand:expr, $R:ty, $T:ident => $body:expr) => {
        tercet_dynamic::with_parts!($operand.dtype.is_complex(), $R, $T => $body)
    };
}
pub(crate) use with_kind;

/// The type that NumPy calls `name`.
pub fn parse_dtype(name: &str) -> PyResult<DType> {
    let found = ElementType::ALL.into_iter().find(|element| element.name() == name);
    found
        .and_then(ElementType::dtype)
        .ok_or_else(|| PyTypeError::new_err(format!("unsupported dtype {name}")))
}

/// A `tercet.Array` or a plain NumPy array, as it is.
pub fn plain_array(object: &Bound<'_, PyAny>) -> PyResult<Option<Array>> {
    if let Ok(array) = object.cast_exact::<PyUntypedArray>() {
        return borrowed(array);
    }
    Ok(object.cast::<Resident>().ok().map(|resident| resident.get().held.get().clone()))
}

/// Anything that stands for an array. It is copied only if it must be.
pub fn array_of(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Array> {
    static COERCE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if let Some(array) = plain_array(object)? {
        return Ok(array);
    }
    let coerced =
        COERCE.import(object.py(), "tercet._arrays.operands", "coerce")?.call1((object, name))?;
    plain_array(&coerced)?
        .ok_or_else(|| PyTypeError::new_err(format!("{name} is no array of numbers.")))
}

/// One of Python's own numbers. NumPy's, which have a precision, are not.
pub fn number_of(object: &Bound<'_, PyAny>) -> PyResult<Option<Number>> {
    let is_plain = || {
        Ok::<_, PyErr>(
            object.is_exact_instance_of::<PyFloat>()
                || object.is_exact_instance_of::<PyComplex>()
                || !object.hasattr("dtype")?,
        )
    };
    Ok(if let Ok(number) = object.cast::<PyFloat>() {
        is_plain()?.then(|| Number::Real(number.value()))
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Some(Number::Bool(truth.is_true()))
    } else if object.is_instance_of::<PyInt>() {
        Some(
            object
                .extract::<i64>()
                .map(i128::from)
                .or_else(|_| object.extract())
                .map(Number::Integer)
                .or_else(|_| object.extract().map(Number::Real))?,
        )
    } else if let Ok(number) = object.cast::<PyComplex>() {
        is_plain()?.then(|| Number::Complex(Complex64::new(number.real(), number.imag())))
    } else {
        None
    })
}

/// A number or an array.
pub fn operand_of(object: &Bound<'_, PyAny>, name: &str) -> PyResult<tercet_dynamic::Operand> {
    Ok(match number_of(object)? {
        Some(number) => tercet_dynamic::Operand::Number(number),
        None => array_of(object, name)?.into(),
    })
}

/// One number, which may be NumPy's or an array without axes.
pub struct Single(pub Number);

impl FromPyObject<'_, '_> for Single {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let item = if object.getattr_opt("ndim")?.is_some_and(|ndim| ndim.eq(0).unwrap_or(false)) {
            object.call_method0("item")?
        } else {
            object.to_owned()
        };
        number_of(&item)?.map(Self).ok_or_else(|| {
            PyTypeError::new_err(format!("expected one number, not {:?}.", &*object))
        })
    }
}

/// An array of one of the four types, for a typed call.
pub struct Operand {
    pub array: Array,
    pub dtype: DType,
}

impl FromPyObject<'_, '_> for Operand {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let array = array_of(&object, "an operand")?;
        Ok(Self { dtype: array.dtype().or_raise()?, array })
    }
}

impl Operand {
    pub fn is_complex(&self) -> bool {
        self.dtype.is_complex()
    }

    pub fn view<T: Scalar>(&self) -> PyResult<View<'_, T>> {
        self.array.view().or_raise()
    }

    /// The package passes only outputs that share no memory with another operand.
    pub fn view_mut<T: Scalar>(&mut self) -> PyResult<ViewMut<'_, T>> {
        self.array.view_mut().or_raise()
    }
}

/// What a `dtype=` argument names.
#[derive(Clone, Copy)]
pub struct Element(pub ElementType);

impl FromPyObject<'_, '_> for Element {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if object.is_none() {
            return Ok(Self(ElementType::F64));
        }
        let descriptor = PyArrayDescr::new(object.py(), &*object)?;
        element_of(&descriptor).map(Self).ok_or_else(|| {
            PyTypeError::new_err(format!("dtype must be bool, an integer type, float32, float64, complex64 or complex128, not {descriptor}."))
        })
    }
}

/// An integer that is held at the ends of `isize`, where no array reaches.
fn saturated(object: &Bound<'_, PyAny>) -> PyResult<isize> {
    match object.extract::<isize>() {
        Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => {
            Ok(if object.gt(0)? { isize::MAX } else { -isize::MAX })
        }
        found => found,
    }
}

/// An integer, or a sequence of them.
pub struct Integers(pub SmallVec<[isize; 5]>);

impl FromPyObject<'_, '_> for Integers {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match (!object.is_instance_of::<PyInt>()).then(|| object.try_iter().ok()).flatten() {
            Some(items) => items.map(|item| saturated(&item?)).collect::<PyResult<_>>().map(Self),
            None => Ok(Self(smallvec![saturated(&object)?])),
        }
    }
}

impl Integers {
    /// As the axes of a call, where `None` stands for all.
    pub fn axes(given: &Option<Self>) -> Option<&[isize]> {
        given.as_ref().map(|axes| &axes.0[..])
    }

    pub fn shape(&self, kernel: &str) -> PyResult<Shape> {
        let extents = self
            .0
            .iter()
            .map(|&extent| usize::try_from(extent).ok().filter(|_| extent < isize::MAX));
        extents.collect::<Option<_>>().ok_or_else(|| {
            PyValueError::new_err(format!("{kernel}: {} is not a shape.", Tuple(&self.0)))
        })
    }
}

fn item_of(item: &Bound<'_, PyAny>) -> PyResult<Index> {
    let py = item.py();
    if let Ok(slice) = item.cast::<PySlice>() {
        let part = |name| {
            slice
                .getattr(name)
                .and_then(|part| (!part.is_none()).then(|| saturated(&part)).transpose())
        };
        let [start, stop, step] =
            [pyo3::intern!(py, "start"), pyo3::intern!(py, "stop"), pyo3::intern!(py, "step")]
                .map(part);
        return Ok(Index::Slice { start: start?, stop: stop?, step: step?.unwrap_or(1) });
    } else if item.is_none() {
        return Ok(Index::NewAxis);
    } else if item.is(py.Ellipsis()) {
        return Ok(Index::Ellipsis);
    }
    let is_integer = item.cast::<Resident>().is_ok_and(|resident| {
        resident.get().is_number && resident.get().held.get().element().is_integer()
    });
    let is_sequence = item.hasattr(pyo3::intern!(py, "__len__"))?
        && !is_integer
        && !item.is_instance_of::<pyo3::types::PyString>();
    if is_sequence {
        return array_of(item, "an index").map(Index::Array);
    } else if item.is_instance_of::<PyBool>() || !item.hasattr(pyo3::intern!(py, "__index__"))? {
        let kind = item.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "a tercet.Array takes integers, slices, ..., None, masks and arrays of integers, not {kind}."
        )));
    }
    item.extract::<i64>()
        .map(|index| Index::Integer(index.into()))
        .map_err(|_| PyIndexError::new_err(format!("index {item} is out of bounds.")))
}

/// What stands between the brackets.
pub fn index_of(key: &Bound<'_, PyAny>) -> PyResult<SmallVec<[Index; 2]>> {
    match key.cast::<PyTuple>() {
        Ok(items) => items.iter().map(|item| item_of(&item)).collect(),
        Err(_) => Ok(smallvec![item_of(key)?]),
    }
}

/// The value that a name stands for.
pub fn named<V: Copy>(name: &str, choices: &[(&str, V)]) -> Option<V> {
    choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1)
}
