//! Algebraic multigrid by smoothed aggregation (Vaněk, Mandel and Brezina, Computing 56, 179).
//!
//! The [`hierarchy`] is built on the host, in double precision. On each level the [`smoother`] is a polynomial, so it needs
//! only products. Unknowns with a strong [`connection`] form [`aggregates`], on each of which the [`near_null`] vectors
//! span the next level. The [`transfer`] between the two is that [`tentative`] span, smoothed. The [`cycle`] then runs on any backend.

mod aggregates;
mod coarsest;
mod connection;
mod cycle;
mod hierarchy;
mod near_null;
mod smoother;
mod tentative;
mod transfer;

use std::fmt;
use std::sync::Arc;

use aggregates::Aggregates;
use cycle::Levels;
use tercet_arrays::temporary::{Temporary, Workspace, is_ready};
use tercet_core::contracts::Pattern;
use tercet_core::{
    Array, Call, Complex64, Context, Error, ErrorKind, Real, Result, Scalar, Status, View, ViewMut,
    setters,
};

use crate::ops::{LinearOperator, Structure};
use crate::sparse::{Matrix, Stored};
use crate::workbench::Workbench;

const KERNEL: &str = "amg";

/// Elasticity in three dimensions has six.
const MAX_NEAR_NULL: usize = 32;

/// The rows that a thread takes at once, in a pass that makes no new pattern.
const ROWS_IN_A_PIECE: usize = 1 << 13;

/// Options of [`Multigrid::new`], for a matrix of `T`.
#[derive(Clone)]
#[non_exhaustive]
pub struct MultigridOptions<'a, T> {
    near_null: Option<View<'a, T>>,
}

impl<T> Default for MultigridOptions<'_, T> {
    fn default() -> Self {
        Self { near_null: None }
    }
}

impl<T: Scalar> fmt::Debug for MultigridOptions<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MultigridOptions").field("near_null", &self.near_null).finish()
    }
}

impl<'a, T: Scalar> MultigridOptions<'a, T> {
    setters! {
        /// What the matrix nearly annihilates, away from boundaries: a host vector `(n)`, or up to 32 columns `(n, k)`, such
        /// as the rigid motions of an elastic body. By default it is a constant, whose phase follows a complex matrix's.
        near_null: View<'a, T>,
    }
}

/// One V-cycle of algebraic multigrid, as the preconditioner for a definite or semidefinite sparse matrix.
///
/// It is built on a host device, and then runs on any, where it stays. It is cheap to clone. Its levels have at most eight
/// times as many entries as the matrix has entries and rows.
#[derive(Clone)]
pub struct Multigrid<R: Real> {
    levels: Arc<Levels<R>>,
    /// What new values can use again.
    aggregates: Vec<Arc<Aggregates>>,
    pattern: Arc<Pattern>,
    parts: usize,
    near_null: Option<Arc<Array<Complex64>>>,
    work: Arc<Workspace<R>>,
}

fn failure(status: Status, problem: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Member { index: 0, status }, format!("{KERNEL}: {problem}."))
}

fn indefinite(evidence: impl fmt::Display) -> Error {
    failure(
        Status::NotPositiveDefinite,
        format!(
            "the matrix is not definite: {evidence}. Use factorize, or minres without this preconditioner"
        ),
    )
}

/// Has `fill` set each row's number, on the call's threads.
fn for_each_row(
    call: &Call<'_>,
    rows: usize,
    fill: impl Fn(usize) -> f64 + Sync,
) -> Result<Vec<f64>> {
    let mut numbers = tercet_core::host_zeros(rows)?;
    call.for_each(
        numbers.chunks_mut(ROWS_IN_A_PIECE).zip((0..).step_by(ROWS_IN_A_PIECE)),
        |_, (slots, first)| {
            slots.iter_mut().zip(first..).for_each(|(slot, row)| *slot = fill(row));
            Ok(())
        },
    )?;
    Ok(numbers)
}

/// The modulus of a number whose square is in range.
#[inline(always)]
fn modulus<T: Scalar<Real = f64>>(value: T) -> f64 {
    if T::DTYPE.is_complex() { value.abs_squared().sqrt() } else { value.real().abs() }
}

impl<R: Real> Multigrid<R> {
    /// It fails with [`Status::NotPositiveDefinite`] where it finds that the matrix is indefinite, and with
    /// [`Status::NotCoarsened`] if the levels would pass their limit.
    pub fn new<T: Scalar<Real = R>>(
        device: &Context,
        a: &Matrix<T>,
        options: &MultigridOptions<'_, T>,
    ) -> Result<Self> {
        let (call, n) = (Call::begin(device, KERNEL, T::DTYPE, 1)?, a.shape()[0]);
        let near_null = options.near_null.clone().map(|given| {
            let count = match *given.shape() {
                [len] if len == n => 1,
                [len, count @ 1..=MAX_NEAR_NULL] if len == n => count,
                _ => {
                    return Err(Error::invalid(format!(
                        "{KERNEL}: near_null must be [{n}], or [{n}, k] with k from 1 to {MAX_NEAR_NULL}, not {:?}.",
                        given.shape()
                    )));
                }
            };
            let mut copy = Array::host_zeros(given.shape())?;
            call.check_place(given.buffer())?;
            call.transfer(given, copy.view_mut())?;
            copy.reshape([n, count]).map(Arc::new)
        });
        Self::build(&call, &a.stored, near_null.transpose()?, &[])
    }

