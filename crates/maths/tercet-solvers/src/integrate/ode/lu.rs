//! The LU factorisation of a small matrix, written out. Entries that are the constant 0 cost nothing, so a banded
//! system stays cheap.

use tercet_program::{Condition, Expr};

/// A row becomes the pivot's only if its scaled entry is this many times larger, so that most steps exchange none.
const THRESHOLD: f64 = 16.0;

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
    /// It pivots if it is given the scale of each row. A row with a negative scale moves only for a pivot of 0.
    pub fn new(mut matrix: Vec<Vec<Expr>>, mut scales: Option<Vec<Expr>>) -> Self {
        let mut exchanges = Vec::new();
        for k in 0..matrix.len() {
            let own = scales.as_mut().map(|scales| Self::pivot(&mut matrix, scales, k));
            exchanges.push(own.unwrap_or_default());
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

    fn pivot(matrix: &mut [Vec<Expr>], scales: &mut [Expr], k: usize) -> Vec<Exchange> {
        let mut exchanges = Vec::new();
        for row in k + 1..matrix.len() {
            let [pivot, rival] = [k, row].map(|i| matrix[i][k].abs());
            if rival.is_zero() {
                continue;
            }
            let is_small = (THRESHOLD * pivot * scales[row]).lt(rival * scales[k])
                & rival.gt(0.0)
                & scales[row].ge(0.0);
            let exchange = Exchange { row, holds: pivot.eq(0.0) | is_small };
            for j in k..matrix.len() {
                [matrix[k][j], matrix[row][j]] = exchange.apply(matrix[k][j], matrix[row][j]);
            }
            [scales[k], scales[row]] =
                exchange.holds.choose([scales[row], scales[k]], [scales[k], scales[row]]);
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
