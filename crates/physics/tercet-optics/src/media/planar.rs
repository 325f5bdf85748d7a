//! A beam that diffracts along the gap between two walls.

use std::f64::consts::PI;

use tercet_core::{Call, Result};

use super::{CrossSection, Filling, FreeSpace, Wall, axes, several};
use crate::propagation::{FitOptions, Profile};
use crate::{Absorber, Grid, Medium, Problem, Transverse, check_positive, invalid};

const SUBJECT: &str = "PlanarGuide";

const MAX_MODES: usize = 256;

/// The gap between two dielectric walls, which has the modes `sin(mπ(y/gap + ½))` and is free along x.
///
/// A field has an axis for the modes, if there are several, and then that of the line. It is in √(W/m).
#[derive(Clone, Debug)]
pub struct PlanarGuide {
    gap: f64,
    space: FreeSpace,
    modes: usize,
    nodes: Option<usize>,
    wall: Wall,
}

impl PlanarGuide {
    /// With the gap and the length in m, and a [`CrossSection::line`] along x.
    pub fn new(gap: f64, length: f64, line: CrossSection, filling: Filling) -> Self {
        Self {
            gap,
            space: FreeSpace::new(length, line, filling),
            modes: 1,
            nodes: None,
            wall: Wall::default(),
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

    /// The walls, which set the loss: by default fused silica.
    #[must_use]
    pub fn wall(self, wall: Wall) -> Self {
        Self { wall, ..self }
    }

    /// Walls with one real index. With `None` there is no loss.
    #[must_use]
    pub fn wall_index(self, wall_index: Option<f64>) -> Self {
        self.wall(wall_index.into())
    }

    /// The tolerance and the kinks with which functions of z are tabulated.
    #[must_use]
    pub fn tables(self, tables: FitOptions) -> Self {
        Self { space: self.space.tables(tables), ..self }
    }
}

impl Medium for PlanarGuide {
    fn shape(&self) -> Result<Vec<usize>> {
        let Self { gap, ref space, modes, nodes, ref wall } = *self;
        space.check(SUBJECT)?;
        check_positive(SUBJECT, "the gap", gap)?;
        wall.check(SUBJECT).and_then(|()| space.filling.check_gas(SUBJECT))?;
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
        Err(invalid(SUBJECT, problem))
    }

    fn translate(&self, call: &Call<'_>, grid: &Grid, absorber: &Absorber) -> Result<Problem> {
        let (&Self { gap, ref space, modes, .. }, shape) = (self, self.shape()?);
        if gap < 4.0 * grid.wavelength() {
            return Err(invalid(
                SUBJECT,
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
        // An even beam feeds only every other mode, so the last two count.
        let highest =
            (1..=modes).flat_map(|m| vec![f64::from(m >= 3 && m + 1 >= modes); line.fine.len()]);
        let geometry = Transverse {
            shape,
            rows: [modes, line.rows[0], line.rows[2]],
            matrices: slab.matrices,
            axis: Profile::constant(&axis)?,
            areas: line.areas.repeat(modes),
            rim: line.rim.repeat(modes),
            fine: line.fine.repeat(modes),
            highest: highest.filter(|_| modes >= 3).collect(),
            absorption: line.absorption.iter().flat_map(|&rate| vec![rate; nodes]).collect(),
            ..line
        };
        // A ray at the angle θ meets a wall every gap/θ, and loses 2vθ of its amplitude there.
        let bins = space.bins(grid, absorber)?;
        let walls =
            self.wall.leakage(SUBJECT, &[&[grid.omega0()], &bins.omega[..]].concat(), gap / 2.0)?;
        let walls = walls[1..].iter().map(|sides| sides.map(|own| 2.0 * own / gap)).collect();
        let squares: Vec<_> = (1..=modes).map(|m| (m as f64 * PI / gap).powi(2)).collect();
        let description =
            vec![("gap", vec![gap]), ("wall_index", self.wall.numbers()), space.section.describe()];
        space.waves(call, bins, &squares, walls)?.problem(absorber, geometry, description)
    }
}
