//! Runs a batch in pieces that the backend can hold.

use std::ops::Range;

use tercet_core::contracts::{Feed, Inputs, Outcome, Outputs, Results};
use tercet_core::tape::Tape;
use tercet_core::{Array, Call, Error, ErrorKind, Real, Result, View, ViewMut, Writer};

use tercet_program::{Passes, Precision};

use super::Batch;
use super::slots::{MAX_INDEX, Rows, Slot, distinct};

/// Where the results of a range of members go.
pub struct Destinations<'a, R> {
    /// Each has the same number of elements, and at least one, for every member.
    pub outputs: Vec<ViewMut<'a, R>>,
    /// With its shape for one member. It is filled with NaN before anything is recorded.
    pub history: Option<(ViewMut<'a, R>, [usize; 3])>,
    /// Empty unless the program is a solver.
    pub outcomes: &'a mut [Outcome],
}

impl<'a, R> Destinations<'a, R> {
    /// With nothing but arrays.
    pub fn new(outputs: Vec<ViewMut<'a, R>>) -> Self {
        Self { outputs, history: None, outcomes: &mut [] }
    }
}

/// The numbers that a member keeps while a device suspends it: the state of each loop, and its count.
fn saved_numbers(tape: &Tape) -> usize {
    tape.loops().iter().map(|own| own.states() + 2 + saved_numbers(&own.body)).sum()
}

/// The refusal for something that cannot be cut smaller.
pub fn too_large(call: &Call<'_>, what: &str, bytes: usize) -> Error {
    let (kernel, backend) = (call.kernel(), call.backend());
    let message = format!(
        "{kernel}: {what} takes {bytes} bytes, but a kernel on {} can see only {} at once. Use the cpu backend.",
        backend.name(),
        backend.window_bytes()
    );
    Error::new(ErrorKind::Refused, message)
}

/// The largest box of at most `limit` members that starts at member `first`, as a range on each axis.
fn box_at(shape: &[usize], first: usize, limit: usize) -> Vec<Range<usize>> {
    let (mut inner, mut is_cut) = (shape.iter().product::<usize>(), false);
    let along = |&extent: &usize| {
        inner /= extent;
        let start = first / inner % extent;
        let count = if is_cut { extent } else { (limit / inner).clamp(1, extent - start) };
        let fits = first.is_multiple_of(inner) && inner <= limit;
        is_cut |= fits;
        start..start + if is_cut { count } else { 1 }
    };
    shape.iter().map(along).collect()
}

/// A contiguous copy in the backend's memory, unless the view is there and in reach. Repeats are not copied.
fn bring<R: Real>(call: &Call<'_>, view: &View<'_, R>) -> Result<Option<Array<R>>> {
    let backend = call.backend();
    let in_reach = view.buffer().is_some()
        && view.layout().span().len() * size_of::<R>() <= backend.window_bytes();
    if backend.memory().is_none() || in_reach {
        return Ok(None);
    }
    let distinct = distinct(view, 0..view.shape().len())?;
    let mut copy = call.allocate(distinct.shape())?;
    call.transfer(distinct, copy.view_mut())?;
    Ok(Some(copy))
}

impl<'a, R: Real> Batch<'a, R> {
    pub(crate) fn has_shifts(&self) -> bool {
        self.feeds
            .iter()
            .any(|feed| matches!(feed, Feed::Source { shift, .. } if !shift.is_empty()))
    }

    fn sources_of_rows(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().filter_map(|slot| match slot {
            Slot::Rows { source } => Some(*source),
            _ => None,
        })
    }

