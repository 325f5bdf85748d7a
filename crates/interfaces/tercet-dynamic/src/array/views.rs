//! The same elements under other axes.

use std::ops::Range;

use smallvec::SmallVec;
use tercet_core::Layout;

use super::{Array, check_axes};
use crate::error::{Result, refuse};
use crate::shape::{self, Shape, Tuple};

impl Array {
    #[inline]
    fn with_layout(&self, layout: Layout) -> Self {
        let (memory, home) = (self.memory.clone(), self.home.clone());
        Self { memory, element: self.element, layout, home, is_writeable: self.is_writeable }
    }

    /// Its memory under these extents and strides, which reach no element outside it.
    pub(crate) fn with_axes(
        &self,
        axes: impl IntoIterator<Item = (usize, isize)>,
        offset: usize,
    ) -> Result<Self> {
        let (shape, strides): (Shape, SmallVec<[isize; 5]>) = axes.into_iter().unzip();
        check_axes(&shape)?;
        Ok(self.with_layout(Layout::strided(&shape, &strides, offset, usize::MAX)?))
    }

    /// Some elements of a contiguous array, from the one at `first`, under any extents and strides that stay inside it.
    pub fn strided(&self, shape: &[usize], strides: &[isize], first: usize) -> Result<Self> {
        assert!(self.layout.is_contiguous());
        let is_distinct = Layout::strided(shape, strides, first, self.size())?.is_one_to_one();
        let axes = shape.iter().copied().zip(strides.iter().copied());
        let view = self.with_axes(axes, self.layout.offset().saturating_add(first))?;
        Ok(if is_distinct { view } else { view.read_only() })
    }

    /// The extent and the stride of an axis.
    pub(crate) fn along(&self, axis: usize) -> (usize, isize) {
        (self.shape()[axis], self.layout.strides()[axis])
    }

    /// These of its axes, in this order. Any others have an extent of 1.
    pub(crate) fn arranged(&self, axes: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.with_axes(axes.into_iter().map(|axis| self.along(axis)), self.layout.offset())
    }

    /// A range along an axis.
    pub(crate) fn part(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        self.every(axis, range, 1)
    }

    /// Every `step`-th element of such a range.
    pub(crate) fn every(&self, axis: usize, range: Range<usize>, step: usize) -> Result<Self> {
        Ok(self.with_layout(self.layout.slice(axis, range, step as isize)?))
    }

    /// With an axis of extent 1 at this place.
    pub(crate) fn with_axis(&self, place: usize) -> Result<Self> {
        if let ([len], [1], 0, 1) =
            (self.shape(), self.layout.strides(), self.layout.offset(), place)
        {
            return Ok(self.with_layout(Layout::contiguous(&[*len, 1])?));
        }
        let axes = |range: Range<usize>| range.map(|axis| self.along(axis));
        self.with_axes(
            axes(0..place).chain([(1, 0)]).chain(axes(place..self.ndim())),
            self.layout.offset(),
        )
    }

    /// With these axes last, in this order.
    pub(crate) fn with_last(&self, axes: &[usize]) -> Result<Self> {
        self.arranged(
            (0..self.ndim()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()),
        )
    }

