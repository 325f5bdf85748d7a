//! Real values and conditions inside a traced function.

use std::iter::{Product, Sum};
use std::ops;

use tercet_core::tape::{Elementary, Op};

use crate::graph::{self, Term};

/// Constant powers up to this one are multiplied out.
const MAX_MULTIPLIED_POWER: f64 = 16.0;

/// Both precisions hold every whole number up to this one.
pub(crate) const SURELY_EXACT: f64 = 16_777_216.0;

/// A real number inside a traced function. Arithmetic on it is recorded, to be run later.
///
/// It mixes with `f64`, and has the methods of `f64` under the same names. It has no value yet, so
/// a branch is written with [`Condition::select`], and a loop with [`while_loop`](crate::while_loop).
#[derive(Clone, Copy, Debug)]
pub struct Expr(pub(crate) Term);

/// The result of comparing [`Expr`]s. Combine them with `&`, `|` and `!`.
#[derive(Clone, Copy, Debug)]
pub struct Condition(Expr);

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident: $op:expr,)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(self) -> Self {
            Self::apply($op, &[self])
        }
    )*};
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident: $op:expr,)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(self, other: impl Into<Self>) -> Self {
            Self::apply($op, &[self, other.into()])
        }
    )*};
}

impl Expr {
    /// A node of its own, which is not simplified.
    pub(crate) fn node(op: Op, operands: &[Self]) -> Self {
        Self(graph::add(op, operands.iter().map(|operand| operand.0)))
    }

    fn operand_of(op: Op, value: Self) -> Option<Self> {
        graph::operand_of(op, value.0).map(Self)
    }

    unary! {
        /// `|x|`.
        abs: Op::Abs,
        /// `√x`.
        sqrt: Op::Sqrt,
        /// The greatest whole number that is not greater.
        floor: Op::Floor,
        /// The nearest whole number, and the even one of two.
        round_ties_even: Op::Round,
        /// `eˣ`.
        exp: Op::Elementary(Elementary::Exp),
        /// `2ˣ`.
        exp2: Op::Elementary(Elementary::Exp2),
        /// `eˣ − 1`.
        exp_m1: Op::Elementary(Elementary::Expm1),
        /// The natural logarithm.
        ln: Op::Elementary(Elementary::Log),
        /// The logarithm to base 2.
        log2: Op::Elementary(Elementary::Log2),
        /// The logarithm to base 10.
        log10: Op::Elementary(Elementary::Log10),
        /// `ln(1 + x)`.
        ln_1p: Op::Elementary(Elementary::Log1p),
        /// The cube root.
        cbrt: Op::Elementary(Elementary::Cbrt),
        /// The sine.
        sin: Op::Elementary(Elementary::Sin),
        /// The cosine.
        cos: Op::Elementary(Elementary::Cos),
        /// The tangent.
        tan: Op::Elementary(Elementary::Tan),
        /// The inverse sine.
        asin: Op::Elementary(Elementary::Asin),
        /// The inverse cosine.
        acos: Op::Elementary(Elementary::Acos),
        /// The hyperbolic sine.
        sinh: Op::Elementary(Elementary::Sinh),
        /// The hyperbolic cosine.
        cosh: Op::Elementary(Elementary::Cosh),
        /// The hyperbolic tangent.
        tanh: Op::Elementary(Elementary::Tanh),
        /// The inverse hyperbolic sine.
        asinh: Op::Elementary(Elementary::Asinh),
        /// The inverse hyperbolic cosine.
        acosh: Op::Elementary(Elementary::Acosh),
        /// The inverse hyperbolic tangent.
        atanh: Op::Elementary(Elementary::Atanh),
        /// The error function.
        erf: Op::Elementary(Elementary::Erf),
        /// `1 − erf x`.
        erfc: Op::Elementary(Elementary::Erfc),
        #[doc(hidden)]
        hold: Op::Hold,
        #[doc(hidden)]
        exponent: Op::Exponent,
    }

