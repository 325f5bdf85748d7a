//! The part of the Berry connection that the position matrix adds to that of point-like orbitals.
//!
//! For a group of bands with the projector `P(k)` it is `a = 2π Tr[P·Σ_R e^{2πi k·R} r′(R)]`, where `r′` is the
//! Hermitian part of the position matrix, in fractional coordinates, less the orbitals' positions. It is periodic
//! and depends on no gauge, so its curl moves curvature about and changes no Chern number.

use std::f64::consts::TAU;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Complex64, Real, Result, View, host_zeros};
use tercet_linalg::stack::{combined, product, reduced};

use super::bloch::BlochSum;
use super::{Model, ModelOptions};

/// `2π r′` along two axes, each as the hoppings of a model, whose Bloch sum takes the Hermitian part.
pub(super) struct Connection([Model; 2]);

impl Connection {
    /// There is none if the model has no position matrix.
    pub fn new(model: &Model, axes: [usize; 2]) -> Result<Option<Self>> {
        let (Some(matrix), Some(lattice), Some(positions)) =
            (model.position_matrix(), model.lattice(), model.positions())
        else {
            return Ok(None);
        };
        let n = model.orbitals();
        let matrix = matrix.as_slice()?;
        let home = vec![0; model.dimensions()];
        // The positions are taken off in a block of their own, since the home cell need not be listed.
        let cells: Vec<&[i32]> = model.cells().chain([&home[..]]).collect();
        let units = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let fractions = units.map(|unit| lattice.fractional(&unit));
        let along = |axis: usize| {
            let mut blocks: Vec<Complex64> = host_zeros(cells.len() * n * n)?;
            for (index, component) in matrix.chunks(n * n).enumerate() {
                let weight = TAU * fractions[index % 3][axis];
                let block = blocks[index / 3 * n * n..].iter_mut();
                block.zip(component).for_each(|(sum, value)| *sum += value * weight);
            }
            let diagonal = blocks[(cells.len() - 1) * n * n..].iter_mut().step_by(n + 1);
            diagonal.zip(positions).for_each(|(entry, own)| entry.re = -TAU * own[axis]);
            let options = ModelOptions::default().tolerance(f64::INFINITY);
            Model::new(&cells, View::from_slice(&blocks, [cells.len(), n, n])?, &options)
        };
        Ok(Some(Self([along(axes[0])?, along(axes[1])?])))
    }

    /// A component times the states `(points, n, m)` at the points `(points, d)`.
    pub fn applied<R: Real>(
        &self,
        call: &Call<'_>,
        side: usize,
        k: View<'_, R>,
        states: View<'_, R::Complex>,
    ) -> Result<Temporary<R::Complex>> {
        let (points, n) = (states.shape()[0], states.shape()[1]);
        let mut matrices = Temporary::new(call, &[points, n, n])?;
        BlochSum::new(&self.0[side], call, points)?.write_all(k, matrices.view_mut())?;
        product(call, &matrices, states)
    }

    /// Its two components for those states.
    pub fn at<R: Real>(
        &self,
        call: &Call<'_>,
        k: View<'_, R>,
        states: View<'_, R::Complex>,
    ) -> Result<[Vec<f64>; 2]> {
        let [points, n, m] = [0, 1, 2].map(|axis| states.shape()[axis]);
        let component = |side: usize| -> Result<Vec<f64>> {
            let applied = self.applied(call, side, k.clone(), states.clone())?;
            let terms = combined(call, [states.clone(), applied.view()], |[u, v]| u.conj() * v)?;
            let sums =
                reduced(call, Reduction::Sum, terms.view().into_parts(), [points, n * m, 2])?;
            Ok(sums.into_iter().step_by(2).collect())
        };
        Ok([component(0)?, component(1)?])
    }
}

/// The integral round the plaquette that starts at point `at`, by the trapezoidal rule. The points lie in rows of `width`.
pub(super) fn circulation(
    [a, b]: &[Vec<f64>; 2],
    at: usize,
    width: usize,
    mesh: [usize; 2],
) -> f64 {
    let first = (a[at] + a[at + width]) - (a[at + 1] + a[at + width + 1]);
    let second = (b[at + width] + b[at + width + 1]) - (b[at] + b[at + 1]);
    (first / mesh[0] as f64 + second / mesh[1] as f64) / 2.0
}
