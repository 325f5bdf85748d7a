//! A one-electron Hamiltonian on the coefficients of plane waves.

use std::fmt;

use tercet_arrays::temporary::Temporary;
use tercet_core::{
    Array, Call, ComplexScalar, Context, Error, Real, Result, Scalar, View, ViewMut,
};
use tercet_operators::ops::{LinearOperator, Operator, Properties};

use super::Basis;

/// `H = T + V(r) + Σᵢⱼ |βᵢ⟩ Dᵢⱼ ⟨βⱼ|`, on complex vectors of precision `R`.
///
/// The kinetic energy is diagonal, the local potential acts on the grid through the pruned transform,
/// and the projectors are two matrix products. It keeps copies of its arrays, where they lie.
#[derive(Clone)]
pub struct Hamiltonian<R: Real> {
    basis: Basis,
    kinetic: Operator<R>,
    local: Operator<R>,
    nonlocal: Option<Operator<R>>,
    whole: Operator<R>,
}

/// The local potential, between coefficients.
struct Local<R: Real> {
    basis: Basis,
    potential: Operator<R>,
    /// Its values, if they are real and on the host.
    weights: Option<Array<R>>,
}

impl<C: ComplexScalar> LinearOperator<C> for Local<C::Real> {
    fn shape(&self) -> [usize; 2] {
        [self.basis.num_waves(); 2]
    }

    fn multiply(&self, device: &Context, x: View<'_, C>, y: ViewMut<'_, C>) -> Result<()> {
        self.through(device, &self.potential, x, y)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, C>, y: ViewMut<'_, C>) -> Result<()> {
        self.through(device, &self.potential.adjoint()?, x, y)
    }
}

impl<R: Real> Local<R> {
    /// Few bands are on the grid at a time, so that they stay in the cache.
    fn through<C: ComplexScalar<Real = R>>(
        &self,
        device: &Context,
        potential: &Operator<R>,
        x: View<'_, C>,
        mut y: ViewMut<'_, C>,
    ) -> Result<()> {
        let (call, pruned) = (Call::unrecorded(device, "hamiltonian", 1), &self.basis.pruned);
        if let Some(weights) = self.weights.as_ref().filter(|_| call.place().is_none()) {
            let (source, target) = (x.clone().into_pairs(), y.view_mut().into_pairs());
            if pruned.through_grid(&call, weights.view(), source, target)? {
                return Ok(());
            }
        }
        let (bands, points) = (x.shape()[0], potential.shape()[0]);
        let chunk = pruned
            .chunk::<R>(&call)?
            .min(call.backend().chunk_members(8 * points * size_of::<C>()))
            .min(bands);
        let (mut waves, mut products) = (
            Temporary::<C>::new(&call, &[chunk, points])?,
            Temporary::<C>::new(&call, &[chunk, points])?,
        );
        for some in (0..bands).step_by(chunk).map(|first| first..bands.min(first + chunk)) {
            let (mut waves, mut products) = (
                waves.view_mut().slice(0, 0..some.len(), 1)?,
                products.view_mut().slice(0, 0..some.len(), 1)?,
            );
            pruned.apply::<R>(
                &call,
                (true, 1.0),
                x.clone().slice(0, some.clone(), 1)?.into_pairs(),
                waves.view_mut().into_pairs(),
            )?;
            potential.multiply(device, waves.view(), products.view_mut())?;
            let target = y.view_mut().slice(0, some, 1)?.into_pairs();
            pruned.apply::<R>(
                &call,
                (false, 1.0 / points as f64),
                products.view().into_pairs(),
                target,
            )?;
        }
        Ok(())
    }
}

fn invalid(problem: String) -> Error {
    Error::invalid(format!("Hamiltonian: {problem}."))
}

impl<R: Real> Hamiltonian<R> {
    /// From each wave's kinetic energy, and the potential on the basis's grid.
    pub fn new(
        device: &Context,
        basis: &Basis,
        kinetic: View<'_, R>,
        potential: View<'_, impl Scalar<Real = R>>,
    ) -> Result<Self> {
        if kinetic.shape() != [basis.num_waves()] {
            return Err(invalid(format!(
                "there are {} waves, but the kinetic energies have the shape {:?}",
                basis.num_waves(),
                kinetic.shape()
            )));
        }
        let (kinetic, local) =
            (Operator::diagonal(device, kinetic)?, Self::local(device, basis, potential)?);
        Self::assembled(basis, kinetic, local, None)
    }

