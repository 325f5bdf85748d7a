//! The complex Schur form of a small matrix, with its eigenvalues in a chosen order.

use std::ops::Range;

use tercet_core::{Call, Complex64, Result};

use super::not_converged;
use crate::small::Small;

/// The QR iteration takes an unusual shift after each of this many sweeps without an eigenvalue.
const PATIENCE: usize = 10;
const MAX_SWEEPS: usize = 40 * PATIENCE;

/// `A = scale·QTQᴴ`
pub struct Schur {
    t: Small,
    pub q: Small,
    scale: f64,
}

impl Schur {
    /// The eigenvalues with the least `key` come first.
    pub fn new(call: &Call<'_>, a: &Small, key: impl Fn(Complex64) -> f64) -> Result<Self> {
        let (n, scale) = (a.rows, a.largest().max(f64::MIN_POSITIVE));
        let (t, q) = (
            Small::from_fn(n, n, |i, j| a[[i, j]] / scale),
            Small::from_fn(n, n, |i, j| f64::from(i == j)),
        );
        let mut schur = Self { t, q, scale };
        for column in 0..n {
            call.poll()?;
            (column + 1..n - 1).rev().for_each(|row| schur.annihilate(row, column, n));
        }
        for last in (1..n).rev() {
            call.poll()?;
            schur.split_off(last)?;
        }
        let mut keys: Vec<_> = (0..n).map(|at| key(schur.value(at))).collect();
        for next in 1..n {
            call.poll()?;
            for at in (0..next).rev() {
                if keys[at] <= keys[at + 1] {
                    break;
                }
                keys.swap(at, at + 1);
                schur.exchange(at);
            }
        }
        Ok(schur)
    }

    pub fn value(&self, at: usize) -> Complex64 {
        self.t[[at, at]] * self.scale
    }

    /// Turns rows and columns `at` and `at + 1`, so that `direction` becomes the first. Outside the ranges they are 0.
    fn rotate(&mut self, at: usize, [x, y]: [Complex64; 2], columns: Range<usize>, rows: usize) {
        if y == Complex64::ZERO {
            return;
        }
        let largest = x.l1_norm().max(y.l1_norm());
        let (x, y) = (x / largest, y / largest);
        let length = (x.norm_sqr() + y.norm_sqr()).sqrt();
        let (c, s, t) = (x / length, y / length, &mut self.t);
        for j in columns {
            let (upper, lower) = (t[[at, j]], t[[at + 1, j]]);
            (t[[at, j]], t[[at + 1, j]]) =
                (c.conj() * upper + s.conj() * lower, c * lower - s * upper);
        }
        let all = self.q.rows;
        for (matrix, rows) in [(t, rows), (&mut self.q, all)] {
            for i in 0..rows {
                let (left, right) = (matrix[[i, at]], matrix[[i, at + 1]]);
                (matrix[[i, at]], matrix[[i, at + 1]]) =
                    (left * c + right * s, right * c.conj() - left * s.conj());
            }
        }
    }

    /// Makes the entry below `[row, column]` 0.
    fn annihilate(&mut self, row: usize, column: usize, rows: usize) {
        self.rotate(
            row,
            [self.t[[row, column]], self.t[[row + 1, column]]],
            column..self.t.rows,
            rows,
        );
        self.t[[row + 1, column]] = Complex64::ZERO;
    }

    /// Takes QR sweeps with Wilkinson's shift, until row `last` has nothing before its diagonal.
    fn split_off(&mut self, last: usize) -> Result<()> {
        let n = self.t.rows;
        for sweep in 1..MAX_SWEEPS {
            let t = &mut self.t;
            let is_split = |&row: &usize| {
                let beside = t[[row, row]].l1_norm() + t[[row - 1, row - 1]].l1_norm();
                t[[row, row - 1]].l1_norm()
                    <= f64::EPSILON * beside.max(f64::EPSILON * (sweep * sweep) as f64)
            };
            let first = (1..=last).rev().find(is_split).unwrap_or(0);
            if first > 0 {
                t[[first, first - 1]] = Complex64::ZERO;
            }
            if first == last {
                return Ok(());
            }
            let (corner, below) = (t[[last, last]], t[[last, last - 1]]);
            let (half, product) =
                ((t[[last - 1, last - 1]] - corner) / 2.0, t[[last - 1, last]] * below);
            let root = (half * half + product).sqrt();
            let further = if (half.conj() * root).re < 0.0 { half - root } else { half + root };
            let shift = match further {
                _ if sweep % PATIENCE == 0 => corner + Complex64::cis(sweep as f64) * below.norm(),
                Complex64::ZERO => corner,
                _ => corner - product.fdiv(further),
            };
            let direction = [t[[first, first]] - shift, t[[first + 1, first]]];
            self.rotate(first, direction, first..n, (first + 3).min(last + 1));
            (first + 1..last)
                .for_each(|row| self.annihilate(row, row - 1, (row + 3).min(last + 1)));
        }
        Err(not_converged("the QR iteration on the projected matrix did not converge"))
    }

