//! The gases in a medium, their pressures, and their dispersion.

use std::f64::consts::TAU;

use tercet_core::{Call, Result};

use super::bins::Bins;
use super::{Along, Tables};
use crate::matter::STANDARD;
use crate::propagation::FitOptions;
use crate::{Absorber, Gas, Grid, LIGHT, PERMITTIVITY, Raman, Solid, check_positive, invalid};

const SUBJECT: &str = "Gas";

const MAX_GASES: usize = 16;

/// A pressure up to this many Pa is more likely meant in bar, and a temperature up to this many K in °C.
const SUSPECT: [f64; 2] = [100.0, 100.0];

const MEANT: &str = "If it is meant, turn off check_units";

/// What fills a medium: a gas or a mixture, at pressures in Pa that may vary along z. The default is a vacuum.
#[derive(Clone, Debug)]
pub struct Filling {
    /// There is at least one.
    pub(super) parts: Vec<Part>,
    pub(super) temperature: f64,
    pub(super) third_harmonic: bool,
    checks_units: bool,
    pub(super) is_solid: bool,
}

/// Gases that keep their proportions along z.
#[derive(Clone, Debug)]
pub(super) struct Part {
    /// Each with its weight.
    gases: Vec<(Gas, f64)>,
    pub pressure: Along,
}

impl Part {
    /// Each gas with its share of the molecules.
    pub fn shares(&self) -> impl Iterator<Item = (&Gas, f64)> {
        let total = self.gases.iter().map(|own| own.1).sum::<f64>();
        self.gases.iter().filter(|own| own.1 > 0.0).map(move |(gas, weight)| (gas, weight / total))
    }

    /// `ωχ` at the density 1, or one of its first two derivatives.
    pub fn dispersion(&self, order: usize, omega: f64) -> f64 {
        self.shares().map(|(gas, share)| share * gas.dispersion(order, omega)).sum()
    }

    fn has_sound_weights(&self) -> bool {
        let mut weights = self.gases.iter().map(|own| own.1);
        let total = weights.clone().sum::<f64>();
        self.gases.is_empty() || (total > 0.0 && total.is_finite() && weights.all(|own| own >= 0.0))
    }
}

impl Default for Filling {
    fn default() -> Self {
        Self::mixture(&[], 0.0)
    }
}

impl From<Solid> for Filling {
    fn from(solid: Solid) -> Self {
        Self { is_solid: true, ..Self::new(solid.0, STANDARD[0]).temperature(STANDARD[1]) }
    }
}

impl Filling {
    /// One gas.
    pub fn new(gas: Gas, pressure: impl Into<Along>) -> Self {
        Self::mixture(&[(gas, 1.0)], pressure)
    }

    /// Gases in the proportions of their weights, each with its own responses, at a total pressure.
    pub fn mixture(gases: &[(Gas, f64)], pressure: impl Into<Along>) -> Self {
        Self {
            parts: vec![Part { gases: gases.to_vec(), pressure: pressure.into() }],
            temperature: 293.15,
            third_harmonic: false,
            checks_units: true,
            is_solid: false,
        }
    }

    /// Gases that each have their own partial pressure.
    pub fn partial(gases: &[(Gas, Along)]) -> Self {
        let is_steady = |own: &&(Gas, Along)| !own.1.varies() && own.1.numbers()[0] > 0.0;
        let steady = gases.iter().filter(is_steady).map(|own| (own.0.clone(), own.1.numbers()[0]));
        let steady: Vec<_> = steady.collect();
        let mut filling = Self::mixture(&steady, steady.iter().map(|own| own.1).sum::<f64>());
        let others = gases.iter().filter(|own| !is_steady(own));
        filling.parts.extend(others.map(|(gas, pressure)| Part {
            gases: vec![(gas.clone(), 1.0)],
            pressure: pressure.clone(),
        }));
        if steady.is_empty() && !gases.is_empty() {
            filling.parts.remove(0);
        }
        filling
    }

