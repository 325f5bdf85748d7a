//! Inner products, norms and updates of vectors, which lie on the last axis.

use tercet_arrays::batch::{Arg, Batch, broadcast, update_within};
use tercet_arrays::temporary::is_ready;
use tercet_core::contracts::Product;
use tercet_core::{Array, Call, Context, Error, Real, Result, Scalar, View, ViewMut};
use tercet_program::Function;

use crate::matmul::plain;
use crate::norms::{dots, norms};

pub use crate::norms::Norm;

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
        let (factor, row) = ([alpha], [1, 1, x.layout().len()]);
        let product = plain(View::from_slice(&factor, [1; 3])?, x.reshape(row)?);
        return call.kernels().products(
            &call,
            Product { beta: T::one(), ..product },
            y.reshape(row)?,
        );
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
