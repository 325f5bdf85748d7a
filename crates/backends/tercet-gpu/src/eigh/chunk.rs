//! Some members of a batch on the device, and the report that their kernels write.

use std::ops::Range;

use tercet_core::contracts::{Solved, Triangle};
use tercet_core::{Result, Status};

use super::Job;
use crate::device::Launch;
use crate::memory::{Buffer, Window};
use crate::shader::{Parameters, Shader};
use crate::tuning::SECONDS_AN_ITERATION;

/// The counters of `Report` in `eigh_common.wgsl`, which the statuses follow.
pub const HEADER_BYTES: usize = 16;

pub(super) struct Chunk<'a> {
    /// With its windows narrowed to these members.
    pub job: Job<'a>,
    pub members: Range<usize>,
    /// Entries in each member's log of rotations.
    pub log_capacity: usize,
    report: Buffer,
    /// Workgroups launched so far, each of which must leave a mark.
    groups: u32,
}

/// The part of a stage that one launch does.
#[derive(Clone)]
pub(super) struct Steps {
    pub range: Range<usize>,
    /// The loop iterations of each thread, which no number of cores shortens.
    pub iterations: usize,
}

/// The counters so far.
pub(super) struct Counts {
    failures: u32,
    /// Members that filled their log, summed over all launches.
    pub unfinished: u32,
}

impl<'a> Chunk<'a> {
    pub fn new(job: Job<'a>, members: Range<usize>) -> Result<Self> {
        let (n, count) = (job.problem.order, job.problem.subset.len());
        let narrow =
            |window: Window<'a>, each: usize| window.part(members.start * each..members.end * each);
        let job = Job {
            matrices: narrow(job.matrices, n * n),
            values: narrow(job.values, count),
            vectors: job.vectors.map(|vectors| narrow(vectors, n * count)),
            ..job
        };
        let report = job.device.memory.take(job.call, HEADER_BYTES + 4 * members.len())?;
        job.device.memory.write_words(&report, 0, &[0; HEADER_BYTES / 4])?;
        Ok(Self { job, members, log_capacity: 0, report, groups: 0 })
    }

    /// Launches a kernel that takes `share` of the whole time. `windows` follow the report.
    pub fn launch(
        &mut self,
        shader: &Shader,
        windows: &[Window<'_>],
        groups: usize,
        steps: Steps,
        share: f64,
    ) -> Result<()> {
        let (job, members) = (&self.job, self.members.len());
        let subset = &job.problem.subset;
        let parameters = Parameters::new(job.dtype)
            .real(f64::NAN)
            .words([
                job.problem.order,
                members,
                match job.problem.triangle {
                    Triangle::Lower => 0,
                    Triangle::Upper => 1,
                    _ => 2,
                },
                subset.start,
                subset.len(),
            ])
            .words([
                job.matrices.shift(),
                job.values.shift(),
                job.vectors.map_or(0, |vectors| vectors.shift()),
            ])
            .words([self.log_capacity, 2, steps.range.start, steps.range.end]);
        let windows = &[&[self.report.window(HEADER_BYTES + 4 * members)], windows].concat();
        let seconds = (share * members as f64 * job.seconds_a_member())
            .max(steps.iterations as f64 * SECONDS_AN_ITERATION);
        self.groups = self.groups.wrapping_add(groups as u32);
        job.device.launch(job.call, &Launch { shader, parameters, windows, groups, seconds })
    }

    /// Waits for the launches so far, and checks that all ran to their end.
    pub fn counts(&self) -> Result<Counts> {
        let (memory, mut header) = (&self.job.device.memory, [0; HEADER_BYTES / 4]);
        memory.read_words(self.job.call, &self.report, 0, &mut header)?;
        let [marks, truncated, failures, unfinished] = header;
        if marks != self.groups || truncated != 0 {
            return Err(self.job.device.abandoned(self.job.call));
        }
        Ok(Counts { failures, unfinished })
    }

    /// Waits, and adds the members that failed or are graded. Their statuses are fetched only if there are any.
    pub fn conclude(self, solved: &mut Solved) -> Result<()> {
        if self.counts()?.failures > 0 {
            let mut codes = vec![0; self.members.len()];
            self.job.device.memory.read_words(
                self.job.call,
                &self.report,
                HEADER_BYTES / 4,
                &mut codes,
            )?;
            for (member, code) in self.members.clone().zip(codes) {
                match code {
                    0 => {}
                    1 => solved.statuses.push(member, Status::NotFinite),
                    2 => solved.statuses.push(member, Status::Overflow),
                    4 => solved.statuses.push(member, Status::NotHermitian),
                    5 => solved.graded.push(member),
                    _ => solved.statuses.push(member, Status::NotConverged),
                }
            }
        }
        self.job.call.advance(self.members.len());
        Ok(())
    }
}