    /// A solid, whose dispersion is given elsewhere.
    pub(super) fn solid(chi3: f64, raman: Option<Raman>) -> Result<Self> {
        let matter = Gas::new("solid", "", &[], [f64::MIN_POSITIVE, f64::MAX], chi3)?;
        Ok(Solid(matter).with_raman(raman).into())
    }

    /// In K: by default 293.15. It does not change a solid.
    #[must_use]
    pub fn temperature(self, temperature: f64) -> Self {
        if self.is_solid { self } else { Self { temperature, ..self } }
    }

    /// Whether an envelope makes its third harmonic. A field with its carrier always does.
    #[must_use]
    pub fn third_harmonic(self, third_harmonic: bool) -> Self {
        Self { third_harmonic, ..self }
    }

    /// Whether to refuse a pressure of at most 100 Pa as likely in bar, and a temperature of at most 100 K as
    /// likely in °C. That is the default.
    #[must_use]
    pub fn check_units(self, checks_units: bool) -> Self {
        Self { checks_units, ..self }
    }

    /// The index n, and the n₂ in m²/W of χ³, at a wavelength and the entrance's pressure.
    pub fn indices(&self, wavelength: f64) -> Result<[f64; 2]> {
        self.check().and_then(|()| self.check_wavelength("the wavelength", wavelength))?;
        let densities = self.densities(0.0, 1.0)?;
        let square = 1.0 + self.susceptibility(&densities, TAU * LIGHT / wavelength);
        Ok([square.sqrt(), self.n2(&densities) / square])
    }

    pub(super) fn check(&self) -> Result<()> {
        let temperature = self.temperature;
        if self.checks_units
            && !self.is_vacuum()
            && (-STANDARD[1]..=SUSPECT[1]).contains(&temperature)
        {
            let kelvin = temperature + STANDARD[1];
            let problem = format!(
                "the temperature is in K, so {temperature} is likely in °C. Give {kelvin:.2}. {MEANT}"
            );
            return Err(invalid(SUBJECT, problem));
        }
        check_positive(SUBJECT, "the temperature", temperature)?;
        let mut highest = 0.0;
        for Part { pressure, .. } in &self.parts {
            pressure.numbers().iter().try_for_each(|&own| self.density_at(own).map(drop))?;
            // A function is looked at once it is tabulated.
            highest += pressure.numbers().iter().copied().reduce(f64::max).unwrap_or(f64::INFINITY);
        }
        if self.parts.iter().map(|part| part.gases.len()).sum::<usize>() > MAX_GASES {
            Err(invalid(SUBJECT, format!("a mixture has at most {MAX_GASES} gases")))
        } else if !self.parts.iter().all(Part::has_sound_weights) {
            Err(invalid(
                SUBJECT,
                "the shares of a mixture must be finite, not negative, and not all 0",
            ))
        } else {
            self.check_pressure(highest)
        }
    }

    /// The same for a medium with walls.
    pub(super) fn check_gas(&self, subject: &str) -> Result<()> {
        if self.is_solid {
            return Err(invalid(subject, "it holds a gas, and not a solid"));
        }
        self.check()
    }

    fn check_pressure(&self, highest: f64) -> Result<()> {
        if !(self.checks_units && highest > 0.0 && highest <= SUSPECT[0]) {
            return Ok(());
        }
        let (given, pascals) = (highest as f32, (highest * STANDARD[0]) as f32);
        let problem = format!(
            "the pressure is in Pa, so {given} is likely in bar. Give {pascals:e}. {MEANT}"
        );
        Err(invalid(SUBJECT, problem))
    }

    pub(super) fn is_vacuum(&self) -> bool {
        self.gases().next().is_none()
    }

    pub(super) fn varies(&self) -> bool {
        self.parts.iter().any(|part| part.pressure.varies())
    }

    /// Each with its share of its part.
    pub(super) fn gases(&self) -> impl Iterator<Item = (&Gas, f64)> {
        self.parts.iter().flat_map(Part::shares)
    }

