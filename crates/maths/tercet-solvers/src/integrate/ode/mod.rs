//! Ensembles of initial value problems, each member with its own steps.

mod control;
mod doubts;
mod events;
mod floors;
mod stepper;
mod tableau;

use control::{Integrator, NEEDS_SECOND_PASS, Stops, Tolerances};
use events::Events;
use tercet_arrays::batch::{Arg, Batch, check_signature};
use tercet_core::{
    Array, Context, Error, Real, Result, Scalar, Statuses, View, host_zeros, setters,
};
use tercet_program::{Function, Table};

use crate::solver::{Callee, Run, cap, precision_on, tolerance};

const KERNEL: &str = "solve_ivp";

/// Real numbers in a state. A stiff step also factorises a matrix of that order, written out.
const MAX_EQUATIONS: usize = 4096;
const MAX_STIFF_EQUATIONS: usize = 128;

const MAX_STEPS: usize = 1_000_000;

/// How [`solve_ivp`] steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OdeMethod {
    /// Tsitouras's explicit method of order 5.
    #[default]
    Tsit5,
    /// Dormand and Prince's explicit method of order 8, for tolerances below about 10⁻⁷.
    Dop853,
    /// The classical method of order 4 at a fixed step, which [`IvpOptions::first_step`] sets. Without
    /// that it takes 1000 steps, and a member fails if one of them misses the tolerance.
    Rk4,
    /// Hairer and Wanner's Rosenbrock method of order 4, for stiff systems of up to 128 real equations.
    Rodas,
}

/// Which crossings of zero count for an event, as the integration proceeds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// Both.
    #[default]
    Either,
    /// From negative to positive.
    Rising,
    /// From positive to negative.
    Falling,
}

/// Options for [`solve_ivp`].
#[derive(Clone, Debug, Default)]
pub struct IvpOptions<'a> {
    method: Option<OdeMethod>,
    rtol: Option<f64>,
    atol: Vec<f64>,
    first_step: Option<f64>,
    max_step: Option<f64>,
    max_steps: Option<usize>,
    t_eval: Option<&'a [f64]>,
    t_stops: Option<&'a [f64]>,
    events: Vec<(Function<'a>, Direction)>,
}

impl<'a> IvpOptions<'a> {
    setters! {
        /// How to step.
        method: OdeMethod,
        /// A step's error, over `atol + rtol·|y|`, has a root mean square of at most 1. The default
        /// is 10⁻⁶, and 10⁻⁴ in single precision. Less than 10ε counts as that.
        rtol: f64,
        /// The length of the first step, and for [`OdeMethod::Rk4`] of all.
        first_step: f64,
        /// The greatest length of a step.
        max_step: f64,
        /// The most steps for each member, refused ones included. The default is a million more
        /// than the stops, and for [`OdeMethod::Rk4`] as many as can be counted.
        max_steps: usize,
        /// Times at which to record the state, in any order. A step ends on each, so they are as
        /// accurate as the end. A member that does not pass one records NaN.
        t_eval: &'a [f64],
        /// Times at which the function may jump. No step crosses one, and each side sees its own values.
        t_stops: &'a [f64],
    }

    /// One absolute tolerance, or one for each element of the state. By default each element's is
    /// `rtol/1000` times the largest size that it has had so far, so its unit does not matter.
    /// If an element that has decayed below that comes to matter again, its member is solved once
    /// more, with that element held to `rtol` at every size.
    #[must_use]
    pub fn atol(self, atol: &[f64]) -> Self {
        Self { atol: atol.to_vec(), ..self }
    }

    /// Adds an event: a function of the same inputs, at whose next crossing of zero the member ends.
    #[must_use]
    pub fn event(mut self, function: &Function<'a>, direction: Direction) -> Self {
        self.events.push((function.clone(), direction));
        self
    }
}

/// The solution of each member, on the device if an argument is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Trajectories<T: Scalar> {
    /// The state at `t_final`, as `(…, n)`. It is NaN for a member that failed.
    pub y_final: Array<T>,
    /// The end of the span, or the time of the event or the failure.
    pub t_final: Array<T::Real>,
    /// The states at `t_eval`, as `(…, n, times)`.
    pub y: Array<T>,
    /// The sum of the steps' estimated errors. It leaves out how the system magnifies or damps them.
    pub error: Array<T::Real>,
    /// The index of the event that ended the member, or −1.
    pub event: Array<T::Real>,
    /// How each member ended. An event is a success.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member.
    pub evaluations: Vec<u64>,
}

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
    let first = pass(device, function, &span, y0.clone(), args, options, None)?;
    let failures = first.statuses.failures().iter();
    let repeated: Vec<_> = failures
        .filter(|(_, status)| *status == NEEDS_SECOND_PASS)
        .map(|&(member, _)| member)
        .collect();
    if repeated.is_empty() {
        return Ok(first);
    }
    let mut marks = host_zeros::<T::Real>(first.evaluations.len())?;
    repeated.iter().for_each(|&member| marks[member] = T::Real::of(1.0));
    let marks = View::from_slice(&marks, first.t_final.shape())?;
    let spent: Vec<_> = repeated.iter().map(|&member| first.evaluations[member]).collect();
    drop(first);
    let mut second = pass(device, function, &span, y0, args, options, Some(marks.into()))?;
    repeated.into_iter().zip(spent).for_each(|(member, spent)| second.evaluations[member] += spent);
    Ok(second)
}

