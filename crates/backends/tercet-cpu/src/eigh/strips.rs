//! Medium matrices, vectorised within each matrix.
//!
//! The reduction holds a whole matrix as strips of rows, one row in each lane. The QL iteration
//! takes a group of tridiagonals, one in each lane, and logs its rotations. Then each matrix's
//! eigenvectors are formed, one in each lane.

use std::ops::Range;

use bytemuck::cast_slice;
use fearless_simd::prelude::*;
use num_traits::One;
use tercet_core::contracts::{EighProblem, Triangle};
use tercet_core::{Real, Status};

use super::Members;
use super::householder::{Reflection, Row, triangle};
use super::ql::{Band, Discard, Iteration, Rotations, diagonalise};
use super::scaling::{Scaling, graded_share, larger_part, largest_part};
use super::vectors::{self, Log};
use crate::asymmetry::Asymmetry;
use crate::pack::{Element, Lane, MAX_LANES, Pack, Part, RealOf, Vector, constant};
use crate::scratch::{self, Scratch};
use crate::strided::Source;
use crate::transpose::{Rows, load_pack, load_rows};
use crate::tuning::{QL_PACKS, STRIP_GROUP_BYTES};

/// How many matrices can share the QL iteration, given the memory that each one's log takes.
pub(super) fn group_size<T: Element>(order: usize) -> usize {
    let bytes = triangle(order) * size_of::<T>() + order * order * size_of::<[RealOf<T>; 2]>();
    (STRIP_GROUP_BYTES / bytes).clamp(1, QL_PACKS * MAX_LANES)
}

#[inline(always)]
pub(super) fn solve<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) {
    let (problem, lanes, total) = (members.problem, Pack::<S, T>::LANES, members.len());
    let (n, with_vectors) = (problem.order, !members.vectors.is_empty());
    let (group, kept) = (total.min(QL_PACKS * lanes), if with_vectors { triangle(n) } else { 0 });
    let zero = constant::<S, RealOf<T>>(simd, 0.0);
    let mut a = Scratch::new(n.div_ceil(lanes) * n, Pack::<S, T>::zero(simd));
    let mut reflections = Scratch::new((group - 1) * kept + triangle(n), T::zero());
    let mut bands = Scratch::new(group.div_ceil(lanes) * n, Band::<S, RealOf<T>>::zero(simd));
    let mut sweep = Scratch::new(bands.len(), [zero; 2]);
    let mut iterations = [Iteration::new(simd, Scaling::<S, RealOf<T>>::new(simd, zero)); QL_PACKS];
    let mut refused = Vec::new();
    let mut logs = scratch::take::<Vec<Log<RealOf<T>>>>();
    for first in (0..total).step_by(group) {
        let used = group.min(total - first);
        let (bands, iterations) =
            (&mut bands[..used.div_ceil(lanes) * n], &mut iterations[..used.div_ceil(lanes)]);
        bands.fill(Band::zero(simd));
        let mut sizes = [zero; QL_PACKS];
        for index in 0..used {
            let (pack, lane) = (index / lanes, index % lanes);
            sizes[pack][lane] = inspected(simd, members, first + index, &mut a, &mut refused);
            Scaling::<S, RealOf<T>>::new(simd, Part::<S, T>::splat(simd, sizes[pack][lane]))
                .apply(simd, &mut a);
            tridiagonalise(
                simd,
                &mut a,
                &mut reflections[index * kept..],
                &mut bands[pack * n..][..n],
                lane,
            );
        }
        for (iteration, &sizes) in iterations.iter_mut().zip(&sizes) {
            *iteration = Iteration::new(simd, Scaling::new(simd, sizes));
        }
        if with_vectors {
            diagonalise(
                simd,
                bands,
                iterations,
                &mut Logger::<S, _> { n, sweep: &mut sweep, logs: Log::reset(&mut logs, used) },
            );
        } else {
            diagonalise(simd, bands, iterations, &mut Discard);
        }
        for index in 0..used {
            let (bands, lane) = (&bands[index / lanes * n..][..n], index % lanes);
            let (values, output) = members.outputs(first + index);
            let status = iterations[index / lanes].store(bands, lane, problem.subset.start, values);
            if status != Status::Ok {
                members.fail(first + index, status);
            } else if with_vectors {
                let reflections = &reflections[index * kept..][..kept];
                Eigenvectors { problem, log: &logs[index], reflections, output }
                    .form(simd, bands, lane);
            }
        }
    }
    for (member, status) in refused {
        members.fail(member, status);
    }
    scratch::give_back(logs);
}

