//! A few eigenpairs of any large square operator, by the Krylov–Schur method (Stewart, SIAM J. Matrix Anal. Appl. 23, 601).
//!
//! A Krylov space holds only as many copies of a multiple eigenvalue as it has starting vectors. So the [`arnoldi`]
//! process runs on a block, which is doubled for as long as an eigenvalue fills it. It restarts from a [`schur`] form, and
//! reaches eigenvalues near a shift through an [`inverse`].

mod arnoldi;
mod inverse;
mod options;
mod schur;
mod search;

use std::cell::Cell;

use tercet_arrays::temporary::{Lease, Workspace};
use tercet_core::{
    Array, Call, Complex64, Context, Error, ErrorKind, Real, Result, Scalar, Status, Statuses,
    View, ViewMut,
};
use tercet_linalg::decompose::eig;
use tercet_linalg::fused::{Each, ONE, Step, Term, lengths, pass, scale};
use tercet_linalg::stack::fetch;

use crate::lanczos::{epsilon, random_rows};
use crate::ops::{LinearOperator, by_rows};
use crate::scaling::scale_rows;
use crate::workbench::{Product, Workbench};

pub(crate) use inverse::Inverse;
pub use options::{EigsOptions, Region};

/// Up to this order, or twice the basis, the operator is written out and solved densely.
const MAX_DENSE_ORDER: usize = 128;

/// A solve with sparse factors costs little more for so many vectors than for one.
const NEAR_BLOCK: usize = 4;

/// A residual of this many `ε‖A‖` is rounding, after one restart.
const ROUNDING: f64 = 100.0;

/// A search of more restarts than this can settle on one part of a crowded spectrum and miss a better one. So it is repeated
/// with twice the basis, up to so many times, until that finds nothing better.
const SURE_RESTARTS: usize = 16;
const MAX_REPEATS: u32 = 3;

/// The result of [`eigs`].
#[derive(Debug)]
#[non_exhaustive]
pub struct GeneralEigenpairs<R: Real> {
    /// The most wanted first, on the host.
    pub values: Vec<R::Complex>,
    /// The columns of `(n, k)`, of length 1, in the device's memory.
    pub vectors: Array<R::Complex>,
    /// `‖Ax − λx‖₂` for each, from products with the vectors that are returned.
    pub residuals: Vec<f64>,
    /// The outcome for each.
    pub statuses: Statuses,
    /// The restarts.
    pub iterations: usize,
}

/// What is sought.
struct Problem<'a, R: Real> {
    bench: &'a Workbench<'a, R>,
    n: usize,
    /// Of the basis.
    parts: usize,
    wanted: usize,
    region: Region,
    rtol: f64,
    epsilon: f64,
    options: &'a EigsOptions,
    /// The size that the tolerance takes for eigenvalues that are smaller.
    least_size: f64,
    repeats: Cell<u32>,
}

/// Pairs in order of preference.
struct Found<'a, R: Real> {
    values: Vec<Complex64>,
    /// Complex rows.
    vectors: Lease<'a, R>,
    /// Whether the method saw them converge, to more than its rounding.
    is_settled: bool,
    /// Whether a value that has not converged might still overtake the last.
    is_contested: bool,
    /// The size to which its rounding is in proportion.
    norm: f64,
    iterations: usize,
}

fn not_converged(problem: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Member { index: 0, status: Status::NotConverged },
        format!("eigs: {problem}."),
    )
}

fn not_finite() -> Error {
    Error::invalid("eigs: the operator gives numbers that are not finite.")
}

