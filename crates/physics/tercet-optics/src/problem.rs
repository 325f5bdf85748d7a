//! What a medium is translated into: `du/dz = L(z)u + P(z)·F[responses(F⁻¹u)] − F[σ·F⁻¹u]`.

use std::f64::consts::FRAC_PI_2;

use tercet_core::{Call, Complex64, Result};

use crate::propagation::Profile;
use crate::{Bore, Grid, Transverse, check_fraction, check_positive};

/// An absorber's default rate, times the medium's length.
const ABSORPTION: f64 = 500.0;

/// What a pulse travels through, such as a [`Fibre`](crate::Fibre). Only Tercet implements it.
pub trait Medium: Send + Sync {
    /// The axes of a member's field, before that of the times. It is an error if the medium's numbers are wrong.
    fn shape(&self) -> Result<Vec<usize>>;

    /// Whether a field with only the axis of the times is meant for the first mode.
    #[doc(hidden)]
    fn has_modes(&self) -> bool {
        false
    }

    /// About the size of its linear operator, as a share of a field's.
    #[doc(hidden)]
    fn table_share(&self) -> f64 {
        1.0
    }

    /// Whether its rows hold a power, and not one for each metre.
    #[doc(hidden)]
    fn has_photons(&self) -> bool {
        true
    }

    /// Only after [`shape`](Self::shape) has passed.
    #[doc(hidden)]
    fn translate(&self, call: &Call<'_>, grid: &Grid, absorber: &Absorber) -> Result<Problem>;
}

/// Plain arrays, which hold all the physics. The state `u` is the forward transform of the field over the
/// number of points, for one polarisation, mode or wave after the other.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The times and frequencies.
    pub grid: Grid,
    /// The components of the field where the responses are formed: 1, 2 or 3.
    pub polarisations: usize,
    /// `L`, for each entry of the state, or of its distinct rows.
    pub linear: Profile,
    /// `P`, for each bin.
    pub prefactor: Profile,
    /// 1 for a bin that may hold light, and else 0.
    pub open: Vec<f64>,
    /// The weights of the Kerr term and of an envelope's third harmonic.
    pub cubic: [f64; 2],
    /// The length of the window of the Raman filters, which is padded unless the light is periodic.
    pub padded: usize,
    /// None, one, or one more for the anisotropic part.
    pub filters: Vec<Vec<Complex64>>,
    /// `σ` at each time, or nothing.
    pub absorption: Vec<f64>,
    /// The medium's length.
    pub length: f64,
    /// There is none for a fibre, whose field drives the responses as it is.
    pub transverse: Option<Transverse>,
    /// The numbers that it was made from, for people.
    pub description: Vec<(String, Vec<f64>)>,
    /// What the translation found doubtful.
    pub warnings: Vec<String>,
}

impl Problem {
    /// The entries of a member's state.
    pub fn entries(&self) -> usize {
        self.areas().len() * self.grid.bins()
    }

    /// The axes of a member's field, before that of the times.
    pub fn shape(&self) -> &[usize] {
        self.transverse
            .as_ref()
            .map_or_else(|| &[2][2 - self.polarisations..], |own| &own.shape[..])
    }

    /// The weight of each row of a field in its power.
    pub fn areas(&self) -> &[f64] {
        self.transverse
            .as_ref()
            .map_or_else(|| &[1.0; 2][..self.polarisations], |own| &own.areas[..])
    }

    fn distinct_rows(&self) -> usize {
        self.transverse.as_ref().map_or(self.polarisations, Transverse::distinct_rows)
    }

    /// For each row of the state, its row in the linear operator, unless each has its own.
    pub fn classes(&self) -> &[usize] {
        self.transverse.as_ref().map_or(&[], |own| &own.classes)
    }

    /// What a capillary that chooses its own modes makes them from.
    pub fn bore(&self) -> Option<&Bore> {
        self.transverse.as_ref()?.bore.as_ref()
    }

    /// How many such a capillary has taken. Any other medium counts as having taken one.
    pub fn chosen_modes(&self) -> usize {
        self.bore().map_or(1, |bore| self.areas().len() / bore.polarisations)
    }

    /// The nodes at which the responses of modes are formed, or 0 if it has no such modes.
    pub fn nodes(&self) -> usize {
        let modal = self.transverse.as_ref().filter(|own| own.coordinates.is_empty());
        modal.map_or(0, |own| own.spread() / self.polarisations)
    }

    /// Whether it is a capillary with one averaged mode, whose field has no axis for the modes.
    pub fn is_averaged(&self) -> bool {
        self.nodes() == 1 && self.shape() == &[2][2 - self.polarisations.min(2)..]
    }

