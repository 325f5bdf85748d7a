//! Approximate inverses of a sparse matrix.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use tercet_arrays::arrays::Picks;
use tercet_arrays::batch::Arg;
use tercet_arrays::temporary::{Temporary, is_ready};
use tercet_core::contracts::Pattern;
use tercet_core::{
    Array, Call, Complex64, Context, Error, ErrorKind, Real, Result, Scalar, Status, View, ViewMut,
    host_zeros,
};
use tercet_linalg::fused::Weighing;
use tercet_linalg::fused::{lengths, map, weigh};
use tercet_program::Function;

use super::incomplete::{factorise, substitute};
use crate::ops::{LinearOperator, Structure};
use crate::sparse::{Matrix, Stored, entry};

/// Where IC(0) meets a pivot of the wrong sign, it enlarges the diagonal by these shares in turn
/// (Manteuffel, Math. Comp. 34, 473).
const SHIFTS: [f64; 9] = [0.0, 1e-3, 4e-3, 0.016, 0.064, 0.25, 1.0, 4.0, 16.0];

/// How a [`Preconditioner`] is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PreconditionerKind {
    /// The reciprocal of the diagonal, or, for a matrix that is not square, of each column's length.
    Jacobi,
    /// Incomplete LU without fill. A GPU refuses it.
    Ilu0,
    /// The same for a definite Hermitian matrix, kept definite by a shift if need be. A GPU refuses it.
    Ic0,
}

/// An approximate inverse of a sparse matrix of precision `R`, on the device that it was made on.
#[derive(Debug)]
pub struct Preconditioner<R: Real> {
    kind: PreconditionerKind,
    pattern: Shape,
    /// The weights or the factors, as `(len, parts)`.
    values: Array<R>,
    /// False after a failed [`refactor`](Self::refactor).
    is_whole: bool,
}

struct Shape(Arc<Pattern>);

impl std::fmt::Debug for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} × {}", self.0.rows(), self.0.columns())
    }
}

/// The entry of each row that is on the diagonal.
struct Diagonal(Picks);

impl PreconditionerKind {
    fn name(self) -> &'static str {
        ["jacobi", "ilu0", "ic0"][self as usize]
    }

    fn failure(self, row: usize, status: Status, problem: &str) -> Error {
        let message = format!(
            "{}: row {row} {problem}. Reorder the rows, or solve without this preconditioner.",
            self.name()
        );
        Error::new(ErrorKind::Member { index: 0, status }, message)
    }

    fn diagonal(self, pattern: &Pattern) -> Result<Arc<Diagonal>> {
        pattern.cache.get((), || {
            let find = |row: usize| {
                let place = pattern.indices()[pattern.row(row)].binary_search(&(row as u32));
                place.map(|place| pattern.row(row).start + place).map_err(|_| {
                    self.failure(row, Status::Singular, "has no entry on the diagonal")
                })
            };
            Ok(Diagonal(Picks::new((0..pattern.rows()).map(find).collect::<Result<Vec<_>>>()?)))
        })
    }

    fn begin<'a>(self, device: &'a Context, dtype: tercet_core::DType) -> Result<Call<'a>> {
        if self != Self::Jacobi && device.backend().memory().is_some() {
            let message = format!(
                "{}: {} has no incomplete factorisations. Use jacobi, or an operator as the preconditioner, or the cpu backend.",
                self.name(),
                device.name()
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        Call::begin(device, self.name(), dtype, 1)
    }
}

impl<R: Real> Preconditioner<R> {
    /// It fails, and names the row, where a pivot is 0.
    pub fn new<T: Scalar<Real = R>>(
        device: &Context,
        kind: PreconditionerKind,
        a: &Matrix<T>,
    ) -> Result<Self> {
        if kind == PreconditionerKind::Ic0 && a.shape()[0] == a.shape()[1] {
            crate::kpm::check_sparse(&kind.begin(device, T::DTYPE)?, &a.stored)?;
        }
        let mut made = Self {
            kind,
            pattern: Shape(a.stored.pattern.clone()),
            values: Array::host_zeros(&[0, 0])?,
            is_whole: false,
        };
        made.refactor(device, a).map(|()| made)
    }

