//! The small matrices of a block method, on the host, and their products with its rows of vectors.

use std::ops::{Index, IndexMut, Range};

use tercet_core::contracts::{Product as Terms, Triangle};
use tercet_core::{Array, Complex64, Context, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::eigh::{EighOptions, eigh};
use tercet_linalg::factorise::qr;
use tercet_linalg::matmul::{multiply, plain};

use crate::workbench::Workbench;

/// Row-major.
#[derive(Clone)]
pub(crate) struct Small {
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

    /// The largest modulus of a part of an entry.
    pub fn largest(&self) -> f64 {
        self.entries.iter().fold(0.0, |most, entry| most.max(entry.re.abs()).max(entry.im.abs()))
    }

    /// Some of its rows and columns.
    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self::from_fn(rows.len(), columns.len(), |i, j| self[[rows.start + i, columns.start + j]])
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
pub(crate) fn eigenpairs<T: Scalar>(device: &Context, matrix: &Small) -> Result<(Vec<f64>, Small)> {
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
pub(crate) fn orthonormal<T: Scalar>(device: &Context, matrix: &Small) -> Result<Small> {
    Small::of(qr(device, matrix.to_array::<T>()?.view(), &Default::default())?.q.view())
}

/// `⟨aᵢ, bⱼ⟩`
pub(crate) fn gram<T: Scalar>(
    bench: &Workbench<'_, T::Real>,
    a: View<'_, T::Real>,
    b: View<'_, T::Real>,
) -> Result<Small> {
    let mut found = Array::<T>::host_zeros(&[a.shape()[0], b.shape()[0]])?;
    let terms = plain(a.joined::<T>()?, b.joined::<T>()?.swap_axes(0, 1)?);
    multiply(&bench.call.quiet(), Terms { conjugate: [true, false], ..terms }, found.view_mut())?;
    Small::of(found.view())
}

/// Sets `targetⱼ = beta·targetⱼ + Σᵢ weights[i, j]·sourceᵢ`.
pub(crate) fn combine<T: Scalar>(
    bench: &Workbench<'_, T::Real>,
    weights: &Small,
    source: View<'_, T::Real>,
    beta: f64,
    target: ViewMut<'_, T::Real>,
) -> Result<()> {
    let weights = weights.to_array::<T>()?;
    let terms = plain(weights.view().swap_axes(0, 1)?, source.joined::<T>()?);
    multiply(&bench.call.quiet(), Terms { beta: beta.convert(), ..terms }, target.joined()?)
}
