//! The LU factorisation of a small matrix, written out. Entries that are the constant 0 cost nothing, so a banded
//! system stays cheap.
//!
//! A differential equation gives its row to a pivot only if that makes the product of the two diagonal entries much
//! larger, which does not depend on any unit. An algebraic column first takes the best of the algebraic rows.
//! The state's sizes must not choose the pivots: the row of a component that is still near 0 would win with a tiny entry.

use tercet_program::{Condition, Expr};

use super::mass::Mass;

/// How many times larger that product must become, so that most steps exchange no rows.
const THRESHOLD: f64 = 16.0;

/// Larger systems exchange rows only if they have algebraic equations, since that triples the program. A small pivot
/// then spoils the error estimate too, and the shorter step that follows brings the matrix nearer to the identity.
const MAX_PIVOTED: usize = 32;

/// The share of entry `k` in what remains of an algebraic row's dependence on the algebraic components.
fn share(row: &[Expr], mass: &Mass, k: usize) -> Expr {
    let part = |j: usize| row[j].times(mass.algebraic_weight(j).into());
    let parts = (k..row.len()).map(part).filter(|part| !part.is_zero());
    if row[k].is_zero() { row[k] } else { row[k].abs() / parts.map(Expr::abs).sum::<Expr>() }
}

/// Where it holds, the pivot's row and a later one change places. One changes its sign, which keeps the determinant.
struct Exchange {
    row: usize,
    holds: Condition,
}

impl Exchange {
    fn apply(&self, upper: Expr, lower: Expr) -> [Expr; 2] {
        if upper.is_zero() && lower.is_zero() {
            return [upper; 2];
        }
        [self.holds.select(lower, upper), self.holds.select(-upper, lower)]
    }
}

pub struct Lu {
    /// With the inverse of each pivot on the diagonal.
    factors: Vec<Vec<Expr>>,
    /// Those before the elimination of each column.
    exchanges: Vec<Vec<Exchange>>,
}

impl Lu {
    /// `mass` is the mass matrix, if that is singular.
    pub fn new(mut matrix: Vec<Vec<Expr>>, mass: Option<&Mass>) -> Self {
        let pivots = matrix.len() <= MAX_PIVOTED || mass.is_some();
        let mut exchanges = Vec::new();
        for k in 0..matrix.len() {
            exchanges.push(if pivots { Self::pivot(&mut matrix, mass, k) } else { Vec::new() });
            matrix[k][k] = matrix[k][k].recip();
            let (upper, lower) = matrix.split_at_mut(k + 1);
            for row in lower.iter_mut().filter(|row| !row[k].is_zero()) {
                let factor = row[k] * upper[k][k];
                row[k] = factor;
                (k + 1..row.len()).for_each(|j| row[j] -= factor.times(upper[k][j]));
            }
        }
        Self { factors: matrix, exchanges }
    }

    fn pivot(matrix: &mut [Vec<Expr>], mass: Option<&Mass>, k: usize) -> Vec<Exchange> {
        let is_algebraic = |i: usize| mass.is_some_and(|mass| mass.is_algebraic(i));
        let (algebraic, differential): (Vec<_>, Vec<_>) =
            (k + 1..matrix.len()).partition(|&row| is_algebraic(row));
        let rivals = algebraic.into_iter().filter(|_| is_algebraic(k)).chain(differential);
        let mut exchanges = Vec::new();
        for row in rivals {
            let (own, rival) = (&matrix[k], &matrix[row]);
            let holds = match mass.filter(|_| is_algebraic(row)) {
                _ if rival[k].is_zero() => continue,
                Some(mass) => share(own, mass, k).lt(share(rival, mass, k)),
                None if own[row].is_zero() => continue,
                None => {
                    (THRESHOLD * own[k].times(rival[row]).abs()).lt((rival[k] * own[row]).abs())
                }
            };
            let exchange = Exchange { row, holds };
            for j in k..matrix.len() {
                [matrix[k][j], matrix[row][j]] = exchange.apply(matrix[k][j], matrix[row][j]);
            }
            exchanges.push(exchange);
        }
        exchanges
    }

    pub fn solve(&self, mut x: Vec<Expr>) -> Vec<Expr> {
        let n = x.len();
        for (k, exchanges) in self.exchanges.iter().enumerate() {
            for exchange in exchanges {
                [x[k], x[exchange.row]] = exchange.apply(x[k], x[exchange.row]);
            }
            for i in k + 1..n {
                x[i] = x[i] - self.factors[i][k].times(x[k]);
            }
        }
        for i in (0..n).rev() {
            let rest = (i + 1..n).fold(x[i], |rest, j| rest - self.factors[i][j].times(x[j]));
            x[i] = rest.times(self.factors[i][i]);
        }
        x
    }

    fn inverse_pivots(&self) -> impl Iterator<Item = Expr> {
        self.factors.iter().enumerate().map(|(k, row)| row[k])
    }

    pub fn is_singular(&self) -> Condition {
        self.inverse_pivots()
            .fold(false.into(), |any: Condition, inverse| any | !inverse.is_finite())
    }

    /// Whether each pivot is negative. After an exchange only the determinant has a sign of its own, which then stands for all.
    pub fn negative_pivots(&self) -> Vec<Condition> {
        let has_exchanged = self
            .exchanges
            .iter()
            .flatten()
            .fold(false.into(), |any: Condition, own| any | own.holds);
        let is_negative: Vec<_> = self.inverse_pivots().map(|inverse| inverse.lt(0.0)).collect();
        let is_odd = is_negative
            .iter()
            .fold(false.into(), |odd: Condition, &one| (odd & !one) | (!odd & one));
        is_negative
            .into_iter()
            .map(|own| (has_exchanged & is_odd) | (!has_exchanged & own))
            .collect()
    }
}
