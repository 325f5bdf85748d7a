//! The Bloch sum as one real matrix product.
//!
//! With `θ = 2π k·R`, the terms of `R` and `−R` add up to `cos θ·(H + Hᴴ) + sin θ·i(H − Hᴴ)`, where
//! `H = H(R)`. The weights are real and half the cells suffice, which is a quarter of the work of
//! the complex sum, and every `H(k)` comes out Hermitian to the last bit. With many cells, the product
//! forms only the real matrix `Re H + Im H`, which holds all of `H` and halves the work again.

use std::collections::BTreeMap;
use std::sync::Arc;

use tercet_arrays::elementwise::apply_within;
use tercet_arrays::temporary::Temporary;
use tercet_core::{Array, Call, Complex64, Error, Real, Result, View, ViewMut, host_zeros};
use tercet_program::Function;

use super::Model;

/// With fewer pairs of cells, unpacking would cost more than it saves.
const MIN_PACKED_PAIRS: usize = 32;

/// Up to this order, a product is quicker than reading the mirrors one by one.
const MAX_UNPACKED_BY_A_PRODUCT: usize = 8;

/// A model's coefficients in one precision, in one backend's memory.
struct Table<R> {
    /// One of each pair `±R`, of shape `(d, pairs)`.
    cells: Array<R>,
    /// The matrices that the cosines weigh, then those of the sines: `(2·pairs, 2n²)`, or half as wide if they are packed.
    weights: Array<R>,
    orbitals: usize,
    unpack: Option<Unpack<R>>,
}

/// Each element is the sum and the difference of a packed one and its mirror.
enum Unpack<R> {
    /// By a matrix `(n², 2n²)` of signs.
    Product(Array<R>),
    Map(Function<'static>),
}

impl<R: Real> Unpack<R> {
    fn new(call: &Call<'_>, n: usize) -> Result<Self> {
        if n > MAX_UNPACKED_BY_A_PRODUCT {
            return Function::new(|[own, mirror]| [own + mirror, own - mirror]).map(Self::Map);
        }
        let sign = |at: usize| {
            let (from, to) = (at / (2 * n * n), at / 2 % (n * n));
            R::of(
                f64::from(from == to)
                    + [1.0, -1.0][at % 2] * f64::from(from == to % n * n + to / n),
            )
        };
        let signs = Array::from_vec((0..2 * n.pow(4)).map(sign).collect(), [n * n, 2 * n * n])?;
        call.adopt(signs).map(Self::Product)
    }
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
        let is_packed = model.is_hermitian() && pairs.len() >= MIN_PACKED_PAIRS;
        let parts = if is_packed { 1 } else { 2 };
        let mut weights: Vec<R> = host_zeros(2 * pairs.len() * parts * size)?;
        let (cosines, sines) = weights.split_at_mut(pairs.len() * parts * size);
        for (pair, blocks) in pairs.values().enumerate() {
            call.poll()?;
            for index in 0..size {
                let (mut even, mut odd) = (Complex64::ZERO, Complex64::ZERO);
                for &(sign, block) in blocks {
                    let (entry, adjoint) = match model.is_hermitian() {
                        true => (block[index] / 2.0, block[index % n * n + index / n].conj() / 2.0),
                        false => (block[index], Complex64::ZERO),
                    };
                    even += entry + adjoint;
                    odd += (entry - adjoint) * Complex64::new(0.0, sign);
                }
                for (all, sum) in [(&mut *cosines, even), (&mut *sines, odd)] {
                    let own = if is_packed {
                        [sum.re / 2.0 + sum.im / 2.0, 0.0]
                    } else {
                        [sum.re, sum.im]
                    };
                    all[parts * (pair * size + index)..][..parts]
                        .copy_from_slice(&own.map(R::of)[..parts]);
                }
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
            weights: call.adopt(Array::from_vec(weights, [2 * pairs.len(), parts * size])?)?,
            orbitals: n,
            unpack: is_packed.then(|| Unpack::new(call, n)).transpose()?,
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
        let sizes = [table.weights.shape()[0], 2 * table.orbitals.pow(2)];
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

    /// The same for any number of points.
    pub(super) fn write_all(
        &mut self,
        k: View<'_, R>,
        mut target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let d = self.table.cells.shape()[0];
        let points = k.layout().len() / d;
        let size = target.layout().len() / points;
        (0..points).step_by(self.chunk).try_for_each(|first| {
            let end = points.min(first + self.chunk);
            self.write(
                k.clone().flat(first * d..end * d)?,
                target.view_mut().flat(first * size..end * size)?,
            )
        })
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
        let (n, width) = (table.orbitals, table.weights.shape()[1]);
        let sum = |target: ViewMut<'_, R>| {
            let target = target.reshape([points, width])?;
            call.kernels().gemm(
                call,
                R::one(),
                phases.view(),
                table.weights.view(),
                R::zero(),
                target,
            )
        };
        let Some(unpack) = &table.unpack else { return sum(target) };
        let mut packed = Temporary::new(call, &[points, n, n])?;
        sum(packed.view_mut())?;
        let unpack = match unpack {
            Unpack::Map(function) => function,
            Unpack::Product(signs) => {
                let (packed, target) =
                    (packed.view().reshape([points, width])?, target.reshape([points, 2 * width])?);
                return call.kernels().gemm(
                    call,
                    R::one(),
                    packed,
                    signs.view(),
                    R::zero(),
                    target,
                );
            }
        };
        let args = [packed.view().into(), packed.view().swap_axes(1, 2)?.into()];
        apply_within(
            call,
            unpack,
            &args,
            target.reshape([points, n, n, 2])?.joined::<R::Complex>()?,
        )
    }
}
