//! Krylov solvers.
//!
//! Several right-hand sides go in lockstep, as the rows of one array, each with its own scalars. A method
//! runs in cycles ([`cycle`]). Each starts from a recomputed residual scaled to about 1, and only such a
//! residual counts as converged. The operator and the preconditioner are scaled to about 1 too ([`gains`]).

mod bicgstab;
mod cg;
mod columns;
mod cycle;
mod damped;
mod gains;
mod gmres;
mod incomplete;
mod lsqr;
mod minres;
mod number;
mod preconditioner;
mod stage;
mod steering;

use std::fmt;
use std::marker::PhantomData;

use columns::Columns;
use cycle::{Cycle, Row};
use damped::Damped;
use gains::Gains;
use steering::Known;
use tercet_arrays::temporary::Workspace;
use tercet_core::contracts::SparseView;
use tercet_core::{Array, Call, Context, Error, Result, Scalar, Status, View, ViewMut, setters};

use crate::lanczos::epsilon;
use crate::ops::{LinearOperator, Structure, by_rows};
use crate::workbench::{Product, Workbench};

pub use preconditioner::{Preconditioner, PreconditionerKind};

const DEFAULT_RTOL: f64 = 1e-5;

/// A Krylov method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Conjugate gradients, for a definite Hermitian operator and preconditioner.
    Cg,
    /// For a Hermitian operator, and a positive preconditioner.
    Minres,
    /// For any square operator, with two products an iteration.
    Bicgstab,
    /// For any square operator, with a vector for each iteration until it restarts.
    Gmres,
    /// The least-squares solution, for an operator of any shape that has an adjoint.
    Lsqr,
}

/// Options of the solvers, for vectors of `T`.
#[derive(Clone)]
#[non_exhaustive]
pub struct SolverOptions<'a, T> {
    rtol: Option<f64>,
    atol: Option<f64>,
    maxiter: Option<usize>,
    restart: Option<usize>,
    damp: Option<f64>,
    x0: Option<View<'a, T>>,
    preconditioner: Option<&'a dyn LinearOperator<T>>,
    warm_start: bool,
}

impl<T: Scalar> fmt::Debug for SolverOptions<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SolverOptions")
            .field("rtol", &self.rtol)
            .field("atol", &self.atol)
            .field("maxiter", &self.maxiter)
            .field("restart", &self.restart)
            .field("damp", &self.damp)
            .field("x0", &self.x0)
            .field("warm_start", &self.warm_start)
            .finish_non_exhaustive()
    }
}

impl<T> Default for SolverOptions<'_, T> {
    fn default() -> Self {
        Self {
            rtol: None,
            atol: None,
            maxiter: None,
            restart: None,
            damp: None,
            x0: None,
            preconditioner: None,
            warm_start: false,
        }
    }
}

impl<'a, T: Scalar> SolverOptions<'a, T> {
    setters! {
        /// A solver stops at `‖b − Ax‖₂ ≤ max(rtol·‖b‖₂, atol)`. By default it is 10⁻⁵.
        ///
        /// LSQR also stops where the gradient `Aᴴ(b − Ax)` has fallen to the level of rounding, with any
        /// preconditioner in `A`. If `rtol` is given and `A` has more rows than columns, `rtol·‖A‖₂‖b − Ax‖₂` is enough.
        /// Unless that is above √ε, it fails where a column is so much shorter than the rest that it has gone unresolved.
        rtol: f64,
        /// By default 0.
        atol: f64,
        /// The most iterations, over all restarts: by default ten for each unknown, and forty for LSQR.
        maxiter: usize,
        /// The iterations after which GMRES restarts: by default 20.
        restart: usize,
        /// LSQR minimises `‖b − Ax‖₂² + (damp·‖x‖₂)²`, whose root is then the residual. By default it is 0.
        damp: f64,
        /// The first guess, in the shape of the solution. By default it is 0.
        x0: View<'a, T>,
        /// An approximate inverse. LSQR solves for `y` in `x = My`.
        preconditioner: &'a dyn LinearOperator<T>,
    }

    /// Has [`Solver::solve_into`] start from what its output holds.
    #[must_use]
    pub fn warm_start(self, warm_start: bool) -> Self {
        Self { warm_start, ..self }
    }
}

