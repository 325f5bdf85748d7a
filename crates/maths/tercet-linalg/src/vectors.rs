//! Inner products, norms and updates of vectors, which lie on the last axis.

use tercet_core::contracts::{Product, Reduction};
use tercet_core::trace::{Expr, Function};
use tercet_core::{Array, Call, Complex64, Context, Error, Real, Result, Scalar, View, ViewMut};

use crate::arrays::reduce_within;
use crate::batch::{Arg, Batch, broadcast};
use crate::elementwise::{apply_within, update_within};
use crate::fused::axpby;
use crate::matmul::{multiply, plain};
use crate::temporary::{Temporary, clear, is_ready};

/// A norm of a vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// `Σ|x|`
    One,
    /// `√Σ|x|²`, with no overflow or underflow on the way.
    #[default]
    Two,
    /// `max|x|`
    Max,
}

/// `Σ conj(a)·b` over the last axis. The others broadcast. It is on the device if either is.
pub fn vdot<T: Scalar>(device: &Context, a: View<'_, T>, b: View<'_, T>) -> Result<Array<T>> {
    let (call, batch) = begin::<T>(device, "vdot", [a.shape(), b.shape()])?;
    let mut result =
        call.allocate_beside::<T, T>(if a.buffer().is_some() { &a } else { &b }, &batch)?;
    dots(&call, a, b, result.view_mut()).map(|()| result)
}

/// [`vdot`], into the caller's output.
pub fn vdot_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    result: ViewMut<'_, T>,
) -> Result<()> {
    let (call, batch) = begin::<T>(device, "vdot", [a.shape(), b.shape()])?;
    call.check_shape("products", result.shape(), &batch, &[])?;
    dots(&call, a, b, result)
}

/// The norm over the last axis, which is 0 for no elements. It lies where `x` does.
pub fn norm<T: Scalar>(device: &Context, x: View<'_, T>, kind: Norm) -> Result<Array<T::Real>> {
    let (call, batch) = begin::<T>(device, "norm", [x.shape(); 2])?;
    let mut result = call.allocate_beside(&x, &batch)?;
    norms(&call, x, kind, result.view_mut()).map(|()| result)
}

/// [`norm`], into the caller's output.
pub fn norm_into<T: Scalar>(
    device: &Context,
    x: View<'_, T>,
    kind: Norm,
    result: ViewMut<'_, T::Real>,
) -> Result<()> {
    let (call, batch) = begin::<T>(device, "norm", [x.shape(); 2])?;
    call.check_shape("norms", result.shape(), &batch, &[])?;
    [x.buffer(), result.buffer()].into_iter().try_for_each(|buffer| call.check_place(buffer))?;
    norms(&call, x, kind, result)
}

/// Adds `alpha·x` to `y`, whose shape `x` broadcasts to.
pub fn axpy<T: Scalar>(
    device: &Context,
    alpha: T,
    x: View<'_, T>,
    y: ViewMut<'_, T>,
) -> Result<()> {
    let call = Call::unrecorded(device, "axpy", 1);
    if x.shape() == y.shape()
        && !alpha.is_zero()
        && [&x, &y.view()].iter().all(|view| view.buffer().is_none() && is_ready(&call, view))
    {
        let call = Call::begin(device, "axpy", T::Real::DTYPE, 1)?;
        return axpby(&call, alpha.convert(), x.into_parts(), Complex64::ONE, y.into_parts());
    }
    let function = if !T::DTYPE.is_complex() {
        Function::new(|[y, alpha, x]| y + alpha * x)
    } else if alpha.imag() == T::Real::of(0.0) {
        Function::new(|[re, im, alpha, _, x, y]| [re + alpha * x, im + alpha * y])
    } else {
        Function::new(|[re, im, a, b, x, y]| [re + a * x - b * y, im + a * y + b * x])
    }?;
    let batch = Batch::new("axpy", &[Arg::number(alpha), x.into()], y.shape())?;
    let call = batch.begin(device)?;
    call.check_shape("result", y.shape(), &batch.shape, &[])?;
    update_within(&call, &function, batch, y)
}

