//! A hollow capillary that is filled with gas.

use std::f64::consts::TAU;

use tercet_core::{Call, Complex64, Result};

use super::bins::Bins;
use super::filling::middles;
use super::{Along, Coupling, Filling, Tables, Wall, axes, check_polarisations, several};
use crate::hollow::{Family, MAX_ORDERS};
use crate::mode_set::{LEAST_INDEX, ModeSet};
use crate::propagation::{FitOptions, Profile};
use crate::{Absorber, Bore, Grid, HollowMode, LIGHT, Medium, Problem, check_positive, invalid};

const SUBJECT: &str = "Capillary";

/// Wider than any capillary, and narrower than one whose radius is given in µm.
const MAX_RADIUS: f64 = 0.5;

/// The formula for a mode's index needs a core of many wavelengths, and the first mode must have these in its radius.
const LEAST_WAVELENGTHS: f64 = 2.0;

/// The wall's part of β is differentiated over this share of the frequency.
const SPACING: f64 = 1e-3;

/// The nodes must give the Kerr term of the highest mode to this share.
const OVERLAP_ERROR: f64 = 1e-3;

const MAX_NODES: [usize; 2] = [2048, 256];

/// A hollow dielectric tube, whose mode of the Bessel zero `u` has the index `1 + χ/2 − x²/2 + i·v·x³/u`, with `x = uc/aω`.
///
/// By default a field goes into HE11, and the run takes as many of HE11, HE12 and so on as it needs.
#[derive(Clone, Debug)]
pub struct Capillary {
    radius: Along,
    length: f64,
    filling: Filling,
    modes: Modes,
    polarisations: usize,
    nodes: Option<[usize; 2]>,
    wall: Wall,
    is_coherent: bool,
    coupling: Option<Coupling>,
    is_adiabatic: bool,
    tables: FitOptions,
}

#[derive(Clone, Debug, PartialEq)]
enum Modes {
    AsNeeded,
    Count(usize),
    Named(Vec<HollowMode>),
}

impl Capillary {
    /// With the core's radius and the length in m.
    pub fn new(radius: impl Into<Along>, length: f64, filling: Filling) -> Self {
        Self {
            radius: radius.into(),
            length,
            filling,
            modes: Modes::AsNeeded,
            polarisations: 1,
            nodes: None,
            wall: Wall::default(),
            is_coherent: false,
            coupling: None,
            is_adiabatic: false,
            tables: FitOptions::default(),
        }
    }

    /// HE11, HE12 and so on, up to 256. With more than one, a field has an axis for them. One alone is averaged:
    /// the responses see its power over its effective area.
    #[must_use]
    pub fn modes(self, count: usize) -> Self {
        Self { modes: Modes::Count(count), ..self }
    }

    /// These modes, for which a field has an axis even if there is one.
    #[must_use]
    pub fn named_modes(self, modes: &[HollowMode]) -> Self {
        Self { modes: Modes::Named(modes.to_vec()), ..self }
    }

    /// With 2, each mode comes in both orientations, on a further axis.
    #[must_use]
    pub fn polarisations(self, polarisations: usize) -> Self {
        Self { polarisations, ..self }
    }

    /// The rings and the angles at which the responses are formed. By default they make the Kerr term exact.
    #[must_use]
    pub fn nodes(self, rings: usize, angles: usize) -> Self {
        Self { nodes: Some([rings, angles]), ..self }
    }

    /// The wall, which sets the loss: by default fused silica.
    #[must_use]
    pub fn wall(self, wall: Wall) -> Self {
        Self { wall, ..self }
    }

    /// A wall with one real index. With `None` there is no loss.
    #[must_use]
    pub fn wall_index(self, wall_index: Option<f64>) -> Self {
        self.wall(wall_index.into())
    }

    /// Whether the wall absorbs the sum of the modes' fields, which couples them, and not each on its own.
    #[must_use]
    pub fn coherent_wall(self, is_coherent: bool) -> Self {
        Self { is_coherent, ..self }
    }

    /// A coupling over all modes and their orientations, such as an uneven wall causes. Where the run
    /// chooses the modes, it is over the polarisations, and acts in each mode.
    #[must_use]
    pub fn coupling(self, coupling: Coupling) -> Self {
        Self { coupling: Some(coupling), ..self }
    }

    /// Whether to leave out the coupling that a changing radius causes.
    #[must_use]
    pub fn adiabatic(self, is_adiabatic: bool) -> Self {
        Self { is_adiabatic, ..self }
    }

    /// The tolerance and the kinks with which functions of z are tabulated.
    #[must_use]
    pub fn tables(self, tables: FitOptions) -> Self {
        Self { tables, ..self }
    }

