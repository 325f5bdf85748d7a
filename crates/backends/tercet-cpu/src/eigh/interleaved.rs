//! Small matrices, one in each SIMD lane.

use std::ops::Range;

use fearless_simd::prelude::*;
use tercet_core::Status;

use super::Members;
use super::householder::{Reflection, Row, triangle};
use super::packing::{load, staged_len};
use super::ql::{Band, Discard, Iteration, Rotations, diagonalise};
use super::scaling::Scaling;
use super::vectors::{self, Log};
use crate::pack::{Element, Pack, Part, RealOf, constant};
use crate::scratch::{self, Scratch};
use crate::tuning::QL_PACKS;

/// Eigenvectors that are formed together, which hides the latency of their sums.
const COLUMNS_AT_ONCE: usize = 4;

#[inline(always)]
pub(super) fn solve<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) {
    let (n, lanes, total) = (members.problem.order, Pack::<S, T>::LANES, members.len());
    let with_vectors = !members.vectors.is_empty();
    let (size, at_once) = (triangle(n), QL_PACKS.min(total.div_ceil(lanes)));
    let zero = constant::<S, RealOf<T>>(simd, 0.0);
    let mut a = Scratch::new(at_once * size, Pack::<S, T>::zero(simd));
    let mut staged = Scratch::new(staged_len(n), Pack::<S, T>::zero(simd));
    let mut refused = Vec::new();
    let mut rows = Scratch::new(n, Row::<S, T>::zero(simd));
    let mut bands = Scratch::new(at_once * n, Band::<S, RealOf<T>>::zero(simd));
    let mut z = Scratch::new(n * COLUMNS_AT_ONCE, zero);
    let mut x = Scratch::new(n * COLUMNS_AT_ONCE, Pack::<S, T>::zero(simd));
    let mut logs = scratch::take::<Vec<Log<Part<S, T>>>>();
    let mut iterations = [Iteration::new(simd, Scaling::<S, RealOf<T>>::new(simd, zero)); QL_PACKS];
    for first in (0..total).step_by(at_once * lanes) {
        let packs = at_once.min((total - first).div_ceil(lanes));
        let held = |pack: usize| first + pack * lanes..total.min(first + (pack + 1) * lanes);
        let (bands, iterations) = (&mut bands[..packs * n], &mut iterations[..packs]);
        for (pack, iteration) in iterations.iter_mut().enumerate() {
            // Without vectors the reflections are not needed again, and one place serves all.
            let a = &mut a[if with_vectors { pack * size } else { 0 }..][..size];
            let (packs, bands) = ([a, &mut *staged], &mut bands[pack * n..]);
            // At order 2 the loops cost as much as their bodies, and a constant unrolls them.
            let scaling = match n {
                2 => reduce(simd, (members, 2), held(pack), packs, &mut rows, bands, &mut refused),
                _ => reduce(simd, (members, n), held(pack), packs, &mut rows, bands, &mut refused),
            };
            *iteration = Iteration::new(simd, scaling);
        }
        if with_vectors {
            diagonalise(simd, bands, iterations, &mut Log::reset(&mut logs, packs));
        } else {
            diagonalise(simd, bands, iterations, &mut Discard);
        }
        for (pack, iteration) in iterations.iter().enumerate() {
            let bands = &bands[pack * n..][..n];
            if with_vectors {
                let (subset, reflections) = (&members.problem.subset, &a[pack * size..][..size]);
                let each = n * subset.len();
                let output = &mut members.vectors[held(pack).start * each..held(pack).end * each];
                Eigenvectors { subset, log: &logs[pack], reflections, bands, output }
                    .form(simd, &mut z, &mut x);
            }
            for (lane, member) in held(pack).enumerate() {
                let start = members.problem.subset.start;
                let status = iteration.store(bands, lane, start, members.outputs(member).0);
                if status != Status::Ok {
                    members.fail(member, status);
                }
            }
        }
    }
    for (member, status) in refused {
        members.fail(member, status);
    }
    scratch::give_back(logs);
}

