//! Bloch phases, with one cell in each lane.

use fearless_simd::prelude::*;
use tercet_core::contracts::{BlochPhases, sincos_series};
use tercet_core::{Call, Result, View, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Lane, Vector, constant};
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;

const NANOS_A_PHASE: f64 = 0.8;
const SERIES: [f64; 18] = sincos_series();

impl<R: Lane> BlochPhases<R> for Cpu {
    fn bloch_phases(
        &self,
        call: &Call<'_>,
        k: View<'_, R>,
        cells: View<'_, R>,
        phases: ViewMut<'_, R>,
    ) -> Result<()> {
        let (points, dimensions, count) = (k.shape()[0], cells.shape()[0], cells.shape()[1]);
        let nanos = (count + 16) as f64 * NANOS_A_PHASE;
        let task = items_in_a_task(nanos, 8);
        let tasks = k
            .as_slice()?
            .chunks(task * dimensions)
            .zip(phases.into_slice()?.chunks_mut(task * 2 * count));
        let cells = cells.as_slice()?;
        self.pool.run(call, points as f64 * nanos, tasks, |(k, phases)| {
            dispatch!(self.level.token, simd => fill(simd, k, cells, count, phases));
            Ok(())
        })
    }
}

#[inline(always)]
fn fill<S: Simd, R: Lane>(simd: S, k: &[R], cells: &[R], count: usize, phases: &mut [R]) {
    let (lanes, dimensions, zero) =
        (Vector::<S, R>::LEN, cells.len() / count, constant::<S, R>(simd, 0.0));
    let mut packed = Scratch::new((count.div_ceil(lanes) + 1) * dimensions, zero);
    let (point, packed) = packed.split_at_mut(dimensions);
    packed.fill(zero);
    for (axis, cells) in cells.chunks(count).enumerate() {
        for (r, &cell) in cells.iter().enumerate() {
            packed[r / lanes * dimensions + axis][r % lanes] = cell;
        }
    }
    for (k, row) in k.chunks_exact(dimensions).zip(phases.chunks_exact_mut(2 * count)) {
        for (reduced, &k) in point.iter_mut().zip(k) {
            let k = Vector::<S, R>::splat(simd, k);
            *reduced = k - k.round_ties_even();
        }
        let (cosines, sines) = row.split_at_mut(count);
        let outputs = cosines.chunks_mut(lanes).zip(sines.chunks_mut(lanes));
        for (cells, (cosines, sines)) in packed.chunks_exact(dimensions).zip(outputs) {
            let mut turns = zero;
            for (&k, &cell) in point.iter().zip(cells) {
                turns = k.mul_add(cell, turns);
            }
            let (cos, sin) = cos_sin::<S, R>(simd, turns);
            if cosines.len() == lanes {
                cos.store_slice(cosines);
                sin.store_slice(sines);
            } else {
                cosines.copy_from_slice(&cos.as_slice()[..cosines.len()]);
                sines.copy_from_slice(&sin.as_slice()[..sines.len()]);
            }
        }
    }
}

/// `cos 2πt` and `sin 2πt`: a series within an eighth of a turn, turned by whole quarters.
#[inline(always)]
fn cos_sin<S: Simd, R: Lane>(simd: S, turns: Vector<S, R>) -> (Vector<S, R>, Vector<S, R>) {
    let fraction = turns - turns.round_ties_even();
    let quarters = (fraction * R::of(4.0)).round_ties_even();
    let x = quarters.mul_add(R::of(-0.25), fraction);
    let terms = if R::DTYPE.is_double() { 9 } else { 6 };
    let (mut cos, mut sin) = (
        constant::<S, R>(simd, SERIES[2 * terms - 2]),
        constant::<S, R>(simd, SERIES[2 * terms - 1]),
    );
    let square = x * x;
    for term in (0..terms - 1).rev() {
        cos = cos.mul_add(square, R::of(SERIES[2 * term]));
        sin = sin.mul_add(square, R::of(SERIES[2 * term + 1]));
    }
    sin *= x;
    // For q from −2 to 2, cos(qπ/2) = 1 − |q| and sin(qπ/2) = q(2 − |q|).
    let along = constant::<S, R>(simd, 1.0) - quarters.abs();
    let across = quarters.mul_add(along, quarters);
    (cos.mul_sub(along, sin * across), sin.mul_add(along, cos * across))
}
