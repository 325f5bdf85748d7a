//! All roots of a polynomial: closed forms up to the cubic, and Aberth's iteration above it.
//!
//! Either way a root is accepted only on its residual, and the iteration mends any that fails.

use std::f64::consts::TAU;

use tercet_arrays::batch::{Arg, Batch};
use tercet_core::{Array, Complex64, Context, Error, Real, Result, Scalar, Status, Statuses, View};
use tercet_program::{ComplexExpr, Condition, Expr, Precision};

use crate::solver::{Report, Run, Solver, all, code, either, number, precision_on, size, verdict};

const KERNEL: &str = "polyroots";

/// A step takes the square of the degree in operations, all written out.
const MAX_DEGREE: usize = 64;

const MAX_SWEEPS: f64 = 200.0;

/// The roots of each member, on the last axis, ordered by real and then imaginary part.
#[derive(Debug)]
#[non_exhaustive]
pub struct PolynomialRoots<R: Real> {
    /// The roots, or NaN. A real polynomial's real roots have an imaginary part of exactly 0.
    pub x: Array<R::Complex>,
    /// An estimate of each one's error.
    pub error: Array<R>,
    /// How each member ended. It is [`Status::Singular`] if its last coefficient is 0.
    pub statuses: Statuses,
    /// How often each polynomial was evaluated.
    pub evaluations: Vec<u64>,
}

/// The roots of `c₀ + c₁x + … + cₙxⁿ`, whose coefficients are on the last axis, for `n` from 1 to 64.
///
/// Each is the exact root of a polynomial whose coefficients differ by about `4nε` of their size.
pub fn polyroots<T: Scalar>(
    device: &Context,
    coefficients: View<'_, T>,
) -> Result<PolynomialRoots<T::Real>> {
    let degree = coefficients.shape().last().map_or(0, |count| count.saturating_sub(1));
    if !(1..=MAX_DEGREE).contains(&degree) {
        return Err(Error::invalid(format!(
            "{KERNEL}: the last axis must hold from 2 to {} coefficients, but the shape is {:?}.",
            MAX_DEGREE + 1,
            coefficients.shape()
        )));
    }
    let (batch, precision) = (
        &Batch::new(KERNEL, &[Arg::vector(coefficients)?], &[])?,
        precision_on::<T::Real>(device, KERNEL)?,
    );
    let call = &batch.begin(device)?;
    let (mut x, mut error) = (
        batch.allocate::<<T::Real as Real>::Complex>(call, &[degree])?,
        batch.allocate(call, &[degree])?,
    );
    let solver = Aberth { degree, parts: T::DTYPE.parts(), precision };
    let outputs = vec![x.view_mut().into_parts(), error.view_mut()];
    let Report { statuses, evaluations, .. } =
        Run { call, batch, precision, split: None }.solve(&solver, outputs, None)?;
    Ok(PolynomialRoots { x, error, statuses, evaluations })
}

struct Aberth {
    degree: usize,
    parts: usize,
    precision: Precision,
}

fn scale(z: ComplexExpr, power: Expr) -> ComplexExpr {
    ComplexExpr::new(z.re.scale(power), if z.im.is_zero() { z.im } else { z.im.scale(power) })
}

/// The same polynomial, with 1 midway between its largest coefficient and the smaller of the
/// outermost two, on which the largest and the smallest roots depend.
fn normalised(coefficients: &[ComplexExpr]) -> Vec<ComplexExpr> {
    let sizes = || coefficients.iter().map(|c| c.re.abs().greater(c.im.abs()));
    let (zero, last) = (Expr::from(0.0), sizes().next_back());
    let lowest = sizes().rev().fold(zero, |higher, size| size.gt(0.0).select(size, higher));
    let (largest, least) =
        (sizes().fold(zero, Expr::greater), last.map_or(lowest, |last| last.lesser(lowest)));
    let shift = (-0.5 * (largest.exponent() + least.exponent())).floor();
    coefficients.iter().map(|&c| scale(c, shift)).collect()
}

/// `a/b`, or 0 where `b` is.
fn quotient_or_zero(a: ComplexExpr, b: ComplexExpr) -> ComplexExpr {
    size(b).eq(0.0).select_complex(0.0, a / b)
}

