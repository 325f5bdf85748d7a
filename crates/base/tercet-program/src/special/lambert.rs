//! Lambert's `W` on any branch, by Halley's method (Corless and others, Adv. Comput. Math. 5, 329, 1996).

use std::f64::consts::{E, LN_2, SQRT_2, TAU};

use crate::looping::repeat;
use crate::{ComplexExpr, Condition, Expr, Precision};

/// `W` beside the branch point, in powers of `p = ±√(2(ez + 1))`.
const BESIDE_THE_BRANCH_POINT: [f64; 8] = [
    -1.0,
    1.0,
    -1.0 / 3.0,
    11.0 / 72.0,
    -43.0 / 540.0,
    769.0 / 17280.0,
    -221.0 / 8505.0,
    680863.0 / 43545600.0,
];

/// Within this `|p|` that series has every digit, and Halley's step would be lost in rounding.
const SERIES_IS_EXACT: f64 = 0.01;

/// The method converges in five steps from any of the starts.
const MAX_STEPS: u32 = 10;

/// The approximation of Iacono and Boyd (Adv. Comput. Math. 43, 1403, 2017) to the principal branch, from `y = √(ez + 1)`.
fn principal_start(y: ComplexExpr) -> ComplexExpr {
    const A: f64 = 2.036;
    let c = (A.recip().exp() - 1.0 - SQRT_2 / A) / (1.0 - LN_2 * A.recip().exp());
    ((y * (SQRT_2 / A + c) + 1.0) / ((y + 1.0).ln() * c + 1.0)).ln() * A - 1.0
}

impl Precision {
    pub(super) fn lambert_w(self, z: ComplexExpr, branch: Expr) -> ComplexExpr {
        let from_point = ComplexExpr::new(z.re + E.recip(), z.im);
        let y = from_point.sqrt() * E.sqrt();
        let is_principal = branch.eq(0.0);
        // Besides the principal branch, −1 meets the branch point from above and 1 from below.
        let meets_it = branch.eq(Expr::from(1.0).copysign(-z.im));
        let p = y * is_principal.select(SQRT_2, -SQRT_2);
        let terms = BESIDE_THE_BRANCH_POINT.map(ComplexExpr::from);
        let series =
            terms.into_iter().rev().fold(ComplexExpr::from(0.0), |sum, term| sum * p + term);
        let is_beside = (is_principal | meets_it) & from_point.norm_sqr().lt(0.04);

        let log = ComplexExpr::new(z.ln().re, z.ln().im + TAU * branch);
        let is_real = meets_it & z.im.eq(0.0) & z.re.lt(0.0) & from_point.re.gt(0.0);
        let far = is_real.select_complex(log.re - (-log.re).ln(), log - log.ln());
        let start =
            is_beside.select_complex(series, is_principal.select_complex(principal_start(y), far));

        let is_zero = z.re.eq(0.0) & z.im.eq(0.0);
        let is_exact = is_beside & p.norm_sqr().lt(SERIES_IS_EXACT.powi(2));
        let first = [start.re, start.im, (!is_exact & !is_zero & z.is_finite()).into()];
        let (last, _) = repeat(&first, Some(MAX_STEPS), |state| {
            let w = ComplexExpr::new(state[0], state[1]);
            // In two factors, since e^(−w) alone may overflow.
            let root = (w * -0.5).exp();
            let half = z * root;
            let excess = w - ComplexExpr::new(half.re.hold(), half.im.hold()) * root;
            let step = excess * (w + 1.0) / ((w + 1.0) * (w + 1.0) - (w * 0.5 + 1.0) * excess);
            let next = w - step;
            let scale = (next.re.abs() + next.im.abs())
                .lesser((next.re + 1.0).abs() + next.im.abs())
                .lesser(1.0);
            let is_rough = (step.re.abs() + step.im.abs()).gt(0.25 * self.epsilon().cbrt() * scale);
            (Condition::assume(state[2]), vec![next.re, next.im, is_rough.into()])
        });
        let at_zero = is_principal.select_complex(z, f64::NEG_INFINITY);
        is_zero.select_complex(
            at_zero,
            z.is_finite().select_complex(ComplexExpr::new(last[0], last[1]), log),
        )
    }
}
