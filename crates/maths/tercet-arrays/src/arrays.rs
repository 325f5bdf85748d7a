//! Reductions, running sums and picks along an axis.

use std::ops::Range;

use tercet_core::contracts::Reduction;
use tercet_core::{
    Array, Call, Context, Error, Reader, Real, Result, Scalar, View, ViewMut, Writer,
};
use tercet_program::Function;

use crate::batch::{Arg, Batch, too_large, update_within};
use crate::temporary::{Temporary, clear};

/// What is done along the middle axis of an `(outer, len, inner)` array.
#[derive(Clone, Copy)]
enum Along<'a> {
    Reduce(Reduction),
    Scan,
    Gather(&'a [usize]),
}

/// The sum over a range of neighbouring axes. Its order depends only on the shape.
pub fn sum<T: Scalar>(
    device: &Context,
    source: View<'_, T>,
    axes: Range<usize>,
) -> Result<Array<T>> {
    allocating(device, "sum", Along::Reduce(Reduction::Sum), source, axes)
}

/// The least element over a range of neighbouring axes, or NaN if one is.
pub fn min<R: Real>(device: &Context, source: View<'_, R>, axes: Range<usize>) -> Result<Array<R>> {
    allocating(device, "min", Along::Reduce(Reduction::Min), source, axes)
}

/// The greatest element over a range of neighbouring axes, or NaN if one is.
pub fn max<R: Real>(device: &Context, source: View<'_, R>, axes: Range<usize>) -> Result<Array<R>> {
    allocating(device, "max", Along::Reduce(Reduction::Max), source, axes)
}

/// The running sums along an axis.
pub fn cumulative_sum<T: Scalar>(
    device: &Context,
    source: View<'_, T>,
    axis: usize,
) -> Result<Array<T>> {
    allocating(device, "cumulative_sum", Along::Scan, source, axis..axis.saturating_add(1))
}

/// The slices at `indices` along an axis.
pub fn take<T: Scalar>(
    device: &Context,
    source: View<'_, T>,
    indices: &[usize],
    axis: usize,
) -> Result<Array<T>> {
    allocating(device, "take", Along::Gather(indices), source, axis..axis.saturating_add(1))
}

/// [`sum`], into the caller's output.
pub fn sum_into<T: Scalar>(
    device: &Context,
    source: View<'_, T>,
    axes: Range<usize>,
    target: ViewMut<'_, T>,
) -> Result<()> {
    writing(device, "sum", Along::Reduce(Reduction::Sum), source, axes, target)
}

/// [`min`], into the caller's output.
pub fn min_into<T: Real>(
    device: &Context,
    source: View<'_, T>,
    axes: Range<usize>,
    target: ViewMut<'_, T>,
) -> Result<()> {
    writing(device, "min", Along::Reduce(Reduction::Min), source, axes, target)
}

/// [`max`], into the caller's output.
pub fn max_into<T: Real>(
    device: &Context,
    source: View<'_, T>,
    axes: Range<usize>,
    target: ViewMut<'_, T>,
) -> Result<()> {
    writing(device, "max", Along::Reduce(Reduction::Max), source, axes, target)
}

/// [`cumulative_sum`], into the caller's output.
pub fn cumulative_sum_into<T: Scalar>(
    device: &Context,
    source: View<'_, T>,
    axis: usize,
    target: ViewMut<'_, T>,
) -> Result<()> {
    writing(device, "cumulative_sum", Along::Scan, source, axis..axis.saturating_add(1), target)
}

/// [`take`], into the caller's output.
pub fn take_into<T: Scalar>(
    device: &Context,
    source: View<'_, T>,
    indices: &[usize],
    axis: usize,
    target: ViewMut<'_, T>,
) -> Result<()> {
    writing(device, "take", Along::Gather(indices), source, axis..axis.saturating_add(1), target)
}

/// The mean over a range of neighbouring axes, which is NaN for no elements.
pub fn mean<T: Scalar>(
    device: &Context,
    source: View<'_, T>,
    axes: Range<usize>,
) -> Result<Array<T>> {
    let mut sums =
        allocating(device, "mean", Along::Reduce(Reduction::Sum), source.clone(), axes.clone())?;
    divide(device, &source.shape()[axes], sums.view_mut()).map(|()| sums)
}

/// [`mean`], into the caller's output.
pub fn mean_into<T: Scalar>(
    device: &Context,
    source: View<'_, T>,
    axes: Range<usize>,
    mut target: ViewMut<'_, T>,
) -> Result<()> {
    writing(
        device,
        "mean",
        Along::Reduce(Reduction::Sum),
        source.clone(),
        axes.clone(),
        target.view_mut(),
    )?;
    divide(device, &source.shape()[axes], target)
}

