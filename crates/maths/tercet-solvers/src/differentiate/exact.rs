//! Derivatives from the tape, and their check by finite differences where the tape may mislead.

use tercet_core::Status;
use tercet_core::tape::Tape;
use tercet_program::{Condition, Expr, Linearised, Passes};

use super::differences::Richardson;
use super::{DOUBTFUL, NOT_HOLOMORPHIC, Problem};
use crate::callee::Callee;
use crate::solver::{Solver, all, any, code, either, first, verdict};

/// Finite differences prevail if they are this many times their error away from the tape's slope.
const CONTRADICTION: f64 = 100.0;

/// What the tape gives.
struct Slopes {
    verdict: Expr,
    outputs: usize,
    /// The derivative and its error, for each direction and then each output.
    entries: Vec<[Expr; 2]>,
}

impl Slopes {
    fn new(problem: Problem<'_>, given: &[Expr]) -> Self {
        let Problem { function: Callee { tape, slots, .. }, x_parts, precision, .. } = problem;
        let directions = problem.directions();
        let outputs = tape.outputs().len();
        // The derivatives become a tape of their own, along which rounding can be followed.
        let slopes = Tape::record(tape.inputs(), |inputs| {
            let linear = Linearised::new(tape, inputs, slots);
            (0..directions)
                .flat_map(|direction| linear.derivatives(direction))
                .chain(linear.outputs())
                .chain([linear.may_mislead(directions).into()])
                .collect()
        });
        let slopes = match slopes {
            Ok(slopes) => slopes,
            Err(error) => {
                let failed = tercet_program::fail(error);
                return Self {
                    verdict: failed,
                    outputs,
                    entries: vec![[failed; 2]; directions * outputs],
                };
            }
        };
        let linear = Linearised::new(&slopes, &given[1..], Default::default());
        let mut values = linear.outputs();
        let may_mislead = values.pop().unwrap_or(0.0.into()).ne(0.0);
        let (slopes, at_x) = values.split_at(directions * outputs);
        let along_real_axes = slopes.chunks(outputs).step_by(x_parts).flatten();
        let needed = along_real_axes.chain(at_x).chain(&given[1..][..directions]);
        let is_finite = all(needed.map(|value| value.is_finite()));
        let is_defined = all(at_x.iter().map(|value| !value.is_nan()));
        let entries: Vec<_> = slopes
            .iter()
            .zip(linear.rounding())
            .map(|(&slope, rounding)| [slope, precision.epsilon() * rounding])
            .map(|entry| entry.map(|number| is_defined.select(number, f64::NAN)))
            .collect();
        let entry = |output: usize, direction: usize| entries[direction * outputs + output];
        let verdict = verdict([
            (!is_finite, Status::NotFinite),
            (problem.depends_on_direction(entry), NOT_HOLOMORPHIC),
            (may_mislead, DOUBTFUL),
            (true.into(), Status::Ok),
        ]);
        Self { verdict, outputs, entries }
    }

    fn entry(&self, output: usize, direction: usize) -> [Expr; 2] {
        self.entries[direction * self.outputs + output]
    }
}

/// It has its verdict at the start, and takes no step.
pub(super) struct Exact<'a>(pub Problem<'a>);

impl Solver for Exact<'_> {
    fn key(&self) -> Vec<u64> {
        self.0.key()
    }

    fn evaluations(&self) -> [usize; 2] {
        [1, 0]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let slopes = Slopes::new(self.0, given);
        let results = self.0.results(|output, direction| slopes.entry(output, direction));
        [vec![slopes.verdict, 0.0.into()], results].concat()
    }

    fn step(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        state.to_vec()
    }

    fn finish(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        state[2..].to_vec()
    }
}

/// The tape's slopes, but for those of a doubtful member that finite differences contradict.
pub(super) struct Checked<'a>(pub Problem<'a>);

impl Checked<'_> {
    /// Whether an entry is contradicted, and what then stands there.
    fn judged(
        &self,
        slopes: &Slopes,
        state: &[Expr],
        output: usize,
        direction: usize,
    ) -> (Condition, [Expr; 2]) {
        let exact = slopes.entry(output, direction);
        let [value, error, scale] = Richardson(self.0).best(state, output, direction);
        let doubt = (CONTRADICTION * (error + exact[1])).greater(self.0.attainable() * scale);
        let is_contradicted = (value - exact[0]).abs().gt(doubt);
        (is_contradicted, first(&either(is_contradicted, &[value, error], &exact)))
    }
}

impl Solver for Checked<'_> {
    fn key(&self) -> Vec<u64> {
        self.0.key()
    }

    fn evaluations(&self) -> [usize; 2] {
        Richardson(self.0).evaluations()
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let verdict = Slopes::new(self.0, given).verdict;
        let mut state = Richardson(self.0).start(given);
        state[0] = verdict.eq(code(DOUBTFUL)).select(0.0, verdict);
        state
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let slopes = Slopes::new(self.0, given);
        let mut next = Richardson(self.0).step(state, given);
        let real_axes = (0..self.0.directions()).step_by(self.0.x_parts);
        let places = real_axes
            .flat_map(|direction| (0..slopes.outputs).map(move |output| (output, direction)));
        let is_contradicted =
            any(places.map(|(output, direction)| self.judged(&slopes, &next, output, direction).0));
        next[0] = (next[0].eq(0.0) | is_contradicted).select(next[0], code(Status::Ok));
        next
    }

    fn finish(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let slopes = Slopes::new(self.0, given);
        self.0.results(|output, direction| self.judged(&slopes, state, output, direction).1)
    }
}
