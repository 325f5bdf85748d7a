//! What a member writes to its history: its states at given times, its events, and the interpolants of its steps.
//!
//! The slots come in that order. Each holds the user's state. With events or interpolants it also holds one more
//! component, which is a time.

use tercet_core::tape::Op;
use tercet_core::{Error, Result};
use tercet_program::{Condition, Expr, Table, repeat};

use super::KERNEL;
use super::interpolant::Interpolant;
use crate::solver::first;

/// The most times in a [`Timetable`], and slots in a history. Single precision counts exactly up to here.
pub const MAX_SLOTS: usize = 1 << 24;

/// A table of rising times between two infinite ones, and then of each one's place in the user's list.
#[derive(Clone, Copy)]
pub struct Timetable {
    pub slot: u32,
    /// The halvings that find a time in it.
    pub depth: u32,
}

impl Timetable {
    /// The table of some times, if there are any.
    pub fn table(times: &[f64]) -> Result<Option<Table>> {
        if times.iter().any(|time| !time.is_finite()) {
            return Err(Error::invalid(format!("{KERNEL}: t_eval and t_stops must be finite.")));
        }
        if times.is_empty() {
            return Ok(None);
        }
        let mut rows: Vec<_> =
            times.iter().enumerate().map(|(place, &time)| [time, place as f64]).collect();
        rows.extend([[f64::NEG_INFINITY, -1.0], [f64::INFINITY, -1.0]]);
        rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
        Table::list(
            KERNEL,
            [0, 1].iter().flat_map(|&column| rows.iter().map(move |row| row[column])).collect(),
        )
        .map(Some)
    }

    pub fn entry(self, index: Expr) -> Expr {
        Expr::apply(Op::Lookup(self.slot), &[index])
    }

    /// The index of the first time that is not behind the start. The user has given `count` of them.
    pub fn first(self, count: Expr, start: Expr, direction: Expr) -> Expr {
        let is_forward = direction.gt(0.0);
        let last_below = (0..self.depth).rev().fold(Expr::from(0.0), |index, level| {
            let trial = (index + f64::from(1 << level)).lesser(count + 1.0);
            let time = self.entry(trial);
            (time.lt(start) | (!is_forward & time.eq(start))).select(trial, index)
        });
        last_below + Expr::from(is_forward)
    }
}

/// How much a history has room for. As inputs, these numbers leave the program and its bits as they are.
#[derive(Clone, Copy)]
pub struct Room<V> {
    pub times: V,
    /// For each event.
    pub occurrences: V,
    pub steps: V,
}

impl Room<Expr> {
    pub fn read(inputs: &[Expr]) -> Self {
        let [times, occurrences, steps] = first(inputs);
        Self { times, occurrences, steps }
    }
}

/// The form of a history.
#[derive(Clone, Copy)]
pub struct Records {
    pub times: Option<Timetable>,
    pub events: usize,
    /// The slots of one step's interpolant, or 0. Their times are the start of the step, its length, and where it was cut.
    pub terms: usize,
    /// The real numbers in the user's state, and in one component of it.
    pub block: usize,
    pub parts: usize,
}

impl Records {
    pub fn has_time_row(self) -> bool {
        self.events + self.terms > 0
    }

    pub fn key(self) -> [u64; 4] {
        let times = self.times.map_or([0; 2], |times| [times.slot, times.depth].map(u64::from));
        [times[0], times[1], self.terms as u64, self.parts as u64]
    }

    /// Returns `carrier`, which must reach an output.
    fn write(self, carrier: Expr, wanted: Condition, slot: Expr, time: Expr, y: &[Expr]) -> Expr {
        let time = &[time, 0.0.into()][..if self.has_time_row() { self.parts } else { 0 }];
        let operands = [&[carrier, wanted.select(slot, -1.0)], &y[..self.block], time].concat();
        wanted.select(Expr::apply(Op::Record, &operands), carrier)
    }

    /// Records the given times from the index `next` on, as far as a step has `reached`. Returns the index that follows.
    pub fn write_times(
        self,
        room: Room<Expr>,
        next: Expr,
        (interpolant, direction): (&Interpolant, Expr),
        reached: &[Expr],
        is_taken: Condition,
    ) -> Expr {
        let Some(times) = self.times else { return next };
        let (last, _) = repeat(&[next], Some(MAX_SLOTS as u32), |state| {
            let (time, slot) = (times.entry(state[0]), times.entry(state[0] + room.times + 2.0));
            let between = interpolant.point((time - interpolant.t) / interpolant.h);
            let point = time.eq(reached[0]).choose(reached.to_vec(), between);
            let is_due = is_taken & (time * direction).le(reached[0] * direction);
            (is_due, vec![self.write(state[0] + direction, true.into(), slot, time, &point[1..])])
        });
        last[0]
    }

    /// Records the time and the state at an event that has occurred `count` times before. Returns `carrier`.
    pub fn write_event(
        self,
        room: Room<Expr>,
        carrier: Expr,
        (event, count): (usize, Expr),
        point: &[Expr],
        occurs: Condition,
    ) -> Expr {
        let slot = room.times + event as f64 * room.occurrences + count;
        self.write(carrier, occurs & count.lt(room.occurrences), slot, point[0], &point[1..])
    }

    /// Records the interpolant of a step that follows `count` others, and holds up to the time `reached`. Returns the new count.
    pub fn write_step(
        self,
        room: Room<Expr>,
        count: Expr,
        interpolant: &Interpolant,
        reached: Expr,
        is_taken: Condition,
    ) -> Expr {
        let first = room.times + self.events as f64 * room.occurrences + self.terms as f64 * count;
        let times = [interpolant.t, interpolant.h].into_iter().chain(std::iter::repeat(reached));
        let terms = interpolant.terms.iter().zip(times).take(self.terms).enumerate();
        terms.fold(count + Expr::from(is_taken), |carrier, (k, (term, time))| {
            self.write(carrier, is_taken & count.lt(room.steps), first + k as f64, time, term)
        })
    }
}
