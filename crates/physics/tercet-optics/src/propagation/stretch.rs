//! Several steps that a device takes before the host looks at their errors.
//!
//! The host plans their lengths from the stretch before, and keeps the state after each. It then accepts the steps up
//! to the first that errs too much, and goes back to there. So each step passes the same tests as on the CPU.

use std::sync::Arc;

use tercet_arrays::ledger::{Ledger, Ticket};
use tercet_core::{Real, Result, Status};
use tercet_linalg::stack::sizes;

use super::control::{Control, HISTORY};
use super::coupled::Coupled;
use super::flow::Field;
use super::lane::{Estimate, Stepper};
use super::{Method, Survey, adams, runge_kutta, sums};

/// The most steps in a stretch. With room for fewer than the least, the steps are so long that waiting costs nothing.
const STEPS: [usize; 2] = [4, 28];

/// The states of a stretch may take this share of a chunk.
const SHARE_OF_A_CHUNK: usize = 4;

/// Members whose norms differ by more than this factor cannot share a scale.
const MAX_SPREAD: f64 = 1e4;

/// A step is planned this much shorter than the errors so far would allow, since a failure wastes the steps after it.
const MARGIN: f64 = 0.86;

/// A step is at most this many times longer than the one before.
const MAX_GROWTH: f64 = 1.5;

/// Before any error is known, steps grow by this factor, for this many steps by Adams and by Runge–Kutta.
const FIRST_GROWTH: f64 = 1.35;
const FIRST_STEPS: [usize; 2] = [18, 8];

/// The least and the greatest factor a step by which the plan follows a trend, and the steps over which that fades.
const TREND: [f64; 2] = [0.93, 1.02];
const FADING: f64 = 22.0;

/// The plan changes a step's length by powers of this, since each new length needs new weights.
const NOTCH: f64 = 0.9;

/// A stretch after one that failed has at most this many steps.
const WARY_STEPS: usize = 20;

/// Another order is taken up if it allows a step this much longer, unless the errors are below this share, and so
/// may be rounding.
const WORTH_SWITCHING: f64 = 1.05;
const LEAST_SHARE: f64 = 0.01;

/// A lane's state.
struct Checkpoint<R: Real> {
    control: Control,
    u: Arc<Field<R>>,
    history: Vec<Arc<Field<R>>>,
}

/// A step that has been queued.
struct Foreseen<R: Real> {
    after: Checkpoint<R>,
    survey: Survey<R>,
    /// The scaled squares of each member's error and of its field.
    squares: Ticket,
    /// Other orders, each with the square of its error.
    others: Vec<(usize, Ticket)>,
}

/// What a stretch has shown.
pub(super) enum Outcome {
    Done,
    /// It has stopped at a step whose squares left the type's range, which must now be taken with care.
    Doubtful,
}

/// The factor a step by which the lengths that the errors allow have changed, and the length that they allow now.
fn trend(allowed: &[f64]) -> [f64; 2] {
    let least = |some: &[f64]| some.iter().copied().fold(f64::INFINITY, f64::min);
    let part = allowed.len() / 3;
    if part < 3 {
        return [1.0, least(allowed)];
    }
    let (earlier, later) = allowed[allowed.len() - 2 * part..].split_at(part);
    let factor = (least(later) / least(earlier)).powf(1.0 / part as f64);
    [if factor.is_nan() { 1.0 } else { factor.clamp(TREND[0], TREND[1]) }, least(later)]
}

/// The steps that were queued, and the numbers that the device found for them.
type Measured<R> = (Vec<Foreseen<R>>, Vec<Vec<f64>>);

