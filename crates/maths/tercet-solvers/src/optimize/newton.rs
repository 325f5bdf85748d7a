//! Newton's method, real or complex, with steps that are halved until they reduce `|f|`.
//!
//! A small step alone proves nothing, since steps are also small beside a pole. There they grow,
//! so a small step counts only if the one after it is smaller, or points back. The search also ends
//! where the value is no more than its own rounding.

use tercet_core::Status;
use tercet_program::{ComplexExpr, Condition, Expr};

use super::Setting;
use crate::solver::{Solver, code, either, first, number, size, verdict};

/// Its state is the length of the whole Newton step, the error, `x`, `f(x)` and the step to try.
pub(super) struct Newton<'a>(pub Setting<'a>);

struct Sample {
    value: ComplexExpr,
    slope: ComplexExpr,
    step: ComplexExpr,
    length: Expr,
    /// What rounding may have changed the value by, if the tape tells.
    noise: Expr,
}

impl Sample {
    fn leads_on(&self) -> Condition {
        self.length.is_finite() & self.length.gt(0.0)
    }
}

impl Newton<'_> {
    fn parts(&self) -> usize {
        self.0.function.tape.outputs().len()
    }

    fn split(&self, z: ComplexExpr) -> Vec<Expr> {
        [z.re, z.im][..self.parts()].to_vec()
    }

    /// The size of the start, which stands in for `|x|` near a root at 0.
    fn scale(&self, given: &[Expr]) -> Expr {
        size(number(&given[3..][..self.parts()]))
    }

    /// `travelled` is the length of the step that led to `x`.
    fn sample(&self, x: ComplexExpr, travelled: Expr, given: &[Expr]) -> Sample {
        let function = self.0.function;
        let (value, slope, noise) = if function.tape.calls_host() {
            let at = |x| number(&function.call(&self.split(x), given));
            let share = self.0.precision.epsilon().cbrt();
            let h = (share * size(x)).greater(1e-2 * travelled);
            let h = h.eq(0.0).select(share, h);
            (at(x), (at(x + h) - at(x - h)) / (2.0 * h), 0.0.into())
        } else {
            let linear = function.linearised(&self.split(x), given);
            let noise = self.0.precision.epsilon() * linear.rounding().into_iter().sum::<Expr>();
            (number(&linear.outputs()), number(&linear.derivatives(0)), noise)
        };
        let step = -(value / slope);
        Sample { value, slope, step, length: size(step), noise }
    }

    /// The step, lengthened if it would be lost in rounding.
    fn stretched(&self, sample: &Sample, x: ComplexExpr) -> ComplexExpr {
        sample.step * (8.0 * self.0.precision.epsilon() * size(x) / sample.length).greater(1.0)
    }

    fn numbers(&self, state: &[Expr]) -> [ComplexExpr; 3] {
        [0, 1, 2].map(|index| number(&state[4 + index * self.parts()..][..self.parts()]))
    }
}

impl Solver for Newton<'_> {
    fn key(&self) -> Vec<u64> {
        self.0.key()
    }

    fn evaluations(&self) -> [usize; 2] {
        [if self.0.function.tape.calls_host() { 3 } else { 1 }; 2]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let mut x = number(&given[3..][..self.parts()]);
        if self.0.is_guided {
            let guess = number(&given[3 + self.parts()..][..self.parts()]);
            x = guess.is_finite().select_complex(guess, x);
        }
        let here = self.sample(x, 0.0.into(), given);
        let signed = self.0.function.signed(&self.split(x), given, self.0.precision);
        let verdict = verdict([
            (!(x.is_finite() & here.value.is_finite()), Status::NotFinite),
            (size(number(&signed)).eq(0.0), Status::Ok),
            (!here.leads_on(), Status::Singular),
        ]);
        let numbers = [x, here.value, self.stretched(&here, x)].map(|z| self.split(z));
        [vec![verdict, 0.0.into(), here.length, 0.0.into()], numbers.concat()].concat()
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let ([_, steps, length], [xtol, rtol, cap], [x, value, step]) =
            (first(state), first(given), self.numbers(state));
        let (epsilon, tiny, trial) =
            (self.0.precision.epsilon(), self.0.precision.tiny(), x + step);
        let there = self.sample(trial, size(step), given);
        // A root may be far smaller than the start, so only ε² of that counts as 0.
        let rounding = epsilon * self.scale(given);
        let xtol = xtol.is_nan().select(epsilon * rounding, xtol);
        let tolerance = xtol + rtol.greater(16.0 * epsilon) * size(x);
        let (is_small, ratio) = (length.le(tolerance), (there.step / step).re);
        let is_near = is_small | length.le(epsilon.sqrt() * size(x));
        let is_faint = is_near | length.le(64.0 * rounding);
        let (old, new) = (value.norm(), there.value.norm());
        let improves = new.lt(old);
        let has_arrived = there.length.le(tolerance * (1.0 - ratio.greater(0.0)))
            & ratio.lt(0.95)
            & (new.le(0.9 * old) | ratio.lt(-0.3));
        // A function that has only underflowed has no slope either.
        let is_noise = size(there.value).le(there.noise)
            & there.noise.is_finite()
            & (is_faint | size(there.slope).ge(tiny));
        let is_stalled = Condition::from(self.0.function.tape.calls_host())
            & is_faint
            & !improves
            & ((there.value * value.conj()).re.lt(0.0) | new.eq(old));
        let is_done = is_noise | is_stalled | (is_near & has_arrived & there.slope.is_finite());
        let moves = (is_done & improves) | (!is_done & there.leads_on() & (improves | is_small));
        let verdict = verdict([
            (is_done, Status::Ok),
            (
                (steps + 1.0).ge(cap) | (!moves & size(step).le(epsilon * size(x) + tiny)),
                Status::NotConverged,
            ),
        ]);
        // What a whole Newton step would leave of the distance to a multiple root.
        let left = ratio + (1.0 - length / size(step)).greater(0.0);
        let doubt = (size(there.value) + there.noise)
            / size(there.slope)
            / (1.0 - left.greater(0.0).lesser(0.95));
        let remaining = doubt.is_finite().select(doubt, length);
        let moved =
            [trial, there.value, self.stretched(&there, trial)].map(|z| self.split(z)).concat();
        let halved = [x, value, step * 0.5].map(|z| self.split(z)).concat();
        let rest = either(
            moves,
            &[&[there.length, remaining][..], &moved].concat(),
            &[&[length, length.greater(remaining)][..], &halved].concat(),
        );
        [vec![verdict, steps + 1.0], rest].concat()
    }

    fn finish(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        let ([verdict, _, _, error], [x, value, _]) = (first(state), self.numbers(state));
        let found =
            [self.split(x), self.split(value), vec![error + self.0.precision.epsilon() * size(x)]]
                .concat();
        either(verdict.eq(code(Status::Ok)), &found, &[f64::NAN.into(); 5])
    }
}
