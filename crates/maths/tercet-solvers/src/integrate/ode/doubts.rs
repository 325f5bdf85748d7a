//! Whether the default floors have been good enough.
//!
//! A component that sinks below its floor loses its digits. That is harmless while it stays small
//! and nothing magnifies it. So each component carries the share of its value that the floor has
//! put in doubt. Once that doubt matters the member ends, and is solved again with floors that are
//! dropped wherever a component has sunk. In that second pass only underflow casts doubt.
//!
//! A component that underflows may become 0, or stick at a number that is too coarse to grow. Then nothing would show
//! that it should grow back. So it is kept at a bottom above that range, wholly in doubt.
//! One that starts near underflow, or falls to there from just above, is in doubt too.

use tercet_program::{Condition, Expr, Precision};

use super::floors::DEPTH;
use super::stepper::{Attempt, Step};
use crate::solver::any;

/// A doubt matters above this many times `rtol` times a component's largest size.
const ALLOWANCE: f64 = 10.0;

/// The steps' own errors keep a sunk component at a few times its floor, and never at this many.
const HOVERING: f64 = 100.0;

/// Above this share of doubt, an implicit step no longer follows a component, and may damp its growth.
const LOST: f64 = 1e-2;

/// A component that holds its size over this many of its own decay times is in a steady state with the others.
const STEADY: f64 = 10.0;

/// A component that comes to its bottom from over this many times higher has not decayed there, but has met 0.
const STEEPEST_DECAY: f64 = 1e6;

/// A long implicit step errs by about as much as a component's fast decay removes. So that this does not shorten the
/// steps, it may err by this many times the component's bottom.
const SLACK: f64 = 16.0;

/// Rounding cannot swallow a relative change of this many ε.
const STALLED: f64 = 16.0;

/// In one step a doubt grows to at most these many times what its first slope suggests: where a
/// drive is seen to set in or reaches a tail, and anywhere.
const DRIVEN_GAIN: f64 = 4.0;
const GREATEST_GAIN: f64 = 1e6;

/// What a step is judged against.
#[derive(Clone, Copy)]
pub struct Terms {
    pub rtol: Expr,
    /// The length of the whole span.
    pub span: Expr,
    /// Whether this member's floors are dropped under a sunk component.
    pub follows_decay: Condition,
    /// The least absolute tolerance, which is what underflow may cost in one step.
    pub grain: f64,
    pub precision: Precision,
}

impl Terms {
    /// Below this size a component is faint: `rtol` times it has underflowed, so no step can hold it to that.
    fn faint(self) -> Expr {
        self.grain / self.rtol
    }
}

/// A part of a member's state.
pub struct Doubts {
    /// The largest size that each component has had.
    peaks: Vec<Expr>,
    /// The share of each component's value that is in doubt, up to 1.
    shares: Vec<Expr>,
}

/// The doubts after a step.
pub struct Review {
    pub doubts: Doubts,
    /// The new state, with no decaying component below its bottom.
    pub y: Vec<Expr>,
    /// Whether the answer can no longer be trusted.
    pub matters: Condition,
    /// Whether the steps no longer follow some component.
    pub has_lost_one: Condition,
}

impl Doubts {
    /// The numbers that they add to a state.
    pub fn len(equations: usize) -> usize {
        2 * equations
    }

    /// The state to start from. A subnormal number would hide its growth from the first step, as if it had underflowed.
    pub fn lifted(y0: &[Expr], Terms { precision, .. }: Terms) -> Vec<Expr> {
        let lift = |&y: &Expr| y.ne(0.0).select(y.abs().max(precision.tiny()).copysign(y), y);
        y0.iter().map(lift).collect()
    }

    /// A component that starts faint loses digits in its first steps.
    pub fn start(y0: &[Expr], terms: Terms) -> Self {
        let peaks: Vec<_> = y0.iter().map(|y| y.abs()).collect();
        let share = |&size: &Expr| {
            let share = (ALLOWANCE * terms.grain / size).lesser(1.0);
            (size.gt(0.0) & size.lt(terms.faint())).select(share, 0.0)
        };
        Self { shares: peaks.iter().map(share).collect(), peaks }
    }

    pub fn read(state: &[Expr]) -> Option<Self> {
        let (peaks, shares) = state.split_at(state.len() / 2);
        (!state.is_empty()).then(|| Self { peaks: peaks.to_vec(), shares: shares.to_vec() })
    }

    pub fn shares(&self) -> &[Expr] {
        &self.shares
    }

    pub fn state(&self) -> Vec<Expr> {
        [&self.peaks[..], &self.shares].concat()
    }

