//! Arithmetic on ranges of numbers.
//!
//! Nothing is rounded outwards, so a bound holds only to the rounding of the function itself.

use std::ops;

use crate::{Condition, Expr};

/// The numbers from `low` to `high`. Either may be infinite.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "see above")]
pub struct Interval {
    pub low: Expr,
    pub high: Expr,
}

/// `a·b`, where 0 outweighs an infinity.
pub(super) fn product(a: Expr, b: Expr) -> Expr {
    let is_plain = |x: Expr| x.constant().is_some_and(f64::is_finite);
    let product = a.times(b);
    if is_plain(a) || is_plain(b) { product } else { product.is_nan().select(0.0, product) }
}

/// A choice that is the constant 0 if both sides are.
pub(super) fn choice(condition: Condition, yes: Expr, no: Expr) -> Expr {
    if yes.is_zero() && no.is_zero() { yes } else { condition.select(yes, no) }
}

impl Interval {
    pub(super) fn new(low: impl Into<Expr>, high: impl Into<Expr>) -> Self {
        Self { low: low.into(), high: high.into() }
    }

    pub(super) fn point(value: impl Into<Expr>) -> Self {
        let value = value.into();
        Self::new(value, value)
    }

    pub(super) fn entire() -> Self {
        Self::around(f64::INFINITY)
    }

    /// From `−radius` to `radius`.
    pub(super) fn around(radius: impl Into<Expr>) -> Self {
        let radius = radius.into();
        Self::new(-radius, radius)
    }

    /// Between two numbers in either order.
    pub(super) fn between([a, b]: [Expr; 2]) -> Self {
        if a.0 == b.0 { Self::point(a) } else { Self::new(a.lesser(b), a.greater(b)) }
    }

    pub(super) fn ends(self) -> [Expr; 2] {
        [self.low, self.high]
    }

    /// Whether it is known, while tracing, to be one number.
    pub(super) fn is_point(self) -> bool {
        self.low.0 == self.high.0 || self.is_nan()
    }

    /// Whether it is the constant NaN, which marks a fault.
    pub(super) fn is_nan(self) -> bool {
        self.low.constant().is_some_and(f64::is_nan)
    }

    fn is_zero(self) -> bool {
        self.low.is_zero() && self.high.is_zero()
    }

    /// It is 0 if both ends are the same infinity.
    pub(super) fn width(self) -> Expr {
        if self.is_point() { 0.0.into() } else { (self.high - self.low).greater(0.0) }
    }

    /// The largest size of its numbers.
    pub(super) fn largest(self) -> Expr {
        if self.is_point() { self.low.abs() } else { (-self.low).greater(self.high) }
    }

    /// The least size of its numbers.
    pub(super) fn least(self) -> Expr {
        if self.is_point() { self.low.abs() } else { self.low.greater(-self.high).greater(0.0) }
    }

    pub(super) fn holds(self, value: f64) -> Condition {
        self.low.le(value) & self.high.ge(value)
    }

    /// Whether all its numbers are positive, or all negative.
    pub fn has_one_sign(self) -> Condition {
        self.low.gt(0.0) | self.high.lt(0.0)
    }

    /// Whether it holds both a negative and a positive number.
    pub fn has_both_signs(self) -> Condition {
        self.low.lt(0.0) & self.high.gt(0.0)
    }

    /// Whether both ends are finite.
    pub(super) fn is_finite(self) -> Condition {
        self.largest().lt(f64::INFINITY)
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self::new(other.low.lesser(self.low), other.high.greater(self.high))
    }

    /// The part that also lies in `other`, whose ends are passed over where they are NaN.
    pub(super) fn within(self, other: Self) -> Self {
        Self::new(other.low.greater(self.low), other.high.lesser(self.high))
    }

    /// With both ends moved into a domain.
    pub(super) fn clamped(self, low: f64, high: f64) -> Self {
        let above = |x: Expr| if low.is_finite() { x.greater(low) } else { x };
        self.rising(|x| if high.is_finite() { above(x).lesser(high) } else { above(x) })
    }

    /// `yes` where the condition holds, and `no` elsewhere.
    pub(super) fn chosen(condition: Condition, yes: Self, no: Self) -> Self {
        Self::new(choice(condition, yes.low, no.low), choice(condition, yes.high, no.high))
    }

    /// All numbers where the condition holds.
    pub(super) fn unless(self, is_unknown: Condition) -> Self {
        Self::chosen(is_unknown, Self::entire(), self)
    }

    /// The values of a function that rises.
    pub(super) fn rising(self, function: impl Fn(Expr) -> Expr) -> Self {
        Self::new(function(self.low), function(self.high))
    }

    /// The values of a function that falls.
    pub(super) fn falling(self, function: impl Fn(Expr) -> Expr) -> Self {
        Self::new(function(self.high), function(self.low))
    }

    pub(super) fn abs(self) -> Self {
        Self::new(self.least(), self.largest())
    }

    pub(super) fn square(self) -> Self {
        self.abs().rising(|x| x * x)
    }

    pub(super) fn recip(self) -> Self {
        if self.is_point() {
            return Self::point(self.low.recip());
        }
        Self::new(
            (self.low.lt(0.0) & self.high.ge(0.0)).select(f64::NEG_INFINITY, self.high.recip()),
            (self.low.le(0.0) & self.high.gt(0.0)).select(f64::INFINITY, self.low.recip()),
        )
    }

    fn scaled(self, factor: Expr) -> Self {
        let [a, b] = self.ends().map(|end| product(end, factor));
        match factor.constant() {
            Some(factor) if factor < 0.0 => Self::new(b, a),
            Some(_) => Self::new(a, b),
            None => Self::between([a, b]),
        }
    }
}

impl ops::Add for Interval {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }
}

impl ops::Sub for Interval {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.low - other.high, self.high - other.low)
    }
}

impl ops::Neg for Interval {
    type Output = Self;
    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl ops::Mul for Interval {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        match (self.is_point(), other.is_point()) {
            _ if self.is_zero() || other.is_zero() => Self::point(0.0),
            (_, true) => self.scaled(other.low),
            (true, _) => other.scaled(self.low),
            _ => self.scaled(other.low).hull(self.scaled(other.high)),
        }
    }
}
