//! A capillary's equation for one set of modes.

use std::f64::consts::TAU;

use tercet_core::{Complex64, Result};

use crate::hollow::{Family, disc};
use crate::propagation::{Pieces, Profile};
use crate::{Bore, Grid, HollowMode, LIGHT, Transverse};

/// A mode whose index has fallen to this is lost at once, and takes no part in the responses.
pub(crate) const LEAST_INDEX: f64 = 0.5;

/// The counts of modes that a run tries in turn, after the averaged one.
const LADDER: [usize; 5] = [4, 8, 16, 32, 64];

/// The rows of a field in a capillary, and where their responses are formed.
pub(crate) struct ModeSet {
    pub rows: Vec<HollowMode>,
    /// The rings and the angles. There are none for one averaged mode.
    pub rule: Option<[usize; 2]>,
    pub shape: Vec<usize>,
}

impl ModeSet {
    /// The rule that makes the Kerr term of some modes exact.
    pub fn exact_rule(rows: &[HollowMode]) -> [usize; 2] {
        let order = rows.iter().map(HollowMode::order).max().unwrap_or(0);
        [rows.iter().map(HollowMode::rings).max().unwrap_or(0), (8 * order).max(1)]
    }

    /// The components of the field at a node.
    pub fn components(&self) -> usize {
        2 - usize::from(self.rows.iter().all(|own| own.family == Family::Hybrid(1, false)))
    }

    /// The modes at the nodes and on the axis, for one radius.
    fn geometry(&self, radius: f64) -> Result<Transverse> {
        let (rows, components) = (&self.rows, self.components());
        let fields: Vec<_> = rows.iter().map(HollowMode::field).collect();
        let at = |r: f64, angle: f64| -> Vec<f64> {
            let values: Vec<_> = fields.iter().map(|field| field(r, angle)).collect();
            (0..components)
                .flat_map(|part| values.iter().map(move |own| own[part] / radius))
                .collect()
        };
        let (mut values, mut areas) = (Vec::new(), Vec::new());
        if let Some(rule) = self.rule {
            for [r, angle, area] in disc(rule) {
                values.extend(at(r, angle));
                areas.extend(vec![area * radius * radius; components]);
            }
        } else {
            let area = radius * radius / rows[0].overlap(rows[0].rings());
            let unit = at(0.0, 0.0);
            values.extend(unit.iter().map(|own| own / unit[0] / area.sqrt()));
            areas.resize(components, area);
        }
        let mut geometry =
            Transverse::of_modes(self.shape.clone(), &values, &areas, &at(0.0, 0.0))?;
        let is_highest = |mode: &HollowMode| {
            let family = || rows.iter().filter(|own| own.family == mode.family);
            family().count() >= 3 && family().all(|own| own.radial <= mode.radial)
        };
        if rows.iter().any(is_highest) {
            geometry.highest = rows.iter().map(|mode| is_highest(mode).into()).collect();
        }
        Ok(geometry)
    }
}

impl Bore {
    /// The count of modes to try after this one, if there is any.
    pub(crate) fn next_count(count: usize) -> Option<usize> {
        LADDER.into_iter().find(|&own| own > count)
    }

    /// The linear operator and the geometry of HE11, HE12 and so on.
    pub(crate) fn with_count(&self, grid: &Grid, count: usize) -> Result<(Profile, Transverse)> {
        let orientations = [false, true].into_iter().take(self.polarisations);
        let rows = (1..=count).flat_map(|radial| {
            orientations
                .clone()
                .map(move |side| HollowMode { family: Family::Hybrid(1, side), radial })
        });
        let rows: Vec<_> = rows.collect();
        let shape = [count, self.polarisations][..self.polarisations].to_vec();
        self.with_modes(grid, &ModeSet { rule: Some(ModeSet::exact_rule(&rows)), rows, shape })
    }

    /// By how much the phase of HE12 falls behind that of HE11 in a metre, at the central wavelength and at `z`.
    pub(crate) fn beat(&self, grid: &Grid, z: f64) -> f64 {
        let [first, second] = [2.404_825_557_695_773_f64, 5.520_078_110_286_311];
        let narrowing = self.factors.at(z)[self.factors.len() - 2].re;
        (second.powi(2) - first.powi(2)) * grid.wavelength() * narrowing
            / (2.0 * TAU * self.radius.powi(2))
    }

    fn row(&self, grid: &Grid, index: usize) -> &[Complex64] {
        &self.spectra[index * grid.bins()..][..grid.bins()]
    }

