//! The part of a problem that lies across the beam.

use tercet_core::{Complex64, Result};

use crate::Bore;
use crate::propagation::Profile;

/// What is ionised.
#[derive(Clone, Debug, PartialEq)]
pub struct Species {
    /// In a m³, at the density 1.
    pub atoms: f64,
    /// Of ionisation, in J.
    pub energy: f64,
    /// The share that is ionised before the pulse.
    pub ionised: f64,
    /// Of a free carrier, in masses of the electron.
    pub mass: f64,
    /// The rate of its collisions, in 1/s.
    pub collisions: f64,
    /// The ends of the table, in V/m.
    pub fields: [f64; 2],
    /// The logarithms of the instantaneous rates at fields in even ratios, or none for the ADK formula.
    pub rates: Vec<f64>,
}

impl Species {
    /// The logarithm that stands for no rate.
    pub const NO_RATE: f64 = -1000.0;
}

/// The state is `(lead, across, stacked, bins)`, and the sum of its squares is a power.
///
/// It is multiplied by the weights, taken along `across` by a Fourier transform, and along `lead` by a matrix or a
/// Fourier transform. That gives the field at the nodes, where the responses are formed, and they go back the same way.
#[derive(Clone, Debug)]
pub struct Transverse {
    /// The axes of a member's field, before that of the times.
    pub shape: Vec<usize>,
    /// `[lead, across, stacked]`. The last counts polarisations that the transforms leave alone.
    pub rows: [usize; 3],
    /// None, or the matrices to the nodes' components and back.
    pub matrices: Vec<Profile>,
    /// Whether a field is given at those nodes, and not for the modes.
    pub is_sampled: bool,
    /// The size of a cell of the Fourier axes.
    pub cell: f64,
    /// From `(lead, across)` to the components on the axis.
    pub axis: Profile,
    /// For each row of the state, its row in the linear operator and in the weights. It is empty if each has its own.
    pub classes: Vec<usize>,
    /// `1/√n` for each entry of the linear operator, or 0 where it takes no part in the responses.
    pub weights: Vec<f64>,
    /// At each z: factors on the way to the nodes and on the way back, the density, and the index on the axis.
    pub scalars: Profile,
    /// Dense terms of the linear operator.
    pub coupling: Vec<Profile>,
    /// The gases that are ionised.
    pub plasma: Vec<Species>,
    /// Nothing, unless the proportions of the gases change along z. Then one table has the factor on the Kerr term
    /// and the density of each species, and any second has the Raman filters.
    pub mixture: Vec<Profile>,
    /// A capillary that takes more modes as it needs them.
    pub bore: Option<Bore>,
    /// The version of the format in which its run was begun. In version 1, each electron that an envelope sets free
    /// takes the ponderomotive energy, and the rates for an envelope of one component are means over a cycle.
    pub version: u64,
    /// A factor on the responses at each node, or nothing.
    pub fill: Vec<f64>,
    /// An absorber's loss of amplitude at each node, as `(across, nodes)`, or nothing.
    pub absorption: Vec<f64>,
    /// The weight of each row of a field in its power.
    pub areas: Vec<f64>,
    /// 1 for each row of a field that lies at the edge, or nothing.
    pub rim: Vec<f64>,
    /// 1 for each row of the state whose wave is nearly too fine for the points, or nothing.
    pub fine: Vec<f64>,
    /// The same for the highest of three or more modes.
    pub highest: Vec<f64>,
    /// Below this wavelength a fit is extrapolated.
    pub trusted: f64,
    /// The name and the positions of each axis of space.
    pub coordinates: Vec<(String, Vec<f64>)>,
    /// Each gas and its fit.
    pub fits: Vec<String>,
}

impl Transverse {
    /// The version that new runs have.
    pub const VERSION: u64 = 2;

