//! Restarts a Krylov space until the wanted Ritz pairs have converged.

use tercet_core::{Complex64, Real, Result, View, ViewMut};
use tercet_linalg::fused::lengths;

use super::arnoldi::Arnoldi;
use super::inverse::Inverse;
use super::schur::Schur;
use super::{Found, Problem, ROUNDING};
use crate::lanczos::random_rows;
use crate::scaling::{moderating, scaled_product};
use crate::small::Small;
use crate::workbench::Product;

/// At an edge of the spectrum, and near a shift.
const MAX_RESTARTS: [usize; 2] = [2000, 200];

/// A shift that is nearly an eigenvalue is moved from that by this share of the distance to the last wanted one, so that
/// the rounding of the nearest does not hide the others. Each move shows that distance better.
const MOVE: f64 = 0.0237;
const MAX_MOVES: usize = 3;

const BLOCKS_BETWEEN_LOOKS: usize = 2;

/// So many Ritz values after the wanted ones may yet overtake those, as the edge of a band does a lone level. They get as
/// many restarts again as the wanted ones took, and at least so many. A crowd may never converge.
const RIVALS: usize = 2;
const LEAST_PATIENCE: usize = 8;

/// Values are in doubt if rounding is above this share of them, and of the next.
pub const DOUBTFUL_SHARE: f64 = 0.01;

/// How the operator that is iterated follows from the caller's: it is `gain·A`, or `gain·(A − shift)⁻¹`.
#[derive(Clone, Copy)]
struct Transform {
    shift: Option<Complex64>,
    gain: f64,
}

impl Transform {
    fn eigenvalue(self, ritz: Complex64) -> Complex64 {
        match self.shift {
            Some(_) if ritz == Complex64::ZERO => f64::MAX.into(),
            Some(shift) => shift + ritz.finv() * self.gain,
            None => ritz / self.gain,
        }
    }

    /// The residual for `A` over that for the iterated operator.
    fn magnification(self, ritz: Complex64) -> f64 {
        if self.shift.is_some() { self.gain / ritz.norm_sqr() } else { self.gain.recip() }
    }
}

enum Ending<'a, R: Real> {
    Found(Found<'a, R>),
    MoveTo(Complex64),
}

pub fn at_an_edge<'a, R: Real>(
    problem: &'a Problem<'a, R>,
    block: usize,
    a: Product<'_, R>,
) -> Result<Found<'a, R>> {
    match iterate(problem, block, a, None, false)? {
        Ending::Found(found) => Ok(found),
        Ending::MoveTo(_) => unreachable!("it has no shift"),
    }
}

pub fn near<'a, 'i, R: Real>(
    problem: &'a Problem<'a, R>,
    block: usize,
    mut shift: Complex64,
    invert: &dyn Fn(Complex64) -> Result<Inverse<'i, R>>,
) -> Result<Found<'a, R>> {
    let mut moves = 0;
    loop {
        let inverse = invert(shift)?;
        match iterate(problem, block, &*inverse.apply, Some(inverse.shift), moves < MAX_MOVES)? {
            Ending::Found(found) => return Ok(found),
            Ending::MoveTo(better) => (shift, moves) = (better, moves + 1),
        }
    }
}

