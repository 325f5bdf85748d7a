//! A few eigenpairs of a large Hermitian operator.
//!
//! Both methods iterate a block ([`block`]) with some more vectors than are wanted, and so keep degenerate
//! copies. An end of the spectrum is found by LOBPCG ([`extreme`]), and the middle by subspace iteration
//! ([`interior`]). Chebyshev polynomials ([`filter`]) speed up both, and a banded inverse ([`banded`]) takes
//! over at the crowded end of a long sample. All work in units in which the operators are near 1 ([`units`]).

mod banded;
mod block;
mod extreme;
mod filter;
mod interior;
mod options;
mod shift_invert;
mod stopping;
mod units;

use block::{Block, Problem};
use extreme::Aids;
use options::check;
use tercet_arrays::temporary::Workspace;
use tercet_core::{
    Array, Call, Context, Error, ErrorKind, Real, Result, Scalar, Status, Statuses, View, ViewMut,
};
use units::{Scaled, matrix_of};

use crate::kpm::sparse_bounds;
use crate::krylov::{Method, Solver, SolverOptions};
use crate::lanczos::{self, check_hermitian, epsilon};
use crate::ops::LinearOperator;
use crate::scaling::scale_rows;
use crate::sparse::Stored;
use crate::workbench::{Product, Workbench};

pub use options::{EigshOptions, Interior, Which};

/// Up to this order, or five blocks, the operator is written out and solved densely.
const MAX_DENSE_ORDER: usize = 64;

/// Lanczos steps for a norm that only scales a tolerance.
const ROUGH_STEPS: usize = 10;

/// The result of [`eigsh`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigenpairs<T: Scalar> {
    /// Ascending, on the host.
    pub values: Vec<T::Real>,
    /// The columns of `(n, k)`, in the device's memory. They are orthonormal, under any overlap.
    pub vectors: Array<T>,
    /// `‖Ax − λBx‖₂` for each, from products with the vectors that are returned.
    pub residuals: Vec<f64>,
    /// The outcome for each.
    pub statuses: Statuses,
    /// The iterations of the block.
    pub iterations: usize,
}

/// `A`, and any `B`.
type Matrices<'a, R> = (&'a Stored<R>, Option<&'a Stored<R>>);

/// What the methods share beyond their problem.
struct Request<'a, R> {
    wanted: usize,
    which: Which,
    rtol: f64,
    maxiter: Option<usize>,
    /// Rows.
    start: Option<View<'a, R>>,
}

impl Which {
    /// The wanted eigenvalues have the least. `spread` is how far a vector's spectrum strays from `value`.
    fn key(self, value: f64, spread: f64) -> f64 {
        match self {
            Self::Smallest => value,
            Self::Largest => -value,
            Self::LargestMagnitude => -value.abs(),
            Self::Nearest(sigma) => (value - sigma).hypot(spread),
        }
    }
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("eigsh: {problem}."))
}

