//! One thread's share of a program's members, strip by strip.

use std::ops::Range;

use smallvec::SmallVec;
use tercet_codegen::Line;
use tercet_core::{Call, Result};

use super::edges::Edges;
use super::loader::Loader;
use super::machine::Machine;
use super::plan::{Plan, rows_of};
use super::rows::Rows;
use super::sinks::Sinks;
use crate::level::dispatch;
use crate::pack::Lane;
use crate::scratch::Scratch;
use crate::tuning::{ALIGNED_TASK, SHORT_STRIP};

/// A sum has this many chains, whatever the width of the vectors.
const CHAINS: usize = 32;

struct Task<'t, 'a, R: 'static> {
    plan: &'a Plan<'a, R>,
    loader: &'t mut Loader<'a, R>,
    machine: Machine<'a, R>,
    edges: Option<Edges<R>>,
    /// A strip of each row that is written.
    staged: Rows<R>,
    /// The address of each row of the present run.
    rows: SmallVec<[*mut R; 32]>,
}

pub fn run<R: Lane>(call: &Call<'_>, plan: &Plan<'_, R>, mut sinks: Sinks<'_, R>) -> Result<()> {
    let block = plan.routine.lanes();
    let width = plan.strip.min(sinks.len).next_multiple_of(block);
    let frames = if plan.is_confined { width / block } else { 1 };
    let mut lines = Scratch::large(frames * plan.routine.frame_lines(), Line::default())?;
    let has_pairs = sinks.targets.iter().any(|target| target.parts == 2);
    let loader = &mut Loader::new(plan.inputs, &plan.readers, block, width, plan.reach.is_some());
    loader.find_sources()?;
    let task = &mut Task {
        loader,
        machine: Machine::new(call, plan, &mut lines),
        staged: Rows::new(plan.written_rows, width << usize::from(has_pairs)),
        edges: plan.reach.map(|reach| Edges::new(plan, reach)),
        rows: SmallVec::new(),
        plan,
    };
    // A vector that straddles two cache lines costs two loads.
    let is_worth_aligning =
        plan.sums == 0 && plan.inputs.hosts.is_empty() && sinks.len > ALIGNED_TASK;
    let lead = if is_worth_aligning { task.loader.lead(sinks.first) } else { 0 };
    let mut start = 0;
    while start < sinks.len {
        let line_end = if plan.strips_in_a_line > 1 {
            start + plan.line - (sinks.first + start) % plan.line
        } else {
            usize::MAX
        };
        let end = if start < lead { lead } else { sinks.len.min(start + plan.strip).min(line_end) };
        task.strip(start..end, &mut sinks)?;
        let is_last = end == sinks.len;
        task.run_parked(&mut sinks, is_last)?;
        call.advance(end - start);
        if !is_last {
            call.poll()?;
        }
        start = end;
    }
    Ok(())
}

impl<R: Lane> Task<'_, '_, R> {
    fn strip(&mut self, members: Range<usize>, sinks: &mut Sinks<'_, R>) -> Result<()> {
        let ragged = members.len() % self.plan.routine.lanes();
        // A host function would be called twice, and for a short strip a second run costs more than the copies.
        let is_one_run = !self.plan.inputs.hosts.is_empty() || members.len() < SHORT_STRIP;
        let whole = if ragged > 0 && is_one_run { 0 } else { members.len() - ragged };
        if whole > 0 {
            self.part(members.start..members.start + whole, 0, sinks, false)?;
        }
        if whole < members.len() {
            self.part(members.start + whole..members.end, whole, sinks, true)?;
        }
        let count = self.plan.sums;
        let first_row = self.plan.written_rows - count;
        let len = members.len().min(self.plan.line);
        for line in 0..if count > 0 { members.len() / len } else { 0 } {
            for (row, sum) in
                (first_row..).zip(sinks.partial_sums.split_off_mut(..count).unwrap_or_default())
            {
                let terms = &self.staged.row(row)[line * len..][..len];
                *sum = dispatch!(self.plan.level.token, _simd => total(terms));
            }
        }
        Ok(())
    }

    /// Points the written rows at their places in the strip, from `column` on.
    fn stage_rows(&mut self, column: usize, sinks: &Sinks<'_, R>) {
        self.rows.clear();
        self.rows.extend(self.staged.iter_mut().map(|row| row[column..].as_mut_ptr()));
        let mut row = 0;
        for target in &sinks.targets {
            if target.parts == 2 {
                self.rows[row] = self.rows[row].wrapping_add(column);
            }
            row += rows_of(target.parts);
        }
    }

    /// Runs members that start at a column of the strip. Unless they `are_staged`, they fill whole blocks, and
    /// results go straight to their targets where they can.
    fn part(
        &mut self,
        members: Range<usize>,
        column: usize,
        sinks: &mut Sinks<'_, R>,
        are_staged: bool,
    ) -> Result<()> {
        let mut row = 0;
        for target in sinks.targets.iter_mut().filter(|_| are_staged && self.plan.updates) {
            let parts = target.parts;
            if target.is_a_row() {
                let old = target.members(members.clone());
                self.staged.row_mut(row)[column * parts..][..old.len()].copy_from_slice(old);
            }
            row += rows_of(parts);
        }
        self.stage_rows(column, sinks);
        let mut row = 0;
        for target in sinks.targets.iter_mut().filter(|_| !are_staged) {
            if target.is_a_row() {
                self.rows[row] = target.members(members.clone()).as_mut_ptr();
            }
            row += rows_of(target.parts);
        }
        self.loader.load(sinks.first + members.start..sinks.first + members.end);
        self.rows.extend(self.loader.rows().map(|row| row.as_ptr().cast_mut()));
        #[expect(unsafe_code, reason = "rows are passed by their addresses")]
        // SAFETY: staged and loaded rows hold whole blocks, and so do the targets' unless they are staged. Only the
        // rows of the outputs are written.
        unsafe { self.machine.run(&self.rows, members.clone(), sinks) }?;
        sinks.collect(members.clone(), &self.staged, column, are_staged);
        let Some(edges) = &mut self.edges else { return Ok(()) };
        edges.mend(self.loader, &mut self.machine, members.start, sinks)
    }

    /// Runs members that were parked, while they fill a block or if no others are to come.
    fn run_parked(&mut self, sinks: &mut Sinks<'_, R>, is_last: bool) -> Result<()> {
        while self.machine.parked() >= if is_last { 1 } else { self.plan.routine.lanes() } {
            let count = self.rows.len();
            self.stage_rows(0, sinks);
            self.rows.resize(count, std::ptr::null_mut());
            #[expect(unsafe_code, reason = "rows are passed by their addresses")]
            // SAFETY: each staged row holds a block, and a member that has been parked reads no row.
            let members = unsafe { self.machine.run_parked(&self.rows, sinks) }?;
            for (lane, member) in members.into_iter().enumerate() {
                sinks.collect(member..member + 1, &self.staged, lane, true);
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn total<R: Lane>(terms: &[R]) -> f64 {
    let (groups, rest) = terms.as_chunks::<CHAINS>();
    let mut chains = [R::zero(); CHAINS];
    for group in groups {
        for chain in 0..CHAINS {
            chains[chain] += group[chain];
        }
    }
    // This keeps the compiler from breaking the vectors above into single numbers.
    let chains = std::hint::black_box(chains);
    let mut sums = [0.0; 4];
    for terms in
        chains.chunks(4).take(if groups.is_empty() { 0 } else { CHAINS }).chain(rest.chunks(4))
    {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term.widen());
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}
