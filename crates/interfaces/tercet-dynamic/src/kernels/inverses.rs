//! Preconditioners and factors of a sparse matrix, as operators.

use tercet::ops::Operator;
use tercet::solvers::{self, MultigridOptions, Preconditioner, PreconditionerKind};
use tercet::{Context, Scalar, sparse};

use super::SparseMatrix;
use crate::array::Array;
use crate::either::Either;
use crate::error::Result;
use crate::with_scalar;

fn wrap<T: Scalar>(
    name: &str,
    inverse: impl tercet::ops::LinearOperator<T> + Send + 'static,
) -> Result<Either> {
    Ok(Either::new::<T::Real>(Operator::custom::<T>(name, inverse)?))
}

/// One of the preconditioners that have a single level.
pub fn preconditioner(
    device: &Context,
    kind: PreconditionerKind,
    a: &SparseMatrix,
) -> Result<Either> {
    with_scalar!(a.dtype(), T => wrap::<T>(&format!("{kind:?}"), Preconditioner::new(device, kind, a.typed::<T>()?)?))
}

/// The inverse, by a factorisation on a host device.
pub fn factorize(device: &Context, a: &SparseMatrix) -> Result<Either> {
    with_scalar!(a.dtype(), T => wrap::<T>("Factorization", sparse::factorize(device, a.typed::<T>()?)?))
}

/// The levels of algebraic multigrid, which a host device builds.
pub struct Multigrid {
    own: Either,
    /// The rows and the entries of each level.
    pub levels: Vec<(usize, usize)>,
}

impl Multigrid {
    fn with_cycle<T: Scalar>(own: solvers::Multigrid<T::Real>) -> Result<(Self, Either)> {
        let cycle = wrap::<T>("Multigrid", own.clone())?;
        let levels = own.levels().into_iter().map(Into::into).collect();
        Ok((Self { own: Either::new::<T::Real>(own), levels }, cycle))
    }

    /// The levels, and their cycle as an operator. Any near-null vectors have the matrix's type.
    pub fn new(
        device: &Context,
        a: &SparseMatrix,
        near_null: Option<&Array>,
    ) -> Result<(Self, Either)> {
        with_scalar!(a.dtype(), T => {
            let near_null = near_null.map(Array::view::<T>).transpose()?;
            let options = near_null.into_iter().fold(MultigridOptions::default(), MultigridOptions::near_null);
            Self::with_cycle::<T>(solvers::Multigrid::new(device, a.typed::<T>()?, &options)?)
        })
    }

    /// The same for new values, with the old aggregates where they suit.
    pub fn refactored(&self, device: &Context, a: &SparseMatrix) -> Result<(Self, Either)> {
        with_scalar!(a.dtype(), T => {
            let mut own = self.own.get::<solvers::Multigrid<<T as Scalar>::Real>>()?.clone();
            own.refactor(device, a.typed::<T>()?)?;
            Self::with_cycle::<T>(own)
        })
    }
}
