//! The way into the state at the start, and out of it at each save plane.

use std::f64::consts::TAU;

use tercet_arrays::random::{Stream, uniform};
use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Real, Result, View};
use tercet_linalg::stack::{both_sizes, mapped, sizes, weighed};
use tercet_program::{ComplexExpr, Function};

use crate::source::{Beam, Window, send};
use crate::zones::Zone;
use crate::{HBAR, Problem};

pub(crate) struct Planes<'a, R: Real> {
    pub problem: &'a Problem,
    pub window: &'a Window<'a, R>,
    pub beam: Option<&'a Beam<'a, R>>,
}

impl<R: Real> Planes<'_, R> {
    /// The state `(members, entries)` of a field `(members, rows, points)`, and the largest share
    /// of a member's energy that lay outside the band.
    pub fn enter(
        &self,
        call: &Call<'_>,
        field: View<'_, R::Complex>,
        noise: Option<Stream>,
    ) -> Result<(Temporary<R::Complex>, f64)> {
        let (grid, rows) = (&self.problem.grid, [field.shape()[0], self.problem.entries()]);
        let mut whole = self.window.spectrum(call, Temporary::copy_of(call, field)?)?;
        if let Some(beam) = self.beam {
            whole = beam.across.to_state(call, whole)?;
        }
        let mut u = Temporary::new(call, &rows)?;
        weighed(call, self.window.open.view(), whole.view(), u.view_mut(), None)?;
        let lost = |(kept, all): (f64, f64)| 1.0 - (kept * grid.points() as f64 / all).powi(2);
        let [kept, all] = both_sizes(call, [u.view(), whole.view()])?;
        let lost = kept.into_iter().zip(all).map(lost);
        let lost = lost.fold(0.0, f64::max);
        if let Some(stream) = noise {
            let photon = |(omega, open): (f64, &f64)| {
                open * (HBAR * omega.max(0.0) / grid.window()).sqrt()
                    * if grid.is_carrier_resolved() { 0.5 } else { 1.0 }
            };
            let photons: Vec<_> =
                grid.bin_frequencies().into_iter().zip(&self.problem.open).map(photon).collect();
            let (turns, phase) = (
                uniform::<R>(&call.within(), rows, stream)?,
                Function::new(|[turn]| ComplexExpr::cis(TAU * turn))?,
            );
            let phases = mapped::<R::Complex>(call, &phase, &[turns.view().into()])?;
            weighed(
                call,
                send::<R>(call, &photons)?.view(),
                phases.view(),
                u.view_mut(),
                Some(1.0),
            )?;
        }
        Ok((u, lost))
    }

    /// The largest share of a state's energy that lies where a fit is extrapolated.
    pub fn doubtful(&self, call: &Call<'_>, u: View<'_, R::Complex>) -> Result<f64> {
        let rows = [u.shape()[0], self.problem.areas().len(), self.problem.grid.bins()];
        let zone = Zone::doubtful(self.problem);
        if zone.is_empty() {
            return Ok(0.0);
        }
        let parts = zone.norms(call, u.clone().reshape(rows)?)?;
        let shares = parts.into_iter().zip(sizes(call, u)?).map(|(part, all)| (part / all).powi(2));
        Ok(shares.fold(0.0, f64::max))
    }

    /// The fields of some states. A real field comes as its analytic signal.
    pub fn leave(&self, call: &Call<'_>, u: View<'_, R::Complex>) -> Result<Temporary<R::Complex>> {
        let rows = [u.shape()[0], self.problem.areas().len(), self.problem.grid.bins()];
        let sampled = self.beam.map(|beam| beam.across.to_samples(call, u.clone())).transpose()?;
        self.window.analytic(call, sampled.as_ref().map_or(u, Temporary::view).reshape(rows)?)
    }
}
