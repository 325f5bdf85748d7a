//! What all tasks of one call share: the routine, its rows, and how the members are cut into strips.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tercet_codegen::{Access, Accesses, Routine, Signature};
use tercet_core::Result;
use tercet_core::contracts::{Feed, Inputs, Results};
use tercet_core::tape::Tape;
use tercet_program::Precision;

use super::loader::Reader;
use crate::SimdLevel;
use crate::pack::Lane;
use crate::tuning::{
    ASSUMED_TRIPS, MAP_TASKS_MERGED, MEMBERS_FOR_AN_EDGE, NANOS_A_HOST_CALL, NANOS_A_MOVED_NUMBER,
    NANOS_AN_OPERATION, NANOS_IN_A_TASK, SOLVER_TASKS_MERGED, STAGED_BYTES, STENCIL_STRIP_BYTES,
    STRIP_BYTES, VECTORISED_HOST_LANES,
};

/// The routine's rows are those of the outputs, of the sums and of the outcomes, and then those that are read.
pub struct Plan<'a, R> {
    pub level: SimdLevel,
    pub routine: Arc<Routine>,
    pub inputs: &'a Inputs<'a, R>,
    pub tables: Vec<&'a [R]>,
    pub readers: SmallVec<[Reader; 32]>,
    pub written_rows: usize,
    /// Whether an input is what an output held before.
    pub updates: bool,
    /// How many sums each line has.
    pub sums: usize,
    /// The members in a line. Without sums, the whole batch counts as one.
    pub line: usize,
    /// The most members in a strip, which is a part of one line or else whole lines.
    pub strip: usize,
    pub strips: usize,
    pub strips_in_a_line: usize,
    pub strips_in_a_task: usize,
    /// For a stencil whose ends of lines are computed again: its reach along the last axis.
    pub reach: Option<[usize; 2]>,
    /// Whether a host function wants a whole strip at once, on the thread of the call.
    pub is_confined: bool,
    /// The time of all members on one thread, or 0 if they must stay there.
    pub nanos: f64,
}

/// The rows that hold an output of this many parts. Two parts stay together as they lie.
pub fn rows_of(parts: usize) -> usize {
    if parts == 2 { 1 } else { parts }
}

/// The access of each output, and the first row of each array.
fn output_accesses<R: Lane>(
    results: &Results<'_, R>,
    count: usize,
) -> (Accesses, SmallVec<[u32; 8]>) {
    let mut accesses = Accesses::new();
    let mut first_rows = SmallVec::new();
    let mut rows = 0..;
    for output in &results.outputs {
        first_rows.push(rows.start);
        match output.shape()[1] {
            2 => accesses.extend(
                rows.by_ref().take(1).flat_map(|row| [0, 1].map(|part| Access::Pair(row, part))),
            ),
            parts => accesses.extend(rows.by_ref().take(parts).map(Access::Single)),
        }
    }
    accesses.extend(rows.by_ref().take(count - accesses.len()).map(Access::Single));
    first_rows.push(rows.start);
    (accesses, first_rows)
}

/// Whether a feed and the next are two numbers that lie together, in members that follow each other.
fn starts_a_pair<R: Lane>(inputs: &Inputs<'_, R>, feed: usize) -> bool {
    let [
        Feed::Source { source, part, shift },
        Feed::Source { source: next, part: next_part, shift: next_shift },
        ..,
    ] = &inputs.feeds[feed..]
    else {
        return false;
    };
    let is_unshifted = shift.iter().chain(next_shift).all(|&step| step == 0);
    (source, part + 1) == (next, *next_part)
        && is_unshifted
        && inputs.sources[*source].layout().strides().ends_with(&[2, 1])
}

/// How far a stencil reaches back and ahead along the last axis, if that concerns few members.
fn short_reach<R: Lane>(inputs: &Inputs<'_, R>) -> Option<[usize; 2]> {
    let mut reach = [0; 2];
    for feed in inputs.feeds {
        if let Feed::Source { shift, .. } = feed
            && let Some(&step) = shift.last()
        {
            let side = &mut reach[usize::from(step > 0)];
            *side = step.unsigned_abs().max(*side);
        }
    }
    let most = inputs.shape[inputs.shape.len() - 1] / MEMBERS_FOR_AN_EDGE;
    (1..=most).contains(&(reach[0] + reach[1])).then_some(reach)
}

