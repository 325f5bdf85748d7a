//! The linear operator of plane waves, at a density that may vary.

use std::collections::HashMap;
use std::f64::consts::PI;

use tercet_core::{Complex64, Result};

use super::bins::Bins;
use super::filling::middles;
use super::{Filling, Tables};
use crate::{Absorber, LIGHT, Problem, Transverse, invalid};

/// A wave whose `k_z` is below this share of the vacuum's k, 78° off the axis, takes no part in the responses.
const LEAST_COSINE: f64 = 0.2;

/// The decay of an evanescent wave is capped at this, over the length.
const MAX_DECAY: f64 = 1e6;

/// `k_z` is a Chebyshev series in the density, long enough for this error of phase up to 45° off the axis.
const PHASE_ERROR: f64 = 1e-9;

const MAX_TERMS: usize = 12;

/// The series in several densities may have this many nodes.
const MAX_NODES: usize = 1 << 12;

/// Rows share their tables if that makes them this many times shorter.
const WORTH_SHARING: usize = 3;

/// Plane waves in matter.
pub struct Waves<'a> {
    pub filling: &'a Filling,
    pub tables: Tables<'a>,
    pub bins: Bins<'a>,
    /// One for each row of the state.
    pub rows: Vec<Wave>,
    /// At each open bin, for a field along any walls and for one across them: the loss of amplitude over θ².
    pub walls: Vec<[Complex64; 2]>,
}

#[derive(Clone, Copy)]
pub struct Wave {
    /// `k⊥²`
    pub square: f64,
    /// The part of that towards the walls.
    pub across: f64,
    /// 1 for a field across the walls, and else 0.
    pub side: usize,
}

/// A Chebyshev series in each of the densities, whose orders add up to less than `terms`.
struct Series {
    ranges: Vec<[f64; 2]>,
    terms: usize,
    /// The index of a node in each density. Those with a small enough sum are also the orders of a term.
    nodes: Vec<Vec<usize>>,
}

impl Series {
    fn new(ranges: Vec<[f64; 2]>, terms: usize) -> Result<Self> {
        let counts = ranges.iter().map(|[low, high]| if low < high { terms } else { 1 });
        if counts.clone().fold(1, usize::saturating_mul) > MAX_NODES {
            return Err(invalid(
                "Gas",
                "too many pressures vary on their own for free space. Join some in a mixture",
            ));
        }
        let nodes = counts.fold(vec![Vec::new()], |all, count| {
            all.iter()
                .flat_map(|own| (0..count).map(move |at| [&own[..], &[at]].concat()))
                .collect()
        });
        Ok(Self { ranges, terms, nodes })
    }

    fn orders(&self) -> impl Iterator<Item = &Vec<usize>> {
        self.nodes.iter().filter(|own| own.iter().sum::<usize>() < self.terms)
    }

    fn angle(&self, node: usize) -> f64 {
        PI * (node as f64 + 0.5) / self.terms as f64
    }

    fn densities(&self, node: &[usize]) -> Vec<f64> {
        let density = |(&[low, high], &at): (&[f64; 2], _)| {
            (low + high + (high - low) * self.angle(at).cos()) / 2.0
        };
        self.ranges.iter().zip(node).map(density).collect()
    }

    /// The weight of a node in each term.
    fn weights(&self, node: &[usize]) -> Vec<f64> {
        let factor = |(&order, &at): (&usize, &usize)| {
            if order == 0 { 1.0 } else { 2.0 * (order as f64 * self.angle(at)).cos() }
        };
        let weight = |orders: &Vec<usize>| orders.iter().zip(node).map(factor).product::<f64>();
        self.orders().map(|orders| weight(orders) / self.nodes.len() as f64).collect()
    }

    /// The value of each term at some densities.
    fn at(&self, densities: &[f64]) -> Vec<f64> {
        let factor = |((&order, [low, high]), density): ((&usize, &[f64; 2]), &f64)| {
            let x = (2.0 * density - low - high) / (high - low);
            (0..order).fold((1.0, x), |(a, b), _| (b, 2.0 * x * b - a)).0
        };
        self.orders()
            .map(|own| own.iter().zip(&self.ranges).zip(densities).map(factor).product())
            .collect()
    }
}

