//! A transparent solid.

use std::f64::consts::TAU;

use tercet_core::Result;

use super::rates::Level;
use super::{Gas, Ionisation, Raman, plain};
use crate::{CHARGE, LIGHT, PERMITTIVITY, check_finite, check_positive, invalid};

const SUBJECT: &str = "Solid";

/// Band gaps, in eV, between which a solid is a transparent dielectric or semiconductor.
const GAPS: [f64; 2] = [0.1, 20.0];

/// The customary values of a model of carriers: their reduced mass, the time between their collisions, and the
/// atoms in a m³ that may each give one.
const MASS: f64 = 0.64;
const COLLISION_TIME: f64 = 3e-15;
const ATOMS: f64 = 2.1e28;

/// The index that turns n₂ into χ³ is taken here, or at the nearest wavelength of the fit.
const REFERENCE: f64 = 1064e-9;

struct Entry {
    names: [&'static str; 3],
    fit: &'static str,
    /// B, and the wavelength of its resonance in µm.
    terms: &'static [[f64; 2]],
    /// The shortest that is used, the shortest that was measured, and the longest.
    wavelengths: [f64; 3],
    n2: f64,
    /// In eV.
    gap: f64,
}

/// `docs/solids.md` gives the sources.
const SOLIDS: [Entry; 4] = [
    Entry {
        names: ["silica", "fusedsilica", "SiO2"],
        fit: "malitson",
        terms: &[[0.6961663, 0.0684043], [0.4079426, 0.1162414], [0.8974794, 9.896161]],
        wavelengths: [160e-9, 210e-9, 6.7e-6],
        n2: 2.74e-20,
        gap: 9.0,
    },
    Entry {
        names: ["CaF2", "calciumfluoride", "fluorite"],
        fit: "malitson",
        terms: &[[0.5675888, 0.050263605], [0.4710914, 0.1003909], [3.8484723, 34.649040]],
        wavelengths: [150e-9, 200e-9, 9.7e-6],
        n2: 1.26e-20,
        gap: 10.0,
    },
    Entry {
        names: ["sapphire", "Al2O3", "corundum"],
        fit: "malitson",
        terms: &[[1.4313493, 0.0726631], [0.65054713, 0.1193242], [5.3414021, 18.028251]],
        wavelengths: [170e-9, 200e-9, 5e-6],
        n2: 3.12e-20,
        gap: 9.9,
    },
    Entry {
        names: ["YAG", "Y3Al5O12", "yttriumaluminiumgarnet"],
        fit: "zelmon",
        terms: &[[2.28200, 0.108857705], [3.27644, 16.81469595]],
        wavelengths: [220e-9, 300e-9, 5e-6],
        n2: 6.23e-20,
        gap: 6.5,
    },
];

/// An isotropic solid for [`FreeSpace`](crate::FreeSpace). It converts into a [`Filling`](crate::Filling).
#[derive(Clone, Debug, PartialEq)]
pub struct Solid(pub(crate) Gas);

impl Solid {
    /// `"silica"`, `"CaF2"`, `"sapphire"` or `"YAG"`. Only fused silica has a Raman response.
    pub fn named(name: &str) -> Result<Self> {
        let is_meant = |own: &&str| plain(own) == plain(name);
        let Some(entry) = SOLIDS.iter().find(|own| own.names.iter().any(is_meant)) else {
            let names = SOLIDS.map(|own| own.names[0]);
            let advice = "Define it by its Sellmeier terms, their wavelengths and n2";
            return Err(invalid(SUBJECT, format!("{name:?} is none of {names:?}. {advice}")));
        };
        let terms: Vec<_> =
            entry.terms.iter().map(|&[b, pole]| [b, (pole * 1e-6).powi(2)]).collect();
        let [shortest, trusted, longest] = entry.wavelengths;
        let mut solid =
            Self::new(entry.names[0], entry.fit, &terms, [shortest, longest], entry.n2)?;
        solid.0.trusted = trusted;
        let raman = (entry.names[0] == "silica").then(|| Raman::new(0.18, 12.2e-15, 32e-15));
        solid.with_raman(raman.transpose()?).with_band_gap(entry.gap * CHARGE)
    }

    /// One with `n² = 1 + Σ Bλ²/(λ² − C)` between two wavelengths, from the pairs of B and C in m², and n₂ in m²/W.
    /// It has no carriers until it has a band gap.
    pub fn new(
        name: &str,
        fit: &str,
        terms: &[[f64; 2]],
        wavelengths: [f64; 2],
        n2: f64,
    ) -> Result<Self> {
        let named = |error: tercet_core::Error| {
            tercet_core::Error::new(error.kind(), error.to_string().replacen("Gas", SUBJECT, 1))
        };
        let mut matter = Gas::new(name, fit, terms, wavelengths, 0.0).map_err(named)?;
        matter.atoms = ATOMS;
        Self(matter).with_n2(n2)
    }

