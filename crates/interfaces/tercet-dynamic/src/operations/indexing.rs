//! Reading and writing through masks and arrays of indices.

use std::ops::Range;

use tercet::arrays;
use tercet_core::ElementType;
use tercet_core::contracts::Fold;

use crate::array::{Array, Index};
use crate::error::{Result, refuse};
use crate::number::Operand;
use crate::session::{Session, Site};
use crate::shape::{self, Shape, Tuple, around, joined, listed};
use crate::with_scalar;

/// An index with arrays, as one list of places along neighbouring axes of a view.
struct Picks {
    view: Array,
    axes: Range<usize>,
    /// They count the elements of those axes in row-major order.
    places: Array,
    are_distinct: bool,
}

/// The shape of an array after some neighbouring axes have given way to those of `places`.
fn picked_shape(array: &Array, axes: &Range<usize>, places: &Array) -> Shape {
    joined([&array.shape()[..axes.start], places.shape(), &array.shape()[axes.end..]])
}

/// A contiguous array as `(outer, len, inner)`, in real numbers if it is complex.
fn slabs(array: &Array, [outer, len, inner]: [usize; 3]) -> Result<Array> {
    let parts = array.parts()?;
    Ok(parts
        .reshaped(&[outer, len, inner * parts.shape()[array.ndim()]])?
        .expect("it is contiguous"))
}

