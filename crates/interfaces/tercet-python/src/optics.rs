//! The grids and the runs of `tercet.optics`.

use std::path::PathBuf;
use std::time::Duration;

use numpy::PyArray1;
use pyo3::prelude::*;
use tercet::optics::{
    self, Absorber, Existing, Grid, Planes, PropagateOptions, Propagation, RunFile, Statistics,
};
use tercet::{Complex32, Real};

use crate::array::export_host;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::media::Medium;
use crate::operand::{Operand, with_real};
use crate::propagation::{Stepping, ended};
use crate::solved::Solved;

/// The points, the window, the wavelength, whether it has the carrier, and the band.
pub type GridData = (usize, f64, f64, bool, Option<[f64; 2]>);

pub fn grid((points, window, wavelength, carrier, band): GridData) -> PyResult<Grid> {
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

/// The path, whether to overwrite, whether to resume, the seconds between snapshots, and whether planes are stored in
/// single precision.
type FileData = (PathBuf, bool, bool, f64, bool);

fn file((path, overwrite, resume, seconds, is_single): FileData) -> RunFile {
    let existing = match (overwrite, resume) {
        (true, _) => Existing::Overwrite,
        (_, true) => Existing::Resume,
        _ => Existing::Refuse,
    };
    RunFile::new(path)
        .existing(existing)
        .single_precision(is_single)
        .snapshot_every(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Stored planes up to this size are read at once, so that many small results hold no files open.
const LOADED_BYTES: usize = 32 << 20;

/// Whether the field holds modes that a capillary has chosen, whether it is one averaged mode, and the nodes.
type Modes = (bool, bool, usize);

type Finished = (Solved, GridData, Vec<usize>, [Vec<String>; 2], Vec<(String, Vec<f64>)>, Modes);

/// Stored planes as an array, or as the path, the offset, the type and the shape from which to map one.
fn stored<R: Real>(py: Python<'_>, planes: &Planes) -> PyResult<Py<PyAny>> {
    let shape = planes.shape();
    let is_double = planes.dtype().is_double();
    let bytes =
        shape.iter().product::<usize>() * (size_of::<Complex32>() << usize::from(is_double));
    match (bytes > LOADED_BYTES).then(|| planes.mapping()).flatten() {
        Some((path, offset)) => {
            Ok((path, offset, is_double, shape).into_pyobject(py)?.into_any().unbind())
        }
        None if is_double => export_host(py, planes.read_all::<R::Complex>().or_raise()?),
        None => export_host(py, planes.read_all::<Complex32>().or_raise()?),
    }
}

/// The arrays are the field with all modes, z, the areas and the statistics, of which a fibre's last two are empty.
/// After them come the grid, the batch, the warnings with the fits, the coordinates, and what it says of its modes.
fn finished<R: Real>(
    py: Python<'_>,
    (run, planes): (Propagation<R>, Option<Planes>),
) -> PyResult<Finished> {
    let modes = (run.modes.is_some(), run.is_averaged, run.nodes);
    let field = match planes {
        Some(planes) => stored::<R>(py, &planes),
        None => export_host(py, run.modes.unwrap_or(run.field)),
    };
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
    let arrays = [field?]
        .into_iter()
        .chain(lists.map(|list| PyArray1::from_vec(py, list).into_any().unbind()));
    let own = &run.grid;
    let solved = ended(py, arrays.collect(), &run.tallies, &run.statuses);
    Ok((
        solved,
        (own.points(), own.window(), own.wavelength(), own.is_carrier_resolved(), own.band()),
        run.batch,
        [run.warnings, run.fits],
        run.coordinates,
        modes,
    ))
}

#[pyfunction]
fn propagate_pulse(
    py: Python<'_>,
    device: &Device,
    medium: (PyRef<'_, Medium>, GridData),
    field: Operand,
    options: Options,
    output: Option<FileData>,
) -> PyResult<Finished> {
    let (medium, grid, options, file) =
        (&*medium.0.medium, grid(medium.1)?, options.options()?, output.map(file));
    with_real!(field.dtype, R => {
        let field = field.view::<<R as Real>::Complex>()?;
        finished(py, device.run(py, |device| match file {
            Some(file) => file.propagate_lazily(device, medium, &grid, field, &options).map(|(run, planes)| (run, Some(planes))),
            None => optics::propagate(device, medium, &grid, field, &options).map(|run| (run, None)),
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
    let file = file(output);
    let options = stepping.options()?;
    with_real!(file.dtype().or_raise()?, R => {
        let (run, planes) = device.run(py, |device| file.resume_lazily::<R>(device, &options))?;
        finished(py, (run, Some(planes)))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(grid_axes, module)?)?;
    module.add_function(wrap_pyfunction!(propagate_pulse, module)?)?;
    module.add_function(wrap_pyfunction!(resume_pulse, module)?)
}
