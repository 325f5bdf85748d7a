//! Beams that diffract: in free space, and along the gap between two walls.

use std::f64::consts::PI;

use tercet_algorithms::propagation::{FitOptions, Profile};
use tercet_core::{Call, Complex64, Result};

use super::bins::Bins;
use super::hollow::{SILICA, check_wall, leakage};
use super::{CrossSection, Filling, Tables, axes, check_polarisations, several};
use crate::optics::{Absorber, Grid, LIGHT, Medium, Problem, Transverse, check_positive, invalid};

/// A wave whose `k_z` is below this share of the vacuum's k, 78° off the axis, takes no part in the responses.
const LEAST_COSINE: f64 = 0.2;

/// The decay of an evanescent wave is capped at this, over the length.
const MAX_DECAY: f64 = 1e6;

/// `k_z` is a Chebyshev series in the density, long enough for this error of phase up to 45° off the axis.
const PHASE_ERROR: f64 = 1e-9;

const MAX_TERMS: usize = 12;

const MAX_MODES: usize = 256;

/// Plane waves in a gas.
struct Waves<'a> {
    filling: &'a Filling,
    tables: Tables<'a>,
    bins: Bins<'a>,
    /// For each row of the state: `k⊥²`, and its loss of amplitude times k².
    rows: Vec<[f64; 2]>,
}

impl Waves<'_> {
    /// `k_z − ω/c`, and `k_z²` over `(ω/c)²`.
    fn excess(omega: f64, chi: f64, square: f64) -> (f64, f64) {
        let (k, change) = (omega / LIGHT, chi - square * (LIGHT / omega).powi(2));
        (k * change.max(-1.0) / (1.0 + (1.0 + change).max(0.0).sqrt()), 1.0 + change)
    }

    /// `L`, in the frame of the first row, and the weights at the mean density.
    fn translate(&self) -> Result<(Profile, Vec<f64>, Profile)> {
        let (Self { filling, tables, bins, rows }, length) = (self, self.tables.length);
        let ([low, high], omega) = (filling.densities(tables)?, &bins.omega);
        let (mean, half) = ((low + high) / 2.0, (high - low) / 2.0);
        let chi: Vec<_> = omega.iter().map(|&omega| filling.susceptibility(omega)).collect();
        let ratio = half * chi.iter().fold(0.0, |most, own| own.abs().max(most));
        let phase = omega.iter().copied().fold(0.0, f64::max) / LIGHT * length;
        let terms = (1..MAX_TERMS)
            .find(|&k| phase * ratio.powi(k as i32) < PHASE_ERROR)
            .unwrap_or(MAX_TERMS);
        let (len, mut weights) = (rows.len() * bins.grid.bins(), Vec::new());
        let mut basis = tercet_core::host_zeros::<Complex64>(terms * len)?;
        for (&[square, loss], sums) in rows.iter().zip(basis.chunks_mut(bins.grid.bins())) {
            tables.call.poll()?;
            for (at, sum) in bins.numbers().zip(sums) {
                let cosine = at.map_or(0.0, |at| Self::excess(omega[at], mean * chi[at], square).1);
                weights.push(if cosine > LEAST_COSINE.powi(2) {
                    cosine.sqrt().sqrt().recip()
                } else {
                    0.0
                });
                let Some(at) = at else { continue };
                let (k, evanescence) = (omega[at] / LIGHT, (-cosine).max(0.0).sqrt());
                sum.re = -(k * evanescence).min(MAX_DECAY / length)
                    - loss / (k * k)
                    - bins.absorption[at];
            }
        }
        for node in 0..terms {
            let angle = PI * (node as f64 + 0.5) / terms as f64;
            let density = mean + half * angle.cos();
            let frame = bins.motion(|omega| {
                Self::excess(omega, density * filling.susceptibility(omega), rows[0][0]).0
            });
            for (row, &[square, _]) in rows.iter().enumerate() {
                tables.call.poll()?;
                let phase = |at: usize| {
                    Self::excess(omega[at], density * chi[at], square).0 - bins.frame(frame, at)
                };
                let phases: Vec<_> = bins.row(|at| Complex64::I * phase(at)).collect();
                for (term, sums) in basis.chunks_mut(len).enumerate() {
                    let weight = (term as f64 * angle).cos() * if term == 0 { 1.0 } else { 2.0 }
                        / terms as f64;
                    sums[row * phases.len()..]
                        .iter_mut()
                        .zip(&phases)
                        .for_each(|(sum, own)| *sum += weight * own);
                }
            }
        }
        let factors = tables.of_reals(terms > 1, |z| {
            let x = (filling.density(z, length)? - mean) / half;
            Ok(std::iter::successors(Some((1.0, x)), move |&(a, b)| Some((b, 2.0 * x * b - a)))
                .map(|own| own.0)
                .take(terms))
        })?;
        let scalars = tables.of_reals(filling.varies(), |z| {
            let density = filling.density(z, length)?;
            let [here, mean] = [density, mean]
                .map(|own| (1.0 + own * filling.susceptibility(bins.grid.omega0())).sqrt());
            Ok([(mean / here).sqrt(), (mean / here).sqrt(), density, here])
        })?;
        Ok((factors.times_basis(basis)?, weights, scalars))
    }

    fn problem(
        &self,
        absorber: &Absorber,
        geometry: Transverse,
        description: Vec<(&str, Vec<f64>)>,
    ) -> Result<Problem> {
        let ((linear, weights, scalars), components) = (self.translate()?, geometry.rows[2]);
        let transverse = Transverse { weights, scalars, ..geometry };
        self.filling.problem(
            (&self.tables, &self.bins, absorber),
            (linear, components),
            transverse,
            description,
        )
    }
}