/// An operator on rows of `own` parts, as one on rows that may be complex.
fn on_any_rows<R: Real>(
    bench: &Workbench<'_, R>,
    (own, a): (usize, Product<'_, R>),
    x: View<'_, R>,
    y: ViewMut<'_, R>,
) -> Result<()> {
    let shape = [x.shape()[0], x.shape()[1], 1, x.shape()[2]];
    bench.as_rows(own, x.reshape(shape)?, y.reshape(shape)?, a)
}

/// `k` eigenpairs of a square operator, with every copy of a multiple one that belongs among them.
///
/// It fails if a pair does not converge.
pub fn eigs<T: Scalar>(
    device: &Context,
    a: &dyn LinearOperator<T>,
    k: usize,
    options: &EigsOptions,
) -> Result<GeneralEigenpairs<T::Real>> {
    options.check(a.shape(), k)?;
    a.structure()?.check_linear("eigs")?;
    let (call, work) = (Call::begin(device, "eigs", T::DTYPE, k)?, Workspace::default());
    let (bench, region) = (Workbench::new(&call, &work), options.which.unwrap_or_default());
    let (n, epsilon) = (a.shape()[0], epsilon(&bench)?);
    let mut problem = Problem {
        bench: &bench,
        n,
        parts: if region.is_symmetric() { T::DTYPE.parts() } else { 2 },
        wanted: k,
        region,
        rtol: options.rtol.unwrap_or(if epsilon == f64::EPSILON { 1e-10 } else { 1e-5 }),
        epsilon,
        options,
        least_size: 0.0,
        repeats: Cell::new(0),
    };
    let plain = by_rows(a, &bench.device, false);
    let product =
        |x: View<'_, _>, y: ViewMut<'_, _>| on_any_rows(&bench, (T::DTYPE.parts(), &plain), x, y);
    let mut image = bench.lease(&[1, n, problem.parts])?;
    product(random_rows(&bench, u64::MAX, [1, n, problem.parts])?.view(), image.view_mut())?;
    let typical = lengths(&call, image.view())?[0] / ((n * problem.parts) as f64).sqrt();
    if !typical.is_finite() {
        return Err(not_finite());
    }
    if let Region::Nearest(sigma) = region {
        problem.least_size = typical.min(sigma.norm());
    }
    let search = |block| {
        let found = match region {
            Region::Nearest(sigma) => {
                search::near(&problem, block, sigma, &|shift| inverse::of(&problem, a, shift))
            }
            _ => search::at_an_edge(&problem, block, &product),
        };
        found.map(|found| Found { norm: found.norm.max(typical), ..found })
    };
    let found = problem.with_every_copy(&search)?;
    let is_dense = found.is_none();
    let mut pairs =
        problem.finish(found.map_or_else(|| dense::<T>(&problem, &plain), Ok)?, &product)?;
    // Huge entries hide small eigenvalues from the dense solver, and not from the inverse.
    let fits = matches!(region, Region::Nearest(_)) && problem.basis(NEAR_BLOCK) + NEAR_BLOCK < n;
    if is_dense && fits && !pairs.statuses.failures().is_empty() {
        pairs = problem.finish(search(NEAR_BLOCK)?, &product)?;
    }
    let iterations = pairs.iterations;
    call.finish();
    match pairs.statuses.failures() {
        [_, ..] if options.allow_unconverged != Some(true) => Err(not_converged(format!(
            "{} of {k} pairs did not converge in {iterations} restarts; the largest residual is {:.1e}. Raise ncv, maxiter or rtol, or give a sigma near them",
            pairs.statuses.failures().len(),
            pairs.residuals.iter().fold(0.0, |a: f64, &b| a.max(b))
        ))),
        _ => Ok(pairs),
    }
}

/// Fills `(k, n, parts)` with vectors that span the eigenvectors nearest a real shift, for a problem whose eigenvalues are
/// real. Returns the restarts, unless the problem is too small for this or does not converge.
pub(crate) fn span_near<'i, R: Real>(
    bench: &Workbench<'_, R>,
    (sigma, options): (f64, &EigsOptions),
    invert: &dyn Fn(Complex64) -> Result<Inverse<'i, R>>,
    span: ViewMut<'_, R>,
) -> Result<Option<usize>> {
    let ([wanted, n, parts], call) = ([0, 1, 2].map(|axis| span.shape()[axis]), bench.call.quiet());
    let (bench, epsilon) = (&Workbench::new(&call, bench.work), epsilon(bench)?);
    let (region, rtol) = (Region::Nearest(sigma.into()), options.rtol.unwrap_or(epsilon));
    let (least_size, repeats) = (0.0, Cell::new(0));
    let problem =
        Problem { bench, n, parts, wanted, region, rtol, epsilon, options, least_size, repeats };
    let search = |block| search::near(&problem, block, sigma.into(), invert);
    let Some(mut found) =
        problem.with_every_copy(&search)?.filter(|found| found.is_settled && !found.is_contested)
    else {
        return Ok(None);
    };
    if parts == 1 {
        // Copies may come as conjugates, whose real parts are alike. The sums of their two parts are not.
        scale(&call, Complex64::new(1.0, -1.0), found.vectors.view_mut())?;
    }
    call.transfer(found.vectors.view().slice(2, 0..parts, 1)?, span)?;
    Ok(Some(found.iterations))
}

