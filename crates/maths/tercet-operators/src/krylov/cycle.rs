//! What the methods share: the state of each right-hand side, and the verdict between cycles.

use tercet_core::{Complex64, Real, Result, Status, View, ViewMut};
use tercet_linalg::fused::{Dots, Each, Step, Term, axpby, lengths, pass};

use super::{Convergence, Method};
use crate::workbench::{Product, Workbench};

/// One right-hand side.
#[derive(Clone, Default)]
pub(super) struct Row {
    /// Whether the cycle still works on it.
    pub is_active: bool,
    /// The power of two that its residual was divided by.
    pub scale: f64,
    /// What its corrections are to be multiplied by: that, times the factor on the operator.
    pub unit: f64,
    /// The recomputed residual.
    pub residual: f64,
    pub tolerance: f64,
    /// The length of `b`.
    pub size: f64,
    pub iterations: usize,
    /// Why the last cycle left it, unless it seemed to converge or ran out.
    setback: Option<Status>,
    /// How it ends, unless its residual is small enough.
    pub verdict: Option<Status>,
    is_done: bool,
    /// For LSQR, the operator's norm so far, and the gradient at the start of the last cycle.
    pub norm: f64,
    pub gradient: Option<f64>,
}

impl Row {
    pub fn convergence(&self) -> Convergence {
        Convergence {
            status: self.verdict.unwrap_or(Status::NotConverged),
            residual: self.residual,
            iterations: self.iterations,
        }
    }

    /// Leaves the cycle. A new one follows if this one has made progress.
    pub fn stop(&mut self, status: Status) {
        if std::mem::take(&mut self.is_active) {
            self.setback = Some(status);
        }
    }

    /// Leaves the cycle if `divisor` is of no use.
    pub fn check(&mut self, divisor: f64, least: f64) {
        if !divisor.is_finite() {
            self.stop(Status::NotFinite);
        } else if divisor <= least {
            self.stop(Status::Breakdown);
        }
    }

    /// Leaves the cycle if the method's own residual, in scaled units, says that it may.
    pub fn estimate(&mut self, residual: f64, epsilon: f64) {
        if !residual.is_finite() {
            self.stop(Status::NotFinite);
        } else if residual > epsilon.recip() {
            self.stop(Status::NotConverged);
        }
        self.is_active &= residual > (self.tolerance / self.scale).max(epsilon);
    }
}

