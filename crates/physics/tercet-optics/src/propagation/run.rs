//! A batch on its way from plane to plane, and its snapshots.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tercet_core::{Call, Context, Real, Result, Scalar, Status, Statuses, View};
use tercet_linalg::stack::fetch;

use super::control::{Control, Member, Tally};
use super::coupled::Coupled;
use super::flow::{Field, Flow};
use super::lane::{Equation, Lane, Stepper, Work};
use super::rows::Rows;
use super::{KERNEL, Method, Profile, Settings, Snapshot, Source, State, invalid};

/// Progress counts this many parts for each member.
const PARTS: usize = 1000;

/// In lockstep, the host takes members together up to this size, at which a step's arrays fill the second cache.
const HOST_LANE_BYTES: usize = 64 << 10;

/// A device takes as many as leave room for this many arrays.
const ARRAYS_IN_A_LANE: usize = 4;

/// A batch of fields, each at its own z.
pub struct Run<'a, R: Real> {
    equation: Equation<'a, R>,
    coupled: Option<Coupled>,
    members: usize,
    /// It cannot be cancelled, so that a snapshot can follow a step that was.
    device: Context,
    lanes: Vec<Mutex<Lane<R>>>,
}

/// The terms of `du/dz`.
pub struct Equations<'e, 'a, R: Real> {
    /// The diagonal of the linear operator.
    pub linear: &'e Profile,
    /// Unless it is empty, a member is `(rows, bins)`, and this gives the row of `linear` for each.
    pub classes: &'e [usize],
    /// Dense terms of the operator, for a member that is `(modes, bins)`. Each is a pair of the modes' number and a
    /// profile of `(modes, modes)` or `(bins, modes, modes)`.
    pub coupling: &'e [(usize, Profile)],
    /// The rest.
    pub source: &'a dyn Source<R>,
}

/// The first and the last of planes that ascend.
pub fn check_planes(planes: &[f64]) -> Result<[f64; 2]> {
    match *planes {
        [first, .., last] if planes.is_sorted_by(|a, b| a < b) && (last - first).is_finite() => {
            Ok([first, last])
        }
        _ => Err(invalid("the planes must be two or more finite positions that ascend")),
    }
}