fn begin<'a, T: Scalar>(
    device: &'a Context,
    kernel: &'static str,
    shapes: [&[usize]; 2],
) -> Result<(Call<'a>, Vec<usize>)> {
    let batch = match shapes {
        [[left @ .., len], [right @ .., other]] if len == other => {
            broadcast(kernel, [left, right].into_iter())?
        }
        [[], []] => {
            return Err(Error::invalid(format!(
                "{kernel}: a vector needs an axis, but the array has none."
            )));
        }
        [a, b] => {
            return Err(Error::invalid(format!(
                "{kernel}: the shapes {a:?} and {b:?} differ on the last axis."
            )));
        }
    };
    Ok((Call::begin(device, kernel, T::DTYPE, batch.iter().product())?, batch))
}

/// The shape and strides with `count` more axes of extent 1.
fn extended(layout: &tercet_core::Layout, count: usize) -> (Vec<usize>, Vec<isize>) {
    ([layout.shape(), &[1, 1][..count]].concat(), [layout.strides(), &[0, 0][..count]].concat())
}

fn column<'a, T: Scalar>(view: &View<'a, T>) -> Result<View<'a, T>> {
    let (shape, strides) = extended(view.layout(), 1);
    view.clone().rearranged(&shape, &strides)
}

fn dots<T: Scalar>(
    call: &Call<'_>,
    a: View<'_, T>,
    b: View<'_, T>,
    result: ViewMut<'_, T>,
) -> Result<()> {
    let (axes, (shape, strides)) = (a.shape().len(), extended(result.layout(), 2));
    let product = plain(column(&a)?.swap_axes(axes - 1, axes)?, column(&b)?);
    multiply(
        call,
        Product { conjugate: [true, false], ..product },
        result.rearranged(&shape, &strides)?,
    )
}

pub(crate) fn norms<T: Scalar>(
    call: &Call<'_>,
    x: View<'_, T>,
    kind: Norm,
    mut result: ViewMut<'_, T::Real>,
) -> Result<()> {
    if x.layout().is_empty() {
        return clear(call, result);
    }
    if kind == Norm::Two && result.buffer().is_none() && plain_lengths(call, &x, result.view_mut())?
    {
        return Ok(());
    }
    let (members, len) = (result.layout().len(), x.shape()[x.shape().len() - 1]);
    let modulus = Function::with_inputs(T::DTYPE.parts(), |parts| match *parts {
        [re, im] => re.hypot(im),
        _ => parts[0].abs(),
    })?;
    let mut sizes = Temporary::<T::Real>::new(call, x.shape())?;
    apply_within(call, &modulus, &[x.into()], sizes.view_mut())?;
    let mut first = Temporary::new(call, result.shape())?;
    let reduction = if kind == Norm::One { Reduction::Sum } else { Reduction::Max };
    reduce_within(
        call,
        reduction,
        sizes.view().reshape([members, len, 1])?,
        first.view_mut().reshape([members, 1, 1])?,
    )?;
    if kind != Norm::Two {
        return call.transfer(first.view(), result);
    }
    let is_usable = |largest: Expr| largest.gt(0.0) & largest.is_finite();
    let square = Function::new(|[size, largest]| (size / largest) * (size / largest))?;
    crate::elementwise::update_quietly(
        call,
        &square,
        &[column(&first.view())?.into()],
        sizes.view_mut(),
    )?;
    let mut sums = Temporary::new(call, result.shape())?;
    reduce_within(
        call,
        Reduction::Sum,
        sizes.view().reshape([members, len, 1])?,
        sums.view_mut().reshape([members, 1, 1])?,
    )?;
    let length =
        Function::new(|[sum, largest]| is_usable(largest).select(largest * sum.sqrt(), largest))?;
    apply_within(call, &length, &[sums.view().into(), first.view().into()], result)
}

/// The roots of the plain sums of squares, in one pass. False if one may have left the type's range.
fn plain_lengths<T: Scalar>(
    call: &Call<'_>,
    x: &View<'_, T>,
    result: ViewMut<'_, T::Real>,
) -> Result<bool> {
    let mut squares = Array::<T>::host_zeros(result.shape())?;
    dots(call, x.clone(), x.clone(), squares.view_mut())?;
    let is_double = call.backend().admit(call.kernel(), T::DTYPE)?.is_double();
    let least = x.shape()[x.shape().len() - 1] as f64 * if is_double { 1e-290 } else { 1e-30 };
    let (data, layout) = result.into_host_memory()?;
    let positions = layout.runs(0..layout.len()).flat_map(|run| run.positions());
    Ok(positions.zip(squares.as_slice()?).all(|(at, square)| {
        let square = square.real().widen();
        data[at] = T::Real::of(square.sqrt());
        square >= least && square.is_finite()
    }))
}
