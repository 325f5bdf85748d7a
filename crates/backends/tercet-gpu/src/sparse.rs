//! The sparse product, with a thread for each short run of entries and each column.
//!
//! A long row is cut into segments, and the sum of their sums is a second, smaller product. So no
//! thread has much more work than another, and no loop is long.

use std::ops::Range;
use std::sync::Arc;

use tercet_core::contracts::{Pattern, SparseProduct, SparseView, batched};
use tercet_core::{Call, DType, Real, Result, Traffic, View, ViewMut};

use crate::Gpu;
use crate::device::Sweep;
use crate::memory::{Buffer, Window};
use crate::shader::{Parameters, Shader};
use crate::tuning::{SEGMENT_ENTRIES, TRANSFER_BYTES, WIDE_GROUP};

/// A pattern on a device, with no segment longer than a limit.
pub(crate) struct Segments {
    /// The first entry of each segment, and then the end.
    starts: Vec<u32>,
    offsets: Buffer,
    indices: Buffer,
    /// If any row was cut, the pattern that adds up each row's segments.
    joined: Option<Pattern>,
}

impl Segments {
    /// Whether no row was cut.
    pub fn are_rows(&self) -> bool {
        self.joined.is_none()
    }

    /// Ranges of the first `count` segments, each of at most `rows` segments and `entries` entries.
    pub fn pieces(
        &self,
        count: usize,
        rows: usize,
        entries: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let piece = move |first: usize| {
            let ends = &self.starts[first + 1..=count.min(first + rows)];
            let fitting =
                ends.partition_point(|&end| (end - self.starts[first]) as usize <= entries);
            (first < count).then(|| first..first + fitting.max(1))
        };
        std::iter::successors(piece(0), move |last| piece(last.end))
    }

    /// The entries of some segments.
    pub fn entries(&self, piece: &Range<usize>) -> Range<usize> {
        self.starts[piece.start] as usize..self.starts[piece.end] as usize
    }

    /// Their offsets, with the end of the last, and their columns.
    pub fn windows(&self, piece: &Range<usize>) -> [Window<'_>; 2] {
        [self.offsets.words(piece.start..piece.end + 1), self.indices.words(self.entries(piece))]
    }
}

/// Some entries' values, of `parts` real numbers each. Where there are none, any readable window.
pub(crate) fn values_of<'a>(all: Window<'a>, entries: Range<usize>, parts: usize) -> Window<'a> {
    if entries.is_empty() {
        all.part(0..0)
    } else {
        all.part(entries.start * parts..entries.end * parts)
    }
}

/// The type of a vector's elements, as a kernel sees them.
pub(crate) fn scalar_type(real: DType, is_complex: bool) -> DType {
    match (is_complex, real.is_double()) {
        (false, _) => real,
        (true, false) => DType::Complex32,
        (true, true) => DType::Complex64,
    }
}

impl Gpu {
    /// A new buffer that holds these.
    pub(crate) fn send_words(&self, call: &Call<'_>, words: &[u32]) -> Result<Buffer> {
        let memory = &self.device.memory;
        // An empty window at the very end still binds a few bytes.
        let buffer = memory.take(call, 4 * words.len() + 16)?;
        for (index, piece) in words.chunks(TRANSFER_BYTES / 4).enumerate() {
            call.poll()?;
            memory.write_words(call, &buffer, index * TRANSFER_BYTES / 4, piece)?;
        }
        call.count(Traffic::Uploaded, 4 * words.len());
        Ok(buffer)
    }

    /// The pattern on this device. It is sent the first time.
    pub(crate) fn segments(
        &self,
        call: &Call<'_>,
        pattern: &Pattern,
        longest: usize,
    ) -> Result<Arc<Segments>> {
        let memory = &self.device.memory;
        pattern.cache.get((tercet_core::DeviceMemory::id(memory), longest), || {
            let (mut starts, mut firsts) = (Vec::new(), vec![0]);
            for row in pattern.offsets().windows(2) {
                starts.push(row[0]);
                starts.extend((row[0]..row[1]).step_by(longest).skip(1));
                firsts.push(starts.len() as u32);
            }
            let count = starts.len();
            starts.push(pattern.indices().len() as u32);
            let joined = (count > pattern.rows())
                .then(|| Pattern::new(count, firsts, (0..count as u32).collect()))
                .transpose()?;
            Ok(Segments {
                offsets: self.send_words(call, &starts)?,
                indices: self.send_words(call, pattern.indices())?,
                starts,
                joined,
            })
        })
    }
}

impl<R: Real> SparseProduct<R> for Gpu {
    fn keep(&self, call: &Call<'_>, pattern: &Pattern) -> Result<()> {
        self.segments(call, pattern, SEGMENT_ENTRIES).map(drop)
    }

