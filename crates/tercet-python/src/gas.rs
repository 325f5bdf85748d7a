//! The gases of `tercet.optics`.

use pyo3::prelude::*;
use tercet::Result;
use tercet::optics::{self, Along, Filling, Ionisation};

use crate::device::call_back;
use crate::errors::OrRaise;
use crate::media::Raman;

#[derive(FromPyObject)]
pub enum AlongData {
    Constant(f64),
    Table(Vec<f64>, Vec<f64>),
    Flow(f64, f64),
    Function(Py<PyAny>),
}

impl AlongData {
    pub fn along(self) -> Result<Along> {
        match self {
            Self::Constant(value) => Ok(value.into()),
            Self::Table(z, values) => Along::table(&z, &values),
            Self::Flow(entrance, exit) => Ok(Along::flow(entrance, exit)),
            Self::Function(function) => Ok(Along::fallible(move |z| {
                call_back(|py| function.bind(py).call1((z,))?.extract())
            })),
        }
    }
}

#[derive(FromPyObject)]
enum IonisationData {
    Name(String),
    Table(Vec<f64>, Vec<f64>),
}

/// The Sellmeier terms, and their wavelengths.
type Fit = (Vec<[f64; 2]>, [f64; 2]);

#[pyclass(frozen, module = "tercet._native")]
pub struct Gas(optics::Gas);

#[pymethods]
impl Gas {
    /// `names` are the gas's and its fit's; `plasma` is the energy, the rate and the ionised share.
    #[new]
    fn new(
        names: (String, Option<String>),
        fit: Option<Fit>,
        chi3: Option<f64>,
        plasma: (Option<f64>, Option<IonisationData>, f64),
        raman: Option<&Raman>,
    ) -> PyResult<Self> {
        let gas = match fit {
            None => optics::Gas::named(&names.0, names.1.as_deref()),
            Some((terms, ends)) => {
                optics::Gas::new(&names.0, names.1.as_deref().unwrap_or("own"), &terms, ends, 0.0)
            }
        };
        let gas = chi3.into_iter().fold(gas, |gas, chi3| gas?.with_chi3(chi3));
        let gas = plasma.0.into_iter().fold(gas, |gas, energy| gas?.with_ionisation_energy(energy));
        let gas = plasma.1.into_iter().fold(gas, |gas, rate| match rate {
            IonisationData::Name(name) => gas?.with_ionisation(name.parse()?),
            IonisationData::Table(fields, rates) => {
                gas?.with_ionisation(Ionisation::Table(fields, rates))
            }
        });
        let gas = gas.and_then(|gas| gas.with_ionised(plasma.2)).or_raise()?;
        Ok(Self(raman.into_iter().fold(gas, |gas, raman| gas.with_raman(raman.0.clone()))))
    }

    /// The name and the wavelengths of its fit.
    fn fit(&self) -> (&str, [f64; 2]) {
        (self.0.fit(), self.0.wavelengths())
    }

    fn rates(&self, fields: Vec<f64>, wavelength: f64, is_mean: bool) -> PyResult<Vec<f64>> {
        if is_mean {
            self.0.mean_rates(&fields, wavelength)
        } else {
            self.0.rates(&fields, wavelength)
        }
        .or_raise()
    }

    /// The index and n₂ at each wavelength.
    fn indices(
        &self,
        wavelengths: Vec<f64>,
        pressure: f64,
        temperature: f64,
    ) -> PyResult<Vec<[f64; 2]>> {
        let filling = Filling::new(self.0.clone(), pressure).temperature(temperature);
        wavelengths
            .iter()
            .map(|&wavelength| filling.indices(wavelength))
            .collect::<Result<_>>()
            .or_raise()
    }
}

/// The gases with their weights, the pressure, the temperature, and whether an envelope makes its third harmonic.
#[derive(FromPyObject)]
pub struct FillingData(Vec<(Py<Gas>, f64)>, AlongData, f64, bool);

impl FillingData {
    pub fn filling(self) -> Result<Filling> {
        let gases: Vec<_> =
            self.0.iter().map(|(gas, weight)| (gas.get().0.clone(), *weight)).collect();
        Ok(Filling::mixture(&gases, self.1.along()?).temperature(self.2).third_harmonic(self.3))
    }
}
