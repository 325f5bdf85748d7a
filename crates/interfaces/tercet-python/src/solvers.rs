//! `tercet.optimize`, `tercet.integrate` and `tercet.differentiate`.
//!
//! The arguments of each start with the solver's own. `is_complex` is the kind of its result.

#![expect(clippy::too_many_arguments, reason = "each argument crosses by name")]

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet::differentiate::{self, DerivativeOptions};
use tercet::integrate::{self, Direction, FixedQuadOptions, IvpOptions, OdeMethod, QuadOptions};
use tercet::optimize::{self, SearchOptions};
use tercet::{Real, Scalar};

use crate::arguments::{Arguments, Helper};
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{with_real, with_scalar};
use crate::solved::{Solved, solved};
use crate::trace::Function;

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
    ($py:ident, $arguments:ident, $functions:expr, $result:expr, $($field:ident),*) => {{
        let result = $result;
        Ok(explained($functions, solved($py, vec![$($arguments.export($py, result.$field)?),*], &result.statuses, result.evaluations)))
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
            *complaint += reason.text.trim_end_matches('.');
        }
    }
    solved
}

/// The array at a place among the arguments.
fn array_at(arguments: &Arguments, place: usize) -> PyResult<&tercet_dynamic::Array> {
    arguments.own.values[place]
        .value
        .array()
        .ok_or_else(|| PyValueError::new_err("a vector must be an array"))
}

#[pyfunction]
#[pyo3(signature = (device, function, arguments, *, is_complex, has_guess, xtol, rtol, maxiter, coarse))]
pub fn search(
    py: Python<'_>,
    device: &Device,
    function: &Function,
    arguments: &Arguments,
    is_complex: bool,
    has_guess: bool,
    xtol: Option<f64>,
    rtol: Option<f64>,
    maxiter: Option<usize>,
    coarse: Option<&Device>,
) -> PyResult<Solved> {
    let function = &function.0;
    let kernel = &*arguments.own.kernel;
    let coarse = coarse.map(|coarse| coarse.context.unwatched());
    macro_rules! options {
        () => {
            given!(
                SearchOptions::default(),
                xtol = xtol,
                rtol = rtol,
                maxiter = maxiter,
                coarse = coarse.as_ref()
            )
        };
    }
    if kernel == "newton" {
        return with_scalar!(arguments.own.dtype(is_complex), T => {
            let args = arguments.own.typed().or_raise()?;
            let options = options!();
            let found = device.run(py, |device| optimize::newton::<T>(device, function, args[0].clone(), &args[1..], &options))?;
            hand_over!(py, arguments, [function], found, x, f_x, error)
        });
    }
    with_real!(arguments.own.dtype(false), R => {
        let args = arguments.own.typed::<R>().or_raise()?;
        let bracket = (args[0].clone(), args[1].clone());
        let options = given!(options!(), guess = has_guess.then(|| args[2].clone()));
        let solve = if kernel == "find_root" { optimize::find_root } else { optimize::find_minimum };
        let found = device.run(py, |device| solve(device, function, bracket, &args[2 + usize::from(has_guess)..], &options))?;
        hand_over!(py, arguments, [function], found, x, f_x, error)
    })
}

#[pyfunction]
pub fn polyroots(py: Python<'_>, device: &Device, arguments: &Arguments) -> PyResult<Solved> {
    let coefficients = array_at(arguments, 0)?;
    with_scalar!(coefficients.dtype().or_raise()?, T => {
        let coefficients = coefficients.view::<T>().or_raise()?;
        hand_over!(py, arguments, [], device.run(py, |device| optimize::polyroots(device, coefficients))?, x, error)
    })
}

#[pyfunction]
#[pyo3(signature = (device, function, arguments, *, is_complex, points, atol, rtol, limit))]
pub fn quad(
    py: Python<'_>,
    device: &Device,
    function: &Function,
    arguments: &Arguments,
    is_complex: bool,
    points: usize,
    atol: Option<f64>,
    rtol: Option<f64>,
    limit: Option<usize>,
) -> PyResult<Solved> {
    with_scalar!(arguments.own.dtype(is_complex), T => {
        let function = &function.0;
        let args = arguments.own.typed().or_raise()?;
        let options = given!(QuadOptions::default(), atol = atol, rtol = rtol, max_intervals = limit).points(args[2..][..points].to_vec());
        let limits = (args[0].clone(), args[1].clone());
        let found = device.run(py, |device| integrate::quad::<T>(device, function, limits, &args[2 + points..], &options))?;
        hand_over!(py, arguments, [function], found, integral, error)
    })
}

#[pyfunction]
#[pyo3(signature = (device, function, arguments, *, is_complex, nodes, helper))]
pub fn fixed_quad(
    py: Python<'_>,
    device: &Device,
    function: &Function,
    arguments: &Arguments,
    is_complex: bool,
    nodes: usize,
    helper: Option<Helper<'_>>,
) -> PyResult<Solved> {
    let options = given!(FixedQuadOptions::default(), split = helper.map(Helper::split));
    with_scalar!(arguments.own.dtype(is_complex), T => {
        let function = &function.0;
        let args = arguments.own.typed().or_raise()?;
        let limits = (args[0].clone(), args[1].clone());
        let found = device.run(py, |device| integrate::fixed_quad::<T>(device, function, limits, nodes, &args[2..], &options))?;
        hand_over!(py, arguments, [function], found, integral, error)
    })
}

/// A Jacobian if the first argument is a vector.
#[pyfunction]
#[pyo3(signature = (device, function, arguments, *, is_complex, initial_step, helper))]
pub fn derivative(
    py: Python<'_>,
    device: &Device,
    function: &Function,
    arguments: &Arguments,
    is_complex: bool,
    initial_step: Option<f64>,
    helper: Option<Helper<'_>>,
) -> PyResult<Solved> {
    let options = &given!(
        DerivativeOptions::default(),
        initial_step = initial_step,
        split = helper.map(Helper::split)
    );
    let first = &arguments.own.values[0];
    with_scalar!(arguments.own.dtype(is_complex), T => {
        type R = <T as Scalar>::Real;
        let function = &function.0;
        let args = arguments.own.typed::<R>().or_raise()?;
        let found = match first.value.array().filter(|_| first.is_vector) {
            Some(x) if x.element().is_complex() => {
                let x = x.view::<<R as Real>::Complex>().or_raise()?;
                device.run(py, |device| differentiate::jacobian::<T>(device, function, x, &args[1..], options))
            }
            Some(x) => {
                let x = x.view::<R>().or_raise()?;
                device.run(py, |device| differentiate::jacobian::<T>(device, function, x, &args[1..], options))
            }
            None => device.run(py, |device| differentiate::derivative::<T>(device, function, args[0].clone(), &args[1..], options)),
        };
        hand_over!(py, arguments, [function], found?, df, error)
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
    device: &Device,
    function: &Function,
    arguments: &Arguments,
    settings: IvpSettings<'_>,
) -> PyResult<Solved> {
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
    let y0 = array_at(arguments, 2)?;
    let functions = settings.events.iter().map(|event| &event.0.0).chain([&function.0]);
    with_scalar!(y0.dtype().or_raise()?, T => {
        let args = arguments.own.typed().or_raise()?;
        let y0 = y0.view::<T>().or_raise()?;
        let span = (args[0].clone(), args[1].clone());
        let found = device.run(py, |device| integrate::solve_ivp(device, &function.0, span, y0, &args[3..], &options))?;
        hand_over!(py, arguments, functions, found, y_final, t_final, y, error, event)
    })
}
