//! The step within a trust region and any bounds (Moré, The Levenberg–Marquardt algorithm, 1978).
//!
//! The unknowns are scaled so that the region is a ball.

use tercet_program::{Condition, Expr, Precision, repeat};

use super::triangle::{Triangle, square};
use crate::solver::either;

/// A step may pass the radius by this factor, and the damping aims this far within it.
const SLACK: f64 = 1.1;

const MAX_DAMPINGS: u32 = 12;

/// A second set of held unknowns must leave this share of what the first one promises.
const WORTH_HOLDING: f64 = 1e-2;

/// A step, and whether it is Gauss and Newton's own.
pub struct Stride {
    pub step: Vec<Expr>,
    pub is_whole: Condition,
}

/// Hebden's iteration on the damping `λ`, which rises to its root from below.
pub fn within(triangle: &Triangle, radius: Expr, precision: Precision) -> Stride {
    let is_singular = triangle.is_singular();
    let whole = triangle.step();
    let fits = |step: &[Expr]| square(step).le((SLACK * radius).powi(2));
    let is_whole = !is_singular & fits(&whole);
    let most = square(&triangle.gradient()).sqrt() / radius;
    let raised = |damping: Expr, damped: &Triangle, step: &[Expr]| {
        let ratio = square(step) / square(&damped.solve_transposed(step.to_vec()));
        (damping + (square(step).sqrt() * SLACK / radius - 1.0) * ratio).lesser(most)
    };
    let damping = is_singular.select(precision.epsilon(), raised(0.0.into(), triangle, &whole));
    let first = [&[(!is_whole).into(), damping], &whole[..]].concat();
    let (last, _) = repeat(&first, Some(MAX_DAMPINGS), |state| {
        let damped = triangle.damped(&vec![state[1].sqrt(); whole.len()]);
        let step = damped.step();
        let head = [(!fits(&step)).into(), raised(state[1], &damped, &step)];
        (Condition::assume(state[0]), [&head[..], &step].concat())
    });
    let shortening = (SLACK * radius / square(&last[2..]).sqrt()).lesser(1.0);
    let damped: Vec<_> = last[2..].iter().map(|&p| p * shortening).collect();
    Stride { step: either(is_whole, &whole, &damped), is_whole }
}

/// The lower and the upper bound of each unknown.
pub struct Limits<'a> {
    pub lower: &'a [Expr],
    pub upper: &'a [Expr],
}

impl Limits<'_> {
    pub fn is_fixed(&self, j: usize) -> Condition {
        self.lower[j].eq(self.upper[j])
    }

    pub fn clamp(&self, j: usize, x: Expr) -> Expr {
        x.max(self.lower[j]).min(self.upper[j])
    }

    /// Whether each unknown lies on a bound that a move in this direction would pass.
    fn block(&self, x: &[Expr], direction: &[Expr]) -> Vec<Condition> {
        let is_blocked = |j: usize| {
            (x[j].le(self.lower[j]) & direction[j].le(0.0))
                | (x[j].ge(self.upper[j]) & direction[j].ge(0.0))
        };
        (0..x.len()).map(is_blocked).collect()
    }

    /// The problem in the unknowns that are free to go downhill, and the one to take a step in. That also holds those
    /// that the whole step would carry outwards.
    pub fn free(&self, triangle: &Triangle, x: &[Expr], precision: Precision) -> [Triangle; 2] {
        let downhill: Vec<_> = triangle.gradient().into_iter().map(|slope| -slope).collect();
        let is_held = self.block(x, &downhill);
        let free = triangle.holding(&is_held);
        let also_held =
            self.block(x, &free.step()).into_iter().zip(is_held).map(|(also, first)| also | first);
        let narrower = free.holding(&also_held.collect::<Vec<_>>());
        let is_worth_it = narrower.promise().ge(WORTH_HOLDING * free.promise());
        let chosen = either(is_worth_it, &narrower.numbers(), &free.numbers());
        [free, Triangle::read(x.len(), precision, &mut chosen.into_iter())]
    }
}
