//! Brings a range of members to rows that a machine reads, and takes its results away.

use std::ops::Range;

use tercet_core::contracts::{Feed, Inputs};
use tercet_core::{Result, ViewMut, prefetch};

use super::Rows;
use crate::pack::Lane;

const SHORT_COPY: usize = 128;

/// Some members of an output.
pub struct Target<'a, R> {
    pub data: &'a mut [R],
    pub parts: usize,
}

/// Cuts outputs into tasks of `members` each.
pub fn split_targets<'a, R: Lane>(
    outputs: Vec<ViewMut<'a, R>>,
    members: usize,
) -> Result<impl FnMut() -> Vec<Target<'a, R>> + Send> {
    let mut pieces = Vec::new();
    for output in outputs {
        let parts = output.shape()[1];
        pieces.push((output.into_slice()?.chunks_mut(members * parts), parts));
    }
    Ok(move || {
        pieces
            .iter_mut()
            .filter_map(|(rest, parts)| Some(Target { data: rest.next()?, parts: *parts }))
            .collect()
    })
}

impl<R: Lane> Target<'_, R> {
    /// Interleaves the next rows, one for each part, into the given members.
    pub fn write<'r>(&mut self, members: Range<usize>, rows: &mut impl Iterator<Item = &'r [R]>) {
        let data = &mut self.data[members.start * self.parts..members.end * self.parts];
        if self.parts == 2
            && let (Some(re), Some(im)) = (rows.next(), rows.next())
        {
            let pairs = data.as_chunks_mut().0.iter_mut();
            return pairs.zip(re.iter().zip(im)).for_each(|(pair, (&re, &im))| *pair = [re, im]);
        }
        for (part, row) in rows.take(self.parts).enumerate() {
            match self.parts {
                1 => data.copy_from_slice(&row[..data.len()]),
                parts => data
                    .chunks_mut(parts)
                    .zip(row)
                    .for_each(|(member, &value)| member[part] = value),
            }
        }
    }
}

/// Members next to each other on the last axis.
#[derive(Clone, Copy)]
struct Line {
    column: usize,
    len: usize,
}

/// The inputs of a range of members. One that already lies side by side is not copied.
pub struct Loader<'a, R: 'static> {
    inputs: &'a Inputs<'a, R>,
    wanted: &'a [bool],
    memories: Vec<&'a [R]>,
    /// The distance between a source's members, if it is the same throughout.
    spacings: Vec<Option<isize>>,
    block: usize,
    staged: Rows<R>,
    direct: Vec<Option<&'a [R]>>,
    lines: Vec<Line>,
    /// Each line's indices on the other axes.
    indices: Vec<usize>,
    /// The least and the greatest of those on each axis.
    extremes: Vec<[isize; 2]>,
    /// Where one feed's source has each line, unless the line lies in the boundary.
    starts: Vec<Option<usize>>,
}

impl<'a, R: Lane> Loader<'a, R> {
    /// For up to `width` members at once, in whole blocks.
    pub fn new(
        inputs: &'a Inputs<'a, R>,
        wanted: &'a [bool],
        block: usize,
        width: usize,
    ) -> Result<Self> {
        let mut staged = Rows::new(inputs.feeds.len(), width);
        for (row, feed) in staged.iter_mut().zip(inputs.feeds) {
            if let Feed::Value(value) = feed {
                row.fill(*value);
            }
        }
        Ok(Self {
            memories: inputs
                .sources
                .iter()
                .map(|source| source.host_memory())
                .collect::<Result<_>>()?,
            direct: vec![None; inputs.feeds.len()],
            inputs,
            wanted,
            block,
            staged,
            lines: Vec::new(),
            indices: Vec::new(),
            extremes: Vec::new(),
            spacings: inputs
                .sources
                .iter()
                .map(|source| spacing(inputs.shape, source.layout().strides()))
                .collect(),
            starts: Vec::new(),
        })
    }

    /// One row for each feed, of whole blocks.
    pub fn rows(&self) -> impl Iterator<Item = &[R]> {
        self.direct.iter().zip(self.staged.iter()).map(|(direct, staged)| direct.unwrap_or(staged))
    }

    /// The same, with a value's row cut to one block, which a machine repeats from the cache.
    pub fn short_rows(&self) -> impl Iterator<Item = &[R]> {
        let rows = self.rows().zip(self.inputs.feeds);
        rows.map(|(row, feed)| if let Feed::Value(_) = feed { &row[..self.block] } else { row })
    }

