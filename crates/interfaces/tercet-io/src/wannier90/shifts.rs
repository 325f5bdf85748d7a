//! Wigner–Seitz shifts. A k-mesh fixes a hopping only up to a vector `T` of its supercell, and Wannier90 gives it
//! to the nearest images of the second orbital.

use std::collections::HashMap;
use std::ops::Range;

use tercet_core::{Complex64, Error, Result, host_zeros};
use tercet_quantum::tb::Lattice;

use super::{Cell, Hoppings, MAX_CELL_INDEX};

/// Wannier90 searches the 125 nearest supercells, and a few of them tie.
pub(super) const MAX_SHIFTS: i32 = 1000;

/// Shifts spread a model over at most the 27 nearest supercells; a tiny one gets more room.
const MAX_GROWTH: usize = 27;

pub(super) struct Shifts {
    /// For each element, where its shifts lie among them all.
    pub ranges: Vec<Range<usize>>,
    pub all: Vec<Cell>,
}

/// The shifts that make `R + T + τₙ − τₘ` shortest, to within `tie`. There are none if one would pass the limit.
pub(super) fn nearest(
    hoppings: &Hoppings,
    centres: &[[f64; 3]],
    lattice: &Lattice,
    mesh: Cell,
    tie: f64,
) -> Option<Shifts> {
    let n = hoppings.orbitals;
    let rows = lattice.vectors();
    let cartesian =
        |x: [f64; 3]| [0, 1, 2].map(|c| x[0] * rows[0][c] + x[1] * rows[1][c] + x[2] * rows[2][c]);
    let images: Vec<Cell> = (0..125)
        .map(|at| [(at / 25 - 2) * mesh[0], (at / 5 % 5 - 2) * mesh[1], (at % 5 - 2) * mesh[2]])
        .collect();
    let offsets: Vec<_> = images.iter().map(|image| cartesian(image.map(f64::from))).collect();
    let positions: Vec<_> = centres.iter().map(|centre| lattice.fractional(centre)).collect();

    let mut shifts = Shifts { ranges: Vec::new(), all: Vec::new() };
    let mut squares = [0.0; 125];
    for index in 0..hoppings.elements.len() {
        let cell = hoppings.cells[index / (n * n)];
        let (from, to) = (&positions[index / n % n], &positions[index % n]);
        let bond = [0, 1, 2].map(|axis| f64::from(cell[axis]) + (to[axis] - from[axis]));
        let back = [0, 1, 2].map(|axis| {
            let period = f64::from(mesh[axis]);
            -(bond[axis] / period).round() * period
        });
        if !back.iter().all(|shift| shift.abs() <= f64::from(MAX_CELL_INDEX)) {
            return None;
        }
        let [x, y, z] = cartesian([0, 1, 2].map(|axis| bond[axis] + back[axis]));
        for (square, offset) in squares.iter_mut().zip(&offsets) {
            *square = (x + offset[0]).powi(2) + (y + offset[1]).powi(2) + (z + offset[2]).powi(2);
        }
        let least = squares.iter().copied().fold(f64::INFINITY, f64::min);
        let most = (least.sqrt() + tie).powi(2).max(least);
        let start = shifts.all.len();
        for (image, _) in images.iter().zip(squares).filter(|&(_, square)| square <= most) {
            shifts.all.push([0, 1, 2].map(|axis| image[axis] + back[axis] as i32));
        }
        shifts.ranges.push(start..shifts.all.len());
    }
    shifts.ranges.iter().all(|range| !range.is_empty()).then_some(shifts)
}

impl Shifts {
    /// Whether they change any hopping.
    pub fn move_any(&self, hoppings: &Hoppings) -> bool {
        let mut elements = hoppings.elements.iter().zip(&self.ranges);
        elements.any(|(value, range)| value.norm() > 0.0 && self.all[range.clone()] != [[0; 3]])
    }

    /// Splits each element of `H` and of `r` evenly over the cells `R + T`. `refuse` makes the error for an element.
    pub fn apply(
        &self,
        hoppings: &Hoppings,
        refuse: impl Fn(usize, String) -> Error,
    ) -> Result<Hoppings> {
        let size = hoppings.orbitals.pow(2);
        let (mut cells, mut blocks) = (Vec::new(), HashMap::new());
        let mut targets: Vec<usize> = host_zeros(self.all.len())?;
        for (index, range) in self.ranges.iter().enumerate() {
            let cell = hoppings.cells[index / size];
            for at in range.clone() {
                let shifted: Cell = std::array::from_fn(|axis| cell[axis] + self.all[at][axis]);
                targets[at] = *blocks.entry(shifted).or_insert_with(|| {
                    cells.push(shifted);
                    cells.len() - 1
                });
            }
            if cells.len() > MAX_GROWTH * hoppings.cells.len() + MAX_SHIFTS as usize {
                let problem = format!(
                    "the shifts so far spread {} cells over {}, past the limit of {MAX_GROWTH} times as many",
                    hoppings.cells.len(),
                    cells.len()
                );
                return Err(refuse(index, problem));
            }
        }
        let spread = |given: &[Complex64], components: usize| -> Result<Vec<Complex64>> {
            let mut spread: Vec<Complex64> = host_zeros(cells.len() * components * size)?;
            for (index, range) in self.ranges.iter().enumerate() {
                for component in 0..components {
                    let at = |block: usize| (block * components + component) * size + index % size;
                    let share = given[at(index / size)] / range.len() as f64;
                    targets[range.clone()].iter().for_each(|&block| spread[at(block)] += share);
                }
            }
            Ok(spread)
        };
        let position_matrix = hoppings.position_matrix.as_ref().map(|matrix| spread(matrix, 3));
        Ok(Hoppings {
            orbitals: hoppings.orbitals,
            degeneracies: vec![1.0; cells.len()],
            elements: spread(&hoppings.elements, 1)?,
            position_matrix: position_matrix.transpose()?,
            // The roundings of all the elements that reach one cell can add up.
            rounding: hoppings.rounding * f64::from(MAX_SHIFTS),
            cells,
        })
    }
}
