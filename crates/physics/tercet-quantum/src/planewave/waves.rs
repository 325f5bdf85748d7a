//! The plane waves below a cutoff, in units where the kinetic energy is `|k + G|²/2`.

use std::f64::consts::TAU;

use tercet_core::{Error, Result};

use super::basis::unaliased;
use crate::tb::Lattice;

/// A cutoff that asks for a search through more indices than this is taken to be in the wrong units.
const MAX_SEARCHED: f64 = 1e9;

/// A shell that lies on the cutoff is kept whole, in spite of rounding.
const SLACK: f64 = 1e-12;

/// The plane waves of one k-point, by ascending kinetic energy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Waves {
    /// The indices of each `G`.
    pub miller: Vec<[i32; 3]>,
    /// `k + G`, in Cartesian components.
    pub vectors: Vec<[f64; 3]>,
    /// `|k + G|²/2`: hartrees, for a lattice in bohrs.
    pub kinetic: Vec<f64>,
}

/// The primitive vectors, and the most by which an index can differ from `−k` along each.
fn reach(lattice: &Lattice, cutoff: f64) -> Result<([[f64; 3]; 3], [f64; 3])> {
    let rows: Vec<[f64; 3]> =
        lattice.vectors().iter().filter_map(|vector| vector[..].try_into().ok()).collect();
    let Ok(rows) = <[_; 3]>::try_from(rows) else {
        return Err(Error::invalid(
            "planewave: the lattice needs three vectors of three components.",
        ));
    };
    let reach =
        rows.map(|a| a[0].hypot(a[1]).hypot(a[2]) * (2.0 * cutoff * (1.0 + SLACK)).sqrt() / TAU);
    if !(cutoff > 0.0
        && reach.iter().map(|reach| 2.0 * reach + 1.0).product::<f64>() <= MAX_SEARCHED)
    {
        return Err(Error::invalid(format!(
            "planewave: the cutoff must be positive, and reach fewer than 10⁹ indices, unlike {cutoff:e}. Check its units."
        )));
    }
    Ok((rows, reach))
}

impl Waves {
    /// Those with a kinetic energy up to `cutoff`, for a fractional `k`.
    pub fn new(lattice: &Lattice, k: [f64; 3], cutoff: f64) -> Result<Self> {
        let (a, reach) = reach(lattice, cutoff)?;
        if !k.iter().all(|k| k.abs() < 1e6) {
            return Err(Error::invalid(format!(
                "planewave: k must be fractional and finite, not {k:?}."
            )));
        }
        let cross = |u: [f64; 3], v: [f64; 3]| {
            [0, 1, 2].map(|i| u[(i + 1) % 3] * v[(i + 2) % 3] - u[(i + 2) % 3] * v[(i + 1) % 3])
        };
        let dual = [0, 1, 2].map(|i| cross(a[(i + 1) % 3], a[(i + 2) % 3]));
        let scale = TAU / (0..3).map(|i| a[0][i] * dual[0][i]).sum::<f64>();
        let [first, second, third] =
            [0, 1, 2].map(|i| (-k[i] - reach[i]).ceil() as i32..=(reach[i] - k[i]).floor() as i32);
        let mut found = Vec::new();
        for (h, j) in first.flat_map(|h| second.clone().map(move |j| (h, j))) {
            for miller in third.clone().map(|l| [h, j, l]) {
                let vector = [0, 1, 2].map(|x| {
                    scale * (0..3).map(|i| (k[i] + f64::from(miller[i])) * dual[i][x]).sum::<f64>()
                });
                let kinetic = vector.iter().map(|x| x * x).sum::<f64>() / 2.0;
                found.extend(
                    (kinetic <= cutoff * (1.0 + SLACK)).then_some((miller, vector, kinetic)),
                );
            }
        }
        found.sort_by(|a, b| a.2.total_cmp(&b.2));
        let (miller, vectors, kinetic) = found.into_iter().collect();
        Ok(Self { miller, vectors, kinetic })
    }
}

/// The smallest quick grid on which no product of two waves below `cutoff` is aliased, at any k-point.
pub fn grid_shape(lattice: &Lattice, cutoff: f64) -> Result<[usize; 3]> {
    Ok(reach(lattice, cutoff)?.1.map(|reach| unaliased((2.0 * reach) as usize)))
}