/// Loads a member, and returns its largest part, or NaN if it is not finite.
///
/// It is reported if it is graded, and added to `refused` if it is not Hermitian.
#[inline(always)]
fn inspected<S: Simd, T: Element>(
    simd: S,
    members: &Members<'_, T>,
    member: usize,
    a: &mut [Pack<S, T>],
    refused: &mut Vec<(usize, Status)>,
) -> RealOf<T> {
    let (n, matrix) = (members.problem.order, members.matrix(member));
    let mut triangle = members.problem.triangle;
    let largest = loop {
        let asymmetry = load(simd, triangle, matrix, n, a);
        let parts = largest_part(simd, a);
        let largest =
            if parts.is_finite().all_true() { parts.reduce_max() } else { Real::of(f64::NAN) };
        let passed = asymmetry.is_rounding(Part::<S, T>::splat(simd, largest));
        if triangle != Triangle::Both || passed.all_true() {
            break largest;
        }
        match triangle.resolve(matrix, n) {
            Ok(Triangle::Upper) => triangle = Triangle::Upper,
            outcome => {
                refused.extend(outcome.err().map(|status| (member, status)));
                break largest;
            }
        }
    };
    let zero = constant::<S, RealOf<T>>(simd, 0.0);
    let limit = Part::<S, T>::splat(simd, largest * graded_share::<RealOf<T>>());
    for strip in a.chunks(n) {
        let mut sizes = zero;
        for &entry in strip {
            sizes = sizes.max(larger_part(entry));
        }
        if (sizes.simd_lt(limit) & sizes.simd_gt(zero)).any_true() {
            members.report_graded(member);
            break;
        }
    }
    largest
}

/// The number of each lane.
#[inline(always)]
fn lane_numbers<S: Simd, T: Element>(simd: S) -> Part<S, T> {
    let mut numbers = constant::<S, RealOf<T>>(simd, 0.0);
    for lane in 0..Pack::<S, T>::LANES {
        numbers[lane] = Real::of(lane as f64);
    }
    numbers
}

/// Fills both triangles: `a[s·n + j]` holds column `j` of strip `s`. Rows past the last are zero.
#[inline(always)]
fn load<S: Simd, T: Element>(
    simd: S,
    triangle: Triangle,
    matrix: &[T],
    n: usize,
    a: &mut [Pack<S, T>],
) -> Asymmetry<S, T> {
    let (source, lanes) = (Source::new(cast_slice(matrix)), Pack::<S, T>::LANES);
    let mut asymmetry = Asymmetry::new(simd);
    for (top, strip) in (0..n).step_by(lanes).zip(a.chunks_mut(n)) {
        load_rows(
            simd,
            source,
            Rows::of::<S, T>(top, n, n),
            #[inline(always)]
            |column, pack| strip[column] = pack,
        );
        let rows = lane_numbers::<S, T>(simd) + constant::<S, RealOf<T>>(simd, top as f64);
        let exists = rows.simd_lt(constant::<S, RealOf<T>>(simd, n as f64));
        for (j, entry) in strip.iter_mut().enumerate() {
            let own = entry.or_else(exists, Pack::zero(simd));
            let mirror = load_pack::<S, T>(simd, source, j * n + top, lanes.min(n - top)).conj();
            asymmetry.compare(own, mirror);
            let column = constant::<S, RealOf<T>>(simd, j as f64);
            let is_read = if triangle == Triangle::Upper {
                rows.simd_lt(column)
            } else {
                rows.simd_gt(column)
            };
            *entry = Pack::from_real(own.re())
                .or_else(rows.simd_eq(column), own.or_else(is_read, mirror));
        }
    }
    asymmetry
}

