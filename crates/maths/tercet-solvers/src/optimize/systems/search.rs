//! The Levenberg–Marquardt method, for equations, sums of squares and fits.

use tercet_core::Status;
use tercet_program::{Condition, Expr};

use super::model::{Goal, Model, Point, Totals};
use super::region::{Limits, Stride, within};
use super::triangle::{Triangle, least_square, square};
use crate::solver::{Solver, all, any, code, either, first, part_of_state, verdict};

/// The first radius is this many times the start, or a tenth as many times the residuals.
const FIRST_RADIUS: f64 = 100.0;

/// A step is taken above the first of these shares of its predicted gain. The region shrinks below the second, and grows above the third.
const GAINS: [f64; 3] = [1e-4, 0.25, 0.75];

/// The search ends after this many steps in a row whose gain is lost in rounding.
const MAX_FAINT_STEPS: f64 = 5.0;

/// A search that can get no further is at a minimum if the residuals' cosine with each column is below ε to this power.
const FLAT: f64 = 0.25;

/// A step first goes only this share of the way to a bound, on which the other unknowns may have no effect.
const TOWARDS_A_BOUND: f64 = 0.9;

/// Equations that are not solved in this many steps for each unknown, or that stall, start over with the other weighting.
const STEPS_IN_A_FIRST_TRY: f64 = 100.0;

/// An unknown's size is at least this share of the largest value that it has passed through.
const EXCURSION: f64 = 1e-4;

/// A column's square must be this many times the least one, so that the rows which fall below that do not matter.
const SAFE_SQUARE: f64 = 1e8;

/// The inputs before the start: `rtol`, the cap, the points of a fit, and whether its `sigma` is absolute.
pub const SETTINGS: usize = 4;

/// A member's inputs are the settings, the start, any lower and upper bounds, the rows of any data, and the arguments.
pub struct Search<'a> {
    pub model: Model<'a>,
    pub unknowns: usize,
    pub is_bounded: bool,
}

part_of_state! {
    /// The step that is being tried, and what came before. Its truth values are 0 or 1.
    Progress {
        radius,
        length,
        /// What it is to take off the sum of squares.
        predicted,
        is_whole,
        is_faint,
        is_clipped,
        faint_steps,
        had_full_rank,
        has_started_over,
    }
}

/// The best point so far. Before the first one its cost is NaN.
struct Best {
    x: Vec<Expr>,
    /// The largest norm that each column has had.
    scales: Vec<Expr>,
    /// A size for each unknown, beside which it may count as 0: that of its start, or a share of the largest that it has had.
    sizes: Vec<Expr>,
    values: Vec<Expr>,
    weights: Vec<Expr>,
    is_near_root: Expr,
    totals: Totals,
    triangle: Triangle,
}

impl Best {
    fn numbers(&self) -> Vec<Expr> {
        let vectors = [
            &self.x[..],
            &self.scales,
            &self.sizes,
            &self.values,
            &self.weights,
            &[self.is_near_root],
        ];
        [vectors.concat(), self.totals.values(), self.triangle.numbers()].concat()
    }

    /// What the rounding of the residuals may change the cost by.
    fn cost_noise(&self, epsilon: f64) -> Expr {
        let Totals { cost, noise, .. } = self.totals;
        2.0 * cost.sqrt() * noise.sqrt() + noise + 8.0 * epsilon * cost
    }
}

