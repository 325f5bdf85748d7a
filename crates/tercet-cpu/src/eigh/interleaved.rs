//! Small matrices, one in each SIMD lane.

use fearless_simd::prelude::*;
use tercet_core::Status;
use tercet_core::contracts::Triangle;

use super::Members;
use super::householder::{Reflection, Row, back_transform, triangle};
use super::ql::{Band, Discard, Rotations, diagonalise};
use super::scaling::{Scaling, largest_part};
use crate::pack::{Element, Pack, Part, RealOf, constant};
use crate::scratch::Scratch;

/// Eigenvectors that are transformed back together, which hides the latency of their sums.
const COLUMNS_AT_ONCE: usize = 2;

#[inline(always)]
pub(super) fn solve<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) {
    let (n, lanes, total) = (members.problem.order, Pack::<S, T>::LANES, members.len());
    let with_vectors = !members.vectors.is_empty();
    let mut a = Scratch::new(triangle(n), Pack::<S, T>::zero(simd));
    let mut rows = Scratch::new(n, Row::<S, T>::zero(simd));
    let mut bands = Scratch::new(n, Band::<S, RealOf<T>>::zero(simd));
    let mut z =
        Scratch::new(if with_vectors { n * n } else { 0 }, constant::<S, RealOf<T>>(simd, 0.0));
    let mut x = Scratch::new(n, [Pack::<S, T>::zero(simd); COLUMNS_AT_ONCE]);
    let (a, rows, bands, z, x) = (&mut *a, &mut *rows, &mut *bands, &mut *z, &mut *x);
    for first in (0..total).step_by(lanes) {
        let used = lanes.min(total - first);
        load(simd, members, first, used, a);
        let scaling = Scaling::<S, RealOf<T>>::new(simd, largest_part(simd, a));
        scaling.apply(simd, a);
        tridiagonalise(simd, a, rows, bands);
        let outcome = if with_vectors {
            let outcome =
                diagonalise(simd, bands, scaling, &mut Columns::<S, T>::identity(simd, z, n));
            store_vectors(simd, members, first..first + used, a, bands, z, x);
            outcome
        } else {
            diagonalise(simd, bands, scaling, &mut Discard)
        };
        for lane in 0..used {
            let start = members.problem.subset.start;
            let status = outcome.store(bands, lane, start, members.outputs(first + lane).0);
            if status != Status::Ok {
                members.fail(first + lane, status);
            }
        }
    }
}

/// Packs the lower triangles of `used` matrices by columns, with zeros in the other lanes.
#[inline(always)]
fn load<S: Simd, T: Element>(
    simd: S,
    members: &Members<'_, T>,
    first: usize,
    used: usize,
    a: &mut [Pack<S, T>],
) {
    let (n, lanes) = (members.problem.order, Pack::<S, T>::LANES);
    let upper = members.problem.triangle == Triangle::Upper;
    let (down, across) = if upper { (1, n) } else { (n, 1) };
    let matrices = &members.matrices[first * n * n..][..used * n * n];
    let mut entries = a.iter_mut();
    for j in 0..n {
        for (i, entry) in (j..n).zip(&mut entries) {
            let mut pack = Pack::<S, T>::zero(simd);
            let column = &matrices[i * down + j * across..];
            if used == lanes {
                for lane in 0..lanes {
                    pack.set(lane, column[lane * n * n]);
                }
            } else {
                for lane in 0..used {
                    pack.set(lane, column[lane * n * n]);
                }
            }
            *entry = match (i == j, upper) {
                (true, _) => Pack::from_real(pack.re()),
                (_, true) => pack.conj(),
                _ => pack,
            };
        }
    }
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

/// The product of the rotations so far, column after column.
struct Columns<'a, S: Simd, T: Element> {
    z: &'a mut [Part<S, T>],
    n: usize,
}

impl<'a, S: Simd, T: Element> Columns<'a, S, T> {
    #[inline(always)]
    fn identity(simd: S, z: &'a mut [Part<S, T>], n: usize) -> Self {
        z.fill(constant::<S, RealOf<T>>(simd, 0.0));
        for i in 0..n {
            z[i * n + i] = constant::<S, RealOf<T>>(simd, 1.0);
        }
        Self { z, n }
    }
}

impl<S: Simd, T: Element> Rotations<Part<S, T>> for Columns<'_, S, T> {
    #[inline(always)]
    fn rotate(&mut self, i: usize, c: Part<S, T>, s: Part<S, T>) {
        let (left, right) = self.z[i * self.n..][..2 * self.n].split_at_mut(self.n);
        for (left, right) in left.iter_mut().zip(right) {
            (*left, *right) = (c.mul_sub(*left, s * *right), s.mul_add(*left, c * *right));
        }
    }
}

/// Transforms the columns of `z` back, and writes each to its place in each member's output.
#[inline(always)]
fn store_vectors<S: Simd, T: Element>(
    simd: S,
    members: &mut Members<'_, T>,
    range: std::ops::Range<usize>,
    reflections: &[Pack<S, T>],
    bands: &[Band<S, RealOf<T>>],
    z: &[Part<S, T>],
    x: &mut [[Pack<S, T>; COLUMNS_AT_ONCE]],
) {
    let (n, start, count) = (x.len(), members.problem.subset.start, members.problem.subset.len());
    let vectors = &mut members.vectors[range.start * n * count..range.end * n * count];
    let zero = constant::<S, RealOf<T>>(simd, 0.0);
    for first in (0..n).step_by(COLUMNS_AT_ONCE) {
        for j in 0..COLUMNS_AT_ONCE {
            for (row, &entry) in x.iter_mut().zip(&z[(first + j).min(n - 1) * n..]) {
                // Adding 0 forgets the sign of a zero, which a neighbour's extra sweep can change.
                row[j] = Pack::from_real(entry + zero);
            }
        }
        back_transform(simd, reflections, x);
        for (j, band) in bands[first..].iter().take(COLUMNS_AT_ONCE).enumerate() {
            for (lane, output) in
                vectors.chunks_exact_mut(n * count).take(Pack::<S, T>::LANES).enumerate()
            {
                let column = band.rank(lane).wrapping_sub(start);
                if column < count {
                    for (i, row) in x.iter().enumerate() {
                        output[i * count + column] = row[j].get(lane);
                    }
                }
            }
        }
    }
}
