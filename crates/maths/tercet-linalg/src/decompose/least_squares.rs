//! Least squares and pseudoinverses, from the singular value decomposition.

use tercet_arrays::batch::{Arg, broadcast};
use tercet_arrays::elementwise::update_quietly;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::Quantity;
use tercet_core::{
    Array, Call, Context, Error, Layout, OnError, Real, Result, Scalar, Status, Statuses, View,
    ViewMut, setters,
};
use tercet_program::{Expr, Function};

use super::batch::Batch;
use super::screen::{not_finite, withhold};
use super::svd::{SvdOptions, svd_into};
use crate::factorise::Matrices;
use crate::stack::{add_product, adjoint, epsilon, fetch, mapped, product, transposed};
use crate::vectors::{Norm, norm_into};

/// Options of [`lstsq`] and [`pinv`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RankOptions {
    rcond: Option<f64>,
    on_error: Option<OnError>,
}

impl RankOptions {
    setters! {
        /// A singular value counts as zero unless it exceeds this share of the largest. By default it is `max(m, n, 4)·ε`.
        rcond: f64,
        /// What to do about a member that fails: by default, return an error.
        on_error: OnError,
    }
}

/// The result of [`lstsq`]. Its arrays are on the device if an input is.
#[derive(Debug)]
#[non_exhaustive]
pub struct LeastSquares<T: Scalar> {
    /// The solutions, of shape `(…, n, k)`.
    pub x: Array<T>,
    /// `‖b − Ax‖²` for each column, of shape `(…, k)`.
    pub residuals: Array<T::Real>,
    /// The rank of each member of the flattened batch, or 0 if it has failed.
    pub ranks: Vec<usize>,
    /// The singular values in descending order, of shape `(…, min(m, n))`.
    pub values: Array<T::Real>,
    /// The outcome for each member.
    pub statuses: Statuses,
}

/// `A = UΣVᴴ` in the backend's memory, with one vector of each side for each singular value.
struct Factors<T: Scalar> {
    u: Temporary<T>,
    values: Temporary<T::Real>,
    vh: Temporary<T>,
    rcond: T::Real,
    statuses: Statuses,
}

impl<T: Scalar> Factors<T> {
    fn new(batch: &Batch<'_, T>, options: &RankOptions) -> Result<Self> {
        let (call, m, n) = (&batch.call, batch.rows, batch.columns);
        let rcond = options.rcond.unwrap_or(m.max(n).max(4) as f64 * epsilon::<T::Real>(call)?);
        if rcond.is_nan() || rcond < 0.0 {
            return Err(Error::invalid(format!(
                "{}: rcond must be 0 or more, but is {rcond}.",
                call.kernel()
            )));
        }
        batch.admit(Quantity::Svd { vectors: true })?;
        let shape = |member: &[usize]| [batch.shape(), member].concat();
        let (mut u, mut vh) = (
            Temporary::new(call, &shape(&[m, m.min(n)]))?,
            Temporary::new(call, &shape(&[m.min(n), n]))?,
        );
        let (mut values, options) = (
            Temporary::new(call, &shape(&[m.min(n)]))?,
            SvdOptions::default().on_error(OnError::Nan),
        );
        let statuses = svd_into(
            &call.within(),
            batch.a.clone(),
            u.view_mut(),
            values.view_mut(),
            vh.view_mut(),
            &options,
        )?;
        Ok(Self { u, values, vh, rcond: T::Real::of(rcond), statuses })
    }

    /// `VΣ⁺y`, or the same of the conjugate of `y`.
    fn invert(&self, call: &Call<'_>, y: View<'_, T>, conjugate: bool) -> Result<Temporary<T>> {
        let (values, axes) = (self.values.view(), self.values.view().shape().len());
        let values = values.clone().reshape([values.shape(), &[1]].concat())?;
        let divide = Function::with_inputs(3 + T::DTYPE.parts(), |given: &[Expr]| {
            let (value, counts) = (given[0], given[0].gt(given[1] * given[2]));
            let signed = given[3..].iter().zip([1.0, if conjugate { -1.0 } else { 1.0 }]);
            signed
                .map(|(&part, sign)| counts.select(part * sign / value, part * 0.0))
                .collect::<Vec<_>>()
        })?;
        let args = [
            values.clone().into(),
            values.slice(axes - 1, 0..1, 1)?.into(),
            Arg::number(self.rcond),
            y.into(),
        ];
        product(call, adjoint(self.vh.view())?, &mapped::<T>(call, &divide, &args)?)
    }

    /// Fills the failed members of a result with NaN, and returns all outcomes. `sources` places each member among the matrices.
    fn judge(
        &self,
        call: &Call<'_>,
        x: &mut Temporary<T>,
        sources: &Layout,
        b: Option<&Temporary<T>>,
    ) -> Result<Statuses> {
        let stack = |len: usize| [sources.len(), len / sources.len()];
        let len = x.view().layout().len();
        let mut failed = not_finite(call, x.view().reshape(stack(len))?)?;
        let to_blame = b
            .map(|b| not_finite(call, b.view().reshape(stack(b.view().layout().len()))?))
            .transpose()?;
        let mut statuses = Statuses::default();
        for (member, failed) in failed.iter_mut().enumerate() {
            let status = match self.statuses.get(sources.position(member)) {
                Status::Ok if to_blame.as_ref().is_some_and(|own| own[member]) => Status::NotFinite,
                Status::Ok if *failed => Status::Overflow,
                status => status,
            };
            *failed = status != Status::Ok;
            statuses.push(member, status);
        }
        withhold(call, x.view_mut().reshape(stack(len))?, &failed).map(|()| statuses)
    }
}