/// A gas or a vacuum without walls, in which each plane wave has `k_z = √(k² − k⊥²)`.
///
/// A field has the axes of the cross-section, and is in √(W/m²).
#[derive(Clone, Debug)]
pub struct FreeSpace {
    length: f64,
    section: CrossSection,
    filling: Filling,
    polarisations: usize,
    tables: FitOptions,
}

impl FreeSpace {
    /// With the length in m.
    pub fn new(length: f64, section: CrossSection, filling: Filling) -> Self {
        Self { length, section, filling, polarisations: 1, tables: FitOptions::default() }
    }

    /// With 2, a field has a further axis for x and y.
    #[must_use]
    pub fn polarisations(self, polarisations: usize) -> Self {
        Self { polarisations, ..self }
    }

    /// The tolerance and the kinks with which functions of z are tabulated.
    #[must_use]
    pub fn tables(self, tables: FitOptions) -> Self {
        Self { tables, ..self }
    }

    fn check(&self, subject: &str) -> Result<()> {
        check_positive(subject, "the length", self.length)?;
        check_polarisations(subject, self.polarisations)?;
        self.filling.check()
    }

    /// With the rows of the section for each of some `[k_y², loss along x, loss along y]`.
    fn waves<'a>(
        &'a self,
        call: &'a Call<'a>,
        (grid, absorber): (&'a Grid, &Absorber),
        modes: &[[f64; 3]],
    ) -> Result<Waves<'a>> {
        let (squares, mut rows) = (self.section.squares(), Vec::new());
        for (mode, square) in
            modes.iter().flat_map(|mode| squares.iter().map(move |square| (mode, square)))
        {
            rows.extend(mode[1..=self.polarisations].iter().map(|&loss| [mode[0] + square, loss]));
        }
        let tables = self.filling.tables(call, self.length, &self.tables);
        Ok(Waves {
            filling: &self.filling,
            tables,
            bins: self.filling.bins(grid, (absorber, self.length))?,
            rows,
        })
    }
}

impl Medium for FreeSpace {
    fn shape(&self) -> Result<Vec<usize>> {
        self.check("FreeSpace")
            .map(|()| [self.section.shape(), axes([several(self.polarisations)])].concat())
    }

    fn has_photons(&self) -> bool {
        !self.section.is_line()
    }

    fn translate(&self, call: &Call<'_>, grid: &Grid, absorber: &Absorber) -> Result<Problem> {
        let mut geometry =
            self.section.geometry(self.shape()?, self.polarisations, (absorber, self.length))?;
        // The nodes go through the second axis first.
        let ([lead, across, _], rates) = (geometry.rows, &geometry.absorption);
        geometry.absorption =
            (0..rates.len()).map(|at| rates[at % lead * across + at / lead]).collect();
        self.waves(call, (grid, absorber), &[[0.0; 3]])?.problem(
            absorber,
            geometry,
            vec![self.section.describe()],
        )
    }
}

/// The gap between two dielectric walls, which has the modes `sin(mπ(y/gap + ½))` and is free along x.
///
/// A field has an axis for the modes, if there are several, and then that of the line. It is in √(W/m).
#[derive(Clone, Debug)]
pub struct PlanarGuide {
    gap: f64,
    space: FreeSpace,
    modes: usize,
    nodes: Option<usize>,
    wall_index: Option<f64>,
}

const PLANAR: &str = "PlanarGuide";

impl PlanarGuide {
    /// With the gap and the length in m, and a [`CrossSection::line`] along x.
    pub fn new(gap: f64, length: f64, line: CrossSection, filling: Filling) -> Self {
        Self {
            gap,
            space: FreeSpace::new(length, line, filling),
            modes: 1,
            nodes: None,
            wall_index: Some(SILICA),
        }
    }