impl<'a, R: Lane> Plan<'a, R> {
    pub fn new(
        level: SimdLevel,
        threads: usize,
        tape: &Tape,
        inputs: &'a Inputs<'a, R>,
        results: &Results<'_, R>,
    ) -> Result<Self> {
        let members = inputs.members();
        let (outputs, first_rows) = output_accesses(results, tape.outputs().len());
        let written_rows = first_rows[results.outputs.len()];
        let mut readers = SmallVec::<[Reader; 32]>::new();
        let mut accesses = Accesses::new();
        while let Some(feed) = inputs.feeds.get(accesses.len()) {
            let place = accesses.len();
            let row = written_rows + readers.len() as u32;
            match *feed {
                Feed::Value(_) => accesses.push(Access::Uniform),
                Feed::Previous { output, part } if results.outputs[output].shape()[1] == 2 => {
                    accesses.push(Access::Pair(first_rows[output], part as u8));
                }
                Feed::Previous { output, .. } => accesses.push(Access::Single(first_rows[output])),
                Feed::Source { .. } if starts_a_pair(inputs, place) => {
                    accesses.extend([0, 1].map(|part| Access::Pair(row, part)));
                    readers.push(Reader { feed: place, width: 2 });
                }
                Feed::Source { .. } if tape.reads(place) => {
                    accesses.push(Access::Single(row));
                    readers.push(Reader { feed: place, width: 1 });
                }
                Feed::Source { .. } => accesses.push(Access::Uniform),
            }
        }
        accesses.extend(outputs);
        let signature = Signature {
            accesses,
            precision: Precision::of(R::DTYPE),
            instructions: level.instructions(),
            is_narrow: members <= level.lanes::<R>(),
        };
        let routine = Routine::of(tape, signature)?;
        let block = routine.lanes();

        let rows = written_rows as usize + readers.len();
        let operations = tape.cost_with_trips(ASSUMED_TRIPS);
        routine.spend((operations * members.div_ceil(block) as f64) as u64);
        let in_hosts = if tape.calls_host() {
            NANOS_A_HOST_CALL * operations / tape.cost() as f64
        } else {
            0.0
        };
        let nanos = operations * NANOS_AN_OPERATION * size_of::<R>() as f64
            + rows as f64 * NANOS_A_MOVED_NUMBER
            + in_hosts;
        let is_confined = inputs.hosts.iter().any(|host| host.is_vectorised());
        let sums = results.sums.as_ref().map_or(0, |sums| sums.shape()[1]);
        let line = if sums > 0 { inputs.shape[inputs.shape.len() - 1] } else { members };
        let updates = inputs.feeds.iter().any(|feed| matches!(feed, Feed::Previous { .. }));
        // With a wrong neighbour a loop might not end, and a host function might raise.
        let reach = short_reach(inputs).filter(|_| {
            let is_straight = tape.loops().is_empty() && !tape.calls_host();
            let has_plain_rows = written_rows as usize == results.outputs.len()
                && tape.outputs().len() == results.outputs.len()
                && readers.iter().all(|reader| reader.width == 1);
            is_straight && has_plain_rows && !updates
        });
        let longest =
            if reach.is_some() { STENCIL_STRIP_BYTES } else { STRIP_BYTES } / size_of::<R>();
        let strip = match () {
            // The strips set the order of a sum, so they depend on nothing but the line.
            _ if sums > 0 && line < longest => longest / line * line,
            _ if sums > 0 => longest,
            _ if is_confined => VECTORISED_HOST_LANES / (1 + inputs.feeds.len() / 16),
            _ if tape.calls_host() => members.div_ceil(4 * threads).min(block),
            _ => longest
                .min(STAGED_BYTES / (rows * size_of::<R>()))
                .min((NANOS_IN_A_TASK / nanos) as usize)
                .max(1)
                .next_multiple_of(block),
        };
        let strip = strip.clamp(1, members);

        let strips_in_a_line = line.div_ceil(strip);
        let strips = if strips_in_a_line > 1 {
            members / line * strips_in_a_line
        } else {
            members.div_ceil(strip)
        };
        let least = ((NANOS_IN_A_TASK / (nanos * strip as f64)) as usize).max(1);
        let merged = if tape.loops().is_empty() { MAP_TASKS_MERGED } else { SOLVER_TASKS_MERGED };
        Ok(Self {
            tables: inputs.tables.iter().map(|table| table.as_slice()).collect::<Result<_>>()?,
            updates,
            reach,
            strips_in_a_task: if threads == 1 {
                strips
            } else {
                (strips / (8 * threads)).clamp(least, merged * least)
            },
            nanos: if is_confined { 0.0 } else { members as f64 * nanos },
            written_rows: written_rows as usize,
            level,
            routine,
            inputs,
            readers,
            sums,
            line,
            strip,
            strips,
            strips_in_a_line,
            is_confined,
        })
    }

    /// The members of some strips.
    pub fn members(&self, strips: Range<usize>) -> Range<usize> {
        let first = |strip: usize| match self.strips_in_a_line {
            1 => self.inputs.members().min(strip * self.strip),
            count => strip / count * self.line + strip % count * self.strip,
        };
        first(strips.start)..first(strips.end)
    }

    /// The sums that some strips leave: those of each part of a line.
    pub fn partial_sums(&self, strips: Range<usize>) -> usize {
        self.sums
            * if self.strips_in_a_line > 1 {
                strips.len()
            } else {
                self.members(strips).len() / self.line
            }
    }
}
