//! Convolutions and filters: a stencil for a few taps, and else a product of spectra.

use std::ops::Range;

use tercet_arrays::batch::Arg;
use tercet_arrays::stencil::Stencil;
use tercet_core::contracts::{Boundary, is_smooth};
use tercet_core::{
    Cache, Complex64, Context, Layout, Real, Result, Scalar, View, ViewMut, host_zeros,
};
use tercet_linalg::fused::{conjugated, plus, times};
use tercet_program::Function;

use super::fourier::mirrored;
use super::unfolded;
use crate::ops::space::extents;
use crate::ops::{Data, Kind, Leaf, Operator, Space, invalid};
use crate::workbench::Workbench;

/// Past this many taps, two transforms are faster.
const MAX_TAPS: usize = 32;

/// The growths over the signal's second half at which a response is unstable: if it is exponential, and if not.
const MAX_GROWTHS: [f64; 2] = [8.0, 1e4];

/// Which part of a convolution is kept, along an axis of `n` with a kernel of `k`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConvolutionMode {
    /// The middle `n`, with zeros beyond the ends.
    #[default]
    Same,
    /// All `n + k − 1`.
    Full,
    /// The `n − k + 1` that meet no end.
    Valid,
    /// The middle `n`, with the array repeated beyond its ends.
    Periodic,
}

/// A kernel with an axis for each of the array's: `y[i] = Σⱼ values[j]·x[i + starts − j]`.
struct Kernel {
    shape: Vec<usize>,
    values: Vec<Complex64>,
    parts: usize,
    starts: Vec<usize>,
    is_periodic: bool,
}

/// A weighted sum of each element's neighbours.
struct Taps {
    shape: Vec<usize>,
    taps: Vec<(Vec<isize>, Complex64)>,
    parts: usize,
    boundary: Boundary,
    stencils: Cache,
}

impl<R: Real> Leaf<R> for Taps {
    fn name(&self) -> String {
        format!("Taps({})", self.taps.len())
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (shape, parts, has_inner) =
            (unfolded(x.shape(), &self.shape), x.shape()[3], x.shape()[2] > 1);
        let stencil = self.stencils.get((adjoint, parts, has_inner), || {
            let mut reads = Vec::new();
            for (index, (offset, _)) in self.taps.iter().enumerate() {
                let offset = offset
                    .iter()
                    .map(|&step| if adjoint { -step } else { step })
                    .chain(has_inner.then_some(0));
                reads.extend((0..parts).map(|part| (part, offset.clone().collect())));
                reads.extend(
                    (0..self.parts).map(|part| (parts + index * self.parts + part, Vec::new())),
                );
            }
            let function = Function::with_inputs(reads.len(), |inputs| {
                let products = inputs
                    .chunks(parts + self.parts)
                    .map(|tap| times(&conjugated(&tap[parts..], adjoint), &tap[..parts]));
                products.fold(Vec::new(), |sum, product| plus(&sum, &product))
            })?;
            Ok(Stencil::from_taps(
                function,
                parts + self.taps.len() * self.parts,
                reads,
                self.boundary,
            ))
        })?;
        let weights =
            self.taps.iter().flat_map(|tap| [tap.1.re, tap.1.im].into_iter().take(self.parts));
        let args: Vec<_> = [Arg::vector(x.reshape(&shape)?)?]
            .into_iter()
            .chain(weights.map(Arg::setting))
            .collect();
        stencil.apply_into(&bench.device, &args, [y.reshape(&shape)?.into()])
    }
}

impl Kernel {
    /// Each value that is not 0, with its steps from the element that it adds to.
    fn taps(&self) -> impl Iterator<Item = (Vec<isize>, Complex64)> {
        let steps = |index: usize| {
            let place = |axis: usize| {
                index / self.shape[axis + 1..].iter().product::<usize>() % self.shape[axis]
            };
            (0..self.shape.len())
                .map(|axis| self.starts[axis] as isize - place(axis) as isize)
                .collect()
        };
        self.values
            .iter()
            .enumerate()
            .filter(|tap| *tap.1 != Complex64::ZERO)
            .map(move |(index, &value)| (steps(index), value))
    }