pub(super) struct Cycle<'a, R: Real> {
    pub bench: &'a Workbench<'a, R>,
    /// The operator and the preconditioner, each with its adjoint, and scaled to about 1.
    pub a: [Product<'a, R>; 2],
    pub m: Option<[Product<'a, R>; 2]>,
    pub rows: &'a mut Vec<Row>,
    /// For LSQR, the share of `‖A‖‖r‖` that the gradient of a tall system must fall to, if not to rounding.
    pub slack: Option<f64>,
    pub rtol: f64,
    pub epsilon: f64,
    pub limit: usize,
}

/// Sets one of some vectors to an operator times another.
pub(super) fn product<R: Real>(
    by: Product<'_, R>,
    vectors: &mut [ViewMut<'_, R>],
    from: usize,
    to: usize,
) -> Result<()> {
    let [x, y] = vectors.get_disjoint_mut([from, to]).expect("they are two");
    by(x.view(), y.view_mut())
}

impl<R: Real> Cycle<'_, R> {
    pub fn pass(
        &self,
        vectors: &mut [ViewMut<'_, R>],
        steps: &[Step<'_>],
        dots: &[[usize; 2]],
    ) -> Result<Dots> {
        pass(self.bench.call, vectors, &[], steps, dots)
    }

    /// A coefficient for each active row, and 0 for the others.
    pub fn each<C: Into<Complex64>>(&self, value: impl Fn(usize) -> C) -> Each<Complex64> {
        self.rows
            .iter()
            .enumerate()
            .map(|(index, row)| if row.is_active { value(index).into() } else { Complex64::ZERO })
            .collect()
    }

    /// Visits the active rows.
    pub fn visit(&mut self, mut visit: impl FnMut(usize, &mut Row)) {
        self.rows
            .iter_mut()
            .enumerate()
            .filter(|row| row.1.is_active)
            .for_each(|(index, row)| visit(index, row));
    }

    /// Counts an iteration for each row that may take one, and returns whether any may.
    pub fn next(&mut self) -> Result<bool> {
        let (limit, call) = (self.limit, self.bench.call);
        self.visit(|_, row| {
            row.is_active = row.iterations < limit;
            row.iterations += usize::from(row.is_active);
        });
        call.advance(1);
        call.poll().map(|()| self.is_active())
    }

    pub fn is_active(&self) -> bool {
        self.rows.iter().any(|row| row.is_active)
    }

    /// Sets the tolerances, and zeroes `x` where it has no start or `b` is 0.
    pub fn begin(
        &mut self,
        b: View<'_, R>,
        atol: f64,
        has_start: bool,
        x: ViewMut<'_, R>,
    ) -> Result<()> {
        let (sizes, rtol) = (lengths(self.bench.call, b)?, self.rtol);
        self.rows.clear();
        self.rows.extend(sizes.iter().map(|&size| Row {
            size,
            tolerance: (rtol * size).max(atol),
            residual: f64::INFINITY,
            ..Row::default()
        }));
        let kept: Each<Complex64> =
            sizes.iter().map(|&size| f64::from(has_start && size != 0.0).into()).collect();
        self.pass(&mut [x], &[Step(0, &[Term(0, &kept)])], &[]).map(drop)
    }

    /// Recomputes the residuals, and ends the rows that are done. Returns whether others need a cycle,
    /// for which `r` is then scaled. Here `a` is the caller's own operator.
    pub fn judge(
        &mut self,
        method: Method,
        (a, b): (Product<'_, R>, View<'_, R>),
        x: View<'_, R>,
        x_is_zero: bool,
        mut r: ViewMut<'_, R>,
    ) -> Result<bool> {
        let (call, x_is_zero) =
            (self.bench.call, x_is_zero || x.layout().is_empty() || r.layout().is_empty());
        if !x_is_zero {
            a(x, r.view_mut())?;
        }
        axpby(call, Complex64::ONE, b, (-f64::from(!x_is_zero)).into(), r.view_mut())?;
        let reach = if self.epsilon == f64::EPSILON { 1000.0 } else { 120.0 };
        let residuals = if x_is_zero {
            self.rows.iter().map(|row| row.size).collect()
        } else {
            lengths(call, r.view())?
        };
        for (row, residual) in self.rows.iter_mut().zip(residuals).filter(|row| !row.0.is_done) {
            // A cycle that seemed to converge has drifted, and is worth repeating only for a real gain.
            let needed = if method == Method::Gmres || row.setback.is_some() {
                1.0 - 16.0 * self.epsilon
            } else {
                0.5
            };
            let is_stuck = method != Method::Lsqr
                && (residual > needed * row.residual || row.iterations >= self.limit);
            row.verdict = match row.setback.take() {
                _ if !residual.is_finite() => Some(Status::NotFinite),
                _ if residual <= row.tolerance => Some(Status::Ok),
                Some(status) if is_stuck || method != Method::Bicgstab => Some(status),
                _ => row.verdict.or(is_stuck.then_some(Status::NotConverged)),
            };
            (row.is_done, row.is_active) = (row.verdict.is_some(), row.verdict.is_none());
            (row.residual, row.scale) =
                (residual, residual.log2().round().clamp(-reach, reach).exp2());
        }
        if self.is_active() {
            let factors = self.each(|index| self.rows[index].scale.recip());
            self.pass(&mut [r], &[Step(0, &[Term(0, &factors)])], &[])?;
        }
        Ok(self.is_active())
    }
}
