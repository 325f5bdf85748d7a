//! Brent's method (Algorithms for Minimization without Derivatives, 1973, ch. 5): the vertex of a
//! parabola while the steps shrink, and golden sections otherwise.

use tercet_core::Status;
use tercet_program::{Condition, Expr};

use super::Setting;
use crate::solver::{Solver, code, either, first, verdict};

/// `(3 − √5)/2`.
const GOLDEN: f64 = 0.381_966_011_250_105_1;

/// Its state is the bracket, the three best points with their values, the last two steps, whether
/// any two values have differed, the two walls, and the farthest point that rounding cannot tell from the best.
///
/// A wall is the nearest point on one side whose value is above the best by more than rounding,
/// with that value. It is an end of the bracket, with NaN, until there is one.
pub(super) struct Brent<'a>(pub Setting<'a>);

impl Brent<'_> {
    fn evaluate(&self, x: Expr, given: &[Expr]) -> [Expr; 2] {
        [x, self.0.function.call(&[x], given)[0]]
    }

    /// What rounding may hide of a difference from this value.
    fn noise(&self, value: Expr) -> Expr {
        4.0 * self.0.precision.epsilon() * value.abs()
    }

    /// How far from `best` the minimum may lie towards a wall, since the function is flat to rounding.
    ///
    /// A parabola through the wall tells, unless a `tie` further out shows that the function is flatter.
    fn flat_reach(&self, best: [Expr; 2], wall: &[Expr], tie: Expr) -> Expr {
        let share = 2.0 * (self.noise(best[1]) / (wall[1] - best[1])).sqrt();
        let distance = (wall[0] - best[0]).abs();
        let reach = distance * share.lesser(1.0);
        (tie - best[0]).abs().gt(2.0 * reach).select(distance, reach)
    }

    fn tolerance(&self, x: Expr, given: &[Expr]) -> Expr {
        let ([xtol, rtol, _, low, high], precision) = (first(given), self.0.precision);
        let xtol = xtol.is_nan().select(precision.epsilon() * (high - low).abs(), xtol);
        0.5 * (xtol + rtol.greater(8.0 * precision.epsilon()) * x.abs()) + precision.tiny()
    }
}

