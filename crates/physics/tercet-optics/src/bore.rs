//! What a capillary's equation is made from, for any set of modes.

use tercet_core::Complex64;

use crate::propagation::Profile;

/// The rows of [`Bore::spectra`] that follow those of the factors.
pub(crate) const EXTRA_ROWS: usize = 3;

/// A capillary as plain arrays. A run that chooses its own modes keeps it, so that it can take more.
#[derive(Clone, Debug)]
pub struct Bore {
    /// At each z: 1, the density of each part of the gas, and the radius to the powers −2 and −3, in units of `radius`.
    pub factors: Profile,
    /// Rows over the bins. Each factor but the last has one that all modes share. Then come, for a Bessel zero of 1,
    /// the core's phase and the wall's rate for a field along it and across it; and the gas's index.
    pub spectra: Vec<Complex64>,
    /// The slope of the logarithm of the radius, where that couples the modes.
    pub taper: Option<Profile>,
    /// The user's coupling of the polarisations, which acts in each mode.
    pub coupling: Option<Profile>,
    /// The middle of the range of the radius.
    pub radius: f64,
    /// 1 or 2.
    pub polarisations: usize,
    /// Whether the wall absorbs the sum of the modes' fields.
    pub is_coherent: bool,
}

impl Bore {
    /// Whether its arrays fit each other, as those from a file may not.
    pub fn is_sound(&self, bins: usize) -> bool {
        let square = self.polarisations * self.polarisations;
        self.factors.len() >= 4
            && self.factors.basis().is_empty()
            && self.spectra.len() == (self.factors.len() + EXTRA_ROWS) * bins
            && (1..=2).contains(&self.polarisations)
            && self.taper.iter().all(|own| own.len() == 1)
            && self.coupling.iter().all(|own| [square, bins * square].contains(&own.len()))
    }
}
