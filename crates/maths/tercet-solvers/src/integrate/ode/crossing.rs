//! The first crossing of an event within a step, on the step's interpolant.
//!
//! The step is walked in pieces on which each event's bounds show it to keep its sign or to be monotonic, so two
//! crossings cannot cancel. The Illinois form of false position then closes in on the first.

use tercet_program::{Condition, Expr, Precision, Sampling, repeat};

use super::interpolant::Interpolant;
use super::options::Direction;
use crate::callee::Callee;
use crate::solver::{all, any, either};

/// The bounds of a step are given up after this many pieces. Closing in takes no more trials either.
const MAX_PIECES: f64 = 200.0;

/// Where an event jumps, as a condition does, the pieces shrink to this share of the step.
const SHORTEST_PIECE: [f64; 2] = [1e-5, 1e-10];

/// An event's function, and which of its crossings count.
#[derive(Clone, Copy)]
pub struct Surface<'a> {
    pub function: Callee<'a>,
    pub direction: Direction,
}

impl Surface<'_> {
    pub fn is_crossed(&self, near: Expr, far: Expr) -> Condition {
        let rises =
            Condition::from(self.direction != Direction::Falling) & near.lt(0.0) & far.ge(0.0);
        let falls =
            Condition::from(self.direction != Direction::Rising) & near.gt(0.0) & far.le(0.0);
        rises | falls
    }
}

/// Two shares of the step, with the events' values there.
#[derive(Clone)]
pub struct Bracket {
    pub shares: [Expr; 2],
    pub near: Vec<Expr>,
    pub far: Vec<Expr>,
}

impl Bracket {
    fn numbers(&self) -> Vec<Expr> {
        [&self.shares[..], &self.near, &self.far].concat()
    }

    fn read(numbers: &[Expr]) -> Self {
        let (near, far) = numbers[2..].split_at(numbers.len() / 2 - 1);
        Self { shares: [numbers[0], numbers[1]], near: near.to_vec(), far: far.to_vec() }
    }

    fn length(&self) -> Expr {
        self.shares[1] - self.shares[0]
    }
}

pub struct Crossing {
    pub is_found: Condition,
    /// Its far end lies just past the crossing. If there is none, it is the end of the step.
    pub bracket: Bracket,
    /// Whether the bounds were too loose, so that only signs were compared.
    pub is_blind: Condition,
}

/// One step, and the events that are looked for in it.
pub struct Search<'a> {
    pub surfaces: Vec<Surface<'a>>,
    pub interpolant: &'a Interpolant,
    pub given: &'a [Expr],
    /// The numbers in the user's state.
    pub block: usize,
    /// The whole step.
    pub whole: Bracket,
    /// Whether each event is left out, and keeps its value.
    pub is_ignored: &'a [Condition],
    /// Whether a piece is halved where the bounds do not settle it.
    pub uses_bounds: Condition,
    /// The share of the step that is lost in the rounding of the time.
    pub grain: Expr,
    pub precision: Precision,
}

