//! Operations on traced numbers, under NumPy's names.

mod complex;
pub mod control;
mod special;

use std::f64::consts::{LN_2, LN_10};

use Traced::{Complex, Real, Truth, Whole};
use complex::{acos, acosh, asin, atanh, exp_m1, ln_1p, turned, turned_back};
use tercet::trace::{ComplexExpr, Condition, Expr};
use tercet_program::{Reason, guarded};

/// What a number is. Each kind holds those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Truth,
    Whole,
    Real,
    Complex,
}

/// A number inside a traced function.
#[derive(Clone, Copy)]
pub enum Traced {
    /// A real number.
    Real(Expr),
    /// A real number that NumPy would hold as an integer.
    Whole(Expr),
    /// A complex number.
    Complex(ComplexExpr),
    /// A truth value.
    Truth(Condition),
}

impl Traced {
    /// The input at `index`, or the complex number in two.
    pub fn input(index: usize, is_complex: bool) -> Self {
        let re = Expr::input(index);
        if is_complex { Complex(ComplexExpr::new(re, Expr::input(index + 1))) } else { Real(re) }
    }

    /// Its value as a complex number.
    pub fn complex(self) -> ComplexExpr {
        match self {
            Real(x) | Whole(x) => x.into(),
            Complex(z) => z,
            Truth(truth) => Expr::from(truth).into(),
        }
    }

    fn kind(self) -> Kind {
        match self {
            Truth(_) => Kind::Truth,
            Whole(_) => Kind::Whole,
            Real(_) => Kind::Real,
            Complex(_) => Kind::Complex,
        }
    }

    /// The number of a kind whose parts come next.
    fn from_parts(kind: Kind, parts: &mut impl Iterator<Item = Expr>) -> Self {
        let mut next = || parts.next().unwrap_or(0.0.into());
        match kind {
            Kind::Truth => Truth(Condition::assume(next())),
            Kind::Whole => Whole(next()),
            Kind::Real => Real(next()),
            Kind::Complex => Complex(ComplexExpr::new(next(), next())),
        }
    }

    fn promoted(self, kind: Kind) -> Self {
        Self::from_parts(kind, &mut self.parts().into_iter())
    }

    /// Whether it is not 0.
    pub fn truth(self) -> Condition {
        match self {
            Truth(truth) => truth,
            other => other.complex().re.ne(0.0) | other.complex().im.ne(0.0),
        }
    }

    /// Its one or two real numbers.
    pub fn parts(self) -> Vec<Expr> {
        match self {
            Complex(z) => vec![z.re, z.im],
            other => vec![other.complex().re],
        }
    }
}

/// What means the same for every kind of number.
fn of_any(name: &str, operands: &[Traced]) -> Option<Traced> {
    let first = *operands.first()?;
    let last = *operands.last()?;
    let z = first.complex();
    let w = last.complex();
    let truths = operands.iter().all(|operand| matches!(operand, Truth(_)));
    let is_equal = || z.re.eq(w.re) & z.im.eq(w.im);
    Some(match name {
        "logical_and" => Truth(first.truth() & last.truth()),
        "logical_or" => Truth(first.truth() | last.truth()),
        "bitwise_and" | "multiply" if truths => Truth(first.truth() & last.truth()),
        "bitwise_or" if truths => Truth(first.truth() | last.truth()),
        "logical_xor" | "bitwise_xor" if truths || name == "logical_xor" => {
            Truth(!first.truth().agrees(last.truth()))
        }
        "logical_not" | "invert" if truths || name == "logical_not" => Truth(!first.truth()),
        "equal" => Truth(is_equal()),
        "not_equal" => Truth(!is_equal()),
        "isnan" => Truth(z.re.is_nan() | z.im.is_nan()),
        "isinf" => Truth(z.re.abs().eq(f64::INFINITY) | z.im.abs().eq(f64::INFINITY)),
        "isfinite" => Truth(z.is_finite()),
        "absolute" | "fabs" => Real(z.norm()),
        "real" => Real(z.re),
        "imag" => Real(z.im),
        "angle" => Real(z.arg()),
        "complex" => Complex(z),
        "from_parts" => Complex(ComplexExpr::new(z.re, w.re)),
        "positive" => first,
        "squared_distance" => Real((z.re - w.re) * (z.re - w.re) + (z.im - w.im) * (z.im - w.im)),
        "where" => match (*operands.get(1)?, last) {
            (Truth(yes), Truth(no)) => Truth((first.truth() & yes) | (!first.truth() & no)),
            (yes @ Complex(_), no) | (yes, no @ Complex(_)) => {
                Complex(first.truth().select_complex(yes.complex(), no.complex()))
            }
            (yes, no) => Real(first.truth().select(yes.complex().re, no.complex().re)),
        },
        _ => return None,
    })
}