impl Solver for Brent<'_> {
    fn key(&self) -> Vec<u64> {
        self.0.key()
    }

    fn evaluations(&self) -> [usize; 2] {
        [if self.0.is_guided { 3 } else { 1 }, 1]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let ([_, _, _, low, high], zero) = (first(given), Expr::from(0.0));
        let (a, b) = (low.min(high), low.max(high));
        let golden = a + GOLDEN * (b - a);
        let walls = [a, f64::NAN.into(), b, f64::NAN.into()];
        let check =
            |value: Expr| verdict([(!(b - a).is_finite() | value.is_nan(), Status::NotFinite)]);
        if !self.0.is_guided {
            let point = self.evaluate(golden, given);
            return [
                &[check(point[1]), zero, a, b][..],
                &point,
                &point,
                &point,
                &[zero; 3],
                &walls,
                &[golden],
            ]
            .concat();
        }
        let guess = (given[5].gt(a) & given[5].lt(b)).select(given[5], golden);
        let reach = self.0.precision.either(3e-2, 3e-3) * guess.abs().greater(1e-3 * (b - a));
        let reach = reach.lesser(0.5 * (guess - a).lesser(b - guess));
        let [left, middle, right] =
            [guess - reach, guess, guess + reach].map(|x| self.evaluate(x, given));
        let holds = middle[1].lt(left[1]) & middle[1].lt(right[1]);
        let (a, b) = (holds.select(left[0], a), holds.select(right[0], b));
        let near = [&middle[..], &left, &right, &[b - a, b - a, 1.0.into()]].concat();
        // Otherwise the first step goes to the golden point, as if there had been no guess.
        let none = [a, f64::INFINITY.into()];
        let rest = either(holds, &near, &[&none[..], &none, &none, &[zero; 3]].concat());
        let is_clear = (left[1].lesser(right[1]) - middle[1]).gt(self.noise(middle[1]));
        let walls = either(is_clear, &[left, right].concat(), &walls);
        [&[check(zero), zero, a, b][..], &rest, &walls, &[guess]].concat()
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let [_, steps, a, b, x, f_x, w, f_w, v, f_v, last, before, varies] = first(state);
        let (tolerance, middle) = (self.tolerance(x, given), 0.5 * a + 0.5 * b);

        // The slopes of two chords give the parabola, in terms that cannot overflow.
        let (near, far) = ((f_w - f_x) / (w - x), (f_v - f_x) / (v - x));
        let vertex = 0.5 * ((w - x) - near / (near - far) * (w - v));
        let is_inside = (x + vertex).gt(a) & (x + vertex).lt(b);
        let is_trusted =
            before.abs().gt(tolerance) & vertex.abs().lt(0.5 * before.abs()) & is_inside;
        let crowds_end = (x + vertex - a).lesser(b - x - vertex).lt(2.0 * tolerance);
        let section = x.lt(middle).select(b, a) - x;
        let step = is_trusted
            .select(crowds_end.select(tolerance.copysign(middle - x), vertex), GOLDEN * section);
        let new = self.evaluate(
            (x + step.abs().greater(tolerance).copysign(step)).greater(a).lesser(b),
            given,
        );

        let ([u, f_u], best, second) = (new, [x, f_x], [w, f_w]);
        let (wins, is_second) = (f_u.lt(f_x), f_u.le(f_w) | w.eq(x));
        let is_third = f_u.le(f_v) | v.eq(x) | v.eq(w);
        let (end, moves_low) = (wins.select(x, u), wins.agrees(u.ge(x)));
        let (a, b) = (moves_low.select(end, a), moves_low.select(b, end));
        let third = either(wins | is_second, &second, &either(is_third, &new, &[v, f_v]));
        let second = either(wins, &best, &either(is_second, &new, &second));
        let loser = either(wins, &best, &new);
        let best = either(wins, &new, &best);
        let is_wall = (loser[1] - best[1]).gt(self.noise(best[1]));
        let is_farther = (loser[0] - best[0]).abs().gt((state[17] - best[0]).abs());
        let tie =
            (is_wall & wins).select(best[0], (!is_wall & is_farther).select(loser[0], state[17]));
        let lower_wall = either(is_wall & moves_low, &loser, &state[13..15]);
        let upper_wall = either(is_wall & !moves_low, &loser, &state[15..17]);

        let reach = (best[0] - a).greater(b - best[0]);
        let is_flat = best[1].eq(third[1])
            & steps.ge(2.0)
            & reach.le(self.0.precision.epsilon().sqrt() * (given[4] - given[3]).abs());
        let varies = Condition::assume(varies)
            | (f_u.ne(f_x) & f_x.is_finite())
            | (given[4] - given[3]).abs().le(4.0 * tolerance);
        let is_located = reach.le(2.0 * self.tolerance(best[0], given)) | is_flat;
        let verdict = verdict([
            (f_u.is_nan() | (is_located & !best[1].is_finite()), Status::NotFinite),
            (is_located & varies, Status::Ok),
            // A plateau shows no minimum.
            (is_located, Status::NotConverged),
            ((steps + 1.0).ge(given[2]), Status::NotConverged),
        ]);
        [
            &[verdict, steps + 1.0, a, b][..],
            &best,
            &second,
            &third,
            &[step, is_trusted.select(last, section), varies.into()],
            &lower_wall,
            &upper_wall,
            &[tie],
        ]
        .concat()
    }

    fn finish(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        let [verdict, _, a, b, x, f_x] = first(state);
        let [below, above] =
            [13, 15].map(|wall| self.flat_reach([x, f_x], &state[wall..], state[17]));
        either(
            verdict.eq(code(Status::NotFinite)),
            &[f64::NAN.into(); 3],
            &[x, f_x, (x - a).greater(b - x).greater(below).greater(above)],
        )
    }
}
