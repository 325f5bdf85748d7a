//! Whether LSQR has passed over a column that is short only because of its unit.
//!
//! LSQR stops where the gradient `Aᴴr` is at the rounding of the whole of `A`. At a true solution `r`
//! is also at right angles to each column `aⱼ`, however short. For normal numbers `p`, `(Aᴴp)ⱼ` is
//! about `‖aⱼ‖`, so those angles can be measured for any operator. Where one is off, a second solve
//! with the columns scaled alike shows whether the residual could have been smaller.

use tercet_core::{Complex64, Real, Result, Scalar, Status, View, ViewMut, host_zeros};
use tercet_linalg::fused::axpby;

use super::cycle::Row;
use super::{SolverOptions, lsqr};
use crate::lanczos::{epsilon, random_rows};
use crate::ops::{LinearOperator, by_rows};
use crate::sparse::Matrix;
use crate::workbench::Workbench;

/// The probes that measure a column's length. One alone may find it short by chance.
const PROBES: u64 = 4;

/// A column's cosine with the residual is suspect at this many times what LSQR aims at for the whole.
const SUSPECT: f64 = 30.0;

/// They have nothing in common with the powers of two, so they change every rounding.
const DETOURS: [f64; 2] = [0.618_033_988_749_895, 0.754_877_666_246_693];

/// The operator whose columns are checked.
pub(super) struct Columns<'a, T: Scalar> {
    pub bench: &'a Workbench<'a, T::Real>,
    pub a: &'a dyn LinearOperator<T>,
    /// The caller's own tolerance.
    pub rtol: Option<f64>,
}

impl<T: Scalar> Columns<'_, T> {
    /// Fails each row that has stopped on its gradient with a column still to be resolved.
    pub fn check(&self, residuals: View<'_, T::Real>, rows: &mut [Row]) -> Result<()> {
        let ([m, n], epsilon) = (self.a.shape(), epsilon(self.bench)?);
        let slack = self.rtol.filter(|_| m > n);
        // A loose tolerance on a tall system asks for the small singular values to be left out.
        if n == 0 || slack.is_some_and(|slack| slack > epsilon.sqrt()) {
            return Ok(());
        }
        let aim = lsqr::aim(slack, self.rtol.unwrap_or(super::DEFAULT_RTOL), epsilon).max(epsilon);
        for (index, row) in rows.iter_mut().enumerate() {
            if row.verdict != Some(Status::Ok) || row.residual <= row.tolerance {
                continue;
            }
            let r = residuals.clone().slice(0, index..index + 1, 1)?;
            let gradient = self.sizes(r.clone(), row.residual.recip())?;
            let Some(lengths) = self.lengths_if_suspect(&gradient, SUSPECT * aim)? else {
                continue;
            };
            let least = self.scaled_residual(r, &lengths, row.iterations)?;
            if least < (1.0 - epsilon.sqrt()) * row.residual {
                tracing::warn!(
                    "lsqr: a column is too short beside the others to be resolved. Give the columns similar lengths, as the Jacobi preconditioner does for a tall matrix, or remove a column that is only rounding."
                );
                row.verdict = Some(Status::NotConverged);
            }
        }
        Ok(())
    }

    /// `|Aᴴ(scale·v)|`, on the host.
    fn sizes(&self, v: View<'_, T::Real>, scale: f64) -> Result<Vec<f64>> {
        let (bench, shape) = (self.bench, [1, self.a.shape()[1], T::DTYPE.parts()]);
        let (mut scaled, mut image) = (bench.lease(v.shape())?, bench.lease(&shape)?);
        axpby(bench.call, scale.into(), v, Complex64::ZERO, scaled.view_mut())?;
        by_rows(self.a, &bench.device, true)(scaled.view(), image.view_mut())?;
        let mut host = host_zeros::<T::Real>(shape[1] * shape[2])?;
        bench.call.transfer(image.view(), ViewMut::from_slice(&mut host, shape)?)?;
        let size =
            |parts: &[T::Real]| parts.iter().fold(0.0, |size: f64, part| size.hypot(part.widen()));
        Ok(host.chunks(shape[2]).map(size).collect())
    }

    /// A probe's `|Aᴴp|`, worked out at `detour` times its size.
    fn probe(&self, seed: u64, detour: f64) -> Result<Vec<f64>> {
        let probe = random_rows(self.bench, seed, [1, self.a.shape()[0], T::DTYPE.parts()])?;
        Ok(self.sizes(probe.view(), detour)?.into_iter().map(|size| size / detour).collect())
    }

    /// The columns' lengths, unless each column's share of the gradient is below `cosine` times its length.
    ///
    /// An operator's zero column may come out as rounding. That does not scale with the vector, and counts as 0.
    fn lengths_if_suspect(&self, gradient: &[f64], cosine: f64) -> Result<Option<Vec<f64>>> {
        let (mut lengths, mut probes) = (host_zeros::<f64>(gradient.len())?, Vec::new());
        let is_suspect = |(&slope, &length): (&f64, &f64)| length > 0.0 && slope > cosine * length;
        for seed in 0..PROBES {
            let sizes = self.probe(seed, 1.0)?;
            lengths.iter_mut().zip(&sizes).for_each(|(length, &size)| *length = length.hypot(size));
            if !gradient.iter().zip(&lengths).any(is_suspect) {
                return Ok(None);
            }
            probes.push(sizes);
        }
        let reproducible = epsilon(self.bench)?.sqrt();
        for (seed, sizes) in (0..).zip(&probes) {
            for detour in DETOURS {
                let again = self.probe(seed, detour)?;
                for ((length, size), again) in lengths.iter_mut().zip(sizes).zip(again) {
                    if (again - size).abs() > reproducible * *length {
                        *length = 0.0;
                    }
                }
            }
        }
        Ok(gradient.iter().zip(&lengths).any(is_suspect).then_some(lengths))
    }

    /// What is left of `r` by a fit with the columns scaled alike, given the first solve's `iterations`.
    fn scaled_residual(
        &self,
        r: View<'_, T::Real>,
        lengths: &[f64],
        iterations: usize,
    ) -> Result<f64> {
        let [m, n] = self.a.shape();
        let inverse = |&length: &f64| T::Real::of(if length > 0.0 { length.recip() } else { 0.0 });
        let scales: Vec<_> = lengths.iter().map(inverse).collect();
        let places: Vec<_> = (0..=n).collect();
        let scaling = Matrix::<T>::from_csr(
            [n, n],
            &places,
            &places[..n],
            View::from_slice(&scales.into_iter().map(T::from_real).collect::<Vec<_>>(), [n])?,
        )?;
        let options =
            SolverOptions::default().preconditioner(&scaling).maxiter(2 * iterations + 20);
        let found =
            super::lsqr(&self.bench.device, self.a, r.joined::<T>()?.reshape([m])?, &options)?;
        Ok(found.convergence[0].residual)
    }
}
