//! `tercet.tb`.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tercet::Scalar;
use tercet::tb::{
    self, BerryOptions, DosOptions, FermiLevel, KPath, Lattice, ModelOptions, PathPoint,
    SupercellOptions, SusceptibilityOptions,
};

use crate::array::export;
use crate::device::{Device, Workload};
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_real, with_scalar};
use crate::sparse::Matrix;

/// μ, the share of a level at it, and the width within which a level counts as at it.
type Level = [f64; 3];
type Rows = Vec<Vec<f64>>;
type Point = (String, Vec<f64>);
type Sampled<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>, Vec<(f64, String)>);

#[pyclass(frozen, module = "tercet._native")]
pub struct Model(tb::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(
        py: Python<'_>,
        cells: Vec<Vec<i32>>,
        hoppings: Operand,
        lattice: Option<Rows>,
        places: (Option<Rows>, Option<Operand>, Option<String>),
        path: Option<Vec<(Point, Point)>>,
        tolerance: Option<f64>,
    ) -> PyResult<Self> {
        let mut options = ModelOptions::default();
        if let Some(vectors) = lattice {
            options = options.lattice(Lattice::new(&vectors).or_raise()?);
        }
        let (positions, position_matrix, unplaced) = places;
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
            let (k, matrices) = (k.view::<<T as Scalar>::Real>()?, matrices.view_mut()?);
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
            let (k, energies) = (k.view::<<T as Scalar>::Real>()?, energies.view_mut()?);
            let states = states.as_mut().map(Operand::view_mut).transpose()?;
            device.run(py, |device| match states {
                Some(states) => self.0.eigh_into(device, k, energies, states),
                None => self.0.bands_into(device, k, energies),
            })
        })
    }

    #[getter]
    fn is_real(&self) -> bool {
        self.0.is_real()
    }

    /// `energies` is the disorder, its seed, and any energies to add.
    fn supercell(
        &self,
        py: Python<'_>,
        device: &Device,
        shape: Vec<usize>,
        periodic: Vec<bool>,
        energies: (f64, u64, Option<PyReadonlyArray1<'_, f64>>),
        dtype: &str,
    ) -> PyResult<Matrix> {
        let mut options =
            SupercellOptions::default().periodic(periodic).disorder(energies.0).seed(energies.1);
        if let Some(onsite) = &energies.2 {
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
            let (energies, density) = (energies.view::<<T as Scalar>::Real>()?, density.view_mut()?);
            let options = DosOptions::gaussian(sigma);
            device.run(py, |device| self.0.dos_into(device, energies, &mesh, density, &options))
        })
    }

    /// `operands` are q, the two stacks and k; `state` is the temperature, η, μ and whether the phases enter.
    fn susceptibility(
        &self,
        py: Python<'_>,
        device: &Device,
        operands: [Operand; 4],
        energies: PyReadonlyArray1<'_, f64>,
        state: (f64, f64, Level, Option<bool>),
        mut chi: Operand,
    ) -> PyResult<()> {
        let ([q, a, b, k], energies) = (&operands, energies.as_slice()?);
        let options = SusceptibilityOptions::new(state.0, state.1).mu(level(state.2));
        let options = state.3.into_iter().fold(options, SusceptibilityOptions::phases);
        with_real!(k.dtype, R => {
            let (q, operators, k, chi) = (q.view::<R>()?, [a.view()?, b.view()?], k.view()?, chi.view_mut()?);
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
        let (bands, options) = (plane.0[0]..plane.0[1], berry_options(&plane));
        with_real!(parse_dtype(&plane.3)?, R => {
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
        let (bands, options) = (plane.0[0]..plane.0[1], berry_options(&plane));
        with_real!(parse_dtype(&plane.3)?, R => device.run(py, |device| self.0.chern_number::<R>(device, bands, mesh, &options)))
    }
}

/// The range of the bands, the axes, the origin and the precision.
type Plane = ([usize; 2], [usize; 2], Vec<f64>, String);

fn berry_options(plane: &Plane) -> BerryOptions {
    BerryOptions::default().axes(plane.1).origin(&plane.2)
}

fn level([energy, share, width]: Level) -> FermiLevel {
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
        Ok([mu.energy, mu.share, mu.width])
    })
}

/// `state` is μ and the temperature.
#[pyfunction]
pub fn density_matrix(
    py: Python<'_>,
    state: (Level, f64),
    device: &Device,
    energies: Operand,
    states: Operand,
    mut density: Operand,
) -> PyResult<()> {
    with_scalar!(states.dtype, T => {
        let (energies, states, density) = (energies.view()?, states.view::<T>()?, density.view_mut()?);
        device.run(py, |device| tb::density_matrix_into(device, energies, states, level(state.0), state.1, density))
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
        let (chi, interaction, dressed) = (chi.view::<T>()?, interaction.view()?, dressed.view_mut()?);
        device.run(py, |device| tb::rpa_into(device, chi, interaction, dressed))
    })
}
