//! Central differences over shrinking steps, extrapolated to a step of 0.

use tercet_core::Status;
use tercet_program::{Condition, Expr};

use super::{NOT_HOLOMORPHIC, Problem};
use crate::solver::{Solver, all, either, first, number, size, verdict};

/// Each step is this much shorter than the last. It is no simple ratio, so that the steps do not
/// all fall on the period of a function.
const SHRINKAGE: f64 = 2.17;

/// The first step, as a share of `|x|`. At `x = 0` it is only a guess, from which the steps grow or shrink.
const FIRST_STEP: f64 = 0.11;

/// While the function changes by no more than its rounding, the first step grows by this factor,
/// at most this many times, in single and in double precision.
const GROWTH: [f64; 2] = [64.0, 1_048_576.0];
const MAX_GROWTHS: f64 = 7.0;

/// Columns of Richardson's table, each of which gains two orders.
const COLUMNS: usize = 5;

/// Enough to come down from a guess that is 10⁵⁰ times too long.
const MAX_STEPS: f64 = 170.0;

/// A direction's phase is the number of times that its first step has grown, and then one of these.
const SHRINKING: f64 = -1.0;
const SECOND_TRY: f64 = -2.0;

/// The state of each direction is its step, its phase, and an [`Entry`] for each output.
pub(super) struct Richardson<'a>(pub Problem<'a>);

/// What is known of one output's derivative in one direction.
#[derive(Clone, Copy)]
struct Entry {
    /// The best value, its error, and what that error should be small beside.
    best: [Expr; 3],
    /// The function at `x`.
    centre: Expr,
    /// How far the mean of the last two values was from that.
    bend: Expr,
    /// How far any value has been from it.
    swing: Expr,
    /// The table's last row.
    row: [Expr; COLUMNS],
}

impl Entry {
    const LEN: usize = 6 + COLUMNS;

    fn read(state: &[Expr]) -> Self {
        let [centre, bend, swing] = first(&state[3..]);
        Self { best: first(state), centre, bend, swing, row: first(&state[6..]) }
    }

    fn state(self) -> Vec<Expr> {
        [&self.best[..], &[self.centre, self.bend, self.swing], &self.row].concat()
    }
}

/// One direction's next state.
struct Refined {
    state: Vec<Expr>,
    is_done: Condition,
    is_accurate: Condition,
}

impl Richardson<'_> {
    fn direction_len(&self) -> usize {
        2 + Entry::LEN * self.0.function.tape.outputs().len()
    }

    fn magnitude(&self, direction: usize, given: &[Expr]) -> Expr {
        let parts = self.0.x_parts;
        size(number(&given[1 + direction / parts * parts..][..parts]))
    }

    fn entry(&self, state: &[Expr], output: usize, direction: usize) -> Entry {
        Entry::read(&state[4 + direction * self.direction_len() + output * Entry::LEN..])
    }

    /// The best value so far, its error, and what that error should be small beside.
    pub fn best(&self, state: &[Expr], output: usize, direction: usize) -> [Expr; 3] {
        self.entry(state, output, direction).best
    }

    fn is_accurate(&self, entry: &Entry) -> Condition {
        entry.best[1].le(self.0.attainable() * entry.best[2])
    }

    /// Adds the function's values at `x ± h` to an entry, and tells whether shorter steps can gain nothing.
    fn extrapolate(
        &self,
        old: Entry,
        [above, upper]: [Expr; 2],
        [below, lower]: [Expr; 2],
        h: Expr,
        magnitude: Expr,
    ) -> (Entry, Condition) {
        let epsilon = self.0.precision.epsilon();
        let level = upper.abs().greater(lower.abs());
        let mut value = (upper - lower) / (above - below);
        let noise = 2.0 * epsilon * (level + (value * above).abs()) / h;
        let bend = (0.5 * (upper + lower) - old.centre).abs();
        let change = (upper - old.centre).abs() + (lower - old.centre).abs();
        let swing = change.greater(old.swing);
        // Only steps that resolve the function bring the mean nearer to its value at `x`, as their square.
        let is_resolved = bend.le(0.35 * old.bend + 8.0 * noise * h);
        let mut new = Entry { bend, swing, ..old };
        for (order, earlier) in (1..).zip(old.row) {
            new.row[order as usize - 1] = value;
            value += (value - earlier) * (SHRINKAGE.powi(2 * order) - 1.0).recip();
            let error = (value - earlier).abs() + noise;
            let scale = value.abs() + level / magnitude.greater(h);
            // Steps far too long give small slopes with small errors, which a true one must displace.
            let is_first_sound = error.le(epsilon.sqrt() * value.abs()) & !self.is_accurate(&new);
            let is_better = (error.lt(new.best[1]) | is_first_sound) & is_resolved;
            new.best = first(&either(is_better, &[value, error, scale], &new.best));
        }
        let [value, error, _] = new.best;
        let is_settled = self.is_accurate(&new) | change.le(1e3 * epsilon * level);
        (new, (error.le(4.0 * noise) & is_settled) | error.le(64.0 * epsilon * value.abs()))
    }

    /// A longer first step, and the next phase, which is positive if that step is to be taken.
    ///
    /// Once it has begun to grow, it goes on until the function changes by a thousandth. The root
    /// keeps it from passing that mark, even beside an extremum.
    fn grow(&self, h: Expr, phase: Expr, entries: &[Entry]) -> (Expr, Expr) {
        let precision = self.0.precision;
        let factor = precision.either(GROWTH[0], GROWTH[1]);
        let share = |entry: &Entry| entry.swing / (entry.centre.abs() + precision.tiny());
        let change = entries.iter().map(share).fold(0.0.into(), Expr::greater);
        let is_finite = all(entries.iter().map(|entry| entry.bend.is_finite()));
        let may_grow = phase.ge(0.0) & phase.lt(MAX_GROWTHS) & is_finite;
        let is_lost = change.le(64.0 * precision.epsilon());
        let is_faint = phase.gt(0.0) & change.lt(1e-3);
        let longer = h * is_lost.select(factor, (0.1 / change).sqrt());
        let grows = may_grow & (is_lost | is_faint) & (longer * factor).is_finite();
        (longer, grows.select(phase + 1.0, phase.lesser(SHRINKING)))
    }

    fn refine(&self, direction: usize, state: &[Expr], given: &[Expr]) -> Refined {
        let [h, phase] = first(state);
        let magnitude = self.magnitude(direction, given);
        let [(above, upper), (below, lower)] = [h, -h].map(|offset| {
            let mut inputs = given[1..].to_vec();
            inputs[direction] += offset;
            (inputs[direction], self.0.function.call(&inputs, given))
        });
        let extrapolate = |(output, old): (usize, &[Expr])| {
            let [upper, lower] = [[above, upper[output]], [below, lower[output]]];
            self.extrapolate(Entry::read(old), upper, lower, h, magnitude)
        };
        let (entries, are_done): (Vec<_>, Vec<_>) =
            state[2..].chunks(Entry::LEN).enumerate().map(extrapolate).unzip();
        let is_done = all(are_done);

        // Where only some outputs are lost in rounding, the guess for x = 0 gets a try as well.
        let faint = self.0.precision.either(1e-2, 1e-6);
        let are_seen = all(entries.iter().map(|entry| entry.swing.ge(faint * entry.centre.abs())));
        let may_retry = phase.eq(SHRINKING) & given[0].eq(0.0);
        let retries = is_done & !are_seen & may_retry & magnitude.greater(h).lt(1e-3 * FIRST_STEP);
        let (longer, next_phase) = self.grow(h, phase, &entries);
        let grows = next_phase.gt(0.0);

        let shorter = is_done.select(h, h * SHRINKAGE.recip());
        let mut next = vec![
            grows.select(longer, retries.select(FIRST_STEP, shorter)),
            retries.select(SECOND_TRY, next_phase),
        ];
        for &entry in &entries {
            // A row is of use only before the next shorter step.
            let row = first(&either(is_done | grows, &[f64::NAN.into(); COLUMNS], &entry.row));
            next.extend(Entry { row, ..entry }.state());
        }
        let is_accurate = all(entries.iter().map(|entry| self.is_accurate(entry)));
        Refined { state: next, is_done: is_done & !retries, is_accurate }
    }
}

