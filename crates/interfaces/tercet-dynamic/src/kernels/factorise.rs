//! Linear systems, factorisations and eigenproblems.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use tercet::linalg::{
    self, CholeskyOptions, EighOptions, Form, QrOptions, SolveOptions, Triangle, TriangularOptions,
};
use tercet::{OnError, Workload};

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::operations::Reduction;
use crate::outputs::Spec;
use crate::session::Session;
use crate::shape::{self, Tuple, joined};
use crate::{Number, with_scalar};

/// What is asked of Hermitian matrices.
#[derive(Clone, Debug)]
pub struct Eigenproblem {
    /// Whether the eigenvectors are wanted too.
    pub has_vectors: bool,
    /// What is read of each matrix.
    pub triangle: Triangle,
    /// The places of the first and the last eigenvalue that are wanted, unless all are.
    pub subset: Option<[i64; 2]>,
    /// What a bad member does.
    pub on_error: OnError,
}

/// How triangular matrices are taken.
#[derive(Clone, Debug)]
pub struct Triangular {
    /// Which triangle is read. Without an answer it is the upper, and a matrix that is lower triangular is refused.
    pub is_lower: Option<bool>,
    /// Whether the matrices are transposed or conjugated.
    pub form: Form,
    /// Whether their diagonals are taken to be 1.
    pub has_unit_diagonal: bool,
}

/// The factors that `qr` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QrMode {
    /// Q has as many columns as R needs rows.
    Reduced,
    /// Q is square.
    Complete,
    /// R alone.
    R,
}

fn subset(kernel: &str, given: Option<[i64; 2]>, order: usize) -> Result<Range<usize>> {
    match given {
        None => Ok(0..order),
        Some([low, high]) if 0 <= low && low <= high && high < order as i64 => {
            Ok(low as usize..high as usize + 1)
        }
        Some(ends) => refuse!(
            Value,
            "{kernel}: subset_by_index needs 0 <= low <= high < {order}, but is {}.",
            Tuple(&ends)
        ),
    }
}

impl<'a> Session<'a> {
    /// The eigenvalues and perhaps the eigenvectors of `a`, or of the pencil with `b`.
    pub fn eigh(
        &'a self,
        a: &Array,
        b: Option<&Array>,
        problem: &Eigenproblem,
        out: &[Array],
    ) -> Result<SmallVec<[Array; 2]>> {
        let kernel = if problem.has_vectors { "eigh" } else { "eigvalsh" };
        let order = shape::order(kernel, a.shape())?;
        let (a, b) = match b {
            Some(b) => shape::order(kernel, b.shape())
                .and_then(|_| self.alike(["a", "b"], [a, b]))
                .map(|[a, b]| (a, Some(b)))?,
            None => (self.floating("a", a)?, None),
        };
        let sources: SmallVec<[_; 2]> = [&a].into_iter().chain(&b).collect();
        let batch = shape::batch(
            kernel,
            &sources.iter().map(|source| source.shape()).collect::<SmallVec<[_; 2]>>(),
            2,
        )?;
        let wanted = subset(kernel, problem.subset, order)?;
        let dtype = a.dtype()?;
        let mut specs: SmallVec<[Spec; 2]> =
            smallvec![(joined([&batch, &[wanted.len()]]), a.element().real())];
        specs.extend(
            problem.has_vectors.then(|| (joined([&batch, &[order, wanted.len()]]), a.element())),
        );
        let describe = with_scalar!(dtype, T => if problem.has_vectors { Workload::eigh::<T> } else { Workload::eigvalsh::<T> });
        let (site, mut outputs) = self.prepare(kernel, &sources, &specs, out, || {
            Ok(Some(describe(order, batch.iter().product())))
        })?;
        let options = EighOptions::default()
            .triangle(problem.triangle)
            .subset(wanted)
            .on_error(problem.on_error);
        let (values, vectors) = outputs.targets.split_at_mut(1);
        with_scalar!(dtype, T => {
            let device = &site.context;
            let a = a.view::<T>()?;
            let values = values[0].view_mut()?;
            match (b.as_ref().map(Array::view).transpose()?, vectors.first_mut().map(Array::view_mut).transpose()?) {
                (None, Some(vectors)) => linalg::eigh_into(device, a, values, vectors, &options),
                (None, None) => linalg::eigvalsh_into(device, a, values, &options),
                (Some(b), Some(vectors)) => linalg::eigh_generalized_into(device, a, b, values, vectors, &options),
                (Some(b), None) => linalg::eigvalsh_generalized_into(device, a, b, values, &options),
            }?
        });
        outputs.finish(self)
    }

    /// Refuses a member that has entries below its diagonal, and none above.
    fn refuse_lower(&'a self, kernel: &str, a: &Array) -> Result<()> {
        if a.shape()[a.ndim() - 1] < 2 || a.size() == 0 {
            return Ok(());
        }
        let mut site = self.holder(a)?;
        site.context = tercet_core::Call::unrecorded(&site.context, "solve_triangular", 1).within();
        let holds = |reduction, array: &Array| {
            Ok::<_, crate::Error>(
                site.item(&site.reduce(reduction, array, None, false)?)? == Number::Bool(true),
            )
        };
        // One entry above the diagonal clears most members.
        if holds(Reduction::All, &a.part(a.ndim() - 2, 0..1)?.part(a.ndim() - 1, 1..2)?)? {
            return Ok(());
        }
        let entries = site.truth(a)?;
        let has_entries = |offset, is_upper| {
            site.reduce(
                Reduction::Any,
                &site.triangle(&entries, offset, is_upper)?,
                Some(&[-2, -1]),
                false,
            )
        };
        if holds(
            Reduction::Any,
            &site.binary("greater", has_entries(-1, false)?, has_entries(1, true)?)?,
        )? {
            refuse!(
                Value,
                "{kernel}: a matrix is lower triangular, but the upper triangle is read by default. Pass lower=True, or lower=False if only its diagonal is meant."
            );
        }
        Ok(())
    }

