//! The array API: each function converts its arguments, and makes one dynamic call.

mod convert;
mod create;
mod operations;
mod views;

use pyo3::prelude::*;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    convert::register(module)?;
    create::register(module)?;
    operations::register(module)?;
    views::register(module)
}
