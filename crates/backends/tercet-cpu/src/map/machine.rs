//! Runs a routine's frames, and serves what they ask for.

#![expect(unsafe_code, reason = "rows are passed by their addresses")]

use std::ops::Range;

use smallvec::SmallVec;
use tercet_codegen::{Engine, Frame, Line, Request};
use tercet_core::contracts::Feed;
use tercet_core::{Call, Result};

use super::parking::{Parking, Site};
use super::plan::{Plan, rows_of};
use super::sinks::Sinks;
use crate::pack::Lane;

/// Which members a frame holds, counted from the first of the task.
#[derive(Clone, Copy)]
enum Members<'a> {
    From(usize),
    Listed(&'a [usize]),
}

impl Members<'_> {
    fn at(self, cursor: usize, lane: usize) -> usize {
        match self {
            Self::From(first) => first + cursor + lane,
            Self::Listed(members) => members[lane % members.len()],
        }
    }
}

/// One thread's means to run a routine. For a vectorised host function it has a frame for each block of a strip, and
/// these take turns, so that all can be served by one call.
pub struct Machine<'a, R> {
    call: &'a Call<'a>,
    plan: &'a Plan<'a, R>,
    frames: SmallVec<[Frame<'a, R>; 1]>,
    parking: Parking<'a, R>,
}

impl<'a, R: Lane> Machine<'a, R> {
    pub fn new(call: &'a Call<'a>, plan: &'a Plan<'a, R>, lines: &'a mut [Line]) -> Self {
        let uniform = |place: usize| {
            if let Feed::Value(value) = plan.inputs.feeds[place] { value } else { R::zero() }
        };
        let frames = lines.chunks_mut(plan.routine.frame_lines());
        let frames =
            frames.map(|lines| Frame::new(&plan.routine, lines, uniform, &plan.tables)).collect();
        Self { call, plan, frames, parking: Parking::default() }
    }

    pub fn parked(&self) -> usize {
        self.parking.len()
    }

    /// Runs members from their start. A solver's may be parked, and then leave results that mean nothing.
    ///
    /// # Safety
    ///
    /// The rows must be as [`Frame::resume`] asks.
    pub unsafe fn run(
        &mut self,
        rows: &[*mut R],
        members: Range<usize>,
        sinks: &mut Sinks<'_, R>,
    ) -> Result<()> {
        let block = self.plan.routine.lanes();
        if self.plan.inputs.hosts.is_empty() {
            self.frames[0].start(rows, members.len());
            // SAFETY: by the caller's word.
            return unsafe {
                self.advance(0, Members::From(members.start), sinks, sinks.len > block)
            }
            .map(drop);
        }
        let pairs = sinks
            .targets
            .iter()
            .flat_map(|own| std::iter::repeat_n(own.parts == 2, rows_of(own.parts)));
        let mut widths: Vec<_> = pairs.map(|is_pair| 1 + usize::from(is_pair)).collect();
        widths.resize(self.plan.written_rows, 1);
        widths.extend(self.plan.readers.iter().map(|reader| reader.width));
        let share = if self.plan.is_confined { block } else { members.len() };
        let firsts: Vec<_> = members.clone().step_by(share).collect();
        let mut requests = Vec::with_capacity(firsts.len());
        for (frame, &first) in firsts.iter().enumerate() {
            let own = rows
                .iter()
                .zip(&widths)
                .map(|(row, width)| row.wrapping_add(frame * share * width));
            self.frames[frame]
                .start(&own.collect::<SmallVec<[_; 32]>>(), share.min(members.end - first));
            // SAFETY: by the caller's word, and each frame has its own part of the rows.
            requests.push(unsafe { self.advance(frame, Members::From(first), sinks, false) }?);
        }
        // In the order of the code, round and round, so that frames in a loop stay together.
        let mut last = usize::MAX;
        loop {
            let waiting = (0..requests.len()).filter(|&frame| requests[frame].is_some());
            let number = |frame: usize| self.frames[frame].request_number();
            let Some(next) = waiting
                .clone()
                .map(number)
                .min_by_key(|&own| own.wrapping_sub(last.wrapping_add(1)))
            else {
                return Ok(());
            };
            let served: Vec<_> = waiting.filter(|&frame| number(frame) == next).collect();
            self.call_host(requests[served[0]], &served, |frame| sinks.first + firsts[frame])?;
            for frame in served {
                // SAFETY: as above.
                requests[frame] =
                    unsafe { self.advance(frame, Members::From(firsts[frame]), sinks, false) }?;
            }
            last = next;
        }
    }

