//! The operators that a response needs, cell by cell.
//!
//! Each orbital's centre `τ` is taken out of the position matrix and put into the velocity, whose element is then
//! `i(R + τₙ − τₘ)·H(R)ₘₙ`. No result depends on that split. Point-like orbitals then need no other operator, and nothing
//! cancels for a centre that lies far from the origin.

use tercet_core::{Complex64, Error, Result};

use super::Model;

/// A Hermitian operator, most with a Cartesian component.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Term {
    Hamiltonian,
    Velocity(usize),
    /// The position matrix less the centres.
    Connection(usize),
    /// Its curl.
    Curl(usize),
}

pub(super) struct Terms<'a> {
    pub model: &'a Model,
    /// Cartesian, in the model's own unit.
    pub vectors: Vec<[f64; 3]>,
    pub centres: Vec<[f64; 3]>,
    /// The units of its blocks, which are powers of two.
    pub energy: f64,
    pub length: f64,
}

pub(super) fn power_near(size: f64) -> f64 {
    if size.is_normal() { size.log2().floor().exp2() } else { 1.0 }
}

pub(super) fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl<'a> Terms<'a> {
    /// Only the Hamiltonian, in the model's own unit.
    pub fn bare(model: &'a Model) -> Self {
        let centres = vec![[0.0; 3]; model.orbitals()];
        Self { model, vectors: Vec::new(), centres, energy: 1.0, length: 1.0 }
    }

    /// Orbitals without positions lie at the origin.
    pub fn new(model: &'a Model, kernel: &str) -> Result<Self> {
        let vectors = model.needed_lattice(kernel)?.vectors();
        if vectors[0].len() > 3 {
            return Err(Error::invalid(format!(
                "{kernel}: the lattice vectors may have at most three components."
            )));
        }
        let padded = |own: &Vec<f64>| [0, 1, 2].map(|axis| own.get(axis).copied().unwrap_or(0.0));
        let mut made = Self { vectors: vectors.iter().map(padded).collect(), ..Self::bare(model) };
        let n = model.orbitals();
        if let Some(matrix) = model.position_matrix() {
            let blocks = model.cells().zip(matrix.as_slice()?.chunks(3 * n * n));
            for (_, home) in blocks.filter(|(cell, _)| cell.iter().all(|&index| index == 0)) {
                let centre = |own: usize| [0, 1, 2].map(|axis| home[(axis * n + own) * n + own].re);
                made.centres = (0..n).map(centre).collect();
            }
        } else if let Some(positions) = model.positions() {
            made.centres =
                positions.iter().map(|own| made.cartesian(own.iter().copied())).collect();
        }
        let longest = made.vectors.iter().map(|&own| dot(own, own).sqrt()).fold(0.0, f64::max);
        Ok(Self { energy: power_near(model.reach()?), length: power_near(longest), ..made })
    }

    pub fn cartesian(&self, fractional: impl Iterator<Item = f64>) -> [f64; 3] {
        let add = |sum: [f64; 3], (share, own): (f64, &[f64; 3])| {
            [0, 1, 2].map(|axis| sum[axis] + share * own[axis])
        };
        fractional.zip(&self.vectors).fold([0.0; 3], add)
    }

    /// Sets `(n, n)` to a term in the model's cell number `index`. Its Hermitian part is meant.
    pub fn block(&self, term: Term, index: usize, block: &mut [Complex64]) -> Result<()> {
        let (n, model) = (self.model.orbitals(), self.model);
        let cell = model.cells().nth(index).unwrap_or_default();
        let shift = self.cartesian(cell.iter().map(|&own| own.into()));
        let is_home = cell.iter().all(|&own| own == 0);
        let hoppings = &model.hoppings().as_slice()?[index * n * n..];
        let matrix = model.position_matrix().map(|matrix| matrix.as_slice()).transpose()?;
        for (i, row) in block.chunks_mut(n).enumerate() {
            for (j, slot) in row.iter_mut().enumerate() {
                let hop = |axis: usize| {
                    let distance = shift[axis] + (self.centres[j][axis] - self.centres[i][axis]);
                    Complex64::new(0.0, distance / self.length)
                };
                let position = |axis: usize| match matrix {
                    Some(all) if !(is_home && i == j) => {
                        all[((3 * index + axis) * n + i) * n + j] / self.length
                    }
                    _ => Complex64::ZERO,
                };
                *slot = match term {
                    Term::Hamiltonian => hoppings[i * n + j] / self.energy,
                    Term::Velocity(axis) => hop(axis) * (hoppings[i * n + j] / self.energy),
                    Term::Connection(axis) => position(axis),
                    Term::Curl(axis) => {
                        let (a, b) = ((axis + 1) % 3, (axis + 2) % 3);
                        hop(a) * position(b) - hop(b) * position(a)
                    }
                };
            }
        }
        Ok(())
    }

    /// Those of some terms that are not 0.
    pub fn present(&self, terms: impl Iterator<Item = Term>) -> Result<Vec<Term>> {
        let (mut block, mut present) =
            (vec![Complex64::ZERO; self.model.orbitals().pow(2)], vec![]);
        for term in terms {
            for index in 0..self.model.cells().len() {
                self.block(term, index, &mut block)?;
                if block.iter().any(|entry| *entry != Complex64::ZERO) {
                    present.push(term);
                    break;
                }
            }
        }
        Ok(present)
    }
}