    /// The `x` of `a @ x = b`, for general matrices or for `triangular` ones. Only a `b` with one axis is a vector.
    pub fn solve(
        &'a self,
        a: &Array,
        b: &Array,
        triangular: Option<&Triangular>,
        on_error: OnError,
        out: &[Array],
    ) -> Result<Array> {
        let kernel = if triangular.is_some() { "solve_triangular" } else { "solve" };
        let order = shape::order(kernel, a.shape())?;
        let [a, b] = self.alike(["a", "b"], [a, b])?;
        let member = &b.shape()[b.ndim().saturating_sub(2)..];
        if member.first() != Some(&order) {
            let hint = if member.last() == Some(&order) {
                " For a vector to each matrix, pass b[..., None]."
            } else {
                ""
            };
            refuse!(
                Value,
                "{kernel}: b must be ({order},) or (..., {order}, k), not {}.{hint}",
                Tuple(b.shape())
            );
        }
        if triangular.is_some_and(|triangular| triangular.is_lower.is_none()) {
            self.refuse_lower(kernel, &a)?;
        }
        let spec =
            (joined([&shape::batch(kernel, &[a.shape(), b.shape()], 2)?, member]), a.element());
        let (site, outputs) = self.prepare(kernel, &[&a, &b], &[spec], out, || Ok(None))?;
        let columns = |array: &Array| {
            if b.ndim() == 1 { array.with_axis(array.ndim()) } else { Ok(array.clone()) }
        };
        let sides = columns(&b)?;
        let mut x = columns(&outputs.targets[0])?;
        with_scalar!(a.dtype()?, T => {
            let a = a.view::<T>()?;
            let b = sides.view()?;
            let x = x.view_mut()?;
            match triangular {
                None => linalg::solve_into(&site.context, a, b, x, &SolveOptions::default().on_error(on_error)),
                Some(taken) => {
                    let options = TriangularOptions::default().form(taken.form).unit_diagonal(taken.has_unit_diagonal).on_error(on_error);
                    let triangle = if taken.is_lower == Some(true) { Triangle::Lower } else { Triangle::Upper };
                    linalg::solve_triangular_into(&site.context, a, triangle, b, x, &options)
                }
            }?
        });
        outputs.finish_one(self)
    }

    /// The inverses.
    pub fn inv(&'a self, a: &Array, on_error: OnError, out: &[Array]) -> Result<Array> {
        shape::order("inv", a.shape())?;
        let a = self.floating("a", a)?;
        let (site, mut outputs) =
            self.prepare("inv", &[&a], &[(a.shape().into(), a.element())], out, || Ok(None))?;
        let options = SolveOptions::default().on_error(on_error);
        with_scalar!(a.dtype()?, T => linalg::inv_into(&site.context, a.view::<T>()?, outputs.targets[0].view_mut()?, &options)?);
        outputs.finish_one(self)
    }

    /// The Cholesky factors.
    pub fn cholesky(
        &'a self,
        a: &Array,
        options: &CholeskyOptions,
        out: &[Array],
    ) -> Result<Array> {
        shape::order("cholesky", a.shape())?;
        let a = self.floating("a", a)?;
        let (site, mut outputs) =
            self.prepare("cholesky", &[&a], &[(a.shape().into(), a.element())], out, || Ok(None))?;
        with_scalar!(a.dtype()?, T => linalg::cholesky_into(&site.context, a.view::<T>()?, outputs.targets[0].view_mut()?, options)?);
        outputs.finish_one(self)
    }

    /// Q, unless the mode leaves it out, and R.
    pub fn qr(
        &'a self,
        a: &Array,
        mode: QrMode,
        on_error: OnError,
        out: &[Array],
    ) -> Result<SmallVec<[Array; 2]>> {
        let a = self.floating("a", a)?;
        let &[ref batch @ .., rows, columns] = a.shape() else {
            refuse!(Matrix, "qr: expected matrices, not the shape {}.", Tuple(a.shape()));
        };
        let kept = if mode == QrMode::Complete { rows } else { rows.min(columns) };
        let specs =
            [[rows, kept], [kept, columns]].map(|member| (joined([batch, &member]), a.element()));
        let (site, mut outputs) =
            self.prepare("qr", &[&a], &specs[usize::from(mode == QrMode::R)..], out, || Ok(None))?;
        let options = QrOptions::default().complete(mode == QrMode::Complete).on_error(on_error);
        let (r, q) = outputs.targets.split_last_mut().expect("there is always R");
        with_scalar!(a.dtype()?, T => {
            linalg::qr_into(&site.context, a.view::<T>()?, q.first_mut().map(Array::view_mut).transpose()?, r.view_mut()?, &options)?
        });
        outputs.finish(self)
    }
}
