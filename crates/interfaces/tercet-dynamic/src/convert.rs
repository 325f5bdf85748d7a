//! Conversions, copies and assignments. Only `astype` narrows.

use tercet::DType;
use tercet_core::contracts::Exact;
use tercet_core::{Class, ElementType};

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand, limits};
use crate::promotion::{computed, floating, promote};
use crate::session::{Session, Site};
use crate::shape::Tuple;

/// A double holds every integer up to this one.
const MAX_WHOLE: i128 = 1 << 53;

fn check_parts(kernel: &str, from: ElementType, to: ElementType) -> Result<()> {
    if from.is_complex() && !to.is_complex() && to != ElementType::Bool {
        refuse!(Type, "{kernel}: {from} to {to} would drop the imaginary part.");
    }
    Ok(())
}

impl Site<'_> {
    /// Refuses values that lie outside a type of integers.
    fn check_range(&self, kernel: &'static str, array: &Array, to: ElementType) -> Result<()> {
        if !to.is_integer() || array.size() == 0 || promote(array.element(), to) == Some(to) {
            return Ok(());
        }
        for extreme in self.extremes(kernel, array)? {
            match extreme {
                Number::Real(value)
                    if !(limits(to)[0]..=limits(to)[1]).contains(&(value as i128))
                        || value.is_nan() =>
                {
                    refuse!(
                        Value,
                        "{kernel}: the array holds {value}, which has no value as {to}."
                    );
                }
                _ => extreme.word(to)?,
            };
        }
        Ok(())
    }

    /// Refuses an integer that float64 would round.
    pub(crate) fn check_digits(&self, name: &str, array: &Array) -> Result<()> {
        let element = array.element();
        if !element.is_integer() || element.size() < 8 {
            return Ok(());
        }
        if self
            .range("astype", array)?
            .is_some_and(|[least, greatest]| greatest.max(-least) > MAX_WHOLE)
        {
            let own = self.session.to_host(array)?;
            for word in own.elements()?.bytes()?.as_chunks().0 {
                let whole = if element == ElementType::U64 {
                    u64::from_ne_bytes(*word).into()
                } else {
                    i64::from_ne_bytes(*word).into()
                };
                Number::Integer(whole).exactly(name)?;
            }
        }
        Ok(())
    }

    /// The array in another type, which is itself if it has that type. It stays where it lies.
    pub(crate) fn cast(&self, array: &Array, element: ElementType) -> Result<Array> {
        if array.element() == element {
            return Ok(array.clone());
        }
        self.session.copy(array, element)
    }

    /// Whether each element is not zero.
    pub(crate) fn truth(&self, array: &Array) -> Result<Array> {
        self.cast(array, ElementType::Bool)
    }

    /// An array of one value.
    pub fn full(&self, element: ElementType, shape: &[usize], value: Number) -> Result<Array> {
        check_parts("full", value.element(), element)?;
        let is_zero = value.value().re.to_bits() == 0 && value.value().im.to_bits() == 0;
        if is_zero && self.place.is_host() {
            return Array::on_host(element, shape, true, Some(self.place.clone()));
        }
        if let Some(dtype) = element.dtype().filter(|_| is_zero) {
            return crate::with_scalar!(dtype, T => self.adopt(self.context.zeros::<T>(shape)?));
        }
        let mut array = self.empty(element, shape)?;
        self.fill("full", value, &mut array).map(|()| array)
    }

    /// A value in the type of an array that it is assigned to. Reals may be rounded only if they are `literal`,
    /// which is to say written in the program, with no precision of their own to lose.
    pub(crate) fn assignable(
        &self,
        value: &Operand,
        to: ElementType,
        is_literal: bool,
    ) -> Result<Operand> {
        let from = value.element();
        if from.is_complex() && !to.is_complex() {
            refuse!(Type, "assignment: {from} to {to} would drop the imaginary part.");
        }
        let keeps_class = from.class() <= to.class() || (from.is_integer() && to.is_integer());
        let rounds = from.dtype().is_some()
            && promote(from, to) != Some(to)
            && !is_literal
            && value.array().is_some();
        // A mask may be set to 0 or 1.
        let is_truth =
            to == ElementType::Bool && matches!(value, Operand::Number(Number::Integer(0 | 1)));
        if (!keeps_class && !is_truth) || rounds {
            refuse!(Type, "assignment: {from} would be narrowed to {to}. Use astype.");
        }
        let Operand::Array(array) = value else { return Ok(value.clone()) };
        self.check_range("assignment", array, to)?;
        if to.class() >= Class::Real && array.home().is_none() {
            self.check_digits("the value", array)?;
        }
        self.cast(array, to).map(Operand::Array)
    }

    /// An assigned array without the leading axes of extent 1 that its target lacks, once it is known to fit.
    pub(crate) fn fitted(&self, value: &Array, shape: &[usize]) -> Result<Array> {
        let spare = value
            .shape()
            .iter()
            .take(value.ndim().saturating_sub(shape.len()))
            .take_while(|&&extent| extent == 1)
            .count();
        let value = value.arranged(spare..value.ndim())?;
        if crate::shape::broadcast([value.shape(), shape]).as_deref() != Some(shape) {
            refuse!(
                Value,
                "assignment: the shape {} does not broadcast to {}.",
                Tuple(value.shape()),
                Tuple(shape)
            );
        }
        Ok(value)
    }

    /// Sets all of `target` to a value that has its type, and that may overlap it.
    pub(crate) fn store(&self, value: &Operand, target: &mut Array) -> Result<()> {
        match value {
            Operand::Number(number) => self.fill("copy", *number, target),
            // `a[key] += b` has already done its work.
            Operand::Array(array) if array.is_same_view(target) && target.is_writeable() => Ok(()),
            Operand::Array(array) => {
                let source = self.fitted(array, target.shape())?;
                let source = if source.overlaps(target) {
                    self.session.copy(&source, source.element())?
                } else {
                    source
                };
                self.write("copy", &source, target)
            }
        }
    }

    /// The second operand where the first, a truth value, holds, and else the third. Those two have the target's type.
    pub(crate) fn select(
        &self,
        [condition, yes, no]: [&Operand; 3],
        target: &mut Array,
    ) -> Result<()> {
        let element = target.element();
        if !element.is_complex() {
            return self.exact(
                "where",
                Exact::Select,
                &[condition.clone(), yes.clone(), no.clone()],
                element,
                target,
            );
        }
        for is_imaginary in [false, true] {
            let part = |operand: &Operand| match operand {
                Operand::Array(array) => array.component(is_imaginary).map(Operand::Array),
                Operand::Number(number) => Ok(if is_imaginary {
                    number.value().im
                } else {
                    number.exactly("an argument")?.re
                }
                .into()),
            };
            self.select(
                [condition, &part(yes)?, &part(no)?],
                &mut target.component(is_imaginary)?,
            )?;
        }
        Ok(())
    }
}