/// `k` eigenpairs of a Hermitian operator, with every copy of a degenerate one that belongs among them.
///
/// It fails if the operator is not Hermitian, if a pair does not converge, or if the rounding of far larger
/// entries hides the wanted levels.
pub fn eigsh<T: Scalar>(
    device: &Context,
    a: &dyn LinearOperator<T>,
    k: usize,
    options: &EigshOptions<'_, T>,
) -> Result<Eigenpairs<T>> {
    check(a, k, options)?;
    let (n, parts) = (a.shape()[0], T::DTYPE.parts());
    let (call, work) = (Call::begin(device, "eigsh", T::DTYPE, k)?, Workspace::default());
    let bench = Workbench::new(&call, &work);
    for matrix in [a].into_iter().chain(options.overlap).filter_map(matrix_of) {
        crate::kpm::check_sparse(&call, matrix)?;
    }
    let a = Scaled::new(&bench, a)?;
    let overlap = options.overlap.map(|overlap| Scaled::new(&bench, overlap)).transpose()?;
    let inverse = options.preconditioner.map(|inverse| Scaled::new(&bench, inverse)).transpose()?;
    let factors = [a.factor, overlap.as_ref().map_or(1.0, |overlap| overlap.factor)];
    let which = match options.which.unwrap_or_default() {
        Which::Nearest(sigma) => Which::Nearest(sigma * factors[0] / factors[1]),
        end => end,
    };
    let matrix = a.matrix.as_ref();
    let matrices = matrix.zip(overlap.as_ref().map_or(Some(None), |b| b.matrix.as_ref().map(Some)));
    let factorised = match options.interior {
        Some(Interior::Factorise) => Some(
            matrices
                .ok_or_else(|| invalid("only sparse matrices can be factorised. Use the filter"))?,
        ),
        None => matrices.filter(|_| call.place().is_none()),
        Some(Interior::Filter) => None,
    };

    let [apply, metric, inverse] =
        [Some(&a), overlap.as_ref(), inverse.as_ref()].map(|part| part.map(Scaled::product));
    let [apply, metric, inverse] =
        [&apply, &metric, &inverse].map(|part| part.as_ref().map(|part| part as Product<'_, _>));
    let apply = apply.expect("it was given");
    let size = |name, product| -> Result<f64> {
        let typical = check_hermitian(&bench, name, [n, parts], product)?;
        Ok(lanczos::extremes(&bench, [n, parts], ROUGH_STEPS, product, None)?
            .iter()
            .fold(typical, |size, end| size.max(end.abs())))
    };
    let norms = [
        size("the operator", apply)?,
        metric.map_or(Ok(1.0), |metric| size("the overlap", metric))?,
    ];
    let problem = Problem {
        bench: &bench,
        n,
        parts,
        a: apply,
        b: metric,
        matrix,
        norms,
        epsilon: epsilon(&bench)?,
        seed: options.seed.unwrap_or(0).into(),
        has_stalled: false.into(),
        reported: 0.into(),
    };

    let guesses = options.x0.clone().map(|x0| {
        let (len, stride) = (x0.shape()[0], x0.layout().strides()[0]);
        let rows = if x0.shape().len() == 2 {
            x0.swap_axes(0, 1)?
        } else {
            x0.rearranged(&[1, len], &[0, stride])?
        };
        call.check_place(rows.buffer())?;
        work.copy_of(&call, rows.into_parts())
    });
    let guesses = guesses.transpose()?;
    let rtol = options.rtol.unwrap_or(if problem.epsilon == f64::EPSILON { 1e-10 } else { 1e-5 });
    let request = Request {
        wanted: k,
        which,
        rtol,
        maxiter: options.maxiter,
        start: guesses.as_ref().map(|guesses| guesses.view()),
    };

    let solver = std::cell::RefCell::new(Solver::<T>::new(Method::Cg));
    let divide = |x: View<'_, T::Real>, mut y: ViewMut<'_, T::Real>| {
        let overlap = overlap.as_ref().expect("it is used only with one").given;
        let tight = SolverOptions::default().rtol(16.0 * problem.epsilon);
        let mut sides = work.copy_of(&call, x)?;
        scale_rows(&call, &[factors[1].recip()], sides.view_mut())?;
        let sides = sides.view().joined::<T>()?.swap_axes(0, 1)?;
        let solutions = y.view_mut().joined::<T>()?.swap_axes(0, 1)?;
        match solver
            .borrow_mut()
            .solve_into(&bench.device, overlap, sides, solutions, &tight)?
            .iter()
            .any(|end| end.status == Status::Breakdown)
        {
            true => Err(block::indefinite()),
            false => Ok(()),
        }
    };
    let bounds = |whole: Product<'_, _>| match matrix.filter(|_| metric.is_none()) {
        Some(matrix) => sparse_bounds(&call, matrix),
        None => lanczos::extremes(&bench, [n, parts], lanczos::safe_steps(n), whole, metric)
            .map(lanczos::widened),
    };
    let (found, iterations) = match which {
        _ if request.is_dense(n) => (problem.dense(which)?, 0),
        Which::Nearest(sigma) => match factorised {
            Some(matrices) => interior::by_factors(&problem, &request, sigma, matrices)?,
            None => interior::by_filter(&problem, &request, sigma, &divide, &bounds)?,
        },
        _ => {
            let is_plain = inverse.is_none() && metric.is_none();
            let aids = Aids {
                preconditioner: inverse,
                bounds: is_plain.then(|| bounds(apply)).transpose()?,
                matrices: matrices.filter(|_| inverse.is_none()),
            };
            extreme::run(&problem, &request, aids)?
        }
    };
    let is_settled = found.is_settled;
    let (pairs, is_hidden) = finish(&problem, &request, found, (factors, iterations))?;
    call.finish();
    match pairs.statuses.failures() {
        failures @ [(index, status), ..] if options.allow_unconverged != Some(true) => {
            let worst = pairs.residuals.iter().fold(0.0, |a: f64, &b| a.max(b));
            let largest =
                pairs.values.iter().fold(0.0, |a: f64, b: &T::Real| a.max(b.widen().abs()));
            let advice = match which {
                _ if is_hidden => {
                    "The rounding of far larger entries, such as a wall's, hides these levels. Lower those entries or remove their sites, or give a sparse matrix and sigma on the cpu"
                }
                _ if options.x0.is_some() && !is_settled && worst <= rtol * largest => {
                    "A better pair than the guesses is not yet ruled out. Raise maxiter, or leave out x0"
                }
                Which::Nearest(_) => {
                    "Raise k past the cluster at its end, move sigma, or raise rtol"
                }
                _ if inverse.is_some() => {
                    "Check that the preconditioner is definite, or raise maxiter or rtol"
                }
                _ => "Raise maxiter or rtol, or precondition",
            };
            let message = format!(
                "eigsh: {} of {k} pairs did not converge in {iterations} iterations; the largest residual is {worst:.1e}. {advice}.",
                failures.len()
            );
            Err(Error::new(ErrorKind::Member { index: *index, status: *status }, message))
        }
        _ => Ok(pairs),
    }
}

/// A block in order of preference, and whether the search for better vectors had ended.
struct Found<'a, R: Real> {
    block: Block<'a, R>,
    values: Vec<f64>,
    is_settled: bool,
}

