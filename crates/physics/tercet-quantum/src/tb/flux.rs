//! Peierls phases for electrons in a uniform magnetic field.
//!
//! In fractional coordinates, a flux `φ` through the face of axes `x` and `y` has the potential `A = (0, φx)`. That does not
//! repeat along `x`, so a hop round the sample also takes the change of gauge `φ·Lₓ·y`. The two ways round a corner then
//! agree if the whole face holds a whole number of quanta.

use std::f64::consts::TAU;

use tercet_core::{Complex64, Error, Result};

use super::Model;

/// A flux within this share of one that fits is taken as that, which allows for a fraction in single precision.
const FLUX_ROUNDING: f64 = 1e-7;

pub(super) struct Field {
    faces: Vec<([usize; 2], f64)>,
    shape: Vec<usize>,
    positions: Vec<Vec<f64>>,
}

impl Field {
    /// There is none without a flux.
    pub fn new(
        kernel: &str,
        model: &Model,
        flux: &[f64],
        (shape, periodic): (&[usize], &[bool]),
    ) -> Result<Option<Self>> {
        let invalid = |problem: String| Error::invalid(format!("{kernel}: {problem}."));
        let all = [[1, 2], [2, 0], [0, 1]];
        let axes = match (flux.len(), model.dimensions()) {
            _ if flux.iter().all(|&own| own == 0.0) && flux.len() <= 3 => return Ok(None),
            (1, 2..) | (3, 3) if flux.iter().all(|own| own.is_finite()) => &all[3 - flux.len()..],
            (_, d) => {
                return Err(invalid(format!(
                    "the flux must be one finite number for two or more dimensions, or three for three, but is {flux:?} for {d}"
                )));
            }
        };
        let mut faces = Vec::new();
        for (&[x, y], &given) in axes.iter().zip(flux) {
            let cells = shape[x] as f64 * shape[y] as f64;
            let (quanta, is_closed) = ((given * cells).round(), periodic[x] && periodic[y]);
            if is_closed && (given * cells - quanta).abs() > FLUX_ROUNDING * (given * cells).abs() {
                let nearest = if quanta == 0.0 { given.signum() } else { quanta };
                return Err(invalid(format!(
                    "{} × {} periodic cells hold only multiples of 1/{cells} as the flux, not {given}. The nearest is {nearest}/{cells} = {}",
                    shape[x],
                    shape[y],
                    nearest / cells
                )));
            }
            faces.push(([x, y], if is_closed { quanta / cells } else { given }));
        }
        Ok(Some(Self { faces, shape: shape.to_vec(), positions: model.needed_positions(kernel)? }))
    }

    /// The factor on `⟨m, cell|H|n, cell + shift⟩`.
    pub fn phase(&self, cell: &[usize], shift: &[i64], [m, n]: [usize; 2]) -> Complex64 {
        let (own, other) = (&self.positions[m], &self.positions[n]);
        let turns = self.faces.iter().map(|&([x, y], flux)| {
            let step = |axis: usize| shift[axis] as f64 + (other[axis] - own[axis]);
            let (middle, end) =
                (cell[x] as f64 + own[x] + step(x) / 2.0, cell[y] as f64 + own[y] + step(y));
            let length = self.shape[x] as i64;
            let wrapped = (cell[x] as i64 + shift[x]).div_euclid(length) * length;
            flux * (middle * step(y) - wrapped as f64 * end)
        });
        let turns: f64 = turns.sum();
        Complex64::cis(TAU * (turns - turns.round()))
    }
}
