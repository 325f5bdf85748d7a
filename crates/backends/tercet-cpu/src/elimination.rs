//! Sparse elimination, by faer.

use bytemuck::{cast_slice, cast_slice_mut};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::lu::{LuRef, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par};
use tercet_core::contracts::{Factors, Pattern, SparseFactorise};
use tercet_core::{Call, Complex64, Error, ErrorKind, Result};

use crate::Cpu;
use crate::pack::Element;

/// Vectors that share one pass over the factors.
const VECTORS_IN_A_TASK: usize = 8;

/// A guess at the time of a solve for each row, which is only to wake the threads.
const NANOS_A_ROW: f64 = 100.0;

/// The factors of the transpose, since faer reads the rows as columns.
struct Transposed<'a, T> {
    cpu: &'a Cpu,
    symbolic: SymbolicLu<usize>,
    numeric: NumericLu<usize, T>,
}

impl SparseFactorise for Cpu {
    fn factorise_sparse(
        &self,
        call: &Call<'_>,
        pattern: &Pattern,
        values: &[f64],
        parts: usize,
    ) -> Result<Box<dyn Factors + '_>> {
        Ok(match parts {
            1 => Box::new(self.eliminate::<f64>(call, pattern, values)?),
            _ => Box::new(self.eliminate::<Complex64>(call, pattern, cast_slice(values))?),
        })
    }
}

fn too_large<E>(call: &Call<'_>) -> impl Fn(E) -> Error + use<E> {
    let kernel = call.kernel();
    move |_| {
        let message = format!(
            "{kernel}: the sparse factors do not fit the host's memory. Use the filter, which needs only products."
        );
        Error::new(ErrorKind::OutOfMemory, message)
    }
}

impl Cpu {
    fn eliminate<T: Element>(
        &self,
        call: &Call<'_>,
        pattern: &Pattern,
        values: &[T],
    ) -> Result<Transposed<'_, T>> {
        let [offsets, indices] = [pattern.offsets(), pattern.indices()]
            .map(|narrow| narrow.iter().map(|&index| index as usize).collect::<Vec<_>>());
        let n = pattern.rows();
        let places = SymbolicSparseColMatRef::new_checked(n, n, &offsets, None, &indices);
        let symbolic =
            factorize_symbolic_lu(places, Default::default()).map_err(too_large(call))?;
        let (mut numeric, threads) =
            (NumericLu::new(), self.pool.threads_for(n as f64 * NANOS_A_ROW));
        let mut work = || {
            let par = if threads > 1 { Par::rayon(threads) } else { Par::Seq };
            let needs = symbolic.factorize_numeric_lu_scratch::<T>(par, Default::default());
            let mut room = MemBuffer::try_new(needs).map_err(too_large(call))?;
            let (matrix, stack) = (SparseColMatRef::new(places, values), MemStack::new(&mut room));
            let outcome =
                symbolic.factorize_numeric_lu(&mut numeric, matrix, par, stack, Default::default());
            outcome.map(drop).map_err(too_large(call))
        };
        if threads > 1 { self.pool.install(work)? } else { work() }?;
        Ok(Transposed { cpu: self, symbolic, numeric })
    }
}

impl<T: Element> Factors for Transposed<'_, T> {
    fn solve(&self, call: &Call<'_>, vectors: &mut [f64]) -> Result<()> {
        let (n, vectors) = (self.symbolic.nrows(), cast_slice_mut::<f64, T>(vectors));
        let nanos = vectors.len() as f64 * NANOS_A_ROW;
        self.cpu.pool.run(call, nanos, vectors.chunks_mut(VECTORS_IN_A_TASK * n), |some| {
            let count = some.len() / n;
            let needs = self.symbolic.solve_transpose_in_place_scratch::<T>(count, Par::Seq);
            let mut room = MemBuffer::try_new(needs).map_err(too_large(call))?;
            let sides = MatMut::from_column_major_slice_mut(some, n, count);
            LuRef::new_unchecked(&self.symbolic, &self.numeric).solve_transpose_in_place_with_conj(
                Conj::No,
                sides,
                Par::Seq,
                MemStack::new(&mut room),
            );
            Ok(())
        })
    }
}
