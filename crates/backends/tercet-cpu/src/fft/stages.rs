//! The transform of one line in each lane: decimation in time, in place.
//!
//! Lines are loaded in digit-reversed order, which costs nothing, since they have to be copied into
//! the lanes anyway. The inverse is the forward transform of the terms `0, n − 1, n − 2, …`.

use fearless_simd::prelude::*;
use tercet_core::contracts::root_of_unity;
use tercet_core::{Complex64, Scalar};

use super::butterfly::{self, Z};
use crate::pack::{Lane, Pack};

/// Each radix, and about the time of its pass for each term.
const RADICES: [(usize, usize); 10] =
    [(16, 21), (12, 18), (10, 18), (8, 15), (7, 18), (6, 15), (5, 15), (4, 12), (3, 12), (2, 11)];

/// The cheapest radices with the product `n`, none before `RADICES[from]`, and their cost.
fn radices(n: usize, from: usize) -> Option<(usize, Vec<usize>)> {
    if n == 1 {
        return Some((0, Vec::new()));
    }
    let starting_with = |index: usize| {
        let (radix, cost) = RADICES[index];
        let (rest, others) = n.is_multiple_of(radix).then(|| radices(n / radix, index))??;
        Some((cost + rest, [vec![radix], others].concat()))
    };
    (from..RADICES.len()).filter_map(starting_with).min()
}

/// About the time of all passes, for each term.
pub fn cost(n: usize) -> usize {
    radices(n, 0).map_or(0, |found| found.0)
}

/// One pass, which joins `radix` transforms of `span` terms.
struct Stage<R: Lane> {
    radix: usize,
    span: usize,
    /// `radix` of them for each term of a span.
    twiddles: Vec<R::Pair>,
}

/// The tables for one length.
pub struct Stages<R: Lane> {
    stages: Vec<Stage<R>>,
    /// Where each term is loaded, for the forward transform and for the inverse.
    slots: [Vec<usize>; 2],
    /// `−i·exp(−πi k/n)`, for a real transform of twice the length.
    halves: Vec<R::Pair>,
}

impl<R: Lane> Stages<R> {
    /// `n` has no prime factor above 7.
    pub fn new(n: usize) -> Self {
        let (mut stages, mut span) = (Vec::<Stage<R>>::new(), 1);
        for radix in radices(n, 0).unwrap_or_default().1 {
            let twiddle =
                |at: usize| root_of_unity(at / radix * (at % radix), radix * span).convert();
            stages.push(Stage { radix, span, twiddles: (0..radix * span).map(twiddle).collect() });
            span *= radix;
        }
        let slot = |index: usize| {
            let digits = |(slot, rest): (usize, usize), stage: &Stage<R>| {
                (slot + rest % stage.radix * stage.span, rest / stage.radix)
            };
            stages.iter().rev().fold((0, index), digits).0
        };
        let slots = [(0..n).map(slot).collect(), (0..n).map(|j| slot((n - j) % n)).collect()];
        let halves = (0..=n / 2).map(|k| (-Complex64::I * root_of_unity(k, 2 * n)).convert());
        Self { stages, slots, halves: halves.collect() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.slots[0].len()
    }

    #[inline(always)]
    pub fn slots(&self, inverse: bool) -> &[usize] {
        &self.slots[usize::from(inverse)]
    }

    /// From terms in their slots to the transform in its natural order.
    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, line: &mut [Z<S, R>]) {
        self.run_each(simd, &mut line[..self.len()], self.len());
    }

    /// The same for lines that start `pitch` apart.
    // One copy of the passes serves all callers.
    #[inline(never)]
    pub fn run_each<S: Simd>(&self, simd: S, lines: &mut [Z<S, R>], pitch: usize) {
        simd.vectorize(
            #[inline(always)]
            || {
                let len = self.len();
                for line in lines.chunks_mut(pitch) {
                    self.passes(simd, &mut line[..len]);
                }
            },
        );
    }

    #[inline(always)]
    fn passes<S: Simd>(&self, simd: S, line: &mut [Z<S, R>]) {
        use butterfly::{eight, four, odd, six, sixteen, ten, twelve, two};
        macro_rules! pass {
            ($stage:ident, $butterfly:expr) => {
                $stage.pass(
                    simd,
                    line,
                    #[inline(always)]
                    |x| $butterfly(simd, x),
                )
            };
        }
        for stage in &self.stages {
            match stage.radix {
                2 => pass!(stage, two::<S, R>),
                3 => pass!(stage, odd::<S, R, 3>),
                4 => pass!(stage, four::<S, R>),
                5 => pass!(stage, odd::<S, R, 5>),
                6 => pass!(stage, six::<S, R>),
                7 => pass!(stage, odd::<S, R, 7>),
                8 => pass!(stage, eight::<S, R>),
                10 => pass!(stage, ten::<S, R>),
                12 => pass!(stage, twelve::<S, R>),
                _ => pass!(stage, sixteen::<S, R>),
            }
        }
    }

    /// From the transform of `x[2j] + i·x[2j + 1]` to twice the first `n + 1` terms of that of `x`.
    #[inline(always)]
    pub fn untangle<S: Simd>(&self, simd: S, line: &mut [Z<S, R>]) {
        let n = self.len();
        line[n] = line[0];
        for (k, &root) in self.halves.iter().enumerate() {
            [line[k], line[n - k]] = mix::<S, R>(line[k], line[n - k], Pack::splat(simd, root));
        }
    }

    /// The way back, into the slots of the inverse transform.
    #[inline(always)]
    pub fn tangle<S: Simd>(&self, simd: S, half: &[Z<S, R>], line: &mut [Z<S, R>]) {
        let (n, slots) = (self.len(), self.slots(true));
        line[0] = Pack::new(half[0].re() + half[n].re(), half[0].re() - half[n].re());
        for (k, root) in self.halves.iter().enumerate().skip(1) {
            [line[slots[k]], line[slots[n - k]]] =
                mix::<S, R>(half[k], half[n - k], Pack::splat(simd, root.conjugate()));
        }
    }
}

/// `[e + o, conj(e − o)]`, where `e = a + b̄` and `o = (a − b̄)·root`.
#[inline(always)]
fn mix<S: Simd, R: Lane>(a: Z<S, R>, b: Z<S, R>, root: Z<S, R>) -> [Z<S, R>; 2] {
    let (even, odd) = (a.plus(b.conj()), a.minus(b.conj()).times(root));
    [even.plus(odd), Pack::new(even.re() - odd.re(), odd.im() - even.im())]
}

impl<R: Lane> Stage<R> {
    #[inline(always)]
    fn pass<S: Simd, const P: usize>(
        &self,
        simd: S,
        line: &mut [Z<S, R>],
        butterfly: impl Fn([Z<S, R>; P]) -> [Z<S, R>; P],
    ) {
        let span = self.span;
        if span == 1 {
            for terms in line.as_chunks_mut::<P>().0 {
                *terms = butterfly(*terms);
            }
            return;
        }
        let twiddles = &self.twiddles.as_chunks::<P>().0[..span];
        for block in line.chunks_exact_mut(P * span) {
            for j in 0..span {
                let mut x = [block[j]; P];
                for q in 1..P {
                    x[q] = block[j + q * span].times(Pack::splat(simd, twiddles[j][q]));
                }
                let y = butterfly(x);
                for q in 0..P {
                    block[j + q * span] = y[q];
                }
            }
        }
    }
}
