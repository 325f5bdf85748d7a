//! Shapes and strides: where each element of a view lies in its memory.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::{Error, Result};

/// Views of up to this many axes allocate nothing.
const INLINE_AXES: usize = 5;

type Axes<T> = SmallVec<[T; INLINE_AXES]>;

/// One number for each axis. A call on short vectors spends much of its time here, and `collect` is slower.
#[inline(always)]
fn for_each_axis<T: Copy + Default>(count: usize, of: impl Fn(usize) -> T) -> Axes<T> {
    if count > INLINE_AXES {
        return (0..count).map(of).collect();
    }
    let mut numbers = [T::default(); INLINE_AXES];
    for (axis, number) in numbers.iter_mut().enumerate() {
        if axis < count {
            *number = of(axis);
        }
    }
    SmallVec::from_buf_and_len(numbers, count)
}

#[inline(always)]
fn copy_of<T: Copy + Default>(numbers: &[T]) -> Axes<T> {
    for_each_axis(numbers.len(), |axis| numbers[axis])
}

#[cold]
fn too_many_elements(shape: &[usize]) -> Error {
    Error::invalid(format!("the shape {shape:?} has more elements than can be addressed."))
}

/// Element `(i₀, i₁, …)` lies at `offset + Σ iₐ·strides[a]`, counted in elements.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    shape: Axes<usize>,
    strides: Axes<isize>,
    offset: usize,
}

impl Clone for Layout {
    fn clone(&self) -> Self {
        Self { shape: copy_of(&self.shape), strides: copy_of(&self.strides), offset: self.offset }
    }
}

/// Evenly spaced elements along a layout's last axis.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The position of the first.
    pub start: usize,
    /// How many there are.
    pub len: usize,
    /// The distance between neighbours.
    pub stride: isize,
}

impl Run {
    /// The position of each element.
    pub fn positions(self) -> impl Iterator<Item = usize> {
        (0..self.len).map(move |i| self.start.wrapping_add_signed(i as isize * self.stride))
    }
}