impl<R: Real> Stepper<'_, R> {
    fn checkpoint(&self) -> Checkpoint<R> {
        Checkpoint {
            control: self.lane.control.clone(),
            u: self.lane.u.clone(),
            history: self.lane.history.clone(),
        }
    }

    fn go_back(&mut self, Checkpoint { control, u, history }: &Checkpoint<R>) {
        (self.lane.control, self.lane.u, self.lane.history) =
            (control.clone(), u.clone(), history.clone());
    }

    fn is_adams(&self) -> bool {
        self.equation.settings.method == Method::Adams
    }

    /// The most steps that the lane can take ahead, and the largest norm of its fields, if it can take any so.
    pub(super) fn reach_ahead(&mut self) -> Result<Option<(usize, f64)>> {
        let (call, equation) = (self.call, self.equation);
        if call.place().is_none()
            || !equation.source.can_be_surveyed()
            || equation.rows.are_shared()
        {
            return Ok(None);
        }
        let arrays =
            if self.is_adams() && !equation.flow.linear.is_constant() { 2 + HISTORY } else { 2 };
        let bytes = arrays * self.lane.u.view().layout().len() * size_of::<R::Complex>();
        let steps = call.backend().chunk_members(SHARE_OF_A_CHUNK * bytes).min(STEPS[1]);
        if steps < STEPS[0] {
            return Ok(None);
        } else if self.lane.sizes.is_empty() {
            self.lane.sizes = sizes(call, self.lane.u.view())?;
        }
        let running =
            self.lane.sizes.iter().zip(&self.lane.members).filter(|own| own.1.status == Status::Ok);
        let [least, most] = running.fold([f64::INFINITY, 0.0], |[least, most], (&size, _)| {
            [size.min(least), size.max(most)]
        });
        let range =
            if equation.settings.epsilon == f64::EPSILON { 1e-280..1e280 } else { 1e-30..1e30 };
        Ok((range.contains(&most) && least * MAX_SPREAD >= most).then_some((steps, most)))
    }

    fn foresee(
        &mut self,
        coupled: Option<&Coupled>,
        end: f64,
        survey: Survey<R>,
        is_last: bool,
    ) -> Result<Foreseen<R>> {
        self.survey = Some(survey);
        let queued = if self.is_adams() {
            adams::step_ahead(self, end, is_last)
        } else {
            runge_kutta::attempt(self, coupled, end).and_then(|[u, slope, error]| {
                let survey = self.survey.as_ref().expect("it has been set");
                let squares = sums::squares_later(self.call, survey, [error.view(), u.view()])?;
                self.move_on(end, [u, slope], 1);
                Ok((squares, Vec::new()))
            })
        };
        let (survey, (squares, others)) = (self.survey.take().expect("it has been set"), queued?);
        self.equation.source.survey(
            &self.device,
            (end, self.lane.range.clone()),
            self.lane.u.view(),
            &survey,
        )?;
        Ok(Foreseen { after: self.checkpoint(), survey, squares, others })
    }

    /// Queues up to `steps` steps towards `target`, and waits for their measurements.
    fn run_ahead(
        &mut self,
        coupled: Option<&Coupled>,
        target: f64,
        (steps, size): (usize, f64),
    ) -> Result<Measured<R>> {
        let (settings, ledger) = (&self.equation.settings, Arc::new(Ledger::default()));
        let Control { limit, room, order, ages, step: before, .. } = self.lane.control;
        let (is_fixed, is_first) = (settings.steps > 0, before == 0.0);
        let planned = match (is_fixed, is_first) {
            (true, _) => steps,
            (false, true) => FIRST_STEPS[usize::from(!self.is_adams())],
            // The sooner the last stretch failed, the shorter this one is.
            (false, false) if ages[1] < STEPS[1] => (4 * ages[1]).clamp(STEPS[0], WARY_STEPS),
            (false, false) => steps,
        };
        // An adaptive stretch that was cut short would plan another next one, and a resumed run would differ.
        let left = if is_fixed { settings.max_steps - self.lane.tried } else { usize::MAX };
        let steps = planned.min(steps).min(left);
        // An order that has all the slopes there are is still on its way up.
        let wanted = if order == self.lane.history.len() {
            adams::usual_order(settings).max(order)
        } else {
            order
        };
        let mut all = Vec::new();
        while all.len() < steps && self.lane.control.z < target && !self.lane.history.is_empty() {
            let (index, control) = (all.len(), &mut self.lane.control);
            control.limit = match (is_fixed, is_first) {
                (true, _) => limit,
                (false, true) => limit * FIRST_GROWTH.powi(index as i32),
                (false, false) => {
                    // A trend does not last, so the plan follows it less and less.
                    let ahead = (index + 1) as f64 / (1.0 + index as f64 / FADING);
                    let notches = (ahead * room.clamp(TREND[0], TREND[1]).log(NOTCH)).round();
                    (limit * NOTCH.powf(notches)).min(MAX_GROWTH * control.step)
                }
            };
            control.order = wanted.min(self.lane.history.len());
            let end = self.aim(coupled, target);
            let survey = Survey::new(ledger.clone(), size, index == 0);
            let is_last = index + 1 == steps || end == target;
            all.push(self.foresee(coupled, end, survey, is_last)?);
        }
        Ok((all, ledger.read(self.call)?))
    }

    /// The estimates of a step, unless the squares of a member that still runs have left the type's range.
    fn estimates_of(&self, step: &Foreseen<R>, read: &[Vec<f64>]) -> Option<Vec<Estimate>> {
        let safe = 1e-12..f64::INFINITY;
        let estimate = |(squares, member): (&[f64], &super::control::Member)| {
            let is_sound = member.status != Status::Ok
                || (safe.contains(&squares[1]) && squares[0].is_finite());
            is_sound.then(|| Estimate {
                error: step.survey.norm(squares[0]),
                size: step.survey.norm(squares[1]),
            })
        };
        read[step.squares].chunks(2).zip(&self.lane.members).map(estimate).collect()
    }

    /// The error as a share of what is allowed, and the factor by which the step could be longer.
    fn judge(&self, estimate: Estimate, order: usize) -> [f64; 2] {
        let share = estimate.share(&self.equation.settings);
        if self.is_adams() {
            adams::judge(share, order)
        } else {
            [share, runge_kutta::growth(share)]
        }
    }

    /// The limit, the trend and the order for the next stretch, from the steps that were judged.
    fn plan(
        &self,
        judged: &[(&Foreseen<R>, Vec<Estimate>)],
        read: &[Vec<f64>],
    ) -> Option<(f64, f64, usize)> {
        let (last, estimates) = judged.last()?;
        let Control { step, order, .. } = last.after.control;
        let allowed = |(own, estimates): &(&Foreseen<R>, Vec<Estimate>)| {
            let control = &own.after.control;
            // The error of a far shorter step is mostly rounding, and that of another order says little.
            let counts = control.step > step / 2.0 && control.order == order;
            counts.then(|| control.step * self.judge(estimates[0], order)[1].clamp(0.1, 100.0))
        };
        let [factor, length] = trend(&judged.iter().filter_map(allowed).collect::<Vec<_>>());
        let growth =
            |order: usize, error: f64| self.judge(Estimate { error, ..estimates[0] }, order)[1];
        let others = last
            .others
            .iter()
            .map(|&(other, ticket)| (growth(other, last.survey.norm(read[ticket][0])), other));
        let [share, own] = self.judge(estimates[0], order);
        let others = others.filter(|other| other.1 > order || share > LEAST_SHARE);
        let best = others.fold((WORTH_SWITCHING * own, order), |best, other| {
            if other.0 > best.0 { other } else { best }
        });
        Some((MARGIN * length, factor, best.1))
    }

    /// Takes one stretch towards `target`. It changes nothing if it fails.
    pub(super) fn stretch(
        &mut self,
        coupled: Option<&Coupled>,
        target: f64,
        reach: (usize, f64),
    ) -> Result<Outcome> {
        let (start, is_fixed) = (self.checkpoint(), self.equation.settings.steps > 0);
        let queued = self.run_ahead(coupled, target, reach);
        self.go_back(&start);
        let (all, read) = queued?;

        let (mut judged, mut has_failed) = (Vec::new(), false);
        for step in &all {
            let Some(estimates) = self.estimates_of(step, &read).filter(|_| !has_failed) else {
                break;
            };
            has_failed = !is_fixed && self.judge(estimates[0], step.after.control.order)[0] > 1.0;
            judged.push((step, estimates));
        }
        let accepted = judged.len() - usize::from(has_failed);
        let plan = self.plan(&judged, &read).filter(|_| !is_fixed);
        let follow = |control: &mut Control, slopes: usize| {
            if let Some((limit, factor, order)) = plan {
                (control.limit, control.room, control.order) =
                    (limit, factor, order.min(slopes).max(1));
                control.ages[1] = if has_failed { accepted } else { STEPS[1] };
            }
        };
        if accepted == 0 {
            follow(&mut self.lane.control, self.lane.history.len());
        }
        for (index, (step, estimates)) in judged[..accepted].iter().enumerate() {
            self.go_back(&step.after);
            self.lane.tried += 1;
            self.tally(estimates);
            follow(&mut self.lane.control, self.lane.history.len());
            let (limit, next) = (self.lane.control.limit, judged[..accepted].get(index + 1));
            let needed = next.map_or(limit, |own| own.0.after.control.step);
            self.lane.control.limit = limit.max(needed);
            let longest = self.review(true, &step.survey.found(&read))?;
            self.lane.control.limit = limit.min(longest);
            if next.is_some() && (longest < needed * (1.0 - 1e-5) || !self.lane.is_short_of(target))
            {
                return Ok(Outcome::Done);
            }
        }
        self.lane.tried += usize::from(has_failed);
        Ok(if has_failed || judged.len() == all.len() { Outcome::Done } else { Outcome::Doubtful })
    }
}
