//! Initial value problems. The arguments start with the span and `y0`.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet::integrate::{self, DenseOutput, Direction, Event, IvpOptions, OdeMethod};

use crate::arguments::Arguments;
use crate::array::export_host;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{array_of, with_scalar};
use crate::solved::{Solved, given, hand_over};
use crate::trace::Function;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct EventSettings<'py> {
    function: PyRef<'py, Function>,
    direction: f64,
    action: Option<PyRef<'py, Function>>,
    /// The occurrence that ends the member, or 0.
    terminal: u32,
}

impl EventSettings<'_> {
    fn event<'a>(&self) -> Event<'a> {
        let one_way = if self.direction > 0.0 { Direction::Rising } else { Direction::Falling };
        let event = Event::new(
            &self.function.0,
            if self.direction == 0.0 { Direction::Either } else { one_way },
        );
        given!(event, action = self.action.as_ref().map(|action| &action.0))
            .ending_at(self.terminal)
    }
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
    events: Vec<EventSettings<'py>>,
    dense_output: bool,
    mass: Option<Vec<f64>>,
    sensitivities: bool,
}

/// Its arrays are the five of every solution, the flags, the two sensitivities and the dense output or `None` for each,
/// and then the times and the states of each event.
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
        .t_stops(settings.t_stops.as_slice()?)
        .dense_output(settings.dense_output)
        .sensitivities(settings.sensitivities);
    let options = given!(
        options,
        rtol = settings.rtol,
        first_step = settings.step,
        max_step = settings.max_step,
        max_steps = settings.max_steps,
        mass = settings.mass.as_deref()
    );
    let options =
        settings.events.iter().map(EventSettings::event).fold(options, IvpOptions::with_event);
    let y0 = arguments.array(2)?;
    let functions = settings.events.iter().flat_map(|own| own.action.iter().chain([&own.function]));
    let functions = functions.map(|own| &own.0).chain([&function.0]);
    with_scalar!(y0.dtype().or_raise()?, T => {
        let args = arguments.own.typed().or_raise()?;
        let y0 = y0.view::<T>().or_raise()?;
        let span = (args[0].clone(), args[1].clone());
        let mut found = device.run(py, |device| integrate::solve_ivp(device, &function.0, span, y0, &args[3..], &options))?;
        let mut optional = Vec::new();
        for derivatives in [found.dy_dargs.take(), found.dy_dy0.take()] {
            optional.push(derivatives.map_or(Ok(py.None()), |own| arguments.export(py, own))?);
        }
        optional.push(found.dense.take().map_or(Ok(py.None()), |own| export_host(py, own.coefficients))?);
        for own in found.occurrences.drain(..) {
            optional.extend([arguments.export(py, own.t)?, arguments.export(py, own.y)?]);
        }
        let solved: PyResult<Solved> = hand_over!(py, arguments, functions, found, y_final, t_final, y, error, event; only_sampled);
        solved.map(|mut solved| {
            solved.0.extend(optional);
            solved
        })
    })
}

/// The states of a dense output at some times.
#[pyfunction]
pub fn dense_output(
    py: Python<'_>,
    coefficients: &Bound<'_, PyAny>,
    times: PyReadonlyArray1<'_, f64>,
) -> PyResult<Py<PyAny>> {
    let (coefficients, times) = (array_of(coefficients, "the coefficients")?, times.as_slice()?);
    with_scalar!(coefficients.dtype().or_raise()?, T => {
        let view = coefficients.view::<T>().or_raise()?;
        export_host(py, py.detach(|| DenseOutput::evaluate(view, times)).or_raise()?)
    })
}
