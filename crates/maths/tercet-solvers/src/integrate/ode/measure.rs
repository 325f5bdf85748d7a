//! A step's error against the tolerances.

use tercet_program::Expr;

use super::options::OdeMethod;
use super::stepper::{Attempt, Step};

/// The error of DOP853's interpolant is taken to be this share of its last term, whose factor is at most 0.0084.
const LAST_TERM: f64 = 0.003;

/// How far a step has erred.
pub struct Measure {
    /// The square of the error in units of the tolerance.
    pub square: Expr,
    /// The largest error of a component.
    pub largest: Expr,
    /// For a fixed step that missed the tolerance, the error of each component that did.
    pub missed: Vec<Expr>,
}

/// The tolerances of one step.
pub struct Norm {
    /// The inverse of each component's.
    weights: Vec<Expr>,
    block: usize,
}

impl Norm {
    pub fn new(step: &Step<'_>, attempt: &Attempt, atols: &[Expr], rtol: Expr) -> Self {
        let weight = |i: usize| (atols[i] + rtol * step.size(i, attempt)).recip();
        Self { weights: (0..atols.len()).map(weight).collect(), block: step.system.block() }
    }

    /// The mean of `(value·weight)²` over the state, or over a block of sensitivities if that is more.
    pub fn square(&self, values: &[Expr]) -> Expr {
        let squares: Vec<_> = values
            .iter()
            .zip(&self.weights)
            .map(|(value, &weight)| value.times(weight).powi(2))
            .collect();
        let sums = squares.chunks(self.block).map(|block| block.iter().copied().sum::<Expr>());
        sums.reduce(Expr::max).unwrap_or(0.0.into()) * (1.0 / self.block as f64)
    }

    /// `steps` counts this one. Only a fixed step, which cannot be refused, takes in what is `hidden` from its stages.
    pub fn measure(
        &self,
        method: OdeMethod,
        steps: Expr,
        step: &Step<'_>,
        attempt: &Attempt,
        hidden: &[Expr],
    ) -> Measure {
        let errors = &attempt.errors[0];
        let square = self.square(errors);
        let largest = errors[..self.block]
            .iter()
            .map(|error| error.abs())
            .reduce(Expr::greater)
            .unwrap_or(square);
        let plain = Measure { square, largest, missed: Vec::new() };
        let Some(second) = attempt.errors.get(1) else { return plain };
        let rough = self.square(second);
        match method {
            OdeMethod::Tsit5 | OdeMethod::Rodas => Measure { square: square.max(rough), ..plain },
            OdeMethod::Dop853 => {
                let share = (square / (square + 0.01 * rough)).lesser(1.0);
                // Near the limit of stability the interpolant is far worse than the step, and its last term shows that.
                let last_term = attempt.bulges.last().map_or(0.0.into(), |term| self.square(term));
                let square = square * share;
                let square = if last_term.is_zero() {
                    square
                } else {
                    (LAST_TERM * LAST_TERM * last_term).greater(square)
                };
                Measure { square, largest: largest * share.sqrt(), ..plain }
            }
            OdeMethod::Rk4 => {
                // Its share of the change raises it to the method's order, once the state has begun to move.
                let changes: Vec<_> =
                    attempt.y.iter().zip(step.y).map(|(&new, &old)| new - old).collect();
                let share =
                    steps.gt(20.0).select((100.0 * rough / self.square(&changes)).lesser(1.0), 0.0);
                let square = self.square(hidden).greater((rough * share).greater(square));
                let size = |i: usize| {
                    let seen = (second[i].abs() * share.sqrt()).greater(errors[i].abs());
                    hidden.get(i).map_or(seen, |hidden| hidden.greater(seen))
                };
                let sizes: Vec<_> = (0..errors.len()).map(size).collect();
                let missed = |(&size, &weight): (&Expr, &Expr)| {
                    (square.gt(1.0) & (size * weight).gt(1.0)).select(size, 0.0)
                };
                Measure {
                    square,
                    largest: sizes[..self.block].iter().copied().fold(largest, Expr::greater),
                    missed: sizes.iter().zip(&self.weights).map(missed).collect(),
                }
            }
        }
    }
}
