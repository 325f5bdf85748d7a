//! The method of the matrix exponential, which the composed and the fused forms share.
//!
//! `X = A/2ˢ` is small enough for Taylor's series to degree 18, which takes five products in the form of Bader, Blanes
//! and Casas. With `B₁` to `B₅` as sums of `X`, `X²`, `X³` and `X⁶`, and with `C = B₁B₂ + B₃`,
//!
//! `exp X − I = (B₄ + C + OFFSET·I)·C + B₅`.
//!
//! The result is squared `s` times as `D + F`, where the diagonal `D` keeps each 1 of the identity apart until its
//! entry has moved away from 1. So a slow decay beside a fast one is not lost in the rounding of 1.

use num_traits::Float;

use crate::Real;

/// The factors on `X`, `X²`, `X³` and `X⁶` in each `B`.
pub const TERMS: [[f64; 4]; 5] = [
    [-0.100_365_581_030_144_62, -0.008_029_246_482_411_57, -0.000_892_138_498_045_73, 0.0],
    [0.0, -0.092_336_461_936_711_86, -0.016_936_493_900_208_172, -1.400_867_981_820_361e-5],
    [
        -0.067_640_451_907_138_19,
        0.067_596_130_177_045_97,
        0.029_555_257_042_931_552,
        -1.391_802_575_160_607e-5,
    ],
    [
        1.680_158_138_789_062,
        0.057_177_984_647_886_55,
        -0.006_982_101_224_880_520_6,
        3.349_750_170_860_705e-5,
    ],
    [
        0.245_910_220_901_108_62,
        1.362_667_083_208_190_4,
        0.498_921_025_691_694_3,
        -0.000_640_927_430_058_536_6,
    ],
];

/// The factor on the identity.
pub const OFFSET: f64 = -11.148_502_971_774_368;

/// An entry of `D` joins `F` once that of `F` is larger than this.
pub const FAR_FROM_ONE: f64 = 0.5;

/// A matrix with more halvings than this must be balanced first, if they take an entry below the normal numbers.
pub const MOST_UNCHECKED: u32 = 16;

/// 19! times the rounding unit of double precision.
const TRUNCATION: f64 = 13.5;

/// More would let the powers underflow in single precision.
const MOST_SPARED: u32 = 10;

/// The `s` that brings a norm to 1 or less, unless the norm is not finite or `2ˢ` leaves the range of `R`.
#[inline(always)]
pub fn halvings<R: Real>(norm: f64) -> Option<u32> {
    let exponent = (norm.to_bits() >> 52) as u32;
    (norm < <R as Float>::max_value().widen() / 8.0).then(|| exponent.saturating_sub(1022))
}

/// How many of these halvings are not needed, by the norms of `X`, `X²`, `X³` and `X⁶`. The powers of most matrices are
/// far smaller than the powers of their norms.
#[inline(always)]
pub fn spared(halvings: u32, [mut first, mut second, mut third, mut sixth]: [f64; 4]) -> u32 {
    let most = halvings.min(MOST_SPARED);
    for spared in 0..most {
        (first, second, third, sixth) = (2.0 * first, 4.0 * second, 8.0 * third, 64.0 * sixth);
        // A bound on the terms from degree 19, times 19!, over the norm of X¹⁸.
        let rest = first + second + 0.5 * third + second * (0.17 * second + 0.05 * third);
        if sixth * sixth * sixth * rest > TRUNCATION * first {
            return spared;
        }
    }
    most
}

#[test]
fn the_terms_make_taylors_series() {
    let polynomial = |terms: [f64; 4]| {
        let mut factors = [0.0; 19];
        [factors[1], factors[2], factors[3], factors[6]] = terms;
        factors
    };
    let add_product = |sum: [f64; 19], a: [f64; 19], b: [f64; 19]| -> [f64; 19] {
        std::array::from_fn(|k| sum[k] + (0..=k).map(|i| a[i] * b[k - i]).sum::<f64>())
    };
    let b = TERMS.map(polynomial);
    let c = add_product(b[2], b[0], b[1]);
    let left = std::array::from_fn(|k| if k == 0 { OFFSET } else { b[3][k] + c[k] });
    let mut factorial = 1.0;
    for (k, factor) in add_product(b[4], left, c).into_iter().enumerate().skip(1) {
        factorial *= k as f64;
        assert!((factor * factorial - 1.0).abs() < 1e-14, "degree {k}");
    }
}
