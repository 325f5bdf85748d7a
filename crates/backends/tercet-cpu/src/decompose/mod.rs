//! Determinants, singular values, general eigenproblems and exponentials: small members one to a SIMD lane, and
//! larger ones by faer. No lane's arithmetic depends on another's.

mod balance;
mod bidiagonal;
mod determinant;
mod eig;
mod exponential;
mod large;
mod members;
mod pfaffian;
mod product;
mod reflection;
mod scaling;
mod schur;
mod svd;

use std::sync::{Mutex, PoisonError};

use faer::Par;
use members::Members;
use tercet_core::contracts::{Decompose, Decomposition, Quantity};
use tercet_core::{Call, Result, Statuses, View, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Element, RealOf};
use crate::pool::items_in_a_task;
use crate::tuning::{
    MAX_DECOMPOSED_IN_LANES, MAX_EXPONENTIAL_IN_LANES, MAX_FACTORISED_IN_LANES, MIN_THREADED_ORDER,
    NANOS_A_MOVED_NUMBER, NANOS_A_PRODUCT,
};

/// The largest order that goes to the lanes, and the work of a member in products of its order.
fn method(quantity: Quantity) -> (usize, f64) {
    match quantity {
        Quantity::Svd { vectors } => (MAX_DECOMPOSED_IN_LANES, if vectors { 8.0 } else { 3.0 }),
        Quantity::Eig { vectors } => (MAX_DECOMPOSED_IN_LANES, if vectors { 20.0 } else { 8.0 }),
        Quantity::Exponential => (MAX_EXPONENTIAL_IN_LANES, 6.0),
        _ => (MAX_FACTORISED_IN_LANES, 0.5),
    }
}

impl Cpu {
    fn decompose_in_lanes<T: Element>(&self, members: &mut Members<'_, T>) -> Result<()> {
        let token = self.level.token;
        match members.problem.quantity {
            Quantity::Svd { .. } => return dispatch!(token, simd => svd::in_lanes(simd, members)),
            Quantity::Eig { .. } => return dispatch!(token, simd => eig::in_lanes(simd, members)),
            Quantity::Exponential => dispatch!(token, simd => exponential::in_lanes(simd, members)),
            Quantity::Pfaffian => dispatch!(token, simd => pfaffian::in_lanes(simd, members)),
            _ => dispatch!(token, simd => determinant::in_lanes(simd, members)),
        }
        Ok(())
    }

    /// Works on the one member. The lanes take it if faer's answer does not stand a test.
    fn decompose_large<T: Element>(
        &self,
        call: &Call<'_>,
        members: &mut Members<'_, T>,
        par: Par,
    ) -> Result<()> {
        match members.problem.quantity {
            Quantity::Svd { .. } | Quantity::Eig { .. } => {
                if large::run(members, par)? {
                    Ok(())
                } else {
                    self.decompose_in_lanes(members)
                }
            }
            Quantity::Pfaffian => dispatch!(self.level.token, _ => pfaffian::large(call, members)),
            _ => determinant::large(members, par),
        }
    }
}

impl<T: Element> Decompose<T> for Cpu {
    fn has_exponential(&self, order: usize) -> bool {
        order <= MAX_EXPONENTIAL_IN_LANES
    }

    fn decompose(
        &self,
        call: &Call<'_>,
        problem: &Decomposition,
        matrices: View<'_, T>,
        [first, second, third]: [ViewMut<'_, RealOf<T>>; 3],
    ) -> Result<Statuses> {
        let (batch, n, parts) = (problem.batch, problem.order, T::DTYPE.parts() as f64);
        let (largest, products) = method(problem.quantity);
        let nanos = (n * n) as f64
            * parts
            * products
            * (2.0 * NANOS_A_MOVED_NUMBER + n as f64 * parts * NANOS_A_PRODUCT);
        let task =
            if n <= largest { items_in_a_task(nanos, self.level.lanes::<RealOf<T>>()) } else { 1 };
        let (failures, sizes) = (Mutex::default(), problem.output_sizes(T::DTYPE));
        let mut rest = [first.into_slice()?, second.into_slice()?, third.into_slice()?];
        let mut tasks =
            matrices.as_slice()?.chunks(task * n * n).enumerate().map(|(index, matrices)| {
                let count = task.min(batch - index * task);
                let outputs = [0, 1, 2]
                    .map(|at| rest[at].split_off_mut(..count * sizes[at]).unwrap_or_default());
                Members {
                    problem,
                    first: index * task,
                    count,
                    matrices,
                    outputs,
                    sizes,
                    failures: &failures,
                }
            });
        let threads = self.pool.threads_for(batch as f64 * nanos);
        if n >= MIN_THREADED_ORDER && 2 * batch <= threads && problem.quantity != Quantity::Pfaffian
        {
            tasks.try_for_each(|mut members| {
                call.poll()?;
                self.pool
                    .install(|| self.decompose_large(call, &mut members, Par::rayon(threads)))??;
                call.advance(1);
                Ok(())
            })?;
        } else {
            self.pool.run(call, batch as f64 * nanos, tasks, |mut members| {
                if n <= largest {
                    self.decompose_in_lanes(&mut members)?;
                } else {
                    self.decompose_large(call, &mut members, Par::Seq)?;
                }
                call.advance(members.count);
                Ok(())
            })?;
        }
        Ok(Statuses::from_failures(failures.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }
}
