//! The expectation values of some operators in each state.

use tercet_arrays::arrays::reduce_within;
use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Complex64, Error, Real, Result, View};
use tercet_linalg::stack::{fetch, mapped, product, transposed};
use tercet_program::Function;

/// An element may differ from its mirror's conjugate by this share of the largest.
const HERMITIAN_TOLERANCE: f64 = 1e-6;

pub(super) struct Projection<R: Real> {
    pub count: usize,
    operators: Operators<R>,
    /// `Re(conj(u)·v)`
    inner: Function<'static>,
}

enum Operators<R: Real> {
    /// `(n, count)`
    Diagonal(Temporary<R>),
    /// `(count, n, n)`
    Dense(Temporary<R::Complex>),
}

impl<R: Real> Projection<R> {
    pub fn new(call: &Call<'_>, given: View<'_, Complex64>, n: usize) -> Result<Self> {
        let invalid = |problem: String| Error::invalid(format!("{}: {problem}.", call.kernel()));
        let count = match *given.shape() {
            [count, rows, columns] if count > 0 && [rows, columns] == [n; 2] => count,
            ref shape => {
                return Err(invalid(format!(
                    "the operators to project on must be (count, {n}, {n}), not {shape:?}"
                )));
            }
        };
        let all = fetch::<Complex64>(call, given)?;
        for (index, own) in all.chunks(n * n).enumerate() {
            let tolerance =
                HERMITIAN_TOLERANCE * own.iter().fold(0.0, |most, z| z.norm().max(most));
            let is_mirrored = |at: usize| {
                own[at].is_finite()
                    && (own[at] - own[at % n * n + at / n].conj()).norm() <= tolerance
            };
            if !(0..n * n).all(is_mirrored) {
                return Err(invalid(format!("operator {index} is not Hermitian, or not finite")));
            }
        }
        let is_off =
            |at: usize| !(at % (n * n)).is_multiple_of(n + 1) && all[at] != Complex64::ZERO;
        let operators = if (0..all.len()).any(is_off) {
            Operators::Dense(Temporary::copy_of(call, View::from_slice(&all, [count, n, n])?)?)
        } else {
            let entry = |at: usize| all[at % count * n * n + at / count * (n + 1)].re;
            let diagonals: Vec<f64> = (0..n * count).map(entry).collect();
            Operators::Diagonal(Temporary::copy_of(
                call,
                View::from_slice(&diagonals, [n, count])?,
            )?)
        };
        Ok(Self { count, operators, inner: Function::new(|[a, b, c, d]| a * c + b * d)? })
    }

    /// `(points, bands, count)`, for the states `(points, n, bands)`.
    pub fn weights(&self, call: &Call<'_>, states: View<'_, R::Complex>) -> Result<Temporary<R>> {
        let (points, n) = (states.shape()[0], states.shape()[1]);
        let inner = |other: View<'_, R::Complex>| {
            mapped::<R>(call, &self.inner, &[states.clone().into(), other.into()])
        };
        match &self.operators {
            Operators::Diagonal(all) => {
                product(call, transposed(inner(states.clone())?.view())?, all)
            }
            Operators::Dense(all) => {
                let mut weights = Temporary::new(call, &[points, n, self.count])?;
                let mut sums = Temporary::<R>::new(call, &[points, 1, n])?;
                for index in 0..self.count {
                    let own = all.view().slice(0, index..index + 1, 1)?;
                    let terms = inner(product(call, own, states.clone())?.view())?;
                    reduce_within(&call.quiet(), Reduction::Sum, terms.view(), sums.view_mut())?;
                    let column = weights.view_mut().slice(2, index..index + 1, 1)?;
                    call.transfer(transposed(sums.view())?, column)?;
                }
                Ok(weights)
            }
        }
    }
}