/// Solves every member once. `marks` is 1 for those whose floors failed in an earlier pass.
fn pass<'a, T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    span: &[Arg<'a, T::Real>; 2],
    y0: View<'a, T>,
    args: &[Arg<'a, T::Real>],
    options: &IvpOptions<'_>,
    marks: Option<Arg<'a, T::Real>>,
) -> Result<Trajectories<T>> {
    let (n, parts, method) = (
        y0.shape().last().copied().unwrap_or(0),
        T::DTYPE.parts(),
        options.method.unwrap_or_default(),
    );
    let limit = if method == OdeMethod::Rodas { MAX_STIFF_EQUATIONS } else { MAX_EQUATIONS };
    if !(1..=limit).contains(&(n * parts)) {
        return Err(Error::invalid(format!(
            "{KERNEL}: the last axis of y0 must hold from 1 to {limit} real numbers, but its shape is {:?}.",
            y0.shape()
        )));
    }
    check_signature(KERNEL, function, 1 + n * parts, args, n * parts)?;
    options.events.iter().try_for_each(|event| {
        check_signature("solve_ivp, for an event", &event.0, 1 + n * parts, args, 1)
    })?;
    let (precision, (stops, stop_count)) =
        (precision_on::<T::Real>(device, KERNEL)?, options.stops()?);
    let settings: Vec<_> =
        options.settings(n, parts, stop_count, precision)?.into_iter().map(Arg::setting).collect();
    let mut batch = Batch::new(
        KERNEL,
        &[&span[..], &settings, &[Arg::vector(y0)?], marks.as_slice(), args].concat(),
        &[],
    )?;
    let solver = Integrator {
        function: Callee::new(&mut batch, function),
        events: Events(
            options
                .events
                .iter()
                .map(|(event, direction)| (Callee::new(&mut batch, event), *direction))
                .collect(),
        ),
        stops: stops
            .map(|table| Stops { slot: batch.add_table(table), depth: stop_count.ilog2() + 1 }),
        restarts: options.t_stops.is_some_and(|stops| !stops.is_empty()),
        tolerances: match options.atol.len() {
            0 if marks.is_some() => Tolerances::SecondPass,
            0 => Tolerances::FirstPass,
            1 => Tolerances::Shared,
            _ => Tolerances::Own,
        },
        method,
        precision,
    };

    let (call, times) = (&batch.begin(device)?, options.t_eval.map_or(0, <[f64]>::len));
    let (mut y_final, mut y) =
        (batch.allocate::<T>(call, &[n])?, batch.allocate::<T>(call, &[n, times])?);
    let (mut t_final, mut error, mut event) =
        (batch.allocate(call, &[])?, batch.allocate(call, &[])?, batch.allocate(call, &[])?);
    let outputs = vec![
        y_final.view_mut().into_parts(),
        t_final.view_mut(),
        error.view_mut(),
        event.view_mut(),
    ];
    let history = (times > 0).then(|| (y.view_mut().into_parts(), [n, times, parts]));
    let (statuses, evaluations) =
        Run { call, batch: &batch, precision, split: None }.solve(&solver, outputs, history)?;
    Ok(Trajectories { y_final, t_final, y, error, event, statuses, evaluations })
}

impl IvpOptions<'_> {
    /// The rising times between two infinite ones, and then each one's place in `t_eval` or −1.
    fn stops(&self) -> Result<(Option<Table>, usize)> {
        let recorded = self
            .t_eval
            .unwrap_or_default()
            .iter()
            .enumerate()
            .map(|(slot, &time)| (time, slot as f64));
        let mut stops: Vec<_> = recorded
            .chain(self.t_stops.unwrap_or_default().iter().map(|&time| (time, -1.0)))
            .collect();
        if stops.iter().any(|stop| !stop.0.is_finite()) {
            return Err(Error::invalid(format!("{KERNEL}: t_eval and t_stops must be finite.")));
        }
        if stops.is_empty() {
            return Ok((None, 0));
        }
        stops.extend([(f64::NEG_INFINITY, -1.0), (f64::INFINITY, -1.0)]);
        stops.sort_by(|a, b| a.0.total_cmp(&b.0));
        let entries = stops.iter().map(|stop| stop.0).chain(stops.iter().map(|stop| stop.1));
        Ok((Some(Table::list(KERNEL, entries.collect())?), stops.len()))
    }

    /// As `control::Given` reads them.
    fn settings(
        &self,
        n: usize,
        parts: usize,
        stops: usize,
        precision: tercet_program::Precision,
    ) -> Result<Vec<f64>> {
        let is_fixed = self.method == Some(OdeMethod::Rk4);

        if let Some(step) = self
            .first_step
            .into_iter()
            .chain(self.max_step)
            .find(|step| step.is_nan() || *step <= 0.0)
        {
            return Err(Error::invalid(format!(
                "{KERNEL}: the length of a step must be positive, but is {step}."
            )));
        }
        let rtol = tolerance(KERNEL, "rtol", self.rtol, precision.either(1e-4, 1e-6))?
            .max(10.0 * precision.epsilon());
        let steps = cap(
            KERNEL,
            self.max_steps,
            if is_fixed { usize::MAX } else { MAX_STEPS + stops },
            precision,
        )?;
        let mut settings = vec![
            rtol,
            self.first_step.unwrap_or(0.0),
            self.max_step.unwrap_or(f64::INFINITY),
            steps,
            stops as f64,
        ];
        match self.atol[..] {
            [] => settings.push(0.0),
            [atol] => settings.push(tolerance(KERNEL, "atol", Some(atol), 0.0)?),
            _ if self.atol.len() != n => {
                return Err(Error::invalid(format!(
                    "{KERNEL}: atol must hold 1 or {n} numbers, not {}.",
                    self.atol.len()
                )));
            }
            _ => {
                for &atol in &self.atol {
                    settings.extend(std::iter::repeat_n(
                        tolerance(KERNEL, "atol", Some(atol), 0.0)?,
                        parts,
                    ));
                }
            }
        }
        Ok(settings)
    }
}