impl Site<'_> {
    /// The places at which the flattened array is not zero. This waits for the device, to count them.
    pub fn flat_nonzero(&self, array: &Array) -> Result<Array> {
        let mask = self.packed(&self.truth(array)?, &[array.size()])?;
        let count = self.item(&self.fold("nonzero", Fold::Sum, &mask, 0..1)?)?.value().re as usize;
        let mut places = self.empty(ElementType::I64, &[count])?;
        if count > 0 {
            let call = self.begin("nonzero", ElementType::Bool)?;
            call.backend().nonzero(&call, mask.elements()?, places.elements_mut()?)?;
        }
        Ok(places)
    }

    /// The same places, as a row of indices for each axis.
    pub fn nonzero(&self, array: &Array) -> Result<Array> {
        if array.ndim() == 0 {
            refuse!(Value, "nonzero: an array with no axes has no indices. Reshape it to (1,).");
        }
        let mut rest = self.flat_nonzero(array)?;
        let mut rows = Vec::new();
        for &extent in array.shape()[1..].iter().rev() {
            rows.push(self.binary("remainder", &rest, extent.max(1))?);
            rest = self.binary("floor_divide", &rest, extent.max(1))?;
        }
        rows.push(rest);
        rows.reverse();
        self.stack(&rows, 0)
    }

    /// The slices at places that are known to be in range, along neighbouring axes.
    pub(crate) fn pick(&self, array: &Array, axes: Range<usize>, places: &Array) -> Result<Array> {
        let shape = picked_shape(array, &axes, places);
        let sizes @ [outer, _, inner] = around(array.shape(), axes);
        if shape.contains(&0) {
            return self.empty(array.element(), &shape);
        }
        let source = self.packed(array, &sizes)?;
        // With its indices on the host, the typed call can cut an array of any size into pieces for a device.
        // On the CPU it is the quicker at picking single elements from each of many rows.
        let is_typed =
            places.buffer().is_none() && (!self.place.is_host() || (outer > 1 && inner == 1));
        if let Some(dtype) = array.element().dtype().filter(|_| is_typed) {
            let places = self.session.holder(places)?.contiguous(places)?;
            let places = bytemuck::cast_slice(places.elements()?.bytes()?);
            let picked = with_scalar!(dtype, T => self.adopt(arrays::take(&self.context, source.view::<T>()?, places, 1)?)?);
            return self.packed(&picked, &shape);
        }
        let result = self.empty(array.element(), &shape)?;
        let call = self.begin("take", array.element())?;
        let list = self.packed(places, &[places.size()])?;
        let source = slabs(&source, sizes)?;
        let mut target = slabs(&result, [outer, list.size(), inner])?;
        call.backend().pick(&call, source.elements()?, list.elements()?, target.elements_mut()?)?;
        Ok(result)
    }

    /// Writes a value of the view's type at its picks.
    fn put(&self, picks: &Picks, value: &Operand) -> Result<()> {
        let Picks { view, axes, places, are_distinct } = picks;
        let shape = picked_shape(view, axes, places);
        let mut values = self.empty(view.element(), &shape)?;
        self.store(value, &mut values)?;
        if values.size() == 0 {
            return Ok(());
        }
        let sizes @ [outer, _, inner] = around(view.shape(), axes.clone());
        let call = self.begin("put", view.element())?;
        let packed = self.contiguous(view)?;
        let list = self.packed(places, &[places.size()])?;
        let list =
            if list.overlaps(&packed) { self.duplicate(&list, list.element())? } else { list };
        let source = slabs(&values, [outer, list.size(), inner])?;
        let mut target = slabs(&packed, sizes)?;
        call.backend().put(
            &call,
            source.elements()?,
            list.elements()?,
            *are_distinct,
            target.elements_mut()?,
        )?;
        self.store(&packed.into(), &mut view.clone())
    }

    /// A vector with `values` at the `places`, which are a permutation.
    pub(crate) fn scatter(&self, values: &Array, places: &Array) -> Result<Array> {
        let view = self.empty(values.element(), values.shape())?;
        let picks = Picks { view, axes: 0..1, places: places.clone(), are_distinct: true };
        self.put(&picks, &values.into()).map(|()| picks.view)
    }

    /// Indices as places from the start of an axis. This waits for the device, if they are on one.
    pub(crate) fn places(
        &self,
        kernel: &str,
        indices: &Array,
        axis: usize,
        extent: usize,
    ) -> Result<Array> {
        if indices.size() == 0 {
            return self.empty(ElementType::I64, indices.shape());
        } else if !indices.element().is_integer() {
            refuse!(Type, "{kernel}: the indices must be integers, not {}.", indices.element());
        }
        let ends = self.range("take", indices)?.unwrap_or_default();
        ends.into_iter().try_for_each(|end| Index::place(end, axis, extent).map(drop))?;
        let indices = self.cast(indices, ElementType::I64)?;
        if ends[0] >= 0 {
            return Ok(indices);
        }
        self.either(
            &self.binary("less", &indices, 0)?,
            self.binary("add", &indices, extent)?,
            indices,
        )
    }

    fn picks(&self, array: &Array, index: &[Index]) -> Result<Picks> {
        let selection = array.select(index)?;
        let view = &selection.view;
        // Indices that are all on the host are worked out there, and sent once.
        let on_host = selection
            .pickers
            .iter()
            .all(|(picker, _)| picker.buffer().is_none())
            .then(|| self.session.holder(selection.pickers[0].0));
        let on_host = on_host.transpose()?;
        let site = on_host.as_ref().unwrap_or(self);
        let mut lists = Vec::new();
        for ((picker, axes), &axis) in selection.pickers.iter().zip(&selection.picked_axes) {
            let extents = &view.shape()[axes.clone()];
            lists.push(match picker.element() {
                ElementType::Bool if picker.shape() != extents => {
                    refuse!(
                        Index,
                        "a mask of shape {} does not fit axes of shape {}.",
                        Tuple(picker.shape()),
                        Tuple(extents)
                    );
                }
                ElementType::Bool => site.flat_nonzero(picker)?,
                _ => site.places("indexing", picker, axis, extents[0])?,
            });
        }
        if shape::broadcast(lists.iter().map(Array::shape)).is_none() {
            refuse!(
                Index,
                "the index arrays {} do not broadcast together.",
                listed(lists.iter().map(Array::shape))
            );
        }
        let mut places = lists[0].clone();
        for (list, (_, axes)) in lists.iter().zip(&selection.pickers).skip(1) {
            places = site.binary(
                "add",
                site.binary("multiply", places, around(view.shape(), axes.clone())[1])?,
                list,
            )?;
        }
        let picked: Shape = selection.pickers.iter().flat_map(|(_, axes)| axes.clone()).collect();
        let start = if selection.are_adjacent { selection.pickers[0].1.start } else { 0 };
        let others = || (0..view.ndim()).filter(|axis| !picked.contains(axis));
        let view = view.arranged(
            others().take(start).chain(picked.iter().copied()).chain(others().skip(start)),
        )?;
        let are_distinct =
            matches!(selection.pickers[..], [(mask, _)] if mask.element() == ElementType::Bool);
        Ok(Picks { view, axes: start..start + picked.len(), places, are_distinct })
    }

    /// The slices at `indices` along an axis, or the elements of the flattened array.
    pub fn take(&self, array: &Array, indices: &Array, axis: Option<isize>) -> Result<Array> {
        let (array, axis) = self.on_axis(array, axis)?;
        let places =
            self.session.holder(indices)?.places("take", indices, axis, array.shape()[axis])?;
        self.pick(&array, axis..axis + 1, &places)
    }

    /// For each line along an axis, the elements at that line's own indices.
    pub fn take_along_axis(&self, array: &Array, indices: &Array, axis: isize) -> Result<Array> {
        let axis = shape::axis(axis, array.ndim())?;
        if indices.ndim() != array.ndim() {
            refuse!(
                Value,
                "take_along_axis: indices of shape {} need as many axes as the shape {}.",
                Tuple(indices.shape()),
                Tuple(array.shape())
            );
        } else if !indices.element().is_integer() {
            refuse!(
                Type,
                "take_along_axis: the indices must be integers, not {}.",
                indices.element()
            );
        }
        let along = |own: usize| {
            let shape: Shape = (0..array.ndim())
                .map(|other| if other == own { array.shape()[own] } else { 1 })
                .collect();
            Ok(Index::Array(if own == axis {
                indices.clone()
            } else {
                self.packed(&self.count_up(ElementType::I64, shape[own])?, &shape)?
            }))
        };
        let picks =
            self.picks(array, &(0..array.ndim()).map(along).collect::<Result<Vec<_>>>()?)?;
        self.pick(&picks.view, picks.axes, &picks.places)
    }
}

