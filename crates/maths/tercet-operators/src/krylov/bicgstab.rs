//! BiCGStab (van der Vorst, SIAM J. Sci. Stat. Comput. 13, 631), preconditioned on the right.

use tercet_core::{Complex64, Real, Result, ViewMut};
use tercet_linalg::fused::{ONE, Step, Term};

use super::cycle::{Cycle, product};

const X: usize = 0;
const R: usize = 1;
const SHADOW: usize = 2;
const P: usize = 3;
const V: usize = 4;
const T: usize = 5;
const PRECONDITIONED: usize = 6;

pub(super) fn run<F: Real>(
    cycle: &mut Cycle<'_, F>,
    mut x: ViewMut<'_, F>,
    mut r: ViewMut<'_, F>,
) -> Result<()> {
    let (lease, epsilon) = (|| cycle.bench.lease(r.shape()), cycle.epsilon);
    let mut held = [lease()?, lease()?, lease()?, lease()?, lease()?];
    let [shadow, p, v, t, z] = held.each_mut().map(|lease| lease.view_mut());
    let (w, count) = (&mut [x.view_mut(), r.view_mut(), shadow, p, v, t, z], cycle.rows.len());
    let mut rho =
        cycle.pass(w, &[Step(SHADOW, &[Term(R, ONE)]), Step(P, &[Term(R, ONE)])], &[[R, R]])?;
    // Sets `to` to the operator times the preconditioned `from`, and returns where that is.
    let (a, m) = (cycle.a[0], cycle.m);
    let advance = |w: &mut [ViewMut<'_, F>], from, to| {
        let z = m.map_or(Ok(from), |m| {
            product(m[0], w, from, PRECONDITIONED).map(|()| PRECONDITIONED)
        })?;
        product(a, w, z, to).map(|()| z)
    };
    // Takes `length` times `z` into the solution and `image` out of the residual. It returns `⟨shadow, r⟩`.
    let correct =
        |cycle: &mut Cycle<'_, F>, w: &mut [ViewMut<'_, F>], length: &[Complex64], z, image| {
            let (step, back) =
                (cycle.each(|i| length[i] * cycle.rows[i].unit), cycle.each(|i| -length[i]));
            let steps = [
                Step(X, &[Term(X, ONE), Term(z, &step)]),
                Step(R, &[Term(R, ONE), Term(image, &back)]),
            ];
            let dots = cycle.pass(w, &steps, &[[SHADOW, R], [R, R]])?;
            cycle.visit(|i, row| row.estimate(dots[count + i].re.sqrt(), epsilon));
            Ok(dots)
        };
    while cycle.next()? {
        let z = advance(w, P, V)?;
        let dots = cycle.pass(w, &[], &[[SHADOW, V], [V, V]])?;
        cycle.visit(|i, row| {
            row.check(dots[i].norm(), epsilon * epsilon * dots[count + i].re.sqrt())
        });
        let alpha = cycle.each(|i| rho[i].fdiv(dots[i]));
        correct(cycle, w, &alpha, z, V)?;
        if !cycle.is_active() {
            break;
        }
        let z = advance(w, R, T)?;
        let dots = cycle.pass(w, &[], &[[T, R], [T, T]])?;
        cycle.visit(|i, row| {
            row.check(dots[i].norm(), epsilon * epsilon * dots[count + i].re.sqrt())
        });
        let omega = cycle.each(|i| dots[i] / dots[count + i].re);
        let next = correct(cycle, w, &omega, z, T)?;
        cycle.visit(|i, row| {
            row.check(next[i].norm(), epsilon * epsilon * next[count + i].re.sqrt())
        });
        let beta = cycle.each(|i| next[i].fdiv(rho[i]) * alpha[i].fdiv(omega[i]));
        let (kept, back) = (cycle.each(|_| 1.0), cycle.each(|i| -beta[i] * omega[i]));
        cycle.pass(w, &[Step(P, &[Term(R, &kept), Term(P, &beta), Term(V, &back)])], &[])?;
        rho = next;
    }
    Ok(())
}
