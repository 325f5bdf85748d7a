//! Complex values inside a traced function, as pairs of real ones.

use std::ops;

use tercet_core::Complex64;

use crate::expr::multiply_out;
use crate::{Condition, Expr};

/// Constant whole powers up to this one are multiplied out.
const MAX_MULTIPLIED_POWER: f64 = 100.0;

/// A complex number inside a traced function. It mixes with [`Expr`], `f64` and [`Complex64`].
///
/// A complex argument is two inputs of a function, and a complex result is two outputs.
#[derive(Clone, Copy, Debug)]
pub struct ComplexExpr {
    /// The real part.
    pub re: Expr,
    /// The imaginary part.
    pub im: Expr,
}

impl ComplexExpr {
    /// `re + i·im`.
    pub fn new(re: impl Into<Expr>, im: impl Into<Expr>) -> Self {
        Self { re: re.into(), im: im.into() }
    }

    /// `e^(i·angle)`.
    pub fn cis(angle: Expr) -> Self {
        Self::new(angle.cos(), angle.sin())
    }

    /// The conjugate.
    #[must_use]
    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    /// `|z|`.
    pub fn norm(self) -> Expr {
        if self.im.is_zero() { self.re.abs() } else { self.re.hypot(self.im) }
    }

    /// `|z|²`.
    pub fn norm_sqr(self) -> Expr {
        self.re * self.re + self.im * self.im
    }

    /// The angle, from −π to π.
    pub fn arg(self) -> Expr {
        self.im.atan2(self.re)
    }

    /// Whether both parts are finite.
    pub fn is_finite(self) -> Condition {
        self.re.is_finite() & self.im.is_finite()
    }

    /// `eᶻ`.
    #[must_use]
    pub fn exp(self) -> Self {
        Self::cis(self.im) * self.re.exp()
    }

    /// The principal logarithm.
    #[must_use]
    pub fn ln(self) -> Self {
        Self::new(self.norm().ln(), self.arg())
    }

    /// The principal square root.
    #[must_use]
    pub fn sqrt(self) -> Self {
        // Not `abs`, whose slope at −0 would belong to the other branch.
        let across = self.re.lt(0.0).select(-self.re, self.re);
        let large = (0.5 * self.norm() + 0.5 * across).sqrt();
        let small = large.eq(0.0).select(self.im, 0.5 * self.im / large);
        let turned = Self::new(small * Expr::from(1.0).copysign(self.im), large.copysign(self.im));
        self.re.lt(0.0).select_complex(turned, Self::new(large, small))
    }

    /// A whole power.
    #[must_use]
    pub fn powi(self, exponent: i32) -> Self {
        self.powc(f64::from(exponent))
    }

    /// The principal power.
    #[must_use]
    pub fn powc(self, exponent: impl Into<Self>) -> Self {
        let exponent: Self = exponent.into();
        match exponent.re.constant().filter(|_| exponent.im.is_zero()) {
            Some(0.5) => self.sqrt(),
            Some(power) if power.fract() == 0.0 && power.abs() <= MAX_MULTIPLIED_POWER => {
                let size = multiply_out(self, 1.0.into(), power.abs() as u32);
                if power < 0.0 { 1.0 / size } else { size }
            }
            _ => {
                let is_first = exponent.re.eq(1.0) & exponent.im.eq(0.0);
                let of_zero = is_first.select_complex(self, exponent.re.eq(0.0).select(1.0, 0.0));
                let is_zero = self.re.eq(0.0) & self.im.eq(0.0) & exponent.re.ge(0.0);
                is_zero.select_complex(of_zero, (exponent * self.ln()).exp())
            }
        }
    }

    /// The hyperbolic sine.
    #[must_use]
    pub fn sinh(self) -> Self {
        Self::new(self.re.sinh().times(self.im.cos()), self.re.cosh().times(self.im.sin()))
    }

    /// The hyperbolic cosine.
    #[must_use]
    pub fn cosh(self) -> Self {
        Self::new(self.re.cosh().times(self.im.cos()), self.re.sinh().times(self.im.sin()))
    }