impl Layout {
    /// Row-major order from position 0.
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        let mut strides = for_each_axis(shape.len(), |_| 0);
        let mut stride = 1isize;
        for (slot, &extent) in strides.iter_mut().zip(shape).rev() {
            *slot = stride;
            let extent = isize::try_from(extent.max(1)).ok();
            stride = extent
                .and_then(|extent| stride.checked_mul(extent))
                .ok_or_else(|| too_many_elements(shape))?;
        }
        Ok(Self { shape: copy_of(shape), strides, offset: 0 })
    }

    /// Any strides, checked to stay inside a memory of `capacity` elements.
    pub fn strided(
        shape: &[usize],
        strides: &[isize],
        offset: usize,
        capacity: usize,
    ) -> Result<Self> {
        let empty = Self::contiguous(shape)?;
        if strides.len() != shape.len() {
            return Err(Error::invalid(format!(
                "the shape {shape:?} needs {} strides, not {}.",
                shape.len(),
                strides.len()
            )));
        }
        if empty.is_empty() {
            return Ok(empty);
        }
        let layout = Self { strides: copy_of(strides), offset, ..empty };
        let (first, last) = layout.reach();
        if first < 0 || last >= capacity as i128 {
            return Err(Error::invalid(format!(
                "the shape {shape:?} with strides {strides:?} reaches positions {first} to {last}, outside the {capacity} elements given."
            )));
        }
        Ok(layout)
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step along each axis, in elements.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The position of element `(0, 0, …)`.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether an axis has extent zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The axes that have more than one element, as `(extent, stride)`.
    fn long_axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|axis| axis.0 > 1)
    }

    fn reach(&self) -> (i128, i128) {
        let start = self.offset as i128;
        self.long_axes().fold((start, start), |(first, last), (extent, stride)| {
            let step = (extent as i128 - 1) * stride as i128;
            (first + step.min(0), last + step.max(0))
        })
    }

    /// The smallest range of positions that holds every element.
    pub fn span(&self) -> Range<usize> {
        if self.is_empty() {
            return 0..0;
        }
        let (first, last) = self.reach();
        first as usize..last as usize + 1
    }

    /// Whether the elements are adjacent, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        self.is_empty()
            || self.long_axes().rev().all(|(extent, stride)| {
                let matches = stride == expected;
                expected *= extent as isize;
                matches
            })
    }

    /// Whether each axis steps over all the axes of smaller stride, so that no position repeats.
    pub fn is_one_to_one(&self) -> bool {
        let mut axes: Axes<_> =
            self.long_axes().map(|(extent, stride)| (stride.unsigned_abs(), extent)).collect();
        axes.sort_unstable();
        let mut covered = 0;
        self.is_empty()
            || axes.iter().all(|&(stride, extent)| {
                let clears = stride > covered;
                covered += stride * (extent - 1);
                clears
            })
    }

    /// Every `step`-th index of `range` along `axis`; from its end when `step` is negative.
    pub fn slice(&self, axis: usize, range: Range<usize>, step: isize) -> Result<Self> {
        let fits = self
            .shape
            .get(axis)
            .is_some_and(|&extent| range.start <= range.end && range.end <= extent);
        if !fits || step == 0 {
            return Err(Error::invalid(format!(
                "slice: the shape {:?} has no range {range:?} with step {step} along axis {axis}.",
                self.shape()
            )));
        }
        let mut layout = self.clone();
        layout.shape[axis] = range.len().div_ceil(step.unsigned_abs());
        if layout.is_empty() {
            return Self::contiguous(&layout.shape);
        }
        let first = if step > 0 { range.start } else { range.end - 1 };
        layout.offset = self.offset.wrapping_add_signed(first as isize * self.strides[axis]);
        if layout.shape[axis] > 1 {
            layout.strides[axis] *= step;
        }
        Ok(layout)
    }

    /// The same elements with two axes exchanged.
    pub fn swap_axes(&self, a: usize, b: usize) -> Result<Self> {
        if a.max(b) >= self.shape.len() {
            return Err(Error::invalid(format!(
                "swap_axes: the shape {:?} has no axis {}.",
                self.shape(),
                a.max(b)
            )));
        }
        let mut layout = self.clone();
        layout.shape.swap(a, b);
        layout.strides.swap(a, b);
        Ok(layout)
    }

    /// The same contiguous elements under another shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let layout = Self::contiguous(shape)?;
        if layout.len() != self.len() {
            return Err(Error::invalid(format!(
                "reshape: the shapes {:?} and {shape:?} differ in size.",
                self.shape()
            )));
        }
        if !self.is_contiguous() {
            return Err(Error::invalid("reshape: the view is not contiguous. Copy it first."));
        }
        Ok(Self { offset: self.offset, ..layout })
    }

    /// Repeats the elements to fill `shape`, by NumPy's rule.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let mismatch = || {
            Error::invalid(format!("the shape {:?} does not broadcast to {shape:?}.", self.shape()))
        };
        let added = shape.len().checked_sub(self.shape.len()).ok_or_else(mismatch)?;
        let mut layout = Self {
            strides: for_each_axis(shape.len(), |_| 0),
            offset: self.offset,
            ..Self::contiguous(shape)?
        };
        for (axis, &extent) in self.shape.iter().enumerate() {
            if extent == shape[added + axis] {
                layout.strides[added + axis] = self.strides[axis];
            } else if extent != 1 {
                return Err(mismatch());
            }
        }
        Ok(layout)
    }

    /// The layout of the parts of its elements, which are on a new last axis.
    pub(crate) fn split_parts(&self, parts: usize) -> Self {
        let shape = self.shape();
        let strides = self.strides();
        let stride =
            |axis: usize| strides.get(axis).map_or(1, |own| own.wrapping_mul(parts as isize));
        Self {
            shape: for_each_axis(shape.len() + 1, |axis| shape.get(axis).copied().unwrap_or(parts)),
            strides: for_each_axis(shape.len() + 1, stride),
            offset: parts * self.offset,
        }
    }

    /// Two layouts of one shape, on as few axes as pair the same elements, and at least one.
    pub fn merge_axes(a: &Self, b: &Self) -> [Self; 2] {
        let mut merged = [a, b].map(|layout| Self {
            shape: smallvec![1],
            strides: smallvec![1],
            offset: layout.offset,
        });
        for ((extent, in_a), (_, in_b)) in a.long_axes().zip(b.long_axes()) {
            let last = merged[0].shape.len() - 1;
            let continues = |layout: &Self, stride: isize| {
                stride.checked_mul(extent as isize) == Some(layout.strides[last])
            };
            let joins = merged[0].shape[last] == 1
                || (continues(&merged[0], in_a) && continues(&merged[1], in_b));
            for (layout, stride) in merged.iter_mut().zip([in_a, in_b]) {
                if joins {
                    layout.shape[last] *= extent;
                    layout.strides[last] = stride;
                } else {
                    layout.shape.push(extent);
                    layout.strides.push(stride);
                }
            }
        }
        if a.is_empty() {
            merged.iter_mut().for_each(|layout| layout.shape[0] = 0);
        }
        merged
    }

    /// The position of the element that is `index`-th in row-major order.
    pub fn position(&self, mut index: usize) -> usize {
        self.long_axes().rev().fold(self.offset, |position, (extent, stride)| {
            let along = index % extent;
            index /= extent;
            position.wrapping_add_signed(along as isize * stride)
        })
    }

    /// The given range of elements, in row-major order, as runs along the last axis.
    pub fn runs(&self, elements: Range<usize>) -> impl Iterator<Item = Run> {
        let extent = self.shape.last().copied().unwrap_or(1);
        let stride = self.strides.last().copied().unwrap_or(1);
        let mut next = elements.start;
        std::iter::from_fn(move || {
            (next < elements.end).then(|| {
                let len = (extent - next % extent).min(elements.end - next);
                let run = Run { start: self.position(next), len, stride };
                next += len;
                run
            })
        })
    }
}
