//! The device and the outputs of a typed call.

use pyo3::prelude::*;
use smallvec::SmallVec;
use tercet::Context;
use tercet_dynamic::{Array, Outputs, Place, Site, Spec};

use crate::array::to_python;
use crate::destinations::Destinations;
use crate::operand::{Element, Integers, array_of};
use crate::session::{Backend, Reporter, call_back, run_watched};

#[pyclass(frozen, module = "tercet._native")]
pub struct Workload(pub tercet::Workload);

/// A function that describes the work, for `backend="auto"`.
fn weigh(workload: &Option<Py<PyAny>>) -> tercet_dynamic::Result<Option<tercet::Workload>> {
    let describe = |function: &Py<PyAny>| {
        call_back(|py| Ok(function.bind(py).call0()?.cast::<Workload>()?.get().0.clone()))
    };
    Ok(workload.as_ref().map(describe).transpose()?)
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Device {
    pub context: Context,
    place: Place,
    reporter: Reporter,
}

fn arrays_of(objects: &[Bound<'_, PyAny>]) -> PyResult<SmallVec<[Array; 2]>> {
    objects.iter().map(|object| array_of(object, "an operand")).collect()
}

impl Device {
    /// The one that `choose` finds.
    pub fn chosen(
        py: Python<'_>,
        backend: &Backend,
        choose: impl for<'s> FnOnce(&'s tercet_dynamic::Session<'s>) -> tercet_dynamic::Result<Site<'s>>
        + Send,
    ) -> PyResult<Self> {
        let ((context, place), reporter) =
            backend.choose(py, |session| choose(session).map(|site| (site.context, site.place)))?;
        Ok(Self { context, place, reporter })
    }

    /// Runs `work` without the GIL.
    pub fn run<O: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Context) -> tercet::Result<O> + Send,
    ) -> PyResult<O> {
        self.run_dynamic(py, |device| Ok(work(device)?))
    }

    /// The same for work on dynamic arrays.
    pub fn run_dynamic<O: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Context) -> tercet_dynamic::Result<O> + Send,
    ) -> PyResult<O> {
        run_watched(py, &self.reporter, |watch| work(&watch(self.context.clone())))
    }
}

#[pymethods]
impl Device {
    /// The device of a call on `arrays` that names `backend`.
    #[new]
    #[pyo3(signature = (backend, kernel = "", arrays = Vec::new(), workload = None, home = None))]
    fn new(
        py: Python<'_>,
        backend: Backend,
        kernel: &str,
        arrays: Vec<Bound<'_, PyAny>>,
        workload: Option<Py<PyAny>>,
        home: Option<String>,
    ) -> PyResult<Self> {
        let arrays = arrays_of(&arrays)?;
        Self::chosen(py, &backend.or_at(home), |session| {
            session.site(kernel, &arrays, || weigh(&workload))
        })
    }

    #[getter]
    fn backend(&self) -> &str {
        self.place.backend()
    }

    #[getter]
    fn address(&self) -> &str {
        self.place.address()
    }

    #[getter]
    fn is_host(&self) -> bool {
        self.place.is_host()
    }

    #[getter]
    fn has_float64(&self) -> bool {
        self.context.backend().admit("dtypes", tercet::DType::F64).is_ok()
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        self.run(py, Context::synchronize)
    }
}

/// A call on `sources`, with one result for each of `specs`. Its kernel runs on `device`, and writes to `targets`.
#[pyclass(module = "tercet._native")]
pub struct Call {
    #[pyo3(get)]
    device: Py<Device>,
    #[pyo3(get)]
    targets: Vec<Py<PyAny>>,
    outputs: Option<Outputs>,
    destinations: Destinations,
}

#[pymethods]
impl Call {
    #[new]
    #[pyo3(signature = (kernel, sources, specs, out, backend, workload = None))]
    fn new(
        py: Python<'_>,
        kernel: &str,
        sources: Vec<Bound<'_, PyAny>>,
        specs: Vec<(Integers, Element)>,
        out: Option<&Bound<'_, PyAny>>,
        backend: Backend,
        workload: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let sources = arrays_of(&sources)?;
        let destinations = Destinations::new(kernel, out, specs.len())?;
        let specs = specs
            .iter()
            .map(|(shape, element)| Ok((shape.shape(kernel)?, element.0)))
            .collect::<PyResult<Vec<Spec>>>()?;
        let mut outputs = None;
        let device = Device::chosen(py, &backend, |session| {
            let (site, found) = session.prepare(
                kernel,
                &sources.iter().collect::<Vec<_>>(),
                &specs,
                &destinations.arrays,
                || weigh(&workload),
            )?;
            outputs = Some(found);
            Ok(site)
        })?;
        let targets = outputs
            .iter()
            .flat_map(|outputs| &outputs.targets)
            .map(|target| to_python(py, target.clone()));
        Ok(Self {
            device: Py::new(py, device)?,
            targets: targets.collect::<PyResult<_>>()?,
            outputs,
            destinations,
        })
    }

    /// The results, once the kernel has run.
    fn finish(&mut self, py: Python<'_>) -> PyResult<Vec<Py<PyAny>>> {
        let Some(outputs) = self.outputs.take().filter(|_| !self.destinations.arrays.is_empty())
        else {
            return Ok(std::mem::take(&mut self.targets));
        };
        self.destinations.deliver(
            py,
            Backend::default().run(py, |session| outputs.finish(session))?,
            to_python,
        )
    }
}
