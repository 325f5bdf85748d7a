//! The wall of a hollow guide.

use std::f64::consts::TAU;
use std::fmt;
use std::sync::Arc;

use tercet_core::{Complex64, Result};

use crate::{LIGHT, Solid, invalid};

/// The first-order formula for a mode needs `|v|` below this share of the wavenumber times the radius.
const MAX_LEAKAGE: f64 = 0.3;

type Vectorised = dyn Fn(&[f64]) -> Result<Vec<Complex64>> + Send + Sync;

/// The refractive index of a wall, whose imaginary part is positive if it absorbs. The default is fused silica,
/// with its dispersion.
#[derive(Clone, Default)]
pub struct Wall(Kind);

#[derive(Clone, Default)]
enum Kind {
    #[default]
    Silica,
    Lossless,
    Index(Complex64),
    Function(Arc<Vectorised>),
}

impl From<Option<f64>> for Wall {
    fn from(index: Option<f64>) -> Self {
        index.map_or(Self(Kind::Lossless), Self::index)
    }
}

impl Wall {
    /// The same index at each wavelength.
    pub fn index(index: impl Into<Complex64>) -> Self {
        Self(Kind::Index(index.into()))
    }

    /// `function(wavelength)`, for wavelengths in m within the grid's band.
    pub fn function(function: impl Fn(f64) -> Complex64 + Send + Sync + 'static) -> Self {
        Self::vectorised(move |wavelengths| {
            Ok(wavelengths.iter().map(|&own| function(own)).collect())
        })
    }

    #[doc(hidden)]
    pub fn vectorised(
        function: impl Fn(&[f64]) -> Result<Vec<Complex64>> + Send + Sync + 'static,
    ) -> Self {
        Self(Kind::Function(Arc::new(function)))
    }

    /// The real and any imaginary part of an index that is constant.
    pub(super) fn numbers(&self) -> Vec<f64> {
        match self.0 {
            Kind::Index(index) => [index.re, index.im][..1 + usize::from(index.im != 0.0)].to_vec(),
            _ => Vec::new(),
        }
    }

    pub(super) fn check(&self, subject: &str) -> Result<()> {
        if let Kind::Index(index) = self.0 { check_index(subject, index, None) } else { Ok(()) }
    }

    /// The factor `v` at each angular frequency, for a field along the wall and for one across it. `reach` is the
    /// least distance from the axis to the wall, and the formula must hold at the first frequency.
    pub(super) fn leakage(
        &self,
        subject: &str,
        omega: &[f64],
        reach: f64,
    ) -> Result<Vec<[Complex64; 2]>> {
        let wavelengths: Vec<_> = omega.iter().map(|omega| TAU * LIGHT / omega).collect();
        let indices = match &self.0 {
            Kind::Lossless => return Ok(vec![[Complex64::ZERO; 2]; omega.len()]),
            Kind::Index(index) => vec![*index; omega.len()],
            Kind::Function(function) => function(&wavelengths)?,
            Kind::Silica => {
                let silica = Solid::named("silica")?;
                let [short, long] = silica.0.wavelengths;
                let index = |own: &f64| silica.index(own.clamp(short, long)).map(Complex64::from);
                wavelengths.iter().map(index).collect::<Result<_>>()?
            }
        };
        let factors = |(index, wavelength): (Complex64, f64)| {
            check_index(subject, index, Some(wavelength))?;
            // A lossless metal must land above the cut of the root.
            let square = Complex64::new((index * index).re, (index * index).im.abs());
            Ok([Complex64::ONE, square].map(|own| own / (square - 1.0).sqrt()))
        };
        let all = indices.into_iter().zip(wavelengths).map(factors).collect::<Result<Vec<_>>>()?;
        let size = all[0][0].norm().max(all[0][1].norm()) * LIGHT / (omega[0] * reach);
        if size > MAX_LEAKAGE {
            let problem = format!(
                "the wall's index is too near 1 or too large for a core this narrow, where |v|/ka is {size:.2} and must stay below {MAX_LEAKAGE}. Give the modes to a Guide"
            );
            return Err(invalid(subject, problem));
        }
        Ok(all)
    }
}

fn check_index(subject: &str, index: Complex64, wavelength: Option<f64>) -> Result<()> {
    let absorbs = index.im > 0.0 && index.re >= 0.0;
    if index.is_finite() && (absorbs || (index.im == 0.0 && index.re > 1.0)) {
        return Ok(());
    }
    let shown = if index.im == 0.0 { index.re.to_string() } else { index.to_string() };
    let place = wavelength
        .map(|own| format!(" at {own:.4e} m. If it has no value there, give the grid a band"));
    let rule = "the wall's index must be finite and above 1, or have a positive imaginary part";
    Err(invalid(subject, format!("{rule}, not {shown}{}", place.unwrap_or_default())))
}

impl fmt::Debug for Wall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Silica => f.write_str("Wall(silica)"),
            Kind::Lossless => f.write_str("Wall(lossless)"),
            Kind::Index(index) => write!(f, "Wall::index({index})"),
            Kind::Function(_) => f.write_str("Wall::function"),
        }
    }
}
