//! Cases for the Green's functions, on chains, whose answers are known.

use std::f64::consts::PI;

use tercet_core::{Array, Complex64, Real, Result, Scalar, Status};
use tercet_quantum::green::{
    Lead, ResolventOptions, SurfaceOptions, TransmissionOptions, resolvent, surface, transmission,
};

use crate::iterative::ring;
use crate::matrices::widen;
use crate::{Depth, Trial, bounds};

/// The end of a chain with hopping 1.
pub(crate) fn chain(z: Complex64) -> Complex64 {
    (z - (z - 2.0).sqrt() * (z + 2.0).sqrt()) / 2.0
}

/// `Σ f(mode)·v·vᴴ` over the waves on a ring of `n` sites.
fn in_modes(n: usize, f: impl Fn(usize) -> Complex64) -> Vec<Complex64> {
    let by_distance: Vec<Complex64> = (0..n)
        .map(|d| {
            (0..n).map(|m| f(m) * Complex64::cis(2.0 * PI * (m * d % n) as f64 / n as f64)).sum()
        })
        .collect();
    (0..n * n).map(|at| by_distance[(at / n + n - at % n) % n] / n as f64).collect()
}

fn matrix<T: Scalar>(n: usize, f: impl Fn(usize) -> Complex64) -> Result<Array<T>> {
    Array::from_vec(in_modes(n, f).iter().map(|entry| entry.convert()).collect(), [n, n])
}

/// The centre of a mode's band. No energy of these cases lies within 0.04 of an edge.
fn centre(mode: usize) -> f64 {
    [0.0, 0.35, -1.15, 2.65][mode % 4]
}

/// The last mode of several does not hop, so that the hopping block is singular.
fn hopping(n: usize, mode: usize) -> Complex64 {
    Complex64::cis(mode as f64) * f64::from(n == 1 || mode + 1 < n)
}

/// At the first three, a short chain has a level, and decimation fails.
const ENERGIES: [f64; 7] = [0.0, 0.35, 1.0, -1.7, 1.9, 3.3, -7.0];

/// The residual that is asked for: that of a few products, so that the bounds are known beforehand.
fn tolerance<R: Real>(order: usize) -> f64 {
    32.0 * bounds::gemm::<R>(order)
}

fn distance(found: &[Complex64], exact: &[Complex64]) -> f64 {
    found.iter().zip(exact).map(|(a, b)| (a - b).norm_sqr()).sum::<f64>().sqrt()
}

pub fn leads<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let orders: &[usize] =
        if trial.depth == Depth::Full { &[1, 2, 3, 7, 16, 32, 34] } else { &[1, 3, 9] };
    let energies = [&ENERGIES[..], &[f64::NAN]].concat();
    for (&n, eta) in orders.iter().zip([1e-12, 1e-6, 1e-3].into_iter().cycle()) {
        let h0 = matrix::<R::Complex>(n, |mode| centre(mode).into())?;
        let h1 = matrix(n, |mode| hopping(n, mode))?;
        // The mode that does not hop has a pole at its centre.
        let energies: Vec<_> =
            energies.iter().copied().filter(|&e| n == 1 || e != centre(n - 1)).collect();
        let rtol = tolerance::<R>(n);
        let options = SurfaceOptions::default().rtol(rtol);
        let found = surface(trial.device, h0.view(), h1.view(), &energies, eta, &options)?;
        let failures = found.statuses.failures();
        trial.tally.require(failures == [(energies.len() - 1, Status::NotFinite)], || {
            format!("order {n} has the failures {failures:?}")
        });
        for (at, &energy) in energies[..energies.len() - 1].iter().enumerate() {
            for (sides, all) in [(1.0, &found.surface), (2.0, &found.bulk)] {
                let exact = in_modes(n, |mode| {
                    let z = Complex64::new(energy - centre(mode), eta);
                    (z - sides * hopping(n, mode).norm_sqr() * chain(z)).inv()
                });
                let (own, size) = (
                    widen(&all.as_slice()?[at * n * n..][..n * n]),
                    distance(&exact, &vec![Complex64::ZERO; n * n]),
                );
                let share = bounds::lead::<R::Complex>(n, rtol);
                trial.tally.within_share(distance(&own, &exact), share, size, || {
                    format!("order {n} at {energy}")
                });
            }
        }
    }
    Ok(())
}