    /// The same elements in row-major order under another shape of their size, unless that takes a copy.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Option<Self>> {
        check_axes(shape)?;
        if self.layout.is_contiguous() {
            return Ok(Some(self.with_layout(self.layout.reshape(shape)?)));
        }
        // Each run of evenly spaced elements can be cut into new axes, but no new axis can span two runs.
        let [merged, _] = Layout::merge_axes(&self.layout, &self.layout);
        let mut runs = merged.shape().iter().copied().zip(merged.strides().iter().copied()).rev();
        let mut left = 1;
        let mut stride = 0;
        let mut axes = SmallVec::<[_; 5]>::new();
        for &extent in shape.iter().rev() {
            if left == 1 && extent > 1 {
                (left, stride) = runs.next().unwrap_or((1, 0));
            }
            if !left.is_multiple_of(extent) {
                return Ok(None);
            }
            axes.push((extent, stride));
            (left, stride) = (left / extent, stride * extent as isize);
        }
        self.with_axes(axes.into_iter().rev(), self.layout.offset()).map(Some)
    }

    /// With its axes in the given order, or reversed.
    pub fn permuted(&self, order: Option<&[isize]>) -> Result<Self> {
        let Some(order) = order else { return self.arranged((0..self.ndim()).rev()) };
        if order.len() != self.ndim() {
            refuse!(Value, "permute_dims: {} is no order of {} axes.", Tuple(order), self.ndim());
        }
        self.arranged(shape::axes("permute_dims", Some(order), self.ndim())?)
    }

    /// With its last two axes exchanged.
    pub fn transposed(&self) -> Result<Self> {
        if self.ndim() < 2 {
            refuse!(Value, "mT needs two axes or more, but the shape is {}.", Tuple(self.shape()));
        }
        Ok(self.with_layout(self.layout.swap_axes(self.ndim() - 1, self.ndim() - 2)?))
    }

    /// With some axes moved to other places, and the rest in their order.
    pub fn moved(&self, sources: &[isize], destinations: &[isize]) -> Result<Self> {
        let sources = shape::axes("moveaxis", Some(sources), self.ndim())?;
        let destinations = shape::axes("moveaxis", Some(destinations), self.ndim())?;
        if sources.len() != destinations.len() {
            refuse!(
                Value,
                "moveaxis: {} axes cannot go to {} places.",
                sources.len(),
                destinations.len()
            );
        }
        let mut others = (0..self.ndim()).filter(|axis| !sources.contains(axis));
        let source = |place| {
            destinations
                .iter()
                .position(|&to| to == place)
                .map(|pair| sources[pair])
                .or_else(|| others.next())
        };
        self.arranged((0..self.ndim()).filter_map(source))
    }

    /// With new axes of extent 1 at these places of the result.
    pub fn expanded(&self, places: &[isize]) -> Result<Self> {
        let mut places = shape::axes("expand_dims", Some(places), self.ndim() + places.len())?;
        places.sort_unstable();
        places.into_iter().try_fold(self.clone(), |array, place| array.with_axis(place))
    }

    /// Without these axes of extent 1, or without all such.
    pub fn squeezed(&self, given: Option<&[isize]>) -> Result<Self> {
        let axes = shape::axes("squeeze", given, self.ndim())?;
        if let Some(axis) = axes.iter().find(|&&axis| given.is_some() && self.shape()[axis] != 1) {
            refuse!(
                Value,
                "squeeze: axis {axis} of the shape {} has not the extent 1.",
                Tuple(self.shape())
            );
        }
        self.arranged(
            (0..self.ndim()).filter(|axis| self.shape()[*axis] != 1 || !axes.contains(axis)),
        )
    }

    /// Reversed along these axes, or along all.
    pub fn flipped(&self, axes: Option<&[isize]>) -> Result<Self> {
        let mut layout = self.layout.clone();
        for axis in shape::axes("flip", axes, self.ndim())? {
            layout = layout.slice(axis, 0..self.shape()[axis], -1)?;
        }
        Ok(Self { layout, ..self.clone() })
    }

    /// Repeated to fill a shape. The result cannot be written.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        check_axes(shape)?;
        if shape::broadcast([self.shape(), shape]).as_deref() != Some(shape) {
            refuse!(
                Value,
                "the shape {} does not broadcast to {}.",
                Tuple(self.shape()),
                Tuple(shape)
            );
        }
        Ok(Self { layout: self.layout.broadcast(shape)?, is_writeable: false, ..self.clone() })
    }

    /// The elements `[i, i + offset]` of two axes, on a new last one.
    pub fn diagonal(&self, offset: isize, axes: [isize; 2]) -> Result<Self> {
        let axes = shape::axes("diagonal", Some(&axes), self.ndim())?;
        let skipping = |array: &Self, axis: usize, count: usize| {
            array.part(axis, count.min(self.shape()[axis])..self.shape()[axis])
        };
        let corner = skipping(self, axes[usize::from(offset > 0)], offset.unsigned_abs())?;
        let [(rows, down), (columns, across)] = [0, 1].map(|which| corner.along(axes[which]));
        let others =
            (0..self.ndim()).filter(|axis| !axes.contains(axis)).map(|axis| corner.along(axis));
        corner.with_axes(
            others.chain([(rows.min(columns), down.wrapping_add(across))]),
            corner.layout.offset(),
        )
    }

    /// Its real and any imaginary parts, on a new last axis.
    pub(crate) fn parts(&self) -> Result<Self> {
        let parts = 1 + usize::from(self.element.is_complex());
        let axes = (0..self.ndim())
            .map(|axis| self.along(axis))
            .map(|(extent, stride)| (extent, stride.wrapping_mul(parts as isize)));
        Ok(Self {
            element: self.element.real(),
            ..self.with_axes(axes.chain([(parts, 1)]), parts * self.layout.offset())?
        })
    }

    /// The real parts, or the imaginary parts of a complex array.
    pub fn component(&self, is_imaginary: bool) -> Result<Self> {
        let part = usize::from(is_imaginary);
        self.parts()?.part(self.ndim(), part..part + 1)?.arranged(0..self.ndim())
    }
}