impl<'a> Session<'a> {
    /// A contiguous copy beside the array, in a type that has as many parts.
    pub(crate) fn copy(&'a self, array: &Array, element: ElementType) -> Result<Array> {
        let copy = self.holder(array)?.duplicate(array, element)?;
        Ok(if array.home().is_none() { copy.at_home(None) } else { copy })
    }

    /// A contiguous copy beside the array, rounded to a type. Integers wrap round, and reals lose their fraction.
    pub fn astype(&'a self, array: &Array, element: ElementType) -> Result<Array> {
        check_parts("astype", array.element(), element)?;
        if array.element().class() == Class::Real {
            self.holder(array)?.check_range("astype", array, element)?;
        }
        self.copy(array, element)
    }

    /// The elements under a shape of their size: a view if their strides allow one, and else a copy beside them.
    pub(crate) fn reshape_to(&'a self, array: &Array, shape: &[usize]) -> Result<Array> {
        match array.reshaped(shape)? {
            Some(view) => Ok(view),
            None => self.reshape_to(&self.copy(array, array.element())?, shape),
        }
    }

    /// The same for a shape in which −1 stands for the rest. `copy` demands a copy, or forbids one.
    pub fn reshape(&'a self, array: &Array, shape: &[isize], copy: Option<bool>) -> Result<Array> {
        let shape = crate::shape::complete(shape, array.size())?;
        match (copy, array.reshaped(&shape)?) {
            (Some(false), None) => refuse!(
                Value,
                "reshape: the shape {} needs a copy of these strides.",
                Tuple(&shape)
            ),
            (None | Some(false), Some(view)) => Ok(view),
            _ => self.reshape_to(&self.copy(array, array.element())?, &shape),
        }
    }

