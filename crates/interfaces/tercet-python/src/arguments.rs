//! The arguments of a traced function, and that function element by element or as a stencil.

use numpy::{IntoPyArray, PyArrayDescr, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use tercet::elementwise::{ApplyOptions, Boundary, Stencil};
use tercet::{Complex64, Scalar, Split};
use tercet_dynamic::{Argument, Array, Number, Operand, Scope, Session};

use crate::array::{descriptor, to_number, to_python_value};
use crate::destinations::Destinations;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Integers, named, operand_of};
use crate::session::Backend;
use crate::trace::Function;

/// A second device, and its share unless that is to be measured.
#[derive(FromPyObject)]
pub struct Helper<'py> {
    device: PyRef<'py, Device>,
    share: Option<f64>,
}

impl Helper<'_> {
    pub fn split(self) -> Split {
        let device = self.device.context.unwatched();
        self.share.map_or_else(|| Split::measured(&device), |share| Split::fixed(&device, share))
    }
}

/// What a stencil reads around each element.
#[derive(FromPyObject)]
pub struct Neighbourhood {
    /// The number of real fields.
    fields: usize,
    /// Each input's field and offset.
    taps: Vec<(usize, Vec<isize>)>,
    boundary: String,
    /// What lies beyond a constant boundary.
    value: Complex64,
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Arguments {
    pub own: tercet_dynamic::Arguments,
    backend: Backend,
}

impl Arguments {
    /// A truth value for each member, as NumPy's.
    pub fn export_flags(&self, py: Python<'_>, flags: Vec<bool>) -> PyResult<Py<PyAny>> {
        static TRUTHS: [PyOnceLock<Py<PyAny>>; 2] = [PyOnceLock::new(), PyOnceLock::new()];
        Ok(match flags[..] {
            [flag] if self.own.shape.is_empty() => {
                let name = if flag { "True_" } else { "False_" };
                TRUTHS[usize::from(flag)].import(py, "numpy", name)?.clone().unbind()
            }
            _ => flags.into_pyarray(py).reshape(&self.own.shape[..])?.into_any().unbind(),
        })
    }

    /// The array at a place.
    pub fn array(&self, place: usize) -> PyResult<&Array> {
        self.own.values[place]
            .value
            .array()
            .ok_or_else(|| PyValueError::new_err("a vector must be an array"))
    }

    /// A solver's result, which resides with the first resident argument, or else is NumPy's.
    pub fn export<T: Scalar>(
        &self,
        py: Python<'_>,
        result: tercet::Array<T>,
    ) -> PyResult<Py<PyAny>> {
        let Some(resident) = self.own.arrays().find(|array| array.home().is_some()) else {
            return match result.as_slice() {
                Ok(&[number]) if result.shape().is_empty() => to_number(py, number),
                _ => to_python_value(py, Array::adopt(result, None).or_raise()?),
            };
        };
        to_python_value(
            py,
            Backend::default().run(py, |session| session.holder(resident)?.adopt(result))?,
        )
    }
}

#[pymethods]
impl Arguments {
    /// The values at `vectors` have a member's numbers on their last axes.
    #[new]
    fn new(
        kernel: &str,
        names: Vec<PyBackedStr>,
        values: &Bound<'_, PyAny>,
        vectors: Vec<usize>,
        backend: Backend,
    ) -> PyResult<Self> {
        let names: SmallVec<[&str; 4]> = names.iter().map(|name| &**name).collect();
        let argument = |(place, value): (usize, PyResult<Bound<'_, PyAny>>)| {
            Ok(Argument {
                value: operand_of(&value?, names.get(place).unwrap_or(&"an argument"))?,
                is_vector: vectors.contains(&place),
            })
        };
        let given: SmallVec<[_; 4]> =
            values.try_iter()?.enumerate().map(argument).collect::<PyResult<_>>()?;
        // A call on numbers alone is all overhead, and needs no device to convert them.
        let own = if given.iter().all(|argument| argument.value.array().is_none()) {
            let session = Session {
                scope: &Scope::default(),
                backend: None,
                home: None,
                watch: &|context| context,
            };
            tercet_dynamic::Arguments::new(&session, kernel, &names, given).or_raise()?
        } else {
            backend.run(values.py(), |session| {
                tercet_dynamic::Arguments::new(session, kernel, &names, given)
            })?
        };
        Ok(Self { own, backend })
    }

    fn with_complex(&self, py: Python<'_>, place: usize) -> PyResult<Self> {
        Ok(Self {
            own: self.backend.run(py, |session| self.own.with_complex(session, place))?,
            backend: self.backend.clone(),
        })
    }

    /// The batch.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.own.shape)
    }

    /// The real type of the call.
    #[getter]
    fn real<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        descriptor(py, self.own.dtype(false).into())
    }

    fn is_complex(&self, place: usize) -> bool {
        self.own.values[place].value.element().is_complex()
    }

    fn is_array(&self, place: usize) -> bool {
        self.own.values[place].value.array().is_some()
    }

    /// The length of a member's vector.
    fn length(&self, place: usize, name: &str) -> PyResult<usize> {
        self.own.length(place, name).or_raise()
    }

    /// The value, if it is one real number for all members.
    fn number(&self, place: usize) -> Option<f64> {
        if let Operand::Number(Number::Real(value)) = self.own.values[place].value {
            Some(value)
        } else {
            None
        }
    }

    /// Where a solver runs that evaluates its function about this often for each member.
    #[pyo3(signature = (function = None, evaluations = 1))]
    fn device(
        &self,
        py: Python<'_>,
        function: Option<&Function>,
        evaluations: usize,
    ) -> PyResult<Device> {
        Device::chosen(py, &self.backend, |session| {
            self.own.site(session, function.map(|function| (&function.0, evaluations)))
        })
    }

    /// `results` has each result's shape for one member, and whether it is complex.
    #[pyo3(signature = (function, results, out, *, helper = None, neighbourhood = None))]
    fn evaluate(
        &self,
        py: Python<'_>,
        function: &Function,
        results: Vec<(Integers, bool)>,
        out: Option<&Bound<'_, PyAny>>,
        helper: Option<Helper<'_>>,
        neighbourhood: Option<Neighbourhood>,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let kernel = &self.own.kernel;
        let results = results
            .iter()
            .map(|(member, is_complex)| Ok((member.shape(kernel)?, *is_complex)))
            .collect::<PyResult<Vec<_>>>()?;
        let destinations = Destinations::new(kernel, out, results.len())?;
        let options = helper
            .map(Helper::split)
            .into_iter()
            .fold(ApplyOptions::default(), ApplyOptions::split);
        let stencil = neighbourhood.map(|Neighbourhood { fields, taps, boundary, value }| {
            let rules = [
                ("periodic", Boundary::Periodic),
                ("nearest", Boundary::Nearest),
                ("reflect", Boundary::Reflect),
                ("mirror", Boundary::Mirror),
                ("constant", Boundary::Constant(value)),
            ];
            let boundary = named(&boundary, &rules).ok_or_else(|| {
                PyValueError::new_err(format!("there is no boundary {boundary:?}."))
            })?;
            Ok::<_, PyErr>(Stencil::from_taps(function.0.clone(), fields, taps, boundary))
        });
        let stencil = stencil.transpose()?;
        let found = self.backend.run(py, |session| {
            self.own.evaluate(
                session,
                &function.0,
                stencil.as_ref(),
                &results,
                &destinations.arrays,
                &options,
            )
        })?;
        destinations.deliver(py, found, to_python_value)
    }
}
