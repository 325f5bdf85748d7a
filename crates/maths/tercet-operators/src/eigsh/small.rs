//! The small matrices of a block method, on the host.

use std::ops::{Index, IndexMut};

use tercet_core::contracts::Triangle;
use tercet_core::{Array, Complex64, Context, Real, Result, Scalar, View};
use tercet_linalg::eigh::{EighOptions, eigh};
use tercet_linalg::factorise::qr;

/// Row-major.
#[derive(Clone)]
pub(super) struct Small {
    pub rows: usize,
    pub columns: usize,
    entries: Vec<Complex64>,
}

impl Index<[usize; 2]> for Small {
    type Output = Complex64;

    fn index(&self, [row, column]: [usize; 2]) -> &Complex64 {
        &self.entries[row * self.columns + column]
    }
}

impl IndexMut<[usize; 2]> for Small {
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut Complex64 {
        &mut self.entries[row * self.columns + column]
    }
}

impl Small {
    pub fn from_fn<C: Into<Complex64>>(
        rows: usize,
        columns: usize,
        entry: impl Fn(usize, usize) -> C,
    ) -> Self {
        Self {
            rows,
            columns,
            entries: (0..rows * columns)
                .map(|at| entry(at / columns, at % columns).into())
                .collect(),
        }
    }

    pub fn of<T: Scalar>(matrix: View<'_, T>) -> Result<Self> {
        let entries = matrix.as_slice()?.iter().map(|entry| entry.convert()).collect();
        Ok(Self { rows: matrix.shape()[0], columns: matrix.shape()[1], entries })
    }

    pub fn to_array<T: Scalar>(&self) -> Result<Array<T>> {
        Array::from_vec(
            self.entries.iter().map(|entry| entry.convert()).collect(),
            [self.rows, self.columns],
        )
    }

    pub fn is_finite(&self) -> bool {
        self.entries.iter().all(|entry| entry.is_finite())
    }

    pub fn adjoint(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[[j, i]].conj())
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::from_fn(self.rows, other.columns, |_, _| 0.0);
        for (i, row) in product.entries.chunks_mut(other.columns.max(1)).enumerate() {
            for (k, others) in other.entries.chunks(other.columns).enumerate() {
                row.iter_mut().zip(others).for_each(|(sum, entry)| *sum += self[[i, k]] * entry);
            }
        }
        product
    }
}

/// Ascending eigenvalues of the Hermitian part, and the vectors as columns.
pub(super) fn eigenpairs<T: Scalar>(device: &Context, matrix: &Small) -> Result<(Vec<f64>, Small)> {
    let hermitian = Small::from_fn(matrix.rows, matrix.rows, |i, j| {
        (matrix[[i, j]] + matrix[[j, i]].conj()) / 2.0
    });
    let options = EighOptions::default().triangle(Triangle::Lower);
    let eigen = eigh(device, hermitian.to_array::<T>()?.view(), &options)?;
    Ok((
        eigen.values.as_slice()?.iter().map(|value| value.widen()).collect(),
        Small::of(eigen.vectors.view())?,
    ))
}

/// Orthonormal columns that span at least those given.
pub(super) fn orthonormal<T: Scalar>(device: &Context, matrix: &Small) -> Result<Small> {
    Small::of(qr(device, matrix.to_array::<T>()?.view(), &Default::default())?.q.view())
}
