//! A beam that diffracts without walls.

use tercet_core::{Call, Complex64, Result};

use super::bins::Bins;
use super::waves::{Wave, Waves};
use super::{CrossSection, Filling, axes, check_polarisations, several};
use crate::propagation::FitOptions;
use crate::{Absorber, Grid, Medium, Problem, check_positive};

/// A gas, a solid or a vacuum without walls, in which each plane wave has `k_z = √(k² − k⊥²)`.
///
/// A field has the axes of the cross-section, and is in √(W/m²).
#[derive(Clone, Debug)]
pub struct FreeSpace {
    pub(super) length: f64,
    pub(super) section: CrossSection,
    pub(super) filling: Filling,
    pub(super) polarisations: usize,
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

    pub(super) fn check(&self, subject: &str) -> Result<()> {
        check_positive(subject, "the length", self.length)?;
        check_polarisations(subject, self.polarisations)?;
        self.filling.check()
    }

    pub(super) fn bins<'a>(&self, grid: &'a Grid, absorber: &Absorber) -> Result<Bins<'a>> {
        self.filling.bins(grid, (absorber, self.length))
    }

    /// With the rows of the section for each of some `k_y²`, between any `walls`.
    pub(super) fn waves<'a>(
        &'a self,
        call: &'a Call<'a>,
        bins: Bins<'a>,
        modes: &[f64],
        walls: Vec<[Complex64; 2]>,
    ) -> Result<Waves<'a>> {
        let (squares, mut rows) = (self.section.squares(), Vec::new());
        for (mode, square) in
            modes.iter().flat_map(|mode| squares.iter().map(move |square| (mode, square)))
        {
            let sides = (0..self.polarisations).map(|side| if walls.is_empty() { 0 } else { side });
            rows.extend(sides.map(|side| Wave { square: mode + square, across: *mode, side }));
        }
        let tables = self.filling.tables(call, self.length, &self.tables)?;
        Ok(Waves { filling: &self.filling, tables, bins, rows, walls })
    }
}

impl Medium for FreeSpace {
    fn shape(&self) -> Result<Vec<usize>> {
        self.check("FreeSpace")
            .map(|()| [self.section.shape(), axes([several(self.polarisations)])].concat())
    }

    fn table_share(&self) -> f64 {
        self.section.distinct_share()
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
        self.waves(call, self.bins(grid, absorber)?, &[0.0], Vec::new())?.problem(
            absorber,
            geometry,
            vec![self.section.describe()],
        )
    }
}
