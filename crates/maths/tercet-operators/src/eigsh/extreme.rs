//! LOBPCG (Knyazev, SIAM J. Sci. Comput. 23, 517), on an orthonormal basis (Duersch, Shao, Yang and Gu,
//! SIAM J. Sci. Comput. 40, C655).
//!
//! The basis is the block, the directions that it last moved in, and new directions for the vectors that have
//! not converged. Those are the preconditioned residuals, or else the vectors after a Chebyshev filter.
//! Once the search has cost as much as a banded inverse would, that becomes the preconditioner.

use tercet_arrays::temporary::Lease;
use tercet_core::{Real, Result, by_parts};

use super::banded::{Envelope, Inverse};
use super::block::{Block, Errors, Problem, preferred};
use super::filter::{Aim, Filter};
use super::stopping::Floor;
use super::{Found, Matrices, Request, Which};
use crate::small::{Small, orthonormal};
use crate::workbench::Product;

const MAX_ITERATIONS: usize = 2000;

/// The images drift from their vectors, and are taken afresh this often.
const ITERATIONS_BETWEEN_PRODUCTS: usize = 24;

/// The iterations in which residuals at the rounding level must halve.
const PATIENCE: usize = 12;

const MAX_DEGREE: usize = 400;

/// After a filter of this degree the old directions no longer repay their cost.
const DEGREE_WITHOUT_MEMORY: usize = 16;

/// The work on the basis in one iteration, in products with the block.
const ITERATION_COST: usize = 30;

/// No banded inverse is cheaper than this many products, so the sites are not renumbered sooner.
const LEAST_INVERSE_COST: usize = 150;

/// The block, followed by the old directions, and the operator on that basis.
struct Basis<'a, R: Real> {
    block: Block<'a, R>,
    projected: Small,
}

impl<'a, R: Real> Basis<'a, R> {
    fn new(problem: &Problem<'a, R>, block: &Block<'_, R>, which: Which) -> Result<Self> {
        let (block, values) = problem.rayleigh_ritz(block, which)?;
        Ok(Self {
            projected: Small::from_fn(values.len(), values.len(), |i, j| {
                if i == j { values[i] } else { 0.0 }
            }),
            block,
        })
    }

    /// The best `size` vectors with the new directions too, and what else the `moving` ones spanned.
    fn advanced(
        &self,
        problem: &Problem<'a, R>,
        new: &Block<'_, R>,
        which: Which,
        size: usize,
        moving: &[usize],
    ) -> Result<Self> {
        let (old, all) = (self.block.len(), self.block.len() + new.len());
        let (across, own) =
            (problem.gram(self.block.v.view(), new.av())?, problem.gram(new.v.view(), new.av())?);
        let projected =
            Small::from_fn(all, all, |i, j| match (i.checked_sub(old), j.checked_sub(old)) {
                (None, None) => self.projected[[i, j]],
                (None, Some(j)) => across[[i, j]],
                (Some(i), None) => across[[j, i]].conj(),
                (Some(i), Some(j)) => own[[i, j]],
            });
        let (values, vectors) = preferred(problem.eigenpairs(&projected)?, which);
        let mut turn =
            Small::from_fn(all - size, moving.len(), |i, j| vectors[[moving[j], size + i]].conj());
        if turn.rows * turn.columns > 0 {
            turn = by_parts!(problem.parts, R, orthonormal(&problem.bench.device, &turn))?;
        }
        let directions =
            Small::from_fn(all, all - size, |i, j| vectors[[i, size + j]]).times(&turn);
        let among = turn.adjoint().times(&Small::from_fn(turn.rows, turn.columns, |i, j| {
            values[size + i] * turn[[i, j]]
        }));
        let kept = size + turn.columns.min(turn.rows);
        let weights = Small::from_fn(all, kept, |i, j| {
            if j < size { vectors[[i, j]] } else { directions[[i, j - size]] }
        });
        let projected =
            Small::from_fn(kept, kept, |i, j| match (i.checked_sub(size), j.checked_sub(size)) {
                (Some(i), Some(j)) => among[[i, j]],
                _ => if i == j { values[i] } else { 0.0 }.into(),
            });
        Ok(Self { block: problem.rotated(&weights, &[&self.block, new])?, projected })
    }
}

fn aim<R>(
    request: &Request<'_, R>,
    [low, high]: [f64; 2],
    values: &[f64],
    errors: &[Errors],
) -> Aim {
    let is_symmetric = request.which == Which::LargestMagnitude;
    let [first, last, edge] = [0, request.wanted - 1, values.len() - 1]
        .map(|index| if is_symmetric { values[index].abs() } else { values[index] });
    let far = match request.which {
        Which::Smallest => high,
        Which::Largest => low,
        _ => 0.0,
    };
    let remaining = errors[..request.wanted]
        .iter()
        .map(|error| error.residual / error.tolerance)
        .fold(1.0, f64::max);
    Aim { interval: [far, edge], is_symmetric, first, last, remaining, max_degree: MAX_DEGREE }
}

/// What speeds up the search.
#[derive(Clone, Copy)]
pub(super) struct Aids<'a, R: Real> {
    pub preconditioner: Option<Product<'a, R>>,
    /// Those of the spectrum, with which it filters.
    pub bounds: Option<[f64; 2]>,
    /// With these it may go over to a banded inverse.
    pub matrices: Option<Matrices<'a, R>>,
}

/// Counts the work of a search, until a banded inverse would have been as cheap.
struct Budget<'a, R: Real> {
    /// In products with the block.
    spent: usize,
    matrices: Option<Matrices<'a, R>>,
    envelope: Option<Envelope>,
}