fn raise(
    call: &Call<'_>,
    statuses: &Statuses,
    noun: &str,
    batch: &[usize],
    options: &RankOptions,
) -> Result<()> {
    match options.on_error.unwrap_or_default() {
        OnError::Raise => statuses.raise(call.kernel(), noun, batch),
        _ => Ok(()),
    }
}

/// The Moore–Penrose pseudoinverse of each matrix in `(…, m, n)`.
pub fn pinv<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &RankOptions,
) -> Result<Matrices<T>> {
    let batch = Batch::new(device, "pinv", a, OnError::Nan)?;
    let mut values = batch.allocate(&[batch.columns, batch.rows])?;
    invert(&batch, values.view_mut(), options).map(|statuses| Matrices { values, statuses })
}

/// [`pinv`], into the caller's output.
pub fn pinv_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    values: ViewMut<'_, T>,
    options: &RankOptions,
) -> Result<Statuses> {
    invert(&Batch::new(device, "pinv", a, OnError::Nan)?, values, options)
}

fn invert<T: Scalar>(
    batch: &Batch<'_, T>,
    mut values: ViewMut<'_, T>,
    options: &RankOptions,
) -> Result<Statuses> {
    let call = &batch.call;
    batch.target("result", values.view_mut(), &[batch.columns, batch.rows])?;
    let factors = Factors::new(batch, options)?;
    if values.layout().is_empty() {
        return Ok(factors.statuses);
    }
    let mut x = factors.invert(call, transposed(factors.u.view())?, true)?;
    let statuses = factors.judge(call, &mut x, &Layout::contiguous(batch.shape())?, None)?;
    raise(call, &statuses, "matrix", batch.shape(), options)?;
    call.transfer(x.view(), values).map(|()| statuses)
}

/// The shortest `X` that minimises `‖B − AX‖`, for `(…, m, n)` and `(…, m, k)` whose leading axes broadcast.
///
/// A matrix that several members share is decomposed once.
pub fn lstsq<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    options: &RankOptions,
) -> Result<LeastSquares<T>> {
    let batch = Batch::new(device, "lstsq", a.clone(), OnError::Nan)?;
    let (call, m, n) = (&batch.call, batch.rows, batch.columns);
    let (shape, k) = match b.shape() {
        [other @ .., rows, k] if *rows == m => {
            (broadcast("lstsq", [batch.shape(), other].into_iter())?, *k)
        }
        other => {
            return Err(Error::invalid(format!(
                "lstsq: b must have shape (..., {m}, k), not {other:?}."
            )));
        }
    };
    call.check_place(b.buffer())?;
    let (factors, sources) =
        (Factors::new(&batch, options)?, Layout::contiguous(batch.shape())?.broadcast(&shape)?);
    let (model, with) = (if b.buffer().is_some() { &b } else { &a }, |member: &[usize]| {
        [&shape[..], member].concat()
    });
    let mut found = LeastSquares {
        x: call.allocate_beside(model, &with(&[n, k]))?,
        residuals: call.allocate_beside(model, &with(&[k]))?,
        ranks: Vec::new(),
        values: call.allocate_beside(model, &with(&[m.min(n)]))?,
        statuses: Statuses::default(),
    };
    if sources.is_empty() {
        return Ok(found);
    }

    let mut rest = Temporary::<T>::copy_of(call, b.broadcast(with(&[m, k]))?)?;
    let mut x = Temporary::new(call, found.x.shape())?;
    if m * n * k > 0 {
        x = factors.invert(
            call,
            product(call, adjoint(factors.u.view())?, &rest)?.view(),
            false,
        )?;
        // One step of refinement leaves a residual as small as elimination's.
        let mut left = Temporary::<T>::copy_of(call, rest.view())?;
        add_product(call, left.view_mut(), -1.0, a.clone(), &x)?;
        let change = factors.invert(
            call,
            product(call, adjoint(factors.u.view())?, &left)?.view(),
            false,
        )?;
        update_quietly(
            call,
            &Function::new(|[x, change]| x + change)?,
            &[change.view().into_parts().into()],
            x.view_mut().into_parts(),
        )?;
    } else {
        clear(call, x.view_mut())?;
    }
    found.statuses = factors.judge(call, &mut x, &sources, Some(&rest))?;
    raise(call, &found.statuses, "system", &shape, options)?;
    call.transfer(x.view(), found.x.view_mut())?;
    call.transfer(factors.values.view(), found.values.view_mut())?;

    add_product(call, rest.view_mut(), -1.0, a, &x)?;
    norm_into(&call.within(), transposed(rest.view())?, Norm::Two, found.residuals.view_mut())?;
    if k > 0 {
        update_quietly(
            call,
            &Function::new(|[size]| size * size)?,
            &[],
            found.residuals.view_mut(),
        )?;
    }
    let values = fetch::<T::Real>(call, factors.values.view())?;
    let rank = |member: usize| {
        let own = &values[sources.position(member) * m.min(n)..][..m.min(n)];
        let counted = own.iter().filter(|&&value| value > own[0] * factors.rcond).count();
        if found.statuses.get(member) == Status::Ok { counted } else { 0 }
    };
    found.ranks = (0..sources.len()).map(rank).collect();
    Ok(found)
}
