use super::Pattern;
use crate::{Call, Error, ErrorKind, Result};

/// Where an elimination may look for its pivots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pivots {
    /// Anywhere in a column, which is stable. A backend may do this whatever it is asked.
    Column,
    /// On the diagonal, which gives smaller factors but lets them [grow](Factors::growth).
    Diagonal,
    /// The same for a Hermitian matrix.
    Hermitian,
}

/// A square matrix on the host, in double precision. Its largest entries are near 1.
#[derive(Clone, Copy)]
pub struct SparseSystem<'a> {
    /// It is not empty, holds its diagonal, and has ascending columns.
    pub pattern: &'a Pattern,
    /// They are finite.
    pub values: &'a [f64],
    /// The numbers in a value, and in an element of a vector.
    pub parts: usize,
}

/// A factorised matrix.
pub trait Factors: Send + Sync {
    /// Overwrites consecutive right-hand sides with the solutions for the matrix or its adjoint, on one thread. After
    /// a pivot of 0 they are not finite.
    fn solve(&self, call: &Call<'_>, adjoint: bool, vectors: &mut [f64]) -> Result<()>;

    /// A bound on the entries of `|L||U|`, in proportion to which the backward error grows. It is not finite after a
    /// pivot of 0. Factors with pivots from a whole column count as 1.
    fn growth(&self) -> f64 {
        1.0
    }
}

/// Sparse elimination. It is optional.
pub trait SparseFactorise {
    /// A backend keeps the order of elimination with the pattern, for the next values.
    fn factorise_sparse(
        &self,
        call: &Call<'_>,
        _system: SparseSystem<'_>,
        _pivots: Pivots,
    ) -> Result<Box<dyn Factors>> {
        let message = format!(
            "{}: {} has no sparse factorisation. Use the cpu backend, or a method that needs only products, such as an iterative solver or eigsh's filter.",
            call.kernel(),
            call.backend().name()
        );
        Err(Error::new(ErrorKind::Refused, message))
    }
}
