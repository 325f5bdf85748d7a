//! A task's share of a batch, and its way into the lanes.

use std::sync::{Mutex, PoisonError};

use bytemuck::cast_slice;
use fearless_simd::prelude::*;
use tercet_core::contracts::Decomposition;
use tercet_core::{Scalar, Status};

use crate::pack::{Element, Pack, RealOf};
use crate::strided::{Source, Target};
use crate::transpose::{Rows, load_rows, store_rows};

/// Consecutive members of a batch, with their outputs.
pub struct Members<'a, T: Element> {
    pub problem: &'a Decomposition,
    /// The index of the first in the whole batch.
    pub first: usize,
    pub count: usize,
    pub matrices: &'a [T],
    pub outputs: [&'a mut [RealOf<T>]; 3],
    /// The real numbers of a member in each output.
    pub sizes: [usize; 3],
    pub failures: &'a Mutex<Vec<(usize, Status)>>,
}

impl<'a, T: Element> Members<'a, T> {
    /// Those from `first`, and at most `count`.
    #[inline(always)]
    pub fn matrices(&self, first: usize, count: usize) -> &'a [T] {
        let size = self.problem.order.pow(2);
        &self.matrices[first * size..self.count.min(first + count) * size]
    }

    #[inline(always)]
    pub fn output(&mut self, at: usize, member: usize) -> &mut [RealOf<T>] {
        &mut self.outputs[at][member * self.sizes[at]..][..self.sizes[at]]
    }

    /// Fails a member with `status`, unless its input is to blame.
    #[cold]
    pub fn fail(&mut self, member: usize, status: Status) {
        let is_finite = self.matrices(member, 1).iter().all(|entry| entry.is_finite_number());
        (0..3).for_each(|at| self.output(at, member).fill(Scalar::not_a_number()));
        let failure = (self.first + member, if is_finite { status } else { Status::NotFinite });
        self.failures.lock().unwrap_or_else(PoisonError::into_inner).push(failure);
    }
}

/// Puts a row of `packs.len()` elements in each lane. Spare lanes repeat the last.
#[inline(never)]
pub fn load<S: Simd, T: Element>(simd: S, rows: &[T], count: usize, packs: &mut [Pack<S, T>]) {
    let (source, rows) = (Source::new(cast_slice(rows)), Rows::of::<S, T>(0, count, packs.len()));
    simd.vectorize(
        #[inline(always)]
        || {
            load_rows(
                simd,
                source,
                rows,
                #[inline(always)]
                |index, pack| packs[index] = pack,
            )
        },
    );
}

/// The way back, for the first `count` lanes. A zero's sign could depend on the other lanes, and is dropped.
#[inline(never)]
pub fn store<S: Simd, T: Element>(
    simd: S,
    packs: &[Pack<S, T>],
    count: usize,
    rows: &mut [RealOf<T>],
) {
    let (target, rows) = (Target::new(rows), Rows::of::<S, T>(0, count, packs.len()));
    simd.vectorize(
        #[inline(always)]
        || {
            store_rows(
                simd,
                target,
                rows,
                #[inline(always)]
                |index| packs[index].plus(Pack::zero(simd)),
            )
        },
    );
}
