//! Seeded random programs, with which the tests hold each evaluator to the oracle.

use tercet_core::Result;

use crate::{
    Condition, Expr, Function, Int, LocalArray, SharedArray, fori_loop, special, while_loop_up_to,
};

/// The inputs and the outputs of each program.
pub const INPUTS: usize = 4;
/// See [`INPUTS`].
pub const OUTPUTS: usize = 7;

/// Branches and loops lie this deep within each other.
const DEPTH: usize = 3;

/// What a random program computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// From whole numbers of up to ±8 it makes only such, so nothing is rounded and all evaluators agree exactly.
    Exact,
    /// Quotients, elementary and special functions besides, and NaN.
    Rounded,
}

struct Generator {
    state: u64,
    arithmetic: Arithmetic,
    shared: SharedArray,
}

/// A program of about this many statements, with branches, loops, arrays, and members that fail.
pub fn random_program(
    seed: u64,
    statements: usize,
    arithmetic: Arithmetic,
) -> Result<Function<'static>> {
    let shared = SharedArray::new(&(0..17).map(|i| f64::from(i * i % 17 - 8)).collect::<Vec<_>>())?;
    let mut generator = Generator { state: seed, arithmetic, shared };
    Function::with_inputs(INPUTS, |inputs| {
        let values = generator.block(inputs, statements, 0);
        (0..OUTPUTS)
            .map(|output| values[(values.len() - 1) * (output + 1) / OUTPUTS])
            .collect::<Vec<_>>()
    })
}

impl Generator {
    /// By SplitMix64.
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    fn operand(&mut self, values: &[Expr]) -> Expr {
        match self.below(8) {
            0 => (self.below(7) as f64 - 3.0).into(),
            1..4 => values[values.len() - 1 - self.below(values.len().min(3))],
            _ => values[self.below(values.len())],
        }
    }

    fn condition(&mut self, values: &[Expr]) -> Condition {
        let [a, b, c] = [(); 3].map(|()| self.operand(values));
        match self.below(7) {
            0 => a.lt(b),
            1 => a.eq(8.0),
            2 => a.ge(b) & b.ne(c),
            3 => !a.lt(c) | b.eq(c),
            4 => a.gt(0.0).agrees(!b.le(c)),
            5 => !a.le(b) & !c.lt(0.0),
            _ => a.ne(0.0),
        }
    }

    /// The given values, and those of some statements on them.
    fn block(&mut self, given: &[Expr], statements: usize, depth: usize) -> Vec<Expr> {
        let mut values = given.to_vec();
        let mut left = statements;
        while left > 0 {
            let size = 1 + self.below(left.min(12));
            let (new, cost) = match self.below(if depth < DEPTH { 14 } else { 1 }) {
                1 | 2 => (self.branch(&values, size, depth + 1), 2 * size),
                3 => (self.cycle(&values, size, depth + 1), size),
                4 => (self.indexing(&values), 2),
                _ => (vec![self.formula(&values)], 1),
            };
            values.extend(new);
            left = left.saturating_sub(cost);
        }
        values
    }

    /// The last values of a block.
    fn last(&mut self, count: usize, values: &[Expr], size: usize, depth: usize) -> Vec<Expr> {
        let values = self.block(values, size, depth);
        (0..count)
            .map(|back| if back == 0 { values[values.len() - 1] } else { self.operand(&values) })
            .collect()
    }

    fn branch(&mut self, values: &[Expr], size: usize, depth: usize) -> Vec<Expr> {
        let (condition, count) = (self.condition(values), 1 + self.below(3));
        let [mut yes, no] = [size, size / 2].map(|size| self.last(count, values, size, depth));
        // It is NaN only where it is not taken.
        yes[0] *= (Expr::from(condition) - 1.0).sqrt() + 1.0;
        if self.below(3) > 0 {
            return condition.choose(yes, no);
        }
        // Work for an inner branch that is chosen only after the outer one has been once.
        let early = self.last(1, &[values, &yes].concat(), size, depth)[0];
        let chosen = condition.choose(yes, no);
        let late = self.condition(values).select(early, chosen[0]);
        [chosen, vec![condition.select(late, 1.0)]].concat()
    }