    /// The array with these axes as one, and last.
    pub(crate) fn vectors(&'a self, array: &Array, axes: &[usize]) -> Result<Array> {
        let moved = array.with_last(axes)?;
        let (kept, gone) = moved.shape().split_at(array.ndim() - axes.len());
        self.reshape_to(&moved, &crate::shape::joined([kept, &[gone.iter().product()]]))
    }

    /// The array in the type that kernels compute on it, which is itself unless it holds integers or truth values.
    pub fn floating(&'a self, name: &str, array: &Array) -> Result<Array> {
        self.widened(name, array, computed(array.element()))
    }

    /// Two arrays in the one type that a kernel computes on them together.
    pub fn alike(&'a self, names: [&str; 2], arrays: [&Array; 2]) -> Result<[Array; 2]> {
        let types = arrays.map(|array| computed(array.element()));
        let common = floating(
            types.iter().any(|own| own.is_complex()),
            types.iter().any(|own| own.is_double()),
        );
        Ok([self.widened(names[0], arrays[0], common)?, self.widened(names[1], arrays[1], common)?])
    }

    /// An array in a type that holds all its values, which is itself if it has that type.
    pub(crate) fn widened(&'a self, name: &str, array: &Array, dtype: DType) -> Result<Array> {
        if array.element() == dtype.into() {
            return Ok(array.clone());
        }
        self.holder(array)?.check_digits(name, array)?;
        self.copy(array, dtype.into())
    }

    /// A contiguous copy that is the caller's own. This waits for the device.
    pub fn to_host(&'a self, array: &Array) -> Result<Array> {
        let mut own = Array::on_host(array.element(), array.shape(), false, None)?;
        self.holder(array)?.write("copy", array, &mut own).map(|()| own)
    }

    /// The same into the caller's array.
    pub fn to_host_into(&'a self, array: &Array, out: &mut Array) -> Result<()> {
        out.check_destination("numpy", array.element(), array.shape())?;
        self.holder(array)?.store(&array.into(), out)
    }

    /// Copies between two arrays of one type and shape, each of which is the caller's own or resident.
    pub fn copy_into(&'a self, array: &Array, out: &mut Array) -> Result<()> {
        out.check_destination("copy", array.element(), array.shape())?;
        self.site("copy", [array, out], || Ok(None))?.store(&array.into(), out)
    }

    /// The array on the call's backend, or else on its own, in any type.
    ///
    /// Without `copy`, a resident array is copied only if something changes, and the caller's own always is.
    pub fn asarray(
        &'a self,
        array: &Array,
        element: Option<ElementType>,
        copy: Option<bool>,
    ) -> Result<Array> {
        let element = element.unwrap_or(array.element());
        check_parts("astype", array.element(), element)?;
        let site = match self.named() {
            Some(name) => self.open(&name)?,
            None => self.site("asarray", [array], || Ok(None))?,
        };
        let can_share = element == array.element()
            && array.home().map_or(site.place.is_host(), |home| home.reaches(&site.place));
        let is_there = array.home() == Some(&site.place);
        match copy {
            Some(false) if !can_share => {
                refuse!(Value, "asarray: another type or another device needs a copy.")
            }
            Some(false) => return site.local(array),
            None if can_share && is_there => return Ok(array.clone()),
            _ => {}
        }
        site.check_range("asarray", array, element)?;
        if element.class() >= Class::Real && array.home().is_none() {
            site.check_digits("x", array)?;
        }
        let source = if array.buffer().is_some() && !is_there {
            self.to_host(array)?
        } else {
            array.clone()
        };
        if source.buffer().is_none()
            && !site.place.is_host()
            && source.element().dtype().and(element.dtype()).is_none()
        {
            return site.local(&site.cast(&source, element)?);
        }
        site.duplicate(&source, element)
    }
}
