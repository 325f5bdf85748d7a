//! The control of the steps: their lengths, the times that they must land on, and the verdict.
//!
//! No constant here has the dimension of a time, so a problem takes the same steps in any unit.

use std::f64::consts::LN_2;

use tercet_core::Status;
use tercet_core::tape::Op;
use tercet_program::{Condition, Expr, Precision};

use super::OdeMethod;
use super::doubts::{Doubts, Terms};
use super::events::{Events, Watch};
use super::floors::Floors;
use super::stepper::{Attempt, Step};
use super::tableau::{DOP853, RK4, RODAS, TSIT5, Tableau};
use crate::solver::{Callee, Solver, all, any, code, either, first, verdict};

/// A step is this much shorter than its predecessor's error suggests, and within these factors of it.
const SAFETY: f64 = 0.9;
const LEAST_FACTOR: f64 = 0.2;
const GREATEST_FACTOR: f64 = 8.0;

/// The fixed steps across the span, if the user gives no length.
const FIXED_STEPS: f64 = 1000.0;

/// While an implicit method has lost a component, it looks for growth at least this often across the span.
const LOOKOUTS: f64 = 32.0;

/// How a first pass marks a member whose floors were not good enough. No other verdict uses it.
pub const NEEDS_SECOND_PASS: Status = Status::Overflow;

/// Where the absolute tolerances come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tolerances {
    /// The user gives one for all components.
    Shared,
    /// The user gives one for each.
    Own,
    /// They are [`Floors`].
    FirstPass,
    /// The same, but an input after `y0` is 1 for each member that follows its decaying components.
    SecondPass,
}

/// The table of times to land on.
#[derive(Clone, Copy)]
pub struct Stops {
    pub slot: u32,
    /// The halvings that find a time in it.
    pub depth: u32,
}

impl Stops {
    fn entry(self, index: Expr) -> Expr {
        Expr::apply(Op::Lookup(self.slot), &[index])
    }
}

/// Its state is `y`, `t`, the next length, the last error's logarithm, the sum of the errors, any
/// derivative that is carried over, any floors and doubts, the events' part, the next stop, and the slot to record in.
pub struct Integrator<'a> {
    pub function: Callee<'a>,
    pub events: Events<'a>,
    pub stops: Option<Stops>,
    /// Whether the function may jump where a step ends.
    pub restarts: bool,
    pub tolerances: Tolerances,
    pub method: OdeMethod,
    pub precision: Precision,
}

/// A member's inputs.
struct Given<'a> {
    all: &'a [Expr],
    start: Expr,
    end: Expr,
    direction: Expr,
    rtol: Expr,
    /// 0 if it is to be chosen.
    first_step: Expr,
    max_step: Expr,
    max_steps: Expr,
    stop_count: Expr,
    atols: Vec<Expr>,
    y0: &'a [Expr],
    terms: Terms,
}

impl Given<'_> {
    /// The absolute tolerance of each component.
    fn atols_above(&self, floors: Option<&[Expr]>) -> Vec<Expr> {
        let Some(floors) = floors else { return self.atols.clone() };
        self.atols.iter().zip(floors).map(|(&atol, &level)| atol + level).collect()
    }
}

/// How far a step has erred.
struct Measure {
    /// The square of the error in units of the tolerance.
    square: Expr,
    /// The largest error of a component.
    largest: Expr,
    /// For a fixed step that missed the tolerance, the error of each component that did.
    missed: Vec<Expr>,
}

/// `log₂ x` within 0.09.
fn rough_log2(x: Expr) -> Expr {
    x.exponent() + (x.scale(-x.exponent()) - 1.0) * 1.39
}

/// `2ˣ` within a quarter, for `|x| ≤ 3`, and better near 0.
fn rough_exp2(x: Expr) -> Expr {
    (x * (LN_2 / 8.0) + 1.0).powi(8)
}

/// The mean of `(value·weight)²`.
fn mean_square(values: &[Expr], weights: &[Expr]) -> Expr {
    values.iter().zip(weights).map(|(&value, &weight)| (value * weight).powi(2)).sum::<Expr>()
        * (1.0 / values.len() as f64)
}