    /// How many members from `first` on bring the first source to the start of a cache line.
    pub fn lead(&self, first: usize) -> usize {
        let start = |source: &tercet_core::View<'_, R>| {
            self.memories[0][source.layout().offset()..].as_ptr().wrapping_add(first)
        };
        self.inputs
            .sources
            .first()
            .filter(|_| self.spacings[0] == Some(1))
            .map_or(0, |source| start(source).align_offset(64) % 16)
    }

    /// Where the rows that were not copied go on after `distance` members, without those that
    /// follow closely behind another.
    pub fn streams(&self, distance: usize, streams: &mut Vec<*const R>) {
        streams.clear();
        let starts = || self.direct.iter().flatten().map(|row| row.as_ptr());
        let leads = |&start: &*const R| {
            !starts().any(|other| other > start && other < start.wrapping_add(2 * distance))
        };
        streams.extend(starts().filter(leads).map(|start| start.wrapping_add(distance)));
    }

    /// `previous` is what the first output holds for these members.
    pub fn load(&mut self, members: Range<usize>, previous: &[R]) {
        self.find_lines(members.clone());
        for (index, feed) in self.inputs.feeds.iter().enumerate().filter(|feed| self.wanted[feed.0])
        {
            match feed {
                Feed::Value(_) => {}
                Feed::Previous { part } => {
                    let (row, parts) = (
                        &mut self.staged.row_mut(index)[..members.len()],
                        previous.len() / members.len(),
                    );
                    copy_strided(previous, *part, parts as isize, row);
                }
                Feed::Source { source, part, shift } => {
                    if self.load_flat(index, *source, *part, shift, &members).is_some() {
                        continue;
                    }
                    self.find_starts(*source, *part, shift);
                    let sideways = shift.last().copied().unwrap_or(0);
                    self.direct[index] = self.in_place(*source, sideways, members.len());
                    if self.direct[index].is_none() {
                        self.stage(index, *source, *part, sideways);
                    }
                }
            }
        }
    }

    /// The usual case, with no work for each line: the source's members are evenly spaced, and no
    /// neighbour lies beyond an end of an axis other than the last.
    fn load_flat(
        &mut self,
        feed: usize,
        source: usize,
        part: usize,
        shift: &[isize],
        members: &Range<usize>,
    ) -> Option<()> {
        let (shape, layout, memory) =
            (self.inputs.shape, self.inputs.sources[source].layout(), self.memories[source]);
        let (stride, strides) = (self.spacings[source]?, layout.strides());
        let mut start = layout.offset() as isize
            + part as isize * strides[shape.len()]
            + members.start as isize * stride;
        for (axis, &step) in shift.iter().enumerate() {
            let is_inside =
                |[least, most]: [isize; 2]| least + step >= 0 && most + step < shape[axis] as isize;
            self.extremes.get(axis).is_none_or(|&extremes| is_inside(extremes)).then_some(())?;
            start += step * strides[axis];
        }
        let (start, last) =
            (usize::try_from(start).ok()?, start + (members.len() as isize - 1) * stride);
        let sideways = shift.last().copied().unwrap_or(0);
        (start < memory.len() && (0..memory.len() as isize).contains(&last)).then_some(())?;
        self.direct[feed] = memory
            .get(start..start + members.len().next_multiple_of(self.block))
            .filter(|_| stride == 1 && sideways == 0);
        if self.direct[feed].is_some() {
            return Some(());
        }
        let (row, extent) =
            (&mut self.staged.row_mut(feed)[..members.len()], shape[shape.len() - 1]);
        copy_strided(memory, start, stride, row);
        // What was read across the end of a line is replaced.
        let (reach, boundary, mut done) =
            (sideways.unsigned_abs().min(extent), self.inputs.boundary, 0);
        let edge = if sideways < 0 { 0..reach } else { extent - reach..extent };
        for line in self.lines.iter().filter(|_| sideways != 0) {
            for column in edge.start.max(line.column)..edge.end.min(line.column + line.len) {
                let (place, wanted) = (done + column - line.column, column as isize + sideways);
                let position = |found: usize| {
                    start.wrapping_add_signed((place as isize + found as isize - wanted) * stride)
                };
                row[place] = boundary
                    .resolve(wanted, extent)
                    .map_or(R::of(boundary.constant(part)), |found| memory[position(found)]);
            }
            done += line.len;
        }
        Some(())
    }

    fn find_lines(&mut self, members: Range<usize>) {
        let Some((&extent, outer)) = self.inputs.shape.split_last() else { return };
        self.lines.clear();
        self.indices.resize(outer.len(), 0);
        let mut rest = members.start / extent;
        for (index, &extent) in self.indices.iter_mut().zip(outer).rev() {
            (*index, rest) = (rest % extent, rest / extent);
        }
        self.extremes.clear();
        self.extremes.extend(self.indices.iter().map(|&index| [index as isize; 2]));
        let (mut column, mut left) = (members.start % extent, members.len());
        loop {
            let len = left.min(extent - column);
            self.lines.push(Line { column, len });
            (column, left) = (0, left - len);
            if left == 0 {
                return;
            }
            let last = self.indices.len();
            self.indices.extend_from_within(last - outer.len()..);
            for (index, &extent) in self.indices[last..].iter_mut().zip(outer).rev() {
                *index = if *index + 1 == extent { 0 } else { *index + 1 };
                if *index != 0 {
                    break;
                }
            }
            for ([least, most], &index) in self.extremes.iter_mut().zip(&self.indices[last..]) {
                (*least, *most) = ((*least).min(index as isize), (*most).max(index as isize));
            }
        }
    }

    fn find_starts(&mut self, source: usize, part: usize, shift: &[isize]) {
        let (shape, layout) = (self.inputs.shape, self.inputs.sources[source].layout());
        let (strides, outer) = (layout.strides(), shape.len() - 1);
        let origin = layout.offset() as isize + part as isize * strides[shape.len()];
        self.starts.clear();
        self.starts.extend((0..self.lines.len()).map(|line| {
            let mut start = origin;
            for (axis, &index) in self.indices[line * outer..][..outer].iter().enumerate() {
                let shifted = index as isize + shift.get(axis).unwrap_or(&0);
                start +=
                    self.inputs.boundary.resolve(shifted, shape[axis])? as isize * strides[axis];
            }
            Some(start as usize)
        }));
    }

    fn last_axis(&self, source: usize) -> (usize, isize) {
        let (layout, axis) = (self.inputs.sources[source].layout(), self.inputs.shape.len() - 1);
        (layout.shape()[axis], layout.strides()[axis])
    }

    /// The members in the source's own memory, if they follow each other and whole blocks fit there.
    fn in_place(&self, source: usize, sideways: isize, len: usize) -> Option<&'a [R]> {
        let (extent, stride) = self.last_axis(source);
        let mut places = self.lines.iter().zip(&self.starts).map(|(line, start)| {
            let column = line
                .column
                .checked_add_signed(sideways)
                .filter(|first| first + line.len <= extent)?;
            Some(((*start)? + column, line.len))
        });
        let (first, mut seen) = places.next().filter(|_| stride == 1)??;
        for place in places {
            seen += place.filter(|place| place.0 == first + seen)?.1;
        }
        self.memories[source].get(first..first + len.next_multiple_of(self.block))
    }

    fn stage(&mut self, feed: usize, source: usize, part: usize, sideways: isize) {
        let ((extent, stride), boundary) = (self.last_axis(source), self.inputs.boundary);
        let (memory, outside) = (self.memories[source], R::of(boundary.constant(part)));
        let mut rest = self.staged.row_mut(feed);
        for (line, start) in self.lines.iter().zip(&self.starts) {
            let row;
            (row, rest) = rest.split_at_mut(line.len);
            let Some(start) = *start else {
                row.fill(outside);
                continue;
            };
            let (first, len) = (line.column as isize + sideways, line.len as isize);
            let position = |column: isize| start.wrapping_add_signed(column * stride);
            let inside =
                (-first).clamp(0, len) as usize..(extent as isize - first).clamp(0, len) as usize;
            for edge in (0..inside.start).chain(inside.end..line.len) {
                let column = boundary.resolve(first + edge as isize, extent);
                row[edge] = column.map_or(outside, |column| memory[position(column as isize)]);
            }
            if !inside.is_empty() {
                copy_strided(
                    memory,
                    position(first + inside.start as isize),
                    stride,
                    &mut row[inside],
                );
            }
        }
    }
}