/// Loads some members of order `n`, scales them, and reduces them to the tridiagonal in `bands`.
#[inline(always)]
fn reduce<S: Simd, T: Element>(
    simd: S,
    (members, n): (&Members<'_, T>, usize),
    held: Range<usize>,
    [a, staged]: [&mut [Pack<S, T>]; 2],
    rows: &mut [Row<S, T>],
    bands: &mut [Band<S, RealOf<T>>],
    refused: &mut Vec<(usize, Status)>,
) -> Scaling<S, RealOf<T>> {
    let a = &mut a[..triangle(n)];
    let scaling = Scaling::new(simd, load(simd, members, n, held, [&mut *a, staged], refused));
    scaling.apply(simd, a);
    tridiagonalise(simd, a, &mut rows[..n], &mut bands[..n]);
    scaling
}

/// Reduces `a` to the tridiagonal in `bands`, and leaves the reflections in its place.
#[inline(always)]
fn tridiagonalise<S: Simd, T: Element>(
    simd: S,
    mut a: &mut [Pack<S, T>],
    rows: &mut [Row<S, T>],
    bands: &mut [Band<S, RealOf<T>>],
) {
    let n = rows.len();
    for k in 0..n {
        let (column, trailing) = a.split_at_mut(n - k);
        if k > 0 {
            let Row { v, w, .. } = rows[k];
            for (entry, row) in column.iter_mut().zip(&rows[k..]) {
                *entry = row.update(*entry, v, w);
            }
        }
        bands[k].diagonal = column[0].re();
        if k + 1 == n {
            break;
        }
        let mut square = constant::<S, RealOf<T>>(simd, 0.0);
        for &entry in &column[1..] {
            square = entry.add_real_dot(entry, square);
        }
        let Reflection { beta, tau, scale } = Reflection::new(simd, column[1], square);
        bands[k].below = beta;
        (column[0], column[1]) = (tau, Pack::splat(simd, T::one()));
        for entry in &mut column[2..] {
            *entry = entry.times(scale);
        }
        let rows = &mut rows[k + 1..];
        for (row, &u) in rows.iter_mut().zip(&column[1..]) {
            (row.u, row.y) = (u, Pack::zero(simd));
        }
        if k == 0 {
            update_and_multiply::<S, T, false>(trailing, rows);
        } else {
            update_and_multiply::<S, T, true>(trailing, rows);
        }
        let alpha = Row::begin_update(simd, rows, tau);
        Row::finish_update(rows, alpha);
        a = trailing;
    }
}

/// Applies the pending update to the packed triangle `a`, if there is one, and forms `y = A u`.
#[inline(always)]
fn update_and_multiply<S: Simd, T: Element, const PENDING: bool>(
    mut a: &mut [Pack<S, T>],
    rows: &mut [Row<S, T>],
) {
    for j in 0..rows.len() {
        let (column, rest) = a.split_at_mut(rows.len() - j);
        let own @ Row { v, w, u, y } = rows[j];
        if PENDING {
            column[0] = Pack::from_real(own.update(column[0], v, w).re());
        }
        let mut sum = y.plus(u.scaled(column[0].re()));
        for (stored, row) in column[1..].iter_mut().zip(&mut rows[j + 1..]) {
            let mut entry = *stored;
            if PENDING {
                entry = row.update(entry, v, w);
                *stored = entry;
            }
            row.y = row.y.add_product(entry, u);
            sum = sum.add_product(entry.conj(), row.u);
        }
        rows[j].y = sum;
        a = rest;
    }
}

impl<V> Rotations<V> for &mut [Log<V>] {
    #[inline(always)]
    fn rotate(&mut self, pack: usize, _: usize, c: V, s: V) {
        self[pack].rotations.push([c, s]);
    }

    #[inline(always)]
    fn end_sweep(&mut self, planes: Range<usize>) {
        for log in self.iter_mut() {
            log.sweeps.push(planes.clone());
        }
    }
}

/// What it takes to form the eigenvectors of one pack.
struct Eigenvectors<'a, S: Simd, T: Element> {
    subset: &'a Range<usize>,
    log: &'a Log<Part<S, T>>,
    reflections: &'a [Pack<S, T>],
    bands: &'a [Band<S, RealOf<T>>],
    /// That of each member in the pack.
    output: &'a mut [T],
}

impl<S: Simd, T: Element> Eigenvectors<'_, S, T> {
    /// `z` and `x` are room for `COLUMNS_AT_ONCE` columns.
    #[inline(always)]
    fn form(&mut self, simd: S, z: &mut [Part<S, T>], x: &mut [Pack<S, T>]) {
        let mut first = 0;
        while first < self.bands.len() {
            first += match self.bands.len() - first {
                ..=2 => self.block::<2>(simd, first, z, x),
                3 | 5 | 6 => self.block::<3>(simd, first, z, x),
                _ => self.block::<COLUMNS_AT_ONCE>(simd, first, z, x),
            };
        }
    }

    /// Forms `WIDTH` eigenvectors from `first`, and writes each to its place in each member's output.
    #[inline(always)]
    fn block<const WIDTH: usize>(
        &mut self,
        simd: S,
        first: usize,
        z: &mut [Part<S, T>],
        x: &mut [Pack<S, T>],
    ) -> usize {
        let (n, count) = (self.bands.len(), self.subset.len());
        let (z, x) =
            (&mut z.as_chunks_mut::<WIDTH>().0[..n], &mut x.as_chunks_mut::<WIDTH>().0[..n]);
        z.fill([constant::<S, RealOf<T>>(simd, 0.0); WIDTH]);
        for (j, row) in z[first..].iter_mut().take(WIDTH).enumerate() {
            row[j] = constant::<S, RealOf<T>>(simd, 1.0);
        }
        vectors::form(simd, self.log, self.reflections, first + WIDTH - 1, z, x);
        for (j, band) in self.bands[first..].iter().take(WIDTH).enumerate() {
            for lane in 0..Pack::<S, T>::LANES {
                let start =
                    lane * n * count + band.rank(lane).wrapping_sub(self.subset.start).min(count);
                if start < (lane * n + 1) * count && start < self.output.len() {
                    let column = &mut self.output[start..=start + (n - 1) * count];
                    for (i, row) in x.iter().enumerate() {
                        column[i * count] = row[j].get(lane);
                    }
                }
            }
        }
        WIDTH
    }
}
