//! Nonlinear pulses. A medium is translated on the host into a plain [`Problem`], which every backend then runs alike.
//!
//! Units are SI, and fields go as `e^(−iωt)`.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod bore;
mod compressor;
mod grid;
mod hollow;
mod matter;
mod media;
mod memory;
mod mode_set;
mod options;
mod planes;
mod problem;
pub mod propagation;
mod session;
mod source;
mod spectrum;
mod statistics;
mod transverse;
mod walk;
mod watch;
mod zones;

pub use bore::Bore;
pub use compressor::{Compressed, compress, disperse};
pub use grid::Grid;
pub use hollow::HollowMode;
pub use matter::{Gas, Ionisation, Raman, Solid};
pub use media::{
    Along, Capillary, Coupling, CrossSection, Curve, Fibre, Filling, FreeSpace, Guide, ModeFields,
    PlanarGuide, Wall,
};
pub use memory::check_memory;
pub use options::PropagateOptions;
pub use problem::{Absorber, Medium, Problem};
pub use session::{Journal, Propagation, Session, propagate};
pub use spectrum::Spectrum;
pub use statistics::Statistics;
use tercet_core::{Error, Result};
pub use transverse::{Species, Transverse};

/// The speed of light, in m/s.
pub const LIGHT: f64 = 299_792_458.0;

// In SI units, after CODATA 2018.
const HBAR: f64 = 1.054_571_817e-34;
const CHARGE: f64 = 1.602_176_634e-19;
const ELECTRON_MASS: f64 = 9.109_383_701_5e-31;
const PERMITTIVITY: f64 = 8.854_187_812_8e-12;
const HARTREE: f64 = 4.359_744_722_207_1e-18;

/// The field at a node is in this many V/m, so that its cube fits single precision.
const FIELD_UNIT: f64 = 1e9;

const KERNEL: &str = "propagate";

fn invalid(subject: &str, problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{subject}: {problem}."))
}

fn check_positive(subject: &str, name: &str, value: f64) -> Result<()> {
    if value > 0.0 && value.is_finite() {
        return Ok(());
    }
    Err(invalid(subject, format!("{name} must be positive and finite, not {value:e}")))
}

fn check_finite(subject: &str, name: &str, values: &[f64]) -> Result<()> {
    match values.iter().find(|value| !value.is_finite()) {
        Some(value) => Err(invalid(subject, format!("{name} must be finite, not {value}"))),
        None => Ok(()),
    }
}

fn check_fraction(subject: &str, name: &str, value: f64, most: f64) -> Result<()> {
    if (0.0..=most).contains(&value) {
        return Ok(());
    }
    Err(invalid(subject, format!("{name} must be from 0 to {most}, not {value}")))
}
