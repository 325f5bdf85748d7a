//! Bounds on a table over any range of an axis, in a few lookups.
//!
//! For each axis, the summary has a pyramid of blocks of 1, 2, 4, … cells. A range lies within two blocks of one level.

use tercet_core::tape::Op;

use super::interval::Interval;
use crate::{Expr, Interpolation, Table};

/// A pyramid has at most this many blocks at its base, so that single precision can index it.
const MAX_BLOCKS: usize = 1 << 19;

/// A block's `detail` covers the features that are this many halvings shorter than it, or more.
const DETAIL_DEPTH: usize = 4;

/// A value is compared with the polynomial through this many neighbours on a grid of twice its spacing.
const NEIGHBOURS: usize = 6;

const COLUMNS: usize = 4;

/// What holds for a run of cells, over the whole of the other axes.
#[derive(Clone, Copy)]
pub(super) struct Block<V> {
    pub low: V,
    pub high: V,
    /// The inverse width of its narrowest cell.
    pub fineness: V,
    /// How far its values depart from a smooth curve through 8 evenly spread ones.
    pub detail: V,
}

impl Block<f64> {
    fn joined(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            fineness: self.fineness.max(other.fineness),
            detail: self.detail.max(other.detail),
        }
    }
}

/// Where an axis's pyramid lies in the summary. A list of each level's first entry precedes the blocks.
#[derive(Clone, Copy)]
pub(super) struct Pyramid {
    start: usize,
    cells: usize,
    /// The lowest level that is kept, and the highest.
    levels: [usize; 2],
}

impl Pyramid {
    fn new(start: usize, cells: usize) -> Self {
        let depth = |count: usize| count.next_power_of_two().ilog2() as usize;
        let levels = [depth(cells.div_ceil(MAX_BLOCKS)), depth(cells) + DETAIL_DEPTH];
        Self { start, cells, levels }
    }

    fn blocks(self, level: usize) -> usize {
        self.cells.div_ceil(1 << level)
    }

    fn kept(self) -> std::ops::RangeInclusive<usize> {
        self.levels[0]..=self.levels[1]
    }

    fn end(self) -> usize {
        self.start + self.kept().map(|level| 1 + COLUMNS * self.blocks(level)).sum::<usize>()
    }

    /// The blocks that hold the first and the last of some cells, at the level whose blocks have at least `length` cells.
    pub fn over(self, slot: u32, cells: Interval, length: Expr) -> Block<Expr> {
        let entry = |index: Expr| Expr::apply(Op::Lookup(slot), &[index]);
        let [lowest, highest] = self.levels.map(|level| level as f64);
        let length = length.greater(cells.width() + 1.0).lesser(1e18);
        let near = length.exponent();
        let level = near + Expr::from(length.scale(-near).gt(1.0));
        let level = level.greater(lowest).lesser(highest);
        let first = entry(level + (self.start as f64 - lowest));
        let [a, b] = cells.ends().map(|cell| first + COLUMNS as f64 * cell.scale(-level).floor());
        let largest = |column: f64| entry(a + column).greater(entry(b + column));
        Block {
            low: entry(a).lesser(entry(b)),
            high: largest(1.0),
            fineness: largest(2.0),
            detail: largest(3.0),
        }
    }
}

/// The values of a table, seen along one axis.
struct Slices<'a> {
    table: &'a Table,
    axis: usize,
    /// The extents before the axis, of it, and after it.
    shape: [usize; 3],
}

