//! Decimation with one chain in each SIMD lane, whose matrices stay in the cache through all its steps.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use tercet_core::contracts::{Chains, Decimate};
use tercet_core::{Call, Real, Result, ViewMut};

use crate::Cpu;
use crate::factorise::solve_in_lanes;
use crate::level::dispatch;
use crate::pack::{Element, Lane, Pack, RealOf, constant};
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::strided::{Source, Target};
use crate::transpose::{Rows, load_rows, store_rows};
use crate::tuning::{ASSUMED_DECIMATIONS, MAX_FACTORISED_IN_LANES, NANOS_A_PRODUCT};

/// Consecutive members of a batch, as real numbers.
struct Members<'a, R> {
    order: usize,
    steps: usize,
    limits: &'a [f64],
    /// The diagonal and the two hoppings.
    inputs: [&'a [R]; 3],
    outputs: [&'a mut [R]; 2],
}

impl<R: Lane> Decimate<R> for Cpu {
    fn decimate(
        &self,
        call: &Call<'_>,
        chains: &Chains<'_, R::Complex>,
        [after, before]: [ViewMut<'_, R::Complex>; 2],
    ) -> Result<bool> {
        let order = chains.diagonal.shape()[1];
        if order > MAX_FACTORISED_IN_LANES {
            return Ok(false);
        }
        let nanos = ASSUMED_DECIMATIONS * (26 * order.pow(3) + 100) as f64 * NANOS_A_PRODUCT;
        let (task, size) = (items_in_a_task(nanos, self.level.lanes::<R>()), 2 * order * order);
        let [forth, back] = &chains.hoppings;
        let inputs: [&[R]; 3] =
            [chains.diagonal.as_slice()?, forth.as_slice()?, back.as_slice()?].map(cast_slice);
        let [after, before]: [&mut [R]; 2] =
            [after.into_slice()?, before.into_slice()?].map(cast_slice_mut);
        let outputs = after.chunks_mut(task * size).zip(before.chunks_mut(task * size));
        let tasks = chains.limits.chunks(task).zip(outputs).enumerate();
        self.pool.run(
            call,
            nanos * chains.limits.len() as f64,
            tasks,
            |(index, (limits, to))| {
                let inputs =
                    inputs.map(|input| &input[index * task * size..][..limits.len() * size]);
                let mut members =
                    Members { order, steps: chains.steps, limits, inputs, outputs: to.into() };
                dispatch!(self.level.token, simd => run::<_, R::Pair>(simd, &mut members));
                Ok(())
            },
        )?;
        Ok(true)
    }
}

/// The entries of the two hoppings alternate, as one `n × 2n` matrix, and so do those of the self-energies.
#[inline(always)]
fn run<S: Simd, T: Element>(simd: S, members: &mut Members<'_, RealOf<T>>) {
    let (n, count, zero) = (members.order, members.limits.len(), Pack::<S, T>::zero(simd));
    let mut room = Scratch::new(8 * n * n + 2 * n, zero);
    let (diagonal, rest) = room.split_at_mut(n * n);
    let (factors, rest) = rest.split_at_mut(n * n);
    let (hoppings, rest) = rest.split_at_mut(2 * n * n);
    let (solved, rest) = rest.split_at_mut(2 * n * n);
    let (sums, spare) = rest.split_at_mut(2 * n * n);
    for first in (0..count).step_by(Pack::<S, T>::LANES) {
        let rows = Rows::of::<S, T>(first, count, n * n);
        for (input, source) in members.inputs.into_iter().enumerate() {
            load_rows(
                simd,
                Source::new(source),
                rows,
                #[inline(always)]
                |index, pack| match input {
                    0 => diagonal[index] = pack,
                    _ => hoppings[2 * index + input - 1] = pack,
                },
            );
        }
        let mut limit = constant::<S, RealOf<T>>(simd, 0.0);
        for lane in 0..Pack::<S, T>::LANES {
            limit[lane] = Real::of(members.limits[first + lane.min(rows.count - 1)]);
        }
        sums.fill(zero);
        let (mut running, mut done) = (limit.simd_eq(limit), limit.simd_ne(limit));
        for _ in 0..members.steps {
            for (index, entry) in factors.iter_mut().enumerate() {
                *entry = diagonal[index].minus(sums[2 * index].plus(sums[2 * index + 1]));
            }
            solved.copy_from_slice(hoppings);
            running &= !solve_in_lanes(simd, factors, solved, &mut spare[..n]);
            if !running.all_true() {
                for entry in solved.iter_mut() {
                    *entry = entry.or_else(running, zero);
                }
            }
            let mut size = zero.re();
            for (own, sums) in hoppings.chunks_exact_mut(2 * n).zip(sums.chunks_exact_mut(2 * n)) {
                advance_row(own, solved, sums, spare);
                for (entry, &next) in own.iter_mut().zip(&*spare) {
                    (*entry, size) = (next, size + next.abs_sum());
                }
            }
            done |= running & size.simd_le(limit);
            running &= size.simd_gt(limit);
            if !running.any_true() {
                break;
            }
        }
        let failed = Pack::splat(simd, T::not_a_number());
        for (side, output) in members.outputs.iter_mut().enumerate() {
            store_rows(
                simd,
                Target::new(output),
                rows,
                #[inline(always)]
                |index| sums[2 * index + side].or_else(done, failed),
            );
        }
    }
}

/// One row of the four products of `α` and `β` with `gα` and `gβ`. The columns of each pair alternate.
#[inline(always)]
fn advance_row<S: Simd, T: Element>(
    hoppings: &[Pack<S, T>],
    solved: &[Pack<S, T>],
    sums: &mut [Pack<S, T>],
    next: &mut [Pack<S, T>],
) {
    let zero = Pack::zero(hoppings[0].re().token());
    let (hoppings, solved) = (hoppings.as_chunks::<2>().0, solved.as_chunks::<2>().0);
    let (sums, next, n) = (sums.as_chunks_mut::<2>().0, next.as_chunks_mut().0, hoppings.len());
    for j in 0..n {
        let [mut forth, mut back, mut after, mut before] = [zero; 4];
        for (k, &[alpha, beta]) in hoppings.iter().enumerate() {
            let [g_alpha, g_beta] = solved[k * n + j];
            (forth, after) = (forth.add_product(alpha, g_alpha), after.add_product(alpha, g_beta));
            (before, back) = (before.add_product(beta, g_alpha), back.add_product(beta, g_beta));
        }
        (next[j], sums[j]) = ([forth, back], [sums[j][0].plus(after), sums[j][1].plus(before)]);
    }
}
