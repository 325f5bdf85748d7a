//! A member's inputs.

use tercet_program::{Expr, Precision};

use super::doubts::Terms;
use super::options::OdeMethod;
use super::records::Room;
use super::sensitivity::Parameter;
use super::system::System;
use crate::solver::first;

/// The inputs before the absolute tolerances.
const SETTINGS: usize = 10;

/// The stages of the implicit method magnify what a GPU flushes to 0 by about this much.
const IMPLICIT_GRAIN: f64 = 64.0;

/// Where the absolute tolerances come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tolerances {
    /// The user gives one for all components.
    Shared,
    /// The user gives one for each.
    Own,
    /// They are [`Floors`](super::floors::Floors).
    FirstPass,
    /// The same, but an input after `y0` is 1 for each member that follows its decaying components.
    SecondPass,
}

/// They come in the order of these fields, with the user's arguments last.
pub struct Given<'a> {
    pub all: &'a [Expr],
    pub start: Expr,
    pub end: Expr,
    pub rtol: Expr,
    /// 0 if it is to be chosen.
    pub first_step: Expr,
    pub max_step: Expr,
    pub max_steps: Expr,
    pub stop_count: Expr,
    pub room: Room<Expr>,
    /// These two go on with the sensitivities.
    pub atols: Vec<Expr>,
    pub y0: Vec<Expr>,
    pub direction: Expr,
    pub terms: Terms,
}

impl<'a> Given<'a> {
    pub fn read(
        all: &'a [Expr],
        system: &System<'_>,
        tolerances: Tolerances,
        method: OdeMethod,
        precision: Precision,
    ) -> Self {
        let grain =
            precision.tiny() * if method == OdeMethod::Rodas { IMPLICIT_GRAIN } else { 1.0 };
        let [start, end, rtol, first_step, max_step, max_steps, stop_count] = first(all);
        let n = system.block();
        let count = if tolerances == Tolerances::Own { n } else { 1 };
        let mut atols: Vec<_> = (0..n).map(|i| all[SETTINGS + i % count]).collect();
        let (y0, rest) = all[SETTINGS + count..].split_at(n);
        let mut y0 = y0.to_vec();
        let is_second = tolerances == Tolerances::SecondPass;
        let follows_decay = if is_second { rest[0].gt(0.0) } else { false.into() };
        for &parameter in system.parameters {
            // A sensitivity's tolerance is the state's, for a change of the parameter by its own size.
            let size = match parameter {
                Parameter::Argument(place) => rest[usize::from(is_second) + place].abs(),
                Parameter::Start(place) => y0[place].abs().greater(atols[place] / rtol),
            };
            atols.extend_from_within(..n);
            atols.iter_mut().rev().take(n).for_each(|atol| *atol /= size.gt(0.0).select(size, 1.0));
            y0.extend((0..n).map(|i| Expr::from(f64::from(parameter == Parameter::Start(i)))));
        }
        Self {
            all,
            start,
            end,
            rtol,
            first_step,
            max_step,
            max_steps,
            stop_count,
            room: Room::read(&all[SETTINGS - 3..]),
            atols: atols.into_iter().map(|atol| atol + grain).collect(),
            y0,
            direction: Expr::from(1.0).copysign(end - start),
            terms: Terms { rtol, span: (end - start).abs(), follows_decay, grain, precision },
        }
    }

    /// The absolute tolerance of each component.
    pub fn atols_above(&self, floors: Option<&[Expr]>) -> Vec<Expr> {
        let Some(floors) = floors else { return self.atols.clone() };
        self.atols.iter().zip(floors).map(|(&atol, &level)| atol + level).collect()
    }
}
