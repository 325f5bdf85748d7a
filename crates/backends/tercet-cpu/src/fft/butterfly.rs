//! Forward transforms of a few packs, in registers.

use std::f64::consts::FRAC_1_SQRT_2;

use fearless_simd::prelude::*;
use tercet_core::Scalar;

use crate::pack::{Lane, Pack, constant};

/// One complex number in each lane.
pub type Z<S, R> = Pack<S, <R as Lane>::Pair>;

/// `(cos, sin)` of `2πk/p`, for `k` from 1 to `(p − 1)/2`.
const THIRDS: [(f64, f64); 1] = [(-0.5, 0.866_025_403_784_438_6)];
const FIFTHS: [(f64, f64); 2] = [
    (0.309_016_994_374_947_45, 0.951_056_516_295_153_5),
    (-0.809_016_994_374_947_5, 0.587_785_252_292_473_1),
];
const SEVENTHS: [(f64, f64); 3] = [
    (0.623_489_801_858_733_5, 0.781_831_482_468_029_8),
    (-0.222_520_933_956_314_4, 0.974_927_912_181_823_6),
    (-0.900_968_867_902_419_1, 0.433_883_739_117_558_1),
];
/// The same for `2π/16`.
const SIXTEENTH: (f64, f64) = (0.923_879_532_511_286_7, 0.382_683_432_365_089_8);

/// `[a − ib, a + ib]`
#[inline(always)]
fn cross<S: Simd, R: Lane>(a: Z<S, R>, b: Z<S, R>) -> [Z<S, R>; 2] {
    [Pack::new(a.re() + b.im(), a.im() - b.re()), Pack::new(a.re() - b.im(), a.im() + b.re())]
}

#[inline(always)]
pub fn two<S: Simd, R: Lane>(_: S, [a, b]: [Z<S, R>; 2]) -> [Z<S, R>; 2] {
    [a.plus(b), a.minus(b)]
}

#[inline(always)]
pub fn four<S: Simd, R: Lane>(_: S, [a, b, c, d]: [Z<S, R>; 4]) -> [Z<S, R>; 4] {
    let (even, odd) = (a.plus(c), b.plus(d));
    let [first, third] = cross::<S, R>(a.minus(c), b.minus(d));
    [even.plus(odd), first, even.minus(odd), third]
}

/// An odd prime. Terms `j` and `P − j` share a cosine, and have opposite sines.
#[inline(always)]
pub fn odd<S: Simd, R: Lane, const P: usize>(simd: S, x: [Z<S, R>; P]) -> [Z<S, R>; P] {
    let roots: &[(f64, f64)] = match P {
        3 => &THIRDS,
        5 => &FIFTHS,
        _ => &SEVENTHS,
    };
    let (mut folded, mut y) = (x, x);
    for j in 1..=P / 2 {
        (folded[j], folded[P - j]) = (x[j].plus(x[P - j]), x[j].minus(x[P - j]));
        y[0] = y[0].plus(folded[j]);
    }
    for k in 1..P / 2 + 1 {
        let (mut cosines, mut sines) = (x[0], x[0]);
        for j in 1..P / 2 + 1 {
            let power = j * k % P;
            let (cos, sin) = roots[power.min(P - power) - 1];
            let sin = constant::<S, R>(simd, if 2 * power < P { sin } else { -sin });
            cosines = cosines.add_scaled(folded[j], constant::<S, R>(simd, cos));
            sines = if j == 1 {
                folded[P - j].scaled(sin)
            } else {
                sines.add_scaled(folded[P - j], sin)
            };
        }
        [y[k], y[P - k]] = cross::<S, R>(cosines, sines);
    }
    y
}

