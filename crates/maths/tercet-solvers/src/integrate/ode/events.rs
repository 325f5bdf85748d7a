//! What happens at an event. The step is cut there, and the member then ends, or goes on from any new state.

use tercet_program::{Condition, Enclosure, Expr, Precision, Sampling};

use super::crossing::{Bracket, Search, Surface};
use super::interpolant::Interpolant;
use super::sensitivity::Parameter;
use super::stepper::Step;
use crate::callee::Callee;
use crate::solver::{any, either, first};

/// A member fails if one event occurs more often.
const MAX_OCCURRENCES: f64 = 100_000.0;

/// The bounds are given up after they have failed in this many steps.
const MAX_BLIND_STEPS: f64 = 8.0;

/// Actions pile up if they are this few roundings of the time apart.
const CROWDED: f64 = 1e3;

/// An event without a slope cannot show a rebound that is lost in rounding. Its actions also pile up if the last wait was
/// below this share of the longest, and this one is shorter again and below ε^⅓ of the longest.
const HASTENING: f64 = 0.1;

/// An action leaves the state on its event's surface if the value is at most this many times what the last bracket spans.
const ON_THE_SURFACE: f64 = 4.0;

pub struct Trigger<'a> {
    pub surface: Surface<'a>,
    pub action: Option<Callee<'a>>,
    /// The occurrence at which the member ends.
    pub last: Option<u32>,
}

/// What a member knows of one event.
#[derive(Clone, Copy)]
pub struct Tally {
    pub value: Expr,
    pub count: Expr,
    /// When its action last ran, the wait before that, and the longest wait.
    time: Expr,
    wait: Expr,
    longest_wait: Expr,
}

impl Tally {
    const LEN: usize = 5;

    fn numbers(self) -> [Expr; Self::LEN] {
        [self.value, self.count, self.time, self.wait, self.longest_wait]
    }

    /// The tally after an action at this time, and whether actions pile up.
    fn paced(
        self,
        time: Expr,
        resolution: Expr,
        has_slope: bool,
        precision: Precision,
    ) -> (Self, Condition) {
        let wait = (time - self.time).abs();
        let hastens = Condition::from(!has_slope)
            & wait.lt((1.0 - HASTENING) * self.wait)
            & self.wait.le(HASTENING * self.longest_wait)
            & wait.le(precision.epsilon().cbrt() * self.longest_wait);
        let is_crowded = wait.le(precision.either(CROWDED / 100.0, CROWDED) * resolution);
        let longest_wait = wait.greater(self.longest_wait);
        (Self { time, wait, longest_wait, ..self }, hastens | is_crowded)
    }
}

/// What a member knows of all.
pub struct Watch {
    /// The event that ended the member, or −1.
    pub fired: Expr,
    /// The steps in which the bounds were too loose.
    blind_steps: Expr,
    pub tallies: Vec<Tally>,
}

impl Watch {
    pub fn read(state: &[Expr]) -> Option<Self> {
        let (&[fired, blind_steps], tallies) = state.split_first_chunk()?;
        let tally = |numbers| {
            let [value, count, time, wait, longest_wait] = first(numbers);
            Tally { value, count, time, wait, longest_wait }
        };
        Some(Self { fired, blind_steps, tallies: tallies.chunks(Tally::LEN).map(tally).collect() })
    }

    pub fn numbers(&self) -> Vec<Expr> {
        let tallies = self.tallies.iter().flat_map(|tally| tally.numbers());
        [self.fired, self.blind_steps].into_iter().chain(tallies).collect()
    }
}

/// What the events make of a good step.
pub struct Sighting {
    /// Whether each occurs where the step is cut, and whether any does.
    pub occurs: Vec<Condition>,
    pub is_cut: Condition,
    /// The time and the state that the step reaches, before any action.
    pub reached: Vec<Expr>,
    /// The state to go on from.
    pub y: Vec<Expr>,
    /// The share of each of its components that is in doubt. It is empty if the member keeps no doubts.
    pub shares: Vec<Expr>,
    pub piles_up: Condition,
    pub watch: Watch,
}

