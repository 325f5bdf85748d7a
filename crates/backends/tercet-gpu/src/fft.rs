//! Fourier transforms: Stockham's passes through global memory, and Bluestein's convolution for a
//! length with a prime factor above 7. All twiddles are formed on the host.

use std::sync::Arc;

use tercet_core::contracts::{Fft, Transform, around, is_smooth, root_of_unity};
use tercet_core::{
    Array, Call, Complex64, Layout, Real, Result, Scalar, View, ViewMut, host_zeros,
};

use crate::Gpu;
use crate::device::{Device, Sweep};
use crate::driver::{Library, Lines, Routine};
use crate::shader::{Parameters, Shader};
use crate::tuning::WIDE_GROUP;

const FLOPS_A_TERM: f64 = 24.0;

#[derive(Clone, Copy, PartialEq)]
enum Table {
    /// `exp(−2πi k/n)`
    Roots,
    /// `exp(−πi k²/n)`
    Chirp,
    /// The spectrum of the chirp's conjugate, over the padded length.
    Filter,
}

/// One trip through an `(outer, n, inner)` array.
#[derive(Clone, Copy)]
enum Step {
    /// With its radix and span. Radix 1 only scales.
    Pass([usize; 3], usize, usize),
    Convolution([usize; 3]),
    /// By the vendor's library, which does not scale.
    Vendor(Lines),
}

fn own_steps(sizes @ [_, n, _]: [usize; 3]) -> Vec<Step> {
    if !is_smooth(n) {
        return vec![Step::Convolution(sizes)];
    }
    let (mut steps, mut span) = (Vec::new(), 1);
    for radix in [8, 4, 2, 7, 5, 3] {
        while (n / span).is_multiple_of(radix) {
            steps.push(Step::Pass(sizes, radix, span));
            span *= radix;
        }
    }
    steps
}

fn padded(n: usize) -> usize {
    (2 * n - 1).next_power_of_two()
}

#[derive(Clone, Copy)]
struct Launcher<'a> {
    device: &'a Device,
    call: &'a Call<'a>,
    transform: Transform<'a>,
    has_library: bool,
}

impl<'a> Launcher<'a> {
    fn new(gpu: &'a Gpu, call: &'a Call<'a>, transform: Transform<'a>) -> Self {
        Self { device: &gpu.device, call, transform, has_library: gpu.uses(Library::Fft) }
    }

    /// The steps along the middle axis.
    fn steps(self, sizes: [usize; 3]) -> Vec<Step> {
        self.steps_over(&sizes, &[1])
    }

    /// A library takes up to three trailing axes at once, and a leading one. It would need a call for
    /// each index before any other axis, so those are left to the kernels.
    fn steps_over(self, shape: &[usize], axes: &[usize]) -> Vec<Step> {
        let mut steps = Vec::new();
        let (mut extents, mut taken) = ([1; 3], 0);
        for &axis in axes.iter().rev().filter(|&&axis| shape[axis] > 1) {
            let sizes @ [outer, n, inner] = around(shape, axis);
            if self.has_library && taken < 3 && inner == extents.iter().product() {
                taken += 1;
                extents[3 - taken] = n;
                steps = vec![Step::Vendor(Lines { extents, count: outer, stride: 1 })];
            } else if self.has_library && outer == 1 {
                steps.push(Step::Vendor(Lines { extents: [1, 1, n], count: inner, stride: inner }));
            } else {
                steps.extend(own_steps(sizes));
            }
        }
        steps
    }

    fn with(self, inverse: bool, scale: f64) -> Self {
        Self { transform: Transform { inverse, scale, ..self.transform }, ..self }
    }

    fn table<C: Scalar>(self, table: Table, n: usize) -> Result<Arc<Array<C>>> {
        let chirp =
            |k: usize| root_of_unity((k as u64).pow(2).rem_euclid(2 * n as u64) as usize, 2 * n);
        self.transform.tables.get((self.call.place(), table, n), || {
            let len = if table == Table::Filter { padded(n) } else { n };
            let mut values = host_zeros::<C>(len)?;
            for (k, value) in values.iter_mut().enumerate() {
                *value = match table {
                    Table::Roots => root_of_unity(k, n),
                    Table::Chirp => chirp(k),
                    Table::Filter if k.min(len - k) < n => chirp(k.min(len - k)).conj(),
                    Table::Filter => Complex64::ZERO,
                }
                .convert();
            }
            let array = self.call.adopt(Array::from_vec(values, [len])?)?;
            if table == Table::Filter {
                self.with(false, 1.0 / len as f64).run(
                    self.steps([1, len, 1]),
                    None,
                    &array.view(),
                )?;
            }
            Ok(array)
        })
    }