impl Search<'_> {
    fn seeks_root(&self) -> bool {
        matches!(self.model.goal, Goal::Root)
    }

    fn limits<'g>(&self, given: &'g [Expr]) -> Option<Limits<'g>> {
        let vector = |which: usize| &given[SETTINGS + which * self.unknowns..][..self.unknowns];
        self.is_bounded.then(|| Limits { lower: vector(1), upper: vector(2) })
    }

    /// It is moved within the bounds.
    fn first_point(&self, given: &[Expr]) -> Vec<Expr> {
        let within =
            |(j, &x): (usize, &Expr)| self.limits(given).map_or(x, |limits| limits.clamp(j, x));
        given[SETTINGS..][..self.unknowns].iter().enumerate().map(within).collect()
    }

    fn freedom(&self, given: &[Expr]) -> Vec<Expr> {
        let is_free =
            |j: usize| self.limits(given).map_or(true.into(), |limits| !limits.is_fixed(j));
        (0..self.unknowns).map(|j| is_free(j).into()).collect()
    }

    fn read_best(&self, numbers: &mut impl Iterator<Item = Expr>) -> Best {
        let equations = if self.seeks_root() { self.unknowns } else { 0 };
        let lengths = [self.unknowns, self.unknowns, self.unknowns, equations, equations, 1];
        let [x, scales, sizes, values, weights, flag] =
            lengths.map(|len| numbers.take(len).collect::<Vec<_>>());
        let totals = Totals::read(numbers);
        Best {
            x,
            scales,
            sizes,
            values,
            weights,
            is_near_root: flag[0],
            totals,
            triangle: Triangle::read(self.unknowns, self.model.precision, numbers),
        }
    }

    /// The progress, the point to try, and the best one.
    fn read(&self, state: &[Expr]) -> (Progress, Vec<Expr>, Best) {
        let numbers = &mut state[2..].iter().copied();
        (Progress::read(numbers), numbers.take(self.unknowns).collect(), self.read_best(numbers))
    }

    /// The state after its verdict and its count.
    fn beginning(&self, x: Vec<Expr>, starts_over: Condition) -> Vec<Expr> {
        let zeros = || std::iter::repeat(Expr::from(0.0));
        let progress =
            Progress { has_started_over: starts_over.into(), ..Progress::read(&mut zeros()) };
        let mut best = self.read_best(&mut zeros());
        best.sizes = x.iter().map(|x| x.abs()).collect();
        best.weights.fill(f64::NAN.into());
        best.totals.cost = f64::NAN.into();
        [progress.values(), x, best.numbers()].concat()
    }

    /// The triangle in which each fixed unknown has a pivot of its own.
    fn regular(&self, best: &Best, given: &[Expr]) -> Triangle {
        best.triangle
            .damped(&self.freedom(given).into_iter().map(|free| 1.0 - free).collect::<Vec<_>>())
    }

    /// The next point to try, and the progress with that step. `triangles` are the scaled problem and the part to step in.
    fn propose(
        &self,
        best: &Best,
        progress: Progress,
        triangles: [&Triangle; 2],
        given: &[Expr],
    ) -> (Progress, Vec<Expr>) {
        let precision = self.model.precision;
        let Stride { step, is_whole } = within(triangles[1], progress.radius, precision);
        let scale = |j: usize| best.scales[j].gt(0.0).select(best.scales[j], 1.0);
        let mut trial: Vec<_> =
            (0..step.len()).map(|j| best.x[j] + step[j] * scale(j).recip()).collect();
        let promised = triangles[1].reduction(&step);
        let mut next = Progress {
            length: square(&step).sqrt(),
            predicted: promised,
            is_whole: is_whole.into(),
            is_faint: (!promised.gt(best.cost_noise(precision.epsilon()))).into(),
            ..progress
        };
        if let Some(limits) = self.limits(given) {
            let is_clipped: Vec<_> =
                trial.iter().enumerate().map(|(j, &x)| limits.clamp(j, x).ne(x)).collect();
            for (j, x) in trial.iter_mut().enumerate() {
                let bound = limits.clamp(j, *x);
                let stops_short = is_clipped[j] & !Condition::assume(progress.is_clipped);
                *x = stops_short.select(best.x[j] + TOWARDS_A_BOUND * (bound - best.x[j]), bound);
            }
            let taken: Vec<_> = (0..step.len())
                .map(|j| is_clipped[j].select((trial[j] - best.x[j]) * scale(j), step[j]))
                .collect();
            next.is_clipped = any(is_clipped).into();
            next.predicted = triangles[0].reduction(&taken);
        }
        (next, trial)
    }
}

