//! The control of the steps: their lengths, the times that they must land on, and the verdict.
//!
//! No constant here has the dimension of a time, so a problem takes the same steps in any unit.

use std::f64::consts::LN_2;

use tercet_core::Status;
use tercet_program::{Condition, Expr, Precision};

use super::doubts::Doubts;
use super::events::{Events, Sighting, Watch};
use super::floors::Floors;
use super::given::{Given, Tolerances};
use super::interpolant::Interpolant;
use super::lookout::{Hidden, Lookout};
use super::measure::{Measure, Norm};
use super::options::OdeMethod;
use super::records::{Records, Timetable};
use super::rosenbrock;
use super::sensitivity::Parameter;
use super::state::{Position, State};
use super::stepper::{Attempt, Step};
use super::system::System;
use super::tableau::RODAS;
use crate::solver::{Solver, all, any, code, either, first, verdict};

/// A step is this much shorter than its predecessor's error suggests, and within these factors of it.
const SAFETY: f64 = 0.9;
const LEAST_FACTOR: f64 = 0.2;
const GREATEST_FACTOR: f64 = 8.0;

/// The fixed steps across the span, if the user gives no length.
const FIXED_STEPS: f64 = 1000.0;

/// While the steps have lost a component, they look for growth at least this often across the span.
const LOOKOUTS: f64 = 32.0;

/// How a first pass marks a member whose floors were not good enough. No other verdict uses it.
pub const NEEDS_SECOND_PASS: Status = Status::Overflow;

/// A step that an event cuts counts as no less than its length over this.
const CUT_SHORT: f64 = 4.0;

/// A step in which too much may hide is tried again with this share of its length.
const SEARCHING_FACTOR: f64 = 0.25;

/// Its outputs are the state, the time, the error, the event that ended the member, any counts of events and of recorded
/// steps, and any sensitivities.
pub struct Integrator<'a> {
    pub system: System<'a>,
    pub events: Events<'a>,
    /// The times at which the function may jump.
    pub stops: Option<Timetable>,
    pub records: Records,
    pub tolerances: Tolerances,
    pub method: OdeMethod,
    pub precision: Precision,
}

/// Where a step goes.
struct Target {
    end: Expr,
    /// Whether that is the next stop or the end of the span, and whether the stop comes first.
    lands: Condition,
    stops_first: Condition,
}

/// `log₂ x` within 0.09.
fn rough_log2(x: Expr) -> Expr {
    x.exponent() + (x.scale(-x.exponent()) - 1.0) * 1.39
}

/// `2ˣ` within a quarter, for `|x| ≤ 3`, and better near 0.
fn rough_exp2(x: Expr) -> Expr {
    (x * (LN_2 / 8.0) + 1.0).powi(8)
}

