//! The Raman response of a gas of linear molecules, from their rotation and their vibration.

use std::f64::consts::{PI, TAU};

use tercet_core::Result;

use super::{ATMOSPHERE, BOLTZMANN, MOLECULES, Raman};
use crate::{HBAR, LIGHT, PERMITTIVITY};

/// The atomic mass unit, in kg.
const DALTON: f64 = 1.660_539_066_6e-27;

/// Rotational levels this many kT up count as empty.
const HIGHEST: f64 = 20.0;

/// Beyond this J the molecule is no longer nearly rigid.
const MAX_LEVELS: usize = 200;

/// A rotational line lasts at most this many seconds, however thin the gas.
const LONGEST_COHERENCE: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Molecule {
    /// The rotational and the centrifugal constant, in 1/m.
    rotation: [f64; 2],
    /// The weights of even and of odd J, from the spins of the nuclei.
    spins: [f64; 2],
    /// `α∥ − α⊥`, as a volume.
    anisotropy: f64,
    /// The full width of a rotational line, in Hz for each amagat.
    broadening: f64,
    /// The wavenumber of the vibration, in 1/m.
    vibration: f64,
    /// The slope of the mean polarisability with the length of the bond, as an area.
    slope: f64,
    /// The reduced mass.
    mass: f64,
    /// The time in which the lines of the vibration's Q branch drift apart.
    dephasing: f64,
}

/// The anisotropies are those of Wahlstrand, Cheng and Milchberg, Phys. Rev. A 85, 043820.
pub const NITROGEN: Molecule = Molecule {
    rotation: [198.958, 5.76e-4],
    spins: [2.0, 1.0],
    anisotropy: 6.7e-31,
    broadening: 3.3e9,
    vibration: 232_990.0,
    slope: 1.75e-20,
    mass: 7.0034 * DALTON,
    dephasing: 6e-12,
};

pub const OXYGEN: Molecule = Molecule {
    rotation: [143.765, 4.86e-4],
    spins: [0.0, 1.0],
    anisotropy: 10.2e-31,
    broadening: 2.6e9,
    vibration: 155_630.0,
    slope: 1.46e-20,
    mass: 7.9997 * DALTON,
    dephasing: 6e-12,
};

impl Molecule {
    /// The angular frequency of a rotational level.
    fn level(&self, j: usize) -> f64 {
        let product = (j * (j + 1)) as f64;
        TAU * LIGHT * (self.rotation[0] * product - self.rotation[1] * product * product)
    }

    /// The frequency of each line from J to J + 2, and what it adds to χ for a steady `|A|²` of 1 V²/m²:
    /// `N·Δα²/(15ε₀ħω) · (J + 1)(J + 2)/(2J + 3) · (ρ_J − ρ_J₊₂)`, where ρ is the population of one state.
    fn lines(&self, temperature: f64) -> Vec<[f64; 2]> {
        let excess = |j: usize| {
            let lowest = self.level(usize::from(self.spins[0] == 0.0));
            HBAR * (self.level(j) - lowest) / (BOLTZMANN * temperature)
        };
        let weight = |j: usize| self.spins[j % 2] * (-excess(j).max(0.0)).exp();
        let levels = (0..MAX_LEVELS).take_while(|&j| excess(j) < HIGHEST);
        let total: f64 = levels.clone().map(|j| (2 * j + 1) as f64 * weight(j)).sum();
        let anisotropy = 4.0 * PI * PERMITTIVITY * self.anisotropy;
        let strength = MOLECULES * anisotropy * anisotropy / (15.0 * PERMITTIVITY * HBAR * total);
        let line = |j: usize| {
            let omega = self.level(j + 2) - self.level(j);
            let coupling = ((j + 1) * (j + 2)) as f64 / (2 * j + 3) as f64;
            [omega, strength * coupling * (weight(j) - weight(j + 2)) / omega]
        };
        levels.filter(|&j| self.spins[j % 2] > 0.0).map(line).collect()
    }

    /// Its response, and the χ³ at the density 1 that this adds in a long pulse. Collisions at the given
    /// `density` damp the rotation.
    pub fn response(&self, temperature: f64, density: f64) -> Result<(Raman, f64)> {
        let coherence = (ATMOSPHERE / (PI * self.broadening * density)).min(LONGEST_COHERENCE);
        let omega = TAU * LIGHT * self.vibration;
        let slope = 4.0 * PI * PERMITTIVITY * self.slope;
        let vibration =
            MOLECULES * slope * slope / (4.0 * PERMITTIVITY * self.mass * omega * omega);
        // Alignment has no trace, so its anisotropic part is 3/2 of its whole. The vibration is isotropic.
        let lines =
            self.lines(temperature).into_iter().map(|[omega, chi]| [omega, coherence, chi, 1.5]);
        let all: Vec<_> = lines.chain([[omega, self.dephasing, vibration, 0.0]]).collect();
        let [frequencies, lifetimes, strengths, shares]: [Vec<_>; 4] =
            std::array::from_fn(|column| all.iter().map(|own| own[column]).collect());
        let periods: Vec<_> = frequencies.iter().map(|omega| omega.recip()).collect();
        // Damping takes a share of each oscillator's area.
        let damped = |at: usize| strengths[at] / (1.0 + (periods[at] / lifetimes[at]).powi(2));
        let areas: Vec<_> = (0..all.len()).map(damped).collect();
        let raman =
            Raman::oscillators(1.0, &periods, &lifetimes, &areas)?.with_anisotropy(&shares)?;
        Ok((raman, areas.iter().sum::<f64>() / 0.75))
    }
}
