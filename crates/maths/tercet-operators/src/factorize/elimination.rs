//! Solves with a small backward error, from the cheapest factors that give one.
//!
//! Pivots on the diagonal are tried first. If those factors have grown, as they do for an indefinite matrix, each solve is
//! checked and refined. Where that fails, the matrix is factorised again with row exchanges.

use std::sync::Arc;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::{Factors, Pivots};
use tercet_core::{Cache, Call, Complex64, Context, Real, Result, View, ViewMut, host_zeros};

use super::scaled::{Scaled, scatter};
use crate::sparse::Stored;

/// Factors that have grown no more than this are as good as those with row exchanges.
const MILD_GROWTH: f64 = 64.0;

/// Beyond this, refinement is not tried.
const MAX_GROWTH: f64 = 1e10;

const MAX_REFINEMENTS: usize = 3;

/// The least backward error that refinement aims at.
const LEAST_ERROR: f64 = 32.0 * f64::EPSILON;

/// The backward error is kept to this share of the residuals that a caller needs.
const SHARE_OF_A_RESIDUAL: f64 = 1.0 / 32.0;

/// Vectors that share one pass over the factors.
const VECTORS_IN_A_TASK: usize = 8;

/// A matrix is singular if its least singular value is below this share of its norm.
const SINGULAR: f64 = f64::EPSILON;

/// What is added to the diagonal to get past a pivot of 0.
const DISTURBANCE: f64 = 1e-9;

/// The inverse of a square matrix that is not empty.
pub struct Elimination {
    home: Context,
    matrix: Scaled,
    on_diagonal: Option<Box<dyn Factors>>,
    /// The factors with row exchanges, once they are needed.
    exchanged: Cache,
    /// The backward error that is enough.
    goal: f64,
}

fn largest(vector: &[f64]) -> f64 {
    // Among moduli, the order of the bits puts NaN last.
    f64::from_bits(vector.iter().map(|part| part.abs().to_bits()).max().unwrap_or(0))
}

impl Elimination {
    /// Of `A − shift`.
    pub fn new<R: Real>(call: &Call<'_>, a: &Stored<R>, shift: Complex64) -> Result<Self> {
        Self::of(call, Scaled::new(call, &a.converted(call, a.parts())?, shift)?)
    }

    fn of(call: &Call<'_>, matrix: Scaled) -> Result<Self> {
        let pivots = if matrix.is_hermitian { Pivots::Hermitian } else { Pivots::Diagonal };
        let factors = call.backend().factorise_sparse(call, matrix.system(), pivots)?;
        let on_diagonal = (factors.growth() <= MAX_GROWTH).then_some(factors);
        Ok(Self {
            home: call.home(),
            matrix,
            on_diagonal,
            exchanged: Cache::default(),
            goal: LEAST_ERROR,
        })
    }

    /// Lets the solves be less exact, for a caller who needs residuals of this share of `‖A‖‖x‖`.
    pub fn for_residuals_of(self, share: f64) -> Self {
        Self { goal: LEAST_ERROR.max(SHARE_OF_A_RESIDUAL * share), ..self }
    }

    pub fn order(&self) -> usize {
        self.matrix.scales[0].len()
    }

    fn len(&self) -> usize {
        self.order() * self.matrix.parts
    }

    /// Solves for each row of `(count, n, parts)`, which may have any strides and lie on any device.
    pub fn on_rows<R: Real>(
        &self,
        call: &Call<'_>,
        adjoint: bool,
        b: View<'_, R>,
        x: ViewMut<'_, R>,
    ) -> Result<()> {
        // A real matrix takes the parts of a complex vector as two vectors.
        let (b, x) = if b.shape()[2] > self.matrix.parts {
            (b.swap_axes(1, 2)?, x.swap_axes(1, 2)?)
        } else {
            (b, x)
        };
        let home = call.beside(&self.home);
        let home = Call::unrecorded(&home, call.kernel(), 0);
        let mut vectors = Temporary::<f64>::new(&home, b.shape())?;
        call.transfer(b, vectors.view_mut())?;
        let [before, after] =
            [adjoint, !adjoint].map(|side| &self.matrix.scales[usize::from(side)]);
        let tasks = vectors.view_mut().into_slice()?.chunks_mut(VECTORS_IN_A_TASK * self.len());
        home.for_each(tasks, |call, some| {
            self.scale(before, some);
            self.solve(call, adjoint, some)?;
            self.scale(after, some);
            Ok(())
        })?;
        call.transfer(vectors.view(), x)
    }

