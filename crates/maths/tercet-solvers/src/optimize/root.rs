//! Chandrupatla's method (Adv. Eng. Softw. 28, 145, 1997): inverse quadratic interpolation where
//! three points show it to be safe, and bisection elsewhere.

use tercet_core::Status;
use tercet_program::{Condition, Enclosure, Expr, Sampling};

use super::Setting;
use crate::solver::{Solver, any, code, either, first, verdict};

/// A member with a guess first tries a narrow bracket around it. If that fails, its next two steps
/// evaluate the ends of the whole bracket.
const NEAR_GUESS: f64 = 0.0;
const AT_LOW_END: f64 = 1.0;
const AT_HIGH_END: f64 = 2.0;
const WHOLE_BRACKET: f64 = 3.0;

/// From beside a root, Newton's step is at most this many widths of the bracket. That admits a cusp like |x|^(1/64).
const LONGEST_NEWTON_STEP: f64 = 64.0;

/// A function of more operations is only sampled. Its bounds and signs would outgrow the largest program.
const MAX_BOUNDED_COST: usize = 100_000;

pub(super) struct Chandrupatla<'a>(pub Setting<'a>);

/// `a` is the newest point, `b` has the other sign, and `next` is to be evaluated.
#[derive(Clone, Copy)]
struct Bracket {
    verdict: Expr,
    a: Expr,
    f_a: Expr,
    b: Expr,
    f_b: Expr,
    next: Expr,
    /// For a function without bounds: values below this are small beside those at the first ends.
    negligible: Expr,
}

impl Bracket {
    fn read(state: &[Expr]) -> Self {
        let [verdict, _, a, f_a, b, f_b, next, negligible] = first(state);
        Self { verdict, a, f_a, b, f_b, next, negligible }
    }

    fn state(self, steps: Expr) -> Vec<Expr> {
        vec![self.verdict, steps, self.a, self.f_a, self.b, self.f_b, self.next, self.negligible]
    }

    fn open([a, f_a]: [Expr; 2], [b, f_b]: [Expr; 2], wish: Expr) -> Self {
        let verdict = verdict([
            (!(a - b).is_finite() | f_a.is_nan() | f_b.is_nan(), Status::NotFinite),
            (f_a.eq(0.0) | f_b.eq(0.0), Status::Ok),
            (same_sign(f_a, f_b), Status::NoSignChange),
        ]);
        let next = (wish.gt(a.lesser(b)) & wish.lt(a.greater(b))).select(wish, a + 0.5 * (b - a));
        let negligible =
            (1e-3 * f_a.abs().greater(f_b.abs())).lesser(1e6 * f_a.abs().lesser(f_b.abs()));
        Self { verdict, a, f_a, b, f_b, next, negligible }
    }
}

fn same_sign(a: Expr, b: Expr) -> Condition {
    a.lt(0.0).agrees(b.lt(0.0))
}

impl Chandrupatla<'_> {
    fn is_too_costly(&self) -> bool {
        self.0.function.tape.cost() > MAX_BOUNDED_COST
    }

    fn evaluate(&self, x: Expr, given: &[Expr]) -> [Expr; 2] {
        let function = self.0.function;
        let values = if self.is_too_costly() {
            function.call(&[x], given)
        } else {
            function.signed(&[x], given, self.0.precision)
        };
        [x, values[0]]
    }

    fn enclose(&self, ends: [Expr; 2], given: &[Expr]) -> Enclosure {
        if self.is_too_costly() {
            return Enclosure::opaque();
        }
        let sampling = Sampling::none();
        self.0.function.enclose(&[Enclosure::line(ends)], given, sampling)[0]
    }

    /// Whether the function is 0 at one end of a narrow bracket but for its rounding, or heads for 0 from there.
    /// Beside a pole it heads away, and beside a jump it is too flat.
    fn heads_for_zero(&self, [x, other]: [Expr; 2], given: &[Expr]) -> Condition {
        let linear = self.0.function.linearised(&[x], given);
        let value = linear.outputs()[0];
        let noise = self.0.precision.epsilon() * linear.rounding()[0];
        let share = -value / linear.derivatives(0)[0] / (other - x);
        // Beside a pole the rounding of the divisor is as large as the value.
        let is_noise = value.abs().le(noise.greater(self.0.precision.tiny())) & !share.lt(0.0);
        (is_noise & value.is_finite()) | (share.gt(0.0) & share.le(LONGEST_NEWTON_STEP))
    }

    fn narrow(
        &self,
        old: Bracket,
        [a, f_a]: [Expr; 2],
        is_last: Condition,
        given: &[Expr],
    ) -> Bracket {
        let ([xtol, rtol], precision, stays) =
            (first(given), self.0.precision, same_sign(f_a, old.f_a));
        let (c, f_c) = (stays.select(old.a, old.b), stays.select(old.f_a, old.f_b));
        let (b, f_b) = (stays.select(old.b, old.a), stays.select(old.f_b, old.f_a));
        let (width, least) = ((b - a).abs(), a.abs().lesser(b.abs()));
        let resolution = 4.0 * precision.epsilon() * least + 4.0 * precision.tiny();
        let tolerance = (xtol.greater(0.0) + rtol * least).greater(resolution);

        // Towards a root, a point has a smaller value than the one that it replaces. Where it has
        // not, bisection goes on to the last digit, in case the function is only steep.
        let bounds = self.enclose([a, b], given);
        let is_negligible =
            Condition::from(bounds.is_opaque()) & (f_a - f_b).abs().le(old.negligible);
        let vanishes = f_a.abs().le(0.9 * f_c.abs()) | is_negligible;
        let verdict = verdict([
            (f_a.is_nan(), Status::NotFinite),
            (f_a.eq(0.0) | (width.le(tolerance) & vanishes & (f_a - f_b).is_finite()), Status::Ok),
            (width.le(resolution), Status::Pole),
            (is_last, Status::NotConverged),
        ]);

        // With ξ = (a − b)/(c − b) and φ likewise of the values, the root is at a + t·(b − a).
        let (xi, p, q) = ((a - b) / (c - b), f_a / (f_c - f_b), f_b / (f_c - f_b));
        let (phi, rest_xi) = (p - q, 1.0 - xi);
        let rest_phi = 1.0 - phi;
        let is_safe = (phi * phi).lt(xi) & (rest_phi * rest_phi).lt(rest_xi);
        let t = p * ((1.0 + q) * (xi * rest_phi) - rest_xi * q * phi) / (phi * (xi * rest_phi));
        let margin = 0.5 * tolerance.lesser(width);
        let distance = (is_safe.select(t, 0.5) * width).greater(margin).lesser(width - margin);
        Bracket {
            verdict,
            a,
            f_a,
            b,
            f_b,
            next: a + distance.copysign(b - a),
            negligible: old.negligible,
        }
    }
}

