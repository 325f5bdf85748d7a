//! The two stacks of operators, and the phases that the orbitals' positions give them.

use std::f64::consts::PI;

use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Complex64, Error, Real, Result, Scalar, View};
use tercet_linalg::stack::{combined, fetch, transposed};

use super::KERNEL;
use crate::tb::Model;

/// An operator is Hermitian if it is so to within this many ε of its largest element.
const HERMITIAN_ROUNDING: f64 = 64.0;

pub(super) struct Operators<'a, R: Real> {
    /// `A`, and `Bᴴ` unless that is the same. Each is `(n·count, n)`, with a row of every operator together.
    pub stacks: Vec<Temporary<R::Complex>>,
    /// The orbitals' positions, if their phases enter.
    positions: Option<&'a [Vec<f64>]>,
}

impl<'a, R: Real> Operators<'a, R> {
    pub fn new(
        call: &Call<'_>,
        model: &'a Model,
        [a, b]: [View<'_, R::Complex>; 2],
        phases: Option<bool>,
    ) -> Result<Self> {
        let n = model.orbitals();
        let a = fetch::<R::Complex>(call, a.swap_axes(0, 1)?)?;
        let mut b = fetch::<R::Complex>(call, transposed(b)?.swap_axes(0, 1)?)?;
        b.iter_mut().for_each(|entry| *entry = entry.conjugate());
        if !a.iter().chain(&b).all(|entry| entry.is_finite_number()) {
            return Err(Error::invalid(format!("{KERNEL}: the operators must be finite.")));
        }
        if phases != Some(false) {
            model.check_placed(KERNEL)?;
        }
        let positions = model.positions().filter(|_| phases != Some(false));
        let problem = match (phases, positions) {
            (Some(true), None) => Some("the phases need a model with positions"),
            (None, Some(_)) if !(are_hermitian::<R>(&a, n) && are_hermitian::<R>(&b, n)) => Some(
                "the model has positions, and an operator that is not Hermitian may already hold their factors exp(iq·τ). Pass phases=True to have them put in, or phases=False to take the operators as they are",
            ),
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(Error::invalid(format!("{KERNEL}: {problem}.")));
        }
        let send = |stack: &Vec<_>| {
            Temporary::copy_of(call, View::from_slice(stack, [stack.len() / n, n])?)
        };
        let stacks = [&a, &b].into_iter().take(if a == b { 1 } else { 2 }).map(send);
        Ok(Self { stacks: stacks.collect::<Result<_>>()?, positions })
    }

    /// Whether `B` is `Aᴴ`.
    pub fn are_adjoint(&self) -> bool {
        self.stacks.len() == 1
    }

    /// The stacks with `e^{−2πi q·r}` at the middle between each element's orbitals, if the phases enter.
    pub fn phased(&self, call: &Call<'_>, q: &[R]) -> Result<Option<Vec<Temporary<R::Complex>>>> {
        let Some(positions) = self.positions else { return Ok(None) };
        let n = positions.len();
        let half = |position: &Vec<f64>| {
            Complex64::cis(-PI * position.iter().zip(q).map(|(x, q)| x * q.widen()).sum::<f64>())
        };
        let halves: Vec<_> = positions.iter().map(half).collect();
        let phases: Vec<_> = (0..n * n).map(|at| halves[at / n] * halves[at % n]).collect();
        let phases = Temporary::<R::Complex>::copy_of(call, View::from_slice(&phases, [n, 1, n])?)?;
        let phased = |stack: &Temporary<R::Complex>| {
            let rows = stack.view().shape()[0];
            let entries = stack.view().reshape([n, rows / n, n])?;
            let turned = combined(call, [phases.view(), entries], |[phase, entry]| phase * entry)?;
            Temporary::copy_of(call, turned.view().reshape([rows, n])?)
        };
        self.stacks.iter().map(phased).collect::<Result<_>>().map(Some)
    }
}

/// Of a stack `(n, count, n)`.
fn are_hermitian<R: Real>(stack: &[R::Complex], n: usize) -> bool {
    let count = stack.len() / (n * n);
    (0..count).all(|operator| {
        let entry =
            |i: usize, j: usize| stack[(i * count + operator) * n + j].convert::<Complex64>();
        let places = || (0..n * n).map(|at| (at / n, at % n));
        let largest = places().map(|(i, j)| entry(i, j).l1_norm()).fold(0.0, f64::max);
        let rounding = HERMITIAN_ROUNDING * R::epsilon().widen() * largest;
        places().all(|(i, j)| (entry(i, j) - entry(j, i).conj()).l1_norm() <= rounding)
    })
}
