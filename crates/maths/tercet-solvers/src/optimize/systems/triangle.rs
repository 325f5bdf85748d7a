//! A linear least-squares problem, reduced to a triangle as its rows come in.

use tercet_program::{Condition, Expr, Precision};

use crate::solver::any;

/// A pivot is lost in rounding below this many ε of its column's norm.
const LOST_PIVOT: f64 = 64.0;

/// The least square of a pivot. A reflection from smaller entries would lose its digits to underflow.
pub fn least_square(precision: Precision) -> f64 {
    65536.0 * precision.tiny()
}

pub fn square(values: &[Expr]) -> Expr {
    values.iter().map(|&value| value.times(value)).sum()
}

/// `|R·p + q|` is least where `|J·p + r|` is, for the rows `[J | r]` that it has taken in.
#[derive(Clone)]
pub struct Triangle {
    /// Each row of `R`, with 0 before the diagonal, and then its entry of `q`.
    rows: Vec<Vec<Expr>>,
    precision: Precision,
}

impl Triangle {
    /// With these pivots, which are not negative, and nothing else.
    pub fn diagonal(pivots: &[Expr], precision: Precision) -> Self {
        let n = pivots.len();
        let row = |i: usize| (0..=n).map(|j| if i == j { pivots[i] } else { 0.0.into() }).collect();
        Self { rows: (0..n).map(row).collect(), precision }
    }

    pub fn empty(n: usize, precision: Precision) -> Self {
        Self::diagonal(&vec![0.0.into(); n], precision)
    }

    pub fn numbers(&self) -> Vec<Expr> {
        self.rows.iter().enumerate().flat_map(|(i, row)| &row[i..]).copied().collect()
    }

    pub fn read(n: usize, precision: Precision, numbers: &mut impl Iterator<Item = Expr>) -> Self {
        let mut triangle = Self::empty(n, precision);
        for (i, row) in triangle.rows.iter_mut().enumerate() {
            row[i..].iter_mut().zip(&mut *numbers).for_each(|(entry, number)| *entry = number);
        }
        triangle
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    /// Takes in more rows, by one Householder reflection for each column. The normal equations would square the condition number.
    #[must_use]
    pub fn with_rows(mut self, mut added: Vec<Vec<Expr>>) -> Self {
        for (k, own) in self.rows.iter_mut().enumerate() {
            let column: Vec<_> = added.iter().map(|row| row[k]).collect();
            let below = square(&column);
            if below.is_zero() {
                continue;
            }
            let whole = own[k].times(own[k]) + below;
            let is_negligible = whole.lt(least_square(self.precision));
            let norm = is_negligible.select(0.0, whole.sqrt());
            let head = own[k] + norm;
            let inverse = is_negligible.select(0.0, (norm * head).recip());
            own[k] = norm;
            for j in k + 1..own.len() {
                let product = |sum: Expr, row: &Vec<Expr>| sum + row[k].times(row[j]);
                let share = added.iter().fold(head.times(own[j]), product).times(inverse);
                own[j] = share.times(head) - own[j];
                added.iter_mut().for_each(|row| row[j] = row[j] - share.times(row[k]));
            }
        }
        self
    }

    /// The same with a row `pivots[j]·eⱼ` for each unknown.
    #[must_use]
    pub fn damped(&self, pivots: &[Expr]) -> Self {
        self.clone().with_rows(Self::diagonal(pivots, self.precision).rows)
    }

    /// The problem in which the unknowns that are held stay at 0.
    #[must_use]
    pub fn holding(&self, is_held: &[Condition]) -> Self {
        let free: Vec<_> = is_held.iter().map(|&is_held| Expr::from(!is_held)).collect();
        let pivots: Vec<_> = is_held.iter().map(|&is_held| is_held.into()).collect();
        Self::diagonal(&pivots, self.precision).with_rows(self.scaled(&free).rows)
    }

    /// With each column of `R` multiplied by a factor.
    #[must_use]
    pub fn scaled(&self, factors: &[Expr]) -> Self {
        let mut scaled = self.clone();
        for row in &mut scaled.rows {
            row.iter_mut().zip(factors).for_each(|(entry, &factor)| *entry = entry.times(factor));
        }
        scaled
    }

    fn column(&self, j: usize) -> Vec<Expr> {
        self.rows.iter().map(|row| row[j]).collect()
    }

    /// The norm of each column of the Jacobian.
    pub fn norms(&self) -> Vec<Expr> {
        (0..self.len()).map(|j| square(&self.column(j)).sqrt()).collect()
    }

    /// `|q|²`, which is what a whole Gauss–Newton step would take off the sum of squares.
    pub fn promise(&self) -> Expr {
        square(&self.column(self.len()))
    }

    /// `Jᵀr`.
    pub fn gradient(&self) -> Vec<Expr> {
        let n = self.len();
        (0..n).map(|j| self.rows.iter().map(|row| row[j].times(row[n])).sum()).collect()
    }

    pub fn is_singular(&self) -> Condition {
        let least = (LOST_PIVOT * self.precision.epsilon()).powi(2);
        any((0..self.len()).map(|j| self.rows[j][j].powi(2).le(least * square(&self.column(j)))))
    }

    /// `R⁻¹·side`.
    fn solve(&self, mut side: Vec<Expr>) -> Vec<Expr> {
        for (i, row) in self.rows.iter().enumerate().rev() {
            let rest = (i + 1..side.len()).fold(side[i], |rest, j| rest - row[j].times(side[j]));
            side[i] = rest.times(row[i].recip());
        }
        side
    }

    /// `R⁻ᵀ·side`.
    pub fn solve_transposed(&self, mut side: Vec<Expr>) -> Vec<Expr> {
        for i in 0..side.len() {
            let rest = (0..i).fold(side[i], |rest, j| rest - self.rows[j][i].times(side[j]));
            side[i] = rest.times(self.rows[i][i].recip());
        }
        side
    }

    /// The `p` that solves the problem.
    pub fn step(&self) -> Vec<Expr> {
        self.solve(self.column(self.len())).into_iter().map(|p| -p).collect()
    }

    /// What a step takes off the sum of squares, if the residuals are linear.
    pub fn reduction(&self, step: &[Expr]) -> Expr {
        let of_row = |row: &Vec<Expr>| {
            let change: Expr = row.iter().zip(step).map(|(entry, &p)| entry.times(p)).sum();
            -change * (2.0 * row[self.len()] + change)
        };
        self.rows.iter().map(of_row).sum()
    }

    /// `(JᵀJ)⁻¹`, by rows.
    pub fn inverse_normal_matrix(&self) -> Vec<Vec<Expr>> {
        let n = self.len();
        let unit = |i: usize| (0..n).map(|j| Expr::from(f64::from(i == j))).collect();
        let rows: Vec<_> = (0..n).map(|i| self.solve_transposed(unit(i))).collect();
        let entry =
            |i: usize, j: usize| rows[i].iter().zip(&rows[j]).map(|(a, &b)| a.times(b)).sum();
        (0..n).map(|i| (0..n).map(|j| entry(i.min(j), i.max(j))).collect()).collect()
    }
}
