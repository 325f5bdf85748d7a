//! Plane waves: their transforms, and the Hamiltonian in either precision.

use tercet::planewave::{self, Basis};
use tercet::{Context, Real};

use crate::array::Array;
use crate::either::Either;
use crate::error::Result;
use crate::{with_parts, with_real};

/// Takes complex coefficients to the grid, or back. `y` shares no memory with `x`.
pub fn transform(
    device: &Context,
    basis: &Basis,
    is_to_grid: bool,
    x: &Array,
    y: &mut Array,
) -> Result<()> {
    let transform = with_real!(x.dtype()?, R => {
        let (x, y) = (x.view::<<R as Real>::Complex>()?, y.view_mut()?);
        if is_to_grid { basis.to_grid_into(device, x, y) } else { basis.from_grid_into(device, x, y) }
    });
    Ok(transform?)
}

/// The weighted sum of the bands' squared moduli on the grid. `y` shares no memory with `x`.
pub fn density(
    device: &Context,
    basis: &Basis,
    x: &Array,
    weights: &[f64],
    y: &mut Array,
) -> Result<()> {
    with_real!(x.dtype()?, R => Ok(basis.density_into(device, x.view::<<R as Real>::Complex>()?, weights, y.view_mut()?)?))
}

/// A change makes a new one, which shares the rest.
pub struct Hamiltonian(Either);

impl Hamiltonian {
    fn wrap<R: Real>(own: planewave::Hamiltonian<R>) -> Self {
        Self(Either::new::<R>(own))
    }

    fn typed<R: Real>(&self) -> Result<&planewave::Hamiltonian<R>> {
        self.0.get()
    }

    /// It has the precision of the kinetic energies, and so must every other array.
    pub fn new(
        device: &Context,
        basis: &Basis,
        kinetic: &Array,
        potential: &Array,
    ) -> Result<Self> {
        with_real!(kinetic.dtype()?, R => with_parts!(potential.element().is_complex(), R, T => {
            Ok(Self::wrap(planewave::Hamiltonian::new(device, basis, kinetic.view::<R>()?, potential.view::<T>()?)?))
        }))
    }

    /// The same with these projectors in place of any others.
    pub fn with_projectors(
        &self,
        device: &Context,
        projectors: &Array,
        couplings: &Array,
    ) -> Result<Self> {
        let are_complex = [projectors, couplings].map(|array| array.element().is_complex());
        with_real!(self.0.real, R => with_parts!(are_complex[0], R, T => with_parts!(are_complex[1], R, U => {
            Ok(Self::wrap(self.typed::<R>()?.with_projectors(device, projectors.view::<T>()?, couplings.view::<U>()?)?))
        })))
    }

    /// The same with another local potential.
    pub fn with_potential(&self, device: &Context, potential: &Array) -> Result<Self> {
        with_real!(self.0.real, R => with_parts!(potential.element().is_complex(), R, T => {
            let mut next = self.typed::<R>()?.clone();
            next.set_potential(device, potential.view::<T>()?)?;
            Ok(Self::wrap(next))
        }))
    }

    /// The Hamiltonian as an operator.
    pub fn operator(&self) -> Result<Either> {
        with_real!(self.0.real, R => Ok(Either::new::<R>(self.typed::<R>()?.operator().clone())))
    }

    /// The operator `1/(1 + T/energy)`.
    pub fn preconditioner(&self, device: &Context, energy: f64) -> Result<Either> {
        with_real!(self.0.real, R => Ok(Either::new::<R>(self.typed::<R>()?.preconditioner(device, energy)?)))
    }
}
