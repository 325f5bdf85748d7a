//! The relatives of the error function: `erfcx`, `erfinv`, Dawson's integral and Faddeeva's `w`.

use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

use super::DOUBLE;
use super::fits::{DAWSON, ERFCX, ERFINV};
use super::series::{pieces, polynomial};
use crate::{ComplexExpr, Condition, Expr, Precision};

/// From this `|z|` on, `w` and the slopes of its relatives are asymptotic series.
pub const ASYMPTOTIC: f64 = 12.0;

/// `1/√π`
const FRAC_1_SQRT_PI: f64 = 0.5 * FRAC_2_SQRT_PI;

/// `1/z` for a large `z`, which may be infinite.
fn inverse(z: ComplexExpr) -> ComplexExpr {
    let largest = z.re.abs().max(z.im.abs());
    let scaled = z * largest.recip().hold();
    let scaled = ComplexExpr::new(scaled.re.hold(), scaled.im.hold());
    let found = scaled.conj() * (largest.recip() / scaled.norm_sqr());
    largest.eq(f64::INFINITY).select_complex(0.0, found)
}

fn complex_polynomial(z: ComplexExpr, coefficients: &[f64]) -> ComplexExpr {
    coefficients
        .iter()
        .rev()
        .map(|&term| ComplexExpr::from(term))
        .reduce(|sum, term| sum * z + term)
        .unwrap_or(z)
}

fn times_i(z: ComplexExpr) -> ComplexExpr {
    ComplexExpr::new(-z.im, z.re)
}

/// `2·e^(−z²)`, which is real on the axes even where it overflows.
fn twice_gaussian(z: ComplexExpr) -> ComplexExpr {
    let size = 2.0 * ((z.im - z.re) * (z.im + z.re)).exp();
    let is_real = z.re.eq(0.0) | z.im.eq(0.0) | size.eq(0.0);
    is_real.select_complex(size, ComplexExpr::cis(-2.0 * z.re * z.im) * size)
}

impl Precision {
    pub(super) fn erfcx(self, x: Expr) -> Expr {
        let right = self.fit(&ERFCX, 4.0 / (x.abs() + 4.0)) * 0.5 / (0.5 + x.abs());
        x.lt(0.0).select(2.0 * (x * x).exp() - right, right)
    }

    pub(super) fn erfinv(self, x: Expr) -> Expr {
        let w = -((1.0 - x).hold() * (1.0 + x).hold()).ln();
        let [middle, far] = [1, 2].map(|piece| self.fit(&ERFINV[piece], w.sqrt()));
        let factor = pieces(w, [(6.25, self.fit(&ERFINV[0], w)), (16.0, middle)], far);
        x * x.abs().eq(1.0).select(f64::INFINITY, factor)
    }

    pub(super) fn dawson(self, x: Expr) -> Expr {
        let near = x * self.power_series(x * x, 1.0, |k| -2.0 / (2.0 * k + 1.0));
        let [a, b, c, last] = DAWSON.each_ref().map(|fit| self.fit(fit, x.abs().recip()));
        x.abs().le(1.0).select(near, pieces(x.abs(), [(2.0, a), (4.0, b), (7.0, c)], last) / x)
    }

