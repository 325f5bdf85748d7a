use num_traits::Float;

use super::{HERMITIAN_ROUNDINGS, HERMITIAN_SHARE};
use crate::{Call, DType, Real, Result, Scalar, Statuses, View, ViewMut};

/// What is found of each square matrix `A`. The outputs are listed in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// `det A`, which is 0 where a pivot is exactly 0.
    Determinant,
    /// Its phase, and the logarithm of its modulus: 0 and −∞ where it is 0.
    LogDeterminant,
    /// The Pfaffian of `(A − Aᵀ)/2`, which is 0 for an odd order.
    Pfaffian,
    /// The singular values in descending order, and then any `U` and `Vᴴ` of `A = UΣVᴴ`.
    Svd {
        /// Whether `U` and `Vᴴ` are wanted.
        vectors: bool,
    },
    /// The complex eigenvalues, and any right eigenvectors as complex columns of length 1 whose largest entry is real.
    /// For a real `A`, an eigenpair is exactly real, or it has a positive imaginary part and its conjugate follows it.
    Eig {
        /// Whether the vectors are wanted.
        vectors: bool,
    },
    /// `exp A`. Only a backend that [has it](Decompose::has_exponential) is asked. It leaves a member that must be
    /// [balanced first](super::exponential::MOST_UNCHECKED) to the caller, with the status `Unresolved`.
    Exponential,
}

/// A batch of square matrices. No size is 0.
#[derive(Clone, Copy, Debug)]
pub struct Decomposition {
    /// What is found.
    pub quantity: Quantity,
    /// The number of members.
    pub batch: usize,
    /// Their order.
    pub order: usize,
}

impl Decomposition {
    /// The real numbers of one member in each output, for matrices of this type.
    #[inline(always)]
    pub fn output_sizes(&self, dtype: DType) -> [usize; 3] {
        let (n, parts) = (self.order, dtype.parts());
        let matrix = |is_wanted: bool, parts: usize| usize::from(is_wanted) * n * n * parts;
        match self.quantity {
            Quantity::Determinant | Quantity::Pfaffian => [parts, 0, 0],
            Quantity::LogDeterminant => [parts, 1, 0],
            Quantity::Svd { vectors } => [n, matrix(vectors, parts), matrix(vectors, parts)],
            Quantity::Eig { vectors } => [2 * n, matrix(vectors, 2), 0],
            Quantity::Exponential => [matrix(true, parts), 0, 0],
        }
    }
}

/// A matrix is antisymmetric if no part of `A + Aᵀ` exceeds this share of the largest part of `A`.
pub fn antisymmetry_tolerance<R: Real>() -> f64 {
    HERMITIAN_SHARE[usize::from(R::DTYPE.is_double())]
        + HERMITIAN_ROUNDINGS * <R as Float>::epsilon().widen()
}

/// The QR iterations give up after this many sweeps for each row, and for [`SPARE_ROWS`] more. They need two or three.
pub const MAX_SWEEPS_PER_ROW: usize = 30;

/// A small matrix may need as many sweeps for its first eigenvalue as a large one.
pub const SPARE_ROWS: usize = 10;

/// Jacobi's method gives up after this many sweeps. It needs about ten, and more for a graded matrix.
pub const MAX_JACOBI_SWEEPS: usize = 200;

/// The passes that scale the rows and columns of a Pfaffian's matrix alike. Each halves the exponent that is left.
pub const EQUILIBRATING_PASSES: usize = 12;

/// Determinants, singular values and eigenvalues of general matrices.
pub trait Decompose<T: Scalar> {
    /// Refuses an order that the backend cannot take. Asked before anything is allocated.
    fn admit_decomposition(&self, _call: &Call<'_>, _problem: &Decomposition) -> Result<()> {
        Ok(())
    }

    /// Whether it has a fused exponential of this order. Otherwise the caller composes one from products.
    fn has_exponential(&self, _order: usize) -> bool {
        false
    }

    /// Works on each member, and advances `call` by one for each.
    ///
    /// The views are contiguous and on one axis, and an output that there is none of is empty. Entries may have any
    /// finite size. A member fails if it is not finite, else if it should be antisymmetric and is not, else if an
    /// iteration does not converge or a result overflows, and is then filled with NaN.
    fn decompose(
        &self,
        call: &Call<'_>,
        problem: &Decomposition,
        matrices: View<'_, T>,
        outputs: [ViewMut<'_, T::Real>; 3],
    ) -> Result<Statuses>;
}