    fn largest(&self) -> Expr {
        self.peaks.iter().copied().fold(0.0.into(), Expr::greater)
    }

    /// Whether no component has ever been held to `rtol`.
    pub fn are_all_faint(&self, terms: Terms) -> Condition {
        self.largest().lt(terms.faint())
    }

    /// The error that a tail may cause in its neighbours, whose units may differ by many powers of ten.
    fn leeway(&self, precision: Precision) -> Expr {
        (self.largest() * precision.epsilon().powi(2)).lesser(precision.tiny().sqrt())
    }

    /// Whether a component has fallen so far, at both ends of a step, that its floor outweighs `rtol` or it is faint.
    fn is_sunk(&self, i: usize, step: &Step<'_>, attempt: &Attempt, terms: Terms) -> Condition {
        let (peak, faint) = (self.peaks[i], terms.faint());
        let level = peak.ge(faint).select(faint, 0.0).greater(DEPTH * peak);
        // An algebraic one is found anew in each step, so it has no digits to lose.
        Condition::from(!step.system.is_algebraic(i)) & step.size(i, attempt).lt(level)
    }

    /// Whether a component has never been far from faint, and is still near its peak, as in the far tail of a pulse.
    fn is_tail(&self, i: usize, step: &Step<'_>, attempt: &Attempt, terms: Terms) -> Condition {
        let depth = DEPTH * self.peaks[i];
        depth.lt(terms.faint()) & step.size(i, attempt).ge(depth)
    }

    /// A size of a component that is lost in the rounding of its floor.
    fn negligible(&self, i: usize, precision: Precision) -> Expr {
        self.peaks[i] * (DEPTH * precision.epsilon())
    }

    /// The least size at which a component's slope, and its change in a step, are still normal numbers.
    /// It is lower for a component that is not negligible at that size, but is itself a normal number.
    fn bottom(&self, i: usize, Terms { span, precision, .. }: Terms) -> Expr {
        let level = span.greater(1.0) * (precision.tiny() / precision.epsilon().sqrt());
        let least = self.peaks[i].ge(precision.tiny()).select(precision.tiny(), 0.0);
        level.lesser(self.negligible(i, precision)).greater(least)
    }

    /// The error that is allowed in a component that has underflowed, and so needs no digits. It is 0 in any other.
    fn slack(&self, i: usize, terms: Terms) -> Expr {
        let bottom = self.bottom(i, terms);
        (self.shares[i].gt(LOST) & bottom.gt(terms.precision.tiny())).select(SLACK * bottom, 0.0)
    }

    /// Raises the `levels` by which a step is judged above the errors that the bottoms cause.
    pub fn excuse(&self, levels: &mut [Expr], step: &Step<'_>, attempt: &Attempt, terms: Terms) {
        let seepage = self.seepage(step, attempt, terms);
        for (i, level) in levels.iter_mut().enumerate() {
            let excused =
                self.is_sunk(i, step, attempt, terms).select(self.slack(i, terms), seepage);
            *level = level.greater(excused);
        }
    }

    /// Whether a step holds a component to `rtol`, in spite of its floor.
    ///
    /// An implicit step also does so for one that grows with all its digits, as the fast variable
    /// of a relaxation oscillator does between jumps. That saves it a second pass.
    pub fn is_followed(
        &self,
        i: usize,
        step: &Step<'_>,
        attempt: &Attempt,
        terms: Terms,
    ) -> Condition {
        let recovers = Condition::from(!attempt.gains.is_empty())
            & attempt.y[i].abs().gt(step.y[i].abs())
            & self.shares[i].le(terms.rtol);
        self.is_sunk(i, step, attempt, terms) & (terms.follows_decay | recovers)
    }

    /// How far `doubts` in the state move the derivative at the start of a step.
    fn response(doubts: &[Expr], step: &Step<'_>, attempt: &Attempt) -> Vec<Expr> {
        let function = step.system.function;
        let response = if function.tape.calls_host() {
            let certain: Vec<_> = step.y.iter().zip(doubts).map(|(&y, &doubt)| y - doubt).collect();
            let slopes = attempt.first_slope.iter().zip(step.slope(0.0, &certain));
            slopes.map(|(&slope, certain)| slope - certain).collect()
        } else {
            let change = |input: usize| input.checked_sub(1).and_then(|i| doubts.get(i).copied());
            function
                .linearised(&step.origin(), step.given)
                .along(|input| change(input).unwrap_or(0.0.into()))
        };
        step.system.differential(&response)
    }

