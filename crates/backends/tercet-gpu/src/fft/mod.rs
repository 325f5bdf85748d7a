//! Fourier transforms: Stockham's passes, each as long as a workgroup can hold, and Bluestein's convolution for a
//! length with a prime factor above 7. All twiddles are formed on the host.

mod tile;

use std::sync::Arc;

use tercet_core::contracts::{Fft, Transform, around, is_smooth, root_of_unity};
use tercet_core::{
    Array, Call, Complex64, Layout, Real, Result, Scalar, View, ViewMut, host_zeros,
};
use tile::Room;

use crate::Gpu;
use crate::device::{Device, Sweep};
use crate::driver::{Library, Lines, Routine};
use crate::shader::{Parameters, Shader};
use crate::tuning::{MAX_FFT_FACTOR, WIDE_GROUP};

const FLOPS_A_TERM: f64 = 24.0;

/// For a term's way through the passes of a workgroup, with their barriers and their traffic.
const FLOPS_IN_A_TILE: f64 = 160.0;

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

impl Step {
    /// Whether it may write over its source.
    fn can_stay(self) -> bool {
        match self {
            Self::Pass([_, n, _], radix, _) => radix == n,
            Self::Convolution(_) => false,
            Self::Vendor(_) => true,
        }
    }
}

/// The fewest nearly equal factors of a smooth `n` that are each at most `largest`.
fn factors(n: usize, largest: usize) -> Vec<usize> {
    let dealt = |count: usize| {
        let (mut factors, mut rest) = (vec![1; count], n);
        for prime in [7, 5, 3, 2] {
            while rest.is_multiple_of(prime) {
                rest /= prime;
                factors.iter_mut().min().into_iter().for_each(|least| *least *= prime);
            }
        }
        factors
    };
    (1..)
        .map(dealt)
        .find(|factors| factors.iter().all(|&factor| factor <= largest))
        .unwrap_or_default()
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
    room: Room,
}

impl<'a> Launcher<'a> {
    fn new<R: Real>(gpu: &'a Gpu, call: &'a Call<'a>, transform: Transform<'a>) -> Self {
        let device = &*gpu.device;
        let fitting = device.description().limits.workgroup_bytes
            / device.memory.stored(R::DTYPE).size()
            / 16
            * 16;
        let room = Room {
            terms: fitting.min(device.tuning().fft_tile),
            threads: device.description().limits.threads,
        };
        Self { device, call, transform, has_library: gpu.uses(Library::Fft), room }
    }

