//! Operators that only move elements.

use std::ops::Range;

use tercet_arrays::arrays::{Picks, reduce_within};
use tercet_arrays::batch::too_large;
use tercet_arrays::temporary::clear;
use tercet_core::contracts::{NOTHING, Reduction};
use tercet_core::{Layout, Real, Result, Scalar, View, ViewMut, by_parts, host_zeros};

use super::unfolded;
use crate::ops::run::sizes;
use crate::ops::space::extents;
use crate::ops::{Data, Kind, Leaf, Linearity, Operator, Properties, Space, invalid};
use crate::workbench::Workbench;

/// The elements at some indices.
struct Pick<R: Real> {
    len: usize,
    forward: Picks,
    back: Back<R>,
}

enum Back<R: Real> {
    /// No index repeats.
    Placing(Picks),
    Adding(Operator<R>),
}

/// A box of elements, evenly spaced along each axis.
pub(super) struct Window {
    shape: Vec<usize>,
    slices: Vec<(Range<usize>, isize)>,
    pub inside: Vec<usize>,
}

/// One element, this many times.
struct Repeat(usize);

struct RealPart(Vec<usize>);

impl<R: Real> Leaf<R> for Pick<R> {
    fn name(&self) -> String {
        format!("Restriction({} of {})", self.forward.indices().len(), self.len)
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let ([outer, len, inner, parts], call) = (sizes(x.shape()), bench.call);
        let bytes = x.layout().len().max(y.layout().len()) * size_of::<R>();
        let picks = match &self.back {
            _ if bytes > call.backend().window_bytes() => {
                return Err(too_large(call, "a vector", bytes));
            }
            _ if !adjoint => &self.forward,
            Back::Placing(picks) => picks,
            Back::Adding(matrix) => return bench.set(matrix, x, y),
        };
        picks.apply(call, [outer, len, inner * parts], x, y)
    }

    fn isometry(&self) -> [bool; 2] {
        let is_distinct = matches!(self.back, Back::Placing(_));
        [is_distinct && self.forward.indices().len() == self.len, is_distinct]
    }

    fn gram(&self) -> Result<Option<Operator<R>>> {
        let mut counts = host_zeros::<f64>(self.len)?;
        self.forward.indices().iter().for_each(|&index| counts[index] += 1.0);
        Operator::from_entries(
            &[self.len],
            Data::from_fn(self.len, 1, |index| counts[index].into())?,
        )
        .map(Some)
    }
}

impl Window {
    pub fn new(shape: &[usize], slices: &[(Range<usize>, isize)]) -> Result<Self> {
        let cut = |layout: Layout, (axis, (range, step)): (usize, &(Range<usize>, isize))| {
            layout.slice(axis, range.clone(), *step)
        };
        let inside =
            slices.iter().enumerate().try_fold(Layout::contiguous(shape)?, cut)?.shape().to_vec();
        Ok(Self { shape: shape.to_vec(), slices: slices.to_vec(), inside })
    }

    /// Copies the box out of the whole, or into it, and leaves the rest as it is.
    pub fn copy<R: Real>(
        &self,
        bench: &Workbench<'_, R>,
        inward: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        by_parts!(x.shape()[3], R, copy_window(self, bench, inward, x, y))
    }
}

fn copy_window<T: Scalar>(
    window: &Window,
    bench: &Workbench<'_, T::Real>,
    inward: bool,
    x: View<'_, T::Real>,
    y: ViewMut<'_, T::Real>,
) -> Result<()> {
    let [from, to] = [!inward, inward]
        .map(|is_whole| unfolded(x.shape(), if is_whole { &window.shape } else { &window.inside }));
    let (mut x, mut y) = (x.reshape(from)?.joined::<T>()?, y.reshape(to)?.joined::<T>()?);
    for (axis, (range, step)) in (1..).zip(&window.slices) {
        if inward {
            y = y.slice(axis, range.clone(), *step)?
        } else {
            x = x.slice(axis, range.clone(), *step)?
        }
    }
    bench.call.transfer(x, y)
}