    /// The same with the projectors `β`, as the rows of `(p, waves)`. The couplings are a matrix `(p, p)`, or its diagonal.
    pub fn with_projectors(
        &self,
        device: &Context,
        projectors: View<'_, impl Scalar<Real = R>>,
        couplings: View<'_, impl Scalar<Real = R>>,
    ) -> Result<Self> {
        let middle = match (projectors.shape(), couplings.shape()) {
            (&[p, n], &[len]) if n == self.basis.num_waves() && len == p => {
                Operator::diagonal(device, couplings)?
            }
            (&[p, n], &[rows, columns])
                if n == self.basis.num_waves() && [rows, columns] == [p; 2] =>
            {
                Operator::dense(device, couplings)?
            }
            (own, others) => {
                let n = self.basis.num_waves();
                return Err(invalid(format!(
                    "the projectors must be [p, {n}], and the couplings [p, p] or [p], not {own:?} and {others:?}"
                )));
            }
        };
        let beta = Operator::dense(device, projectors.swap_axes(0, 1)?)?;
        Self::assembled(
            &self.basis,
            self.kinetic.clone(),
            self.local.clone(),
            Some(beta.compose(&middle)?.compose(&beta.adjoint()?)?),
        )
    }

    /// Replaces the local potential. Nothing else is sent to a device again.
    pub fn set_potential(
        &mut self,
        device: &Context,
        potential: View<'_, impl Scalar<Real = R>>,
    ) -> Result<()> {
        *self = Self::assembled(
            &self.basis,
            self.kinetic.clone(),
            Self::local(device, &self.basis, potential)?,
            self.nonlocal.clone(),
        )?;
        Ok(())
    }

    fn local<T: Scalar<Real = R>>(
        device: &Context,
        basis: &Basis,
        potential: View<'_, T>,
    ) -> Result<Operator<R>> {
        if potential.shape() != basis.shape() {
            return Err(invalid(format!(
                "the grid is {:?}, but the potential has the shape {:?}",
                basis.shape(),
                potential.shape()
            )));
        }
        let mut weights = None;
        if !T::DTYPE.is_complex() && potential.buffer().is_none() {
            let (call, values) =
                (Call::unrecorded(device, "hamiltonian", 1), potential.clone().into_parts());
            let copy = weights.insert(Array::host_zeros(values.shape())?);
            call.transfer(values, copy.view_mut())?;
        }
        let potential = Operator::diagonal(device, potential)?;
        let home = potential.clone();
        let local = Operator::custom::<R::Complex>(
            "Potential",
            Local { basis: basis.clone(), potential, weights },
        )?
        .beside(&home)?;
        local.assuming(Properties::default().hermitian(!T::DTYPE.is_complex()))
    }

    fn assembled(
        basis: &Basis,
        kinetic: Operator<R>,
        local: Operator<R>,
        nonlocal: Option<Operator<R>>,
    ) -> Result<Self> {
        let whole = nonlocal
            .iter()
            .chain([&kinetic])
            .try_fold(local.clone(), |sum, term| sum.plus(term))?;
        Ok(Self { basis: basis.clone(), kinetic, local, nonlocal, whole })
    }

    /// Its plane waves.
    pub fn basis(&self) -> &Basis {
        &self.basis
    }

    /// The operator as it stands, to apply, to combine, or to give to a solver.
    pub fn operator(&self) -> &Operator<R> {
        &self.whole
    }

    /// `1/(1 + T/energy)`, for `eigsh`. A good `energy` is the mean kinetic energy of the wanted bands.
    pub fn preconditioner(&self, device: &Context, energy: f64) -> Result<Operator<R>> {
        if !(energy > 0.0 && energy.is_finite()) {
            return Err(invalid(format!(
                "the preconditioner's energy must be positive, not {energy:?}"
            )));
        }
        let (n, one) = (self.basis.num_waves(), [R::one()]);
        let kinetic =
            self.kinetic.apply::<R>(device, View::from_slice(&one, [1])?.broadcast([n])?)?;
        let weights: Vec<_> = kinetic
            .as_slice()?
            .iter()
            .map(|t| R::of(energy / (energy + t.widen().abs())))
            .collect();
        Operator::diagonal(device, View::from_slice(&weights, [n])?)
    }
}

impl<R: Real> fmt::Debug for Hamiltonian<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hamiltonian({}, of {:?})", self.whole, self.basis)
    }
}
