//! Adaptive quadrature that keeps no list of intervals, and so fits a SIMD lane or a GPU thread.
//!
//! Break points cut the range into panels. Each half of a panel is walked from its outer end, where
//! any singularity is and where the walk's coordinate `u` is finest. An interval whose error is too
//! large a share of the tolerance is halved, and the next after an easy one is longer. That
//! tolerance rests on the integral so far, so the total is checked at the end, and the walk is
//! repeated more strictly if it fails.
//!
//! An interval is also halved if the function's bounds say that too much may hide between its nodes.

use tercet_arrays::batch::{Arg, Batch, check_signature};
use tercet_core::{Context, Error, Real, Result, Scalar, Status, setters};
use tercet_program::{Condition, Enclosure, Expr, Function, Precision, Sampling};

use super::kronrod::{self, Estimate};
use super::{Integral, integrate};
use crate::callee::Callee;
use crate::solver::{
    Solver, any, cap, code, either, first, number, part_of_state, precision_on, size, tolerance,
    verdict,
};

const KERNEL: &str = "quad";

/// Each step looks through all of them.
const MAX_POINTS: usize = 1000;

const MAX_WALKS: f64 = 5.0;

/// A node may meet a removable singularity by chance, but not on this many intervals in a row.
const MAX_FAILURES: f64 = 4.0;

/// If every sample is 0, a second walk starts this close to each end, and takes no longer intervals
/// than that, in case the function lives on another scale.
const SEARCH_FIRST: [f64; 2] = [1e-9, 1e-18];
/// The same on an infinite range, which has no length of its own to go by.
const SEARCH_FIRST_UNBOUNDED: [f64; 2] = [1e-24, 1e-75];
const SEARCH_LONGEST: f64 = 1.0 / 32.0;

/// With its nodes bent, the first one is then 10⁻⁸ of the half from the point.
const FIRST_BESIDE_A_POINT: f64 = 1.0 / 512.0;

/// Four times the first bent node's value, over the term that it adds to the integral.
const FIRST_NODE_GAIN: f64 = 1.6e5;

/// What cannot be bounded, as beside the 0 of sin(x)/x, is followed down to this share of a half.
const SHORTEST_BLIND: f64 = 1.0 / 1024.0;

/// The bounds of a tail reach this many times further than it starts, and count over that many times its start.
const TAIL_REACH: [f64; 2] = [1e6, 1e18];
const TAIL_WEIGHT: f64 = 1024.0;

/// A tail that starts further out than the inverse of this is left to the samples.
const SHORTEST_TAIL: [f64; 2] = [2e-4, 1e-12];

/// The bounds are given up after this many halvings in a row in which the samples found nothing.
const MAX_FRUITLESS: f64 = 1000.0;

/// Options for [`quad`].
#[derive(Clone, Debug)]
pub struct QuadOptions<'a, R: Real> {
    rtol: Option<f64>,
    atol: Option<f64>,
    max_intervals: Option<usize>,
    points: Vec<Arg<'a, R>>,
}

impl<R: Real> Default for QuadOptions<'_, R> {
    fn default() -> Self {
        Self { rtol: None, atol: None, max_intervals: None, points: Vec::new() }
    }
}

impl<'a, R: Real> QuadOptions<'a, R> {
    setters! {
        /// The error is to be at most `max(atol, rtol·|integral|)`, or the rounding of the sum if
        /// that is more. The default is 10⁻⁸, and 10⁻⁵ in single precision.
        rtol: f64,
        /// See [`rtol`](Self::rtol). The default is 0.
        atol: f64,
        /// After this many intervals, 10,000 by default, the rest of the range is taken roughly.
        max_intervals: usize,
    }

    /// Up to 1000 places of spikes, jumps or singularities, in any order. Those outside the limits are ignored.
    #[must_use]
    pub fn points(self, points: impl IntoIterator<Item = impl Into<Arg<'a, R>>>) -> Self {
        Self { points: points.into_iter().map(Into::into).collect(), ..self }
    }
}