/// Divides sums by the number of elements in a shape.
fn divide<T: Scalar>(device: &Context, shape: &[usize], sums: ViewMut<'_, T>) -> Result<()> {
    let parts = T::DTYPE.parts();
    let quotient = Function::with_inputs(parts + 1, |given| {
        given[..parts].iter().map(|&part| part / given[parts]).collect::<Vec<_>>()
    })?;
    let batch =
        Batch::new("mean", &[Arg::setting(shape.iter().product::<usize>() as f64)], sums.shape())?;
    update_within(&Call::unrecorded(device, "mean", 1).quiet(), &quotient, batch, sums)
}

/// The shape of the result, once the axes and the indices are checked.
fn result_shape(
    kernel: &str,
    along: Along<'_>,
    shape: &[usize],
    axes: Range<usize>,
) -> Result<Vec<usize>> {
    let Some(middle) = shape.get(axes.clone()) else {
        return Err(Error::invalid(format!("{kernel}: the shape {shape:?} has no axes {axes:?}.")));
    };
    let len = middle.iter().product();
    let kept: &[usize] = match along {
        Along::Reduce(Reduction::Min | Reduction::Max) if len == 0 => {
            return Err(Error::invalid(format!(
                "{kernel}: the axes {axes:?} of the shape {shape:?} hold no element."
            )));
        }
        Along::Reduce(_) => &[],
        Along::Scan => middle,
        Along::Gather(indices) => match indices.iter().find(|&&index| index >= len) {
            Some(index) => {
                return Err(Error::invalid(format!(
                    "{kernel}: index {index} is out of bounds for an axis of size {len}."
                )));
            }
            None => &[indices.len()],
        },
    };
    Ok([&shape[..axes.start], kept, &shape[axes.end..]].concat())
}

fn allocating<T: Scalar>(
    device: &Context,
    kernel: &'static str,
    along: Along<'_>,
    source: View<'_, T>,
    axes: Range<usize>,
) -> Result<Array<T>> {
    let shape = result_shape(kernel, along, source.shape(), axes.clone())?;
    let call = Call::begin(device, kernel, T::DTYPE, 1)?;
    let mut result = call.allocate_beside::<T, T>(&source, &shape)?;
    fill(&call, along, source, axes, result.view_mut()).map(|()| result)
}

fn writing<T: Scalar>(
    device: &Context,
    kernel: &'static str,
    along: Along<'_>,
    source: View<'_, T>,
    axes: Range<usize>,
    target: ViewMut<'_, T>,
) -> Result<()> {
    let shape = result_shape(kernel, along, source.shape(), axes.clone())?;
    let call = Call::begin(device, kernel, T::DTYPE, 1)?;
    call.check_shape("result", target.shape(), &shape, &[])?;
    [source.buffer(), target.buffer()]
        .into_iter()
        .try_for_each(|buffer| call.check_place(buffer))?;
    if target.layout().is_contiguous() {
        return fill(&call, along, source, axes, target);
    }
    let mut packed = Temporary::<T>::new(&call, &shape)?;
    fill(&call, along, source, axes, packed.view_mut())?;
    call.transfer(packed.view(), target)
}

/// Writes the result to a contiguous target of its shape.
fn fill<T: Scalar>(
    call: &Call<'_>,
    along: Along<'_>,
    source: View<'_, T>,
    axes: Range<usize>,
    target: ViewMut<'_, T>,
) -> Result<()> {
    let shape = source.shape();
    let [outer, len, inner]: [usize; 3] =
        [&shape[..axes.start], &shape[axes.clone()], &shape[axes.end..]]
            .map(|part| part.iter().product());
    if len == 0 || target.layout().is_empty() {
        return clear(call, target);
    }
    let count = target.layout().len() / (outer * inner);
    let inner = inner * T::DTYPE.parts();
    let packed =
        (!source.layout().is_contiguous()).then(|| call.allocate_beside::<T, T>(&source, shape));
    let mut packed = packed.transpose()?;
    packed.iter_mut().try_for_each(|packed| call.transfer(source.clone(), packed.view_mut()))?;
    let source = packed.as_ref().map_or(source.clone(), Array::view).into_parts();
    in_pieces(
        call,
        along,
        source.reshape([outer, len, inner])?,
        target.into_parts().reshape([outer, count, inner])?,
    )
}

/// Reduces the middle axis of `(outer, len, inner)`, as a part of another call. No extent is 0.
pub fn reduce_within<R: Real>(
    call: &Call<'_>,
    reduction: Reduction,
    source: View<'_, R>,
    target: ViewMut<'_, R>,
) -> Result<()> {
    in_pieces(call, Along::Reduce(reduction), source, target)
}

