//! Calls composed from the kernel contracts. They check arguments once, for every backend.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

pub mod custom;
pub mod eigh;
