//! The error function.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::{Precision, alternate, factorial, series};
use crate::Expr;

/// `(1 + 2x)·e^(x²)·erfc x` in powers of `(x − 4)/(x + 4)`, as `scripts/tables.py` fits it.
const DOUBLE: [f64; 22] = [
    1.2329951186255526,
    -0.13962111684056255,
    0.015379652102606133,
    0.06809705425470212,
    -0.10103906603558063,
    0.09373283499798463,
    -0.06633036582729279,
    0.03716751554242076,
    -0.016197733895959854,
    0.005031969952329153,
    -0.0007577743061693371,
    -0.00019925669640425623,
    0.00015062567141369432,
    -2.4398609353512906e-05,
    -1.1232086023404734e-05,
    5.706827475068264e-06,
    3.0994402010831546e-07,
    -8.187662562915786e-07,
    5.883230632914435e-08,
    1.0181247475149971e-07,
    -9.456271524915692e-09,
    -8.906208663934622e-09,
];
const SINGLE: [f64; 10] = [
    1.2329950770156597,
    -0.139620674737314,
    0.015383803170121543,
    0.06808091992025518,
    -0.10111276891820671,
    0.0938627379014656,
    -0.06583792622587706,
    0.036934919890217584,
    -0.017468254926250062,
    0.00470213547233232,
];

impl Precision {
    /// The Taylor series, for `|x| < ½`.
    fn small_erf(self, x: Expr) -> Expr {
        let term = |k| FRAC_2_SQRT_PI * alternate(k) / (factorial(k) * (2 * k + 1) as f64);
        series(x * x, self.either(6, 12), term) * x
    }

    /// `erfc |x|`. The square in the exponent is split into an exact part and a small one.
    fn tail(self, x: Expr) -> Expr {
        let (x, fit) =
            (x.abs().min(self.either(11.0, 28.0)), self.either(&SINGLE[..], &DOUBLE[..]));
        let high = self.high_part(x);
        let (q, k) = self.exp_parts(-(high * high).hold(), (high - x).hold() * (high + x));
        let scaled =
            series(((x - 4.0) / (x + 4.0)).hold(), fit.len(), |k| fit[k]) / (1.0 + 2.0 * x);
        (q * scaled + scaled).scale(k)
    }

    pub(super) fn erf(self, x: Expr) -> Expr {
        x.abs().lt(0.5).select(self.small_erf(x), (1.0 - self.tail(x)).copysign(x))
    }

    pub(super) fn erfc(self, x: Expr) -> Expr {
        let far = x.lt(0.0).select(2.0 - self.tail(x), self.tail(x));
        x.abs().lt(0.5).select(1.0 - self.small_erf(x), far)
    }
}