    /// Exchanges two neighbouring eigenvalues.
    fn exchange(&mut self, at: usize) {
        let (first, second) = (self.t[[at, at]], self.t[[at + 1, at + 1]]);
        self.rotate(at, [self.t[[at, at + 1]], second - first], at..self.t.rows, at + 2);
        (self.t[[at, at]], self.t[[at + 1, at + 1]], self.t[[at + 1, at]]) =
            (second, first, Complex64::ZERO);
    }

    /// The first eigenvectors as columns, each of length 1 and with its largest entry real. Copies of an eigenvalue whose
    /// coupling is within `noise` stay orthogonal.
    pub fn vectors(&self, count: usize, noise: impl Fn(usize) -> f64) -> Small {
        let (t, mut z) = (&self.t, Small::from_fn(count, count, |i, j| f64::from(i == j)));
        for j in 0..count {
            let noise = (noise(j) / self.scale).max(f64::MIN_POSITIVE);
            for i in (0..j).rev() {
                let sum: Complex64 = (i + 1..=j).map(|k| t[[i, k]] * z[[k, j]]).sum();
                let gap = t[[j, j]] - t[[i, i]];
                if sum.norm() > noise {
                    z[[i, j]] = sum.fdiv(if gap.norm() < 1e-3 * noise {
                        (1e-3 * noise).into()
                    } else {
                        gap
                    });
                    let largest = z[[i, j]].norm().max(1.0);
                    (i..=j).for_each(|k| z[[k, j]] /= largest);
                }
            }
        }
        let mut vectors = self.q.block(0..t.rows, 0..count).times(&z);
        for j in 0..count {
            let column = || (0..t.rows).map(|i| vectors[[i, j]]);
            let peak =
                column().max_by(|a, b| a.norm_sqr().total_cmp(&b.norm_sqr())).unwrap_or_default();
            let factor = peak.conj()
                / (peak.norm() * column().map(|own| own.norm_sqr()).sum::<f64>().sqrt());
            (0..t.rows).for_each(|i| vectors[[i, j]] *= factor);
        }
        vectors
    }

    /// Real orthonormal columns that span the first Schur vectors, if those hold their own conjugates. They come from
    /// Gram–Schmidt on the real part of the projector.
    pub fn real_span(&self, count: usize) -> Small {
        let (n, first) = (self.q.rows, self.q.block(0..self.q.rows, 0..count));
        let projector = first.times(&first.adjoint());
        let mut rest: Vec<Vec<f64>> =
            (0..n).map(|i| (0..n).map(|j| projector[[i, j]].re).collect()).collect();
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let remove = |vector: &mut [f64], unit: &[f64]| {
            let along = dot(vector, unit);
            vector.iter_mut().zip(unit).for_each(|(own, unit)| *own -= along * unit);
        };
        let mut span: Vec<Vec<f64>> = Vec::new();
        for _ in 0..count {
            let squares = rest.iter().map(|vector| dot(vector, vector)).enumerate();
            let mut next = rest.swap_remove(
                squares.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |longest| longest.0),
            );
            span.iter().for_each(|unit| remove(&mut next, unit));
            let length = dot(&next, &next).sqrt();
            next.iter_mut().for_each(|own| *own /= length);
            rest.iter_mut().for_each(|vector| remove(vector, &next));
            span.push(next);
        }
        Small::from_fn(n, count, |i, j| span[j][i])
    }
}