    binary! {
        /// The angle of the point `(other, self)`.
        atan2: Op::Elementary(Elementary::Atan2),
        /// `√(self² + other²)`, without overflow on the way.
        hypot: Op::Elementary(Elementary::Hypot),
        /// The exact remainder with the sign of `self`. Off the oracle it may be NaN once the
        /// quotient passes 2⁷⁰, or 2⁴⁰ in single precision.
        fmod: Op::Elementary(Elementary::Fmod),
        /// The size of `self` with the sign of `other`.
        copysign: Op::CopySign,
        #[doc(hidden)]
        lesser: Op::Lesser,
        #[doc(hidden)]
        greater: Op::Greater,
        #[doc(hidden)]
        scale: Op::Scale,
    }

    /// The inverse tangent.
    #[must_use]
    pub fn atan(self) -> Self {
        self.atan2(1.0)
    }

    /// `ln(eˣ + eʸ)`, without overflow on the way.
    #[must_use]
    pub fn ln_add_exp(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        let is_larger = self.ge(other);
        let (larger, smaller) = (is_larger.select(self, other), is_larger.select(other, self));
        let are_infinite = self.eq(other) & !self.is_finite();
        are_infinite.select(larger, larger + (smaller - larger).exp().ln_1p())
    }

    /// The least whole number that is not less.
    #[must_use]
    pub fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// The whole part.
    #[must_use]
    pub fn trunc(self) -> Self {
        self.abs().floor().copysign(self)
    }

    /// `self − other·⌊self/other⌋`, which has the sign of `other`. See [`fmod`](Self::fmod).
    #[must_use]
    pub fn rem_floor(self, other: impl Into<Self>) -> Self {
        let (other, rest) = (other.into(), |other| self.fmod(other));
        if let Some(divisor) = other.constant().filter(|&by| by >= 1.0 && has_exact_inverse(by)) {
            return self - (self.div_floor(divisor) * divisor).hold();
        }
        (rest(other) * Self::from(1.0).copysign(other))
            .lt(0.0)
            .select(rest(other) + other, rest(other))
    }

    /// The `⌊self/other⌋` that goes with [`rem_floor`](Self::rem_floor).
    #[must_use]
    pub fn div_floor(self, other: impl Into<Self>) -> Self {
        let (other, rest) = (other.into(), |other| self.fmod(other));
        if let Some(divisor) = other.constant().filter(|&by| by >= 1.0 && has_exact_inverse(by)) {
            // Rounded first, so that a tiny negative number does not underflow to 0.
            return (self.floor() / divisor).floor();
        }
        let is_over = (rest(other) * Self::from(1.0).copysign(other)).lt(0.0);
        let exact = ((self - rest(other)) / other).round_ties_even() - Self::from(is_over);
        rest(other).is_nan().select(self / other, exact)
    }

