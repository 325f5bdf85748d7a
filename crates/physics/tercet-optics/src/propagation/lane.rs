//! Members that step together. A step changes nothing until it is accepted, so a lane can be stopped at any moment.

use std::ops::Range;
use std::sync::Arc;

use tercet_core::{Call, Context, Real, Result, Status, View};
use tercet_linalg::stack::{both_sizes, sizes};

use super::control::{Control, Member};
use super::flow::{Field, Flow};
use super::rows::Rows;
use super::{Accepted, KERNEL, Settings, Source, Survey};

/// A fixed step that errs by this share of the field has lost it.
const HOPELESS: f64 = 0.1;

/// What all lanes share.
pub(super) struct Equation<'a, R: Real> {
    pub flow: Flow,
    pub source: &'a dyn Source<R>,
    pub len: usize,
    pub rows: Rows,
    pub span: [f64; 2],
    /// These ascend.
    pub kinks: Vec<f64>,
    pub settings: Settings,
}

pub(super) struct Lane<R: Real> {
    pub range: Range<usize>,
    pub members: Vec<Member>,
    pub control: Control,
    /// The states that a stretch keeps share these arrays.
    pub u: Arc<Field<R>>,
    /// The source's values, the latest first. It is empty at the start, and after a kink.
    pub history: Vec<Arc<Field<R>>>,
    /// The norm of each member, if that is known.
    pub sizes: Vec<f64>,
    pub work: Work<R>,
    /// Steps that this call has tried.
    pub tried: usize,
}

/// What a lane can make again, with the same bits.
pub(super) struct Work<R: Real> {
    pub spare: Vec<Field<R>>,
    pub exponentials: Kept<Vec<Field<R>>>,
    pub weights: Kept<Vec<Field<R>>>,
}

/// A value, and the numbers that it was made from.
pub(super) struct Kept<V>(Vec<f64>, pub V);

impl<V: Default> Kept<V> {
    pub fn update(&mut self, key: &[f64], make: impl FnOnce() -> Result<V>) -> Result<()> {
        if self.0 != key {
            *self = Self(Vec::new(), V::default());
            *self = Self(key.to_vec(), make()?);
        }
        Ok(())
    }
}

impl<R: Real> Default for Work<R> {
    fn default() -> Self {
        let empty = || Kept(Vec::new(), Vec::new());
        Self { spare: Vec::new(), exponentials: empty(), weights: empty() }
    }
}

/// A lane while it steps.
pub(super) struct Stepper<'a, R: Real> {
    pub call: &'a Call<'a>,
    pub device: Context,
    pub equation: &'a Equation<'a, R>,
    pub lane: &'a mut Lane<R>,
    /// It is there during a step that is taken ahead.
    pub survey: Option<Survey<R>>,
}

/// The error estimate of a step for one member.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub error: f64,
    pub size: f64,
}

impl Estimate {
    /// As a share of what is allowed. It is NaN for a step that is not finite.
    pub fn share(&self, settings: &Settings) -> f64 {
        match self.error {
            _ if !(self.error + self.size).is_finite() => f64::NAN,
            0.0 => 0.0,
            error => error / (settings.atol + settings.rtol * self.size),
        }
    }
}

impl<'a, R: Real> Stepper<'a, R> {
    pub fn new(call: &'a Call<'a>, equation: &'a Equation<'a, R>, lane: &'a mut Lane<R>) -> Self {
        Self { call, device: call.within(), equation, lane, survey: None }
    }

    /// An array of the field's shape.
    pub fn fresh(&mut self) -> Result<Field<R>> {
        let shape = [self.lane.range.len(), self.equation.len];
        self.lane.work.spare.pop().map_or_else(|| Field::<R>::new(self.call, &shape), Ok)
    }

    pub fn release(&mut self, arrays: impl IntoIterator<Item = Field<R>>) {
        self.lane.work.spare.extend(arrays);
    }

    /// Its entries of the linear operator.
    pub fn entries(&self) -> Range<usize> {
        let (len, range) = (self.equation.len, &self.lane.range);
        let own = self.equation.flow.linear.len();
        if own <= len { 0..own } else { range.start * len..range.end * len }
    }

