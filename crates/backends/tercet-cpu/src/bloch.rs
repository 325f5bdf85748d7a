//! Bloch phases: with one cell in each lane, or for many cells as products of a factor for each axis, with one point in each.

use fearless_simd::prelude::*;
use tercet_core::contracts::{BlochPhases, sincos_series};
use tercet_core::{Call, Result, Scalar, View, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Element, Lane, Pack, Vector, constant};
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::strided::Target;
use crate::transpose::{Rows, store_rows};

const NANOS_A_PHASE: f64 = 0.8;

/// Factors repay themselves if each serves this many cells. With more than three axes their roundings would add up too far.
const CELLS_FOR_A_FACTOR: usize = 3;
const MAX_FACTORED_AXES: usize = 3;

/// More factors than this outgrow L1.
const MAX_FACTORS: usize = 256;

const SERIES: [f64; 18] = sincos_series();

impl<R: Lane + Element + Scalar<Real = R>> BlochPhases<R> for Cpu {
    fn bloch_phases(
        &self,
        call: &Call<'_>,
        k: View<'_, R>,
        cells: View<'_, R>,
        phases: ViewMut<'_, R>,
    ) -> Result<()> {
        let (points, dimensions, count) = (k.shape()[0], cells.shape()[0], cells.shape()[1]);
        let nanos = (count + 16) as f64 * NANOS_A_PHASE;
        let task = items_in_a_task(nanos, 16);
        let tasks = k
            .as_slice()?
            .chunks(task * dimensions)
            .zip(phases.into_slice()?.chunks_mut(task * 2 * count));
        let cells = cells.as_slice()?;
        let factors = Factors::of(cells, count);
        self.pool.run(call, points as f64 * nanos, tasks, |(k, phases)| {
            match &factors {
                Some(factors) => dispatch!(self.level.token, simd => factors.fill(simd, k, phases)),
                None => dispatch!(self.level.token, simd => fill(simd, k, cells, count, phases)),
            }
            Ok(())
        })
    }
}

/// The distinct components of the cells.
struct Factors<R: 'static> {
    dimensions: usize,
    /// Each with its axis. The first stands for the axes that are not there.
    components: Scratch<(usize, R)>,
    used: usize,
    /// Those of each cell, with its last axis last.
    cells: Scratch<[usize; MAX_FACTORED_AXES]>,
}

impl<R: Lane + Element + Scalar<Real = R>> Factors<R> {
    fn of(cells: &[R], count: usize) -> Option<Self> {
        let dimensions = cells.len() / count;
        let missing = MAX_FACTORED_AXES.checked_sub(dimensions)?;
        let most = (count / CELLS_FOR_A_FACTOR).min(MAX_FACTORS);
        let mut components = Scratch::new(most, (0, R::of(0.0)));
        *components.first_mut()? = (0, R::of(0.0));
        let mut factored = Scratch::new(count, [0; MAX_FACTORED_AXES]);
        factored.fill([0; MAX_FACTORED_AXES]);
        let mut used = 1;
        for (axis, row) in cells.chunks(count).enumerate() {
            let first = used;
            for (cell, &own) in factored.iter_mut().zip(row) {
                let known = components[first..used].iter().position(|other| other.1 == own);
                cell[missing + axis] = known.map_or(used, |place| first + place);
                if known.is_none() {
                    *components.get_mut(used)? = (axis, own);
                    used += 1;
                }
            }
        }
        Some(Self { dimensions, components, used, cells: factored })
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, k: &[R], phases: &mut [R]) {
        let (lanes, count, zero) =
            (Vector::<S, R>::LEN, self.cells.len(), constant::<S, R>(simd, 0.0));
        let mut factors = Scratch::new(self.used, (zero, zero));
        let mut found = Scratch::new(2 * count, zero);
        let (cosines, sines) = found.split_at_mut(count);
        let target = Target::new(phases);
        for (index, points) in k.chunks(lanes * self.dimensions).enumerate() {
            let mut k = [zero; MAX_FACTORED_AXES];
            for (lane, point) in points.chunks_exact(self.dimensions).enumerate() {
                k.iter_mut().zip(point).for_each(|(all, &own)| all[lane] = own);
            }
            for (factor, &(axis, own)) in factors.iter_mut().zip(&*self.components) {
                *factor = cos_sin::<S, R>(simd, (k[axis] - k[axis].round_ties_even()) * own);
            }
            // Neighbouring cells mostly differ only along the last axis.
            let (mut before, mut partial) = ([usize::MAX; 2], (zero, zero));
            for ((&[a, b, c], cos), sin) in self.cells.iter().zip(&mut *cosines).zip(&mut *sines) {
                if before != [a, b] {
                    (before, partial) = ([a, b], times::<S, R>(factors[a], factors[b]));
                }
                (*cos, *sin) = times::<S, R>(partial, factors[c]);
            }
            for (part, own) in [&*cosines, &*sines].into_iter().enumerate() {
                let start = (2 * index * lanes + part) * count;
                let rows = Rows {
                    start,
                    count: points.len() / self.dimensions,
                    len: count,
                    pitch: 2 * count,
                };
                store_rows(
                    simd,
                    target,
                    rows,
                    #[inline(always)]
                    |cell| Pack::<S, R>::from_real(own[cell]),
                );
            }
        }
    }
}

type Turn<S, R> = (Vector<S, R>, Vector<S, R>);

#[inline(always)]
fn times<S: Simd, R: Lane>((a, b): Turn<S, R>, (c, d): Turn<S, R>) -> Turn<S, R> {
    (a.mul_sub(c, b * d), a.mul_add(d, b * c))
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
