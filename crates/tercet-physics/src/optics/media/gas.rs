//! One species of gas.

use std::f64::consts::TAU;

use tercet_core::Result;

use super::{Ionisation, Raman};
use crate::optics::{HARTREE, LIGHT, check_finite, check_fraction, check_positive, invalid};

const SUBJECT: &str = "Gas";

/// An atmosphere, in bar.
const ATMOSPHERE: f64 = 1.01325;

/// Helium's χ³, at 1 bar.
const HELIUM: f64 = 4.0 * 3.43e-28 / ATMOSPHERE;

/// A noble gas has no resonance in the infrared, so its fits are continued up to here.
const LONGEST: f64 = 12e-6;

/// Ionisation energies, in hartrees, between which the rates hold. One in eV is far above them.
const ENERGIES: [f64; 2] = [0.02, 50.0];

struct Fit {
    gas: &'static str,
    name: &'static str,
    /// B at 1 bar, and C in µm².
    terms: &'static [[f64; 2]],
    /// Below the first there is no light, and below the second it is extrapolated.
    shortest: [f64; 2],
}

/// From `n − 1 = A/(S − λ⁻²)` at one atmosphere.
const fn pole(a: f64, s: f64) -> [f64; 2] {
    [2.0 * a / s / ATMOSPHERE, 1.0 / s]
}

/// A gas's first is its default.
const FITS: [Fit; 4] = [
    // Börzsönyi, Heiner, Kalashnikov, Kovács and Osvay, Appl. Opt. 47, 4856.
    Fit {
        gas: "He",
        name: "borzsonyi",
        terms: &[[4977.77e-8, 28.54e-6], [1856.94e-8, 7.76e-3]],
        shortest: [110e-9, 200e-9],
    },
    Fit {
        gas: "Ar",
        name: "borzsonyi",
        terms: &[[20332.29e-8, 206.12e-6], [34458.31e-8, 8.066e-3]],
        shortest: [120e-9, 200e-9],
    },
    // Ermolov, Mak, Frosz, Travers and Russell, Phys. Rev. A 92, 033821.
    Fit {
        gas: "He",
        name: "ermolov",
        terms: &[
            [2.16463842e-5 / ATMOSPHERE, -6.80769781e-4],
            [2.10561127e-7 / ATMOSPHERE, 5.13251289e-3],
            [4.75092720e-5 / ATMOSPHERE, 3.18621354e-3],
        ],
        shortest: [90e-9; 2],
    },
    // Bideau-Mehu, Guern, Abjean and Johannin-Gilles, J. Quant. Spectrosc. Radiat. Transfer 25, 395.
    Fit {
        gas: "Ar",
        name: "bideau-mehu",
        terms: &[pole(2.50141e-3, 91.012), pole(5.00283e-4, 87.892), pole(5.22343e-2, 214.02)],
        shortest: [120e-9, 140.4e-9],
    },
];

/// A gas, with its properties at 1 bar and 273.15 K. It is ideal, and they go with its density.
#[derive(Clone, Debug, PartialEq)]
pub struct Gas {
    pub(super) name: String,
    pub(super) fit: String,
    /// B, and C in m².
    pub(super) terms: Vec<[f64; 2]>,
    pub(super) wavelengths: [f64; 2],
    /// Below this wavelength the fit is extrapolated.
    pub(super) trusted: f64,
    pub(super) chi3: f64,
    pub(super) energy: Option<f64>,
    pub(super) ionisation: Ionisation,
    pub(super) ionised: f64,
    pub(super) raman: Option<Raman>,
}

/// A name without its case, accents and punctuation.
fn plain(name: &str) -> String {
    name.to_lowercase().replace('ö', "o").chars().filter(|own| own.is_alphanumeric()).collect()
}

impl Gas {
    /// `"He"` or `"Ar"`, with the fit `"borzsonyi"` or another: `"ermolov"` for helium, `"bideau-mehu"` for argon.
    /// It is ionised at the ADK rate.
    pub fn named(name: &str, fit: Option<&str>) -> Result<Self> {
        let (symbol, chi3, energy) = match &plain(name)[..] {
            "he" | "helium" => ("He", HELIUM, 0.9036),
            "ar" | "argon" => ("Ar", 23.5 * HELIUM, 0.5792),
            _ => {
                let advice = "Define it by its Sellmeier terms, their wavelengths and chi3";
                return Err(invalid(
                    SUBJECT,
                    format!("{name:?} is neither \"He\" nor \"Ar\". {advice}"),
                ));
            }
        };
        let own = || FITS.iter().filter(|own| own.gas == symbol);
        let Some(found) = own().find(|own| fit.is_none_or(|fit| plain(fit) == plain(own.name)))
        else {
            let (names, fit): (Vec<_>, _) =
                (own().map(|own| own.name).collect(), fit.unwrap_or_default());
            return Err(invalid(SUBJECT, format!("{symbol} has the fits {names:?}, not {fit:?}")));
        };
        let terms: Vec<_> = found.terms.iter().map(|&[b, c]| [b, c * 1e-12]).collect();
        let gas = Self::new(symbol, found.name, &terms, [found.shortest[0], LONGEST], chi3)?;
        Self { trusted: found.shortest[1], ..gas }.with_ionisation_energy(energy * HARTREE)
    }

