//! Plane waves.

mod basis;
mod hamiltonian;
mod waves;

pub use basis::Basis;
pub use hamiltonian::Hamiltonian;
pub use waves::{Waves, grid_shape};
