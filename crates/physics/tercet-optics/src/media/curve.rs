//! A property of a medium, as a function of frequency and position.

use std::f64::consts::TAU;
use std::fmt;
use std::sync::Arc;

use tercet_core::Result;

use crate::{LIGHT, check_finite, invalid};

type Vectorised = dyn Fn(&[f64], f64) -> Result<Vec<f64>> + Send + Sync;

/// A real property at each angular frequency ω, which may also vary along z. A number converts into one.
#[derive(Clone)]
pub struct Curve(Kind);

#[derive(Clone)]
enum Kind {
    Taylor(Vec<f64>),
    /// Frequencies that ascend, and values.
    Table(Vec<f64>, Vec<f64>),
    Function(Arc<Vectorised>),
}

/// How a table is read between its points.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Interpolation {
    /// It never overshoots, so a loss stays positive.
    Linear,
    /// A not-a-knot cubic spline, which has the derivatives that dispersion needs.
    Spline,
}

impl From<f64> for Curve {
    fn from(value: f64) -> Self {
        Self(Kind::Taylor(vec![value]))
    }
}

impl Curve {
    /// `Σ βₖ(ω − ω₀)ᵏ/k!`, from β₂ on.
    pub fn betas(betas: &[f64]) -> Self {
        Self::taylor(&[&[0.0; 2], betas].concat())
    }

    /// `Σ cₖ(ω − ω₀)ᵏ/k!`, from c₀ on.
    pub fn taylor(coefficients: &[f64]) -> Self {
        Self(Kind::Taylor(coefficients.to_vec()))
    }

    /// Values at four or more distinct angular frequencies, in any order. They must cover the grid's band.
    pub fn table(omega: &[f64], values: &[f64]) -> Result<Self> {
        check_finite("a table", "each entry", &[omega, values].concat())?;
        let mut rows: Vec<_> = omega.iter().copied().zip(values.iter().copied()).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        if omega.len() != values.len() || rows.len() < 4 || !rows.is_sorted_by(|a, b| a.0 < b.0) {
            return Err(invalid(
                "a table",
                format!(
                    "it needs four or more distinct frequencies, and a value for each; found {} and {}",
                    omega.len(),
                    values.len()
                ),
            ));
        }
        let (omega, values) = rows.into_iter().unzip();
        Ok(Self(Kind::Table(omega, values)))
    }

    /// `function(ω, z)`. It is tabulated before a run, at positive frequencies within the grid's band.
    pub fn function(function: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Self {
        Self::vectorised(move |omega, z| {
            Ok(omega.iter().map(|&omega| function(omega, z)).collect())
        })
    }

    #[doc(hidden)]
    pub fn vectorised(
        function: impl Fn(&[f64], f64) -> Result<Vec<f64>> + Send + Sync + 'static,
    ) -> Self {
        Self(Kind::Function(Arc::new(function)))
    }

    pub(crate) fn coefficients(&self) -> Option<&[f64]> {
        if let Kind::Taylor(coefficients) = &self.0 { Some(coefficients) } else { None }
    }

    pub(crate) fn varies(&self) -> bool {
        matches!(self.0, Kind::Function(_))
    }

    /// The values at `omega`, for the central frequency `omega0`.
    pub(crate) fn sample(
        &self,
        (subject, name, interpolation): (&str, &str, Interpolation),
        omega: &[f64],
        [omega0, z]: [f64; 2],
    ) -> Result<Vec<f64>> {
        let values = match &self.0 {
            Kind::Taylor(all) => {
                let sum = |offset: f64| {
                    all.iter()
                        .enumerate()
                        .rev()
                        .fold(0.0, |sum, (k, c)| c + sum * offset / (k + 1) as f64)
                };
                omega.iter().map(|omega| sum(omega - omega0)).collect()
            }
            Kind::Table(x, y) => {
                let range = x[0]..=x[x.len() - 1];
                if let Some(outside) = omega.iter().find(|omega| !range.contains(omega)) {
                    let [long, short, found] =
                        [range.start(), range.end(), outside].map(|omega| TAU * LIGHT / omega);
                    return Err(invalid(
                        subject,
                        format!(
                            "the table of {name} covers the wavelengths from {short:.4e} to {long:.4e} m, but the grid has {found:.4e} m. Give the grid a band within the table"
                        ),
                    ));
                }
                interpolate(x, y, omega, interpolation)
            }
            Kind::Function(function) => function(omega, z)?,
        };
        match omega.iter().zip(&values).find(|pair| !pair.1.is_finite()) {
            None => Ok(values),
            Some((omega, value)) => Err(invalid(
                subject,
                format!(
                    "{name} is {value} at the wavelength {:.4e} m and z = {z} m. If it has no value there, give the grid a band",
                    TAU * LIGHT / omega
                ),
            )),
        }
    }
}

fn interpolate(x: &[f64], y: &[f64], points: &[f64], interpolation: Interpolation) -> Vec<f64> {
    let bends =
        if interpolation == Interpolation::Spline { curvatures(x, y) } else { vec![0.0; x.len()] };
    let at = |&point: &f64| {
        let j = x[1..x.len() - 1].partition_point(|&knot| knot <= point);
        let (width, b) = (x[j + 1] - x[j], (point - x[j]) / (x[j + 1] - x[j]));
        let bend = (2.0 - b) * bends[j] + (1.0 + b) * bends[j + 1];
        y[j] + b * (y[j + 1] - y[j]) - b * (1.0 - b) * width * width / 6.0 * bend
    };
    points.iter().map(at).collect()
}

/// The second derivatives of the spline whose third is continuous at the second point from each end.
fn curvatures(x: &[f64], y: &[f64]) -> Vec<f64> {
    let (last, h) = (x.len() - 1, |j: usize| x[j + 1] - x[j]);
    let slope = |j: usize| (y[j + 1] - y[j]) / h(j);
    let row = |j| [h(j - 1), 2.0 * (h(j - 1) + h(j)), h(j), 6.0 * (slope(j) - slope(j - 1))];
    let mut rows: Vec<_> = (1..last).map(row).collect();
    let (first_ratio, last_ratio) = (h(0) / h(1), h(last - 1) / h(last - 2));
    rows[0][1] += h(0) * (1.0 + first_ratio);
    rows[0][2] -= h(0) * first_ratio;
    rows[last - 2][1] += h(last - 1) * (1.0 + last_ratio);
    rows[last - 2][0] -= h(last - 1) * last_ratio;
    for j in 1..rows.len() {
        let factor = rows[j][0] / rows[j - 1][1];
        rows[j][1] -= factor * rows[j - 1][2];
        rows[j][3] -= factor * rows[j - 1][3];
    }
    let mut bends = vec![0.0; x.len()];
    for (j, row) in rows.iter().enumerate().rev() {
        bends[j + 1] = (row[3] - row[2] * bends[j + 2]) / row[1];
    }
    bends[0] = bends[1] + first_ratio * (bends[1] - bends[2]);
    bends[last] = bends[last - 1] + last_ratio * (bends[last - 1] - bends[last - 2]);
    bends
}

impl fmt::Debug for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Taylor(coefficients) => write!(f, "Curve::taylor({coefficients:?})"),
            Kind::Table(omega, _) => write!(f, "Curve::table({} points)", omega.len()),
            Kind::Function(_) => f.write_str("Curve::function"),
        }
    }
}
