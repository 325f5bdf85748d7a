//! Balancing, and then Francis's double-shift QR iteration by Givens rotations. A real matrix stays real until
//! its blocks of order 2 are split.

use tercet_core::contracts::{MAX_SWEEPS_PER_ROW, SPARE_ROWS};
use tercet_core::{Call, Complex64, Result, Scalar, Status};

use super::Found;
use crate::matrix::{Matrix, divide, exponent, largest, length, shifted, unit};

/// Smaller numbers count as zero, beside entries of about 1.
const TINY: f64 = f64::MIN_POSITIVE / f64::EPSILON;

/// The most by which balancing shifts the exponent of a row.
const WIDEST: i32 = 990;

/// `A = ZHZ⁻¹`, where `Z` is a permutation, then a scaling by `2^powers`, then the unitary `z`.
struct Similar {
    h: Matrix,
    z: Matrix,
    order: Vec<usize>,
    powers: Vec<i32>,
}

impl Similar {
    /// Moves rows and columns whose eigenvalue is plain to the ends, and evens out the norms of the others.
    fn balance(&mut self) {
        let (h, n) = (&mut self.h, self.order.len());
        let mut core = 0..n;
        loop {
            let is_empty = |entry: &dyn Fn(usize) -> Complex64, own: usize| {
                core.clone().all(|other| other == own || entry(other) == Complex64::ZERO)
            };
            let row = core.clone().rfind(|&i| is_empty(&|j| h[[i, j]], i));
            let column = core.clone().find(|&j| is_empty(&|i| h[[i, j]], j));
            let end =
                if row.is_some() { core.next_back() } else { column.and_then(|_| core.next()) };
            let Some((from, to)) = row.or(column).zip(end) else { break };
            h.swap_rows(from, to);
            h.swap_columns(from, to);
            self.order.swap(from, to);
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for k in core.clone() {
                let (column, row) = (
                    length(core.clone().map(|i| h[[i, k]])),
                    length(core.clone().map(|j| h[[k, j]])),
                );
                if !(column + row).is_finite() {
                    continue;
                }
                let power = ((exponent(row) - exponent(column)) / 2)
                    .clamp(-WIDEST - self.powers[k], WIDEST - self.powers[k]);
                let factor = 2_f64.powi(power);
                if column * factor + row / factor < 0.95 * (column + row) {
                    for other in (0..n).filter(|&other| other != k) {
                        h[[other, k]] *= factor;
                        h[[k, other]] /= factor;
                    }
                    self.powers[k] += power;
                    has_changed = true;
                }
            }
        }
    }

    /// The similarity in the plane `(k, i)` that takes this pair to a multiple of `(1, 0)`.
    fn rotate(&mut self, k: usize, i: usize, pair: [Complex64; 2]) {
        if pair[1] != Complex64::ZERO {
            let rotation = unit(pair);
            self.h.rotate(k, i, rotation);
            self.h.rotate_columns(k, i, rotation);
            self.z.rotate_columns(k, i, rotation);
        }
    }

    /// Clears the entries of column `j` below its subdiagonal, up to row `last`.
    fn clear(&mut self, j: usize, last: usize) {
        for i in j + 2..=last {
            self.rotate(j + 1, i, [self.h[[j + 1, j]], self.h[[i, j]]]);
            self.h[[i, j]] = Complex64::ZERO;
        }
    }

    /// Whether `H[k, k − 1]` can be dropped, by the test of Ahues and Tisseur, or beside 1 if the iteration is stuck.
    fn is_negligible(&self, k: usize, is_stuck: bool) -> bool {
        let size = |i: usize, j: usize| self.h[[i, j]].abs_sum();
        let (below, above, gap) =
            (size(k, k - 1), size(k - 1, k), (self.h[[k, k]] - self.h[[k - 1, k - 1]]).abs_sum());
        let scale = below.max(above).max(gap).max(size(k, k));
        below <= if is_stuck { f64::EPSILON } else { TINY }
            || (below <= f64::EPSILON * (size(k, k) + size(k - 1, k - 1))
                && below * (above / scale) <= TINY.max(f64::EPSILON * gap * (size(k, k) / scale)))
    }

    /// The eigenvalues of the block of order 2 at `k`, and an eigenvector of the first.
    fn block(&self, k: usize, is_real: bool) -> [[Complex64; 2]; 2] {
        let entries = [[k, k], [k, k + 1], [k + 1, k], [k + 1, k + 1]].map(|at| self.h[at]);
        let power = exponent(largest(entries));
        let [a, b, c, d] = entries.map(|entry| shifted(entry, -power));
        let half = (a - d) / 2.0;
        let square = half * half + b * c;
        let (values, head) = if is_real && square.re < 0.0 {
            let root = Complex64::new(0.0, (-square.re).sqrt());
            ([(a + d) / 2.0 + root, (a + d) / 2.0 - root], half + root)
        } else {
            let root = if is_real { square.re.sqrt().into() } else { square.sqrt() };
            let head = if (half.conj() * root).re < 0.0 { half - root } else { half + root };
            let step = if head == Complex64::ZERO { head } else { divide(b * c, head) };
            ([a + step, d - step], head)
        };
        [values.map(|value| shifted(value, power)), [head, c]]
    }

