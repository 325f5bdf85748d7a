//! Sines, cosines and their inverse.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2, TAU};

use tercet_core::tape::Op;

use super::{Precision, alternate, factorial, leading, series};
use crate::Expr;

/// What π/2 exceeds its nearest double by, and then that sum.
const FRAC_PI_2_REST: [f64; 2] = [6.123233995736766e-17, -1.4973849048591698e-33];

/// 1/2π in base 2³², from its whole part on, as `scripts/tables.py` prints it.
pub const TURNS_IN_A_RADIAN: [u32; 36] = [
    0x00000000, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea,
    0xf7aef158, 0x6dc91b8e, 0x909374b8, 0x01924bba, 0x82746487, 0x3f877ac7, 0x2c4a69cf, 0xba208d7d,
    0x4baed121, 0x3a671c09, 0xad17df90, 0x4e64758e, 0x60d4ce7d, 0x272117e2, 0xef7e4a0e, 0xc7fe25ff,
    0xf7816603, 0xfbcbc462, 0xd6829b47, 0xdb4d9fb3, 0xc9f2c26d, 0xd3d18fd9, 0xa797fa8b, 0x5d49eeb1,
    0xfaf97c5e, 0xcf41ce7d, 0xe294a4ba, 0x9afed7ec,
];

/// An angle of 2²¹ or more, or an `f32` of 2¹³ or more, less its whole turns: from −π to π.
///
/// Payne and Hanek's method: the angle is a whole number times `2ᵉ`, and the digits of `2ᵉ/2π`
/// before the point give whole turns, so only the next 128 count.
pub fn wrap(angle: f64) -> f64 {
    if !angle.is_finite() {
        return f64::NAN;
    }
    let bits = angle.abs().to_bits();
    let (whole, exponent) = (bits & (u64::MAX >> 12) | 1 << 52, (bits >> 52) as i32 - 1075);
    // An `f32` has zeros in its last 29 digits.
    let spare = (-32 - exponent).clamp(0, 29);
    let first = (exponent + spare + 32).max(0) as usize;
    let words = &TURNS_IN_A_RADIAN[first / 32..];
    let head = words[..4].iter().fold(0, |head, &word| head << 32 | u128::from(word));
    let digits = head << (first % 32) | u128::from(words[4]) >> (32 - first % 32);
    let turns = (digits.wrapping_mul((whole >> spare).into()) >> 64) as i64;
    turns as f64 * (TAU * 0.5f64.powi(64)) * angle.signum()
}

impl Precision {
    /// π/2 in four parts. A count of quarter turns multiplies the first three exactly.
    fn quarter_turn(self) -> [f64; 4] {
        let (mut left, [rest, last]) = (FRAC_PI_2, FRAC_PI_2_REST);
        let [a, b, c] = [(); 3].map(|()| {
            let part = leading(left + rest, self.either(11, 26));
            left -= part;
            part
        });
        [a, b, c, left + rest + last]
    }

    /// Series within an eighth of a turn, turned by whole quarters.
    pub(super) fn sin_cos(self, x: Expr) -> (Expr, Expr) {
        let x = Expr::apply(Op::Wrap, &[x]);
        let quarters = (x * FRAC_2_PI).round_ties_even();
        let r = self.quarter_turn().into_iter().fold(x, |r, part| (r - quarters * part).hold());
        let square = r * r;
        let tail =
            |terms, power| series(square, terms, |k| -alternate(k) / factorial(2 * k + power));
        let sin = (tail(self.either(4, 7), 3) * square * r + r).hold();
        let cos = (tail(self.either(4, 8), 2) * square + 1.0).hold();
        // For q from −2 to 2, cos(qπ/2) = 1 − |q| and sin(qπ/2) = q(2 − |q|).
        let q = quarters - 4.0 * (0.25 * quarters).round_ties_even();
        let along = (1.0 - q.abs()).hold();
        let across = (q * along + q).hold();
        (sin * along + cos * across, cos * along - sin * across)
    }

    /// A series within a sixteenth of a turn of an axis or a diagonal.
    pub(super) fn atan2(self, y: Expr, x: Expr) -> Expr {
        let steep = y.abs().gt(x.abs());
        let (small, large) = (steep.select(x.abs(), y.abs()), steep.select(y.abs(), x.abs()));
        // A device need not divide by the largest numbers.
        let shrink = large.gt(1e30).select(0.0625, 1.0);
        let ratio = (small * shrink).hold() / (large * shrink).hold();
        let slope = large.eq(0.0).select(small, small.eq(large).select(1.0, ratio)).hold();
        let diagonal = slope.gt(SQRT_2 - 1.0);
        let t = diagonal.select((slope - 1.0) / (slope + 1.0), slope).hold();
        let tail = series(t * t, self.either(8, 19), |k| -alternate(k) / (2 * k + 3) as f64);
        let octant = ((tail * (t * t) * t + t).hold() + diagonal.select(FRAC_PI_4, 0.0)).hold();
        let quadrant = steep.select(FRAC_PI_2 - octant, octant).hold();
        Expr::from(1.0).copysign(x).lt(0.0).select(PI - quadrant, quadrant).copysign(y)
    }
}