    /// `sizes` is the `n`, `inner`, `span` and `line` of `fft_common.wgsl`.
    fn sweep<C: Scalar>(
        self,
        (name, constant): (&'static str, String),
        sizes: [usize; 4],
        [source, table, target]: [&View<'_, C>; 3],
        threads: usize,
    ) -> Result<()> {
        let (memory, Transform { inverse, scale, .. }) = (&self.device.memory, self.transform);
        let dtype = memory.stored(C::DTYPE);
        let windows = &[memory.window(source)?, memory.window(table)?, memory.window(target)?];
        let parameters = Parameters::new(dtype).real(scale).real(if inverse { -1.0 } else { 1.0 });
        let sweep = Sweep {
            shader: &Shader::new(name, dtype)
                .constant("GROUP", WIDE_GROUP)
                .define(format_args!("const {constant};")),
            parameters: parameters.words(sizes).words([windows[0].shift(), windows[2].shift()]),
            windows,
            threads,
            group: WIDE_GROUP,
            seconds: self.device.seconds(dtype, FLOPS_A_TERM * windows[2].len() as f64),
        };
        self.device.sweep(self.call, &sweep).map(drop)
    }

    /// Takes the steps back and forth between the target and a temporary, so that the last ends there.
    fn run<C: Scalar>(
        self,
        mut steps: Vec<Step>,
        source: Option<&View<'_, C>>,
        target: &View<'_, C>,
    ) -> Result<()> {
        let len = target.layout().len();
        let scaling = Step::Pass([len, 1, 1], 1, 1);
        match steps[..] {
            [.., Step::Vendor(_)] if self.transform.scale != 1.0 => steps.push(scaling),
            [Step::Vendor(lines)] => {
                return self.by_vendor(lines, source.unwrap_or(target), target);
            }
            _ => {}
        }
        while steps.is_empty() || source.is_none() && steps.len() % 2 == 1 {
            steps.push(scaling);
        }
        let other = (steps.len() > 1).then(|| self.call.allocate::<C>(&[len])).transpose()?;
        let other = other.as_ref().map_or(target.clone(), Array::view);
        let mut from = source.unwrap_or(target).clone();
        for (left, &step) in (0..steps.len()).rev().zip(&steps) {
            let to = if left % 2 == 0 { target } else { &other };
            let launcher = self
                .with(self.transform.inverse, if left == 0 { self.transform.scale } else { 1.0 });
            match step {
                Step::Convolution(sizes) => launcher.convolve(sizes, &from, to)?,
                Step::Vendor(lines) => launcher.by_vendor(lines, &from, to)?,
                Step::Pass([_, n, inner], radix, span) => {
                    let (kernel, roots) =
                        (("fft_pass", format!("RADIX = {radix}u")), self.table(Table::Roots, n)?);
                    launcher.sweep(
                        kernel,
                        [n, inner, span, 0],
                        [&from, &roots.view(), to],
                        len / radix,
                    )?;
                }
            }
            from = to.clone();
        }
        Ok(())
    }

    fn by_vendor<C: Scalar>(
        self,
        lines: Lines,
        source: &View<'_, C>,
        target: &View<'_, C>,
    ) -> Result<()> {
        let (memory, inverse) = (&self.device.memory, self.transform.inverse);
        let (dtype, flops) = (memory.stored(C::DTYPE), FLOPS_A_TERM * target.layout().len() as f64);
        let (source, target) = (memory.window(source)?.exact(), memory.window(target)?.exact());
        let routine = Routine::Fft { dtype, lines, inverse, source, target };
        self.device.vendor(self.call, routine, self.device.seconds(dtype, flops))
    }

    fn convolve<C: Scalar>(
        self,
        [outer, n, inner]: [usize; 3],
        source: &View<'_, C>,
        target: &View<'_, C>,
    ) -> Result<()> {
        let (device, m) = (self.device, padded(n));
        let bytes = m * device.memory.stored(C::DTYPE).size();
        if bytes > device.window_bytes() {
            let what = format!("the convolution for a length of {n}");
            return Err(device.too_large(self.call.kernel(), &what, bytes));
        }
        let (chirp, filter) = (self.table(Table::Chirp, n)?, self.table(Table::Filter, n)?);
        let chunk = (device.window_bytes().min(device.chunk_bytes() / 3) / bytes).max(1);
        for line in (0..outer * inner).step_by(chunk) {
            let lines = chunk.min(outer * inner - line);
            let (x, y) =
                (self.call.allocate::<C>(&[lines * m])?, self.call.allocate::<C>(&[lines * m])?);
            let (x, y, sizes) = (&x.view(), &y.view(), [n, inner, m, line]);
            let kernel = |step: usize| ("fft_chirp", format!("STEP = {step}u"));
            self.sweep(kernel(0), sizes, [source, &chirp.view(), x], lines * m)?;
            self.with(false, 1.0).run(self.steps([lines, m, 1]), Some(x), y)?;
            self.sweep(kernel(1), sizes, [y, &filter.view(), x], lines * m)?;
            self.with(true, 1.0).run(self.steps([lines, m, 1]), Some(x), y)?;
            self.sweep(kernel(2), sizes, [y, &chirp.view(), target], lines * n)?;
        }
        Ok(())
    }

    /// Between half a spectrum and the complex transform that stands for the real one.
    fn exchange<C: Scalar>(
        self,
        n: usize,
        source: &View<'_, C>,
        target: &View<'_, C>,
    ) -> Result<()> {
        let kernel = ("fft_real", format!("TO_HALF = {}", !self.transform.inverse));
        let sizes = [n, source.shape()[2], target.shape()[1], source.shape()[1]];
        self.sweep(
            kernel,
            sizes,
            [source, &self.table(Table::Roots, n)?.view(), target],
            target.layout().len(),
        )
    }
}

/// The shape of the complex transform that stands for a real one.
fn packed([outer, n, inner]: [usize; 3]) -> [usize; 3] {
    [outer, if n % 2 == 0 { n / 2 } else { n }, inner]
}

/// Real lines as that transform's, where they lie in memory as it would.
fn as_packed<'a, R: Real>(real: &View<'a, R>) -> Option<View<'a, R::Complex>> {
    let (sizes @ [_, n, inner], offset) = (around(real.shape(), 1), real.layout().offset());
    let buffer = real.buffer().filter(|_| n % 2 == 0 && inner == 1 && offset % 2 == 0)?;
    let layout = Layout::strided(&packed(sizes), &[n as isize / 2, 1, 1], offset / 2, usize::MAX);
    Some(View::on_device(buffer, layout.ok()?))
}