impl Waves<'_> {
    /// `k_z − ω/c`, and `k_z²` over `(ω/c)²`.
    fn excess(omega: f64, chi: f64, square: f64) -> (f64, f64) {
        let (k, change) = (omega / LIGHT, chi - square * (LIGHT / omega).powi(2));
        (k * change.max(-1.0) / (1.0 + (1.0 + change).max(0.0).sqrt()), 1.0 + change)
    }

    /// The distinct rows, and the number among them of each row, unless too few are alike.
    fn classes(&self) -> (Vec<Wave>, Vec<usize>) {
        let (mut distinct, mut known) = (Vec::new(), HashMap::new());
        let class = |wave: &Wave| {
            *known.entry((wave.square.to_bits(), wave.across.to_bits(), wave.side)).or_insert_with(
                || {
                    distinct.push(*wave);
                    distinct.len() - 1
                },
            )
        };
        let classes: Vec<_> = self.rows.iter().map(class).collect();
        if WORTH_SHARING * distinct.len() > classes.len() {
            return (self.rows.clone(), Vec::new());
        }
        (distinct, classes)
    }

    /// One that is long enough.
    fn series(&self) -> Result<Series> {
        let (ranges, omega) = (self.filling.ranges(&self.tables)?, &self.bins.omega);
        let halves: Vec<_> = ranges.iter().map(|[low, high]| (high - low) / 2.0).collect();
        let changes = omega.iter().map(|&omega| self.filling.susceptibility(&halves, omega).abs());
        let ratio = changes.fold(0.0, f64::max);
        let phase = omega.iter().copied().fold(0.0, f64::max) / LIGHT * self.tables.length;
        let terms = (1..MAX_TERMS).find(|&k| phase * ratio.powi(k as i32) < PHASE_ERROR);
        Series::new(ranges, terms.unwrap_or(MAX_TERMS))
    }

    fn susceptibilities(&self, densities: &[f64]) -> Vec<f64> {
        self.bins.omega.iter().map(|&omega| self.filling.susceptibility(densities, omega)).collect()
    }

    /// Sets `rates` to the losses of some rows at these densities, and returns their weights.
    fn losses(
        &self,
        rows: &[Wave],
        densities: &[f64],
        rates: &mut [Complex64],
    ) -> Result<Vec<f64>> {
        let (bins, chi, mut weights) = (&self.bins, self.susceptibilities(densities), Vec::new());
        for (wave, rates) in rows.iter().zip(rates.chunks_mut(bins.grid.bins())) {
            self.tables.call.poll()?;
            for (at, rate) in bins.numbers().zip(rates) {
                let cosine =
                    at.map_or(0.0, |at| Self::excess(bins.omega[at], chi[at], wave.square).1);
                weights.push(if cosine > LEAST_COSINE.powi(2) {
                    cosine.sqrt().sqrt().recip()
                } else {
                    0.0
                });
                let Some(at) = at else { continue };
                let k = bins.omega[at] / LIGHT;
                let decay = (k * (-cosine).max(0.0).sqrt()).min(MAX_DECAY / self.tables.length);
                let wall = self.walls.get(at).map_or(Complex64::ZERO, |sides| sides[wave.side]);
                *rate = bins.stored(-wall * wave.across / (k * k) - decay - bins.absorption[at]);
            }
        }
        Ok(weights)
    }

    /// Adds the phases of some rows, in the frame of the first, to the vector of each term.
    fn add_phases(&self, rows: &[Wave], series: &Series, basis: &mut [Complex64]) -> Result<()> {
        let (bins, len) = (&self.bins, rows.len() * self.bins.grid.bins());
        for node in &series.nodes {
            let (densities, weights) = (series.densities(node), series.weights(node));
            let chi = self.susceptibilities(&densities);
            let frame = bins.motion(|omega| {
                Self::excess(omega, self.filling.susceptibility(&densities, omega), rows[0].square)
                    .0
            });
            for (row, wave) in rows.iter().enumerate() {
                self.tables.call.poll()?;
                let phase = |at: usize| {
                    Self::excess(bins.omega[at], chi[at], wave.square).0 - bins.frame(frame, at)
                };
                let phases: Vec<_> = bins.row(|at| Complex64::I * phase(at)).collect();
                for (weight, sums) in weights.iter().zip(basis.chunks_mut(len)) {
                    let sums = sums[row * phases.len()..].iter_mut();
                    sums.zip(&phases).for_each(|(sum, own)| *sum += weight * own);
                }
            }
        }
        Ok(())
    }

    pub fn problem(
        &self,
        absorber: &Absorber,
        geometry: Transverse,
        description: Vec<(&str, Vec<f64>)>,
    ) -> Result<Problem> {
        let (Self { filling, tables, bins, .. }, series) = (self, self.series()?);
        let ((rows, classes), terms) = (self.classes(), series.orders().count());
        let means = middles(&series.ranges);
        let mut basis = tercet_core::host_zeros(terms * rows.len() * bins.grid.bins())?;
        let weights = self.losses(&rows, &means, &mut basis)?;
        self.add_phases(&rows, &series, &mut basis)?;
        let factors =
            tables.of_reals(terms > 1, |z| Ok(series.at(&filling.densities(z, tables.length)?)))?;
        let index = |densities: &[f64]| {
            (1.0 + filling.susceptibility(densities, bins.grid.omega0())).sqrt()
        };
        let scalars = tables.of_reals(filling.varies(), |z| {
            let local = filling.densities(z, tables.length)?;
            let impedance = (index(&means) / index(&local)).sqrt();
            Ok([impedance, impedance, Filling::scale(&local), index(&local)])
        })?;
        let linear = (factors.times_basis(basis)?, geometry.rows[2]);
        let transverse = Transverse { weights, scalars, classes, ..geometry };
        filling.problem((tables, bins, absorber), linear, transverse, description)
    }
}