impl Search<'_> {
    fn point(&self, share: Expr) -> Vec<Expr> {
        self.interpolant.point(share)[..=self.block].to_vec()
    }

    fn values(&self, share: Expr) -> Vec<Expr> {
        let point = self.point(share);
        let value = |(i, surface): (usize, &Surface<'_>)| {
            let own = surface.function.call(&point, self.given)[0];
            (self.is_ignored[i] | share.ge(1.0)).select(self.whole.far[i], own)
        };
        self.surfaces.iter().enumerate().map(value).collect()
    }

    fn is_crossed(&self, bracket: &Bracket) -> Condition {
        let surfaces = self.surfaces.iter().enumerate();
        any(surfaces.map(|(i, surface)| surface.is_crossed(bracket.near[i], bracket.far[i])))
    }

    /// Whether the signs at the ends tell all. `is_thorough` also admits a monotonic event, which takes more work.
    fn is_settled(&self, ends: [&[Expr]; 2], length: Expr, is_thorough: bool) -> Condition {
        let path = self.interpolant.enclose(ends, length);
        let sampling = Sampling::none();
        all(self.surfaces.iter().zip(self.is_ignored).map(|(surface, &is_ignored)| {
            match surface.function.enclose(&path, self.given, sampling)[0] {
                bounds if bounds.is_opaque() => true.into(),
                bounds if is_thorough => {
                    is_ignored
                        | bounds.tightened().range.has_one_sign()
                        | !bounds.slope.has_both_signs()
                }
                bounds => is_ignored | bounds.range.has_one_sign(),
            }
        }))
    }

    /// The first piece that holds a crossing, or else the last piece, and how many were tried.
    fn walk(&self, is_needed: Condition) -> (Bracket, Expr) {
        let shortest =
            self.grain.greater(self.precision.either(SHORTEST_PIECE[0], SHORTEST_PIECE[1]));
        let first = [vec![is_needed.into(), 0.0.into()], self.whole.numbers()].concat();
        let (last, _) = repeat(&first, Some(MAX_PIECES as u32 + 2), |state| {
            let (pieces, old) = (state[1] + 1.0, Bracket::read(&state[2..]));
            let piece = Bracket { far: self.values(old.shares[1]), ..old };
            let [from, to] = piece.shares;
            let is_settled =
                self.is_settled([&self.point(from), &self.point(to)], piece.length(), true)
                    | piece.length().le(shortest)
                    | !self.uses_bounds
                    | pieces.ge(MAX_PIECES);
            let ends = is_settled & (self.is_crossed(&piece) | to.ge(1.0));
            let halved = Bracket { shares: [from, from + 0.5 * piece.length()], ..piece.clone() };
            let reach = pieces.ge(MAX_PIECES).select(1.0, (to + 2.0 * piece.length()).lesser(1.0));
            let onward =
                Bracket { shares: [to, reach], near: piece.far.clone(), far: piece.far.clone() };
            let next = either(is_settled, &onward.numbers(), &halved.numbers());
            let next =
                [vec![(!ends).into(), pieces], either(ends, &piece.numbers(), &next)].concat();
            (Condition::assume(state[0]), next)
        });
        (Bracket::read(&last[2..]), last[1])
    }

    /// The share of a bracket at which a line puts the first crossing. The far values count `weight` times.
    fn aim(&self, bracket: &Bracket, weight: Expr) -> Expr {
        let earlier = |first: Expr, (i, surface): (usize, &Surface<'_>)| {
            let [near, far] = [bracket.near[i], bracket.far[i]];
            let share = near / (near - weight * far);
            surface
                .is_crossed(near, far)
                .select(share.is_nan().select(0.5, share).lesser(first), first)
        };
        self.surfaces.iter().enumerate().fold(1.0.into(), earlier)
    }

    fn close_in(&self, bracket: &Bracket, is_found: Condition) -> Bracket {
        // The state can be placed more finely than the time, and an action that always came late would add up its errors.
        let reads_time = self.surfaces.iter().any(|surface| surface.function.tape.reads(0));
        let (epsilon, coarsest) =
            (self.precision.epsilon(), self.grain.times(f64::from(reads_time).into()));
        let first = [vec![0.0.into()], bracket.numbers()].concat();
        let (last, _) = repeat(&first, Some(MAX_PIECES as u32), |state| {
            // How many trials in a row fell short of the crossing, or, if negative, passed it.
            let (streak, old) = (state[0], Bracket::read(&state[1..]));
            let tolerance = (4.0 * epsilon * old.shares[1].greater(epsilon)).greater(coarsest);
            let lead = (streak.abs() - 1.0).greater(0.0).lesser(60.0);
            let share = self.aim(&old, Expr::from(1.0).scale(-lead.copysign(streak)));
            let distance = (share * old.length())
                .greater(0.5 * tolerance)
                .lesser(old.length() - 0.5 * tolerance);
            let trial = old.shares[0] + distance;
            let before = Bracket {
                shares: [old.shares[0], trial],
                near: old.near.clone(),
                far: self.values(trial),
            };
            let after = Bracket {
                shares: [trial, old.shares[1]],
                near: before.far.clone(),
                far: old.far.clone(),
            };
            let passes = self.is_crossed(&before);
            let streak = passes.select(streak.lesser(0.0) - 1.0, streak.greater(0.0) + 1.0);
            let next = [vec![streak], either(passes, &before.numbers(), &after.numbers())].concat();
            (is_found & old.length().gt(tolerance), next)
        });
        Bracket::read(&last[1..])
    }

    /// It looks only where the step `is_good`.
    pub fn first_crossing(&self, is_good: Condition) -> Crossing {
        let start = [&[self.interpolant.t], &self.interpolant.terms[0][..self.block]].concat();
        let is_clear = self.is_settled([&start, &self.point(1.0.into())], 1.0.into(), false);
        let is_needed = is_good & (self.is_crossed(&self.whole) | (self.uses_bounds & !is_clear));
        let (piece, pieces) = self.walk(is_needed);
        let is_found = is_needed & self.is_crossed(&piece);
        let flags = [is_found, pieces.ge(MAX_PIECES)].map(Expr::from);
        let found = [&flags[..], &self.close_in(&piece, is_found).numbers()].concat();
        let found =
            either(is_needed, &found, &[vec![0.0.into(); 2], self.whole.numbers()].concat());
        Crossing {
            is_found: Condition::assume(found[0]),
            bracket: Bracket::read(&found[2..]),
            is_blind: Condition::assume(found[1]),
        }
    }
}
