//! Sorting, and the places of extremes, along the last axis.

use tercet_core::contracts::{Fold, Order};
use tercet_core::{Array, Call, Context, ElementType, Elements, Error, Real, Result, View};

use crate::discrete::ElementArray;
use crate::temporary::Temporary;

/// A call, and its rows side by side in the backend's memory.
fn begin<'a, R: Real>(
    device: &'a Context,
    kernel: &'static str,
    source: View<'_, R>,
) -> Result<(Call<'a>, Temporary<R>, [usize; 2])> {
    let Some((&len, batch)) = source.shape().split_last() else {
        return Err(Error::invalid(format!(
            "{kernel}: a vector needs an axis, but the array has none."
        )));
    };
    let sizes = [batch.iter().product(), len];
    let call = Call::begin(device, kernel, R::DTYPE, 1)?;
    call.check_place(source.buffer())?;
    let rows = Temporary::copy_of(&call, source)?;
    Ok((call, rows, sizes))
}

fn on_host(call: &Call<'_>, indices: &ElementArray) -> Result<Vec<usize>> {
    Ok(indices.to_vec::<i64>(call)?.into_iter().map(|index| index as usize).collect())
}

/// Each row in ascending order, with NaN last. The result is on the device if its source is.
pub fn sort<R: Real>(device: &Context, source: View<'_, R>) -> Result<Array<R>> {
    let (call, rows, sizes) = begin(device, "sort", source.clone())?;
    let mut sorted = call.allocate::<R>(source.shape())?;
    if !sizes.contains(&0) {
        call.backend().sort(
            &call,
            Order::default(),
            rows.view().reshape(sizes)?.into(),
            sorted.view_mut().reshape(sizes)?.into(),
        )?;
    }
    if source.buffer().is_some() == sorted.view().buffer().is_some() {
        Ok(sorted)
    } else {
        call.within().to_host(sorted.view())
    }
}

/// The indices that [`sort`] puts each row in, one row after another and on the host. Equal elements keep their order.
pub fn argsort<R: Real>(device: &Context, source: View<'_, R>) -> Result<Vec<usize>> {
    let (call, rows, sizes) = begin(device, "argsort", source)?;
    let mut indices = ElementArray::new(&call, ElementType::I64, &sizes)?;
    if !sizes.contains(&0) {
        let order = Order { gives_indices: true, ..Order::default() };
        call.backend().sort(
            &call,
            order,
            rows.view().reshape(sizes)?.into(),
            indices.view_mut(),
        )?;
    }
    on_host(&call, &indices)
}

/// For each row, the index of its first NaN, or else of its first least element.
pub fn argmin<R: Real>(device: &Context, source: View<'_, R>) -> Result<Vec<usize>> {
    extreme(device, "argmin", Fold::ArgMin, source)
}

/// The same for the greatest element.
pub fn argmax<R: Real>(device: &Context, source: View<'_, R>) -> Result<Vec<usize>> {
    extreme(device, "argmax", Fold::ArgMax, source)
}

fn extreme<R: Real>(
    device: &Context,
    kernel: &'static str,
    fold: Fold,
    source: View<'_, R>,
) -> Result<Vec<usize>> {
    let (call, rows, [count, len]) = begin(device, kernel, source)?;
    if len == 0 {
        return Err(Error::invalid(format!("{kernel}: the last axis holds no element.")));
    }
    let mut indices = ElementArray::new(&call, ElementType::I64, &[count, 1])?;
    if count > 0 {
        call.backend().fold(
            &call,
            fold,
            Elements::from(rows.view().reshape([count, len, 1])?),
            indices.view_mut(),
        )?;
    }
    on_host(&call, &indices)
}
