//! BiCGStab (van der Vorst, SIAM J. Sci. Stat. Comput. 13, 631), preconditioned on the right.

use tercet_core::Result;
use tercet_program::Expr;

use super::number::Number;
use super::stage::{Preconditioning, Product, R, Scalars, Scheme, Setting, Vectors, X, place};

const SHADOW: usize = 2;
const P: usize = 3;
const V: usize = 4;
const T: usize = 5;
const PRECONDITIONED: usize = 6;

/// Each has room for two parts.
const RHO: usize = place::OWN;
const ALPHA: usize = RHO + 2;
const OMEGA: usize = RHO + 4;

/// The inner product among the sums, which the square of one of its vectors follows. It must not be lost beside that.
fn checked_product(s: &mut Scalars<'_>, parts: usize) -> Number {
    let product = Number::of(&s.sums[..parts]);
    s.check(product.norm(), s.epsilon * s.epsilon * s.sums[parts].sqrt());
    product
}

/// The coefficients of a step of this length: in the solution, and in the residual.
fn step(s: &Scalars<'_>, length: Number) -> Vec<Expr> {
    (length * s[place::UNIT]).parts().chain(length.parts().map(|part| -part)).collect()
}

pub(super) fn scheme(setting: Setting) -> Result<Scheme> {
    let Setting { parts, preconditioning, .. } = setting;
    let is_plain = preconditioning == Preconditioning::None;
    let mut scheme = Scheme::new(setting, PRECONDITIONED + usize::from(!is_plain), OMEGA + 2);
    // Where a vector is once it is preconditioned.
    let z = |of: usize| if is_plain { of } else { PRECONDITIONED };
    let products = |from: usize, to: usize| {
        [Product::Preconditioner([from, z(from)]), Product::Operator([z(from), to])]
    };
    let weigh = |v: &mut Vectors, element: Number| {
        if matches!(preconditioning, Preconditioning::Weights(_)) {
            let weighed = v.weighed(element);
            v.set(PRECONDITIONED, weighed);
        }
    };
    // Takes the preconditioned `along` into the solution, and its image out of the residual.
    let correct = |v: &mut Vectors, c: &[Expr], along: usize, image: usize| {
        let (along, image) = (v.get(z(along)), v.get(image));
        v.add(X, Number::of(&c[..parts]), along);
        v.add(R, Number::of(&c[parts..]), image)
    };

    scheme.stage(
        |_| vec![],
        &[],
        |v, _| {
            let r = v.get(R);
            v.set(SHADOW, r);
            v.set(P, r);
            weigh(v, r);
            v.sum_real(r, r);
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
    scheme.stage(count, &products(P, V), |v, _| {
        let (shadow, image) = (v.get(SHADOW), v.get(V));
        v.sum(shadow, image);
        v.sum_real(image, image);
    })?;

    let descend = |s: &mut Scalars<'_>| {
        let alpha = s.number(RHO, parts).over(checked_product(s, parts));
        s.set(ALPHA, alpha);
        step(s, alpha)
    };
    scheme.stage(descend, &[], |v, c| {
        let r = correct(v, c, P, V);
        weigh(v, r);
        v.sum_real(r, r);
    })?;

    let estimate = |s: &mut Scalars<'_>| {
        s.estimate(s.sums[0].sqrt());
        vec![]
    };
    scheme.stage(estimate, &products(R, T), |v, _| {
        let (image, r) = (v.get(T), v.get(R));
        v.sum(image, r);
        v.sum_real(image, image);
    })?;

    let smooth = |s: &mut Scalars<'_>| {
        let omega = checked_product(s, parts).over(s.sums[parts].into());
        s.set(OMEGA, omega);
        step(s, omega)
    };
    scheme.stage(smooth, &[], |v, c| {
        let (r, shadow) = (correct(v, c, R, T), v.get(SHADOW));
        v.sum(shadow, r);
        v.sum_real(r, r);
    })?;

    let turn = |s: &mut Scalars<'_>| {
        s.estimate(s.sums[parts].sqrt());
        let (rho, omega) = (checked_product(s, parts), s.number(OMEGA, parts));
        let beta = rho.over(s.number(RHO, parts)) * s.number(ALPHA, parts).over(omega);
        s.set(RHO, rho);
        beta.parts().chain((beta * omega).parts()).collect()
    };
    scheme.stage(turn, &[], |v, c| {
        let p = v.get(R) + v.get(P) * Number::of(&c[..parts]) - v.get(V) * Number::of(&c[parts..]);
        v.set(P, p);
        let p = v.get(P);
        weigh(v, p);
    })?;
    Ok(scheme)
}