    /// Runs a block of parked members, and returns the one in each lane. Some may be parked again.
    ///
    /// # Safety
    ///
    /// Each row that is written must hold a block.
    pub unsafe fn run_parked(
        &mut self,
        rows: &[*mut R],
        sinks: &mut Sinks<'_, R>,
    ) -> Result<Vec<usize>> {
        let members = self.parking.release(&mut self.frames[0], rows);
        let has_company = self.parking.len() > 0 || members.len() == self.plan.routine.lanes();
        // SAFETY: by the caller's word.
        unsafe { self.advance(0, Members::Listed(&members), sinks, has_company) }?;
        Ok(members)
    }

    /// Resumes a frame until it ends or wants a host function.
    unsafe fn advance(
        &mut self,
        frame: usize,
        members: Members<'_>,
        sinks: &mut Sinks<'_, R>,
        may_park: bool,
    ) -> Result<Option<&'a Request>> {
        let frame = &mut self.frames[frame];
        // SAFETY: by the caller's word.
        while let Some(request) = unsafe { frame.resume(Engine::Best) } {
            let cursor = frame.cursor();
            match request {
                Request::Host { .. } => return Ok(Some(request)),
                Request::Record { mask, slot, values }
                    if let Some(history) = &mut sinks.history =>
                {
                    for lane in frame.chosen(*mask) {
                        let slot = frame.lanes(*slot)[lane].widen() as usize;
                        history.record(
                            members.at(cursor, lane),
                            slot,
                            values.iter().map(|&value| frame.lanes(value)[lane]),
                        );
                    }
                }
                Request::Regroup { running, state } if may_park => {
                    let site =
                        Site { request_number: frame.request_number(), running: *running, state };
                    self.parking.offer(frame, site, |lane| members.at(cursor, lane));
                    self.call.poll()?;
                }
                _ => self.call.poll()?,
            }
        }
        Ok(None)
    }

    /// One call for all frames that stand at a request. `first_of` gives the first member of a frame's run.
    fn call_host(
        &mut self,
        request: Option<&Request>,
        frames: &[usize],
        first_of: impl Fn(usize) -> usize,
    ) -> Result<()> {
        let Some(Request::Host { slot, mask, args, results }) = request else { return Ok(()) };
        self.call.poll()?;
        let mut lanes = Vec::with_capacity(frames.len() * self.plan.routine.lanes());
        let mut members = Vec::with_capacity(lanes.capacity());
        // Each frame, and where its lanes are among all.
        let mut shares = Vec::with_capacity(frames.len());
        for &frame in frames {
            let start = lanes.len();
            let first = self.plan.inputs.first + first_of(frame) + self.frames[frame].cursor();
            lanes.extend(self.frames[frame].chosen(*mask));
            members.extend(lanes[start..].iter().map(|lane| first + lane));
            shares.push((frame, start..lanes.len()));
        }
        let mut inputs = Vec::with_capacity(args.len() * lanes.len());
        for &arg in args {
            for (frame, share) in &shares {
                let values = self.frames[*frame].lanes(arg);
                inputs.extend(lanes[share.clone()].iter().map(|&lane| values[lane].widen()));
            }
        }
        let mut outputs = vec![0.0; results.len() * lanes.len()];
        self.plan.inputs.hosts[*slot as usize].call(&members, &inputs, &mut outputs)?;
        for (&result, values) in results.iter().zip(outputs.chunks(lanes.len())) {
            for (frame, share) in &shares {
                let target = self.frames[*frame].lanes_mut(result);
                for (&lane, &value) in lanes[share.clone()].iter().zip(&values[share.clone()]) {
                    target[lane] = R::of(value);
                }
            }
        }
        Ok(())
    }
}
