//! The transfer before it is smoothed, which the near-null vectors give on each aggregate.

use tercet_core::{Result, Scalar, host_zeros};

use super::aggregates::{Aggregates, NONE};
use super::connection::Connections;
use super::modulus;
use super::near_null::NearNull;
use crate::sparse::Rows;

/// On an aggregate, a vector is dropped if the earlier ones leave less than this share of its square.
const DEPENDENT: f64 = 1e-12;

/// The vectors cut into aggregates and made orthonormal on each: a matrix with `count` places in each row.
pub struct Tentative<T> {
    pub count: usize,
    pub columns: usize,
    /// The column of each place, or [`NONE`].
    pub targets: Vec<u32>,
    pub values: Vec<T>,
    /// The vector before it was cut, if there is only one.
    pub whole: Vec<T>,
    /// Whether the phases of different aggregates are unrelated.
    pub unrelated: bool,
}

impl<T: Scalar<Real = f64>> NearNull<T> {
    /// Turns the phases so that each aggregate's couplings have the sign of a Laplacian's, as a change of gauge would.
    fn align(&mut self, a: Rows<'_, T>, connections: &Connections<'_>, owners: &[u32], sign: f64) {
        let (mut is_reached, mut waiting) =
            (vec![false; a.len()], std::collections::VecDeque::new());
        for seed in 0..a.len() {
            waiting.extend((!std::mem::replace(&mut is_reached[seed], true)).then_some(seed));
            while let Some(row) = waiting.pop_front() {
                for ((column, value), (_, mark)) in a.row(row).zip(connections.of(row)) {
                    if mark > 0
                        && owners[column] == owners[row]
                        && !std::mem::replace(&mut is_reached[column], true)
                    {
                        let turned =
                            value.conjugate().times(-sign / value.abs_sum()) * self.values[row];
                        self.values[column] =
                            turned.times(modulus(self.values[column]) / modulus(turned));
                        waiting.push_back(column);
                    }
                }
            }
        }
    }

    /// Factorises the vectors on each aggregate by Gram–Schmidt, into the tentative transfer and the next level's vectors.
    pub fn split(
        mut self,
        a: Rows<'_, T>,
        connections: &Connections<'_>,
        aggregates: &Aggregates,
        sign: f64,
    ) -> Result<(Tentative<T>, Self)> {
        let (count, groups) = (self.count, aggregates.count);
        let by_node: Vec<_> =
            self.owners().iter().map(|&node| aggregates.owners[node as usize]).collect();
        let owners = if self.nodes.is_some() { &by_node } else { &aggregates.owners };
        if self.has_free_phases {
            self.align(a, connections, owners, sign);
        }
        let (mut q, whole) =
            (self.values.clone(), if count == 1 { self.values } else { Vec::new() });
        let members = || {
            owners
                .iter()
                .enumerate()
                .filter(|own| *own.1 != NONE)
                .map(|(row, &owner)| (row * count, owner as usize))
        };
        let products = |q: &[T], [left, right]: [usize; 2]| {
            let mut sums = vec![T::zero(); groups];
            members()
                .for_each(|(at, owner)| sums[owner] += q[at + left].conjugate() * q[at + right]);
            sums
        };
        // The triangles, as `(groups, count, count)`.
        let mut r = host_zeros::<T>(groups * count * count)?;
        for vector in 0..count {
            let before = products(&q, [vector; 2]);
            for earlier in (0..vector).chain(0..vector) {
                let along = products(&q, [earlier, vector]);
                members().for_each(|(at, owner)| {
                    q[at + vector] = q[at + vector] - along[owner] * q[at + earlier]
                });
                (0..groups).for_each(|owner| {
                    r[(owner * count + earlier) * count + vector] += along[owner]
                });
            }
            let after = if vector == 0 { before.clone() } else { products(&q, [vector; 2]) };
            let inverse = |owner: usize| {
                let (square, slot) =
                    (after[owner].real(), &mut r[(owner * count + vector) * count + vector]);
                if !(square.is_normal() && square > DEPENDENT * before[owner].real()) {
                    return 0.0;
                }
                *slot = T::from_real(square.sqrt());
                square.sqrt().recip()
            };
            let inverses: Vec<_> = (0..groups).map(inverse).collect();
            members()
                .for_each(|(at, owner)| q[at + vector] = q[at + vector].times(inverses[owner]));
        }

        let (mut numbers, mut values, mut nodes) =
            (vec![NONE; groups * count], Vec::new(), vec![0]);
        for (place, row) in r.chunks(count).enumerate() {
            if !row[place % count].is_zero() {
                numbers[place] = (values.len() / count) as u32;
                values.extend_from_slice(row);
            }
            nodes.extend(((place + 1) % count == 0).then_some((values.len() / count) as u32));
        }
        let mut targets = vec![NONE; q.len()];
        members().for_each(|(at, owner)| {
            (0..count).for_each(|own| targets[at + own] = numbers[owner * count + own])
        });
        let (columns, has_free_phases) = (values.len() / count, self.has_free_phases);
        let tentative =
            Tentative { count, columns, targets, values: q, whole, unrelated: has_free_phases };
        Ok((
            tentative,
            Self { count, values, nodes: (count > 1).then_some(nodes), has_free_phases },
        ))
    }
}
