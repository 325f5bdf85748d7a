//! Series, and functions that are pieced together from them.

use std::f64::consts::PI;

use crate::elementary::series;
use crate::{Expr, Precision};

/// A Chebyshev series on a range.
pub struct Fit {
    pub range: [f64; 2],
    pub series: &'static [f64],
}

/// `Σ coefficients[k]·xᵏ`. A long one is two chains, in even and odd powers, which overlap in time.
pub fn polynomial(x: Expr, coefficients: &[f64]) -> Expr {
    let len = coefficients.len();
    if len < 10 {
        return series(x, len, |k| coefficients[k]);
    }
    let square = (x * x).hold();
    let [even, odd] = [0, 1]
        .map(|first| series(square, (len - first).div_ceil(2), |k| coefficients[2 * k + first]));
    odd * x + even
}

impl Precision {
    /// As many terms of a fit as the precision needs, in powers of a variable from −1 to 1.
    pub(super) fn fit(self, fit: &Fit, x: Expr) -> Expr {
        let size: f64 = fit.series.iter().map(|term| term.abs()).sum();
        let matters = |term: &f64| term.abs() > self.either(self.epsilon() / 16.0 * size, 0.0);
        let len = fit.series.iter().rposition(matters).map_or(1, |last| last + 1);
        // Clenshaw's recurrence, on polynomials.
        let [mut next, mut later] = [(); 2].map(|()| vec![0.0; len]);
        for (k, &term) in fit.series[..len].iter().enumerate().rev() {
            let factor = if k == 0 { 1.0 } else { 2.0 };
            let own = (0..len).map(|power| {
                power.checked_sub(1).map_or(term, |lower| factor * next[lower]) - later[power]
            });
            let own = own.collect();
            later = std::mem::replace(&mut next, own);
        }
        let [low, high] = fit.range;
        polynomial((x * (2.0 / (high - low)) - (high + low) / (high - low)).hold(), &next).hold()
    }

    /// The power series whose terms have these ratios, as far as they matter up to `|x| = reach`.
    pub(super) fn coefficients(self, reach: f64, ratio: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut all = vec![1.0];
        let mut size = 1.0;
        while size > self.epsilon() / 16.0 {
            let ratio = ratio(all.len() as f64);
            all.push(all[all.len() - 1] * ratio);
            size *= ratio.abs() * reach;
        }
        all
    }

    /// That series at `x`. It starts at 1, and `ratio(k)` leads from the term `k − 1` to the term `k`.
    pub(super) fn power_series(self, x: Expr, reach: f64, ratio: impl Fn(f64) -> f64) -> Expr {
        polynomial(x, &self.coefficients(reach, ratio)).hold()
    }
}

/// The first piece whose limit `x` does not pass, or else the last.
pub fn pieces<const N: usize>(x: Expr, limits: [(f64, Expr); N], last: Expr) -> Expr {
    limits.into_iter().rev().fold(last, |beyond, (limit, piece)| x.le(limit).select(piece, beyond))
}

/// `sin πx` and `cos πx`, without the rounding of a large product.
pub fn sin_cos_pi(x: Expr) -> [Expr; 2] {
    let whole = x.round_ties_even();
    let angle = (x - whole).hold() * PI;
    let sign = (0.5 * whole).floor().eq(0.5 * whole).select(1.0, -1.0);
    [sign * angle.sin(), sign * angle.cos()]
}

/// `factor·eˣ`, which may be in range where `eˣ` is not.
pub fn times_exp(factor: Expr, x: Expr) -> Expr {
    let root = (0.5 * x).exp();
    x.eq(f64::INFINITY).select(x.copysign(factor), (factor * root).hold() * root)
}