fn arrays_in(index: &[Index]) -> impl Iterator<Item = &Array> + Clone {
    index.iter().filter_map(|item| if let Index::Array(array) = item { Some(array) } else { None })
}

impl<'a> Session<'a> {
    /// `array[index]`, as in NumPy: a view, unless the index holds an array.
    ///
    /// Integers alone that pick one element give a read-only copy of it, so that two elements can be swapped.
    pub fn get(&'a self, array: &Array, index: &[Index]) -> Result<Array> {
        match array.sliced(index)? {
            Some(one) if Index::picks_one(index, &one) => {
                return self.copy(&one, one.element()).map(Array::read_only);
            }
            Some(view) => return Ok(view),
            None => {}
        }
        let [picked] =
            self.operate("indexing", [array].into_iter().chain(arrays_in(index)), |site| {
                let picks = site.picks(array, index)?;
                Ok([site.pick(&picks.view, picks.axes, &picks.places)?])
            })?;
        Ok(picked)
    }

    /// `array[index] = value`, for a resident array. A `literal` value is one that is written in the program, and may be rounded.
    pub fn set(
        &'a self,
        array: &Array,
        index: &[Index],
        value: &Operand,
        is_literal: bool,
    ) -> Result<()> {
        let site = self.site(
            "assignment",
            [array].into_iter().chain(arrays_in(index)).chain(value.array()),
            || Ok(None),
        )?;
        let view = array.sliced(index)?;
        if !array.is_writeable() {
            refuse!(Value, "the destination is read-only.");
        }
        let value = site.assignable(value, array.element(), is_literal)?;
        match (view, index) {
            (Some(mut view), _) => site.store(&value, &mut view),
            // One value under a mask needs no count, and so no wait.
            (_, [Index::Array(mask)])
                if (mask.element(), mask.shape()) == (ElementType::Bool, array.shape())
                    && value.shape().is_empty() =>
            {
                site.write("copy", &site.either(mask, value, array)?, &mut array.clone())
            }
            _ => site.put(&site.picks(array, index)?, &value),
        }
    }
}
