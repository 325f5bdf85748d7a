//! A traced function of arrays, element by element and in one pass.

use tercet_core::{Array, Call, Context, Error, Real, Result, Scalar, ViewMut, setters};
use tercet_program::Function;

use crate::batch::{Arg, Batch, Destinations, Output, Split, check_signature, update_within};

const KERNEL: &str = "elementwise";

/// Options for [`apply`].
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    split: Option<Split>,
}

impl ApplyOptions {
    setters! {
        /// Shares the batch with a second device.
        split: Split,
    }
}

/// The function's value for each member of the broadcast `args`, on the device if any of them is.
///
/// The function has one output for a real `T`, and two for a complex one.
pub fn apply<T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    args: &[Arg<'_, T::Real>],
    options: &ApplyOptions,
) -> Result<Array<T>> {
    check_signature(KERNEL, function, 0, args, T::DTYPE.parts())?;
    evaluate(device, function, Batch::new(KERNEL, args, &[])?, options)
}

/// [`apply`] into the caller's arrays, which between them take all outputs of the function.
///
/// On resident arrays it moves no data and does not wait.
pub fn apply_into<'o, R: Real>(
    device: &Context,
    function: &Function<'_>,
    args: &[Arg<'_, R>],
    outputs: impl IntoIterator<Item = Output<'o, R>>,
    options: &ApplyOptions,
) -> Result<()> {
    check_signature(KERNEL, function, 0, args, function.outputs())?;
    evaluate_into(
        device,
        function,
        Batch::new(KERNEL, args, &[])?,
        outputs.into_iter().collect(),
        options,
    )
}

/// Replaces each element of `target` by the function of it and of `args`, which broadcast to it.
pub fn update<T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    target: ViewMut<'_, T>,
    args: &[Arg<'_, T::Real>],
) -> Result<()> {
    let parts = T::DTYPE.parts();
    check_signature(KERNEL, function, parts, args, parts)?;
    let mut batch = Batch::new(KERNEL, args, target.shape())?;
    batch.include(function);
    let call = batch.begin(device)?;
    call.check_shape("result", target.shape(), &batch.shape, &[])?;
    if function.faults().is_some() {
        let mut reading = Batch::new(KERNEL, &[&[target.view().into()][..], args].concat(), &[])?;
        reading.include(function);
        reading.check_faults(&call, function)?;
    }
    update_within(&call, function, batch, target)
}

/// [`apply_into`] as a part of another call, with one output that is not empty.
pub fn apply_within<T: Scalar>(
    call: &Call<'_>,
    function: &Function<'_>,
    args: &[Arg<'_, T::Real>],
    target: ViewMut<'_, T>,
) -> Result<()> {
    let (mut batch, len) =
        (Batch::new(call.kernel(), args, target.shape())?, target.layout().len());
    batch.include(function);
    let to = Destinations::new(vec![target.into_parts()]);
    batch.run(&call.quiet(), function.tape(), 0..len, to)
}

/// [`update`] with a function of numbers alone, as a side job of another call.
pub fn update_quietly<T: Scalar>(
    call: &Call<'_>,
    function: &Function<'_>,
    args: &[Arg<'_, T::Real>],
    target: ViewMut<'_, T>,
) -> Result<()> {
    update_within(&call.quiet(), function, Batch::new(call.kernel(), args, target.shape())?, target)
}

pub(crate) fn evaluate<'a, T: Scalar>(
    device: &Context,
    function: &'a Function<'_>,
    mut batch: Batch<'a, T::Real>,
    options: &ApplyOptions,
) -> Result<Array<T>> {
    batch.include(function);
    let call = batch.begin(device)?;
    batch.check_faults(&call, function)?;
    let mut result = batch.allocate::<T>(&call, &[])?;
    let to = Destinations::new(vec![result.view_mut().into_parts()]);
    batch.run_all(&call, function.tape(), options.split.as_ref(), to)?;
    Ok(result)
}

pub(crate) fn evaluate_into<'a, R: Real>(
    device: &Context,
    function: &'a Function<'_>,
    mut batch: Batch<'a, R>,
    outputs: Vec<Output<'_, R>>,
    options: &ApplyOptions,
) -> Result<()> {
    let (kernel, axes, mut taken) = (batch.kernel, batch.shape.len(), 0);
    for Output(view) in &outputs {
        let shape = &view.shape()[..view.shape().len() - 1];
        if !shape.starts_with(&batch.shape) {
            return Err(Error::invalid(format!(
                "{kernel}: an output must start with the batch's shape {:?}, but has {shape:?}.",
                batch.shape
            )));
        }
        taken += view.shape()[axes..].iter().product::<usize>();
    }
    if taken != function.outputs() || taken == 0 {
        return Err(Error::invalid(format!(
            "{kernel}: the function gives {} real numbers, but the outputs take {taken} for each member.",
            function.outputs()
        )));
    }
    batch.include(function);
    let call = batch.begin(device)?;
    batch.check_faults(&call, function)?;
    let outputs = outputs
        .into_iter()
        .map(|output| output.0)
        .filter(|view| !view.layout().is_empty())
        .collect();
    let to = Destinations::new(outputs);
    batch.run_all(&call, function.tape(), options.split.as_ref(), to)
}