    /// The source at the field `u`, or at the lane's own. A step sees its own side of a kink.
    pub fn slope(
        &mut self,
        z: f64,
        u: Option<View<'_, R::Complex>>,
        is_last: bool,
    ) -> Result<Field<R>> {
        let z = match (self.is_kink(z), u.is_some()) {
            (true, true) => z.next_down(),
            (true, false) => z.next_up(),
            (false, _) => z,
        };
        let mut slope = self.fresh()?;
        let (range, u) = (self.lane.range.clone(), u.unwrap_or_else(|| self.lane.u.view()));
        let (source, device) = (self.equation.source, &self.device);
        match &self.survey {
            _ if !is_last => source.evaluate(device, z, range, u, slope.view_mut()),
            Some(survey) => source.evaluate_ahead(device, (z, range), u, slope.view_mut(), survey),
            None => source.evaluate_last(device, z, range, u, slope.view_mut()),
        }?;
        self.lane.members.iter_mut().for_each(|member| member.tally.evaluations += 1);
        Ok(slope)
    }

    pub fn estimates(&self, error: &Field<R>, u: &Field<R>) -> Result<Vec<Estimate>> {
        let [errors, sizes] = both_sizes(self.call, [error.view(), u.view()])?;
        Ok(errors.into_iter().zip(sizes).map(|(error, size)| Estimate { error, size }).collect())
    }

    pub fn is_kink(&self, z: f64) -> bool {
        self.equation.kinks.binary_search_by(|kink| kink.total_cmp(&z)).is_ok()
    }

    /// Moves on to the field `u` at `end`, with the source's value there.
    pub fn move_on(&mut self, end: f64, [u, slope]: [Field<R>; 2], kept: usize) {
        let (kept, lane) = (if self.is_kink(end) { 0 } else { kept }, &mut *self.lane);
        lane.work.spare.extend(Arc::into_inner(std::mem::replace(&mut lane.u, Arc::new(u))));
        lane.history.insert(0, Arc::new(slope));
        lane.work
            .spare
            .extend(lane.history.drain(kept.min(lane.history.len())..).filter_map(Arc::into_inner));
        lane.control.gaps.insert(0, lane.control.step);
        lane.control.gaps.truncate(lane.history.len().saturating_sub(1));
        lane.control.ages = lane.control.ages.map(|age| age + 1);
        lane.control.z = end;
    }

    /// Counts the step that has just been accepted, or fails the members that it has lost.
    pub fn tally(&mut self, estimates: &[Estimate]) {
        let (end, lane) = (self.lane.control.z, &mut *self.lane);
        lane.sizes = estimates.iter().map(|estimate| estimate.size).collect();
        for (member, estimate) in lane.members.iter_mut().zip(estimates) {
            if member.status == Status::Ok && estimate.share(&self.equation.settings).is_nan() {
                member.status = Status::NotFinite;
            } else if member.status == Status::Ok
                && estimate.error > HOPELESS * estimate.size
                && estimate.share(&self.equation.settings) > 1.0
            {
                member.status = Status::Breakdown;
            } else if member.status == Status::Ok {
                member.tally.reached = end;
                member.tally.steps += 1;
                member.tally.error = member.tally.error.max(estimate.error / estimate.size);
            }
        }
    }

    pub fn fail(&mut self, status: Status) {
        let running = self.lane.members.iter_mut().filter(|member| member.status == Status::Ok);
        running.for_each(|member| member.status = status);
    }

    /// Stops the members that have outrun their grid, and returns the longest step that the source allows next. It
    /// belongs to any step that has just been taken, and so cannot be cancelled.
    pub fn review(&mut self, follows_a_step: bool, found: &[Vec<f64>]) -> Result<f64> {
        let (lane, device) = (&mut *self.lane, self.call.uninterrupted());
        let is_stepping = follows_a_step && self.equation.settings.steps == 0;
        if !follows_a_step {
            lane.sizes = sizes(&Call::unrecorded(&device, KERNEL, 0), lane.u.view())?;
        }
        let mut norms = lane.sizes.clone();
        let failed = norms.iter_mut().zip(&lane.members).filter(|own| own.1.status != Status::Ok);
        failed.for_each(|(norm, _)| *norm = f64::NAN);
        let step = Accepted {
            members: lane.range.clone(),
            z: lane.control.z,
            sizes: &norms,
            next: if is_stepping { lane.control.limit } else { 0.0 },
            found,
        };
        let review = self.equation.source.review(&device, &step, lane.u.view())?;
        lane.control.limit = lane.control.limit.min(review.max_step);
        for (member, is_lost) in lane.members.iter_mut().zip(review.unresolved) {
            if is_lost && member.status == Status::Ok {
                member.status = Status::Unresolved;
            }
        }
        Ok(review.max_step)
    }
}

impl<R: Real> Lane<R> {
    /// The latest first.
    pub fn slopes(&self) -> impl Iterator<Item = &Field<R>> {
        self.history.iter().map(|slope| &**slope)
    }

    /// Whether it has yet to get there, and still can.
    pub fn is_short_of(&self, z: f64) -> bool {
        self.control.z < z && self.members.iter().any(|member| member.status == Status::Ok)
    }
}