    /// Takes in a matrix's new values, in the memory that it already has.
    pub fn refactor<T: Scalar<Real = R>>(&mut self, device: &Context, a: &Matrix<T>) -> Result<()> {
        let (call, [rows, columns], is_jacobi) = (
            self.kind.begin(device, T::DTYPE)?,
            a.shape(),
            self.kind == PreconditionerKind::Jacobi,
        );
        if rows != columns && !is_jacobi {
            return Err(Error::invalid(format!(
                "{}: the matrix must be square, but is {:?}.",
                self.kind.name(),
                a.shape()
            )));
        }
        let shape = [if is_jacobi { columns } else { a.nnz() }, T::DTYPE.parts()];
        if self.values.shape() != shape
            || self.values.view().buffer().map(|buffer| buffer.memory()) != call.place()
        {
            self.values = call.allocate(&shape)?;
        }
        (self.pattern, self.is_whole) = (Shape(a.stored.pattern.clone()), false);
        match is_jacobi {
            _ if columns == 0 => Ok(()),
            true if rows != columns => self.weigh_columns(&call, &a.stored),
            true => self.invert_diagonal::<T>(&call, &a.stored),
            false => self.eliminate::<T>(&call, &a.stored),
        }?;
        self.is_whole = true;
        Ok(())
    }

    fn weigh_columns(&mut self, call: &Call<'_>, a: &Stored<R>) -> Result<()> {
        let (values, parts, mut sizes) =
            (a.host_values(call)?, a.parts(), host_zeros::<f64>(a.pattern.columns())?);
        for (at, &column) in a.pattern.indices().iter().enumerate() {
            sizes[column as usize] =
                sizes[column as usize].hypot(entry(values.as_slice()?, parts, at).norm());
        }
        let weight = |&size: &f64| {
            [if size > 0.0 { size.recip() } else { 1.0 }, 0.0].map(R::of).into_iter().take(parts)
        };
        let weights: Vec<_> = sizes.iter().flat_map(weight).collect();
        call.transfer(View::from_slice(&weights, self.values.shape())?, self.values.view_mut())
    }

