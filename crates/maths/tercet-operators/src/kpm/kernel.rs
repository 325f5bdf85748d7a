//! The kernels that damp a Chebyshev series.

use std::f64::consts::PI;

use tercet_core::Result;

use super::invalid;

/// How a series of `N` terms is damped, so that cutting it off causes no ripples.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kernel {
    /// A level becomes nearly a Gaussian, whose standard deviation is at most `π/N` of the radius.
    Jackson,
    /// With its `λ`, usually 4: nearly a Lorentzian, whose half-width is at most `λ/N` of the radius.
    Lorentz(f64),
    /// The mean of the partial sums. It is positive, and has long tails.
    Fejer,
    /// No damping. It is refused unless the series has converged to 10⁻⁶ by itself, as it does far
    /// enough from the real axis or at a high enough temperature.
    Undamped,
}

impl Kernel {
    pub(super) fn damping(self, terms: usize) -> Result<Vec<f64>> {
        if let Self::Lorentz(lambda) = self
            && !(lambda > 0.0 && lambda.is_finite())
        {
            return Err(invalid(format!(
                "the Lorentz kernel needs a positive, finite λ, not {lambda}"
            )));
        }
        let (n, angle) = (terms as f64, PI / (terms + 1) as f64);
        let factor = |k: f64| match self {
            Self::Jackson => {
                ((n - k + 1.0) * (angle * k).cos() + (angle * k).sin() / angle.tan()) / (n + 1.0)
            }
            // sinh(λ(1 − k/N))/sinh λ
            Self::Lorentz(l) => {
                (-l * k / n).exp() * (-2.0 * l * (1.0 - k / n)).exp_m1() / (-2.0 * l).exp_m1()
            }
            Self::Fejer => 1.0 - k / n,
            Self::Undamped => 1.0,
        };
        Ok((0..terms).map(|k| factor(k as f64)).collect())
    }
}
