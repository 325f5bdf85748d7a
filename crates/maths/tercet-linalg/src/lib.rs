//! Dense products, factorisations and eigenproblems.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod combination;
pub mod decompose;
pub mod eigh;
pub mod factorise;
pub mod fused;
pub mod matmul;
mod norms;
mod options;
mod square;
pub mod stack;
pub mod vectors;
