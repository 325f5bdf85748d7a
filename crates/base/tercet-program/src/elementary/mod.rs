//! The elementary functions as arithmetic, for vectors and devices.
//!
//! Nothing here needs a fused multiply-add: a product that must be exact has short factors. Where
//! the order of operations matters, [`Expr::hold`] keeps a device's compiler from changing it.
//! `docs/accuracy.md` has the bounds.

mod circular;
mod erf;
mod exponential;

pub use circular::{TURNS_IN_A_RADIAN, wrap};

use tercet_core::DType;
use tercet_core::tape::{Elementary, Op};

use super::Expr;

/// Single or double precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Precision {
    double: bool,
}

impl Precision {
    /// That of a type's parts.
    pub const fn of(dtype: DType) -> Self {
        Self { double: dtype.is_double() }
    }

    /// Whether it is that of `f64`.
    pub const fn is_double(self) -> bool {
        self.double
    }

    /// The spacing of numbers just above 1.
    pub fn epsilon(self) -> f64 {
        self.either(f32::EPSILON.into(), f64::EPSILON)
    }

    /// The least positive normal number.
    pub fn tiny(self) -> f64 {
        self.either(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
    }

    /// Up to here the count of quarter turns in an angle is short enough to multiply exactly.
    pub fn large_angle(self) -> f64 {
        self.either(8192.0, 134_217_728.0)
    }

    /// The value for this precision.
    pub fn either<V>(self, single: V, double: V) -> V {
        if self.double { double } else { single }
    }

    pub(crate) fn spell_out(self, function: Elementary, args: &[Expr]) -> Expr {
        let (x, y) = (args[0], args[args.len() - 1]);
        // A constant operand would be folded in double precision, and then rounded piecemeal.
        let round = |value: Expr| match value.constant() {
            Some(constant) if !self.double => f64::from(constant as f32).into(),
            _ => value.hold(),
        };
        let (x, y) = (round(x), round(y));
        let cosine = || ((1.0 - x).hold() * (1.0 + x).hold()).sqrt();
        let value = match function {
            Elementary::Exp => self.exp(x),
            Elementary::Exp2 => self.exp2(x),
            Elementary::Expm1 => self.expm1(x),
            Elementary::Log => self.log(x),
            Elementary::Log2 => self.log2(x),
            Elementary::Log10 => self.log10(x),
            Elementary::Log1p => self.log1p(x),
            Elementary::Pow => self.pow(x, y),
            Elementary::Cbrt => self.cbrt(x),
            Elementary::Hypot => self.hypot(x, y),
            Elementary::Fmod => self.fmod(x, y),
            Elementary::Sin => self.sin_cos(x).0,
            Elementary::Cos => self.sin_cos(x).1,
            Elementary::Tan => self.sin_cos(x).0 / self.sin_cos(x).1,
            Elementary::Asin => self.atan2(x, cosine()),
            Elementary::Acos => self.atan2(cosine(), x),
            Elementary::Atan2 => self.atan2(x, y),
            Elementary::Sinh => self.sinh(x),
            Elementary::Cosh => self.cosh(x),
            Elementary::Tanh => self.tanh(x),
            Elementary::Asinh => self.asinh(x),
            Elementary::Acosh => self.acosh(x),
            Elementary::Atanh => self.atanh(x),
            Elementary::Erf => self.erf(x),
            Elementary::Erfc => self.erfc(x),
        };
        value.hold()
    }

    /// The leading half of the digits.
    fn high_part(self, x: Expr) -> Expr {
        x.constant().map_or_else(
            || Expr::apply(Op::HighPart, &[x]),
            |x| leading(x, self.either(12, 26)).into(),
        )
    }

    /// Long division, which is exact: each round takes away half a word of the quotient. It gives
    /// NaN if the rounds do not suffice.
    fn fmod(self, x: Expr, y: Expr) -> Expr {
        let (divisor, high) = (y.abs(), self.high_part(y.abs()));
        let rest = (0..self.either(4, 3)).fold(x.abs(), |rest, _| {
            let quotient = self.high_part((rest / divisor).hold().trunc());
            ((rest - quotient * high).hold() - quotient * (divisor - high).hold()).hold()
        });
        let rest = rest
            .lt(0.0)
            .select(rest + divisor, rest.ge(divisor).select(rest - divisor, rest))
            .hold();
        x.abs()
            .lt(divisor)
            .select(x, (rest.ge(0.0) & rest.lt(divisor)).select(rest.copysign(x), f64::NAN))
    }
}

/// `Σ coefficient(k)·xᵏ` over `k < terms`, by Horner's rule.
pub(crate) fn series(x: Expr, terms: usize, coefficient: impl Fn(usize) -> f64) -> Expr {
    (0..terms - 1)
        .rev()
        .fold(coefficient(terms - 1).into(), |sum: Expr, k| sum * x + coefficient(k))
}

pub(crate) fn factorial(n: usize) -> f64 {
    (1..=n).map(|factor| factor as f64).product()
}

/// `(−1)ᵏ`.
pub(crate) fn alternate(k: usize) -> f64 {
    if k.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// `value` cut off after `digits` binary digits.
fn leading(value: f64, digits: u32) -> f64 {
    f64::from_bits(value.to_bits() & (u64::MAX << (53 - digits)))
}
