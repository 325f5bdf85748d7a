//! `tercet.tb`.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tercet::Scalar;
use tercet::tb::{
    self, BerryOptions, DosOptions, FermiLevel, KPath, Lattice, ModelOptions, PathPoint,
    SupercellOptions, SusceptibilityOptions,
};

use crate::array::{export, export_host};
use crate::device::{Device, Workload};
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_real, with_scalar};
use crate::sparse::Matrix;

type Rows = Vec<Vec<f64>>;
type Point = (String, Vec<f64>);
type Sampled<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>, Vec<(f64, String)>);

/// A chemical potential, as [`FermiLevel`] describes it.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Level {
    energy: f64,
    share: f64,
    width: f64,
}

/// Where a model's orbitals are, and its path.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Geometry {
    lattice: Option<Rows>,
    positions: Option<Rows>,
    position_matrix: Option<Operand>,
    /// Why it has no positions, if a file was at fault.
    unplaced: Option<String>,
    path: Option<Vec<(Point, Point)>>,
    hermitian: bool,
}

/// What is added to a supercell.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Potential<'py> {
    disorder: f64,
    seed: u64,
    onsite: Option<PyReadonlyArray1<'py, f64>>,
    flux: Vec<f64>,
}

/// The arguments of a susceptibility.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Response<'py> {
    q: Operand,
    energies: PyReadonlyArray1<'py, f64>,
    a: Operand,
    b: Operand,
    k: Operand,
    temperature: f64,
    eta: f64,
    mu: Level,
    phases: Option<bool>,
}