    /// The modes from m = 1 on, up to 256.
    #[must_use]
    pub fn modes(self, modes: usize) -> Self {
        Self { modes, ..self }
    }

    /// With 2, a field has a further axis for TE, along x, and TM. By default it is TE.
    #[must_use]
    pub fn polarisations(self, polarisations: usize) -> Self {
        Self { space: self.space.polarisations(polarisations), ..self }
    }

    /// The even points across the gap at which the responses are formed. More than two for each mode make the Kerr term exact.
    #[must_use]
    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes: Some(nodes), ..self }
    }

    /// The walls' index, which sets the loss: by default fused silica's 1.4533. With `None` there is no loss.
    #[must_use]
    pub fn wall_index(self, wall_index: Option<f64>) -> Self {
        Self { wall_index, ..self }
    }

    /// The tolerance and the kinks with which functions of z are tabulated.
    #[must_use]
    pub fn tables(self, tables: FitOptions) -> Self {
        Self { space: self.space.tables(tables), ..self }
    }
}

impl Medium for PlanarGuide {
    fn shape(&self) -> Result<Vec<usize>> {
        let Self { gap, ref space, modes, nodes, wall_index } = *self;
        space.check(PLANAR)?;
        check_positive(PLANAR, "the gap", gap)?;
        check_wall(PLANAR, wall_index)?;
        let problem = match nodes {
            _ if !space.section.is_line() => "its cross-section must be a line".into(),
            _ if !(1..=MAX_MODES).contains(&modes) => {
                format!("the modes must be from 1 to {MAX_MODES}, not {modes}")
            }
            Some(nodes) if nodes <= 2 * modes => format!(
                "{nodes} are too few nodes for the modes, which need {} or more",
                2 * modes + 1
            ),
            Some(nodes) if nodes > 16 * MAX_MODES => {
                format!("the nodes may be at most {}, not {nodes}", 16 * MAX_MODES)
            }
            _ => return Ok([axes([several(modes)]), space.shape()?].concat()),
        };
        Err(invalid(PLANAR, problem))
    }

    fn translate(&self, call: &Call<'_>, grid: &Grid, absorber: &Absorber) -> Result<Problem> {
        let (&Self { gap, ref space, modes, .. }, shape) = (self, self.shape()?);
        if gap < 4.0 * grid.wavelength() {
            return Err(invalid(
                PLANAR,
                format!(
                    "a gap of {gap:.3e} m is too narrow to guide the wavelength {:.3e} m",
                    grid.wavelength()
                ),
            ));
        }
        let nodes = self.nodes.unwrap_or(3 * modes + 6);
        let at = |share: f64| {
            (1..=modes).map(move |m| (m as f64 * PI * share).sin() * (2.0 / gap).sqrt())
        };
        let values: Vec<_> =
            (0..nodes).flat_map(|node| at((node as f64 + 0.5) / nodes as f64)).collect();
        let slab = Transverse::of_modes(
            vec![modes],
            &values,
            &vec![gap / nodes as f64; nodes],
            &at(0.5).collect::<Vec<_>>(),
        )?;
        let line = space.section.geometry(
            space.shape()?,
            space.polarisations,
            (absorber, space.length),
        )?;
        let (middle, phases) = (slab.axis.at(0.0), line.axis.at(0.0));
        let axis: Vec<_> = middle.iter().flat_map(|a| phases.iter().map(move |b| a * b)).collect();
        let geometry = Transverse {
            shape,
            rows: [modes, line.rows[0], line.rows[2]],
            matrices: slab.matrices,
            axis: Profile::constant(&axis)?,
            areas: line.areas.repeat(modes),
            rim: line.rim.repeat(modes),
            fine: line.fine.repeat(modes),
            absorption: line.absorption.iter().flat_map(|&rate| vec![rate; nodes]).collect(),
            ..line
        };
        // A ray at the angle θ meets a wall every gap/θ, and loses 2vθ of its amplitude there.
        let mode = |m: usize| {
            let (square, [along, across]) =
                ((m as f64 * PI / gap).powi(2), leakage(self.wall_index));
            [square, 2.0 * along * square / gap, 2.0 * across * square / gap]
        };
        let description = vec![
            ("gap", vec![gap]),
            ("wall_index", self.wall_index.into_iter().collect()),
            space.section.describe(),
        ];
        space.waves(call, (grid, absorber), &(1..=modes).map(mode).collect::<Vec<_>>())?.problem(
            absorber,
            geometry,
            description,
        )
    }
}
