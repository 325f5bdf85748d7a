//! Running a call without the GIL, under what the enclosing `with` blocks have set.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tercet::{CancelToken, Context, Progress};
use tercet_dynamic::{Devices, Scope, Session};

use crate::errors::OrRaise;

thread_local! {
    static KEPT: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Keeps a host function's exception, for the call on this thread to raise as it is.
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

/// The user's function of `(done, total)`, if there is one.
pub type Reporter = Option<Arc<Py<PyAny>>>;

/// Runs `work` without the GIL. On the devices that it has watched, Python's signal handlers and the reporter run
/// at each report. An exception from either cancels the work, and is raised as it is.
pub fn run_watched<O: Send>(
    py: Python<'_>,
    reporter: &Reporter,
    work: impl FnOnce(&(dyn Fn(Context) -> Context + Sync)) -> tercet_dynamic::Result<O> + Send,
) -> PyResult<O> {
    let token = CancelToken::new();
    let raised = Arc::new(OnceLock::<PyErr>::new());
    let watch = |context: Context| {
        let reporter = reporter.clone();
        let slot = raised.clone();
        let stop = token.clone();
        context.with_cancel(&token).with_progress(move |Progress { done, total, .. }| {
            let report = |py: Python<'_>| {
                py.check_signals()?;
                reporter.iter().try_for_each(|reporter| reporter.call1(py, (done, total)).map(drop))
            };
            if let Some(Err(error)) = Python::try_attach(report) {
                slot.get_or_init(|| error);
                stop.cancel();
            }
        })
    };
    let result = py.detach(|| work(&watch));
    match KEPT.take().or_else(|| raised.get().map(|error| error.clone_ref(py))) {
        Some(error) => Err(error),
        None => result.or_raise(),
    }
}

/// Settings for opening devices, and those opened so far.
#[pyclass(frozen, module = "tercet._native")]
pub struct Settings(pub Arc<Devices>);

#[pyclass(frozen, module = "tercet._native")]
pub struct Record(pub tercet::Record);

/// This thread's `Scope` of the package.
pub fn current_scope(py: Python<'_>) -> PyResult<(Scope, Reporter)> {
    static ENTERED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let scope = ENTERED.import(py, "tercet._base.scope", "entered")?.call0()?;
    if scope.is_none() {
        return Ok(Default::default());
    }
    let own = Scope {
        backend: scope.getattr("backend")?.extract::<Option<String>>()?.map(Arc::new),
        devices: scope
            .getattr("settings")?
            .extract::<Option<PyRef<'_, Settings>>>()?
            .map(|settings| settings.0.clone()),
        records: scope
            .getattr("records")?
            .extract::<Vec<PyRef<'_, Record>>>()?
            .iter()
            .map(|record| record.0.clone())
            .collect(),
        only_device: None,
    };
    Ok((own, scope.getattr("progress")?.extract::<Option<Py<PyAny>>>()?.map(Arc::new)))
}

/// A `backend=` argument.
#[derive(Clone, Default)]
pub struct Backend {
    name: Option<String>,
    home: Option<String>,
}

impl FromPyObject<'_, '_> for Backend {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let refusal = |_| {
            PyTypeError::new_err(format!(
                "a backend is named by a string such as \"cpu\", not {:?}.",
                &*object
            ))
        };
        object.extract().map(|name| Self { name, home: None }).map_err(refusal)
    }
}

impl Backend {
    pub fn named(name: &str) -> Self {
        Self { name: Some(name.to_owned()), home: None }
    }

    /// The same, for a call on a matrix or an operator that is kept on this device.
    pub fn or_at(self, home: Option<String>) -> Self {
        Self { home, ..self }
    }

    /// Runs a dynamic call that names this backend.
    pub fn run<O: Send>(
        &self,
        py: Python<'_>,
        work: impl for<'s> FnOnce(&'s Session<'s>) -> tercet_dynamic::Result<O> + Send,
    ) -> PyResult<O> {
        let (scope, reporter) = current_scope(py)?;
        run_watched(py, &reporter, |watch| {
            work(&Session {
                scope: &scope,
                backend: self.name.as_deref(),
                home: self.home.as_deref(),
                watch,
            })
        })
    }

    /// The same for a call that only finds a device, which is watched when it runs.
    pub fn choose<O: Send>(
        &self,
        py: Python<'_>,
        work: impl for<'s> FnOnce(&'s Session<'s>) -> tercet_dynamic::Result<O> + Send,
    ) -> PyResult<(O, Reporter)> {
        let (scope, reporter) = current_scope(py)?;
        let found = py.detach(|| {
            work(&Session {
                scope: &scope,
                backend: self.name.as_deref(),
                home: self.home.as_deref(),
                watch: &|context| context,
            })
        });
        Ok((KEPT.take().map_or_else(|| found.or_raise(), Err)?, reporter))
    }
}
