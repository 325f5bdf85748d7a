//! The field on the axis of a beam.

use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Real, Result, Scalar, View};
use tercet_linalg::stack::{add_product, mapped};
use tercet_program::Function;

use super::{Beam, Inputs, Reducer, components, power, reductions};
use crate::{FIELD_UNIT, LIGHT, PERMITTIVITY};

/// The electrons of a result are counted with this many samples in each time step.
const FINER: usize = 4;

/// The host sums this many bytes of a state at a time, which stay in its cache.
const PIECE_BYTES: usize = 256 << 10;

/// What a watch sees of one member.
pub struct Glimpse {
    /// The highest square of the field, in the unit of the nodes.
    pub peak: f64,
    /// The electrons in a m³, as the grid's times count them and as twice as many do.
    pub electrons: [f64; 2],
}

/// Measures the highest `Σ|a|²` over the times of each of some contiguous fields `(members, components, times)`.
fn peaks<T: Scalar>(
    call: &Call<'_>,
    field: View<'_, T>,
    reduce: Reducer<'_, T::Real>,
) -> Result<()> {
    let ([members, count, times], parts) =
        ([0, 1, 2].map(|axis| field.shape()[axis]), T::DTYPE.parts());
    let square = Function::with_inputs(parts * count, |inputs| {
        power(&Inputs::new(inputs, parts == 1).fields(count))
    })?;
    let squares = mapped::<T::Real>(call, &square, &components(&field)?)?;
    reduce(Reduction::Max, squares.view(), [members, times, 1])
}

impl<R: Real> Beam<'_, R> {
    /// The spectra `(members, components, bins)` there.
    fn axis_spectra(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
    ) -> Result<Temporary<R::Complex>> {
        let ([lead, across, stacked], bins) = (self.transverse.rows, self.problem.grid.bins());
        let (members, parts, inner) = (u.shape()[0], self.problem.polarisations, stacked * bins);
        let (rows, scale) = (lead * across, self.scalars(z)[0]);
        let (axis, mut spectra) = (
            self.transverse.axis.on_device::<R>(call, z)?,
            Temporary::new(call, &[members, parts, bins])?,
        );
        clear(call, spectra.view_mut())?;
        let fitting = PIECE_BYTES / (inner * size_of::<R::Complex>());
        let step = if call.place().is_some() || members > 1 { rows } else { fitting.max(1) };
        for some in (0..rows).step_by(step).map(|first| first..rows.min(first + step)) {
            let mut weighted = Temporary::new(call, &[members, some.len(), inner])?;
            let own = u.clone().reshape([members, rows, inner])?.slice(1, some.clone(), 1)?;
            self.weigh(
                call,
                scale,
                some.start * stacked..some.end * stacked,
                own,
                weighted.view_mut(),
            )?;
            let factors = axis.view().reshape([parts / stacked, rows])?.slice(1, some, 1)?;
            let target = spectra.view_mut().reshape([members, parts / stacked, inner])?;
            add_product(call, target, 1.0, factors, &weighted)?;
        }
        Ok(spectra)
    }

    /// The peak intensity and the electrons' density, for each of some states.
    pub fn on_axis(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
    ) -> Result<Vec<[f64; 2]>> {
        let (spectra, densities) = (self.axis_spectra(call, z, u)?, self.densities(z));
        let measured = reductions(call, |reduce| {
            peaks(call, self.window.analytic(call, spectra.view())?.view(), reduce)?;
            match &self.responses.plasma {
                Some(plasma) if self.problem.grid.is_carrier_resolved() => plasma.measure(
                    call,
                    (self.window.finer::<R>(call, spectra.view(), FINER)?.view(), FINER),
                    &[1],
                    reduce,
                ),
                Some(plasma) => plasma.measure(
                    call,
                    (self.window.finer::<R::Complex>(call, spectra.view(), FINER)?.view(), FINER),
                    &[1],
                    reduce,
                ),
                None => Ok(()),
            }
        })?;
        let unit = self.scalars(z)[3] * PERMITTIVITY * LIGHT / 2.0 * FIELD_UNIT.powi(2);
        let both = |(at, peak): (usize, &f64)| {
            [unit * peak, self.electrons(&measured, [0, at], &densities)]
        };
        Ok(measured[0].iter().enumerate().map(both).collect())
    }

    /// From measurements that start with the peaks.
    fn electrons(&self, measured: &[Vec<f64>], place: [usize; 2], densities: &[f64]) -> f64 {
        self.responses
            .plasma
            .as_ref()
            .map_or(0.0, |plasma| plasma.electrons(&measured[1..], place, densities))
    }

    fn measure_as<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        spectra: View<'_, R::Complex>,
        reduce: Reducer<'_, R>,
    ) -> Result<()> {
        let field = self.window.finer::<T>(call, spectra, 2)?;
        peaks(call, field.view(), reduce)?;
        self.responses
            .plasma
            .as_ref()
            .map_or(Ok(()), |plasma| plasma.measure(call, (field.view(), 2), &[2, 1], reduce))
    }

    /// Measures what the glimpses of some states are made from.
    pub fn measure_axis(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
        reduce: Reducer<'_, R>,
    ) -> Result<()> {
        let spectra = self.axis_spectra(call, z, u)?;
        match self.problem.grid.is_carrier_resolved() {
            true => self.measure_as::<R>(call, spectra.view(), reduce),
            false => self.measure_as::<R::Complex>(call, spectra.view(), reduce),
        }
    }

    /// One for each of some states. They are measured now, unless they have been.
    pub fn glimpses(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
        found: &[Vec<f64>],
    ) -> Result<Vec<Glimpse>> {
        let now = found
            .is_empty()
            .then(|| reductions(call, |reduce| self.measure_axis(call, z, u, reduce)))
            .transpose()?;
        let (measured, densities) = (now.as_deref().unwrap_or(found), self.densities(z));
        let glimpse = |(at, &peak): (usize, &f64)| Glimpse {
            peak,
            electrons: [0, 1].map(|stride| self.electrons(measured, [stride, at], &densities)),
        };
        Ok(measured[0].iter().enumerate().map(glimpse).collect())
    }
}