    /// The first mode's β, β₁ and β₂, at a wavelength and a position.
    pub fn betas(&self, wavelength: f64, z: f64) -> Result<[f64; 3]> {
        let (mode, omega, radius, densities) = self.first_mode(wavelength, z)?;
        let core = (mode.zero() / radius).powi(2) * LIGHT / (2.0 * omega);
        let gas = |order| self.filling.dispersion(&densities, order, omega) / (2.0 * LIGHT);
        let near = [0.0, -SPACING, SPACING].map(|share| omega * (1.0 + share));
        let rates = self.wall_rates(&mode, &near, radius)?;
        let ([wall, below, above], step) = ([0, 1, 2].map(|at| rates[at].im), SPACING * omega);
        Ok([
            omega / LIGHT + gas(0) - core + wall,
            1.0 / LIGHT + gas(1) + core / omega + (above - below) / (2.0 * step),
            gas(2) - 2.0 * core / (omega * omega) + (above - 2.0 * wall + below) / (step * step),
        ])
    }

    /// Its loss of power, in 1/m.
    pub fn loss(&self, wavelength: f64, z: f64) -> Result<f64> {
        let (mode, omega, radius, _) = self.first_mode(wavelength, z)?;
        Ok(0.0 - 2.0 * self.wall_rates(&mode, &[omega], radius)?[0].re)
    }

    /// What the wall adds to a mode's `iβ − α/2` at some frequencies.
    fn wall_rates(&self, mode: &HollowMode, omega: &[f64], radius: f64) -> Result<Vec<Complex64>> {
        let factors = self.wall.leakage(SUBJECT, omega, f64::INFINITY)?.into_iter().zip(omega);
        let scale = -(mode.zero() * LIGHT).powi(2) / radius.powi(3);
        Ok(factors.map(|(own, omega)| mode.leakage(own) * scale / (omega * omega)).collect())
    }

    /// Its effective area, in m².
    pub fn effective_area(&self, z: f64) -> Result<f64> {
        let mode = self.rows()?[0];
        Ok(self.radius_at(z)?.powi(2) / mode.overlap(mode.rings()))
    }

    /// Its γ, in 1/(W·m).
    pub fn gamma(&self, wavelength: f64, z: f64) -> Result<f64> {
        let (_, omega, _, densities) = self.first_mode(wavelength, z)?;
        let index = self.betas(wavelength, z)?[0] * LIGHT / omega;
        Ok(omega / LIGHT * self.filling.n2(&densities)
            / (index * index * self.effective_area(z)?))
    }

    /// The wavelength, in m, above which its dispersion is anomalous.
    pub fn zero_dispersion_wavelength(&self, z: f64) -> Result<f64> {
        let [short, long] = self.filling.wavelengths();
        let is_normal = |wavelength| Ok(self.betas(wavelength, z)?[2] > 0.0);
        if self.filling.is_vacuum() || !is_normal(short)? || is_normal(long)? {
            let problem = "the dispersion does not turn from normal to anomalous within the wavelengths of the gas's fit";
            return Err(invalid(SUBJECT, problem));
        }
        (1..60).map(|k| (long - short) * 0.5_f64.powi(k)).try_fold(short, |low, step| {
            is_normal(low + step).map(|is_below| if is_below { low + step } else { low })
        })
    }

    /// With the angular frequency, the radius and the densities.
    fn first_mode(&self, wavelength: f64, z: f64) -> Result<(HollowMode, f64, f64, Vec<f64>)> {
        self.filling.check_wavelength("the wavelength", wavelength)?;
        let (radius, densities) = (self.radius_at(z)?, self.filling.densities(z, self.length)?);
        Ok((self.rows()?[0], TAU * LIGHT / wavelength, radius, densities))
    }

    fn radius_at(&self, z: f64) -> Result<f64> {
        if !(0.0..=self.length).contains(&z) {
            return Err(invalid(
                SUBJECT,
                format!("z must be from 0 to {} m, not {z}", self.length),
            ));
        }
        check_radius(self.radius.at(z, self.length)?)
    }