/// Reduces `a` to a tridiagonal, which goes to one lane of `bands`.
#[inline(always)]
fn tridiagonalise<S: Simd, T: Element>(
    simd: S,
    a: &mut [Pack<S, T>],
    mut reflections: &mut [T],
    bands: &mut [Band<S, RealOf<T>>],
    lane: usize,
) {
    let (n, lanes) = (bands.len(), Pack::<S, T>::LANES);
    let (zero, splat) = (constant::<S, RealOf<T>>(simd, 0.0), Part::<S, T>::splat);
    let mut strips = Scratch::new(n.div_ceil(lanes), Row::<S, T>::zero(simd));
    let mut columns = Scratch::new(n, [T::zero(); 3]);
    let (strips, columns) = (&mut *strips, &mut *columns);
    strips.fill(Row::zero(simd));
    let row_in_strip = lane_numbers::<S, T>(simd);
    for k in 0..n {
        let own = &strips[k / lanes];
        let (v, w) =
            (Pack::splat(simd, own.v.get(k % lanes)), Pack::splat(simd, own.w.get(k % lanes)));
        for (s, strip) in strips.iter_mut().enumerate().skip(k / lanes) {
            strip.u = strip.update(a[s * n + k], v, w);
        }
        bands[k].diagonal[lane] = strips[k / lanes].u.get(k % lanes).real();
        if k + 1 == n {
            break;
        }
        // Rows up to k are finished. They stay in the top strip, where u = 0 keeps them out of all sums.
        let (top, head) = ((k + 1) / lanes, (k + 1) % lanes);
        let active = &mut strips[top..];
        let head_row = constant::<S, RealOf<T>>(simd, head as f64);
        let first = Pack::splat(simd, active[0].u.get(head));
        let alive = row_in_strip.simd_ge(head_row);
        active[0].u = active[0].u.or_else(alive, Pack::zero(simd));
        let mut square = zero;
        for strip in &*active {
            square = strip.u.add_real_dot(strip.u, square);
        }
        let Reflection { beta, tau, scale } =
            Reflection::new(simd, first, splat(simd, square.reduce_sum()));
        bands[k].below[lane] = beta[0];
        for strip in &mut *active {
            strip.u = strip.u.times(scale);
        }
        active[0].u =
            Pack::splat(simd, T::one()).or_else(row_in_strip.simd_eq(head_row), active[0].u);

        let (stored, rest) = reflections.split_at_mut(n - k);
        stored[0] = tau.get(0);
        for (j, (column, stored)) in (head..).zip(columns[k + 1..].iter_mut().zip(&mut stored[1..]))
        {
            let strip = &active[j / lanes];
            *column = [strip.v.get(j % lanes), strip.w.get(j % lanes), strip.u.get(j % lanes)];
            *stored = column[2];
        }
        reflections = rest;

        update_and_multiply(simd, &mut a[top * n..], active, &columns[k + 1..], n);
        active[0].y = active[0].y.or_else(alive, Pack::zero(simd));
        let alpha = Row::begin_update(simd, active, tau).reduce_sum();
        Row::finish_update(active, splat(simd, alpha));
    }
}

/// Applies the pending update to the last columns of the strips, and forms `y = A u`.
///
/// `columns` holds `v`, `w` and `u` for each of those columns.
#[inline(always)]
fn update_and_multiply<S: Simd, T: Element>(
    simd: S,
    a: &mut [Pack<S, T>],
    strips: &mut [Row<S, T>],
    columns: &[[T; 3]],
    n: usize,
) {
    let mut done = 0;
    while done < strips.len() {
        let (a, strips) = (&mut a[done * n..], &mut strips[done..]);
        done += match strips.len() {
            1 => pass::<S, T, 1>(simd, a, strips, columns, n),
            4.. if !T::DTYPE.is_complex() => pass::<S, T, 4>(simd, a, strips, columns, n),
            _ => pass::<S, T, 2>(simd, a, strips, columns, n),
        };
    }
}

/// [`update_and_multiply`] for the first `HEIGHT` strips, whose vectors stay in registers.
#[inline(always)]
fn pass<S: Simd, T: Element, const HEIGHT: usize>(
    simd: S,
    mut a: &mut [Pack<S, T>],
    strips: &mut [Row<S, T>],
    columns: &[[T; 3]],
    n: usize,
) -> usize {
    let mut held = [Row::<S, T>::zero(simd); HEIGHT];
    let mut entries: [&mut [Pack<S, T>]; HEIGHT] = std::array::from_fn(|_| Default::default());
    for s in 0..HEIGHT {
        (held[s].v, held[s].w) = (strips[s].v, strips[s].w);
        let (strip, rest) = a.split_at_mut(n);
        (entries[s], a) = (&mut strip[n - columns.len()..][..columns.len()], rest);
    }
    for j in 0..columns.len() {
        let [v, w, u] = columns[j];
        let (v, w, u) = (Pack::splat(simd, v), Pack::splat(simd, w), Pack::splat(simd, u));
        for s in 0..HEIGHT {
            let entry = held[s].update(entries[s][j], v, w);
            entries[s][j] = entry;
            held[s].y = held[s].y.add_product(entry, u);
        }
    }
    for s in 0..HEIGHT {
        strips[s].y = held[s].y;
    }
    HEIGHT
}

