//! Takes a lane from step to step, by the chosen method.

use std::sync::Arc;
use std::time::Instant;

use tercet_core::{Real, Result, Status};

use super::control::Control;
use super::coupled::Coupled;
use super::lane::{Equation, Estimate, Stepper};
use super::stretch::Outcome;
use super::{Method, adams, runge_kutta};

/// A step below this many roundings of z is too small.
const LEAST_STEP: f64 = 4.0;

impl<R: Real> Stepper<'_, R> {
    /// Starts a history, with a step over which the source changes the field by little.
    fn restart(&mut self) -> Result<()> {
        let (z, Equation { settings, span, .. }) = (self.lane.control.z, self.equation);
        let (slope, length) = (self.slope(z, None, false)?, span[1] - span[0]);
        let limit = if settings.steps > 0 {
            length / settings.steps as f64
        } else {
            let Estimate { error: rate, size } = self.estimates(&slope, &self.lane.u)?[0];
            if !(rate + size).is_finite() {
                self.fail(Status::NotFinite);
                return Ok(());
            }
            self.lane.sizes = vec![size];
            let power = if settings.method == Method::Adams { 0.5 } else { 0.2 };
            let reach = if rate * size > 0.0 { length.min(size / rate) } else { length };
            0.1 * settings.rtol.powf(power) * reach
        };
        self.lane.control = Control { z, limit, order: 1, frozen: z, ..Control::default() };
        self.lane.history = vec![Arc::new(slope)];
        Ok(())
    }

    /// Sets the length of the next step towards `target`, and returns where it ends.
    pub(super) fn aim(&mut self, coupled: Option<&Coupled>, target: f64) -> f64 {
        let (Equation { settings, kinks, flow, source, .. }, control) =
            (self.equation, &mut self.lane.control);
        let next = |stops: &[f64]| stops.get(stops.partition_point(|&z| z <= control.z)).copied();
        let stop =
            [next(kinks), next(&settings.schedule)].into_iter().flatten().fold(target, f64::min);
        control.limit = control.limit.min(settings.max_step);
        if settings.steps == 0 {
            let features = flow.linear.max_step(control.z).min(source.max_step(control.z));
            let terms = coupled.iter().map(|own| own.generator.max_step(control.z));
            control.limit = terms.fold(control.limit.min(features), f64::min);
        }
        control.aim(stop)
    }

    /// Tries one step, and returns its error as a share of what is allowed.
    fn step(&mut self, coupled: Option<&Coupled>, target: f64) -> Result<f64> {
        let end = self.aim(coupled, target);
        let share = match self.equation.settings.method {
            Method::Adams => adams::step(self, end),
            _ => runge_kutta::step(self, coupled, end),
        }?;
        self.lane.tried += 1;
        if self.lane.control.z == end {
            self.review(true, &[])?;
        }
        Ok(share)
    }

    /// Steps until `target`, a failure or the deadline. `moved` is told each new z.
    pub fn advance(
        &mut self,
        coupled: Option<&Coupled>,
        target: f64,
        deadline: Option<Instant>,
        moved: &mut dyn FnMut(f64),
    ) -> Result<()> {
        let Equation { settings, span, .. } = self.equation;
        while self.lane.is_short_of(target) {
            self.call.poll()?;
            if self.lane.tried >= settings.max_steps {
                self.fail(Status::NotConverged);
                break;
            } else if self.lane.history.is_empty() {
                self.restart()?;
                continue;
            }
            let share = match self
                .reach_ahead()?
                .map(|reach| self.stretch(coupled, target, reach))
                .transpose()?
            {
                Some(Outcome::Done) => 0.0,
                Some(Outcome::Doubtful) | None => self.step(coupled, target)?,
            };
            let Control { z, step, limit, .. } = self.lane.control;
            let least = LEAST_STEP * f64::EPSILON * z.abs().max(1e-6 * (span[1] - span[0]));
            if settings.steps == 0 && limit < step.min(least) {
                self.fail(if share.is_nan() { Status::NotFinite } else { Status::StepTooSmall });
            }
            moved(z);
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        Ok(())
    }
}
