//! The Bloch sum as one real matrix product.
//!
//! With `θ = 2π k·R`, the terms of `R` and `−R` add up to `cos θ·(H + Hᴴ) + sin θ·i(H − Hᴴ)`, where
//! `H = H(R)`. The weights are real and half the cells suffice, which is a quarter of the work of
//! the complex sum, and every `H(k)` comes out Hermitian to the last bit.

use std::collections::BTreeMap;
use std::sync::Arc;

use tercet_arrays::temporary::Temporary;
use tercet_core::{Array, Call, Complex64, Error, Real, Result, View, ViewMut, host_zeros};

use super::Model;

/// A model's coefficients in one precision, in one backend's memory.
struct Table<R> {
    /// One of each pair `±R`, of shape `(d, pairs)`.
    cells: Array<R>,
    /// The matrices that the cosines weigh, then those of the sines: `(2·pairs, 2n²)`.
    weights: Array<R>,
}

impl<R: Real> Table<R> {
    fn of(model: &Model, call: &Call<'_>) -> Result<Arc<Self>> {
        model.0.tables.get(call.place(), || Self::build(model, call))
    }

    fn build(model: &Model, call: &Call<'_>) -> Result<Self> {
        let (n, size) = (model.orbitals(), model.orbitals().pow(2));
        let mut pairs: BTreeMap<Vec<i32>, Vec<(f64, &[Complex64])>> = BTreeMap::new();
        for (cell, block) in model.cells().zip(model.hoppings().as_slice()?.chunks(size)) {
            let sign = cell.iter().find(|&&index| index != 0).map_or(1, |index| index.signum());
            let leader = cell.iter().map(|index| sign * index).collect();
            pairs.entry(leader).or_default().push((sign.into(), block));
        }
        let mut weights: Vec<R> = host_zeros(2 * pairs.len() * 2 * size)?;
        let (cosines, sines) = weights.split_at_mut(pairs.len() * 2 * size);
        for (pair, blocks) in pairs.values().enumerate() {
            call.poll()?;
            for index in 0..size {
                let (mut even, mut odd) = (Complex64::ZERO, Complex64::ZERO);
                for &(sign, block) in blocks {
                    let (entry, adjoint) =
                        (block[index] / 2.0, block[index % n * n + index / n].conj() / 2.0);
                    even += entry + adjoint;
                    odd += (entry - adjoint) * Complex64::new(0.0, sign);
                }
                let at = 2 * (pair * size + index);
                (cosines[at], cosines[at + 1]) = (R::of(even.re), R::of(even.im));
                (sines[at], sines[at + 1]) = (R::of(odd.re), R::of(odd.im));
            }
        }
        if !weights.iter().all(|weight| weight.is_finite()) {
            return Err(Error::invalid(format!(
                "{}: the model's hoppings are too large for {}.",
                call.kernel(),
                R::DTYPE
            )));
        }
        let cells = (0..model.dimensions())
            .flat_map(|axis| pairs.keys().map(move |cell| R::of(cell[axis].into())));
        Ok(Self {
            cells: call
                .adopt(Array::from_vec(cells.collect(), [model.dimensions(), pairs.len()])?)?,
            weights: call.adopt(Array::from_vec(weights, [2 * pairs.len(), 2 * size])?)?,
        })
    }
}

/// Forms `H(k)` for a chunk of k-points at a time.
pub(super) struct BlochSum<'a, R: Real> {
    call: &'a Call<'a>,
    table: Arc<Table<R>>,
    /// The most k-points in a chunk.
    pub(super) chunk: usize,
    /// Room for a chunk's phases, and for its Hamiltonians.
    phases: Temporary<R>,
    matrices: Temporary<R>,
}

impl<'a, R: Real> BlochSum<'a, R> {
    pub(super) fn new(model: &Model, call: &'a Call<'a>, points: usize) -> Result<Self> {
        let table = Table::<R>::of(model, call)?;
        let sizes = table.weights.shape();
        // The Hamiltonians count twice, to leave room for the eigenvectors.
        let chunk = call
            .backend()
            .chunk_members((sizes[0] + 2 * sizes[1]) * size_of::<R>())
            .min(points.max(1));
        let phases = Temporary::new(call, &[chunk, sizes[0]])?;
        let matrices = Temporary::new(call, &[chunk, sizes[1]])?;
        Ok(Self { call, table, chunk, phases, matrices })
    }

    /// Writes `H(k)` for a chunk of points to the contiguous `target`.
    pub(super) fn write(&mut self, k: View<'_, R>, target: ViewMut<'_, R::Complex>) -> Result<()> {
        Self::multiply(self.call, &self.table, k, &mut self.phases, target.into_parts())
    }

    /// `H(k)` for a chunk of points, in a temporary.
    pub(super) fn evaluate(&mut self, k: View<'_, R>) -> Result<View<'_, R::Complex>> {
        let points = k.layout().len() / self.table.cells.shape()[0];
        Self::multiply(
            self.call,
            &self.table,
            k,
            &mut self.phases,
            self.matrices.view_mut().slice(0, 0..points, 1)?,
        )?;
        self.matrices.view().slice(0, 0..points, 1)?.into_complex()
    }

    fn multiply(
        call: &Call<'_>,
        table: &Table<R>,
        k: View<'_, R>,
        phases: &mut Temporary<R>,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (dimensions, pairs) = (table.cells.shape()[0], table.cells.shape()[1]);
        let points = k.layout().len() / dimensions;
        let mut phases = phases.view_mut().slice(0, 0..points, 1)?;
        call.real_kernels::<R>().bloch_phases(
            call,
            k.reshape([points, dimensions])?,
            table.cells.view(),
            phases.view_mut().reshape([points, 2, pairs])?,
        )?;
        let target = target.reshape([points, table.weights.shape()[1]])?;
        call.kernels().gemm(call, R::one(), phases.view(), table.weights.view(), R::zero(), target)
    }
}
