//! One species of gas.

use std::f64::consts::TAU;

use tercet_core::Result;

use super::catalogue::GASES;
use super::ionisation::Rate;
use super::molecule::Molecule;
use super::rates::Level;
use super::{Ionisation, MOLECULES, Raman, plain};
use crate::{Grid, HARTREE, LIGHT, Species, check_finite, check_fraction, check_positive, invalid};

const SUBJECT: &str = "Gas";

/// The named gases have no resonance in the infrared, so their fits are continued up to here.
const LONGEST: f64 = 12e-6;

/// Ionisation energies, in hartrees, between which the rates hold. One in eV is far above them.
const ENERGIES: [f64; 2] = [0.02, 50.0];

/// A gas, with its properties at 1 bar and 273.15 K. It is ideal, and they go with its density.
#[derive(Clone, Debug, PartialEq)]
pub struct Gas {
    pub(crate) name: String,
    pub(crate) fit: String,
    /// B, and C in m².
    terms: Vec<[f64; 2]>,
    pub(crate) wavelengths: [f64; 2],
    /// Below this wavelength the fit is extrapolated.
    pub(crate) trusted: f64,
    pub(crate) chi3: f64,
    /// In a m³.
    pub(super) atoms: f64,
    /// What may be ionised, with its share of those.
    pub(super) levels: Vec<(Level, f64)>,
    pub(super) ionisation: Ionisation,
    ionised: f64,
    /// A delayed share of χ³.
    raman: Option<Raman>,
    /// Those that add a delayed response of their own to χ³, with their shares.
    molecules: Vec<(Molecule, f64)>,
}

