//! `tercet.optimize`, `tercet.integrate` and `tercet.differentiate`.
//!
//! Each takes a [`Problem`], whose arguments start with the solver's own.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet::differentiate::{self, DerivativeOptions};
use tercet::integrate::{self, Direction, FixedQuadOptions, IvpOptions, OdeMethod, QuadOptions};
use tercet::optimize::{self, SearchOptions};
use tercet::{Real, Scalar};

use crate::argument::{Argument, Helper, Solved, args, export, solved, split};
use crate::device::Device;
use crate::operand::{Operand, parse_dtype, with_real, with_scalar};
use crate::trace::Function;

/// The device, the function, the type of the result, and the arguments.
type Problem<'py> = (PyRef<'py, Device>, PyRef<'py, Function>, String, Vec<Argument<'py>>);

/// Calls each setter whose value is given.
macro_rules! given {
    ($options:expr, $($setter:ident = $value:expr),*) => {{
        let mut options = $options;
        $(if let Some(value) = $value { options = options.$setter(value); })*
        options
    }};
}

/// Hands the named arrays of a result to Python, with its statuses and counts.
macro_rules! hand_over {
    ($py:ident, $functions:expr, $result:expr, $($field:ident),*) => {{
        let result = $result;
        Ok(explained($functions, solved($py, vec![$(export($py, result.$field)?),*], &result.statuses, result.evaluations)))
    }};
}

/// Adds to a complaint where the functions have no value, such as the range of a table.
fn explained<'f>(
    functions: impl IntoIterator<Item = &'f tercet::trace::Function<'static>>,
    mut solved: Solved,
) -> Solved {
    if let Some(complaint) = &mut solved.3 {
        let faults = functions.into_iter().filter_map(|function| function.faults());
        for reason in faults.flat_map(|faults| &faults.reasons) {
            *complaint += ". Perhaps the function ";
            *complaint += reason.trim_end_matches('.');
        }
    }
    solved
}

/// `xtol`, `rtol` and the cap.
type Tolerances = (Option<f64>, Option<f64>, Option<usize>);

#[pyfunction]
pub fn search(
    py: Python<'_>,
    problem: Problem<'_>,
    kernel: &str,
    has_guess: bool,
    tolerances: Tolerances,
    coarse: Option<PyRef<'_, Device>>,
) -> PyResult<Solved> {
    let (device, function, dtype, arguments) = &problem;
    let (function, dtype, coarse) =
        (&function.0, parse_dtype(dtype)?, coarse.as_ref().map(|coarse| &coarse.context));
    fn options<'a, R: Real>(
        guess: Option<tercet::Arg<'a, R>>,
        (xtol, rtol, cap): Tolerances,
        coarse: Option<&tercet::Context>,
    ) -> SearchOptions<'a, R> {
        given!(
            SearchOptions::default(),
            xtol = xtol,
            rtol = rtol,
            maxiter = cap,
            guess = guess,
            coarse = coarse
        )
    }
    if kernel == "newton" {
        return with_scalar!(dtype, T => {
            let (args, options) = (args::<<T as Scalar>::Real>(arguments)?, options(None, tolerances, coarse));
            hand_over!(py, [function], device.run(py, |device| optimize::newton::<T>(device, function, args[0].clone(), &args[1..], &options))?, x, f_x, error)
        });
    }
    with_real!(dtype, R => {
        let args = args::<R>(arguments)?;
        let (bracket, options) = ((args[0].clone(), args[1].clone()), options(has_guess.then(|| args[2].clone()), tolerances, coarse));
        let (args, solve) = (&args[2 + usize::from(has_guess)..], if kernel == "find_root" { optimize::find_root } else { optimize::find_minimum });
        hand_over!(py, [function], device.run(py, |device| solve(device, function, bracket, args, &options))?, x, f_x, error)
    })
}

#[pyfunction]
pub fn polyroots(py: Python<'_>, device: &Device, coefficients: Operand<'_>) -> PyResult<Solved> {
    with_scalar!(coefficients.dtype, T => {
        let coefficients = coefficients.view::<T>()?;
        hand_over!(py, [], device.run(py, |device| optimize::polyroots(device, coefficients))?, x, error)
    })
}

/// `tolerances` starts with `atol`.
#[pyfunction]
pub fn quad(
    py: Python<'_>,
    problem: Problem<'_>,
    points: usize,
    tolerances: Tolerances,
) -> PyResult<Solved> {
    let ((device, function, dtype, arguments), (atol, rtol, cap)) = (&problem, tolerances);
    with_scalar!(parse_dtype(dtype)?, T => {
        let (function, args) = (&function.0, args(arguments)?);
        let options = given!(QuadOptions::default(), atol = atol, rtol = rtol, max_intervals = cap).points(args[2..][..points].to_vec());
        let limits = (args[0].clone(), args[1].clone());
        hand_over!(py, [function], device.run(py, |device| integrate::quad::<T>(device, function, limits, &args[2 + points..], &options))?, integral, error)
    })
}