impl<'a, R: Real> Run<'a, R> {
    /// The call for a run of this many members.
    pub fn begin(device: &Context, members: usize) -> Result<Call<'_>> {
        Call::begin(device, KERNEL, R::Complex::DTYPE, members.saturating_mul(PARTS))
    }

    /// Refuses a linear operator that is too large for the device.
    pub fn admit(call: &Call<'_>, linear: &Profile) -> Result<()> {
        Flow::admit(call, linear)
    }

    /// A run without fields. It allocates nothing.
    pub fn new(
        call: &Call<'_>,
        Equations { linear, classes, coupling, source }: Equations<'_, 'a, R>,
        [members, len]: [usize; 2],
        span: [f64; 2],
        settings: Settings,
    ) -> Result<Self> {
        let (ends, own) = (&linear.pieces().ends, linear.len());
        if classes.is_empty() && own != len && own != members * len {
            return Err(invalid(format!(
                "the linear operator needs {len} values, or as many for each member, not {own}"
            )));
        } else if ends[0] > span[0] || ends[ends.len() - 1] < span[1] {
            return Err(invalid(format!(
                "the linear operator is tabulated from z = {} to {}, but the planes span {span:?}",
                ends[0],
                ends[ends.len() - 1]
            )));
        }
        match (coupling.is_empty(), settings.method) {
            (true, Method::Frozen) => {
                return Err(invalid("the method \"frozen\" is for coupled modes"));
            }
            (false, Method::Adams) => {
                return Err(invalid(
                    "coupled modes take the method \"rk\" or \"frozen\", not \"adams\"",
                ));
            }
            _ => {}
        }
        let mut kinks = [source.kinks(), &linear.pieces().kinks].concat();
        kinks.extend(coupling.iter().flat_map(|term| &term.1.pieces().kinks));
        if let Some(kink) = kinks.iter().find(|kink| !kink.is_finite()) {
            return Err(invalid(format!("a kink must be finite, not {kink}")));
        }
        kinks.sort_by(f64::total_cmp);
        let flow = Flow::new(call, linear)?;
        let coupled = Coupled::new(call, linear, coupling)?;
        let rows = Rows { len, classes: classes.to_vec() };
        let equation = Equation { flow, source, len, rows, span, kinks, settings };
        Ok(Self { equation, coupled, members, device: call.uninterrupted(), lanes: Vec::new() })
    }

    /// The most members in a lane.
    fn width(&self, call: &Call<'_>) -> usize {
        let bytes = self.equation.len * size_of::<R::Complex>();
        match (self.equation.settings.steps, call.place()) {
            (0, _) => 1,
            (_, None) => (HOST_LANE_BYTES / bytes).max(1),
            (_, Some(_)) => call.backend().chunk_members(ARRAYS_IN_A_LANE * bytes),
        }
    }

    fn push(&mut self, members: Vec<Member>, control: Control, mut arrays: Vec<Field<R>>) {
        let first = self.lanes.last().map_or(0, |lane| open(lane).range.end);
        let (range, u, work) = (first..first + members.len(), arrays.remove(0), Work::default());
        self.lanes.push(Mutex::new(Lane {
            range,
            members,
            control,
            u: Arc::new(u),
            history: arrays.into_iter().map(Arc::new).collect(),
            sizes: Vec::new(),
            work,
            tried: 0,
        }));
    }

    /// Sets the fields, `(members, len)`, at the start of the span.
    pub fn start(&mut self, call: &Call<'_>, u: View<'_, R::Complex>) -> Result<()> {
        let (width, z) = (self.width(call), self.equation.span[0]);
        let member = Member { tally: Tally { reached: z, ..Tally::default() }, status: Status::Ok };
        for first in (0..self.members).step_by(width) {
            let rows = first..self.members.min(first + width);
            let own = Field::<R>::copy_of(call, u.clone().slice(0, rows.clone(), 1)?)?;
            self.push(vec![member; rows.len()], Control { z, ..Control::default() }, vec![own]);
        }
        Ok(())
    }

    /// Sets the fields from a snapshot that was made under the `earlier` settings. Returns why its history
    /// was dropped, if it was.
    pub fn restore(
        &mut self,
        call: &Call<'_>,
        snapshot: &Snapshot<R>,
        earlier: &Settings,
    ) -> Result<Option<&'static str>> {
        let (len, now, width) = (self.equation.len, &self.equation.settings, self.width(call));
        let reason = if (now.method, now.steps) != (earlier.method, earlier.steps) {
            Some("the method or the schedule has changed")
        } else {
            (now.epsilon != earlier.epsilon).then_some("the device computes in another precision")
        };
        let alike = snapshot.members.chunk_by(|a, b| a.0 == b.0 && a.2.len() == b.2.len());
        for some in alike.flat_map(|alike| alike.chunks(width)) {
            let (control, count) = (&some[0].0, if reason.is_some() { 1 } else { some[0].2.len() });
            let array = |index: usize| {
                let mut rows = Field::<R>::new(call, &[some.len(), len])?;
                for (row, own) in some.iter().enumerate() {
                    let target = rows.view_mut().slice(0, row..row + 1, 1)?;
                    call.transfer(View::from_slice(&own.2[index], [1, len])?, target)?;
                }
                Ok(rows)
            };
            // Only a member that was carried along in lockstep after it failed lags behind its controller.
            let status = |tally: &Tally| {
                if tally.reached < control.z { Status::Breakdown } else { Status::Ok }
            };
            let members = some.iter().map(|own| Member { tally: own.1, status: status(&own.1) });
            call.advance(some.len() * self.parts(control.z));
            self.push(
                members.collect(),
                control.clone(),
                (0..count).map(array).collect::<Result<_>>()?,
            );
        }
        for lane in &self.lanes {
            let lane = &mut *open(lane);
            Stepper::new(call, &self.equation, lane).review(false, &[])?;
        }
        Ok(reason)
    }

    fn parts(&self, z: f64) -> usize {
        let [first, last] = self.equation.span;
        (PARTS as f64 * (z - first) / (last - first)) as usize
    }

    /// Takes every member that has not failed to `target`, unless the deadline comes first. Returns whether it has.
    pub fn advance(
        &mut self,
        call: &Call<'_>,
        target: f64,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let short = || self.lanes.iter().filter(|lane| open(lane).is_short_of(target));
        let waiting: Vec<_> = short().collect();
        let work = |part: &Call<'_>, index: usize| {
            if index > 0 && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(());
            }
            let lane = &mut *open(waiting[index]);
            let (mut done, count) = (self.parts(lane.control.z), lane.range.len());
            let mut moved = |z| {
                call.advance(count * (self.parts(z) - std::mem::replace(&mut done, self.parts(z))))
            };
            Stepper::new(part, &self.equation, lane).advance(
                self.coupled.as_ref(),
                target,
                deadline,
                &mut moved,
            )?;
            // Whoever looks at the field next needs room.
            lane.work.spare.clear();
            if self.lanes.len() > 1 {
                lane.work = Work::default();
            }
            Ok(())
        };
        if self.equation.source.is_concurrent() {
            call.backend().for_each_piece(call, waiting.len(), &work)?;
        } else {
            (0..waiting.len()).try_for_each(|index| work(&call.quiet(), index))?;
        }
        Ok(short().next().is_none())
    }

    /// Shows `see` the fields that are at `z`, some neighbours at a time.
    pub fn visit(
        &self,
        z: f64,
        mut see: impl FnMut(Range<usize>, View<'_, R::Complex>) -> Result<()>,
    ) -> Result<()> {
        for lane in self.lanes.iter().map(open).filter(|lane| lane.control.z == z) {
            let mut first = 0;
            let is_there =
                |own: &Member| own.tally.reached == z && own.status != Status::Unresolved;
            for alike in lane.members.chunk_by(|a, b| is_there(a) == is_there(b)) {
                let rows = first..first + alike.len();
                first = rows.end;
                if is_there(&alike[0]) {
                    let members = lane.range.start + rows.start..lane.range.start + rows.end;
                    see(members, lane.u.view().slice(0, rows, 1)?)?;
                }
            }
        }
        Ok(())
    }

    fn all(&self) -> Vec<Member> {
        self.lanes.iter().flat_map(|lane| open(lane).members.clone()).collect()
    }

    /// One for each member.
    pub fn tallies(&self) -> Vec<Tally> {
        self.all().iter().map(|member| member.tally).collect()
    }

    /// How each member stands.
    pub fn statuses(&self) -> Statuses {
        let mut statuses = Statuses::default();
        self.all()
            .iter()
            .enumerate()
            .for_each(|(index, member)| statuses.push(index, member.status));
        statuses
    }

    /// What a user should be told: the first failure, and a schedule that is too coarse.
    pub fn complaints(&self) -> Vec<String> {
        let (all, settings, mut complaints) = (self.all(), &self.equation.settings, Vec::new());
        let failed: Vec<_> =
            all.iter().enumerate().filter(|own| own.1.status != Status::Ok).collect();
        if let Some(&(index, member)) = failed.first() {
            let who = match all.len() {
                1 => "the field".to_owned(),
                count => format!("{} of {count} members failed. Member {index}", failed.len()),
            };
            let cause = match member.status {
                Status::NotConverged => {
                    format!("it has tried max_steps = {} steps", settings.max_steps)
                }
                Status::NotFinite if settings.steps > 0 => {
                    "it is not finite, perhaps for too few steps".into()
                }
                Status::Breakdown => "its fixed steps are far too long".into(),
                Status::StepTooSmall => {
                    "its step became too small. It blows up, or is so near 0 that it needs atol"
                        .into()
                }
                Status::Unresolved => self.equation.source.grievance(index),
                status => format!("it {status}"),
            };
            complaints.push(format!(
                "{KERNEL}: {who} stopped at z = {:.6e}: {cause}.",
                member.tally.reached
            ));
        }
        let error = all.iter().fold(0.0, |most, member| member.tally.error.max(most));
        if settings.steps > 0 && error > settings.rtol {
            complaints.push(format!(
                "{KERNEL}: a fixed step errs by about {error:.1e} of the field, above rtol = {:.1e}. Take more steps.",
                settings.rtol
            ));
        }
        complaints
    }
}

impl<R: Real> State<R> for Run<'_, R> {
    fn each_member(
        &self,
        see: &mut dyn FnMut(&Control, &Tally, &[&[R::Complex]]) -> Result<()>,
    ) -> Result<()> {
        let (call, len) = (Call::unrecorded(&self.device, KERNEL, 0), self.equation.len);
        for lane in self.lanes.iter().map(open) {
            let arrays = [&lane.u].into_iter().chain(&lane.history).map(|array| {
                let own = array.view().as_slice().map(Cow::Borrowed);
                own.or_else(|_| fetch::<R::Complex>(&call, array.view()).map(Cow::Owned))
            });
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            for (row, member) in lane.members.iter().enumerate() {
                let own: Vec<_> = arrays.iter().map(|array| &array[row * len..][..len]).collect();
                see(&lane.control, &member.tally, &own)?;
            }
        }
        Ok(())
    }
}

fn open<V>(shared: &Mutex<V>) -> MutexGuard<'_, V> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
