//! The kernels on a site's arrays, with no promotion. Every operation is made from these.

use std::ops::Range;

use smallvec::SmallVec;
use tercet::trace::Function;
use tercet::{Arg, Complex64, Output, Real, Scalar, arrays};
use tercet_arrays::discrete;
use tercet_core::contracts::{self, Exact, Fold};
use tercet_core::{Call, Class, ElementType, Layout};

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand};
use crate::session::Site;
use crate::shape::{Tuple, around, joined};
use crate::{with_real, with_scalar};

/// An operand of one precision, as an argument of a traced function.
pub(crate) fn arg<R: Real>(operand: &Operand) -> Result<Arg<'_, R>> {
    Ok(match operand {
        Operand::Array(array) if array.element().is_complex() => array.view::<R::Complex>()?.into(),
        Operand::Array(array) => array.view::<R>()?.into(),
        Operand::Number(number @ Number::Complex(_)) => {
            Arg::number(number.within(R::DTYPE)?.convert::<R::Complex>())
        }
        Operand::Number(number) => Arg::number(R::of(number.within(R::DTYPE)?.re)),
    })
}

/// An array of one precision, as the destination of a traced function.
pub(crate) fn output<R: Real>(target: &mut Array) -> Result<Output<'_, R>> {
    Ok(if target.element().is_complex() {
        target.view_mut::<R::Complex>()?.into()
    } else {
        target.view_mut::<R>()?.into()
    })
}

