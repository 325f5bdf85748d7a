//! The Bloch sum as one real matrix product.
//!
//! With `θ = 2π k·R`, the terms of `R` and `−R` add up to `cos θ·(H + Hᴴ) + sin θ·i(H − Hᴴ)`, where
//! `H = H(R)`. The weights are real and half the cells suffice, which is a quarter of the work of
//! the complex sum, and every `H(k)` comes out Hermitian to the last bit.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tercet_core::{
    Array, Call, Complex64, Error, MemoryId, Real, Result, View, ViewMut, host_zeros,
};

use super::Model;

/// A model's coefficients in one precision, in one backend's memory.
struct Table<R> {
    memory: Option<MemoryId>,
    /// One of each pair `±R`, of shape `(d, pairs)`.
    cells: Array<R>,
    /// The matrices that the cosines weigh, then those of the sines: `(2·pairs, 2n²)`.
    weights: Array<R>,
    /// Host temporaries, kept between calls. A device pools its own.
    spare: Mutex<Vec<Array<R>>>,
}

/// The tables built so far, so that a model is sent to a device once.
#[derive(Default)]
pub(super) struct TableCache(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

/// Locks a cache, or gives up: a lock that another thread held at a `fork` is never released.
fn attempt<T>(cache: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    (0..100).find_map(|_| cache.try_lock().inspect_err(|_| std::thread::yield_now()).ok())
}

impl<R: Real> Table<R> {
    fn of(model: &Model, call: &Call<'_>) -> Result<Arc<Self>> {
        let memory = call.backend().memory().map(|memory| memory.id());
        let cache = &model.0.tables.0;
        let cached = attempt(cache).and_then(|tables| {
            tables
                .iter()
                .filter_map(|table| table.clone().downcast::<Self>().ok())
                .find(|table| table.memory == memory)
        });
        if let Some(table) = cached {
            return Ok(table);
        }
        let table = Arc::new(Self::build(model, call, memory)?);
        if let Some(mut tables) = attempt(cache) {
            tables.retain(|other| {
                other.downcast_ref::<Self>().is_none_or(|other| other.memory != memory)
            });
            tables.push(table.clone());
        }
        Ok(table)
    }

    fn build(model: &Model, call: &Call<'_>, memory: Option<MemoryId>) -> Result<Self> {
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
            memory,
            cells: call
                .adopt(Array::from_vec(cells.collect(), [model.dimensions(), pairs.len()])?)?,
            weights: call.adopt(Array::from_vec(weights, [2 * pairs.len(), 2 * size])?)?,
            spare: Mutex::default(),
        })
    }
}

/// Forms `H(k)` for a chunk of k-points at a time.
pub(super) struct BlochSum<'a, R: Real> {
    call: &'a Call<'a>,
    table: Arc<Table<R>>,
    /// The most k-points in a chunk.
    pub(super) chunk: usize,
    /// A chunk's phases and its Hamiltonians, until `drop` takes them.
    scratch: Vec<Array<R>>,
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
        let mut scratch =
            attempt(&table.spare).map(|mut spare| std::mem::take(&mut *spare)).unwrap_or_default();
        if scratch.first().is_none_or(|phases| phases.shape()[0] < chunk) {
            scratch = vec![call.allocate(&[chunk, sizes[0]])?, call.allocate(&[chunk, sizes[1]])?];
        }
        Ok(Self { call, table, chunk, scratch })
    }

    /// Writes `H(k)` for a chunk of points to the contiguous `target`.
    pub(super) fn write(&mut self, k: View<'_, R>, target: ViewMut<'_, R::Complex>) -> Result<()> {
        Self::multiply(self.call, &self.table, k, &mut self.scratch[0], target.into_parts())
    }

    /// `H(k)` for a chunk of points, in a temporary.
    pub(super) fn evaluate(&mut self, k: View<'_, R>) -> Result<View<'_, R::Complex>> {
        let points = k.layout().len() / self.table.cells.shape()[0];
        let (phases, matrices) = self.scratch.split_at_mut(1);
        Self::multiply(
            self.call,
            &self.table,
            k,
            &mut phases[0],
            matrices[0].view_mut().slice(0, 0..points, 1)?,
        )?;
        matrices[0].view().slice(0, 0..points, 1)?.into_complex()
    }

    fn multiply(
        call: &Call<'_>,
        table: &Table<R>,
        k: View<'_, R>,
        phases: &mut Array<R>,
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

impl<R: Real> Drop for BlochSum<'_, R> {
    fn drop(&mut self) {
        if let Some(mut spare) = attempt(&self.table.spare).filter(|_| self.table.memory.is_none())
        {
            std::mem::swap(&mut *spare, &mut self.scratch);
        }
    }
}
