//! The backend and the threads that are set, the list of backends, and records.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tercet_dynamic::{Devices, Scope};

use crate::errors::OrRaise;
use crate::session::{Record, Settings, current_scope};

/// A dictionary of named values.
macro_rules! fields {
    ($py:expr, $($name:ident = $value:expr),* $(,)?) => {{
        let fields = PyDict::new($py);
        $(fields.set_item(stringify!($name), $value)?;)*
        Ok::<_, PyErr>(fields)
    }};
}

#[pymethods]
impl Settings {
    #[new]
    #[pyo3(signature = (threads, fast_mode, turn = 0))]
    fn new(threads: Option<usize>, fast_mode: bool, turn: usize) -> Self {
        Self(Arc::new(Devices::new(threads, fast_mode, turn)))
    }

    /// Those of this thread.
    #[staticmethod]
    fn current(py: Python<'_>) -> PyResult<Self> {
        Ok(Self(current_scope(py)?.0.devices()))
    }

    fn make_default(&self) {
        Scope::set_default_devices(self.0.clone());
    }

    #[getter]
    fn threads(&self) -> Option<usize> {
        self.0.threads
    }

    #[getter]
    fn fast_mode(&self) -> bool {
        self.0.fast_mode
    }

    #[getter]
    fn turn(&self) -> usize {
        self.0.turn
    }

    fn thread_count(&self) -> PyResult<usize> {
        self.0.thread_count().or_raise()
    }

    /// Opens a device afresh, which raises if it has been lost.
    fn reopen(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        let builder = self.0.builder().or_raise()?;
        py.detach(|| builder.open_named(name)).map(drop).or_raise()
    }

    fn backends<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let builder = self.0.builder().or_raise()?;
        let library = |info: tercet::LibraryInfo| {
            fields!(py, name = info.name, active = info.active, reason = info.reason)
        };
        let row = |info: tercet::BackendInfo| {
            fields!(
                py,
                name = info.name,
                available = info.available,
                reason = info.reason,
                device = info.device,
                software = info.software,
                precisions =
                    pyo3::types::PyTuple::new(py, info.precisions.iter().map(ToString::to_string))?,
                qualified = info.qualified,
                libraries =
                    info.libraries.into_iter().map(library).collect::<PyResult<Vec<_>>>()?,
            )
        };
        py.detach(|| builder.backends()).into_iter().map(row).collect()
    }
}

#[pymethods]
impl Record {
    #[new]
    fn new() -> Self {
        Self(tercet::Record::new())
    }

    fn calls<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let row = |call: tercet::CallRecord| {
            fields!(
                py,
                kernel = call.kernel,
                backend = call.backend,
                dtype = call.element.name(),
                fast_mode = call.fast_mode,
                reason = call.reason
            )
        };
        self.0.calls().into_iter().map(row).collect()
    }

    #[getter]
    fn uploaded_bytes(&self) -> u64 {
        self.0.uploaded_bytes()
    }

    #[getter]
    fn downloaded_bytes(&self) -> u64 {
        self.0.downloaded_bytes()
    }

    #[getter]
    fn allocations(&self) -> u64 {
        self.0.allocations()
    }

    #[getter]
    fn waits(&self) -> u64 {
        self.0.waits()
    }

    #[getter]
    fn launches(&self) -> u64 {
        self.0.launches()
    }

    #[getter]
    fn submissions(&self) -> u64 {
        self.0.submissions()
    }
}

#[pyfunction]
fn get_backend(py: Python<'_>) -> PyResult<String> {
    Ok(current_scope(py)?.0.backend().to_string())
}

/// A backend's name in its plain form, once the backend has opened.
#[pyfunction]
fn checked_backend(py: Python<'_>, name: &Bound<'_, PyAny>) -> PyResult<String> {
    let refusal = |_| {
        pyo3::exceptions::PyTypeError::new_err(format!(
            "a backend is named by a string such as \"cpu\", not {name:?}."
        ))
    };
    let (name, scope): (String, _) = (name.extract().map_err(refusal)?, current_scope(py)?.0);
    py.detach(|| scope.checked(&name)).or_raise()
}

#[pyfunction]
fn set_default_backend(name: String) {
    Scope::set_default_backend(name);
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The environment is read as the package is imported.
    Scope::default().backend();
    add_functions!(module, get_backend, checked_backend, set_default_backend);
    module.add_class::<Settings>()?;
    module.add_class::<Record>()
}
