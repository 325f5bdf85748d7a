//! The matrix product.
//!
//! The shape of a member decides the method and the order of every sum. Threads only decide how the
//! result is cut into tiles, which changes no bit.

mod blocked;
mod small;
mod thin;
#[cfg(target_arch = "x86_64")]
mod wide;

use std::iter;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use tercet_core::contracts::{Gemm, Product};
use tercet_core::{Call, Result, View, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Element, RealOf};
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::strided::{Shared, Source};
use crate::tuning::{
    GEMM_TASK_ROWS, MAP_TASKS_MERGED, MAX_PRODUCT_IN_LANES, MAX_SPLIT_RESULT, NANOS_A_MOVED_NUMBER,
    NANOS_A_PRODUCT, SPLIT_SUMS, THIN_PRODUCT, TILE_ROWS,
};

/// A sum of fewer terms does not repay a vector of its own.
const MIN_DOT: usize = 32;

/// A longer row or column fills vectors by itself.
const MAX_SIDE_IN_LANES: usize = 32;

/// A batch of matrices. Element `[member, i, l]`, where `l` is summed over, is at the sum of the
/// indices times `strides`.
#[derive(Clone, Copy)]
struct Operand<'a, T> {
    data: &'a [T],
    strides: [usize; 3],
    conjugate: bool,
}

impl<'a, T: Element> Operand<'a, T> {
    fn new(view: &View<'a, T>, axes: [usize; 3], conjugate: bool) -> Result<Self> {
        let (layout, conjugate) = (view.layout(), conjugate && T::DTYPE.is_complex());
        let stride = |axis: usize| {
            if layout.shape()[axis] == 1 { 1 } else { layout.strides()[axis] as usize }
        };
        Ok(Self { data: &view.host_memory()?[layout.span()], strides: axes.map(stride), conjugate })
    }

    #[inline(always)]
    fn at(&self, [member, i, l]: [usize; 3]) -> usize {
        member * self.strides[0] + i * self.strides[1] + l * self.strides[2]
    }

    #[inline(always)]
    fn source(&self) -> Source<'a, RealOf<T>> {
        Source::new(cast_slice(self.data))
    }

    /// Whether a member's `rows × terms` elements have no gaps.
    fn is_dense(&self, rows: usize, terms: usize) -> bool {
        self.at([0, rows - 1, terms - 1]) + 1 == rows * terms && !self.strides[1..].contains(&0)
    }
}

#[derive(Clone, Copy)]
struct Multiplication<'a, T> {
    alpha: T,
    a: Operand<'a, T>,
    b: Operand<'a, T>,
    beta: T,
    /// `[batch, m, k, n]`
    sizes: [usize; 4],
}

/// How a tile is worked out.
#[derive(Clone, Copy)]
enum Method {
    Blocked,
    Dots,
    Thin,
}

/// Some rows and columns of a member, summed over some terms into the matrix at element `start`.
struct Tile {
    member: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    terms: Range<usize>,
    start: usize,
}

impl<T: Element> Gemm<T> for Cpu {
    fn products(&self, call: &Call<'_>, product: Product<'_, T>, c: ViewMut<'_, T>) -> Result<()> {
        let (sizes @ [batch, m, k, n], c) = (product.sizes(), c.into_slice()?);
        let Product { alpha, beta, conjugate, row_by_row, .. } = product;
        let kept = |entry: T| if beta.is_zero() { T::zero() } else { beta * entry };
        if k == 0 || c.is_empty() {
            c.iter_mut().for_each(|entry| *entry = kept(*entry));
            return Ok(());
        }
        let a = Operand::new(&product.a, [0, 1, 2], conjugate[0])?;
        let b = Operand::new(&product.b, [0, 2, 1], conjugate[1])?;
        let mut multiplication = Multiplication { alpha, a, b, beta, sizes };
        if row_by_row {
            return self.in_tiles(call, &multiplication, Method::Blocked, 1, c);
        }
        let is_long_row = [m, k] == [1; 2] && n > MAX_SIDE_IN_LANES;
        if is_long_row && b.strides[1] == 1 && !b.conjugate && beta.is_one() {
            return self.add_multiples(call, &multiplication, c);
        }
        let are_dots = m.min(n) <= 2 && k >= MIN_DOT && a.strides[2] == 1 && b.strides[2] == 1;
        let is_small = m * k * n <= MAX_PRODUCT_IN_LANES && m.max(n) <= MAX_SIDE_IN_LANES;
        if !are_dots && is_small && a.is_dense(m, k) && b.is_dense(n, k) {
            return self.in_lanes(call, &multiplication, c);
        }
        let is_thin =
            m.min(k) <= THIN_PRODUCT[0] && m * k <= THIN_PRODUCT[1] && n >= THIN_PRODUCT[2];
        if is_thin && b.strides[1] == 1 && !T::DTYPE.is_complex() {
            return self.in_tiles(call, &multiplication, Method::Thin, 1, c);
        }
        let method = if are_dots { Method::Dots } else { Method::Blocked };
        if n == 1 && a.strides[2] != 1 {
            multiplication =
                Multiplication { a: b, b: a, sizes: [batch, 1, k, m], ..multiplication };
        }
        let parts =
            if m * n <= MAX_SPLIT_RESULT { SPLIT_SUMS[0].min(k / SPLIT_SUMS[1]) } else { 1 };
        if parts <= 1 {
            return self.in_tiles(call, &multiplication, method, 1, c);
        }
        let mut sums = Scratch::large(c.len() * parts, T::zero())?;
        self.in_tiles(
            call,
            &Multiplication { alpha: T::one(), beta: T::zero(), ..multiplication },
            method,
            parts,
            &mut sums,
        )?;
        for (c, sums) in c.chunks_mut(m * n).zip(sums.chunks_mut(parts * m * n)) {
            let (total, others) = sums.split_at_mut(m * n);
            for part in others.chunks(m * n) {
                total.iter_mut().zip(part).for_each(|(total, &sum)| *total += sum);
            }
            c.iter_mut()
                .zip(total)
                .for_each(|(entry, total)| *entry = alpha * *total + kept(*entry));
        }
        Ok(())
    }
}

