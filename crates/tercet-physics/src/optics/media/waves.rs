//! The linear operator of plane waves, at a density that may vary.

use std::f64::consts::PI;

use tercet_algorithms::propagation::Profile;
use tercet_core::{Complex64, Result};

use super::bins::Bins;
use super::{Filling, Tables};
use crate::optics::{Absorber, LIGHT, Problem, Transverse};

/// A wave whose `k_z` is below this share of the vacuum's k, 78° off the axis, takes no part in the responses.
const LEAST_COSINE: f64 = 0.2;

/// The decay of an evanescent wave is capped at this, over the length.
const MAX_DECAY: f64 = 1e6;

/// `k_z` is a Chebyshev series in the density, long enough for this error of phase up to 45° off the axis.
const PHASE_ERROR: f64 = 1e-9;

const MAX_TERMS: usize = 12;

/// Plane waves in a gas.
pub struct Waves<'a> {
    pub filling: &'a Filling,
    pub tables: Tables<'a>,
    pub bins: Bins<'a>,
    /// For each row of the state: `k⊥²`, and its loss of amplitude times k².
    pub rows: Vec<[f64; 2]>,
}

impl Waves<'_> {
    /// `k_z − ω/c`, and `k_z²` over `(ω/c)²`.
    fn excess(omega: f64, chi: f64, square: f64) -> (f64, f64) {
        let (k, change) = (omega / LIGHT, chi - square * (LIGHT / omega).powi(2));
        (k * change.max(-1.0) / (1.0 + (1.0 + change).max(0.0).sqrt()), 1.0 + change)
    }

    /// `L`, in the frame of the first row, and the weights at the mean density.
    fn translate(&self) -> Result<(Profile, Vec<f64>, Profile)> {
        let (Self { filling, tables, bins, rows }, length) = (self, self.tables.length);
        let ([low, high], omega) = (filling.densities(tables)?, &bins.omega);
        let (mean, half) = ((low + high) / 2.0, (high - low) / 2.0);
        let chi: Vec<_> = omega.iter().map(|&omega| filling.susceptibility(omega)).collect();
        let ratio = half * chi.iter().fold(0.0, |most, own| own.abs().max(most));
        let phase = omega.iter().copied().fold(0.0, f64::max) / LIGHT * length;
        let terms = (1..MAX_TERMS)
            .find(|&k| phase * ratio.powi(k as i32) < PHASE_ERROR)
            .unwrap_or(MAX_TERMS);
        let (len, mut weights) = (rows.len() * bins.grid.bins(), Vec::new());
        let mut basis = tercet_core::host_zeros::<Complex64>(terms * len)?;
        for (&[square, loss], sums) in rows.iter().zip(basis.chunks_mut(bins.grid.bins())) {
            tables.call.poll()?;
            for (at, sum) in bins.numbers().zip(sums) {
                let cosine = at.map_or(0.0, |at| Self::excess(omega[at], mean * chi[at], square).1);
                weights.push(if cosine > LEAST_COSINE.powi(2) {
                    cosine.sqrt().sqrt().recip()
                } else {
                    0.0
                });
                let Some(at) = at else { continue };
                let (k, evanescence) = (omega[at] / LIGHT, (-cosine).max(0.0).sqrt());
                sum.re = -(k * evanescence).min(MAX_DECAY / length)
                    - loss / (k * k)
                    - bins.absorption[at];
            }
        }
        for node in 0..terms {
            let angle = PI * (node as f64 + 0.5) / terms as f64;
            let density = mean + half * angle.cos();
            let frame = bins.motion(|omega| {
                Self::excess(omega, density * filling.susceptibility(omega), rows[0][0]).0
            });
            for (row, &[square, _]) in rows.iter().enumerate() {
                tables.call.poll()?;
                let phase = |at: usize| {
                    Self::excess(omega[at], density * chi[at], square).0 - bins.frame(frame, at)
                };
                let phases: Vec<_> = bins.row(|at| Complex64::I * phase(at)).collect();
                for (term, sums) in basis.chunks_mut(len).enumerate() {
                    let weight = (term as f64 * angle).cos() * if term == 0 { 1.0 } else { 2.0 }
                        / terms as f64;
                    sums[row * phases.len()..]
                        .iter_mut()
                        .zip(&phases)
                        .for_each(|(sum, own)| *sum += weight * own);
                }
            }
        }
        let factors = tables.of_reals(terms > 1, |z| {
            let x = (filling.density(z, length)? - mean) / half;
            Ok(std::iter::successors(Some((1.0, x)), move |&(a, b)| Some((b, 2.0 * x * b - a)))
                .map(|own| own.0)
                .take(terms))
        })?;
        let scalars = tables.of_reals(filling.varies(), |z| {
            let density = filling.density(z, length)?;
            let [here, mean] = [density, mean]
                .map(|own| (1.0 + own * filling.susceptibility(bins.grid.omega0())).sqrt());
            Ok([(mean / here).sqrt(), (mean / here).sqrt(), density, here])
        })?;
        Ok((factors.times_basis(basis)?, weights, scalars))
    }

    pub fn problem(
        &self,
        absorber: &Absorber,
        geometry: Transverse,
        description: Vec<(&str, Vec<f64>)>,
    ) -> Result<Problem> {
        let ((linear, weights, scalars), components) = (self.translate()?, geometry.rows[2]);
        let transverse = Transverse { weights, scalars, ..geometry };
        self.filling.problem(
            (&self.tables, &self.bins, absorber),
            (linear, components),
            transverse,
            description,
        )
    }
}
