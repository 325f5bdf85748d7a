use std::f64::consts::TAU;

use crate::{Call, Real, Result, View, ViewMut};

/// The most components that a k-point may have: room for synthetic and quasicrystal dimensions.
pub const MAX_DIMENSIONS: usize = 8;

/// The phases of a Bloch sum.
pub trait BlochPhases<R: Real> {
    /// Sets `phases[p, 0, r] + i·phases[p, 1, r] = exp(2πi Σₐ k[p, a]·cells[a, r])`.
    ///
    /// `k` is `(points, d)`, `cells` is `(d, count)` and holds integers, and `phases` is
    /// `(points, 2, count)`. All are contiguous and not empty, and `d ≤ MAX_DIMENSIONS`. Whole turns
    /// are taken off `k` first, so a large `k` costs no accuracy; one that is not finite gives NaN.
    fn bloch_phases(
        &self,
        call: &Call<'_>,
        k: View<'_, R>,
        cells: View<'_, R>,
        phases: ViewMut<'_, R>,
    ) -> Result<()>;
}

/// The Taylor coefficients of `cos 2πx` (even places) and `sin 2πx` (odd places), by power of `x`.
///
/// For `|x| ≤ 1/8`, 18 of them reach double precision and 12 reach single.
pub const fn sincos_series() -> [f64; 18] {
    let mut series = [1.0; 18];
    let mut power = 1;
    while power < series.len() {
        let sign = if power % 2 == 0 { -1.0 } else { 1.0 };
        series[power] = series[power - 1] * sign * TAU / power as f64;
        power += 1;
    }
    series
}
