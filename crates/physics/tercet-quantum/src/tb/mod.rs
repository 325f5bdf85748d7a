//! Tight-binding models: `H(k) = Σ_R e^{2πi k·R} H(R)`, with `H(R)ₘₙ = ⟨m,0|H|n,R⟩`.

mod bands;
mod berry;
mod bloch;
mod complex_bands;
mod conductivity;
mod connection;
mod dos;
mod flux;
mod lattice;
mod lead;
mod mesh;
mod model;
mod needs;
mod occupation;
mod path;
mod plane;
mod projection;
mod response;
mod series;
mod slab;
mod supercell;
mod terms;
mod velocity;
mod wilson;
mod z2;

pub use bands::Projected;
pub use conductivity::{HallEstimate, HallOptions, OpticalOptions, RefineOptions};
pub use dos::DosOptions;
pub use lattice::Lattice;
pub use lead::Side;
pub use model::{Model, ModelOptions};
pub use occupation::{FermiLevel, density_matrix, density_matrix_into, fermi_level};
pub use path::{KPath, PathPoint, SampledPath};
pub use plane::BerryOptions;
pub use response::{SusceptibilityOptions, rpa, rpa_into};
pub use supercell::SupercellOptions;
