//! A few eigenpairs of a large Hermitian operator.
//!
//! Both methods iterate a block ([`block`]) with some more vectors than are wanted, and so keep degenerate
//! copies. An end of the spectrum is found by LOBPCG ([`extreme`]), and the middle by subspace iteration
//! ([`interior`]). Chebyshev polynomials ([`filter`]) speed up both.

mod block;
mod extreme;
mod filter;
mod interior;
mod shift_invert;
mod small;
mod stopping;

use std::fmt;

use block::{Block, Problem};
use tercet_core::{
    Array, Call, Context, Error, ErrorKind, Real, Result, Scalar, Status, Statuses, View, ViewMut,
};

use crate::kpm::sparse_bounds;
use crate::krylov::{Method, Solver, SolverOptions};
use crate::lanczos::{self, Product, check_hermitian, epsilon};
use crate::ops::{Job, LinearOperator, Structure, by_rows};
use crate::sparse::Stored;
use crate::temporary::Workspace;

/// Up to this order, or five blocks, the operator is written out and solved densely.
const MAX_DENSE_ORDER: usize = 64;

/// Lanczos steps for a norm that only scales a tolerance.
const ROUGH_STEPS: usize = 10;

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

/// Options of [`eigsh`], for vectors of `T`.
#[derive(Clone)]
#[non_exhaustive]
pub struct EigshOptions<'a, T> {
    which: Option<Which>,
    interior: Option<Interior>,
    overlap: Option<&'a dyn LinearOperator<T>>,
    preconditioner: Option<&'a dyn LinearOperator<T>>,
    x0: Option<View<'a, T>>,
    rtol: Option<f64>,
    maxiter: Option<usize>,
    seed: Option<u64>,
    allow_unconverged: Option<bool>,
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