/// From the operator's matrix.
fn dense<'a, T: Scalar>(
    problem: &Problem<'a, T::Real>,
    a: Product<'_, T::Real>,
) -> Result<Found<'a, T::Real>> {
    let (bench, n) = (problem.bench, problem.n);
    let mut identity = Array::<T>::host_zeros(&[n, n])?;
    identity.view_mut().into_slice()?.iter_mut().step_by(n + 1).for_each(|one| *one = T::one());
    let basis = bench.work.copy_of(bench.call, identity.view().into_parts())?;
    let mut columns = bench.lease(basis.view().shape())?;
    a(basis.view(), columns.view_mut())?;
    let all =
        eig(&bench.device, columns.view().joined::<T>()?.swap_axes(0, 1)?, &Default::default())?;
    let values = bench.device.to_host(all.values.view())?.into_vec()?;
    let mut order: Vec<(usize, Complex64)> =
        values.into_iter().map(Scalar::convert).enumerate().collect();
    order.sort_by(|a, b| problem.region.key(a.1).total_cmp(&problem.region.key(b.1)));
    let mut vectors = bench.lease(&[problem.wanted, n, 2])?;
    for (row, &(column, _)) in order[..problem.wanted].iter().enumerate() {
        let own = all.vectors.view().swap_axes(0, 1)?.slice(0, column..column + 1, 1)?;
        bench.call.transfer(own.into_parts(), vectors.view_mut().slice(0, row..row + 1, 1)?)?;
    }
    let values: Vec<Complex64> = order[..problem.wanted].iter().map(|own| own.1).collect();
    // The rounding of the columns on which the vectors live counts. That of the others counts only if it hides nothing.
    let sizes = lengths(bench.call, columns.view())?;
    let entries =
        fetch::<Complex64>(bench.call, vectors.view().joined::<<T::Real as Real>::Complex>()?)?;
    let local =
        entries.chunks(n).map(|x| x.iter().zip(&sizes).map(|(x, size)| x.norm() * size).sum());
    let reach = order.iter().take(problem.wanted + 1).fold(0.0, |most, own| own.1.norm().max(most));
    let harmless = search::DOUBTFUL_SHARE * reach / (ROUNDING * problem.epsilon);
    let norm = local.fold(sizes.iter().sum::<f64>().min(harmless), f64::max);
    Ok(Found { values, vectors, is_settled: true, is_contested: false, norm, iterations: 0 })
}