pub struct Events<'a> {
    pub triggers: Vec<Trigger<'a>>,
    pub precision: Precision,
}

impl Events<'_> {
    /// `point` is the time and the user's state.
    pub fn values(&self, point: &[Expr], given: &[Expr]) -> Vec<Expr> {
        self.triggers.iter().map(|trigger| trigger.surface.function.call(point, given)[0]).collect()
    }

    /// The numbers that they add to a state.
    pub fn len(&self) -> usize {
        if self.triggers.is_empty() { 0 } else { 2 + Tally::LEN * self.triggers.len() }
    }

    /// Whether a member may go on after one.
    pub fn go_on(&self) -> bool {
        self.triggers.iter().any(|trigger| trigger.last != Some(1))
    }

    pub fn key(&self) -> Vec<u64> {
        let of = |trigger: &Trigger<'_>| {
            let settings = [trigger.surface.direction as u64, trigger.last.map_or(0, u64::from)];
            let action = trigger.action.map_or([u64::MAX; 5], |action| action.key());
            [&trigger.surface.function.key()[..], &settings, &action].concat()
        };
        [self.triggers.len() as u64].into_iter().chain(self.triggers.iter().flat_map(of)).collect()
    }

    pub fn start(&self, point: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let [zero, never] = [0.0, f64::NAN].map(Expr::from);
        let tally =
            |value| Tally { value, count: zero, time: never, wait: never, longest_wait: zero };
        let tallies = self.values(point, given).into_iter().map(tally).collect();
        Watch { fired: (-1.0).into(), blind_steps: zero, tallies }.numbers()[..self.len()].to_vec()
    }

    /// Whether some crossings were judged by the signs at the ends of steps alone.
    pub fn only_sampled(&self, watch: &Watch, point: &[Expr], given: &[Expr]) -> Condition {
        let path: Vec<_> = point.iter().map(|&value| Enclosure::line([value; 2])).collect();
        let sampling = Sampling::none();
        let is_opaque =
            |own: &Trigger<'_>| own.surface.function.enclose(&path, given, sampling)[0].is_opaque();
        Condition::from(self.triggers.iter().any(is_opaque)) | watch.blind_steps.gt(0.0)
    }

    /// Looks through a step, if it `is_good`. `ending` has the events' values at its end, and whether each is ignored.
    pub fn sight(
        &self,
        watch: &Watch,
        (step, interpolant): (&Step<'_>, &Interpolant),
        ending: (&[Expr], &[Condition]),
        shares: &[Expr],
        is_good: Condition,
        resolution: Expr,
    ) -> Sighting {
        let near = watch.tallies.iter().map(|tally| tally.value).collect();
        let search = Search {
            surfaces: self.triggers.iter().map(|trigger| trigger.surface).collect(),
            interpolant,
            given: step.given,
            block: step.system.block(),
            whole: Bracket { shares: [0.0.into(), 1.0.into()], near, far: ending.0.to_vec() },
            is_ignored: ending.1,
            uses_bounds: watch.blind_steps.lt(MAX_BLIND_STEPS),
            grain: (0.5 * resolution / step.h.abs()).lesser(1.0),
            precision: self.precision,
        };
        let crossing = search.first_crossing(is_good);
        let (bracket, is_cut) = (&crossing.bracket, crossing.is_found);
        let occurs = |(i, own): (usize, &Trigger<'_>)| {
            is_cut & own.surface.is_crossed(bracket.near[i], bracket.far[i])
        };
        let occurs: Vec<_> = self.triggers.iter().enumerate().map(occurs).collect();
        let counted = |(i, tally): (usize, &Tally)| Tally {
            value: bracket.far[i],
            count: tally.count + Expr::from(occurs[i]),
            ..*tally
        };
        let tallies: Vec<_> = watch.tallies.iter().enumerate().map(counted).collect();
        let ends = |i: usize| {
            self.triggers[i]
                .last
                .map_or(false.into(), |last| occurs[i] & tallies[i].count.ge(f64::from(last)))
        };
        let fired = (0..occurs.len())
            .rev()
            .fold(Expr::from(-1.0), |later, i| ends(i).select(i as f64, later));
        let reached =
            either(is_cut, &interpolant.point(bracket.shares[1]), &interpolant.point(1.0.into()));
        let mut sighting = Sighting {
            y: reached[1..].to_vec(),
            shares: shares.to_vec(),
            reached,
            occurs,
            is_cut,
            piles_up: any(tallies.iter().map(|tally| tally.count.gt(MAX_OCCURRENCES))),
            watch: Watch {
                fired,
                blind_steps: watch.blind_steps + Expr::from(crossing.is_blind),
                tallies,
            },
        };
        let slope = interpolant.slope(bracket.shares[1]);
        self.act(&mut sighting, step, bracket, &slope, resolution);
        sighting
    }

    /// Runs the actions in their order, unless the member ends. `slope` is the interpolant's.
    fn act(
        &self,
        seen: &mut Sighting,
        step: &Step<'_>,
        bracket: &Bracket,
        slope: &[Expr],
        resolution: Expr,
    ) {
        let (time, block) = (seen.reached[0], step.system.block());
        let mut has_acted = Condition::from(false);
        for (i, trigger) in self.triggers.iter().enumerate() {
            let jump = Jump { step, surface: trigger.surface.function, time, slope };
            if trigger.last.is_some() && !step.system.parameters.is_empty() {
                seen.y = either(seen.watch.fired.eq(i as f64), &jump.at_the_end(&seen.y), &seen.y);
            }
            let Some(action) = trigger.action else { continue };
            let acts = seen.occurs[i] & seen.watch.fired.lt(0.0);
            let rate = jump.rate(&seen.y);
            let after = jump.across(action, &seen.y);
            let shares = jump.shares_across(action, [&seen.y, &after], &seen.shares);
            seen.shares = either(acts, &shares, &seen.shares);
            seen.y = either(acts, &after, &seen.y);
            let has_slope = !rate.is_zero();
            let tally = &mut seen.watch.tallies[i];
            let (paced, piles_up) = tally.paced(time, resolution, has_slope, self.precision);
            let hurries = paced.wait.lt(tally.wait);
            [tally.time, tally.wait, tally.longest_wait] =
                first(&either(acts, &paced.numbers(), &tally.numbers())[2..]);
            // A rebound that seems to cross while it still moves away is lost in rounding.
            let is_lost =
                rate.times(Expr::from(1.0).copysign(bracket.near[i]) * step.h).gt(0.0) & hurries;
            seen.piles_up = seen.piles_up | (acts & (piles_up | is_lost));
            has_acted = has_acted | acts;
        }
        let point = [&[time], &seen.y[..block]].concat();
        let values = self.values(&point, step.given);
        for (i, (tally, value)) in seen.watch.tallies.iter_mut().zip(values).enumerate() {
            let stays = seen.occurs[i]
                & value.abs().le(ON_THE_SURFACE * (bracket.far[i] - bracket.near[i]).abs());
            // One that is left on its surface takes the sign of the side that it leaves for, without a crossing. A rebound
            // has that sign at once, so that one which is lost in rounding is seen to pile up, and does not fall through.
            let jump = Jump { step, surface: self.triggers[i].surface.function, time, slope };
            let side = Expr::from(1.0).copysign(bracket.near[i]);
            let rebounds = jump.rebounds(&seen.y, side);
            let value = stays.select(rebounds.select(bracket.near[i], 0.0), value);
            tally.value = has_acted.select(value, tally.value);
        }
    }
}