/// Deals each sweep out to the lanes' logs, less the identities at either end.
struct Logger<'a, S: Simd, R: Lane> {
    n: usize,
    /// `[c, s]` for each plane of each pack.
    sweep: &'a mut [[Vector<S, R>; 2]],
    logs: &'a mut [Log<R>],
}

impl<S: Simd, R: Lane> Rotations<Vector<S, R>> for Logger<'_, S, R> {
    #[inline(always)]
    fn rotate(&mut self, pack: usize, i: usize, c: Vector<S, R>, s: Vector<S, R>) {
        self.sweep[pack * self.n + i] = [c, s];
    }

    #[inline(always)]
    fn end_sweep(&mut self, planes: Range<usize>) {
        for (index, log) in self.logs.iter_mut().enumerate() {
            let (sweep, lane) =
                (&self.sweep[index / Vector::<S, R>::LEN * self.n..], index % Vector::<S, R>::LEN);
            let turns = |&i: &usize| !(sweep[i][1][lane].is_zero() && sweep[i][0][lane].is_one());
            if let Some((first, last)) = planes.clone().find(turns).zip(planes.clone().rfind(turns))
            {
                log.sweeps.push(first..last + 1);
                log.rotations
                    .extend(sweep[first..=last].iter().rev().map(|[c, s]| [c[lane], s[lane]]));
            }
        }
    }
}

/// What it takes to form the eigenvectors of one matrix.
struct Eigenvectors<'a, T: Element> {
    problem: &'a EighProblem,
    log: &'a Log<RealOf<T>>,
    reflections: &'a [T],
    output: &'a mut [T],
}

impl<T: Element> Eigenvectors<'_, T> {
    #[inline(always)]
    fn form<S: Simd>(&mut self, simd: S, bands: &[Band<S, RealOf<T>>], lane: usize) {
        let subset = &self.problem.subset;
        let mut wanted = Scratch::new(subset.len(), (0, 0));
        let ranks = bands
            .iter()
            .map(|band| band.rank(lane))
            .enumerate()
            .filter(|(_, rank)| subset.contains(rank));
        wanted
            .iter_mut()
            .zip(ranks)
            .for_each(|(slot, (index, rank))| *slot = (index, rank - subset.start));
        let mut wanted = &wanted[..];
        while !wanted.is_empty() {
            wanted = match wanted.len().div_ceil(Pack::<S, T>::LANES) {
                1 => self.block::<S, 1>(simd, wanted),
                2 | 5 => self.block::<S, 2>(simd, wanted),
                3 | 6 => self.block::<S, 3>(simd, wanted),
                _ => self.block::<S, 4>(simd, wanted),
            };
        }
    }

    /// Forms `WIDTH` vectors of the `wanted` eigenvectors, and returns those that are left.
    ///
    /// Each is given by its place on the diagonal, ascending, and its column in the output.
    #[inline(always)]
    fn block<'w, S: Simd, const WIDTH: usize>(
        &mut self,
        simd: S,
        wanted: &'w [(usize, usize)],
    ) -> &'w [(usize, usize)] {
        let (n, lanes, zero) =
            (self.problem.order, Pack::<S, T>::LANES, constant::<S, RealOf<T>>(simd, 0.0));
        let (wanted, left) = wanted.split_at(wanted.len().min(WIDTH * lanes));
        let mut z = Scratch::new(n, [zero; WIDTH]);
        z.fill([zero; WIDTH]);
        for (place, &(index, _)) in wanted.iter().enumerate() {
            z[index][place / lanes][place % lanes] = One::one();
        }
        let mut x = Scratch::new(n, [Pack::<S, T>::zero(simd); WIDTH]);
        vectors::form(simd, self.log, self.reflections, wanted[wanted.len() - 1].0, &mut z, &mut x);
        for (output, x) in self.output.chunks_exact_mut(self.problem.subset.len()).zip(&*x) {
            for (x, wanted) in x.iter().zip(wanted.chunks(lanes)) {
                for (lane, &(_, column)) in wanted.iter().take(lanes).enumerate() {
                    output[column] = x.get(lane);
                }
            }
        }
        left
    }
}
