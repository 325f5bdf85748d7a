//! A sparse matrix of any of the four types.

use std::any::Any;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use tercet::ops::Operator;
use tercet::sparse::Matrix;
use tercet::{Complex32, Complex64, Context, DType, Scalar};

use super::operator::Product;
use crate::array::Array;
use crate::either::Either;
use crate::error::{Result, refuse};
use crate::promotion::{computed, floating, promote};
use crate::session::Session;
use crate::shape::{Tuple, joined};
use crate::with_scalar;

/// A sparse matrix whose values never change. New values make a new one, which shares the pattern.
#[derive(Clone)]
pub struct SparseMatrix(Arc<Stored>);

struct Stored {
    matrix: Box<dyn Any + Send + Sync>,
    dtype: DType,
    shape: [usize; 2],
    nnz: usize,
    /// The copies made so far, by whether they are complex, double and the adjoint. A fork could leave a lock held.
    copies: [[[ArcSwapOption<Stored>; 2]; 2]; 2],
}

/// What is done to a sparse matrix.
#[derive(Clone, Copy)]
pub enum Algebra<'a> {
    /// A multiple of another is added.
    Plus(Complex64, &'a SparseMatrix),
    /// It is multiplied by a number.
    Scaled(Complex64),
    /// It is multiplied by another, on its right.
    Times(&'a SparseMatrix),
}

impl<T: Scalar> From<Matrix<T>> for SparseMatrix {
    fn from(matrix: Matrix<T>) -> Self {
        Self(Arc::new(Stored {
            dtype: T::DTYPE,
            shape: matrix.shape(),
            nnz: matrix.nnz(),
            matrix: Box::new(matrix),
            copies: Default::default(),
        }))
    }
}

impl SparseMatrix {
    /// The type of its values.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// Its rows and its columns.
    pub fn shape(&self) -> [usize; 2] {
        self.0.shape
    }

    /// The number of its entries.
    pub fn nnz(&self) -> usize {
        self.0.nnz
    }

    /// The matrix, unless it has another type.
    pub fn typed<T: Scalar>(&self) -> Result<&Matrix<T>> {
        let Some(matrix) = self.0.matrix.downcast_ref() else {
            refuse!(Type, "expected {}, found {}", T::DTYPE, self.dtype());
        };
        Ok(matrix)
    }

    /// The matrix as an operator.
    pub fn operator(&self) -> Result<Either> {
        with_scalar!(self.dtype(), T => Ok(Either::new::<<T as Scalar>::Real>(Operator::sparse(self.typed::<T>()?))))
    }

    fn multiply<T: Scalar, V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        is_adjoint: bool,
        x: &Array,
        y: &mut Array,
    ) -> Result<()> {
        let apply = if is_adjoint { Matrix::apply_adjoint_into } else { Matrix::apply_into };
        Ok(apply(self.typed::<T>()?, device, x.view::<V>()?, y.view_mut()?)?)
    }
}

impl<'a> Session<'a> {
    /// The matrix or its adjoint in a type. A copy is made once, and lasts as long as the matrix.
    pub fn sparse_form(
        &'a self,
        matrix: &SparseMatrix,
        dtype: DType,
        is_adjoint: bool,
    ) -> Result<SparseMatrix> {
        if dtype == matrix.dtype() && !is_adjoint {
            return Ok(matrix.clone());
        }
        let [complex, double, adjoint] =
            [dtype.is_complex(), dtype.is_double(), is_adjoint].map(usize::from);
        let kept = &matrix.0.copies[complex][double][adjoint];
        if let Some(copy) = kept.load_full() {
            return Ok(SparseMatrix(copy));
        }
        let device = self.open("cpu")?.context;
        let copy: SparseMatrix = if is_adjoint {
            let plain = self.sparse_form(matrix, dtype, false)?;
            with_scalar!(dtype, T => plain.typed::<T>()?.adjoint(&device)?.into())
        } else {
            with_scalar!(matrix.dtype(), T => with_scalar!(dtype, U => matrix.typed::<T>()?.astype::<U>(&device)?.into()))
        };
        kept.store(Some(copy.0.clone()));
        Ok(copy)
    }