impl<R: Real> Leaf<R> for Window {
    fn name(&self) -> String {
        format!("Slice({} of {})", extents(&self.inside), extents(&self.shape))
    }

    fn adjoint_name(&self) -> String {
        format!("Pad({} to {})", extents(&self.inside), extents(&self.shape))
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        mut y: ViewMut<'_, R>,
    ) -> Result<()> {
        if adjoint {
            clear(bench.call, y.view_mut())?;
        }
        self.copy(bench, adjoint, x, y)
    }

    fn isometry(&self) -> [bool; 2] {
        [self.inside == self.shape, true]
    }

    fn gram(&self) -> Result<Option<Operator<R>>> {
        let cut = |layout: Layout, (axis, (range, step)): (usize, &(Range<usize>, isize))| {
            layout.slice(axis, range.clone(), *step)
        };
        let whole = Layout::contiguous(&self.shape)?;
        let (mut mask, inside) =
            (host_zeros::<R>(whole.len())?, self.slices.iter().enumerate().try_fold(whole, cut)?);
        inside
            .runs(0..inside.len())
            .flat_map(|run| run.positions())
            .for_each(|at| mask[at] = R::one());
        Operator::from_entries(
            &self.shape,
            Data::from_fn(mask.len(), 1, |index| mask[index].widen().into())?,
        )
        .map(Some)
    }

    fn equals(&self, other: &dyn std::any::Any) -> bool {
        other
            .downcast_ref::<Self>()
            .is_some_and(|other| (&other.shape, &other.slices) == (&self.shape, &self.slices))
    }
}

impl<R: Real> Leaf<R> for Repeat {
    fn name(&self) -> String {
        format!("Broadcast({})", self.0)
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let [from, to] =
            [x.shape(), y.shape()].map(|shape| [shape[0], shape[1], shape[2] * shape[3]]);
        let (x, y) = (x.reshape(from)?, y.reshape(to)?);
        if adjoint {
            reduce_within(&bench.call.quiet(), Reduction::Sum, x, y)
        } else {
            bench.call.transfer(x, y)
        }
    }

    fn gram(&self) -> Result<Option<Operator<R>>> {
        Operator::identity(&[1])?.scaled(self.0 as f64).map(Some)
    }
}

impl<R: Real> Leaf<R> for RealPart {
    fn name(&self) -> String {
        format!("RealPart({})", extents(&self.0))
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        match adjoint {
            true => crate::ops::apply::convert(bench.call, x, y),
            false => bench.call.transfer(x.slice(3, 0..1, 1)?, y),
        }
    }

    fn isometry(&self) -> [bool; 2] {
        [false, true]
    }

    fn equals(&self, other: &dyn std::any::Any) -> bool {
        other.is::<Self>()
    }
}

impl<R: Real> Operator<R> {
    /// The elements at these indices of a vector of `len`. They may repeat, and the adjoint then adds.
    pub fn restriction(len: usize, indices: &[usize]) -> Result<Self> {
        if let Some(index) = indices.iter().find(|&&index| index >= len) {
            return Err(invalid(format!("index {index} is out of bounds for {len} elements")));
        }
        let mut sources = host_zeros(len)?;
        sources.fill(NOTHING);
        let back = match indices
            .iter()
            .enumerate()
            .all(|(place, &index)| std::mem::replace(&mut sources[index], place) == NOTHING)
        {
            true => Back::Placing(Picks::new(sources)),
            false => Back::Adding(
                Self::by_rows([indices.len(), len], 1, |row, entry| {
                    entry[0] = (indices[row], 1.0)
                })?
                .adjoint()?,
            ),
        };
        let pick = Pick { len, forward: Picks::new(indices.iter().copied()), back };
        Self::leaf(pick, Space::any(&[len])?, Space::any(&[indices.len()])?)
    }

