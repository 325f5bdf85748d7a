//! One attempt at a step, and how an explicit method makes it.

use tercet_program::Expr;

use super::system::{Iteration, System};
use super::tableau::Tableau;

/// An implicit step damps a disturbance that is older than this many of the fastest time scale.
const STIFF_MEMORY: f64 = 10.0;

/// The equations, and where a step goes.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub system: &'a System<'a>,
    pub given: &'a [Expr],
    pub y: &'a [Expr],
    pub t: Expr,
    /// Negative on the way back.
    pub h: Expr,
    /// The times at which the two ends are evaluated.
    pub ends: [Expr; 2],
    /// What rounding has left out of `y`, where that is kept.
    pub lost: &'a [Expr],
    /// Whether the states between the ends are needed.
    pub interpolates: bool,
}

pub struct Attempt {
    pub y: Vec<Expr>,
    /// The derivative at the new state, if the method comes by it.
    pub slope: Vec<Expr>,
    /// The derivative at the old state.
    pub first_slope: Vec<Expr>,
    /// The fastest rate that an implicit step has damped. It is 0 for an explicit one.
    pub stiffness: Expr,
    /// For an implicit step, the rate `Jᵢᵢ` at which each component drives itself. It is infinite
    /// where a negative pivot shows a growing mode, which the step damps instead.
    pub gains: Vec<Expr>,
    pub lost: Vec<Expr>,
    /// The estimated error of each component, and any second estimate: of a lower order, or of the interpolant.
    pub errors: Vec<Vec<Expr>>,
    /// The terms by which the interpolant departs from the chord, if it is needed.
    pub bulges: Vec<Vec<Expr>>,
    /// The matrix of an implicit step.
    pub iteration: Option<Iteration>,
}

impl Attempt {
    /// How far each component moves if the algebraic equations are off by these sizes.
    pub fn constraint_response(&self, sizes: &[Expr]) -> Vec<Expr> {
        match &self.iteration {
            Some(iteration) => iteration.response(sizes),
            None => vec![0.0.into(); sizes.len()],
        }
    }
}

/// `start + Σ weights[j]·stages[j][i]`.
pub fn combine(start: Expr, weights: &[f64], stages: &[Vec<Expr>], i: usize) -> Expr {
    weights
        .iter()
        .zip(stages)
        .fold(start, |sum, (&weight, stage)| sum + stage[i].times(weight.into()))
}

impl Step<'_> {
    fn time(&self, share: f64) -> Expr {
        match share {
            0.0 => self.ends[0],
            1.0 => self.ends[1],
            _ => self.t + share * self.h,
        }
    }

    /// The time and the state at its start.
    pub fn origin(&self) -> Vec<Expr> {
        [&[self.ends[0]], self.y].concat()
    }

    pub fn slope(&self, share: f64, y: &[Expr]) -> Vec<Expr> {
        self.system.function.call(&[&[self.time(share)], y].concat(), self.given)
    }

    /// The larger of a component's sizes at the two ends.
    pub fn size(&self, i: usize, attempt: &Attempt) -> Expr {
        self.y[i].abs().greater(attempt.y[i].abs())
    }

    /// The time for which an error in the derivative acts on the new state.
    pub fn memory(&self, attempt: &Attempt) -> Expr {
        (STIFF_MEMORY / attempt.stiffness).lesser(self.h.abs())
    }

    /// The new state, and what its rounding leaves out. The next step adds that back, as in Kahan's sum.
    pub fn advance(&self, changes: impl Iterator<Item = Expr>) -> (Vec<Expr>, Vec<Expr>) {
        if self.lost.is_empty() {
            return (
                self.y.iter().zip(changes).map(|(&y, change)| y + change).collect(),
                Vec::new(),
            );
        }
        let add = |((&y, &lost), change): ((&Expr, &Expr), Expr)| {
            let whole = (change + lost).hold();
            let sum = (y + whole).hold();
            (sum, whole - (sum - y).hold())
        };
        self.y.iter().zip(self.lost).zip(changes).map(add).unzip()
    }

    /// `h·Σ weights[j]·stages[j]`.
    fn change(&self, weights: &[f64], stages: &[Vec<Expr>]) -> Vec<Expr> {
        (0..self.y.len()).map(|i| self.h * combine(0.0.into(), weights, stages, i)).collect()
    }

    pub fn explicit(&self, tableau: &Tableau, first_slope: Vec<Expr>) -> Attempt {
        let (mut stages, mut y, mut lost) = (vec![first_slope], Vec::new(), Vec::new());
        for (row, &share) in tableau.rows.iter().zip(tableau.times) {
            (y, lost) = self.advance(self.change(row, &stages).into_iter());
            stages.push(self.slope(share, &y));
        }
        Attempt {
            y,
            slope: stages[stages.len() - 1].clone(),
            first_slope: stages[0].clone(),
            stiffness: 0.0.into(),
            gains: Vec::new(),
            lost,
            errors: tableau.errors.iter().map(|weights| self.change(weights, &stages)).collect(),
            bulges: if self.interpolates { self.bulges(tableau, stages) } else { Vec::new() },
            iteration: None,
        }
    }

    /// The first two make Hermite's cubic.
    fn bulges(&self, tableau: &Tableau, mut stages: Vec<Vec<Expr>>) -> Vec<Vec<Expr>> {
        let chord = self.change(tableau.rows[tableau.rows.len() - 1], &stages);
        let excess = |slope: &[Expr]| -> Vec<Expr> {
            slope.iter().zip(&chord).map(|(&slope, &chord)| self.h * slope - chord).collect()
        };
        let [first, last] = [&stages[0], &stages[stages.len() - 1]].map(|slope| excess(slope));
        let cubic = first.iter().zip(last).map(|(&first, last)| -(first + last)).collect();
        for (share, row) in tableau.extra_stages {
            let y: Vec<_> = self
                .y
                .iter()
                .zip(self.change(row, &stages))
                .map(|(&y, change)| y + change)
                .collect();
            stages.push(self.slope(*share, &y));
        }
        let higher = tableau.bulges.iter().map(|weights| self.change(weights, &stages));
        [first, cubic].into_iter().chain(higher).collect()
    }
}
