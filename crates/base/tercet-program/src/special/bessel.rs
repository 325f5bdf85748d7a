//! Bessel functions of the orders 0 and 1, plain and modified: power series near 0, and fits beyond.

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, FRAC_PI_2, TAU};

use super::fits::{BESSEL_I, BESSEL_K, HANKEL};
use super::series::{polynomial, times_exp};
use crate::{Expr, Precision};

/// The Euler–Mascheroni constant.
pub const EULER: f64 = 0.577_215_664_901_532_9;

/// Where the power series end.
const WAVES_FROM: f64 = 2.0;
const GROWS_FROM: f64 = 8.0;
const DECAYS_FROM: f64 = 1.0;

/// From here on, the slope of a scaled function is its asymptotic series, since the exact form cancels.
pub const SLOPE_IS_ASYMPTOTIC: f64 = 40.0;

/// A power series in `sign·x²/4` up to `x = reach`, for an order.
#[derive(Clone, Copy)]
struct Ascending {
    precision: Precision,
    order: u8,
    sign: f64,
    reach: f64,
}

impl Ascending {
    /// `(x/2)ⁿ·Σ weight(k)·(±x²/4)ᵏ/(k!·(k + n)!)`. The variable is scaled to keep the coefficients in range.
    fn sum(self, x: Expr, weight: impl Fn(usize) -> f64) -> Expr {
        let order = f64::from(self.order);
        let ratio = |k: f64| self.sign * self.reach.powi(2) / (4.0 * k * (k + order));
        let terms = self.precision.coefficients(1.0, ratio).into_iter().enumerate();
        let terms: Vec<_> = terms.map(|(k, term)| term * weight(k)).collect();
        polynomial((x / self.reach).powi(2), &terms).hold() * (0.5 * x).powi(self.order.into())
    }

    /// `Jₙ` or `Iₙ`.
    fn regular(self, x: Expr) -> Expr {
        self.sum(x, |_| 1.0)
    }

    /// What `Yₙ` and `Kₙ` share: `ln(x/2)` times that, less half the series with the weights `ψ(k + 1) + ψ(k + n + 1)`.
    fn logarithmic(self, x: Expr) -> Expr {
        let digamma = |n: usize| (1..=n).map(|k| 1.0 / k as f64).sum::<f64>() - EULER;
        let weighted = self.sum(x, |k| 0.5 * (digamma(k) + digamma(k + usize::from(self.order))));
        let log = (0.5 * x).ln();
        (if self.order == 1 { x.eq(0.0).select(0.0, log) } else { log } * self.regular(x)).hold()
            - weighted
    }
}

impl Precision {
    fn ascending(self, order: u8, sign: f64, reach: f64) -> Ascending {
        Ascending { precision: self, order, sign, reach }
    }

    /// `Jₙ` and `Yₙ` in Hankel's form. The phase is turned after the sine is taken, so it is not rounded.
    fn waves(self, order: u8, x: Expr) -> [Expr; 2] {
        let [p, q] =
            [0, 1].map(|part| self.fit(&HANKEL[2 * usize::from(order) + part], 4.0 / (x + 2.0)));
        let [sum, difference] = [x.sin() + x.cos(), x.sin() - x.cos()].map(Expr::hold);
        let [cos, sin] = if order == 0 { [sum, difference] } else { [difference, -sum] };
        let q = q / x;
        [p * cos - q * sin, p * sin + q * cos].map(|wave| wave * (FRAC_1_PI.sqrt() / x.sqrt()))
    }

    pub(super) fn bessel_j(self, order: u8, x: Expr) -> Expr {
        let far = self.waves(order, x.abs())[0] * Expr::from(1.0).copysign(x).powi(order.into());
        x.abs().le(WAVES_FROM).select(self.ascending(order, -1.0, WAVES_FROM).regular(x), far)
    }

    pub(super) fn bessel_y(self, order: u8, x: Expr) -> Expr {
        let pole = x.abs().recip().times(f64::from(order).into());
        let near = FRAC_2_PI * (self.ascending(order, -1.0, WAVES_FROM).logarithmic(x) - pole);
        x.le(WAVES_FROM).select(near, self.waves(order, x)[1])
    }

    pub(super) fn bessel_i(self, order: u8, x: Expr, is_scaled: bool) -> Expr {
        let size = x.abs();
        let near = self.ascending(order, 1.0, GROWS_FROM).regular(size);
        let far = self.fit(&BESSEL_I[usize::from(order)], size.recip()) / size.sqrt();
        let [near, far] =
            if is_scaled { [near * (-size).exp(), far] } else { [near, times_exp(far, size)] };
        size.le(GROWS_FROM).select(near, far) * Expr::from(1.0).copysign(x).powi(order.into())
    }

    pub(super) fn bessel_k(self, order: u8, x: Expr, is_scaled: bool) -> Expr {
        let series = self.ascending(order, 1.0, DECAYS_FROM).logarithmic(x);
        let near = if order == 0 { -series } else { series + x.abs().recip() };
        let far = self.fit(&BESSEL_K[usize::from(order)], 4.0 / (x + 3.0)) / x.sqrt();
        let [near, far] = if is_scaled { [near * x.exp(), far] } else { [near, far * (-x).exp()] };
        x.le(DECAYS_FROM).select(near, far)
    }
}

/// The slope of `e⁻ˣ·Iₙ(x)` for a negative `sign`, or else of `eˣ·Kₙ(x)`, from `SLOPE_IS_ASYMPTOTIC` on.
pub fn far_scaled_slope(order: u8, sign: f64, x: Expr) -> Expr {
    let ratio = |k: f64| {
        let of_the_function = sign * (4.0 * f64::from(order) - (2.0 * k - 1.0).powi(2)) / (8.0 * k);
        of_the_function * (k + 0.5) / (k - 0.5)
    };
    let series = super::DOUBLE.power_series(x.recip(), SLOPE_IS_ASYMPTOTIC.recip(), ratio);
    let factor = if sign < 0.0 { TAU.recip() } else { FRAC_PI_2 };
    -0.5 * factor.sqrt() * series / x / x.sqrt()
}