#[pyfunction]
pub fn fixed_quad(
    py: Python<'_>,
    problem: Problem<'_>,
    nodes: usize,
    helper: Helper<'_>,
) -> PyResult<Solved> {
    let ((device, function, dtype, arguments), options) =
        (&problem, given!(FixedQuadOptions::default(), split = split(helper)));
    with_scalar!(parse_dtype(dtype)?, T => {
        let (function, args) = (&function.0, args(arguments)?);
        let limits = (args[0].clone(), args[1].clone());
        hand_over!(py, [function], device.run(py, |device| integrate::fixed_quad::<T>(device, function, limits, nodes, &args[2..], &options))?, integral, error)
    })
}

/// A Jacobian if the first argument is a vector.
#[pyfunction]
pub fn derivative(
    py: Python<'_>,
    problem: Problem<'_>,
    step: Option<f64>,
    helper: Helper<'_>,
) -> PyResult<Solved> {
    let ((device, function, dtype, arguments), options) = (
        &problem,
        &given!(DerivativeOptions::default(), initial_step = step, split = split(helper)),
    );
    with_scalar!(parse_dtype(dtype)?, T => {
        type R = <T as Scalar>::Real;
        let (function, args) = (&function.0, args::<R>(arguments)?);
        let found = match &arguments[0] {
            Argument::Vector(x) if x.dtype.is_complex() => {
                let x = x.view::<<R as Real>::Complex>()?;
                device.run(py, |device| differentiate::jacobian::<T>(device, function, x, &args[1..], options))
            }
            Argument::Vector(x) => {
                let x = x.view::<R>()?;
                device.run(py, |device| differentiate::jacobian::<T>(device, function, x, &args[1..], options))
            }
            _ => device.run(py, |device| differentiate::derivative::<T>(device, function, args[0].clone(), &args[1..], options)),
        };
        hand_over!(py, [function], found?, df, error)
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct IvpSettings<'py> {
    method: String,
    rtol: Option<f64>,
    atol: Vec<f64>,
    step: Option<f64>,
    max_step: Option<f64>,
    max_steps: Option<usize>,
    t_eval: PyReadonlyArray1<'py, f64>,
    t_stops: PyReadonlyArray1<'py, f64>,
    events: Vec<(PyRef<'py, Function>, f64)>,
}

#[pyfunction]
pub fn solve_ivp(
    py: Python<'_>,
    problem: Problem<'_>,
    settings: IvpSettings<'_>,
) -> PyResult<Solved> {
    let (device, function, dtype, arguments) = &problem;
    let method = match settings.method.to_lowercase().as_str() {
        "tsit5" => OdeMethod::Tsit5,
        "dop853" => OdeMethod::Dop853,
        "rk4" => OdeMethod::Rk4,
        "rodas" => OdeMethod::Rodas,
        other => {
            let message = format!(
                "solve_ivp: method must be \"tsit5\", \"dop853\", \"rk4\" or, for stiff systems, \"rodas\", not {other:?}."
            );
            return Err(PyValueError::new_err(message));
        }
    };
    let options = IvpOptions::default()
        .method(method)
        .atol(&settings.atol)
        .t_eval(settings.t_eval.as_slice()?)
        .t_stops(settings.t_stops.as_slice()?);
    let options = given!(
        options,
        rtol = settings.rtol,
        first_step = settings.step,
        max_step = settings.max_step,
        max_steps = settings.max_steps
    );
    let options = settings.events.iter().fold(options, |options, (event, direction)| {
        let one_way = if *direction > 0.0 { Direction::Rising } else { Direction::Falling };
        options.event(&event.0, if *direction == 0.0 { Direction::Either } else { one_way })
    });
    let Argument::Vector(y0) = &arguments[2] else {
        return Err(PyValueError::new_err("y0 must be a vector"));
    };
    with_scalar!(parse_dtype(dtype)?, T => {
        let (function, args, y0) = (&function.0, args(arguments)?, y0.view::<T>()?);
        let span = (args[0].clone(), args[1].clone());
        hand_over!(py, settings.events.iter().map(|event| &event.0.0).chain([function]), device.run(py, |device| integrate::solve_ivp(device, function, span, y0, &args[3..], &options))?, y_final, t_final, y, error, event)
    })
}