impl<R: Real> Problem<'_, R> {
    /// Searches with ever larger blocks until no copy can be missing, and again if that was hard. It gives up where the
    /// dense solver is better.
    fn with_every_copy<'s>(
        &self,
        search: &dyn Fn(usize) -> Result<Found<'s, R>>,
    ) -> Result<Option<Found<'s, R>>> {
        let (mut block, mut iterations) =
            (if let Region::Nearest(_) = self.region { NEAR_BLOCK } else { 2 }, 0);
        let mut earlier: Option<Vec<Complex64>> = None;
        while self.n > MAX_DENSE_ORDER.max(2 * self.basis(block)) {
            let found = search(block)?;
            iterations += found.iterations;
            let is_better = |values: Vec<Complex64>| {
                let (near, mut pairs) = (self.near(&found), found.values.iter().zip(values));
                pairs.any(|(&new, old)| self.region.key(new) < self.region.key(old) - near)
            };
            if found.is_settled && self.may_lack_copies(&found, block) {
                block *= 2;
            } else if found.is_settled
                && self.repeats.get() < MAX_REPEATS
                && earlier
                    .replace(found.values.clone())
                    .map_or(found.iterations > SURE_RESTARTS, is_better)
            {
                self.repeats.set(self.repeats.get() + 1);
            } else {
                return Ok(Some(Found { iterations, ..found }));
            }
        }
        Ok(None)
    }

    /// The vectors at which it restarts.
    fn basis(&self, block: usize) -> usize {
        let asked =
            self.options.ncv.unwrap_or((2 * self.wanted + 8 * block).max(48) << self.repeats.get());
        asked.max(self.wanted + 4 * block)
    }

    /// The residual that is enough, where rounding allows it.
    fn tolerance(&self, values: &[Complex64]) -> f64 {
        self.rtol * values.iter().fold(self.least_size, |most: f64, value| most.max(value.norm()))
    }

    /// Values within this are the same.
    fn near(&self, found: &Found<'_, R>) -> f64 {
        (30.0 * self.tolerance(&found.values)).max(ROUNDING * self.epsilon * found.norm)
    }

    /// Whether an eigenvalue has a copy for each vector of the block, and one more would displace another.
    fn may_lack_copies(&self, found: &Found<'_, R>, block: usize) -> bool {
        let (values, last) = (&found.values, found.values[self.wanted - 1]);
        let near = self.near(found);
        values.iter().any(|value| {
            self.region.key(*value) < self.region.key(last) - near
                && values.iter().filter(|other| (*other - value).norm() <= near).count() >= block
        })
    }

    fn finish(&self, mut found: Found<'_, R>, a: Product<'_, R>) -> Result<GeneralEigenpairs<R>> {
        let call = self.bench.call;
        let units: Each<f64> =
            lengths(call, found.vectors.view())?.iter().map(|size| size.recip()).collect();
        scale_rows(call, &units, found.vectors.view_mut())?;
        let mut images = self.bench.lease(found.vectors.view().shape())?;
        a(found.vectors.view(), images.view_mut())?;
        let minus: Each<Complex64> = found.values.iter().map(|value| -value).collect();
        let terms = [Term(0, ONE), Term(1, &minus)];
        pass(call, &mut [images.view_mut()], &[found.vectors.view()], &[Step(0, &terms)], &[])?;
        let residuals = lengths(call, images.view())?.to_vec();

        let rounding =
            ROUNDING * self.epsilon * found.norm * (found.iterations.max(1) as f64).sqrt();
        let (tolerance, mut statuses) =
            (self.tolerance(&found.values).max(rounding), Statuses::default());
        for (index, &residual) in residuals.iter().enumerate() {
            let is_converged = residual <= tolerance
                && (found.is_settled || residual <= self.tolerance(&found.values));
            statuses.push(index, if is_converged { Status::Ok } else { Status::NotConverged });
        }
        let mut vectors = call.allocate::<R::Complex>(&[self.n, self.wanted])?;
        call.transfer(
            found.vectors.view().joined::<R::Complex>()?.swap_axes(0, 1)?,
            vectors.view_mut(),
        )?;
        let values = found.values.iter().map(|value| value.convert()).collect();
        Ok(GeneralEigenpairs { values, vectors, residuals, statuses, iterations: found.iterations })
    }
}
