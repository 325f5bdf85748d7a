//! Fourier and cosine transforms, scaled by `1/√n`.

use std::any::Any;

use tercet_arrays::fft::{DctType, Normalization, Plan};
use tercet_arrays::temporary::Lease;
use tercet_core::{Real, Result, View, ViewMut};

use super::unfolded;
use crate::ops::space::extents;
use crate::ops::{Data, Kind, Leaf, Linearity, Operator, Space};
use crate::workbench::Workbench;

#[derive(Clone, Copy, PartialEq)]
enum Transform {
    Complex,
    Real,
    Cosine,
}

struct Fourier<R: Real> {
    transform: Transform,
    /// Of the domain and of the codomain.
    shapes: [Vec<usize>; 2],
    axes: Vec<usize>,
    plan: Plan,
    /// The inverse of a real transform counts most terms twice, and its adjoint must not.
    halving: Option<Operator<R>>,
}

impl<R: Real> Leaf<R> for Fourier<R> {
    fn name(&self) -> String {
        let (name, shape) = (["FFT", "RealFFT", "DCT"][self.transform as usize], &self.shapes[0]);
        let axes = if self.axes.iter().copied().eq(0..shape.len()) {
            String::new()
        } else {
            format!(", axes {:?}", self.axes)
        };
        format!("{name}({}{axes})", extents(shape))
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (plan, device) = (&self.plan, &bench.device);
        let halved = self
            .halving
            .as_ref()
            .filter(|_| adjoint)
            .map(|halving| bench.image(halving, x.clone()))
            .transpose()?;
        let x = halved.as_ref().map_or(x.clone(), Lease::view);
        let [from, to] = [(x.shape(), adjoint), (y.shape(), !adjoint)]
            .map(|(flat, side)| unfolded(flat, &self.shapes[usize::from(side)]));
        let (x, y) = (x.reshape(&from)?, y.reshape(to)?);
        match (self.transform, adjoint, from[from.len() - 1]) {
            (Transform::Complex, false, _) => {
                plan.fft_into::<R::Complex>(device, x.joined()?, y.joined()?)
            }
            (Transform::Complex, true, _) => {
                plan.ifft_into::<R::Complex>(device, x.joined()?, y.joined()?)
            }
            (Transform::Real, false, _) => plan.rfft_into::<R>(device, x.joined()?, y.joined()?),
            (Transform::Real, true, _) => {
                plan.irfft_into::<R::Complex>(device, x.joined()?, y.joined()?)
            }
            (Transform::Cosine, false, 1) => {
                plan.dct_into::<R>(device, DctType::II, x.joined()?, y.joined()?)
            }
            (Transform::Cosine, true, 1) => {
                plan.idct_into::<R>(device, DctType::II, x.joined()?, y.joined()?)
            }
            (Transform::Cosine, false, _) => plan.dct_into(device, DctType::II, x, y),
            (Transform::Cosine, true, _) => plan.idct_into(device, DctType::II, x, y),
        }
    }

    fn isometry(&self) -> [bool; 2] {
        [self.transform != Transform::Real; 2]
    }

    fn equals(&self, other: &dyn Any) -> bool {
        let is_same = |other: &Self| {
            (other.transform, &other.shapes, &other.axes)
                == (self.transform, &self.shapes, &self.axes)
        };
        other.downcast_ref().is_some_and(is_same)
    }
}

/// The diagonal along the halved axis that multiplies each term with a mirror image by `weight`.
pub(super) fn mirrored<R: Real>(
    half: &[usize],
    axis: usize,
    len: usize,
    weight: f64,
) -> Result<Operator<R>> {
    let entries =
        Data::from_fn(half[axis], 1, |k| if k == 0 || 2 * k == len { 1.0 } else { weight }.into())?;
    Operator::from_entries(&half[axis..=axis], entries)?.along(half, axis)
}

impl<R: Real> Operator<R> {
    /// The unitary Fourier transform over some axes.
    pub fn fft(shape: &[usize], axes: &[usize]) -> Result<Self> {
        Self::fourier(Transform::Complex, shape, axes)
    }

    /// The terms of [`fft`](Self::fft) up to `n/2` on the last of the axes, for real arrays.
    pub fn rfft(shape: &[usize], axes: &[usize]) -> Result<Self> {
        Ok(Self::fourier(Transform::Real, shape, axes)?
            .changed(|tree| tree.linearity = Linearity::OverReals))
    }

    /// The orthogonal cosine transform of the second type. Its adjoint is the third.
    pub fn dct(shape: &[usize], axes: &[usize]) -> Result<Self> {
        Self::fourier(Transform::Cosine, shape, axes)
    }

    fn fourier(transform: Transform, shape: &[usize], axes: &[usize]) -> Result<Self> {
        Space::any(shape)?.check_axes(axes)?;
        let (mut axes, mut spectrum, mut halving) = (axes.to_vec(), shape.to_vec(), None);
        let last = axes[axes.len() - 1];
        if transform == Transform::Real {
            spectrum[last] = shape[last] / 2 + 1;
            halving = Some(mirrored(&spectrum, last, shape[last], 0.5)?);
        } else {
            axes.sort_unstable();
        }
        let (lengths, batched): (Vec<_>, Vec<_>) =
            axes.iter().map(|&axis| (shape[axis], axis + 1)).unzip();
        let plan = Plan::new(lengths).axes(batched).normalization(Normalization::Ortho);
        let kinds =
            [[Kind::Complex; 2], [Kind::Real, Kind::Complex], [Kind::Any; 2]][transform as usize];
        let (domain, codomain) = (Space::new(shape, kinds[0])?, Space::new(&spectrum, kinds[1])?);
        Self::leaf(
            Fourier { transform, shapes: [shape.to_vec(), spectrum], axes, plan, halving },
            domain,
            codomain,
        )
    }
}
