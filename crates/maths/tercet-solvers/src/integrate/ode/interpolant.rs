//! The states within a step.
//!
//! At the share θ of a step, every method's interpolant is `y₀ + θ·(c₁ + (1 − θ)·(c₂ + θ·(c₃ + (1 − θ)·(c₄ + …))))`.

use std::ops::{Add, Mul};

use tercet_program::{Enclosure, Expr};

use super::stepper::{Attempt, Step};

/// The largest second derivative of the factor of each term from `c₂` on.
const BENDS: [f64; 6] = [2.0, 4.0, 2.0, 2.0, 0.4, 0.4];

/// The polynomial of the terms `y₀, c₁, c₂, …`. `shares` are θ and 1 − θ.
pub fn evaluate<V: Copy + Add<Output = V> + Mul<Output = V>>(
    terms: usize,
    term: impl Fn(usize) -> V,
    shares: [V; 2],
) -> V {
    (0..terms - 1).rev().fold(term(terms - 1), |inner, k| term(k) + shares[k % 2] * inner)
}

pub struct Interpolant {
    pub t: Expr,
    pub end: Expr,
    pub h: Expr,
    /// Each has a number for every component.
    pub terms: Vec<Vec<Expr>>,
    last: Vec<Expr>,
}

impl Interpolant {
    pub fn new(step: &Step<'_>, attempt: &Attempt, end: Expr) -> Self {
        let chord = attempt.y.iter().zip(step.y).map(|(&new, &old)| new - old).collect();
        let terms = [step.y.to_vec(), chord].into_iter().chain(attempt.bulges.iter().cloned());
        Self { t: step.t, end, h: step.h, terms: terms.collect(), last: attempt.y.clone() }
    }

    /// The time and then the state at a share of the step. The end is met exactly.
    pub fn point(&self, share: Expr) -> Vec<Expr> {
        let is_end = share.ge(1.0);
        let component = |(i, &last): (usize, &Expr)| {
            is_end.select(
                last,
                evaluate(self.terms.len(), |k| self.terms[k][i], [share, 1.0 - share]),
            )
        };
        let time = is_end.select(self.end, self.t + share.times(self.h));
        [time].into_iter().chain(self.last.iter().enumerate().map(component)).collect()
    }

    /// The derivative of the state there.
    pub fn slope(&self, share: Expr) -> Vec<Expr> {
        let component = |i: usize| {
            let mut value = self.terms[self.terms.len() - 1][i];
            let mut slope = Expr::from(0.0);
            for (k, term) in self.terms.iter().enumerate().rev().skip(1) {
                let (factor, sign) = if k % 2 == 0 { (share, 1.0) } else { (1.0 - share, -1.0) };
                slope = sign * value + factor.times(slope);
                value = term[i] + factor * value;
            }
            slope / self.h
        };
        (0..self.last.len()).map(component).collect()
    }

    /// Bounds on the time and the state between two points, which lie the share `length` apart.
    pub fn enclose(&self, [first, last]: [&[Expr]; 2], length: Expr) -> Vec<Enclosure> {
        let component = |i: usize| {
            let bend: Expr =
                self.terms[2..].iter().zip(BENDS).map(|(term, bend)| bend * term[i].abs()).sum();
            Enclosure::curve([first[1 + i], last[1 + i]], bend * (length * length))
        };
        [Enclosure::line([first[0], last[0]])]
            .into_iter()
            .chain((0..first.len() - 1).map(component))
            .collect()
    }
}
