//! Terminal events. A step that crosses one is not taken. Shorter steps then close in on it by
//! the Illinois form of false position, so it is found to the accuracy of the method itself.

use tercet_program::{Condition, Expr};

use super::Direction;
use crate::solver::{Callee, either};

pub struct Events<'a>(pub Vec<(Callee<'a>, Direction)>);

/// What a member knows of its events.
pub struct Watch {
    /// The time of the last step that crossed one, or NaN.
    beyond: Expr,
    /// How many steps in a row fell short of it, or, if negative, crossed it.
    streak: Expr,
    /// The event that ended the member, or −1.
    pub fired: Expr,
    pub values: Vec<Expr>,
    values_beyond: Vec<Expr>,
}

/// What a step that met the tolerance means for the events.
pub struct Sighting {
    /// It went too far, and is not to be taken.
    pub overshoots: Condition,
    /// It ends on an event.
    pub fires: Condition,
    pub has_nan: Condition,
    pub state: Vec<Expr>,
}

impl Events<'_> {
    pub fn values(&self, t: Expr, y: &[Expr], given: &[Expr]) -> Vec<Expr> {
        self.0.iter().map(|(event, _)| event.call(&[&[t], y].concat(), given)[0]).collect()
    }

    /// The numbers that they add to a state.
    pub fn len(&self) -> usize {
        if self.0.is_empty() { 0 } else { 3 + 2 * self.0.len() }
    }

    pub fn start(&self, t: Expr, y: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let values = self.values(t, y, given);
        [&[f64::NAN, 0.0, -1.0].map(Expr::from)[..], &values, &values].concat()[..self.len()]
            .to_vec()
    }

    pub fn read(&self, state: &[Expr]) -> Option<Watch> {
        let (&[beyond, streak, fired], rest) = state[..self.len()].split_first_chunk()?;
        let (values, values_beyond) = rest.split_at(self.0.len());
        Some(Watch {
            beyond,
            streak,
            fired,
            values: values.to_vec(),
            values_beyond: values_beyond.to_vec(),
        })
    }

    /// The share of the way at which a line puts the first crossing, or 2 if there is none, and
    /// which event that is. The far values count `weight` times.
    fn first_crossing(&self, near: &[Expr], far: &[Expr], weight: Expr) -> (Expr, Expr) {
        let mut first = (Expr::from(2.0), Expr::from(-1.0));
        for (index, ((_, direction), (&near, &far))) in
            self.0.iter().zip(near.iter().zip(far)).enumerate()
        {
            let rises =
                Condition::from(*direction != Direction::Falling) & near.lt(0.0) & far.ge(0.0);
            let falls =
                Condition::from(*direction != Direction::Rising) & near.gt(0.0) & far.le(0.0);
            let share = near / (near - weight * far);
            let share = share.is_nan().select(0.5, share);
            let is_first = (rises | falls) & share.lt(first.0);
            first = (is_first.select(share, first.0), is_first.select(index as f64, first.1));
        }
        first
    }

    /// The time for the next step to end at: just past the event, or NaN if none is in sight.
    pub fn aim(&self, watch: &Watch, t: Expr, slack: Expr) -> Expr {
        let lead = (watch.streak.abs() - 1.0).greater(0.0).lesser(60.0);
        let weight = Expr::from(1.0).scale(-lead.copysign(watch.streak));
        let (gap, share) =
            (watch.beyond - t, self.first_crossing(&watch.values, &watch.values_beyond, weight).0);
        let distance = share * gap.abs() + 0.5 * slack;
        distance.lt(gap.abs()).select(t + distance.copysign(gap), watch.beyond)
    }

    /// Judges the step from `t` to `end`, where the events have these `values`. It counts only if `is_good`.
    pub fn sight(
        &self,
        watch: &Watch,
        is_good: Condition,
        [t, end, slack]: [Expr; 3],
        values: Vec<Expr>,
    ) -> Sighting {
        let (share, which) = self.first_crossing(&watch.values, &values, 1.0.into());
        let has_nan =
            values.iter().fold(false.into(), |any: Condition, value| any | value.is_nan());
        let is_good = is_good & !has_nan;
        let crosses = is_good & share.le(1.0);
        let fires = crosses & ((1.0 - share) * (end - t).abs()).le(slack);
        let (overshoots, advances) = (crosses & !fires, is_good & !crosses);
        let is_near = ((watch.beyond - end) * Expr::from(1.0).copysign(watch.beyond - t)).gt(0.0);
        let streak = overshoots.select(
            watch.streak.lesser(0.0) - 1.0,
            advances.select(watch.streak.greater(0.0) + 1.0, watch.streak),
        );
        let state = [
            overshoots.select(end, (advances & !is_near).select(f64::NAN, watch.beyond)),
            watch.beyond.is_nan().select(0.0, streak),
            fires.select(which, -1.0),
        ];
        Sighting {
            overshoots,
            fires,
            has_nan,
            state: [
                &state[..],
                &either(advances, &values, &watch.values),
                &either(overshoots, &values, &watch.values_beyond),
            ]
            .concat(),
        }
    }
}