/// The integral between two limits, which may be infinite, by adaptive Gauss–Kronrod quadrature.
///
/// `function` takes `x` and then `args`, and gives one `T`. It may be singular at a limit or a break
/// point. Its bounds show the narrow peaks that lie between the nodes. If it has none, as a host function
/// does not, the result is [only sampled](Integral::only_sampled).
pub fn quad<'a, T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    limits: (impl Into<Arg<'a, T::Real>>, impl Into<Arg<'a, T::Real>>),
    args: &[Arg<'a, T::Real>],
    options: &QuadOptions<'a, T::Real>,
) -> Result<Integral<T>> {
    check_signature(KERNEL, function, 1, args, T::DTYPE.parts())?;
    let (points, precision) = (options.points.len(), precision_on::<T::Real>(device, KERNEL)?);
    if points > MAX_POINTS {
        return Err(Error::invalid(format!(
            "{KERNEL}: {points} points are more than the limit of {MAX_POINTS}."
        )));
    }
    let settings = [
        tolerance(KERNEL, "rtol", options.rtol, precision.either(1e-5, 1e-8))?,
        tolerance(KERNEL, "atol", options.atol, 0.0)?,
        cap(KERNEL, options.max_intervals, 10_000 + 100 * points, precision)?,
    ];
    let places =
        [limits.0.into(), limits.1.into()].into_iter().chain(options.points.iter().cloned());
    let places =
        places.map(|place| place.real(KERNEL, "a limit or a point")).collect::<Result<Vec<_>>>()?;
    let mut batch =
        Batch::new(KERNEL, &[&settings.map(Arg::setting)[..], &places, args].concat(), &[])?;
    let has_tails = places[..2].iter().any(Arg::may_be_infinite);
    let solver =
        Walk { function: Callee::bounded(&mut batch, function), points, has_tails, precision };
    integrate(device, &batch, &solver, None)
}

/// A member's inputs are `rtol`, `atol`, the cap, the limits, the points and the arguments.
struct Walk<'a> {
    function: Callee<'a>,
    points: usize,
    has_tails: bool,
    precision: Precision,
}

part_of_state! {
    /// The next interval.
    Place {
        /// The lower end of its panel.
        panel,
        /// 1 in the half that is walked down from the upper end.
        is_upper,
        /// Where it starts and how long it is, as shares of the half. At its start the length is still 0.
        u,
        length,
        /// Intervals that have just been refused, and those of them that were not finite.
        refusals,
        failures,
    }
}

part_of_state! {
    /// What holds for one walk.
    Demands {
        walks,
        /// What the integral's size is taken to be.
        expected,
        strictness,
        longest,
    }
}

part_of_state! {
    /// Over the accepted intervals.
    Sums {
        error,
        mass,
        /// The error of those that could not be halved.
        stuck,
        /// What the rounding of the nodes may add. No halving reduces it, so it is only reported.
        noise,
        re,
        im,
    }
}

part_of_state! {
    /// What the bounds have done, over all walks.
    Lookout {
        /// The halvings that they have asked for since the samples last did.
        fruitless,
        /// 1 once an interval has been accepted without them.
        has_gaps,
    }
}

/// What is known of one interval.
struct Finding {
    estimate: Estimate,
    /// What the rounding of the nodes may add.
    noise: Expr,
    /// Whether halving would help the samples, and whether it would help the bounds.
    can_halve: Condition,
    can_search: Condition,
    /// Whether it is a tail that starts too far out to search.
    is_far: Condition,
    /// What the rounding of the function may add.
    rounding: Expr,
    /// The most that may hide between the nodes, and whether that leaves something out.
    hidden: Expr,
    is_incomplete: Condition,
}

/// `x = origin + reach·u`, or `origin + reach/u` on the way in from infinity.
#[derive(Clone, Copy)]
struct Half {
    origin: Expr,
    reach: Expr,
    is_tail: Condition,
}

