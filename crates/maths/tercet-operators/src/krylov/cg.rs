//! Conjugate gradients (Hestenes and Stiefel, J. Res. Nat. Bur. Standards 49, 409).

use tercet_core::{Real, Result, ViewMut};
use tercet_linalg::fused::{Each, ONE, Step, Term};

use super::cycle::{Cycle, product};

const X: usize = 0;
const R: usize = 1;
const P: usize = 2;
/// `Ap`, and then the preconditioned residual.
const Q: usize = 3;

pub(super) fn run<F: Real>(
    cycle: &mut Cycle<'_, F>,
    mut x: ViewMut<'_, F>,
    mut r: ViewMut<'_, F>,
) -> Result<()> {
    let (mut p, mut q) = (cycle.bench.lease(r.shape())?, cycle.bench.lease(r.shape())?);
    let (v, z) = (
        &mut [x.view_mut(), r.view_mut(), p.view_mut(), q.view_mut()],
        if cycle.m.is_some() { Q } else { R },
    );
    cycle.m.iter().try_for_each(|m| product(m[0], v, R, Q))?;
    let mut rho = cycle.pass(v, &[Step(P, &[Term(z, ONE)])], &[[R, z]])?;
    // Operator and preconditioner may be negative, but each must keep to one sign.
    let (mut signs, rho_signs): (Option<Each<f64>>, Each<f64>) =
        (None, rho.iter().map(|rho| rho.re.signum()).collect());
    while cycle.next()? {
        product(cycle.a[0], v, P, Q)?;
        let curvature = cycle.pass(v, &[], &[[P, Q]])?;
        let signs =
            signs.get_or_insert_with(|| curvature.iter().map(|value| value.re.signum()).collect());
        cycle.visit(|i, row| {
            row.check(curvature[i].re * signs[i], 0.0);
            row.check(rho[i].re * rho_signs[i], 0.0);
        });
        let minus_alpha = cycle.each(|i| -rho[i].re / curvature[i].re);
        let step = cycle.each(|i| -minus_alpha[i] * cycle.rows[i].unit);
        let (mut next, epsilon) = (
            cycle.pass(v, &[Step(R, &[Term(R, ONE), Term(Q, &minus_alpha)])], &[[R, R]])?,
            cycle.epsilon,
        );
        cycle.visit(|i, row| row.estimate(next[i].re.sqrt(), epsilon));
        if let Some(m) = cycle.m.filter(|_| cycle.is_active()) {
            product(m[0], v, R, Q)?;
            next = cycle.pass(v, &[], &[[R, Q]])?;
        }
        let (beta, kept) = (cycle.each(|i| next[i].re / rho[i].re), cycle.each(|_| 1.0));
        cycle.pass(
            v,
            &[Step(X, &[Term(X, ONE), Term(P, &step)]), Step(P, &[Term(z, &kept), Term(P, &beta)])],
            &[],
        )?;
        rho = next;
    }
    Ok(())
}
