//! A constant mass matrix, reduced by row operations.
//!
//! `M y′ = f` becomes `yᵢ′ + Σ Rᵢⱼ yⱼ′ = (P f)ᵢ` for each differential component `i`, and `0 = (P f)ⱼ` for each algebraic one `j`.

use tercet_core::{Error, Result};
use tercet_program::{Expr, Precision};

use super::{KERNEL, echelon};

pub struct Mass {
    /// `R` with the identity on the differential components, and rows of 0 for the algebraic ones.
    reduced: Vec<Vec<f64>>,
    /// `P`.
    transform: Vec<Vec<f64>>,
}

/// `weights·values`, without the terms that are the constant 0.
fn dot(weights: &[f64], values: &[Expr]) -> Expr {
    weights.iter().zip(values).map(|(&weight, value)| value.times(weight.into())).sum()
}

impl Mass {
    /// From `n × n` entries by rows. It acts alike on each of a component's `parts`.
    pub fn new(entries: &[f64], n: usize, parts: usize, precision: Precision) -> Result<Self> {
        if entries.len() != n * n || entries.iter().any(|entry| !entry.is_finite()) {
            return Err(Error::invalid(format!(
                "{KERNEL}: the mass matrix must hold {n} × {n} finite numbers, one row for each component of y0."
            )));
        }
        let Some(rows) = echelon::reduce(entries, n, precision) else {
            return Err(Error::invalid(format!(
                "{KERNEL}: rounding decides whether the mass matrix is singular, since its entries differ too much in size. Leave out the smallest terms{}.",
                precision.either(", or use float64", "")
            )));
        };
        let spread = |first: usize| {
            let entry = |i: usize, j: usize| {
                if i % parts == j % parts { rows[i / parts][first + j / parts] } else { 0.0 }
            };
            (0..n * parts).map(|i| (0..n * parts).map(|j| entry(i, j)).collect()).collect()
        };
        Ok(Self { reduced: spread(0), transform: spread(n) })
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