/// The wanted pairs in the caller's units, which are those of `A` and `B` without their `factors`, and
/// whether rounding hides any of them.
fn finish<T: Scalar>(
    problem: &Problem<'_, T::Real>,
    request: &Request<'_, T::Real>,
    found: Found<'_, T::Real>,
    (factors, iterations): ([f64; 2], usize),
) -> Result<(Eigenpairs<T>, bool)> {
    let call = problem.bench.call;
    let mut order: Vec<_> = (0..request.wanted).collect();
    order.sort_by(|&a, &b| found.values[a].total_cmp(&found.values[b]));
    let values: Vec<_> = order.iter().map(|&at| T::Real::of(found.values[at]).widen()).collect();
    let mut block = problem.complete(problem.pick(found.block.v.view(), &order)?)?;
    let errors = problem.residuals(&block, &values, request)?.1;
    // The dense solver keeps the small eigenvalues of a graded matrix, whatever the residuals.
    let hidden = match request.is_dense(problem.n) {
        true => vec![false; values.len()],
        false => problem.hidden(request, (&block, &values), &errors)?,
    };
    let values: Vec<_> =
        values.iter().map(|value| T::Real::of(value * (factors[1] / factors[0]))).collect();
    let (mut statuses, mut is_hidden) = (Statuses::default(), false);
    for (index, error) in errors.iter().enumerate() {
        let is_converged = found.is_settled && error.residual <= error.tolerance;
        is_hidden |= is_converged && hidden[index];
        let status = match is_converged && !hidden[index] {
            _ if !values[index].is_finite_number() => Status::Overflow,
            true => Status::Ok,
            false => Status::NotConverged,
        };
        statuses.push(index, status);
    }
    let length = factors[1].sqrt();
    scale_rows(call, &[length], block.v.view_mut())?;
    let mut vectors = call.allocate::<T>(&[problem.n, request.wanted])?;
    call.transfer(block.v.view().joined::<T>()?.swap_axes(0, 1)?, vectors.view_mut())?;
    let residuals = errors.iter().map(|error| error.residual * length / factors[0]).collect();
    Ok((Eigenpairs { values, vectors, residuals, statuses, iterations }, is_hidden))
}

impl<R: Real> Request<'_, R> {
    /// Convergence follows the gap between the last wanted value and the first beyond the block.
    fn block_size(&self) -> usize {
        let spare = if let Which::Nearest(_) = self.which {
            self.wanted + 8
        } else {
            (self.wanted / 4).max(4)
        };
        (self.wanted + spare).max(self.guesses() + 2).next_multiple_of(4)
    }

    fn is_dense(&self, order: usize) -> bool {
        order <= MAX_DENSE_ORDER.max(5 * self.block_size())
    }

    fn guesses(&self) -> usize {
        self.start.as_ref().map_or(0, |start| start.shape()[0])
    }
}