impl Solver for Search<'_> {
    fn key(&self) -> Vec<u64> {
        let goal = match &self.model.goal {
            Goal::Root => vec![0],
            Goal::LeastSquares => vec![1],
            Goal::Fit(columns) => [2, columns.x.len() as u32]
                .into_iter()
                .chain(columns.slots())
                .map(u64::from)
                .collect(),
        };
        [&self.model.function.key()[..], &[self.unknowns as u64, self.is_bounded.into()], &goal]
            .concat()
    }

    fn evaluations(&self) -> [usize; 2] {
        [0, if self.model.function.tape.calls_host() { 1 + 2 * self.unknowns } else { 1 }]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let is_finite = all(self.first_point(given).iter().map(|x| x.is_finite()));
        let has_room = self.limits(given).map_or(true.into(), |limits| {
            all(limits.lower.iter().zip(limits.upper).map(|(lower, &upper)| lower.le(upper)))
        });
        let verdict = verdict([(!is_finite, Status::NotFinite), (!has_room, Status::Inconsistent)]);
        [vec![verdict, 0.0.into()], self.beginning(self.first_point(given), false.into())].concat()
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let ([rtol, cap, points], steps) = (first(given), state[1] + 1.0);
        let (progress, trial, old) = self.read(state);
        let (precision, epsilon) = (self.model.precision, self.model.precision.epsilon());
        let freedom = self.freedom(given);
        let rows = &given[SETTINGS + self.unknowns * if self.is_bounded { 3 } else { 1 }..];
        let is_second_try = Condition::assume(progress.has_started_over);
        let point = Point {
            x: &trial,
            sizes: &old.sizes,
            freedom: &freedom,
            rtol,
            is_second_try,
            points,
            rows,
            given,
        };
        let local = self.model.at(&point, &old.weights);

        // Is the step taken?
        let norms = local.triangle.norms();
        let is_finite = (local.totals.cost + norms.iter().copied().sum::<Expr>()).is_finite();
        let (is_first, is_faint) = (old.totals.cost.is_nan(), Condition::assume(progress.is_faint));
        let gain = old.totals.cost - local.totals.cost;
        let exceeds = |share: f64| {
            is_finite & gain.gt(share * progress.predicted) & progress.predicted.gt(0.0)
        };
        let is_level = gain.ge(-2.0 * old.cost_noise(epsilon));
        let is_no_worse = is_finite & is_faint & is_level;
        let is_root = (local.is_root & (is_first | is_level))
            | (local.is_within_rtol & Condition::assume(progress.is_whole) & exceeds(0.9));
        let accepts = is_first | exceeds(GAINS[0]) | is_no_worse | is_root;
        let new = Best {
            x: trial.clone(),
            scales: norms
                .iter()
                .zip(&old.scales)
                .map(|(norm, &scale)| norm.greater(scale))
                .collect(),
            sizes: trial
                .iter()
                .zip(&old.sizes)
                .map(|(x, &size)| (EXCURSION * x.abs()).greater(size))
                .collect(),
            values: local.values,
            weights: local.weights,
            is_near_root: local.is_near_root.into(),
            totals: local.totals,
            triangle: local.triangle,
        };
        let best = self.read_best(&mut either(accepts, &new.numbers(), &old.numbers()).into_iter());
        let Totals { cost, size, noise, points } = best.totals;

        // How far may the next one go?
        let sizes: Vec<_> = best.x.iter().zip(&best.scales).map(|(&x, &scale)| x * scale).collect();
        let extent = square(&sizes).sqrt();
        let grown = (exceeds(GAINS[2]) | Condition::assume(progress.is_whole))
            .select(2.0 * progress.length, progress.radius);
        let shrunk = is_finite.select(0.25, 0.1) * progress.length;
        let radius = is_no_worse.select(progress.radius, exceeds(GAINS[1]).select(grown, shrunk));
        let radius = is_first.select(FIRST_RADIUS * extent.greater(0.1 * cost.sqrt()), radius);
        let inverses: Vec<_> =
            best.scales.iter().map(|&scale| scale.gt(0.0).select(scale, 1.0).recip()).collect();
        let scaled = best.triangle.scaled(&inverses);
        let [free, stepping] =
            self.limits(given).map_or([scaled.clone(), scaled.clone()], |limits| {
                limits.free(&scaled, &best.x, precision)
            });
        let is_singular = free.is_singular();
        let progress = Progress {
            radius,
            faint_steps: is_faint.select(progress.faint_steps + 1.0, 0.0),
            had_full_rank: (Condition::assume(progress.had_full_rank) | !is_singular).into(),
            ..progress
        };

        // Is the search over?
        let stalls = !is_first
            & ((is_faint & !accepts)
                | progress.faint_steps.ge(MAX_FAINT_STEPS)
                | !radius.gt(epsilon * epsilon * extent));
        let steepest = free
            .gradient()
            .into_iter()
            .fold(0.0.into(), |most: Expr, slope| slope.abs().greater(most));
        let is_flat = steepest.le(epsilon.powf(FLAT) * cost.sqrt() + 16.0 * noise.sqrt());
        let is_solved = match self.seeks_root() {
            true => is_root | (stalls & Condition::assume(best.is_near_root)),
            false => {
                let has_converged =
                    !is_singular & free.promise().le((rtol * rtol * cost).greater(noise));
                let is_close = !is_singular & square(&free.step()).le(epsilon * extent * extent);
                has_converged | cost.le(noise) | (stalls & (is_flat | is_close))
            }
        };
        let is_determined = Condition::assume(progress.had_full_rank) | (is_first & is_root);
        // The squares of the residuals must fit the type at the start, and those of the slopes at the end.
        let is_out_of_range = size.is_finite()
            & size.gt(0.0)
            & !(cost.is_finite() & cost.gt(precision.tiny() / epsilon));
        let is_too_flat =
            |norm: &Expr| norm.gt(0.0) & norm.lt((SAFE_SQUARE * least_square(precision)).sqrt());
        let is_out_of_range =
            (is_first & is_out_of_range) | (is_solved & any(best.scales.iter().map(is_too_flat)));
        let verdict = verdict([
            (is_first & points.lt(freedom.iter().copied().sum::<Expr>()), Status::Underdetermined),
            (is_out_of_range & Condition::from(!self.seeks_root()), Status::Overflow),
            (is_first & !is_finite & !is_root, Status::NotFinite),
            (is_solved & is_determined, Status::Ok),
            (is_solved | (stalls & is_flat), Status::Singular),
            (stalls | steps.ge(cap), Status::NotConverged),
        ]);

        let (progress, trial) = self.propose(&best, progress, [&scaled, &stepping], given);
        let next = [progress.values(), trial, best.numbers()].concat();
        let has_failed = (stalls & !is_solved)
            | (verdict.eq(0.0) & steps.ge(STEPS_IN_A_FIRST_TRY * self.unknowns as f64));
        let starts_over = Condition::from(self.seeks_root() && self.unknowns > 1)
            & has_failed
            & steps.lt(cap)
            & !Condition::assume(progress.has_started_over);
        // Within a rounding of a pole, any value is below its own rounding. From a little way off, only a root draws the search back.
        let is_doubtful = Condition::from(self.seeks_root()) | free.promise().le(noise);
        let steps_aside = steps.eq(1.0)
            & steps.lt(cap)
            & is_solved
            & cost.gt(0.0)
            & is_doubtful
            & verdict.eq(code(Status::Ok));
        let aside = |(j, &x): (usize, &Expr)| {
            let moved = x * (1.0 + epsilon.sqrt());
            steps_aside.select(self.limits(given).map_or(moved, |limits| limits.clamp(j, moved)), x)
        };
        let start = self.first_point(given).iter().enumerate().map(aside).collect();
        let restarts = starts_over | steps_aside;
        [
            vec![restarts.select(0.0, verdict), steps],
            either(restarts, &self.beginning(start, starts_over), &next),
        ]
        .concat()
    }

    /// A fit whose parameters the data cannot tell apart has no covariance.
    fn verdict(&self, state: &[Expr], given: &[Expr]) -> Expr {
        let Goal::Fit(_) = self.model.goal else { return state[0] };
        let triangle = self.regular(&self.read(state).2, given);
        let is_singular = state[0].eq(code(Status::Ok)) & triangle.is_singular();
        is_singular.select(code(Status::Singular), state[0])
    }

    /// The unknowns, and then the equations' values, or half the sum of squares and any covariance.
    fn finish(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let (progress, trial, best) = self.read(state);
        let Totals { cost, points, .. } = best.totals;
        // A last step that is within the tolerance needs no evaluation, and gains a digit or two.
        let is_short = Condition::from(!self.seeks_root())
            & Condition::assume(progress.is_whole)
            & !Condition::assume(progress.is_clipped)
            & progress
                .predicted
                .le(given[0].powi(2).lesser(self.model.precision.epsilon().sqrt()) * cost);
        let mut results = either(is_short, &trial, &best.x);
        match self.model.goal {
            Goal::Root => results.extend(&best.values),
            _ => results.push(0.5 * cost),
        }
        if let Goal::Fit(_) = self.model.goal {
            let freedom = self.freedom(given);
            let spare = points - freedom.iter().copied().sum::<Expr>();
            let variance =
                given[3].gt(0.0).select(1.0, spare.gt(0.0).select(cost / spare, f64::INFINITY));
            for (row, &own) in
                self.regular(&best, given).inverse_normal_matrix().iter().zip(&freedom)
            {
                let entry = |(&entry, &other): (&Expr, &Expr)| {
                    Condition::assume(own * other)
                        .select(variance.is_finite().select(entry * variance, variance), 0.0)
                };
                results.extend(row.iter().zip(&freedom).map(entry));
            }
        }
        results
            .into_iter()
            .map(|value| state[0].eq(code(Status::Ok)).select(value, f64::NAN))
            .collect()
    }
}
