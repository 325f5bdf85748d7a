//! How far a damped and truncated series lies from the function that it stands for.
//!
//! Beside the series that gives the value, a few others are summed. The undamped one is off by no more than its
//! tail, since no moment exceeds its row's ceiling: that gives a bound. Where the function is singular within the
//! spectrum the tail diverges, and Jackson's series at two resolutions give an estimate.

use std::f64::consts::PI;

use tercet_core::{Complex64, Result, Scalar};

use super::kernel::Kernel;

/// The series that are summed for each point, in order. Those of the probes follow.
const VALUE: usize = 0;
const UNDAMPED: usize = 1;
const FINE: usize = 2;
const COARSE: usize = 3;
pub(super) const SERIES: usize = 4;

/// Probes take the states' weight in steps of the resolution about a step of the function, and count with these
/// factors. For one level at any distance that is several times the error. The rest is for elements off the
/// diagonal, where the weights of levels on the two sides of the step may cancel in one probe.
pub(super) const PROBES: [f64; 7] = [0.4, 0.8, 1.2, 2.0, 1.2, 0.8, 0.4];

/// With fewer terms, halving the resolution shows nothing.
const LEAST_TERMS: usize = 8;

/// The rounding of moment `k` is taken as this many `(k + 1)ε` of its ceiling.
const ROUNDINGS: f64 = 8.0;

/// What is known of a function's series beyond its terms.
#[derive(Clone, Copy, Default)]
pub(super) struct Remainder {
    /// A bound on `Σ|cₖ|` over the terms that are left out. It may be infinite.
    tail: f64,
    /// Whether an estimate may stand in for the bound.
    may_estimate: bool,
    /// `Σ (k + 1)|cₖ|` over the terms.
    sensitivity: f64,
}

/// Whether a row's moments set in too late for the damped series to see them, as those of two distant sites do.
pub(super) fn sets_in_late(moments: &[Complex64]) -> bool {
    let peak = |moments: &[Complex64]| moments.iter().map(Complex64::l1_norm).fold(0.0, f64::max);
    peak(&moments[..moments.len().div_ceil(4)]) <= 0.1 * peak(moments)
}

impl Remainder {
    /// The same, for a row on which no estimate can be trusted if `is_late`.
    pub fn for_row(self, is_late: bool) -> Self {
        Self { may_estimate: self.may_estimate && !is_late, ..self }
    }

    /// The error of the value, given the sums of all series for a row with this ceiling and rounding.
    pub fn bias<T: Scalar<Real = f64>>(&self, sums: &[T], ceiling: f64, epsilon: f64) -> f64 {
        if sums.len() < SERIES || ceiling == 0.0 {
            return 0.0;
        }
        let size = |sum: T| sum.convert::<Complex64>().norm();
        let bound = size(sums[VALUE] - sums[UNDAMPED]) + self.tail * ceiling;
        let unresolved: f64 =
            sums[SERIES..].iter().zip(PROBES).map(|(&sum, share)| share * size(sum)).sum();
        let estimate =
            size(sums[VALUE] - sums[FINE]) + 2.0 * size(sums[FINE] - sums[COARSE]) + unresolved;
        let rounding = ROUNDINGS * epsilon * self.sensitivity * ceiling;
        rounding + if self.may_estimate { bound.min(estimate) } else { bound }
    }
}

/// The damping factors of each series.
pub(super) struct Dampings {
    value: Vec<f64>,
    fine: Vec<f64>,
    coarse: Vec<f64>,
}

impl Dampings {
    pub fn new(kernel: Kernel, terms: usize) -> Result<Self> {
        let mut coarse = Kernel::Jackson.damping(terms.div_ceil(2))?;
        coarse.resize(terms, 0.0);
        Ok(Self { value: kernel.damping(terms)?, fine: Kernel::Jackson.damping(terms)?, coarse })
    }

    /// Fills in the series of one point from the function's own coefficients, which the first of them holds.
    ///
    /// The value stays undamped if `is_plain`. `tail` and `may_estimate` are those of the [`Remainder`].
    pub fn lay_out(
        &self,
        series: &mut [Complex64],
        is_plain: bool,
        (tail, may_estimate): (f64, bool),
    ) -> Remainder {
        let (terms, mut sensitivity) = (self.value.len(), 0.0);
        for k in 0..terms {
            let own = series[k];
            series[VALUE * terms + k] = if is_plain { own } else { own * self.value[k] };
            series[UNDAMPED * terms + k] = own;
            series[FINE * terms + k] = own * self.fine[k];
            series[COARSE * terms + k] = own * self.coarse[k];
            sensitivity += (k + 1) as f64 * own.l1_norm();
        }
        Remainder { tail, may_estimate: may_estimate && terms >= LEAST_TERMS, sensitivity }
    }

    /// Fills in the probes about a step at the scaled energy `level`.
    pub fn probe(&self, series: &mut [Complex64], level: f64) {
        let (terms, angle) = (self.fine.len(), level.clamp(-1.0, 1.0).acos());
        for (index, probe) in series[SERIES * terms..].chunks_mut(terms).enumerate() {
            let offset = index as f64 - (PROBES.len() / 2) as f64;
            let turn = Complex64::cis(angle + offset * PI / terms as f64);
            let mut term = Complex64::from(1.0 / terms as f64);
            for (k, (slot, damping)) in probe.iter_mut().zip(&self.fine).enumerate() {
                *slot = (if k == 0 { 1.0 } else { 2.0 } * damping * term.re).into();
                term *= turn;
            }
        }
    }
}