impl Integrator<'_> {
    /// The powers of this step's error and of the last one's in the next length.
    fn gains(&self) -> (f64, f64) {
        match self.method {
            OdeMethod::Tsit5 | OdeMethod::Rk4 => (0.17, 0.04),
            OdeMethod::Dop853 => (0.125, 0.0),
            OdeMethod::Rodas => (0.22, 0.04),
        }
    }

    fn is_fixed(&self) -> bool {
        self.method == OdeMethod::Rk4
    }

    /// A user's fixed step is never checked.
    fn is_users_step(&self, given: &Given<'_>) -> Condition {
        Condition::from(self.is_fixed()) & given.first_step.gt(0.0)
    }

    fn interpolates(&self) -> bool {
        self.records.times.is_some() || self.records.has_time_row()
    }

    fn carries_slope(&self) -> bool {
        self.method.tableau().is_some() && self.stops.is_none()
    }

    /// Whether each event costs one more evaluation.
    pub fn restarts_after_events(&self) -> bool {
        self.carries_slope() && self.events.go_on()
    }

    fn has_floors(&self) -> bool {
        matches!(self.tolerances, Tolerances::FirstPass | Tolerances::SecondPass)
    }

    fn given<'g>(&self, all: &'g [Expr]) -> Given<'g> {
        Given::read(all, &self.system, self.tolerances, self.method, self.precision)
    }

    /// The lengths of the floors, the lookout, the slope, what is lost, and the doubts. Each is 0 if it is not needed.
    fn lengths(&self) -> [usize; 5] {
        let n = self.system.equations();
        [
            usize::from(self.has_floors()) * Floors::len(n, self.is_fixed()),
            usize::from(self.system.plain.tape.reads(0)) * Lookout::LEN,
            usize::from(self.carries_slope()) * n,
            self.precision.either(n, 0),
            usize::from(self.has_floors()) * Doubts::len(n),
        ]
    }

    fn read(&self, state: &[Expr]) -> State {
        let mut rest = state[2..].iter().copied();
        let mut take = |count: usize| rest.by_ref().take(count).collect::<Vec<_>>();
        let [floors, lookout, slope, lost, doubts] = self.lengths();
        let [h, stop, due, taken] = first(&take(4));
        let [floors, lookout, y] = [floors, lookout, self.system.equations()].map(&mut take);
        let [t, last_log, error] = first(&take(3));
        let [slope, lost, doubts, watch] = [slope, lost, doubts, self.events.len()].map(&mut take);
        let position = Position { y, t, last_log, error, slope, lost, doubts, watch };
        State { h, stop, due, taken, floors, lookout, position }
    }

    /// The time and the user's part of a state.
    fn point(&self, t: Expr, y: &[Expr]) -> Vec<Expr> {
        [&[t], &y[..self.system.block()]].concat()
    }

    /// A length below which a step is lost in the rounding of `t`.
    fn resolution(&self, t: Expr) -> Expr {
        4.0 * self.precision.epsilon() * t.abs() + self.precision.tiny()
    }

    /// Hairer's rule for the first step (Solving ODEs I, §II.4), with times in units of that over
    /// which the state changes by its own size.
    fn first_step(&self, given: &Given<'_>, slope: &[Expr]) -> Expr {
        // A component at 0 with no tolerance of its own has no size to compare with.
        let weight = |(y, &atol): (&Expr, &Expr)| {
            let tolerance = atol + given.rtol * y.abs();
            tolerance.gt(given.terms.grain).select(tolerance.recip(), 0.0)
        };
        let weights: Vec<_> = given.y0.iter().zip(&given.atols).map(weight).collect();
        let norm = |values: &[Expr]| {
            values.iter().zip(&weights).fold(0.0.into(), |most: Expr, (&value, &weight)| {
                (value * weight).abs().greater(most)
            })
        };
        let (span, size, speed) =
            ((given.end - given.start).abs(), norm(&given.y0).greater(1.0), norm(slope));
        let is_still = (speed * span).lt(1e-5);
        let unit = is_still.select(1e-4 * span, (size / speed).lesser(span));
        let probe = 0.01 * unit * given.direction;
        let moved: Vec<_> =
            given.y0.iter().zip(slope).map(|(&y, &slope)| y + probe * slope).collect();
        let later =
            self.system.function.call(&[&[given.start + probe], &moved[..]].concat(), given.all);
        let later = self.system.differential(&later);
        let bend = norm(
            &later.iter().zip(slope).map(|(&later, &slope)| later - slope).collect::<Vec<_>>(),
        );
        let (now, before) = self.gains();
        unit * (0.01 / (unit * (100.0 * bend).greater(speed))).powf(now + 0.75 * before).lesser(1.0)
    }

    /// The step ends at the first of the span's end and the next stop, if that is in reach.
    fn target(&self, state: &State, given: &Given<'_>) -> Target {
        let (t, direction) = (state.position.t, given.direction);
        let stop = self.stops.map(|stops| stops.entry(state.stop));
        let stops_first =
            stop.map_or(false.into(), |time| (time * direction).le(given.end * direction));
        let landmark = stops_first.select(stop.unwrap_or(t), given.end);
        let lands = ((landmark - t) * direction)
            .le(state.h * if self.is_fixed() { 1.0 + 1e-4 } else { 1.01 });
        Target { end: lands.select(landmark, (t + state.h * direction).hold()), lands, stops_first }
    }

    fn span<'s>(
        &'s self,
        given: &Given<'s>,
        [t, end]: [Expr; 2],
        y: &'s [Expr],
        lost: &'s [Expr],
    ) -> Step<'s> {
        let h = (end - t).hold();
        let inset = |t: Expr| self.resolution(t).lesser(0.25 * h.abs()) * given.direction;
        let ends = if self.stops.is_some() { [t + inset(t), end - inset(end)] } else { [t, end] };
        Step {
            system: &self.system,
            given: given.all,
            y,
            t,
            h,
            ends,
            lost,
            interpolates: self.interpolates(),
        }
    }

    /// The sizes below which a component counts as 0.
    fn negligible(atols: &[Expr], rtol: Expr) -> Vec<Expr> {
        atols.iter().map(|&atol| atol / rtol.sqrt()).collect()
    }

    /// `slope` is the derivative that the last step has left, if any.
    fn attempt(&self, step: &Step<'_>, slope: &[Expr], atols: &[Expr], rtol: Expr) -> Attempt {
        match self.method.tableau() {
            Some(tableau) if self.carries_slope() => step.explicit(tableau, slope.to_vec()),
            Some(tableau) => step.explicit(tableau, step.slope(0.0, step.y)),
            None => rosenbrock::attempt(step, &Self::negligible(atols, rtol), self.precision),
        }
    }

    /// The events' values at the end of a step, and whether a doubtful component sways each.
    fn event_values(
        &self,
        given: &Given<'_>,
        (end, y): (Expr, &[Expr]),
        doubts: Option<&Doubts>,
    ) -> (Vec<Expr>, Vec<Condition>) {
        let values = self.events.values(&self.point(end, y), given.all);
        let Some(doubts) = doubts else {
            return (values.clone(), vec![false.into(); values.len()]);
        };
        let (certain, has_doubt) = doubts.without_doubtful(&y[..self.system.block()], given.rtol);
        let others = self.events.values(&self.point(end, &certain), given.all);
        let is_swayed = |(&value, other): (&Expr, Expr)| {
            has_doubt & (value - other).abs().ge(0.5 * value.abs())
        };
        let swayed = values.iter().zip(others).map(is_swayed).collect();
        (values, swayed)
    }

    /// In a second pass the doubt is that of underflow, which is no crossing, so a swayed event keeps its value.
    fn sight(
        &self,
        watch: &Watch,
        given: &Given<'_>,
        path: (&Step<'_>, &Interpolant),
        (values, swayed): (&[Expr], &[Condition]),
        shares: &[Expr],
        is_good: Condition,
    ) -> Sighting {
        let is_ignored: Vec<_> =
            swayed.iter().map(|&is_swayed| given.terms.follows_decay & is_swayed).collect();
        let kept = |i: usize| is_ignored[i].select(watch.tallies[i].value, values[i]);
        let values: Vec<_> = (0..values.len()).map(kept).collect();
        let resolution = self.resolution(path.1.t.abs().greater(path.1.end.abs()));
        self.events.sight(watch, path, (&values, &is_ignored), shares, is_good, resolution)
    }

    /// The length that the error suggests for the next step, and the logarithm of that error.
    fn proposal(
        &self,
        state: &State,
        taken: Expr,
        square: Expr,
        is_good: Condition,
    ) -> (Expr, Expr) {
        let (now, before) = self.gains();
        let log = 0.5 * rough_log2(square.lesser(1e30).greater(1e-30));
        let wish = SAFETY.log2() - now * log + state.position.last_log.times(before.into());
        let most = is_good.select(GREATEST_FACTOR.log2(), SAFETY.log2());
        (taken * rough_exp2(wish.greater(LEAST_FACTOR.log2()).lesser(most)), log)
    }

    /// The position after an event has cut the step.
    fn after_event(&self, whole: Position, seen: &Sighting, given: &Given<'_>) -> Position {
        let t = seen.reached[0];
        let y = either(seen.is_cut, &seen.y, &whole.y);
        let peaks = &whole.doubts[..seen.shares.len()];
        let doubts = [peaks, &seen.shares].concat();
        let mut position = Position { y, t, doubts, watch: seen.watch.numbers(), ..whole };
        if self.events.go_on() {
            let slope = self.system.function.call(&[&[t], &seen.y[..]].concat(), given.all);
            position.slope = either(seen.is_cut, &slope, &position.slope);
            position.lost.iter_mut().for_each(|lost| *lost = seen.is_cut.select(0.0, *lost));
        }
        position
    }

    /// Writes a step that `is_taken` to the history. Returns the next time that is due, and the count of taken steps.
    fn record(
        &self,
        state: &State,
        given: &Given<'_>,
        interpolant: &Interpolant,
        seen: Option<&Sighting>,
        is_taken: Condition,
    ) -> [Expr; 2] {
        let (records, room) = (self.records, given.room);
        let reached =
            seen.map_or_else(|| interpolant.point(1.0.into()), |seen| seen.reached.clone());
        let due = records.write_times(
            room,
            state.due,
            (interpolant, given.direction),
            &reached,
            is_taken,
        );
        let mut taken = records.write_step(room, state.taken, interpolant, reached[0], is_taken);
        if let Some((seen, watch)) = seen.zip(Watch::read(&state.position.watch)) {
            for (event, (&occurs, tally)) in seen.occurs.iter().zip(watch.tallies).enumerate() {
                taken = records.write_event(room, taken, (event, tally.count), &reached, occurs);
            }
        }
        [due, taken]
    }
}

