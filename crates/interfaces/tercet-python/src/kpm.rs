//! `tercet.kpm`.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet::kpm::{self, Estimate, EvolveOptions, Kernel, MomentOptions, SeriesOptions};
use tercet::{Array, Complex64, Real, Scalar};
use tercet_operators::kpm::{Origin, Sample};

use crate::array::{export, export_host};
use crate::device::{Device, Workload};
use crate::errors::OrRaise;
use crate::operand::{Operand, with_real, with_scalar};
use crate::operator::Operator;
use crate::sparse::Matrix;

/// The arguments of `tercet.kpm.moments`. Arrays and matrices have the Hamiltonian's precision.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request<'py> {
    vectors: Option<Operand>,
    left: Option<Operand>,
    operator: Option<PyRef<'py, Matrix>>,
    sites: Option<PyReadonlyArray1<'py, usize>>,
    /// Flattened.
    pairs: Option<PyReadonlyArray1<'py, usize>>,
    projector: Option<PyReadonlyArray1<'py, usize>>,
    num_vectors: usize,
    seed: u64,
    first_vector: usize,
    bounds: Option<(f64, f64)>,
    extendable: bool,
}

impl Request<'_> {
    fn options<R: Real>(&self) -> PyResult<MomentOptions<'_, R>> {
        let mut options = MomentOptions::default()
            .num_vectors(self.num_vectors)
            .seed(self.seed)
            .first_vector(self.first_vector)
            .extendable(self.extendable);
        macro_rules! real_or_complex {
            ($($field:ident: $read:ident),*) => {$(
                if let Some(given) = &self.$field {
                    options = if given.is_complex() {
                        options.$field(given.$read::<R::Complex>()?)
                    } else {
                        options.$field(given.$read::<R>()?)
                    };
                }
            )*};
        }
        real_or_complex!(vectors: view, left: view, operator: typed);
        if let Some(sites) = &self.sites {
            options = options.sites(sites.as_slice()?);
        }
        if let Some(pairs) = &self.pairs {
            options = options.pairs(pairs.as_slice()?.as_chunks().0);
        }
        if let Some(projector) = &self.projector {
            options = options.projector(projector.as_slice()?);
        }
        Ok(self.bounds.into_iter().fold(options, MomentOptions::bounds))
    }
}

#[pyclass(frozen, module = "tercet._native")]
pub struct Moments(kpm::Moments);

/// The origin, the sites, whether they are mixed, whether they are complex, and the vectors' numbers.
type About = (String, usize, bool, bool, Vec<[u64; 2]>);

/// How a series is summed.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Series {
    kernel: Option<String>,
    /// Lorentz's λ.
    damping: f64,
    num_moments: Option<usize>,
    average: Option<bool>,
}

const ORIGINS: [(&str, Origin); 3] =
    [("random", Origin::Random), ("vectors", Origin::Vectors), ("sites", Origin::Sites)];

fn series(Series { kernel, damping, num_moments, average }: Series) -> PyResult<SeriesOptions> {
    let kernel = match kernel.map(|name| name.trim().to_lowercase()).as_deref() {
        Some("auto") => None,
        None => Some(Kernel::Undamped),
        Some("jackson") => Some(Kernel::Jackson),
        Some("lorentz") => Some(Kernel::Lorentz(damping)),
        Some("fejer" | "fejér") => Some(Kernel::Fejer),
        Some(other) => {
            return Err(PyValueError::new_err(format!(
                "kpm: the kernel is {other:?}, but must be \"jackson\", \"lorentz\", \"fejer\" or \"auto\"."
            )));
        }
    };
    let options = kernel.into_iter().fold(SeriesOptions::default(), SeriesOptions::kernel);
    let options = num_moments.into_iter().fold(options, SeriesOptions::num_moments);
    Ok(average.into_iter().fold(options, SeriesOptions::average))
}

fn both<T: Scalar>(py: Python<'_>, estimate: Estimate<T>) -> PyResult<[Py<PyAny>; 2]> {
    Ok([export_host(py, estimate.value)?, export_host(py, estimate.error)?])
}

