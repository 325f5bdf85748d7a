//! Sorting, searching, and distinct values.

use tercet_core::ElementType;
use tercet_core::contracts::Order;

use super::reductions::check_ordered;
use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand};
use crate::session::Site;
use crate::shape::{self, Tuple};

/// The distinct values of an array. Each NaN is distinct.
pub struct Unique {
    /// In ascending order.
    pub values: Array,
    /// Where each first stands in the flattened array.
    pub indices: Array,
    /// For each element of the array, the place of its value.
    pub inverse: Array,
    /// How often each occurs.
    pub counts: Array,
}

impl Site<'_> {
    /// The elements sorted along an axis, or their indices in that order. Equal ones keep their order, and NaN is the greatest.
    pub fn sort(
        &self,
        array: &Array,
        axis: isize,
        is_descending: bool,
        gives_indices: bool,
    ) -> Result<Array> {
        let kernel = if gives_indices { "argsort" } else { "sort" };
        check_ordered(kernel, array)?;
        let moved = array.with_last(&[shape::axis(axis, array.ndim())?])?;
        let mut sorted = self
            .empty(if gives_indices { ElementType::I64 } else { array.element() }, moved.shape())?;
        if array.size() > 0 {
            let len = moved.shape()[array.ndim() - 1];
            let call = self.begin(kernel, array.element())?;
            let rows = self.packed(&moved, &[array.size() / len, len])?;
            let target = sorted.elements_mut()?.reshape(rows.shape())?;
            call.backend().sort(
                &call,
                Order { is_descending, gives_indices },
                rows.elements()?,
                target,
            )?;
        }
        sorted.moved(&[-1], &[axis])
    }

    /// Where each value belongs in an ascending vector: before its equals, or after them. A `sorter` gives the vector's order.
    pub fn searchsorted(
        &self,
        sorted: &Array,
        values: &Operand,
        is_right: bool,
        sorter: Option<&Array>,
    ) -> Result<Array> {
        if sorted.ndim() != 1 || sorter.is_some_and(|sorter| sorter.shape() != sorted.shape()) {
            refuse!(
                Value,
                "searchsorted: it searches a vector, and takes a sorter of that length, not the shape {}.",
                Tuple(sorted.shape())
            );
        }
        check_ordered("searchsorted", sorted)?;
        let sorted = sorter
            .map_or_else(|| self.contiguous(sorted), |sorter| self.take(sorted, sorter, None))?;
        let values = values
            .array()
            .map_or(Ok(values.clone()), |array| self.local(array).map(Operand::Array))?;
        let is_nan = values
            .element()
            .dtype()
            .map(|_| self.apply("isnan", std::slice::from_ref(&values)))
            .transpose()?;
        // Whether the elements at these places go before the values.
        let go_before = |rest: &Array, places: &Array| {
            let rivals = self.pick(rest, 0..1, places)?;
            let plainly =
                self.binary(if is_right { "less_equal" } else { "less" }, &rivals, values.clone())?;
            match &is_nan {
                Some(is_nan) if is_right => self.binary("logical_or", plainly, is_nan),
                Some(is_nan) => {
                    self.either(is_nan, self.binary("equal", &rivals, &rivals)?, plainly)
                }
                None => Ok(plainly),
            }
        };
        let mut places = self.full(ElementType::I64, values.shape(), Number::Integer(0))?;
        let mut left = sorted.size();
        while left > 0 {
            // The answer lies within `left` of each place. Every value takes the same steps, so none waits for another.
            let step = left.div_ceil(2);
            let passed = go_before(&sorted.part(0, step - 1..sorted.size())?, &places)?;
            places = self.either(&passed, self.binary("add", &places, step)?, places)?;
            left -= step;
        }
        Ok(places)
    }

    /// Whether each element of a sorted vector differs from the one before it.
    fn firsts(&self, sorted: &Array) -> Result<Array> {
        let len = sorted.size();
        let first = self.full(ElementType::Bool, &[len.min(1)], Number::Bool(true))?;
        let differs = self.binary(
            "not_equal",
            sorted.part(0, len.min(1)..len)?,
            sorted.part(0, 0..len.saturating_sub(1))?,
        )?;
        self.concat(&[first, differs], Some(0))
    }

    /// The values alone of [`unique`](Self::unique), which is faster.
    pub fn unique_values(&self, array: &Array) -> Result<Array> {
        if array.element().is_complex() {
            return Ok(self.unique(array)?.values);
        }
        let sorted = self.sort(&self.flat(array)?, 0, false, false)?;
        self.pick(&sorted, 0..1, &self.flat_nonzero(&self.firsts(&sorted)?)?)
    }

    /// The distinct values. Complex ones are ordered by their real parts, and then by their imaginary parts.
    pub fn unique(&self, array: &Array) -> Result<Unique> {
        let flat = self.packed(array, &[array.size()])?;
        let pick = |vector: &Array, places: &Array| self.pick(vector, 0..1, places);
        let mut order = self.sort(&flat.component(flat.element().is_complex())?, 0, false, true)?;
        if flat.element().is_complex() {
            order =
                pick(&order, &self.sort(&pick(&flat.component(false)?, &order)?, 0, false, true)?)?;
        }
        let sorted = pick(&flat, &order)?;
        let firsts = self.firsts(&sorted)?;
        let starts = self.flat_nonzero(&firsts)?;
        let ranks = self.binary("subtract", self.accumulate(false, &firsts, None, false)?, 1)?;
        Ok(Unique {
            values: pick(&sorted, &starts)?,
            indices: pick(&order, &starts)?,
            inverse: self.packed(&self.scatter(&ranks, &order)?, array.shape())?,
            counts: self.diff(&starts, 0, 1, [None, Some(&array.size().into())])?,
        })
    }
}
