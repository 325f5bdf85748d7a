//! Brings a range of members to rows that a routine reads.

use std::ops::Range;

use smallvec::SmallVec;
use tercet_core::Result;
use tercet_core::contracts::{Feed, Inputs};

use super::rows::Rows;
use crate::pack::Lane;

const SHORT_COPY: usize = 128;

/// A row that is read from a source: one feed, or a pair with the next.
#[derive(Clone, Copy)]
pub struct Reader {
    pub feed: usize,
    /// The numbers of one member, 1 or 2.
    pub width: usize,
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
    readers: &'a [Reader],
    memories: SmallVec<[&'a [R]; 32]>,
    /// The distance between a source's members, if it is the same throughout.
    spacings: SmallVec<[Option<isize>; 32]>,
    block: usize,
    staged: Rows<R>,
    direct: SmallVec<[Option<&'a [R]>; 32]>,
    /// Whether neighbours may be read across the end of a line, since those members are computed again.
    leaves_edges: bool,
    /// Where each row that is read so starts in its memory. It is empty unless that is allowed.
    unmended: SmallVec<[Option<usize>; 8]>,
    /// The place and the count of the number that a staged row repeats, if it does.
    repeated: SmallVec<[Option<[usize; 2]>; 32]>,
    lines: SmallVec<[Line; 8]>,
    /// Each line's indices on the other axes.
    indices: SmallVec<[usize; 16]>,
    /// The least and the greatest of those on each axis.
    extremes: SmallVec<[[isize; 2]; 4]>,
    /// Where one feed's source has each line, unless the line lies in the boundary.
    starts: SmallVec<[Option<usize>; 8]>,
}

impl<'a, R: Lane> Loader<'a, R> {
    /// For up to `width` members at once, in whole blocks. It must then `find_sources`.
    #[inline(always)]
    pub fn new(
        inputs: &'a Inputs<'a, R>,
        readers: &'a [Reader],
        block: usize,
        width: usize,
        leaves_edges: bool,
    ) -> Self {
        let widest = readers.iter().map(|reader| reader.width).max().unwrap_or(1);
        Self {
            staged: Rows::new(readers.len(), widest * width),
            memories: SmallVec::new(),
            spacings: SmallVec::new(),
            direct: SmallVec::new(),
            leaves_edges,
            unmended: SmallVec::new(),
            repeated: SmallVec::new(),
            lines: SmallVec::new(),
            indices: SmallVec::new(),
            extremes: SmallVec::new(),
            starts: SmallVec::new(),
            inputs,
            readers,
            block,
        }
    }

    /// Fills its lists where they lie, since moving them would be much of a short call.
    pub fn find_sources(&mut self) -> Result<()> {
        for source in self.inputs.sources {
            self.memories.push(source.host_memory()?);
            self.spacings.push(spacing(self.inputs.shape, source.layout().strides()));
        }
        self.direct.resize(self.readers.len(), None);
        self.repeated.resize(self.readers.len(), None);
        self.unmended.resize(if self.leaves_edges { self.readers.len() } else { 0 }, None);
        Ok(())
    }

    /// One row for each reader, of whole blocks.
    pub fn rows(&self) -> impl Iterator<Item = &[R]> {
        self.direct.iter().zip(self.staged.iter()).map(|(direct, staged)| direct.unwrap_or(staged))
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

    pub fn load(&mut self, members: Range<usize>) {
        self.lines.clear();
        self.unmended.fill(None);
        for (row, &Reader { feed, width }) in self.readers.iter().enumerate() {
            let Feed::Source { source, part, ref shift } = self.inputs.feeds[feed] else {
                continue;
            };
            if shift.is_empty() && self.spacings[source] == Some(width as isize) {
                self.load_run(row, source, part, &members);
                continue;
            }
            if self.lines.is_empty() {
                self.find_lines(members.clone());
            }
            if width == 1 && self.load_flat(row, source, part, shift, &members).is_some() {
                continue;
            }
            self.find_starts(source, part, shift);
            // One number for a whole line need not be repeated again for its next strip.
            let is_one_number =
                shift.is_empty() && self.lines.len() == 1 && self.last_axis(source).1 == 0;
            let repeated =
                self.starts[0].filter(|_| is_one_number).map(|start| [start, members.len()]);
            if std::mem::replace(&mut self.repeated[row], repeated)
                .is_some_and(|old| Some(old) == repeated)
            {
                continue;
            }
            let sideways = shift.last().copied().unwrap_or(0);
            self.direct[row] = self.in_place(source, width, sideways, members.len());
            match self.direct[row] {
                None if width == 2 => self.stage_pairs(row, source),
                None => self.stage(row, source, part, sideways),
                Some(_) => {}
            }
        }
    }

    /// Lists the members that have read across the end of a line, by place and column, and returns their count.
    pub fn find_edges(&self, [before, after]: [usize; 2], edges: &mut [[usize; 2]]) -> usize {
        if self.unmended.iter().all(Option::is_none) {
            return 0;
        }
        let extent = self.inputs.shape[self.inputs.shape.len() - 1];
        let mut count = 0;
        let mut done = 0;
        for &Line { column: first, len } in &self.lines {
            let end = first + len;
            for column in (first..end.min(before)).chain(first.max(extent - after)..end) {
                edges[count] = [done + column - first, column];
                count += 1;
            }
            done += len;
        }
        count
    }

    /// What those members should have read from a row.
    pub fn gather(&self, row: usize, edges: &[[usize; 2]], values: &mut [R]) {
        let loaded = self.direct[row].unwrap_or_else(|| self.staged.row(row));
        values.iter_mut().zip(edges).for_each(|(value, &[place, _])| *value = loaded[place]);
        let Some(start) = self.unmended[row] else { return };
        let Feed::Source { source, part, ref shift } = self.inputs.feeds[self.readers[row].feed]
        else {
            return;
        };
        let extent = self.inputs.shape[self.inputs.shape.len() - 1];
        let boundary = self.inputs.boundary;
        for (value, &[place, column]) in values.iter_mut().zip(edges) {
            let wanted = column as isize + shift[shift.len() - 1];
            let read = |found: usize| {
                self.memories[source][(start + place).wrapping_add_signed(found as isize - wanted)]
            };
            *value = boundary.resolve(wanted, extent).map_or(R::of(boundary.constant(part)), read);
        }
    }

    /// Members that follow each other throughout. They are copied only if their last block would pass the end.
    fn load_run(&mut self, row: usize, source: usize, part: usize, members: &Range<usize>) {
        let layout = self.inputs.sources[source].layout();
        let width = self.readers[row].width;
        let origin = layout
            .offset()
            .wrapping_add_signed(part as isize * layout.strides()[self.inputs.shape.len()]);
        let run = &self.memories[source][origin + members.start * width..];
        self.direct[row] = run.get(..members.len().next_multiple_of(self.block) * width);
        if self.direct[row].is_none() {
            self.staged.row_mut(row)[..members.len() * width]
                .copy_from_slice(&run[..members.len() * width]);
        }
    }

    fn stage_pairs(&mut self, row: usize, source: usize) {
        let mut rest = self.staged.row_mut(row);
        for (line, start) in self.lines.iter().zip(self.starts.iter().flatten()) {
            let own = rest.split_off_mut(..2 * line.len).unwrap_or_default();
            own.copy_from_slice(&self.memories[source][start + 2 * line.column..][..2 * line.len]);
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
            .filter(|_| stride == 1 && (sideways == 0 || self.leaves_edges));
        if self.direct[feed].is_some() {
            if sideways != 0 {
                self.unmended[feed] = Some(start);
            }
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
            (last - outer.len()..last).for_each(|axis| self.indices.push(self.indices[axis]));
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
    fn in_place(
        &self,
        source: usize,
        width: usize,
        sideways: isize,
        len: usize,
    ) -> Option<&'a [R]> {
        let (extent, stride) = self.last_axis(source);
        let mut places = self.lines.iter().zip(&self.starts).map(|(line, start)| {
            let column = line
                .column
                .checked_add_signed(sideways)
                .filter(|first| first + line.len <= extent)?;
            Some(((*start)? + column * width, line.len * width))
        });
        let (first, mut seen) = places.next().filter(|_| stride == width as isize)??;
        for place in places {
            seen += place.filter(|place| place.0 == first + seen)?.1;
        }
        self.memories[source].get(first..first + len.next_multiple_of(self.block) * width)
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
        // One part of complex numbers. With the stride known, the loop is vectorised.
        2 => {
            let (pairs, last) = memory[start..start + 2 * row.len() - 1].as_chunks::<2>();
            row.iter_mut().zip(pairs).for_each(|(slot, pair)| *slot = pair[0]);
            row[pairs.len()] = last[0];
        }
        _ => {
            let positions = (0..).map(|index| start.wrapping_add_signed(index * stride));
            row.iter_mut().zip(positions).for_each(|(slot, at)| *slot = memory[at]);
        }
    }
}
