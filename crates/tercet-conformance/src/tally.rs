//! The running result of a case.

use crate::Verdict;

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
