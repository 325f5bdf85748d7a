//! The gases and solids of `tercet.optics`.

use pyo3::prelude::*;
use tercet::Result;
use tercet::optics::{self, Along, Filling, Ionisation};

use crate::errors::OrRaise;
use crate::raman::Raman;
use crate::session::call_back;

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

impl IonisationData {
    fn ionisation(self) -> Result<Ionisation> {
        match self {
            Self::Name(name) => name.parse(),
            Self::Table(fields, rates) => Ok(Ionisation::Table(fields, rates)),
        }
    }
}

/// A delayed response in place of the matter's own, or whether to keep that.
#[derive(FromPyObject)]
enum RamanData {
    Given(Py<Raman>),
    Kept(bool),
}

/// The Sellmeier terms, and their wavelengths.
type Fit = (Vec<[f64; 2]>, [f64; 2]);

#[pyclass(frozen, module = "tercet._native")]
pub struct Gas(optics::Gas);

#[pymethods]
impl Gas {
    /// `names` are the gas's and its fit's; `plasma` is the energy, the rate, the ionised share and the orbital.
    #[new]
    fn new(
        names: (String, Option<String>),
        fit: Option<Fit>,
        chi3: Option<f64>,
        plasma: (Option<f64>, Option<IonisationData>, f64, Option<usize>),
        raman: RamanData,
    ) -> PyResult<Self> {
        let gas = match fit {
            None => optics::Gas::named(&names.0, names.1.as_deref()),
            Some((terms, ends)) => {
                optics::Gas::new(&names.0, names.1.as_deref().unwrap_or("own"), &terms, ends, 0.0)
            }
        };
        let gas = chi3.into_iter().fold(gas, |gas, chi3| gas?.with_chi3(chi3));
        let gas = plasma.0.into_iter().fold(gas, |gas, energy| gas?.with_ionisation_energy(energy));
        let gas =
            plasma.1.into_iter().fold(gas, |gas, rate| gas?.with_ionisation(rate.ionisation()?));
        let gas = plasma.3.into_iter().fold(gas, |gas, orbital| gas?.with_orbital(orbital));
        let gas = gas.and_then(|gas| gas.with_ionised(plasma.2)).or_raise()?;
        Ok(Self(match raman {
            RamanData::Given(raman) => gas.with_raman(raman.get().0.clone()),
            RamanData::Kept(true) => gas,
            RamanData::Kept(false) => gas.without_raman(),
        }))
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
        check_units: bool,
    ) -> PyResult<Vec<[f64; 2]>> {
        let filling = Filling::new(self.0.clone(), pressure)
            .temperature(temperature)
            .check_units(check_units);
        wavelengths
            .iter()
            .map(|&wavelength| filling.indices(wavelength))
            .collect::<Result<_>>()
            .or_raise()
    }
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Solid(optics::Solid);

#[pymethods]
impl Solid {
    /// `carriers` are the band gap, the mass, the collision time and the density.
    #[new]
    fn new(
        name: &str,
        fit: Option<Fit>,
        n2: Option<f64>,
        carriers: ([Option<f64>; 4], Option<IonisationData>),
        raman: RamanData,
    ) -> PyResult<Self> {
        let solid = match fit {
            None => optics::Solid::named(name),
            Some((terms, ends)) => optics::Solid::new(name, "own", &terms, ends, 0.0),
        };
        let setters = [
            optics::Solid::with_n2,
            optics::Solid::with_band_gap,
            optics::Solid::with_mass,
            optics::Solid::with_collision_time,
            optics::Solid::with_density,
        ];
        let given = [n2].into_iter().chain(carriers.0).zip(setters);
        let solid = given.fold(solid, |own, (value, set)| value.into_iter().try_fold(own?, set));
        let solid = carriers
            .1
            .into_iter()
            .fold(solid, |own, rate| own?.with_ionisation(rate.ionisation()?))
            .or_raise()?;
        Ok(Self(match raman {
            RamanData::Given(raman) => solid.with_raman(Some(raman.get().0.clone())),
            RamanData::Kept(true) => solid,
            RamanData::Kept(false) => solid.with_raman(None),
        }))
    }

    /// The index and n₂ at each wavelength.
    fn indices(&self, wavelengths: Vec<f64>) -> PyResult<Vec<[f64; 2]>> {
        let both = |&own: &f64| Ok([self.0.index(own)?, self.0.n2(own)?]);
        wavelengths.iter().map(both).collect::<Result<_>>().or_raise()
    }

    fn rates(&self, amplitudes: Vec<f64>, wavelength: f64) -> PyResult<Vec<f64>> {
        self.0.mean_rates(&amplitudes, wavelength).or_raise()
    }
}

#[derive(FromPyObject)]
enum MatterData {
    Solid(Py<Solid>),
    /// The gases with their weights, and the pressure.
    Mixture(Vec<(Py<Gas>, f64)>, AlongData),
    Partial(Vec<(Py<Gas>, AlongData)>),
}

#[derive(FromPyObject)]
pub struct FillingData {
    matter: MatterData,
    temperature: f64,
    third_harmonic: bool,
    check_units: bool,
}

impl FillingData {
    pub fn filling(self) -> Result<Filling> {
        let filling = match self.matter {
            MatterData::Solid(solid) => solid.get().0.clone().into(),
            MatterData::Mixture(gases, pressure) => {
                let gases: Vec<_> =
                    gases.iter().map(|(gas, weight)| (gas.get().0.clone(), *weight)).collect();
                Filling::mixture(&gases, pressure.along()?)
            }
            MatterData::Partial(gases) => {
                let gases =
                    gases.into_iter().map(|(gas, own)| Ok((gas.get().0.clone(), own.along()?)));
                Filling::partial(&gases.collect::<Result<Vec<_>>>()?)
            }
        };
        Ok(filling
            .temperature(self.temperature)
            .third_harmonic(self.third_harmonic)
            .check_units(self.check_units))
    }
}
