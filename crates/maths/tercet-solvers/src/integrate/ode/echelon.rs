//! Gauss–Jordan elimination of a mass matrix, which must tell a small pivot from the rounding of larger entries.
//!
//! With capacitors `a` and `b` in series, the entry `a + b` is rounded at the size of `a`, and what remains of a singular
//! matrix is far above the rounding of `b`. So each number carries its derivatives along a few irregular relative changes
//! of the given entries. A sum of absolute values would serve too, but grows exponentially with the order.

use tercet_program::Precision;

/// A difference counts as 0 if it is below this share of its terms.
const CANCELLED: f64 = 1e-13;

/// In single precision a pivot must exceed this share, or the rounding of the function swamps the slopes.
const CANCELLED_IN_SINGLE: f64 = 4e-6;

/// The frequencies whose sines give the irregular changes.
const FREQUENCIES: [f64; 3] = [1.0, 2.3, 3.7];

#[derive(Clone, Copy)]
struct Entry {
    value: f64,
    /// The largest term that has gone into it.
    terms: f64,
    changes: [f64; 3],
}

impl Entry {
    fn new(value: f64, place: usize) -> Self {
        let phase = ((place + 1) as f64).powi(2);
        let changes = FREQUENCIES.map(|frequency| value * (frequency * phase).sin());
        Self { value, terms: value.abs(), changes }
    }

    fn over(self, pivot: Self) -> Self {
        let value = self.value / pivot.value;
        let change = |k: usize| (self.changes[k] - value * pivot.changes[k]) / pivot.value;
        Self { value, terms: value.abs(), changes: [0, 1, 2].map(change) }
    }

    fn subtract(&mut self, a: Self, b: Self) {
        let rest = self.value - a.value * b.value;
        self.value = if rest.abs() <= CANCELLED * self.value.abs() { 0.0 } else { rest };
        self.terms = self.terms.max((a.value * b.value).abs());
        for (k, change) in self.changes.iter_mut().enumerate() {
            *change -= a.changes[k] * b.value + a.value * b.changes[k];
        }
    }

    /// Whether it is larger than the rounding that reaches it.
    fn is_sure(&self, precision: Precision) -> bool {
        let reach = self.changes.iter().fold(self.terms, |most, change| most.max(change.abs()));
        self.value.abs() > precision.either(CANCELLED_IN_SINGLE, CANCELLED) * reach
    }

    /// Whether 0 may stand for it without an error above the default `rtol`.
    fn is_negligible(&self, precision: Precision) -> bool {
        !self.is_sure(precision) && self.value.abs() <= precision.either(1e-4, 1e-6) * self.terms
    }
}

/// `[M | I]` reduced, with the pivot of column `i` in row `i`, or `None` if rounding decides the rank of `M`.
///
/// Each pivot is the largest beside its own row, so units do not matter.
pub fn reduce(entries: &[f64], n: usize, precision: Precision) -> Option<Vec<Vec<f64>>> {
    let entry = |i: usize, j: usize| {
        Entry::new(if j < n { entries[i * n + j] } else { f64::from(j == n + i) }, i * n + j)
    };
    let mut waiting: Vec<Vec<_>> =
        (0..n).map(|i| (0..2 * n).map(|j| entry(i, j)).collect()).collect();
    let mut placed: Vec<Option<Vec<Entry>>> = vec![None; n];
    for column in 0..n {
        for row in waiting.iter_mut().filter(|row| row[column].is_negligible(precision)) {
            row[column].value = 0.0;
        }
        let merit = |row: &Vec<Entry>| {
            row[column].value.abs() / row[..n].iter().fold(0.0, |most, e| e.value.abs().max(most))
        };
        let candidates = (0..waiting.len()).filter(|&i| waiting[i][column].is_sure(precision));
        let Some(best) =
            candidates.rev().max_by(|&a, &b| merit(&waiting[a]).total_cmp(&merit(&waiting[b])))
        else {
            if waiting.iter().any(|row| row[column].value != 0.0) {
                return None;
            }
            continue;
        };
        let pivot = waiting.remove(best);
        let pivot: Vec<_> = pivot.iter().map(|entry| entry.over(pivot[column])).collect();
        for row in waiting.iter_mut().chain(placed.iter_mut().flatten()) {
            let factor = row[column];
            row.iter_mut().zip(&pivot).for_each(|(entry, &own)| entry.subtract(factor, own));
        }
        placed[column] = Some(pivot);
    }
    let mut algebraic = waiting.into_iter();
    let rows = placed.into_iter().filter_map(|row| row.or_else(|| algebraic.next()));
    Some(rows.map(|row| row.iter().map(|entry| entry.value).collect()).collect())
}
