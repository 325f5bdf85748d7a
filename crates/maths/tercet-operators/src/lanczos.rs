//! What products with random vectors show of a Hermitian operator.

use tercet_arrays::random::{Stream, normal};
use tercet_arrays::temporary::Lease;
use tercet_core::{Complex64, Error, Real, Result, View};
use tercet_linalg::fused::{ONE, Step, Term, lengths, pass};

use crate::scaling::{moderating, scaled_product};
use crate::workbench::{Product, Workbench};

/// From a random start, `k` steps miss an end of the spectrum by this share of its width with a
/// chance below `1.648·√n·exp(−√MISS·(2k − 1))` (Kuczyński and Woźniakowski, SIAM J. Matrix Anal. 13, 1094).
const MISS: f64 = 0.02;
const CHANCE: f64 = 1e-9;

/// How far an operator may be from its adjoint, as a share of its size, in single and double precision.
const TOLERANCE: [f64; 2] = [1e-5, 1e-11];

/// The steps after which [`widened`] holds the spectrum.
pub(crate) fn safe_steps(n: usize) -> usize {
    let exponent =
        (1.648 / CHANCE).ln() + f64::from(n.max(1).ilog2() + 1) * std::f64::consts::LN_2 / 2.0;
    (exponent / MISS.sqrt() / 2.0) as usize + 2
}

/// The extreme Ritz values, each with the most by which it may miss.
pub(crate) fn widened([low, high]: [f64; 2]) -> [f64; 2] {
    let margin = (high - low) * MISS / (1.0 - 2.0 * MISS);
    [low - margin, high + margin]
}

/// The extreme eigenvalues of a tridiagonal matrix, given as each diagonal entry and the one before it,
/// by bisection on whether `x ∓ T` is positive definite. They lie within `±reach`.
pub(crate) fn ends(tridiagonal: &[[f64; 2]], reach: f64) -> [f64; 2] {
    [-1.0, 1.0].map(|sign| {
        let is_above = |x: f64| {
            let pivot = |last: f64, &[alpha, beta]: &[f64; 2]| {
                Some(x - sign * alpha - beta * beta / last).filter(|&pivot| pivot > 0.0)
            };
            tridiagonal.iter().try_fold(1.0, pivot).is_some()
        };
        let halve = |(low, high): (f64, f64), _| {
            let middle = low.midpoint(high);
            if is_above(middle) { (low, middle) } else { (middle, high) }
        };
        sign * (0..50).fold((-reach, reach), halve).1
    })
}

/// The ε of the type that the device computes in.
pub(crate) fn epsilon<R: Real>(bench: &Workbench<'_, R>) -> Result<f64> {
    tercet_linalg::stack::epsilon::<R>(bench.call)
}

/// Normal numbers, which are the same on every backend.
pub(crate) fn random_rows<'a, R: Real>(
    bench: &Workbench<'a, R>,
    seed: u64,
    shape: [usize; 3],
) -> Result<Lease<'a, R>> {
    let drawn = normal::<R>(&bench.device, [shape[0], shape[1] * shape[2]], Stream::new(seed))?;
    bench.work.copy_of(bench.call, drawn.view().reshape(shape)?)
}

