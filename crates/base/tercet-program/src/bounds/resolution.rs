//! Whether samples resolve a function of operands that they resolve.

use tercet_core::tape::{Elementary, Op, Special};

use super::enclosure::Enclosure;
use crate::{Condition, Expr};

/// Between two samples, an exponent or a phase may change by this much.
const CHANGE_IN_A_GAP: f64 = 3.0;

/// A divisor may fall below its outermost samples by the square of this over the gap: about 100 times for a Kronrod rule.
const DIP_IN_A_GAP: f64 = 0.75;
const LEAST_DIP: f64 = 8.0;

/// A higher power changes as fast as an exponential does.
const HIGH_POWER: f64 = 16.0;

/// A difference counts as 0 within this many ε of its terms.
const TOUCHING: f64 = 4.0;

/// An exponent of this size has left its slow start behind.
const DECAYED: f64 = 4.0;

/// Beyond this, `e^(−x²)` is lost in rounding.
const GAUSSIAN_CORE: f64 = 6.0;

/// How a method samples a stretch.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// The longest distance between samples, as a share of the stretch.
    pub gap: f64,
    /// That of the precision.
    pub epsilon: f64,
    /// Whether what cannot be bounded counts as hiding something. Else it is passed over, and reported.
    pub is_wary: Condition,
    /// Whether the stretch comes in from infinity, with samples that thin out on the way there.
    pub is_tail: Condition,
}

impl Sampling {
    /// That of a method which asks only for ranges and slopes.
    pub fn none() -> Self {
        Self { gap: 1.0, epsilon: 0.0, is_wary: true.into(), is_tail: false.into() }
    }

    /// Whether an exponent is far from 0 where a tail starts, and nowhere nearer. The samples then see its whole decay.
    fn decays(&self, exponent: &Enclosure) -> Condition {
        let least = exponent.range.least();
        self.is_tail & least.ge(DECAYED) & least.ge(0.99 * exponent.ends[1].abs())
    }

    /// Whether a result is 0 at each end, but for the rounding of these operands.
    pub(super) fn touches_zero(&self, result: &Enclosure, x: &[Enclosure]) -> [Condition; 2] {
        [0, 1].map(|end| {
            let terms: Expr = x.iter().map(|operand| operand.ends[end].abs()).sum();
            let rounding = terms.times((TOUCHING * self.epsilon).into());
            result.ends[end].abs().le(rounding) & rounding.lt(f64::INFINITY)
        })
    }

    /// Whether the result of an operation is sure to be 0 somewhere, and has no other dip that the samples miss.
    pub(super) fn result_vanishes(&self, op: Op, result: &Enclosure, x: &[Enclosure]) -> Condition {
        use Elementary::*;
        let touches = || {
            let [first, last] = self.touches_zero(result, x);
            first | last
        };
        let by_operands = match op {
            Op::Add | Op::Sub | Op::Elementary(Cos | Log | Log2 | Log10) => touches(),
            Op::Elementary(Sin | Tan) => touches() | x[0].vanishes,
            Op::Mul => x[0].vanishes | x[1].vanishes,
            Op::Elementary(Pow) => x[0].vanishes & x[1].range.low.gt(0.0),
            Op::Neg | Op::Abs | Op::Sqrt => x[0].vanishes,
            Op::Elementary(Expm1 | Log1p | Cbrt | Asin | Sinh | Tanh | Asinh | Atanh | Erf) => {
                x[0].vanishes
            }
            _ => false.into(),
        };
        let has_other_dip = Condition::from(op == Op::Mul)
            & (self.nears_zero(&x[0]) | self.nears_zero(&x[x.len() - 1]));
        (by_operands | result.vanishes) & !has_other_dip
    }

    fn is_wide(&self, change: Expr) -> Condition {
        change.gt(CHANGE_IN_A_GAP / self.gap)
    }

    /// Whether a distance from a singularity gets much less than the samples show.
    fn dips(&self, least: Expr, probes: [Expr; 2]) -> Condition {
        let depth = (DIP_IN_A_GAP / self.gap).powi(2).max(LEAST_DIP);
        (depth * least).lt(probes[0].lesser(probes[1]))
    }