    /// One with `χ = Σ Bλ²/(λ² − C)` between two wavelengths, from the pairs of B and C in m², and χ³ in m²/V².
    /// The names of the gas and of its fit go into results.
    pub fn new(
        name: &str,
        fit: &str,
        terms: &[[f64; 2]],
        wavelengths: [f64; 2],
        chi3: f64,
    ) -> Result<Self> {
        if name.contains(char::is_control) || fit.contains(char::is_control) {
            return Err(invalid(SUBJECT, "a name must be one line of text"));
        }
        check_finite(SUBJECT, "each Sellmeier term", terms.as_flattened())?;
        check_finite(SUBJECT, "chi3", &[chi3])?;
        wavelengths.iter().try_for_each(|&end| check_positive(SUBJECT, "a wavelength", end))?;
        let wavelengths = [wavelengths[0].min(wavelengths[1]), wavelengths[0].max(wavelengths[1])];
        let [short, long] = wavelengths;
        if let Some([_, c]) = terms.iter().find(|[_, c]| (short * short..=long * long).contains(c))
        {
            return Err(invalid(
                SUBJECT,
                format!("the fit has a pole at {:.4e} m, between its wavelengths", c.sqrt()),
            ));
        } else if let Some([_, c]) = terms.iter().find(|[_, c]| c.abs() > 1e-6) {
            return Err(invalid(SUBJECT, format!("C is in m², so {c} is too large")));
        }
        Ok(Self {
            name: name.into(),
            fit: fit.into(),
            terms: terms.to_vec(),
            wavelengths,
            trusted: short,
            chi3,
            energy: None,
            ionisation: Ionisation::None,
            ionised: 0.0,
            raman: None,
        })
    }

    /// With another χ³.
    pub fn with_chi3(self, chi3: f64) -> Result<Self> {
        check_finite(SUBJECT, "chi3", &[chi3]).map(|()| Self { chi3, ..self })
    }

    /// With this ionisation energy, in J. One that had none is then ionised at the ADK rate.
    pub fn with_ionisation_energy(self, energy: f64) -> Result<Self> {
        if !(ENERGIES[0]..=ENERGIES[1]).contains(&(energy / HARTREE)) {
            let [low, high] = ENERGIES.map(|own| own * HARTREE);
            return Err(invalid(
                SUBJECT,
                format!(
                    "the ionisation energy is in J, from {low:.1e} to {high:.1e}, not {energy:e}"
                ),
            ));
        }
        let ionisation = if self.energy.is_none() { Ionisation::Adk } else { self.ionisation };
        Ok(Self { energy: Some(energy), ionisation, ..self })
    }

    /// With another rate, or none.
    pub fn with_ionisation(self, ionisation: Ionisation) -> Result<Self> {
        if self.energy.is_none() && ionisation != Ionisation::None {
            return Err(invalid(SUBJECT, "a rate needs the ionisation energy"));
        }
        ionisation.check().map(|()| Self { ionisation, ..self })
    }

    /// With this share of it ionised before the pulse comes.
    pub fn with_ionised(self, ionised: f64) -> Result<Self> {
        check_fraction(SUBJECT, "the ionised share", ionised, 1.0)
            .map(|()| Self { ionised, ..self })
    }

    /// With a share of its χ³ delayed.
    #[must_use]
    pub fn with_raman(self, raman: Raman) -> Self {
        Self { raman: Some(raman), ..self }
    }

    /// The name of its dispersion fit.
    pub fn fit(&self) -> &str {
        &self.fit
    }

    /// The wavelengths, in m, outside which it has no dispersion.
    pub fn wavelengths(&self) -> [f64; 2] {
        self.wavelengths
    }

    /// The instantaneous rates, in 1/s, in fields in V/m. The wavelength counts only for [`Ionisation::Ppt`].
    pub fn rates(&self, fields: &[f64], wavelength: f64) -> Result<Vec<f64>> {
        self.rates_of(fields, wavelength, false)
    }

    /// The mean rates over a cycle of linear polarisation, for these amplitudes.
    pub fn mean_rates(&self, amplitudes: &[f64], wavelength: f64) -> Result<Vec<f64>> {
        self.rates_of(amplitudes, wavelength, true)
    }

    fn rates_of(&self, fields: &[f64], wavelength: f64, is_mean: bool) -> Result<Vec<f64>> {
        check_positive(SUBJECT, "the wavelength", wavelength)?;
        check_finite(SUBJECT, "each field", fields)?;
        let logarithm = self.ionisation.logarithm(
            self.energy.unwrap_or(HARTREE),
            TAU * LIGHT / wavelength,
            is_mean,
        );
        Ok(fields.iter().map(|field| logarithm(field.abs()).exp()).collect())
    }

    pub(super) fn check_wavelength(&self, what: &str, wavelength: f64) -> Result<()> {
        let Self { name, fit, wavelengths: [short, long], .. } = self;
        if (short..=long).contains(&&wavelength) {
            return Ok(());
        }
        Err(invalid(
            SUBJECT,
            format!(
                "{what} of {wavelength:.4e} m is outside the fit {fit:?} of {name}, which holds from {short:.4e} to {long:.4e} m"
            ),
        ))
    }

    /// `ωχ`, or its first or second derivative by ω.
    pub(super) fn dispersion(&self, order: usize, omega: f64) -> f64 {
        let term = |&[b, c]: &[f64; 2]| {
            let x = c * (omega / (TAU * LIGHT)).powi(2);
            b * [omega, 1.0 + x, 2.0 * x * (3.0 + x) / omega][order]
                / (1.0 - x).powi(order as i32 + 1)
        };
        self.terms.iter().map(term).sum()
    }
}
