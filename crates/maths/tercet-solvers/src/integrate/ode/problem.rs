//! One call: its checks, and its passes over the batch.

use std::sync::Arc;

use tercet_arrays::batch::{Arg, Batch, check_signature};
use tercet_core::tape::Tape;
use tercet_core::{Array, Context, Error, Real, Result, Scalar, View, host_zeros};
use tercet_program::{Function, Passes, Precision, Slots};

use super::KERNEL;
use super::control::{Integrator, NEEDS_SECOND_PASS};
use super::crossing::Surface;
use super::events::{Events, Trigger};
use super::given::Tolerances;
use super::mass::Mass;
use super::options::{IvpOptions, OdeMethod};
use super::records::{MAX_SLOTS, Records, Room, Timetable};
use super::results::{Counts, History, Trajectories};
use super::sensitivity::{self, Parameter};
use super::system::System;
use crate::callee::Callee;
use crate::solver::{Report, Run, precision_on};

/// Real numbers in a state with its sensitivities. A stiff step also factorises a matrix, written out.
const MAX_EQUATIONS: usize = 4096;
const MAX_STIFF_EQUATIONS: usize = 128;

/// A first pass has room for this many occurrences of each event, and for interpolants of this many numbers in all.
const FIRST_OCCURRENCES: usize = 32;
const FIRST_DENSE_NUMBERS: usize = 1 << 16;

/// Solves `y′ = f(t, y)` from the start of `span` to its end, which may be earlier.
///
/// The last axis of `y0` is the state. `function` takes `t`, the state and then `args`, and gives
/// the derivative, with two reals for each complex number.
pub fn solve_ivp<'a, T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    span: (impl Into<Arg<'a, T::Real>>, impl Into<Arg<'a, T::Real>>),
    y0: View<'a, T>,
    args: &[Arg<'a, T::Real>],
    options: &IvpOptions<'_>,
) -> Result<Trajectories<T>> {
    let span = [
        span.0.into().real(KERNEL, "an end of the span")?,
        span.1.into().real(KERNEL, "an end of the span")?,
    ];
    let problem = Problem::new(device, function, &span, y0, args, options)?;
    let mut plan = Plan { marks: Vec::new(), room: problem.first_room()? };
    let mut spent: Vec<u64> = Vec::new();
    loop {
        let (mut found, wanted) = problem.pass(&plan)?;
        found.evaluations.iter_mut().zip(&spent).for_each(|(count, spent)| *count += spent);
        let failures = found.statuses.failures().iter();
        let repeated: Vec<_> = failures.filter(|failure| failure.1 == NEEDS_SECOND_PASS).collect();
        if !repeated.is_empty() {
            plan.marks = host_zeros(found.evaluations.len())?;
            spent = host_zeros(found.evaluations.len())?;
            for &(member, _) in repeated {
                plan.marks[member] = T::Real::of(1.0);
                spent[member] = found.evaluations[member];
            }
        } else if wanted.occurrences > plan.room.occurrences || wanted.steps > plan.room.steps {
            spent = found.evaluations;
            plan.room = wanted;
        } else {
            return Ok(found);
        }
    }
}

/// What differs between passes.
struct Plan<R> {
    /// Empty, or 1 for each member whose floors failed in an earlier pass.
    marks: Vec<R>,
    room: Room<usize>,
}

struct Problem<'a, T: Scalar> {
    device: &'a Context,
    function: &'a Function<'a>,
    span: &'a [Arg<'a, T::Real>; 2],
    y0: Arg<'a, T::Real>,
    args: &'a [Arg<'a, T::Real>],
    options: &'a IvpOptions<'a>,
    /// The components of the user's state.
    n: usize,
    method: OdeMethod,
    mass: Option<Mass>,
    parameters: Vec<Parameter>,
}

