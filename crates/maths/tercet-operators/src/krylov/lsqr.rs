//! LSQR (Paige and Saunders, ACM Trans. Math. Softw. 8, 43), on the operator times any preconditioner.
//!
//! The vectors `u` and `v` of the bidiagonalisation are kept with their lengths `β` and `α`.

use tercet_core::{Complex64, Real, Result, Status, ViewMut};
use tercet_linalg::fused::{Each, ONE, Step, Term};

use super::cycle::{Cycle, product};

const X: usize = 0;
const V: usize = 1;
const W: usize = 2;
const CORRECTION: usize = 3;
const IMAGE: usize = 4;
const BETWEEN: usize = 5;

/// The scalars of one row.
#[derive(Clone, Copy, Default)]
struct State {
    alpha: f64,
    beta: f64,
    /// The diagonal entry that is still to be rotated, and the residual.
    diagonal: f64,
    rest: f64,
    /// The lengths of `w` in the correction, and in the next `w`.
    step: f64,
    turn: f64,
}

/// The share of `‖A‖‖r‖` that the gradient must fall to.
///
/// A small gradient may mean a small singular value as well as a residual that must stay. So it must fall
/// to rounding, unless the system is tall and the caller has chosen a tolerance, which is the `slack`.
pub(super) fn aim(slack: Option<f64>, rtol: f64, epsilon: f64) -> f64 {
    slack.unwrap_or(rtol.min(1000.0 * epsilon))
}

pub(super) fn run<F: Real>(
    cycle: &mut Cycle<'_, F>,
    mut x: ViewMut<'_, F>,
    mut r: ViewMut<'_, F>,
) -> Result<()> {
    let (lease, a, m, epsilon, rtol, limit) =
        (|| cycle.bench.lease(x.shape()), cycle.a, cycle.m, cycle.epsilon, cycle.rtol, cycle.limit);
    let (mut held, mut image) =
        ([lease()?, lease()?, lease()?, lease()?, lease()?], cycle.bench.lease(r.shape())?);
    let [b, c, d, e, f] = held.each_mut().map(|lease| lease.view_mut());
    let (v, u) = (&mut [x.view_mut(), b, c, d, e, f], &mut [r.view_mut(), image.view_mut()]);
    let back = |u: &[ViewMut<'_, F>], v: &mut [ViewMut<'_, F>]| {
        a[1](u[0].view(), v[if m.is_some() { BETWEEN } else { IMAGE }].view_mut())?;
        m.iter().try_for_each(|m| product(m[1], v, BETWEEN, IMAGE))
    };
    let reciprocal = |length: f64| if length > 0.0 { length.recip() } else { 0.0 };
    let is_tall = u[0].shape()[1] > v[X].shape()[1];
    let aim = aim(cycle.slack.filter(|_| is_tall), rtol, epsilon);

    back(u, v)?;
    let unit = cycle.each(|i| cycle.rows[i].scale / cycle.rows[i].residual);
    let squares =
        cycle.pass(v, &[Step(V, &[Term(IMAGE, &unit)]), Step(CORRECTION, &[])], &[[V, V]])?;
    let mut states: Each<State> = squares.iter().map(|_| State::default()).collect();
    cycle.visit(|i, row| {
        let (alpha, beta) = (squares[i].re.sqrt(), row.residual / row.scale);
        states[i] = State { alpha, beta, diagonal: alpha, rest: beta, ..State::default() };
        // This is the recomputed gradient of what the last cycle left.
        let is_stuck = row
            .gradient
            .replace(alpha * row.residual)
            .is_some_and(|last| alpha * row.residual > 0.5 * last);
        let enough = if is_stuck && row.iterations < limit {
            // The residual itself is known only to the rounding of `b`.
            rtol.min(epsilon.sqrt()).max(aim).max(epsilon * row.size / row.residual)
        } else {
            aim
        };
        row.verdict = match alpha {
            _ if !alpha.is_finite() => Some(Status::NotFinite),
            _ if alpha <= enough * row.norm && (alpha > 0.0 || row.norm > 0.0) => Some(Status::Ok),
            _ => (is_stuck || row.iterations >= limit).then_some(Status::NotConverged),
        };
        row.is_active = row.verdict.is_none();
    });
    if squares.iter().any(|square| square.re < f64::from(f32::MIN_POSITIVE)) {
        // A square that has underflowed says nothing.
        let lengths = tercet_linalg::fused::lengths(cycle.bench.call, v[V].view())?;
        cycle.visit(|i, row| {
            if squares[i].re == 0.0 {
                (row.verdict, row.is_active) =
                    (Some(if lengths[i] == 0.0 { Status::Ok } else { Status::Breakdown }), false);
            }
        });
    }
    let scales = cycle.each(|i| cycle.rows[i].unit);
    cycle.pass(v, &[Step(W, &[Term(V, &cycle.each(|i| 1.0 / states[i].alpha))])], &[])?;

    while cycle.next()? {
        m.iter().try_for_each(|m| product(m[0], v, V, BETWEEN))?;
        a[0](v[if m.is_some() { BETWEEN } else { V }].view(), u[1].view_mut())?;
        let (new, old) = (
            cycle.each(|i| 1.0 / states[i].alpha),
            cycle.each(|i| -states[i].alpha / states[i].beta),
        );
        let squares = cycle.pass(u, &[Step(0, &[Term(1, &new), Term(0, &old)])], &[[0, 0]])?;
        cycle.visit(|i, row| {
            states[i].beta = squares[i].re.sqrt();
            row.norm = row.norm.max(states[i].alpha.hypot(states[i].beta));
        });
        back(u, v)?;
        let (new, old) = (
            cycle.each(|i| reciprocal(states[i].beta)),
            cycle.each(|i| -states[i].beta / states[i].alpha),
        );
        let squares = cycle.pass(v, &[Step(V, &[Term(IMAGE, &new), Term(V, &old)])], &[[V, V]])?;
        cycle.visit(|i, row| {
            let (state, alpha) = (&mut states[i], squares[i].re.sqrt());
            let rho = state.diagonal.hypot(state.beta);
            let (cosine, sine) = (state.diagonal / rho, state.beta / rho);
            (state.step, state.turn) = (cosine * state.rest / rho, -sine * alpha / rho);
            (state.alpha, state.diagonal, state.rest) = (alpha, -cosine * alpha, sine * state.rest);
            row.check(rho + alpha, 0.0);
        });
        let (step, turn, new) = (
            cycle.each(|i| states[i].step),
            cycle.each(|i| states[i].turn),
            cycle.each(|i| reciprocal(states[i].alpha)),
        );
        let steps = [
            Step(CORRECTION, &[Term(CORRECTION, ONE), Term(W, &step)]),
            Step(W, &[Term(V, &new), Term(W, &turn)]),
        ];
        cycle.pass(v, &steps, &[])?;
        cycle.visit(|i, row| {
            row.estimate(states[i].rest, epsilon);
            row.is_active &= states[i].diagonal.abs() > aim.max(epsilon) * row.norm;
        });
    }
    if scales.iter().all(|&scale| scale == Complex64::ZERO) {
        return Ok(());
    }
    m.iter().try_for_each(|m| product(m[0], v, CORRECTION, BETWEEN))?;
    cycle
        .pass(
            v,
            &[Step(
                X,
                &[Term(X, ONE), Term(if m.is_some() { BETWEEN } else { CORRECTION }, &scales)],
            )],
            &[],
        )
        .map(drop)
}
