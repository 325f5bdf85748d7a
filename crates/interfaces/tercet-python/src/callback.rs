//! An operator whose products are a Python function's.

use pyo3::prelude::*;
use tercet::ops::{self, LinearOperator};
use tercet::{Context, Result, Scalar, View, ViewMut};

use crate::array::export;
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_scalar};
use crate::operator::Operator;
use crate::session::call_back;

struct Callback {
    shape: [usize; 2],
    /// It takes whether the adjoint is meant, a copy of the rows, and the device's address.
    function: Py<PyAny>,
    /// Whether that copy stays on the device.
    is_resident: bool,
}

impl Callback {
    fn call<T: Scalar>(
        &self,
        device: &Context,
        adjoint: bool,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        let rows = if self.is_resident { device.asarray(x) } else { device.to_host(x) }?;
        call_back(|py| {
            let result = self.function.bind(py).call1((
                adjoint,
                export(py, device, rows)?,
                device.backend().address(),
            ))?;
            let result: Operand = result.extract()?;
            Ok(device.copy(result.view()?, y))
        })?
    }
}

impl<T: Scalar> LinearOperator<T> for Callback {
    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    fn multiply(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        self.call(device, false, x, y)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        self.call(device, true, x, y)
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
    with_scalar!(parse_dtype(dtype)?, T => ops::Operator::custom::<T>(name, Callback { shape, function, is_resident }).map(Operator::wrap).or_raise())
}
