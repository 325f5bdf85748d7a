//! Sparse matrices, the operator algebra, Krylov methods, multigrid and Chebyshev series.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

pub mod eigs;
pub mod eigsh;
pub mod factorize;
pub mod fista;
pub mod kpm;
pub mod krylov;
pub mod lanczos;
pub mod multigrid;
pub mod ops;
mod scaling;
mod small;
pub mod sparse;
pub mod workbench;
