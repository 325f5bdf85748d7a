//! Conjugate gradients (Hestenes and Stiefel, J. Res. Nat. Bur. Standards 49, 409).

use tercet_core::Result;
use tercet_program::Expr;

use super::stage::{Preconditioning, Product, R, Scalars, Scheme, Setting, Vectors, X, place};

const P: usize = 2;
/// `Ap`, and then the preconditioned residual if an operator gives that.
const Q: usize = 3;

/// `⟨r, Mr⟩`
const RHO: usize = place::OWN;
/// Operator and preconditioner may be negative, but each must keep to the sign that it has at first.
const SIGNS: [usize; 2] = [RHO + 1, RHO + 2];
/// The multiple of `p` that is still to be added to `x`, and whether there is one.
const STEP: usize = RHO + 3;
const IS_DUE: usize = RHO + 4;

pub(super) fn scheme(setting: Setting) -> Result<Scheme> {
    let mut scheme = Scheme::new(setting, Q + 1, IS_DUE + 1);
    let is_apart = setting.preconditioning == Preconditioning::Operator;
    let preconditioned = |v: &mut Vectors| {
        let element = v.get(if is_apart { Q } else { R });
        v.weighed(element)
    };
    let sum_rho = |v: &mut Vectors| {
        let (r, z) = (v.get(R), preconditioned(v));
        v.sum_real(r, z);
    };

    scheme.stage(
        |_| vec![],
        &[Product::Preconditioner([R, Q])],
        |v, _| {
            let z = preconditioned(v);
            v.set(P, z);
            sum_rho(v);
        },
    )?;
    let start = |s: &mut Scalars<'_>| {
        s[RHO] = s.sums[0];
        vec![]
    };
    scheme.stage(start, &[], |_, _| {})?;

    scheme.begin_step();
    let count = |s: &mut Scalars<'_>| {
        s.count();
        vec![]
    };
    scheme.stage(count, &[Product::Operator([P, Q])], |v, _| {
        let (p, q) = (v.get(P), v.get(Q));
        v.sum_real(p, q);
    })?;

    let descend = |s: &mut Scalars<'_>| {
        let curvature = s.sums[0];
        for (sign, value) in SIGNS.into_iter().zip([curvature, s[RHO]]) {
            s[sign] = s[sign].eq(0.0).select(value.lt(0.0).select(-1.0, 1.0), s[sign]);
            s.check(value * s[sign], 0.0);
        }
        let alpha = s[RHO] / curvature;
        (s[STEP], s[IS_DUE]) = (alpha * s[place::UNIT], s.is_active.into());
        vec![-alpha]
    };
    scheme.stage(descend, &[], |v, c| {
        let q = v.get(Q);
        let r = v.add(R, c[0], q);
        v.sum_real(r, r);
        if matches!(setting.preconditioning, Preconditioning::Weights(_)) {
            sum_rho(v);
        }
    })?;

    let estimate = |s: &mut Scalars<'_>| {
        s.estimate(s.sums[0].sqrt());
        Vec::<Expr>::new()
    };
    if is_apart {
        scheme.stage(estimate, &[Product::Preconditioner([R, Q])], |v, _| sum_rho(v))?;
    }

    let turn = |s: &mut Scalars<'_>| {
        if !is_apart {
            estimate(s);
        }
        let rho = s.sums[s.sums.len() - 1];
        let beta = s.is_active.select(rho / s[RHO], 0.0);
        (s[RHO], s.takes_part) = (rho, Some(s[IS_DUE].ne(0.0)));
        vec![s[STEP], beta]
    };
    scheme.stage(turn, &[], |v, c| {
        let (p, z) = (v.get(P), preconditioned(v));
        v.add(X, c[0], p);
        v.set(P, z + p * c[1]);
    })?;
    Ok(scheme)
}
