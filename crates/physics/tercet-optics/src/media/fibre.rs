//! A single-mode fibre.

use tercet_core::{Call, Complex64, Result};

use super::bins::Bins;
use super::curve::Interpolation::Linear;
use super::{Curve, Tables, axes, check_polarisations, dispersion, several};
use crate::propagation::{FitOptions, Profile};
use crate::{Absorber, Grid, Medium, Problem, Raman, check_finite, check_positive, invalid};

const SUBJECT: &str = "Fibre";

/// A fibre, in which an envelope in √W obeys
/// `∂Ã/∂z = (iβ − α/2)Ã + iγ(1 + τ(ω − ω₀))·F[A((1 − f)|A|² + f·h∗|A|²)]`.
#[derive(Clone, Debug)]
pub struct Fibre {
    length: f64,
    beta: Curve,
    gamma: Curve,
    loss: Curve,
    raman: Option<Raman>,
    shock: f64,
    third_harmonic: bool,
    polarisations: usize,
    birefringence: Vec<f64>,
    tables: FitOptions,
}

impl Fibre {
    /// With the propagation constant `beta` in 1/m, of which the frame's motion is taken off, and `gamma` in 1/(W·m).
    pub fn new(length: f64, beta: Curve, gamma: impl Into<Curve>) -> Self {
        Self {
            length,
            beta,
            gamma: gamma.into(),
            loss: 0.0.into(),
            raman: None,
            shock: 0.0,
            third_harmonic: false,
            polarisations: 1,
            birefringence: Vec::new(),
            tables: FitOptions::default(),
        }
    }

    /// The loss of power, α, in 1/m. A negative one is gain.
    #[must_use]
    pub fn loss(self, loss: impl Into<Curve>) -> Self {
        Self { loss: loss.into(), ..self }
    }

    /// The delayed response.
    #[must_use]
    pub fn raman(self, raman: Raman) -> Self {
        Self { raman: Some(raman), ..self }
    }

    /// The time τ of self-steepening: by default 0. With 1/ω₀ the number of photons is conserved.
    #[must_use]
    pub fn shock(self, shock: f64) -> Self {
        Self { shock, ..self }
    }

    /// Whether an envelope makes its third harmonic. A field with its carrier always does.
    #[must_use]
    pub fn third_harmonic(self, third_harmonic: bool) -> Self {
        Self { third_harmonic, ..self }
    }

    /// 1, or 2 for a field with two linear polarisations.
    #[must_use]
    pub fn polarisations(self, polarisations: usize) -> Self {
        Self { polarisations, ..self }
    }

    /// The Taylor coefficients of `β_x − β_y`, from order 0. Each polarisation gets half.
    #[must_use]
    pub fn birefringence(self, coefficients: &[f64]) -> Self {
        Self { birefringence: coefficients.to_vec(), ..self }
    }

    /// The tolerance and the kinks with which functions of z are tabulated.
    #[must_use]
    pub fn tables(self, tables: FitOptions) -> Self {
        Self { tables, ..self }
    }

    /// The numbers among its properties.
    fn describe(&self) -> Vec<(&'static str, Vec<f64>)> {
        let curves = [("beta", &self.beta), ("gamma", &self.gamma), ("loss", &self.loss)];
        let curves =
            curves.into_iter().filter_map(|(name, own)| Some((name, own.coefficients()?.to_vec())));
        let plain = [("shock", vec![self.shock]), ("birefringence", self.birefringence.clone())];
        let raman = self.raman.iter().flat_map(Raman::describe);
        curves.chain(plain).chain(raman).filter(|own| !own.1.is_empty()).collect()
    }

    fn linear(&self, tables: &Tables<'_>, bins: &Bins<'_>) -> Result<Profile> {
        let (name, at) = ((SUBJECT, "birefringence", Linear), [bins.grid.omega0(), 0.0]);
        let split = Curve::taylor(&self.birefringence).sample(name, &bins.omega, at)?;
        let shifts = [0.5, -0.5].map(|share| split.iter().map(|own| share * own).collect());
        let mode = [self.beta.clone(), self.loss.clone()];
        dispersion::linear((SUBJECT, tables), bins, &[mode], &shifts[..self.polarisations])
    }

    fn prefactor(&self, tables: &Tables<'_>, bins: &Bins<'_>) -> Result<Profile> {
        let (omega, omega0) = (&bins.omega, bins.grid.omega0());
        let gamma = tables.of_reals(self.gamma.varies(), |z| {
            self.gamma.sample((SUBJECT, "gamma", Linear), omega, [omega0, z])
        })?;
        let factor = Complex64::I / bins.grid.points() as f64;
        gamma.map_rows(|row, _, entries| {
            entries.extend(
                bins.row(|at| factor * row[at] * (1.0 + self.shock * (omega[at] - omega0))),
            );
        })
    }
}

impl Medium for Fibre {
    fn shape(&self) -> Result<Vec<usize>> {
        check_positive(SUBJECT, "the length", self.length)?;
        self.describe()
            .iter()
            .try_for_each(|(name, values)| check_finite(SUBJECT, name, values))?;
        if self.polarisations == 1 && !self.birefringence.is_empty() {
            return Err(invalid(SUBJECT, "birefringence needs two polarisations"));
        }
        check_polarisations(SUBJECT, self.polarisations)
            .map(|()| axes([several(self.polarisations)]))
    }

    fn translate(&self, call: &Call<'_>, grid: &Grid, absorber: &Absorber) -> Result<Problem> {
        let are_series =
            [&self.beta, &self.gamma, &self.loss].iter().all(|own| own.coefficients().is_some());
        let open = grid.open_bins(self.third_harmonic || !are_series);
        let bins = Bins::new(grid, open, self.third_harmonic, (absorber, self.length))?;
        let mut tables = Tables::new(call, self.length, &self.tables);
        for (name, curve) in
            [("beta", &self.beta), ("gamma", &self.gamma), ("the loss", &self.loss)]
        {
            tables = tables.with_curve([SUBJECT, name], curve, &bins)?;
        }
        let (raman, mut warnings) =
            (self.raman.as_ref().filter(|raman| raman.fraction() > 0.0), Vec::new());
        let (padded, kerr) = raman
            .map_or((0, 1.0), |raman| (raman.padded(grid, absorber.wraps), 1.0 - raman.fraction()));
        let filters = raman
            .map(|raman| raman.filters(call, (grid, padded), self.polarisations, &mut warnings));
        let is_added = self.third_harmonic && !grid.is_carrier_resolved();
        Ok(Problem {
            grid: grid.clone(),
            polarisations: self.polarisations,
            linear: self.linear(&tables, &bins)?,
            prefactor: self.prefactor(&tables, &bins)?,
            open: bins.mask(),
            cubic: [kerr, if is_added { kerr / 3.0 } else { 0.0 }],
            padded,
            filters: filters.transpose()?.unwrap_or_default(),
            absorption: absorber.in_time(grid, self.length),
            length: self.length,
            transverse: None,
            description: self
                .describe()
                .into_iter()
                .map(|(name, own)| (name.into(), own))
                .collect(),
            warnings,
        })
    }
}
