//! Subspace iteration with a function of the operator that is largest near `σ`.
//!
//! A mixture of eigenvectors from both sides can have a Ritz value near `σ`. So a vector's distance from `σ`
//! counts its residual too.

use std::cell::OnceCell;

use tercet_arrays::temporary::Lease;
use tercet_core::{Complex64, Real, Result, View, ViewMut};
use tercet_linalg::fused::axpby;

use super::block::{Block, Problem};
use super::filter::{Aim, Filter};
use super::shift_invert::ShiftInvert;
use super::stopping::Floor;
use super::{Found, Matrices, Request};
use crate::eigs::{EigsOptions, Inverse, span_near};
use crate::small::Small;
use crate::workbench::Product;

const MAX_ITERATIONS: usize = 200;

/// A Krylov method that has not converged after this many restarts has met a cluster.
const MAX_RESTARTS: usize = 12;

/// In solves, and in pairs of products.
const MAX_DEGREES: [usize; 2] = [50, 100_000];

/// A block whose residuals have not halved in this many iterations has cut through a cluster, and grows by half,
/// up to this many times its first size.
const PATIENCE: usize = 4;
const MAX_GROWTH: usize = 6;

/// The distances from `σ` of the nearest vector, of the last wanted one, and of the furthest.
struct Distances([f64; 3]);

/// Filters a block, given its distances, the fall that the residuals need, and the last degree, which it updates.
type Step<'s, 'a, R> = &'s dyn Fn(Lease<'a, R>, Distances, f64, &mut usize) -> Result<Lease<'a, R>>;

fn iterate<'a, R: Real>(
    problem: &Problem<'a, R>,
    request: &Request<'_, R>,
    (mut block, mut iterations): (Block<'a, R>, usize),
    step: Step<'_, 'a, R>,
) -> Result<(Found<'a, R>, usize)> {
    let (which, wanted, first_size) = (request.which, request.wanted, request.block_size());
    let (mut size, mut degree) = (first_size, 0);
    let (mut best, mut waited) = (f64::INFINITY, 0);
    let mut floor = Floor::new(PATIENCE - 1);
    loop {
        let (ritz, values) = problem.rayleigh_ritz(&block, which)?;
        let spreads = problem.residuals(&ritz, &values, request)?.1;
        let mut order: Vec<_> = (0..values.len())
            .map(|index| (which.key(values[index], spreads[index].spread), index))
            .collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let sorted = problem.rotated(
            &Small::from_fn(order.len(), order.len(), |i, j| f64::from(i == order[j].1)),
            &[&ritz],
        )?;
        let values: Vec<_> = order.iter().map(|place| values[place.1]).collect();
        let mut errors = problem.residuals(&sorted, &values, request)?.1;
        floor.watch(problem, &mut errors[..wanted]);
        problem.report(&errors[..wanted])?;

        let remaining = errors[..wanted]
            .iter()
            .map(|error| error.residual / error.tolerance)
            .fold(1.0, f64::max);
        let distances = Distances([0, wanted - 1, order.len() - 1].map(|index| order[index].0));
        (best, waited) = if remaining < 0.5 * best { (remaining, 0) } else { (best, waited + 1) };
        let grown = (size + size / 2).min(MAX_GROWTH * first_size).min(problem.n / 2);
        let is_settled = problem.is_settled(request, (&sorted, &values), &errors, iterations)?;
        if is_settled
            || waited > 4 * PATIENCE
            || iterations >= request.maxiter.unwrap_or(MAX_ITERATIONS)
        {
            return Ok((Found { block: sorted, values, is_settled }, iterations));
        } else if waited >= PATIENCE && grown > size {
            (size, waited, best) = (grown, 0, f64::INFINITY);
        }
        drop((ritz, block));
        let had = sorted.len();
        let mut filtered = step(sorted.v, distances, remaining, &mut degree)?;
        if size > had && problem.b.is_none() {
            // Levels equally far on both sides of σ grow alike. A mixture and its image span both parts.
            let best = filtered.view().slice(0, 0..(size - had).min(had), 1)?;
            filtered = problem.joined(filtered.view(), problem.image(problem.a, best)?.view())?;
        }
        (block, iterations) = (problem.filled(filtered, size)?, iterations + 1);
    }
}

