//! The constants of the gases that have names. `docs/gases.md` compares each with a second source.

use super::ATMOSPHERE;
use super::molecule::{Molecule, NITROGEN, OXYGEN};
use super::rates::Level;
use crate::HARTREE;

/// Helium's χ³ at 1 bar. It and the ratios to it are after Lehmeier, Leupacher and Penzkofer, Opt. Commun. 56, 67.
const HELIUM: f64 = 4.0 * 3.43e-28 / ATMOSPHERE;

/// Oxygen's ratio, from the n₂ of Zahedpour, Wahlstrand and Milchberg, Opt. Lett. 40, 5794.
const OXYGEN_RATIO: f64 = 22.4;

/// The shares of oxygen and of argon in dry air.
const AIR: [f64; 2] = [0.2095, 0.0093];

pub struct Entry {
    /// The symbol comes first.
    pub names: [&'static str; 2],
    pub chi3: f64,
    /// What is ionised, with its share of the molecules.
    pub levels: &'static [(Level, f64)],
    pub molecules: &'static [(Molecule, f64)],
    /// The first is the default.
    pub fits: &'static [Fit],
}

pub struct Fit {
    pub name: &'static str,
    /// B at 1 bar, and C in µm².
    pub terms: &'static [[f64; 2]],
    /// Below the first there is no light, and below the second the fit is extrapolated.
    pub shortest: [f64; 2],
}

/// From `n − 1 = A/(S − λ⁻²)` at one atmosphere and 273.15 K.
const fn pole(a: f64, s: f64) -> [f64; 2] {
    [2.0 * a / s / ATMOSPHERE, 1.0 / s]
}

/// An atom, with its energy and the polarisabilities of itself and its ion in atomic units.
const fn atom(energy: f64, orbital: usize, polarisabilities: [f64; 2]) -> (Level, f64) {
    (Level { orbital, polarisabilities, ..Level::plain(energy * HARTREE) }, 1.0)
}

/// A molecule, with the effective charge that Talebpour, Yang and Chin fitted to its yield (Opt. Commun. 163, 29).
const fn molecule(energy: f64, charge: f64, share: f64) -> (Level, f64) {
    (Level { charge, ..Level::plain(energy * HARTREE) }, share)
}

/// Börzsönyi, Heiner, Kalashnikov, Kovács and Osvay, Appl. Opt. 47, 4856.
const fn borzsonyi(terms: &'static [[f64; 2]], shortest: [f64; 2]) -> Fit {
    Fit { name: "borzsonyi", terms, shortest }
}

/// Bideau-Mehu, Guern, Abjean and Johannin-Gilles, J. Quant. Spectrosc. Radiat. Transfer 25, 395.
const fn bideau_mehu(terms: &'static [[f64; 2]], shortest: f64) -> Fit {
    Fit { name: "bideau-mehu", terms, shortest: [shortest, shortest.max(140.4e-9)] }
}

pub const GASES: [Entry; 7] = [
    Entry {
        names: ["He", "helium"],
        chi3: HELIUM,
        levels: &[atom(0.9036, 0, [1.3207, 0.2811])],
        molecules: &[],
        fits: &[
            // Mansfield and Peck, J. Opt. Soc. Am. 59, 199.
            Fit { name: "mansfield", terms: &[pole(0.01470091, 423.98)], shortest: [90e-9; 2] },
            borzsonyi(&[[4977.77e-8, 28.54e-6], [1856.94e-8, 7.76e-3]], [110e-9, 200e-9]),
            // Ermolov, Mak, Frosz, Travers and Russell, Phys. Rev. A 92, 033821.
            Fit {
                name: "ermolov",
                terms: &[
                    [2.16463842e-5 / ATMOSPHERE, -6.80769781e-4],
                    [2.10561127e-7 / ATMOSPHERE, 5.13251289e-3],
                    [4.75092720e-5 / ATMOSPHERE, 3.18621354e-3],
                ],
                shortest: [90e-9; 2],
            },
        ],
    },
    Entry {
        names: ["Ne", "neon"],
        chi3: 1.8 * HELIUM,
        levels: &[atom(0.7925, 1, [2.376, 1.2417])],
        molecules: &[],
        fits: &[
            borzsonyi(&[[9154.48e-8, 656.97e-6], [4018.63e-8, 5.728e-3]], [100e-9, 200e-9]),
            // Cuthbertson and Cuthbertson, Proc. R. Soc. A 135, 40. Bideau-Mehu's formula for neon has a misprint,
            // and its usual correction is 2 % below the data that it was fitted to.
            Fit {
                name: "cuthbertson",
                terms: &[pole(0.02907388, 435.71376)],
                shortest: [100e-9, 200e-9],
            },
        ],
    },
    Entry {
        names: ["Ar", "argon"],
        chi3: 23.5 * HELIUM,
        levels: &[atom(0.5792, 1, [10.762, 6.807])],
        molecules: &[],
        fits: &[
            borzsonyi(&[[20332.29e-8, 206.12e-6], [34458.31e-8, 8.066e-3]], [120e-9, 200e-9]),
            bideau_mehu(
                &[pole(2.50141e-3, 91.012), pole(5.00283e-4, 87.892), pole(5.22343e-2, 214.02)],
                120e-9,
            ),
        ],
    },
    Entry {
        names: ["Kr", "krypton"],
        chi3: 64.0 * HELIUM,
        levels: &[atom(0.5142, 1, [0.0; 2])],
        molecules: &[],
        fits: &[
            borzsonyi(&[[26102.88e-8, 2.01e-6], [56946.82e-8, 10.043e-3]], [135e-9, 200e-9]),
            bideau_mehu(
                &[pole(0.00253637, 65.4742), pole(0.00273649, 73.698), pole(0.0620802, 181.08)],
                135e-9,
            ),
        ],
    },
    Entry {
        names: ["Xe", "xenon"],
        chi3: 188.2 * HELIUM,
        levels: &[atom(0.4458, 1, [0.0; 2])],
        molecules: &[],
        fits: &[
            borzsonyi(&[[103701.61e-8, 12750e-6], [31228.61e-8, 0.561e-3]], [160e-9, 220e-9]),
            bideau_mehu(
                &[pole(0.00322869, 46.301), pole(0.00355393, 59.578), pole(0.0606764, 112.74)],
                160e-9,
            ),
        ],
    },
    Entry {
        names: ["N2", "nitrogen"],
        chi3: 21.1 * HELIUM,
        levels: &[molecule(0.5726, 0.9, 1.0)],
        molecules: &[(NITROGEN, 1.0)],
        fits: &[
            borzsonyi(&[[39209.95e-8, 1146.24e-6], [18806.48e-8, 13.476e-3]], [150e-9, 250e-9]),
            // Peck and Khanna, J. Opt. Soc. Am. 56, 1059.
            Fit {
                name: "peck",
                terms: &[[2.0 * 6.8552e-5 / ATMOSPHERE, 0.0], pole(3.243157e-2, 144.0)],
                shortest: [150e-9, 200e-9],
            },
        ],
    },
    // Its argon is ionised as nitrogen is, whose energy is nearly the same.
    Entry {
        names: ["air", "dryair"],
        chi3: ((1.0 - AIR[0] - AIR[1]) * 21.1 + AIR[0] * OXYGEN_RATIO + AIR[1] * 23.5) * HELIUM,
        levels: &[molecule(0.5726, 0.9, 1.0 - AIR[0]), molecule(0.4436, 0.53, AIR[0])],
        molecules: &[(NITROGEN, 1.0 - AIR[0] - AIR[1]), (OXYGEN, AIR[0])],
        fits: &[
            borzsonyi(&[[14926.44e-8, 19.36e-6], [41807.57e-8, 7.434e-3]], [185e-9, 230e-9]),
            // Peck and Reeder, J. Opt. Soc. Am. 62, 958, whose air is at 288.15 K.
            Fit {
                name: "peck",
                terms: &[
                    [2.0 * 8.06051e-5 * WARMER / ATMOSPHERE, 0.0],
                    pole(2.480990e-2 * WARMER, 132.274),
                    pole(1.74557e-4 * WARMER, 39.32957),
                ],
                shortest: [185e-9; 2],
            },
        ],
    },
];

const WARMER: f64 = 288.15 / 273.15;
