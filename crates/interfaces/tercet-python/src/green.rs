//! `tercet.green`. Dense operands are complex, and of one precision.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tercet::green::{self, Lead, ResolventOptions, SurfaceOptions, TransmissionOptions};
use tercet::{Real, Scalar, Statuses, View};
use tercet_dynamic::kernels::vector_type;

use crate::array::export;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, with_real, with_scalar};
use crate::operator::Operator;
use crate::solved::{Solved, solved};

/// The energies, and how closely each is solved.
#[derive(FromPyObject)]
pub struct Line<'py> {
    energies: PyReadonlyArray1<'py, f64>,
    eta: f64,
    rtol: Option<f64>,
}

/// The arrays, with one number for each member after them.
fn ended(
    py: Python<'_>,
    mut arrays: Vec<Py<PyAny>>,
    each: Vec<f64>,
    statuses: &Statuses,
    steps: usize,
) -> Solved {
    let steps = vec![steps as u64; each.len()];
    arrays.push(PyArray1::from_vec(py, each).into_any().unbind());
    solved(py, arrays, statuses, steps)
}

#[pyfunction]
pub fn surface(
    py: Python<'_>,
    device: &Device,
    h0: Operand,
    h1: Operand,
    line: Line<'_>,
    mut surface: Operand,
    mut bulk: Operand,
) -> PyResult<Solved> {
    let energies = line.energies.as_slice()?;
    let eta = line.eta;
    let options = line.rtol.into_iter().fold(SurfaceOptions::default(), SurfaceOptions::rtol);
    let found = with_real!(h0.dtype, R => {
        let h0 = h0.view::<<R as Real>::Complex>()?;
        let h1 = h1.view()?;
        let outputs = [surface.view_mut()?, bulk.view_mut()?];
        device.run(py, |device| green::surface_into(device, h0, h1, energies, eta, outputs, &options))
    })?;
    Ok(ended(py, Vec::new(), found.residuals, &found.statuses, 0))
}

fn views<'a, T: Scalar>(operands: &'a [Operand]) -> PyResult<Vec<View<'a, T>>> {
    operands.iter().map(Operand::view).collect()
}

/// Each lead is its `h0`, its `h1` and its coupling.
#[pyfunction]
pub fn transmission(
    py: Python<'_>,
    device: &Device,
    onsite: Vec<Operand>,
    hoppings: Vec<Operand>,
    leads: [[Operand; 3]; 2],
    line: Line<'_>,
    ldos: bool,
) -> PyResult<Solved> {
    let energies = line.energies.as_slice()?;
    let eta = line.eta;
    let options = line
        .rtol
        .into_iter()
        .fold(TransmissionOptions::default().ldos(ldos), TransmissionOptions::rtol);
    with_real!(leads[0][0].dtype, R => {
        let onsite = views::<<R as Real>::Complex>(&onsite)?;
        let hoppings = views(&hoppings)?;
        let [left, right] = leads.each_ref().map(|[h0, h1, coupling]| -> PyResult<_> {
            Ok(Lead::new(h0.view()?, h1.view()?).coupling(coupling.view()?))
        });
        let leads = [&left?, &right?];
        let found = device.run(py, |device| green::transmission(device, &onsite, &hoppings, leads, energies, eta, &options))?;
        let values = tercet::Array::from_vec(found.transmission, [energies.len()]).or_raise()?;
        let arrays = [values].into_iter().chain(found.ldos).map(|array| export(py, &device.context, array));
        Ok(ended(py, arrays.collect::<PyResult<_>>()?, found.residuals, &found.statuses, 0))
    })
}

/// `elements` is each row followed by its column.
#[pyfunction]
pub fn resolvent(
    py: Python<'_>,
    device: &Device,
    h: &Operator,
    line: Line<'_>,
    elements: PyReadonlyArray1<'_, usize>,
    maxiter: Option<usize>,
) -> PyResult<Solved> {
    let energies = line.energies.as_slice()?;
    let eta = line.eta;
    let elements = elements.as_slice()?.as_chunks().0;
    let options = line.rtol.into_iter().fold(ResolventOptions::default(), ResolventOptions::rtol);
    let options = maxiter.into_iter().fold(options, ResolventOptions::maxiter);
    with_scalar!(vector_type(&h.0, &[], &[]).or_raise()?, T => {
        let h = h.typed::<<T as Scalar>::Real>()?;
        let found = device.run(py, |device| green::resolvent::<T>(device, h, energies, eta, elements, &options))?;
        Ok(ended(py, vec![export(py, &device.context, found.value)?], found.error, &found.statuses, found.iterations))
    })
}