    fn density_at(&self, pressure: f64) -> Result<f64> {
        if pressure >= 0.0 && pressure.is_finite() {
            return Ok(pressure / STANDARD[0] * STANDARD[1] / self.temperature);
        }
        Err(invalid(
            SUBJECT,
            format!("the pressure must be finite and not negative, not {pressure:e} Pa"),
        ))
    }

    /// One for each part.
    pub(super) fn densities(&self, z: f64, length: f64) -> Result<Vec<f64>> {
        self.parts.iter().map(|part| self.density_at(part.pressure.at(z, length)?)).collect()
    }

    /// The factor on all responses. Several parts have one each instead.
    pub(super) fn scale(densities: &[f64]) -> f64 {
        if let [density] = *densities { density } else { 1.0 }
    }

    /// The least and the greatest density of each part.
    pub(super) fn ranges(&self, tables: &Tables<'_>) -> Result<Vec<[f64; 2]>> {
        let range = |Part { pressure, .. }: &Part| {
            tables.extremes(pressure.varies(), |z| self.density_at(pressure.at(z, tables.length)?))
        };
        let ranges = self.parts.iter().map(range).collect::<Result<Vec<_>>>()?;
        let highest = ranges.iter().map(|own| own[1]).sum::<f64>() / self.density_at(1.0)?;
        self.check_pressure(highest).map(|()| ranges)
    }

    /// `ωχ` at some densities, or one of its first two derivatives.
    pub(super) fn dispersion(&self, densities: &[f64], order: usize, omega: f64) -> f64 {
        self.parts
            .iter()
            .zip(densities)
            .map(|(part, own)| own * part.dispersion(order, omega))
            .sum()
    }

    pub(super) fn susceptibility(&self, densities: &[f64], omega: f64) -> f64 {
        self.dispersion(densities, 0, omega) / omega
    }

    /// `n₂n²`, in m²/W.
    pub(super) fn n2(&self, densities: &[f64]) -> f64 {
        let chi3 = |part: &Part| part.shares().map(|(gas, share)| share * gas.chi3).sum::<f64>();
        let chi3 = self.parts.iter().zip(densities).map(|(part, own)| own * chi3(part));
        3.0 * chi3.sum::<f64>() / (4.0 * PERMITTIVITY * LIGHT)
    }

    pub(super) fn check_wavelength(&self, what: &str, wavelength: f64) -> Result<()> {
        check_positive(SUBJECT, what, wavelength)?;
        self.gases().try_for_each(|(gas, _)| gas.check_wavelength(what, wavelength))
    }

    /// The wavelengths between which all fits hold.
    pub(super) fn wavelengths(&self) -> [f64; 2] {
        let ranges = self.gases().map(|(gas, _)| gas.wavelengths);
        ranges.fold([0.0, f64::INFINITY], |[a, b], [short, long]| [a.max(short), b.min(long)])
    }

    pub(super) fn tables<'a>(
        &self,
        call: &'a Call<'a>,
        length: f64,
        options: &FitOptions,
    ) -> Result<Tables<'a>> {
        let plain = Tables::new(call, length, options);
        self.parts.iter().try_fold(plain, |tables, part| tables.with_along(&part.pressure))
    }

    /// Those within the grid's band, or else within the fits.
    pub(super) fn bins<'a>(&self, grid: &'a Grid, absorber: (&Absorber, f64)) -> Result<Bins<'a>> {
        self.check_wavelength("the grid's wavelength", grid.wavelength())?;
        grid.band()
            .into_iter()
            .flatten()
            .try_for_each(|end| self.check_wavelength("the band's end", end))?;
        let [short, long] = self.wavelengths();
        let all = grid.open_bins(true).into_iter().zip(grid.bin_frequencies());
        let open =
            all.map(|(is_open, omega)| is_open && (short..=long).contains(&(TAU * LIGHT / omega)));
        Bins::new(grid, open.collect(), self.third_harmonic, absorber)
    }
}

/// The middle of each range.
pub(super) fn middles(ranges: &[[f64; 2]]) -> Vec<f64> {
    ranges.iter().map(|[low, high]| (low + high) / 2.0).collect()
}