    /// The mode of each row of the field, once the numbers are checked.
    fn rows(&self) -> Result<Vec<HollowMode>> {
        check_positive(SUBJECT, "the length", self.length)?;
        self.radius.numbers().iter().try_for_each(|&radius| check_radius(radius).map(drop))?;
        check_polarisations(SUBJECT, self.polarisations)?;
        self.wall.check(SUBJECT)?;
        self.filling.check_gas(SUBJECT)?;
        let count = match &self.modes {
            Modes::AsNeeded => 1,
            Modes::Count(count) => *count,
            Modes::Named(modes) => modes.len(),
        };
        if !(1..=MAX_ORDERS[1]).contains(&count) {
            return Err(invalid(
                SUBJECT,
                format!("the modes must be from 1 to {}, not {count}", MAX_ORDERS[1]),
            ));
        }
        let mut rows = Vec::new();
        for at in 0..count {
            let mode = if let Modes::Named(modes) = &self.modes {
                modes[at]
            } else {
                HollowMode::linear(at + 1)
            };
            match (self.polarisations, mode.family) {
                _ if rows.contains(&mode) => {
                    return Err(invalid(SUBJECT, format!("{mode} is named twice")));
                }
                (1, _) => rows.push(mode),
                (_, Family::Hybrid(n, false)) => {
                    rows.extend([mode, HollowMode { family: Family::Hybrid(n, true), ..mode }])
                }
                _ => {
                    let advice = "Name each mode, such as HE11 and HE11y, with one polarisation";
                    return Err(invalid(
                        SUBJECT,
                        format!("{mode} has no second orientation. {advice}"),
                    ));
                }
            }
        }
        Ok(rows)
    }

    /// The rings and the angles of a multimode guide.
    fn rule(&self, rows: &[HollowMode]) -> Result<[usize; 2]> {
        let order = rows.iter().map(HollowMode::order).max().unwrap_or(0);
        let (enough, highest) = rows
            .iter()
            .map(|own| (own.rings(), own))
            .max_by_key(|own| own.0)
            .unwrap_or((0, &rows[0]));
        let Some(nodes @ [rings, angles]) = self.nodes else {
            return Ok(ModeSet::exact_rule(rows));
        };
        let errs =
            |rings| (highest.overlap(rings) / highest.overlap(enough) - 1.0).abs() > OVERLAP_ERROR;
        let least = (1..enough).rfind(|&rings| errs(rings)).unwrap_or(0) + 1;
        let problem = if rings > MAX_NODES[0] || angles > MAX_NODES[1] {
            format!(
                "the rings and the angles of the nodes may be at most {MAX_NODES:?}, not {nodes:?}"
            )
        } else if rings < least {
            format!(
                "{rings} rings are too few nodes for the mode {highest}, which needs {least} or more"
            )
        } else if angles <= 4 * order {
            format!(
                "{angles} angles are too few nodes for these modes, which need {} or more",
                4 * order + 1
            )
        } else {
            return Ok(nodes);
        };
        Err(invalid(SUBJECT, problem))
    }

    fn is_averaged(&self) -> bool {
        matches!(self.modes, Modes::AsNeeded | Modes::Count(1))
    }

    /// The rows of [`Bore::spectra`], in the frame of the mode with the Bessel zero `first`.
    fn spectra(
        &self,
        bins: &Bins<'_>,
        first: f64,
        radii: [f64; 2],
        densities: &[f64],
    ) -> Result<Vec<Complex64>> {
        let ([narrowest, radius], omega) = (radii, &bins.omega);
        let mut rows: Vec<_> = bins.row(|at| (-bins.absorption[at]).into()).collect();
        for part in &self.filling.parts {
            let gas = |omega| part.dispersion(0, omega) / (2.0 * LIGHT);
            let frame = bins.motion(gas);
            rows.extend(bins.row(|at| Complex64::I * (gas(omega[at]) - bins.frame(frame, at))));
        }
        let core = |omega: f64| -LIGHT / (2.0 * omega * radius * radius);
        let frame = bins.motion(|omega| first * first * core(omega));
        rows.extend(bins.row(|at| -Complex64::I * bins.frame(frame, at)));
        rows.extend(bins.row(|at| Complex64::I * core(omega[at])));
        let wall =
            self.wall.leakage(SUBJECT, &[&[bins.grid.omega0()], &omega[..]].concat(), narrowest)?;
        for side in 0..2 {
            rows.extend(
                bins.row(|at| -wall[at + 1][side] * (LIGHT / omega[at]).powi(2) / radius.powi(3)),
            );
        }
        rows.extend(
            bins.row(|at| (1.0 + self.filling.susceptibility(densities, omega[at]) / 2.0).into()),
        );
        Ok(rows)
    }

    fn varies(&self) -> bool {
        self.radius.varies() || self.filling.varies()
    }

    /// The slope of the logarithm of the radius, if that may couple any modes.
    fn taper(&self, tables: &Tables<'_>, rows: &[HollowMode]) -> Result<Option<Profile>> {
        let has_kin =
            |mode: &HollowMode| rows.iter().any(|own| own.family == mode.family && own != mode);
        let may_couple = self.modes == Modes::AsNeeded || rows.iter().any(has_kin);
        if self.is_adiabatic || !self.radius.varies() || !may_couple {
            return Ok(None);
        }
        let logarithm = tables.of_reals(true, |z| Ok([self.radius_at(z)?.ln()]))?;
        let jumps =
            |&&z: &&f64| (logarithm.at(z)[0] - logarithm.at(z.next_down())[0]).norm() > 1e-6;
        let inner = &logarithm.pieces().ends[1..];
        if let Some(z) = inner.iter().find(jumps) {
            let advice = "Give the step a length, or make the capillary adiabatic";
            return Err(invalid(
                SUBJECT,
                format!("the radius jumps at z = {z} m, so it is no taper. {advice}"),
            ));
        }
        logarithm.derivative().map(Some)
    }

