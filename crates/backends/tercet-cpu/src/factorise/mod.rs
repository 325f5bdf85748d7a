//! Batched factorisations: small members one to a SIMD lane, and larger ones by blocks.

mod blocked;
mod interleaved;
mod reading;
mod reflections;
mod room;

use std::sync::{Mutex, PoisonError};

use faer::Par;
use tercet_core::contracts::{Factorisation, Factorise};
use tercet_core::{Call, Result, Status, Statuses, View, ViewMut};

pub(crate) use self::interleaved::{factorise_in_lanes, solve_in_lanes};
pub(crate) use self::room::{Room, fill};
use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Element, RealOf};
use crate::pool::items_in_a_task;
use crate::tuning::{
    MAX_FACTORISED_IN_LANES, MIN_THREADED_ORDER, NANOS_A_MOVED_NUMBER, NANOS_A_PRODUCT,
};

/// Consecutive members of a batch, with their outputs.
struct Members<'a, T> {
    problem: &'a Factorisation,
    /// The index of the first in the whole batch.
    first: usize,
    count: usize,
    inputs: [&'a [T]; 2],
    outputs: [&'a mut [T]; 2],
    failures: &'a Mutex<Vec<(usize, Status)>>,
}

impl<T: Element> Members<'_, T> {
    /// Fails a member with `status`, unless its input is to blame.
    #[cold]
    fn fail(&mut self, member: usize, status: Status) {
        let (read, written) = (self.problem.input_sizes(), self.problem.output_sizes());
        let inputs = [0, 1].map(|input| &self.inputs[input][member * read[input]..]);
        let status = if self.problem.reads_finite(inputs) { status } else { Status::NotFinite };
        for (output, size) in self.outputs.iter_mut().zip(written) {
            output[member * size..][..size].fill(T::not_a_number());
        }
        self.failures
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((self.first + member, status));
    }
}

impl<T: Element> Factorise<T> for Cpu {
    fn factorise(
        &self,
        call: &Call<'_>,
        problem: &Factorisation,
        [a, b]: [View<'_, T>; 2],
        [x, y]: [ViewMut<'_, T>; 2],
    ) -> Result<Statuses> {
        let (batch, read, written) = (problem.batch, problem.input_sizes(), problem.output_sizes());
        let elements: usize = read.iter().chain(&written).sum();
        let (parts, steps) = (T::DTYPE.parts() as f64, problem.rows.min(problem.widths()[0]));
        let nanos = elements as f64
            * parts
            * (2.0 * NANOS_A_MOVED_NUMBER + steps as f64 * parts * NANOS_A_PRODUCT);
        let (threads, in_lanes) = (
            self.pool.threads_for(batch as f64 * nanos),
            steps <= MAX_FACTORISED_IN_LANES && elements <= 3 * MAX_FACTORISED_IN_LANES.pow(2),
        );
        let task =
            if in_lanes { items_in_a_task(nanos, self.level.lanes::<RealOf<T>>()) } else { 1 };
        let (failures, inputs) = (Mutex::default(), [a.as_slice()?, b.as_slice()?]);
        let mut rest = [x.into_slice()?, y.into_slice()?];
        let mut tasks = (0..batch).step_by(task).map(|first| {
            let count = task.min(batch - first);
            let inputs =
                [0, 1].map(|input| &inputs[input][first * read[input]..][..count * read[input]]);
            let outputs = [0, 1].map(|output| {
                rest[output].split_off_mut(..count * written[output]).unwrap_or_default()
            });
            Members { problem, first, count, inputs, outputs, failures: &failures }
        });
        if elements * steps >= MIN_THREADED_ORDER.pow(3) && 2 * batch <= threads {
            tasks.try_for_each(|mut members| {
                call.poll()?;
                self.pool.install(|| blocked::run(&mut members, Par::rayon(threads)))??;
                call.advance(1);
                Ok(())
            })?;
        } else {
            self.pool.run(call, batch as f64 * nanos, tasks, |mut members| {
                if in_lanes {
                    dispatch!(self.level.token, simd => interleaved::run(simd, &mut members));
                } else {
                    blocked::run(&mut members, Par::Seq)?;
                }
                call.advance(members.count);
                Ok(())
            })?;
        }
        Ok(Statuses::from_failures(failures.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }
}