    /// The elements of arrays of this shape at which the mask, in row-major order, is true.
    pub fn mask(shape: &[usize], mask: &[bool]) -> Result<Self> {
        let indices: Vec<_> = (0..mask.len()).filter(|&index| mask[index]).collect();
        Self::restriction(mask.len(), &indices)?.with_shapes(shape, &[indices.len()])
    }

    /// A range and a step along each leading axis, as in [`View::slice`].
    pub fn slice(shape: &[usize], slices: &[(Range<usize>, isize)]) -> Result<Self> {
        let window = Window::new(shape, slices)?;
        let (domain, codomain) = (Space::any(shape)?, Space::any(&window.inside)?);
        if window.inside == shape && slices.iter().all(|slice| slice.1 > 0) {
            Self::identity(shape)
        } else {
            Self::leaf(window, domain, codomain)
        }
    }

    /// Zeros before and after each axis.
    pub fn pad(shape: &[usize], widths: &[[usize; 2]]) -> Result<Self> {
        if widths.len() != shape.len() {
            return Err(invalid(format!(
                "the shape {shape:?} needs a pair of widths for each axis, not {widths:?}"
            )));
        }
        let ranges = || {
            shape
                .iter()
                .zip(widths)
                .map(|(&extent, &[before, after])| (before..before.saturating_add(extent), after))
        };
        let padded: Vec<_> =
            ranges().map(|(range, after)| range.end.saturating_add(after)).collect();
        Self::slice(&padded, &ranges().map(|(range, _)| (range, 1)).collect::<Vec<_>>())?.adjoint()
    }

    /// Repeats an array to fill a shape, by NumPy's rule. The adjoint sums.
    pub fn broadcast(from: &[usize], to: &[usize]) -> Result<Self> {
        Layout::contiguous(from)?.broadcast(to)?;
        let padded = [&vec![1; to.len() - from.len()], from].concat();
        let axes: Vec<_> = (0..to.len()).rev().filter(|&axis| padded[axis] != to[axis]).collect();
        let repeat = |axis: usize, _| {
            Self::leaf(Repeat(to[axis]), Space::any(&[1])?, Space::any(&[to[axis]])?)
        };
        Self::along_each(&padded, &axes, repeat)?.with_shapes(from, to)
    }

    /// Moves the elements round each axis by its shift, as NumPy's `roll` does. Half of each extent,
    /// rounded down, is `fftshift`.
    pub fn roll(shape: &[usize], shifts: &[isize]) -> Result<Self> {
        if shifts.len() != shape.len() {
            return Err(invalid(format!(
                "the shape {shape:?} needs a shift for each axis, not {shifts:?}"
            )));
        }
        let axes: Vec<_> = (0..Space::any(shape)?.shape.len())
            .filter(|&axis| shape[axis] > 0 && shifts[axis] % shape[axis] as isize != 0)
            .collect();
        let turn = |axis: usize, n: usize| {
            let mut indices = host_zeros(n)?;
            let back = n - shifts[axis].rem_euclid(n as isize) as usize;
            indices.iter_mut().enumerate().for_each(|(place, index)| *index = (place + back) % n);
            Self::restriction(n, &indices)
        };
        Self::along_each(shape, &axes, turn)?.wrapped(
            format!("Roll({}, by {shifts:?})", extents(shape)),
            [true; 2],
            Properties::default(),
        )
    }

    /// The real part of complex arrays. Its adjoint takes real numbers as complex.
    pub fn real_part(shape: &[usize]) -> Result<Self> {
        let made = Self::leaf(
            RealPart(shape.to_vec()),
            Space::new(shape, Kind::Complex)?,
            Space::new(shape, Kind::Real)?,
        )?;
        Ok(made.changed(|tree| tree.linearity = Linearity::OverReals))
    }
}