    fn multiply(
        &self,
        call: &Call<'_>,
        a: SparseView<'_, R>,
        x: View<'_, R>,
        mut y: ViewMut<'_, R>,
    ) -> Result<()> {
        let segments = self.segments(call, a.pattern, SEGMENT_ENTRIES)?;
        let (room, entries) =
            (self.device.window_bytes() / size_of::<R>(), a.pattern.indices().len());
        if let &[batch, rows, width] = y.shape()
            && (segments.joined.is_some() || ((rows + 1) * width).max(2 * entries) > room)
        {
            // One launch takes a whole batch only where it takes the whole matrix.
            return (0..batch).try_for_each(|member| {
                let x =
                    x.clone().slice(0, member..member + 1, 1)?.reshape([x.shape()[1], width])?;
                let y = y.view_mut().slice(0, member..member + 1, 1)?.reshape([rows, width])?;
                self.multiply(call, a.clone(), x, y)
            });
        }
        let Some(joined) = &segments.joined else {
            return self.sum_segments(call, &segments, &a, &x, &y, None);
        };
        let mut sums = call.allocate(&[joined.columns(), y.shape()[1]])?;
        self.sum_segments(call, &segments, &a, &x, &sums.view_mut(), None)?;
        self.join(call, joined, sums.view(), y)
    }
}

impl Gpu {
    /// Adds up each row's consecutive sums. Unlike a vector, they need not fit in one window.
    fn join<R: Real>(
        &self,
        call: &Call<'_>,
        pattern: &Pattern,
        sums: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (segments, ones) =
            (self.segments(call, pattern, SEGMENT_ENTRIES)?, SparseView::ones(pattern));
        let Some(joined) = &segments.joined else {
            return self.sum_segments(call, &segments, &ones, &sums, &y, Some(y.shape()[1]));
        };
        let mut fewer = call.allocate(&[joined.columns(), y.shape()[1]])?;
        self.sum_segments(call, &segments, &ones, &sums, &fewer.view_mut(), Some(y.shape()[1]))?;
        self.join(call, joined, fewer.view(), y)
    }

    /// Gives each segment a row of `y`. With `consecutive`, entry `k` takes row `k` of `x`, which
    /// has that many numbers.
    fn sum_segments<R: Real>(
        &self,
        call: &Call<'_>,
        segments: &Segments,
        a: &SparseView<'_, R>,
        x: &View<'_, R>,
        y: &ViewMut<'_, R>,
        consecutive: Option<usize>,
    ) -> Result<()> {
        let (device, memory) = (&self.device, &self.device.memory);
        let [batch, rows, width] = batched(y.shape());
        let (read, written) = (memory.window(x)?, memory.window(&y.view())?);
        let values = a.values.as_ref().map_or(Ok(read), |values| memory.window(values))?;
        let dtype = scalar_type(memory.stored(R::DTYPE), a.parts() == 2);
        let (parts, room) = (dtype.parts(), device.window_bytes() / read.size());
        let entry = consecutive.unwrap_or(a.parts().max(1));
        let needed =
            (SEGMENT_ENTRIES * entry).max(2 * width).max(consecutive.map_or(read.len(), |_| 0));
        if needed > room {
            return Err(device.too_large(
                call.kernel(),
                "a block of vectors",
                needed * read.size(),
            ));
        }
        let shader = &Shader::new("sparse", dtype)
            .constant("GROUP", WIDE_GROUP)
            .constant("VALUE_PARTS", a.parts())
            .flag("CONJUGATE", a.conjugate);
        for piece in segments.pieces(rows, room / width - 1, room / entry) {
            let ([offsets, indices], entries) =
                (segments.windows(&piece), segments.entries(&piece));
            let (read, first_column) = match consecutive {
                Some(width) => (values_of(read, entries.clone(), width), entries.start),
                None => (read, 0),
            };
            let values = values_of(values, entries.clone(), a.parts());
            let written =
                written.part(piece.start * width..((batch - 1) * rows + piece.end) * width);
            let words = [
                width / parts,
                entries.start,
                offsets.shift(),
                indices.shift(),
                values.shift(),
                (read.shift() / parts).wrapping_sub(first_column * width),
                written.shift() / parts,
                piece.len(),
                read.len() / batch / parts,
            ];
            let sweep = Sweep {
                shader,
                parameters: Parameters::new(dtype).words(words),
                windows: &[offsets, indices, values, read, written],
                threads: written.len() / parts,
                group: WIDE_GROUP,
                seconds: device
                    .seconds_to_move(batch * (entries.len() + piece.len()) * (width + 2)),
            };
            device.sweep(call, &sweep)?;
        }
        Ok(())
    }
}