    fn operator<R: Real>(
        &self,
        device: &Context,
        name: &str,
        shape: &[usize],
        result: &[usize],
    ) -> Result<Operator<R>> {
        if !self.values.iter().all(|value| value.convert::<R::Complex>().is_finite_number()) {
            return Err(invalid(format!("the kernel of {name} is not finite")));
        }
        let (count, kind) = (self.taps().take(MAX_TAPS + 1).count(), Kind::of_entries(self.parts));
        if count == 0 || shape.contains(&0) {
            return Ok(Operator::zero(shape, result)?
                .between(&Space::new(shape, kind)?, &Space::new(result, kind)?));
        }
        let extent = |axis: usize| match shape[axis].max(result[axis]) {
            larger if count <= MAX_TAPS || self.is_periodic || self.shape[axis] == 1 => larger,
            _ => (shape[axis] + self.shape[axis] - 1..).find(|&n| is_smooth(n)).unwrap_or_default(),
        };
        let room: Vec<_> = (0..shape.len()).map(extent).collect();
        let corner = |shape: &[usize]| {
            Operator::slice(
                &room,
                &shape.iter().map(|&n| (0..n, 1)).collect::<Vec<(Range<_>, _)>>(),
            )
        };
        let core = if count <= MAX_TAPS {
            let boundary = if self.is_periodic {
                Boundary::Periodic
            } else {
                Boundary::Constant(Complex64::ZERO)
            };
            let taps = Taps {
                shape: room.clone(),
                taps: self.taps().collect(),
                parts: self.parts,
                boundary,
                stencils: Cache::default(),
            };
            Operator::leaf(taps, Space::new(&room, kind)?, Space::new(&room, kind)?)?
        } else {
            self.circulant(device, &room)?
        };
        let whole = corner(result)?.compose(&core)?.compose(&corner(shape)?.adjoint()?)?;
        let named =
            whole.named(format!("{name}({}, kernel {})", extents(shape), extents(&self.shape)))?;
        Ok(if self.parts == 1 { named.for_any_kind() } else { named })
    }

    /// The periodic convolution on arrays of this shape.
    fn circulant<R: Real>(&self, device: &Context, room: &[usize]) -> Result<Operator<R>> {
        let axes: Vec<_> = (0..room.len()).filter(|&axis| self.shape[axis] > 1).collect();
        let (first, last) = (axes[0], axes[axes.len() - 1]);
        let (member, points) =
            (&room[first..=last], axes.iter().map(|&axis| room[axis] as f64).product::<f64>());
        let own: Vec<_> =
            (first..=last).map(|axis| if axes.contains(&axis) { room[axis] } else { 1 }).collect();
        let mut wrapped = host_zeros::<Complex64>(Layout::contiguous(&own)?.len())?;
        for (steps, value) in self.taps() {
            let place = |at, (&step, &n): (&isize, &usize)| {
                at * n + (-step).rem_euclid(n as isize) as usize
            };
            wrapped[steps[first..].iter().zip(&own).fold(0, place)] += value * points.sqrt();
        }
        let inner: Vec<_> = axes.iter().map(|axis| axis - first).collect();
        let transform = if self.parts == 1 { Operator::<R>::rfft } else { Operator::<R>::fft };
        let (forward, wrapped) = (
            transform(member, &inner)?,
            Data::<R>::from_fn(wrapped.len(), self.parts, |at| wrapped[at])?,
        );
        let spectrum = wrapped.transformed(device, &transform(&own, &inner)?)?;
        let half = forward.codomain().shape();
        let mut middle = Operator::diagonal(device, spectrum.view().broadcast(half)?)?;
        if self.parts == 1 {
            middle = mirrored(half, last - first, room[last], 2.0)?.compose(&middle)?;
        }
        forward
            .adjoint()?
            .compose(&middle)?
            .compose(&forward)?
            .batched(&room[..first], &room[last + 1..])
    }
}

/// The response of `a ∗ y = b ∗ x` to an impulse, until `len` or until it has died away.
fn impulse_response(b: &[Complex64], a: &[Complex64], len: usize) -> Vec<Complex64> {
    let (mut response, mut largest, mut quiet) = (Vec::<Complex64>::new(), 0.0_f64, 0);
    while response.len() < len && (response.len() < b.len() || quiet < a.len() - 1) {
        let feedback: Complex64 =
            a[1..].iter().zip(response.iter().rev()).map(|(a, y)| a * y).sum();
        let value = (b.get(response.len()).copied().unwrap_or_default() - feedback).fdiv(a[0]);
        largest = largest.max(value.l1_norm());
        quiet = if value.l1_norm() <= largest * f64::EPSILON.powi(2) { quiet + 1 } else { 0 };
        response.push(value);
    }
    response
}

fn numbers<T: Scalar>(device: &Context, view: View<'_, T>) -> Result<Vec<Complex64>> {
    let len = view.layout().len();
    Ok((0..len).map(Data::copy_of(device, view)?.reader()?).collect())
}

