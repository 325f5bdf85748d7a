//! A constant mass matrix, reduced by row operations.
//!
//! `M y′ = f` becomes `yᵢ′ + Σ Rᵢⱼ yⱼ′ = (P f)ᵢ` for each differential component `i`, and `0 = (P f)ⱼ` for each algebraic one `j`.

use tercet_core::{Error, Result};
use tercet_program::Expr;

use super::KERNEL;

/// A difference counts as 0 if it is below this share of its terms.
const CANCELLED: f64 = 1e-13;

pub struct Mass {
    /// `R` with the identity on the differential components, and rows of 0 for the algebraic ones.
    reduced: Vec<Vec<f64>>,
    /// `P`.
    transform: Vec<Vec<f64>>,
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, |most, value| most.max(value.abs()))
}

/// `weights·values`, without the terms that are the constant 0.
fn dot(weights: &[f64], values: &[Expr]) -> Expr {
    weights.iter().zip(values).map(|(&weight, value)| value.times(weight.into())).sum()
}

impl Mass {
    /// From `n × n` entries by rows. It acts alike on each of a component's `parts`.
    pub fn new(entries: &[f64], n: usize, parts: usize) -> Result<Self> {
        if entries.len() != n * n || entries.iter().any(|entry| !entry.is_finite()) {
            return Err(Error::invalid(format!(
                "{KERNEL}: the mass matrix must hold {n} × {n} finite numbers, one row for each component of y0."
            )));
        }
        let identity = |i: usize| (0..n).map(move |j| f64::from(i == j));
        let row = |i: usize| entries[i * n..][..n].iter().copied().chain(identity(i)).collect();
        let rows = Self::eliminate((0..n).map(row).collect());
        let spread = |first: usize| {
            let entry = |i: usize, j: usize| {
                if i % parts == j % parts { rows[i / parts][first + j / parts] } else { 0.0 }
            };
            (0..n * parts).map(|i| (0..n * parts).map(|j| entry(i, j)).collect()).collect()
        };
        Ok(Self { reduced: spread(0), transform: spread(n) })
    }

    /// Gauss–Jordan elimination of `[M | I]`. Each pivot is the largest beside its own row, so units do not matter.
    fn eliminate(mut waiting: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
        let n = waiting.len();
        let mut placed: Vec<Option<Vec<f64>>> = vec![None; n];
        for column in 0..n {
            let merit = |row: &Vec<f64>| row[column].abs() / largest(row[..n].iter().copied());
            let candidates = (0..waiting.len()).filter(|&i| waiting[i][column] != 0.0);
            let Some(best) =
                candidates.rev().max_by(|&a, &b| merit(&waiting[a]).total_cmp(&merit(&waiting[b])))
            else {
                continue;
            };
            let pivot = waiting.remove(best);
            let pivot: Vec<_> = pivot.iter().map(|entry| entry / pivot[column]).collect();
            for row in waiting.iter_mut().chain(placed.iter_mut().flatten()) {
                let factor = row[column];
                for (entry, &own) in row.iter_mut().zip(&pivot) {
                    let rest = *entry - factor * own;
                    *entry = if rest.abs() <= CANCELLED * entry.abs() { 0.0 } else { rest };
                }
            }
            placed[column] = Some(pivot);
        }
        let mut algebraic = waiting.into_iter();
        placed.into_iter().filter_map(|row| row.or_else(|| algebraic.next())).collect()
    }

    pub fn is_algebraic(&self, i: usize) -> bool {
        self.reduced[i][i] == 0.0
    }

    /// How far component `i` moves at once when the algebraic components move by 1.
    pub fn algebraic_weight(&self, i: usize) -> f64 {
        let others = self.reduced[i].iter().enumerate().filter(|&(j, _)| j != i);
        if self.is_algebraic(i) { 1.0 } else { others.map(|(_, entry)| entry.abs()).sum() }
    }

    pub fn is_singular(&self) -> bool {
        (0..self.reduced.len()).any(|i| self.is_algebraic(i))
    }

    pub fn entry(&self, i: usize, j: usize) -> f64 {
        self.reduced[i][j]
    }

    /// The reduced matrix times a vector.
    pub fn times(&self, vector: &[Expr]) -> Vec<Expr> {
        self.reduced.iter().map(|row| dot(row, vector)).collect()
    }

    /// `P f`.
    pub fn transformed(&self, slopes: &[Expr]) -> Vec<Expr> {
        self.transform.iter().map(|row| dot(row, slopes)).collect()
    }

    pub fn key(&self) -> Vec<u64> {
        self.reduced.iter().chain(&self.transform).flatten().map(|entry| entry.to_bits()).collect()
    }
}