fn spacing(shape: &[usize], strides: &[isize]) -> Option<isize> {
    let continues = |axis: usize| strides[axis - 1] == strides[axis] * shape[axis] as isize;
    (1..shape.len()).all(continues).then(|| strides[shape.len() - 1])
}

fn copy_strided<R: Lane>(memory: &[R], start: usize, stride: isize, row: &mut [R]) {
    match stride {
        0 => row.fill(memory[start]),
        // Longer copies would use an instruction that is slow to start.
        1 => row
            .chunks_mut(SHORT_COPY)
            .zip(memory[start..].chunks(SHORT_COPY))
            .for_each(|(to, from)| to.copy_from_slice(&from[..to.len()])),
        // The parts of complex numbers. With the stride known, the loop is vectorised.
        2 => {
            let (pairs, last) = memory[start..start + 2 * row.len() - 1].as_chunks::<2>();
            for (slots, some) in row.chunks_mut(SHORT_COPY / 4).zip(pairs.chunks(SHORT_COPY / 4)) {
                // No machine reads these from memory, so none asks for the next strip.
                prefetch::<false>(some.as_ptr().wrapping_add(pairs.len()), some.len());
                slots.iter_mut().zip(some).for_each(|(slot, pair)| *slot = pair[0]);
            }
            row[pairs.len()] = last[0];
        }
        _ => {
            let positions = (0..).map(|index| start.wrapping_add_signed(index * stride));
            row.iter_mut().zip(positions).for_each(|(slot, at)| *slot = memory[at]);
        }
    }
}