    /// The factors to the nodes and back, the density, and the index, for the mode of the Bessel zero `first`.
    fn scalars(
        &self,
        (tables, grid): (&Tables<'_>, &Grid),
        first: f64,
        radius: f64,
        densities: &[f64],
    ) -> Result<Profile> {
        let index = |radius: f64, densities: &[f64]| {
            let core = (first * LIGHT / (radius * grid.omega0())).powi(2);
            (1.0 + (self.filling.susceptibility(densities, grid.omega0()) - core) / 2.0)
                .max(LEAST_INDEX)
        };
        tables.of_reals(self.varies(), |z| {
            let (width, local) = (self.radius_at(z)?, self.filling.densities(z, self.length)?);
            let here = index(width, &local);
            let (impedance, widening) = ((index(radius, densities) / here).sqrt(), width / radius);
            Ok([impedance / widening, impedance * widening, Filling::scale(&local), here])
        })
    }
}

fn check_radius(radius: f64) -> Result<f64> {
    check_positive(SUBJECT, "the radius", radius)?;
    if radius > MAX_RADIUS {
        return Err(invalid(SUBJECT, format!("the radius is in metres, so {radius} is too wide")));
    }
    Ok(radius)
}

impl Medium for Capillary {
    fn shape(&self) -> Result<Vec<usize>> {
        let (rows, is_averaged) = (self.rows()?, self.is_averaged());
        if is_averaged && self.nodes.is_some() {
            return Err(invalid(
                SUBJECT,
                "nodes need a count of modes above 1, or names such as [\"HE11\"]: one averaged mode has no nodes",
            ));
        }
        self.rule(&rows)?;
        Ok(axes([
            (!is_averaged).then_some(rows.len() / self.polarisations),
            several(self.polarisations),
        ]))
    }

    fn has_modes(&self) -> bool {
        true
    }

    fn translate(&self, call: &Call<'_>, grid: &Grid, absorber: &Absorber) -> Result<Problem> {
        let (rows, filling, length) = (self.rows()?, &self.filling, self.length);
        let bins = filling.bins(grid, (absorber, length))?;
        let tables = filling.tables(call, length, &self.tables)?.with_along(&self.radius)?;
        let tables =
            self.coupling.iter().try_fold(tables, |all, own| own.scout(all, &bins, rows.len()))?;
        let [narrowest, widest] = tables.extremes(self.radius.varies(), |z| self.radius_at(z))?;
        if narrowest < LEAST_WAVELENGTHS * grid.wavelength() {
            let problem = format!(
                "a radius of {narrowest:.3e} m is too narrow to guide the wavelength {:.3e} m",
                grid.wavelength()
            );
            return Err(invalid(SUBJECT, problem));
        }
        let (radius, first) = ((narrowest + widest) / 2.0, rows[0].zero());
        let densities = middles(&filling.ranges(&tables)?);
        let factors = tables.of_reals(self.varies(), |z| {
            let narrowing = radius / self.radius_at(z)?;
            Ok([
                &[1.0],
                &filling.densities(z, length)?[..],
                &[narrowing.powi(2), narrowing.powi(3)],
            ]
            .concat())
        })?;
        let coupling =
            self.coupling.iter().map(|own| own.term((SUBJECT, &tables), &bins, rows.len()));
        let mut coupling = coupling.collect::<Result<Vec<_>>>()?;
        let is_growing = self.modes == Modes::AsNeeded;
        let bore = Bore {
            factors,
            spectra: self.spectra(&bins, first, [narrowest, radius], &densities)?,
            taper: self.taper(&tables, &rows)?,
            coupling: coupling.pop_if(|_| is_growing),
            radius,
            polarisations: self.polarisations,
            is_coherent: self.is_coherent,
        };
        let rule = (!self.is_averaged()).then(|| self.rule(&rows)).transpose()?;
        let set = ModeSet { rows, rule, shape: self.shape()? };
        let (linear, mut transverse) = bore.with_modes(grid, &set)?;
        transverse.coupling.extend(coupling);
        transverse.scalars = self.scalars((&tables, grid), first, radius, &densities)?;
        transverse.bore = is_growing.then_some(bore);
        let description =
            vec![("radius", self.radius.numbers().to_vec()), ("wall_index", self.wall.numbers())];
        let components = set.components();
        filling.problem((&tables, &bins, absorber), (linear, components), transverse, description)
    }
}
