//! The grids and the runs of `tercet.optics`.

use std::path::PathBuf;
use std::time::Duration;

use numpy::PyArray1;
use pyo3::prelude::*;
use tercet::Real;
use tercet::optics::{
    self, Absorber, Existing, Grid, PropagateOptions, Propagation, RunFile, Statistics,
};

use crate::argument::{Solved, export};
use crate::device::Device;
use crate::errors::OrRaise;
use crate::media::Medium;
use crate::operand::{Operand, with_real};
use crate::propagation::{Stepping, ended};

/// The points, the window, the wavelength, whether it has the carrier, and the band.
type GridData = (usize, f64, f64, bool, Option<[f64; 2]>);

fn grid((points, window, wavelength, carrier, band): GridData) -> PyResult<Grid> {
    let new = if carrier { Grid::carrier_resolved } else { Grid::new };
    band.into_iter()
        .fold(new(points, window, wavelength), |grid, band| grid?.with_band(band))
        .or_raise()
}

/// The times, and the frequencies in the order of a transform.
#[pyfunction]
fn grid_axes(py: Python<'_>, data: GridData) -> PyResult<[Bound<'_, PyArray1<f64>>; 2]> {
    let grid = grid(data)?;
    Ok([grid.times(), grid.frequencies()].map(|axis| PyArray1::from_vec(py, axis)))
}

#[derive(FromPyObject)]
struct Options {
    stepping: Stepping,
    saves: usize,
    planes: Option<Vec<f64>>,
    absorber: (f64, f64, f64, Option<f64>),
    noise: Option<u64>,
    first_member: usize,
}

impl Options {
    fn options(&self) -> PyResult<PropagateOptions> {
        let (time, frequency, space, rate) = self.absorber;
        let absorber = Absorber::new(time, frequency).and_then(|own| own.with_space(space));
        let absorber = rate.into_iter().fold(absorber, |own, rate| own?.with_rate(rate));
        let options =
            PropagateOptions::default().stepping(self.stepping.options()?).saves(self.saves);
        let options = self.planes.as_deref().into_iter().fold(options, PropagateOptions::planes);
        let options = self.noise.into_iter().fold(options, PropagateOptions::noise);
        Ok(options.absorber(absorber.or_raise()?).first_member(self.first_member))
    }
}

/// The path, whether to overwrite, whether to resume, and the seconds between snapshots.
type FileData = (PathBuf, bool, bool, f64);

fn file((path, overwrite, resume, seconds): FileData) -> RunFile {
    let existing = match (overwrite, resume) {
        (true, _) => Existing::Overwrite,
        (_, true) => Existing::Resume,
        _ => Existing::Refuse,
    };
    RunFile::new(path)
        .existing(existing)
        .snapshot_every(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

type Finished = (Solved, GridData, Vec<usize>, [Vec<String>; 2], Vec<(String, Vec<f64>)>);

/// The arrays are the field, z, the areas and the statistics, of which a fibre's last two are empty. After them come
/// the grid, the batch, the warnings with the fits, and the coordinates.
fn finished<R: Real<Complex: numpy::Element>>(
    py: Python<'_>,
    run: Propagation<R>,
) -> PyResult<Finished> {
    let columns: [fn(&Statistics) -> Option<f64>; 5] = [
        |own| Some(own.energy),
        |own| Some(own.peak_power),
        |own| Some(own.duration),
        |own| own.peak_intensity,
        |own| own.electron_density,
    ];
    let lists = [run.z, run.areas]
        .into_iter()
        .chain(columns.map(|column| run.statistics.iter().filter_map(column).collect()));
    let arrays = [export(py, run.field)?]
        .into_iter()
        .chain(lists.map(|list| PyArray1::from_vec(py, list).into_any().unbind()));
    let (own, solved) = (&run.grid, ended(py, arrays.collect(), &run.tallies, &run.statuses));
    Ok((
        solved,
        (own.points(), own.window(), own.wavelength(), own.is_carrier_resolved(), own.band()),
        run.batch,
        [run.warnings, run.fits],
        run.coordinates,
    ))
}

#[pyfunction]
fn propagate_pulse(
    py: Python<'_>,
    device: &Device,
    medium: (PyRef<'_, Medium>, GridData),
    field: Operand<'_>,
    options: Options,
    output: Option<FileData>,
) -> PyResult<Finished> {
    let (medium, grid, options, file) =
        (&*medium.0.medium, grid(medium.1)?, options.options()?, output.map(file));
    with_real!(field.dtype, R => {
        let field = field.view::<<R as Real>::Complex>()?;
        finished(py, device.run(py, |device| match file {
            Some(file) => file.propagate(device, medium, &grid, field, &options),
            None => optics::propagate(device, medium, &grid, field, &options),
        })?)
    })
}

#[pyfunction]
fn resume_pulse(
    py: Python<'_>,
    device: &Device,
    output: FileData,
    stepping: Stepping,
) -> PyResult<Finished> {
    let (file, options) = (file(output), stepping.options()?);
    with_real!(file.dtype().or_raise()?, R => finished(py, device.run(py, |device| file.resume::<R>(device, &options))?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(grid_axes, module)?)?;
    module.add_function(wrap_pyfunction!(propagate_pulse, module)?)?;
    module.add_function(wrap_pyfunction!(resume_pulse, module)?)
}