    /// One sweep over the rows `low..=high`, after this many that found no eigenvalue.
    fn sweep(&mut self, [low, high]: [usize; 2], is_real: bool, tries: usize) {
        let mut shifts = self.block(high - 1, is_real)[0];
        if tries.is_multiple_of(10) {
            let size = self.h[[high, high - 1]].abs_sum() + self.h[[high - 1, high - 2]].abs_sum();
            shifts = [0.66, -0.66].map(|im| self.h[[high, high]] + Complex64::new(0.75, im) * size);
        } else if !is_real || shifts[1].im == 0.0 {
            shifts[0] = shifts[1];
        }
        // The first column of (H − μ₁)(H − μ₂), over a number of the size of H.
        let at = |i: usize, j: usize| self.h[[low + i, low + j]];
        let [first, second] = shifts.map(|shift| at(0, 0) - shift);
        let size = second.abs_sum() + at(1, 0).abs_sum();
        let below = at(1, 0) / size;
        let column = [
            first * (second / size) + at(0, 1) * below,
            below * (first + at(1, 1) - shifts[1]),
            below * at(2, 1),
        ]
        .map(|own| if is_real { own.re.into() } else { own });
        let rest = if column[2] == Complex64::ZERO {
            column[1]
        } else {
            length(column[1..].iter().copied()).into()
        };
        self.rotate(low + 1, low + 2, [column[1], column[2]]);
        self.rotate(low, low + 1, [column[0], rest]);
        (low..high - 1).for_each(|j| self.clear(j, high.min(j + 3)));
    }

    /// Makes `h` upper triangular, or returns false.
    fn triangularise(&mut self, call: &Call<'_>, is_real: bool) -> Result<bool> {
        let n = self.order.len();
        (0..n).try_for_each(|j| call.poll().map(|()| self.clear(j, n - 1)))?;
        let (mut end, mut tries, mut left) = (n, 0, MAX_SWEEPS_PER_ROW * (n + SPARE_ROWS));
        while end > 0 && left > 0 {
            call.poll()?;
            let low = (1..end).rfind(|&k| self.is_negligible(k, tries >= 30)).unwrap_or(0);
            if low > 0 {
                self.h[[low, low - 1]] = Complex64::ZERO;
            }
            if end - low > 2 {
                (tries, left) = (tries + 1, left - 1);
                self.sweep([low, end - 1], is_real, tries);
                continue;
            } else if end - low == 2 {
                let [values, vector] = self.block(low, is_real);
                self.rotate(low, low + 1, vector);
                [self.h[[low, low]], self.h[[low + 1, low + 1]]] = values;
                self.h[[low + 1, low]] = Complex64::ZERO;
            }
            (end, tries) = (low, 0);
        }
        Ok(end == 0)
    }

    /// The eigenvector of `A` for entry `k` of the triangle's diagonal.
    fn vector(&self, k: usize, is_real: bool) -> Vec<Complex64> {
        let (h, n) = (&self.h, self.order.len());
        let least = (f64::EPSILON * h[[k, k]].abs_sum()).max(n as f64 * TINY);
        let mut x = vec![Complex64::ONE; k + 1];
        for i in (0..k).rev() {
            let gap = Some(h[[k, k]] - h[[i, i]])
                .filter(|gap| gap.abs_sum() >= least)
                .unwrap_or(least.into());
            x[i] = divide((i + 1..=k).map(|j| h[[i, j]] * x[j]).sum(), gap);
            let size = x[i].norm().max(1.0);
            x[i..].iter_mut().for_each(|entry| *entry /= size);
        }
        let mut v = vec![Complex64::ZERO; n];
        for i in 0..n {
            v[self.order[i]] =
                shifted((0..=k).map(|j| self.z[[i, j]] * x[j]).sum(), self.powers[i]);
        }
        let top = (0..n).fold(0, |top, i| if v[i].norm() > v[top].norm() { i } else { top });
        let peak = v[top];
        v.iter_mut().for_each(|entry| *entry = divide(*entry, peak));
        if is_real {
            v.iter_mut().for_each(|entry| entry.im = 0.0);
        }
        let size = length(v.iter().copied());
        v.into_iter().map(|entry| entry / size).collect()
    }
}

pub fn eig(call: &Call<'_>, a: Matrix, is_real: bool, has_vectors: bool) -> Result<Found> {
    let n = a.columns;
    let mut similar =
        Similar { h: a, z: Matrix::identity(n, n)?, order: (0..n).collect(), powers: vec![0; n] };
    similar.balance();
    if !similar.h.entries.iter().all(|entry| entry.is_finite()) {
        return Ok(Err(Status::Overflow));
    }
    let power = similar.h.normalise();
    if !similar.triangularise(call, is_real)? {
        return Ok(Err(Status::NotConverged));
    }
    let values: Vec<_> = (0..n).map(|k| similar.h[[k, k]]).collect();
    let mut vectors = Matrix::new(usize::from(has_vectors) * n, n, |_, _| Complex64::ZERO)?;
    for k in (0..n).filter(|_| has_vectors) {
        call.poll()?;
        let vector = match is_real && values[k].im < 0.0 {
            true => vectors.column(k - 1).map(|entry| entry.conj()).collect(),
            false => similar.vector(k, is_real && values[k].im == 0.0),
        };
        vector.into_iter().enumerate().for_each(|(i, entry)| vectors[[i, k]] = entry);
    }
    Ok(Ok([
        values.into_iter().map(|value| shifted(value, power)).collect(),
        vectors.entries,
        Vec::new(),
    ]))
}
