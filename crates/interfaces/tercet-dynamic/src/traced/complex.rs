//! Complex functions that must not cancel near 0 or cross their branch cuts.
//!
//! The inverse sines and cosines are products of two square roots, after Kahan, "Branch cuts for complex
//! elementary functions" (1987). The sign of a zero imaginary part picks the side of a cut.

use tercet::trace::ComplexExpr;

/// `i·z`
pub fn turned(z: ComplexExpr) -> ComplexExpr {
    ComplexExpr::new(-z.im, z.re)
}

/// `−i·z`
pub fn turned_back(z: ComplexExpr) -> ComplexExpr {
    ComplexExpr::new(z.im, -z.re)
}

/// `√(shift + z)`
fn root(shift: f64, z: ComplexExpr) -> ComplexExpr {
    ComplexExpr::new(z.re + shift, z.im).sqrt()
}

pub fn exp_m1(z: ComplexExpr) -> ComplexExpr {
    let half = (0.5 * z.im).sin();
    let near = z.re.exp_m1() * z.im.cos() - 2.0 * half * half;
    ComplexExpr::new(z.re.abs().lt(1.0).select(near, z.exp().re - 1.0), z.exp().im)
}

pub fn ln_1p(z: ComplexExpr) -> ComplexExpr {
    let plain = ComplexExpr::new(z.re + 1.0, z.im).ln();
    let near = 0.5 * (z.re * (z.re + 2.0) + z.im * z.im).ln_1p();
    ComplexExpr::new(z.norm().lt(0.5).select(near, plain.re), plain.im)
}

pub fn asin(z: ComplexExpr) -> ComplexExpr {
    let minus = root(1.0, -z);
    let plus = root(1.0, z);
    ComplexExpr::new(z.re.atan2((minus * plus).re), (minus.conj() * plus).im.asinh())
}

pub fn acos(z: ComplexExpr) -> ComplexExpr {
    let minus = root(1.0, -z);
    let plus = root(1.0, z);
    ComplexExpr::new(2.0 * minus.re.atan2(plus.re), (plus.conj() * minus).im.asinh())
}

pub fn acosh(z: ComplexExpr) -> ComplexExpr {
    let minus = root(-1.0, z);
    let plus = root(1.0, z);
    ComplexExpr::new((minus.conj() * plus).re.asinh(), 2.0 * minus.im.atan2(plus.re))
}

pub fn atanh(z: ComplexExpr) -> ComplexExpr {
    (ln_1p(z) - ln_1p(-z)) * 0.5
}