    /// The responses to the doubts of the tails, and to those of the other components.
    fn effects(&self, step: &Step<'_>, attempt: &Attempt, tails: &[Condition]) -> [Vec<Expr>; 2] {
        let split = |values: &[Expr], is_tail: &dyn Fn(usize) -> Condition| {
            let parts = |(i, &value): (usize, &Expr)| {
                (is_tail(i).select(value, 0.0), is_tail(i).select(0.0, value))
            };
            let (of_tails, of_rest): (Vec<_>, Vec<_>) =
                values.iter().enumerate().map(parts).unzip();
            [of_tails, of_rest]
        };
        let doubts: Vec<_> =
            step.y.iter().zip(&self.shares).map(|(&y, &share)| share * y).collect();
        let parts = split(&doubts, &|i| tails[i]);
        if step.system.function.tape.calls_host() {
            // To save an evaluation, the tails are told apart only while nothing else is in doubt.
            let are_alone = !any(parts[1].iter().map(|doubt| doubt.ne(0.0)));
            return split(&Self::response(&doubts, step, attempt), &|_| are_alone);
        }
        parts.map(|doubts| Self::response(&doubts, step, attempt))
    }

    /// The share of each component that stays in doubt over a step. Growth that comes from the
    /// doubtful values magnifies the doubt, but growth that is forced from outside dilutes it.
    fn carried(
        &self,
        step: &Step<'_>,
        attempt: &Attempt,
        effects: &[Expr],
        tails: &[Condition],
    ) -> Vec<Expr> {
        let components = || 0..effects.len();
        let ratio = |i: usize| (step.y[i] / attempt.y[i]).abs();
        let is_forced = |i: usize| {
            let outwards =
                Expr::from(1.0).copysign(attempt.y[i]) * Expr::from(1.0).copysign(step.h);
            let growth = attempt.first_slope[i] * outwards;
            ratio(i).lt(1.0)
                & growth.gt(0.0)
                & (effects[i] * outwards).lt(0.5 * self.shares[i] * growth)
        };
        let forced: Vec<_> = components().map(is_forced).collect();
        // Further from a drive that sets in, a component grows by far more than its first slope shows.
        let is_driven =
            any(components().map(|i| forced[i] & ratio(i).lt(0.5) & self.shares[i].gt(LOST)));
        let share = |i: usize| {
            let share = self.shares[i];
            let gain = (is_driven | tails[i]).select(DRIVEN_GAIN, GREATEST_GAIN);
            let most = gain * ((share * step.y[i]).abs() + (effects[i] * step.h).abs());
            let new = attempt.y[i].abs();
            forced[i].select(share * ratio(i), (share * new).gt(most).select(most / new, share))
        };
        components().map(share).collect()
    }

    /// What the components that are kept at their bottoms may feed into any other, over the whole span.
    ///
    /// In single precision nothing is excused, since a component of that size may be a true value in SI units.
    fn seepage(&self, step: &Step<'_>, attempt: &Attempt, terms: Terms) -> Expr {
        if terms.precision.either(true, false) {
            return 0.0.into();
        }
        let kept = |i: usize| {
            let is_kept = step.size(i, attempt).lt(HOVERING * self.slack(i, terms));
            is_kept.select(self.bottom(i, terms), 0.0)
        };
        let highest = (0..step.y.len()).map(kept).fold(0.0.into(), Expr::greater);
        highest * (terms.span.greater(1.0) / terms.precision.epsilon().sqrt())
    }

    /// The share in doubt and the new value of a faint component.
    ///
    /// A GPU may flush its change in a step to 0. If that change is growth, the least normal number stands in for it.
    fn near_underflow(
        i: usize,
        share: Expr,
        step: &Step<'_>,
        attempt: &Attempt,
        terms: Terms,
    ) -> (Expr, Expr) {
        let (old, new, precision) = (step.y[i], attempt.y[i], terms.precision);
        let growth = attempt.first_slope[i] / old * step.h;
        let stalls = new.eq(old) & growth.abs().gt(STALLED * precision.epsilon());
        let grain = terms.grain / step.size(i, attempt);
        let share = (share + stalls.select(grain, 0.0)).greater(ALLOWANCE * grain);
        let nudged = old + Expr::from(precision.tiny()).copysign(old);
        (share, (stalls & growth.gt(0.0)).select(nudged, new))
    }

