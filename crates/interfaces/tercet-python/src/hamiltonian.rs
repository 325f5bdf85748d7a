//! `tercet.planewave`: the Hamiltonian, and the waves below a cutoff.

use numpy::PyArray1;
use pyo3::prelude::*;
use tercet::planewave::{self, Waves};
use tercet::tb::Lattice;
use tercet_dynamic::kernels;

use crate::basis::Basis;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::Operand;
use crate::operator::Operator;

/// A change makes a new one, which shares the rest.
#[pyclass(frozen, module = "tercet._native")]
pub struct Hamiltonian(kernels::planewave::Hamiltonian);

#[pymethods]
impl Hamiltonian {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        basis: &Basis,
        kinetic: Operand,
        potential: Operand,
    ) -> PyResult<Self> {
        let make = kernels::planewave::Hamiltonian::new;
        device
            .run_dynamic(py, |device| make(device, &basis.0, &kinetic.array, &potential.array))
            .map(Self)
    }

    fn with_projectors(
        &self,
        py: Python<'_>,
        device: &Device,
        projectors: Operand,
        couplings: Operand,
    ) -> PyResult<Self> {
        device
            .run_dynamic(py, |device| {
                self.0.with_projectors(device, &projectors.array, &couplings.array)
            })
            .map(Self)
    }

    fn with_potential(
        &self,
        py: Python<'_>,
        device: &Device,
        potential: Operand,
    ) -> PyResult<Self> {
        device.run_dynamic(py, |device| self.0.with_potential(device, &potential.array)).map(Self)
    }

    fn operator(&self) -> PyResult<Operator> {
        self.0.operator().map(Operator).or_raise()
    }

    fn preconditioner(&self, py: Python<'_>, device: &Device, energy: f64) -> PyResult<Operator> {
        device.run_dynamic(py, |device| self.0.preconditioner(device, energy)).map(Operator)
    }
}

type Flat<'py, V> = Bound<'py, PyArray1<V>>;

/// The indices, the wave vectors and the kinetic energies.
#[pyfunction]
pub fn plane_waves(
    py: Python<'_>,
    lattice: Vec<Vec<f64>>,
    k: [f64; 3],
    cutoff: f64,
) -> PyResult<(Flat<'_, i32>, Flat<'_, f64>, Flat<'_, f64>)> {
    let Waves { miller, vectors, kinetic, .. } =
        py.detach(|| Waves::new(&Lattice::new(&lattice)?, k, cutoff)).or_raise()?;
    Ok((
        PyArray1::from_vec(py, miller.into_flattened()),
        PyArray1::from_vec(py, vectors.into_flattened()),
        PyArray1::from_vec(py, kinetic),
    ))
}

#[pyfunction]
pub fn grid_shape(lattice: Vec<Vec<f64>>, cutoff: f64) -> PyResult<(usize, usize, usize)> {
    Lattice::new(&lattice)
        .and_then(|lattice| planewave::grid_shape(&lattice, cutoff))
        .map(Into::into)
        .or_raise()
}
