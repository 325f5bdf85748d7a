//! Inner products and norms, as parts of other calls.

use tercet_arrays::arrays::reduce_within;
use tercet_arrays::elementwise::apply_within;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::{Product, Reduction};
use tercet_core::{Array, Call, Real, Result, Scalar, View, ViewMut};
use tercet_program::{Expr, Function};

use crate::matmul::{multiply, plain};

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

/// The shape and strides with `count` more axes of extent 1.
fn extended(layout: &tercet_core::Layout, count: usize) -> (Vec<usize>, Vec<isize>) {
    ([layout.shape(), &[1, 1][..count]].concat(), [layout.strides(), &[0, 0][..count]].concat())
}

fn column<'a, T: Scalar>(view: &View<'a, T>) -> Result<View<'a, T>> {
    let (shape, strides) = extended(view.layout(), 1);
    view.clone().rearranged(&shape, &strides)
}

pub(crate) fn dots<T: Scalar>(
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
    tercet_arrays::elementwise::update_quietly(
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
