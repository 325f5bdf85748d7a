//! A matrix as a backend eliminates it: in double precision, with its whole diagonal, and with its entries near 1.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use tercet_core::contracts::{Pattern, SparseSystem};
use tercet_core::{Call, Complex64, Error, Result, Scalar, host_zeros};

use crate::sparse::{Host, Rows, Stored};

/// Each pass halves the exponents that are left.
const MAX_PASSES: usize = 12;

/// A pattern with an entry at each place of its diagonal.
struct Completed(Pattern);

/// `R·A·C`
#[derive(Clone)]
pub struct Scaled {
    pattern: Arc<Completed>,
    values: Vec<f64>,
    pub parts: usize,
    /// The powers of two `R` and `C`.
    pub scales: [Vec<f64>; 2],
    pub is_hermitian: bool,
    /// The largest sum of moduli in a row or a column.
    pub norm: f64,
}

fn completed(given: &Pattern) -> Result<Completed> {
    let (mut offsets, mut indices) = (vec![0], Vec::with_capacity(given.indices().len()));
    for row in 0..given.rows() as u32 {
        let columns = &given.indices()[given.row(row as usize)];
        indices.extend(columns.iter().filter(|&&column| column < row));
        indices.push(row);
        indices.extend(columns.iter().filter(|&&column| column > row));
        offsets.push(u32::try_from(indices.len()).unwrap_or(0));
    }
    Pattern::new(given.rows(), offsets, indices).map(Completed)
}

impl Scaled {
    /// From `A − shift`.
    pub fn new(call: &Call<'_>, a: &Stored<f64>, shift: Complex64) -> Result<Self> {
        if a.parts() == 2 || shift.im != 0.0 {
            Self::of(call, a, shift)
        } else {
            Self::of(call, a, shift.re)
        }
    }

    fn of<T: Scalar<Real = f64>>(call: &Call<'_>, a: &Stored<f64>, shift: T) -> Result<Self> {
        let (given, pattern) =
            (Host::<T>::of(call, a)?, a.pattern.cache.get((), || completed(&a.pattern))?);
        let (n, parts, whole) = (a.pattern.rows(), T::DTYPE.parts(), &pattern.0);
        let mut numbers = host_zeros::<f64>(parts * whole.indices().len())?;
        let values = cast_slice_mut::<_, T>(&mut numbers);
        for row in 0..n {
            let mut own = given.rows().row(row).peekable();
            for at in whole.row(row) {
                let column = whole.indices()[at] as usize;
                let value =
                    own.next_if(|entry| entry.0 == column).map_or(T::zero(), |entry| entry.1);
                values[at] = if column == row { value - shift } else { value };
                if !values[at].is_finite_number() {
                    return Err(Error::invalid(format!(
                        "{}: element [{row}, {column}] of the matrix is not finite.",
                        call.kernel()
                    )));
                }
            }
        }
        let is_hermitian = is_hermitian(Rows { pattern: whole, values });
        let (scales, norm) = equilibrate(whole, values, is_hermitian);
        Ok(Self { pattern, values: numbers, parts, scales, is_hermitian, norm })
    }

    pub fn system(&self) -> SparseSystem<'_> {
        SparseSystem { pattern: &self.pattern.0, values: &self.values, parts: self.parts }
    }

    /// A copy with about this added to its diagonal, and no two additions alike.
    pub fn disturbed(&self, size: f64) -> Self {
        let (mut copy, pattern) = (self.clone(), &self.pattern.0);
        for row in 0..pattern.rows() {
            for at in pattern.row(row).filter(|&at| pattern.indices()[at] as usize == row) {
                copy.values[self.parts * at] += size * (1.5 + scatter(row));
            }
        }
        copy
    }

    /// Takes the product of the matrix or its adjoint with `x` off `b`.
    pub fn subtract_product(&self, adjoint: bool, x: &[f64], b: &mut [f64]) {
        fn subtract<T: Scalar>(a: Rows<'_, T>, adjoint: bool, x: &[T], b: &mut [T]) {
            for row in 0..a.len() {
                if adjoint {
                    a.row(row).for_each(|(column, value)| b[column] -= value.conjugate() * x[row]);
                } else {
                    b[row] =
                        a.row(row).fold(b[row], |rest, (column, value)| rest - value * x[column]);
                }
            }
        }
        let pattern = &self.pattern.0;
        match self.parts {
            1 => subtract(Rows { pattern, values: &self.values }, adjoint, x, b),
            _ => {
                let a = Rows::<Complex64> { pattern, values: cast_slice(&self.values) };
                subtract(a, adjoint, cast_slice(x), cast_slice_mut(b));
            }
        }
    }
}

/// A number within ±½, which follows no pattern that a matrix would have.
pub fn scatter(index: usize) -> f64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 11) as f64 / (1_u64 << 53) as f64
        - 0.5
}

/// Whether it is Hermitian but for the rounding of each entry.
fn is_hermitian<T: Scalar<Real = f64>>(a: Rows<'_, T>) -> bool {
    let at = |row: usize, column: usize| {
        let entries = a.pattern.row(row);
        let found = a.pattern.indices()[entries.clone()].binary_search(&(column as u32));
        found.map_or(T::zero(), |place| a.values[entries.start + place])
    };
    (0..a.len()).all(|row| {
        a.row(row).all(|(column, value)| {
            (value - at(column, row).conjugate()).abs_sum() <= 2.0 * f64::EPSILON * value.abs_sum()
        })
    })
}

/// Brings the largest entry of each row and column near 1 (Ruiz, report RAL-TR-2001-034). Returns the factors and the norm.
fn equilibrate<T: Scalar<Real = f64>>(
    pattern: &Pattern,
    values: &mut [T],
    alike: bool,
) -> ([Vec<f64>; 2], f64) {
    let n = pattern.rows();
    let entries = || {
        (0..n).flat_map(|row| {
            pattern.row(row).map(move |at| (row, pattern.indices()[at] as usize, at))
        })
    };
    let over_lines = |values: &[T], join: fn(f64, f64) -> f64| {
        let mut lines = [vec![0.0; n], vec![0.0; n]];
        entries().for_each(|(row, column, at)| {
            let size = values[at].real().abs().max(values[at].imag().abs());
            (lines[0][row], lines[1][column]) =
                (join(lines[0][row], size), join(lines[1][column], size));
        });
        lines
    };
    let mut scales = [vec![1.0; n], vec![1.0; n]];
    for _ in 0..MAX_PASSES {
        let halving = |size: f64| {
            let exponent = if size == 0.0 { 0 } else { (size.to_bits() >> 52) as i64 - 1023 };
            f64::from_bits(((1023 - exponent / 2) as u64) << 52)
        };
        let mut steps = over_lines(values, f64::max)
            .map(|sizes| sizes.into_iter().map(halving).collect::<Vec<_>>());
        if alike {
            steps[1] = steps[0].clone();
        }
        if steps.iter().flatten().all(|&step| step == 1.0) {
            break;
        }
        entries().for_each(|(row, column, at)| {
            values[at] = values[at].times(steps[0][row]).times(steps[1][column])
        });
        scales
            .iter_mut()
            .flatten()
            .zip(steps.iter().flatten())
            .for_each(|(scale, step)| *scale *= step);
    }
    (scales, over_lines(values, |a, b| a + b).into_iter().flatten().fold(0.0, f64::max))
}
