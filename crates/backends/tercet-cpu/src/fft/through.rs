//! From a sphere of coefficients to its grid, times a weight there, and back.
//!
//! The grid is never stored. A pack of a plane's columns goes through its last stage, the weights and the
//! first stage of the way back while it lies in the first cache.

use fearless_simd::prelude::*;
use tercet_core::contracts::{Sphere, Transform};
use tercet_core::{Call, Result};

use super::butterfly::Z;
use super::lanes::Strip;
use super::nanos_a_term;
use super::pruned::{Pruning, each_band};
use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Lane, Vector, constant};
use crate::scratch::Scratch;
use crate::strided::{Source, Target};

pub fn run<R: Lane>(
    cpu: &Cpu,
    call: &Call<'_>,
    Transform { scale, tables, .. }: Transform<'_>,
    sphere: &Sphere,
    weights: &[R],
    source: &[R],
    target: &mut [R],
) -> Result<()> {
    let (pruning, points) = (Pruning::new(cpu, sphere, tables)?, 2 * sphere.points.len());
    let bands = source.chunks(points).zip(target.chunks_mut(points));
    let (plane, one_way) =
        (sphere.grid[1] * sphere.grid[2], nanos_a_term(weights.len()) * weights.len() as f64);
    each_band(cpu, call, 2.0 * one_way, bands, |nanos, (source, target)| {
        pruning.with_room(|between, task| {
            pruning.bundles(cpu, call, nanos / 2.0, (true, R::of(1.0)), source, between)?;
            let tasks =
                between.chunks_mut(task * pruning.pitch()).zip(weights.chunks(task * plane));
            cpu.pool.run(call, nanos, tasks, |(between, weights)| {
                dispatch!(cpu.level.token, simd => planes(simd, &pruning, between, weights));
                Ok(())
            })?;
            pruning.bundles(cpu, call, nanos / 2.0, (false, R::of(scale)), between, target)
        })
    })
}

#[inline(always)]
fn planes<S: Simd, R: Lane>(simd: S, pruning: &Pruning<R>, between: &mut [R], weights: &[R]) {
    let ([_, down, across], pitch, zero) =
        (&pruning.stages, pruning.row_pitch(), Z::<S, R>::zero(simd));
    let (n, last, one) = (down.len(), across.len(), constant::<S, R>(simd, 1.0));
    let strip = Strip { width: last.min(Vector::<S, R>::LEN), pitch: 0, gap: 0 };
    // The last pack may overlap the one before, so the rows cannot change in place.
    let mut rows = Scratch::new(2 * pruning.rows().len() * pitch, R::of(0.0));
    let mut lines = Scratch::new(n + n.max(last), zero);
    let ((before, after), (there, back)) =
        (rows.split_at_mut(pruning.rows().len() * pitch), lines.split_at_mut(n));
    for (between, weights) in between.chunks_mut(pruning.pitch()).zip(weights.chunks(n * last)) {
        pruning.spread_rows(simd, between, before, back);
        let (source, target, weights) =
            (Source::new(before), Target::new(after), Source::new(weights));
        for column in (0..last).step_by(strip.width).map(|column| column.min(last - strip.width)) {
            there.fill(zero);
            for (rank, &row) in pruning.rows().iter().enumerate() {
                let slot = &mut there[down.slots(true)[row]..];
                strip.load(simd, source, rank * pitch + 2 * column, slot);
            }
            down.run(simd, there);
            for (row, &slot) in down.slots(false).iter().enumerate() {
                weights.prefetch(n * (last + column) + row * strip.width, strip.width);
                back[slot] =
                    there[row].scaled(weights.load_some(simd, row * last + column, strip.width));
            }
            down.run(simd, back);
            for (rank, &row) in pruning.rows().iter().enumerate() {
                strip.store::<S, R>(target, rank * pitch + 2 * column, &back[row..], one);
            }
        }
        pruning.collect_rows(simd, after, between, back);
    }
}
