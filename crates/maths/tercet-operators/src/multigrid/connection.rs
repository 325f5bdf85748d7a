//! Which unknowns are strongly connected: those between which a smooth error hardly changes.

use std::sync::Arc;

use tercet_core::contracts::Pattern;
use tercet_core::{Call, Result, Scalar, host_zeros};

use super::near_null::NearNull;
use super::{ROWS_IN_A_PIECE, for_each_row, modulus};
use crate::sparse::{Accumulator, Rows, by_rows};

/// A connection of this share of its row's strongest is strong, however weak it is beside the diagonal.
const SHARE_OF_STRONGEST: f64 = 0.25;

/// Stretched finite elements have couplings of the diagonal's sign, which cancel smaller ones of the other sign. So a strong
/// one must exceed those, unless it has this share of its row's strongest.
const SHARE_THAT_SURVIVES: f64 = 0.7;

/// A row whose other entries are below this share of its diagonal is left to the smoother.
const DOMINATED: f64 = 0.05;

/// The bit of a mark that says that a connection is strong for both its ends.
pub const MUTUAL: u8 = 128;

/// The graph of the nodes. With one near-null vector, each unknown is a node.
pub struct Connections<'a> {
    rows: &'a Pattern,
    nodes: Option<Arc<Pattern>>,
    /// For each entry, 0 if it is weak, and else more for a stronger one.
    pub marks: Vec<u8>,
}

impl<'a> Connections<'a> {
    /// `scales` are those that give the matrix a unit diagonal.
    pub fn new<T: Scalar<Real = f64>>(
        call: &Call<'_>,
        a: Rows<'a, T>,
        scales: &[f64],
        near_null: &NearNull<T>,
        threshold: f64,
    ) -> Result<Self> {
        let Some(nodes) = &near_null.nodes else {
            let marks = mark::<T, true>(call, a, scales, |row| near_null.values[row], threshold)?;
            return Ok(Self { rows: a.pattern, nodes: None, marks });
        };
        // The entry for two nodes is the root of the sum of the squares in their block.
        let (count, owners) = (nodes.len() - 1, near_null.owners());
        let graph = by_rows(
            call,
            [count; 2],
            usize::MAX,
            || Accumulator::new(count),
            |sums, node, entries| {
                for row in nodes[node] as usize..nodes[node + 1] as usize {
                    let square = |(column, value): (usize, T)| {
                        (
                            owners[column] as usize,
                            value.times(scales[row]).times(scales[column]).abs_squared(),
                        )
                    };
                    sums.add(1.0, a.row(row).map(square));
                }
                sums.drain(|other, sum: f64| entries.push(other, sum.sqrt()));
            },
        );
        let graph = graph?.expect("it has no more entries than the matrix");
        let rows = graph.rows();
        let scales = for_each_row(call, count, |node| {
            rows.row(node)
                .find(|&(other, size)| other == node && size > 0.0)
                .map_or(0.0, |own| own.1.sqrt().recip())
        })?;
        let marks = mark::<f64, false>(call, rows, &scales, |_| 1.0, threshold)?;
        Ok(Self { rows: a.pattern, nodes: Some(graph.stored.pattern.clone()), marks })
    }

    fn pattern(&self) -> &Pattern {
        self.nodes.as_deref().unwrap_or(self.rows)
    }

    pub fn nodes(&self) -> usize {
        self.pattern().rows()
    }

    /// The neighbours of a node, and their marks.
    #[inline(always)]
    pub fn of(&self, node: usize) -> impl Iterator<Item = (usize, u8)> + Clone {
        let (pattern, entries) = (self.pattern(), self.pattern().row(node));
        pattern.indices()[entries.clone()]
            .iter()
            .zip(&self.marks[entries])
            .map(|(&other, &mark)| (other as usize, mark))
    }
}

/// `smooth` is a smooth error on each row. `SIGNED` says whether the signs of real entries mean anything.
fn mark<T: Scalar<Real = f64>, const SIGNED: bool>(
    call: &Call<'_>,
    a: Rows<'_, T>,
    scales: &[f64],
    smooth: impl Fn(usize) -> T + Sync,
    threshold: f64,
) -> Result<Vec<u8>> {
    let strengths = |row: usize| {
        let own = scales[row];
        a.row(row).map(move |(column, value)| {
            (
                column,
                if column == row { 0.0 } else { modulus(value.times(own).times(scales[column])) },
            )
        })
    };
    // The least strength that counts for each row, which is infinite for one that takes no part.
    let least = for_each_row(call, a.len(), |row| {
        let (mut strongest, mut others, square) = (0.0, 0.0, scales[row] * scales[row]);
        // The strongest coupling of each sign, and the sign of the diagonal.
        let (mut by_sign, mut is_negative) = ([0.0_f64; 2], false);
        for ((column, strength), (_, value)) in strengths(row).zip(a.row(row)) {
            strongest = if strength > strongest { strength } else { strongest };
            let term = value.times(square) * smooth(column);
            others += if column == row { 0.0 } else { modulus(term) };
            let side = &mut by_sign[usize::from(term.real() < 0.0)];
            *side = if strength > *side { strength } else { *side };
            is_negative |= column == row && term.real() < 0.0;
        }
        let takes_part = strongest > 0.0 && others >= DOMINATED * modulus(smooth(row));
        let cancelling =
            if SIGNED && !T::DTYPE.is_complex() { by_sign[usize::from(is_negative)] } else { 0.0 };
        let surviving = (1.01 * cancelling).min(SHARE_THAT_SURVIVES * strongest);
        if takes_part {
            threshold.min(SHARE_OF_STRONGEST * strongest).max(surviving)
        } else {
            f64::INFINITY
        }
    })?;

    let mut marks = host_zeros::<u8>(a.values.len())?;
    let mut rest = &mut marks[..];
    let pieces = (0..a.len()).step_by(ROWS_IN_A_PIECE).map(|first| {
        let rows = first..a.len().min(first + ROWS_IN_A_PIECE);
        let len = a.pattern.row(rows.end - 1).end - a.pattern.row(first).start;
        (rows, rest.split_off_mut(..len).unwrap_or_default())
    });
    call.for_each(pieces, |_, (rows, mut marks)| {
        for row in rows {
            let own = marks.split_off_mut(..a.pattern.row(row).len()).unwrap_or_default();
            for (slot, (column, strength)) in own.iter_mut().zip(strengths(row)) {
                // There is a step for each half of a power of two, from 2⁻⁶² to 1.
                let rank = ((strength.to_bits() >> 51) as i32 - 2 * 1023 + 126).clamp(1, 127) as u8;
                let is_strong = strength >= least[row] && least[column].is_finite();
                *slot = u8::from(is_strong) * (rank + MUTUAL * u8::from(strength >= least[column]));
            }
        }
        Ok(())
    })?;
    Ok(marks)
}
