//! What a call needs of a model, and the refusal if that is missing.

use tercet_core::{Call, Error, Real, Result};

use super::{Lattice, Model};

impl Model {
    pub(super) fn check_hermitian(&self, kernel: &str) -> Result<()> {
        if self.is_hermitian() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{kernel}: it needs a Hermitian model. Any other has its complex bands, its Hamiltonian, slabs and supercells."
        )))
    }

    /// Refuses a model whose levels are not real, or that the backend cannot diagonalise.
    pub(super) fn admit<R: Real>(&self, call: &Call<'_>) -> Result<()> {
        self.check_hermitian(call.kernel())?;
        call.kernels::<R::Complex>().admit_order(call, self.orbitals())
    }

    pub(super) fn needed_lattice(&self, kernel: &str) -> Result<&Lattice> {
        self.lattice().ok_or_else(|| {
            Error::invalid(format!(
                "{kernel}: it needs the lattice. Give the model one; for a Wannier90 model, read NAME_tb.dat, or keep NAME.win beside NAME_hr.dat."
            ))
        })
    }

    /// Why the positions that it was given cannot be used.
    pub(super) fn why_unplaced(&self) -> Option<&str> {
        let lacks_lattice = self.position_matrix().is_some() && self.lattice().is_none();
        self.unplaced().or(lacks_lattice.then_some(
            "they are Cartesian, and the model has no lattice. Give it one, as a .win file beside a Wannier90 model does",
        ))
    }

    /// Refuses a call that depends on the positions, if the model was given some that cannot be used.
    pub(super) fn check_placed(&self, kernel: &str) -> Result<()> {
        self.why_unplaced().map_or(Ok(()), |reason| {
            Err(Error::invalid(format!(
                "{kernel}: it needs the orbitals' positions, but {reason}."
            )))
        })
    }

    /// A lone orbital may lie at the origin.
    pub(super) fn needed_positions(&self, kernel: &str) -> Result<Vec<Vec<f64>>> {
        self.check_placed(kernel)?;
        match self.positions() {
            Some(positions) => Ok(positions.to_vec()),
            None if self.orbitals() == 1 => Ok(vec![vec![0.0; self.dimensions()]]),
            None => Err(Error::invalid(format!(
                "{kernel}: the answer depends on the orbitals' positions. Give the model some, even if all are 0; for a Wannier90 model, read NAME_tb.dat, or keep NAME_r.dat or NAME_centres.xyz beside NAME_hr.dat."
            ))),
        }
    }
}
