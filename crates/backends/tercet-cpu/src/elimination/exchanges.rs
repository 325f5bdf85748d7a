//! LU with row exchanges, by faer.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::lu::{LuRef, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par};
use tercet_core::contracts::{Factors, Pattern};
use tercet_core::{Call, Result};

use super::too_large;
use crate::Cpu;
use crate::pack::Element;

/// The factors of the transpose, since faer reads the rows as columns.
pub struct Transposed<T> {
    symbolic: Arc<SymbolicLu<usize>>,
    numeric: NumericLu<usize, T>,
}

pub fn factorise<T: Element>(
    cpu: &Cpu,
    call: &Call<'_>,
    pattern: &Pattern,
    values: &[T],
) -> Result<Transposed<T>> {
    let [offsets, indices] = [pattern.offsets(), pattern.indices()]
        .map(|narrow| narrow.iter().map(|&index| index as usize).collect::<Vec<_>>());
    let n = pattern.rows();
    let places = SymbolicSparseColMatRef::new_checked(n, n, &offsets, None, &indices);
    let symbolic = pattern
        .cache
        .get((), || factorize_symbolic_lu(places, Default::default()).map_err(too_large(call)))?;
    let mut numeric = NumericLu::new();
    // The largest front of a sample in two dimensions has about √n rows.
    cpu.eliminating((n as f64).powf(1.5), |par| {
        let needs = symbolic.factorize_numeric_lu_scratch::<T>(par, Default::default());
        let mut room = MemBuffer::try_new(needs).map_err(too_large(call))?;
        let (matrix, stack) = (SparseColMatRef::new(places, values), MemStack::new(&mut room));
        let outcome =
            symbolic.factorize_numeric_lu(&mut numeric, matrix, par, stack, Default::default());
        outcome.map(drop).map_err(too_large(call))
    })??;
    Ok(Transposed { symbolic, numeric })
}

impl<T: Element> Factors for Transposed<T> {
    fn solve(&self, call: &Call<'_>, adjoint: bool, vectors: &mut [f64]) -> Result<()> {
        let (n, vectors) = (self.symbolic.nrows(), cast_slice_mut::<f64, T>(vectors));
        let count = vectors.len() / n;
        let needs = self.symbolic.solve_transpose_in_place_scratch::<T>(count, Par::Seq);
        let needs = needs.or(self.symbolic.solve_in_place_scratch::<T>(count, Par::Seq));
        let mut room = MemBuffer::try_new(needs).map_err(too_large(call))?;
        let (sides, stack) =
            (MatMut::from_column_major_slice_mut(vectors, n, count), MemStack::new(&mut room));
        let factors = LuRef::new_unchecked(&self.symbolic, &self.numeric);
        if adjoint {
            factors.solve_in_place_with_conj(Conj::Yes, sides, Par::Seq, stack);
        } else {
            factors.solve_transpose_in_place_with_conj(Conj::No, sides, Par::Seq, stack);
        }
        Ok(())
    }
}