impl Solver for Chandrupatla<'_> {
    fn key(&self) -> Vec<u64> {
        self.0.key()
    }

    fn evaluations(&self) -> [usize; 2] {
        [2, 1]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let ([_, _, _, low, high], steps) = (first(given), 0.0.into());
        if !self.0.is_guided {
            return Bracket::open(
                self.evaluate(low, given),
                self.evaluate(high, given),
                f64::NAN.into(),
            )
            .state(steps);
        }
        let (least, most) = (low.min(high), low.max(high));
        let guess = given[5].greater(least).lesser(most);
        let reach =
            self.0.precision.either(1e-2, 1e-5) * guess.abs().greater(1e-3 * (most - least));
        let (a, b) = (
            self.evaluate((guess - reach).max(least), given),
            self.evaluate((guess + reach).min(most), given),
        );
        let near = Bracket::open(a, b, a[0] + a[1] / (a[1] - b[1]) * (b[0] - a[0]));
        let has_failed = near.verdict.gt(code(Status::Ok)) | !(most - least).is_finite();
        let near = Bracket {
            verdict: has_failed.select(0.0, near.verdict),
            next: has_failed.select(low, near.next),
            ..near
        };
        [near.state(steps), vec![has_failed.select(AT_LOW_END, NEAR_GUESS)]].concat()
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let ([_, _, cap, low, high], old, steps) =
            (first(given), Bracket::read(state), state[1] + 1.0);
        let point = self.evaluate(old.next, given);
        let narrowed = self.narrow(old, point, steps.ge(cap), given);
        if !self.0.is_guided {
            return narrowed.state(steps);
        }
        // What fails in the narrow bracket is judged again in the whole one.
        let phase = state[state.len() - 1];
        let has_failed = phase.eq(NEAR_GUESS) & narrowed.verdict.gt(code(Status::Ok));
        let starts_over = has_failed | phase.eq(AT_LOW_END);
        let moved = Bracket {
            verdict: starts_over.select(0.0, narrowed.verdict),
            next: starts_over.select(has_failed.select(low, high), narrowed.next),
            ..narrowed
        };
        let opened = Bracket::open([old.a, old.f_a], point, given[5]);
        let next_phase =
            (has_failed | phase.gt(NEAR_GUESS)).select((phase + 1.0).lesser(WHOLE_BRACKET), phase);
        [either(phase.eq(AT_HIGH_END), &opened.state(steps), &moved.state(steps)), vec![next_phase]]
            .concat()
    }

    /// The steps go by the values alone. Here a function that is continuous across the last bracket has a root in it.
    fn verdict(&self, state: &[Expr], given: &[Expr]) -> Expr {
        let Bracket { verdict, a, f_a, b, f_b, .. } = Bracket::read(state);
        // A search may meet the very place of a jump, where sign(x) is even 0, so it looks a little beyond.
        let precision = self.0.precision;
        let [a, b] = [f_b.eq(0.0).select(b, a), f_a.eq(0.0).select(a, b)];
        let reach = 4.0 * precision.epsilon() * a.abs().greater(b.abs()) + 4.0 * precision.tiny();
        let [a, b] = [a.lesser(b) - reach, a.greater(b) + reach];
        let bounds = self.enclose([a, b], given);
        if bounds.is_opaque() {
            return verdict;
        }
        let is_closed = verdict.eq(code(Status::Ok)) | verdict.eq(code(Status::Pole));
        let is_plain = bounds.is_continuous();
        let has_root = any([[a, b], [b, a]].map(|ends| self.heads_for_zero(ends, given)));
        let judged = has_root.select(code(Status::Ok), code(Status::Pole));
        is_closed.select(is_plain.select(code(Status::Ok), judged), verdict)
    }

    fn only_sampled(&self, state: &[Expr], given: &[Expr]) -> Condition {
        let Bracket { a, b, .. } = Bracket::read(state);
        self.enclose([a, b], given).is_opaque().into()
    }

    fn finish(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        let Bracket { verdict, a, f_a, b, f_b, .. } = Bracket::read(state);
        let best = either(f_a.abs().le(f_b.abs()), &[a, f_a], &[b, f_b]);
        let error =
            best[1].eq(0.0).select(self.0.precision.epsilon() * best[0].abs(), (b - a).abs());
        let is_bracketed = verdict.eq(code(Status::Ok)) | verdict.eq(code(Status::NotConverged));
        either(is_bracketed, &[best[0], best[1], error], &[f64::NAN.into(); 3])
    }
}
