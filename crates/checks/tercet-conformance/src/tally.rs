//! The running result of a case.

use crate::Verdict;

/// A relative bound above this would pass a wrong answer.
const LOOSEST: f64 = 0.02;

#[derive(Default)]
pub struct Tally {
    comparisons: usize,
    /// The largest error so far, as a share of its bound.
    worst: f64,
    failure: Option<String>,
}

impl Tally {
    /// Requires `error ≤ bound`, which a NaN never meets.
    pub fn within(&mut self, error: f64, bound: f64, what: impl FnOnce() -> String) {
        if error > 0.0 {
            self.worst = self.worst.max(error / bound);
        }
        self.require(error <= bound, || {
            format!("{}: the error {error:.2e} exceeds the bound {bound:.2e}", what())
        });
    }

    /// Requires `error ≤ share·size`, and that the share is small enough to mean something.
    pub fn within_share(&mut self, error: f64, share: f64, size: f64, what: impl Fn() -> String) {
        self.require(share <= LOOSEST, || {
            format!("{}: a bound of {share:.1e} cannot fail", what())
        });
        self.within(error, share * size, what);
    }

    pub fn require(&mut self, holds: bool, otherwise: impl FnOnce() -> String) {
        self.comparisons += 1;
        if !holds && self.failure.is_none() {
            self.failure = Some(otherwise());
        }
    }

    pub fn verdict(self) -> Verdict {
        match self.failure {
            Some(failure) => Verdict::Failed(failure),
            None if self.comparisons == 0 => {
                Verdict::Failed("the case compared nothing".to_owned())
            }
            None => Verdict::Passed(self.worst),
        }
    }
}