impl Integrator<'_> {
    fn equations(&self) -> usize {
        self.function.tape.outputs().len()
    }

    fn tableau(&self) -> Option<&'static Tableau> {
        match self.method {
            OdeMethod::Tsit5 => Some(&TSIT5),
            OdeMethod::Dop853 => Some(&DOP853),
            OdeMethod::Rk4 => Some(&RK4),
            OdeMethod::Rodas => None,
        }
    }

    /// The powers of this step's error and of the last one's in the next length.
    fn gains(&self) -> (f64, f64) {
        match self.method {
            OdeMethod::Tsit5 | OdeMethod::Rk4 => (0.17, 0.04),
            OdeMethod::Dop853 => (0.125, 0.0),
            OdeMethod::Rodas => (0.22, 0.04),
        }
    }

    /// How many numbers of the derivative pass from one step to the next.
    fn slopes(&self) -> usize {
        if self.tableau().is_some() && !self.restarts { self.equations() } else { 0 }
    }

    /// Those, and in single precision what rounding has left out of the state.
    fn carried(&self) -> usize {
        self.slopes() + self.precision.either(self.equations(), 0)
    }

    fn has_floors(&self) -> bool {
        matches!(self.tolerances, Tolerances::FirstPass | Tolerances::SecondPass)
    }

    /// How many numbers the doubts take.
    fn doubts(&self) -> usize {
        if self.has_floors() { Doubts::len(self.equations()) } else { 0 }
    }

    /// How many numbers the floors take.
    fn floors(&self) -> usize {
        let is_fixed = self.method == OdeMethod::Rk4;
        if self.has_floors() { Floors::len(self.equations(), is_fixed) } else { 0 }
    }

    fn given<'g>(&self, all: &'g [Expr]) -> Given<'g> {
        let ([start, end, rtol, first_step, max_step, max_steps, stop_count], n) =
            (first(all), self.equations());
        let count = if self.tolerances == Tolerances::Own { n } else { 1 };
        let atols = (0..n).map(|i| all[7 + i % count] + self.precision.tiny()).collect();
        let (direction, y0) = (Expr::from(1.0).copysign(end - start), &all[7 + count..][..n]);
        let follows_decay = match self.tolerances {
            Tolerances::SecondPass => all[7 + count + n].gt(0.0),
            _ => false.into(),
        };
        Given {
            all,
            start,
            end,
            direction,
            rtol,
            first_step,
            max_step,
            max_steps,
            stop_count,
            atols,
            y0,
            terms: Terms {
                rtol,
                span: (end - start).abs(),
                follows_decay,
                precision: self.precision,
            },
        }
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
            tolerance.gt(self.precision.tiny()).select(tolerance.recip(), 0.0)
        };
        let weights: Vec<_> = given.y0.iter().zip(&given.atols).map(weight).collect();
        let norm = |values: &[Expr]| {
            values.iter().zip(&weights).fold(0.0.into(), |most: Expr, (&value, &weight)| {
                (value * weight).abs().greater(most)
            })
        };
        let (span, size, speed) =
            ((given.end - given.start).abs(), norm(given.y0).greater(1.0), norm(slope));
        let is_still = (speed * span).lt(1e-5);
        let unit = is_still.select(1e-4 * span, (size / speed).lesser(span));
        let probe = 0.01 * unit * given.direction;
        let moved: Vec<_> =
            given.y0.iter().zip(slope).map(|(&y, &slope)| y + probe * slope).collect();
        let later = self.function.call(&[&[given.start + probe], &moved[..]].concat(), given.all);
        let bend = norm(
            &later.iter().zip(slope).map(|(&later, &slope)| later - slope).collect::<Vec<_>>(),
        );
        let (now, before) = self.gains();
        unit * (0.01 / (unit * (100.0 * bend).greater(speed))).powf(now + 0.75 * before).lesser(1.0)
    }

    /// The first stop that is not behind the start.
    fn first_stop(stops: Stops, given: &Given<'_>) -> Expr {
        let is_forward = given.direction.gt(0.0);
        let last_below = (0..stops.depth).rev().fold(Expr::from(0.0), |index, level| {
            let trial = (index + f64::from(1 << level)).lesser(given.stop_count - 1.0);
            let time = stops.entry(trial);
            (time.lt(given.start) | (!is_forward & time.eq(given.start))).select(trial, index)
        });
        last_below + Expr::from(is_forward)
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
        let ends = if self.restarts { [t + inset(t), end - inset(end)] } else { [t, end] };
        Step { function: self.function, given: given.all, y, t, h, ends, lost }
    }

    /// `slope` is the derivative that the last step has left, if any.
    fn attempt(&self, step: &Step<'_>, slope: &[Expr], atols: &[Expr], rtol: Expr) -> Attempt {
        match self.tableau() {
            Some(tableau) if self.restarts => step.explicit(tableau, step.slope(0.0, step.y)),
            Some(tableau) => step.explicit(tableau, slope.to_vec()),
            None => {
                let floors: Vec<_> = atols.iter().map(|&atol| atol / rtol.sqrt()).collect();
                step.rosenbrock(&floors, self.precision)
            }
        }
    }

    /// The events' values at the end of a step, and whether a first pass can no longer trust one.
    ///
    /// In a second pass the doubt is that of underflow, which is no crossing, so the event keeps its value.
    fn event_values(
        &self,
        watch: &Watch,
        given: &Given<'_>,
        (end, y): (Expr, &[Expr]),
        doubts: Option<&Doubts>,
    ) -> (Vec<Expr>, Condition) {
        let values = self.events.values(end, y, given.all);
        let Some(doubts) = doubts else { return (values, false.into()) };
        let (certain, has_doubt) = doubts.without_doubtful(y, given.rtol);
        let others = self.events.values(end, &certain, given.all);
        let is_swayed = |(&value, other): (&Expr, Expr)| {
            has_doubt & (value - other).abs().ge(0.5 * value.abs())
        };
        let swayed: Vec<_> = values.iter().zip(others).map(is_swayed).collect();
        let follows_decay = given.terms.follows_decay;
        let kept = |i: usize| (follows_decay & swayed[i]).select(watch.values[i], values[i]);
        ((0..values.len()).map(kept).collect(), !follows_decay & any(swayed))
    }

    fn measure(
        &self,
        atols: &[Expr],
        rtol: Expr,
        steps: Expr,
        y: &[Expr],
        attempt: &Attempt,
    ) -> Measure {
        let weight = |i: usize| (atols[i] + rtol * y[i].abs().greater(attempt.y[i].abs())).recip();
        let weights: Vec<_> = (0..y.len()).map(weight).collect();
        let errors = &attempt.errors[0];
        let square = mean_square(errors, &weights);
        let largest =
            errors.iter().map(|error| error.abs()).reduce(Expr::greater).unwrap_or(square);
        let Some(second) = attempt.errors.get(1) else {
            return Measure { square, largest, missed: Vec::new() };
        };
        if self.method != OdeMethod::Rk4 {
            let share = (square / (square + 0.01 * mean_square(second, &weights))).lesser(1.0);
            let largest = largest * share.sqrt();
            return Measure { square: square * share, largest, missed: Vec::new() };
        }
        // Its share of the change raises it to the method's order, once the state has begun to move.
        let changes: Vec<_> = attempt.y.iter().zip(y).map(|(&new, &old)| new - old).collect();
        let rough = mean_square(second, &weights);
        let share = steps
            .gt(20.0)
            .select((100.0 * rough / mean_square(&changes, &weights)).lesser(1.0), 0.0);
        let square = (rough * share).greater(square);
        let sizes: Vec<_> = (0..y.len())
            .map(|i| (second[i].abs() * share.sqrt()).greater(errors[i].abs()))
            .collect();
        let missed = |(&size, &weight): (&Expr, &Expr)| {
            (square.gt(1.0) & (size * weight).gt(1.0)).select(size, 0.0)
        };
        Measure {
            square,
            largest: sizes.iter().copied().fold(largest, Expr::greater),
            missed: sizes.iter().zip(&weights).map(missed).collect(),
        }
    }
}

