//! Physical models, composed from the kernel contracts.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

pub mod optics;
pub mod planewave;
pub mod tb;