    /// Takes in a matrix's new values. With the same pattern it keeps the aggregates. If it fails, the old levels stay.
    pub fn refactor<T: Scalar<Real = R>>(&mut self, device: &Context, a: &Matrix<T>) -> Result<()> {
        let (call, old, new) =
            (Call::begin(device, KERNEL, T::DTYPE, 1)?, &self.pattern, &a.stored.pattern);
        if a.shape() != [old.rows(); 2] || a.stored.parts() != self.parts {
            return Err(Error::invalid(format!(
                "{KERNEL}: it was made from a matrix of another shape or type than {a:?}."
            )));
        }
        let is_same = Arc::ptr_eq(old, new)
            || (old.offsets() == new.offsets() && old.indices() == new.indices());
        let kept = if is_same { &self.aggregates[..] } else { &[] };
        let built = Self::build(&call, &a.stored, self.near_null.clone(), kept)?;
        *self = Self { work: self.work.clone(), ..built };
        Ok(())
    }

    fn build(
        call: &Call<'_>,
        a: &Stored<R>,
        near_null: Option<Arc<Array<Complex64>>>,
        kept: &[Arc<Aggregates>],
    ) -> Result<Self> {
        let [rows, columns] = [a.pattern.rows(), a.pattern.columns()];
        if rows != columns {
            return Err(Error::invalid(format!(
                "{KERNEL}: the matrix must be square, but is [{rows}, {columns}]."
            )));
        } else if call.place().is_some() {
            let message = format!(
                "{KERNEL}: the levels are built on the host. Give it the cpu device; the result also runs on {}.",
                call.backend().name()
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let wide = a.converted(call, a.parts())?;
        let (levels, aggregates) =
            hierarchy::build(call, &wide, near_null.as_deref(), kept, R::epsilon().widen())?;
        Ok(Self {
            levels: Arc::new(levels.in_precision_of(call, a)?),
            aggregates,
            pattern: a.pattern.clone(),
            parts: a.parts(),
            near_null,
            work: Arc::default(),
        })
    }

    /// The numbers of rows and of entries on each level, from the given matrix down.
    pub fn levels(&self) -> Vec<[usize; 2]> {
        self.levels.sizes()
    }

    fn run<V: Scalar<Real = R>>(
        &self,
        device: &Context,
        adjoint: bool,
        b: View<'_, V>,
        x: ViewMut<'_, V>,
    ) -> Result<()> {
        let (call, n) = (Call::begin(device, KERNEL, V::DTYPE, 1)?, self.pattern.rows());
        LinearOperator::<V>::structure(self)?;
        call.check_place(b.buffer())?;
        call.check_place(x.buffer())?;
        if !matches!(*b.shape(), [_, len] if len == n) || b.shape() != x.shape() {
            return Err(Error::invalid(format!(
                "{KERNEL}: it does not map {:?} to {:?}.",
                b.shape(),
                x.shape()
            )));
        } else if b.layout().is_empty() {
            return Ok(());
        } else if !(is_ready(&call, &b) && is_ready(&call, &x.view())) {
            let (from, mut to) =
                (Temporary::<V>::copy_of(&call, b.clone())?, Temporary::new(&call, b.shape())?);
            self.run(&call.within(), adjoint, from.view(), to.view_mut())?;
            return call.transfer(to.view(), x);
        }
        let (bench, count) = (Workbench::new(&call, &self.work), b.shape()[0]);
        let step = (call.backend().window_bytes() / (n * size_of::<V>())).clamp(1, count);
        let (b, mut x) = (b.into_parts(), x.into_parts());
        (0..count).step_by(step).map(|first| first..count.min(first + step)).try_for_each(|some| {
            let (b, x) = (b.clone().slice(0, some.clone(), 1)?, x.view_mut().slice(0, some, 1)?);
            self.levels.cycle(&bench, 0, adjoint, b, x)
        })
    }
}

impl<V: Scalar> LinearOperator<V> for Multigrid<V::Real> {
    fn shape(&self) -> [usize; 2] {
        [self.pattern.rows(); 2]
    }

    fn multiply(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        self.run(device, false, x, y)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        self.run(device, true, x, y)
    }

    fn structure(&self) -> Result<Structure<'_, V::Real>> {
        Structure::of_entries::<V>(KERNEL, self.parts)
    }
}

impl<R: Real> fmt::Debug for Multigrid<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows: Vec<_> = self.levels().iter().map(|level| level[0]).collect();
        write!(f, "Multigrid({rows:?} rows, {})", R::DTYPE)
    }
}
