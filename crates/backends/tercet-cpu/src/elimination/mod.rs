//! Sparse elimination.
//!
//! With pivots on the diagonal, the places of the factors' entries follow from the pattern alone ([`ordering`]). They are
//! kept as dense [`panels`], which faer's Cholesky factorisation fills for a Hermitian matrix, and [`fronts`] for any other.
//! Row exchanges are left to faer's LU ([`exchanges`]).

mod exchanges;
mod fronts;
mod ordering;
mod panels;
mod strips;

use bytemuck::cast_slice;
use faer::Par;
use tercet_core::contracts::{Factors, Pattern, Pivots, SparseFactorise, SparseSystem};
use tercet_core::{Call, Complex64, Error, ErrorKind, Result, Scalar};

use crate::Cpu;
use crate::pack::Element;
use crate::tuning::MIN_THREADED_ELIMINATION;

impl SparseFactorise for Cpu {
    fn factorise_sparse(
        &self,
        call: &Call<'_>,
        SparseSystem { pattern, values, parts }: SparseSystem<'_>,
        pivots: Pivots,
    ) -> Result<Box<dyn Factors>> {
        match parts {
            1 => self.eliminate::<f64>(call, pattern, values, pivots),
            _ => self.eliminate::<Complex64>(call, pattern, cast_slice(values), pivots),
        }
    }
}

fn too_large<E>(call: &Call<'_>) -> impl Fn(E) -> Error + use<E> {
    let kernel = call.kernel();
    move |_| {
        let message = format!(
            "{kernel}: the sparse factors do not fit the host's memory. Use a method that needs only products."
        );
        Error::new(ErrorKind::OutOfMemory, message)
    }
}

impl Cpu {
    fn eliminate<T: Element + Scalar<Real = f64>>(
        &self,
        call: &Call<'_>,
        pattern: &Pattern,
        values: &[T],
        pivots: Pivots,
    ) -> Result<Box<dyn Factors>> {
        if pivots == Pivots::Column {
            return Ok(Box::new(exchanges::factorise(self, call, pattern, values)?));
        }
        let ordering = ordering::Ordering::of(call, pattern)?;
        let (lower, upper) = match pivots {
            Pivots::Hermitian => (ordering.hermitian(self, call, pattern, values)?, None),
            _ => fronts::factorise(self, call, &ordering, pattern, values)
                .map(|[lower, upper]| (lower, Some(upper)))?,
        };
        Ok(Box::new(panels::Panels::new(self.level, ordering, lower, upper)?))
    }

    /// Runs faer on all threads, if its dense products have this many terms.
    fn eliminating<O: Send>(&self, terms: f64, work: impl FnOnce(Par) -> O + Send) -> Result<O> {
        match self.pool.threads() {
            threads @ 2.. if terms >= MIN_THREADED_ELIMINATION => {
                self.pool.install(|| work(Par::rayon(threads)))
            }
            _ => Ok(work(Par::Seq)),
        }
    }
}
