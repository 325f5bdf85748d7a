//! Adaptive quadrature that keeps no list of intervals, and so fits a SIMD lane or a GPU thread.
//!
//! Break points cut the range into panels. Each half of a panel is walked from its outer end, where
//! any singularity is and where the walk's coordinate `u` is finest. An interval whose error is too
//! large a share of the tolerance is halved, and the next after an easy one is longer. That
//! tolerance rests on the integral so far, so the total is checked at the end, and the walk is
//! repeated more strictly if it fails.

use tercet_arrays::batch::{Arg, Batch, check_signature};
use tercet_core::{Context, Error, Real, Result, Scalar, Status, setters};
use tercet_program::{Condition, Expr, Function, Precision};

use super::kronrod::{self, Estimate};
use super::{Integral, integrate};
use crate::solver::{
    Callee, Solver, cap, code, either, first, number, precision_on, size, tolerance, verdict,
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
/// point. No sampler finds every narrow spike: name those in [`QuadOptions::points`].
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
    let solver = Walk { function: Callee::new(&mut batch, function), points, has_tails, precision };
    integrate(device, &batch, &solver, None)
}

/// A member's inputs are `rtol`, `atol`, the cap, the limits, the points and the arguments.
struct Walk<'a> {
    function: Callee<'a>,
    points: usize,
    has_tails: bool,
    precision: Precision,
}

/// Defines a struct of values, which lie side by side in a state.
macro_rules! part_of_state {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        struct $name { $($(#[$field_doc])* $field: Expr,)* }

        impl $name {
            fn read(state: &mut impl Iterator<Item = Expr>) -> Self {
                Self { $($field: state.next().unwrap_or(0.0.into()),)* }
            }

            fn values(self) -> Vec<Expr> {
                vec![$(self.$field),*]
            }
        }
    };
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

    /// Integrates over the interval, and tells whether it could be halved, and its noise.
    ///
    /// A short interval at an end is taken with `u = length·t²`, which removes an inverse square
    /// root there and weakens any other singularity.
    fn examine(&self, place: Place, half: &Half, given: &[Expr]) -> (Estimate, Condition, Expr) {
        let (Place { u, length, .. }, &Half { origin, reach, is_tail }) = (place, half);
        let resolution =
            self.precision.epsilon() * (u + is_tail.select(0.0, (origin / reach).abs()));
        let is_bent = u.eq(0.0) & length.le(0.125) & (1e-6 * length).gt(resolution);
        let (straight, bent) = (Expr::from(!is_bent), Expr::from(is_bent));
        let estimate = kronrod::estimate(length * reach.abs(), |t| {
            let u = u + (length * straight) * t + (length * bent) * (t * t);
            let stretch = is_tail.select(u.recip(), 1.0);
            let values = self.function.call(&[origin + reach * is_tail.select(stretch, u)], given);
            values
                .into_iter()
                .map(|value| value * (straight + bent * (2.0 * t)) * stretch * stretch)
                .collect()
        });
        // The first node must not round onto the end, nor underflow.
        let shortest = (u.eq(0.0).select(4096.0, 32.0) * resolution)
            .greater(1e9 * self.precision.tiny() * reach.abs().recip().greater(1.0));
        let steepness = is_bent.select(1e3 * estimate.mass / length, reach.abs() * estimate.spread);
        let noise = resolution * steepness;
        // Further out a power of `x` overflows, and a function that falls too slowly would seem to vanish.
        let is_far = is_tail & u.eq(0.0) & length.lt(self.precision.either(2e-4, 1e-45));
        let can_halve = length.gt(shortest) & !is_far & !(is_bent & estimate.error.le(noise));
        let noise = noise.lesser(estimate.difference);
        (estimate, can_halve, noise)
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

    fn read(state: &[Expr]) -> (Place, Demands, Sums) {
        let values = &mut state[2..].iter().copied();
        (Place::read(values), Demands::read(values), Sums::read(values))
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
        [vec![verdict, 0.0.into()], self.beginning(demands, given)].concat()
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let ([rtol, atol, cap], (place, demands, old), steps) =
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
        let (piece, can_halve, noise) = self.examine(place, &half, given);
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
        let accepts = is_finite & (passes | !can_halve | is_tired);
        let error = old.error + piece.error + 4.0 * epsilon * piece.mass;
        let sums = Sums {
            error,
            mass,
            stuck: old.stuck + passes.select(0.0, piece.error),
            noise: old.noise + noise,
            re: total.re,
            im: total.im,
        };

        let is_easy =
            piece.error.le((1e-3 * allowed).greater(epsilon * piece.mass)) | !can_halve | is_tired;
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
            (failures.ge(MAX_FAILURES) & place.length.lt(epsilon * epsilon), Status::NotConverged),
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
        ]
        .concat()
    }

    fn finish(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let (place, _, sums) = Self::read(state);
        let sign = (state[0].eq(code(Status::NotFinite)) | place.failures.gt(0.0))
            .select(f64::NAN, given[3].le(given[4]).select(1.0, -1.0));
        let parts = &[sign * sums.re, sign * sums.im][..self.function.tape.outputs().len()];
        [parts, &[sign.abs() * (sums.error + sums.noise)]].concat()
    }
}
