//! The absolute tolerances where the user gives none.
//!
//! Each component's follows the largest size that it has had, so its unit does not matter. Two kinds
//! of error cannot be made small beside that size, and raise the floor instead: the rounding of the
//! function, which is all that moves a component that symmetry keeps at 0, and the error of the
//! step in which a component at rest starts to move.

use tercet_program::{Condition, Expr, Precision};

use super::stepper::{Attempt, Step};
use crate::solver::{any, either};

/// A floor is this share of `rtol` times the component's largest size.
pub const DEPTH: f64 = 1e-3;

/// The moment at which a component leaves 0 is found within this share of `rtol` times the longest step.
const ONSET: f64 = 1e-2;

/// A component starts to move in a step if its first slope explains less than this share of the error.
const AT_REST: f64 = 1e-3;

/// A component below this many times one step's rounding passes that on, magnified by the stages' weights.
const MOSTLY_NOISE: f64 = 1e3;
const STAGE_GAIN: f64 = 256.0;

/// The stages magnify the rounding of an algebraic equation by about this much.
const CONSTRAINT_GAIN: f64 = 16.0;

/// A member's floors, as a part of its state.
pub struct Floors {
    levels: Vec<Expr>,
    /// What the rounding of its own equation added to each component in the last step. Every other step passes it on to
    /// the components that depend on it; in every step it would feed back on itself.
    noise: Vec<Expr>,
    /// For a fixed step: each component's largest error that missed the tolerance at the time.
    debts: Vec<Expr>,
    passes_noise_on: Expr,
    longest_step: Expr,
}

impl Floors {
    /// The numbers that they add to a state.
    pub fn len(equations: usize, is_fixed: bool) -> usize {
        (2 + usize::from(is_fixed)) * equations + 2
    }

    pub fn start(y0: &[Expr], rtol: Expr, is_fixed: bool) -> Vec<Expr> {
        let mut state: Vec<_> = y0.iter().map(|y| DEPTH * rtol * y.abs()).collect();
        state.resize(Self::len(y0.len(), is_fixed), 0.0.into());
        state
    }

    pub fn read(state: &[Expr], equations: usize) -> Option<Self> {
        let (vectors, &[passes_noise_on, longest_step]) = state.split_last_chunk()?;
        let mut vectors = vectors.chunks(equations).map(<[Expr]>::to_vec);
        let mut next = || vectors.next().unwrap_or_default();
        Some(Self { levels: next(), noise: next(), debts: next(), passes_noise_on, longest_step })
    }

    fn state(&self) -> Vec<Expr> {
        [&self.levels[..], &self.noise, &self.debts, &[self.passes_noise_on, self.longest_step]]
            .concat()
    }

    pub fn levels(&self) -> &[Expr] {
        &self.levels
    }

    /// What the rounding of the state and of the function may add to each component in this step: through its own
    /// differential equation, and through the algebraic ones. The latter is not passed on, since it would feed back on itself.
    fn rounding(&self, step: &Step<'_>, attempt: &Attempt, precision: Precision) -> [Vec<Expr>; 2] {
        let function = step.system.function;
        if function.tape.calls_host() {
            return [(); 2].map(|()| vec![0.0.into(); step.y.len()]);
        }
        let epsilon = precision.epsilon();
        let doubt = |input: usize| match input.checked_sub(1).filter(|&i| i < step.y.len()) {
            Some(i) => {
                let size = step.y[i].abs();
                let is_noise = size.le(MOSTLY_NOISE * self.noise[i]);
                is_noise.select(self.noise[i].lesser(size) * (STAGE_GAIN / epsilon), size)
            }
            None => 0.0.into(),
        };
        let time = step.memory(attempt);
        let bounds = function.linearised(&step.origin(), step.given).rounding_from(doubt);
        let direct = step
            .system
            .differential(&bounds)
            .into_iter()
            .map(|bound| bound * (0.25 * epsilon) * time);
        let constrained = attempt
            .constraint_response(&bounds)
            .into_iter()
            .map(|size| size.times((CONSTRAINT_GAIN * epsilon).into()));
        let finite = |noise: Expr| noise.lt(f64::INFINITY).select(noise, 0.0);
        [direct.map(finite).collect(), constrained.map(finite).collect()]
    }

    /// The floors after a step, and the levels by which it is judged. Those leave out the past for a
    /// component that `is_followed`. A step of `shortest` cannot be made shorter. One that `is_sudden` in time may start
    /// a pulse of any length, so the steps before it say nothing of what is short.
    pub fn raised(
        &self,
        step: &Step<'_>,
        attempt: &Attempt,
        rtol: Expr,
        (shortest, is_sudden): (Expr, Condition),
        is_followed: impl Fn(usize) -> Condition,
        precision: Precision,
    ) -> (Self, Vec<Expr>) {
        let length = step.h.abs();
        let is_shortest = length.le(shortest);
        let is_short = length.le(ONSET * rtol * self.longest_step) & !is_sudden;
        let [noise, constrained] = self.rounding(step, attempt, precision);
        let present = |i: usize| {
            let error = attempt.errors[0][i].abs();
            let starts = (attempt.first_slope[i].abs() * (length / AT_REST)).le(error);
            let is_excused = starts & (is_shortest | (is_short & step.y[i].eq(0.0)));
            is_excused.select(2.0 * error, noise[i] + constrained[i])
        };
        let level = |i: usize| {
            let level = present(i).greater(self.levels[i]);
            (
                level,
                (is_followed(i) & !is_shortest).select(present(i).greater(self.noise[i]), level),
            )
        };
        let (levels, judged) = (0..step.y.len()).map(level).unzip();
        let keeps = 1.0 - self.passes_noise_on;
        let raised = Self {
            levels,
            noise: noise.iter().map(|&noise| keeps * noise).collect(),
            debts: self.debts.clone(),
            passes_noise_on: keeps,
            longest_step: length.greater(self.longest_step),
        };
        (raised, judged)
    }

    /// Takes in the new state. `missed` is each component's error, or 0 if it met the tolerance.
    #[must_use]
    pub fn advanced(mut self, y: &[Expr], missed: &[Expr], rtol: Expr) -> Self {
        for (level, y) in self.levels.iter_mut().zip(y) {
            *level = (DEPTH * rtol * y.abs()).greater(*level);
        }
        for (debt, error) in self.debts.iter_mut().zip(missed) {
            *debt = error.greater(*debt);
        }
        self
    }

    /// The state of `new` if its step is accepted, and else their own.
    pub fn or(self, accepts: Condition, new: &Self) -> Vec<Expr> {
        either(accepts, &new.state(), &Self { longest_step: new.longest_step, ..self }.state())
    }

    /// Whether a fixed step has erred by more than `rtol` times the largest size of a component.
    ///
    /// Only the end can tell, since the first steps away from 0 are never accurate beside the size then.
    pub fn is_in_debt(&self) -> Condition {
        let allowance = (self.levels.len() as f64).sqrt() / DEPTH;
        let excesses = self.debts.iter().zip(&self.levels);
        any(excesses.map(|(debt, &level)| debt.gt(allowance * level)))
    }
}
