//! The iterative solvers of linear systems and of eigenproblems.

use smallvec::SmallVec;
use tercet::ops::{Kind, LinearOperator, Operator, Space};
use tercet::solvers::{
    self, Convergence, EigsOptions, EigshOptions, FistaOptions, Interior, Method, Solver,
    SolverOptions, Which,
};
use tercet::{Context, DType, Scalar, Statuses, View, ViewMut};

use super::operator::{expression, spaces, vector_type};
use crate::array::Array;
use crate::devices::Place;
use crate::either::Either;
use crate::error::{Result, refuse};
use crate::promotion::floating;
use crate::session::{Session, Site};
use crate::shape::{Shape, Tuple, joined};
use crate::with_scalar;

/// How a linear system is solved. The fields are those of [`SolverOptions`].
#[expect(missing_docs, reason = "the facade describes them")]
pub struct Iteration<'a> {
    pub method: Method,
    pub preconditioner: Option<&'a Either>,
    pub x0: Option<Array>,
    pub rtol: Option<f64>,
    pub atol: f64,
    pub maxiter: Option<usize>,
    pub restart: usize,
    pub damp: f64,
}

/// How a penalised least-squares problem is solved. The fields are those of [`FistaOptions`].
#[expect(missing_docs, reason = "the facade describes them")]
pub struct Descent<'a, P> {
    pub l1: f64,
    pub prox: Option<&'a P>,
    pub x0: Option<Array>,
    pub rtol: Option<f64>,
    pub maxiter: Option<usize>,
}

/// A [`Proximal`](solvers::Proximal) map for vectors of any type.
pub trait AnyProximal {
    /// Writes the map of `v` with this step.
    fn apply<T: Scalar>(
        &self,
        device: &Context,
        v: View<'_, T>,
        step: f64,
        x: ViewMut<'_, T>,
    ) -> tercet::Result<()>;
}

/// The solution of a linear system.
pub struct Solution {
    /// It has the form of `b`.
    pub x: Array,
    /// How the solve ended, for each column of `b`.
    pub convergence: Vec<Convergence>,
    /// Whether `b` has a right-hand side in each column.
    pub is_block: bool,
    /// Where it was solved.
    pub place: Place,
}

/// Which eigenpairs are sought, and how. The fields are those of [`EigshOptions`].
#[expect(missing_docs, reason = "the facade describes them")]
pub struct Search<'a> {
    pub which: Which,
    pub interior: Option<Interior>,
    pub overlap: Option<&'a Either>,
    pub preconditioner: Option<&'a Either>,
    pub x0: Option<Array>,
    pub rtol: Option<f64>,
    pub maxiter: Option<usize>,
    pub seed: u64,
    pub allow_unconverged: bool,
}

/// Eigenpairs, as in [`solvers::Eigenpairs`].
#[expect(missing_docs, reason = "the facade describes them")]
pub struct Pairs {
    pub values: Array,
    pub vectors: Array,
    pub residuals: Vec<f64>,
    pub statuses: Statuses,
    pub iterations: usize,
    pub place: Place,
}

fn linear<T: Scalar>(operator: &Either) -> Result<&dyn LinearOperator<T>> {
    Ok(operator.get::<Operator<T::Real>>()?)
}

/// The default options of a solver, with those of the four that both kinds have, where they are given.
macro_rules! shared_options {
    ($Options:ident, $given:ident, $x0:ident) => {{
        let preconditioner = $given.preconditioner.map(linear).transpose()?;
        let options =
            preconditioner.into_iter().fold($Options::default(), $Options::preconditioner);
        let options =
            $x0.as_ref().map(Array::view).transpose()?.into_iter().fold(options, $Options::x0);
        let options = $given.rtol.into_iter().fold(options, $Options::rtol);
        $given.maxiter.into_iter().fold(options, $Options::maxiter)
    }};
}

impl<'a> Session<'a> {
    /// A vector or a block of a space's vectors in `dtype`. An array of the space's own shape is flattened.
    fn flat(
        &'a self,
        kernel: &str,
        name: &str,
        array: &Array,
        space: &Space,
        dtype: DType,
    ) -> Result<Array> {
        let size = space.size();
        let array = self.operand(name, array, dtype)?;
        if matches!(*array.shape(), [len] | [len, _] if len == size) {
            return Ok(array);
        } else if array.shape() != space.shape() {
            refuse!(
                Value,
                "{kernel}: {name} must be ({size},), ({size}, k) or {}, not {}.",
                Tuple(space.shape()),
                Tuple(array.shape())
            );
        }
        self.reshape_to(&array, &[size])
    }

    /// Solves `Ax = b` in the precision of `a`. If `b` has the shape of the codomain, `x` has that of the domain.
    pub fn solve_iteratively(
        &'a self,
        a: &Either,
        b: &Array,
        how: &Iteration<'_>,
        out: &[Array],
    ) -> Result<Solution> {
        let others = (how.preconditioner, how.x0.as_ref());
        self.solve_by(how.method.name(), a, b, others, out, |device, sides, x0, x| {
            with_scalar!(sides.dtype()?, T => {
                let options = shared_options!(SolverOptions, how, x0).atol(how.atol).restart(how.restart).damp(how.damp);
                Ok(Solver::new(how.method).solve_into(device, linear::<T>(a)?, sides.view()?, x.view_mut()?, &options)?.to_vec())
            })
        })
    }

