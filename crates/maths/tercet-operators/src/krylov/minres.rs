//! MINRES (Paige and Saunders, SIAM J. Numer. Anal. 12, 617).
//!
//! Lanczos makes vectors `uₖ` with lengths `βₖ = √⟨uₖ, Muₖ⟩`, and plane rotations reduce its tridiagonal
//! matrix. The residual is carried along too, since under a preconditioner the rotations give another norm.

use tercet_core::Result;
use tercet_program::Expr;

use super::stage::{Preconditioning, Product, R, Scalars, Scheme, Setting, Vectors, X, place};

/// `Az`, where `z = Mu`.
const IMAGE: usize = 2;
/// In each pair the present vector comes first.
const US: [usize; 2] = [3, 4];
const DIRECTIONS: [usize; 2] = [5, 6];
const ZS: [usize; 2] = [7, 8];

const ALPHA: usize = place::OWN;
/// `βₖ`, and `βₖ/βₖ₋₁`.
const BETA: usize = ALPHA + 1;
const RATIO: usize = ALPHA + 2;
const COSINE: usize = ALPHA + 3;
const SINE: usize = ALPHA + 4;
/// What the last rotation has made of the next column, on the two diagonals above the main one.
const NEAR: usize = ALPHA + 5;
const FAR: usize = ALPHA + 6;
/// The residual in the preconditioner's norm.
const REST: usize = ALPHA + 7;
/// The largest entry of the tridiagonal matrix.
const SIZE: usize = ALPHA + 8;

/// Takes in `βₖ₊₁²`. It returns the coefficients of `z` and of the last two directions in the new one, that one's in the
/// solution, and those of the residual and of the new `u` in the next residual.
fn rotate(s: &mut Scalars<'_>) -> Vec<Expr> {
    s.check_square(s.sums[0]);
    let (alpha, beta) = (s[ALPHA], s.sums[0].sqrt());
    let above = s[COSINE] * s[NEAR] + s[SINE] * alpha;
    let bar = s[SINE] * s[NEAR] - s[COSINE] * alpha;
    let gamma = bar.hypot(beta);
    let direction = [s[BETA].recip(), -above, -s[FAR]].map(|term| term / gamma);
    (s[FAR], s[NEAR]) = (s[SINE] * beta, -s[COSINE] * beta);
    (s[COSINE], s[SINE]) = (bar / gamma, beta / gamma);
    (s[RATIO], s[BETA]) = (beta / s[BETA], beta);
    let length = s[COSINE] * s[REST];
    s[REST] = s[SINE] * s[REST];
    s[SIZE] = s[SIZE].greater(alpha.abs()).greater(beta);
    s.check(gamma, s.epsilon * s[SIZE]);
    [&direction[..], &[length * s[place::UNIT], s[SINE] * s[SINE], -length / gamma]].concat()
}

/// Ends a stage that has set a `u` with the sum `⟨u, Mu⟩`, or adds one for that.
fn with_square(
    scheme: &mut Scheme,
    [u, z]: [usize; 2],
    steer: impl FnOnce(&mut Scalars<'_>) -> Vec<Expr>,
    set: impl Fn(&mut Vectors, &[Expr]),
) -> Result<()> {
    let preconditioning = scheme.setting.preconditioning;
    let square = |v: &mut Vectors| {
        let (u, z) = (v.get(u), v.get(z));
        v.sum_real(u, z);
    };
    if preconditioning == Preconditioning::Operator {
        scheme.stage(steer, &[], set)?;
        return scheme.stage(|_| vec![], &[Product::Preconditioner([u, z])], |v, _| square(v));
    }
    scheme.stage(steer, &[], |v, c| {
        set(v, c);
        if preconditioning != Preconditioning::None {
            let element = v.get(u);
            let weighed = v.weighed(element);
            v.set(z, weighed);
        }
        square(v);
    })
}

pub(super) fn scheme(setting: Setting) -> Result<Scheme> {
    let is_preconditioned = setting.preconditioning != Preconditioning::None;
    let zs = if is_preconditioned { ZS } else { US };
    let mut scheme = Scheme::new(setting, zs[1].max(DIRECTIONS[1]) + 1, SIZE + 1);
    scheme.zeros = vec![US[1], DIRECTIONS[0], DIRECTIONS[1]];
    scheme.swaps = [US, DIRECTIONS].into_iter().chain(is_preconditioned.then_some(ZS)).collect();
    let sum_residual = |v: &mut Vectors| {
        if is_preconditioned {
            let r = v.get(R);
            v.sum_real(r, r);
        }
    };

    with_square(
        &mut scheme,
        [US[0], zs[0]],
        |_| vec![],
        |v, _| {
            let r = v.get(R);
            v.set(US[0], r);
        },
    )?;
    let start = |s: &mut Scalars<'_>| {
        s.check(s.sums[0], 0.0);
        (s[BETA], s[REST], s[COSINE]) = (s.sums[0].sqrt(), s.sums[0].sqrt(), (-1.0).into());
        vec![]
    };
    scheme.stage(start, &[], |v, _| sum_residual(v))?;

    scheme.begin_step();
    let recur = |s: &mut Scalars<'_>| {
        let residual = s.sums.first().map_or(s[REST].abs(), |square| square.sqrt());
        // A cycle starts from a residual that is not small enough.
        s.estimate(s[place::ITERATIONS].gt(0.0).select(residual, 2.0 * s[place::TARGET]));
        s.count();
        vec![s[BETA].recip(), -s[RATIO]]
    };
    scheme.stage(recur, &[Product::Passing([zs[0], IMAGE])], |v, c| {
        let (z, next) = (v.get(zs[0]), v.get(IMAGE) * c[0] + v.get(US[1]) * c[1]);
        v.set(US[1], next);
        v.sum_real(z, next);
    })?;

    let project = |s: &mut Scalars<'_>| {
        s[ALPHA] = s.sums[0] / s[BETA];
        vec![-s[ALPHA] / s[BETA]]
    };
    with_square(&mut scheme, [US[1], zs[1]], project, |v, c| {
        let u = v.get(US[0]);
        v.add(US[1], c[0], u);
    })?;

    scheme.stage(rotate, &[], |v, c| {
        let direction =
            v.get(zs[0]) * c[0] + v.get(DIRECTIONS[0]) * c[1] + v.get(DIRECTIONS[1]) * c[2];
        v.set(DIRECTIONS[1], direction);
        v.add(X, c[3], direction);
        if is_preconditioned {
            let r = v.get(R) * c[4] + v.get(US[1]) * c[5];
            v.set(R, r);
        }
        sum_residual(v);
    })?;
    Ok(scheme)
}