impl Gas {
    /// `"He"`, `"Ne"`, `"Ar"`, `"Kr"`, `"Xe"`, `"N2"` or `"air"`, with its default dispersion fit or a named one.
    /// It is ionised at the PPT rate.
    pub fn named(name: &str, fit: Option<&str>) -> Result<Self> {
        let is_meant = |own: &&str| plain(own) == plain(name);
        let Some(entry) = GASES.iter().find(|own| own.names.iter().any(is_meant)) else {
            let names = GASES.map(|own| own.names[0]);
            let advice = "Define it by its Sellmeier terms, their wavelengths and chi3";
            return Err(invalid(SUBJECT, format!("{name:?} is none of {names:?}. {advice}")));
        };
        let (symbol, mut fits) = (entry.names[0], entry.fits.iter());
        let Some(found) = fits.find(|own| fit.is_none_or(|fit| plain(fit) == plain(own.name)))
        else {
            let names: Vec<_> = entry.fits.iter().map(|own| own.name).collect();
            let fit = fit.unwrap_or_default();
            return Err(invalid(SUBJECT, format!("{symbol} has the fits {names:?}, not {fit:?}")));
        };
        let terms: Vec<_> = found.terms.iter().map(|&[b, c]| [b, c * 1e-12]).collect();
        Ok(Self {
            trusted: found.shortest[1],
            levels: entry.levels.to_vec(),
            ionisation: Ionisation::Ppt,
            molecules: entry.molecules.to_vec(),
            ..Self::new(symbol, found.name, &terms, [found.shortest[0], LONGEST], entry.chi3)?
        })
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
            atoms: MOLECULES,
            levels: Vec::new(),
            ionisation: Ionisation::None,
            ionised: 0.0,
            raman: None,
            molecules: Vec::new(),
        })
    }

    /// With another χ³.
    pub fn with_chi3(self, chi3: f64) -> Result<Self> {
        check_finite(SUBJECT, "chi3", &[chi3]).map(|()| Self { chi3, ..self })
    }

    /// With this ionisation energy, in J. One that had none is then ionised at the PPT rate.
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
        let (level, ionisation) = match self.levels.first() {
            Some(own) => (Level { energy, ..own.0 }, self.ionisation),
            None => (Level::plain(energy), Ionisation::Ppt),
        };
        Ok(Self { levels: vec![(level, 1.0)], ionisation, ..self })
    }

    /// With the angular momentum of its outer shell, for the PPT rate: 0, which is the default for your own gas, or 1.
    pub fn with_orbital(mut self, orbital: usize) -> Result<Self> {
        if orbital > 1 || self.levels.is_empty() {
            return Err(invalid(
                SUBJECT,
                "the orbital must be 0 or 1, and needs the ionisation energy",
            ));
        }
        self.levels.iter_mut().for_each(|own| own.0.orbital = orbital);
        Ok(self)
    }

    /// With another rate, or none.
    pub fn with_ionisation(self, ionisation: Ionisation) -> Result<Self> {
        if self.levels.is_empty() && ionisation != Ionisation::None {
            return Err(invalid(SUBJECT, "a rate needs the ionisation energy"));
        } else if ionisation == Ionisation::Keldysh {
            return Err(invalid(SUBJECT, "Keldysh's rate is for a solid"));
        }
        ionisation.check().map(|()| Self { ionisation, ..self })
    }

    /// With this share of it ionised before the pulse comes.
    pub fn with_ionised(self, ionised: f64) -> Result<Self> {
        check_fraction(SUBJECT, "the ionised share", ionised, 1.0)
            .map(|()| Self { ionised, ..self })
    }

    /// With a share of its χ³ delayed, in place of any response of its molecules.
    #[must_use]
    pub fn with_raman(self, raman: Raman) -> Self {
        Self { raman: Some(raman), ..self.without_raman() }
    }

    /// Without any delayed response.
    #[must_use]
    pub fn without_raman(self) -> Self {
        Self { raman: None, molecules: Vec::new(), ..self }
    }

    /// The name of its dispersion fit.
    pub fn fit(&self) -> &str {
        &self.fit
    }

    /// The wavelengths, in m, outside which it has no dispersion.
    pub fn wavelengths(&self) -> [f64; 2] {
        self.wavelengths
    }

    /// The instantaneous rates, in 1/s, in fields in V/m. The wavelength counts only for the PPT rate.
    pub fn rates(&self, fields: &[f64], wavelength: f64) -> Result<Vec<f64>> {
        self.rates_of(fields, wavelength, false)
    }

    /// The mean rates over a cycle of linear polarisation, for these amplitudes.
    pub fn mean_rates(&self, amplitudes: &[f64], wavelength: f64) -> Result<Vec<f64>> {
        self.rates_of(amplitudes, wavelength, true)
    }

    pub(super) fn rates_of(
        &self,
        fields: &[f64],
        wavelength: f64,
        is_mean: bool,
    ) -> Result<Vec<f64>> {
        check_positive(SUBJECT, "the wavelength", wavelength)?;
        check_finite(SUBJECT, "each field", fields)?;
        let mut sums = vec![0.0; fields.len()];
        for &(level, share) in &self.levels {
            let rate = self.rate(level, TAU * LIGHT / wavelength);
            let logarithm = rate.logarithm(is_mean);
            sums.iter_mut()
                .zip(fields)
                .for_each(|(sum, own)| *sum += share * logarithm(own.abs()).exp());
        }
        Ok(sums)
    }

    fn rate(&self, level: Level, omega: f64) -> Rate {
        Rate { model: self.ionisation.clone(), level, omega, atoms: self.atoms }
    }

    /// One for each level that has free electrons or may get them, for this share of a mixture.
    pub(crate) fn species(&self, grid: &Grid, components: usize, share: f64) -> Vec<Species> {
        let is_charged = self.ionisation != Ionisation::None || self.ionised > 0.0;
        let plain = self.levels.is_empty().then_some((Level::plain(HARTREE), 1.0));
        let levels = self.levels.iter().copied().chain(plain).filter(|_| is_charged);
        // An envelope of one component takes its mean over a cycle from a table.
        let has_formula =
            self.ionisation == Ionisation::Adk && (grid.is_carrier_resolved() || components > 1);
        let species = |(level, own): (Level, f64)| {
            let rate = self.rate(level, grid.omega0());
            Species {
                atoms: share * own * self.atoms,
                energy: level.energy,
                ionised: self.ionised,
                mass: level.mass,
                collisions: level.collisions,
                fields: rate.span(),
                rates: if has_formula { Vec::new() } else { rate.table() },
            }
        };
        levels.map(species).collect()
    }

    /// The χ³ that acts at once.
    pub(crate) fn instant_chi3(&self) -> f64 {
        self.chi3 * (1.0 - self.raman.as_ref().map_or(0.0, Raman::fraction))
    }

    /// Its delayed responses at a temperature and a total density, each with the χ³ that its fraction is a share of.
    pub(crate) fn delayed(&self, temperature: f64, density: f64) -> Result<Vec<(Raman, f64)>> {
        let given = self.raman.iter().filter(|own| own.fraction() > 0.0);
        let molecules = self.molecules.iter().map(|(molecule, share)| {
            molecule.response(temperature, density).map(|(raman, chi3)| (raman, share * chi3))
        });
        given.map(|raman| Ok((raman.clone(), self.chi3))).chain(molecules).collect()
    }

    pub(crate) fn check_wavelength(&self, what: &str, wavelength: f64) -> Result<()> {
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
    pub(crate) fn dispersion(&self, order: usize, omega: f64) -> f64 {
        let term = |&[b, c]: &[f64; 2]| {
            let x = c * (omega / (TAU * LIGHT)).powi(2);
            b * [omega, 1.0 + x, 2.0 * x * (3.0 + x) / omega][order]
                / (1.0 - x).powi(order as i32 + 1)
        };
        self.terms.iter().map(term).sum()
    }
}
