//! Fourier and cosine transforms.

mod cosine;
mod pruned;
mod staged;

use std::fmt;
use std::sync::Arc;

pub use cosine::DctType;
pub use pruned::Pruned;
use smallvec::SmallVec;
use staged::Prepared;
use tercet_core::contracts::Transform;
use tercet_core::{
    Array, Cache, Call, ComplexScalar, Context, Error, Layout, Real, Result, Scalar, View, ViewMut,
};

/// The longest axis that is transformed.
const MAX_LENGTH: usize = 1 << 30;

type Axes = SmallVec<[usize; 5]>;

/// Which direction is divided by the number of points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Normalization {
    /// The inverse.
    #[default]
    Backward,
    /// Both, by its square root. Every transform but a real one's is then unitary.
    Ortho,
    /// The forward transform.
    Forward,
}

/// The transforms of given lengths, for any batch, precision and device.
///
/// It builds its tables in the first call that needs them, and keeps them. Clones share them, and
/// any number of threads may use one plan. A result lies where its input does.
#[derive(Clone)]
pub struct Plan {
    lengths: Axes,
    axes: Option<Axes>,
    normalization: Normalization,
    resize: bool,
    tables: Arc<Cache>,
}

impl Plan {
    /// For arrays whose last axes have these lengths. For a real transform they are the real array's.
    pub fn new(lengths: impl AsRef<[usize]>) -> Self {
        let (lengths, normalization) = (lengths.as_ref().into(), Normalization::Backward);
        Self { lengths, axes: None, normalization, resize: false, tables: Arc::default() }
    }

    /// The axes that the lengths belong to. A real transform halves the last that is named.
    #[must_use]
    pub fn axes(self, axes: impl AsRef<[usize]>) -> Self {
        Self { axes: Some(axes.as_ref().into()), ..self }
    }

    /// Which direction is divided by the number of points: by default the inverse.
    #[must_use]
    pub fn normalization(self, normalization: Normalization) -> Self {
        Self { normalization, ..self }
    }

    /// Whether an input of other lengths is cut, or padded with zeros, at the ends of its axes. By
    /// default it is an error.
    #[must_use]
    pub fn resize(self, resize: bool) -> Self {
        Self { resize, ..self }
    }

    /// `y[k] = Σⱼ x[j]·exp(−2πi jk/n)`, along each axis.
    pub fn fft<C: ComplexScalar>(&self, device: &Context, x: View<'_, C>) -> Result<Array<C>> {
        self.begin(device, "fft", &x)?.allocating(x, Prepared::complex_from)
    }

    /// [`fft`](Self::fft), into the caller's output.
    pub fn fft_into<C: ComplexScalar>(
        &self,
        device: &Context,
        x: View<'_, C>,
        y: ViewMut<'_, C>,
    ) -> Result<()> {
        self.begin(device, "fft", &x)?.fill(x, y, Prepared::complex_from)
    }

    /// [`fft`](Self::fft), over its input.
    pub fn fft_in_place<C: ComplexScalar>(
        &self,
        device: &Context,
        x: ViewMut<'_, C>,
    ) -> Result<()> {
        self.begin(device, "fft", &x.view())?.in_place(x)
    }

    /// The inverse of [`fft`](Self::fft).
    pub fn ifft<C: ComplexScalar>(&self, device: &Context, x: View<'_, C>) -> Result<Array<C>> {
        self.begin(device, "ifft", &x)?.allocating(x, Prepared::complex_from)
    }

    /// [`ifft`](Self::ifft), into the caller's output.
    pub fn ifft_into<C: ComplexScalar>(
        &self,
        device: &Context,
        x: View<'_, C>,
        y: ViewMut<'_, C>,
    ) -> Result<()> {
        self.begin(device, "ifft", &x)?.fill(x, y, Prepared::complex_from)
    }

    /// [`ifft`](Self::ifft), over its input.
    pub fn ifft_in_place<C: ComplexScalar>(
        &self,
        device: &Context,
        x: ViewMut<'_, C>,
    ) -> Result<()> {
        self.begin(device, "ifft", &x.view())?.in_place(x)
    }

    /// The transform of real numbers, with only the first `n/2 + 1` terms on the last axis.
    pub fn rfft<R: Real>(&self, device: &Context, x: View<'_, R>) -> Result<Array<R::Complex>> {
        self.begin(device, "rfft", &x)?.allocating(x, Prepared::real_to_half)
    }

    /// [`rfft`](Self::rfft), into the caller's output.
    pub fn rfft_into<R: Real>(
        &self,
        device: &Context,
        x: View<'_, R>,
        y: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self.begin(device, "rfft", &x)?.fill(x, y, Prepared::real_to_half)
    }

    /// The inverse of [`rfft`](Self::rfft). Imaginary parts that no real array could give are dropped.
    pub fn irfft<C: ComplexScalar>(
        &self,
        device: &Context,
        x: View<'_, C>,
    ) -> Result<Array<C::Real>> {
        self.begin(device, "irfft", &x)?.allocating(x, Prepared::half_to_real)
    }