#[pymethods]
impl Moments {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        h: &Operator,
        num_moments: usize,
        request: Request<'_>,
    ) -> PyResult<Self> {
        with_real!(h.0.real, R => {
            let h = h.typed::<R>()?;
            let options = request.options()?;
            device.run(py, |device| kpm::moments(device, h, num_moments, &options)).map(Self)
        })
    }

    #[staticmethod]
    fn restore(
        mu: Operand,
        bounds: (f64, f64),
        about: About,
        precision: (f64, Vec<f64>),
    ) -> PyResult<Self> {
        let (origin, sites, is_mixed, is_complex, numbers) = about;
        let mu = mu.view::<Complex64>()?;
        let origin = ORIGINS.iter().find(|known| known.0 == origin);
        let origin =
            origin.ok_or_else(|| PyValueError::new_err("these moments have an unknown origin."))?.1;
        let mu =
            mu.as_slice().and_then(|data| Array::from_vec(data.to_vec(), mu.shape())).or_raise()?;
        kpm::Moments::from_parts(
            mu,
            bounds,
            Sample { origin, sites, is_mixed },
            is_complex,
            numbers,
        )
        .map(|moments| Self(moments.with_precision(precision.0, &precision.1)))
        .or_raise()
    }

    #[getter]
    fn about(&self) -> About {
        let (sample, is_complex, numbers) = self.0.parts();
        let origin =
            ORIGINS.iter().find(|known| known.1 == sample.origin).map_or("", |known| known.0);
        (origin.to_owned(), sample.sites, sample.is_mixed, is_complex, numbers.to_vec())
    }

    /// The `ε` of the recurrence, and each row's ceiling.
    #[getter]
    fn precision(&self) -> (f64, Vec<f64>) {
        let (epsilon, ceilings) = self.0.precision();
        (epsilon, ceilings.to_vec())
    }

    #[getter]
    fn bounds(&self) -> (f64, f64) {
        self.0.bounds()
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.mu().shape()[0], self.0.mu().shape()[1])
    }

    fn mu<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<Complex64>>> {
        PyArray1::from_slice(py, self.0.mu().as_slice().or_raise()?).reshape(self.shape())
    }

    fn extend(&self, py: Python<'_>, device: &Device, num_moments: usize) -> PyResult<Self> {
        device.run(py, |device| self.0.extend(device, num_moments)).map(Self)
    }

    #[staticmethod]
    fn merge(shards: Vec<PyRef<'_, Self>>) -> PyResult<Self> {
        kpm::Moments::merge(shards.iter().map(|shard| &shard.0)).map(Self).or_raise()
    }

    fn dos(
        &self,
        py: Python<'_>,
        device: &Device,
        energies: PyReadonlyArray1<'_, f64>,
        options: Series,
    ) -> PyResult<[Py<PyAny>; 2]> {
        let energies = energies.as_slice()?;
        let options = series(options)?;
        both(py, device.run(py, |device| self.0.dos(device, energies, &options))?)
    }

    fn green(
        &self,
        py: Python<'_>,
        device: &Device,
        energies: PyReadonlyArray1<'_, Complex64>,
        options: Series,
    ) -> PyResult<[Py<PyAny>; 2]> {
        let energies = energies.as_slice()?;
        let options = series(options)?;
        both(py, device.run(py, |device| self.0.green(device, energies, &options))?)
    }

    fn density_matrix(
        &self,
        py: Python<'_>,
        device: &Device,
        potentials: PyReadonlyArray1<'_, f64>,
        temperature: f64,
        options: Series,
    ) -> PyResult<[Py<PyAny>; 2]> {
        let potentials = potentials.as_slice()?;
        let options = series(options)?;
        both(
            py,
            device.run(py, |device| {
                self.0.density_matrix(device, potentials, temperature, &options)
            })?,
        )
    }
}

#[pyfunction]
pub fn evolve(
    py: Python<'_>,
    device: &Device,
    h: &Operator,
    states: Operand,
    times: Vec<f64>,
    bounds: Option<(f64, f64)>,
) -> PyResult<Py<PyAny>> {
    let options = bounds.into_iter().fold(EvolveOptions::default(), EvolveOptions::bounds);
    with_real!(h.0.real, R => {
        let h = h.typed::<R>()?;
        let states = states.view()?;
        export(py, &device.context, device.run(py, |device| kpm::evolve(device, h, states, &times, &options))?)
    })
}

#[pyfunction]
pub fn moments_workload(h: &Matrix, num_moments: usize, num_vectors: usize) -> PyResult<Workload> {
    with_scalar!(h.0.dtype(), T => Ok(Workload(tercet::Workload::moments(h.typed::<T>()?, num_moments, num_vectors))))
}