    fn invert_diagonal<T: Scalar<Real = R>>(
        &mut self,
        call: &Call<'_>,
        a: &Stored<R>,
    ) -> Result<()> {
        let (diagonal, n, parts) = (self.kind.diagonal(&a.pattern)?, a.pattern.rows(), a.parts());
        if call.place().is_some()
            && a.pattern.indices().len() * size_of::<T>() <= call.backend().window_bytes()
        {
            let values = a.values(call)?;
            diagonal.0.apply(
                call,
                [1, values.shape()[0], parts],
                values.view(),
                self.values.view_mut(),
            )?;
            let reciprocal = Function::with_inputs(parts, |z| match *z {
                [re, im] => [re, -im].map(|part| part / re.hypot(im) / re.hypot(im)).to_vec(),
                _ => vec![z[0].recip()],
            })?;
            map::<T>(call, &reciprocal, &[] as &[Arg<'_, R>], true, self.values.view_mut())?;
            if lengths(call, self.values.view().reshape([1, n, parts])?)?[0].is_finite() {
                return Ok(());
            }
        }
        // This way also finds the row that is to blame.
        let (values, mut staged) = (
            a.host_values(call)?,
            call.place().map(|_| Array::<R>::host_zeros(&[n, parts])).transpose()?,
        );
        let slots = staged.as_mut().unwrap_or(&mut self.values).view_mut().into_slice()?;
        for (row, (slot, &at)) in
            cast_slice_mut::<_, T>(slots).iter_mut().zip(diagonal.0.indices()).enumerate()
        {
            let value = entry(values.as_slice()?, parts, at);
            *slot = if value.im == 0.0 { value.re.recip().into() } else { value.finv() }.convert();
            if !slot.is_finite_number() {
                return Err(self.kind.failure(
                    row,
                    Status::Singular,
                    "has a diagonal entry that is 0 or not finite",
                ));
            }
        }
        staged.map_or(Ok(()), |staged| call.transfer(staged.view(), self.values.view_mut()))
    }

    fn eliminate<T: Scalar<Real = R>>(&mut self, call: &Call<'_>, a: &Stored<R>) -> Result<()> {
        let (diagonal, given, factors) = (
            self.kind.diagonal(&a.pattern)?,
            a.host_values(call)?,
            self.values.view_mut().into_slice()?,
        );
        let (is_definite, mut failed) = (self.kind == PreconditionerKind::Ic0, 0);
        for &shift in &SHIFTS[..if is_definite { SHIFTS.len() } else { 1 }] {
            factors.copy_from_slice(given.as_slice()?);
            match factorise::<T>(
                call,
                (&a.pattern, diagonal.0.indices()),
                (shift, is_definite),
                factors,
            )? {
                Some(row) => failed = row,
                None => return Ok(()),
            }
        }
        Err(match is_definite {
            true => self.kind.failure(
                failed,
                Status::NotPositiveDefinite,
                "shows that the matrix is not definite",
            ),
            false => {
                self.kind.failure(failed, Status::Singular, "has a pivot that is 0 or not finite")
            }
        })
    }

    fn run<V: Scalar<Real = R>>(
        &self,
        device: &Context,
        adjoint: bool,
        x: View<'_, V>,
        mut y: ViewMut<'_, V>,
    ) -> Result<()> {
        let (call, n) = (self.kind.begin(device, V::DTYPE)?, self.pattern.0.columns());
        LinearOperator::<V>::structure(self)?;
        if self.values.view().buffer().map(|buffer| buffer.memory()) != call.place()
            || !matches!(*x.shape(), [_, len] if len == n)
            || x.shape() != y.shape()
        {
            return Err(Error::invalid(format!(
                "{}: it was made on another device, or does not map {:?} to {:?}.",
                self.kind.name(),
                x.shape(),
                y.shape()
            )));
        } else if x.layout().is_empty() {
            return Ok(());
        } else if !(is_ready(&call, &x) && is_ready(&call, &y.view())) {
            let (from, mut to) =
                (Temporary::<V>::copy_of(&call, x.clone())?, Temporary::new(&call, x.shape())?);
            self.run(&call.within(), adjoint, from.view(), to.view_mut())?;
            return call.transfer(to.view(), y);
        }
        if self.kind == PreconditionerKind::Jacobi {
            let shape = [x.shape()[0], n, 1, V::DTYPE.parts()];
            let weighing = Weighing {
                weights: self.values.view(),
                conjugate: adjoint,
                factor: Complex64::ONE,
                add: false,
            };
            return weigh(
                &call,
                weighing,
                x.into_parts().reshape(shape)?,
                y.into_parts().reshape(shape)?,
            );
        }
        let (pattern, factors) = (&self.pattern.0, self.values.as_slice()?);
        let diagonal = self.kind.diagonal(pattern)?;
        for (x, y) in x.as_slice()?.chunks(n).zip(y.view_mut().into_slice()?.chunks_mut(n)) {
            call.poll()?;
            match self.values.shape()[1] {
                1 => substitute::<R, V>(pattern, diagonal.0.indices(), factors, adjoint, x, y),
                _ => substitute::<V, V>(
                    pattern,
                    diagonal.0.indices(),
                    cast_slice(factors),
                    adjoint,
                    x,
                    y,
                ),
            }
        }
        Ok(())
    }
}

impl<V: Scalar> LinearOperator<V> for Preconditioner<V::Real> {
    fn shape(&self) -> [usize; 2] {
        [self.pattern.0.columns(); 2]
    }

    fn multiply(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        self.run(device, false, x, y)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        self.run(device, true, x, y)
    }

    fn weights(&self) -> Option<View<'_, V::Real>> {
        (self.kind == PreconditionerKind::Jacobi && self.is_whole).then(|| self.values.view())
    }

    fn structure(&self) -> Result<Structure<'_, V::Real>> {
        match self.is_whole && self.values.shape()[1] <= V::DTYPE.parts() {
            true => Ok(Structure::Opaque),
            false => Err(Error::invalid(format!(
                "{}: it is complex and the vectors are real, or its last factorisation failed.",
                self.kind.name()
            ))),
        }
    }
}