    /// The shape and the sources on as few axes as all of them allow, and at least one.
    fn merged(&self) -> Result<(Vec<usize>, Vec<View<'a, R>>)> {
        if self.has_shifts() {
            return Ok((self.shape.clone(), self.sources.clone()));
        }
        // Each new axis, as its extent and the last old axis in it.
        let mut axes: Vec<(usize, usize)> = Vec::new();
        for (axis, &extent) in self.shape.iter().enumerate().filter(|axis| *axis.1 > 1) {
            let continues = |before: usize| {
                let strides = self.sources.iter().map(|source| source.layout().strides());
                strides
                    .into_iter()
                    .all(|strides| strides[before] == strides[axis] * extent as isize)
            };
            match axes.last_mut() {
                Some(last) if continues(last.1) => *last = (last.0 * extent, axis),
                _ => axes.push((extent, axis)),
            }
        }
        if axes.is_empty() {
            axes.push((1, 0));
        }
        let (shape, last): (Vec<_>, _) =
            (axes.iter().map(|axis| axis.0).collect(), self.shape.len());
        let rearrange = |source: &View<'a, R>| {
            let strides = axes
                .iter()
                .map(|axis| axis.1)
                .chain([last])
                .map(|axis| source.layout().strides()[axis]);
            source.clone().rearranged(
                &[&shape[..], &source.shape()[last..]].concat(),
                &strides.collect::<Vec<_>>(),
            )
        };
        let sources = self.sources.iter().map(rearrange).collect::<Result<_>>()?;
        Ok((shape, sources))
    }

    /// The most members in a piece, given the numbers that each array holds for one.
    fn piece_limit(&self, call: &Call<'_>, widths: &[usize]) -> Result<usize> {
        let backend = call.backend();
        let longest_row = self
            .sources_of_rows()
            .map(|source| self.sources[source].shape()[self.shape.len()])
            .max();
        let indexed = longest_row.map_or(usize::MAX, |len| (MAX_INDEX / len).max(1));
        if backend.memory().is_none() {
            return Ok(indexed);
        }
        let widths = || {
            self.sources
                .iter()
                .map(|source| source.shape()[self.shape.len()])
                .chain(widths.iter().copied())
        };
        let widest = widths().max().unwrap_or(1) * size_of::<R>();
        let fitting = (backend.window_bytes() / widest).min(indexed);
        match self.has_shifts() {
            true if fitting < self.members() => {
                Err(too_large(call, "an array", widest * self.members()))
            }
            true => Ok(usize::MAX),
            false if fitting == 0 => Err(too_large(call, "one member", widest)),
            false => {
                Ok(fitting.min(backend.chunk_members(widths().sum::<usize>() * size_of::<R>())))
            }
        }
    }

    /// The short way for the whole batch on the host, since the pieces would be much of a small call's time.
    fn run_in_place(&self, call: &Call<'_>, tape: &Tape, to: Destinations<'_, R>) -> Result<()> {
        let members = self.members();
        let mut results = Results { outcomes: to.outcomes, ..Results::new(Outputs::new()) };
        for view in to.outputs {
            let parts = view.layout().len() / members;
            results.outputs.push(view.reshape([members, parts])?);
        }
        let merged = (self.shape.len() != 1 && !self.sources.is_empty())
            .then(|| self.merged())
            .transpose()?;
        let flat = [members];
        let (shape, sources) =
            merged.as_ref().map_or((&flat[..], &self.sources), |(shape, sources)| (shape, sources));
        let inputs = Inputs {
            shape,
            sources,
            feeds: &self.feeds,
            boundary: self.boundary,
            tables: &[],
            hosts: &self.hosts,
            first: 0,
        };
        call.real_kernels().map(call, tape, &inputs, results)
    }

    /// Runs a program for a range of members.
    pub fn run(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        members: Range<usize>,
        to: Destinations<'_, R>,
    ) -> Result<()> {
        if members.is_empty() {
            return Ok(());
        }
        let expanded =
            tape.expanded(Precision::of(call.backend().admit(call.kernel(), R::DTYPE)?))?;
        let tape = expanded.as_deref().unwrap_or(tape);
        let is_plain =
            |view: &ViewMut<'_, R>| view.buffer().is_none() && view.layout().is_contiguous();
        let is_whole = members.len() == self.members() && call.backend().memory().is_none();
        if is_whole
            && self.tables.is_empty()
            && to.history.is_none()
            && to.outputs.iter().all(is_plain)
        {
            return self.run_in_place(call, tape, to);
        }
        let (history, history_shape) = to.history.unzip();
        let views: Vec<_> = to.outputs.into_iter().chain(history).collect();
        let widths: Vec<_> = views.iter().map(|view| view.layout().len() / members.len()).collect();
        let limit = self.piece_limit(call, &[&widths[..], &[saved_numbers(tape)]].concat())?;
        let mut writers =
            views.into_iter().map(|view| Writer::new(call, view)).collect::<Result<Vec<_>>>()?;
        let resident = |(index, slot): (usize, &Slot)| slot.resident::<R>(call, tape, index);
        let tables = self.tables.iter().enumerate().map(resident).collect::<Result<Vec<_>>>()?;
        let mut table_bytes =
            tables.iter().flatten().map(|table| table.view().layout().len() * size_of::<R>());
        if let Some(bytes) = table_bytes.find(|&bytes| bytes > call.backend().window_bytes()) {
            return Err(too_large(call, "a table", bytes));
        }
        let ((shape, sources), mut first) = (self.merged()?, members.start);
        while first < members.end {
            let ranges = box_at(&shape, first, limit.min(members.end - first));
            let shape: Vec<_> = ranges.iter().map(Range::len).collect();
            let cut = |source: &View<'a, R>| {
                ranges.iter().enumerate().try_fold(source.clone(), |view, (axis, range)| {
                    view.slice(axis, range.clone(), 1)
                })
            };
            let mut views = sources.iter().map(cut).collect::<Result<Vec<_>>>()?;
            let rows = self.sources_of_rows().map(|source| Rows::new(call, &views[source]));
            let rows = rows.collect::<Result<Vec<_>>>()?;
            for (source, rows) in self.sources_of_rows().zip(&rows) {
                views[source] = rows.starts(&shape)?;
            }
            let mut own_tables = rows.iter().map(Rows::table);
            let tables = tables.iter().filter_map(|table| match table {
                Some(table) => Some(Ok(table.view())),
                None => own_tables.next(),
            });
            let tables = tables.collect::<Result<Vec<_>>>()?;
            let copies = views.iter().map(|view| bring(call, view)).collect::<Result<Vec<_>>>()?;
            let staged = views.iter().zip(&copies).map(|(view, copy)| match copy {
                Some(copy) => copy.view().broadcast(view.shape()),
                None => Ok(view.clone()),
            });
            let inputs = Inputs {
                shape: &shape,
                sources: &staged.collect::<Result<Vec<_>>>()?,
                feeds: &self.feeds,
                boundary: self.boundary,
                tables: &tables,
                hosts: &self.hosts,
                first,
            };
            let (done, count) = (first - members.start, inputs.members());
            let elements = |width: usize| done * width..(done + count) * width;
            let windows = writers
                .iter_mut()
                .zip(&widths)
                .map(|(writer, &width)| writer.window(elements(width))?.reshape([count, width]));
            let mut outputs = windows.collect::<Result<Outputs<'_, R>>>()?;
            let history = history_shape.and_then(|[n, slots, parts]| {
                Some(outputs.pop()?.reshape([count, n, slots, parts]))
            });
            let mut history = history.transpose()?;
            history
                .iter_mut()
                .try_for_each(|history| call.kernels().fill(call, R::nan(), history.view_mut()))?;
            let outcomes = to.outcomes.get_mut(done..done + count).unwrap_or_default();
            call.real_kernels().map(
                call,
                tape,
                &inputs,
                Results { outputs, sums: None, outcomes, history },
            )?;
            writers
                .iter_mut()
                .zip(&widths)
                .try_for_each(|(writer, &width)| writer.commit(elements(width)))?;
            first += count;
        }
        Ok(())
    }
}

#[test]
fn boxes_tile_any_range_of_members() {
    let shape = [3, 4, 5];
    for (limit, end) in [(1, 60), (4, 37), (7, 60), (20, 59), (45, 60), (1000, 60)] {
        let mut first = limit % 13;
        while first < end {
            let [a, b, c] =
                <[_; 3]>::try_from(box_at(&shape, first, limit.min(end - first))).unwrap();
            let count = a.len() * b.len() * c.len();
            assert_eq!((a.start * 4 + b.start) * 5 + c.start, first);
            assert_eq!(((a.end - 1) * 4 + b.end - 1) * 5 + c.end, first + count);
            assert!(count <= limit);
            first += count;
        }
        assert_eq!(first, end);
    }
}