    /// Takes in a step that was judged with the absolute tolerances `atols`.
    pub fn review(
        &self,
        step: &Step<'_>,
        attempt: &Attempt,
        atols: &[Expr],
        terms: Terms,
    ) -> Review {
        let Terms { rtol, span, precision, .. } = terms;
        let mut doubts = Self { peaks: Vec::new(), shares: Vec::new() };
        let (mut y, mut alarms, mut losses) = (Vec::new(), Vec::new(), Vec::new());
        let tails: Vec<_> =
            (0..step.y.len()).map(|i| self.is_tail(i, step, attempt, terms)).collect();
        let [from_tails, from_rest] = self.effects(step, attempt, &tails);
        let effects: Vec<_> = from_tails.iter().zip(&from_rest).map(|(&a, &b)| a + b).collect();
        let carried = self.carried(step, attempt, &effects, &tails);
        let seepage = self.seepage(step, attempt, terms);
        let leeway = self.leeway(precision);
        let excused = seepage + leeway.lesser(ALLOWANCE * terms.faint());
        for (i, effect) in effects.into_iter().enumerate() {
            let size = step.size(i, attempt);
            let (old, new, bottom) = (step.y[i], attempt.y[i], self.bottom(i, terms));
            let is_seed = self.shares[i].gt(0.0) & old.ne(0.0) & size.lt(terms.faint());
            let is_sunk = self.is_sunk(i, step, attempt, terms) | is_seed;
            let underflows =
                is_sunk & old.ne(0.0) & new.abs().lt(bottom) & size.lt(STEEPEST_DECAY * bottom);
            let is_near_underflow =
                size.lt(terms.faint()) | size.lt(HOVERING * SLACK * bottom) | underflows;
            let is_floored =
                is_sunk & (!self.is_followed(i, step, attempt, terms) | is_near_underflow);
            let error = attempt.errors[0][i].abs();
            let added = error.gt(rtol * size).select(error / size, 0.0);
            let added = size.lt(precision.tiny()).select(1.0, added);
            let share = carried[i] + is_floored.select(added, 0.0);
            let share = match attempt.gains.get(i) {
                Some(&gain) => {
                    // It forgets its own errors at once, and has only the doubts of what drives it.
                    let is_steady =
                        (gain * step.h.abs()).lt(-STEADY) & (new - old).abs().lt(0.5 * old.abs());
                    let own = gain * Expr::from(1.0).copysign(step.h) * old;
                    is_steady.select((effect / own - self.shares[i]).abs(), share)
                }
                None => share,
            };
            // What is kept at its bottom also holds up the components that it drives.
            let is_deep = ((is_sunk & size.lt(self.negligible(i, precision))) | size.lt(seepage))
                & size.gt(0.0);
            let share =
                is_deep.select(((from_rest[i] * step.h).abs() / size).greater(share), share);
            let is_faint = is_sunk & size.lt(terms.faint()) & old.ne(0.0);
            let (faint_share, moved) = Self::near_underflow(i, share, step, attempt, terms);
            let share = underflows.select(1.0, is_faint.select(faint_share, share).lesser(1.0));
            let kept = bottom.copysign(new.eq(0.0).select(old, new));
            y.push(underflows.select(kept, is_faint.select(moved, new)));

            let peak = size.greater(self.peaks[i]);
            let allowed = ALLOWANCE * rtol * peak + HOVERING * atols[i] + excused;
            alarms.push((share * new.abs()).gt(allowed));
            let memory = step.memory(attempt);
            alarms.push((from_rest[i].abs() * memory).gt(allowed));
            alarms.push((from_tails[i].abs() * memory).gt(allowed + leeway));
            let is_lost = is_floored & share.gt(LOST);
            match attempt.gains.get(i) {
                Some(&gain) => {
                    // A tail is soon driven by its neighbours, so only growth that this step has damped counts.
                    let time = tails[i].select(step.h.abs(), span);
                    alarms.push(is_lost & (gain * time).gt(1.0));
                    losses.push(is_lost);
                }
                // So near underflow, a GPU's long explicit step may damp growth too.
                None => {
                    let grows = (attempt.first_slope[i] / old * step.h).gt(0.0);
                    let may_hide = is_faint & (grows | !tails[i]) & bottom.le(precision.tiny());
                    losses.push(is_lost & may_hide);
                }
            }
            doubts.peaks.push(peak);
            doubts.shares.push(share);
        }
        Review { doubts, y, matters: any(alarms), has_lost_one: any(losses) }
    }

    /// The state `y` with 0 for each component that is both sunk and in doubt, and whether there is one.
    pub fn without_doubtful(&self, y: &[Expr], rtol: Expr) -> (Vec<Expr>, Condition) {
        let is_doubtful =
            |i: usize| y[i].abs().lt(DEPTH * self.peaks[i]) & self.shares[i].gt(ALLOWANCE * rtol);
        let doubtful: Vec<_> = (0..y.len()).map(is_doubtful).collect();
        (y.iter().zip(&doubtful).map(|(&y, is_so)| is_so.select(0.0, y)).collect(), any(doubtful))
    }
}
