//! The unit of a spectrum's first column.

use std::f64::consts::TAU;
use std::fmt;
use std::str::FromStr;

use tercet_core::{Error, Result};
use tercet_optics::LIGHT;

/// The unit of a spectrum's first column. It parses from `nm`, `µm`, `um`, `m`, `THz`, `PHz`, `Hz`, `cm-1`, `eV`
/// or `rad/s`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpectrumUnit {
    /// Its names, in lower case but for the first.
    names: &'static [&'static str],
    /// In m for a wavelength, and else in rad/s.
    pub(super) size: f64,
    pub(super) is_wavelength: bool,
}

const fn unit(names: &'static [&'static str], size: f64, is_wavelength: bool) -> SpectrumUnit {
    SpectrumUnit { names, size, is_wavelength }
}

/// The first [`USUAL`] are guessed from the numbers where a file names none.
pub const UNITS: [SpectrumUnit; 11] = [
    unit(&["nm", "nanometer", "nanometers", "nanometre", "nanometres"], 1e-9, true),
    unit(
        &[
            "µm",
            "μm",
            "um",
            "\u{fffd}m",
            "micron",
            "microns",
            "micrometer",
            "micrometers",
            "micrometre",
            "micrometres",
        ],
        1e-6,
        true,
    ),
    unit(&["THz", "terahertz"], TAU * 1e12, false),
    unit(&["m"], 1.0, true),
    unit(&["Hz"], TAU, false),
    unit(&["cm-1", "cm^-1", "1/cm", "cm⁻¹"], TAU * LIGHT * 100.0, false),
    unit(&["PHz"], TAU * 1e15, false),
    unit(&["eV"], 1.519_267_447_878_626e15, false),
    unit(&["rad/s"], 1.0, false),
    unit(&["rad/fs"], 1e15, false),
    unit(&["Å", "angstrom", "angstroms"], 1e-10, true),
];

pub const USUAL: usize = 6;

impl SpectrumUnit {
    /// The wavelength, in m, that a number in it stands for.
    pub(super) fn wavelength(&self, value: f64) -> f64 {
        if self.is_wavelength { value * self.size } else { TAU * LIGHT / (value * self.size) }
    }

    /// Those that a line names.
    pub(super) fn named_in(line: &str) -> Vec<Self> {
        let is_part = |c: char| c.is_alphanumeric() || "/^-⁻\u{fffd}".contains(c);
        line.split(|c| !is_part(c)).filter_map(|word| word.parse().ok()).collect()
    }
}

impl FromStr for SpectrumUnit {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let plain = name.trim().to_lowercase();
        UNITS
            .into_iter()
            .find(|own| own.names.iter().any(|own| own.to_lowercase() == plain))
            .ok_or_else(|| {
                let names = UNITS.map(|own| own.names[0]).join(", ");
                Error::invalid(format!(
                    "read_pulse: the unit must be one of {names}, not {name:?}."
                ))
            })
    }
}

impl fmt::Display for SpectrumUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names[0])
    }
}
