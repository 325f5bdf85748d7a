//! Opening devices, and running a call on one without the GIL.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use tercet::{CancelToken, Context, DeviceBuilder, Progress, ThreadCount};

use crate::errors::OrRaise;

thread_local! {
    static KEPT: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Keeps a host function's exception, for the [`Device::run`] on this thread to raise as it is.
pub fn keep_exception(error: PyErr) {
    KEPT.set(Some(error));
}

/// Calls into Python. An exception stops the running call, and is raised when that returns.
pub fn call_back<T>(body: impl FnOnce(Python<'_>) -> PyResult<T>) -> tercet::Result<T> {
    Python::attach(body).map_err(|error| {
        keep_exception(error);
        tercet::Error::new(tercet::ErrorKind::Cancelled, "a function raised an exception.")
    })
}

/// The package-wide settings.
#[pyclass(frozen, module = "tercet._native")]
pub struct Builder {
    builder: DeviceBuilder,
    #[pyo3(get)]
    threads: usize,
}

type BackendRow = (
    String,
    bool,
    Option<String>,
    Option<String>,
    bool,
    Vec<String>,
    bool,
    Vec<(String, bool, String)>,
);

#[pymethods]
impl Builder {
    #[new]
    fn new(threads: Option<usize>, fast_mode: bool, turn: usize) -> PyResult<Self> {
        let threads = threads.map_or(ThreadCount::Auto, ThreadCount::Fixed).resolve().or_raise()?;
        Ok(Self {
            builder: tercet::routes::in_turn(tercet::Device::builder(), turn)
                .threads(ThreadCount::Fixed(threads))
                .fast_mode(fast_mode),
            threads,
        })
    }

    fn open(&self, py: Python<'_>, name: &str) -> PyResult<Device> {
        let device = py.detach(|| self.builder.open_named(name)).or_raise()?;
        Ok(Device { context: Context::clone(&device), progress: None })
    }

    fn backends(&self, py: Python<'_>) -> Vec<BackendRow> {
        let row = |info: tercet::BackendInfo| {
            let precisions = info.precisions.iter().map(ToString::to_string).collect();
            let libraries = info
                .libraries
                .into_iter()
                .map(|info| (info.name, info.active, info.reason))
                .collect();
            (
                info.name,
                info.available,
                info.reason,
                info.device,
                info.software,
                precisions,
                info.qualified,
                libraries,
            )
        };
        py.detach(|| self.builder.backends()).into_iter().map(row).collect()
    }

    /// The name of the backend for a workload, and the reason.
    fn select(&self, py: Python<'_>, workload: &Workload) -> (&'static str, String) {
        let choice = py.detach(|| self.builder.select(&workload.0));
        (choice.backend.name(), choice.reason)
    }
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Workload(pub tercet::Workload);

#[pyclass(frozen, module = "tercet._native")]
pub struct Device {
    pub context: Context,
    progress: Option<Arc<Py<PyAny>>>,
}

#[pymethods]
impl Device {
    /// The backend's name, the name of this very device, and whether it works in host memory.
    #[getter]
    fn place(&self) -> (&str, &str, bool) {
        let backend = self.context.backend();
        (backend.name(), backend.address(), backend.memory().is_none())
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        self.run(py, Context::synchronize)
    }

    /// The same device, with its calls recorded and reported.
    fn watched(
        &self,
        records: Vec<PyRef<'_, Record>>,
        progress: Option<Py<PyAny>>,
        reason: Option<&str>,
    ) -> Self {
        let context =
            reason.map_or_else(|| self.context.clone(), |reason| self.context.with_reason(reason));
        Self {
            context: records.iter().fold(context, |context, record| context.with_record(&record.0)),
            progress: progress.map(Arc::new),
        }
    }
}

impl Device {
    /// Runs `work` without the GIL. Python's signal handlers and the progress callback run at each
    /// report; an exception from either cancels the work, and is raised as it is.
    pub fn run<O: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Context) -> tercet::Result<O> + Send,
    ) -> PyResult<O> {
        let (token, raised) = (CancelToken::new(), Arc::new(OnceLock::<PyErr>::new()));
        let context = self.context.with_cancel(&token);
        let (callback, slot) = (self.progress.clone(), raised.clone());
        let context = context.with_progress(move |Progress { done, total, .. }| {
            let report = |py: Python<'_>| {
                py.check_signals()?;
                callback.iter().try_for_each(|callback| callback.call1(py, (done, total)).map(drop))
            };
            if let Some(Err(error)) = Python::try_attach(report) {
                slot.get_or_init(|| error);
                token.cancel();
            }
        });
        let result = py.detach(|| work(&context));
        match KEPT.take().or_else(|| raised.get().map(|error| error.clone_ref(py))) {
            Some(error) => Err(error),
            None => result.or_raise(),
        }
    }
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Record(tercet::Record);

#[pymethods]
impl Record {
    #[new]
    fn new() -> Self {
        Self(tercet::Record::new())
    }

    fn calls(&self) -> Vec<(&'static str, String, String, bool, Option<String>)> {
        let row = |call: tercet::CallRecord| {
            (call.kernel, call.backend, call.dtype.to_string(), call.fast_mode, call.reason)
        };
        self.0.calls().into_iter().map(row).collect()
    }

    fn counts(&self) -> (u64, u64, u64, u64) {
        (self.0.uploaded_bytes(), self.0.downloaded_bytes(), self.0.allocations(), self.0.waits())
    }
}
