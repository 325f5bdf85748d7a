//! The outcome of each member of a batch.

use std::fmt;

use crate::{Error, ErrorKind, Result};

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
        })
    }
}

/// What a call does about a member that fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnError {
    /// Return an error that names the first such member.
    #[default]
    Raise,
    /// Fill its outputs with NaN, and report it in the [`Statuses`].
    Nan,
}

/// The [`Status`] of every member of a flattened batch. Only failures take memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statuses {
    failures: Vec<(usize, Status)>,
}

impl Statuses {
    /// Whether every member was solved.
    pub fn all_ok(&self) -> bool {
        self.failures.is_empty()
    }

    /// The status of one member.
    pub fn get(&self, index: usize) -> Status {
        let place = self.failures.binary_search_by_key(&index, |failure| failure.0);
        place.map_or(Status::Ok, |place| self.failures[place].1)
    }

    /// The members that failed, in ascending order of index.
    pub fn failures(&self) -> &[(usize, Status)] {
        &self.failures
    }

    /// Records a member's status. Indices must ascend.
    #[doc(hidden)]
    pub fn push(&mut self, index: usize, status: Status) {
        if status != Status::Ok {
            self.failures.push((index, status));
        }
    }

    /// Appends the statuses of a later part of the batch that starts at member `first`.
    #[doc(hidden)]
    pub fn append(&mut self, first: usize, part: &Self) {
        let shifted = part.failures.iter().map(|&(index, status)| (first + index, status));
        self.failures.extend(shifted);
    }

    /// The statuses of failures that come in any order. A member keeps the first that it is given.
    #[doc(hidden)]
    pub fn from_failures(mut failures: Vec<(usize, Status)>) -> Self {
        failures.sort_by_key(|failure| failure.0);
        failures.dedup_by_key(|failure| failure.0);
        Self { failures }
    }

    /// An error for the first failure, placed in a batch of the given shape.
    #[doc(hidden)]
    pub fn raise(&self, kernel: &str, noun: &str, batch: &[usize]) -> Result<()> {
        let Some(&(index, status)) = self.failures.first() else {
            return Ok(());
        };
        let member = match batch {
            [] => format!("the {noun}"),
            [_] => format!("{noun} {index} of the batch"),
            _ => {
                let along = |axis: usize| index / batch[axis + 1..].iter().product::<usize>();
                let place: Vec<_> =
                    (0..batch.len()).map(|axis| (along(axis) % batch[axis]).to_string()).collect();
                format!("{noun} ({}) of the batch", place.join(", "))
            }
        };
        Err(Error::new(
            ErrorKind::Member { index, status },
            format!("{kernel}: {member} {status}."),
        ))
    }
}