/// One cell of a clean wire is raised by 1, which leaves `v²/(v² + 1)` of a mode of velocity `v`.
pub fn impurity<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (n, eta, energies) = (3, 1e-13, &ENERGIES[..6]);
    let [clean, raised] =
        [0.0, 1.0].map(|rise| matrix::<R::Complex>(n, |mode| (centre(mode) + rise).into()));
    let (clean, raised, h1) = (clean?, raised?, matrix(n, |mode| Complex64::cis(mode as f64))?);
    let lead = Lead::new(clean.view(), h1.view());
    let rtol = 0.5 * tolerance::<R>(n);
    let options = TransmissionOptions::default().ldos(true).rtol(rtol);
    let (onsite, hoppings) =
        ([&clean, &raised, &clean, &clean].map(Array::view), vec![h1.view(); 3]);
    let found =
        transmission(trial.device, &onsite, &hoppings, [&lead; 2], energies, eta, &options)?;
    let ldos = found.ldos.as_ref().map_or(Ok(&[][..]), Array::as_slice)?;
    for (at, &energy) in energies.iter().enumerate() {
        let modes = || (0..n).map(|mode| Complex64::new(energy - centre(mode), eta));
        let exact: f64 =
            modes().map(|z| (4.0 - z.re * z.re).max(0.0)).map(|v2| v2 / (v2 + 1.0)).sum();
        let density =
            modes().map(|z| -(z - 1.0 - 2.0 * chain(z)).inv().im / PI).sum::<f64>() / n as f64;
        let bound = 4.0 * n as f64 * bounds::lead::<R::Complex>(n, rtol + eta);
        trial.tally.within((found.transmission[at].widen() - exact).abs(), bound, || {
            format!("T({energy})")
        });
        trial.tally.within((ldos[at * 4 * n + n + 1].widen() - density).abs(), bound, || {
            format!("the density at {energy}")
        });
    }
    Ok(())
}

/// On a ring, `G[j + d, j] = (λᵈ + λⁿ⁻ᵈ)/((z + 2λ)(1 − λⁿ))` with `λ = −g`, up to the phases of the hoppings.
pub fn elements<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (n, eta, rtol) = (37, 0.25, bounds::epsilon::<T>().powf(0.6));
    let (h, wanted) = (ring::<T>(n, |_| 0.0)?.0, [[5, 5], [9, 5], [36, 0], [20, 20]]);
    let options = ResolventOptions::default().rtol(rtol);
    let found = resolvent::<T>(trial.device, &h, &ENERGIES, eta, &wanted, &options)?;
    trial.tally.require(found.statuses.all_ok(), || format!("{:?}", found.statuses));
    for (at, value) in widen(found.value.as_slice()?).into_iter().enumerate() {
        let (z, [row, column]) = (Complex64::new(ENERGIES[at / 4], eta), wanted[at % 4]);
        let (decay, d) = (-chain(z), (row - column) as i32);
        let phase = Complex64::cis(f64::from(d) * f64::from(T::DTYPE.is_complex()));
        let exact = phase * (decay.powi(d) + decay.powi(n as i32 - d))
            / ((z + 2.0 * decay) * (1.0 - decay.powi(n as i32)));
        // No element exceeds 1/η. The call's own estimate may only narrow the bound.
        let bound = found.error[at / 4].min(rtol / eta) + bounds::gemm::<T>(3) / (eta * eta);
        trial.tally.within((value - exact).norm(), bound, || format!("G[{row}, {column}] at {z}"));
    }
    Ok(())
}
