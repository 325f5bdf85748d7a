//! The gases in a medium, and their responses as a problem holds them.

use std::f64::consts::TAU;

use tercet_algorithms::propagation::{FitOptions, Profile};
use tercet_core::{Call, Complex64, Result};

use super::bins::Bins;
use super::{Along, Gas, Ionisation, Raman, Tables};
use crate::optics::{
    Absorber, FIELD_UNIT, Grid, HARTREE, LIGHT, PERMITTIVITY, Problem, Species, Transverse,
    check_positive, invalid,
};

const SUBJECT: &str = "Gas";

/// The pressure and the temperature at which the density counts as 1, and the atoms in a m³ there.
const STANDARD: [f64; 2] = [1e5, 273.15];
const ATOMS: f64 = STANDARD[0] / (1.380_649e-23 * STANDARD[1]);

/// A table of this many rates errs by about 10⁻⁵ between them.
const RATES: usize = 8192;

const MAX_GASES: usize = 16;

/// What fills a medium: a gas or a mixture, at a pressure in Pa that may vary along z. The default is a vacuum.
#[derive(Clone, Debug)]
pub struct Filling {
    /// Each with its share of the atoms.
    gases: Vec<(Gas, f64)>,
    pressure: Along,
    temperature: f64,
    third_harmonic: bool,
}

