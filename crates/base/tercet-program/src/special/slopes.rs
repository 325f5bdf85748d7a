//! The derivatives of the special functions, in closed form.

use std::f64::consts::FRAC_2_SQRT_PI;

use tercet_core::Error;
use tercet_core::tape::{Op, Special};

use super::bessel::{SLOPE_IS_ASYMPTOTIC, far_scaled_slope};
use super::faddeeva::{dawson_slope, erfcx_slope, faddeeva_slope};
use super::integrals::elliptic_slope;
use super::series::times_exp;
use crate::{ComplexExpr, Expr, fail};

/// The derivative of `value = function(operands)` by the operand `arg`.
pub fn partial(function: Special, operands: &[Expr], value: Expr, arg: usize) -> Expr {
    use Special::*;
    let x = operands[0];
    let of = |other: Special| Expr::apply(Op::Special(other), operands);
    // `value/x`, for a function that starts as `x/2`.
    let over_x = || x.abs().lt(1e-30).select(0.5, value / x);
    // A part of an analytic function, by the real or the imaginary part of its argument.
    let of_part = |part: u8, slope: ComplexExpr| match (part, arg) {
        (0, 0) | (1, 1) => slope.re,
        (0, _) => -slope.im,
        _ => slope.im,
    };
    match function {
        Gamma => value * of(Polygamma(0)),
        LogGamma => of(Polygamma(0)),
        Polygamma(order) => of(Polygamma(order + 1)),
        J(0) => -of(J(1)),
        J(_) => of(J(0)) - over_x(),
        Y(0) => -of(Y(1)),
        Y(_) => of(Y(0)) - value / x,
        I(0) => of(I(1)),
        I(_) => of(I(0)) - over_x(),
        K(0) => -of(K(1)),
        K(_) => -of(K(0)) - value / x,
        ScaledI(order) => {
            let sign = x.eq(0.0).select(0.0, Expr::from(1.0).copysign(x));
            let grown = if order == 0 { of(ScaledI(1)) } else { of(ScaledI(0)) - over_x() };
            let far = far_scaled_slope(order, -1.0, x.abs()) * sign.powi(1 - i32::from(order));
            x.abs().ge(SLOPE_IS_ASYMPTOTIC).select(far, grown - sign * value)
        }
        ScaledK(order) => {
            let decayed = if order == 0 { of(ScaledK(1)) } else { of(ScaledK(0)) + value / x };
            x.ge(SLOPE_IS_ASYMPTOTIC).select(far_scaled_slope(order, 1.0, x), value - decayed)
        }
        Jv if arg == 0 => fail(Error::invalid(
            "trace: jv has no exact derivative by its order. Use finite differences.",
        )),
        Jv => 0.5 * (super::jv(x - 1.0, operands[1]) - super::jv(x + 1.0, operands[1])),
        Erfcx => erfcx_slope(x, value),
        Erfinv => (value * value).exp() / FRAC_2_SQRT_PI,
        Dawson => dawson_slope(x, value),
        Faddeeva(part) => {
            let w = ComplexExpr::new(of(Faddeeva(0)), of(Faddeeva(1)));
            of_part(part, faddeeva_slope(ComplexExpr::new(x, operands[1]), w))
        }
        Exp1 => -(-x).exp() / x,
        Expi => times_exp(x.recip(), x),
        EllipticK | EllipticE => {
            elliptic_slope(function == EllipticE, x, [of(EllipticK), of(EllipticE)])
        }
        Airy(which) if which % 2 == 0 => of(Airy(which + 1)),
        Airy(which) => x * of(Airy(which - 1)),
        LambertW(_) if arg == 2 => 0.0.into(),
        LambertW(part) => {
            let z = ComplexExpr::new(x, operands[1]);
            let w = ComplexExpr::new(of(LambertW(0)), of(LambertW(1)));
            of_part(part, w.norm().lt(1e-30).select_complex(1.0, w / (w + 1.0) / z))
        }
    }
}
