//! Conductivities and surfaces of a tight-binding model, and the conductivity of a sample.

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use tercet::kpm::{self, Conductivity, ConductivityOptions, Geometry};
use tercet::tb::{HallOptions, OpticalOptions, RefineOptions, Side, SupercellOptions};

use crate::array::export_host;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_real, with_scalar};
use crate::sparse::Matrix;
use crate::tb::{Level, Model, level};

type Numbers<'py> = PyReadonlyArray1<'py, f64>;

/// What the sums over the zone share. The points are Fermi levels, or photon energies.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Sum<'py> {
    points: Numbers<'py>,
    temperature: f64,
    dtype: String,
}

#[pyfunction]
pub fn hall_conductivity(
    py: Python<'_>,
    device: &Device,
    model: &Model,
    sum: Sum<'_>,
    mesh: Vec<usize>,
) -> PyResult<Py<PyAny>> {
    let (mu, options) =
        (sum.points.as_slice()?, HallOptions::default().temperature(sum.temperature));
    with_real!(parse_dtype(&sum.dtype)?, R => {
        export_host(py, device.run(py, |device| model.0.hall_conductivity::<R>(device, mu, &mesh, &options))?)
    })
}

#[pyfunction]
pub fn hall_conductivity_within(
    py: Python<'_>,
    device: &Device,
    model: &Model,
    sum: Sum<'_>,
    rtol: f64,
    max_points: Option<usize>,
) -> PyResult<(Py<PyAny>, f64, usize)> {
    let (mu, options) =
        (sum.points.as_slice()?, RefineOptions::default().temperature(sum.temperature));
    let options = max_points.into_iter().fold(options, RefineOptions::max_points);
    with_real!(parse_dtype(&sum.dtype)?, R => {
        let found = device.run(py, |device| model.0.hall_conductivity_within::<R>(device, mu, rtol, &options))?;
        Ok((export_host(py, found.value)?, found.error, found.points))
    })
}

#[pyfunction]
pub fn optical_conductivity(
    py: Python<'_>,
    device: &Device,
    model: &Model,
    sum: Sum<'_>,
    mesh: Vec<usize>,
    mu: Level,
    eta: f64,
) -> PyResult<Py<PyAny>> {
    let (omega, options) =
        (sum.points.as_slice()?, OpticalOptions::new(level(mu), eta).temperature(sum.temperature));
    with_real!(parse_dtype(&sum.dtype)?, R => {
        export_host(py, device.run(py, |device| model.0.optical_conductivity::<R>(device, omega, &mesh, &options))?)
    })
}

#[pyfunction]
pub fn lead(py: Python<'_>, model: &Model, axis: usize, k: Operand) -> PyResult<[Py<PyAny>; 2]> {
    let k = k.view()?;
    let [h0, h1] = py.detach(|| model.0.lead(axis, k)).or_raise()?;
    Ok([export_host(py, h0)?, export_host(py, h1)?])
}

/// Where a surface is, and at which energies it is seen.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Face<'py> {
    axis: usize,
    /// Low, high or bulk.
    side: usize,
    energies: Numbers<'py>,
    eta: f64,
    dtype: String,
}

#[pyfunction]
pub fn surface_spectrum(
    py: Python<'_>,
    device: &Device,
    model: &Model,
    face: Face<'_>,
    k: Operand,
) -> PyResult<Py<PyAny>> {
    let place = (face.axis, [Side::Low, Side::High, Side::Bulk][face.side.min(2)]);
    let (k, energies, eta) = (k.view()?, face.energies.as_slice()?, face.eta);
    with_real!(parse_dtype(&face.dtype)?, R => {
        export_host(py, device.run(py, |device| model.0.surface_spectrum::<R>(device, place, k, energies, eta))?)
    })
}

/// A model with a supercell's shape, or a box with the sites' fractional coordinates.
#[derive(FromPyObject)]
pub enum Sites<'py> {
    Supercell(PyRef<'py, Model>, Vec<usize>),
    Box(Vec<Vec<f64>>, Numbers<'py>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Trace<'py> {
    sites: Sites<'py>,
    periodic: Vec<bool>,
    directions: [usize; 2],
    num_moments: usize,
    num_vectors: usize,
    seed: u64,
}

/// The edges of the cells of energy, and their parts.
#[pyfunction]
pub fn sample_conductivity<'py>(
    py: Python<'py>,
    device: &Device,
    h: &Matrix,
    trace: Trace<'_>,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
    let Trace { sites, periodic, directions, num_moments, num_vectors, seed } = trace;
    let geometry = match sites {
        Sites::Supercell(model, shape) => {
            model.0.geometry(&shape, &SupercellOptions::default().periodic(periodic))
        }
        Sites::Box(edges, places) => Geometry::new(&edges, &periodic, places.as_slice()?.to_vec()),
    };
    let geometry = geometry.or_raise()?;
    let options =
        ConductivityOptions::default().directions(directions).num_vectors(num_vectors).seed(seed);
    let found = with_scalar!(h.0.dtype(), T => {
        let h = h.typed::<T>()?;
        device.run(py, |device| kpm::conductivity(device, h, &geometry, num_moments, &options))
    })?;
    Ok([found.edges, found.parts].map(|own| PyArray1::from_vec(py, own)))
}

#[pyfunction]
pub fn conductivity_at(
    py: Python<'_>,
    edges: Numbers<'_>,
    parts: Numbers<'_>,
    mu: Numbers<'_>,
    temperature: f64,
) -> PyResult<[Py<PyAny>; 2]> {
    let (table, mu) = (Conductivity::from_parts(edges.to_vec()?, parts.to_vec()?), mu.as_slice()?);
    let found = py.detach(|| table.at(mu, temperature)).or_raise()?;
    Ok([export_host(py, found.value)?, export_host(py, found.error)?])
}