/// How the solve for one right-hand side ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Convergence {
    /// Whether it converged, or why not.
    pub status: Status,
    /// `‖b − Ax‖₂`, recomputed from the `x` that is returned.
    pub residual: f64,
    /// The iterations taken.
    pub iterations: usize,
}

/// The result of a solver.
#[derive(Debug)]
#[non_exhaustive]
pub struct Solution<T: Scalar> {
    /// The last iterate, in the form of `b`, and where that lies.
    pub x: Array<T>,
    /// One for each right-hand side.
    pub convergence: Vec<Convergence>,
}

impl<T: Scalar> Solution<T> {
    /// Whether every right-hand side converged.
    pub fn success(&self) -> bool {
        self.convergence.iter().all(|each| each.status == Status::Ok)
    }
}

/// A method with its working arrays, for a time loop to keep.
pub struct Solver<T: Scalar> {
    method: Method,
    work: Workspace<T::Real>,
    rows: Vec<Row>,
    rooms: (gmres::Room<T::Real>, steering::Room),
    convergence: Vec<Convergence>,
    scalar: PhantomData<T>,
}

impl<T: Scalar> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Solver({:?}, {})", self.method, T::DTYPE)
    }
}

impl Method {
    /// The name of its function, such as `cg`.
    pub fn name(self) -> &'static str {
        ["cg", "minres", "bicgstab", "gmres", "lsqr"][self as usize]
    }
}

/// A vector or a block of columns, as rows.
macro_rules! rows_of {
    ($view:expr) => {{
        let view = $view;
        let (len, stride) = (view.shape()[0], view.layout().strides()[0]);
        if view.shape().len() == 2 {
            view.swap_axes(0, 1)
        } else {
            view.rearranged(&[1, len], &[0, stride])
        }
    }};
}

impl<T: Scalar> Solver<T> {
    /// It allocates at its first solve.
    pub fn new(method: Method) -> Self {
        let (work, rows, rooms, convergence) = Default::default();
        Self { method, work, rows, rooms, convergence, scalar: PhantomData }
    }

    /// Solves `Ax = b` for a vector `(n)`, or for each column of `(n, k)`. A system that does not converge is
    /// no error, and does not alter the others.
    pub fn solve(
        &mut self,
        device: &Context,
        a: &dyn LinearOperator<T>,
        b: View<'_, T>,
        options: &SolverOptions<'_, T>,
    ) -> Result<Solution<T>> {
        let call = self.begin(device, a, &b, options)?;
        let mut x = call.allocate_beside(&b, &[&a.shape()[1..], &b.shape()[1..]].concat())?;
        self.run(device, a, b, x.view_mut(), &options.clone().warm_start(false))?;
        Ok(Solution { x, convergence: self.convergence.clone() })
    }

    /// [`solve`](Self::solve), into the caller's output. From its second call on it allocates no array.
    pub fn solve_into(
        &mut self,
        device: &Context,
        a: &dyn LinearOperator<T>,
        b: View<'_, T>,
        x: ViewMut<'_, T>,
        options: &SolverOptions<'_, T>,
    ) -> Result<&[Convergence]> {
        let call = self.begin(device, a, &b, options)?;
        call.check_shape("solution", x.shape(), &a.shape()[1..], &b.shape()[1..])?;
        call.check_place(x.buffer())?;
        self.run(device, a, b, x, options).map(|()| &self.convergence[..])
    }

