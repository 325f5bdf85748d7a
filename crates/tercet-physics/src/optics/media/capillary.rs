//! A hollow capillary that is filled with gas.

use std::f64::consts::TAU;

use tercet_algorithms::propagation::{FitOptions, Profile};
use tercet_core::{Call, Complex64, Result};

use super::bins::Bins;
use super::filling::extremes;
use super::hollow::{Family, MAX_ORDERS, SILICA, check_wall, disc};
use super::{Along, Coupling, Filling, HollowMode, Tables, axes, check_polarisations, several};
use crate::optics::{Absorber, Grid, LIGHT, Medium, Problem, Transverse, check_positive, invalid};

const SUBJECT: &str = "Capillary";

/// Wider than any capillary, and narrower than one whose radius is given in µm.
const MAX_RADIUS: f64 = 0.5;

/// The formula for a mode's index needs a core of many wavelengths, and the first mode must have these in its radius.
const LEAST_WAVELENGTHS: f64 = 2.0;

/// A mode whose index has fallen to this is lost at once, and takes no part in the responses.
const LEAST_INDEX: f64 = 0.5;

/// The nodes must give the Kerr term of the highest mode to this share.
const OVERLAP_ERROR: f64 = 1e-3;

const MAX_NODES: [usize; 2] = [2048, 256];

/// A hollow dielectric tube, whose mode of the Bessel zero `u` has the index `1 + χ/2 − x²/2 + i·v·x³/u`, with `x = uc/aω`.
///
/// By default it is mode-averaged: HE11 alone, with the responses to its power over its effective area.
#[derive(Clone, Debug)]
pub struct Capillary {
    radius: Along,
    length: f64,
    filling: Filling,
    modes: Modes,
    polarisations: usize,
    nodes: Option<[usize; 2]>,
    wall_index: Option<f64>,
    coupling: Option<Coupling>,
    is_adiabatic: bool,
    tables: FitOptions,
}

