//! Element-wise functions, stencils, and the operations of `tercet.Array`.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet::elementwise::{ApplyOptions, Boundary, Stencil, apply_into};
use tercet::random::Stream;
use tercet::{Complex64, Output, Real, arrays, random};

use crate::argument::{Argument, Helper, args, export, split};
use crate::device::{Device, Workload};
use crate::operand::{Operand, parse_dtype, with_real, with_scalar};
use crate::trace::Function;

fn outputs<'a, R: Real>(targets: &'a mut [Operand<'_>]) -> PyResult<Vec<Output<'a, R>>> {
    let output = |target: &'a mut Operand<'_>| match target.dtype.is_complex() {
        true => target.view_mut::<R::Complex>().map(Output::from),
        false => target.view_mut::<R>().map(Output::from),
    };
    targets.iter_mut().map(output).collect()
}

#[pyfunction]
pub fn apply(
    py: Python<'_>,
    device: &Device,
    function: &Function,
    arguments: Vec<Argument<'_>>,
    mut targets: Vec<Operand<'_>>,
    helper: Helper<'_>,
) -> PyResult<()> {
    let options = split(helper).into_iter().fold(ApplyOptions::default(), ApplyOptions::split);
    with_real!(targets[0].dtype, R => {
        let (args, outputs) = (args::<R>(&arguments)?, outputs::<R>(&mut targets)?);
        device.run(py, |device| apply_into(device, &function.0, &args, outputs, &options))
    })
}

#[pyfunction]
pub fn update(
    py: Python<'_>,
    device: &Device,
    function: &Function,
    mut target: Operand<'_>,
    arguments: Vec<Argument<'_>>,
) -> PyResult<()> {
    with_scalar!(target.dtype, T => {
        let (args, target) = (args(&arguments)?, target.view_mut::<T>()?);
        device.run(py, |device| tercet::elementwise::update(device, &function.0, target, &args))
    })
}

/// The number of real fields, each input's field and offset, and the boundary's rule and value.
type Neighbourhood = (usize, Vec<(usize, Vec<isize>)>, String, [f64; 2]);

#[pyfunction]
pub fn apply_stencil(
    py: Python<'_>,
    device: &Device,
    function: &Function,
    arguments: Vec<Argument<'_>>,
    mut targets: Vec<Operand<'_>>,
    neighbourhood: Neighbourhood,
) -> PyResult<()> {
    let (fields, taps, rule, [re, im]) = neighbourhood;
    let boundary = match rule.as_str() {
        "periodic" => Boundary::Periodic,
        "nearest" => Boundary::Nearest,
        "reflect" => Boundary::Reflect,
        "mirror" => Boundary::Mirror,
        _ => Boundary::Constant(Complex64::new(re, im)),
    };
    let stencil = Stencil::from_taps(function.0.clone(), fields, taps, boundary);
    with_real!(targets[0].dtype, R => {
        let (args, outputs) = (args::<R>(&arguments)?, outputs::<R>(&mut targets)?);
        device.run(py, |device| stencil.apply_into(device, &args, outputs))
    })
}

#[pyfunction]
pub fn function_workload(
    function: &Function,
    dtype: &str,
    members: usize,
    evaluations: usize,
) -> PyResult<Workload> {
    Ok(Workload(
        with_real!(parse_dtype(dtype)?, R => tercet::Workload::function::<R>(&function.0, members, evaluations)),
    ))
}

/// `"sum"`, `"min"`, `"max"` or `"cumulative_sum"`, over the axes from `start` to `end`.
#[pyfunction]
pub fn along(
    py: Python<'_>,
    device: &Device,
    name: &str,
    source: Operand<'_>,
    start: usize,
    end: usize,
) -> PyResult<Py<PyAny>> {
    match name {
        "sum" | "cumulative_sum" => with_scalar!(source.dtype, T => {
            let source = source.view::<T>()?;
            export(py, device.run(py, |device| if name == "sum" { arrays::sum(device, source, start..end) } else { arrays::cumulative_sum(device, source, start) })?)
        }),
        _ => with_real!(source.dtype, R => {
            let (source, extreme) = (source.view::<R>()?, if name == "min" { arrays::min::<R> } else { arrays::max::<R> });
            export(py, device.run(py, |device| extreme(device, source, start..end))?)
        }),
    }
}

#[pyfunction]
pub fn take(
    py: Python<'_>,
    device: &Device,
    source: Operand<'_>,
    indices: PyReadonlyArray1<'_, usize>,
    axis: usize,
) -> PyResult<Py<PyAny>> {
    let indices = indices.as_slice()?;
    with_scalar!(source.dtype, T => {
        let source = source.view::<T>()?;
        export(py, device.run(py, |device| arrays::take(device, source, indices, axis))?)
    })
}

#[pyfunction]
pub fn draw(
    py: Python<'_>,
    device: &Device,
    is_normal: bool,
    shape: Vec<usize>,
    dtype: &str,
    stream: (u64, usize),
) -> PyResult<Py<PyAny>> {
    let (dtype, stream) = (parse_dtype(dtype)?, Stream::new(stream.0).first_member(stream.1));
    match (is_normal, dtype.is_complex()) {
        (true, _) => {
            with_scalar!(dtype, T => export(py, device.run(py, |device| random::normal::<T>(device, shape, stream))?))
        }
        (false, false) => {
            with_real!(dtype, R => export(py, device.run(py, |device| random::uniform::<R>(device, shape, stream))?))
        }
        (false, true) => Err(PyValueError::new_err("uniform: dtype must be float32 or float64.")),
    }
}
