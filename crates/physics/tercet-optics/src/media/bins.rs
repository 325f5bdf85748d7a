//! The bins of a grid that may hold light.

use tercet_core::{Complex64, Result};

use crate::{Absorber, Grid, invalid};

/// The frame's β₀ and β₁ come from β at these multiples of a spacing from ω₀.
pub const STENCIL: [f64; 5] = [0.0, -1.0, 1.0, -2.0, 2.0];

/// That spacing as a share of ω₀, unless the band is narrower.
const SPACING: f64 = 1e-3;

pub struct Bins<'a> {
    pub grid: &'a Grid,
    open: Vec<bool>,
    /// Of the open bins.
    pub omega: Vec<f64>,
    /// The loss of amplitude that an absorber adds to each of them.
    pub absorption: Vec<f64>,
    /// A harmonic feels the slip between phase and group velocity, which an envelope alone does not.
    keeps_slip: bool,
    spacing: f64,
}

impl<'a> Bins<'a> {
    pub fn new(
        grid: &'a Grid,
        open: Vec<bool>,
        third_harmonic: bool,
        (absorber, length): (&Absorber, f64),
    ) -> Result<Self> {
        if third_harmonic {
            grid.check_third_harmonic()?;
        }
        let all = grid.bin_frequencies().into_iter().zip(&open);
        let (omega, omega0): (Vec<_>, _) =
            (all.filter(|bin| *bin.1).map(|bin| bin.0).collect(), grid.omega0());
        if omega.len() < 2 {
            return Err(invalid(
                "Grid",
                "the band holds fewer than two frequencies. Widen it, or the window",
            ));
        }
        let (low, high) =
            omega.iter().fold((omega0, omega0), |(a, b), &own| (a.min(own), b.max(own)));
        let room = (omega0 - low).min(high - omega0).max(1.0 / grid.window());
        Ok(Self {
            grid,
            open,
            absorption: absorber.in_frequency(&omega, omega0, length),
            omega,
            keeps_slip: third_harmonic || grid.is_carrier_resolved(),
            spacing: (SPACING * omega0).min(room / 2.5),
        })
    }

    /// 1 for each open bin, and else 0.
    pub fn mask(&self) -> Vec<f64> {
        self.open.iter().map(|&is_open| is_open.into()).collect()
    }

    /// The frequencies at which the frame needs β.
    pub fn stencil(&self) -> [f64; STENCIL.len()] {
        STENCIL.map(|offset| self.grid.omega0() + offset * self.spacing)
    }

    /// β₁, from β at those.
    pub fn slope(&self, [_, a, b, c, d]: [f64; STENCIL.len()]) -> f64 {
        (8.0 * (b - a) - (d - c)) / (12.0 * self.spacing)
    }

    /// What the motion of the frame takes off β, at an open bin.
    pub fn frame(&self, [beta0, beta1]: [f64; 2], at: usize) -> f64 {
        let omega0 = self.grid.omega0();
        beta1 * (self.omega[at] - omega0) + if self.keeps_slip { beta1 * omega0 } else { beta0 }
    }

    /// β₀ and β₁ of a function of ω.
    pub fn motion(&self, beta: impl Fn(f64) -> f64) -> [f64; 2] {
        let values = self.stencil().map(beta);
        [values[0], self.slope(values)]
    }

    /// For each bin of the grid, its number if it is open.
    pub fn numbers(&self) -> impl Iterator<Item = Option<usize>> {
        let mut numbers = 0..;
        self.open.iter().map(move |&is_open| is_open.then(|| numbers.next()).flatten())
    }

    /// A factor as the state sees it. A real field's half spectrum holds the terms that go as `e^(+iωt)`.
    pub fn stored(&self, value: Complex64) -> Complex64 {
        if self.grid.is_carrier_resolved() { value.conj() } else { value }
    }

    /// A row of the state, from the factor of each open bin.
    pub fn row(&self, entry: impl Fn(usize) -> Complex64) -> impl Iterator<Item = Complex64> {
        self.numbers().map(move |at| self.stored(at.map(&entry).unwrap_or_default()))
    }
}
