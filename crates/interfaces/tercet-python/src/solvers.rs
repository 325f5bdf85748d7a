//! Searches in one variable, integrals and derivatives.
//!
//! The arguments of each start with the solver's own. `is_complex` is the kind of its result.

#![expect(clippy::too_many_arguments, reason = "each argument crosses by name")]

use pyo3::prelude::*;
use tercet::differentiate::{self, DerivativeOptions};
use tercet::integrate::{self, FixedQuadOptions, QuadOptions};
use tercet::optimize::{self, SearchOptions};
use tercet::{Real, Scalar};

use crate::arguments::{Arguments, Helper};
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{with_real, with_scalar};
use crate::solved::{Solved, given, hand_over};
use crate::trace::Function;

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
            hand_over!(py, arguments, [function], found, x, f_x, error; only_sampled)
        });
    }
    with_real!(arguments.own.dtype(false), R => {
        let args = arguments.own.typed::<R>().or_raise()?;
        let bracket = (args[0].clone(), args[1].clone());
        let options = given!(options!(), guess = has_guess.then(|| args[2].clone()));
        let solve = if kernel == "find_root" { optimize::find_root } else { optimize::find_minimum };
        let found = device.run(py, |device| solve(device, function, bracket, &args[2 + usize::from(has_guess)..], &options))?;
        hand_over!(py, arguments, [function], found, x, f_x, error; only_sampled)
    })
}

#[pyfunction]
pub fn polyroots(py: Python<'_>, device: &Device, arguments: &Arguments) -> PyResult<Solved> {
    let coefficients = arguments.array(0)?;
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
        hand_over!(py, arguments, [function], found, integral, error; only_sampled)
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
        hand_over!(py, arguments, [function], found, integral, error; only_sampled)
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