impl Walk<'_> {
    fn limits(given: &[Expr]) -> (Expr, Expr) {
        (given[3].min(given[4]), given[3].max(given[4]))
    }

    /// The upper end of the panel that starts at `lower`. An infinite range is also cut at 0.
    fn panel_end(&self, lower: Expr, given: &[Expr]) -> Expr {
        let (low, high) = Self::limits(given);
        let zero = (Condition::from(self.has_tails) & !(low.is_finite() & high.is_finite()))
            .select(0.0, high);
        let points = given[5..][..self.points].iter().chain(self.has_tails.then_some(&zero));
        points.fold(high, |end, &point| point.gt(lower).select(point.lesser(end), end))
    }

    fn half(&self, place: Place, upper: Expr) -> Half {
        let (is_upper, tails) =
            (Condition::assume(place.is_upper), Condition::from(self.has_tails));
        let (own, other) =
            (is_upper.select(upper, place.panel), is_upper.select(place.panel, upper));
        let (is_tail, faces_tail) = (tails & !own.is_finite(), tails & !other.is_finite());
        let origin = is_tail.select(other, own);
        let outwards = origin.abs().greater(1.0).copysign(is_tail.select(own, other));
        Half {
            origin,
            reach: (is_tail | faces_tail).select(outwards, 0.5 * other - 0.5 * own),
            is_tail,
        }
    }

    /// The bounds on the function over an interval, whose outermost nodes are `nodes`, and its width.
    fn enclose(
        &self,
        place: Place,
        half: &Half,
        nodes: [Expr; 2],
        given: &[Expr],
    ) -> (Vec<Enclosure>, Expr) {
        let &Half { origin, reach, is_tail } = half;
        let is_open = is_tail & place.u.eq(0.0);
        let farthest = place.length * self.precision.either(TAIL_REACH[0], TAIL_REACH[1]).recip();
        let ends = [is_open.select(farthest, place.u), place.u + place.length]
            .map(|u| origin + reach * is_tail.select(u.recip(), u));
        let width = is_open.select(TAIL_WEIGHT * reach / place.length, ends[1] - ends[0]).abs();
        let sampling = Sampling {
            gap: kronrod::GAP,
            epsilon: self.precision.epsilon(),
            is_wary: place.length.gt(SHORTEST_BLIND),
            is_tail: is_open,
        };
        // Far out, a power law is smooth in `u`, so the far end counts as a node.
        let x = Enclosure::line(ends).sampled_at([is_open.select(ends[0], nodes[0]), nodes[1]]);
        (self.function.enclose(&[x], given, sampling), width)
    }

    /// What rounding may change the function by at a node, with that node's stretch.
    fn rounding(&self, (x, stretch): (Expr, Expr), given: &[Expr]) -> Expr {
        if self.function.tape.calls_host() {
            return 0.0.into();
        }
        let bound: Expr = self.function.linearised(&[x], given).rounding().into_iter().sum();
        bound.is_finite().select(self.precision.epsilon() * bound * stretch * stretch, 0.0)
    }

    /// Integrates over the interval, and bounds what that may have missed.
    ///
    /// A short interval at an end is taken with `u = length·t²`, which removes an inverse square
    /// root there and weakens any other singularity.
    fn examine(&self, place: Place, half: &Half, given: &[Expr]) -> Finding {
        let (Place { u, length, .. }, &Half { origin, reach, is_tail }) = (place, half);
        let resolution =
            self.precision.epsilon() * (u + is_tail.select(0.0, (origin / reach).abs()));
        let is_bent = u.eq(0.0) & length.le(0.125) & (1e-6 * length).gt(resolution);
        let (straight, bent) = (Expr::from(!is_bent), Expr::from(is_bent));
        let node = |t: f64| {
            let u = u + (length * straight) * t + (length * bent) * (t * t);
            let stretch = is_tail.select(u.recip(), 1.0);
            (origin + reach * is_tail.select(stretch, u), stretch)
        };
        let estimate = kronrod::estimate(length * reach.abs(), |t| {
            let (x, stretch) = node(t);
            let values = self.function.call(&[x], given);
            values
                .into_iter()
                .map(|value| value * (straight + bent * (2.0 * t)) * stretch * stretch)
                .collect()
        });
        // The first node must not round onto the end, nor underflow.
        let is_longer = |roundings: f64| {
            let least = 1e9 * self.precision.tiny() * reach.abs().recip().greater(1.0);
            length.gt((u.eq(0.0).select(4096.0, roundings) * resolution).greater(least))
        };
        // With bent nodes, the first one's value stands for the height of a singularity.
        let height = (FIRST_NODE_GAIN * estimate.first_term + 4.0 * estimate.mass)
            .lesser(1e3 * estimate.mass);
        let steepness = is_bent.select(height / length, reach.abs() * estimate.spread);
        let noise = resolution * steepness;
        // Further out a power of `x` overflows, and a function that falls too slowly would seem to vanish.
        let is_beyond = |[single, double]: [f64; 2]| {
            is_tail & u.eq(0.0) & length.lt(self.precision.either(single, double))
        };
        let (bounds, width) =
            self.enclose(place, half, kronrod::OUTERMOST.map(|t| node(t).0), given);
        Finding {
            noise: noise.lesser(estimate.difference),
            can_halve: is_longer(32.0)
                & !is_beyond([2e-4, 1e-45])
                & !(is_bent & estimate.error.le(noise)),
            can_search: is_longer(2.0),
            is_far: is_beyond(SHORTEST_TAIL),
            rounding: self.rounding(node(0.5), given) * length * reach.abs(),
            hidden: width.times(bounds.iter().map(Enclosure::hidden).sum()),
            is_incomplete: any(bounds.iter().map(Enclosure::is_incomplete)),
            estimate,
        }
    }

    fn beginning(&self, demands: Demands, given: &[Expr]) -> Vec<Expr> {
        let zero = Expr::from(0.0);
        let place = Place {
            panel: Self::limits(given).0,
            is_upper: zero,
            u: zero,
            length: zero,
            refusals: zero,
            failures: zero,
        };
        [
            place.values(),
            demands.values(),
            Sums { error: zero, mass: zero, stuck: zero, noise: zero, re: zero, im: zero }.values(),
        ]
        .concat()
    }

    /// A half starts short beside a break point, where a spike is expected, and at the size of 1
    /// beside the cut at 0.
    fn first_length(&self, half: &Half, demands: Demands, given: &[Expr]) -> Expr {
        let (Half { origin, reach, is_tail }, (low, high)) = (*half, Self::limits(given));
        let is_point = given[5..][..self.points]
            .iter()
            .fold(false.into(), |any: Condition, point| any | point.eq(origin));
        let is_cut = Condition::from(self.has_tails) & origin.eq(0.0) & !(high - low).is_finite();
        let length = (is_point & !is_tail)
            .select(FIRST_BESIDE_A_POINT, 1.0)
            .lesser(is_cut.select(reach.abs().recip(), 1.0));
        let first = |[single, double]: [f64; 2]| self.precision.either(single, double);
        let is_unbounded = Condition::from(self.has_tails) & !(high - low).is_finite() & !is_tail;
        let searching = is_unbounded.select(first(SEARCH_FIRST_UNBOUNDED), first(SEARCH_FIRST));
        let least = 8192.0 * self.precision.epsilon() * (origin / reach).abs();
        demands.longest.lt(1.0).select(length.lesser(searching), length).greater(least).lesser(1.0)
    }

    fn read(state: &[Expr]) -> (Place, Demands, Sums, Lookout) {
        let values = &mut state[2..].iter().copied();
        (Place::read(values), Demands::read(values), Sums::read(values), Lookout::read(values))
    }
}