impl<T: Element> Multiplication<'_, T> {
    fn nanos_a_member(&self) -> f64 {
        let ([_, m, k, n], parts) = (self.sizes.map(|size| size as f64), T::DTYPE.parts() as f64);
        parts
            * (parts * m * k * n * NANOS_A_PRODUCT + (m * k + k * n + m * n) * NANOS_A_MOVED_NUMBER)
    }
}

/// The `index`-th of `count` nearly equal parts of `len`, which start at multiples of `granule`.
fn share(len: usize, granule: usize, count: usize, index: usize) -> Range<usize> {
    let edge = |index: usize| len.min(len.div_ceil(granule) * index / count * granule);
    edge(index)..edge(index + 1)
}

impl Cpu {
    /// `c += alpha·a·b`, where each `a` is one number.
    fn add_multiples<T: Element>(
        &self,
        call: &Call<'_>,
        &Multiplication { alpha, a, b, sizes: [.., n], .. }: &Multiplication<'_, T>,
        c: &mut [T],
    ) -> Result<()> {
        let nanos = T::DTYPE.parts() as f64 * NANOS_A_MOVED_NUMBER;
        let task =
            (c.len() / (MAP_TASKS_MERGED * self.pool.threads())).max(items_in_a_task(nanos, 1));
        let total = nanos * c.len() as f64;
        self.pool.run(call, total, c.chunks_mut(task).enumerate(), |(index, c)| {
            let (first, skipped) = (index * task / n, index * task % n);
            let (head, rest) = c.split_at_mut(c.len().min(n - skipped));
            let rows = iter::once((head, skipped)).chain(rest.chunks_mut(n).map(|row| (row, 0)));
            for (member, (y, start)) in (first..).zip(rows) {
                let number = a.data[a.at([member, 0, 0])];
                let factor = alpha * if a.conjugate { number.conjugate() } else { number };
                let x = &b.data[b.at([member, start, 0])..];
                dispatch!(self.level.token, _ => for (y, &x) in y.iter_mut().zip(x) { *y += factor * x });
            }
            Ok(())
        })
    }

    fn in_lanes<T: Element>(
        &self,
        call: &Call<'_>,
        multiplication: &Multiplication<'_, T>,
        c: &mut [T],
    ) -> Result<()> {
        let ([batch, m, _, n], nanos) = (multiplication.sizes, multiplication.nanos_a_member());
        let task = items_in_a_task(nanos, self.level.lanes::<RealOf<T>>());
        self.pool.run(
            call,
            nanos * batch as f64,
            c.chunks_mut(task * m * n).enumerate(),
            |(index, c)| {
                dispatch!(self.level.token, simd => small::in_lanes(simd, multiplication, index * task, c));
                Ok(())
            },
        )
    }

    /// `c` is `(batch, parts, m, n)`, where each part has its share of the terms.
    fn in_tiles<T: Element>(
        &self,
        call: &Call<'_>,
        multiplication: &Multiplication<'_, T>,
        method: Method,
        parts: usize,
        c: &mut [T],
    ) -> Result<()> {
        let ([batch, m, k, n], lanes) = (multiplication.sizes, self.level.lanes::<RealOf<T>>());
        let (nanos, matrices) = (multiplication.nanos_a_member() * batch as f64, batch * parts);
        let threads = self.pool.threads_for(nanos);
        let wanted = if matrices >= 4 * threads { 1 } else { threads / gcd(threads, matrices) };
        // Each tile packs its own operands, so tiles are few, and as square as may be.
        let (mut down, mut across) = (m.div_ceil(GEMM_TASK_ROWS), 1);
        while down * across < 4 * wanted && !(down * across).is_multiple_of(wanted) {
            if m / down >= n / across / 2 { down += 1 } else { across += 1 }
        }
        let tiles = matrices * down * across;
        let task = items_in_a_task(nanos / tiles as f64, 1);
        #[expect(unsafe_code, reason = "the tiles interleave")]
        // SAFETY: each tile goes to one task, which touches only the elements of that tile.
        let shared = unsafe { Shared::new(None, cast_slice_mut(c)) };
        self.pool.run(call, nanos, (0..tiles).step_by(task), |first| {
            for index in first..tiles.min(first + task) {
                let matrix = index / (down * across);
                let tile = Tile {
                    member: matrix / parts,
                    rows: share(m, TILE_ROWS, down, index / across % down),
                    columns: share(n, 4 * lanes, across, index % across),
                    terms: share(k, 4 * lanes, parts, matrix % parts),
                    start: matrix * m * n,
                };
                if let Method::Dots = method {
                    dispatch!(self.level.token, simd => small::dots(simd, multiplication, &tile, shared.ends()));
                } else if matches!(method, Method::Thin) && !T::DTYPE.is_complex() {
                    dispatch!(self.level.token, simd => thin::run(simd, multiplication, &tile, shared.ends()));
                } else if !(tile.rows.is_empty() || tile.columns.is_empty()) {
                    dispatch!(self.level.token, simd => blocked::run(simd, call, multiplication, &tile, shared.ends(), self.level.has_wide_products))?;
                }
            }
            Ok(())
        })
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
