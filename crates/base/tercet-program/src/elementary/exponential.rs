//! Exponentials, logarithms, and the functions made of them.

use std::f64::consts::{LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::{Precision, factorial, leading, series};
use crate::Expr;

/// What ln 2 and log₁₀ 2 exceed their nearest doubles by.
const LN_2_REST: f64 = 2.3190468138462996e-17;
const LOG10_2_REST: f64 = -2.8037281277851704e-18;

impl Precision {
    /// A constant in two parts, the first so short that any exponent multiplies it exactly.
    fn split(self, nearest: f64, rest: f64) -> (f64, f64) {
        let high = leading(nearest, self.either(15, 41));
        (high, nearest - high + rest)
    }

    /// Beyond this exponent, a power of two is 0 or infinite.
    fn exponent_range(self) -> f64 {
        self.either(160.0, 1100.0)
    }

    /// `eʳ − 1` for `|r| ≤ ½ ln 2`.
    fn small_expm1(self, r: Expr) -> Expr {
        let tail = series(r, self.either(6, 12), |k| factorial(k + 2).recip());
        (tail * (r * r) + r).hold()
    }

    /// `(q, k)` with `e^(x + rest) = (1 + q)·2ᵏ`, for a small `rest`.
    pub(super) fn exp_parts(self, x: Expr, rest: Expr) -> (Expr, Expr) {
        let limit = self.exponent_range() * LN_2;
        let (x, (high, low)) = (x.clamp(-limit, limit), self.split(LN_2, LN_2_REST));
        let k = (x * LOG2_E).round_ties_even();
        (self.small_expm1(((x - k * high).hold() - k * low + rest).hold()), k)
    }

    pub(super) fn exp(self, x: Expr) -> Expr {
        let (q, k) = self.exp_parts(x, 0.0.into());
        (q + 1.0).scale(k)
    }

    pub(super) fn exp2(self, x: Expr) -> Expr {
        let x = x.clamp(-self.exponent_range(), self.exponent_range());
        let k = x.round_ties_even();
        (self.small_expm1((x - k).hold() * LN_2) + 1.0).scale(k)
    }

    pub(super) fn expm1(self, x: Expr) -> Expr {
        let (q, k) = self.exp_parts(x, 0.0.into());
        let power = Expr::from(1.0).scale(k);
        k.gt(60.0).select((q + 1.0).scale(k), q * power + (power - 1.0).hold())
    }

    /// `(ln m, e)` with `x = m·2ᵉ` and `m` within a factor √2 of 1, for a positive finite `x`.
    fn log_parts(self, x: Expr) -> (Expr, Expr) {
        let subnormal = x.lt(self.tiny());
        let e = subnormal.select(x * 2f64.powi(60), x).exponent() - subnormal.select(60.0, 0.0);
        let f = (x.scale(-e) - 1.0).hold();
        // With s = f/(2 + f), ln(1 + f) = 2 artanh s, and 2s = f − sf.
        let s = (f / (f + 2.0)).hold();
        let tail = series(s * s, self.either(4, 10), |k| 2.0 / (2 * k + 3) as f64) * (s * s);
        ((f - s * (f - tail).hold()).hold(), e)
    }

    /// The logarithm of `x`, which is `usual` unless `x` is 0, negative or not finite.
    fn guard_log(x: Expr, usual: Expr) -> Expr {
        let unusual = x.eq(0.0).select(f64::NEG_INFINITY, f64::NAN);
        x.gt(0.0).select(x.lt(f64::INFINITY).select(usual, x), unusual)
    }

    /// `ln x + rest`.
    fn log_plus(self, x: Expr, rest: Expr) -> Expr {
        let ((log, e), (high, low)) = (self.log_parts(x), self.split(LN_2, LN_2_REST));
        Self::guard_log(x, ((e * low + rest).hold() + log).hold() + e * high)
    }

    pub(super) fn log(self, x: Expr) -> Expr {
        self.log_plus(x, 0.0.into())
    }

    pub(super) fn log2(self, x: Expr) -> Expr {
        let (log, e) = self.log_parts(x);
        Self::guard_log(x, log * LOG2_E + e)
    }

    pub(super) fn log10(self, x: Expr) -> Expr {
        let ((log, e), (high, low)) = (self.log_parts(x), self.split(LOG10_2, LOG10_2_REST));
        Self::guard_log(x, (log * LOG10_E + e * low).hold() + e * high)
    }

    pub(super) fn log1p(self, x: Expr) -> Expr {
        let sum = (x + 1.0).hold();
        self.log_plus(sum, (x - (sum - 1.0).hold()).hold() / sum)
    }

    /// `2^(y·e + y·log₂ m)`, where the first product is exact.
    pub(super) fn pow(self, x: Expr, y: Expr) -> Expr {
        if let Some(power) = y.constant().filter(|y| y.abs() <= 4.0 && y.abs().fract() == 0.5) {
            let base = if power < 0.0 { x.recip() } else { x };
            let whole = base.powf(power.abs().floor());
            return x
                .eq(f64::NEG_INFINITY)
                .select(whole.abs(), whole * base.abs().sqrt() * x.lt(0.0).select(f64::NAN, 1.0));
        }
        let (size, huge, range) = (x.abs(), self.epsilon().powi(-2), self.exponent_range());
        let ((log, e), bounded) = (self.log_parts(size), y.clamp(-huge, huge));
        let high = self.high_part(bounded);
        let exact = (high * e).hold();
        let rest = (bounded * (log * LOG2_E).hold() + (bounded - high).hold() * e).hold();
        let k = (exact + rest).round_ties_even();
        let r = ((exact - k).hold() + rest).clamp(-1.0, 1.0);
        let usual = (self.small_expm1(r * LN_2) + 1.0).scale(k.clamp(-range, range));

        let vanishes = size.eq(0.0).agrees(y.gt(0.0));
        let extreme = y.is_nan().select(y, vanishes.select(0.0, f64::INFINITY));
        let value = (size.eq(0.0) | size.eq(f64::INFINITY)).select(extreme, usual);
        let (is_whole, is_even) = (y.floor().eq(y), (0.5 * y).floor().eq(0.5 * y));
        let signed = (is_whole & !is_even).select(value.copysign(x), value);
        let is_complex = x.lt(0.0) & size.lt(f64::INFINITY) & !is_whole;
        (y.eq(0.0) | x.eq(1.0)).select(1.0, is_complex.select(f64::NAN, signed))
    }

    /// One step of Newton's method from `2^(⅓ log₂|x|)`.
    pub(super) fn cbrt(self, x: Expr) -> Expr {
        let (log, e) = self.log_parts(x.abs());
        let rough = self.exp2((log * LOG2_E + e) * (1.0 / 3.0));
        let root = rough - (rough - x.abs() / (rough * rough).hold()).hold() * (1.0 / 3.0);
        (x.eq(0.0) | !x.is_finite()).select(x, root.copysign(x))
    }

    pub(super) fn hypot(self, x: Expr, y: Expr) -> Expr {
        let e = x.abs().greater(y.abs()).greater(self.tiny()).exponent();
        let (a, b) = (x.scale(-e), y.scale(-e));
        let is_infinite = x.abs().eq(f64::INFINITY) | y.abs().eq(f64::INFINITY);
        is_infinite.select(f64::INFINITY, (a * a + b * b).sqrt().scale(e))
    }

    /// `½e^|x|`, which is finite a little further than `e^|x|`.
    fn half_exp(self, x: Expr) -> Expr {
        let (q, k) = self.exp_parts(x.abs(), 0.0.into());
        (q + 1.0).scale(k - 1.0)
    }

    pub(super) fn sinh(self, x: Expr) -> Expr {
        let grown = self.expm1(x.abs()).hold();
        let small = 0.5 * (grown + grown / (grown + 1.0));
        x.abs().lt(20.0).select(small, self.half_exp(x)).copysign(x)
    }

    pub(super) fn cosh(self, x: Expr) -> Expr {
        self.half_exp(x) + 0.25 / self.half_exp(x)
    }

    pub(super) fn tanh(self, x: Expr) -> Expr {
        let grown = self.expm1(2.0 * x.abs().min(20.0)).hold();
        (grown / (grown + 2.0)).min(1.0).copysign(x)
    }

    pub(super) fn asinh(self, x: Expr) -> Expr {
        let (size, is_large) = (x.abs(), x.abs().gt(1e9));
        let excess = size + size * size / (1.0 + (1.0 + size * size).sqrt());
        (self.log1p(is_large.select(size - 1.0, excess).hold()) + is_large.select(LN_2, 0.0))
            .copysign(x)
    }

    pub(super) fn acosh(self, x: Expr) -> Expr {
        let (t, is_large) = ((x - 1.0).hold(), x.gt(1e9));
        let excess = is_large.select(t, t + (t * (t + 2.0)).sqrt()).hold();
        x.lt(1.0).select(f64::NAN, self.log1p(excess) + is_large.select(LN_2, 0.0))
    }

    pub(super) fn atanh(self, x: Expr) -> Expr {
        let value = 0.5 * self.log1p((2.0 * x.abs() / (1.0 - x.abs())).hold());
        x.abs().gt(1.0).select(f64::NAN, value.copysign(x))
    }
}
