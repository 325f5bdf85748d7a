//! Watches the axis of a beam: whether the times count its electrons well, and whether one mode is enough.

use std::ops::Range;
use std::sync::atomic::Ordering;

use tercet_core::{Call, Real, Result, View};

use super::Watch;
use super::alarm::{Alarm, PLACES};
use super::surveyed::FIRST_OF_THE_AXIS;
use crate::propagation::{Accepted, Survey};
use crate::source::{Beam, Glimpse, electron_phase};
use crate::{Bore, Transverse};

/// The axis is looked at after each step while the electrons there matter. Otherwise it is after this many steps,
/// or after this share of the length.
const AXIS_STEPS: usize = 8;
const AXIS_SHARE: f64 = 1.0 / 32.0;

/// The grid's times may count the electrons wrongly by this share, or by as many as turn the phase by this much.
const SAMPLING: [f64; 2] = [0.02, 0.01];

/// One averaged mode is right while HE12 would have less than this share of its amplitude, while that would change
/// the Kerr phase by less than the second, and while the electrons on the axis turn the phase by less than the third.
const AVERAGING: [f64; 3] = [0.005, 0.02, 0.05];

/// The overlap of HE12 with the cube of HE11, over that of HE11 itself.
const OVERLAP: f64 = 0.72;

/// The square of the averaged field over that on the axis.
const AVERAGED: f64 = 0.5655;

/// What a taper's relative slope couples HE11 to HE12 by.
const TAPER: f64 = 1.075;

impl<'a, R: Real> Watch<'a, R> {
    /// The beam, if there is anything to watch on its axis.
    fn watched_beam(&self) -> Option<(&'a Beam<'a, R>, &'a Transverse)> {
        let is_averaged = self.problem.bore().is_some() && self.problem.is_averaged();
        self.matter
            .beam()
            .zip(self.problem.transverse.as_ref())
            .filter(|own| is_averaged || !own.1.plasma.is_empty())
    }

    /// Counts a step that ends at `z` against a member's last look.
    fn is_due(&self, last: &mut Option<(f64, usize)>, z: f64) -> bool {
        match last {
            Some((then, left @ 1..)) if z - *then < AXIS_SHARE * self.end && z < self.end => {
                *left -= 1;
                false
            }
            _ => true,
        }
    }

    /// Measures the axis after a step that is taken ahead, if a look will be due unless the looks before it say otherwise.
    pub(super) fn survey_axis(
        &self,
        call: &Call<'_>,
        (z, members): (f64, Range<usize>),
        u: View<'_, R::Complex>,
        survey: &Survey<R>,
    ) -> Result<()> {
        let Some((beam, _)) = self.watched_beam() else { return Ok(()) };
        let is_due = |&member: &usize| {
            let record = &mut *self.record(member);
            if survey.is_first {
                record.foreseen = record.axis;
            }
            self.is_due(&mut record.foreseen, z)
        };
        if members.clone().filter(is_due).count() == 0 {
            return Ok(());
        }
        for mut record in members.map(|member| self.record(member)) {
            record.foreseen = Some((z, record.skipped));
        }
        beam.measure_axis(call, z, u, &mut |reduction, source, shape| {
            survey.reduce(call, reduction, source, shape)
        })
    }

    /// Whether one averaged mode would be wrong, if the whole capillary were as it is at `z`.
    fn needs_modes(
        &self,
        (beam, bore): (&Beam<'_, R>, &Bore),
        z: f64,
        peak: f64,
        plasma: f64,
    ) -> bool {
        let kerr = beam.kerr_phase(z) * AVERAGED * peak;
        let taper = bore.taper.as_ref().map_or(0.0, |slope| slope.at(z)[0].re.abs());
        let [driven, tapered] =
            [OVERLAP * kerr, TAPER * taper].map(|own| own / bore.beat(&self.problem.grid, z));
        let sizes = [driven + tapered, 2.0 * driven * kerr * self.end, plasma * self.end];
        sizes.into_iter().zip(AVERAGING).any(|(size, limit)| size > limit)
    }

    pub(super) fn check_axis(
        &self,
        call: &Call<'_>,
        step: &Accepted<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<()> {
        let Some((beam, transverse)) = self.watched_beam() else { return Ok(()) };
        let bore = self.problem.bore().filter(|_| self.problem.is_averaged());
        if step
            .members
            .clone()
            .filter(|&member| self.is_due(&mut self.record(member).axis, step.z))
            .count()
            == 0
        {
            return Ok(());
        }
        let glimpses = beam.glimpses(
            call,
            step.z,
            u,
            step.found.get(FIRST_OF_THE_AXIS..).unwrap_or_default(),
        )?;
        let phase = transverse.plasma.first().map_or(0.0, |own| electron_phase(self.problem, own));
        let before = beam.electrons_before(step.z);
        let members = step.members.clone().zip(glimpses).zip(step.sizes);
        for ((member, Glimpse { peak, electrons }), _) in members.filter(|own| own.1.is_finite()) {
            let (record, [coarse, fine]) =
                (&mut *self.record(member), electrons.map(|own| (own - before) * phase));
            if bore.is_some_and(|bore| self.needs_modes((beam, bore), step.z, peak, fine)) {
                self.wants_modes.store(true, Ordering::Relaxed);
            }
            let stretch = step.z - record.axis.map_or(step.z, |own| own.0);
            let matters = fine * self.end > SAMPLING[1];
            record.skipped = if matters { 0 } else { AXIS_STEPS - 1 };
            record.axis = Some((step.z, record.skipped));
            if fine.is_finite() {
                record.phases = [
                    record.phases[0] + fine * stretch,
                    record.phases[1] + (coarse - fine).abs() * stretch,
                ];
            }
            let [whole, doubtful] = record.phases;
            if doubtful > (SAMPLING[0] * whole).max(SAMPLING[1]) {
                self.raise(record, PLACES.len(), (step.z, Alarm::Sampling(doubtful / whole)), true);
            }
        }
        Ok(())
    }
}
