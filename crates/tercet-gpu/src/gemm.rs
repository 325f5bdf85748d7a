//! The tiled matrix product, in blocks that fit the device's limits.

use std::ops::Range;

use tercet_core::contracts::Gemm;
use tercet_core::{Call, Complex64, DType, Result, Scalar, View, ViewMut};

use crate::Gpu;
use crate::device::{Device, Launch};
use crate::driver::Routine;
use crate::memory::Window;
use crate::shader::{Parameters, Shader};
use crate::tuning::LAUNCH_SECONDS;

/// A thread keeps this many sums, squared, as in `gemm.wgsl`.
const SIDE: usize = 4;

/// Threads along a tile's longer side.
const THREADS_DOWN: usize = 16;

/// Loop iterations for each term of a sum, should no loop be unrolled.
const ITERATIONS_A_TERM: usize = 8;

struct Product<'a> {
    dtype: DType,
    sizes: [usize; 3],
    alpha: Complex64,
    beta: Complex64,
    windows: [Window<'a>; 3],
}

impl<T: Scalar> Gemm<T> for Gpu {
    fn gemm(
        &self,
        call: &Call<'_>,
        alpha: T,
        a: View<'_, T>,
        b: View<'_, T>,
        beta: T,
        c: ViewMut<'_, T>,
    ) -> Result<()> {
        let (memory, c) = (&self.device.memory, c.view());
        let product = Product {
            dtype: memory.stored(T::DTYPE),
            sizes: [a.shape()[0], a.shape()[1], b.shape()[1]],
            alpha: alpha.convert(),
            beta: beta.convert(),
            windows: [memory.window(&a)?, memory.window(&b)?, memory.window(&c)?],
        };
        let Product { dtype, sizes, alpha, beta, windows } = product;
        let [a, b, c] = windows.map(|window| window.exact());
        if c.len == 0
            || memory.driver().vendor(Routine::Gemm { dtype, sizes, alpha, beta, a, b, c })?
        {
            return Ok(());
        }
        product.run(&self.device, call)
    }
}

fn ranges(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len.max(1)).step_by(step).map(move |start| start..len.min(start + step))
}

impl Product<'_> {
    fn run(&self, device: &Device, call: &Call<'_>) -> Result<()> {
        let ([m, k, n], dtype) = (self.sizes, self.dtype);
        // A narrow `b`, as in a Bloch sum, gets a narrow tile. Each fits 16 KiB of workgroup memory.
        let across = n.div_ceil(SIDE).next_power_of_two().clamp(2, THREADS_DOWN);
        let shader = &Shader::new("gemm", dtype)
            .constant("DOWN", THREADS_DOWN)
            .constant("ACROSS", across)
            .constant("DEPTH", 64 / dtype.size());
        let (tile_rows, tile_columns) = (THREADS_DOWN * SIDE, across * SIDE);

        // The blocks of the inner size never depend on the rows, so neither do a row's bits.
        let (visible, groups) = (device.window_bytes() / dtype.size(), device.max_threads(1));
        let column_step = n.min(visible).min(groups * tile_columns);
        let inner_step = (1 + (visible - column_step) / n)
            .min(visible)
            .min(device.iterations() / ITERATIONS_A_TERM)
            .min(k.max(1));
        let row_seconds = device.seconds(
            dtype,
            (inner_step * column_step) as f64 * if dtype.is_complex() { 8.0 } else { 2.0 },
        );
        let row_step = (1 + (visible - column_step.max(inner_step)) / n.max(k))
            .min(groups / column_step.div_ceil(tile_columns) * tile_rows)
            .min(((LAUNCH_SECONDS / row_seconds) as usize).max(tile_rows));

        for rows in ranges(m, row_step) {
            for columns in ranges(n, column_step) {
                for inner in ranges(k, inner_step) {
                    let [a, b, c] = self.windows;
                    let windows = &[
                        block(a, k, &rows, &inner),
                        block(b, n, &inner, &columns),
                        block(c, n, &rows, &columns),
                    ];
                    let beta = if inner.start == 0 { self.beta } else { Complex64::ONE };
                    let parameters = Parameters::new(dtype)
                        .scalar(self.alpha)
                        .scalar(beta)
                        .words([
                            (beta != Complex64::ZERO).into(),
                            rows.len(),
                            inner.len(),
                            columns.len(),
                        ])
                        .words(windows.map(|window| window.shift()))
                        .words([k, n]);
                    let groups =
                        rows.len().div_ceil(tile_rows) * columns.len().div_ceil(tile_columns);
                    device.launch(
                        call,
                        &Launch {
                            shader,
                            parameters,
                            windows,
                            groups,
                            seconds: row_seconds * rows.len() as f64,
                        },
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// The span of a block of a row-major matrix.
fn block<'a>(
    matrix: Window<'a>,
    stride: usize,
    rows: &Range<usize>,
    columns: &Range<usize>,
) -> Window<'a> {
    if rows.is_empty() || columns.is_empty() {
        return matrix.part(0..0);
    }
    matrix.part(rows.start * stride + columns.start..(rows.end - 1) * stride + columns.end)
}
