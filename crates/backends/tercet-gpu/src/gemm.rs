//! The matrix product, in tiles or with a thread for each sum, in blocks that fit the device.

use tercet_core::contracts::{Gemm, Product, Reduction};
use tercet_core::{Call, Result, Scalar, View, ViewMut};

use crate::Gpu;
use crate::device::{Launch, Sweep};
use crate::driver::{Factor, Form, Library, Routine};
use crate::memory::Window;
use crate::shader::{Parameters, Shader};
use crate::tuning::{
    ASSUMED_EFFICIENCY, MAX_SPLIT_RESULT, MAX_THIN_RESULT, SPLIT_DEPTH, THIN_DEPTH, WIDE_GROUP,
};

/// A thread keeps this many sums, squared, as in `gemm.wgsl`.
const SIDE: usize = 4;

/// Threads along a tile's longer side.
const THREADS_DOWN: usize = 16;

/// Loop iterations for each term of a sum, should no loop be unrolled.
const ITERATIONS_A_TERM: usize = 8;

/// The places of the sizes in [`Product::sizes`].
const BATCH: usize = 0;
const ROWS: usize = 1;
const INNER: usize = 2;
const COLUMNS: usize = 3;

/// The size along each axis of `a`, `b` and `c`.
const AXES: [[usize; 3]; 3] =
    [[BATCH, ROWS, INNER], [BATCH, INNER, COLUMNS], [BATCH, ROWS, COLUMNS]];

#[derive(Clone, Copy)]
enum Method {
    /// With this many threads across a tile.
    Tiles(usize),
    /// The same where the tiles are too few, with about this many terms for a workgroup.
    Split(usize, usize),
    /// With up to this many terms for a thread.
    Thin(usize),
}

impl<T: Scalar> Gemm<T> for Gpu {
    fn products(&self, call: &Call<'_>, product: Product<'_, T>, c: ViewMut<'_, T>) -> Result<()> {
        let (c, [_, m, k, n]) = (c.view(), product.sizes());
        if c.layout().is_empty() {
            return Ok(());
        }
        // A narrow `b`, as in a Bloch sum, gets a narrow tile.
        let across = n.div_ceil(SIDE).next_power_of_two().clamp(2, THREADS_DOWN);
        let depth = SPLIT_DEPTH.max(m * n / 16);
        let method = if product.row_by_row {
            Method::Tiles(across)
        } else if m * n <= MAX_THIN_RESULT || n == 1 || m == 1 {
            Method::Thin(THIN_DEPTH * (m * n / MAX_THIN_RESULT).clamp(1, THIN_DEPTH))
        } else if m * n <= MAX_SPLIT_RESULT && k >= 4 * depth {
            Method::Split(across, depth)
        } else {
            Method::Tiles(across)
        };
        self.in_blocks(call, method, &product, &c)
    }
}

impl Method {
    /// The threads that share a sum of `k` terms.
    fn parts(self, k: usize) -> usize {
        match self {
            Self::Tiles(_) => 1,
            Self::Split(_, depth) | Self::Thin(depth) => k.div_ceil(depth).max(1),
        }
    }

    fn groups(self, [batch, m, k, n]: [usize; 4]) -> usize {
        let matrices = batch * self.parts(k);
        match self {
            Self::Tiles(across) | Self::Split(across, _) => {
                matrices * m.div_ceil(THREADS_DOWN * SIDE) * n.div_ceil(across * SIDE)
            }
            Self::Thin(_) => (matrices * m * n).div_ceil(WIDE_GROUP),
        }
    }
}

