//! The operations on a tape, and what each means.

use super::Special;

/// An operation on real numbers. An integer is a whole one, and a truth value is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "`apply` defines the plain ones")]
pub enum Op {
    Input(u32),
    /// The bits of an `f64`.
    Constant(u64),
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Round,
    CopySign,
    Less,
    LessEqual,
    Equal,
    And,
    Or,
    Not,
    Select,
    /// The first operand if it is less, else the second, NaN or not.
    Lesser,
    /// The first operand if it is greater, else the second.
    Greater,
    /// `a·2ᵇ`, for a whole `b` of less than twice the type's largest exponent.
    Scale,
    /// The `e` for which a positive normal `a` is `2ᵉ` times a number from 181/256 up to twice that.
    Exponent,
    /// The leading half of the digits, so that the product of two such is exact.
    HighPart,
    /// The operand itself. A device's compiler may not reorder arithmetic across it.
    Hold,
    /// An angle less whole turns if it passes `Precision::large_angle`.
    Wrap,
    /// An element of the table in this slot. The index is clamped, and NaN counts as 0.
    Lookup(u32),
    /// A call of the host function in a slot. Only `Returned` may use it.
    Host {
        slot: u32,
        outputs: u32,
    },
    /// The loop at this place among the tape's. Only `Returned` may use it.
    Loop(u32),
    /// One result of a host function or a loop.
    Returned(u32),
    /// The first operand. If the second is 0 or more, that slot of the member's history gets the others.
    Record,
    /// Only while recording: a part of the state of the loop with this number.
    State {
        scope: u32,
        part: u32,
    },
    /// Only while recording: the first operand, which means nothing where the second holds, for this reason.
    Guard(u32),
    Elementary(Elementary),
    /// It is written out before a backend gets the tape.
    Special(Special),
    /// The first operand, which is the table in this slot at the others. It is dropped before a backend gets the tape.
    Interpolated(u32),
}

/// The functions that a lowered tape spells out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are named as in C")]
pub enum Elementary {
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Pow,
    Cbrt,
    Hypot,
    Fmod,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
}

impl Op {
    /// Its value in double precision, unless that depends on more than the operands.
    #[inline]
    pub fn apply(self, [a, b, c]: [f64; 3]) -> Option<f64> {
        let pick = |first: bool, x: f64, y: f64| if first { x } else { y };
        Some(match self {
            Self::Constant(bits) => f64::from_bits(bits),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Floor => a.floor(),
            Self::Round => a.round_ties_even(),
            Self::CopySign => a.copysign(b),
            Self::Less => (a < b).into(),
            Self::LessEqual => (a <= b).into(),
            Self::Equal => (a == b).into(),
            Self::And => a * b,
            Self::Or => a.max(b),
            Self::Not => 1.0 - a,
            Self::Select => pick(a != 0.0, b, c),
            Self::Lesser => pick(a < b, a, b),
            Self::Greater => pick(a > b, a, b),
            Self::Scale => libm::ldexp(a, b as i32),
            Self::Exponent => {
                let (fraction, exponent) = libm::frexp(a);
                (exponent - i32::from(fraction < 181.0 / 256.0)).into()
            }
            Self::Hold => a,
            Self::Elementary(function) => function.apply(a, b),
            Self::HighPart | Self::Wrap | Self::Input(_) | Self::Lookup(_) => return None,
            Self::Host { .. } | Self::Loop(_) | Self::Returned(_) | Self::Record => return None,
            Self::State { .. } | Self::Guard(_) => return None,
            Self::Special(_) | Self::Interpolated(_) => return None,
        })
    }

    /// About how many arithmetic operations it takes.
    pub fn cost(self) -> usize {
        match self {
            Self::Elementary(_) => 40,
            Self::Special(_) => 200,
            _ => 1,
        }
    }

    /// Whether its value is a truth value.
    pub fn is_condition(self) -> bool {
        matches!(
            self,
            Self::Less | Self::LessEqual | Self::Equal | Self::And | Self::Or | Self::Not
        )
    }
}

impl Elementary {
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Exp => a.exp(),
            Self::Exp2 => a.exp2(),
            Self::Expm1 => a.exp_m1(),
            Self::Log => a.ln(),
            Self::Log2 => a.log2(),
            Self::Log10 => a.log10(),
            Self::Log1p => a.ln_1p(),
            Self::Pow => a.powf(b),
            Self::Cbrt => a.cbrt(),
            Self::Hypot => a.hypot(b),
            Self::Fmod => a % b,
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tan => a.tan(),
            Self::Asin => a.asin(),
            Self::Acos => a.acos(),
            Self::Atan2 => a.atan2(b),
            Self::Sinh => a.sinh(),
            Self::Cosh => a.cosh(),
            Self::Tanh => a.tanh(),
            Self::Asinh => libm::asinh(a),
            Self::Acosh if a < 1.0 => f64::NAN,
            Self::Acosh => libm::acosh(a),
            Self::Atanh => libm::atanh(a),
            Self::Erf => libm::erf(a),
            Self::Erfc => libm::erfc(a),
        }
    }
}
