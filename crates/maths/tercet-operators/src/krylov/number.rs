//! Traced numbers that are real or complex, as the vectors of a solve are.

use std::ops::{Add, Mul, Sub};

use tercet_linalg::fused::times;
use tercet_program::Expr;

/// A real or a complex number.
#[derive(Clone, Copy)]
pub(super) struct Number {
    pub re: Expr,
    pub im: Option<Expr>,
}

impl From<Expr> for Number {
    fn from(re: Expr) -> Self {
        Self { re, im: None }
    }
}

impl Number {
    pub fn of(parts: &[Expr]) -> Self {
        Self { re: parts[0], im: parts.get(1).copied() }
    }

    pub fn parts(self) -> impl Iterator<Item = Expr> {
        [self.re].into_iter().chain(self.im)
    }

    pub fn map(self, change: impl Fn(Expr) -> Expr) -> Self {
        Self { re: change(self.re), im: self.im.map(change) }
    }

    pub fn norm(self) -> Expr {
        self.im.map_or(self.re.abs(), |im| self.re.hypot(im))
    }

    /// The quotient, with no square that could leave the range.
    pub fn over(self, other: Self) -> Self {
        let Some(im) = other.im else { return self.map(|part| part / other.re) };
        let size = other.norm();
        (self * Self { re: other.re / size, im: Some(-im / size) }).map(|part| part / size)
    }
}

impl Add for Number {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im.into_iter().chain(other.im).reduce(Add::add) }
    }
}

impl Sub for Number {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.add(other.map(|part| -part))
    }
}

impl<N: Into<Number>> Mul<N> for Number {
    type Output = Self;
    fn mul(self, other: N) -> Self {
        let [a, b] = [self, other.into()].map(|own| own.parts().collect::<Vec<_>>());
        Self::of(&times(&a, &b))
    }
}
