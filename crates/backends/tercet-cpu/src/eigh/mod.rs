//! The batched Hermitian eigensolver, in three methods chosen by the order.
//!
//! Each scales the matrix by a power of two and reduces it to a real tridiagonal by Householder
//! reflections. [`interleaved`] holds one matrix in each SIMD lane throughout. [`strips`] vectorises
//! within a matrix, and shares the lanes only for the QL iteration, which is bound by latency.
//! [`blocked`] is faer, and leaves to `strips` any matrix that it fails on.
//! In the first two, no lane's arithmetic depends on another's. Each also checks, as it loads a matrix,
//! whether that is Hermitian and whether it is graded.

mod blocked;
mod householder;
mod interleaved;
mod packing;
mod ql;
mod scaling;
mod strips;
mod vectors;

use std::sync::{Mutex, PoisonError};

use tercet_core::contracts::{Eigh, EighProblem, Solved, with_small_eigenvalues};
use tercet_core::{Call, Result, Scalar, Status, Statuses, View, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Element, RealOf};
use crate::pool::items_in_a_task;
use crate::tuning::{
    MAX_INTERLEAVED_ORDER, MAX_INTERLEAVED_ORDER_FOR_VALUES, MAX_STRIP_ORDER, MIN_THREADED_ORDER,
    QL_PACKS,
};

/// Consecutive members of a batch, with their outputs.
struct Members<'a, T: Element> {
    problem: &'a EighProblem,
    /// The index of the first in the whole batch.
    first: usize,
    matrices: &'a [T],
    values: &'a mut [RealOf<T>],
    /// Empty if the vectors are not wanted.
    vectors: &'a mut [T],
    failures: &'a Mutex<Vec<(usize, Status)>>,
    graded: &'a Mutex<Vec<usize>>,
}

impl<'a, T: Element> Members<'a, T> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.values.len() / self.problem.subset.len()
    }

    #[inline(always)]
    fn matrix(&self, member: usize) -> &'a [T] {
        let size = self.problem.order * self.problem.order;
        &self.matrices[member * size..][..size]
    }

    /// A member's values, and its vectors if they are wanted.
    #[inline(always)]
    fn outputs(&mut self, member: usize) -> (&mut [RealOf<T>], &mut [T]) {
        let count = self.problem.subset.len();
        let size = if self.vectors.is_empty() { 0 } else { self.problem.order * count };
        (&mut self.values[member * count..][..count], &mut self.vectors[member * size..][..size])
    }

    #[cold]
    fn report_graded(&self, member: usize) {
        self.graded.lock().unwrap_or_else(PoisonError::into_inner).push(self.first + member);
    }

    #[cold]
    fn fail(&mut self, member: usize, status: Status) {
        let (values, vectors) = self.outputs(member);
        values.fill(Scalar::not_a_number());
        vectors.fill(T::not_a_number());
        self.failures
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((self.first + member, status));
    }
}

fn is_interleaved(order: usize, vectors: bool) -> bool {
    order <= if vectors { MAX_INTERLEAVED_ORDER } else { MAX_INTERLEAVED_ORDER_FOR_VALUES }
}

/// A rough time for one matrix, to size tasks by.
fn nanos_a_matrix<T: Element>(order: usize, vectors: bool) -> f64 {
    let n = order as f64;
    let cubic = if vectors { 0.04 } else { 0.015 } * size_of::<T>() as f64 / 2.0;
    n * n * (3.0 + cubic * n)
}

impl Cpu {
    fn solve_in_lanes<T: Element>(&self, members: &mut Members<'_, T>) {
        if is_interleaved(members.problem.order, !members.vectors.is_empty()) {
            dispatch!(self.level.token, simd => interleaved::solve(simd, members));
        } else {
            dispatch!(self.level.token, simd => strips::solve(simd, members));
        }
    }
}

impl<T: Element> Eigh<T> for Cpu {
    fn eigh(
        &self,
        call: &Call<'_>,
        problem: &EighProblem,
        matrices: View<'_, T>,
        values: ViewMut<'_, RealOf<T>>,
        vectors: Option<ViewMut<'_, T>>,
    ) -> Result<Statuses> {
        with_small_eigenvalues(
            call,
            problem,
            matrices,
            values,
            vectors,
            &|call, problem, a, w, v| self.solve_normwise(call, problem, a, w, v),
        )
    }
}

impl Cpu {
    fn solve_normwise<T: Element>(
        &self,
        call: &Call<'_>,
        problem: &EighProblem,
        matrices: View<'_, T>,
        values: ViewMut<'_, RealOf<T>>,
        vectors: Option<ViewMut<'_, T>>,
    ) -> Result<Solved> {
        let (batch, n, count) = (problem.batch, problem.order, problem.subset.len());
        let nanos = nanos_a_matrix::<T>(n, vectors.is_some());
        let threads = self.pool.threads_for(batch as f64 * nanos);
        let one_at_a_time = n >= MIN_THREADED_ORDER && 2 * batch <= threads;
        let task = match n {
            _ if is_interleaved(n, vectors.is_some()) => {
                let full = items_in_a_task(nanos, QL_PACKS * self.level.lanes::<RealOf<T>>());
                full.min(batch.div_ceil(threads).next_multiple_of(self.level.lanes::<RealOf<T>>()))
            }
            _ if n <= MAX_STRIP_ORDER && !one_at_a_time => batch
                .div_ceil(threads)
                .div_ceil(batch.div_ceil(threads * strips::group_size::<T>(n))),
            _ => 1,
        };
        let (failures, graded) = (Mutex::default(), Mutex::default());
        let vectors = vectors.map(ViewMut::into_slice).transpose()?.unwrap_or_default();
        let mut vectors = vectors.chunks_mut(task * n * count);
        let parts = matrices
            .as_slice()?
            .chunks(task * n * n)
            .zip(values.into_slice()?.chunks_mut(task * count));
        let mut tasks = parts.enumerate().map(|(index, (matrices, values))| {
            let vectors = vectors.next().unwrap_or_default();
            Members {
                problem,
                first: index * task,
                matrices,
                values,
                vectors,
                failures: &failures,
                graded: &graded,
            }
        });
        if one_at_a_time {
            tasks.try_for_each(|mut members| {
                call.poll()?;
                if !self
                    .pool
                    .install(|| blocked::solve(&mut members, faer::Par::rayon(threads)))??
                {
                    self.solve_in_lanes(&mut members);
                }
                call.advance(1);
                Ok(())
            })?;
        } else {
            self.pool.run(call, batch as f64 * nanos, tasks, |mut members| {
                if n <= MAX_STRIP_ORDER || !blocked::solve(&mut members, faer::Par::Seq)? {
                    self.solve_in_lanes(&mut members);
                }
                call.advance(members.len());
                Ok(())
            })?;
        }
        let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut graded: Vec<_> = graded.into_inner().unwrap_or_else(PoisonError::into_inner);
        graded.sort_unstable();
        Ok(Solved { statuses: Statuses::from_failures(failures), graded })
    }
}