    /// `w(z) = (iz/π)·∫ e^(−t²)/(z² − t²) dt` in the first quadrant, by the trapezoidal rule with the step ½ and the term of
    /// the poles (Matta and Reichel, 1971). The nodes are whole or half steps, whichever lie further from `x`.
    ///
    /// Every term of the real part is positive, so that part keeps its relative accuracy where it is small.
    fn by_trapezoids(self, x: Expr, y: Expr) -> ComplexExpr {
        let offset = (2.0 * x - (2.0 * x).round_ties_even()).hold();
        let is_halved = offset.abs().le(0.25);
        let real = (x * x - y * y).hold();
        let imaginary_squared = (2.0 * x * y).powi(2).hold();
        let add = |[plain, weighted]: [Expr; 2], k: i32| {
            let squares = [0.5, 0.0].map(|shift| (0.5 * (f64::from(k) + shift)).powi(2));
            let weights =
                [(-squares[0]).exp(), (-squares[1]).exp() * if k == 0 { 0.5 } else { 1.0 }];
            let square = is_halved.select(squares[0], squares[1]);
            let distance = (real - square).hold();
            let term = is_halved.select(weights[0], weights[1])
                / (distance * distance + imaginary_squared);
            [plain + term, weighted + term * square]
        };
        let [plain, weighted] = (0..self.either(10, 14)).rev().fold([0.0.into(); 2], add);
        let plain = (x * x + y * y) * plain;
        let sum = ComplexExpr::new(y * (plain + weighted), x * (plain - weighted)) * PI.recip();

        let angle = TAU * is_halved.select(offset, offset - Expr::from(0.5).copysign(offset));
        let q = ComplexExpr::cis(angle) * (-2.0 * TAU * y).exp();
        let gaussian = ComplexExpr::cis(-2.0 * x * y) * (2.0 * (-real).exp());
        let pole =
            gaussian * ComplexExpr::new(q.re + q.norm_sqr(), q.im) * (q + 1.0).norm_sqr().recip();
        (y.lt(TAU) & (x.lt(7.0) | y.lt(0.01))).select_complex(sum + pole, sum)
    }

    pub(super) fn faddeeva(self, z: ComplexExpr) -> ComplexExpr {
        let [x, y] = [z.re.abs(), z.im.abs()];
        let inverse = inverse(ComplexExpr::new(x, y));
        let terms = self.coefficients(ASYMPTOTIC.powi(-2), |k| k - 0.5);
        let far = times_i(inverse * complex_polynomial(inverse * inverse, &terms)) * FRAC_1_SQRT_PI;
        let far = ComplexExpr::new(y.lt(1e-30).select(far.re + (-(x * x)).exp(), far.re), far.im);
        let first = is_far(z).select_complex(far, self.by_trapezoids(x, y));
        // w(−z̄) is the conjugate of w(z), and w(−z) = 2e^(−z²) − w(z).
        let upper = ComplexExpr::new(first.re, first.im * Expr::from(1.0).copysign(z.re));
        z.im.lt(0.0).select_complex(twice_gaussian(z) - upper.conj(), upper)
    }
}

fn is_far(z: ComplexExpr) -> Condition {
    z.norm_sqr().ge(ASYMPTOTIC.powi(2))
}

/// The series of `w′·z²·i√π`, in `1/z²`.
fn slope_terms() -> Vec<f64> {
    DOUBLE.coefficients(ASYMPTOTIC.powi(-2), |k| k + 0.5)
}

/// `w′(z) = 2i/√π − 2z·w(z)`, which cancels far out.
pub fn faddeeva_slope(z: ComplexExpr, w: ComplexExpr) -> ComplexExpr {
    let square = inverse(z) * inverse(z);
    let far = -times_i(square * complex_polynomial(square, &slope_terms())) * FRAC_1_SQRT_PI;
    let gaussian = z * twice_gaussian(z) * z.im.lt(0.0).select(2.0, 1.0);
    let far = z.im.lt(1e-30).select_complex(far - gaussian, far);
    is_far(z).select_complex(far, ComplexExpr::new(0.0, FRAC_2_SQRT_PI) - z * w * 2.0)
}

/// `2x·erfcx x − 2/√π`, likewise.
pub fn erfcx_slope(x: Expr, value: Expr) -> Expr {
    let square = x.recip().powi(2);
    let far = -FRAC_1_SQRT_PI * square * polynomial(-square, &slope_terms());
    x.ge(ASYMPTOTIC).select(far, 2.0 * x * value - FRAC_2_SQRT_PI)
}

/// `1 − 2x·F(x)`, likewise.
pub fn dawson_slope(x: Expr, value: Expr) -> Expr {
    let square = x.recip().powi(2);
    x.abs()
        .ge(ASYMPTOTIC)
        .select(-0.5 * square * polynomial(square, &slope_terms()), 1.0 - 2.0 * x * value)
}
