//! The outcomes of a whole batch.

use crate::{Error, ErrorKind, Result, Status};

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
