//! Which half of a stored matrix stands for a Hermitian one.

use num_traits::Float;

use crate::{Real, Scalar, Status};

/// An entry may differ from its mirror's conjugate by this many `ε` of the largest entry.
pub const HERMITIAN_ROUNDINGS: f64 = 16.0;

/// It may also differ by this share of the largest entry off the diagonal, in single and in double
/// precision. That admits the inverse of a well-conditioned Hermitian matrix.
pub const HERMITIAN_SHARE: [f64; 2] = [1e-5, 1e-11];

/// The half of a matrix that is read. The diagonal belongs to both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Triangle {
    /// Elements `[i, j]` with `i ≥ j`.
    #[default]
    Lower,
    /// Elements `[i, j]` with `i ≤ j`.
    Upper,
    /// The whole of a Hermitian matrix. Its halves must agree to rounding, unless one of them is all
    /// zero; otherwise the member fails with [`Status::NotHermitian`].
    Both,
}

impl Triangle {
    /// The one half to read of a square matrix, or why neither will do.
    #[doc(hidden)]
    pub fn resolve<T: Scalar>(self, matrix: &[T], order: usize) -> Result<Self, Status> {
        if self != Self::Both {
            return Ok(self);
        }
        if !matrix.iter().fold(true, |all, entry| all & entry.is_finite_number()) {
            return Err(Status::NotFinite);
        }
        let [mut lower, mut upper, mut difference, mut diagonal, mut imaginary] = [0.0; 5];
        let raise = |largest: &mut f64, entry: T| {
            let size = largest_part(entry);
            *largest = if size > *largest { size } else { *largest };
        };
        for i in 0..order {
            for j in 0..i {
                let (own, mirror) = (matrix[i * order + j], matrix[j * order + i]);
                raise(&mut lower, own);
                raise(&mut upper, mirror);
                raise(&mut difference, own - mirror.conjugate());
            }
            let own = matrix[i * order + i];
            raise(&mut diagonal, own);
            raise(&mut imaginary, own - own.conjugate());
        }
        let coupling = lower.max(upper);
        let tolerance = HERMITIAN_SHARE[usize::from(T::DTYPE.is_double())] * coupling
            + HERMITIAN_ROUNDINGS * T::Real::epsilon().widen() * coupling.max(diagonal);
        if imaginary > tolerance || (difference > tolerance && lower > 0.0 && upper > 0.0) {
            return Err(Status::NotHermitian);
        }
        Ok(if lower == 0.0 && upper > 0.0 { Self::Upper } else { Self::Lower })
    }

    /// Element `[row, column]` of the Hermitian matrix that a resolved half stands for.
    #[doc(hidden)]
    #[inline(always)]
    pub fn entry<T: Scalar>(self, matrix: &[T], order: usize, row: usize, column: usize) -> T {
        if row == column {
            T::from_real(matrix[row * order + row].real())
        } else if (row < column) == (self == Self::Upper) {
            matrix[row * order + column]
        } else {
            matrix[column * order + row].conjugate()
        }
    }
}

/// `max(|re|, |im|)`
#[inline(always)]
pub(super) fn largest_part<T: Scalar>(entry: T) -> f64 {
    let (re, im) = (entry.real().widen().abs(), entry.imag().widen().abs());
    if re > im { re } else { im }
}
