//! The outcome of each member of a batch.

use std::fmt;

/// The outcome of one member of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The member was solved.
    Ok,
    /// Its input holds a NaN or an infinity, or its function gave one.
    NotFinite,
    /// Its answer, or a number on the way, is too large for the type.
    Overflow,
    /// The iteration reached its cap, or could get no nearer.
    NotConverged,
    /// The function has the same sign at both ends of the bracket.
    NoSignChange,
    /// The function changes sign at a pole or a jump, and not at a root.
    Pole,
    /// A slope, a leading coefficient or a pivot is zero, or is lost in rounding.
    Singular,
    /// The step became too small for the precision, as it does where a solution blows up.
    StepTooSmall,
    /// The matrix is not positive definite, or only by rounding.
    NotPositiveDefinite,
    /// A Krylov method cannot go on, as when conjugate gradients meet an indefinite operator.
    Breakdown,
    /// A field has grown finer than its grid, as a beam does that collapses.
    Unresolved,
    /// The matrix differs from its adjoint by more than rounding.
    NotHermitian,
    /// The start of a differential-algebraic system does not satisfy its algebraic equations, or a lower bound exceeds the upper one.
    Inconsistent,
    /// Events follow each other ever faster, as the bounces of a ball that comes to rest, or are too many.
    TooManyEvents,
    /// A fit has fewer points than parameters.
    Underdetermined,
    /// The matrix differs from minus its transpose by more than rounding.
    NotAntisymmetric,
    /// Multigrid cannot make a smaller matrix within its limit of memory.
    NotCoarsened,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ok => "was solved",
            Self::NotFinite => "is not finite",
            Self::Overflow => "needs a number too large for its type",
            Self::NotConverged => "did not converge",
            Self::NoSignChange => "has no change of sign in its bracket",
            Self::Pole => "changes sign at a pole or a jump",
            Self::Singular => "is singular",
            Self::StepTooSmall => "needs a step too small for its precision",
            Self::NotPositiveDefinite => "is not positive definite",
            Self::Breakdown => "made the method break down",
            Self::Unresolved => "has outrun its grid",
            Self::NotHermitian => "is not Hermitian",
            Self::Inconsistent => "cannot meet its algebraic equations or its bounds at its start",
            Self::TooManyEvents => "has events that pile up",
            Self::Underdetermined => "has fewer points than parameters",
            Self::NotAntisymmetric => "is not antisymmetric",
            Self::NotCoarsened => "cannot be coarsened",
        })
    }
}
