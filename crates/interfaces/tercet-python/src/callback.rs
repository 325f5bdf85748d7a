//! Operators and proximal maps that are Python functions.

use pyo3::prelude::*;
use tercet::ops::{self, LinearOperator};
use tercet::{Context, Result, Scalar, View, ViewMut};
use tercet_dynamic::kernels::AnyProximal;

use crate::array::export;
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_scalar};
use crate::operator::Operator;
use crate::session::call_back;

/// A Python function from an array to another.
#[derive(FromPyObject)]
pub struct Function(
    /// It takes one setting, a copy of the array, and the device's address.
    Py<PyAny>,
    /// Whether that copy stays on the device.
    bool,
);

struct Callback {
    shape: [usize; 2],
    /// Its setting is whether the adjoint is meant, and its array has the vectors as rows.
    function: Function,
}

impl Function {
    fn call<T: Scalar>(
        &self,
        device: &Context,
        setting: impl for<'py> IntoPyObject<'py>,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        let rows = if self.1 { device.asarray(x) } else { device.to_host(x) }?;
        call_back(|py| {
            let arguments = (setting, export(py, device, rows)?, device.backend().address());
            let result: Operand = self.0.bind(py).call1(arguments)?.extract()?;
            Ok(device.copy(result.view()?, y))
        })?
    }
}

impl AnyProximal for Function {
    fn apply<T: Scalar>(
        &self,
        device: &Context,
        v: View<'_, T>,
        step: f64,
        x: ViewMut<'_, T>,
    ) -> Result<()> {
        self.call(device, step, v, x)
    }
}

impl<T: Scalar> LinearOperator<T> for Callback {
    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    fn multiply(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        self.function.call(device, false, x, y)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        self.function.call(device, true, x, y)
    }
}

#[pyfunction]
pub fn custom(
    name: &str,
    dtype: &str,
    shape: [usize; 2],
    function: Py<PyAny>,
    is_resident: bool,
) -> PyResult<Operator> {
    with_scalar!(parse_dtype(dtype)?, T => ops::Operator::custom::<T>(name, Callback { shape, function: Function(function, is_resident) }).map(Operator::wrap).or_raise())
}
