//! Exponential integrals, and complete elliptic integrals.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_8};

use super::DOUBLE;
use super::bessel::EULER;
use super::fits::{ELLIPTIC, ELLIPTIC_GAP, ELLIPTIC_NEAR_ONE, EXP1, EXPI};
use super::series::{pieces, times_exp};
use crate::{Expr, Precision};

/// Within this `|m|`, the slope of an elliptic integral is its power series, since the exact form cancels.
const SLOPE_IS_A_SERIES: f64 = 0.125;

impl Precision {
    /// `Ei(x)` up to `|x| = reach`.
    fn near_expi(self, x: Expr, reach: f64) -> Expr {
        let series = self.power_series(x / reach, 1.0, |k| reach * k / ((k + 1.0) * (k + 1.0)));
        (x.abs().ln() + EULER).hold() + x * series
    }

    pub(super) fn exp1(self, x: Expr) -> Expr {
        let far = self.fit(&EXP1, 4.0 / (x + 3.0)) / x * (-x).exp();
        x.le(1.0).select(x.lt(0.0).select(f64::NAN, -self.near_expi(-x, 1.0)), far)
    }

    pub(super) fn expi(self, x: Expr) -> Expr {
        let [a, b, last] = EXPI.each_ref().map(|fit| self.fit(fit, x.recip()));
        let far = times_exp(pieces(x, [(12.0, a), (40.0, b)], last) / x, x);
        pieces(x, [(0.0, -self.exp1(-x)), (4.0, self.near_expi(x, 4.0))], far)
    }

    /// `K(m)`, or `E(m)` for the second kind. A negative `m` is mapped to `m/(m − 1)`.
    pub(super) fn elliptic(self, is_second: bool, given: Expr) -> Expr {
        let rest = (1.0 - given).hold();
        let is_negative = given.lt(0.0);
        let [m, complement] = is_negative.choose([-given / rest, rest.recip()], [given, rest]);
        let kind = usize::from(is_second);
        let regular = self.fit(&ELLIPTIC_NEAR_ONE[kind], complement);
        let near_one = if is_second {
            let excess = regular - complement.ln() * self.fit(&ELLIPTIC_GAP, complement);
            1.0 + complement.eq(0.0).select(0.0, complement * excess).hold()
        } else {
            regular - complement.ln() * FRAC_1_PI * self.fit(&ELLIPTIC[0], complement)
        };
        let value = m.le(0.5).select(self.fit(&ELLIPTIC[kind], m), near_one);
        let root = is_negative.select(rest.sqrt(), 1.0);
        if is_second { value * root } else { given.eq(f64::NEG_INFINITY).select(0.0, value / root) }
    }
}

/// The slope of `K`, or of `E` for the second kind, from both.
pub fn elliptic_slope(is_second: bool, m: Expr, [k, e]: [Expr; 2]) -> Expr {
    let first = if is_second { 0.5 } else { 1.5 };
    let ratio = |n: f64| (n - 1.0 + first) * (n + 0.5) / (n * (n + 1.0));
    let near = FRAC_PI_8 * DOUBLE.power_series(m, SLOPE_IS_A_SERIES, ratio);
    let [near, far] = if is_second { [-near, e - k] } else { [near, e / (1.0 - m) - k] };
    m.abs().le(SLOPE_IS_A_SERIES).select(near, 0.5 * far / m)
}