    /// One with a field of this shape on its leading axis, and nothing else yet.
    pub fn plain(shape: Vec<usize>, axis: Profile) -> Result<Self> {
        let lead = shape.iter().product();
        Ok(Self {
            shape,
            rows: [lead, 1, 1],
            matrices: Vec::new(),
            is_sampled: false,
            cell: 1.0,
            axis,
            classes: Vec::new(),
            weights: Vec::new(),
            scalars: Profile::constant(&[Complex64::ONE; 4])?,
            coupling: Vec::new(),
            plasma: Vec::new(),
            mixture: Vec::new(),
            bore: None,
            version: Self::VERSION,
            fill: Vec::new(),
            absorption: Vec::new(),
            areas: vec![1.0; lead],
            rim: Vec::new(),
            fine: Vec::new(),
            highest: Vec::new(),
            trusted: 0.0,
            coordinates: Vec::new(),
            fits: Vec::new(),
        })
    }

    /// The same for real modes, with a row of their `values` for each of `areas`, and rows on the axis.
    pub(crate) fn of_modes(
        shape: Vec<usize>,
        values: &[f64],
        areas: &[f64],
        axis: &[f64],
    ) -> Result<Self> {
        let constant = |values: &mut dyn Iterator<Item = f64>| {
            Profile::constant(&values.map(Complex64::from).collect::<Vec<_>>())
        };
        let (nodes, modes) = (areas.len(), values.len() / areas.len());
        let mut back =
            (0..values.len()).map(|at| values[at % nodes * modes + at / nodes] * areas[at % nodes]);
        let matrices = vec![constant(&mut values.iter().copied())?, constant(&mut back)?];
        Ok(Self { matrices, ..Self::plain(shape, constant(&mut axis.iter().copied())?)? })
    }

    /// The rows that the leading axis becomes.
    pub fn spread(&self) -> usize {
        self.matrices.first().map_or(self.rows[0], |there| there.len() / self.rows[0])
    }

    /// The rows of the linear operator.
    pub fn distinct_rows(&self) -> usize {
        self.classes.iter().max().map_or(self.areas.len(), |last| last.saturating_add(1))
    }

    /// The lists of numbers that a file holds, by name.
    pub fn lists(&self) -> [(&'static str, &[f64]); 7] {
        [
            ("weights", &self.weights),
            ("fill", &self.fill),
            ("absorption", &self.absorption),
            ("areas", &self.areas),
            ("rim", &self.rim),
            ("fine", &self.fine),
            ("highest", &self.highest),
        ]
    }

    /// Its tables along z, by name.
    pub fn profiles(&self) -> [(&'static str, &[Profile]); 5] {
        [
            ("matrices", &self.matrices),
            ("axis", std::slice::from_ref(&self.axis)),
            ("scalars", std::slice::from_ref(&self.scalars)),
            ("coupling", &self.coupling),
            ("mixture", &self.mixture),
        ]
    }

    /// Whether its arrays fit each other, for this many bins and components at a node.
    pub fn is_sound(&self, bins: usize, components: usize) -> bool {
        let count =
            |axes: &[usize]| axes.iter().try_fold(1_usize, |all, &own| all.checked_mul(own));
        let ([lead, across, stacked], rows) = (self.rows, self.areas.len());
        if rows == 0 || [count(&self.rows), count(&self.shape)] != [Some(rows); 2] {
            return false;
        }
        let (spread, nodes) = (self.spread(), across * self.spread() * stacked / components.max(1));
        let is_none_or = |list: &[f64], len: usize| list.is_empty() || list.len() == len;
        [1, components].contains(&stacked)
            && (spread * stacked).is_multiple_of(components)
            && [0, 2].contains(&self.matrices.len())
            && self.matrices.iter().all(|matrix| matrix.len() == spread * lead)
            && (!self.is_sampled || (spread == lead && across == 1))
            && self.axis.len() * stacked == components * lead * across
            && (self.classes.is_empty() || (self.classes.len() == rows && self.coupling.is_empty()))
            && self.distinct_rows() <= rows
            && self.weights.len() == self.distinct_rows() * bins
            && self.mixture.first().is_none_or(|own| own.len() == 1 + self.plasma.len())
            && self
                .bore
                .iter()
                .all(|bore| bore.is_sound(bins) && rows.is_multiple_of(bore.polarisations))
            && self.scalars.len() == 4
            && self
                .coupling
                .iter()
                .all(|term| [1, bins].map(|count| count * rows * rows).contains(&term.len()))
            && [&self.fill, &self.absorption].iter().all(|list| is_none_or(list, nodes))
            && [&self.rim, &self.fine, &self.highest].iter().all(|list| is_none_or(list, rows))
    }
}
