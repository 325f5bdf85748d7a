//! Tight-binding models: `H(k) = Σ_R e^{2πi k·R} H(R)`, with `H(R)ₘₙ = ⟨m,0|H|n,R⟩`.

mod bands;
mod berry;
mod bloch;
mod connection;
mod dos;
mod lattice;
mod model;
mod occupation;
mod path;
mod response;
mod supercell;

pub use berry::BerryOptions;
pub use dos::DosOptions;
pub use lattice::Lattice;
pub use model::{Model, ModelOptions};
pub use occupation::{FermiLevel, density_matrix, density_matrix_into, fermi_level};
pub use path::{KPath, PathPoint, SampledPath};
pub use response::{SusceptibilityOptions, rpa, rpa_into};
pub use supercell::SupercellOptions;
