use num_traits::Float;

use super::Triangle;
use crate::{Call, Real, Result, Scalar, Status, Statuses, View, ViewMut};

/// The entries of a stored matrix that are read, and what stands in the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fill {
    /// All are read.
    #[default]
    Full,
    /// Zeros stand in the other half.
    Triangular(Triangle),
    /// The same, with ones on the diagonal.
    UnitTriangular(Triangle),
    /// Conjugates stand in the other half, and the diagonal is real. Until it is
    /// [resolved](Factorisation::resolved), `Both` reads as the lower half.
    Hermitian(Triangle),
}

/// How a matrix follows from what is stored: filled, then transposed and conjugated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are what they say")]
pub struct Reading {
    pub fill: Fill,
    /// Only a square matrix may be.
    pub transposed: bool,
    pub conjugated: bool,
}

/// Where one entry of a matrix comes from. An index is into the stored elements.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "they are what they say")]
pub enum Entry {
    Zero,
    One,
    Stored(usize),
    Conjugate(usize),
    RealPart(usize),
}

impl Reading {
    /// Entry `[row, column]` of a matrix with this many columns.
    #[inline(always)]
    pub fn locate(self, columns: usize, row: usize, column: usize) -> Entry {
        let (i, j) = if self.transposed { (column, row) } else { (row, column) };
        let is_outside = |half| if half == Triangle::Upper { i > j } else { i < j };
        let (index, conjugated) = match self.fill {
            Fill::Triangular(half) | Fill::UnitTriangular(half) if is_outside(half) => {
                return Entry::Zero;
            }
            Fill::UnitTriangular(_) if i == j => return Entry::One,
            Fill::Hermitian(_) if i == j => return Entry::RealPart(i * columns + j),
            Fill::Hermitian(half) if is_outside(half) => (j * columns + i, !self.conjugated),
            _ => (i * columns + j, self.conjugated),
        };
        if conjugated { Entry::Conjugate(index) } else { Entry::Stored(index) }
    }

    /// Its value.
    #[inline(always)]
    pub fn get<T: Scalar>(self, stored: &[T], columns: usize, row: usize, column: usize) -> T {
        match self.locate(columns, row, column) {
            Entry::Zero => T::zero(),
            Entry::One => T::one(),
            Entry::Stored(index) => stored[index],
            Entry::Conjugate(index) => stored[index].conjugate(),
            Entry::RealPart(index) => T::from_real(stored[index].real()),
        }
    }

    /// Whether the matrix that is meant is lower triangular.
    pub fn is_lower(self) -> bool {
        matches!(self.fill, Fill::Triangular(half) | Fill::UnitTriangular(half)
            if (half == Triangle::Lower) != self.transposed)
    }
}

/// What is done with each matrix `A`, and each `B`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `A⁻¹B`, by elimination with partial pivoting.
    Solve,
    /// The same with the identity for `B`.
    Invert,
    /// `A⁻¹B` for a triangular `A`.
    Substitute,
    /// The factor of `A = LLᴴ = UᴴU` that has a positive diagonal and lies in this half.
    Cholesky(Triangle),
    /// `R`, and `Q` if it is wanted, of `A = QR`. The diagonal of `R` is real and not negative.
    Qr {
        /// The columns of `Q` and rows of `R`: at least the smaller extent of `A`.
        kept: usize,
        /// Whether `Q` is wanted.
        with_q: bool,
    },
}

/// A batch of factorisations. No size is 0.
#[derive(Clone, Copy, Debug)]
pub struct Factorisation {
    /// What is done.
    pub operation: Operation,
    /// The number of members.
    pub batch: usize,
    /// The rows of `A` and `B`.
    pub rows: usize,
    /// The columns of `B`, or of `A` where there is no `B`. Otherwise `A` is square.
    pub columns: usize,
    /// How `A` and `B` are read.
    pub readings: [Reading; 2],
}

impl Factorisation {
    /// The columns of `A` and of `B`.
    #[inline(always)]
    pub fn widths(&self) -> [usize; 2] {
        match self.operation {
            Operation::Solve | Operation::Substitute => [self.rows, self.columns],
            _ => [self.columns, 0],
        }
    }

    /// The elements of one member in each input.
    #[inline(always)]
    pub fn input_sizes(&self) -> [usize; 2] {
        self.widths().map(|width| self.rows * width)
    }

    /// The elements of one member in each output. The second is `Q`.
    #[inline(always)]
    pub fn output_sizes(&self) -> [usize; 2] {
        match self.operation {
            Operation::Qr { kept, with_q } => {
                [kept * self.columns, usize::from(with_q) * self.rows * kept]
            }
            _ => [self.rows * self.columns, 0],
        }
    }

    /// The status of a member with a negligible pivot.
    pub fn deficiency(&self) -> Status {
        match self.operation {
            Operation::Cholesky(_) => Status::NotPositiveDefinite,
            _ => Status::Singular,
        }
    }

    /// The same with the one half that is to be read of a member's Hermitian inputs, or why it fails.
    pub fn resolved<T: Scalar>(mut self, inputs: [&[T]; 2]) -> std::result::Result<Self, Status> {
        for (reading, input) in self.readings.iter_mut().zip(inputs) {
            if let Fill::Hermitian(half) = &mut reading.fill {
                *half = half.resolve(&input[..self.rows * self.rows], self.rows)?;
            }
        }
        Ok(self)
    }

    /// Whether all that is read of one member is finite.
    pub fn reads_finite<T: Scalar>(&self, inputs: [&[T]; 2]) -> bool {
        (0..2).all(|input| {
            let (reading, width) = (self.readings[input], self.widths()[input]);
            (0..self.rows).all(|i| {
                (0..width).all(|j| reading.get(inputs[input], width, i, j).is_finite_number())
            })
        })
    }
}

/// A pivot is negligible unless it exceeds this, times the sum of the sizes of the products that
/// were taken off it: it is then no more than their rounding error. A size is `|re| + |im|`.
pub fn pivot_tolerance<R: Real>(order: usize) -> R {
    R::of(order.min(8) as f64) * <R as Float>::epsilon()
}

/// Batched factorisations and linear systems.
pub trait Factorise<T: Scalar> {
    /// Refuses a size that the backend cannot take. Asked before anything is allocated.
    fn admit_size(&self, _call: &Call<'_>, _problem: &Factorisation) -> Result<()> {
        Ok(())
    }

    /// Works on each member, and advances `call` by one for each.
    ///
    /// The views are contiguous, on one axis, and empty where there is no such operand. A member
    /// fails if it is not finite, else if it is read whole and is not Hermitian, else if a pivot is
    /// negligible or a number overflows, and is then filled with NaN.
    fn factorise(
        &self,
        call: &Call<'_>,
        problem: &Factorisation,
        inputs: [View<'_, T>; 2],
        outputs: [ViewMut<'_, T>; 2],
    ) -> Result<Statuses>;
}
