//! Choosing a backend for a problem.

use tercet_core::{DType, Scalar};

use crate::ComputeBackend;

/// The size of a problem, for [`select_backend`].
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    dtype: DType,
    order: usize,
    batch: usize,
}

impl Workload {
    /// `batch` Hermitian matrices of this order, with eigenvectors.
    pub fn eigh<T: Scalar>(order: usize, batch: usize) -> Self {
        Self { dtype: T::DTYPE, order, batch }
    }

    /// A model's bands at this many k-points.
    pub fn bands<R: crate::Real>(model: &crate::tb::Model, points: usize) -> Self {
        Self::eigh::<R::Complex>(model.orbitals(), points)
    }
}

/// A backend, and why it was chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// The backend to open.
    pub backend: ComputeBackend,
    /// The reason, in words.
    pub reason: String,
}

/// The backend that should be fastest for a workload.
pub fn select_backend(workload: &Workload) -> Choice {
    let backend = ComputeBackend::CpuMulti.resolve();
    let Workload { dtype, order, batch } = workload;
    let reason = format!(
        "{} for {batch} {dtype} matrices of order {order}: this build has no GPU backend",
        backend.name()
    );
    tracing::info!("{reason}");
    Choice { backend, reason }
}
