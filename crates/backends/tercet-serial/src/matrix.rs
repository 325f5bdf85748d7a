//! A dense matrix of complex doubles, and arithmetic on those that neither overflows nor underflows on the way.

use tercet_core::{Complex64, Result, host_zeros};

pub struct Matrix {
    pub columns: usize,
    pub entries: Vec<Complex64>,
}

impl Matrix {
    pub fn new(
        rows: usize,
        columns: usize,
        entry: impl Fn(usize, usize) -> Complex64,
    ) -> Result<Self> {
        let mut entries: Vec<Complex64> = host_zeros(rows * columns)?;
        entries
            .iter_mut()
            .enumerate()
            .for_each(|(at, slot)| *slot = entry(at / columns, at % columns));
        Ok(Self { columns, entries })
    }

    pub fn identity(rows: usize, columns: usize) -> Result<Self> {
        Self::new(rows, columns, |i, j| f64::from(i == j).into())
    }

    pub fn swap_rows(&mut self, a: usize, b: usize) {
        (0..self.columns)
            .for_each(|j| self.entries.swap(a * self.columns + j, b * self.columns + j));
    }

    /// Takes `factor` times row `k` off row `i`, in the columns from `first`.
    pub fn subtract(&mut self, i: usize, factor: Complex64, k: usize, first: usize) {
        for j in first..self.columns {
            let term = factor * self[[k, j]];
            self[[i, j]] -= term;
        }
    }

    /// Multiplies rows `k` and `i` by the unitary `[[c̄, s̄], [−s, c]]`.
    pub fn rotate(&mut self, k: usize, i: usize, [c, s]: [Complex64; 2]) {
        for j in 0..self.columns {
            let (x, y) = (self[[k, j]], self[[i, j]]);
            (self[[k, j]], self[[i, j]]) = (c.conj() * x + s.conj() * y, c * y - s * x);
        }
    }

    /// Multiplies columns `k` and `i` by the adjoint of that, from the right.
    pub fn rotate_columns(&mut self, k: usize, i: usize, [c, s]: [Complex64; 2]) {
        for row in self.entries.chunks_mut(self.columns) {
            (row[k], row[i]) = (c * row[k] + s * row[i], c.conj() * row[i] - s.conj() * row[k]);
        }
    }

    pub fn swap_columns(&mut self, a: usize, b: usize) {
        self.entries.chunks_mut(self.columns).for_each(|row| row.swap(a, b));
    }

    pub fn column(&self, j: usize) -> impl Iterator<Item = Complex64> + Clone {
        self.entries[j..].iter().step_by(self.columns).copied()
    }

    /// Brings its largest part to `[1, 2)`, and returns the exponent that undoes that.
    pub fn normalise(&mut self) -> i32 {
        let power = exponent(largest(self.entries.iter().copied()));
        self.entries.iter_mut().for_each(|entry| *entry = shifted(*entry, -power));
        power
    }

    pub fn scale_row(&mut self, k: usize, factor: Complex64) {
        (0..self.columns).for_each(|j| self[[k, j]] *= factor);
    }
}

impl std::ops::Index<[usize; 2]> for Matrix {
    type Output = Complex64;

    fn index(&self, [i, j]: [usize; 2]) -> &Complex64 {
        &self.entries[i * self.columns + j]
    }
}

impl std::ops::IndexMut<[usize; 2]> for Matrix {
    fn index_mut(&mut self, [i, j]: [usize; 2]) -> &mut Complex64 {
        &mut self.entries[i * self.columns + j]
    }
}

/// `a / b`, with no square that could overflow. It is 1 for equal numbers, so that equal rows cancel.
pub fn divide(a: Complex64, b: Complex64) -> Complex64 {
    if a == b { Complex64::ONE } else { a * (b / b.norm()).conj() / b.norm() }
}

/// The pair over its length, whatever its size; or `[1, 0]` for zeros.
pub fn unit(pair: [Complex64; 2]) -> [Complex64; 2] {
    let largest = pair.iter().flat_map(|x| [x.re.abs(), x.im.abs()]).fold(0.0, f64::max);
    let [x, y] = if largest > 0.0 { pair.map(|x| x / largest) } else { [1.0, 0.0].map(Into::into) };
    [x, y].map(|entry| entry / x.norm().hypot(y.norm()))
}

/// The largest real or imaginary part.
pub fn largest(numbers: impl IntoIterator<Item = Complex64>) -> f64 {
    numbers.into_iter().fold(0.0, |most, z| most.max(z.re.abs()).max(z.im.abs()))
}

pub fn length(numbers: impl Iterator<Item = Complex64>) -> f64 {
    numbers.fold(0.0, |length, z| length.hypot(z.norm()))
}

/// `⌊log₂ size⌋`, or 0 for 0.
pub fn exponent(size: f64) -> i32 {
    if size > 0.0 { size.log2().floor() as i32 } else { 0 }
}

/// `z·2ᵖ`
pub fn shifted(z: Complex64, power: i32) -> Complex64 {
    let power = power.clamp(-3000, 3000);
    let third = 2_f64.powi(power / 3);
    z * third * third * third * 2_f64.powi(power % 3)
}
