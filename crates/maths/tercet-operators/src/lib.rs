//! Sparse matrices, the operator algebra, Krylov methods and Chebyshev series.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

pub mod eigsh;
pub mod kpm;
pub mod krylov;
pub mod lanczos;
pub mod ops;
mod scaling;
pub mod sparse;
pub mod workbench;
