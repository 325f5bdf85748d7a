//! Roots, minima, derivatives, integrals and ODEs.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod callee;
pub mod differentiate;
pub mod integrate;
pub mod optimize;
mod solver;