/// The shape and the strides that pair the parts of that transform with the real numbers.
fn pairing([outer, n, inner]: [usize; 3]) -> ([usize; 4], [isize; 4]) {
    let (len, parts) = if n % 2 == 0 { (n / 2, 2) } else { (n, 1) };
    ([outer, len, inner, parts], [n * inner, parts * inner, 1, inner].map(|stride| stride as isize))
}

impl<R: Real> Fft<R> for Gpu {
    fn fft(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        axes: &[usize],
        source: Option<View<'_, R::Complex>>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let launcher = Launcher::new(self, call, transform);
        launcher.run(launcher.steps_over(target.shape(), axes), source.as_ref(), &target.view())
    }

    fn to_half(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (launcher, sizes) = (Launcher::new(self, call, transform), around(source.shape(), 1));
        let (direct, mut work) = (as_packed(&source), call.allocate::<R::Complex>(&packed(sizes))?);
        if sizes[1] % 2 == 1 {
            call.transfer(source, work.view_mut())?;
        } else if direct.is_none() {
            let (shape, strides) = pairing(sizes);
            call.transfer(source.rearranged(&shape, &strides)?, work.view_mut().into_parts())?;
        }
        launcher.run(launcher.steps(packed(sizes)), direct.as_ref(), &work.view())?;
        launcher.exchange(sizes[1], &work.view(), &target.view())
    }

    fn half_to_real(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R::Complex>,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (launcher, sizes) = (Launcher::new(self, call, transform), around(target.shape(), 1));
        let work = call.allocate::<R::Complex>(&packed(sizes))?;
        launcher.exchange(sizes[1], &source, &work.view())?;
        if let Some(direct) = as_packed(&target.view()) {
            return launcher.run(launcher.steps(packed(sizes)), Some(&work.view()), &direct);
        }
        launcher.run(launcher.steps(packed(sizes)), None, &work.view())?;
        let (shape, strides) = pairing(sizes);
        call.transfer(
            work.view().into_parts().slice(3, 0..shape[3], 1)?,
            target.rearranged(&shape, &strides)?,
        )
    }
}