impl Slices<'_> {
    fn coordinate(&self, point: usize) -> f64 {
        let shared = &self.table.shared;
        shared.axes.get(self.axis).map_or(point as f64, |axis| shared.entries[axis.start + point])
    }

    /// The place of the first value of each line along the axis.
    fn lines(&self) -> impl Iterator<Item = usize> {
        let [before, len, after] = self.shape;
        (0..before * after).map(move |line| line / after * len * after + line % after)
    }

    fn cell(&self, cell: usize) -> Block<f64> {
        // An array's element is a cell by itself.
        let next = cell + usize::from(!self.table.shared.axes.is_empty());
        let width = self.coordinate(cell + 1) - self.coordinate(cell);
        let mut block = Block {
            low: f64::INFINITY,
            high: f64::NEG_INFINITY,
            fineness: width.recip(),
            detail: 0.0,
        };
        for place in
            self.lines().flat_map(|line| [cell, next].map(|point| line + point * self.shape[2]))
        {
            let (value, margin) = (self.table.shared.entries[place], self.table.overshoot(place));
            block.low = block.low.min(value - margin);
            block.high = block.high.max(value + margin);
        }
        block
    }

    /// How far the values at an odd multiple of `step` lie from the curve through the even multiples and the last point.
    fn departure(&self, point: usize, step: usize) -> f64 {
        let [_, len, stride] = self.shape;
        let coarse = (len - 1).div_ceil(2 * step) + 1;
        let count = NEIGHBOURS.min(coarse);
        let first = (point / (2 * step) + 1).saturating_sub(count / 2).min(coarse - count);
        let neighbour = |k: usize| ((first + k) * 2 * step).min(len - 1);
        let x = |k: usize| self.coordinate(neighbour(k));
        let factor = |k: usize, j: usize| (self.coordinate(point) - x(j)) / (x(k) - x(j));
        let weights: smallvec::SmallVec<[f64; NEIGHBOURS]> = (0..count)
            .map(|k| (0..count).filter(|&j| j != k).map(|j| factor(k, j)).product())
            .collect();
        let value = |line: usize, point: usize| self.table.shared.entries[line + point * stride];
        let of_line = |line: usize| -> f64 {
            (0..count).map(|k| weights[k] * (value(line, neighbour(k)) - value(line, point))).sum()
        };
        self.lines().map(|line| of_line(line).abs()).fold(0.0, f64::max)
    }

    fn write(&self, pyramid: Pyramid, entries: &mut Vec<f64>) {
        let mut first = pyramid.start + pyramid.kept().count();
        for level in pyramid.kept() {
            entries.push(first as f64);
            first += COLUMNS * pyramid.blocks(level);
        }
        let mut blocks: Vec<_> = (0..pyramid.cells).map(|cell| self.cell(cell)).collect();
        for level in 0..=pyramid.levels[1] {
            if level >= DETAIL_DEPTH && !self.table.shared.axes.is_empty() {
                let step = 1 << (level - DETAIL_DEPTH);
                let mut added = vec![0.0_f64; blocks.len()];
                for point in (step..pyramid.cells).step_by(2 * step) {
                    added[point >> level] = added[point >> level].max(self.departure(point, step));
                }
                blocks.iter_mut().zip(added).for_each(|(block, added)| block.detail += added);
            }
            if level >= pyramid.levels[0] {
                let columns = |own: &Block<f64>| [own.low, own.high, own.fineness, own.detail];
                entries.extend(blocks.iter().flat_map(columns));
            }
            blocks = blocks.chunks(2).map(|pair| pair[0].joined(pair[pair.len() - 1])).collect();
        }
    }
}

impl Table {
    /// The points on each axis. An array has one axis.
    fn extents(&self) -> Vec<usize> {
        match &self.shared.axes[..] {
            [] => vec![self.shared.entries.len()],
            axes => axes.iter().map(|axis| axis.len).collect(),
        }
    }

    pub(super) fn pyramid(&self, axis: usize) -> Pyramid {
        let start = axis.checked_sub(1).map_or(0, |before| self.pyramid(before).end());
        Pyramid::new(start, self.extents()[axis] - usize::from(!self.shared.axes.is_empty()))
    }

    /// How far a spline may pass the value at a place: the reach of the Bézier points around it.
    fn overshoot(&self, place: usize) -> f64 {
        if self.interpolation != Interpolation::Cubic {
            return 0.0;
        }
        let (axes, entries) = (&self.shared.axes, &self.shared.entries);
        let elements = |from: usize| axes[from..].iter().map(|axis| axis.len).product::<usize>();
        let reach = |index: usize| {
            let axis = &axes[index];
            let points = &entries[axis.start..][..axis.len];
            let at = place / elements(index + 1) % axis.len;
            let before = points[at] - points[at.saturating_sub(1)];
            let after = points[(at + 1).min(axis.len - 1)] - points[at];
            before.max(after) * (axis.len - 1) as f64 / (points[axis.len - 1] - points[0]) / 3.0
        };
        let of_slopes = |block: usize| {
            let along = (0..axes.len()).filter(|axis| block >> axis & 1 == 1);
            entries[block * elements(0) + place].abs() * along.map(reach).product::<f64>()
        };
        (1..1 << axes.len()).map(of_slopes).sum()
    }

    /// The list that a [`Survey`](crate::Survey) reads beside this table. It is made once.
    #[doc(hidden)]
    pub fn summary(&self) -> Self {
        let make = || {
            let (extents, mut entries) = (self.extents(), Vec::new());
            for (axis, &len) in extents.iter().enumerate() {
                let shape =
                    [extents[..axis].iter().product(), len, extents[axis + 1..].iter().product()];
                Slices { table: self, axis, shape }.write(self.pyramid(axis), &mut entries);
            }
            Self::of(entries, Vec::new())
        };
        self.shared.summary.get_or_init(make).clone()
    }

    /// Numbers that settle how a survey reads it.
    #[doc(hidden)]
    pub fn layout(&self) -> Vec<u64> {
        let of_axis = |axis: &crate::table::Axis| {
            let (first, last) = self.ends(axis);
            [axis.len as u64, axis.is_even.into(), first.to_bits(), last.to_bits()]
        };
        self.shared
            .axes
            .iter()
            .flat_map(of_axis)
            .chain([self.shared.entries.len() as u64])
            .collect()
    }
}