impl Site<'_> {
    /// Starts and records a call on elements of this type, unless the backend refuses it.
    pub(crate) fn begin(&self, kernel: &'static str, element: ElementType) -> Result<Call<'_>> {
        Ok(Call::begin_as(&self.context, kernel, element, 1)?)
    }

    /// The same for a mere copy, which on the host is not worth a record.
    pub(crate) fn begin_copy(
        &self,
        kernel: &'static str,
        element: ElementType,
    ) -> Result<Call<'_>> {
        if self.place.is_host() {
            Ok(Call::unrecorded(&self.context, kernel, 1))
        } else {
            self.begin(kernel, element)
        }
    }

    /// A contiguous array that is to be written before it is read.
    pub fn empty(&self, element: ElementType, shape: &[usize]) -> Result<Array> {
        let Some(memory) = self.context.backend().memory() else {
            return Array::on_host(element, shape, false, Some(self.place.clone()));
        };
        self.context.backend().admit("allocate", element.carrier().single())?;
        let layout = Layout::contiguous(shape)?;
        let buffer = memory.allocate(
            &Call::unrecorded(&self.context, "allocate", 1),
            element.carrier(),
            layout.len(),
        )?;
        Array::on_device(buffer, element, layout, self.place.clone())
    }

    /// Takes over the result of a typed call, which comes here if it is on the host.
    pub fn adopt<T: Scalar>(&self, result: tercet::Array<T>) -> Result<Array> {
        let home = result.view().buffer().map(|_| self.place.clone());
        self.local(&Array::adopt(result, home)?)
    }

    /// The array itself if this site's kernels can read it, and else a copy. It is the caller's own or resides here.
    pub fn local(&self, array: &Array) -> Result<Array> {
        if self.place.is_host() {
            return Ok(array.clone().at_home(Some(self.place.clone())));
        } else if array.buffer().is_some() {
            return Ok(array.clone());
        }
        let mut sent = self.empty(array.element(), array.shape())?;
        let call = self.begin("asarray", array.element())?;
        if let Some(dtype) = array.element().dtype() {
            with_scalar!(dtype, T => call.transfer(array.view::<T>()?, sent.view_mut::<T>()?)?);
        } else {
            let packed = self.session.holder(array)?.contiguous(array)?;
            discrete::send(&call, packed.elements()?.bytes()?, sent.elements_mut()?)?;
        }
        Ok(sent)
    }

    /// Its elements side by side in this site's memory, which is the array itself if they already are.
    pub(crate) fn contiguous(&self, array: &Array) -> Result<Array> {
        let local = self.local(array)?;
        if local.layout().is_contiguous() {
            Ok(local)
        } else {
            self.duplicate(&local, local.element())
        }
    }

    /// The same under a shape of its size.
    pub(crate) fn packed(&self, array: &Array, shape: &[usize]) -> Result<Array> {
        Ok(self.contiguous(array)?.reshaped(shape)?.expect("it is contiguous"))
    }

    /// A contiguous copy in any type that has as many parts, with no check of the values.
    pub(crate) fn duplicate(&self, array: &Array, element: ElementType) -> Result<Array> {
        let mut copy = self.empty(element, array.shape())?;
        let kernel = if element == array.element() { "asarray" } else { "astype" };
        self.write(kernel, array, &mut copy).map(|()| copy)
    }

    /// Copies `source`, broadcast and converted, into `target`, which does not overlap it. Either may be on the host.
    pub(crate) fn write(
        &self,
        kernel: &'static str,
        source: &Array,
        target: &mut Array,
    ) -> Result<()> {
        let from = source.element();
        let to = target.element();
        if let Some((from, to)) = from.dtype().zip(to.dtype()) {
            let call = self.begin_copy(kernel, to.into())?;
            return with_scalar!(from, S => with_scalar!(to, T => Ok(call.transfer(source.view::<S>()?, target.view_mut::<T>()?)?)));
        }
        if !self.place.is_host() && target.buffer().is_none() {
            let packed = self.contiguous(source)?;
            let mut fetched = Array::on_host(from, source.shape(), false, None)?;
            discrete::fetch(
                &self.begin(kernel, from)?,
                &packed.elements()?,
                fetched.elements_mut()?.into_bytes()?,
            )?;
            return self.session.holder(&fetched)?.write(kernel, &fetched, target);
        }
        if to.is_complex() {
            return self.write(kernel, &self.duplicate(source, to.real())?, target);
        }
        if from.is_complex() {
            let [re, im] = [false, true].map(|part| self.duplicate(&source.component(part)?, to));
            return self.exact(kernel, Exact::Or, &[re?.into(), im?.into()], to, target);
        }
        let call = self.begin_copy(kernel, to)?;
        let local = self.local(source)?;
        Ok(discrete::combine(
            &call,
            Exact::Convert,
            &mut [contracts::Operand::Array(local.elements()?)],
            target.elements_mut()?,
        )?)
    }

    /// Sets every element of an array that resides here.
    pub(crate) fn fill(
        &self,
        kernel: &'static str,
        value: Number,
        target: &mut Array,
    ) -> Result<()> {
        let call = self.begin_copy(kernel, target.element())?;
        if target.element().is_complex() {
            let value = value.within(target.dtype()?)?;
            self.fill(kernel, Number::Real(value.re), &mut target.component(false)?)?;
            return self.fill(kernel, Number::Real(value.im), &mut target.component(true)?);
        }
        let constant =
            contracts::Operand::Constant(target.element(), value.word(target.element())?);
        Ok(discrete::combine(&call, Exact::Convert, &mut [constant], target.elements_mut()?)?)
    }

    /// 0, 1, … up to `count`, in a type of integers or reals.
    pub(crate) fn count_up(&self, element: ElementType, count: usize) -> Result<Array> {
        let mut target = self.empty(element, &[count])?;
        let positions = contracts::Operand::Positions(target.layout().clone());
        discrete::combine(
            &self.begin("arange", element)?,
            Exact::Convert,
            &mut [positions],
            target.elements_mut()?,
        )?;
        Ok(target)
    }

    /// An exact operation on arrays of the types that it takes, and on numbers, which become `element`.
    pub(crate) fn exact(
        &self,
        kernel: &'static str,
        operation: Exact,
        operands: &[Operand],
        element: ElementType,
        target: &mut Array,
    ) -> Result<()> {
        let call = self.begin(kernel, element)?;
        let arrays = operands
            .iter()
            .map(|operand| operand.array().map(|array| self.local(array)).transpose());
        let arrays = arrays.collect::<Result<SmallVec<[_; 3]>>>()?;
        let mut inputs = SmallVec::<[_; 3]>::new();
        for (place, (operand, array)) in operands.iter().zip(&arrays).enumerate() {
            let element =
                if operation == Exact::Select && place == 0 { ElementType::Bool } else { element };
            inputs.push(match (operand, array) {
                (_, Some(array)) => contracts::Operand::Array(array.elements()?),
                (Operand::Number(number), _) => {
                    contracts::Operand::Constant(element, number.word(element)?)
                }
                (Operand::Array(_), None) => unreachable!("each array was brought here"),
            });
        }
        Ok(discrete::combine(&call, operation, &mut inputs, target.elements_mut()?)?)
    }

    /// A traced function of operands that have the target's precision.
    pub(crate) fn map(
        &self,
        function: &Function<'_>,
        operands: &[Operand],
        target: &mut Array,
    ) -> Result<()> {
        with_real!(target.dtype()?, R => {
            let args = operands.iter().map(arg::<R>).collect::<Result<SmallVec<[_; 3]>>>()?;
            Ok(tercet::elementwise::apply_into(&self.context, function, &args, [output(target)?], &Default::default())?)
        })
    }

    /// A fold over neighbouring axes. The sum and the extremes of floating-point numbers keep their type.
    pub(crate) fn fold(
        &self,
        kernel: &'static str,
        fold: Fold,
        array: &Array,
        axes: Range<usize>,
    ) -> Result<Array> {
        if let (Some(dtype), Fold::Sum | Fold::Min | Fold::Max) = (array.element().dtype(), fold) {
            return match fold {
                Fold::Sum => {
                    with_scalar!(dtype, T => self.adopt(arrays::sum(&self.context, array.view::<T>()?, axes)?))
                }
                Fold::Min => {
                    with_real!(dtype, R => self.adopt(arrays::min(&self.context, array.view::<R>()?, axes)?))
                }
                _ => {
                    with_real!(dtype, R => self.adopt(arrays::max(&self.context, array.view::<R>()?, axes)?))
                }
            };
        }
        let element = match fold {
            Fold::Min | Fold::Max => array.element(),
            Fold::Sum if array.element().class() == Class::Unsigned => ElementType::U64,
            _ => ElementType::I64,
        };
        let shape = array.shape();
        let mut target =
            self.empty(element, &joined([&shape[..axes.start], &shape[axes.end..]]))?;
        match around(shape, axes.clone()) {
            [_, 0, _] if fold == Fold::Sum => self.fill(kernel, Number::Integer(0), &mut target)?,
            [_, 0, _] => refuse!(
                Value,
                "{kernel}: the axes {axes:?} of the shape {shape:?} hold no element."
            ),
            [0, _, _] | [_, _, 0] => {}
            sizes @ [outer, _, inner] => {
                let call = self.begin(kernel, array.element())?;
                let source = self.packed(array, &sizes)?;
                call.backend().fold(
                    &call,
                    fold,
                    source.elements()?,
                    target.elements_mut()?.reshape([outer, inner])?,
                )?;
            }
        }
        Ok(target)
    }

    /// The only element of an array. This waits for the device.
    pub fn item(&self, array: &Array) -> Result<Number> {
        if array.size() != 1 {
            refuse!(
                Value,
                "an array of shape {} is not one number. Use .any() or .all() to ask about all its elements.",
                Tuple(array.shape())
            );
        }
        let wide = match array.element().class() {
            Class::Real | Class::Complex => ElementType::Complex64,
            Class::Unsigned => ElementType::U64,
            _ => ElementType::I64,
        };
        let mut own = Array::on_host(array.element(), array.shape(), false, None)?;
        self.write("to_host", array, &mut own)?;
        let widened = self.session.holder(&own)?.duplicate(&own, wide)?;
        let bytes = widened.elements()?.bytes()?;
        Ok(match array.element().class() {
            Class::Bool => Number::Bool(bytes != [0; 8]),
            Class::Unsigned => Number::Integer(bytemuck::pod_read_unaligned::<u64>(bytes).into()),
            Class::Signed => Number::Integer(bytemuck::pod_read_unaligned::<i64>(bytes).into()),
            Class::Real => Number::Real(bytemuck::pod_read_unaligned::<Complex64>(bytes).re),
            Class::Complex => Number::Complex(bytemuck::pod_read_unaligned(bytes)),
        })
    }

    /// The least and the greatest element of a real array that is not empty, found where it lies.
    pub(crate) fn extremes(&self, kernel: &'static str, array: &Array) -> Result<[Number; 2]> {
        let mut holder = self.session.holder(array)?;
        holder.context = Call::unrecorded(&holder.context, kernel, 1).within();
        let extreme = |fold| holder.item(&holder.fold(kernel, fold, array, 0..array.ndim())?);
        Ok([extreme(Fold::Min)?, extreme(Fold::Max)?])
    }

    /// The same for integers, or `None` if there are none.
    pub(crate) fn range(&self, kernel: &'static str, array: &Array) -> Result<Option<[i128; 2]>> {
        let whole = |number: Number| {
            if let Number::Integer(whole) = number { whole } else { number.value().re as i128 }
        };
        (array.size() > 0).then(|| Ok(self.extremes(kernel, array)?.map(whole))).transpose()
    }
}