    fn own_steps(self, sizes @ [_, n, _]: [usize; 3]) -> Vec<Step> {
        if !is_smooth(n) {
            return vec![Step::Convolution(sizes)];
        }
        let (tile, mut span) = (self.room.largest_tile(n), 1);
        let pass = |radix| {
            span *= radix;
            Step::Pass(sizes, radix, span / radix)
        };
        factors(n, if n <= tile { tile } else { tile.min(MAX_FFT_FACTOR) })
            .into_iter()
            .map(pass)
            .collect()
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
                steps.extend(self.own_steps(sizes));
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

    /// `sizes` is the `n`, `inner`, `span`, `line` and `lines` of `fft_common.wgsl`. Without a source it is in place.
    fn launch<C: Scalar>(
        self,
        (shader, group): (Shader, usize),
        sizes: [usize; 5],
        source: Option<&View<'_, C>>,
        [table, target]: [&View<'_, C>; 2],
        threads: usize,
    ) -> Result<()> {
        let (memory, Transform { inverse, scale, .. }) = (&self.device.memory, self.transform);
        let dtype = memory.stored(C::DTYPE);
        let windows = &[
            memory.window(source.unwrap_or(table))?,
            memory.window(table)?,
            memory.window(target)?,
        ];
        let parameters = Parameters::new(dtype).real(scale).real(if inverse { -1.0 } else { 1.0 });
        let sweep = Sweep {
            shader: &shader.constant("GROUP", group),
            parameters: parameters.words(sizes).words([
                source.is_none().into(),
                windows[0].shift(),
                windows[2].shift(),
            ]),
            windows,
            threads,
            group,
            seconds: self.device.seconds(dtype, FLOPS_IN_A_TILE * windows[2].len() as f64),
        };
        self.device.sweep(self.call, &sweep).map(drop)
    }

    /// A kernel with a thread for each term, and one constant.
    fn sweep<C: Scalar>(
        self,
        (name, constant): (&'static str, String),
        [n, inner, span, line]: [usize; 4],
        [source, table, target]: [&View<'_, C>; 3],
        threads: usize,
    ) -> Result<()> {
        let shader = Shader::new(name, self.device.memory.stored(C::DTYPE))
            .define(format_args!("const {constant};"));
        self.launch(
            (shader, WIDE_GROUP),
            [n, inner, span, line, 0],
            Some(source),
            [table, target],
            threads,
        )
    }

    /// Joins transforms of `span` terms, `radix` at a time.
    fn pass<C: Scalar>(
        self,
        [n, inner, radix, span]: [usize; 4],
        source: Option<&View<'_, C>>,
        target: &View<'_, C>,
    ) -> Result<()> {
        let (tile, lines) =
            (self.room.tile(radix, n * inner > radix), target.layout().len() / radix);
        let (shader, group) = (tile.shader(self.device.memory.stored(C::DTYPE)), tile.threads);
        let (roots, threads) = (self.table(Table::Roots, n)?, lines.div_ceil(tile.lines) * group);
        self.launch(
            (shader, group),
            [n, inner, span, 0, lines],
            source,
            [&roots.view(), target],
            threads,
        )
    }

    /// Takes the steps in place where they can be, and else back and forth between the target and a temporary, so
    /// that the last ends in the target.
    fn run<C: Scalar>(
        self,
        mut steps: Vec<Step>,
        source: Option<&View<'_, C>>,
        target: &View<'_, C>,
    ) -> Result<()> {
        let len = target.layout().len();
        let scaling = Step::Pass([len, 1, 1], 1, 1);
        if steps
            .last()
            .is_none_or(|last| matches!(last, Step::Vendor(_)) && self.transform.scale != 1.0)
        {
            steps.push(scaling);
        }
        let mut moves: Vec<_> = steps.iter().map(|step| !step.can_stay()).collect();
        let count = |moves: &[bool]| moves.iter().filter(|&&moves| moves).count();
        if source.is_some() {
            moves[0] = true;
        } else if count(&moves) % 2 == 1 {
            match moves.iter_mut().find(|moves| !**moves) {
                Some(stays) => *stays = true,
                None => {
                    steps.push(scaling);
                    moves.push(true);
                }
            }
        }
        let other = (count(&moves) > 1).then(|| self.call.allocate::<C>(&[len])).transpose()?;
        let other = other.as_ref().map_or(target.clone(), Array::view);
        let mut from = source.unwrap_or(target).clone();
        for (index, &step) in steps.iter().enumerate() {
            let to = if count(&moves[index + 1..]) % 2 == 0 { target } else { &other };
            let scale = if index + 1 == steps.len() { self.transform.scale } else { 1.0 };
            let launcher = self.with(self.transform.inverse, scale);
            match step {
                Step::Convolution(sizes) => launcher.convolve(sizes, &from, to),
                Step::Vendor(lines) => launcher.by_vendor(lines, &from, to),
                Step::Pass([_, n, inner], radix, span) => {
                    launcher.pass([n, inner, radix, span], moves[index].then_some(&from), to)
                }
            }?;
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
        let launcher = Launcher::new::<R>(self, call, transform);
        launcher.run(launcher.steps_over(target.shape(), axes), source.as_ref(), &target.view())
    }

    fn to_half(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (launcher, sizes) =
            (Launcher::new::<R>(self, call, transform), around(source.shape(), 1));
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
        let (launcher, sizes) =
            (Launcher::new::<R>(self, call, transform), around(target.shape(), 1));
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