/// The change of the whole state at an event. The sensitivities include how the parameters move its time.
struct Jump<'a> {
    step: &'a Step<'a>,
    surface: Callee<'a>,
    time: Expr,
    /// The interpolant's.
    slope: &'a [Expr],
}

impl Jump<'_> {
    fn point(&self, y: &[Expr]) -> Vec<Expr> {
        [&[self.time], &y[..self.step.system.block()]].concat()
    }

    fn derivative(&self, y: &[Expr]) -> Vec<Expr> {
        let system = self.step.system;
        match system.mass {
            Some(_) => self.slope[..system.block()].to_vec(),
            None => system.plain.call(&self.point(y), self.step.given),
        }
    }

    /// How fast the event's value changes along the solution, or 0 if that is not known.
    fn rate(&self, y: &[Expr]) -> Expr {
        if self.surface.tape.calls_host() {
            return 0.0.into();
        }
        let along = [vec![1.0.into()], self.derivative(y)].concat();
        let surface = self.surface.linearised(&self.point(y), self.step.given);
        surface.along(|input| along.get(input).copied().unwrap_or(0.0.into()))[0]
    }

    /// Whether a state on the surface heads back to a side, or rests and is pressed through the surface, as a ball that sticks.
    fn rebounds(&self, y: &[Expr], side: Expr) -> Condition {
        let (h, rate) = (self.step.h, self.rate(y));
        let later: Vec<_> =
            y.iter().zip(self.derivative(y)).map(|(&y, slope)| y + slope.times(h)).collect();
        let is_pressed = Expr::from(self.rate(&later).times(side * h).lt(0.0));
        rate.times(side * h).gt(0.0) | Condition::assume(rate.eq(0.0).select(is_pressed, 0.0))
    }

    /// For each parameter: the derivatives of the event's time, and of the state at that time.
    fn shifts(&self, y: &[Expr]) -> Vec<(Expr, Vec<Expr>)> {
        let system = self.step.system;
        if system.parameters.is_empty() {
            return Vec::new();
        }
        let (surface, slope) =
            (self.surface.linearised(&self.point(y), self.step.given), self.derivative(y));
        let rate = self.rate(y);
        let blocks = system.parameters.iter().zip(y.chunks(system.block()).skip(1));
        let shift = |(parameter, block): (&Parameter, &[Expr])| {
            let delay = parameter.change(&surface, 0.0.into(), block)[0].times(-rate.recip());
            (
                delay,
                block.iter().zip(&slope).map(|(&own, slope)| own + slope.times(delay)).collect(),
            )
        };
        blocks.map(shift).collect()
    }

    fn at_the_end(&self, y: &[Expr]) -> Vec<Expr> {
        let blocks = self.shifts(y).into_iter().flat_map(|(_, block)| block);
        y[..self.step.system.block()].iter().copied().chain(blocks).collect()
    }

    fn across(&self, action: Callee<'_>, y: &[Expr]) -> Vec<Expr> {
        let mut new = action.call(&self.point(y), self.step.given);
        for (parameter, (delay, block)) in self.step.system.parameters.iter().zip(self.shifts(y)) {
            let changes = parameter.change(
                &action.linearised(&self.point(y), self.step.given),
                delay,
                &block,
            );
            let slope = self.derivative(&new);
            new.extend(changes.into_iter().zip(slope).map(|(own, slope)| own - slope.times(delay)));
        }
        new
    }

    /// The shares in doubt after an action. A dose dilutes a doubt, a reset ends it, and a factor keeps it.
    fn shares_across(
        &self,
        action: Callee<'_>,
        [before, after]: [&[Expr]; 2],
        shares: &[Expr],
    ) -> Vec<Expr> {
        if shares.is_empty() || action.tape.calls_host() {
            return shares.to_vec();
        }
        let block = self.step.system.block();
        let doubt = |input: usize| match input.checked_sub(1).filter(|&i| i < block) {
            Some(i) => shares[i] * before[i],
            None => 0.0.into(),
        };
        let doubts = action.linearised(&self.point(before), self.step.given).along(doubt);
        let share =
            |(doubt, y): (Expr, &Expr)| doubt.eq(0.0).select(0.0, (doubt / *y).abs().lesser(1.0));
        doubts.into_iter().zip(after).map(share).chain(shares[block..].iter().copied()).collect()
    }
}
