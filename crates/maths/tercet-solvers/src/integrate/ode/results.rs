//! The results of a call, and how they are read from the history.

use std::ops::Range;

use tercet_arrays::batch::Batch;
use tercet_core::{Array, Call, Real, Result, Scalar, Status, Statuses, View};

use super::dense::DenseOutput;

/// A member that fails may have run to its cap, and gets room for no more occurrences or steps than this.
const ROOM_FOR_A_FAILURE: usize = 1000;

/// The solution of each member, on the device if an argument is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Trajectories<T: Scalar> {
    /// The state at `t_final`, as `(…, n)`. It is NaN for a member that failed.
    pub y_final: Array<T>,
    /// The end of the span, or the time of the event or the failure.
    pub t_final: Array<T::Real>,
    /// The states at `t_eval`, as `(…, n, times)`.
    pub y: Array<T>,
    /// The sum of the steps' estimated errors. It leaves out how the system magnifies or damps them.
    pub error: Array<T::Real>,
    /// The index of the event that ended the member, or −1.
    pub event: Array<T::Real>,
    /// How each member ended. An event is a success.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member.
    pub evaluations: Vec<u64>,
    /// Whether each member's success rests on samples alone, so that a short pulse or two close crossings could have been
    /// missed. That is so only where a function cannot be bounded.
    pub only_sampled: Vec<bool>,
    /// Those of each event.
    pub occurrences: Vec<Occurrences<T>>,
    /// The solution between the steps, if it was asked for.
    pub dense: Option<DenseOutput<T>>,
    /// With sensitivities, the derivatives of `y_final` by each argument, as `(…, n, arguments)`. If an event ends the
    /// member, they include the shift of its time. A complex argument counts by its real part.
    pub dy_dargs: Option<Array<T>>,
    /// The same by each component of the first state, as `(…, n, n)`.
    pub dy_dy0: Option<Array<T>>,
}

/// When an event occurred. A member that has fewer occurrences than the most is padded with NaN.
#[derive(Debug)]
#[non_exhaustive]
pub struct Occurrences<T: Scalar> {
    /// The times, as `(…, most)`.
    pub t: Array<T::Real>,
    /// The states before any action, as `(…, most, n)`.
    pub y: Array<T>,
}

/// For each member, how often each event has occurred, and then how many steps it has taken.
pub struct Counts<'a, R> {
    pub numbers: &'a [R],
    pub width: usize,
    pub statuses: &'a Statuses,
}

impl<R: Real> Counts<'_, R> {
    pub fn most(&self, counter: usize) -> usize {
        let of = |(member, counts): (usize, &[R])| match self.statuses.get(member) {
            Status::Ok => counts[counter].widen() as usize,
            _ => ROOM_FOR_A_FAILURE.min(counts[counter].widen() as usize),
        };
        self.numbers.chunks(self.width).enumerate().map(of).max().unwrap_or(0)
    }

    pub fn events_of(&self, member: usize) -> u64 {
        self.numbers[member * self.width..][..self.width - 2]
            .iter()
            .map(|count| count.widen() as u64)
            .sum()
    }
}

/// A history with a row of times, from which the results are copied.
pub struct History<'a, T: Scalar> {
    pub call: &'a Call<'a>,
    pub batch: &'a Batch<'a, T::Real>,
    pub slots: View<'a, T>,
    pub n: usize,
}

impl<T: Scalar> History<'_, T> {
    fn part(&self, rows: Range<usize>, first: usize, count: usize) -> Result<View<'_, T>> {
        let axis = self.batch.shape.len();
        self.slots.clone().slice(axis, rows, 1)?.slice(axis + 1, first..first + count, 1)
    }

    fn copied<U: Scalar>(&self, view: View<'_, U>) -> Result<Array<U>> {
        let mut copy = self.batch.allocate(self.call, &view.shape()[self.batch.shape.len()..])?;
        self.call.transfer(view, copy.view_mut()).map(|()| copy)
    }

    pub fn states(&self, count: usize) -> Result<Array<T>> {
        self.copied(self.part(0..self.n, 0, count)?)
    }

    pub fn occurrences(&self, first: usize, count: usize) -> Result<Occurrences<T>> {
        let axis = self.batch.shape.len();
        let times =
            self.part(self.n..self.n + 1, first, count)?.into_parts().slice(axis + 2, 0..1, 1)?;
        Ok(Occurrences {
            t: self.copied(times)?.reshape([&self.batch.shape[..], &[count]].concat())?,
            y: self.copied(self.part(0..self.n, first, count)?.swap_axes(axis, axis + 1)?)?,
        })
    }

    pub fn dense(&self, first: usize, steps: usize, terms: usize) -> Result<DenseOutput<T>> {
        let view = self.part(0..self.n + 1, first, steps * terms)?;
        let mut copy = Array::host_zeros(view.shape())?;
        self.call.transfer(view, copy.view_mut())?;
        Ok(DenseOutput {
            coefficients: copy
                .reshape([&self.batch.shape[..], &[self.n + 1, steps, terms]].concat())?,
        })
    }
}