/// `a + b` or `a − b`, whichever does not cancel.
fn larger_sum(a: ComplexExpr, b: ComplexExpr) -> ComplexExpr {
    a + b * Expr::from(1.0).copysign((a.conj() * b).re)
}

fn quadratic(coefficients: &[ComplexExpr]) -> Vec<ComplexExpr> {
    let c = normalised(coefficients);
    let q = larger_sum(c[1], (c[1] * c[1] - 4.0 * c[2] * c[0]).sqrt()) * -0.5;
    vec![q / c[2], quotient_or_zero(c[0], q)]
}

/// Cardano's formula for the largest root alone, where it does not cancel. That is divided out
/// from the constant term upwards, which is stable for the largest.
fn cubic(c: &[ComplexExpr]) -> Vec<ComplexExpr> {
    let exponent = |k: usize| size(c[k]).eq(0.0).select(-5000.0, size(c[k]).exponent());
    let reach =
        (0..3).map(|k| (exponent(k) - exponent(3)) * (1.0 / (3 - k) as f64)).reduce(Expr::greater);
    let shift = reach.map_or(0.0.into(), |reach| reach.floor().greater(-250.0));
    let monic = |k: usize| (k..3).fold(c[k], |term, _| scale(term, -shift)) / c[3];
    let (third, b) = (monic(2) * (1.0 / 3.0), monic(1));
    let (q, r) =
        (third * third - b * (1.0 / 3.0), third * (third * third - 0.5 * b) + 0.5 * monic(0));
    let cube = -larger_sum(r, (r * r - q * q * q).sqrt());
    let u = ComplexExpr::cis(cube.arg() * (1.0 / 3.0)) * cube.norm().cbrt();
    let v = quotient_or_zero(q, u);
    let roots = [0.0, 1.0, -1.0]
        .map(|k| Complex64::cis(k * TAU / 3.0))
        .map(|turn| u * turn + v * turn.conj() - third);
    let larger =
        |a: ComplexExpr, b: ComplexExpr| a.norm_sqr().gt(b.norm_sqr()).select_complex(a, b);
    let largest = scale(larger(larger(roots[0], roots[1]), roots[2]), shift);
    let constant = quotient_or_zero(-c[0], largest);
    [vec![largest], quadratic(&[constant, quotient_or_zero(constant - c[1], largest), c[3]])]
        .concat()
}

/// Starts on the circles of the Newton polygon (Bini, Numer. Algorithms 13, 179, 1996).
fn circles(c: &[ComplexExpr]) -> Vec<ComplexExpr> {
    let (n, logs): (_, Vec<_>) =
        (c.len() - 1, c.iter().map(|&c| size(c).log2().greater(-1e6)).collect());
    let mut radii = vec![Expr::from(f64::NEG_INFINITY); n];
    for i in 0..n {
        let mut least = Expr::from(f64::INFINITY);
        for j in (i + 1..=n).rev() {
            least = ((logs[i] - logs[j]) * (1.0 / (j - i) as f64)).lesser(least);
            radii[j - 1] = least.greater(radii[j - 1]);
        }
    }
    // Steps of the golden angle spread any run of them around its circle, with no symmetry.
    let angle = |k: usize| 0.7 + k as f64 * TAU * (3.0 - 5_f64.sqrt()) / 2.0;
    radii.iter().enumerate().map(|(k, radius)| radius.exp2() * Complex64::cis(angle(k))).collect()
}

/// A polynomial at one point.
struct Residual {
    is_small: Condition,
    /// `p/p′`
    correction: ComplexExpr,
    /// The correction that rounding alone could cause.
    uncertainty: Expr,
}

impl Aberth {
    fn coefficients(&self, given: &[Expr]) -> Vec<ComplexExpr> {
        normalised(&given.chunks(self.parts).map(number).collect::<Vec<_>>())
    }

