//! Tight binding, Green's and response functions, and plane waves.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

pub mod green;
pub mod planewave;
pub mod tb;
