//! The media of `tercet.optics`. Python's classes hold plain data, from which these are made for each call.

use numpy::{Element, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tercet::optics::{
    self, Coupling, CrossSection, Curve, FreeSpace, Guide, Medium as _, ModeFields, PlanarGuide,
    Wall,
};
use tercet::{Complex64, Result};

use crate::device::Device;
use crate::errors::OrRaise;
use crate::gas::{AlongData, FillingData};
use crate::propagation::{Tables, fit_options};
use crate::raman::Raman;
use crate::session::call_back;

fn list<T: Element + Copy>(values: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    Ok(values.extract::<PyReadonlyArray1<'_, T>>()?.as_array().to_vec())
}

#[derive(FromPyObject)]
enum CurveData {
    Table(Vec<f64>, Vec<f64>),
    Taylor(Vec<f64>),
    /// It returns a value for each frequency.
    Function(Py<PyAny>),
}

impl CurveData {
    fn curve(self) -> PyResult<Curve> {
        match self {
            Self::Table(omega, values) => Curve::table(&omega, &values).or_raise(),
            Self::Taylor(coefficients) => Ok(Curve::taylor(&coefficients)),
            Self::Function(function) => Ok(Curve::vectorised(move |omega, z| {
                call_back(|py| {
                    list(&function.bind(py).call1((PyArray1::from_slice(py, omega), z))?)
                })
            })),
        }
    }
}

fn curves(all: Vec<CurveData>) -> PyResult<Vec<Curve>> {
    all.into_iter().map(CurveData::curve).collect()
}

#[derive(FromPyObject)]
enum CouplingData {
    Matrix(Vec<Complex64>),
    /// It returns a flat array, of one matrix or of one for each frequency.
    Function(Py<PyAny>),
}

impl CouplingData {
    fn coupling(self) -> Coupling {
        match self {
            Self::Matrix(entries) => Coupling::matrix(&entries),
            Self::Function(function) => Coupling::vectorised(move |omega, z, _| {
                call_back(|py| {
                    list(&function.bind(py).call1((PyArray1::from_slice(py, omega), z))?)
                })
            }),
        }
    }
}

#[derive(FromPyObject)]
enum WallData {
    /// Whether it is fused silica, and not lossless.
    Silica(bool),
    Index(Complex64),
    /// It returns an index for each wavelength.
    Function(Py<PyAny>),
}

impl WallData {
    fn wall(self) -> Wall {
        match self {
            Self::Silica(true) => Wall::default(),
            Self::Silica(false) => None.into(),
            Self::Index(index) => Wall::index(index),
            Self::Function(function) => Wall::vectorised(move |wavelengths| {
                call_back(|py| {
                    list(&function.bind(py).call1((PyArray1::from_slice(py, wavelengths),))?)
                })
            }),
        }
    }
}

/// Whether it is radial, and the points and the extent of each axis.
type SectionData = (bool, Vec<(usize, f64)>);

fn section((is_radial, axes): &SectionData) -> PyResult<CrossSection> {
    match axes[..] {
        [y, x] => CrossSection::cartesian([y.0, x.0], [y.1, x.1]),
        _ if *is_radial => CrossSection::radial(axes[0].0, axes[0].1),
        _ => CrossSection::line(axes[0].0, axes[0].1),
    }
    .or_raise()
}

/// The areas, and then the positions along each axis.
#[pyfunction]
fn section_axes(py: Python<'_>, data: SectionData) -> PyResult<Vec<Bound<'_, PyArray1<f64>>>> {
    let own = section(&data)?;
    Ok([own.areas()]
        .into_iter()
        .chain(own.coordinates())
        .map(|axis| PyArray1::from_vec(py, axis))
        .collect())
}

#[derive(FromPyObject)]
enum ModesData {
    Count(usize),
    Names(Vec<String>),
}

#[derive(FromPyObject)]
struct CapillaryData {
    radius: AlongData,
    length: f64,
    filling: FillingData,
    modes: Option<ModesData>,
    polarisations: usize,
    nodes: Option<(usize, usize)>,
    wall: WallData,
    coherent_wall: bool,
    coupling: Option<CouplingData>,
    adiabatic: bool,
    tables: Tables,
}

impl CapillaryData {
    fn capillary(self) -> Result<optics::Capillary> {
        let own =
            optics::Capillary::new(self.radius.along()?, self.length, self.filling.filling()?);
        let own = match self.modes {
            None => own,
            Some(ModesData::Count(count)) => own.modes(count),
            Some(ModesData::Names(names)) => {
                own.named_modes(&names.iter().map(|name| name.parse()).collect::<Result<Vec<_>>>()?)
            }
        };
        let own = self.nodes.into_iter().fold(own, |own, (rings, angles)| own.nodes(rings, angles));
        let own = self
            .coupling
            .map(CouplingData::coupling)
            .into_iter()
            .fold(own, optics::Capillary::coupling);
        Ok(own
            .polarisations(self.polarisations)
            .wall(self.wall.wall())
            .coherent_wall(self.coherent_wall)
            .adiabatic(self.adiabatic)
            .tables(fit_options(&self.tables)))
    }
}

/// A property of a capillary's first mode, by the name of its method.
#[pyfunction]
fn capillary_property(
    py: Python<'_>,
    device: &Device,
    data: CapillaryData,
    name: &str,
    wavelengths: Vec<f64>,
    z: f64,
) -> PyResult<Vec<f64>> {
    let own = data.capillary().or_raise()?;
    let values = |&wavelength: &f64| match name {
        "betas" => own.betas(wavelength, z).map(Vec::from),
        "loss" => own.loss(wavelength, z).map(|value| vec![value]),
        "gamma" => own.gamma(wavelength, z).map(|value| vec![value]),
        "effective_area" => own.effective_area(z).map(|value| vec![value]),
        _ => own.zero_dispersion_wavelength(z).map(|value| vec![value]),
    };
    device.run(py, |_| Ok(wavelengths.iter().map(values).collect::<Result<Vec<_>>>()?.concat()))
}

#[derive(FromPyObject)]
struct GuideData {
    length: f64,
    betas: Vec<CurveData>,
    losses: Vec<CurveData>,
    /// It takes z, and returns three flat arrays: e, h and the areas.
    fields: Py<PyAny>,
    varies: bool,
    filling: FillingData,
    solid: Option<(f64, Option<Py<Raman>>)>,
    fill: Vec<f64>,
    coupling: Option<CouplingData>,
    tables: Tables,
}

fn mode_arrays(
    py: Python<'_>,
    fields: &Py<PyAny>,
    z: f64,
) -> PyResult<([Vec<Complex64>; 2], Vec<f64>)> {
    let [e, h, areas] = fields.bind(py).call1((z,))?.extract::<[Bound<'_, PyAny>; 3]>()?;
    Ok(([list(&e)?, list(&h)?], list(&areas)?))
}

/// A medium whose numbers are checked, and the shape of its field.
#[pyclass(frozen, module = "tercet._native")]
pub struct Medium {
    pub medium: Box<dyn optics::Medium>,
    #[pyo3(get)]
    shape: Vec<usize>,
}

impl Medium {
    fn checked(medium: impl optics::Medium + 'static) -> PyResult<Self> {
        Ok(Self { shape: medium.shape().or_raise()?, medium: Box::new(medium) })
    }
}

#[pymethods]
impl Medium {
    /// `curves` are β, γ and the loss; `cubic` is the shock time and the third harmonic.
    #[staticmethod]
    fn fibre(
        length: f64,
        curves: [CurveData; 3],
        raman: Option<&Raman>,
        cubic: (f64, bool),
        polarisations: (usize, Vec<f64>),
        tables: Tables,
    ) -> PyResult<Self> {
        let [beta, gamma, loss] = curves.map(CurveData::curve);
        let fibre = optics::Fibre::new(length, beta?, gamma?)
            .loss(loss?)
            .shock(cubic.0)
            .third_harmonic(cubic.1);
        let fibre = fibre
            .polarisations(polarisations.0)
            .birefringence(&polarisations.1)
            .tables(fit_options(&tables));
        Self::checked(raman.into_iter().fold(fibre, |fibre, raman| fibre.raman(raman.0.clone())))
    }

    #[staticmethod]
    fn capillary(data: CapillaryData) -> PyResult<Self> {
        Self::checked(data.capillary().or_raise()?)
    }

    #[staticmethod]
    fn guide(py: Python<'_>, data: GuideData) -> PyResult<Self> {
        let ([e, h], areas) = mode_arrays(py, &data.fields, 0.0)?;
        let betas = curves(data.betas)?;
        let first = Guide::new(data.length, &betas, ModeFields::new(&e, &h, &areas).or_raise()?);
        let later = move |z| {
            let ([e, h], areas) = call_back(|py| mode_arrays(py, &data.fields, z))?;
            ModeFields::new(&e, &h, &areas)
        };
        let filling = data.filling.filling().or_raise()?;
        let losses = curves(data.losses)?;
        let coupling = data.coupling.map(CouplingData::coupling);
        let complete = |own: Guide| {
            let own = own
                .filling(filling.clone())
                .losses(&losses)
                .fill(&data.fill)
                .tables(fit_options(&data.tables));
            let own = data.solid.iter().fold(own, |own, (chi3, raman)| {
                own.solid(*chi3, raman.as_ref().map(|own| own.get().0.clone()))
            });
            coupling.iter().cloned().fold(own, Guide::coupling)
        };
        let first = complete(first);
        if !data.varies {
            return Self::checked(first);
        }
        Ok(Self {
            shape: first.shape().or_raise()?,
            medium: Box::new(complete(Guide::varying(data.length, &betas, later))),
        })
    }

    /// With `walls` it is a planar guide: the gap, the modes, the nodes and the walls' index.
    #[staticmethod]
    fn open(
        length: f64,
        across: (SectionData, usize),
        filling: FillingData,
        tables: Tables,
        walls: Option<(f64, usize, Option<usize>, WallData)>,
    ) -> PyResult<Self> {
        let section = section(&across.0)?;
        let filling = filling.filling().or_raise()?;
        let tables = fit_options(&tables);
        let Some((gap, modes, nodes, index)) = walls else {
            return Self::checked(
                FreeSpace::new(length, section, filling).polarisations(across.1).tables(tables),
            );
        };
        let own = PlanarGuide::new(gap, length, section, filling).modes(modes).wall(index.wall());
        Self::checked(
            nodes.into_iter().fold(own, PlanarGuide::nodes).polarisations(across.1).tables(tables),
        )
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(section_axes, module)?)?;
    module.add_function(wrap_pyfunction!(capillary_property, module)?)?;
    module.add_class::<crate::gas::Solid>()?;
    module.add_class::<Raman>()?;
    module.add_class::<Medium>()
}