    /// Horner's rule, on the reversed polynomial in `1/z` beyond the unit circle.
    fn residual(&self, c: &[ComplexExpr], z: ComplexExpr) -> Residual {
        let (n, is_far) = (self.degree, z.norm_sqr().gt(1.0));
        let w = is_far.select_complex(1.0 / z, z);
        let (mut value, mut slope, mut bound) =
            (ComplexExpr::from(0.0), ComplexExpr::from(0.0), Expr::from(0.0));
        for k in 0..=n {
            let coefficient = is_far.select_complex(c[k], c[n - k]);
            (slope, value) = (slope * w + value, value * w + coefficient);
            bound = bound.times(w.norm()) + size(coefficient);
        }
        let slope = is_far.select_complex(value * n as f64 - w * slope, slope);
        let (factor, noise) = (is_far.select_complex(z, 1.0), self.precision.epsilon() * bound);
        Residual {
            is_small: size(value).le(4.0 * n as f64 * noise),
            correction: value / slope * factor,
            uncertainty: (size(value) + noise) / slope.norm() * size(factor),
        }
    }
}

impl Solver for Aberth {
    fn key(&self) -> Vec<u64> {
        vec![self.degree as u64, self.parts as u64]
    }

    fn evaluations(&self) -> [usize; 2] {
        [0, self.degree]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let c = self.coefficients(given);
        let roots = match self.degree {
            1 => vec![-(c[0] / c[1])],
            2 => quadratic(&c),
            3 => cubic(&c),
            _ => circles(&c),
        };
        let verdict = verdict([
            (!all(given.iter().map(|part| part.is_finite())), Status::NotFinite),
            (size(number(&given[self.degree * self.parts..])).eq(0.0), Status::Singular),
            (!all(roots.iter().map(|root| root.is_finite())), Status::Overflow),
        ]);
        [verdict, 0.0.into()]
            .into_iter()
            .chain(roots.iter().flat_map(|root| [root.re, root.im]))
            .collect()
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let (c, mut roots): (_, Vec<_>) =
            (self.coefficients(given), state[2..].chunks(2).map(number).collect());
        let mut is_done = Condition::from(true);
        for i in 0..self.degree {
            let Residual { is_small, correction, .. } = self.residual(&c, roots[i]);
            let others = (0..self.degree)
                .filter(|&j| j != i)
                .map(|j| quotient_or_zero(correction, roots[i] - roots[j]));
            let (pull, crowding) = others
                .fold((ComplexExpr::from(0.0), Expr::from(0.0)), |(sum, sizes), pull| {
                    (sum + pull, sizes + size(pull))
                });
            let moved = roots[i] - correction / (1.0 - pull);
            // The last correction gains digits for a root that stands alone, and is noise in a cluster.
            roots[i] = (moved.is_finite() & (!is_small | crowding.lt(1e-3)))
                .select_complex(moved, roots[i]);
            is_done = is_done & is_small;
        }
        let steps = state[1] + 1.0;
        let verdict =
            verdict([(is_done, Status::Ok), (steps.ge(MAX_SWEEPS), Status::NotConverged)]);
        [verdict, steps]
            .into_iter()
            .chain(roots.iter().flat_map(|root| [root.re, root.im]))
            .collect()
    }

    fn finish(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let (c, n, epsilon) = (self.coefficients(given), self.degree, self.precision.epsilon());
        let judge = |z: ComplexExpr| {
            // At a root of the highest multiplicity the slope says nothing, and the n-th root does.
            let worst = 2.0 * (8.0 * n as f64 * epsilon).powf(1.0 / n as f64) * size(z);
            let error = (n as f64 * self.residual(&c, z).uncertainty).lesser(worst);
            let is_real = Condition::from(self.parts == 1)
                & z.im.abs().le(error.lesser(4.0 * epsilon.sqrt() * z.re.abs()));
            vec![z.re, is_real.select(0.0, z.im), error]
        };
        let mut roots: Vec<_> = state[2..].chunks(2).map(number).map(judge).collect();
        for left in (0..n).flat_map(|round| (round % 2..n - 1).step_by(2)) {
            let (a, b) = (&roots[left], &roots[left + 1]);
            // A conjugate pair's real parts differ only by rounding.
            let is_tie = (a[0] - b[0]).abs().le(a[2] + b[2]) & a[1].ne(b[1]);
            let swaps = (is_tie & b[1].lt(a[1])) | (!is_tie & b[0].lt(a[0]));
            (roots[left], roots[left + 1]) = (either(swaps, b, a), either(swaps, a, b));
        }
        let results = roots
            .iter()
            .flat_map(|root| [root[0], root[1]])
            .chain(roots.iter().map(|root| root[2]));
        results.map(|result| state[0].eq(code(Status::Ok)).select(result, f64::NAN)).collect()
    }
}