    /// `1/x`.
    #[must_use]
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// The smaller of the two, or NaN if either is.
    #[must_use]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.extreme(Op::Lesser, other.into())
    }

    /// The larger of the two, or NaN if either is.
    #[must_use]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.extreme(Op::Greater, other.into())
    }

    /// The nearest value from `low` to `high`.
    #[must_use]
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    fn extreme(self, op: Op, other: Self) -> Self {
        let (first, second) =
            if other.constant().is_some() { (other, self) } else { (self, other) };
        first.is_nan().select(first, Self::apply(op, &[first, second]))
    }

    /// A whole power.
    #[must_use]
    pub fn powi(self, exponent: i32) -> Self {
        self.powf(f64::from(exponent))
    }

    /// A real power.
    #[must_use]
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        let exponent = exponent.into();
        let small = |power: &f64| power.abs() <= MAX_MULTIPLIED_POWER && power % 0.5 == 0.0;
        let Some(power) = exponent.constant().filter(small).filter(|_| self.constant().is_none())
        else {
            return Self::apply(Op::Elementary(Elementary::Pow), &[self, exponent]);
        };
        let size = match power.abs() {
            // As x·√x, the derivative at 0 would be 0·∞.
            half if half.fract() != 0.0 && half > 1.0 => {
                return Self::apply(Op::Elementary(Elementary::Pow), &[self, exponent]);
            }
            0.5 => self.sqrt(),
            whole => multiply_out(self, Self::from(1.0), whole as u32),
        };
        if power < 0.0 { size.recip() } else { size }
    }

    /// `self < other`.
    pub fn lt(self, other: impl Into<Self>) -> Condition {
        Condition(Self::apply(Op::Less, &[self, other.into()]))
    }

    /// `self ≤ other`.
    pub fn le(self, other: impl Into<Self>) -> Condition {
        Condition(Self::apply(Op::LessEqual, &[self, other.into()]))
    }

    /// `self > other`.
    pub fn gt(self, other: impl Into<Self>) -> Condition {
        other.into().lt(self)
    }

    /// `self ≥ other`.
    pub fn ge(self, other: impl Into<Self>) -> Condition {
        other.into().le(self)
    }

    /// `self = other`.
    pub fn eq(self, other: impl Into<Self>) -> Condition {
        Condition(Self::apply(Op::Equal, &[self, other.into()]))
    }

    /// `self ≠ other`, which holds if either is NaN.
    pub fn ne(self, other: impl Into<Self>) -> Condition {
        !self.eq(other)
    }

    /// Whether it is so large that the precision no longer holds every whole number.
    #[doc(hidden)]
    pub fn is_beyond_integers(self) -> Condition {
        self.abs().ge(self.abs()) & ((self.abs().hold() + 1.0).hold() - self.abs()).ne(1.0)
    }

    /// Whether it is NaN.
    pub fn is_nan(self) -> Condition {
        self.ne(self)
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> Condition {
        self.abs().lt(f64::INFINITY)
    }

    /// Its value, if that is known while tracing.
    #[doc(hidden)]
    pub fn constant(self) -> Option<f64> {
        match self.0 {
            Term::Constant(value) => Some(value),
            Term::Node { .. } => None,
        }
    }

    /// The product, where a constant 0 stands for an absent term, even beside an infinity.
    #[doc(hidden)]
    #[must_use]
    pub fn times(self, other: Self) -> Self {
        if self.is_zero() || other.is_zero() { 0.0.into() } else { self * other }
    }

    #[doc(hidden)]
    pub fn is_zero(self) -> bool {
        self.constant() == Some(0.0)
    }

    /// An input of the present recording. They must be numbered without gaps.
    #[doc(hidden)]
    pub fn input(index: usize) -> Self {
        Self::node(Op::Input(index as u32), &[])
    }

    /// Records an operation, unless its result is already there.
    #[doc(hidden)]
    pub fn apply(op: Op, args: &[Self]) -> Self {
        let known = [0, 1, 2].map(|index| args.get(index).map_or(Some(0.0), |arg| arg.constant()));
        if let [Some(a), Some(b), Some(c)] = known
            && let Some(value) = op.apply([a, b, c])
            // Whether the precision holds such an integer is not known before the call.
            && !(op == Op::Hold && (SURELY_EXACT..=2f64.powi(32)).contains(&a.abs()))
        {
            return value.into();
        }
        let negated = |index: usize| Self::operand_of(Op::Neg, args[index]);
        match (op, known[0], known[1]) {
            (Op::Add | Op::Sub | Op::Or, _, Some(0.0)) => args[0],
            (Op::Mul | Op::Div | Op::And, _, Some(1.0)) => args[0],
            (Op::Add | Op::Or, Some(0.0), _) | (Op::Mul | Op::And, Some(1.0), _) => args[1],
            (Op::And, Some(0.0), _) | (Op::And, _, Some(0.0)) => 0.0.into(),
            (Op::Or, Some(1.0), _) | (Op::Or, _, Some(1.0)) => 1.0.into(),
            (Op::Mul, Some(-1.0), _) => -args[1],
            (Op::Mul | Op::Div, _, Some(-1.0)) => -args[0],
            (Op::Div, _, Some(divisor)) if has_exact_inverse(divisor) => args[0] * divisor.recip(),
            (Op::Select, Some(chosen), _) => args[if chosen != 0.0 { 1 } else { 2 }],
            (Op::Select, ..) if args[1].0 == args[2].0 && !args[1].is_zero() => args[1],
            (Op::Select, ..) if let Some(opposite) = Self::operand_of(Op::Not, args[0]) => {
                Self::apply(op, &[opposite, args[2], args[1]])
            }
            (Op::Neg | Op::Not, ..) if let Some(twice) = Self::operand_of(op, args[0]) => twice,
            (Op::Add, ..) if let Some(b) = negated(1) => args[0] - b,
            (Op::Add, ..) if let Some(a) = negated(0) => args[1] - a,
            (Op::Sub, ..) if let Some(b) = negated(1) => args[0] + b,
            _ => Self::node(op, args),
        }
    }
}