fn check<T: Scalar>(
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

fn matrix_of<T: Scalar>(a: &dyn LinearOperator<T>) -> Option<&Stored<T::Real>> {
    if let Ok(Structure::Matrix(matrix)) = a.structure() { Some(matrix) } else { None }
}

/// `k` eigenpairs of a Hermitian operator, with every copy of a degenerate one that belongs among them.
///
/// It fails if the operator is not Hermitian, or if a pair does not converge.
pub fn eigsh<T: Scalar>(
    device: &Context,
    a: &dyn LinearOperator<T>,
    k: usize,
    options: &EigshOptions<'_, T>,
) -> Result<Eigenpairs<T>> {
    check(a, k, options)?;
    let (n, parts, which) = (a.shape()[0], T::DTYPE.parts(), options.which.unwrap_or_default());
    let (call, work) = (Call::begin(device, "eigsh", T::DTYPE, k)?, Workspace::default());
    let job = Job::new(&call, &work);
    let (matrix, overlap) = (matrix_of(a), options.overlap.map(matrix_of));
    let matrices = matrix.zip(overlap.map_or(Some(None), |overlap| overlap.map(Some)));
    let factorised = match options.interior {
        Some(Interior::Factorise) => Some(
            matrices
                .ok_or_else(|| invalid("only sparse matrices can be factorised. Use the filter"))?,
        ),
        None => matrices.filter(|_| call.place().is_none()),
        Some(Interior::Filter) => None,
    };

    let [apply, metric, inverse] = [Some(a), options.overlap, options.preconditioner]
        .map(|part| part.map(|part| by_rows(part, &job.device, false)));
    let [apply, metric, inverse] =
        [&apply, &metric, &inverse].map(|part| part.as_ref().map(|part| part as Product<'_, _>));
    let apply = apply.expect("it was given");
    let size = |name, product, matrix: Option<&Stored<_>>| -> Result<f64> {
        matrix.into_iter().try_for_each(|matrix| crate::kpm::check_sparse(&call, matrix))?;
        let typical = check_hermitian(&job, name, [n, parts], product)?;
        Ok(lanczos::extremes(&job, [n, parts], ROUGH_STEPS, product, None)?
            .iter()
            .fold(typical, |size, end| size.max(end.abs())))
    };
    let norms = [
        size("the operator", apply, matrix)?,
        metric.map_or(Ok(1.0), |metric| size("the overlap", metric, overlap.flatten()))?,
    ];
    let problem = Problem {
        job: &job,
        n,
        parts,
        a: apply,
        b: metric,
        matrix,
        norms,
        epsilon: epsilon(&job)?,
        seed: options.seed.unwrap_or(0).into(),
        has_stalled: false.into(),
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
    let divide = |x: View<'_, T::Real>, y: ViewMut<'_, T::Real>| {
        let (overlap, tight) = (
            options.overlap.expect("it is used only with one"),
            SolverOptions::default().rtol(16.0 * problem.epsilon),
        );
        let (b, x) = (x.joined::<T>()?.swap_axes(0, 1)?, y.joined::<T>()?.swap_axes(0, 1)?);
        match solver
            .borrow_mut()
            .solve_into(&job.device, overlap, b, x, &tight)?
            .iter()
            .any(|end| end.status == Status::Breakdown)
        {
            true => Err(block::indefinite()),
            false => Ok(()),
        }
    };
    let bounds = |whole: Product<'_, _>| match matrix.filter(|_| metric.is_none()) {
        Some(matrix) => sparse_bounds(&call, matrix),
        None => lanczos::extremes(&job, [n, parts], lanczos::safe_steps(n), whole, metric)
            .map(lanczos::widened),
    };
    let (found, iterations) = match which {
        _ if n <= MAX_DENSE_ORDER.max(5 * request.block_size()) => (problem.dense(which)?, 0),
        Which::Nearest(sigma) => match factorised {
            Some(matrices) => interior::by_factors(&problem, &request, sigma, matrices)?,
            None => interior::by_filter(&problem, &request, sigma, &divide, &bounds)?,
        },
        _ if inverse.is_some() || metric.is_some() => {
            extreme::run(&problem, &request, inverse, None)?
        }
        _ => extreme::run(&problem, &request, None, Some(bounds(apply)?))?,
    };
    let is_settled = found.is_settled;
    let tolerance = rtol * found.values[..k].iter().fold(0.0, |a: f64, b| a.max(b.abs()));
    let pairs = finish(&problem, &request, found, iterations)?;
    call.finish();
    match pairs.statuses.failures() {
        failures @ [(index, status), ..] if options.allow_unconverged != Some(true) => {
            let (count, worst) =
                (failures.len(), pairs.residuals.iter().fold(0.0, |a: f64, &b| a.max(b)));
            let advice = match which {
                _ if options.x0.is_some() && !is_settled && worst <= tolerance => {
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
                "eigsh: {count} of {k} pairs did not converge in {iterations} iterations; the largest residual is {worst:.1e}. {advice}."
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

fn finish<T: Scalar>(
    problem: &Problem<'_, T::Real>,
    request: &Request<'_, T::Real>,
    found: Found<'_, T::Real>,
    iterations: usize,
) -> Result<Eigenpairs<T>> {
    let mut order: Vec<_> = (0..request.wanted).collect();
    order.sort_by(|&a, &b| found.values[a].total_cmp(&found.values[b]));
    let values: Vec<_> = order.iter().map(|&index| T::Real::of(found.values[index])).collect();
    let block = problem.complete(problem.pick(found.block.v.view(), &order)?)?;
    let errors = problem
        .residuals(&block, &values.iter().map(|value| value.widen()).collect::<Vec<_>>(), request)?
        .1;
    let mut statuses = Statuses::default();
    for (index, error) in errors.iter().enumerate() {
        statuses.push(
            index,
            if found.is_settled && error.residual <= error.tolerance {
                Status::Ok
            } else {
                Status::NotConverged
            },
        );
    }
    let mut vectors = problem.job.call.allocate::<T>(&[problem.n, request.wanted])?;
    problem
        .job
        .call
        .transfer(block.v.view().joined::<T>()?.swap_axes(0, 1)?, vectors.view_mut())?;
    Ok(Eigenpairs {
        values,
        vectors,
        residuals: errors.iter().map(|error| error.residual).collect(),
        statuses,
        iterations,
    })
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

    fn guesses(&self) -> usize {
        self.start.as_ref().map_or(0, |start| start.shape()[0])
    }
}