/// The first block for [`by_factors`], and the restarts that it took. It has usually converged.
fn by_krylov<'a, R: Real>(
    problem: &Problem<'a, R>,
    request: &Request<'_, R>,
    sigma: f64,
    matrices: Matrices<'_, R>,
) -> Result<(Block<'a, R>, usize)> {
    let invert = |shift: Complex64| {
        let inverse = ShiftInvert::new(problem, matrices, shift.re, request.rtol)?;
        let shift = (shift.re + inverse.offset).into();
        Ok(Inverse { apply: Box::new(move |x, y| inverse.apply(problem, x, y)), shift })
    };
    if request.start.is_none() {
        let restarts = request.maxiter.map_or(MAX_RESTARTS, |given| given.min(MAX_RESTARTS));
        let options =
            EigsOptions::default().rtol(request.rtol).maxiter(restarts).seed(problem.seed.get());
        let mut span = problem.rows(request.wanted)?;
        if let Some(restarts) =
            span_near(problem.bench, (sigma, &options), &invert, span.view_mut())?
        {
            return Ok((problem.filled(span, request.wanted)?, restarts));
        }
    }
    Ok((problem.start(request)?, 0))
}

/// By a Krylov method on `(A − σB)⁻¹B`, whose unwanted eigenvalues lie about 0, and then by polynomials in it if need be.
pub(super) fn by_factors<'a, R: Real>(
    problem: &Problem<'a, R>,
    request: &Request<'_, R>,
    sigma: f64,
    matrices: Matrices<'_, R>,
) -> Result<(Found<'a, R>, usize)> {
    let (start, kept) = (by_krylov(problem, request, sigma, matrices)?, OnceCell::new());
    iterate(problem, request, start, &|block, Distances(distances), remaining, degree| {
        let inverse = kept.get_or_init(|| ShiftInvert::new(problem, matrices, sigma, request.rtol));
        let inverse = inverse.as_ref().map_err(Clone::clone)?;
        let solve = |x: View<'_, R>, y: ViewMut<'_, R>| inverse.apply(problem, x, y);
        let [first, last, edge] =
            distances.map(|distance| distance.max(inverse.offset.abs()).recip());
        let aim = Aim {
            interval: [0.0, edge],
            is_symmetric: true,
            first,
            last,
            remaining,
            max_degree: MAX_DEGREES[0],
        };
        // Until a solve has shown the nearest value, there is no telling how much it grows.
        let mut filter = Filter::design(&aim, *degree, problem.epsilon);
        filter.degree = if *degree == 0 { 1 } else { filter.degree };
        *degree = filter.degree;
        filter.apply(problem, &solve, block)
    })
}

/// By polynomials in `(B⁻¹A − σ)²`. `divide` applies `B⁻¹`, and `bounds` holds the spectrum of what it is given.
pub(super) fn by_filter<'a, R: Real>(
    problem: &Problem<'a, R>,
    request: &Request<'_, R>,
    sigma: f64,
    divide: Product<'_, R>,
    bounds: &dyn Fn(Product<'_, R>) -> Result<[f64; 2]>,
) -> Result<(Found<'a, R>, usize)> {
    let divided =
        |x: View<'_, R>, y: ViewMut<'_, R>| divide(problem.image(problem.a, x)?.view(), y);
    let [low, high] = bounds(if problem.b.is_some() { &divided } else { problem.a })?;
    // From far outside the spectrum its nearest end is as good, and keeps the squares apart.
    let centre = sigma.clamp(low, high);
    let (reach, outside) = ((centre - low).max(high - centre), (sigma - centre).abs());
    iterate(
        problem,
        request,
        (problem.start(request)?, 0),
        &|block, Distances(distances), remaining, degree| {
            let [first, last, edge] =
                distances.map(|distance| ((distance - outside) / reach).powi(2));
            let aim = Aim {
                interval: [1.0, edge.min(0.9)],
                is_symmetric: false,
                first: first.min(0.0),
                last: last.min(0.8),
                remaining,
                max_degree: MAX_DEGREES[1],
            };
            let filter = Filter::design(&aim, *degree, problem.epsilon);
            *degree = filter.degree;
            let work = |a: Product<'_, R>, some: Lease<'a, R>| {
                let shifted = |x: View<'_, R>, mut y: ViewMut<'_, R>| {
                    a(x.clone(), y.view_mut())?;
                    axpby(
                        problem.bench.call,
                        Complex64::from(-centre / reach),
                        x,
                        reach.recip().into(),
                        y,
                    )
                };
                filter.apply(problem, &|x, y| shifted(problem.image(&shifted, x)?.view(), y), some)
            };
            if problem.b.is_some() { work(&divided, block) } else { problem.in_groups(block, work) }
        },
    )
}
