//! Linear coupling between modes.

use std::fmt;
use std::sync::Arc;

use tercet_core::{Complex64, Result};

use super::Tables;
use super::bins::Bins;
use crate::invalid;
use crate::propagation::Profile;

type Vectorised = dyn Fn(&[f64], f64, usize) -> Result<Vec<Complex64>> + Send + Sync;

/// A matrix κ over the modes, in 1/m, which adds `iκa` to `∂a/∂z`. A Hermitian one conserves power.
#[derive(Clone)]
pub struct Coupling {
    function: Arc<Vectorised>,
    varies: bool,
}

impl Coupling {
    /// The same entries, in row-major order, at each frequency and position.
    pub fn matrix(entries: &[Complex64]) -> Self {
        let entries = entries.to_vec();
        Self { function: Arc::new(move |_, _, _| Ok(entries.clone())), varies: false }
    }

    /// `function(ω, z, entries)` fills in a matrix of zeros. It is tabulated before a run.
    pub fn function(function: impl Fn(f64, f64, &mut [Complex64]) + Send + Sync + 'static) -> Self {
        Self::vectorised(move |omega, z, modes| {
            let mut all = vec![Complex64::ZERO; omega.len() * modes * modes];
            all.chunks_mut(modes * modes)
                .zip(omega)
                .for_each(|(own, &omega)| function(omega, z, own));
            Ok(all)
        })
    }

    /// Of the frequencies, z and the number of modes. It gives one matrix, or one for each frequency.
    #[doc(hidden)]
    pub fn vectorised(
        function: impl Fn(&[f64], f64, usize) -> Result<Vec<Complex64>> + Send + Sync + 'static,
    ) -> Self {
        Self { function: Arc::new(function), varies: true }
    }

    /// Tables that suit it too.
    pub(super) fn scout<'a>(
        &self,
        tables: Tables<'a>,
        bins: &Bins<'_>,
        modes: usize,
    ) -> Result<Tables<'a>> {
        if !self.varies {
            return Ok(tables);
        }
        let omega = [bins.grid.omega0()];
        tables.with_function(|z| {
            // A few sums stand for a large matrix. What is wrong with it is said once it is tabulated.
            let values =
                (self.function)(&omega, z, modes)?.into_iter().filter(|own| own.is_finite());
            let sum: Complex64 =
                values.zip(1..).map(|(own, k)| own * Complex64::cis(f64::from(k))).sum();
            Ok(vec![sum.re, sum.im])
        })
    }

    /// `iκ`, as `(modes, modes)` or `(bins, modes, modes)`.
    pub(super) fn term(
        &self,
        (subject, tables): (&str, &Tables<'_>),
        bins: &Bins<'_>,
        modes: usize,
    ) -> Result<Profile> {
        let size = modes * modes;
        let kappa = tables.of(self.varies, |z| {
            let values = (self.function)(&bins.omega, z, modes)?;
            let problem = if values.len() != size
                && !(self.varies && values.len() == size * bins.omega.len())
            {
                format!(
                    "the coupling needs a matrix of {modes} × {modes}, not {} entries",
                    values.len()
                )
            } else if !values.iter().all(|value| value.is_finite()) {
                format!("the coupling is not finite at z = {z} m")
            } else {
                return Ok(values);
            };
            Err(invalid(subject, problem))
        })?;
        kappa.map_rows(|row, _, entries| {
            let entry = |at: usize| bins.stored(Complex64::I * row[at]);
            if row.len() == size {
                return entries.extend((0..size).map(entry));
            }
            for bin in bins.numbers() {
                entries.extend(
                    (0..size).map(|at| bin.map_or(Complex64::ZERO, |bin| entry(bin * size + at))),
                );
            }
        })
    }
}

impl fmt::Debug for Coupling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.varies { "Coupling::function" } else { "Coupling::matrix" })
    }
}
