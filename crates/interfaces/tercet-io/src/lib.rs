//! File formats.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod kpoints;
pub mod matrix_market;
pub mod output;
mod path;
#[cfg(feature = "hdf5")]
pub mod run_file;
#[cfg(feature = "toml")]
pub mod run_plan;
mod spectrum;
mod text;
mod wannier90;

pub use kpoints::read_kpoints;
pub use path::{is_gamma, parse_path};
pub use spectrum::{SpectrumOptions, SpectrumUnit, read_spectrum};
pub use wannier90::{read_wannier90, wannier90_files, wannier90_name};
