//! What a caller may ask of [`eigsh`](super::eigsh), and the check of it.

use std::fmt;

use tercet_core::{Result, Scalar, View, setters};

use super::invalid;
use crate::ops::LinearOperator;

/// Which eigenvalues are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Which {
    /// The lowest.
    #[default]
    Smallest,
    /// The highest.
    Largest,
    /// Those furthest from 0.
    LargestMagnitude,
    /// Those nearest to this number.
    Nearest(f64),
}

/// How eigenvalues inside the spectrum are reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interior {
    /// By a sparse factorisation of `A − σB`. It needs sparse matrices, and a GPU refuses it.
    Factorise,
    /// By Chebyshev polynomials, which need only products: about 20 times the spectrum's width over the
    /// distance that the block spans, for each vector.
    Filter,
}

/// Options of [`eigsh`](super::eigsh), for vectors of `T`.
#[derive(Clone)]
#[non_exhaustive]
pub struct EigshOptions<'a, T> {
    pub(super) which: Option<Which>,
    pub(super) interior: Option<Interior>,
    pub(super) overlap: Option<&'a dyn LinearOperator<T>>,
    pub(super) preconditioner: Option<&'a dyn LinearOperator<T>>,
    pub(super) x0: Option<View<'a, T>>,
    pub(super) rtol: Option<f64>,
    pub(super) maxiter: Option<usize>,
    pub(super) seed: Option<u64>,
    pub(super) allow_unconverged: Option<bool>,
}

impl<T: Scalar> fmt::Debug for EigshOptions<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EigshOptions")
            .field("which", &self.which)
            .field("interior", &self.interior)
            .field("x0", &self.x0)
            .field("rtol", &self.rtol)
            .field("maxiter", &self.maxiter)
            .field("seed", &self.seed)
            .field("allow_unconverged", &self.allow_unconverged)
            .finish_non_exhaustive()
    }
}

impl<T> Default for EigshOptions<'_, T> {
    fn default() -> Self {
        Self {
            which: None,
            interior: None,
            overlap: None,
            preconditioner: None,
            x0: None,
            rtol: None,
            maxiter: None,
            seed: None,
            allow_unconverged: None,
        }
    }
}

impl<'a, T: Scalar> EigshOptions<'a, T> {
    setters! {
        /// By default the lowest.
        which: Which,
        /// For [`Which::Nearest`]. By default it factorises where it can.
        interior: Interior,
        /// The positive definite `B` of `Ax = λBx`.
        overlap: &'a dyn LinearOperator<T>,
        /// A definite approximation to the inverse of `A − λB`, for an end of the spectrum.
        preconditioner: &'a dyn LinearOperator<T>,
        /// Guesses, as a vector `(n)` or columns `(n, j)`. Random vectors make up the rest of the block.
        x0: View<'a, T>,
        /// A pair has converged at `‖Ax − λBx‖ ≤ rtol·max|λ|·‖Bx‖`, over the wanted `λ`, or where it stops
        /// falling below `100ε(‖A‖ + |λ|‖B‖)‖x‖`. By default it is 10⁻¹⁰, or 10⁻⁵ in single precision.
        rtol: f64,
        /// The most iterations of the block: by default 2000, or 200 inside the spectrum.
        maxiter: usize,
        /// For the random vectors.
        seed: u64,
        /// Returns pairs that have not converged, with their statuses, where it would fail.
        allow_unconverged: bool,
    }
}

pub(super) fn check<T: Scalar>(
    a: &dyn LinearOperator<T>,
    k: usize,
    options: &EigshOptions<'_, T>,
) -> Result<()> {
    let (shape @ [_, n], sigma) = (
        a.shape(),
        if let Some(Which::Nearest(sigma)) = options.which { Some(sigma) } else { None },
    );
    let others = [("overlap", options.overlap), ("preconditioner", options.preconditioner)];
    if shape != [n; 2] || !(1..=n).contains(&k) {
        Err(invalid(format!(
            "the operator must be square, and k from 1 to its order, but they are {shape:?} and {k}"
        )))
    } else if let Some((name, Some(other))) =
        others.iter().find(|other| other.1.is_some_and(|other| other.shape() != shape))
    {
        Err(invalid(format!("the operator is {shape:?}, but the {name} is {:?}", other.shape())))
    } else if let Some(x0) =
        options.x0.as_ref().filter(|x0| !matches!(*x0.shape(), [len] | [len, _] if len == n))
    {
        Err(invalid(format!("x0 must be [{n}] or [{n}, j], not {:?}", x0.shape())))
    } else if options.rtol.is_some_and(|rtol| !(0.0..1.0).contains(&rtol))
        || sigma.is_some_and(|sigma| !sigma.is_finite())
    {
        Err(invalid("rtol must be from 0 to below 1, and sigma finite"))
    } else if sigma.is_some() && options.preconditioner.is_some() {
        Err(invalid("a preconditioner serves only an end of the spectrum. Leave it out, or sigma"))
    } else if sigma.is_none() && options.interior.is_some() {
        Err(invalid("the choice of an interior method needs a sigma"))
    } else {
        [a].into_iter()
            .chain(options.overlap)
            .chain(options.preconditioner)
            .try_for_each(|part| part.structure()?.check_linear("eigsh"))
    }
}
