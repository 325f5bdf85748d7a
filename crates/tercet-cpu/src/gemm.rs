//! The matrix product.
//!
//! Complex products are faer's. Real ones, which carry the Bloch sum, use a kernel that adds each
//! element's terms in one fixed order, so that a row's bits depend on no other row.

use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::{dispatch, prelude::*};
use tercet_core::contracts::Gemm;
use tercet_core::{Call, Result, View, ViewMut};

use crate::Cpu;
use crate::pack::{Element, Lane, Vector, constant};
use crate::scratch::Scratch;
use crate::tuning::GEMM_TASK_ROWS;

const NANOS_A_PRODUCT: f64 = 0.025;

/// Rows of the block of `c` that is held in registers.
const TILE_ROWS: usize = 6;

/// Some rows of `c = alpha·a·b + beta·c`, all row-major.
struct Product<'a, T> {
    alpha: T,
    a: &'a [T],
    b: &'a [T],
    beta: T,
    c: &'a mut [T],
    inner: usize,
    columns: usize,
}

impl<T: Element> Gemm<T> for Cpu {
    fn gemm(
        &self,
        call: &Call<'_>,
        alpha: T,
        a: View<'_, T>,
        b: View<'_, T>,
        beta: T,
        c: ViewMut<'_, T>,
    ) -> Result<()> {
        let (inner, columns) = (b.shape()[0], b.shape()[1]);
        let (a, b, c) = (a.as_slice()?, b.as_slice()?, c.into_slice()?);
        if inner == 0 || c.is_empty() {
            scale(c, beta);
            return Ok(());
        }
        let nanos = c.len() as f64
            * inner as f64
            * NANOS_A_PRODUCT
            * if T::DTYPE.is_complex() { 4.0 } else { 1.0 };
        // faer's bits may depend on the block, so a complex block never depends on the threads.
        let share = (c.len() / columns).div_ceil(self.pool.threads_for(nanos));
        let rows = if T::DTYPE.is_complex() { GEMM_TASK_ROWS } else { GEMM_TASK_ROWS.min(share) };
        let tasks = a.chunks(rows * inner).zip(c.chunks_mut(rows * columns));
        self.pool.run(call, nanos, tasks, |(a, c)| {
            if T::DTYPE.is_complex() {
                with_faer(Product { alpha, a, b, beta, c, inner, columns });
                return Ok(());
            }
            let (a, b, c) =
                (bytemuck::cast_slice(a), bytemuck::cast_slice(b), bytemuck::cast_slice_mut(c));
            self.real_product(
                call,
                Product { alpha: alpha.real(), a, b, beta: beta.real(), c, inner, columns },
            )
        })
    }
}

impl Cpu {
    fn real_product<R: Lane>(&self, call: &Call<'_>, mut product: Product<'_, R>) -> Result<()> {
        dispatch!(self.level.token, simd => by_panels(simd, call, &mut product))
    }
}

fn scale<T: Element>(c: &mut [T], beta: T) {
    c.iter_mut().for_each(|entry| *entry = if beta.is_zero() { T::zero() } else { beta * *entry });
}

fn with_faer<T: Element>(Product { alpha, a, b, beta, c, inner, columns }: Product<'_, T>) {
    let rows = c.len() / columns;
    let accumulation = if beta.is_zero() {
        Accum::Replace
    } else {
        scale(c, beta);
        Accum::Add
    };
    let (a, b) = (
        MatRef::from_row_major_slice(a, rows, inner),
        MatRef::from_row_major_slice(b, inner, columns),
    );
    faer::linalg::matmul::matmul(
        MatMut::from_row_major_slice_mut(c, rows, columns),
        accumulation,
        a,
        b,
        alpha,
        Par::Seq,
    );
}

#[inline(always)]
fn by_panels<S: Simd, R: Lane>(
    simd: S,
    call: &Call<'_>,
    product: &mut Product<'_, R>,
) -> Result<()> {
    let lanes = Vector::<S, R>::LEN;
    let has_32_registers = size_of::<Vector<S, R>>() == 64 || cfg!(target_arch = "aarch64");
    let mut first = 0;
    while first < product.columns {
        call.poll()?;
        first += match (product.columns - first).div_ceil(lanes) {
            1 => panel::<S, R, 1>(simd, product, first),
            4.. if has_32_registers => panel::<S, R, 4>(simd, product, first),
            _ => panel::<S, R, 2>(simd, product, first),
        };
    }
    Ok(())
}

/// Computes the columns from `first` that fill `WIDTH` vectors, and returns how many those are.
#[inline(always)]
fn panel<S: Simd, R: Lane, const WIDTH: usize>(
    simd: S,
    product: &mut Product<'_, R>,
    first: usize,
) -> usize {
    let Product { alpha, a, b, beta, inner, columns, .. } = *product;
    let (lanes, zero) = (Vector::<S, R>::LEN, constant::<S, R>(simd, 0.0));
    let width = (WIDTH * lanes).min(columns - first);
    let mut packed = Scratch::new(inner, [zero; WIDTH]);
    for (vectors, row) in packed.iter_mut().zip(b.chunks_exact(columns)) {
        for (vector, values) in vectors.iter_mut().zip(row[first..first + width].chunks(lanes)) {
            *vector = load::<S, R>(simd, values);
        }
    }
    let packed = &packed[..inner];
    for (a, c) in a.chunks(TILE_ROWS * inner).zip(product.c.chunks_mut(TILE_ROWS * columns)) {
        // A short last tile repeats its last row, and does not store the repeats.
        let mut rows = [&a[..inner]; TILE_ROWS];
        for i in 1..TILE_ROWS {
            rows[i] = &a[(i * inner).min(a.len() - inner)..][..inner];
        }
        let mut sums = [[zero; WIDTH]; TILE_ROWS];
        for l in 0..inner {
            for i in 0..TILE_ROWS {
                let factor = Vector::<S, R>::splat(simd, rows[i][l]);
                for j in 0..WIDTH {
                    sums[i][j] = factor.mul_add(packed[l][j], sums[i][j]);
                }
            }
        }
        let tile = sums;
        for (sums, row) in tile.iter().zip(c.chunks_exact_mut(columns)) {
            for (&sum, values) in sums.iter().zip(row[first..first + width].chunks_mut(lanes)) {
                let kept = if beta.is_zero() { zero } else { load::<S, R>(simd, values) * beta };
                let result = sum.mul_add(alpha, kept);
                if values.len() == lanes {
                    result.store_slice(values);
                } else {
                    values.copy_from_slice(&result.as_slice()[..values.len()]);
                }
            }
        }
    }
    width
}

/// Up to a vector of values, padded with zeros.
#[inline(always)]
fn load<S: Simd, R: Lane>(simd: S, values: &[R]) -> Vector<S, R> {
    if values.len() == Vector::<S, R>::LEN {
        return Vector::<S, R>::from_slice(simd, values);
    }
    let mut vector = constant::<S, R>(simd, 0.0);
    vector.as_mut_slice()[..values.len()].copy_from_slice(values);
    vector
}