    fn cycle(&mut self, values: &[Expr], size: usize, depth: usize) -> Vec<Expr> {
        let first: Vec<_> = (0..1 + self.below(5)).map(|_| self.operand(values)).collect();
        let trips = self.operand(values).abs().floor().lesser(8.0);
        let kind = self.below(8);
        let step = |own: &mut Self, counter: Expr, state: Vec<Expr>| {
            let mut next =
                own.last(state.len(), &[values, &[counter], &state].concat(), size, depth);
            if own.below(3) == 0 {
                next[1..].copy_from_slice(&state[..state.len() - 1]);
            }
            next
        };
        if kind < 3 {
            let stop = if kind == 0 { Int::from(3) } else { Int::assume(trips) };
            return fori_loop(0, stop, first, |i, state| step(self, i.into(), state));
        }
        let mut asking =
            Self { state: !self.state, arithmetic: self.arithmetic, shared: self.shared.clone() };
        let goes_on = |(count, state): &(Expr, Vec<Expr>)| {
            let tested = asking.block(&[values, state].concat(), 2, depth);
            count.lt(trips) & (asking.condition(&tested) | asking.condition(state))
        };
        let body = |(count, state): (Expr, Vec<Expr>)| (count + 1.0, step(self, count, state));
        let (count, last) = while_loop_up_to(
            if kind > 5 { 4 } else { 100 },
            (Expr::from(0.0), first),
            goes_on,
            body,
        );
        [last, vec![count]].concat()
    }

    fn indexing(&mut self, values: &[Expr]) -> Vec<Expr> {
        let [a, b, c] = [(); 3].map(|()| self.operand(values));
        // Half of these indices can be out of range.
        let index = Int::assume((a + if self.below(2) == 0 { 10.0 } else { 8.0 }).floor());
        let mut own = LocalArray::new([a, b, c, self.operand(values), self.operand(values)]);
        own.set(Int::floor(b).rem_floor(5), self.shared.get(index));
        vec![own.get((Int::floor(c) * 3 - 1).div_floor(2).rem_floor(5)), own.elements()[1]]
    }

    fn formula(&mut self, values: &[Expr]) -> Expr {
        let [a, b, c] = [(); 3].map(|()| self.operand(values));
        let value = match self.below(if self.arithmetic == Arithmetic::Exact { 14 } else { 26 }) {
            0 => a * b + c,
            1 => a * b - c,
            2 => c - a * b,
            3 => a * a + b * c,
            4 => ((a * c + 2.0) * c - 1.0) * c + b,
            5 => a + 2.0 * b - 3.0 * c + a + b,
            6 => (a * 8.0 / b.lt(c).select(2.0, -4.0)).floor(),
            7 => self.condition(values).select(b, c),
            8 => a.min(b) - c.max(a),
            9 => a.abs().copysign(b.greater(-9.0) + 0.5) - c,
            10 => (0.5 * a).round_ties_even() + (0.25 * b).ceil(),
            11 => Expr::from(self.condition(values)) * c,
            12 => a.scale(b.greater(0.0).lesser(3.0).floor()),
            13 => -a - b,
            14 | 15 => a / (b + 0.3) + 0.1 * c,
            16 => (a * 0.7).sin() * b + c.cos(),
            17 => (0.2 * a).exp() - b,
            18 => (a.abs() + 0.1).ln() * b,
            19 => (a + 7.5).sqrt() + b.hypot(c),
            20 => (a * a + 1.0).powf(0.1 * b),
            21 => a.tanh() + b.erf(),
            22 => special::erfcx(a.abs()) + special::dawsn(b),
            23 => special::gamma(a.abs() * 0.5 + 0.5),
            _ => a * 0.37 + b * 0.61,
        };
        value - 16.0 * (value / 16.0).round_ties_even()
    }
}
