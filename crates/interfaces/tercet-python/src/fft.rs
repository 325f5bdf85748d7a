//! `tercet.fft` and `tercet.planewave`.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use tercet::Real;
use tercet::fft::{DctType, Normalization};

use crate::device::{Device, Workload};
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_real, with_scalar};

#[pyclass(frozen, module = "tercet._native")]
pub struct Plan(tercet::fft::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(lengths: Vec<usize>, axes: Vec<usize>, norm: &str) -> Self {
        let normalization = match norm {
            "ortho" => Normalization::Ortho,
            "forward" => Normalization::Forward,
            _ => Normalization::Backward,
        };
        Self(tercet::fft::Plan::new(lengths).axes(axes).normalization(normalization).resize(true))
    }

    /// Complex or real as the types say, and in place without `x`.
    fn fourier(
        &self,
        py: Python<'_>,
        device: &Device,
        inverse: bool,
        x: Option<Operand<'_>>,
        mut y: Operand<'_>,
    ) -> PyResult<()> {
        let plan = &self.0;
        with_real!(y.dtype, R => {
            type C = <R as Real>::Complex;
            match &x {
                Some(x) if !x.dtype.is_complex() => {
                    let (x, y) = (x.view::<R>()?, y.view_mut()?);
                    device.run(py, |device| plan.rfft_into(device, x, y))
                }
                Some(x) if !y.dtype.is_complex() => {
                    let (x, y) = (x.view::<C>()?, y.view_mut()?);
                    device.run(py, |device| plan.irfft_into(device, x, y))
                }
                _ => {
                    let (x, y) = (x.as_ref().map(Operand::view::<C>).transpose()?, y.view_mut()?);
                    device.run(py, |device| match (x, inverse) {
                        (Some(x), false) => plan.fft_into(device, x, y),
                        (Some(x), true) => plan.ifft_into(device, x, y),
                        (None, false) => plan.fft_in_place(device, y),
                        (None, true) => plan.ifft_in_place(device, y),
                    })
                }
            }
        })
    }

    /// `kind` is the type's number, and whether it is inverted.
    fn cosine(
        &self,
        py: Python<'_>,
        device: &Device,
        kind: (u8, bool),
        x: Operand<'_>,
        mut y: Operand<'_>,
    ) -> PyResult<()> {
        let (kind, inverse) = (if kind.0 == 2 { DctType::II } else { DctType::III }, kind.1);
        with_scalar!(x.dtype, T => {
            let (x, y) = (x.view::<T>()?, y.view_mut()?);
            device.run(py, |device| if inverse { self.0.idct_into(device, kind, x, y) } else { self.0.dct_into(device, kind, x, y) })
        })
    }
}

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
        x: Operand<'_>,
        mut y: Operand<'_>,
    ) -> PyResult<()> {
        with_real!(x.dtype, R => {
            let (x, y) = (x.view::<<R as Real>::Complex>()?, y.view_mut()?);
            device.run(py, |device| if to_grid { self.0.to_grid_into(device, x, y) } else { self.0.from_grid_into(device, x, y) })
        })
    }

    fn density(
        &self,
        py: Python<'_>,
        device: &Device,
        x: Operand<'_>,
        weights: Vec<f64>,
        mut y: Operand<'_>,
    ) -> PyResult<()> {
        with_real!(x.dtype, R => {
            let (x, y) = (x.view::<<R as Real>::Complex>()?, y.view_mut()?);
            device.run(py, |device| self.0.density_into(device, x, &weights, y))
        })
    }
}
