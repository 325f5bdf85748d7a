//! `tercet.planewave`: the Hamiltonian, and the waves below a cutoff.

use numpy::PyArray1;
use pyo3::prelude::*;
use tercet::planewave::{self, Waves};
use tercet::tb::Lattice;
use tercet_dynamic::Either;

use crate::basis::Basis;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, with_kind, with_real};
use crate::operator::Operator;

/// A change makes a new one, which shares the rest.
#[pyclass(frozen, module = "tercet._native")]
pub struct Hamiltonian(Either);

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
        with_real!(kinetic.dtype, R => with_kind!(potential, R, T => {
            let kinetic = kinetic.view::<R>()?;
            let potential = potential.view::<T>()?;
            device.run(py, |device| planewave::Hamiltonian::new(device, &basis.0, kinetic, potential)).map(Either::new::<R>).map(Self)
        }))
    }

    fn with_projectors(
        &self,
        py: Python<'_>,
        device: &Device,
        projectors: Operand,
        couplings: Operand,
    ) -> PyResult<Self> {
        with_real!(self.0.real, R => with_kind!(projectors, R, T => with_kind!(couplings, R, U => {
            let own = self.0.get::<planewave::Hamiltonian<R>>().or_raise()?;
            let projectors = projectors.view::<T>()?;
            let couplings = couplings.view::<U>()?;
            device.run(py, |device| own.with_projectors(device, projectors, couplings)).map(Either::new::<R>).map(Self)
        })))
    }

    fn with_potential(
        &self,
        py: Python<'_>,
        device: &Device,
        potential: Operand,
    ) -> PyResult<Self> {
        with_real!(self.0.real, R => with_kind!(potential, R, T => {
            let mut next = self.0.get::<planewave::Hamiltonian<R>>().or_raise()?.clone();
            let potential = potential.view::<T>()?;
            device.run(py, |device| next.set_potential(device, potential)).map(|()| Self(Either::new::<R>(next)))
        }))
    }

    fn operator(&self) -> PyResult<Operator> {
        with_real!(self.0.real, R => Ok(Operator::wrap(self.0.get::<planewave::Hamiltonian<R>>().or_raise()?.operator().clone())))
    }

    fn preconditioner(&self, py: Python<'_>, device: &Device, energy: f64) -> PyResult<Operator> {
        with_real!(self.0.real, R => {
            let own = self.0.get::<planewave::Hamiltonian<R>>().or_raise()?;
            device.run(py, |device| own.preconditioner(device, energy)).map(Operator::wrap)
        })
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