impl Solver for Integrator<'_> {
    fn key(&self) -> Vec<u64> {
        let stops = self.stops.map_or([0; 2], |stops| [stops.slot, stops.depth].map(u64::from));
        let mut key = [
            &self.function.key()[..],
            &stops,
            &[self.method as u64, self.restarts.into(), self.tolerances as u64],
        ]
        .concat();
        key.extend(
            self.events
                .0
                .iter()
                .flat_map(|(event, direction)| event.key().into_iter().chain([*direction as u64])),
        );
        key
    }

    fn evaluations(&self) -> [usize; 2] {
        let each = match self.tableau() {
            Some(tableau) => {
                tableau.rows.len() + usize::from(self.restarts && self.method != OdeMethod::Dop853)
            }
            None if self.function.tape.calls_host() => RODAS.len() + 2 * self.equations() + 1,
            None => RODAS.len(),
        };
        let for_doubts = usize::from(self.has_floors() && self.function.tape.calls_host());
        [if self.method == OdeMethod::Rk4 { 1 } else { 2 }, each + for_doubts]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let (given, zero) = (self.given(given), Expr::from(0.0));
        let slope = self.function.call(&[&[given.start], given.y0].concat(), given.all);
        let is_finite = all(given
            .y0
            .iter()
            .chain(&slope)
            .chain(&[given.end - given.start])
            .map(|value| value.is_finite()));
        let chosen = match self.method {
            OdeMethod::Rk4 => (given.end - given.start).abs() / FIXED_STEPS,
            _ => self.first_step(&given, &slope),
        };
        let h = given
            .first_step
            .gt(0.0)
            .select(given.first_step, chosen)
            .lesser(given.max_step)
            .greater(self.resolution(given.start));
        let stops = self
            .stops
            .map_or(Vec::new(), |stops| vec![Self::first_stop(stops, &given), (-1.0).into()]);
        let floors = Floors::start(given.y0, given.rtol, self.method == OdeMethod::Rk4);
        let (head, watch) = (
            [verdict([(!is_finite, Status::NotFinite)]), zero],
            self.events.start(given.start, given.y0, given.all),
        );
        [
            &head[..],
            given.y0,
            &[given.start, h, zero, zero],
            &slope[..self.slopes()],
            &vec![zero; self.carried() - self.slopes()],
            &floors[..self.floors()],
            &Doubts::start(given.y0).state()[..self.doubts()],
            &watch,
            &stops,
        ]
        .concat()
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let (given, steps, is_fixed) =
            (self.given(given), state[1] + 1.0, self.method == OdeMethod::Rk4);
        let (y, rest) = state[2..].split_at(self.equations());
        let ([t, h, last_log, error], (carried, rest)) =
            (first(rest), rest[4..].split_at(self.carried()));
        let (floors, rest) = rest.split_at(self.floors());
        let floors = Floors::read(floors, y.len());
        let (doubts, rest) = rest.split_at(self.doubts());
        let doubts = Doubts::read(doubts);
        let (watch, stop) =
            (self.events.read(rest), self.stops.map(|stops| (stops, rest[self.events.len()])));

        // The step ends at the first of the span's end, the next stop and an event, if that is in reach.
        let ahead = |time: Expr| (time - t) * given.direction;
        let stop_time = stop.map(|(stops, index)| stops.entry(index));
        let stops_first = stop_time
            .map_or(false.into(), |time| (time * given.direction).le(given.end * given.direction));
        let landmark = stops_first.select(stop_time.unwrap_or(t), given.end);
        let slack = (1e-4 * given.rtol.lesser(1e-6) * h)
            .greater(2.0 * self.resolution(t.abs().greater((t + h * given.direction).abs())));
        let aim = watch.as_ref().map(|watch| self.events.aim(watch, t, slack));
        let seeks_event = aim.map_or(false.into(), |aim| ahead(aim).lt(ahead(landmark)));
        let target = seeks_event.select(aim.unwrap_or(t), landmark);
        let lands = ahead(target).le(h * if is_fixed { 1.0 + 1e-4 } else { 1.01 });
        let end = lands.select(target, (t + h * given.direction).hold());

        let (slope, lost) = carried.split_at(self.slopes());
        let step = self.span(&given, [t, end], y, lost);
        let attempt = self.attempt(
            &step,
            slope,
            &given.atols_above(floors.as_ref().map(Floors::levels)),
            given.rtol,
        );
        let shortest = 2.0 * self.resolution(t);
        let (raised, levels) = floors
            .as_ref()
            .zip(doubts.as_ref())
            .map(|(floors, doubts)| {
                let is_followed = |i| doubts.is_followed(i, &step, &attempt, given.terms);
                floors.raised(&step, &attempt, given.rtol, shortest, is_followed, self.precision)
            })
            .unzip();
        let atols = given.atols_above(levels.as_deref());
        let Measure { square, largest, missed } =
            self.measure(&atols, given.rtol, steps, y, &attempt);
        let is_finite = attempt.y.iter().map(|y| y.abs()).sum::<Expr>().is_finite();
        let is_good = is_finite & (Condition::from(is_fixed) | square.le(1.0));
        let review =
            doubts.as_ref().map(|doubts| doubts.review(&step, &attempt, &atols, given.terms));
        let (sighting, sways_event) = watch
            .map(|watch| {
                let doubts = review.as_ref().map(|review| &review.doubts);
                let (values, is_swayed) =
                    self.event_values(&watch, &given, (end, &attempt.y), doubts);
                (self.events.sight(&watch, is_good, [t, end, slack], values), is_swayed)
            })
            .unzip();
        let never = Condition::from(false);
        let (overshoots, fires, has_nan) = sighting
            .as_ref()
            .map_or((never, never, never), |seen| (seen.overshoots, seen.fires, seen.has_nan));
        let (is_finite, is_good) = (is_finite & !has_nan, is_good & !has_nan);
        let accepts = is_good & !overshoots;
        let arrives = accepts & lands & !seeks_event;
        let is_in_doubt = review.as_ref().map_or(never, |review| {
            let is_users_step = Condition::from(is_fixed) & given.first_step.gt(0.0);
            accepts & (review.matters | sways_event.unwrap_or(never)) & !is_users_step
        });
        let longest = review.as_ref().map_or(given.max_step, |review| {
            review
                .has_lost_one
                .select(given.terms.span / LOOKOUTS, f64::INFINITY)
                .lesser(given.max_step)
        });
        let doubts = doubts.zip(review).map_or(Vec::new(), |(old, review)| {
            either(accepts, &review.doubts.state(), &old.state())
        });

        let (taken, (now, before)) = ((end - t).abs(), self.gains());
        let log = 0.5 * rough_log2(is_finite.select(square.lesser(1e30).greater(1e-30), 1e30));
        let wish = SAFETY.log2() - now * log + last_log.times(before.into());
        let proposed = taken
            * rough_exp2(
                wish.greater(LEAST_FACTOR.log2())
                    .lesser(is_good.select(GREATEST_FACTOR.log2(), SAFETY.log2())),
            );
        // A step that was cut short to land says little against the length before it.
        let proposed = (is_good & lands).select(proposed.greater(h), proposed);
        let next_h =
            if is_fixed { h } else { proposed.lesser(longest).greater(self.resolution(end)) };

        let is_stuck = !is_good & (Condition::from(is_fixed) | taken.le(shortest));
        let is_done = fires | (arrives & !stops_first);
        let floors = floors.zip(raised).map_or(Vec::new(), |(floors, raised)| {
            floors.or(accepts, &raised.advanced(&attempt.y, &missed, given.rtol))
        });
        let is_too_long = match Floors::read(&floors, y.len()) {
            Some(floors) => (is_done | is_stuck) & floors.is_in_debt(),
            None => is_finite & square.gt(1.0),
        };
        let can_repeat = self.tolerances == Tolerances::FirstPass && !is_fixed;
        let verdict = verdict([
            (
                Condition::from(is_fixed) & given.first_step.eq(0.0) & is_too_long,
                Status::NotConverged,
            ),
            (is_in_doubt, if can_repeat { NEEDS_SECOND_PASS } else { Status::NotConverged }),
            (is_stuck & (!is_finite | square.is_nan()), Status::NotFinite),
            (is_done, Status::Ok),
            (is_stuck | (Condition::from(is_fixed) & !lands & taken.eq(0.0)), Status::StepTooSmall),
            (steps.ge(given.max_steps), Status::NotConverged),
        ]);
        let new = [
            &attempt.y[..],
            &[end, next_h, lands.select(last_log, log.greater(-13.0)), error + largest],
            &attempt.slope[..self.slopes()],
            &attempt.lost,
        ]
        .concat();
        let old = [y, &[t, next_h, last_log, error], carried].concat();
        let stops = stop.map_or(Vec::new(), |(stops, index)| {
            let slot = stops.entry(index + given.stop_count);
            either(arrives & stops_first, &[index + given.direction, slot], &[index, (-1.0).into()])
        });
        [
            vec![verdict, steps],
            either(accepts, &new, &old),
            floors,
            doubts,
            sighting.map_or(Vec::new(), |seen| seen.state),
            stops,
        ]
        .concat()
    }

    fn finish(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        let (y, rest) = state[2..].split_at(self.equations());
        let ([t, _, _, error], is_solved) = (first(rest), state[0].eq(code(Status::Ok)));
        let fired = self
            .events
            .read(&rest[4 + self.carried() + self.floors() + self.doubts()..])
            .map_or((-1.0).into(), |watch| watch.fired);
        y.iter()
            .map(|&y| is_solved.select(y, f64::NAN))
            .chain([t, is_solved.select(error, f64::NAN), fired])
            .collect()
    }
}
