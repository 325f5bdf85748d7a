//! `Jᵥ(x)` for any real order `v = n + ν`, with `0 ≤ ν < 1`.
//!
//! Where `x` is large and exceeds `v`, Hankel's series gives the orders `ν` and `ν + 1`, from which the recurrence is
//! stable. Elsewhere Miller's method runs it downwards from far above `v`, and scales the result by the sum
//! `(x/2)^ν = Σ (ν + 2k)·Γ(ν + k)/k!·J_(ν+2k)(x)`. Negative orders continue downwards from `ν`.

use std::f64::consts::{E, FRAC_2_PI};

use super::series::sin_cos_pi;
use crate::looping::repeat;
use crate::{DEFAULT_MAX_STEPS, Expr, Precision};

/// From here on, Hankel's series gives every digit for orders below 2.
const HANKEL_FROM: f64 = 25.0;

/// A start this many times `∛m` and this many orders above `m = max(v, x)` leaves no trace in the result.
const MILLER_MARGIN: [f64; 2] = [12.0, 8.0];

impl Precision {
    fn hankel(self, order: Expr, x: Expr) -> Expr {
        let square = 4.0 * order * order;
        let step = (0.125 / x).hold();
        // Nested, with each term the one before times i·(4ν² − (2k − 1)²)/(8kx).
        let nest = |[re, im]: [Expr; 2], k: i32| {
            let ratio = (square - f64::from(2 * k - 1).powi(2)) * (step * f64::from(k).recip());
            [1.0 - ratio * im, ratio * re]
        };
        let [p, q] = (1..self.either(8, 19)).rev().fold([1.0.into(), 0.0.into()], nest);
        let [lag_sin, lag_cos] = sin_cos_pi(0.5 * order + 0.25);
        let cos = x.cos() * lag_cos + x.sin() * lag_sin;
        let sin = x.sin() * lag_cos - x.cos() * lag_sin;
        (p * cos - q * sin) * (FRAC_2_PI / x).sqrt()
    }

    /// The orders `ν`, `ν + 1` and `ν + n`.
    fn miller(self, fraction: Expr, n: Expr, x: Expr) -> [Expr; 3] {
        let reach = n.max(x);
        let start = (0.5 * (reach + MILLER_MARGIN[0] * reach.cbrt() + MILLER_MARGIN[1])).floor();
        let [zero, one] = [0.0, 1.0].map(Expr::from);
        let (last, is_capped) =
            repeat(&[start, zero, one, zero, zero], Some(DEFAULT_MAX_STEPS), |state| {
                let [k, above, even, sum, wanted] = [0, 1, 2, 3, 4].map(|part| state[part]);
                let order = fraction + 2.0 * k;
                let sum = order * even + (fraction + k) / (k + 1.0) * sum;
                let odd = 2.0 * order / x * even - above;
                let below = 2.0 * (order - 1.0) / x * odd - even;
                let wanted =
                    n.eq(2.0 * k - 1.0).select(odd, n.eq(2.0 * k - 2.0).select(below, wanted));
                let shrink = one.scale(-odd.abs().greater(below.abs()).greater(1.0).exponent());
                let scaled = [odd, below, sum, wanted].map(|value| value * shrink);
                (k.ge(1.0), [&[k - 1.0], &scaled[..]].concat())
            });
        let scale =
            (0.5 * x).powf(fraction) / (self.positive_gamma(fraction + 1.0) * (last[2] + last[3]));
        [2, 1, 4].map(|part| is_capped.select(f64::NAN, last[part] * scale))
    }

    /// For `x ≥ 0`, and an order that is not a negative integer.
    fn on_the_right(self, v: Expr, x: Expr) -> Expr {
        let n = v.floor();
        let fraction = (v - n).hold();
        let is_far = x.gt(HANKEL_FROM) & x.gt(v);
        let miller = self.miller(fraction, n, x);
        let pair = [0, 1].map(|up| is_far.select(self.hankel(fraction + up as f64, x), miller[up]));

        let is_down = n.lt(0.0);
        let direction = is_down.select(-1.0, 1.0);
        let steps = (is_far | is_down).select(n.abs(), 0.0);
        let [present, previous] = is_down.choose(pair, [pair[1], pair[0]]);
        let (last, is_capped) =
            repeat(&[0.0.into(), present, previous], Some(DEFAULT_MAX_STEPS), |state| {
                let order = fraction + (Expr::from(!is_down) + direction * state[0]).hold();
                // Once it has overflowed, only the sign goes on.
                let next = 2.0 * order / x * state[1] - state[1].is_finite().select(state[2], 0.0);
                (state[0].lt(steps), vec![state[0] + 1.0, next, state[1]])
            });
        let recurred = is_down.select(last[1], is_far.select(last[2], miller[2]));

        let underflows = v.gt(x) & (v * (0.5 * E * x / v).ln()).lt(-800.0);
        let first_term = (0.5 * x).powf(v) / self.gamma(v + 1.0);
        let general = underflows.select(0.0, is_capped.select(f64::NAN, recurred));
        x.lt(self.epsilon().sqrt() / 2.0).select(first_term, general)
    }

    pub(super) fn bessel_jv(self, v: Expr, x: Expr) -> Expr {
        let is_whole = v.floor().eq(v);
        let is_odd = is_whole & (0.5 * v).floor().ne(0.5 * v);
        let sign = (is_odd & !v.lt(0.0).agrees(x.lt(0.0))).select(-1.0, 1.0);
        let is_defined = v.is_finite() & x.is_finite() & (is_whole | x.ge(0.0));
        is_defined.select(sign * self.on_the_right(is_whole.select(v.abs(), v), x.abs()), f64::NAN)
    }
}
