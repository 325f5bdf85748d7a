//! What may hide in time between the stages of a step, such as a short pulse.

use tercet_program::{Condition, Enclosure, Expr, Precision, Sampling};

use super::stepper::{Attempt, Step};
use crate::solver::any;

/// No method's stages lie further apart than this share of a step.
const GAP: f64 = 0.6;

/// What no stage sees acts for about this share of a step.
const UNSEEN_SHARE: f64 = 0.125;

/// What cannot be bounded, as beside the 0 of sin(t)/t, is followed down to this share of the span.
const SHORTEST_BLIND: f64 = 1.0 / 1024.0;

/// The bounds are given up after this many refusals in a row in which the stages found nothing.
const MAX_FRUITLESS: f64 = 1000.0;

/// A part of a member's state.
#[derive(Clone, Copy)]
pub struct Lookout {
    /// The steps that only the bounds have refused since the error estimate last refused one.
    fruitless: Expr,
    /// 1 once a step has been taken without them.
    has_gaps: Expr,
}

/// What the bounds say of a step.
pub struct Hidden {
    /// How far each component of the user's state may be off.
    pub sizes: Vec<Expr>,
    is_incomplete: Condition,
}

impl Hidden {
    /// The state is taken along the chord. What depends on it alone is left to the error estimate.
    pub fn new(step: &Step<'_>, attempt: &Attempt, span: Expr, precision: Precision) -> Self {
        let (system, length) = (step.system, step.h.abs());
        let chords =
            (0..system.block()).map(|i| Enclosure::line([step.y[i], attempt.y[i]]).unwatched());
        let path: Vec<_> = [Enclosure::line(step.ends)].into_iter().chain(chords).collect();
        let sampling = Sampling {
            gap: GAP,
            epsilon: precision.epsilon(),
            is_wary: length.gt(SHORTEST_BLIND * span),
            is_tail: false.into(),
        };
        let bounds = system.plain.enclose(&path, step.given, sampling);
        let heights: Vec<_> = bounds.iter().map(Enclosure::hidden).collect();
        // A stiff component follows its drive, and does not add it up.
        let time = |i: usize| match attempt.gains.get(i) {
            Some(&gain) => {
                UNSEEN_SHARE * length / (1.0 + (-UNSEEN_SHARE * length * gain).greater(0.0))
            }
            None => UNSEEN_SHARE * length,
        };
        let direct = system
            .differential(&heights)
            .into_iter()
            .enumerate()
            .map(|(i, height)| height.times(time(i)));
        Self {
            sizes: direct
                .zip(attempt.constraint_response(&heights))
                .map(|(own, other)| own + other)
                .collect(),
            is_incomplete: any(bounds.iter().map(Enclosure::is_incomplete)),
        }
    }
}

impl Lookout {
    pub const LEN: usize = 2;

    pub fn read(state: &[Expr]) -> Option<Self> {
        state.first_chunk().map(|&[fruitless, has_gaps]| Self { fruitless, has_gaps })
    }

    pub fn only_sampled(self) -> Condition {
        Condition::assume(self.has_gaps)
    }

    /// Whether a step that `looks_right` is refused since too much `may_hide` in it, and the next state.
    pub fn judge(
        self,
        hidden: &Hidden,
        looks_right: Condition,
        may_hide: Condition,
    ) -> (Condition, Vec<Expr>) {
        let is_given_up = self.fruitless.ge(MAX_FRUITLESS);
        let refuses = looks_right & may_hide & !is_given_up;
        let is_unguarded = hidden.is_incomplete | (may_hide & is_given_up);
        let has_gaps = self.only_sampled() | (looks_right & !refuses & is_unguarded);
        (
            refuses,
            vec![looks_right.select(self.fruitless + Expr::from(refuses), 0.0), has_gaps.into()],
        )
    }
}
