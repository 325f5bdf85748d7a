//! The numbers that steer a field, which with its arrays are all that a snapshot needs.

use tercet_core::Status;

use super::flow::DEGREE;

/// The most slopes that a field keeps.
pub(super) const HISTORY: usize = DEGREE;

/// Positions this many roundings apart count as one, so that equal steps stay equal.
const DRIFT: f64 = 256.0;

/// What a member has reached, and what that took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tally {
    /// The z that it has come to.
    pub reached: f64,
    /// The steps that were accepted.
    pub steps: u64,
    /// The evaluations of the source.
    pub evaluations: u64,
    /// The largest error estimate of an accepted step, as a share of the field.
    pub error: f64,
}

/// The step controller.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Control {
    pub(super) z: f64,
    /// The last step that was tried.
    pub(super) step: f64,
    /// The longest step to try next.
    pub(super) limit: f64,
    /// The slopes that the Adams predictor uses.
    pub(super) order: usize,
    /// Steps since the step's length changed, since the order was weighed, and since the operator was frozen.
    pub(super) ages: [usize; 3],
    /// Where the Adams method froze the linear operator.
    pub(super) frozen: f64,
    /// The least growth that recent steps would have allowed.
    pub(super) room: f64,
    /// The distances between the slopes in the history, the latest first.
    pub(super) gaps: Vec<f64>,
}

impl Control {
    /// How many numbers describe one member.
    pub const NUMBERS: usize = 12 + HISTORY;

    /// The most arrays of one member: the field, and its slopes.
    pub const ARRAYS: usize = 1 + HISTORY;

    /// Sets the step so that a whole number of them ends at `stop`. Returns where the first ends.
    pub(super) fn aim(&mut self, stop: f64) -> f64 {
        let (remaining, drift) =
            (stop - self.z, DRIFT * f64::EPSILON * self.z.abs().max(stop.abs()));
        let count = ((remaining - drift) / self.limit - 1e-6).ceil().max(1.0);
        if (remaining - count * self.step).abs() > drift.min(1e-6 * remaining) {
            (self.step, self.ages[0]) = (remaining / count, 0);
        }
        if count == 1.0 { stop } else { self.z + self.step }
    }

    /// The layout is part of the snapshots' format.
    pub fn to_numbers(&self, tally: &Tally) -> [f64; Self::NUMBERS] {
        let [a, b, c] = self.ages.map(|age| age as f64);
        let own =
            [self.z, self.step, self.limit, self.order as f64, a, b, c, self.frozen, self.room];
        let counts = [tally.reached, tally.steps as f64, tally.evaluations as f64, tally.error];
        let mut all = own.into_iter().chain(counts).chain(self.gaps.iter().copied());
        std::array::from_fn(|_| all.next().unwrap_or(0.0))
    }

    /// Those of a member with this many slopes, unless they make no sense.
    pub fn from_numbers(numbers: &[f64; Self::NUMBERS], slopes: usize) -> Option<(Self, Tally)> {
        let [
            z,
            step,
            limit,
            order,
            a,
            b,
            c,
            frozen,
            room,
            reached,
            steps,
            evaluations,
            error,
            ref gaps @ ..,
        ] = *numbers;
        let (gaps, order) = (gaps.get(..slopes.saturating_sub(1))?.to_vec(), order as usize);
        let is_sound = slopes == 0 || (limit > 0.0 && (1..=slopes).contains(&order));
        let ages = [a, b, c].map(|age| age as u32 as usize);
        let tally = Tally { reached, steps: steps as u64, evaluations: evaluations as u64, error };
        (is_sound && z.is_finite())
            .then_some((Self { z, step, limit, order, ages, frozen, room, gaps }, tally))
    }
}

/// A member's tally, and why it stopped.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub tally: Tally,
    pub status: Status,
}