impl<'a, R: Real> Budget<'a, R> {
    /// What the inverse is made from, if it is now due. That happens once at most.
    fn due(&mut self, vectors: usize) -> Option<(Envelope, Matrices<'a, R>)> {
        let matrices = self.matrices.filter(|_| self.spent >= LEAST_INVERSE_COST)?;
        let cost = self.envelope.get_or_insert_with(|| Envelope::of(matrices)).cost(vectors);
        if cost > self.spent as f64 {
            return None;
        }
        self.envelope.take().zip(self.matrices.take())
    }
}

/// The blocks from the end on the side of `sign`, and from the other if that may reach as far, with their iterations.
fn both_ends<'a, R: Real>(
    problem: &Problem<'a, R>,
    request: &Request<'_, R>,
    aids: Aids<'_, R>,
    sign: f64,
) -> Result<(Lease<'a, R>, usize)> {
    let search = |sign: f64| {
        let which = if sign > 0.0 { Which::Largest } else { Which::Smallest };
        run(problem, &Request { which, start: None, ..*request }, aids)
    };
    let (near, iterations) = search(sign)?;
    let reach = aids.bounds.map_or(f64::INFINITY, |ends| -sign * ends[usize::from(sign < 0.0)]);
    if reach < sign * near.values[request.wanted - 1] {
        return Ok((near.block.v, iterations));
    }
    let (far, more) = search(-sign)?;
    Ok((problem.joined(near.block.v.view(), far.block.v.view())?, iterations + more))
}

/// The next filter. Between levels of opposite signs only an odd polynomial tells the difference.
fn filter_for<R: Real>(problem: &Problem<'_, R>, aim: &Aim, previous: usize) -> Option<Filter> {
    let mut filter = Filter::design(aim, previous, problem.epsilon);
    let is_useful = filter.is_sound() && filter.degree > 1;
    filter.degree |= usize::from(aim.is_symmetric);
    is_useful.then_some(filter)
}

pub(super) fn run<'a, R: Real>(
    problem: &Problem<'a, R>,
    request: &Request<'_, R>,
    aids: Aids<'_, R>,
) -> Result<(Found<'a, R>, usize)> {
    let (which, size, limit) =
        (request.which, request.block_size(), request.maxiter.unwrap_or(MAX_ITERATIONS));
    let mut basis = Basis::new(problem, &problem.start(request)?, which)?;
    let (mut iterations, mut stale, mut degree) = (0, 0, 0);
    let mut floor = Floor::new(PATIENCE);
    let mut budget = Budget { spent: 0, matrices: aids.matrices, envelope: None };
    let mut inverse = None;
    loop {
        let values: Vec<_> = (0..size).map(|index| basis.projected[[index, index]].re).collect();
        let (residuals, mut errors) = problem.residuals(&basis.block, &values, request)?;
        floor.watch(problem, &mut errors[..request.wanted]);
        problem.report(&errors[..request.wanted])?;
        let is_settled =
            problem.is_settled(request, (&basis.block, &values), &errors, iterations)?;
        if (is_settled || iterations >= limit) && stale == 0 {
            let is_settled = is_settled || request.start.is_none();
            return Ok((Found { block: basis.block, values, is_settled }, iterations));
        } else if is_settled || iterations >= limit || stale == ITERATIONS_BETWEEN_PRODUCTS {
            let kept = if is_settled {
                problem.pick(basis.block.v.view(), &(0..size).collect::<Vec<_>>())?
            } else {
                basis.block.v
            };
            (basis, stale) = (Basis::new(problem, &problem.filled(kept, size)?, which)?, 0);
            continue;
        }
        match budget.due(size) {
            Some(_) if which == Which::LargestMagnitude => {
                let rest = Request { maxiter: Some(limit - iterations), start: None, ..*request };
                let (vectors, more) = both_ends(problem, &rest, aids, values[0].signum())?;
                basis = Basis::new(problem, &problem.filled(vectors, size)?, which)?;
                (iterations, stale) = (iterations + more, 0);
                continue;
            }
            Some(parts) => {
                let sign = which.key(1.0, 0.0);
                inverse = Inverse::new(problem, parts, sign, [values[0], errors[0].spread])?;
                (degree, floor) = (0, Floor::new(PATIENCE));
            }
            None => {}
        }
        let mut moving: Vec<_> = (0..size).filter(|&index| !errors[index].is_converged()).collect();
        let filter = aids.bounds.and_then(|bounds| {
            filter_for(problem, &aim(request, bounds, &values, &errors), degree)
        });
        let picked = || problem.pick(residuals.view(), &moving);
        let new = match (&mut inverse, filter, aids.preconditioner) {
            (Some(inverse), ..) => {
                inverse.approach(problem, &values)?;
                problem.image(&|x, y| inverse.apply(problem, x, y), picked()?.view())?
            }
            (_, Some(filter), _) => {
                degree = filter.degree;
                budget.spent += degree;
                filter.on_rows(problem, problem.pick(basis.block.v.view(), &moving)?)?
            }
            (.., Some(preconditioner)) => problem.image(preconditioner, picked()?.view())?,
            _ => picked()?,
        };
        drop(residuals);
        let new = problem.complete(problem.orthonormalised(new, Some(&basis.block))?)?;
        if degree >= DEGREE_WITHOUT_MEMORY {
            moving.clear();
        }
        basis = basis.advanced(problem, &new, which, size, &moving)?;
        (iterations, stale) = (iterations + 1, stale + 1);
        budget.spent += ITERATION_COST;
    }
}