    fn scale(&self, scales: &[f64], vectors: &mut [f64]) {
        for vector in vectors.chunks_mut(self.len()) {
            match self.matrix.parts {
                1 => vector.iter_mut().zip(scales).for_each(|(part, scale)| *part *= scale),
                _ => {
                    let pairs = vector.as_chunks_mut::<2>().0.iter_mut().zip(scales);
                    pairs.for_each(|(pair, scale)| *pair = pair.map(|part| part * scale));
                }
            }
        }
    }

    /// Overwrites right-hand sides of the scaled matrix.
    fn solve(&self, call: &Call<'_>, adjoint: bool, x: &mut [f64]) -> Result<()> {
        let Some(factors) = &self.on_diagonal else {
            return self.with_exchanges(call)?.solve(call, adjoint, x);
        };
        if factors.growth() <= MILD_GROWTH.max(self.goal / f64::EPSILON) {
            return factors.solve(call, adjoint, x);
        }
        let (len, mut b, mut residuals) = (
            self.len(),
            Temporary::<f64>::new(call, &[x.len()])?,
            Temporary::<f64>::new(call, &[x.len()])?,
        );
        let (b, residuals) = (b.view_mut().into_slice()?, residuals.view_mut().into_slice()?);
        b.copy_from_slice(x);
        factors.solve(call, adjoint, x)?;
        for refinements in 0..=MAX_REFINEMENTS {
            let mut are_done = true;
            for ((r, b), x) in residuals.chunks_mut(len).zip(b.chunks(len)).zip(x.chunks(len)) {
                r.copy_from_slice(b);
                self.matrix.subtract_product(adjoint, x, r);
                let (side, enough) = (largest(b), self.goal * self.matrix.norm * largest(x));
                if !side.is_finite() || (largest(r) <= enough && enough.is_finite()) {
                    r.fill(0.0);
                } else {
                    are_done = false;
                }
            }
            if are_done {
                return Ok(());
            } else if refinements < MAX_REFINEMENTS {
                factors.solve(call, adjoint, residuals)?;
                x.iter_mut().zip(&*residuals).for_each(|(x, correction)| *x += correction);
            }
        }
        x.copy_from_slice(b);
        self.with_exchanges(call)?.solve(call, adjoint, x)
    }

    fn with_exchanges(&self, call: &Call<'_>) -> Result<Arc<Box<dyn Factors>>> {
        self.exchanged
            .get((), || call.backend().factorise_sparse(call, self.matrix.system(), Pivots::Column))
    }

    fn probe(&self) -> Result<Vec<f64>> {
        let mut probe = host_zeros(self.len())?;
        probe.iter_mut().enumerate().for_each(|(index, part)| *part = scatter(index));
        Ok(probe)
    }

    pub fn has_no_zero_pivot(&self, call: &Call<'_>) -> Result<bool> {
        let mut probe = self.probe()?;
        self.solve(call, false, &mut probe).map(|()| largest(&probe).is_finite())
    }

    /// A step of inverse iteration: an estimate of `‖A⁻¹‖` from below, and the direction that `A` shortens most.
    fn weakest(&self, call: &Call<'_>) -> Result<(f64, Vec<f64>)> {
        let mut x = self.probe()?;
        self.solve(call, true, &mut x)?;
        let first = largest(&x);
        x.iter_mut().for_each(|part| *part /= first);
        self.solve(call, false, &mut x)?;
        Ok((largest(&x), x))
    }

    /// If the matrix is singular, the last column that has a large share in a null vector.
    pub fn dependent_column(&self, call: &Call<'_>) -> Result<Option<usize>> {
        let (mut gain, mut x) = self.weakest(call)?;
        if gain * self.matrix.norm * SINGULAR < 1.0 {
            return Ok(None);
        } else if !gain.is_finite() {
            (gain, x) = Self::of(call, self.matrix.disturbed(DISTURBANCE))?.weakest(call)?;
        }
        let place = x.iter().rposition(|part| !part.is_finite() || part.abs() >= gain / 2.0);
        Ok(Some(place.unwrap_or(0) / self.matrix.parts))
    }
}