fn of_reals(name: &str, x: Expr, y: Expr) -> Option<Traced> {
    Some(Real(match name {
        "less" => return Some(Truth(x.lt(y))),
        "less_equal" => return Some(Truth(x.le(y))),
        "greater" => return Some(Truth(x.gt(y))),
        "greater_equal" => return Some(Truth(x.ge(y))),
        "signbit" => return Some(Truth(Expr::from(1.0).copysign(x).lt(0.0))),
        "add" => x + y,
        "subtract" => x - y,
        "multiply" => x * y,
        "divide" => x / y,
        "negative" => -x,
        "conjugate" => x,
        "power" | "float_power" => x.powf(y),
        "square" => x * x,
        "reciprocal" => x.recip(),
        "floor_divide" => x.div_floor(y),
        "remainder" => x.rem_floor(y),
        "fmod" => x.fmod(y),
        "minimum" => x.min(y),
        "maximum" => x.max(y),
        "fmin" => y.is_nan().select(x, x.lesser(y)),
        "fmax" => y.is_nan().select(x, x.greater(y)),
        "sign" => x.abs().gt(0.0).select(Expr::from(1.0).copysign(x), x.floor()),
        "heaviside" => x.eq(0.0).select(y, x.is_nan().select(x, x.gt(0.0))),
        "copysign" => x.copysign(y),
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "trunc" => x.trunc(),
        "rint" => x.round_ties_even(),
        "sqrt" => x.sqrt(),
        "cbrt" => x.cbrt(),
        "hypot" => x.hypot(y),
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "expm1" => x.exp_m1(),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "log1p" => x.ln_1p(),
        "logaddexp" => x.ln_add_exp(y),
        "expit" => (1.0 + (-x).exp()).recip(),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "arcsin" => x.asin(),
        "arccos" => x.acos(),
        "arctan" => x.atan(),
        "arctan2" => x.atan2(y),
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "tanh" => x.tanh(),
        "arcsinh" => x.asinh(),
        "arccosh" => x.acosh(),
        "arctanh" => x.atanh(),
        "erf" => x.erf(),
        "erfc" => x.erfc(),
        "deg2rad" | "radians" => x * 1_f64.to_radians(),
        "rad2deg" | "degrees" => x * 1_f64.to_degrees(),
        _ => return None,
    }))
}

fn of_complexes(name: &str, z: ComplexExpr, w: ComplexExpr) -> Option<Traced> {
    Some(Complex(match name {
        "add" => z + w,
        "subtract" => z - w,
        "multiply" => z * w,
        "divide" => z / w,
        "negative" => -z,
        "conjugate" => z.conj(),
        "power" | "float_power" => z.powc(w),
        "square" => z * z,
        "reciprocal" => 1.0 / z,
        "sqrt" => z.sqrt(),
        "exp" => z.exp(),
        "exp2" => (z * LN_2).exp(),
        "log" => z.ln(),
        "log2" => z.ln() / LN_2,
        "log10" => z.ln() / LN_10,
        "sin" => z.sin(),
        "cos" => z.cos(),
        "tan" => z.tan(),
        "sinh" => z.sinh(),
        "cosh" => z.cosh(),
        "tanh" => z.tanh(),
        "sign" => {
            z.norm().eq(0.0).select_complex(z, ComplexExpr::new(z.re / z.norm(), z.im / z.norm()))
        }
        "rint" => ComplexExpr::new(z.re.round_ties_even(), z.im.round_ties_even()),
        "expm1" => exp_m1(z),
        "log1p" => ln_1p(z),
        "arcsin" => asin(z),
        "arccos" => acos(z),
        "arctan" => turned_back(atanh(turned(z))),
        "arcsinh" => turned_back(asin(turned(z))),
        "arccosh" => acosh(z),
        "arctanh" => atanh(z),
        _ => return None,
    }))
}

/// The result as an integer, if NumPy's would be one. A remainder or a whole quotient needs
/// the last digits of its dividend, so it has no value once those are rounded.
fn keep_whole(name: &str, operands: &[Traced], result: Traced) -> Traced {
    let numbers = &operands[usize::from(name == "where")..];
    let Real(value) = result else { return result };
    if !numbers.iter().all(|number| matches!(number, Whole(_) | Truth(_))) {
        return result;
    }
    match name {
        "add" | "subtract" | "multiply" | "negative" | "absolute" | "square" | "power" | "sign"
        | "minimum" | "maximum" | "where" => Whole(value),
        "remainder" | "fmod" | "floor_divide" => {
            let is_rounded = numbers[0].complex().re.is_beyond_integers();
            let reason = "divides an integer of 2⁵³ or more with a remainder, but integers are computed as float64, which has rounded it. In float32 the limit is 2²⁴. Reduce it earlier, or use NumPy for this step.";
            Whole(guarded(value, is_rounded, Reason::of_the_call(reason)))
        }
        _ => result,
    }
}

/// A shift of an integer, or its lowest bits, as arithmetic.
fn of_bits(name: &str, operands: &[Traced]) -> Option<Traced> {
    let &[Whole(a), Whole(b)] = operands else { return None };
    let power = b.constant().filter(|&places| places >= 0.0).map(f64::exp2);
    let modulus = |mask: Expr| {
        mask.constant()
            .map(|mask| mask + 1.0)
            .filter(|size| size.log2().round().exp2() == *size && *size > 0.0)
    };
    let (name, value, by) = match name {
        "left_shift" => ("multiply", a, power?),
        "right_shift" => ("floor_divide", a, power?),
        "bitwise_and" => modulus(b)
            .map(|by| ("remainder", a, by))
            .or(modulus(a).map(|by| ("remainder", b, by)))?,
        _ => return None,
    };
    operate(name, &[Whole(value), Whole(by.into())])
}

/// Records the function of this name, unless it has none for these operands.
pub fn operate(name: &str, operands: &[Traced]) -> Option<Traced> {
    let result = of_any(name, operands).or_else(|| {
        let z = operands.first()?.complex();
        let w = operands.last()?.complex();
        if operands.iter().any(|operand| matches!(operand, Complex(_))) {
            of_complexes(name, z, w)
        } else {
            of_reals(name, z.re, w.re)
        }
    });
    let result = result.map(|result| keep_whole(name, operands, result));
    result.or_else(|| of_bits(name, operands)).or_else(|| special::operate(name, operands))
}