    /// The product of the matrix or its adjoint with a vector `(n)` or a block `(n, k)`, in their common type.
    pub fn sparse_product(
        &'a self,
        matrix: &SparseMatrix,
        is_adjoint: bool,
        x: &Array,
        out: &[Array],
    ) -> Result<Array> {
        let [rows, columns] =
            [is_adjoint, !is_adjoint].map(|side| matrix.shape()[usize::from(side)]);
        if !matches!(*x.shape(), [len] | [len, _] if len == columns) {
            refuse!(
                Value,
                "sparse product: a matrix of shape ({rows}, {columns}) takes ({columns},) or ({columns}, k), not {}.",
                Tuple(x.shape())
            );
        }
        let is_double = matrix.dtype().is_double() || computed(x.element()).is_double();
        let stored =
            self.sparse_form(matrix, floating(matrix.dtype().is_complex(), is_double), false)?;
        let dtype = floating(matrix.dtype().is_complex() || x.element().is_complex(), is_double);
        let product = Product {
            kernel: "sparse product",
            x_type: dtype,
            y_type: dtype,
            y_shape: joined([&[rows], &x.shape()[1..]]),
            is_block: x.ndim() == 2,
        };
        self.multiply(product, x, out, |device, x, y| match (stored.dtype(), dtype.is_complex()) {
            (DType::F32, true) => stored.multiply::<f32, Complex32>(device, is_adjoint, x, y),
            (DType::F64, true) => stored.multiply::<f64, Complex64>(device, is_adjoint, x, y),
            _ => with_scalar!(dtype, T => stored.multiply::<T, T>(device, is_adjoint, x, y)),
        })
    }

    /// The matrix with new values: one array, in its own order or in the constructor's, or the three of the LDU form.
    pub fn with_values(
        &'a self,
        matrix: &SparseMatrix,
        values: &[Array],
        in_own_order: bool,
    ) -> Result<SparseMatrix> {
        let dtype = matrix.dtype();
        let site = self.site("set_values", values, || Ok(None))?;
        let converted = |array: &Array| {
            let given = computed(array.element());
            if promote(given.into(), dtype.into()) != Some(dtype.into()) {
                refuse!(
                    Type,
                    "set_values: the matrix is {dtype}, which cannot hold {given}. Convert the values with astype."
                );
            }
            self.widened("values", array, dtype)
        };
        let values = values.iter().map(converted).collect::<Result<Vec<_>>>()?;
        with_scalar!(dtype, T => {
            let mut changed = matrix.typed::<T>()?.clone();
            match &values[..] {
                [lower, diagonal, upper] => changed.set_ldu(&site.context, lower.view()?, diagonal.view()?, upper.view()?)?,
                [values] if in_own_order => changed.set_own_values(&site.context, values.view()?)?,
                [values] => changed.set_values(&site.context, values.view()?)?,
                _ => refuse!(Value, "set_values: it takes one array or three, not {}.", values.len()),
            }
            Ok(changed.into())
        })
    }

    /// `a + factor·b`, `factor·a` or `a·b`, in a type that holds both matrices and the factor.
    pub fn sparse_algebra(
        &'a self,
        a: &SparseMatrix,
        operation: Algebra<'_>,
        dtype: DType,
    ) -> Result<SparseMatrix> {
        let (device, form) =
            (self.open("cpu")?.context, |matrix| self.sparse_form(matrix, dtype, false));
        let own = form(a)?;
        with_scalar!(dtype, T => {
            let a = own.typed::<T>()?;
            Ok(match operation {
                Algebra::Plus(factor, b) => a.plus(&device, factor.convert(), form(b)?.typed()?),
                Algebra::Scaled(factor) => a.scaled(&device, factor.convert()),
                Algebra::Times(b) => a.times(&device, form(b)?.typed()?),
            }?.into())
        })
    }
}