    /// The same capillary with this many modes.
    pub fn with_modes(&self, count: usize) -> Result<Self> {
        let (Some(old), Some(bore)) = (&self.transverse, self.bore()) else {
            return Ok(self.clone());
        };
        let (linear, new) = bore.with_count(&self.grid, count)?;
        let Transverse { shape, rows, matrices, axis, weights, coupling, areas, highest, .. } = new;
        let transverse = Transverse {
            shape,
            rows,
            matrices,
            axis,
            weights,
            coupling,
            areas,
            highest,
            ..old.clone()
        };
        Ok(Self { linear, transverse: Some(transverse), ..self.clone() })
    }

    /// Whether the arrays fit each other, as those from a file may not.
    pub fn is_sound(&self) -> bool {
        let (points, bins) = (self.grid.points(), self.grid.bins());
        (1..=2 + usize::from(self.transverse.is_some())).contains(&self.polarisations)
            && self.transverse.as_ref().is_none_or(|own| own.is_sound(bins, self.polarisations))
            && [self.linear.len(), self.prefactor.len(), self.open.len()]
                == [self.distinct_rows() * bins, bins, bins]
            && self.transverse.iter().flat_map(|own| own.mixture.chunks(2)).all(|mixture| {
                mixture.get(1).map_or(0, Profile::len) == self.filters.concat().len()
            })
            && self.filters.len() <= self.polarisations.min(2)
            && self
                .filters
                .iter()
                .all(|own| self.padded >= points && own.len() == self.padded / 2 + 1)
            && [0, points].contains(&self.absorption.len())
    }
}

/// Losses at the ends of the window, of the band and of any cross-section, which rise as sin² towards each end.
///
/// The default takes a tenth of each at each end.
#[derive(Clone, Debug, PartialEq)]
pub struct Absorber {
    time: f64,
    frequency: f64,
    space: f64,
    rate: Option<f64>,
    /// Whether the light is periodic in the window, so that a delayed response wraps round with it.
    pub(crate) wraps: bool,
}

impl Default for Absorber {
    fn default() -> Self {
        Self { time: 0.1, frequency: 0.1, space: 0.1, rate: None, wraps: false }
    }
}

impl Absorber {
    /// Over these shares of the window and of the band, at each end. Each side of ω₀ counts as half the band.
    pub fn new(time: f64, frequency: f64) -> Result<Self> {
        check_fraction("Absorber", "the share of the window", time, 0.5)?;
        check_fraction("Absorber", "the share of the band", frequency, 0.5)?;
        Ok(Self { time, frequency, space: 0.0, rate: None, wraps: false })
    }

    /// Also over this share of a cross-section's width or diameter, at each edge.
    pub fn with_space(self, space: f64) -> Result<Self> {
        check_fraction("Absorber", "the share of the cross-section", space, 0.5)
            .map(|()| Self { space, ..self })
    }

    /// The loss of power for each metre at the very ends: by default 500 over the medium's length.
    pub fn with_rate(self, rate: f64) -> Result<Self> {
        check_positive("Absorber", "the rate", rate).map(|()| Self { rate: Some(rate), ..self })
    }

    /// The loss of amplitude at each of some depths.
    fn ramp(&self, depths: impl Iterator<Item = f64>, length: f64) -> Vec<f64> {
        let rate = self.rate.unwrap_or(ABSORPTION / length) / 2.0;
        depths.map(|depth| rate * (FRAC_PI_2 * depth).sin().powi(2)).collect()
    }

    pub(crate) fn in_time(&self, grid: &Grid, length: f64) -> Vec<f64> {
        self.ramp(depths(&grid.times(), 0.0, self.time).filter(|_| self.time > 0.0), length)
    }

    pub(crate) fn in_frequency(&self, omega: &[f64], omega0: f64, length: f64) -> Vec<f64> {
        self.ramp(depths(omega, omega0, self.frequency), length)
    }

    /// At places that lie these shares of the way from the axis to the edge.
    pub(crate) fn in_space(&self, outward: &[f64], length: f64) -> Vec<f64> {
        let depths = outward.iter().map(|own| (1.0 - (1.0 - own) / (2.0 * self.space)).max(0.0));
        self.ramp(depths.filter(|_| self.space > 0.0), length)
    }
}

/// How far each place lies within the outer `share` of their range, from 0 to 1. Each side of the centre counts as half.
pub(crate) fn depths(places: &[f64], centre: f64, share: f64) -> impl Iterator<Item = f64> {
    let (low, high) = places.iter().fold((f64::MAX, f64::MIN), |(a, b), &x| (a.min(x), b.max(x)));
    let inside = move |x: &f64| (x - low) / (centre - low).max(0.0);
    let inside = move |x: &f64| inside(x).min((high - x) / (high - centre).max(0.0));
    places.iter().map(move |x| (1.0 - inside(x) / (2.0 * share)).max(0.0))
}