    /// The hyperbolic tangent.
    #[must_use]
    pub fn tanh(self) -> Self {
        let (tanh, sech, cos) = (self.re.tanh(), self.re.cosh().recip(), self.im.cos());
        let damped = cos * sech;
        Self::new(tanh, self.im.sin() * sech * damped) / (tanh * tanh + damped * damped)
    }

    /// The sine.
    #[must_use]
    pub fn sin(self) -> Self {
        self.mirrored().sinh().mirrored()
    }

    /// The cosine.
    #[must_use]
    pub fn cos(self) -> Self {
        self.mirrored().cosh().conj()
    }

    /// The tangent.
    #[must_use]
    pub fn tan(self) -> Self {
        self.mirrored().tanh().mirrored()
    }

    fn mirrored(self) -> Self {
        Self::new(self.im, self.re)
    }
}

impl Condition {
    /// [`select`](Self::select) for complex values.
    pub fn select_complex(
        self,
        yes: impl Into<ComplexExpr>,
        no: impl Into<ComplexExpr>,
    ) -> ComplexExpr {
        let (yes, no) = (yes.into(), no.into());
        let absent = yes.im.is_zero() && no.im.is_zero();
        ComplexExpr::new(
            self.select(yes.re, no.re),
            if absent { yes.im } else { self.select(yes.im, no.im) },
        )
    }
}

impl From<Expr> for ComplexExpr {
    fn from(re: Expr) -> Self {
        Self::new(re, 0.0)
    }
}

impl From<f64> for ComplexExpr {
    fn from(re: f64) -> Self {
        Self::new(re, 0.0)
    }
}

impl From<Complex64> for ComplexExpr {
    fn from(value: Complex64) -> Self {
        Self::new(value.re, value.im)
    }
}

fn sum(a: ComplexExpr, b: ComplexExpr) -> ComplexExpr {
    ComplexExpr::new(a.re + b.re, a.im + b.im)
}

fn difference(a: ComplexExpr, b: ComplexExpr) -> ComplexExpr {
    ComplexExpr::new(a.re - b.re, a.im - b.im)
}

fn product(a: ComplexExpr, b: ComplexExpr) -> ComplexExpr {
    ComplexExpr::new(a.re.times(b.re) - a.im.times(b.im), a.re.times(b.im) + a.im.times(b.re))
}

/// The divisor is first scaled by a power of two, so that its square stays in range.
fn quotient(a: ComplexExpr, b: ComplexExpr) -> ComplexExpr {
    if b.im.is_zero() {
        return ComplexExpr::new(a.re / b.re, if a.im.is_zero() { a.im } else { a.im / b.re });
    }
    let shift = -(b.re.abs().greater(b.im.abs())).exponent();
    let unit = ComplexExpr::new(b.re.scale(shift), b.im.scale(shift));
    let scaled = a * (unit.conj() * unit.norm_sqr().recip());
    ComplexExpr::new(scaled.re.scale(shift), scaled.im.scale(shift))
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $function:ident,)*) => {$(
        impl<V: Into<ComplexExpr>> ops::$trait<V> for ComplexExpr {
            type Output = Self;
            fn $method(self, other: V) -> Self {
                $function(self, other.into())
            }
        }
        arithmetic!($trait $method $function: Expr, ComplexExpr);
        arithmetic!($trait $method $function: f64, ComplexExpr);
        arithmetic!($trait $method $function: Complex64, ComplexExpr);
        arithmetic!($trait $method $function: Complex64, Expr);
        arithmetic!($trait $method $function: Expr, Complex64);
    )*};
    ($trait:ident $method:ident $function:ident: $left:ty, $right:ty) => {
        impl ops::$trait<$right> for $left {
            type Output = ComplexExpr;
            fn $method(self, other: $right) -> ComplexExpr {
                $function(self.into(), other.into())
            }
        }
    };
}

arithmetic! {
    Add add sum,
    Sub sub difference,
    Mul mul product,
    Div div quotient,
}

impl ops::Neg for ComplexExpr {
    type Output = Self;
    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}
