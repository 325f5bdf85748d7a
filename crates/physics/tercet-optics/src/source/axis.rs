//! The field on the axis of a beam.

use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Real, Result, Scalar, View};
use tercet_linalg::stack::{add_product, mapped, reduced};
use tercet_program::Function;

use super::{Beam, Inputs, components, power};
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

/// The highest `Σ|a|²` over the times of each of some contiguous fields `(members, components, times)`.
fn peaks<T: Scalar>(call: &Call<'_>, field: View<'_, T>) -> Result<Vec<f64>> {
    let ([members, count, times], parts) =
        ([0, 1, 2].map(|axis| field.shape()[axis]), T::DTYPE.parts());
    let square = Function::with_inputs(parts * count, |inputs| {
        power(&Inputs::new(inputs, parts == 1).fields(count))
    })?;
    let squares = mapped::<T::Real>(call, &square, &components(&field)?)?;
    reduced(call, Reduction::Max, squares.view(), [members, times, 1])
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
        let peaks = peaks(call, self.window.analytic(call, spectra.view())?.view())?;
        let [electrons] = match &self.responses.plasma {
            Some(plasma) if self.problem.grid.is_carrier_resolved() => {
                let field = self.window.finer::<R>(call, spectra.view(), FINER)?;
                plasma.electrons(call, (field.view(), FINER), [1], &densities)?
            }
            Some(plasma) => {
                let field = self.window.finer::<R::Complex>(call, spectra.view(), FINER)?;
                plasma.electrons(call, (field.view(), FINER), [1], &densities)?
            }
            None => [vec![0.0; peaks.len()]],
        };
        let unit = self.scalars(z)[3] * PERMITTIVITY * LIGHT / 2.0 * FIELD_UNIT.powi(2);
        Ok(peaks
            .into_iter()
            .zip(electrons)
            .map(|(peak, electrons)| [unit * peak, electrons])
            .collect())
    }

    /// One for each of some states, whose fields have the type `T`.
    pub fn glimpses<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
    ) -> Result<Vec<Glimpse>> {
        let field = self.window.finer::<T>(call, self.axis_spectra(call, z, u)?.view(), 2)?;
        let peaks = peaks(call, field.view())?;
        let [coarse, fine] = match &self.responses.plasma {
            Some(plasma) => {
                plasma.electrons(call, (field.view(), 2), [2, 1], &self.densities(z))?
            }
            None => [(); 2].map(|()| vec![0.0; peaks.len()]),
        };
        let glimpse = |at: usize| Glimpse { peak: peaks[at], electrons: [coarse[at], fine[at]] };
        Ok((0..peaks.len()).map(glimpse).collect())
    }
}
