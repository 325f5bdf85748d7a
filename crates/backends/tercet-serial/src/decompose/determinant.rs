//! Gaussian elimination, and Parlett and Reid's for the Pfaffian.

use std::f64::consts::LN_2;

use tercet_core::contracts::EQUILIBRATING_PASSES;
use tercet_core::{Call, Complex64, Result, Scalar, Status};

use super::Found;
use crate::matrix::{Matrix, divide, exponent, largest, shifted};

/// A number, and the power of two that it is multiplied by.
pub struct Product(Complex64, i32);

impl Product {
    fn multiply(&mut self, factor: Complex64) {
        let power = exponent(largest([factor]));
        let product = self.0 * shifted(factor, -power);
        let carried = exponent(largest([product]));
        *self = Self(shifted(product, -carried), self.1 + power + carried);
    }

    pub fn value(&self) -> Found {
        Ok([vec![shifted(self.0, self.1)], Vec::new(), Vec::new()])
    }

    pub fn logarithm(&self) -> Found {
        let size = self.0.norm();
        let phase = if size > 0.0 { self.0 / size } else { Complex64::ZERO };
        Ok([vec![phase], vec![(size.ln() + f64::from(self.1) * LN_2).into()], Vec::new()])
    }
}

/// The largest exponent of some numbers, each less its own offset.
fn top(numbers: impl Iterator<Item = (Complex64, i32)>) -> i32 {
    let counted = numbers.filter(|own| own.0 != Complex64::ZERO);
    counted.map(|(z, offset)| exponent(largest([z])) - offset).max().unwrap_or(0)
}

pub fn determinant(call: &Call<'_>, given: Matrix) -> Result<Product> {
    let n = given.columns;
    let rows: Vec<_> =
        given.entries.chunks(n).map(|row| exponent(largest(row.iter().copied()))).collect();
    let columns: Vec<_> = (0..n).map(|j| top(given.column(j).zip(rows.iter().copied()))).collect();
    let mut a = Matrix::new(n, n, |i, j| shifted(given[[i, j]], -rows[i] - columns[j]))?;
    let mut product = Product(Complex64::ONE, rows.iter().chain(&columns).sum());
    for k in 0..n {
        call.poll()?;
        let larger = |best, i| if a[[i, k]].abs_sum() > a[[best, k]].abs_sum() { i } else { best };
        let pivot = (k..n).fold(k, larger);
        a.swap_rows(k, pivot);
        product.multiply(if pivot == k { a[[k, k]] } else { -a[[k, k]] });
        if a[[k, k]] == Complex64::ZERO {
            break;
        }
        (k + 1..n).for_each(|i| a.subtract(i, divide(a[[i, k]], a[[k, k]]), k, k + 1));
    }
    Ok(product)
}

pub fn pfaffian(call: &Call<'_>, given: Matrix, tolerance: f64) -> Result<Found> {
    let n = given.columns;
    let sums = (0..n * n).map(|at| given.entries[at] + given[[at % n, at / n]]);
    if largest(sums) > tolerance * largest(given.entries.iter().copied()) {
        return Ok(Err(Status::NotAntisymmetric));
    } else if n % 2 == 1 {
        return Ok(Product(Complex64::ZERO, 0).value());
    }
    let mut halves = vec![0; n];
    for _ in 0..EQUILIBRATING_PASSES {
        let offsets = |j: usize| halves.iter().map(|own| own + halves[j]).collect::<Vec<i32>>();
        halves = (0..n).map(|j| halves[j] + top(given.column(j).zip(offsets(j))) / 2).collect();
    }
    let scaled = |i: usize, j: usize| shifted(given[[i, j]], -halves[i] - halves[j]);
    let mut a = Matrix::new(n, n, |i, j| (scaled(i, j) - scaled(j, i)) / 2.0)?;
    let mut product = Product(Complex64::ONE, halves.iter().sum());
    for k in (0..n).step_by(2) {
        call.poll()?;
        let larger = |best, j| if a[[k, j]].abs_sum() > a[[k, best]].abs_sum() { j } else { best };
        let best = (k + 1..n).fold(k + 1, larger);
        a.swap_rows(k + 1, best);
        a.swap_columns(k + 1, best);
        let pivot = a[[k, k + 1]];
        product.multiply(if best == k + 1 { pivot } else { -pivot });
        if pivot == Complex64::ZERO {
            break;
        }
        let factors: Vec<_> = (0..n).map(|j| divide(a[[k, j]], pivot)).collect();
        for i in k + 2..n {
            for j in k + 2..n {
                let change = factors[i] * a[[j, k + 1]] - a[[i, k + 1]] * factors[j];
                a[[i, j]] += change;
            }
        }
    }
    Ok(product.value())
}
