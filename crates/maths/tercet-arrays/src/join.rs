//! Arrays joined along an axis.

use tercet_core::{Array, Call, Context, Error, Result, Scalar, View};

/// The arrays, one after another along an axis. The result is on the device if one of them is.
pub fn concat<T: Scalar>(device: &Context, parts: &[View<'_, T>], axis: usize) -> Result<Array<T>> {
    let shapes = || parts.iter().map(View::shape).collect::<Vec<_>>();
    let Some(mut shape) =
        parts.first().map(|first| first.shape().to_vec()).filter(|shape| axis < shape.len())
    else {
        return Err(Error::invalid(format!(
            "concat: the shapes {:?} have no axis {axis}.",
            shapes()
        )));
    };
    let fits = |part: &View<'_, T>| {
        part.shape().len() == shape.len()
            && (0..shape.len()).all(|own| own == axis || part.shape()[own] == shape[own])
    };
    if !parts.iter().all(fits) {
        return Err(Error::invalid(format!(
            "concat: the shapes {:?} differ on another axis than {axis}.",
            shapes()
        )));
    }
    shape[axis] = parts.iter().fold(0, |sum, part| part.shape()[axis].saturating_add(sum));
    let call = Call::begin(device, "concat", T::DTYPE, 1)?;
    parts.iter().try_for_each(|part| call.check_place(part.buffer()))?;
    let model = parts.iter().find(|part| part.buffer().is_some()).unwrap_or(&parts[0]);
    let mut joined = call.allocate_beside(model, &shape)?;
    let mut start = 0;
    for part in parts {
        let end = start + part.shape()[axis];
        call.transfer(part.clone(), joined.view_mut().slice(axis, start..end, 1)?)?;
        start = end;
    }
    Ok(joined)
}

/// Arrays of one shape, joined along a new axis.
pub fn stack<T: Scalar>(device: &Context, parts: &[View<'_, T>], axis: usize) -> Result<Array<T>> {
    if parts.first().is_none_or(|first| {
        axis > first.shape().len() || parts.iter().any(|part| part.shape() != first.shape())
    }) {
        let shapes: Vec<_> = parts.iter().map(View::shape).collect();
        return Err(Error::invalid(format!(
            "stack: it takes arrays of one shape with {axis} axes or more, not {shapes:?}."
        )));
    }
    let mut expanded = Vec::new();
    for part in parts {
        let (mut shape, mut strides) = (part.shape().to_vec(), part.layout().strides().to_vec());
        shape.insert(axis, 1);
        strides.insert(axis, 0);
        expanded.push(part.clone().rearranged(&shape, &strides)?);
    }
    concat(device, &expanded, axis)
}
