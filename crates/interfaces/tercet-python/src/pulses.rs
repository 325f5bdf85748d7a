//! The measured pulses and the compressor of `tercet.optics`.

use std::path::PathBuf;

use pyo3::prelude::*;
use tercet::optics::{self, SpectrumOptions};
use tercet::{Complex64, Real};

use crate::array::export;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, with_real};
use crate::optics::{GridData, grid};

/// `options` are the unit, the background, and whether to read a phase.
#[pyfunction]
fn read_pulse(
    py: Python<'_>,
    device: &Device,
    path: PathBuf,
    pulse: (GridData, f64),
    options: (Option<String>, Option<f64>, Option<bool>),
) -> PyResult<Py<PyAny>> {
    let grid = grid(pulse.0)?;
    let unit = options.0.map(|own| own.parse::<optics::SpectrumUnit>()).transpose().or_raise()?;
    let own = unit.into_iter().fold(SpectrumOptions::default(), SpectrumOptions::unit);
    let own = options.1.into_iter().fold(own, SpectrumOptions::background);
    let own = options.2.into_iter().fold(own, SpectrumOptions::phase);
    let read = |device: &_| {
        optics::read_spectrum(&path, grid.wavelength(), &own)?
            .pulse::<Complex64>(device, &grid, pulse.1)
    };
    export(py, &device.context, device.run(py, read)?)
}

#[pyfunction]
fn disperse(
    py: Python<'_>,
    device: &Device,
    data: GridData,
    field: Operand,
    phases: Vec<f64>,
) -> PyResult<Py<PyAny>> {
    let grid = grid(data)?;
    with_real!(field.dtype, R => {
        let field = field.view::<<R as Real>::Complex>()?;
        export(py, &device.context, device.run(py, |device| optics::disperse(device, &grid, field, &phases))?)
    })
}

/// The field, and each pulse's GDD, peak power and duration.
#[pyfunction]
fn compress(
    py: Python<'_>,
    device: &Device,
    data: GridData,
    field: Operand,
) -> PyResult<(Py<PyAny>, [Vec<f64>; 3])> {
    let grid = grid(data)?;
    with_real!(field.dtype, R => {
        let field = field.view::<<R as Real>::Complex>()?;
        let found = device.run(py, |device| optics::compress(device, &grid, field))?;
        Ok((export(py, &device.context, found.field)?, [found.gdd, found.peak_power, found.duration]))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_pulse, module)?)?;
    module.add_function(wrap_pyfunction!(disperse, module)?)?;
    module.add_function(wrap_pyfunction!(compress, module)?)
}
