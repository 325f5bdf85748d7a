//! `tercet.planewave.Basis`.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use tercet::Real;

use crate::device::{Device, Workload};
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_real, with_scalar};

#[pyfunction]
pub fn fft_workload(dtype: &str, points: usize, batch: usize) -> PyResult<Workload> {
    Ok(Workload(with_scalar!(parse_dtype(dtype)?, T => tercet::Workload::fft::<T>(points, batch))))
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Basis(pub tercet::planewave::Basis);

#[pymethods]
impl Basis {
    #[new]
    fn new(miller: PyReadonlyArray1<'_, i32>, shape: Option<[usize; 3]>) -> PyResult<Self> {
        let miller = miller.as_slice()?.as_chunks().0;
        let shape = shape.unwrap_or_else(|| tercet::planewave::Basis::shape_for(miller));
        tercet::planewave::Basis::new(miller, shape).map(Self).or_raise()
    }

    #[getter]
    fn shape(&self) -> (usize, usize, usize) {
        self.0.shape().into()
    }

    fn transform(
        &self,
        py: Python<'_>,
        device: &Device,
        to_grid: bool,
        x: Operand,
        mut y: Operand,
    ) -> PyResult<()> {
        with_real!(x.dtype, R => {
            let x = x.view::<<R as Real>::Complex>()?;
            let y = y.view_mut()?;
            device.run(py, |device| if to_grid { self.0.to_grid_into(device, x, y) } else { self.0.from_grid_into(device, x, y) })
        })
    }

    fn density(
        &self,
        py: Python<'_>,
        device: &Device,
        x: Operand,
        weights: Vec<f64>,
        mut y: Operand,
    ) -> PyResult<()> {
        with_real!(x.dtype, R => {
            let x = x.view::<<R as Real>::Complex>()?;
            let y = y.view_mut()?;
            device.run(py, |device| self.0.density_into(device, x, &weights, y))
        })
    }
}