    /// The same for a divisor. If that is sure to vanish, it makes a power law, which has no narrow part.
    fn nears_zero(&self, divisor: &Enclosure) -> Condition {
        let dips = self.dips(divisor.range.least(), divisor.probes.map(Expr::abs));
        Condition::from(!divisor.is_fixed()) & dips & !divisor.vanishes
    }

    /// The same for the squared distance `offset + Σ x²`.
    fn nears_origin(&self, offset: f64, x: &[Enclosure]) -> Condition {
        let square = |of: &dyn Fn(&Enclosure) -> Expr| {
            x.iter().map(|operand| of(operand).powi(2)).sum::<Expr>() + offset
        };
        let probes = [0, 1].map(|which| square(&|operand| operand.probes[which]));
        self.dips(square(&|operand| operand.range.least()), probes)
    }

    /// Whether an operation without kinks or jumps may have a feature that lies between the samples.
    pub(super) fn misses(&self, op: Op, x: &[Enclosure]) -> Condition {
        use {Elementary as E, Special as S};
        let last = &x[x.len() - 1];
        match op {
            Op::Div | Op::Elementary(E::Log | E::Log2 | E::Log10) => self.nears_zero(last),
            Op::Elementary(E::Pow) => {
                let (base, power) = (x[0].range, last.range.low);
                let growth = (CHANGE_IN_A_GAP / self.gap / power.abs()).exp();
                let is_steep =
                    power.abs().gt(HIGH_POWER) & base.largest().gt(growth * base.least());
                is_steep | (power.lt(0.0) & self.nears_zero(&x[0]))
            }
            Op::Elementary(E::Exp | E::Exp2 | E::Expm1 | E::Sinh | E::Cosh)
            | Op::Special(S::K(_)) => self.is_wide(last.range.width()) & !self.decays(last),
            Op::Elementary(E::Sin | E::Cos | E::Tan)
            | Op::Special(S::J(_) | S::Y(_) | S::Jv | S::I(_) | S::Gamma | S::Exp1 | S::Expi) => {
                self.is_wide(x.iter().map(|operand| operand.range.width()).sum())
            }
            Op::Elementary(E::Tanh | E::Erf | E::Erfc) => {
                self.is_wide(2.0 * last.range.width()) & !self.decays(last)
            }
            Op::Special(S::Airy(_)) => {
                self.is_wide(last.range.width() * (1.0 + last.range.largest()).sqrt())
            }
            Op::Elementary(E::Atan2) => self.nears_origin(0.0, x),
            Op::Special(S::Faddeeva(_)) => {
                // Near the real axis its core is a Gaussian, which has no tail to show it.
                let is_in_core = x[0].range.least().lt(GAUSSIAN_CORE) & last.range.least().lt(1.0);
                self.nears_origin(1.0, x)
                    | (is_in_core & self.is_wide(GAUSSIAN_CORE * x[0].range.width()))
            }
            Op::Elementary(E::Asinh)
            | Op::Special(S::Dawson | S::Erfcx | S::ScaledI(_) | S::ScaledK(_)) => {
                self.nears_origin(1.0, x)
            }
            _ => false.into(),
        }
    }
}

/// Whether an infinite range of an operation means a pole, or a bound that is not known.
pub(super) fn has_poles(op: Op) -> bool {
    use {Elementary as E, Special as S};
    match op {
        Op::Elementary(function) => {
            matches!(function, E::Log | E::Log2 | E::Log10 | E::Log1p | E::Pow | E::Tan | E::Atanh)
        }
        Op::Special(function) => !matches!(function, S::I(_) | S::Erfcx | S::Airy(_)),
        _ => op == Op::Div,
    }
}

/// Whether both outermost samples of a result lie beyond the operation's domain. A function may turn that NaN into a number.
pub(super) fn leaves_domain(op: Op, result: &Enclosure) -> Condition {
    use Elementary::*;
    match op {
        Op::Sqrt | Op::Elementary(Log | Log2 | Log10 | Log1p | Asin | Acos | Acosh | Atanh) => {
            result.probes[0].is_nan() & result.probes[1].is_nan()
        }
        _ => false.into(),
    }
}
