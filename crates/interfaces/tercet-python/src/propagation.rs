//! `tercet.propagation`

use std::ops::Range;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tercet::propagation::{self, FitOptions, Profile, Source, StepOptions, Tally};
use tercet::{Complex64, Context, Real, Result, Statuses, View, ViewMut};

use crate::array::export;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, with_real};
use crate::session::call_back;
use crate::solved::{Solved, solved};

/// The options of a stepper, as the attributes of an object.
#[derive(FromPyObject)]
pub struct Stepping {
    method: Option<String>,
    rtol: Option<f64>,
    atol: Option<f64>,
    max_step: Option<f64>,
    max_steps: Option<usize>,
    steps: Option<usize>,
    schedule: Option<Vec<f64>>,
    watch: Option<bool>,
}

impl Stepping {
    pub fn options(&self) -> PyResult<StepOptions> {
        let method =
            self.method.as_deref().map(str::parse::<propagation::Method>).transpose().or_raise()?;
        let options = method.into_iter().fold(StepOptions::default(), StepOptions::method);
        let options = self.rtol.into_iter().fold(options, StepOptions::rtol);
        let options = self.atol.into_iter().fold(options, StepOptions::atol);
        let options = self.max_step.into_iter().fold(options, StepOptions::max_step);
        let options = self.max_steps.into_iter().fold(options, StepOptions::max_steps);
        let options = self.steps.into_iter().fold(options, StepOptions::steps);
        let options = self.watch.into_iter().fold(options, StepOptions::watch);
        Ok(self.schedule.as_deref().into_iter().fold(options, StepOptions::schedule))
    }
}

/// The kinks and the tolerance of tables along z.
pub type Tables = (Vec<f64>, Option<f64>);

pub fn fit_options((kinks, rtol): &Tables) -> FitOptions {
    rtol.iter().copied().fold(FitOptions::default().kinks(kinks), FitOptions::rtol)
}

/// The arrays, and then each member's z, steps and error.
pub fn ended(
    py: Python<'_>,
    mut arrays: Vec<Py<PyAny>>,
    tallies: &[Tally],
    statuses: &Statuses,
) -> Solved {
    let columns: [fn(&Tally) -> f64; 3] =
        [|own| own.reached, |own| own.steps as f64, |own| own.error];
    arrays.extend(
        columns
            .map(|column| PyArray1::from_iter(py, tallies.iter().map(column)).into_any().unbind()),
    );
    solved(py, arrays, statuses, tallies.iter().map(|own| own.evaluations).collect())
}

/// A function of z that returns a flat array, that array's length, and whether it varies.
type Along = (Py<PyAny>, usize, bool);

fn profile((function, len, varies): &Along, span: [f64; 2], tables: &Tables) -> Result<Profile> {
    let sample = |z| {
        call_back(|py| {
            Ok(function
                .call1(py, (z,))?
                .extract::<PyReadonlyArray1<'_, Complex64>>(py)?
                .as_array()
                .to_vec())
        })
    };
    if !varies {
        return Profile::constant(&sample(span[0])?);
    }
    let fill = |z, values: &mut [Complex64]| {
        sample(z).map(|found| values.iter_mut().zip(found).for_each(|(to, from)| *to = from))
    };
    Profile::fit(*len, span, fill, &fit_options(tables))
}

struct Callback<'a> {
    /// It takes z, the first member, a copy of the rows, and the device's address.
    function: &'a Py<PyAny>,
    is_resident: bool,
    prefactor: Option<Profile>,
    kinks: &'a [f64],
}

impl<R: Real> Source<R> for Callback<'_> {
    fn evaluate(
        &self,
        device: &Context,
        z: f64,
        members: Range<usize>,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let rows = if self.is_resident { device.asarray(u) } else { device.to_host(u) }?;
        call_back(|py| {
            let arguments =
                (z, members.start, export(py, device, rows)?, device.backend().address());
            let result = self.function.bind(py).call1(arguments)?;
            let result: Operand = result.extract()?;
            let found = result.view::<R::Complex>()?;
            Ok(match &self.prefactor {
                None => device.copy(found, slope),
                Some(factor) => device
                    .asarray(found)
                    .and_then(|own| factor.multiply::<R>(device, z, own.view(), slope)),
            })
        })?
    }

    fn kinks(&self) -> &[f64] {
        self.kinks
    }

    fn max_step(&self, z: f64) -> f64 {
        self.prefactor.as_ref().map_or(f64::INFINITY, |own| own.max_step(z))
    }

    fn is_concurrent(&self) -> bool {
        false
    }
}

#[pyfunction]
pub fn propagate(
    py: Python<'_>,
    device: &Device,
    equation: (Along, Py<PyAny>, Option<Along>, Tables),
    start: (Operand, bool),
    planes: Vec<f64>,
    stepping: Stepping,
) -> PyResult<Solved> {
    let (linear, function, prefactor, tables) = &equation;
    let (start, is_resident) = &start;
    let options = stepping.options()?;
    let span = tercet_optics::propagation::check_planes(&planes).or_raise()?;
    with_real!(start.dtype, R => {
        let start = start.view::<<R as Real>::Complex>()?;
        let found = device.run(py, |device| {
            let prefactor = prefactor.as_ref().map(|own| profile(own, span, tables)).transpose()?;
            let source = Callback { function, is_resident: *is_resident, prefactor, kinks: &tables.0 };
            propagation::propagate::<R>(device, &profile(linear, span, tables)?, &source, start, &planes, &options)
        })?;
        Ok(ended(py, vec![export(py, &device.context, found.u)?], &found.tallies, &found.statuses))
    })
}
