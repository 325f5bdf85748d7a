//! What is known of a value along a stretch.

use super::interval::{Interval, choice};
use crate::{Carried, Condition, Expr};

/// How a value depends on the place along the stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Motion {
    Fixed,
    /// It varies, but what it may hide is not asked for.
    Carried,
    Watched,
    /// It comes from a host function, or from a loop whose trips depend on the place.
    Opaque,
}

/// Bounds on a value while the place goes from 0 to 1. They leave out isolated points, as where `x == 0` picks a limit.
#[derive(Clone, Copy, Debug)]
pub struct Enclosure {
    /// All its values.
    pub range: Interval,
    /// All values of its derivative by the place. Where it may jump, that is all numbers.
    pub slope: Interval,
    /// Whether it may be discontinuous where it is finite.
    pub(super) may_jump: Condition,
    /// Its values at 0 and 1.
    pub(super) ends: [Expr; 2],
    /// Its values at the outermost samples.
    pub(super) probes: [Expr; 2],
    /// Whether a step on the way to it varies too fast for the samples.
    pub(super) is_rough: Condition,
    /// By how much it may then depart from the smooth curve that the samples show.
    pub(super) hidden: Expr,
    /// Whether it is sure to be 0 somewhere.
    pub(super) vanishes: Condition,
    /// Whether a pole, and not an overflow, makes its range infinite.
    pub(super) is_singular: Condition,
    /// Whether `hidden` leaves out something that could not be bounded.
    pub(super) is_incomplete: Condition,
    pub(super) motion: Motion,
}

impl Enclosure {
    /// A value that is the same all along.
    pub fn fixed(value: Expr) -> Self {
        let never = Condition::from(false);
        Self {
            range: Interval::point(value),
            slope: Interval::point(0.0),
            may_jump: never,
            ends: [value; 2],
            probes: [value; 2],
            is_rough: never,
            hidden: 0.0.into(),
            vanishes: never,
            is_singular: never,
            is_incomplete: never,
            motion: Motion::Fixed,
        }
    }

    /// A value that goes straight from one end to the other.
    pub fn line(ends: [Expr; 2]) -> Self {
        Self {
            range: Interval::between(ends),
            slope: Interval::point(ends[1] - ends[0]),
            ends,
            probes: ends,
            vanishes: Interval::between(ends).holds(0.0),
            motion: Motion::Watched,
            ..Self::fixed(ends[0])
        }
    }

    /// A value whose second derivative by the place is at most `bend` in size.
    pub fn curve(ends: [Expr; 2], bend: Expr) -> Self {
        let line = Self::line(ends);
        let range = line.range + Interval::around(0.125 * bend);
        Self { range, slope: line.slope + Interval::around(0.5 * bend), ..line }
    }

    /// The same with these values at the outermost samples, which otherwise lie at the ends.
    #[must_use]
    pub fn sampled_at(self, probes: [Expr; 2]) -> Self {
        Self { probes, ..self }
    }

    /// The same where only what also depends on another input is searched for hidden features.
    #[must_use]
    pub fn unwatched(self) -> Self {
        Self { motion: Motion::Carried, ..self }
    }

    /// A value of which nothing is known.
    pub fn opaque() -> Self {
        Self {
            range: Interval::entire(),
            slope: Interval::entire(),
            may_jump: true.into(),
            is_incomplete: true.into(),
            motion: Motion::Opaque,
            ..Self::fixed(f64::NAN.into())
        }
    }

    /// Whether nothing is known of it, wherever the stretch lies.
    pub fn is_opaque(&self) -> bool {
        self.motion == Motion::Opaque
    }

    /// Whether it is sure to have no jump and no pole.
    pub fn is_continuous(&self) -> Condition {
        !(self.may_jump | self.is_singular)
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.motion == Motion::Fixed
    }

    /// How far the value may depart from what its samples show. The work is skipped where they resolve all.
    pub fn hidden(&self) -> Expr {
        choice(self.is_rough, self.hidden.greater(0.0), 0.0.into())
    }

    /// Whether [`hidden`](Self::hidden) leaves out something that could not be bounded.
    pub fn is_incomplete(&self) -> Condition {
        if self.is_opaque() {
            return true.into();
        }
        Condition::assume(choice(self.is_rough, self.is_incomplete.into(), 0.0.into()))
    }

    /// The same with the range cut down to what the slope allows from either end. That is exact for a monotonic value.
    #[must_use]
    pub fn tightened(self) -> Self {
        let change = self.slope.hull(Interval::point(0.0));
        let [first, last] = self.ends.map(Interval::point);
        Self { range: self.range.within(first + change).within(last - change), ..self }
    }

    /// `yes` where the condition holds, and `no` elsewhere.
    pub(super) fn chosen(condition: Condition, yes: Self, no: Self) -> Self {
        let mut others = no.numbers().into_iter();
        let mut chosen = Self { motion: yes.motion.max(no.motion), ..yes };
        chosen.each(&mut |own| *own = choice(condition, *own, others.next().unwrap_or(*own)));
        chosen
    }

    pub(super) fn numbers(mut self) -> Vec<Expr> {
        let mut numbers = Vec::new();
        self.each(&mut |number| numbers.push(*number));
        numbers
    }
}

impl Carried for Enclosure {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        let Self { range, slope, hidden, .. } = self;
        [&mut range.low, &mut range.high, &mut slope.low, &mut slope.high, hidden]
            .into_iter()
            .chain(self.ends.iter_mut().chain(&mut self.probes))
            .for_each(&mut *visit);
        let Self { may_jump, is_rough, vanishes, is_singular, is_incomplete, .. } = self;
        for condition in [may_jump, is_rough, vanishes, is_singular, is_incomplete] {
            condition.each(visit);
        }
    }
}