impl Solver for Walk<'_> {
    fn key(&self) -> Vec<u64> {
        [&self.function.key()[..], &[self.points as u64, self.has_tails.into()]].concat()
    }

    fn evaluations(&self) -> [usize; 2] {
        [0, kronrod::POINTS]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let has_nan = given[3..][..2 + self.points]
            .iter()
            .fold(false.into(), |any: Condition, place| any | place.is_nan());
        let verdict = verdict([(has_nan, Status::NotFinite), (given[3].eq(given[4]), Status::Ok)]);
        let demands = Demands {
            walks: 1.0.into(),
            expected: 0.0.into(),
            strictness: 1.0.into(),
            longest: 1.0.into(),
        };
        let lookout = Lookout { fruitless: 0.0.into(), has_gaps: 0.0.into() };
        [vec![verdict, 0.0.into()], self.beginning(demands, given), lookout.values()].concat()
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let ([rtol, atol, cap], (place, demands, old, lookout), steps) =
            (first(given), Self::read(state), state[1] + 1.0);
        let (epsilon, upper) = (self.precision.epsilon(), self.panel_end(place.panel, given));
        let half = self.half(place, upper);
        let place = Place {
            length: place
                .length
                .eq(0.0)
                .select(self.first_length(&half, demands, given), place.length),
            ..place
        };
        let Finding {
            estimate: piece,
            noise,
            can_halve,
            can_search,
            is_far,
            rounding,
            hidden,
            is_incomplete,
        } = self.examine(place, &half, given);
        let (total, mass) =
            (number(&[old.re, old.im]) + number(&piece.integral), old.mass + piece.mass);
        let (is_finite, is_tired) = (mass.is_finite() & piece.error.is_finite(), steps.ge(cap));

        // `atol` counts only once the function is roughly resolved, or a faint sign of a peak would pass.
        let expected = (demands.walks.eq(1.0) & is_finite)
            .select(total.norm().greater(demands.expected), demands.expected);
        let goal = (rtol * expected).greater(atol.lesser(1e-3 * mass)).greater(epsilon * old.mass);
        let share = place.length * (0.125 / (self.points + 1) as f64) + 1.0 / 256.0;
        let allowed = (goal * demands.strictness * share).greater(32.0 * epsilon * piece.mass);
        // A tail that has not begun to fall may hold anything further out, however small it is so far.
        let is_open = half.is_tail & place.u.eq(0.0) & piece.first_term.gt(0.2 * piece.mass);
        let passes = piece.error.le(allowed) & !is_open;
        // Before a peak the integral so far may be nothing but rounding. Only the end can tell whether that matters.
        let may_be_noise = !passes & !is_open & demands.walks.eq(1.0);
        let is_noise = piece.error.le(may_be_noise.select(rounding, -1.0));
        let looks_right = is_finite & (passes | is_noise | !can_halve | is_tired);
        let may_hide =
            Condition::from(!hidden.is_zero()) & hidden.gt(allowed + self.precision.tiny());
        let is_given_up =
            is_far | lookout.fruitless.ge(MAX_FRUITLESS) | (!can_search & !hidden.is_finite());
        let searches_on = looks_right & may_hide & can_search & !is_given_up & !is_tired;
        let accepts = looks_right & !searches_on;
        let is_unguarded = may_hide & is_given_up;
        let lookout = Lookout {
            fruitless: looks_right.select(lookout.fruitless + Expr::from(searches_on), 0.0),
            has_gaps: (Condition::assume(lookout.has_gaps)
                | (accepts & (is_incomplete | is_unguarded)))
                .into(),
        };
        let own_error = is_unguarded.select(0.0, hidden).greater(piece.error);
        let error = old.error + own_error + 4.0 * epsilon * piece.mass;
        let sums = Sums {
            error,
            mass,
            stuck: old.stuck + (passes | is_noise).select(0.0, piece.error),
            noise: old.noise + noise,
            re: total.re,
            im: total.im,
        };

        let is_easy = piece.error.le((1e-3 * allowed).greater(epsilon * piece.mass))
            | is_noise
            | !can_halve
            | is_tired;
        let growth = place.refusals.gt(0.0).select(1.0, is_easy.select(2.0, 1.15));
        let reached = (place.u + place.length).hold();
        let ends_half = reached.ge(1.0);
        let ends_panel = ends_half & Condition::assume(place.is_upper);
        let wish = (growth * place.length).lesser(is_tired.select(1.0, demands.longest));

        let onward = Place {
            panel: ends_panel.select(upper, place.panel),
            is_upper: ends_half.select(1.0 - place.is_upper, place.is_upper),
            u: ends_half.select(0.0, reached),
            length: ends_half.select(0.0, (reached + wish).lesser(1.0).hold() - reached),
            refusals: 0.0.into(),
            failures: 0.0.into(),
        };
        let failures = is_finite.select(0.0, place.failures + 1.0);
        let shorter = (place.u + 0.5 * place.length).hold() - place.u;
        let again = Place { length: shorter, refusals: 1.0.into(), failures, ..place };

        let ends_walk = accepts & ends_panel & upper.ge(Self::limits(given).1);
        let target = (rtol * total.norm()).greater(atol).greater(64.0 * epsilon * mass);
        let searches = mass.eq(0.0) & demands.walks.eq(1.0);
        let is_hopeless = sums.stuck.gt(target) | is_tired | demands.walks.ge(MAX_WALKS);
        let verdict = verdict([
            // Overflow that is met only far down a singularity shows divergence.
            (
                failures.ge(MAX_FAILURES) & (place.length.lt(epsilon * epsilon) | !can_halve),
                Status::NotConverged,
            ),
            (failures.ge(MAX_FAILURES), Status::NotFinite),
            (
                ends_walk & error.le(target) & !searches & (error.le(0.1 * mass) | !is_tired),
                Status::Ok,
            ),
            (ends_walk & is_hopeless & !searches, Status::NotConverged),
        ]);
        let stricter = Demands {
            walks: demands.walks + 1.0,
            expected: size(total),
            strictness: demands.strictness * searches.select(1.0, 0.125),
            longest: searches.select(SEARCH_LONGEST, demands.longest),
        };
        let demands = Demands { expected, ..demands }.values();
        let next = either(
            accepts,
            &[onward.values(), demands.clone(), sums.values()].concat(),
            &[again.values(), demands, old.values()].concat(),
        );
        [
            vec![verdict, steps],
            either(ends_walk & verdict.eq(0.0), &self.beginning(stricter, given), &next),
            lookout.values(),
        ]
        .concat()
    }

    fn only_sampled(&self, state: &[Expr], _: &[Expr]) -> Condition {
        Condition::assume(Self::read(state).3.has_gaps)
    }

    fn finish(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let (place, _, sums, _) = Self::read(state);
        let sign = (state[0].eq(code(Status::NotFinite)) | place.failures.gt(0.0))
            .select(f64::NAN, given[3].le(given[4]).select(1.0, -1.0));
        let parts = &[sign * sums.re, sign * sums.im][..self.function.tape.outputs().len()];
        [parts, &[sign.abs() * (sums.error + sums.noise)]].concat()
    }
}