/// A group of bands over a plane of k.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Plane {
    first_band: usize,
    last_band: usize,
    axes: [usize; 2],
    origin: Vec<f64>,
    dtype: String,
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Model(pub tb::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(
        py: Python<'_>,
        cells: Vec<Vec<i32>>,
        hoppings: Operand,
        geometry: Geometry,
        tolerance: Option<f64>,
    ) -> PyResult<Self> {
        let Geometry { lattice, positions, position_matrix, unplaced, path, hermitian } = geometry;
        let mut options = ModelOptions::default().hermitian(hermitian);
        if let Some(vectors) = lattice {
            options = options.lattice(Lattice::new(&vectors).or_raise()?);
        }
        if let Some(positions) = positions {
            options = options.positions(&positions);
        }
        if let Some(matrix) = position_matrix {
            options = options.position_matrix(matrix.view()?).or_raise()?;
        }
        if let Some(reason) = unplaced {
            options = options.unplaced(reason);
        }
        if let Some(segments) = path {
            let point = |(label, k): Point| PathPoint::new(label, k);
            options = options.path(
                KPath::new(
                    segments.into_iter().map(|(start, end)| (point(start), point(end))).collect(),
                )
                .or_raise()?,
            );
        }
        if let Some(tolerance) = tolerance {
            options = options.tolerance(tolerance);
        }
        let hoppings = hoppings.view()?;
        py.detach(|| tb::Model::new(&cells, hoppings, &options)).map(Self).or_raise()
    }

    #[staticmethod]
    fn read_wannier90(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| tb::read_wannier90(path)).map(Self).or_raise()
    }

    #[staticmethod]
    fn wannier90_files(path: PathBuf) -> Vec<PathBuf> {
        tercet_io::wannier90_files(&path)
    }

    fn with_hoppings(
        &self,
        py: Python<'_>,
        hoppings: Operand,
        tolerance: Option<f64>,
    ) -> PyResult<Self> {
        let hoppings = hoppings.view()?;
        py.detach(|| self.0.with_hoppings_within(hoppings, tolerance)).map(Self).or_raise()
    }

    /// The numbers of cells, dimensions and orbitals.
    #[getter]
    fn sizes(&self) -> (usize, usize, usize) {
        (self.0.cells().len(), self.0.dimensions(), self.0.orbitals())
    }

    fn cells(&self) -> Vec<&[i32]> {
        self.0.cells().collect()
    }

    fn hoppings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<tercet::Complex64>>> {
        Ok(PyArray1::from_slice(py, self.0.hoppings().as_slice().or_raise()?))
    }

    fn lattice(&self) -> Option<&[Vec<f64>]> {
        self.0.lattice().map(Lattice::vectors)
    }

    fn positions(&self) -> Option<&[Vec<f64>]> {
        self.0.positions()
    }

    fn position_matrix<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Option<Bound<'py, PyArray1<tercet::Complex64>>>> {
        let matrix = self.0.position_matrix().map(|matrix| matrix.as_slice()).transpose();
        Ok(matrix.or_raise()?.map(|entries| PyArray1::from_slice(py, entries)))
    }

    fn unplaced(&self) -> Option<&str> {
        self.0.unplaced()
    }

    fn hopping_axes(&self) -> Vec<bool> {
        self.0.hopping_axes()
    }

    fn path(&self) -> Option<Vec<(Point, Point)>> {
        let point = |point: &PathPoint| (point.label.clone(), point.k.clone());
        self.0.path().map(|path| {
            path.segments().iter().map(|(start, end)| (point(start), point(end))).collect()
        })
    }

    /// The k-points, distances and ticks of the given path, else of the model's own, if it has one.
    fn sample<'py>(
        &self,
        py: Python<'py>,
        path: Option<&str>,
        points: usize,
    ) -> PyResult<Option<Sampled<'py>>> {
        let given = path
            .map(|text| tercet_io::parse_path(text, self.0.dimensions(), self.0.path()))
            .transpose()
            .or_raise()?;
        let Some(path) = given.as_ref().or(self.0.path()) else {
            return Ok(None);
        };
        let sampled = py.detach(|| path.sample(points, self.0.lattice())).or_raise()?;
        let k = PyArray1::from_vec(py, sampled.k.into_vec().or_raise()?);
        Ok(Some((k, PyArray1::from_vec(py, sampled.distances), sampled.ticks)))
    }

    fn workload(&self, kernel: &str, points: usize, double: bool) -> Workload {
        fn describe<R: tercet::Real>(kernel: &str) -> fn(&tb::Model, usize) -> tercet::Workload {
            match kernel {
                "hamiltonian" => tercet::Workload::hamiltonian::<R>,
                "eigh" => tercet::Workload::states::<R>,
                _ => tercet::Workload::bands::<R>,
            }
        }
        Workload(if double { describe::<f64> } else { describe::<f32> }(kernel)(&self.0, points))
    }

    fn hamiltonian(
        &self,
        py: Python<'_>,
        device: &Device,
        k: Operand,
        mut matrices: Operand,
    ) -> PyResult<()> {
        with_scalar!(k.dtype, T => {
            let k = k.view::<<T as Scalar>::Real>()?;
            let matrices = matrices.view_mut()?;
            device.run(py, |device| self.0.hamiltonian_into(device, k, matrices))
        })
    }

    fn solve(
        &self,
        py: Python<'_>,
        device: &Device,
        k: Operand,
        mut energies: Operand,
        mut states: Option<Operand>,
    ) -> PyResult<()> {
        with_scalar!(k.dtype, T => {
            let k = k.view::<<T as Scalar>::Real>()?;
            let energies = energies.view_mut()?;
            let states = states.as_mut().map(Operand::view_mut).transpose()?;
            device.run(py, |device| match states {
                Some(states) => self.0.eigh_into(device, k, energies, states),
                None => self.0.bands_into(device, k, energies),
            })
        })
    }

    fn velocity(
        &self,
        py: Python<'_>,
        device: &Device,
        k: Operand,
        mut velocity: Operand,
    ) -> PyResult<()> {
        with_real!(k.dtype, R => {
            let (k, velocity) = (k.view::<R>()?, velocity.view_mut()?);
            device.run(py, |device| self.0.velocity_into(device, k, velocity))
        })
    }

    fn complex_bands(
        &self,
        py: Python<'_>,
        device: &Device,
        k: Operand,
        mut energies: Operand,
    ) -> PyResult<()> {
        with_real!(k.dtype, R => {
            let (k, energies) = (k.view::<R>()?, energies.view_mut()?);
            device.run(py, |device| self.0.complex_bands_into(device, k, energies))
        })
    }

    fn projected_bands(
        &self,
        py: Python<'_>,
        device: &Device,
        k: Operand,
        operators: Operand,
        mut energies: Operand,
        mut weights: Operand,
    ) -> PyResult<()> {
        with_real!(k.dtype, R => {
            let (k, operators) = (k.view::<R>()?, operators.view()?);
            let outputs = [energies.view_mut()?, weights.view_mut()?];
            device.run(py, |device| self.0.projected_bands_into(device, k, operators, outputs))
        })
    }

    fn projected_dos(
        &self,
        py: Python<'_>,
        device: &Device,
        energies: Operand,
        mesh: Vec<usize>,
        sigma: f64,
        operators: Operand,
    ) -> PyResult<[Py<PyAny>; 2]> {
        with_real!(energies.dtype, R => {
            let (energies, operators, options) = (energies.view::<R>()?, operators.view()?, DosOptions::gaussian(sigma));
            let found = device.run(py, |device| self.0.projected_dos(device, energies, &mesh, operators, &options))?;
            Ok([export_host(py, found.total)?, export_host(py, found.weights)?])
        })
    }

    fn slab(&self, py: Python<'_>, axis: usize, layers: usize) -> PyResult<Self> {
        py.detach(|| self.0.slab(axis, layers)).map(Self).or_raise()
    }

    fn enlarged(&self, py: Python<'_>, shape: Vec<usize>, flux: Vec<f64>) -> PyResult<Self> {
        py.detach(|| self.0.enlarged(&shape, &flux)).map(Self).or_raise()
    }

    fn wilson_loop(
        &self,
        py: Python<'_>,
        device: &Device,
        plane: Plane,
        mesh: [usize; 2],
    ) -> PyResult<Py<PyAny>> {
        let (bands, options) = (plane.first_band..plane.last_band + 1, berry_options(&plane));
        with_real!(parse_dtype(&plane.dtype)?, R => {
            export_host(py, device.run(py, |device| self.0.wilson_loop::<R>(device, bands, mesh, &options))?)
        })
    }

    fn z2(&self, py: Python<'_>, device: &Device, plane: Plane) -> PyResult<Vec<usize>> {
        let bands = plane.first_band..plane.last_band + 1;
        let found = with_real!(parse_dtype(&plane.dtype)?, R => device.run(py, |device| self.0.z2::<R>(device, bands)))?;
        Ok(found.into_iter().map(usize::from).collect())
    }

    #[getter]
    fn is_hermitian(&self) -> bool {
        self.0.is_hermitian()
    }

    #[getter]
    fn is_real(&self) -> bool {
        self.0.is_real()
    }

    fn supercell(
        &self,
        py: Python<'_>,
        device: &Device,
        shape: Vec<usize>,
        periodic: Vec<bool>,
        potential: Potential<'_>,
        dtype: &str,
    ) -> PyResult<Matrix> {
        let mut options = SupercellOptions::default()
            .periodic(periodic)
            .disorder(potential.disorder)
            .flux(&potential.flux)
            .seed(potential.seed);
        if let Some(onsite) = &potential.onsite {
            options = options.onsite(onsite.as_slice()?);
        }
        with_scalar!(parse_dtype(dtype)?, T => device.run(py, |device| self.0.supercell::<T>(device, &shape, &options)).map(Matrix::wrap))
    }

    fn dos(
        &self,
        py: Python<'_>,
        device: &Device,
        energies: Operand,
        mesh: Vec<usize>,
        sigma: f64,
        mut density: Operand,
    ) -> PyResult<()> {
        with_scalar!(energies.dtype, T => {
            let energies = energies.view::<<T as Scalar>::Real>()?;
            let density = density.view_mut()?;
            let options = DosOptions::gaussian(sigma);
            device.run(py, |device| self.0.dos_into(device, energies, &mesh, density, &options))
        })
    }

    fn susceptibility(
        &self,
        py: Python<'_>,
        device: &Device,
        response: Response<'_>,
        mut chi: Operand,
    ) -> PyResult<()> {
        let Response { q, energies, a, b, k, temperature, eta, mu, phases } = response;
        let energies = energies.as_slice()?;
        let options = SusceptibilityOptions::new(temperature, eta).mu(level(mu));
        let options = phases.into_iter().fold(options, SusceptibilityOptions::phases);
        with_real!(k.dtype, R => {
            let q = q.view::<R>()?;
            let operators = [a.view()?, b.view()?];
            let k = k.view()?;
            let chi = chi.view_mut()?;
            device.run(py, |device| self.0.susceptibility_into(device, q, energies, operators, k, chi, &options))
        })
    }

    fn berry_curvature(
        &self,
        py: Python<'_>,
        device: &Device,
        plane: Plane,
        mesh: [usize; 2],
    ) -> PyResult<Py<PyAny>> {
        let bands = plane.first_band..plane.last_band + 1;
        let options = berry_options(&plane);
        with_real!(parse_dtype(&plane.dtype)?, R => {
            export(py, &device.context, device.run(py, |device| self.0.berry_curvature::<R>(device, bands, mesh, &options))?)
        })
    }

    fn chern_number(
        &self,
        py: Python<'_>,
        device: &Device,
        plane: Plane,
        mesh: Option<[usize; 2]>,
    ) -> PyResult<i64> {
        let bands = plane.first_band..plane.last_band + 1;
        let options = berry_options(&plane);
        with_real!(parse_dtype(&plane.dtype)?, R => device.run(py, |device| self.0.chern_number::<R>(device, bands, mesh, &options)))
    }
}