    /// With another n₂, in m²/W, which includes any delayed share.
    pub fn with_n2(mut self, n2: f64) -> Result<Self> {
        check_finite(SUBJECT, "n2", &[n2])?;
        let [short, long] = self.0.wavelengths;
        let index = self.index(REFERENCE.clamp(short, long))?;
        self.0.chi3 = 4.0 / 3.0 * PERMITTIVITY * LIGHT * index * index * n2;
        Ok(self)
    }

    /// With a share of its n₂ delayed, or none.
    #[must_use]
    pub fn with_raman(self, raman: Option<Raman>) -> Self {
        Self(raman.into_iter().fold(self.0.without_raman(), Gas::with_raman))
    }

    /// With this band gap, in J, across which carriers are made at Keldysh's rate and by avalanche.
    pub fn with_band_gap(mut self, energy: f64) -> Result<Self> {
        if !(GAPS[0]..=GAPS[1]).contains(&(energy / CHARGE)) {
            let [low, high] = GAPS.map(|own| own * CHARGE);
            let problem =
                format!("the band gap is in J, from {low:.1e} to {high:.1e}, not {energy:e}");
            return Err(invalid(SUBJECT, problem));
        }
        let usual =
            Level { mass: MASS, collisions: COLLISION_TIME.recip(), ..Level::plain(energy) };
        let level = self.0.levels.first().map_or(usual, |own| Level { energy, ..own.0 });
        (self.0.levels, self.0.ionisation) = (vec![(level, 1.0)], Ionisation::Keldysh);
        Ok(self)
    }

    /// With another rate for each atom, or none.
    pub fn with_ionisation(mut self, ionisation: Ionisation) -> Result<Self> {
        if ionisation != Ionisation::None {
            self.level()?;
        }
        if matches!(ionisation, Ionisation::Adk | Ionisation::Ppt) {
            return Err(invalid(SUBJECT, "the ADK and PPT rates are for a gas"));
        }
        ionisation.check()?;
        self.0.ionisation = ionisation;
        Ok(self)
    }

    fn level(&mut self) -> Result<&mut Level> {
        let level = self.0.levels.first_mut().map(|own| &mut own.0);
        level.ok_or_else(|| invalid(SUBJECT, "its carriers need the band gap"))
    }

    /// With this reduced mass of a pair of carriers, in masses of the electron: by default 0.64.
    pub fn with_mass(mut self, mass: f64) -> Result<Self> {
        if !(1e-3..=1e2).contains(&mass) {
            let problem =
                format!("the mass is in masses of the electron, from 0.001 to 100, not {mass:e}");
            return Err(invalid(SUBJECT, problem));
        }
        self.level()?.mass = mass;
        Ok(self)
    }

    /// With this time between a carrier's collisions, in s: by default 3 fs. Infinity means none, and so no avalanche.
    pub fn with_collision_time(mut self, time: f64) -> Result<Self> {
        if !((1e-17..=1e-9).contains(&time) || time == f64::INFINITY) {
            let problem =
                format!("the collision time is in s, from 1e-17 to 1e-9 or infinite, not {time:e}");
            return Err(invalid(SUBJECT, problem));
        }
        self.level()?.collisions = time.recip();
        Ok(self)
    }

    /// With this many atoms in a m³, each of which may give one carrier: by default 2.1·10²⁸.
    pub fn with_density(mut self, atoms: f64) -> Result<Self> {
        if !(1e24..=1e31).contains(&atoms) {
            let problem = format!("the density is in 1/m³, from 1e24 to 1e31, not {atoms:e}");
            return Err(invalid(SUBJECT, problem));
        }
        self.0.atoms = atoms;
        Ok(self)
    }

    /// The refractive index at a wavelength.
    pub fn index(&self, wavelength: f64) -> Result<f64> {
        check_positive(SUBJECT, "the wavelength", wavelength)?;
        self.0.check_wavelength("the wavelength", wavelength)?;
        let omega = TAU * LIGHT / wavelength;
        let square = 1.0 + self.0.dispersion(0, omega) / omega;
        check_positive(SUBJECT, "the square of the index", square).map(|()| square.sqrt())
    }

    /// n₂ at a wavelength, in m²/W. It changes only as `1/n²` does.
    pub fn n2(&self, wavelength: f64) -> Result<f64> {
        Ok(0.75 * self.0.chi3 / (PERMITTIVITY * LIGHT * self.index(wavelength)?.powi(2)))
    }

    /// The carriers made in a m³ and a second, as means over a cycle of these amplitudes in V/m.
    pub fn mean_rates(&self, amplitudes: &[f64], wavelength: f64) -> Result<Vec<f64>> {
        let rates = self.0.rates_of(amplitudes, wavelength, true)?;
        Ok(rates.into_iter().map(|rate| rate * self.0.atoms).collect())
    }
}
