//! The delayed responses of `tercet.optics`.

use pyo3::prelude::*;
use tercet::optics;

use crate::errors::OrRaise;

#[pyclass(frozen, module = "tercet._native")]
pub struct Raman(pub optics::Raman);

#[pymethods]
impl Raman {
    #[staticmethod]
    fn oscillators(fraction: f64, columns: [Vec<f64>; 4]) -> PyResult<Self> {
        let [tau1, tau2, weights, shares] = columns;
        let raman = optics::Raman::oscillators(fraction, &tau1, &tau2, &weights);
        raman.and_then(|raman| raman.with_anisotropy(&shares)).map(Self).or_raise()
    }

    #[staticmethod]
    fn measured(fraction: f64, columns: [Vec<f64>; 3]) -> PyResult<Self> {
        optics::Raman::measured_parts(fraction, &columns[0], [&columns[1], &columns[2]])
            .map(Self)
            .or_raise()
    }
}