fn berry_options(plane: &Plane) -> BerryOptions {
    BerryOptions::default().axes(plane.axes).origin(&plane.origin)
}

pub fn level(Level { energy, share, width }: Level) -> FermiLevel {
    let mut mu = FermiLevel::from(energy);
    (mu.share, mu.width) = (share, width);
    mu
}

#[pyfunction]
pub fn fermi_level(
    py: Python<'_>,
    device: &Device,
    energies: Operand,
    filling: f64,
    temperature: f64,
) -> PyResult<Level> {
    with_real!(energies.dtype, R => {
        let energies = energies.view::<R>()?;
        let mu = device.run(py, |device| tb::fermi_level(device, energies, filling, temperature))?;
        Ok(Level { energy: mu.energy, share: mu.share, width: mu.width })
    })
}

#[pyfunction]
pub fn density_matrix(
    py: Python<'_>,
    device: &Device,
    energies: Operand,
    states: Operand,
    mu: Level,
    temperature: f64,
    mut density: Operand,
) -> PyResult<()> {
    with_scalar!(states.dtype, T => {
        let energies = energies.view()?;
        let states = states.view::<T>()?;
        let density = density.view_mut()?;
        device.run(py, |device| tb::density_matrix_into(device, energies, states, level(mu), temperature, density))
    })
}

#[pyfunction]
pub fn rpa(
    py: Python<'_>,
    device: &Device,
    chi: Operand,
    interaction: Operand,
    mut dressed: Operand,
) -> PyResult<()> {
    with_scalar!(chi.dtype, T => {
        let chi = chi.view::<T>()?;
        let interaction = interaction.view()?;
        let dressed = dressed.view_mut()?;
        device.run(py, |device| tb::rpa_into(device, chi, interaction, dressed))
    })
}