impl Default for Filling {
    fn default() -> Self {
        Self::mixture(&[], 0.0)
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
            gases: gases.to_vec(),
            pressure: pressure.into(),
            temperature: 293.15,
            third_harmonic: false,
        }
    }

    /// A solid, whose dispersion is given elsewhere.
    pub(super) fn solid(chi3: f64, raman: Option<Raman>) -> Result<Self> {
        let matter =
            Gas { raman, ..Gas::new("solid", "", &[], [f64::MIN_POSITIVE, f64::MAX], chi3)? };
        Ok(Self::new(matter, STANDARD[0]).temperature(STANDARD[1]))
    }

    /// In K: by default 293.15.
    #[must_use]
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature, ..self }
    }

    /// Whether an envelope makes its third harmonic. A field with its carrier always does.
    #[must_use]
    pub fn third_harmonic(self, third_harmonic: bool) -> Self {
        Self { third_harmonic, ..self }
    }

    /// The index n, and n₂ in m²/W, at a wavelength and the entrance's pressure.
    pub fn indices(&self, wavelength: f64) -> Result<[f64; 2]> {
        self.check().and_then(|()| self.check_wavelength("the wavelength", wavelength))?;
        let density = self.density(0.0, 1.0)?;
        let square = 1.0 + density * self.susceptibility(TAU * LIGHT / wavelength);
        Ok([square.sqrt(), density * self.n2() / square])
    }

    pub(super) fn check(&self) -> Result<()> {
        check_positive(SUBJECT, "the temperature", self.temperature)?;
        self.pressure
            .numbers()
            .iter()
            .try_for_each(|&pressure| self.density_at(pressure).map(drop))?;
        let mut weights = self.gases.iter().map(|own| own.1);
        let total = weights.clone().sum::<f64>();
        if self.gases.len() > MAX_GASES {
            Err(invalid(SUBJECT, format!("a mixture has at most {MAX_GASES} gases")))
        } else if self.is_vacuum()
            || (total > 0.0 && total.is_finite() && weights.all(|own| own >= 0.0))
        {
            Ok(())
        } else {
            Err(invalid(
                SUBJECT,
                "the shares of a mixture must be finite, not negative, and not all 0",
            ))
        }
    }

    pub(super) fn is_vacuum(&self) -> bool {
        self.gases.is_empty()
    }

    pub(super) fn varies(&self) -> bool {
        self.pressure.varies()
    }

    fn shares(&self) -> impl Iterator<Item = (&Gas, f64)> {
        let total = self.gases.iter().map(|own| own.1).sum::<f64>();
        self.gases.iter().filter(|own| own.1 > 0.0).map(move |(gas, weight)| (gas, weight / total))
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

    pub(super) fn density(&self, z: f64, length: f64) -> Result<f64> {
        self.density_at(self.pressure.at(z, length)?)
    }

    /// The least and the greatest density.
    pub(super) fn densities(&self, tables: &Tables<'_>) -> Result<[f64; 2]> {
        extremes(tables, self.varies(), |z| self.density(z, tables.length))
    }

    /// `ωχ` at the density 1, or one of its first two derivatives.
    pub(super) fn dispersion(&self, order: usize, omega: f64) -> f64 {
        self.shares().map(|(gas, share)| share * gas.dispersion(order, omega)).sum()
    }

    /// χ at the density 1.
    pub(super) fn susceptibility(&self, omega: f64) -> f64 {
        self.dispersion(0, omega) / omega
    }

    /// `n₂n²` at the density 1, in m²/W.
    pub(super) fn n2(&self) -> f64 {
        3.0 * self.chi3() / (4.0 * PERMITTIVITY * LIGHT)
    }

    fn chi3(&self) -> f64 {
        self.shares().map(|(gas, share)| share * gas.chi3).sum()
    }

    pub(super) fn check_wavelength(&self, what: &str, wavelength: f64) -> Result<()> {
        check_positive(SUBJECT, what, wavelength)?;
        self.shares().try_for_each(|(gas, _)| gas.check_wavelength(what, wavelength))
    }

    /// The wavelengths between which all fits hold.
    pub(super) fn wavelengths(&self) -> [f64; 2] {
        let ranges = self.shares().map(|(gas, _)| gas.wavelengths);
        ranges.fold([0.0, f64::INFINITY], |[a, b], [short, long]| [a.max(short), b.min(long)])
    }

    pub(super) fn tables<'a>(
        &self,
        call: &'a Call<'a>,
        length: f64,
        options: &FitOptions,
    ) -> Tables<'a> {
        Tables { call, length, options: options.and_kinks(&self.pressure.kinks(length)) }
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

    /// One for each gas that has electrons or may get them.
    fn plasma(&self, call: &Call<'_>, grid: &Grid, components: usize) -> Result<Vec<Species>> {
        let is_mean = !grid.is_carrier_resolved() && components == 1;
        let charged = self
            .shares()
            .filter(|(gas, _)| gas.ionisation != Ionisation::None || gas.ionised > 0.0);
        let species = charged.map(|(gas, share)| {
            call.poll()?;
            let energy = gas.energy.unwrap_or(HARTREE);
            let (fields @ [low, high], logarithm) = (
                gas.ionisation.span(energy),
                gas.ionisation.logarithm(energy, grid.omega0(), is_mean),
            );
            let count = if gas.ionisation == Ionisation::Adk && !is_mean { 0 } else { RATES };
            let field =
                |at: usize| (low * (high / low).powf(at as f64 / (RATES - 1) as f64)).min(high);
            let rates = (0..count).map(|at| logarithm(field(at))).collect();
            Ok(Species { atoms: share * ATOMS, energy, ionised: gas.ionised, fields, rates })
        });
        species.collect()
    }

    /// The weight of the instantaneous response, the padded length, and the sums of the gases' Raman filters.
    fn cubic(
        &self,
        call: &Call<'_>,
        grid: &Grid,
        components: usize,
        warnings: &mut Vec<String>,
    ) -> Result<(f64, usize, Vec<Vec<Complex64>>)> {
        let (unit, mut filters) = (self.chi3_unit(), Vec::<Vec<Complex64>>::new());
        let delayed = self.shares().filter_map(|(gas, share)| {
            Some((gas.raman.as_ref().filter(|own| own.fraction() > 0.0)?, share * gas.chi3 / unit))
        });
        let delayed: Vec<_> = delayed.collect();
        let padded = delayed.iter().map(|own| own.0.padded(grid)).max().unwrap_or(0);
        for (raman, weight) in &delayed {
            let own = raman.filters(call, (grid, padded), components, warnings)?;
            filters.resize(filters.len().max(own.len()), vec![Complex64::ZERO; padded / 2 + 1]);
            let terms = filters.iter_mut().flatten().zip(own.iter().flatten());
            terms.for_each(|(sum, term)| *sum += weight * term);
        }
        let slow = delayed.iter().map(|(raman, weight)| raman.fraction() * weight).sum::<f64>();
        Ok((self.chi3() / unit - slow, padded, filters))
    }

    /// What the weights of the cubic terms are shares of.
    fn chi3_unit(&self) -> f64 {
        self.shares().map(|(gas, share)| share * gas.chi3.abs()).sum::<f64>().max(f64::MIN_POSITIVE)
    }

    /// Adds its responses to a geometry, whose field has some components at each node.
    pub(super) fn problem(
        &self,
        (tables, bins, absorber): (&Tables<'_>, &Bins<'_>, &Absorber),
        (linear, components): (Profile, usize),
        transverse: Transverse,
        mut description: Vec<(&str, Vec<f64>)>,
    ) -> Result<Problem> {
        let (grid, mut warnings) = (bins.grid, Vec::new());
        let (kerr, padded, filters) = self.cubic(tables.call, grid, components, &mut warnings)?;
        let factor =
            0.75 * self.chi3_unit() * FIELD_UNIT.powi(2) / (2.0 * LIGHT * grid.points() as f64);
        let prefactor: Vec<_> = bins.row(|at| Complex64::I * factor * bins.omega[at]).collect();
        let is_added = self.third_harmonic && !grid.is_carrier_resolved();
        let fits = self.shares().filter(|own| !own.0.fit.is_empty());
        let fits: Vec<_> = fits.map(|(gas, _)| format!("{}: {}", gas.name, gas.fit)).collect();
        if !fits.is_empty() {
            description.extend([
                ("pressure", self.pressure.numbers().to_vec()),
                ("temperature", vec![self.temperature]),
                ("shares", self.shares().map(|own| own.1).collect()),
            ]);
        }
        description.push(("chi3", self.shares().map(|own| own.0.chi3).collect()));
        let named = description.into_iter().filter(|own| !own.1.is_empty());
        Ok(Problem {
            grid: grid.clone(),
            polarisations: components,
            linear,
            prefactor: Profile::constant(&prefactor)?,
            open: bins.mask(),
            cubic: [kerr, if is_added { kerr / 3.0 } else { 0.0 }],
            padded,
            filters,
            absorption: absorber.in_time(grid, tables.length),
            length: tables.length,
            transverse: Some(Transverse {
                plasma: self.plasma(tables.call, grid, components)?,
                trusted: self.shares().fold(0.0, |most, own| own.0.trusted.max(most)),
                fits,
                ..transverse
            }),
            description: named.map(|(name, own)| (name.into(), own)).collect(),
            warnings,
        })
    }
}

/// About the least and the greatest value of a function of z.
pub(super) fn extremes(
    tables: &Tables<'_>,
    varies: bool,
    function: impl Fn(f64) -> Result<f64>,
) -> Result<[f64; 2]> {
    let seen = std::cell::Cell::new([f64::INFINITY, 0.0]);
    tables.of_reals(varies, |z| {
        let (value, [low, high]) = (function(z)?, seen.get());
        seen.set([value.min(low), value.max(high)]);
        Ok([value])
    })?;
    Ok(seen.get())
}
