//! Sparse factors that are kept for many solves.

mod elimination;
mod scaled;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub(crate) use elimination::Elimination;
use tercet_core::{
    Array, Call, Complex64, Context, Error, ErrorKind, Real, Result, Scalar, Status, View, ViewMut,
};

use crate::ops::{LinearOperator, Structure};
use crate::sparse::Matrix;

const KERNEL: &str = "factorize";

/// The factors of a square sparse matrix. As a [`LinearOperator`] it is the inverse.
///
/// The factors lie on the host, in double precision. It is cheap to clone. Vectors on a GPU travel to the host and back.
#[derive(Clone)]
pub struct Factorization<T: Scalar> {
    /// An empty matrix has none.
    inverse: Option<Arc<Elimination>>,
    scalar: PhantomData<T>,
}

/// Factorises a matrix, on a host device.
///
/// The order of elimination stays with the matrix's pattern, so this is quicker after new values. A singular matrix
/// fails, and the error names the pivot.
pub fn factorize<T: Scalar>(device: &Context, a: &Matrix<T>) -> Result<Factorization<T>> {
    let [rows, columns] = a.shape();
    if rows != columns {
        return Err(Error::invalid(format!(
            "{KERNEL}: the matrix must be square, but is {:?}.",
            a.shape()
        )));
    }
    let call = Call::begin(device, KERNEL, T::DTYPE, 1)?;
    if rows == 0 {
        return Ok(Factorization { inverse: None, scalar: PhantomData });
    }
    let inverse = Elimination::new(&call, &a.stored, Complex64::ZERO)?;
    if let Some(column) = inverse.dependent_column(&call)? {
        let message = format!(
            "{KERNEL}: the matrix is singular: the pivot of column {column} is 0 or lost in rounding, so that column is a combination of others. Fix one unknown of each part that floats, or use an iterative solver."
        );
        return Err(Error::new(ErrorKind::Member { index: 0, status: Status::Singular }, message));
    }
    let inverse = inverse.for_residuals_of(<T::Real as num_traits::Float>::epsilon().widen());
    Ok(Factorization { inverse: Some(Arc::new(inverse)), scalar: PhantomData })
}

impl<T: Scalar> Factorization<T> {
    /// The number of unknowns.
    pub fn order(&self) -> usize {
        self.inverse.as_ref().map_or(0, |inverse| inverse.order())
    }

    /// Takes in a matrix's new values. If that fails, the old factors stay.
    pub fn refactor(&mut self, device: &Context, a: &Matrix<T>) -> Result<()> {
        factorize(device, a).map(|new| *self = new)
    }

    /// Solves `Ax = b` for a vector `(n)`, or for each column of `(n, k)`. The result is on the device if `b` is.
    pub fn solve<V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        b: View<'_, V>,
    ) -> Result<Array<V>> {
        let mut x = Call::unrecorded(device, KERNEL, 1).allocate_beside(&b, b.shape())?;
        self.solve_into(device, b, x.view_mut()).map(|()| x)
    }

    /// [`solve`](Self::solve), into the caller's output.
    pub fn solve_into<V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        b: View<'_, V>,
        x: ViewMut<'_, V>,
    ) -> Result<()> {
        match (b.shape(), x.shape()) {
            (&[len], &[other]) => {
                let strides = [b.layout(), x.layout()].map(|layout| [0, layout.strides()[0]]);
                self.multiply(
                    device,
                    b.rearranged(&[1, len], &strides[0])?,
                    x.rearranged(&[1, other], &strides[1])?,
                )
            }
            _ => self.multiply(device, b.swap_axes(0, 1)?, x.swap_axes(0, 1)?),
        }
    }

    fn run<V: Scalar<Real = T::Real>>(
        &self,
        device: &Context,
        adjoint: bool,
        b: View<'_, V>,
        x: ViewMut<'_, V>,
    ) -> Result<()> {
        LinearOperator::<V>::structure(self)?;
        if !matches!(*b.shape(), [_, len] if len == self.order()) || b.shape() != x.shape() {
            let n = self.order();
            return Err(Error::invalid(format!(
                "sparse solve: b and x must both be [{n}] or [{n}, k]."
            )));
        }
        let call = Call::begin(device, "sparse solve", V::DTYPE, 1)?;
        call.check_place(b.buffer())?;
        call.check_place(x.buffer())?;
        match &self.inverse {
            Some(inverse) if !b.layout().is_empty() => {
                inverse.on_rows(&call, adjoint, b.into_parts(), x.into_parts())
            }
            _ => Ok(()),
        }
    }
}

impl<T: Scalar, V: Scalar<Real = T::Real>> LinearOperator<V> for Factorization<T> {
    fn shape(&self) -> [usize; 2] {
        [self.order(); 2]
    }

    fn multiply(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        self.run(device, false, x, y)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        self.run(device, true, x, y)
    }

    fn structure(&self) -> Result<Structure<'_, T::Real>> {
        Structure::of_entries::<V>(KERNEL, T::DTYPE.parts())
    }
}

impl<T: Scalar> fmt::Debug for Factorization<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Factorization(order {}, {})", self.order(), T::DTYPE)
    }
}