impl Gpu {
    /// A factor as BLAS takes it, which is not conjugated without being transposed.
    fn factor<'a, T: Scalar>(
        &self,
        view: &View<'a, T>,
        conjugate: bool,
    ) -> Result<Option<Factor<'a>>> {
        let [batch, rows, columns] = [0, 1, 2].map(|axis| view.shape()[axis]);
        let [step, down, across] = [0, 1, 2].map(|axis| view.layout().strides()[axis] as usize);
        // The stride between lines that are each contiguous, if they are, and do not overlap.
        let leading = |lines: usize, between: usize, len: usize, along: usize| {
            let between = if lines == 1 { len } else { between };
            ((len == 1 || along == 1) && between >= len).then_some(between)
        };
        let conjugate = conjugate && T::DTYPE.is_complex();
        let by_rows = leading(rows, down, columns, across).filter(|_| !conjugate);
        let transposed = if conjugate { Form::Adjoint } else { Form::Transposed };
        let stored = by_rows.map(|leading| (Form::Plain, leading));
        let stored =
            stored.or(leading(columns, across, rows, down).map(|leading| (transposed, leading)));
        let (data, step) =
            (self.device.memory.window(view)?.exact(), if batch == 1 { 0 } else { step });
        Ok(stored.map(|(form, leading)| Factor { data, form, leading, step }))
    }

    /// Gives the product to the vendor's library if that is on, and has it. BLAS leaves out a product
    /// that is multiplied by 0, and its NaNs with it, and chooses its order of summation by the shape.
    fn by_vendor<T: Scalar>(
        &self,
        call: &Call<'_>,
        product: &Product<'_, T>,
        c: &View<'_, T>,
    ) -> Result<bool> {
        let (device, sizes @ [_, m, k, n]) = (&self.device, product.sizes());
        let is_suited =
            m * n > MAX_THIN_RESULT && k > 0 && !product.alpha.is_zero() && !product.row_by_row;
        if !(is_suited && self.uses(Library::Blas)) {
            return Ok(false);
        }
        let factors = (
            self.factor(&product.a, product.conjugate[0])?,
            self.factor(&product.b, product.conjugate[1])?,
        );
        let ((Some(a), Some(b)), c) = (factors, device.memory.window(c)?.exact()) else {
            return Ok(false);
        };
        if [a.data, b.data, c].iter().any(|range| range.len > device.window_bytes()) {
            return Ok(false);
        }
        let (dtype, alpha, beta) =
            (device.memory.stored(T::DTYPE), product.alpha.convert(), product.beta.convert());
        let routine = Routine::Gemm { dtype, sizes, alpha, beta, a, b, c };
        device.vendor(call, routine, self.seconds::<T>(sizes) * ASSUMED_EFFICIENCY).map(|()| true)
    }

    fn seconds<T: Scalar>(&self, sizes: [usize; 4]) -> f64 {
        let terms: f64 = sizes.iter().map(|&size| size.max(1) as f64).product();
        self.device.seconds(
            self.device.memory.stored(T::DTYPE),
            2.0 * terms * T::DTYPE.parts().pow(2) as f64,
        )
    }

    /// The size to halve, if the product does not fit one launch. Where `a` is stored by rows, the
    /// cuts of a sum do not depend on the number of rows, so neither do a row's bits.
    fn cut<T: Scalar>(
        &self,
        method: Method,
        product: &Product<'_, T>,
        c: &View<'_, T>,
    ) -> Option<usize> {
        let (device, sizes) = (&self.device, product.sizes());
        let visible = device.window_bytes() / device.memory.stored(T::DTYPE).size();
        let too_wide =
            [(1, &product.b), (0, &product.a), (2, c)].into_iter().find_map(|(operand, view)| {
                let reach = |&axis: &usize| {
                    view.shape()[axis].saturating_sub(1) * view.layout().strides()[axis] as usize
                };
                let axis =
                    (1..3).max_by_key(reach).filter(|_| view.layout().span().len() > visible)?;
                Some(AXES[operand][axis])
            });
        let larger = if sizes[ROWS] >= sizes[COLUMNS] { ROWS } else { COLUMNS };
        let cut = match method {
            Method::Tiles(_) if sizes[INNER] > device.iterations() / ITERATIONS_A_TERM => {
                Some(INNER)
            }
            _ if too_wide.is_some() => too_wide,
            Method::Tiles(_) => {
                let is_slow =
                    self.seconds::<T>(sizes) > device.launch_seconds() && method.groups(sizes) > 1;
                (is_slow || method.groups(sizes) > device.max_threads(1)).then_some(larger)
            }
            Method::Split(_, depth) => {
                let partial =
                    sizes[BATCH] * method.parts(sizes[INNER]) * sizes[ROWS] * sizes[COLUMNS];
                let is_large = self.seconds::<T>(sizes) > device.launch_seconds()
                    || method.groups(sizes) > device.max_threads(1)
                    || partial > visible;
                (is_large && (sizes[BATCH] > 1 || sizes[INNER] > depth)).then_some(INNER)
            }
            Method::Thin(depth) => (sizes[INNER] > depth
                && method.groups(sizes) * WIDE_GROUP > visible)
                .then_some(INNER),
        };
        cut.map(|cut| if sizes[BATCH] > 1 { BATCH } else { cut })
    }

    fn in_blocks<T: Scalar>(
        &self,
        call: &Call<'_>,
        method: Method,
        product: &Product<'_, T>,
        c: &View<'_, T>,
    ) -> Result<()> {
        if self.by_vendor(call, product, c)? {
            return Ok(());
        }
        let Some(cut) = self.cut(method, product, c) else {
            return self.block(call, method, product, c);
        };
        let extent = product.sizes()[cut];
        [0..extent / 2, extent / 2..extent].into_iter().try_for_each(|half| {
            let [a, b, c] = [(0, &product.a), (1, &product.b), (2, c)].map(|(operand, view)| {
                match AXES[operand].iter().position(|&size| size == cut) {
                    Some(axis) => view.clone().slice(axis, half.clone(), 1),
                    None => Ok(view.clone()),
                }
            });
            let beta = if cut == INNER && half.start > 0 { T::one() } else { product.beta };
            self.in_blocks(call, method, &Product { a: a?, b: b?, beta, ..*product }, &c?)
        })
    }

    fn block<T: Scalar>(
        &self,
        call: &Call<'_>,
        method: Method,
        product: &Product<'_, T>,
        c: &View<'_, T>,
    ) -> Result<()> {
        let (device, sizes @ [batch, m, k, n]) = (&*self.device, product.sizes());
        let (memory, Product { a, b, conjugate, .. }) = (&device.memory, product);
        let (dtype, seconds) = (memory.stored(T::DTYPE), self.seconds::<T>(sizes));
        let windows = [memory.window(a)?, memory.window(b)?, memory.window(c)?];
        let placements = [a.layout(), b.layout(), c.layout()].into_iter().zip(windows).flat_map(
            |(layout, window)| {
                [window.shift()]
                    .into_iter()
                    .chain(layout.strides().iter().map(|&stride| stride as usize))
            },
        );
        let parameters = Parameters::new(dtype)
            .scalar(product.alpha.convert())
            .scalar(product.beta.convert())
            .words([!product.beta.is_zero(), conjugate[0], conjugate[1]].map(usize::from))
            .words([m, k, n])
            .words(placements);
        let parts = method.parts(k);
        let thin = |finish: bool, windows: &[Window<'_>]| {
            let (parts, seconds) = if finish { (1, 0.0) } else { (parts, seconds) };
            let shader = &Shader::new("gemm_thin", dtype)
                .constant("GROUP", WIDE_GROUP)
                .flag("PARTIAL", parts > 1)
                .flag("FINISH", finish);
            let (parameters, threads) = (parameters.clone().words([parts]), batch * parts * m * n);
            let sweep = Sweep { shader, parameters, windows, threads, group: WIDE_GROUP, seconds };
            device.sweep(call, &sweep).map(drop)
        };
        let multiply = |windows: &[Window<'_>]| {
            let (Method::Tiles(across) | Method::Split(across, _)) = method else {
                return thin(false, windows);
            };
            // Each tile fits 16 KiB of workgroup memory.
            let shader = &Shader::new("gemm", dtype)
                .constant("DOWN", THREADS_DOWN)
                .constant("ACROSS", across)
                .constant("DEPTH", 64 / dtype.size())
                .flag("PARTIAL", parts > 1)
                .flag("A_BY_ROWS", a.layout().strides()[2] == 1)
                .flag("B_BY_ROWS", b.layout().strides()[2] == 1);
            let (parameters, groups) =
                (parameters.clone().words([parts, 0, 0]), method.groups(sizes));
            device.launch(call, &Launch { shader, parameters, windows, groups, seconds })
        };
        if parts == 1 {
            return multiply(&windows);
        }
        let (partial, mut sums) =
            (call.allocate::<T>(&[batch * parts * m * n])?, call.allocate::<T>(&[batch * m * n])?);
        multiply(&[windows[0], windows[1], memory.window(&partial.view())?])?;
        let reals = m * n * T::DTYPE.parts();
        let source = partial.view().into_parts().reshape([batch, parts, reals])?;
        let target = sums.view_mut().into_parts().reshape([batch, 1, reals])?;
        call.real_kernels().reduce(call, Reduction::Sum, source, target)?;
        thin(true, &[memory.window(&sums.view())?, windows[1], windows[2]])
    }
}