    /// Minimises `½‖Ax − b‖²` plus a penalty, with the shapes of [`solve_iteratively`](Self::solve_iteratively).
    pub fn fista(
        &'a self,
        a: &Either,
        b: &Array,
        how: &Descent<'_, impl AnyProximal>,
        out: &[Array],
    ) -> Result<Solution> {
        self.solve_by("fista", a, b, (None, how.x0.as_ref()), out, |device, sides, x0, x| {
            with_scalar!(sides.dtype()?, T => {
                let prox = how.prox.map(|prox| |device: &Context, v: View<'_, T>, step, x: ViewMut<'_, T>| prox.apply(device, v, step, x));
                let options = prox.iter().fold(FistaOptions::default().l1(how.l1), |options, prox| options.prox(prox));
                let options = x0.as_ref().map(Array::view).transpose()?.into_iter().fold(options, FistaOptions::x0);
                let options = how.rtol.into_iter().fold(options, FistaOptions::rtol);
                let options = how.maxiter.into_iter().fold(options, FistaOptions::maxiter);
                Ok(vec![solvers::fista_into(device, linear::<T>(a)?, sides.view()?, x.view_mut()?, &options)?])
            })
        })
    }

    /// Has `solve` fill `x` from `b` and any guess, all of them flat and of one type.
    fn solve_by(
        &'a self,
        kernel: &'static str,
        a: &Either,
        b: &Array,
        (preconditioner, x0): (Option<&Either>, Option<&Array>),
        out: &[Array],
        solve: impl FnOnce(&Context, &Array, Option<Array>, &mut Array) -> Result<Vec<Convergence>>,
    ) -> Result<Solution> {
        let [domain, codomain] = spaces(a)?;
        let given: SmallVec<[_; 2]> = [b].into_iter().chain(x0).collect();
        let dtype = vector_type(a, &[preconditioner], &given)?;
        let sides = self.flat(kernel, "b", b, codomain, dtype)?;
        let x0 = x0.map(|x0| self.flat(kernel, "x0", x0, domain, dtype)).transpose()?;
        if codomain.kind() == Kind::Real && b.element().is_complex() {
            refuse!(
                Type,
                "{kernel}: {} gives real arrays, but b is {}.",
                expression(a)?,
                b.element()
            );
        }
        let flat_shape = joined([&[domain.size()], &sides.shape()[1..]]);
        let shape = if sides.shape() == b.shape() {
            flat_shape.clone()
        } else {
            Shape::from(domain.shape())
        };
        let x_type = floating(dtype.is_complex() && domain.kind() != Kind::Real, dtype.is_double());
        let (site, mut outputs) =
            self.prepare(kernel, &given, &[(shape, x_type.into())], out, || Ok(None))?;
        let target = &mut outputs.targets[0];
        let is_direct = x_type == dtype && *target.shape() == *flat_shape;
        let mut x = if is_direct {
            target.clone()
        } else {
            site.empty_beside(Some(target), dtype.into(), &flat_shape)?
        };
        let convergence = solve(&site.context, &sides, x0, &mut x)?;
        if !is_direct {
            let found = self.reshape_to(&x, target.shape())?;
            let found = if x_type == dtype { found } else { found.component(false)? };
            self.holder(target)?.write("copy", &found, target)?;
        }
        Ok(Solution {
            x: outputs.finish_one(self)?,
            convergence,
            is_block: sides.ndim() == 2,
            place: site.place,
        })
    }

    /// `k` eigenpairs of a Hermitian operator. They stay on the device if `x0` is resident, or with `is_resident`.
    pub fn eigsh(
        &'a self,
        a: &Either,
        k: usize,
        how: &Search<'_>,
        is_resident: bool,
    ) -> Result<Pairs> {
        let site = self.site("eigsh", &how.x0, || Ok(None))?;
        let dtype = vector_type(a, &[how.overlap, how.preconditioner], how.x0.as_ref().as_slice())?;
        let x0 = how.x0.as_ref().map(|x0| self.operand("x0", x0, dtype)).transpose()?;
        let is_resident = is_resident || x0.as_ref().is_some_and(|x0| x0.home().is_some());
        let delivered = |array: Array| self.delivered(&site, array, is_resident);
        with_scalar!(dtype, T => {
            let options = shared_options!(EigshOptions, how, x0).which(how.which).seed(how.seed).allow_unconverged(how.allow_unconverged);
            let options = how.interior.into_iter().fold(options, EigshOptions::interior);
            let options = how.overlap.map(linear).transpose()?.into_iter().fold(options, EigshOptions::overlap);
            let found = solvers::eigsh(&site.context, linear::<T>(a)?, k, &options)?;
            Ok(Pairs {
                values: delivered(Array::adopt(tercet::Array::from_vec(found.values, [k])?, None)?)?,
                vectors: delivered(site.adopt(found.vectors)?)?,
                residuals: found.residuals,
                statuses: found.statuses,
                iterations: found.iterations,
                place: site.place.clone(),
            })
        })
    }

    /// `k` eigenpairs of any square operator. With `is_resident` they stay on the device.
    pub fn eigs(
        &'a self,
        a: &Either,
        k: usize,
        options: &EigsOptions,
        is_resident: bool,
    ) -> Result<Pairs> {
        let site = self.site("eigs", &[], || Ok(None))?;
        let delivered = |array: Array| self.delivered(&site, array, is_resident);
        with_scalar!(vector_type(a, &[], &[])?, T => {
            let found = solvers::eigs(&site.context, linear::<T>(a)?, k, options)?;
            Ok(Pairs {
                values: delivered(Array::adopt(tercet::Array::from_vec(found.values, [k])?, None)?)?,
                vectors: delivered(site.adopt(found.vectors)?)?,
                residuals: found.residuals,
                statuses: found.statuses,
                iterations: found.iterations,
                place: site.place.clone(),
            })
        })
    }

    fn delivered(&'a self, site: &Site<'a>, array: Array, is_resident: bool) -> Result<Array> {
        match array.buffer() {
            _ if is_resident => site.local(&array),
            Some(_) => self.to_host(&array),
            None => Ok(array.at_home(None)),
        }
    }
}
