//! The ranges of the special functions.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI};

use tercet_core::tape::{Op, Special};

use super::interval::Interval;
use crate::{Condition, Expr, special};

const INFINITY: f64 = f64::INFINITY;

/// Where Dawson's integral and `e⁻ˣ·I₁` are greatest, and a little more than their values there.
const DAWSON_CREST: [f64; 2] = [0.924_138_873, 0.541_044_225];
const SCALED_I1_CREST: [f64; 2] = [1.545_127_2, 0.219_093_9];

/// In the upper half plane, Faddeeva's function stays below the first over `|z|`, and its slope below the second over `|z|²`.
const FADDEEVA_DECAY: [f64; 2] = [0.76, 1.1];

/// No Airy function exceeds this for `x ≤ 0`, and no slope of one exceeds it times `(1 + |x|)^¼`.
const AIRY_HEIGHT: f64 = 0.7;

/// An odd function with one crest, which falls towards 0 beyond it.
fn crested(x: Interval, values: [Expr; 2], [place, height]: [f64; 2]) -> Interval {
    let plain = Interval::between(values);
    Interval::new(
        x.holds(-place).select(-height, plain.low),
        x.holds(place).select(height, plain.high),
    )
}

/// A function with these values at the ends, whose size is at most `height` and whose second derivative at most `bend`.
fn bent(x: Interval, values: [Expr; 2], height: Expr, bend: Expr) -> Interval {
    let margin = 0.125 * bend * x.width() * x.width();
    Interval::around(height).within(Interval::between(values) + Interval::around(margin))
}

/// Whether a range holds 0 or a negative integer.
fn meets_pole(x: Interval) -> Condition {
    x.high.lesser(0.0).floor().ge(x.low)
}

/// `ln |Γ|` is convex between its poles, so it lies below its chord and above its tangents.
fn log_gamma(x: Interval) -> Interval {
    let [first, last] = x.ends().map(special::gammaln);
    let below_first = first + special::digamma(x.low).lesser(0.0) * x.width();
    let below_last = last - special::digamma(x.high).greater(0.0) * x.width();
    Interval::new(below_first.greater(below_last), first.greater(last)).unless(meets_pole(x))
}

fn faddeeva(part: u8, x: Interval, y: Interval) -> Interval {
    let of = |x: Expr, y: Expr| Expr::apply(Op::Special(Special::Faddeeva(part)), &[x, y]);
    if part == 0 && y.is_point() {
        return x.abs().falling(|x| of(x, y.low)).unless(y.low.lt(0.0));
    }
    let distance = x.least().hypot(y.least());
    let height = (FADDEEVA_DECAY[0] / distance).lesser(1.0);
    let slope = (FADDEEVA_DECAY[1] / distance / distance).lesser(FRAC_2_SQRT_PI);
    let centre = of(0.5 * (x.low + x.high), 0.5 * (y.low + y.high));
    let margin = Interval::around(0.5 * slope * (x.width() + y.width()));
    Interval::around(height).within(Interval::point(centre) + margin).unless(y.low.lt(0.0))
}

/// With `y″ = x·y` on the negative axis. On the positive one, all four are monotonic.
fn airy(which: u8, x: Interval, of: impl Fn(Expr) -> Expr) -> Interval {
    let negative = x.clamped(-INFINITY, 0.0);
    let depth = 1.0 - negative.low;
    let height =
        AIRY_HEIGHT * if which.is_multiple_of(2) { 1.0.into() } else { depth.sqrt().sqrt() };
    let waves = bent(negative, negative.ends().map(&of), height, height * depth);
    let plain = Interval::between(x.ends().map(&of));
    Interval::chosen(x.low.lt(0.0), plain.hull(waves), plain)
}

/// The range of a special function. It is all numbers where no bound is known.
pub(super) fn range(function: Special, operands: &[Interval]) -> Interval {
    use Special::*;
    let x = operands[0];
    let of = |end: Expr| Expr::apply(Op::Special(function), &[end]);
    let values = || x.ends().map(of);
    let positive = x.clamped(0.0, INFINITY);
    match function {
        LogGamma => log_gamma(x),
        Gamma => {
            let sign = Expr::from(1.0).copysign(of(x.low));
            (log_gamma(x).rising(Expr::exp) * Interval::point(sign)).unless(meets_pole(x))
        }
        Polygamma(order) if order % 2 == 0 => x.rising(of).unless(meets_pole(x)),
        Polygamma(_) => {
            let convex =
                Interval::new(x.low.gt(0.0).select(of(x.high), 0.0), of(x.low).greater(of(x.high)));
            convex.unless(meets_pole(x))
        }
        J(_) => bent(x, values(), 1.0.into(), 1.0.into()),
        Y(_) => {
            // Neither Y₀ nor Y₁ exceeds this height, and Bessel's equation then bounds the bend.
            let inverse = positive.low.recip();
            let height = (FRAC_2_PI * inverse).sqrt() + FRAC_2_PI * inverse;
            bent(positive, positive.ends().map(of), height, height * (1.0 + inverse).powi(2) * 2.0)
        }
        Jv if x.is_point() => {
            let (order, x) = (x.low, operands[1]);
            let is_whole = order.floor().eq(order);
            let near_zero = (1.0 + (order + 1.0) / x.least()).powi(2);
            let bend = (is_whole | order.ge(2.0)).select(1.0, near_zero);
            bent(x, x.ends().map(|end| special::jv(order, end)), 1.0.into(), bend)
                .unless(!is_whole & order.lt(0.0))
        }
        Jv => Interval::around(1.0).unless(x.low.lt(0.0)),
        I(0) => x.abs().rising(of),
        I(_) => x.rising(of),
        ScaledI(0) => x.abs().falling(of),
        ScaledI(_) => crested(x, values(), SCALED_I1_CREST),
        K(_) | ScaledK(_) | Exp1 => positive.falling(of),
        Erfcx => x.falling(of),
        Erfinv => x.clamped(-1.0, 1.0).rising(of),
        Dawson => crested(x, values(), DAWSON_CREST),
        Faddeeva(part) => faddeeva(part, x, operands[1]),
        Expi => {
            let plain = Interval::between(values());
            Interval::new(x.holds(0.0).select(-INFINITY, plain.low), plain.high)
        }
        EllipticK => x.clamped(-INFINITY, 1.0).rising(of),
        EllipticE => x.clamped(-INFINITY, 1.0).falling(of),
        Airy(which) => airy(which, x, of),
        LambertW(_) if operands[1].is_point() && operands[2].is_point() => {
            let [im, branch] = [operands[1].low, operands[2].low];
            let is_real = im.eq(0.0)
                & x.low.ge(-(-1.0_f64).exp())
                & (branch.eq(0.0) | (branch.eq(-1.0) & x.high.lt(0.0)));
            let of = |end| Expr::apply(Op::Special(function), &[end, im, branch]);
            Interval::between(x.ends().map(of)).unless(!is_real)
        }
        LambertW(_) => Interval::entire(),
    }
}
