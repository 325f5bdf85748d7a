//! `tercet.planewave.Basis`.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use tercet_dynamic::kernels::planewave;

use crate::device::{Device, Workload};
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_scalar};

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
        device.run_dynamic(py, |device| {
            planewave::transform(device, &self.0, to_grid, &x.array, &mut y.array)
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
        device.run_dynamic(py, |device| {
            planewave::density(device, &self.0, &x.array, &weights, &mut y.array)
        })
    }
}
