//! One attempt at a step, by an explicit method or by RODAS.

use tercet_program::{Expr, Linearised, Precision};

use super::tableau::{RODAS, RODAS_GAMMA, Tableau};
use crate::solver::Callee;

/// An implicit step damps a disturbance that is older than this many of the fastest time scale.
const STIFF_MEMORY: f64 = 10.0;

/// The function, and where a step goes.
pub struct Step<'a> {
    pub function: Callee<'a>,
    pub given: &'a [Expr],
    pub y: &'a [Expr],
    pub t: Expr,
    /// Negative on the way back.
    pub h: Expr,
    /// The times at which the two ends are evaluated.
    pub ends: [Expr; 2],
    /// What rounding has left out of `y`, where that is kept.
    pub lost: &'a [Expr],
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
    /// The estimated error of each component, and any second estimate of a lower order.
    pub errors: Vec<Vec<Expr>>,
}

/// `start + Σ weights[j]·stages[j][i]`.
fn combine(start: Expr, weights: &[f64], stages: &[Vec<Expr>], i: usize) -> Expr {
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

    pub fn slope(&self, share: f64, y: &[Expr]) -> Vec<Expr> {
        self.function.call(&[&[self.time(share)], y].concat(), self.given)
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
    fn advance(&self, changes: impl Iterator<Item = Expr>) -> (Vec<Expr>, Vec<Expr>) {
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

    pub fn explicit(&self, tableau: &Tableau, first_slope: Vec<Expr>) -> Attempt {
        let (mut stages, mut y, mut lost) = (vec![first_slope], Vec::new(), Vec::new());
        let components = || 0..self.y.len();
        for (row, &share) in tableau.rows.iter().zip(tableau.times) {
            (y, lost) =
                self.advance(components().map(|i| self.h * combine(0.0.into(), row, &stages, i)));
            stages.push(self.slope(share, &y));
        }
        let error = |weights: &&[f64]| {
            components().map(|i| self.h * combine(0.0.into(), weights, &stages, i)).collect()
        };
        let errors = tableau.errors.iter().map(error).collect();
        let slope = stages.pop().unwrap_or_default();
        let first_slope = stages.swap_remove(0);
        Attempt { y, slope, first_slope, stiffness: 0.0.into(), gains: Vec::new(), lost, errors }
    }

    /// Each stage solves `(I − γhJ)·k = γ·(h·f + Σ cⱼkⱼ + d·h²·∂f/∂t)`.
    ///
    /// `floors` are the sizes below which a component counts as 0, for finite differences.
    pub fn rosenbrock(&self, floors: &[Expr], precision: Precision) -> Attempt {
        let (n, scaled) = (self.y.len(), RODAS_GAMMA * self.h);
        let (first_slope, mut columns) = self.linearise(floors, precision);
        // An infinite entry would freeze the state. Without it the step is explicit there, and its error shows.
        columns
            .iter_mut()
            .flatten()
            .for_each(|entry| *entry = entry.is_finite().select(*entry, 0.0));
        let entry = |i: usize, j: usize| f64::from(i == j) - scaled.times(columns[1 + j][i]);
        let factors = factorise((0..n).map(|i| (0..n).map(|j| entry(i, j)).collect()).collect());
        let mut stages = Vec::new();
        for stage in &RODAS {
            let y: Vec<_> = (0..n).map(|i| combine(self.y[i], stage.state, &stages, i)).collect();
            let slope =
                if stages.is_empty() { first_slope.clone() } else { self.slope(stage.time, &y) };
            let coupling: Vec<_> =
                stage.coupling.iter().map(|weight| RODAS_GAMMA * weight).collect();
            let drift = Expr::from(stage.drift).times(self.h);
            let side = (0..n).map(|i| {
                combine(scaled * (slope[i] + drift.times(columns[0][i])), &coupling, &stages, i)
            });
            let solved = solve(&factors, side.collect());
            stages.push(solved);
        }
        let error = stages.pop().unwrap_or_default();
        let (y, lost) = self
            .advance((0..n).map(|i| combine(error[i], RODAS[RODAS.len() - 1].state, &stages, i)));
        let stiffness = fastest_rate(&columns[1..]);
        let direction = Expr::from(1.0).copysign(self.h);
        let gain = |i: usize| {
            factors[i][i].lt(0.0).select(f64::INFINITY, direction.times(columns[1 + i][i]))
        };
        let gains = (0..n).map(gain).collect();
        Attempt { y, slope: Vec::new(), first_slope, stiffness, gains, lost, errors: vec![error] }
    }

    /// The derivative, and its own derivatives by the time and by each component.
    fn linearise(&self, floors: &[Expr], precision: Precision) -> (Vec<Expr>, Vec<Vec<Expr>>) {
        let (function, point) = (self.function, [&[self.ends[0]], self.y].concat());
        if !function.tape.calls_host() {
            let linear = Linearised::new(
                function.tape,
                &function.inputs(&point, self.given),
                function.slots,
            );
            return (
                linear.outputs(),
                (0..point.len()).map(|input| linear.derivatives(input)).collect(),
            );
        }
        let difference = |input: usize, [ahead, behind]: [Expr; 2]| {
            let [upper, lower] = [ahead, behind].map(|value| {
                let mut moved = point.clone();
                moved[input] = value;
                function.call(&moved, self.given)
            });
            upper
                .iter()
                .zip(lower)
                .map(|(&upper, lower)| (upper - lower) / (ahead - behind))
                .collect()
        };
        // Only forwards in time, since the function may jump where the step starts.
        let wait =
            precision.epsilon().sqrt() * self.t.abs().greater(self.h.abs()) + precision.tiny();
        let mut columns = vec![difference(0, [point[0] + wait.copysign(self.h), point[0]])];
        let slope = function.call(&point, self.given);
        for (index, (&y, &floor)) in self.y.iter().zip(floors).enumerate() {
            let size = y.eq(0.0).select(self.h * slope[index], y).abs().greater(floor);
            let reach = precision.epsilon().cbrt() * size + precision.tiny();
            columns.push(difference(1 + index, [y + reach, y - reach]));
        }
        (slope, columns)
    }
}

/// The largest `√|JᵢⱼJⱼᵢ|`, which does not depend on the units of the components.
fn fastest_rate(jacobian: &[Vec<Expr>]) -> Expr {
    let pairs = (0..jacobian.len()).flat_map(|i| (0..=i).map(move |j| (i, j)));
    let squares = pairs.map(|(i, j)| jacobian[i][j].times(jacobian[j][i]).abs());
    squares.filter(|square| !square.is_zero()).fold(0.0.into(), Expr::greater).sqrt()
}

/// `LU` in place, with the inverse of each pivot on the diagonal. Entries that are the constant 0
/// cost nothing, so a banded system stays cheap.
///
/// There is no pivoting. A small pivot spoils the error estimate too, and the shorter step that
/// follows brings the matrix nearer to the identity.
fn factorise(mut matrix: Vec<Vec<Expr>>) -> Vec<Vec<Expr>> {
    for k in 0..matrix.len() {
        matrix[k][k] = matrix[k][k].recip();
        let (upper, lower) = matrix.split_at_mut(k + 1);
        for row in lower.iter_mut().filter(|row| !row[k].is_zero()) {
            let factor = row[k] * upper[k][k];
            row[k] = factor;
            (k + 1..row.len()).for_each(|j| row[j] -= factor.times(upper[k][j]));
        }
    }
    matrix
}

fn solve(factors: &[Vec<Expr>], mut x: Vec<Expr>) -> Vec<Expr> {
    let n = x.len();
    for i in 0..n {
        x[i] = (0..i).fold(x[i], |rest, j| rest - factors[i][j].times(x[j]));
    }
    for i in (0..n).rev() {
        x[i] = (i + 1..n).fold(x[i], |rest, j| rest - factors[i][j].times(x[j])) * factors[i][i];
    }
    x
}
