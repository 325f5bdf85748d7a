//! MINRES (Paige and Saunders, SIAM J. Numer. Anal. 12, 617).
//!
//! Lanczos makes vectors `uₖ` with lengths `βₖ = √⟨uₖ, Muₖ⟩`, and plane rotations reduce its tridiagonal
//! matrix. The residual is carried along too, since under a preconditioner the rotations give another norm.

use tercet_core::{Real, Result, ViewMut};
use tercet_linalg::fused::{Each, ONE, Step, Term};

use super::cycle::{Cycle, product};

const X: usize = 0;
const R: usize = 1;
/// `Az`, where `z = Mu`.
const IMAGE: usize = 2;

/// The scalars of one row.
#[derive(Clone, Copy)]
struct State {
    /// `βₖ₋₁` and `βₖ`.
    betas: [f64; 2],
    cosine: f64,
    sine: f64,
    /// What the last rotation has made of the next column, on the two diagonals above the main one.
    near: f64,
    far: f64,
    /// The residual in the preconditioner's norm.
    rest: f64,
    /// The coefficients of `z` and of the last two directions in the new one, and its length in the solution.
    direction: [f64; 3],
    length: f64,
}

impl State {
    /// Returns the new diagonal entry.
    fn rotate(&mut self, alpha: f64, beta: f64) -> f64 {
        let (above, bar) = (
            self.cosine * self.near + self.sine * alpha,
            self.sine * self.near - self.cosine * alpha,
        );
        let gamma = bar.hypot(beta);
        self.direction = [1.0 / self.betas[1], -above, -self.far].map(|term| term / gamma);
        (self.far, self.near) = (self.sine * beta, -self.cosine * beta);
        (self.cosine, self.sine, self.betas) = (bar / gamma, beta / gamma, [self.betas[1], beta]);
        (self.length, self.rest) = (self.cosine * self.rest, self.sine * self.rest);
        gamma
    }
}

pub(super) fn run<F: Real>(
    cycle: &mut Cycle<'_, F>,
    mut x: ViewMut<'_, F>,
    mut r: ViewMut<'_, F>,
) -> Result<()> {
    let (lease, epsilon, m) =
        (|| cycle.bench.lease(r.shape()), cycle.epsilon, cycle.m.map(|m| m[0]));
    let mut held = [lease()?, lease()?, lease()?, lease()?, lease()?, lease()?, lease()?];
    let [a, b, c, d, e, f, g] = held.each_mut().map(|lease| lease.view_mut());
    let v = &mut [x.view_mut(), r.view_mut(), a, b, c, d, e, f, g];
    // In each pair the present vector comes first.
    let (mut us, mut directions) = ([3, 4], [5, 6]);
    let mut zs = if m.is_some() { [7, 8] } else { us };
    cycle.pass(v, &[Step(us[0], &[Term(R, ONE)])], &[])?;
    m.iter().try_for_each(|&m| product(m, v, us[0], zs[0]))?;
    let squares = cycle.pass(v, &[], &[[us[0], zs[0]]])?;
    cycle.visit(|i, row| row.check(squares[i].re, 0.0));
    let start = |beta: f64| State {
        betas: [f64::INFINITY, beta],
        cosine: -1.0,
        sine: 0.0,
        near: 0.0,
        far: 0.0,
        rest: beta,
        direction: [0.0; 3],
        length: 0.0,
    };
    let mut states: Each<State> = squares.iter().map(|square| start(square.re.sqrt())).collect();
    let mut sizes: Each<f64> = states.iter().map(|_| 0.0).collect();
    while cycle.next()? {
        product(cycle.a[0], v, zs[0], IMAGE)?;
        let (unit, back) = (
            cycle.each(|i| 1.0 / states[i].betas[1]),
            cycle.each(|i| -states[i].betas[1] / states[i].betas[0]),
        );
        let dots = cycle.pass(
            v,
            &[Step(us[1], &[Term(IMAGE, &unit), Term(us[1], &back)])],
            &[[zs[0], us[1]]],
        )?;
        let alpha = cycle.each(|i| dots[i].re * unit[i]);
        let along = cycle.each(|i| -alpha[i] * unit[i]);
        let mut squares = cycle.pass(
            v,
            &[Step(us[1], &[Term(us[1], ONE), Term(us[0], &along)])],
            &[[us[1], us[1]]],
        )?;
        if let Some(m) = m {
            product(m, v, us[1], zs[1])?;
            squares = cycle.pass(v, &[], &[[us[1], zs[1]]])?;
        }
        let mut gammas: Each<f64> = sizes.clone();
        cycle.visit(|i, row| {
            row.check(squares[i].re, -f64::MIN_POSITIVE);
            gammas[i] = states[i].rotate(alpha[i].re, squares[i].re.sqrt());
            sizes[i] = sizes[i].max(alpha[i].re.abs()).max(states[i].betas[1]);
            row.check(gammas[i], epsilon * sizes[i]);
        });
        let [new, last, older] = [0, 1, 2].map(|term| cycle.each(|i| states[i].direction[term]));
        let (step, shrunk) = (
            cycle.each(|i| states[i].length * cycle.rows[i].unit),
            cycle.each(|i| states[i].sine.powi(2)),
        );
        let turned = cycle.each(|i| -states[i].length / gammas[i]);
        let steps = [
            Step(
                directions[1],
                &[Term(zs[0], &new), Term(directions[0], &last), Term(directions[1], &older)],
            ),
            Step(X, &[Term(X, ONE), Term(directions[1], &step)]),
            Step(R, &[Term(R, &shrunk), Term(us[1], &turned)]),
        ];
        let extra = usize::from(m.is_some());
        let squares = cycle.pass(v, &steps[..2 + extra], &[[R, R]][..extra])?;
        cycle.visit(|i, row| {
            row.estimate(
                squares.get(i).map_or(states[i].rest.abs(), |square| square.re.sqrt()),
                epsilon,
            )
        });
        [&mut us, &mut zs, &mut directions].into_iter().for_each(|pair| pair.reverse());
    }
    Ok(())
}