#[derive(Clone, Debug, PartialEq)]
enum Modes {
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
            modes: Modes::Count(1),
            polarisations: 1,
            nodes: None,
            wall_index: Some(SILICA),
            coupling: None,
            is_adiabatic: false,
            tables: FitOptions::default(),
        }
    }

    /// HE11, HE12 and so on, up to 256. With more than one, a field has an axis for them.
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

    /// The wall's index, which sets the loss: by default fused silica's 1.4533. With `None` there is no loss.
    #[must_use]
    pub fn wall_index(self, wall_index: Option<f64>) -> Self {
        Self { wall_index, ..self }
    }

    /// A coupling over all modes and their orientations, such as an uneven wall causes.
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
        let (mode, omega, [radius, density]) = self.first_mode(wavelength, z)?;
        let core = (mode.zero() / radius).powi(2) * LIGHT / (2.0 * omega);
        let gas = |order| density * self.filling.dispersion(order, omega) / (2.0 * LIGHT);
        Ok([
            omega / LIGHT + gas(0) - core,
            1.0 / LIGHT + gas(1) + core / omega,
            gas(2) - 2.0 * core / (omega * omega),
        ])
    }

    /// Its loss of power, in 1/m.
    pub fn loss(&self, wavelength: f64, z: f64) -> Result<f64> {
        let (mode, omega, [radius, _]) = self.first_mode(wavelength, z)?;
        Ok(2.0 * mode.leakage(self.wall_index) * (mode.zero() * LIGHT / omega).powi(2)
            / radius.powi(3))
    }

    /// Its effective area, in m².
    pub fn effective_area(&self, z: f64) -> Result<f64> {
        let mode = self.rows()?[0];
        Ok(self.radius_at(z)?.powi(2) / mode.overlap(mode.rings()))
    }

    /// Its γ, in 1/(W·m).
    pub fn gamma(&self, wavelength: f64, z: f64) -> Result<f64> {
        let (_, omega, [_, density]) = self.first_mode(wavelength, z)?;
        let index = self.betas(wavelength, z)?[0] * LIGHT / omega;
        Ok(omega / LIGHT * density * self.filling.n2()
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

    fn first_mode(&self, wavelength: f64, z: f64) -> Result<(HollowMode, f64, [f64; 2])> {
        self.filling.check_wavelength("the wavelength", wavelength)?;
        let local = [self.radius_at(z)?, self.filling.density(z, self.length)?];
        Ok((self.rows()?[0], TAU * LIGHT / wavelength, local))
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
        check_wall(SUBJECT, self.wall_index)?;
        self.filling.check()?;
        let count = match &self.modes {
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
            return Ok([enough, (8 * order).max(1)]);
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

    /// The modes at the nodes and on the axis, for one radius, and the components that they have there.
    fn geometry(&self, rows: &[HollowMode], radius: f64) -> Result<(Transverse, usize)> {
        let components =
            2 - usize::from(rows.iter().all(|own| own.family == Family::Hybrid(1, false)));
        let fields: Vec<_> = rows.iter().map(HollowMode::field).collect();
        let at = |r: f64, angle: f64| -> Vec<f64> {
            let values: Vec<_> = fields.iter().map(|field| field(r, angle)).collect();
            (0..components)
                .flat_map(|part| values.iter().map(move |own| own[part] / radius))
                .collect()
        };
        let (mut values, mut areas) = (Vec::new(), Vec::new());
        if self.modes == Modes::Count(1) {
            let area = radius * radius / rows[0].overlap(rows[0].rings());
            let unit = at(0.0, 0.0);
            values.extend(unit.iter().map(|own| own / unit[0] / area.sqrt()));
            areas.resize(components, area);
        } else {
            for [r, angle, area] in disc(self.rule(rows)?) {
                values.extend(at(r, angle));
                areas.extend(vec![area * radius * radius; components]);
            }
        }
        let mut geometry = Transverse::of_modes(self.shape()?, &values, &areas, &at(0.0, 0.0))?;
        let is_highest = |mode: &HollowMode| {
            let family = || rows.iter().filter(|own| own.family == mode.family);
            family().count() >= 3 && family().all(|own| own.radial <= mode.radial)
        };
        if rows.iter().any(is_highest) {
            geometry.highest = rows.iter().map(|mode| is_highest(mode).into()).collect();
        }
        Ok((geometry, components))
    }

    /// `L` is a sum of four vectors, times 1, the density, `a⁻²` and `a⁻³`.
    fn linear(
        &self,
        tables: &Tables<'_>,
        bins: &Bins<'_>,
        rows: &[HollowMode],
        radius: f64,
    ) -> Result<Profile> {
        let factors = tables.of_reals(self.varies(), |z| {
            let narrowing = radius / self.radius_at(z)?;
            Ok([1.0, self.filling.density(z, self.length)?, narrowing.powi(2), narrowing.powi(3)])
        })?;
        let gas = |omega| self.filling.dispersion(0, omega) / (2.0 * LIGHT);
        let core = |u: f64| move |omega: f64| -(u / radius).powi(2) * LIGHT / (2.0 * omega);
        let (frames, zeros) = (
            [bins.motion(gas), bins.motion(core(rows[0].zero()))],
            rows.iter().map(HollowMode::zero),
        );
        let (mut basis, zeros): (Vec<_>, Vec<_>) = (Vec::new(), zeros.collect());
        for term in 0..factors.len() {
            for (mode, &u) in rows.iter().zip(&zeros) {
                let loss = mode.leakage(self.wall_index) * (u * LIGHT).powi(2) / radius.powi(3);
                basis.extend(bins.row(|at| match (term, bins.omega[at]) {
                    (0, _) => (-bins.absorption[at]).into(),
                    (1, omega) => Complex64::I * (gas(omega) - bins.frame(frames[0], at)),
                    (2, omega) => Complex64::I * (core(u)(omega) - bins.frame(frames[1], at)),
                    (_, omega) => (-loss / (omega * omega)).into(),
                }));
            }
        }
        factors.times_basis(basis)
    }

    fn varies(&self) -> bool {
        self.radius.varies() || self.filling.varies()
    }

    /// The coupling of the local modes of a taper, if there is any.
    fn taper(&self, tables: &Tables<'_>, rows: &[HollowMode]) -> Result<Option<Profile>> {
        if self.is_adiabatic || !self.radius.varies() {
            return Ok(None);
        }
        let all: Vec<_> = rows.iter().map(|mode| (mode, mode.zero())).collect();
        let pairs = all.iter().flat_map(|a| all.iter().map(move |b| a.0.taper(b.0, [a.1, b.1])));
        let matrix: Vec<_> = pairs.map(Complex64::from).collect();
        if matrix.iter().all(|entry| entry.re == 0.0) {
            return Ok(None);
        }
        let logarithm = tables.of_reals(true, |z| Ok([self.radius_at(z)?.ln()]))?;
        let jumps =
            |&&z: &&f64| (logarithm.at(z)[0] - logarithm.at(z.next_down())[0]).norm() > 1e-6;
        if let Some(z) = logarithm.pieces().kinks.iter().find(jumps) {
            let advice = "Give the step a length, or make the capillary adiabatic";
            return Err(invalid(
                SUBJECT,
                format!("the radius jumps at z = {z} m, so it is no taper. {advice}"),
            ));
        }
        logarithm.derivative()?.times_basis(matrix).map(Some)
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
        let (rows, is_averaged) = (self.rows()?, self.modes == Modes::Count(1));
        if is_averaged && self.nodes.is_some() {
            return Err(invalid(
                SUBJECT,
                "one averaged mode has no nodes. Name it, as [\"HE11\"], to resolve it",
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
        let tables =
            filling.tables(call, length, &self.tables.and_kinks(&self.radius.kinks(length)));
        let bins = filling.bins(grid, (absorber, length))?;
        let [narrowest, widest] = extremes(&tables, self.radius.varies(), |z| self.radius_at(z))?;
        if narrowest < LEAST_WAVELENGTHS * grid.wavelength() {
            let problem = format!(
                "a radius of {narrowest:.3e} m is too narrow to guide the wavelength {:.3e} m",
                grid.wavelength()
            );
            return Err(invalid(SUBJECT, problem));
        }
        let (radius, density) =
            ((narrowest + widest) / 2.0, filling.densities(&tables)?.iter().sum::<f64>() / 2.0);
        let index = |u: f64, omega: f64, [radius, density]: [f64; 2]| {
            1.0 + density * filling.susceptibility(omega) / 2.0
                - (u * LIGHT / (radius * omega)).powi(2) / 2.0
        };
        let ((mut transverse, components), first) = (self.geometry(&rows, radius)?, rows[0].zero());
        for u in rows.iter().map(HollowMode::zero) {
            let indices = bins
                .numbers()
                .map(|at| at.map_or(0.0, |at| index(u, bins.omega[at], [radius, density])));
            transverse
                .weights
                .extend(indices.map(|n| if n > LEAST_INDEX { n.sqrt().recip() } else { 0.0 }));
        }
        transverse.scalars = tables.of_reals(self.varies(), |z| {
            let local = [self.radius_at(z)?, filling.density(z, length)?];
            let [here, mean] = [local, [radius, density]]
                .map(|own| index(first, grid.omega0(), own).max(LEAST_INDEX));
            let (impedance, widening) = ((mean / here).sqrt(), local[0] / radius);
            Ok([impedance / widening, impedance * widening, local[1], here])
        })?;
        transverse.coupling.extend(self.taper(&tables, &rows)?);
        for coupling in self.coupling.iter() {
            transverse.coupling.push(coupling.term((SUBJECT, &tables), &bins, rows.len())?);
        }
        let description = vec![
            ("radius", self.radius.numbers().to_vec()),
            ("wall_index", self.wall_index.into_iter().collect()),
        ];
        let linear = self.linear(&tables, &bins, &rows, radius)?;
        filling.problem((&tables, &bins, absorber), (linear, components), transverse, description)
    }
}
