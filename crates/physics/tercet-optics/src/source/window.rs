//! Between the bins and the times. A field there is real with the carrier, and else complex.

use tercet_arrays::fft::{Normalization, Plan};
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::{combined, mapped};
use tercet_program::Function;

use super::{send, send_any};
use crate::{Grid, Problem};

/// The samples that a field may have in each time step, beyond the grid's one.
const FINER: [usize; 2] = [2, 4];

/// A transform and its inverse, both without a factor.
pub struct Transforms {
    pub forward: Plan,
    pub inverse: Plan,
}

impl Transforms {
    pub fn new(points: usize) -> Self {
        let inverse = Plan::new([points]).normalization(Normalization::Forward);
        Self { forward: Plan::new([points]), inverse }
    }

    fn to_times<R: Real, T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        u: View<'_, R::Complex>,
        points: usize,
    ) -> Result<Temporary<T>> {
        let (shape, device) = (with_last(u.shape(), points), &call.within());
        let mut field = Temporary::<T>::new(call, &shape)?;
        let parts = field.view_mut().into_parts();
        if T::DTYPE.is_complex() {
            self.inverse.ifft_into(device, u, parts.joined()?)
        } else {
            self.inverse.irfft_into(device, u, parts.reshape(shape)?)
        }?;
        Ok(field)
    }
}

/// Arrays are contiguous, with three axes, of which the last has the bins or the times.
pub struct Window<'a, R: Real> {
    grid: &'a Grid,
    transforms: Transforms,
    /// Those for each of [`FINER`].
    finer: [Transforms; 2],
    /// The open bins, over the number of points.
    pub open: Temporary<R>,
    /// An absorber's loss at each time.
    pub absorption: Option<Temporary<R>>,
}

fn with_last(shape: &[usize], last: usize) -> [usize; 3] {
    [shape[0], shape[1], last]
}

impl<'a, R: Real> Window<'a, R> {
    pub fn new(call: &Call<'_>, problem: &'a Problem) -> Result<Self> {
        let grid = &problem.grid;
        let open: Vec<_> = problem.open.iter().map(|open| open / grid.points() as f64).collect();
        let (open, absorption) = (send(call, &open)?, send_any(call, &problem.absorption)?);
        let finer = FINER.map(|factor| Transforms::new(factor * grid.points()));
        Ok(Self { grid, transforms: Transforms::new(grid.points()), finer, open, absorption })
    }

    pub fn to_times<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<Temporary<T>> {
        self.transforms.to_times(call, u, self.grid.points())
    }

    /// The same with `factor` samples in each time step, which is one of [`FINER`].
    pub fn finer<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        u: View<'_, R::Complex>,
        factor: usize,
    ) -> Result<Temporary<T>> {
        let (points, bins) = (factor * self.grid.points(), self.grid.bins());
        let (wide, first) =
            if T::DTYPE.is_complex() { (points, bins.div_ceil(2)) } else { (points / 2 + 1, bins) };
        let mut padded = Temporary::new(call, &with_last(u.shape(), wide))?;
        clear(call, padded.view_mut())?;
        for (from, to) in [(0..first, 0..first), (first..bins, wide - (bins - first)..wide)] {
            if !from.is_empty() {
                call.transfer(u.clone().slice(2, from, 1)?, padded.view_mut().slice(2, to, 1)?)?;
            }
        }
        self.finer[usize::from(factor == FINER[1])].to_times(call, padded.view(), points)
    }

    /// Shows `see` the forward transform of a field, which may be destroyed.
    pub fn with_bins<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        field: ViewMut<'_, T>,
        see: impl FnOnce(View<'_, R::Complex>) -> Result<()>,
    ) -> Result<()> {
        let (shape, device) = (with_last(field.shape(), self.grid.points()), &call.within());
        if T::DTYPE.is_complex() {
            let mut field = field.into_parts().joined::<R::Complex>()?;
            self.transforms.forward.fft_in_place(device, field.view_mut())?;
            return see(field.view());
        }
        let mut half = Temporary::new(call, &with_last(&shape, self.grid.bins()))?;
        self.transforms.forward.rfft_into(
            device,
            field.view().into_parts().reshape(shape)?,
            half.view_mut(),
        )?;
        see(half.view())
    }

    /// The forward transform of an input. With the carrier its real part counts.
    pub fn spectrum(
        &self,
        call: &Call<'_>,
        mut field: Temporary<R::Complex>,
    ) -> Result<Temporary<R::Complex>> {
        let (device, forward) = (&call.within(), &self.transforms.forward);
        if !self.grid.is_carrier_resolved() {
            return forward.fft_in_place(device, field.view_mut()).map(|()| field);
        }
        let real = mapped::<R>(call, &Function::new(|[re, _]| re)?, &[field.view().into()])?;
        let mut half = Temporary::new(call, &with_last(real.view().shape(), self.grid.bins()))?;
        forward.rfft_into(device, real.view(), half.view_mut()).map(|()| half)
    }

    /// The envelope, or a real field's analytic signal.
    pub fn analytic(
        &self,
        call: &Call<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<Temporary<R::Complex>> {
        if !self.grid.is_carrier_resolved() {
            return self.to_times(call, u);
        }
        let mut field = Temporary::new(call, &with_last(u.shape(), self.grid.points()))?;
        clear(call, field.view_mut())?;
        let positive = combined(call, [u], |[u]| u.conj() * 2.0)?;
        call.transfer(positive.view(), field.view_mut().slice(2, 0..self.grid.bins(), 1)?)?;
        self.transforms.forward.fft_in_place(&call.within(), field.view_mut()).map(|()| field)
    }
}
