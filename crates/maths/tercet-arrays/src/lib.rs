//! Batches, element-wise work, reductions, indexing, stencils, random numbers and transforms.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

pub mod arrays;
pub mod batch;
pub mod custom;
pub mod discrete;
pub mod elementwise;
mod faults;
pub mod fft;
pub mod fusion;
pub mod join;
pub mod ledger;
pub mod order;
pub mod random;
pub mod stencil;
pub mod temporary;