/// Refuses an operator that is not Hermitian, or whose size is at the very end of the precision's range.
/// Returns the factor by which it lengthens a typical vector.
pub fn check_hermitian<R: Real>(
    bench: &Workbench<'_, R>,
    name: &str,
    [n, parts]: [usize; 2],
    a: Product<'_, R>,
) -> Result<f64> {
    let (call, x, mut y) =
        (bench.call, random_rows(bench, u64::MAX, [2, n, parts])?, bench.lease(&[2, n, parts])?);
    a(x.view(), y.view_mut())?;
    let (is_double, sizes) = (epsilon(bench)? == f64::EPSILON, lengths(call, y.view())?);
    let complain =
        |problem: String| Err(Error::invalid(format!("{}: {name} {problem}.", call.kernel())));
    let typical = (sizes[0] + sizes[1]) / lengths(call, x.view())?.iter().sum::<f64>();
    if !typical.is_finite() {
        return complain("gives numbers that are not finite".to_owned());
    } else if typical != 0.0 && typical.log10().abs() > if is_double { 140.0 } else { 33.0 } {
        return complain(format!(
            "has a size of {typical:.0e}, which leaves {} no room to work in. Change its units",
            R::DTYPE
        ));
    }
    let rows = [(&x, 0), (&x, 1), (&y, 0), (&y, 1)]
        .map(|(both, row)| both.view().slice(0, row..row + 1, 1));
    let dots = pass(
        call,
        &mut [],
        &rows.into_iter().collect::<Result<Vec<_>>>()?,
        &[],
        &[[0, 3], [2, 1]],
    )?;
    // A random vector has a part of about 1 along any direction.
    let share = (dots[0] - dots[1]).norm() / (sizes[0] + sizes[1]);
    if share > TOLERANCE[usize::from(is_double)] * (n as f64).log2().max(1.0) {
        return complain(format!(
            "is not Hermitian: ⟨u, Av⟩ and ⟨Au, v⟩ differ by {share:.0e} of their size, for random vectors"
        ));
    }
    Ok(typical)
}

/// The extreme Ritz values after some steps of Lanczos. The operator is Hermitian in the inner
/// product `⟨u, metric·v⟩`.
pub(crate) fn extremes<R: Real>(
    bench: &Workbench<'_, R>,
    [n, parts]: [usize; 2],
    steps: usize,
    a: Product<'_, R>,
    metric: Option<Product<'_, R>>,
) -> Result<[f64; 2]> {
    let (call, shape, epsilon) = (bench.call, [1, n, parts], epsilon(bench)?);
    let (mut next, mut weighted) = (random_rows(bench, u64::MAX - 1, shape)?, bench.lease(&shape)?);
    let (mut current, mut previous) = (bench.lease(&shape)?, bench.lease(&shape)?);
    a(next.view(), current.view_mut())?;
    let gain = lengths(call, current.view())?[0] / lengths(call, next.view())?[0];
    let factor = moderating(gain, epsilon);
    let mut dot = |u: View<'_, R>, v: View<'_, R>| {
        metric.iter().try_for_each(|metric| metric(v.clone(), weighted.view_mut()))?;
        Ok(pass(
            call,
            &mut [],
            &[u, if metric.is_some() { weighted.view() } else { v }],
            &[],
            &[[0, 1]],
        )?[0]
            .re)
    };
    let (mut tridiagonal, mut reach) = (Vec::new(), 0.0_f64);
    for step in 0..steps {
        let length = dot(next.view(), next.view())?.sqrt();
        if step > 0 && length <= 8.0 * epsilon * reach {
            break;
        }
        let beta = if step == 0 { 0.0 } else { length };
        std::mem::swap(&mut previous, &mut current);
        tercet_linalg::fused::axpby(
            call,
            length.recip().into(),
            next.view(),
            Complex64::ZERO,
            current.view_mut(),
        )?;
        scaled_product(bench, (a, &[factor]), current.view(), next.view_mut())?;
        let alpha = dot(current.view(), next.view())?;
        let terms = [Term(0, ONE), Term(1, &[(-alpha).into()]), Term(2, &[(-beta).into()])];
        pass(
            call,
            &mut [next.view_mut()],
            &[current.view(), previous.view()],
            &[Step(0, &terms)],
            &[],
        )?;
        if !(alpha + beta).is_finite() {
            return Err(Error::invalid(format!(
                "{}: the operator gives numbers that are not finite.",
                call.kernel()
            )));
        }
        tridiagonal.push([alpha, beta]);
        reach = reach.max(alpha.abs()).max(beta);
    }
    Ok(ends(&tridiagonal, 3.0 * reach).map(|end| end / factor))
}
