//! The arrays that `out=` names.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyTuple};
use smallvec::SmallVec;
use tercet_dynamic::Array;

use crate::array::{borrowed, element_of, to_python};
use crate::operand::{array_of, plain_array};

#[derive(Default)]
pub struct Destinations {
    /// As a dynamic call takes them. There are none without `out=`.
    pub arrays: SmallVec<[Array; 2]>,
    /// Each as it is returned, and whether its array only stands in for one that is byte-swapped or unaligned.
    objects: Vec<(Py<PyAny>, bool)>,
}

impl Destinations {
    /// For a call with `count` results.
    pub fn new(kernel: &str, out: Option<&Bound<'_, PyAny>>, count: usize) -> PyResult<Self> {
        let mut destinations = Self::default();
        let Some(out) = out else { return Ok(destinations) };
        if count == 1 && !out.is_instance_of::<PyTuple>() {
            return destinations.add(kernel, out).map(|()| destinations);
        }
        if !(out.is_instance_of::<PyTuple>() || out.is_instance_of::<PyList>())
            || out.len()? != count
        {
            return Err(PyTypeError::new_err(format!(
                "{kernel}: out must be a tuple of {count} arrays."
            )));
        }
        out.try_iter()?.try_for_each(|item| destinations.add(kernel, &item?))?;
        Ok(destinations)
    }

    fn add(&mut self, kernel: &str, given: &Bound<'_, PyAny>) -> PyResult<()> {
        static ADOPTED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let Ok(numpy) = given.cast::<PyUntypedArray>() else {
            let object = ADOPTED
                .import(given.py(), "tercet._arrays.operands", "adopted")?
                .call1((given,))?;
            let refusal = || {
                Err(PyTypeError::new_err(format!(
                    "{kernel}: out must hold arrays, not {}.",
                    given.get_type().name()?
                )))
            };
            self.arrays.push(plain_array(&object)?.map_or_else(refusal, Ok)?);
            self.objects.push((object.unbind(), false));
            return Ok(());
        };
        let own = borrowed(numpy)?;
        self.objects.push((given.clone().unbind(), own.is_none()));
        self.arrays.push(match own {
            Some(array) => array,
            None if element_of(&numpy.dtype()).is_none() => {
                return Err(PyTypeError::new_err(format!(
                    "{kernel}: out holds {}, which no result has. Give it the result's type.",
                    numpy.dtype()
                )));
            }
            None if !given.getattr("flags")?.getattr("writeable")?.is_truthy()? => {
                return Err(PyValueError::new_err(format!("{kernel}: out is read-only.")));
            }
            None => array_of(given, "out")?,
        });
        Ok(())
    }

    /// The results as Python's objects: those that `out=` gave, or else new ones.
    pub fn deliver(
        &self,
        py: Python<'_>,
        results: impl IntoIterator<Item = Array>,
        convert: fn(Python<'_>, Array) -> PyResult<Py<PyAny>>,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let deliver = |(place, result)| match self.objects.get(place) {
            None => convert(py, result),
            Some::<&(Py<PyAny>, bool)>((object, is_replaced)) => {
                if *is_replaced {
                    object.bind(py).set_item(py.Ellipsis(), to_python(py, result)?)?;
                }
                Ok(object.clone_ref(py))
            }
        };
        results.into_iter().enumerate().map(deliver).collect()
    }

    /// The same for one result.
    pub fn deliver_one(
        &self,
        py: Python<'_>,
        result: Array,
        convert: fn(Python<'_>, Array) -> PyResult<Py<PyAny>>,
    ) -> PyResult<Py<PyAny>> {
        Ok(self.deliver(py, [result], convert)?.swap_remove(0))
    }
}