#[inline(always)]
pub fn eight<S: Simd, R: Lane>(simd: S, x: [Z<S, R>; 8]) -> [Z<S, R>; 8] {
    let e = four::<S, R>(simd, [x[0], x[2], x[4], x[6]]);
    let o = four::<S, R>(simd, [x[1], x[3], x[5], x[7]]);
    let root = constant::<S, R>(simd, FRAC_1_SQRT_2);
    let (first, third) = (cross::<S, R>(o[1], o[1])[0], cross::<S, R>(o[3], o[3])[1]);
    let [second, sixth] = cross::<S, R>(e[2], o[2]);
    [
        e[0].plus(o[0]),
        e[1].add_scaled(first, root),
        second,
        e[3].add_scaled(third, -root),
        e[0].minus(o[0]),
        e[1].add_scaled(first, -root),
        sixth,
        e[3].add_scaled(third, root),
    ]
}

/// `z·(cos − i·sin)`
#[inline(always)]
fn turn<S: Simd, R: Lane>(simd: S, z: Z<S, R>, cos: f64, sin: f64) -> Z<S, R> {
    z.times(Pack::splat(simd, R::Pair::from_parts(R::of(cos), R::of(-sin))))
}

#[inline(always)]
pub fn sixteen<S: Simd, R: Lane>(simd: S, x: [Z<S, R>; 16]) -> [Z<S, R>; 16] {
    let ((c, s), r) = (SIXTEENTH, FRAC_1_SQRT_2);
    let a = four::<S, R>(simd, [x[0], x[4], x[8], x[12]]);
    let b = four::<S, R>(simd, [x[1], x[5], x[9], x[13]]);
    let d = four::<S, R>(simd, [x[2], x[6], x[10], x[14]]);
    let e = four::<S, R>(simd, [x[3], x[7], x[11], x[15]]);
    macro_rules! turned {
        ($z:expr, $cos:expr, $sin:expr) => {
            turn::<S, R>(simd, $z, $cos, $sin)
        };
    }
    let quarter = Pack::new(d[2].im(), -d[2].re());
    let y = [
        four::<S, R>(simd, [a[0], b[0], d[0], e[0]]),
        four::<S, R>(simd, [a[1], turned!(b[1], c, s), turned!(d[1], r, r), turned!(e[1], s, c)]),
        four::<S, R>(simd, [a[2], turned!(b[2], r, r), quarter, turned!(e[2], -r, r)]),
        four::<S, R>(
            simd,
            [a[3], turned!(b[3], s, c), turned!(d[3], -r, r), turned!(e[3], -c, -s)],
        ),
    ];
    let mut result = x;
    for k in 0..16 {
        result[k] = y[k % 4][k / 4];
    }
    result
}

/// `$a·$b` terms, where `$b` is an odd prime that does not divide `$a`. Under the Chinese remainder
/// theorem the two stages need no twiddles between them.
macro_rules! coprime {
    ($name:ident, $first:ident, $a:literal, $b:literal, [$($column:literal)*], [$($row:literal)*]) => {
        #[inline(always)]
        pub fn $name<S: Simd, R: Lane>(simd: S, x: [Z<S, R>; $a * $b]) -> [Z<S, R>; $a * $b] {
            let mut columns = [[x[0]; $a]; $b];
            let mut rows = [[x[0]; $b]; $a];
            let mut y = x;
            for k in 0..$a * $b {
                columns[k / $a][k % $a] = x[($b * (k % $a) + $a * (k / $a)) % ($a * $b)];
            }
            $(columns[$column] = $first::<S, R>(simd, columns[$column]);)*
            for k in 0..$a * $b {
                rows[k % $a][k / $a] = columns[k / $a][k % $a];
            }
            $(rows[$row] = odd::<S, R, $b>(simd, rows[$row]);)*
            for k in 0..$a * $b {
                y[k] = rows[k % $a][k % $b];
            }
            y
        }
    };
}

coprime!(six, two, 2, 3, [0 1 2], [0 1]);
coprime!(ten, two, 2, 5, [0 1 2 3 4], [0 1]);
coprime!(twelve, four, 4, 3, [0 1 2], [0 1 2 3]);
