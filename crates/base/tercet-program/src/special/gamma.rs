//! The gamma function, its logarithm and that one's derivatives.
//!
//! Small arguments are moved near 2 by the recurrence, large ones take Stirling's series, and negative ones are reflected.

use std::f64::consts::{PI, TAU};

use super::fits::{DIGAMMA, LOG_GAMMA};
use super::series::{pieces, polynomial, sin_cos_pi};
use crate::elementary::factorial;
use crate::looping::repeat;
use crate::{Condition, Expr, Precision};

/// `B₂`, `B₄`, …
const BERNOULLI: [f64; 9] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
];

/// From here on, those terms of an asymptotic series give every digit.
const ASYMPTOTIC: f64 = 9.5;

/// Up to here `Γ` is a product, which is exact at whole numbers.
const MULTIPLIED: f64 = 24.0;

fn is_pole(x: Expr) -> Condition {
    x.le(0.0) & x.floor().eq(x)
}

/// The nearest whole number, and the rest.
fn split(z: Expr) -> [Expr; 2] {
    let whole = z.round_ties_even();
    [whole, (z - whole).hold()]
}

/// The factors that lead from `Γ(2 + t)` up to `Γ(z)`, and 1 where one is not needed.
fn factors(z: Expr) -> impl Iterator<Item = (Condition, Expr)> {
    let [whole, t] = split(z);
    (2..ASYMPTOTIC as u32 + 1)
        .map(f64::from)
        .map(move |k| (whole.gt(k), whole.gt(k).select(t + k, 1.0)))
}

/// What `Γ(2 + t)` exceeds `Γ(z)` by below 1.5, and else 1.
fn divisor(z: Expr) -> Expr {
    pieces(split(z)[0], [(0.0, z * (z + 1.0)), (1.0, z)], 1.0.into())
}

impl Precision {
    /// `Σ weight(2k)·B₂ₖ/z^(2k − 2)`
    fn bernoulli_series(self, z: Expr, weight: impl Fn(usize) -> f64) -> Expr {
        let terms = (1..).zip(&BERNOULLI[..self.either(4, 9)]).map(|(k, b)| b * weight(2 * k));
        polynomial(z.recip().powi(2), &terms.collect::<Vec<_>>()).hold()
    }

    /// What `ln Γ(z)` exceeds Stirling's formula by.
    fn stirling(self, z: Expr) -> Expr {
        self.bernoulli_series(z, |n| 1.0 / (n * (n - 1)) as f64) / z
    }

    pub(super) fn positive_gamma(self, z: Expr) -> Expr {
        let [whole, t] = split(z);
        let first = [2.0.into(), 1.0.into()];
        let (product, _) = repeat(&first, Some(MULTIPLIED as u32), |state| {
            (state[0].lt(whole), vec![state[0] + 1.0, state[1] * (t + state[0])])
        });
        let near = (t * self.fit(&LOG_GAMMA, t)).exp() * product[1] / divisor(z);
        let large = z.min(self.either(40.0, 200.0));
        let root = large.powf(0.5 * large - 0.25);
        let rest = (-large).exp() * (TAU.sqrt() * self.stirling(large).exp());
        z.le(MULTIPLIED).select(near, (root * rest.hold()).hold() * root)
    }

    pub(super) fn gamma(self, x: Expr) -> Expr {
        let direct = self.positive_gamma(x.abs());
        let reflected = (-PI / (x * sin_cos_pi(x)[0]).hold()).hold() / direct;
        let negative = is_pole(x).select(f64::NAN, reflected);
        x.abs().lt(self.epsilon() / 4.0).select(x.recip(), x.lt(0.0).select(negative, direct))
    }

    pub(super) fn log_gamma(self, x: Expr) -> Expr {
        let z = x.abs();
        let [whole, t] = split(z);
        let product: Expr = factors(z).map(|(_, factor)| factor).product();
        let is_near = z.le(ASYMPTOTIC);
        let log = is_near.select(whole.le(1.0).select(divisor(z), product), z).ln();
        let near = t * self.fit(&LOG_GAMMA, t) + whole.le(1.0).select(-log, log);
        let far = (z - 0.5) * (log - 1.0).hold() + (self.stirling(z) + (0.5 * TAU.ln() - 0.5));
        let direct = is_near.select(near, far);
        let reflected = (PI / sin_cos_pi(x)[0].abs()).ln() - z.ln() - direct;
        let value = (x.lt(0.0) & z.gt(self.epsilon())).select(reflected, direct);
        is_pole(x).select(f64::INFINITY, value)
    }

    fn positive_digamma(self, z: Expr) -> Expr {
        let [whole, t] = split(z);
        // The sum of the reciprocals of the factors, as one fraction.
        let add = |[above, below]: [Expr; 2], (is_needed, factor): (Condition, Expr)| {
            [above * factor + is_needed.select(below, 0.0), below * factor]
        };
        let [above, below] = factors(z).fold([0.0.into(), 1.0.into()], add);
        let above = pieces(whole, [(0.0, -2.0 * z - 1.0), (1.0, (-1.0).into())], above);
        let near = self.fit(&DIGAMMA, t) + above / whole.le(1.0).select(divisor(z), below);
        let rest = (0.5 + self.bernoulli_series(z, |n| 1.0 / n as f64) / z) / z;
        z.le(ASYMPTOTIC).select(near, z.ln() - rest)
    }

    /// `(−1)ⁿ⁺¹·n!·ζ(n + 1, z)`, by the sum of Euler and Maclaurin.
    fn positive_polygamma(self, order: usize, z: Expr) -> Expr {
        let shifts = ASYMPTOTIC as usize + 2 * order;
        let power = |base: Expr, n: usize| base.recip().powi(n as i32);
        let first: Expr = (0..shifts).rev().map(|k| power(z + k as f64, order + 1)).sum();
        let far = z + shifts as f64;
        let weight = |n: usize| factorial(n + order - 1) / (factorial(n) * factorial(order));
        let rest = 1.0 / order as f64 + (0.5 + self.bernoulli_series(far, weight) / far) / far;
        (first + power(far, order) * rest)
            * (factorial(order) * if order % 2 == 1 { 1.0 } else { -1.0 })
    }

    pub(super) fn polygamma(self, order: usize, x: Expr) -> Expr {
        let z = x.lt(0.0).select(1.0 - x, x);
        let direct =
            if order == 0 { self.positive_digamma(z) } else { self.positive_polygamma(order, z) };
        // The derivatives of cot πx are polynomials in it.
        let cotangent = (0..order).fold(vec![0.0, PI], |p: Vec<f64>, _| {
            let slope = |k: usize| {
                p.get(k.wrapping_add(1)).map_or(0.0, |term| term * k.wrapping_add(1) as f64)
            };
            (0..=p.len()).map(|k| -PI * (slope(k) + k.checked_sub(2).map_or(0.0, slope))).collect()
        });
        let [sin, cos] = sin_cos_pi(x);
        let sign = if order.is_multiple_of(2) { 1.0 } else { -1.0 };
        let reflected = sign * direct - polynomial((cos / sin).hold(), &cotangent);
        x.lt(0.0).select(is_pole(x).select(f64::NAN, reflected), direct)
    }
}
