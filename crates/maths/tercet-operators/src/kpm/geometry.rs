//! Where the sites of a sample lie.

use tercet_core::{Error, Result};

/// `e²/ħ` in siemens.
const CONDUCTANCE: f64 = 2.434_134_805_787_947e-4;

/// A direction may leave the span of the periodic edges by this angle.
const PARALLEL: f64 = 1e-4;

/// `e²/ħ` times the powers of an ångström that make a conductivity in so many dimensions, in SI units.
pub fn conductance_unit(dimensions: usize) -> f64 {
    CONDUCTANCE * 1e10_f64.powi(dimensions as i32 - 2)
}

/// A box with the sites of a matrix in it.
#[derive(Clone, Debug)]
pub struct Geometry {
    edges: Vec<[f64; 3]>,
    periodic: Vec<bool>,
    places: Vec<f64>,
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("conductivity: {problem}."))
}

/// The length that each vector has apart from those before it.
fn heights(vectors: impl Iterator<Item = [f64; 3]>) -> Vec<f64> {
    let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let mut units: Vec<[f64; 3]> = Vec::new();
    let height = |vector: [f64; 3]| {
        let rest = units.iter().fold(vector, |rest, &unit| {
            [0, 1, 2].map(|axis| rest[axis] - dot(rest, unit) * unit[axis])
        });
        let height = dot(rest, rest).sqrt();
        units.push(rest.map(|x| x / height));
        height
    };
    vectors.map(height).collect()
}

impl Geometry {
    /// From up to three Cartesian edges, whether each wraps round, and the sites' coordinates `(sites, edges)` as shares of those.
    ///
    /// Along an edge that wraps, a hop is taken the shorter way round.
    pub fn new(edges: &[impl AsRef<[f64]>], periodic: &[bool], places: Vec<f64>) -> Result<Self> {
        let d = edges.len();
        if !(1..=3).contains(&d)
            || periodic.len() != d
            || edges.iter().any(|own| own.as_ref().len() > 3)
        {
            return Err(invalid(
                "a sample has one to three edges of up to three components, and a flag for each",
            ));
        }
        let padded = |own: &[f64]| [0, 1, 2].map(|axis| own.get(axis).copied().unwrap_or(0.0));
        let edges = edges.iter().map(|own| padded(own.as_ref())).collect();
        let made = Self { edges, periodic: periodic.to_vec(), places };
        if !made.volume().is_normal() || !made.places.iter().all(|own| own.is_finite()) {
            return Err(invalid(
                "the edges must be independent, and they and the positions finite",
            ));
        }
        Ok(made)
    }

    pub(super) fn volume(&self) -> f64 {
        heights(self.edges.iter().copied()).iter().product()
    }

    pub(super) fn dimensions(&self) -> usize {
        self.edges.len()
    }

    /// Refuses a Cartesian axis along which no current can flow for ever.
    pub(super) fn check(&self, sites: usize, direction: usize) -> Result<()> {
        if self.places.len() != sites * self.dimensions() || direction > 2 {
            return Err(invalid(format!(
                "it needs a position for each of the {sites} sites, and directions among x, y and z"
            )));
        }
        let closed = self.edges.iter().zip(&self.periodic).filter(|own| *own.1).map(|own| *own.0);
        let unit = [0, 1, 2].map(|axis| f64::from(axis == direction));
        if heights(closed.chain([unit])).pop() > Some(PARALLEL) {
            return Err(invalid(format!(
                "the sample is not periodic along {}, and the currents of its edges would cancel those inside",
                ["x", "y", "z"][direction]
            )));
        }
        Ok(())
    }

    /// A Cartesian component of the hop from one site to another.
    pub(super) fn hop(&self, [from, to]: [usize; 2], direction: usize) -> f64 {
        let d = self.dimensions();
        let along = |axis: usize| {
            let share = self.places[to * d + axis] - self.places[from * d + axis];
            (if self.periodic[axis] { share - share.round() } else { share })
                * self.edges[axis][direction]
        };
        (0..d).map(along).sum()
    }
}
