//! The Hermitian eigenproblem by the cyclic Jacobi method, in double precision for every type.
//!
//! The fast backends tridiagonalise. A different method here makes their agreement mean more.

use num_traits::Float;
use tercet_core::contracts::{Eigh, EighProblem, Triangle, is_graded};
use tercet_core::{
    Call, Complex64, Real, Result, Scalar, Status, Statuses, View, ViewMut, host_zeros,
};

use crate::Serial;

/// Convergence is quadratic: about ten sweeps serve any order.
const MAX_SWEEPS: usize = 60;

/// Of those, the sweeps that may be spent on the small eigenvalues of a graded matrix.
const MAX_RELATIVE_SWEEPS: usize = 40;

/// The largest entry is brought to this power of two, so that the rounding of far smaller ones is a normal number.
const HEADROOM: f64 = 100.0;

impl<T: Scalar> Eigh<T> for Serial {
    fn eigh(
        &self,
        call: &Call<'_>,
        problem: &EighProblem,
        matrices: View<'_, T>,
        values: ViewMut<'_, T::Real>,
        vectors: Option<ViewMut<'_, T>>,
    ) -> Result<Statuses> {
        let (n, count) = (problem.order, problem.subset.len());
        let values = values.into_slice()?.chunks_mut(count);
        let mut vectors = vectors.map(ViewMut::into_slice).transpose()?;
        let mut jacobi = Jacobi::new(n, vectors.is_some())?;
        let mut statuses = Statuses::default();
        for (member, (matrix, values)) in matrices.as_slice()?.chunks(n * n).zip(values).enumerate()
        {
            let vectors = match &mut vectors {
                Some(all) => &mut all[member * n * count..][..n * count],
                None => &mut [],
            };
            let status = jacobi.solve(call, problem, matrix, values, vectors)?;
            if status != Status::Ok {
                values.fill(T::Real::not_a_number());
                vectors.fill(T::not_a_number());
            }
            statuses.push(member, status);
            call.advance(1);
        }
        Ok(statuses)
    }
}

struct Jacobi {
    n: usize,
    /// The whole matrix, row by row, on its way to diagonal form.
    a: Vec<Complex64>,
    /// The eigenvectors as rows. Empty if they are not wanted.
    v: Vec<Complex64>,
}

impl Jacobi {
    fn new(n: usize, vectors: bool) -> Result<Self> {
        Ok(Self { n, a: host_zeros(n * n)?, v: host_zeros(if vectors { n * n } else { 0 })? })
    }

    fn solve<T: Scalar>(
        &mut self,
        call: &Call<'_>,
        problem: &EighProblem,
        matrix: &[T],
        values: &mut [T::Real],
        vectors: &mut [T],
    ) -> Result<Status> {
        call.poll()?;
        let n = self.n;
        let half = match problem.triangle.resolve(matrix, n) {
            Ok(half) => half,
            Err(status) => return Ok(status),
        };
        let Some(scale) = self.load(half, matrix) else {
            return Ok(Status::NotFinite);
        };
        if !self.diagonalise(call, is_graded(half, matrix, n))? {
            return Ok(Status::NotConverged);
        }
        let diagonal = |i: usize| self.a[i * n + i].re;
        let mut ascending: Vec<usize> = (0..n).collect();
        ascending.sort_by(|&i, &j| diagonal(i).total_cmp(&diagonal(j)));
        for (column, &i) in ascending[problem.subset.clone()].iter().enumerate() {
            values[column] = T::Real::of(diagonal(i) * scale);
            for (row, entries) in vectors.chunks_mut(values.len()).enumerate() {
                entries[column] = self.v[i * n + row].convert();
            }
        }
        Ok(if values.iter().all(|value| value.is_finite()) { Status::Ok } else { Status::Overflow })
    }

    /// Fills in both triangles, divided by the power of two that it returns. `None` if not finite.
    fn load<T: Scalar>(&mut self, half: Triangle, matrix: &[T]) -> Option<f64> {
        let n = self.n;
        for i in 0..n {
            for j in 0..=i {
                let entry: Complex64 = half.entry(matrix, n, i, j).convert();
                self.a[j * n + i] = entry.conj();
                self.a[i * n + j] = entry;
            }
        }
        if !self.a.iter().all(|entry| entry.is_finite()) {
            return None;
        }
        let largest = self
            .a
            .iter()
            .fold(f64::MIN_POSITIVE, |largest, z| largest.max(z.re.abs()).max(z.im.abs()));
        let scale = (largest.log2().floor() - HEADROOM).max(-1022.0).exp2();
        self.a.iter_mut().for_each(|entry| *entry /= scale);
        for (index, entry) in self.v.iter_mut().enumerate() {
            *entry = Complex64::from(f64::from(index / n == index % n));
        }
        Some(scale)
    }

    /// Sweeps until the off-diagonal part has a norm below `ε‖A‖₂`. False if it never does.
    ///
    /// In a graded matrix it goes on, while it has sweeps left, until each entry is also negligible beside
    /// its own two diagonal entries (Demmel and Veselić, SIAM J. Matrix Anal. Appl. 13, 1204).
    fn diagonalise(&mut self, call: &Call<'_>, is_graded: bool) -> Result<bool> {
        let n = self.n;
        let largest = self.a.iter().fold(0.0, |largest, z| z.norm().max(largest));
        let negligible = f64::EPSILON * largest / n as f64;
        for sweep in 0..MAX_SWEEPS {
            let is_relative = is_graded && sweep < MAX_RELATIVE_SWEEPS;
            let mut rotated = false;
            for p in 0..n {
                call.poll()?;
                for q in p + 1..n {
                    let size = self.a[p * n + q].norm();
                    let root = |i: usize| self.a[i * n + i].re.abs().sqrt();
                    let beside_own = || (f64::EPSILON * root(p) * root(q)).max(f64::MIN_POSITIVE);
                    if size > negligible || (is_relative && size > beside_own()) {
                        self.rotate(p, q);
                        rotated = true;
                    }
                }
            }
            if !rotated {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Replaces `A` by `JᴴAJ`, where `J = [[c, s], [−s̄, c]]` in the plane `(p, q)` zeroes `A[p, q]`.
    ///
    /// Each update is a correction, `x − ((1 − c)x + s y)`, so that small angles add no drift.
    fn rotate(&mut self, p: usize, q: usize) {
        let (n, a) = (self.n, &mut self.a);
        let (first, second, size) = (a[p * n + p].re, a[q * n + q].re, a[p * n + q].norm());
        let cotangent = (second - first) / (2.0 * size);
        let t = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
        let c = 1.0 / t.hypot(1.0);
        let s = a[p * n + q] / size * (t * c);
        let versine = (t * c) * (t * c) / (1.0 + c);
        let turn = |x: Complex64, y: Complex64, s: Complex64| {
            (x - (x * versine + s * y), y - (y * versine - s.conj() * x))
        };
        for j in (0..n).filter(|&j| j != p && j != q) {
            let (x, y) = turn(a[p * n + j], a[q * n + j], s);
            (a[p * n + j], a[q * n + j]) = (x, y);
            (a[j * n + p], a[j * n + q]) = (x.conj(), y.conj());
        }
        (a[p * n + p], a[q * n + q]) = ((first - t * size).into(), (second + t * size).into());
        (a[p * n + q], a[q * n + p]) = (0.0.into(), 0.0.into());
        for j in 0..self.v.len() / n {
            (self.v[p * n + j], self.v[q * n + j]) =
                turn(self.v[p * n + j], self.v[q * n + j], s.conj());
        }
    }
}
