//! Some members of a batch on the device, and the report that their kernels write.

use std::ops::Range;

use tercet_core::contracts::{Solved, Triangle};
use tercet_core::{Result, Status};

use super::Diagonalisation;
use crate::device::Launch;
use crate::memory::{Buffer, Window};
use crate::shader::{Parameters, Shader};
use crate::tuning::SECONDS_AN_ITERATION;

/// The counters of `Report` in `eigh_common.wgsl`, which the statuses follow.
pub const HEADER_BYTES: usize = 16;

pub(super) struct Chunk<'a> {
    /// With its windows narrowed to these members.
    pub diagonalisation: Diagonalisation<'a>,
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
    pub fn new(diagonalisation: Diagonalisation<'a>, members: Range<usize>) -> Result<Self> {
        let (n, count) = (diagonalisation.problem.order, diagonalisation.problem.subset.len());
        let narrow =
            |window: Window<'a>, each: usize| window.part(members.start * each..members.end * each);
        let diagonalisation = Diagonalisation {
            matrices: narrow(diagonalisation.matrices, n * n),
            values: narrow(diagonalisation.values, count),
            vectors: diagonalisation.vectors.map(|vectors| narrow(vectors, n * count)),
            ..diagonalisation
        };
        let report = diagonalisation
            .device
            .memory
            .take(diagonalisation.call, HEADER_BYTES + 4 * members.len())?;
        diagonalisation.device.memory.write_words(
            diagonalisation.call,
            &report,
            0,
            &[0; HEADER_BYTES / 4],
        )?;
        Ok(Self { diagonalisation, members, log_capacity: 0, report, groups: 0 })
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
        let (diagonalisation, members) = (&self.diagonalisation, self.members.len());
        let subset = &diagonalisation.problem.subset;
        let parameters = Parameters::new(diagonalisation.dtype)
            .real(f64::NAN)
            .words([
                diagonalisation.problem.order,
                members,
                match diagonalisation.problem.triangle {
                    Triangle::Lower => 0,
                    Triangle::Upper => 1,
                    _ => 2,
                },
                subset.start,
                subset.len(),
            ])
            .words([
                diagonalisation.matrices.shift(),
                diagonalisation.values.shift(),
                diagonalisation.vectors.map_or(0, |vectors| vectors.shift()),
            ])
            .words([self.log_capacity, 2, steps.range.start, steps.range.end]);
        let windows = &[&[self.report.window(HEADER_BYTES + 4 * members)], windows].concat();
        let seconds = (share * members as f64 * diagonalisation.seconds_a_member())
            .max(steps.iterations as f64 * SECONDS_AN_ITERATION);
        self.groups = self.groups.wrapping_add(groups as u32);
        diagonalisation
            .device
            .launch(diagonalisation.call, &Launch { shader, parameters, windows, groups, seconds })
    }

    /// Waits for the launches so far, and checks that all ran to their end.
    pub fn counts(&self) -> Result<Counts> {
        let (memory, mut header) = (&self.diagonalisation.device.memory, [0; HEADER_BYTES / 4]);
        memory.read_words(self.diagonalisation.call, &self.report, 0, &mut header)?;
        let [marks, truncated, failures, unfinished] = header;
        if marks != self.groups || truncated != 0 {
            return Err(self.diagonalisation.device.abandoned(self.diagonalisation.call));
        }
        Ok(Counts { failures, unfinished })
    }

    /// Waits, and adds the members that failed or are graded. Their statuses are fetched only if there are any.
    pub fn conclude(self, solved: &mut Solved) -> Result<()> {
        if self.counts()?.failures > 0 {
            let mut codes = vec![0; self.members.len()];
            self.diagonalisation.device.memory.read_words(
                self.diagonalisation.call,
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
        self.diagonalisation.call.advance(self.members.len());
        Ok(())
    }
}
