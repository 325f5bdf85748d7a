//! The kernel polynomial method (Weiße, Wellein, Alvermann and Fehske, Rev. Mod. Phys. 78, 275).
//!
//! A matrix is checked ([`hermitian`]), bounded ([`bounds`]), and scaled and renumbered
//! ([`ordering`]), all once for its values. Start vectors ([`start`]) then go through the recurrence
//! ([`run`]) in blocks, and the [`Moments`] that come back are summed into a result ([`series`], [`sum`])
//! with its error ([`bias`]).
//! Any other operator takes the same way without the renumbering ([`subject`]).

mod bias;
mod bounds;
mod conductivity;
mod evolve;
mod fermi;
mod geometry;
mod hermitian;
mod kernel;
mod moments;
mod options;
mod ordering;
mod polynomial;
mod run;
mod series;
mod start;
mod subject;
mod sum;
mod value;

pub use conductivity::{Conductivity, ConductivityOptions, conductivity};
pub use evolve::{EvolveOptions, evolve};
pub use geometry::{Geometry, conductance_unit};
pub use kernel::Kernel;
pub use moments::moments;
pub use options::MomentOptions;
pub(crate) use polynomial::sparse_polynomial;
pub use series::SeriesOptions;
pub use sum::Estimate;
use tercet_core::{Call, Error, Real, Result};
pub use value::{Moments, Origin, Sample};

use crate::sparse::Stored;

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("kpm: {problem}."))
}

/// Refuses a sparse matrix that is not Hermitian, in the name of another call.
pub(crate) fn check_sparse<R: Real>(call: &Call<'_>, matrix: &Stored<R>) -> Result<()> {
    let renamed = |error: Error| {
        Error::new(error.kind(), error.to_string().replacen("kpm", call.kernel(), 1))
    };
    hermitian::Hermitian::of(call, matrix).map(drop).map_err(renamed)
}

/// An interval that holds its spectrum.
pub(crate) fn sparse_bounds<R: Real>(call: &Call<'_>, matrix: &Stored<R>) -> Result<[f64; 2]> {
    bounds::Bounds::choose(call, matrix, None).map(|bounds| [bounds.low, bounds.high])
}