impl Solver for Integrator<'_> {
    fn key(&self) -> Vec<u64> {
        let stops = self.stops.map_or([0; 2], |stops| [stops.slot, stops.depth].map(u64::from));
        let settings = [self.method as u64, self.tolerances as u64];
        [&stops[..], &settings, &self.records.key(), &self.events.key(), &self.system.key()]
            .concat()
    }

    fn evaluations(&self) -> [usize; 2] {
        let calls_host = self.system.plain.tape.calls_host();
        let (each, to_interpolate) = match self.method.tableau() {
            Some(tableau) => {
                let restarts = !self.carries_slope()
                    && (self.method != OdeMethod::Dop853 || self.interpolates());
                (tableau.rows.len() + usize::from(restarts), tableau.extra_stages.len())
            }
            None => (RODAS.len() + usize::from(calls_host) * (2 * self.system.block() + 1), 1),
        };
        let for_doubts = usize::from(self.has_floors() && calls_host);
        [
            if self.is_fixed() { 1 } else { 2 },
            each + for_doubts + usize::from(self.interpolates()) * to_interpolate,
        ]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let (mut given, zero) = (self.given(given), Expr::from(0.0));
        if self.has_floors() {
            let lifted = Doubts::lifted(&given.y0, given.terms);
            given.y0 = either(self.is_users_step(&given), &given.y0, &lifted);
        }
        let slope = self.system.function.call(&[&[given.start], &given.y0[..]].concat(), given.all);
        let numbers = given.y0.iter().chain(&slope).chain([&given.terms.span]);
        let is_finite = all(numbers.map(|value| value.is_finite()));
        let mut fault = zero;
        if self.system.mass.is_some() {
            let tolerances: Vec<_> = given
                .y0
                .iter()
                .zip(&given.atols)
                .map(|(y, &atol)| atol + given.rtol * y.abs())
                .collect();
            let end = given.start + self.precision.epsilon().sqrt() * (given.end - given.start);
            let step = self.span(&given, [given.start, end], &given.y0, &[]);
            let floors = Self::negligible(&given.atols, given.rtol);
            (given.y0, fault) =
                rosenbrock::consistent_start(&step, [&floors, &tolerances], self.precision);
        }
        let chosen = match self.method {
            OdeMethod::Rk4 => given.terms.span / FIXED_STEPS,
            _ => self.first_step(&given, &self.system.differential(&slope)),
        };
        let h = given.first_step.gt(0.0).select(given.first_step, chosen);
        let first = |times: Option<Timetable>, count| {
            times.map_or(zero, |times| times.first(count, given.start, given.direction))
        };
        let [floors, lookout, slopes, lost, doubts] = self.lengths();
        let state = State {
            h: h.lesser(given.max_step).greater(self.resolution(given.start)),
            stop: first(self.stops, given.stop_count),
            due: first(self.records.times, given.room.times),
            taken: zero,
            floors: Floors::start(&given.y0, given.rtol, self.is_fixed())[..floors].to_vec(),
            lookout: vec![zero; lookout],
            position: Position {
                y: given.y0.clone(),
                t: given.start,
                last_log: zero,
                error: zero,
                slope: slope[..slopes].to_vec(),
                lost: vec![zero; lost],
                doubts: Doubts::start(&given.y0, given.terms).state()[..doubts].to_vec(),
                watch: self.events.start(&self.point(given.start, &given.y0), given.all),
            },
        };
        state.numbers(is_finite.select(fault, code(Status::NotFinite)), zero)
    }

    fn step(&self, numbers: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let (given, steps, state) = (self.given(given), numbers[1] + 1.0, self.read(numbers));
        let [never, is_fixed] = [false, self.is_fixed()].map(Condition::from);
        let old = &state.position;
        let floors = Floors::read(&state.floors, old.y.len());
        let doubts = Doubts::read(&old.doubts);

        let Target { end, lands, stops_first } = self.target(&state, &given);
        let step = self.span(&given, [old.t, end], &old.y, &old.lost);
        let attempt = self.attempt(
            &step,
            &old.slope,
            &given.atols_above(floors.as_ref().map(Floors::levels)),
            given.rtol,
        );
        let (length, shortest) = (step.h.abs(), 2.0 * self.resolution(old.t));
        let lookout = Lookout::read(&state.lookout).map(|lookout| {
            (lookout, Hidden::new(&step, &attempt, given.terms.span, self.precision))
        });
        let hidden = lookout.as_ref().map_or(&[][..], |(_, hidden)| &hidden.sizes);
        let is_sudden = any(hidden.iter().map(|size| size.gt(0.0)));

        let (raised, levels) = floors
            .as_ref()
            .zip(doubts.as_ref())
            .map(|(floors, doubts)| {
                let is_followed = |i| doubts.is_followed(i, &step, &attempt, given.terms);
                let (raised, mut levels) = floors.raised(
                    &step,
                    &attempt,
                    given.rtol,
                    (shortest, is_sudden),
                    is_followed,
                    self.precision,
                );
                doubts.excuse(&mut levels, &step, &attempt, given.terms);
                (raised, levels)
            })
            .unzip();
        let atols = given.atols_above(levels.as_deref());
        let norm = Norm::new(&step, &attempt, &atols, given.rtol);
        let Measure { square, largest, missed } =
            norm.measure(self.method, steps, &step, &attempt, hidden);
        let review =
            doubts.as_ref().map(|doubts| doubts.review(&step, &attempt, &atols, given.terms));
        let (values, swayed) = self.event_values(
            &given,
            (end, &attempt.y),
            review.as_ref().map(|review| &review.doubts),
        );

        let is_finite = attempt.y.iter().map(|y| y.abs()).sum::<Expr>().is_finite()
            & all(values.iter().map(|value| !value.is_nan()));
        let looks_right = is_finite & (is_fixed | square.le(1.0));
        let may_hide = !is_fixed & norm.square(hidden).gt(1.0) & length.gt(2.0 * shortest);
        let (searches, lookout) = lookout.map_or((never, Vec::new()), |(lookout, hidden)| {
            lookout.judge(&hidden, looks_right, may_hide)
        });
        let accepts = looks_right & !searches;

        let interpolant = self.interpolates().then(|| Interpolant::new(&step, &attempt, end));
        let seen = Watch::read(&old.watch).zip(interpolant.as_ref()).map(|(watch, interpolant)| {
            let shares = review.as_ref().map_or(&[][..], |review| review.doubts.shares());
            self.sight(&watch, &given, (&step, interpolant), (&values, &swayed), shares, accepts)
        });
        let [due, taken] = interpolant.as_ref().map_or([state.due, state.taken], |interpolant| {
            self.record(&state, &given, interpolant, seen.as_ref(), accepts)
        });

        let (proposed, log) =
            self.proposal(&state, length, is_finite.select(square, 1e30), looks_right);
        // A step that was cut short to land says little against the length before it.
        let proposed = (looks_right & lands).select(proposed.greater(state.h), proposed);
        let longest = review.as_ref().map_or(given.max_step, |review| {
            review
                .has_lost_one
                .select(given.terms.span / LOOKOUTS, f64::INFINITY)
                .lesser(given.max_step)
        });
        let proposed = searches.select(SEARCHING_FACTOR * length, proposed);
        // Steps that far outlast the waits between events would round the states there coarsely.
        let proposed = seen.as_ref().map_or(proposed, |seen| {
            let travelled = (seen.reached[0] - old.t).abs().greater(length / CUT_SHORT);
            seen.is_cut.select((2.0 * travelled).lesser(proposed), proposed)
        });
        let h = is_fixed.select(state.h, proposed.lesser(longest).greater(self.resolution(end)));

        // In a user's fixed step nothing would notice growth from a bottom.
        let is_users_step = self.is_users_step(&given);
        let kept = review.as_ref().map_or(&attempt.y, |review| &review.y);
        let whole = Position {
            y: either(is_users_step, &attempt.y, kept),
            t: end,
            last_log: lands.select(old.last_log, log.greater(-13.0)),
            error: old.error + largest,
            slope: attempt.slope[..old.slope.len()].to_vec(),
            lost: attempt.lost.clone(),
            doubts: review.as_ref().map_or(Vec::new(), |review| review.doubts.state()),
            watch: Vec::new(),
        };
        let new = match &seen {
            Some(seen) => self.after_event(whole, seen, &given),
            None => whole,
        };
        let arrives = accepts & lands & seen.as_ref().map_or(true.into(), |_| new.t.eq(end));
        let fires = seen.as_ref().map_or(never, |seen| seen.watch.fired.ge(0.0));
        let is_done = fires | (arrives & !stops_first);
        let is_stuck = !looks_right & (is_fixed | length.le(shortest));
        let floors = floors.zip(raised).map_or(Vec::new(), |(floors, raised)| {
            floors.or(accepts, &raised.advanced(&attempt.y, &missed, given.rtol))
        });

        let is_too_long = match Floors::read(&floors, old.y.len()) {
            Some(floors) => (is_done | is_stuck) & floors.is_in_debt(),
            None => is_finite & square.gt(1.0),
        };
        let is_in_doubt = review.as_ref().map_or(never, |review| {
            accepts & (review.matters | (!given.terms.follows_decay & any(swayed))) & !is_users_step
        });
        let is_all_faint = review.as_ref().map_or(never, |review| {
            review.doubts.are_all_faint(given.terms) & any(given.y0.iter().map(|y| y.ne(0.0)))
        });
        let can_repeat = self.tolerances == Tolerances::FirstPass && !self.is_fixed();
        let is_spoiled = seen
            .as_ref()
            .map_or(never, |seen| seen.is_cut & !all(seen.y.iter().map(|y| y.is_finite())));
        let verdict = verdict([
            (is_fixed & !is_users_step & is_too_long, Status::NotConverged),
            (is_done & is_all_faint & !is_users_step, Status::NotConverged),
            (is_in_doubt, if can_repeat { NEEDS_SECOND_PASS } else { Status::NotConverged }),
            (is_spoiled | (is_stuck & (!is_finite | square.is_nan())), Status::NotFinite),
            (is_done, Status::Ok),
            (seen.as_ref().map_or(never, |seen| seen.piles_up), Status::TooManyEvents),
            (is_stuck | (is_fixed & !lands & length.eq(0.0)), Status::StepTooSmall),
            (steps.ge(given.max_steps), Status::NotConverged),
        ]);
        let stop = (arrives & stops_first).select(state.stop + given.direction, state.stop);
        let head = [verdict, steps, h, stop, due, taken];
        [&head[..], &floors, &lookout, &either(accepts, &new.numbers(), &old.numbers())].concat()
    }

    fn only_sampled(&self, state: &[Expr], given: &[Expr]) -> Condition {
        let State { lookout, position, .. } = self.read(state);
        let is_unchecked = self.is_users_step(&self.given(given));
        let in_time =
            Lookout::read(&lookout).map_or(false.into(), |own| own.only_sampled() | is_unchecked);
        let point = self.point(position.t, &position.y);
        Watch::read(&position.watch)
            .map_or(in_time, |watch| in_time | self.events.only_sampled(&watch, &point, given))
    }

    fn finish(&self, numbers: &[Expr], _: &[Expr]) -> Vec<Expr> {
        let State { position, taken, due, .. } = self.read(numbers);
        let solved = |value: Expr| numbers[0].eq(code(Status::Ok)).select(value, f64::NAN);
        let watch = Watch::read(&position.watch);
        let fired = watch.as_ref().map_or((-1.0).into(), |watch| watch.fired);
        // The two counters carry the records, and so must reach an output.
        let counts = watch
            .iter()
            .flat_map(|watch| &watch.tallies)
            .map(|tally| tally.count)
            .chain([taken, due]);
        let counts = counts.filter(|_| self.interpolates());

        let (n, parts) = (self.system.block(), self.records.parts);
        let (y, blocks) = position.y.split_at(n);
        let arguments = self
            .system
            .parameters
            .iter()
            .filter(|own| matches!(own, Parameter::Argument(_)))
            .count();
        let (by_arguments, by_start) = blocks.split_at(n * arguments);
        let by_rows = |blocks: &[Expr]| -> Vec<Expr> {
            let row = |i: usize| blocks.chunks(n).flat_map(move |block| &block[i..i + parts]);
            (0..n).step_by(parts).flat_map(row).map(|&value| solved(value)).collect()
        };
        let head = y.iter().map(|&y| solved(y)).chain([position.t, solved(position.error), fired]);
        head.chain(counts).chain(by_rows(by_arguments)).chain(by_rows(by_start)).collect()
    }
}
