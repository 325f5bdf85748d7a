//! What responds to a pulse: gases and solids, with their constants and their rates of ionisation.

mod catalogue;
mod gas;
mod ionisation;
mod molecule;
mod raman;
mod rates;
mod solid;

pub use gas::Gas;
pub use ionisation::Ionisation;
pub use raman::Raman;
pub(super) use rates::adk_constants;
pub use solid::Solid;

/// The pressure and the temperature at which a gas's density counts as 1.
pub(super) const STANDARD: [f64; 2] = [1e5, 273.15];

const BOLTZMANN: f64 = 1.380_649e-23;

/// The molecules in a m³ there.
const MOLECULES: f64 = STANDARD[0] / (BOLTZMANN * STANDARD[1]);

/// An atmosphere, in bar.
const ATMOSPHERE: f64 = 1.01325;

/// A name without its case, accents and punctuation.
fn plain(name: &str) -> String {
    let name = name.to_lowercase().replace('ö', "o").replace('₂', "2").replace('₃', "3");
    name.chars().filter(|own| own.is_alphanumeric()).collect()
}
