//! Gaussian elimination with partial pivoting, on rows that are maps from column to value.

use std::collections::BTreeMap;

use tercet_core::contracts::{Factors, Pivots, SparseFactorise, SparseSystem};
use tercet_core::{Call, Complex64, Result};

use crate::Serial;

type Row = BTreeMap<usize, Complex64>;

/// What was done about one column.
struct Stage {
    /// The number of the pivot's row, and what was left of that row.
    pivot: usize,
    row: Row,
    /// The other rows, and the multiple of it that each lost.
    multiples: Vec<(usize, Complex64)>,
}

struct Eliminated {
    stages: Vec<Stage>,
    parts: usize,
}

fn number(parts: &[f64]) -> Complex64 {
    Complex64::new(parts[0], parts.get(1).copied().unwrap_or(0.0))
}

impl SparseFactorise for Serial {
    fn factorise_sparse(
        &self,
        call: &Call<'_>,
        SparseSystem { pattern, values, parts }: SparseSystem<'_>,
        _: Pivots,
    ) -> Result<Box<dyn Factors>> {
        let entry =
            |k: usize| (pattern.indices()[k] as usize, number(&values[k * parts..][..parts]));
        // Each row waits at its first column.
        let mut waiting: Vec<Vec<(usize, Row)>> = vec![Vec::new(); pattern.rows()];
        let wait = |waiting: &mut [Vec<_>], index, row: Row| {
            if let Some(&first) = row.keys().next() {
                waiting[first].push((index, row));
            }
        };
        (0..pattern.rows())
            .for_each(|i| wait(&mut waiting, i, pattern.row(i).map(entry).collect()));
        let mut stages = Vec::new();
        for column in 0..pattern.rows() {
            call.poll()?;
            let mut rows = std::mem::take(&mut waiting[column]);
            rows.sort_by(|a, b| a.1[&column].norm().total_cmp(&b.1[&column].norm()));
            let (pivot, row) = rows.pop().unwrap_or((0, Row::from([(column, Complex64::ZERO)])));
            let mut multiples = Vec::new();
            for (index, mut other) in rows {
                let multiple = other[&column].fdiv(row[&column]);
                for (&j, value) in &row {
                    *other.entry(j).or_default() -= multiple * value;
                }
                other.remove(&column);
                multiples.push((index, multiple));
                wait(&mut waiting, index, other);
            }
            stages.push(Stage { pivot, row, multiples });
        }
        Ok(Box::new(Eliminated { stages, parts }))
    }
}

impl Eliminated {
    fn solution(&self, mut b: Vec<Complex64>) -> Vec<Complex64> {
        for stage in &self.stages {
            for &(index, multiple) in &stage.multiples {
                b[index] = b[index] - multiple * b[stage.pivot];
            }
        }
        let mut x = vec![Complex64::ZERO; b.len()];
        for (column, Stage { pivot, row, .. }) in self.stages.iter().enumerate().rev() {
            let known: Complex64 = row.iter().skip(1).map(|(&j, value)| value * x[j]).sum();
            x[column] = (b[*pivot] - known).fdiv(row[&column]);
        }
        x
    }

    /// The adjoints of the same steps, in the opposite order.
    fn adjoint_solution(&self, mut b: Vec<Complex64>) -> Vec<Complex64> {
        let mut x = vec![Complex64::ZERO; b.len()];
        for (column, Stage { pivot, row, .. }) in self.stages.iter().enumerate() {
            x[*pivot] += b[column].fdiv(row[&column].conj());
            row.iter().skip(1).for_each(|(&j, value)| b[j] -= value.conj() * x[*pivot]);
        }
        for stage in self.stages.iter().rev() {
            for &(index, multiple) in &stage.multiples {
                x[stage.pivot] = x[stage.pivot] - multiple.conj() * x[index];
            }
        }
        x
    }
}

impl Factors for Eliminated {
    fn solve(&self, call: &Call<'_>, adjoint: bool, vectors: &mut [f64]) -> Result<()> {
        for vector in vectors.chunks_mut(self.stages.len() * self.parts) {
            call.poll()?;
            let b = vector.chunks(self.parts).map(number).collect();
            let x = if adjoint { self.adjoint_solution(b) } else { self.solution(b) };
            for (slot, x) in vector.chunks_mut(self.parts).zip(x) {
                slot.copy_from_slice(&[x.re, x.im][..self.parts]);
            }
        }
        Ok(())
    }
}