impl<'a, T: Scalar> Problem<'a, T> {
    fn new(
        device: &'a Context,
        function: &'a Function<'a>,
        span: &'a [Arg<'a, T::Real>; 2],
        y0: View<'a, T>,
        args: &'a [Arg<'a, T::Real>],
        options: &'a IvpOptions<'a>,
    ) -> Result<Self> {
        let (n, parts) = (y0.shape().last().copied().unwrap_or(0), T::DTYPE.parts());
        let method = options.method.unwrap_or_default();
        let has_matrix = method == OdeMethod::Rodas || options.mass.is_some();
        let limit = if has_matrix { MAX_STIFF_EQUATIONS } else { MAX_EQUATIONS };
        if !(1..=limit).contains(&(n * parts)) {
            return Err(Error::invalid(format!(
                "{KERNEL}: the last axis of y0 must hold from 1 to {limit} real numbers, but its shape is {:?}.",
                y0.shape()
            )));
        }
        let precision = Precision::of(T::DTYPE);
        let mass =
            options.mass.map(|entries| Mass::new(entries, n, parts, precision)).transpose()?;
        let parameters = match options.sensitivities {
            Some(true) => Parameter::all(args, n, parts),
            _ => Vec::new(),
        };
        let y0 = Arg::vector(y0)?;
        let problem =
            Self { device, function, span, y0, args, options, n, method, mass, parameters };
        problem.check().map(|()| problem)
    }

    fn block(&self) -> usize {
        self.n * T::DTYPE.parts()
    }

    fn singular_mass(&self) -> Option<&Mass> {
        self.mass.as_ref().filter(|mass| mass.is_singular())
    }

    fn check(&self) -> Result<()> {
        let (block, events) = (self.block(), &self.options.events);
        let surfaces =
            events.iter().map(|event| (&event.function, "solve_ivp, for an event", "an event", 1));
        let actions = events.iter().flat_map(|event| &event.action);
        let actions =
            actions.map(|action| (action, "solve_ivp, for an action", "an action", block));
        for (function, kernel, name, outputs) in [(self.function, KERNEL, "the function", block)]
            .into_iter()
            .chain(surfaces)
            .chain(actions)
        {
            check_signature(kernel, function, 1 + block, self.args, outputs)?;
            if !self.parameters.is_empty() {
                sensitivity::check(function, block, name)?;
            }
        }
        let refuse = |message: &str| Err(Error::invalid(format!("{KERNEL}: {message}")));
        let equations = block * (1 + self.parameters.len());
        if equations > MAX_EQUATIONS {
            return refuse(&format!(
                "the state and its sensitivities are {equations} real numbers, and the limit is {MAX_EQUATIONS}."
            ));
        }
        if self.singular_mass().is_some() && self.method != OdeMethod::Rodas {
            return refuse(
                "the mass matrix is singular, and only the method \"rodas\" solves algebraic equations.",
            );
        }
        if self.singular_mass().is_some() && events.iter().any(|event| event.action.is_some()) {
            return refuse(
                "an action could break the algebraic equations of a singular mass matrix. Let the event end the member, and start again from a consistent state.",
            );
        }
        Ok(())
    }

    fn terms(&self) -> usize {
        if self.options.dense_output == Some(true) { self.method.terms() } else { 0 }
    }

    fn batch(
        &self,
        settings: &[f64],
        marks: Option<Arg<'a, T::Real>>,
    ) -> Result<Batch<'a, T::Real>> {
        let settings: Vec<_> = settings.iter().map(|&value| Arg::setting(value)).collect();
        let given =
            [self.span, &settings[..], std::slice::from_ref(&self.y0), marks.as_slice(), self.args];
        Batch::new(KERNEL, &given.concat(), &[])
    }

    fn first_room(&self) -> Result<Room<usize>> {
        let most = |last: Option<u32>| {
            last.map_or(FIRST_OCCURRENCES, |last| FIRST_OCCURRENCES.min(last as usize))
        };
        let steps = match self.terms() {
            0 => 0,
            terms => (FIRST_DENSE_NUMBERS
                / (terms * (self.n + 1))
                / self.batch(&[], None)?.members().max(1))
            .max(1),
        };
        Ok(Room {
            times: self.options.t_eval.map_or(0, <[f64]>::len),
            occurrences: self
                .options
                .events
                .iter()
                .map(|event| most(event.last))
                .max()
                .unwrap_or(0),
            steps,
        })
    }

    /// The right-hand side after the mass matrix is reduced, and the same with the sensitivities.
    fn tapes(&self) -> Result<[Arc<Tape>; 2]> {
        let given = self.function.tape();
        let reduce = |mass: &Mass| {
            let body = |inputs: &[_]| mass.transformed(&given.inline(inputs, Slots::default()));
            given.derived().get(mass.key(), || Tape::record(given.inputs(), body))
        };
        let plain = self.mass.as_ref().map_or(Ok(given.clone()), reduce)?;
        let whole = if self.parameters.is_empty() {
            plain.clone()
        } else {
            sensitivity::extended(&plain, &self.parameters)?
        };
        Ok([plain, whole])
    }

    /// Solves every member once. Also returns the room that its history needs.
    fn pass(&self, plan: &Plan<T::Real>) -> Result<(Trajectories<T>, Room<usize>)> {
        let (options, parts, room) = (self.options, T::DTYPE.parts(), plan.room);
        let precision = precision_on::<T::Real>(self.device, KERNEL)?;
        let settings = options.settings(
            self.n,
            parts,
            [room.times, room.occurrences, room.steps],
            precision,
        )?;
        let marks = match plan.marks.is_empty() {
            true => None,
            false => Some(View::from_slice(&plan.marks, self.batch(&[], None)?.shape)?.into()),
        };
        let [plain, whole] = self.tapes()?;
        let mut batch = Problem::<'_, T>::batch(self, &settings, marks)?;
        let function = Callee::bounded(&mut batch, self.function);
        let mut triggers = Vec::new();
        for event in &options.events {
            triggers.push(Trigger {
                surface: Surface {
                    function: Callee::bounded(&mut batch, &event.function),
                    direction: event.direction,
                },
                action: event.action.as_ref().map(|action| Callee::new(&mut batch, action)),
                last: event.last,
            });
        }
        let mut timetable = |times: Option<&[f64]>| -> Result<_> {
            let times = times.unwrap_or_default();
            let depth = (times.len() + 2).ilog2() + 1;
            Ok(Timetable::table(times)?
                .map(|table| Timetable { slot: batch.add_table(table), depth }))
        };
        let solver = Integrator {
            system: System {
                function: function.with_tape(&whole),
                plain: function.with_tape(&plain),
                mass: self.singular_mass(),
                parameters: &self.parameters,
            },
            stops: timetable(options.t_stops)?,
            records: Records {
                times: timetable(options.t_eval)?,
                events: triggers.len(),
                terms: self.terms(),
                block: self.block(),
                parts,
            },
            events: Events { triggers, precision },
            tolerances: match options.atol.len() {
                0 if plan.marks.is_empty() => Tolerances::FirstPass,
                0 => Tolerances::SecondPass,
                1 => Tolerances::Shared,
                _ => Tolerances::Own,
            },
            method: self.method,
            precision,
        };
        let call = &batch.begin(self.device)?;
        self.run(&Run { call, batch: &batch, precision, split: None }, &solver, room)
    }

    fn run(
        &self,
        run: &Run<'_, T::Real>,
        solver: &Integrator<'_>,
        room: Room<usize>,
    ) -> Result<(Trajectories<T>, Room<usize>)> {
        let (&Run { call, batch, .. }, n, records) = (run, self.n, solver.records);
        let slots = room.times + records.events * room.occurrences + records.terms * room.steps;
        if slots > MAX_SLOTS {
            return Err(Error::invalid(format!(
                "{KERNEL}: a member would record {slots} states, and the limit is {MAX_SLOTS}. Pass t_eval in place of dense output."
            )));
        }
        let rows = n + usize::from(records.has_time_row());
        let mut history = batch.allocate::<T>(call, &[rows, slots])?;
        let mut y_final = batch.allocate::<T>(call, &[n])?;
        let [t_final, error, event] = [(); 3].map(|()| batch.allocate::<T::Real>(call, &[]));
        let (mut t_final, mut error, mut event) = (t_final?, error?, event?);
        let counters = if slots > 0 { records.events + 2 } else { 0 };
        let mut counts = Array::<T::Real>::host_zeros(&[batch.members(), counters])?;
        let derivatives = |by: usize| {
            (!self.parameters.is_empty()).then(|| batch.allocate::<T>(call, &[n, by])).transpose()
        };
        let (mut dy_dargs, mut dy_dy0) =
            (derivatives(self.parameters.len().saturating_sub(n))?, derivatives(n)?);

        let mut outputs = vec![
            y_final.view_mut().into_parts(),
            t_final.view_mut(),
            error.view_mut(),
            event.view_mut(),
            counts.view_mut(),
        ];
        outputs.extend(
            [&mut dy_dargs, &mut dy_dy0]
                .into_iter()
                .flatten()
                .map(|array| array.view_mut().into_parts()),
        );
        outputs.retain(|output| !output.layout().is_empty());
        let target =
            (slots > 0).then(|| (history.view_mut().into_parts(), [rows, slots, records.parts]));
        let Report { statuses, mut evaluations, only_sampled } =
            run.solve(solver, outputs, target)?;

        let counts = Counts { numbers: counts.as_slice()?, width: counters, statuses: &statuses };
        if solver.restarts_after_events() {
            evaluations
                .iter_mut()
                .enumerate()
                .for_each(|(member, count)| *count += counts.events_of(member));
        }
        let most: Vec<_> = (0..records.events).map(|event| counts.most(event)).collect();
        let steps = if records.terms > 0 { counts.most(records.events) } else { 0 };
        let wanted =
            Room { times: room.times, occurrences: most.iter().copied().max().unwrap_or(0), steps };

        let reader = History { call, batch, slots: history.view(), n };
        let occurrences = |(event, &most): (usize, &usize)| {
            reader.occurrences(room.times + event * room.occurrences, most.min(room.occurrences))
        };
        let occurrences = most.iter().enumerate().map(occurrences).collect::<Result<_>>()?;
        let first_step = room.times + records.events * room.occurrences;
        let dense = (records.terms > 0)
            .then(|| reader.dense(first_step, steps.min(room.steps), records.terms))
            .transpose()?;
        let y = if records.has_time_row() { reader.states(room.times)? } else { history };
        let found = Trajectories {
            y_final,
            t_final,
            y,
            error,
            event,
            statuses,
            evaluations,
            only_sampled,
            occurrences,
            dense,
            dy_dargs,
            dy_dy0,
        };
        Ok((found, wanted))
    }
}
