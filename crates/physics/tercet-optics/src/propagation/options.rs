//! How to step.

use std::fmt;
use std::str::FromStr;

use tercet_core::{Call, Error, Real, Result, setters};
use tercet_linalg::stack::epsilon;

use super::invalid;

/// The default tolerance, in single and double precision.
const RTOL: [f64; 2] = [1e-5, 1e-7];

/// A tolerance below this many roundings would buy steps and no digits.
const LEAST_RTOL: f64 = 4.0;

const MAX_STEPS: usize = 10_000_000;

/// An adaptive method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Exponential Adams, of order 2 to 7, with one evaluation a step.
    #[default]
    Adams,
    /// Dormand–Prince 5(4) in the interaction picture, with six evaluations a step and half the memory.
    /// Coupled modes that vary along z go from stage to stage by a commutator-free method of order 4.
    RungeKutta,
    /// The same stages for coupled modes, under a generator that is frozen for a section. The source carries the rest.
    Frozen,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Adams => "adams",
            Self::RungeKutta => "rk",
            Self::Frozen => "frozen",
        })
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "adams" => Ok(Self::Adams),
            "rk" | "rk45" | "cf4" => Ok(Self::RungeKutta),
            "frozen" => Ok(Self::Frozen),
            _ => Err(invalid(format!(
                "the method must be \"adams\", \"rk\" or \"frozen\", not {name:?}"
            ))),
        }
    }
}

/// Options of a propagation.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct StepOptions {
    method: Option<Method>,
    rtol: Option<f64>,
    atol: Option<f64>,
    max_step: Option<f64>,
    max_steps: Option<usize>,
    steps: Option<usize>,
    schedule: Option<Vec<f64>>,
    watch: Option<bool>,
}

/// The options, checked and complete.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are the options")]
pub struct Settings {
    pub method: Method,
    pub rtol: f64,
    pub atol: f64,
    pub max_step: f64,
    pub max_steps: usize,
    /// Above 0 for a fixed schedule.
    pub steps: usize,
    pub schedule: Vec<f64>,
    /// The ε of the device's arithmetic.
    pub epsilon: f64,
    pub watch: bool,
}

impl StepOptions {
    setters! {
        /// By default Adams. A fixed schedule and coupled modes take Runge–Kutta steps.
        method: Method,
        /// A step's error, in the 2-norm of a whole member, stays below `atol + rtol·‖u‖`. By default
        /// 10⁻⁷, or 10⁻⁵ in single precision.
        rtol: f64,
        /// By default 0.
        atol: f64,
        /// The longest step, for a source with narrow features.
        max_step: f64,
        /// A member fails once it has tried this many steps in one call: by default 10⁷.
        max_steps: usize,
        /// A fixed schedule of this many equal steps, or more where planes and kinks fall between them.
        /// All members go in lockstep. An error estimate above the tolerance then only gives a warning.
        steps: usize,
        /// Whether a pulse stops once it has outgrown its grid, which is the default. Otherwise it goes on with a warning.
        watch: bool,
    }

    /// A fixed schedule, whose steps end at these ascending positions, and at the planes and kinks.
    #[must_use]
    pub fn schedule(self, positions: &[f64]) -> Self {
        Self { schedule: Some(positions.to_vec()), ..self }
    }

    /// The method that they name or imply.
    #[doc(hidden)]
    pub fn chosen(&self) -> Method {
        let is_fixed = self.steps.is_some() || self.schedule.is_some();
        self.method.unwrap_or(if is_fixed { Method::RungeKutta } else { Method::Adams })
    }

    /// For coupled modes. Adams is refused for those, unless the coupling was not the caller's choice.
    #[doc(hidden)]
    pub fn coupled(&self, is_chosen: bool) -> Self {
        let method = self.method.filter(|&method| is_chosen || method != Method::Adams);
        self.clone().method(method.unwrap_or(Method::RungeKutta))
    }

    /// With those of an earlier run for what is not given.
    #[doc(hidden)]
    pub fn or(&self, earlier: &Settings) -> Self {
        let mut own = self.clone();
        let keeps_fixed = earlier.steps > 0 && self.method != Some(Method::Adams);
        if self.steps.is_none() && self.schedule.is_none() {
            own.method = self.method.or(Some(earlier.method));
            own.steps = keeps_fixed.then_some(earlier.steps);
            own.schedule = keeps_fixed.then(|| earlier.schedule.clone());
        } else {
            let stages = Some(earlier.method).filter(|&method| method != Method::Adams);
            own.method = self.method.or(stages).or(Some(Method::RungeKutta));
            own.steps =
                self.steps.or(self.schedule.as_ref().filter(|own| !own.is_empty()).map(|_| 1));
            own.schedule.get_or_insert_default();
        }
        own.rtol(self.rtol.unwrap_or(earlier.rtol))
            .atol(self.atol.unwrap_or(earlier.atol))
            .max_step(self.max_step.unwrap_or(earlier.max_step))
            .watch(self.watch.unwrap_or(earlier.watch))
    }

    /// Whether they ask for other steps than an earlier run took.
    #[doc(hidden)]
    pub fn differ_from(&self, earlier: &Settings) -> bool {
        Self { max_steps: None, ..self.or(earlier).watch(earlier.watch) }
            != Self::default().or(earlier)
    }

    #[doc(hidden)]
    pub fn settings<R: Real>(&self, call: &Call<'_>) -> Result<Settings> {
        let (epsilon, is_fixed) =
            (epsilon::<R>(call)?, self.steps.is_some() || self.schedule.is_some());
        let mut settings = Settings {
            method: self.chosen(),
            rtol: self.rtol.unwrap_or(RTOL[usize::from(epsilon == f64::EPSILON)]),
            atol: self.atol.unwrap_or(0.0),
            max_step: self.max_step.unwrap_or(f64::INFINITY),
            max_steps: self.max_steps.unwrap_or(MAX_STEPS),
            steps: self.steps.unwrap_or(is_fixed.into()),
            schedule: self.schedule.clone().unwrap_or_default(),
            epsilon,
            watch: self.watch.unwrap_or(true),
        };
        let Settings { rtol, atol, max_step, ref schedule, .. } = settings;
        let problem = if !(rtol > 0.0 && rtol < 1.0) {
            format!("rtol must lie between 0 and 1, not {rtol}")
        } else if !(atol >= 0.0 && atol.is_finite()) {
            format!("atol must be finite and not negative, not {atol}")
        } else if max_step.is_nan() || max_step <= 0.0 {
            format!("max_step must be positive, not {max_step}")
        } else if is_fixed && self.method == Some(Method::Adams) {
            "a fixed schedule takes Runge–Kutta steps, so it cannot go with the Adams method".into()
        } else if self.steps == Some(0) || (is_fixed && self.steps.is_none() && schedule.is_empty())
        {
            "a schedule needs at least one step".into()
        } else if !schedule.is_sorted() || !schedule.iter().all(|z| z.is_finite()) {
            "the positions of a schedule must be finite and ascend".into()
        } else {
            if rtol < LEAST_RTOL * epsilon {
                settings.rtol = LEAST_RTOL * epsilon;
                tracing::warn!(
                    "propagate: rtol = {rtol:e} is lost in rounding, so it is raised to {:.1e}.",
                    settings.rtol
                );
            }
            return Ok(settings);
        };
        Err(invalid(problem))
    }
}
