//! Special functions of traced values, under SciPy's names. Each has an exact derivative.
//!
//! `docs/accuracy.md` has their error bounds.

mod airy;
mod any_order;
mod bessel;
mod faddeeva;
mod fits;
mod gamma;
mod integrals;
mod lambert;
mod series;
mod slopes;

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, TAU};

pub(crate) use slopes::partial;
use tercet_core::DType;
use tercet_core::tape::{Op, Special};

use crate::{ComplexExpr, Expr, Int, Precision};

/// A derivative is recorded before the precision is known, so its series have the terms of this one.
const DOUBLE: Precision = Precision::of(DType::F64);

macro_rules! of_one_number {
    ($($(#[$doc:meta])* $name:ident: $function:expr,)*) => {$(
        $(#[$doc])*
        pub fn $name(x: impl Into<Expr>) -> Expr {
            Expr::apply(Op::Special($function), &[x.into()])
        }
    )*};
}

of_one_number! {
    /// `Γ(x)`. It is NaN at the negative integers.
    gamma: Special::Gamma,
    /// `ln |Γ(x)|`.
    gammaln: Special::LogGamma,
    /// `Γ′(x)/Γ(x)`.
    digamma: Special::Polygamma(0),
    /// The Bessel function `J₀`.
    j0: Special::J(0),
    /// The Bessel function `J₁`.
    j1: Special::J(1),
    /// The Bessel function `Y₀`.
    y0: Special::Y(0),
    /// The Bessel function `Y₁`.
    y1: Special::Y(1),
    /// The modified Bessel function `I₀`.
    i0: Special::I(0),
    /// The modified Bessel function `I₁`.
    i1: Special::I(1),
    /// The modified Bessel function `K₀`.
    k0: Special::K(0),
    /// The modified Bessel function `K₁`.
    k1: Special::K(1),
    /// `e^(−|x|)·I₀(x)`.
    i0e: Special::ScaledI(0),
    /// `e^(−|x|)·I₁(x)`.
    i1e: Special::ScaledI(1),
    /// `eˣ·K₀(x)`.
    k0e: Special::ScaledK(0),
    /// `eˣ·K₁(x)`.
    k1e: Special::ScaledK(1),
    /// `e^(x²)·erfc x`.
    erfcx: Special::Erfcx,
    /// The inverse of the error function.
    erfinv: Special::Erfinv,
    /// Dawson's integral `e^(−x²)·∫₀ˣ e^(t²) dt`.
    dawsn: Special::Dawson,
    /// The exponential integral `E₁`.
    exp1: Special::Exp1,
    /// The exponential integral `Ei`.
    expi: Special::Expi,
    /// The complete elliptic integral of the first kind, of the parameter `m = k²`.
    ellipk: Special::EllipticK,
    /// The same of the second kind.
    ellipe: Special::EllipticE,
}

/// The Bessel function `Jᵥ(x)` of any real order. It takes up to about `|v|` steps, and is NaN beyond a million.
pub fn jv(order: impl Into<Expr>, x: impl Into<Expr>) -> Expr {
    Expr::apply(Op::Special(Special::Jv), &[order.into(), x.into()])
}

/// `Ai`, `Ai′`, `Bi` and `Bi′`.
pub fn airy(x: impl Into<Expr>) -> [Expr; 4] {
    let x = x.into();
    [0, 1, 2, 3].map(|which| Expr::apply(Op::Special(Special::Airy(which)), &[x]))
}

fn by_parts(function: fn(u8) -> Special, operands: &[Expr]) -> ComplexExpr {
    let [re, im] = [0, 1].map(|part| Expr::apply(Op::Special(function(part)), operands));
    ComplexExpr::new(re, im)
}

/// Faddeeva's function `e^(−z²)·erfc(−iz)`.
pub fn wofz(z: impl Into<ComplexExpr>) -> ComplexExpr {
    let z = z.into();
    by_parts(Special::Faddeeva, &[z.re, z.im])
}

/// The `w` with `w·eʷ = z`, on a branch. Branch 0 is the principal one.
pub fn lambertw(z: impl Into<ComplexExpr>, branch: impl Into<Int>) -> ComplexExpr {
    let z = z.into();
    by_parts(Special::LambertW, &[z.re, z.im, branch.into().into()])
}

/// A Gaussian with the standard deviation `sigma`, convolved with a Lorentzian of the half width `gamma`.
pub fn voigt_profile(x: impl Into<Expr>, sigma: impl Into<Expr>, gamma: impl Into<Expr>) -> Expr {
    let [x, sigma, gamma] = [x.into(), sigma.into(), gamma.into()];
    let inverse = sigma.recip();
    let voigt = wofz(ComplexExpr::new(x, gamma) * (inverse * FRAC_1_SQRT_2)).re
        * (inverse * TAU.sqrt().recip());
    let distance = x.hypot(gamma);
    let lorentzian =
        distance.eq(0.0).select(f64::INFINITY, gamma / distance / distance * FRAC_1_PI);
    sigma.eq(0.0).select(lorentzian, voigt)
}

/// `x·ln y`, which is 0 where `x` is, unless `y` is NaN.
pub fn xlogy(x: impl Into<Expr>, y: impl Into<Expr>) -> Expr {
    let [x, y] = [x.into(), y.into()];
    // Only the logarithm that is not finite is replaced, so the derivative by `x` stays `ln y`.
    x * (x.eq(0.0) & (y.le(0.0) | y.eq(f64::INFINITY))).select(0.0, y.ln())
}

/// A special function as elementary ones, branches and loops.
pub(crate) fn write_out(precision: Precision, function: Special, operands: &[Expr]) -> Expr {
    // A constant operand would be folded in double precision, and then rounded piecemeal.
    let operand = |place: usize| match operands[place].constant() {
        Some(constant) => precision.either(f64::from(constant as f32), constant).into(),
        None => operands[place].hold(),
    };
    let x = operand(0);
    let part = |z: ComplexExpr, part: u8| if part == 0 { z.re } else { z.im };
    let value = match function {
        Special::Gamma => precision.gamma(x),
        Special::LogGamma => precision.log_gamma(x),
        Special::Polygamma(order) => precision.polygamma(order.into(), x),
        Special::J(order) => precision.bessel_j(order, x),
        Special::Y(order) => precision.bessel_y(order, x),
        Special::Jv => precision.bessel_jv(x, operand(1)),
        Special::I(order) => precision.bessel_i(order, x, false),
        Special::K(order) => precision.bessel_k(order, x, false),
        Special::ScaledI(order) => precision.bessel_i(order, x, true),
        Special::ScaledK(order) => precision.bessel_k(order, x, true),
        Special::Erfcx => precision.erfcx(x),
        Special::Erfinv => precision.erfinv(x),
        Special::Dawson => precision.dawson(x),
        Special::Faddeeva(own) => part(precision.faddeeva(ComplexExpr::new(x, operand(1))), own),
        Special::Exp1 => precision.exp1(x),
        Special::Expi => precision.expi(x),
        Special::EllipticK => precision.elliptic(false, x),
        Special::EllipticE => precision.elliptic(true, x),
        Special::Airy(which) => precision.airy(which.into(), x),
        Special::LambertW(own) => {
            part(precision.lambert_w(ComplexExpr::new(x, operand(1)), operand(2)), own)
        }
    };
    value.hold()
}