/// Whether it is a power of two whose inverse both precisions hold.
fn has_exact_inverse(value: f64) -> bool {
    value.to_bits() << 12 == 0 && (1e-30..1e30).contains(&value.abs())
}

/// `baseⁿ` by squaring.
pub(crate) fn multiply_out<V: Copy + ops::Mul<Output = V>>(base: V, one: V, n: u32) -> V {
    match n {
        0 => one,
        1 => base,
        _ if n.is_multiple_of(2) => multiply_out(base * base, one, n / 2),
        _ => multiply_out(base, one, n - 1) * base,
    }
}

impl Condition {
    /// `yes` where it holds, and `no` elsewhere. A NaN on the other side reaches neither the value nor
    /// its derivative. Work that only one side needs is skipped where that pays.
    pub fn select(self, yes: impl Into<Expr>, no: impl Into<Expr>) -> Expr {
        Expr::apply(Op::Select, &[self.0, yes.into(), no.into()])
    }

    /// A value that is known to be 0 or 1.
    #[doc(hidden)]
    pub fn assume(value: Expr) -> Self {
        Self(value)
    }

    /// What identifies it within its recording, and whether it is the negation of that.
    #[doc(hidden)]
    pub fn identity(self) -> (u32, bool) {
        let opposite = Expr::operand_of(Op::Not, self.0);
        let index = graph::with_graph(|graph| graph.index_of(opposite.unwrap_or(self.0).0));
        (index.unwrap_or(0), opposite.is_some())
    }

    /// Whether both hold or neither does.
    #[doc(hidden)]
    #[must_use]
    pub fn agrees(self, other: Self) -> Self {
        self.0.eq(other.0)
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self(Term::Constant(value))
    }
}

/// 1 where it holds, and 0 elsewhere.
impl From<Condition> for Expr {
    fn from(condition: Condition) -> Self {
        condition.0
    }
}

impl From<bool> for Condition {
    fn from(holds: bool) -> Self {
        Self(f64::from(holds).into())
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $assign_trait:ident $assign:ident,)*) => {$(
        impl ops::$trait for Expr {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self::apply(Op::$trait, &[self, other])
            }
        }
        impl ops::$trait<f64> for Expr {
            type Output = Self;
            fn $method(self, other: f64) -> Self {
                Self::apply(Op::$trait, &[self, other.into()])
            }
        }
        impl ops::$trait<Expr> for f64 {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr {
                Expr::apply(Op::$trait, &[self.into(), other])
            }
        }
        impl<V: Into<Expr>> ops::$assign_trait<V> for Expr {
            fn $assign(&mut self, other: V) {
                *self = Self::apply(Op::$trait, &[*self, other.into()]);
            }
        }
    )*};
}

arithmetic! {
    Add add AddAssign add_assign,
    Sub sub SubAssign sub_assign,
    Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign,
}

impl ops::Neg for Expr {
    type Output = Self;
    fn neg(self) -> Self {
        Self::apply(Op::Neg, &[self])
    }
}

impl Sum for Expr {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(0.0.into(), ops::Add::add)
    }
}

impl Product for Expr {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(1.0.into(), ops::Mul::mul)
    }
}

impl ops::BitAnd for Condition {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(Expr::apply(Op::And, &[self.0, other.0]))
    }
}

impl ops::BitOr for Condition {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(Expr::apply(Op::Or, &[self.0, other.0]))
    }
}

impl ops::Not for Condition {
    type Output = Self;
    fn not(self) -> Self {
        Self(Expr::apply(Op::Not, &[self.0]))
    }
}
