//! The options of an initial value problem.

use tercet_core::{Error, Result, setters};
use tercet_program::{Function, Precision};

use super::KERNEL;
use super::tableau::{DOP853, RK4, TSIT5, Tableau};
use crate::solver::{cap, tolerance};

const MAX_STEPS: usize = 1_000_000;

/// How [`solve_ivp`](super::solve_ivp) steps.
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

impl OdeMethod {
    /// That of an explicit one.
    pub(super) fn tableau(self) -> Option<&'static Tableau> {
        match self {
            Self::Tsit5 => Some(&TSIT5),
            Self::Dop853 => Some(&DOP853),
            Self::Rk4 => Some(&RK4),
            Self::Rodas => None,
        }
    }

    /// The terms of its interpolant.
    pub(super) fn terms(self) -> usize {
        4 + self.tableau().map_or(0, |tableau| tableau.bulges.len())
    }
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

/// A moment at which a function of the time, the state and the arguments crosses zero.
///
/// Each occurrence is recorded. By default the first one ends the member.
#[derive(Clone, Debug)]
pub struct Event<'a> {
    pub(super) function: Function<'a>,
    pub(super) direction: Direction,
    pub(super) action: Option<Function<'a>>,
    pub(super) last: Option<u32>,
}

impl<'a> Event<'a> {
    /// One that ends the member where `function` next crosses zero in this direction.
    pub fn new(function: &Function<'a>, direction: Direction) -> Self {
        Self { function: function.clone(), direction, action: None, last: Some(1) }
    }

    /// The member ends at this occurrence, counted from 1, or goes on after every one if it is 0.
    #[must_use]
    pub fn ending_at(self, occurrence: u32) -> Self {
        Self { last: (occurrence > 0).then_some(occurrence), ..self }
    }

    /// The member goes on from the state that `action` gives, which is a function of the same inputs.
    #[must_use]
    pub fn action(self, action: &Function<'a>) -> Self {
        Self { action: Some(action.clone()), last: None, ..self }
    }
}

/// Options for [`solve_ivp`](super::solve_ivp).
#[derive(Clone, Debug, Default)]
pub struct IvpOptions<'a> {
    pub(super) method: Option<OdeMethod>,
    pub(super) rtol: Option<f64>,
    pub(super) atol: Vec<f64>,
    pub(super) first_step: Option<f64>,
    pub(super) max_step: Option<f64>,
    pub(super) max_steps: Option<usize>,
    pub(super) t_eval: Option<&'a [f64]>,
    pub(super) t_stops: Option<&'a [f64]>,
    pub(super) events: Vec<Event<'a>>,
    pub(super) dense_output: Option<bool>,
    pub(super) mass: Option<&'a [f64]>,
    pub(super) sensitivities: Option<bool>,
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
        /// Times at which to record the state, in any order. They are interpolated within the
        /// steps. A member that does not pass one records NaN.
        t_eval: &'a [f64],
        /// Times at which the function may jump. No step crosses one, and each side sees its own values.
        t_stops: &'a [f64],
        /// Whether to keep the interpolant of every step, as [`Trajectories::dense`](super::Trajectories::dense).
        dense_output: bool,
        /// The `n × n` entries of a constant `M` in `M y′ = f`, by rows. If it is singular, the method must be
        /// [`OdeMethod::Rodas`], the system of index 1, and the start consistent.
        mass: &'a [f64],
        /// Whether to find the derivatives of the last state by the arguments and by the first state.
        sensitivities: bool,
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
    pub fn event(self, function: &Function<'a>, direction: Direction) -> Self {
        self.with_event(Event::new(function, direction))
    }

    /// Adds an event that may also go on, or change the state.
    #[must_use]
    pub fn with_event(mut self, event: Event<'a>) -> Self {
        self.events.push(event);
        self
    }

    /// As `Given` reads them. `room` is that of the history.
    pub(super) fn settings(
        &self,
        n: usize,
        parts: usize,
        room: [usize; 3],
        precision: Precision,
    ) -> Result<Vec<f64>> {
        let is_fixed = self.method == Some(OdeMethod::Rk4);
        let stops = self.t_stops.map_or(0, <[f64]>::len);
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
        ];
        settings.extend([stops].iter().chain(&room).map(|&count| count as f64));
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
