//! A Chebyshev polynomial in `WA`, where `1/W` is an ℓ₁ norm of each row (Baker, Falgout, Kolev and Yang, SIAM J. Sci.
//! Comput. 33, 2864). The spectrum of `WA` ends below 1, so the cycle is definite whatever the matrix's entries are.

use std::f64::consts::PI;

use tercet_core::{Call, Error, Result, Scalar};

use super::{KERNEL, for_each_row, indefinite, modulus};
use crate::sparse::Rows;

/// The degree, and the lower end of the part of the spectrum that is damped: on the first level, and on the others, which
/// cost far less.
const POLYNOMIALS: [(usize, f64); 2] = [(1, 0.3), (3, 0.125)];

/// A form that is negative by less than this share is a null one, of a matrix that was rounded to six digits.
pub const NEGATIVE_SHARE: f64 = 1e-6;

/// What tells a null space from a small eigenvalue, and both from a wrong sign.
pub struct Rounding {
    /// 1 for a positive matrix, and −1 for a negative one.
    pub sign: f64,
    /// Rounding may have changed `xᴴAx` by `share·Σ sizes·|x|²`. They are empty until the first level has been seen.
    pub sizes: Vec<f64>,
    pub share: f64,
}

fn diagonal<T: Scalar<Real = f64>>(a: Rows<'_, T>, row: usize) -> f64 {
    a.row(row).map(|(column, value)| if column == row { value.real() } else { 0.0 }).sum()
}

/// Whether a row only fixes its own unknown, as that of a boundary value does.
fn is_lone<T: Scalar<Real = f64>>(a: Rows<'_, T>, row: usize) -> bool {
    a.row(row).all(|(column, value)| column == row || value.is_zero())
}

impl Rounding {
    pub fn new<T: Scalar<Real = f64>>(a: Rows<'_, T>, epsilon: f64) -> Self {
        let rows = (0..a.len()).filter(|&row| !is_lone(a, row)).chain(0..a.len());
        let first = rows.map(|row| diagonal(a, row)).find(|&own| own != 0.0);
        let sign = if first.is_some_and(|first| first < 0.0) { -1.0 } else { 1.0 };
        Self { sign, sizes: Vec::new(), share: epsilon + 16.0 * f64::EPSILON }
    }
}

pub struct Smoother {
    /// `1/√|aᵢᵢ|`, or 0 for an unknown that is in the null space by itself, or is a boundary value.
    pub scales: Vec<f64>,
    /// `W`, with the matrix's sign.
    pub weights: Vec<f64>,
}

impl Smoother {
    pub fn new<T: Scalar<Real = f64>>(
        call: &Call<'_>,
        a: Rows<'_, T>,
        rounding: &mut Rounding,
    ) -> Result<Self> {
        let (is_first, sign) = (rounding.sizes.is_empty(), rounding.sign);
        let has_boundary = is_first && (0..a.len()).any(|row| !is_lone(a, row));
        let is_boundary =
            |row: usize| has_boundary && is_lone(a, row) && diagonal(a, row).is_normal();
        let scales = for_each_row(call, a.len(), |row| {
            let own = sign * diagonal(a, row);
            let size = rounding.sizes.get(row).copied().unwrap_or(0.0);
            if is_boundary(row) {
                0.0
            } else if own > rounding.share * size {
                own.sqrt().recip()
            } else if own < -NEGATIVE_SHARE * size
                || (is_first && a.row(row).any(|entry| !entry.1.is_zero()))
            {
                -1.0
            } else {
                0.0
            }
        })?;
        // The norm is that of the matrix with a unit diagonal, so that the units of an unknown do not matter.
        let weights = for_each_row(call, a.len(), |row| {
            let own = scales[row];
            let sum: f64 = a
                .row(row)
                .map(|(column, value)| modulus(value.times(own).times(scales[column])))
                .sum();
            match sum {
                0.0 if is_boundary(row) => diagonal(a, row).recip(),
                0.0 => 0.0,
                f64::INFINITY => f64::NAN,
                _ => sign * own * own / sum,
            }
        })?;
        if weights.iter().any(|weight| !weight.is_finite()) {
            let is_bad = |&row: &usize| a.row(row).any(|entry| !entry.1.is_finite_number());
            return Err(Error::invalid(match (0..a.len()).find(is_bad).filter(|_| is_first) {
                Some(row) => format!("{KERNEL}: row {row} of the matrix is not finite."),
                None => format!(
                    "{KERNEL}: the entries of the matrix are at the end of the type's range. Change its units."
                ),
            }));
        } else if let Some(row) = scales.iter().position(|&scale| scale < 0.0) {
            return Err(match is_first {
                true => indefinite(format!(
                    "the diagonal entry of row {row} is 0, or has another sign than the first"
                )),
                false => indefinite("its form takes both signs on smooth vectors"),
            });
        }
        if is_first {
            let size =
                |row: usize| if weights[row] == 0.0 { 0.0 } else { weights[row].abs().recip() };
            rounding.sizes = for_each_row(call, a.len(), size)?;
        }
        Ok(Self { scales, weights })
    }

    /// The polynomial as the factors `f` of steps `x += f·W(b − Ax)`, which are the reciprocals of its roots.
    pub fn factors(depth: usize) -> Vec<f64> {
        let (degree, low) = POLYNOMIALS[depth.min(1)];
        let root = |k: usize| {
            low.midpoint(1.0) + (1.0 - low) / 2.0 * (PI * (k as f64 + 0.5) / degree as f64).cos()
        };
        (0..degree).map(|k| root(k).recip()).collect()
    }
}
