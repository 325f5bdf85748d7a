//! Systems of equations, sums of squares and fits. The arguments start with the unknowns, any two bounds, and any data.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tercet::optimize::{self, Data, SystemOptions};
use tercet::{Real, View};
use tercet_dynamic::{Number, Operand};

use crate::arguments::Arguments;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::with_real;
use crate::solved::{Solved, given, hand_over};
use crate::trace::Function;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SystemSettings {
    /// How many of the arguments are the solver's own.
    own: usize,
    has_bounds: bool,
    /// Those of a fit.
    variables: usize,
    absolute_sigma: bool,
    rtol: Option<f64>,
    maxiter: Option<usize>,
}

/// The solver's own arguments. A number stands for a vector of one, which is kept in `numbers`.
fn vectors<'a, R: Real>(
    arguments: &'a Arguments,
    numbers: &'a mut [R],
) -> PyResult<Vec<View<'a, R>>> {
    let vector = |(argument, number): (&'a tercet_dynamic::Argument, &'a mut R)| match &argument
        .value
    {
        Operand::Number(Number::Real(value)) => {
            *number = R::of(*value);
            View::from_slice(std::slice::from_ref(number), [1]).or_raise()
        }
        Operand::Array(array) if !array.element().is_complex() => array.view().or_raise(),
        _ => Err(PyTypeError::new_err(format!(
            "{}: the unknowns, the bounds and the data must be real. Take their real and imaginary parts apart.",
            arguments.own.kernel
        ))),
    };
    arguments.own.values.iter().zip(numbers).map(vector).collect()
}

#[pyfunction]
pub fn solve_system(
    py: Python<'_>,
    device: &Device,
    function: &Function,
    arguments: &Arguments,
    settings: SystemSettings,
) -> PyResult<Solved> {
    let function = &function.0;
    with_real!(arguments.own.dtype(false), R => {
        let mut numbers: Vec<R> = vec![0.0; settings.own];
        let vectors = vectors(arguments, &mut numbers)?;
        let args = &arguments.own.typed::<R>().or_raise()?[settings.own..];
        let mut options = given!(SystemOptions::default(), rtol = settings.rtol, maxiter = settings.maxiter);
        if settings.has_bounds {
            options = options.bounds(vectors[1].clone(), vectors[2].clone());
        }
        let start = vectors[0].clone();
        match &*arguments.own.kernel {
            "root" => {
                let found = device.run(py, |device| optimize::root(device, function, start, args, &options))?;
                hand_over!(py, arguments, [function], found, x, f_x)
            }
            "least_squares" => {
                let found = device.run(py, |device| optimize::least_squares(device, function, start, args, &options))?;
                hand_over!(py, arguments, [function], found, x, cost)
            }
            _ => {
                let (x, rest) = vectors[if settings.has_bounds { 3 } else { 1 }..].split_at(settings.variables);
                let data = Data::new(x.to_vec(), rest[0].clone());
                let data = match rest.get(1).cloned() {
                    Some(sigma) if settings.absolute_sigma => data.absolute_sigma(sigma),
                    Some(sigma) => data.relative_sigma(sigma),
                    None => data,
                };
                let found = device.run(py, |device| optimize::curve_fit(device, function, &data, start, args, &options))?;
                hand_over!(py, arguments, [function], found, x, covariance, cost)
            }
        }
    })
}
