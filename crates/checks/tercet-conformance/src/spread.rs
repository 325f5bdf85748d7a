//! Cases for the non-uniform transform.

use std::f64::consts::TAU;

use tercet_core::{Complex64, Real, Result, Scalar, View};
use tercet_operators::ops::Operator;

use crate::matrices::widen;
use crate::{Trial, bounds};

fn length(vector: impl Iterator<Item = Complex64>) -> f64 {
    vector.map(|entry| entry.norm_sqr()).sum::<f64>().sqrt()
}

/// Both ways against the plain sum, on grids of several tiles. Some frequencies are the same, and some lie where the grid wraps.
pub fn sums<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let tight = (4096.0 * bounds::epsilon::<R>()).max(1e-12);
    for (shape, rtol) in
        [(&[601][..], tight), (&[37, 20], tight), (&[13, 6, 15], tight), (&[9, 14, 3], 1e-2)]
    {
        let (axes, size, count) = (shape.len(), shape.iter().product::<usize>(), 67);
        let mut frequencies = trial.random.scalars::<f64>(axes * count);
        for (sample, value) in [0.0, 0.0, 0.5, -0.5, 1.0, -1.0, -1e-9].into_iter().enumerate() {
            frequencies[axes * sample..][..axes].fill(value);
        }
        let entry = |sample: usize, mut at: usize| {
            let mut turns = 0.0;
            for (&n, frequency) in shape.iter().zip(&frequencies[axes * sample..][..axes]).rev() {
                (turns, at) = (turns + frequency * ((at % n) as f64 - (n / 2) as f64), at / n);
            }
            Complex64::cis(-TAU * (turns - f64::round(turns))) / (size as f64).sqrt()
        };
        let forward = Operator::<R>::nufft(shape, &frequencies, rtol)?;
        for (operator, adjoint) in [(forward.adjoint()?, true), (forward, false)] {
            let [rows, columns] = operator.shape();
            let x = trial.random.scalars::<R::Complex>(columns);
            let found =
                operator.apply::<R::Complex>(trial.device, View::from_slice(&x, [columns])?)?;
            let term = |i: usize, j: usize| {
                x[j].convert::<Complex64>() * if adjoint { entry(j, i).conj() } else { entry(i, j) }
            };
            let exact: Vec<Complex64> =
                (0..rows).map(|i| (0..columns).map(|j| term(i, j)).sum()).collect();
            let error = length(
                widen(found.as_slice()?)
                    .into_iter()
                    .zip(&exact)
                    .map(|(found, exact)| found - exact),
            );
            trial
                .tally
                .within_share(error, rtol, length(exact.into_iter()), || operator.to_string());
        }
    }
    Ok(())
}