impl<R: Real> Operator<R> {
    /// The convolution with a kernel along the last axes, as in `scipy.signal.convolve`.
    pub fn convolution<T: Scalar<Real = R>>(
        device: &Context,
        shape: &[usize],
        kernel: View<'_, T>,
        mode: ConvolutionMode,
    ) -> Result<Self> {
        Self::convolved(device, shape, kernel, mode, false)
    }

    /// The same with the kernel reversed and conjugated, as in `scipy.signal.correlate`.
    pub fn correlation<T: Scalar<Real = R>>(
        device: &Context,
        shape: &[usize],
        kernel: View<'_, T>,
        mode: ConvolutionMode,
    ) -> Result<Self> {
        Self::convolved(device, shape, kernel, mode, true)
    }

    fn convolved<T: Scalar<Real = R>>(
        device: &Context,
        shape: &[usize],
        kernel: View<'_, T>,
        mode: ConvolutionMode,
        is_turned: bool,
    ) -> Result<Self> {
        let own = [
            &vec![1; Space::any(shape)?.shape.len().saturating_sub(kernel.shape().len())],
            kernel.shape(),
        ]
        .concat();
        let is_too_long =
            mode == ConvolutionMode::Valid && own.iter().zip(shape).any(|(k, n)| k > n);
        if own.len() != shape.len() || own.contains(&0) || is_too_long {
            return Err(invalid(format!(
                "a kernel of shape {:?} does not fit arrays of shape {shape:?}",
                kernel.shape()
            )));
        }
        let mut values = numbers(device, kernel)?;
        if is_turned {
            values = values.iter().rev().map(Complex64::conj).collect();
        }
        let kept = own.iter().zip(shape).map(|(&k, &n)| match mode {
            ConvolutionMode::Full => (0, n + k - 1),
            ConvolutionMode::Valid => (k - 1, n + 1 - k),
            ConvolutionMode::Same | ConvolutionMode::Periodic => ((k - 1) / 2, n),
        });
        let (starts, result): (Vec<_>, Vec<_>) = kept.unzip();
        let kernel = Kernel {
            shape: own,
            values,
            parts: T::DTYPE.parts(),
            starts,
            is_periodic: mode == ConvolutionMode::Periodic,
        };
        kernel.operator(
            device,
            if is_turned { "Correlation" } else { "Convolution" },
            shape,
            &result,
        )
    }

    /// The filter `Σ a[k]·y[i−k] = Σ b[k]·x[i−k]` along an axis, from rest, as in `scipy.signal.lfilter`.
    ///
    /// It is applied as a convolution with its impulse response, so it runs in parallel, and its error is
    /// relative to the largest output. An unstable filter is therefore refused.
    pub fn filter<T: Scalar>(
        device: &Context,
        shape: &[usize],
        axis: usize,
        b: &[T],
        a: &[T],
    ) -> Result<Self> {
        let [b, a] =
            [b, a].map(|side| side.iter().map(|value| value.convert()).collect::<Vec<Complex64>>());
        if b.is_empty() || a.first().is_none_or(|first| *first == Complex64::ZERO) {
            return Err(invalid("a filter needs a term in b, and a first term in a that is not 0"));
        }
        let len = Space::any(shape)?.extent(axis)?;
        let mut values = impulse_response(&b, &a, len.max(1));
        let largest =
            |some: &[Complex64]| some.iter().map(|value| value.l1_norm()).fold(0.0, f64::max);
        let [quarter, half, all] =
            [4, 2, 1].map(|share| largest(&values[..values.len().min(len / share + b.len())]));
        // Over twice the time an exponential's growth is squared, and a power's is the same.
        let is_exponential = all / half > (half / quarter).powf(1.5);
        if all > MAX_GROWTHS[usize::from(!is_exponential)] * half || all == f64::INFINITY {
            return Err(invalid(format!(
                "the filter is unstable: its response to an impulse grows to {all:.1e} within {len} samples"
            )));
        }
        let mut tail = 0.0;
        while values.len() > b.len() {
            tail += values[values.len() - 1].l1_norm();
            if tail > all * R::epsilon().widen() / 8.0 || tail.is_nan() {
                break;
            }
            values.pop();
        }
        let own =
            (0..shape.len()).map(|other| if other == axis { values.len() } else { 1 }).collect();
        let kernel = Kernel {
            shape: own,
            values,
            parts: T::DTYPE.parts(),
            starts: vec![0; shape.len()],
            is_periodic: false,
        };
        kernel.operator(device, "Filter", shape, shape)
    }
}