    /// What the wall adds to the rate of a mode at a bin, for a Bessel zero of 1.
    fn leakage(&self, grid: &Grid, mode: &HollowMode, bin: usize) -> Complex64 {
        mode.leakage([0, 1].map(|side| self.row(grid, self.factors.len() + side)[bin]))
    }

    fn linear(&self, grid: &Grid, modes: &[(&HollowMode, f64)]) -> Result<Profile> {
        let (terms, mut basis) = (self.factors.len(), Vec::new());
        let core = self.row(grid, terms - 1);
        for (term, &(mode, u)) in
            (0..terms).flat_map(|term| modes.iter().map(move |own| (term, own)))
        {
            basis.extend((0..grid.bins()).map(|bin| match terms - term {
                1 => u * u * self.leakage(grid, mode, bin),
                2 => self.row(grid, term)[bin] + u * u * core[bin],
                _ => self.row(grid, term)[bin],
            }));
        }
        self.factors.times_basis(basis)
    }

    /// A coherent wall absorbs the sum of the modes' slopes there, which go as `(−1)ᵐuₘ`. The diagonal of that is
    /// the ordinary loss, and this is the rest.
    fn wall(&self, grid: &Grid, modes: &[(&HollowMode, f64)]) -> Result<Option<Profile>> {
        let are_coupled = |a: &HollowMode, b: &HollowMode| a.family == b.family && a != b;
        if !(self.is_coherent && modes.iter().any(|a| modes.iter().any(|b| are_coupled(a.0, b.0))))
        {
            return Ok(None);
        }
        let entry = |bin: usize, &(a, u): &(&HollowMode, f64), &(b, v): &(&HollowMode, f64)| {
            f64::from(are_coupled(a, b)) * a.sign() * b.sign() * u * v * self.leakage(grid, a, bin)
        };
        let pairs = || modes.iter().flat_map(|a| modes.iter().map(move |b| (a, b)));
        let matrices = (0..grid.bins()).flat_map(|bin| pairs().map(move |(a, b)| entry(bin, a, b)));
        let cube = self.factors.map_rows(|row, _, entries| entries.extend(row.last()))?;
        // A factor that does not vary makes the generator constant, which is far cheaper.
        let Pieces { starts, coefficients, .. } = cube.pieces();
        let is_steady = coefficients.iter().enumerate().all(|(row, own)| {
            *own == if starts.binary_search(&row).is_ok() {
                coefficients[0]
            } else {
                Complex64::ZERO
            }
        });
        let cube = if is_steady { Profile::constant(&coefficients[..1])? } else { cube };
        cube.times_basis(matrices.collect()).map(Some)
    }

    /// The coupling of the local modes of a taper, if there is any.
    fn taper(&self, modes: &[(&HollowMode, f64)]) -> Result<Option<Profile>> {
        let pairs =
            modes.iter().flat_map(|a| modes.iter().map(move |b| a.0.taper(b.0, [a.1, b.1])));
        let matrix: Vec<_> = pairs.map(Complex64::from).collect();
        let slope = self.taper.as_ref().filter(|_| matrix.iter().any(|entry| entry.re != 0.0));
        slope.map(|slope| slope.times_basis(matrix)).transpose()
    }

    /// The user's coupling in each mode of this many rows.
    fn repeated(&self, coupling: &Profile, rows: usize) -> Result<Profile> {
        let order = self.polarisations;
        coupling.map_rows(|matrices, _, entries| {
            for matrix in matrices.chunks(order * order) {
                entries.extend((0..rows * rows).map(|at| [at / rows, at % rows]).map(|[m, n]| {
                    f64::from(m / order == n / order) * matrix[m % order * order + n % order]
                }));
            }
        })
    }

    /// The linear operator and the geometry of some modes.
    pub(crate) fn with_modes(&self, grid: &Grid, set: &ModeSet) -> Result<(Profile, Transverse)> {
        let modes: Vec<_> = set.rows.iter().map(|mode| (mode, mode.zero())).collect();
        let mut geometry = set.geometry(self.radius)?;
        let (omega, gas) = (grid.bin_frequencies(), self.row(grid, self.factors.len() + 2));
        for &(_, u) in &modes {
            geometry.weights.extend(gas.iter().zip(&omega).map(|(gas, omega)| {
                let index = gas.re - (u * LIGHT / (self.radius * omega)).powi(2) / 2.0;
                if index > LEAST_INDEX { index.sqrt().recip() } else { 0.0 }
            }));
        }
        let own = self.coupling.as_ref().map(|own| self.repeated(own, modes.len())).transpose()?;
        let terms = [self.taper(&modes)?, self.wall(grid, &modes)?, own];
        geometry.coupling = terms.into_iter().flatten().collect();
        Ok((self.linear(grid, &modes)?, geometry))
    }
}
