//! Integers, slices and new axes in an index, which select a view.

use std::ops::Range;

use smallvec::SmallVec;
use tercet_core::ElementType;

use super::Array;
use crate::error::{Result, refuse};
use crate::shape::Shape;

/// One item of an index.
#[derive(Clone, Debug)]
pub enum Index {
    /// One place on an axis, which then goes. A negative one counts from the end.
    Integer(i128),
    /// As Python's slice. Ends that lie outside the axis are moved to its ends.
    Slice {
        /// The first place.
        start: Option<isize>,
        /// The place before which it ends.
        stop: Option<isize>,
        /// The distance between places. It is not 0.
        step: isize,
    },
    /// A new axis of extent 1.
    NewAxis,
    /// All the axes that no other item takes.
    Ellipsis,
    /// Integers, which pick along one axis, or truth values, which pick along as many as they have.
    Array(Array),
}

impl Index {
    /// All of one axis.
    const ALL: Self = Self::Slice { start: None, stop: None, step: 1 };

    /// Whether an index that has selected this view stands for a number, as one with `...` never does.
    pub fn picks_one(index: &[Self], view: &Array) -> bool {
        view.ndim() == 0 && !index.iter().any(|item| matches!(item, Self::Ellipsis))
    }

    /// How many axes it takes.
    fn axes(&self) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            Self::Array(mask) if mask.element() == ElementType::Bool => mask.ndim(),
            _ => 1,
        }
    }

    /// An integer index as a place on its axis.
    pub(crate) fn place(index: i128, axis: usize, extent: usize) -> Result<usize> {
        if !(-(extent as i128)..extent as i128).contains(&index) {
            refuse!(Index, "index {index} is out of bounds for axis {axis} with size {extent}.");
        }
        Ok(index.rem_euclid(extent as i128) as usize)
    }
}

/// A range along an axis, and the step through it, which starts from its end if it is negative.
type Stride = (Range<usize>, isize);

impl Index {
    /// What an index takes of each axis of a shape, and the shape that it selects, unless it holds an array.
    pub fn ranges(index: &[Self], shape: &[usize]) -> Result<Option<(Vec<Stride>, Shape)>> {
        let Some(selected) =
            Array::on_host(ElementType::Bool, &[], true, None)?.broadcast(shape)?.sliced(index)?
        else {
            return Ok(None);
        };
        let left = shape.len() - index.iter().map(Self::axes).sum::<usize>();
        let items = index.iter().flat_map(|item| match item {
            Self::Ellipsis => std::iter::repeat_n(Self::ALL, left),
            item => std::iter::repeat_n(item.clone(), item.axes()),
        });
        let range = |(axis, (item, &extent)): (usize, (Self, &usize))| {
            let (first, count, step) = match item {
                Self::Slice { start, stop, step } => {
                    let (first, count) = places(start, stop, step, extent);
                    (first, count as isize, if count > 1 { step } else { 1 })
                }
                Self::Integer(index) => (Self::place(index, axis, extent)? as isize, 1, 1),
                _ => unreachable!("only these take an axis"),
            };
            let last = first + (count - 1) * step;
            Ok((
                if count == 0 {
                    0..0
                } else {
                    first.min(last) as usize..first.max(last) as usize + 1
                },
                step,
            ))
        };
        let ranges = items
            .chain(std::iter::repeat(Self::ALL))
            .zip(shape)
            .enumerate()
            .map(range)
            .collect::<Result<_>>()?;
        Ok(Some((ranges, selected.shape().into())))
    }
}

/// The first place of a slice, and how many it takes.
fn places(start: Option<isize>, stop: Option<isize>, step: isize, extent: usize) -> (isize, usize) {
    let extent = extent as isize;
    let (low, high) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let within = |end: isize| (if end < 0 { end + extent } else { end }).clamp(low, high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let start = start.map_or(first, within);
    let stop = stop.map_or(last, within);
    (start, (((stop - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs()))
}

/// A view, and the arrays of an index that are still to pick from it.
pub(crate) struct Selection<'a> {
    pub view: Array,
    /// Each with the axes of the view that it picks along.
    pub pickers: Vec<(&'a Array, Range<usize>)>,
    /// The first of those axes for each, as the indexed array counts them.
    pub picked_axes: Shape,
    /// Whether no slice stands between the arrays and integers. Their axes then stay in place, and else come first.
    pub are_adjacent: bool,
}

impl Array {
    pub(crate) fn select<'a>(&self, index: &'a [Index]) -> Result<Selection<'a>> {
        let ellipses = index.iter().filter(|item| matches!(item, Index::Ellipsis)).count();
        let Some(left) =
            self.ndim().checked_sub(index.iter().map(Index::axes).sum()).filter(|_| ellipses < 2)
        else {
            refuse!(Index, "too many indices for an array with {} axes.", self.ndim());
        };
        let mut own = (0..self.ndim()).map(|axis| self.along(axis));
        let mut axes = SmallVec::<[_; 5]>::new();
        let mut pickers = Vec::new();
        let mut picked_axes = Shape::new();
        let mut offset = self.layout.offset();
        for item in index {
            match *item {
                Index::NewAxis => axes.push((1, 0)),
                Index::Ellipsis => axes.extend(own.by_ref().take(left)),
                Index::Array(ref picker) => {
                    pickers.push((picker, axes.len()..axes.len() + item.axes()));
                    picked_axes.push(self.ndim() - own.len());
                    axes.extend(own.by_ref().take(item.axes()));
                }
                Index::Integer(index) => {
                    let axis = self.ndim() - own.len();
                    let (extent, stride) = own.next().expect("the axes were counted");
                    offset = offset
                        .wrapping_add_signed(Index::place(index, axis, extent)? as isize * stride);
                }
                Index::Slice { step: 0, .. } => refuse!(Value, "slice step cannot be zero"),
                Index::Slice { start, stop, step } => {
                    let (extent, stride) = own.next().expect("the axes were counted");
                    let (first, count) = places(start, stop, step, extent);
                    offset = offset.wrapping_add_signed(first * stride);
                    axes.push((count, if count > 1 { stride * step } else { stride }));
                }
            }
        }
        axes.extend(own);
        let picks = |item: &&Index| matches!(item, Index::Array(_) | Index::Integer(_));
        let are_adjacent = !index
            .iter()
            .skip_while(|item| !picks(item))
            .skip_while(picks)
            .any(|item| picks(&item));
        Ok(Selection { view: self.with_axes(axes, offset)?, pickers, picked_axes, are_adjacent })
    }

    /// The view that an index selects, unless the index holds an array.
    pub fn sliced(&self, index: &[Index]) -> Result<Option<Self>> {
        let selection = self.select(index)?;
        Ok(selection.pickers.is_empty().then_some(selection.view))
    }
}