    /// [`irfft`](Self::irfft), into the caller's output.
    pub fn irfft_into<C: ComplexScalar>(
        &self,
        device: &Context,
        x: View<'_, C>,
        y: ViewMut<'_, C::Real>,
    ) -> Result<()> {
        self.begin(device, "irfft", &x)?.fill(x, y, Prepared::half_to_real)
    }

    /// The cosine transform along each axis, for which the number of points counts twice.
    pub fn dct<T: Scalar>(
        &self,
        device: &Context,
        kind: DctType,
        x: View<'_, T>,
    ) -> Result<Array<T>> {
        self.begin(device, "dct", &x)?.allocating(x, |prepared, x, y| prepared.cosine(kind, x, y))
    }

    /// [`dct`](Self::dct), into the caller's output.
    pub fn dct_into<T: Scalar>(
        &self,
        device: &Context,
        kind: DctType,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        self.begin(device, "dct", &x)?.fill(x, y, |prepared, x, y| prepared.cosine(kind, x, y))
    }

    /// The inverse of [`dct`](Self::dct) of the same kind.
    pub fn idct<T: Scalar>(
        &self,
        device: &Context,
        kind: DctType,
        x: View<'_, T>,
    ) -> Result<Array<T>> {
        self.begin(device, "idct", &x)?.allocating(x, |prepared, x, y| prepared.cosine(kind, x, y))
    }

    /// [`idct`](Self::idct), into the caller's output.
    pub fn idct_into<T: Scalar>(
        &self,
        device: &Context,
        kind: DctType,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        self.begin(device, "idct", &x)?.fill(x, y, |prepared, x, y| prepared.cosine(kind, x, y))
    }

    /// The axes, for an array of this shape.
    fn axes_of(&self, kernel: &str, shape: &[usize]) -> Result<Axes> {
        let (count, lengths) = (self.lengths.len(), &self.lengths[..]);
        let first = shape.len().saturating_sub(count);
        let axes = self.axes.clone().unwrap_or_else(|| (first..first + count).collect());
        let complaint = if count == 0 || axes.len() != count {
            format!(
                "a plan needs one axis or more, and a length for each, but has the axes {axes:?} and the lengths {lengths:?}"
            )
        } else if lengths.iter().any(|length| !(1..=MAX_LENGTH).contains(length)) {
            format!("each length must be from 1 to 2³⁰, but they are {lengths:?}")
        } else if let Some(axis) = axes.iter().find(|&&axis| axis >= shape.len()) {
            format!("the shape {shape:?} has no axis {axis}")
        } else if (1..count).any(|later| axes[..later].contains(&axes[later])) {
            format!("an axis is repeated in {axes:?}")
        } else {
            return Ok(axes);
        };
        Err(Error::invalid(format!("{kernel}: {complaint}.")))
    }

    fn begin<'a, T: Scalar>(
        &'a self,
        device: &'a Context,
        kernel: &'static str,
        x: &View<'_, T>,
    ) -> Result<Prepared<'a>> {
        let mut axes = self.axes_of(kernel, x.shape())?;
        let (halved, mut full) = (axes[axes.len() - 1], Axes::from(x.shape()));
        axes.iter().zip(&self.lengths).for_each(|(&axis, &length)| full[axis] = length);
        let shape = |is_half: bool| {
            let extent =
                |(axis, &n): (usize, &usize)| if is_half && axis == halved { n / 2 + 1 } else { n };
            full.iter().enumerate().map(extent).collect::<Axes>()
        };
        let (input, output) = (shape(kernel == "irfft"), shape(kernel == "rfft"));
        if !self.resize && x.shape() != &input[..] {
            return Err(Error::invalid(format!(
                "{kernel}: the plan is for the shape {input:?}, not {:?}. To pad or cut the input, set `resize`.",
                x.shape()
            )));
        }
        let (inverse, doubling) =
            (kernel.starts_with('i'), if kernel.ends_with("dct") { 2.0 } else { 1.0 });
        let points: f64 = self.lengths.iter().map(|&length| doubling * length as f64).product();
        let scale = match self.normalization {
            Normalization::Ortho => points.sqrt().recip(),
            other if inverse == (other == Normalization::Backward) => points.recip(),
            _ => 1.0,
        };
        let call = Call::begin(device, kernel, T::DTYPE, Layout::contiguous(&output)?.len())?;
        call.check_place(x.buffer())?;
        axes.sort_unstable();
        let (transform, is_ortho) = (
            Transform { inverse, scale, tables: &self.tables },
            self.normalization == Normalization::Ortho,
        );
        let prepared = Prepared { call, transform, is_ortho, axes, halved, full, input, output };
        prepared.admit::<T::Real>().map(|()| prepared)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan(lengths {:?}, {:?})", self.lengths, self.normalization)
    }
}