impl Solver for Richardson<'_> {
    fn key(&self) -> Vec<u64> {
        self.0.key()
    }

    fn evaluations(&self) -> [usize; 2] {
        [1, 2 * self.0.directions()]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let directions = 0..self.0.directions();
        let centres = self.0.function.call(&given[1..], given);
        let is_finite =
            all(given[1..][directions.clone()].iter().chain(&centres).map(|x| x.is_finite()));
        let mut state = vec![verdict([(!is_finite, Status::NotFinite)]), 0.0.into()];
        let nan = Expr::from(f64::NAN);
        for direction in directions {
            let x = self.magnitude(direction, given);
            let chosen = FIRST_STEP * x.lt(self.0.precision.tiny().sqrt()).select(1.0, x);
            state.extend(either(
                given[0].gt(0.0),
                &[given[0], SHRINKING.into()],
                &[chosen, 0.0.into()],
            ));
            for &centre in &centres {
                let best = [nan, f64::INFINITY.into(), nan];
                let entry =
                    Entry { best, centre, bend: nan, swing: 0.0.into(), row: [nan; COLUMNS] };
                state.extend(entry.state());
            }
        }
        state
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let refine = |(direction, own)| self.refine(direction, own, given);
        let refined: Vec<_> =
            state[2..].chunks(self.direction_len()).enumerate().map(refine).collect();
        let steps = state[1] + 1.0;
        let mut next = vec![0.0.into(), steps];
        next.extend(refined.iter().flat_map(|own| own.state.iter().copied()));

        let ends = all(refined.iter().map(|own| own.is_done)) | steps.ge(MAX_STEPS);
        // The slope along an imaginary axis is only a check, and has no value across a branch cut.
        let is_accurate = all(refined.iter().step_by(self.0.x_parts).map(|own| own.is_accurate));
        let depends_on_direction = self.0.depends_on_direction(|output, direction| {
            let entry = self.entry(&next, output, direction);
            let doubt = entry.best[1].greater(self.0.attainable() * entry.best[2]);
            [entry.best[0], doubt]
        });
        next[0] = verdict([
            (ends & is_accurate & depends_on_direction, NOT_HOLOMORPHIC),
            (ends & is_accurate, Status::Ok),
            (ends, Status::NotConverged),
        ]);
        next
    }

    fn finish(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        self.0.results(|output, direction| first(&self.best(state, output, direction)))
    }
}