fn iterate<'a, R: Real>(
    problem: &'a Problem<'a, R>,
    block: usize,
    operator: Product<'_, R>,
    shift: Option<Complex64>,
    may_move: bool,
) -> Result<Ending<'a, R>> {
    let Problem { bench, n, parts, wanted, epsilon, .. } = *problem;
    let mut image = bench.lease(&[1, n, parts])?;
    operator(random_rows(bench, u64::MAX - 1, [1, n, parts])?.view(), image.view_mut())?;
    let gain = moderating(lengths(bench.call, image.view())?[0] / (n as f64).sqrt(), epsilon);
    let scaled =
        |x: View<'_, R>, y: ViewMut<'_, R>| scaled_product(bench, (operator, &[gain]), x, y);
    let (transform, mut arnoldi) = (Transform { shift, gain }, Arnoldi::new(problem, block)?);
    let limit = problem.options.maxiter.unwrap_or(MAX_RESTARTS[usize::from(shift.is_some())]);
    let (mut iterations, mut norm, mut reported) = (0, 0.0_f64, 0);
    let mut deadline = None;
    loop {
        // Solves cost more than a Schur form, so after the first round it looks for convergence on the way.
        let is_full = arnoldi.expand(
            &scaled,
            if shift.is_some() && iterations > 0 { BLOCKS_BETWEEN_LOOKS } else { usize::MAX },
        )?;
        iterations += usize::from(is_full);
        let projected = arnoldi.projected();
        let schur = Schur::new(bench.call, &projected, |ritz| {
            problem.region.key(transform.eigenvalue(ritz))
        })?;
        let ritz: Vec<_> = (0..wanted + RIVALS).map(|at| schur.value(at)).collect();
        let mut values: Vec<_> =
            ritz[..wanted].iter().map(|&own| transform.eigenvalue(own)).collect();
        if may_move && ritz[0].norm() * epsilon.cbrt() > ritz[wanted - 1].norm() {
            let nearest = if parts == 1 { values[0].re.into() } else { values[0] };
            return Ok(Ending::MoveTo(nearest + MOVE * (values[wanted - 1] - values[0]).norm()));
        }

        norm = norm.max(projected.largest());
        let (tolerance, rounding) = (problem.tolerance(&values) / 2.0, epsilon * norm);
        let enough = |at: usize| (tolerance / transform.magnification(ritz[at])).max(rounding);
        let vectors =
            schur.vectors(ritz.len(), |at| (enough(at) / (2 * wanted) as f64).max(4.0 * rounding));
        let along = arnoldi.coupling().times(&vectors);
        let residual =
            |at: usize| (0..block).map(|i| along[[i, at]].norm_sqr()).sum::<f64>().sqrt();
        let converged = (0..wanted).filter(|&at| residual(at) <= enough(at)).count();
        bench.call.advance(converged.saturating_sub(reported));
        reported = reported.max(converged);
        let is_contested = (wanted..ritz.len()).any(|at| {
            let lead = problem.region.key(transform.eigenvalue(ritz[at]))
                - problem.region.key(values[wanted - 1]);
            residual(at) > 30.0 * enough(at)
                && residual(at) * transform.magnification(ritz[at]) > lead
        });
        deadline = (converged == wanted)
            .then(|| deadline.unwrap_or(iterations + iterations.max(LEAST_PATIENCE)));
        if deadline.is_none_or(|last| is_contested && iterations < last) && iterations < limit {
            if is_full {
                arnoldi.restart(&to_keep(problem, &schur, &projected, block))?;
            }
            continue;
        }

        // One more step of inverse iteration costs nothing, and takes the residual's rough part away.
        let weights = Small::from_fn(vectors.rows + block, wanted, |i, j| {
            match i.checked_sub(vectors.rows) {
                None => vectors[[i, j]],
                Some(i) if shift.is_some() => along[[i, j]].fdiv(ritz[j]),
                Some(_) => Complex64::ZERO,
            }
        });
        for (value, ritz) in values.iter_mut().zip(&ritz).filter(|_| parts == 1) {
            value.im = if ritz.im.abs() <= 16.0 * f64::EPSILON * norm { 0.0 } else { value.im };
        }
        let reach = (0..=wanted).fold(0.0, |most: f64, at| most.max(schur.value(at).norm()));
        return Ok(Ending::Found(Found {
            values,
            vectors: arnoldi.complex_vectors(&weights)?,
            is_settled: converged == wanted && ROUNDING * rounding <= DOUBTFUL_SHARE * reach,
            is_contested,
            norm: shift.map_or(norm / gain, Complex64::norm),
            iterations,
        }));
    }
}

/// The Schur vectors that a restart keeps. A real basis cannot be cut between a pair, so nearby cuts are tried.
fn to_keep<R: Real>(
    problem: &Problem<'_, R>,
    schur: &Schur,
    projected: &Small,
    block: usize,
) -> Small {
    let (size, wanted) = (projected.rows, problem.wanted);
    let usual = wanted + (size - wanted) * 2 / 5;
    if problem.parts == 2 {
        return schur.q.block(0..size, 0..usual);
    }
    let mut best = (f64::INFINITY, schur.real_span(usual));
    for count in (usual..=size - block).take(4).chain((wanted..usual).rev().take(4)) {
        let span = if count == usual { best.1.clone() } else { schur.real_span(count) };
        let image = projected.times(&span);
        let within = span.times(&span.adjoint().times(&image));
        let leak = Small::from_fn(size, count, |i, j| image[[i, j]] - within[[i, j]]).largest();
        if leak <= 32.0 * f64::EPSILON * projected.largest() {
            return span;
        } else if leak < best.0 {
            best = (leak, span);
        }
    }
    best.1
}
