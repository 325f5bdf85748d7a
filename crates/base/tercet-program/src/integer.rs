//! Integers inside a traced function.

use std::ops;

use crate::{Condition, Expr, Reason, guarded};

/// An integer inside a traced function. Its arithmetic is exact, or the member fails.
///
/// It is held in the precision of the call, so it must stay below 2⁵³, or 2²⁴ in single precision.
#[derive(Clone, Copy, Debug)]
pub struct Int(pub(crate) Expr);

fn exact(value: Expr) -> Int {
    let reason =
        "reaches an integer that its precision cannot hold: 2⁵³ in float64, or 2²⁴ in float32.";
    Int(guarded(value, value.is_beyond_integers(), Reason::of_a_member(reason)))
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(self, other: impl Into<Self>) -> Condition {
            self.0.$name(other.into().0)
        }
    )*};
}

impl Int {
    /// The greatest integer that is not greater than a real number.
    pub fn floor(value: Expr) -> Self {
        exact(value.floor())
    }

    /// A value that is known to be whole, or that is checked where it is used.
    #[doc(hidden)]
    pub fn assume(value: Expr) -> Self {
        Self(value)
    }

    /// The quotient, rounded down.
    #[must_use]
    pub fn div_floor(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        other.unless_zero(self.0.div_floor(other.0))
    }

    /// The remainder that goes with [`div_floor`](Self::div_floor), which has the sign of `other`.
    #[must_use]
    pub fn rem_floor(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        other.unless_zero(self.0.rem_floor(other.0))
    }

    fn unless_zero(self, result: Expr) -> Self {
        Self(guarded(result, self.eq(0), Reason::of_a_member("divides an integer by 0.")))
    }

    comparisons! {
        /// `self < other`.
        lt,
        /// `self ≤ other`.
        le,
        /// `self > other`.
        gt,
        /// `self ≥ other`.
        ge,
        /// `self = other`.
        eq,
        /// `self ≠ other`.
        ne,
    }
}

impl From<i32> for Int {
    fn from(value: i32) -> Self {
        exact(Expr::from(f64::from(value)).hold())
    }
}

/// 1 where it holds, and 0 elsewhere.
impl From<Condition> for Int {
    fn from(condition: Condition) -> Self {
        Self(condition.into())
    }
}

impl From<Int> for Expr {
    fn from(value: Int) -> Self {
        value.0
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident,)*) => {$(
        impl<V: Into<Int>> ops::$trait<V> for Int {
            type Output = Self;
            fn $method(self, other: V) -> Self {
                exact(ops::$trait::$method(self.0, other.into().0))
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul,);

impl ops::Neg for Int {
    type Output = Self;
    fn neg(self) -> Self {
        Self(0.0 - self.0)
    }
}