/// The running sums along that axis, likewise.
pub fn scan_within<R: Real>(
    call: &Call<'_>,
    source: View<'_, R>,
    target: ViewMut<'_, R>,
) -> Result<()> {
    in_pieces(call, Along::Scan, source, target)
}

/// Indices that are picked again and again, and so are sent to a device once.
pub struct Picks(Vec<usize>, tercet_core::Cache);

impl Picks {
    /// Each must be in range, or `NOTHING`.
    pub fn new(indices: impl IntoIterator<Item = usize>) -> Self {
        Self(indices.into_iter().collect(), Default::default())
    }

    /// The indices, in order.
    pub fn indices(&self) -> &[usize] {
        &self.0
    }

    /// Picks along the middle axis of `(outer, len, inner)`. Both views are ready for a contract.
    pub fn apply<T: Scalar>(
        &self,
        call: &Call<'_>,
        [outer, len, inner]: [usize; 3],
        source: View<'_, T>,
        target: ViewMut<'_, T>,
    ) -> Result<()> {
        let inner = inner * T::DTYPE.parts();
        let source = source.into_parts().reshape([outer, len, inner])?;
        let target = target.into_parts().reshape([outer, self.0.len(), inner])?;
        call.real_kernels().gather(call, source, &self.0, &self.1, target)
    }
}

/// Halves the work until the backend can see each side whole.
fn in_pieces<R: Real>(
    call: &Call<'_>,
    along: Along<'_>,
    source: View<'_, R>,
    mut target: ViewMut<'_, R>,
) -> Result<()> {
    let ([outer, len, inner], count) =
        ([0, 1, 2].map(|axis| source.shape()[axis]), target.shape()[1]);
    let room = call.backend().window_bytes() / size_of::<R>();
    if outer * len.max(count) * inner <= room {
        return whole(call, along, source, target);
    }
    let halves = |extent: usize| [0..extent / 2, extent / 2..extent];
    let cuts_columns =
        inner > 1 && (inner > room / 4 || matches!(along, Along::Gather(_)) && len * inner > room);
    if outer > 1 || cuts_columns {
        let axis = if outer > 1 { 0 } else { 2 };
        return halves(source.shape()[axis]).into_iter().try_for_each(|half| {
            in_pieces(
                call,
                along,
                source.clone().slice(axis, half.clone(), 1)?,
                target.view_mut().slice(axis, half, 1)?,
            )
        });
    }
    match along {
        Along::Reduce(_) => {
            let mut partial = call.allocate(&[1, 2, inner])?;
            for (row, half) in halves(len).into_iter().enumerate() {
                in_pieces(
                    call,
                    along,
                    source.clone().slice(1, half, 1)?,
                    partial.view_mut().slice(1, row..row + 1, 1)?,
                )?;
            }
            whole(call, along, partial.view(), target)
        }
        Along::Scan => {
            for half in halves(len) {
                in_pieces(
                    call,
                    along,
                    source.clone().slice(1, half.clone(), 1)?,
                    target.view_mut().slice(1, half, 1)?,
                )?;
            }
            let mut carried = call.allocate::<R>(&[1, 1, inner])?;
            call.transfer(target.view().slice(1, len / 2 - 1..len / 2, 1)?, carried.view_mut())?;
            let later = target.slice(1, len / 2..len, 1)?;
            let batch = Batch::new(call.kernel(), &[carried.view().into()], later.shape())?;
            update_within(call, &Function::new(|[own, before]| own + before)?, batch, later)
        }
        Along::Gather(_) if len > room => Err(too_large(call, "the axis", len * size_of::<R>())),
        Along::Gather(indices) => halves(count).into_iter().try_for_each(|half| {
            in_pieces(
                call,
                Along::Gather(&indices[half.clone()]),
                source.clone(),
                target.view_mut().slice(1, half, 1)?,
            )
        }),
    }
}

fn whole<R: Real>(
    call: &Call<'_>,
    along: Along<'_>,
    source: View<'_, R>,
    target: ViewMut<'_, R>,
) -> Result<()> {
    let (from, to) = (source.layout().clone(), target.layout().clone());
    let (mut reader, mut writer) = (Reader::new(call, source)?, Writer::new(call, target)?);
    let source = reader.read(0..from.len())?.reshape(from.shape())?;
    let (target, kernels) = (writer.window(0..to.len())?.reshape(to.shape())?, call.real_kernels());
    match along {
        Along::Reduce(reduction) => kernels.reduce(call, reduction, source, target),
        Along::Scan => kernels.scan(call, source, target),
        Along::Gather(indices) => {
            kernels.gather(call, source, indices, &Default::default(), target)
        }
    }?;
    writer.commit(0..to.len())
}
