//! Brings a range of members to rows that a machine reads, and takes its results away.

use std::ops::Range;

use tercet_core::contracts::{Feed, Inputs};
use tercet_core::{Result, ViewMut};

use super::Rows;
use crate::pack::Lane;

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
    block: usize,
    staged: Rows<R>,
    direct: Vec<Option<&'a [R]>>,
    lines: Vec<Line>,
    /// Each line's indices on the other axes.
    indices: Vec<usize>,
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

    fn find_lines(&mut self, members: Range<usize>) {
        let Some((&extent, outer)) = self.inputs.shape.split_last() else { return };
        self.lines.clear();
        self.indices.resize(outer.len(), 0);
        let mut rest = members.start / extent;
        for (index, &extent) in self.indices.iter_mut().zip(outer).rev() {
            (*index, rest) = (rest % extent, rest / extent);
        }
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

fn copy_strided<R: Lane>(memory: &[R], start: usize, stride: isize, row: &mut [R]) {
    match stride {
        0 => row.fill(memory[start]),
        1 => row.copy_from_slice(&memory[start..][..row.len()]),
        // The parts of complex numbers. With the stride known, the loop is vectorised.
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