    fn begin<'c>(
        &self,
        device: &'c Context,
        a: &dyn LinearOperator<T>,
        b: &View<'_, T>,
        options: &SolverOptions<'_, T>,
    ) -> Result<Call<'c>> {
        let (kernel, shape @ [rows, columns], x0) =
            (self.method.name(), a.shape(), options.x0.as_ref());
        let complain = |problem: String| Err(Error::invalid(format!("{kernel}: {problem}.")));
        if rows != columns && self.method != Method::Lsqr {
            return complain(format!(
                "the operator must be square, but is {shape:?}. For least squares, use lsqr"
            ));
        } else if !matches!(*b.shape(), [len] | [len, _] if len == rows) {
            return complain(format!(
                "the operator is {shape:?}, so b must be [{rows}] or [{rows}, k], not {:?}",
                b.shape()
            ));
        } else if let Some(x0) =
            x0.filter(|x0| x0.shape().split_first() != Some((&columns, &b.shape()[1..])))
        {
            return complain(format!(
                "the operator is {shape:?} and b is {:?}, which x0 of shape {:?} does not fit",
                b.shape(),
                x0.shape()
            ));
        } else if let Some(m) = options.preconditioner.filter(|m| m.shape() != [columns; 2]) {
            return complain(format!(
                "the operator is {shape:?}, but the preconditioner is {:?}",
                m.shape()
            ));
        } else if [options.rtol, options.atol]
            .iter()
            .flatten()
            .any(|tolerance| !(0.0..f64::INFINITY).contains(tolerance))
        {
            return complain("rtol and atol must be finite, and not negative".to_owned());
        } else if options
            .damp
            .is_some_and(|damp| !damp.is_finite() || (damp != 0.0 && self.method != Method::Lsqr))
        {
            return complain("damp must be finite, and only lsqr takes it".to_owned());
        } else if options.restart == Some(0) {
            return complain("restart must be 1 or more".to_owned());
        }
        for operator in [a].into_iter().chain(options.preconditioner) {
            let structure = operator.structure()?;
            // These three have real coefficients.
            if !matches!(self.method, Method::Cg | Method::Minres | Method::Lsqr) {
                structure.check_linear(kernel)?;
            }
        }
        let call = Call::begin(device, kernel, T::DTYPE, 1)?;
        call.check_place(b.buffer())?;
        call.check_place(x0.and_then(View::buffer)).map(|()| call)
    }

    fn run(
        &mut self,
        device: &Context,
        a: &dyn LinearOperator<T>,
        b: View<'_, T>,
        x: ViewMut<'_, T>,
        options: &SolverOptions<'_, T>,
    ) -> Result<()> {
        if let Some(damp) = options.damp.filter(|&damp| damp != 0.0) {
            let damped = Damped { operator: a, damp };
            let longer = damped.right_hand_side(&Call::unrecorded(device, "lsqr", 1), b)?;
            return self.run(device, &damped, longer.view(), x, &options.clone().damp(0.0));
        }
        let (b, mut x, x0) =
            (rows_of!(b)?, rows_of!(x)?, options.x0.clone().map(|x0| rows_of!(x0)).transpose()?);
        let ([m, n], count, parts) = (a.shape(), b.shape()[0], T::DTYPE.parts());
        let (limit, restart) = (
            options.maxiter.unwrap_or(n.saturating_mul(if self.method == Method::Lsqr {
                40
            } else {
                10
            })),
            options.restart.unwrap_or(20).min(n),
        );
        let vectors = if self.method == Method::Gmres { restart + 5 } else { 8 };
        let chunk =
            device.backend().chunk_members(m.max(n).saturating_mul(vectors * size_of::<T>()));
        let call = Call::unrecorded(
            device,
            self.method.name(),
            limit.saturating_mul(count.div_ceil(chunk)),
        );
        let bench = Workbench::new(&call, &self.work);
        let forward = [false, true].map(|adjoint| by_rows(a, &bench.device, adjoint));
        let inverse = options
            .preconditioner
            .map(|m| [false, true].map(|adjoint| by_rows(m, &bench.device, adjoint)));
        let stored = match a.structure()? {
            Structure::Matrix(stored) if call.place().is_some() => {
                Some((stored, stored.values(&call)?))
            }
            _ => None,
        };
        let matrix = stored.as_ref().map(|(own, values)| SparseView {
            pattern: &own.pattern,
            values: Some(values.view()),
            conjugate: false,
        });
        let is_here = |weights: &View<'_, T::Real>| {
            weights.buffer().map(|buffer| buffer.memory()) == call.place()
        };
        let weights = options.preconditioner.and_then(LinearOperator::weights).filter(is_here);
        self.convergence.clear();
        for some in (0..count).step_by(chunk).map(|first| first..count.min(first + chunk)) {
            let (mut sides, mut iterates) =
                (bench.lease(&[some.len(), m, parts])?, bench.lease(&[some.len(), n, parts])?);
            call.transfer(b.clone().slice(0, some.clone(), 1)?, sides.view_mut().joined::<T>()?)?;
            let start = x0.clone().or(options.warm_start.then(|| x.view()));
            let has_start = start.is_some();
            start.into_iter().try_for_each(|x0| {
                call.transfer(x0.slice(0, some.clone(), 1)?, iterates.view_mut().joined::<T>()?)
            })?;
            let [own_gains, inverse_gains] = [(); 2].map(|()| Gains::default());
            let scaled = forward.each_ref().map(|way| own_gains.on(&bench, way));
            let scaled_inverse = inverse
                .as_ref()
                .map(|ways| ways.each_ref().map(|way| inverse_gains.on(&bench, way)));
            let mut cycle = Cycle {
                a: scaled.each_ref().map(|way| way as Product<'_, _>),
                m: scaled_inverse
                    .as_ref()
                    .map(|ways| ways.each_ref().map(|way| way as Product<'_, _>)),
                slack: options.rtol,
                rtol: options.rtol.unwrap_or(DEFAULT_RTOL),
                epsilon: epsilon(&bench)?,
                rows: &mut self.rows,
                bench: &bench,
                limit,
            };
            cycle.begin(
                sides.view(),
                options.atol.unwrap_or(0.0),
                has_start,
                iterates.view_mut(),
            )?;
            let mut residuals = bench.lease(sides.view().shape())?;
            let mut is_zero = !has_start;
            while cycle.judge(
                self.method,
                (&forward[0], sides.view()),
                iterates.view(),
                std::mem::take(&mut is_zero),
                residuals.view_mut(),
            )? {
                let ways = (
                    &forward[usize::from(self.method == Method::Lsqr)] as Product<'_, _>,
                    inverse.as_ref().map(|ways| &ways[0] as Product<'_, _>),
                );
                gains::measure(
                    &bench,
                    [&own_gains, &inverse_gains],
                    ways,
                    (residuals.view(), n),
                    weights.is_some(),
                )?;
                cycle.visit(|index, row| row.unit = row.scale * own_gains.of_row(index));
                let (x, r) = (iterates.view_mut(), residuals.view_mut());
                match self.method {
                    Method::Gmres => gmres::run(&mut cycle, &mut self.rooms.0, restart, x, r),
                    Method::Lsqr => lsqr::run(&mut cycle, x, r),
                    method => {
                        let known = Known {
                            matrix: matrix.clone().filter(|_| own_gains.are_ones()),
                            weights: weights.clone().filter(|_| inverse_gains.are_ones()),
                        };
                        steering::run(&mut cycle, (method, known), &mut self.rooms.1, x, r)
                    }
                }?;
            }
            if self.method == Method::Lsqr && inverse.is_none() {
                Columns { bench: &bench, a, rtol: options.rtol }
                    .check(residuals.view(), &mut self.rows)?;
            }
            call.transfer(iterates.view().joined::<T>()?, x.view_mut().slice(0, some, 1)?)?;
            self.convergence.extend(self.rows.iter().map(Row::convergence));
        }
        call.finish();
        Ok(())
    }
}

macro_rules! methods {
    ($($name:ident, $into:ident: $method:ident),*) => {$(
        #[doc = concat!("One [`Solver::solve`] by [`Method::", stringify!($method), "`].")]
        pub fn $name<T: Scalar>(device: &Context, a: &dyn LinearOperator<T>, b: View<'_, T>, options: &SolverOptions<'_, T>) -> Result<Solution<T>> {
            Solver::new(Method::$method).solve(device, a, b, options)
        }

        #[doc = concat!("[`", stringify!($name), "`], into the caller's output.")]
        pub fn $into<T: Scalar>(device: &Context, a: &dyn LinearOperator<T>, b: View<'_, T>, x: ViewMut<'_, T>, options: &SolverOptions<'_, T>) -> Result<Vec<Convergence>> {
            Solver::new(Method::$method).solve_into(device, a, b, x, options).map(<[_]>::to_vec)
        }
    )*};
}

methods!(cg, cg_into: Cg, minres, minres_into: Minres, bicgstab, bicgstab_into: Bicgstab, gmres, gmres_into: Gmres, lsqr, lsqr_into: Lsqr);
