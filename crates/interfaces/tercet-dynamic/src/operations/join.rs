//! Arrays made from copies of others.

use tercet_core::ElementType;

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand};
use crate::promotion::result_type;
use crate::session::Site;
use crate::shape::{self, Shape, Tuple, listed};

impl Site<'_> {
    /// The elements in row-major order, on one axis.
    pub(crate) fn flat(&self, array: &Array) -> Result<Array> {
        self.session.reshape_to(array, &[array.size()])
    }

    /// The array and an axis of it, or else the flattened array and its only axis.
    pub(crate) fn on_axis(&self, array: &Array, axis: Option<isize>) -> Result<(Array, usize)> {
        match axis {
            Some(axis) => Ok((array.clone(), shape::axis(axis, array.ndim())?)),
            None => Ok((self.flat(array)?, 0)),
        }
    }

    /// Arrays joined along an axis, or flattened without one.
    pub fn concat(&self, arrays: &[Array], axis: Option<isize>) -> Result<Array> {
        let Some(first) = arrays.first() else {
            refuse!(Value, "concat: there are no arrays to join.")
        };
        let Some(axis) = axis else {
            return self.concat(
                &arrays.iter().map(|array| self.flat(array)).collect::<Result<Vec<_>>>()?,
                Some(0),
            );
        };
        let axis = shape::axis(axis, first.ndim())?;
        let mut shape = Shape::from(first.shape());
        let fits = |array: &Array| {
            array.ndim() == first.ndim()
                && (0..first.ndim()).all(|own| own == axis || array.shape()[own] == shape[own])
        };
        if !arrays.iter().all(fits) {
            refuse!(
                Value,
                "concat: the shapes {} differ on another axis than {axis}.",
                listed(arrays.iter().map(Array::shape))
            );
        }
        shape[axis] = arrays.iter().fold(0, |sum, array| array.shape()[axis].saturating_add(sum));
        let joined =
            self.empty(result_type("concat", arrays.iter().map(Array::element), [])?, &shape)?;
        let mut start = 0;
        for array in arrays {
            if joined.element().dtype().is_some() && array.home().is_none() {
                self.check_digits("an operand", array)?;
            }
            let end = start + array.shape()[axis];
            self.write("copy", array, &mut joined.part(axis, start..end)?)?;
            start = end;
        }
        Ok(joined)
    }

    /// Arrays of one shape, joined along a new axis.
    pub fn stack(&self, arrays: &[Array], axis: isize) -> Result<Array> {
        if arrays.is_empty() || arrays.iter().any(|array| array.shape() != arrays[0].shape()) {
            refuse!(
                Value,
                "stack: it takes arrays of one shape, not {}.",
                listed(arrays.iter().map(Array::shape))
            );
        }
        let axis = shape::axis(axis, arrays[0].ndim() + 1)?;
        self.concat(
            &arrays.iter().map(|array| array.with_axis(axis)).collect::<Result<Vec<_>>>()?,
            Some(axis as isize),
        )
    }

    /// The elements moved along each axis by its shift, where those that leave one end enter at the other.
    /// Without axes the flattened array is moved.
    pub fn roll(&self, array: &Array, shifts: &[isize], axes: Option<&[isize]>) -> Result<Array> {
        let Some(axes) = axes else {
            return self
                .session
                .reshape_to(&self.roll(&self.flat(array)?, shifts, Some(&[0]))?, array.shape());
        };
        let Some(count) = shape::broadcast([&[shifts.len()][..], &[axes.len()]]) else {
            refuse!(
                Value,
                "roll: the shifts {} do not match the axes {}.",
                Tuple(shifts),
                Tuple(axes)
            );
        };
        let mut rolled = None;
        for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count[0]) {
            let source = rolled.as_ref().unwrap_or(array);
            let along = shape::axis(axis, array.ndim())?;
            let len = array.shape()[along];
            let cut = len - shift.rem_euclid(len.max(1) as isize) as usize;
            rolled = Some(self.concat(
                &[source.part(along, cut..len)?, source.part(along, 0..cut)?],
                Some(axis),
            )?);
        }
        rolled.map_or_else(|| self.duplicate(array, array.element()), Ok)
    }

    /// A copy in which each axis of `array` stands beside a new one of the given extent, with each pair as one axis.
    fn spread(&self, array: &Array, counts: &[usize], is_inner: bool) -> Result<Array> {
        let mut shape = Shape::new();
        let mut axes = Vec::new();
        for (axis, &count) in counts.iter().enumerate() {
            shape.push(array.shape()[axis].saturating_mul(count));
            axes.extend(if is_inner {
                [array.along(axis), (count, 0)]
            } else {
                [(count, 0), array.along(axis)]
            });
        }
        let repeated = array
            .with_axes(axes.into_iter().filter(|axis| axis.0 != 1), array.layout().offset())?;
        self.packed(&self.duplicate(&repeated, array.element())?, &shape)
    }

    /// The whole array repeated along each of the last axes.
    pub fn tile(&self, array: &Array, counts: &[usize]) -> Result<Array> {
        let array =
            (array.ndim()..counts.len()).try_fold(array.clone(), |array, _| array.with_axis(0))?;
        let counts: Shape = std::iter::repeat_n(1, array.ndim() - counts.len())
            .chain(counts.iter().copied())
            .collect();
        self.spread(&self.local(&array)?, &counts, false)
    }

    /// Each element repeated along an axis, or in the flattened array: equally often, or as often as its own count says.
    pub fn repeat(&self, array: &Array, counts: &Operand, axis: Option<isize>) -> Result<Array> {
        let (array, axis) = self.on_axis(array, axis)?;
        let len = array.shape()[axis];
        let range = match counts {
            Operand::Number(Number::Integer(count)) => Some([*count; 2]),
            Operand::Array(counts) if counts.element().is_integer() || counts.size() == 0 => {
                self.range("repeat", counts)?
            }
            _ => refuse!(Type, "repeat: the counts must be integers, not {}.", counts.element()),
        };
        let [least, greatest] = range.unwrap_or_default();
        if least < 0 || greatest.saturating_mul(len as i128) > isize::MAX as i128 {
            refuse!(
                Value,
                "repeat: no array repeats an element {} times.",
                if least < 0 { least } else { greatest }
            );
        } else if !matches!(*counts.shape(), [] | [1]) && counts.shape() != [len] {
            refuse!(
                Value,
                "repeat: counts of shape {} do not fit an axis of size {len}.",
                Tuple(counts.shape())
            );
        }
        let Some(counts) = counts.array().filter(|_| least < greatest) else {
            let counts: Shape =
                (0..array.ndim()).map(|own| if own == axis { least as usize } else { 1 }).collect();
            return self.spread(&self.local(&array)?, &counts, true);
        };
        let ends = self.accumulate(false, &self.cast(counts, ElementType::I64)?, None, false)?;
        let total = self.item(&ends.part(0, len - 1..len)?)?.value().re as usize;
        let sources =
            self.searchsorted(&ends, &self.count_up(ElementType::I64, total)?.into(), true, None)?;
        self.pick(&array, axis..axis + 1, &sources)
    }
}
