//! Cases for occupations, susceptibilities and Berry curvature, on a model of two bands.

use std::f64::consts::TAU;

use tercet_core::{Array, Complex64, Real, Result, Scalar, View};
use tercet_quantum::tb::{Model, SusceptibilityOptions, density_matrix, fermi_level};

use crate::matrices::widen;
use crate::{Trial, bounds};

/// The model's bands lie within this, and are at least 2 apart.
const REACH: f64 = 5.0;

/// `sin kx·σx + sin ky·σy + (mass + cos kx + cos ky)·σz`
fn model(mass: f64) -> Result<Model> {
    let (half, i) = (Complex64::from(0.5), Complex64::new(0.0, 0.5));
    let (x, y) = ([half, -i, -i, -half], [half, -half, half, -half]);
    let adjoint = |[a, b, c, d]: [Complex64; 4]| [a, c, b, d].map(|entry| entry.conj());
    let hoppings = [[mass, 0.0, 0.0, -mass].map(Complex64::from), x, adjoint(x), y, adjoint(y)];
    let cells = [[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]];
    Model::new(&cells, View::from_slice(hoppings.as_flattened(), [5, 2, 2])?, &Default::default())
}

/// Its levels at a mass of 1, each with its projector.
fn levels(k: [f64; 2]) -> [(f64, [Complex64; 4]); 2] {
    let ([x, y], z) = (k.map(|k| (TAU * k).sin()), 1.0 + (TAU * k[0]).cos() + (TAU * k[1]).cos());
    let size = (x * x + y * y + z * z).sqrt();
    [-size, size].map(|e| {
        let off = Complex64::new(x, y);
        (e, [(e + z).into(), off.conj(), off, (e - z).into()].map(|entry| entry / (2.0 * e)))
    })
}

fn times(a: &[Complex64], b: &[Complex64]) -> [Complex64; 4] {
    [0, 1, 2, 3].map(|at| a[at & 2] * b[at & 1] + a[at | 1] * b[at | 2])
}

fn points<R: Real>(trial: &mut Trial<'_>, count: usize) -> Result<(Array<R>, Vec<[f64; 2]>)> {
    let k = trial.array::<R>(&[count, 2])?;
    let wide = k.as_slice()?.chunks(2).map(|k| [k[0].widen(), k[1].widen()]).collect();
    Ok((k, wide))
}

pub fn susceptibility<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let ((k, wide), q, mu, eta) = (points::<R>(trial, 43)?, [0.25, -0.125], 1.5, 0.25);
    let a = trial.array::<R::Complex>(&[3, 2, 2])?;
    let adjoint = a.as_slice()?.chunks(4).flat_map(|m| [0, 2, 1, 3].map(|at| m[at].conjugate()));
    let (adjoint, other) =
        (Array::from_vec(adjoint.collect(), [3, 2, 2])?, trial.array(&[2, 2, 2])?);
    let (energies, shift) = ((0..9).map(|at| f64::from(at - 2)).collect::<Vec<_>>(), q.map(R::of));
    for (b, temperature) in [(&adjoint, 0.25), (&other, 0.5)] {
        let (options, shift) =
            (SusceptibilityOptions::new(temperature, eta).mu(mu), View::from_slice(&shift, [2])?);
        let found = model(1.0)?.susceptibility(
            trial.device,
            shift,
            &energies,
            [a.view(), b.view()],
            k.view(),
            &options,
        )?;
        let (a, b, f) = (widen(a.as_slice()?), widen(b.as_slice()?), |e: f64| {
            1.0 / (1.0 + ((e - mu) / temperature).exp())
        });
        let columns = b.len() / 4;
        for (at, value) in widen(found.as_slice()?).into_iter().enumerate() {
            let (omega, a, b) = (
                energies[at / (3 * columns)],
                &a[at / columns % 3 * 4..][..4],
                &b[at % columns * 4..][..4],
            );
            let mut exact = Complex64::ZERO;
            for &k in &wide {
                for (from, to) in levels(k)
                    .into_iter()
                    .flat_map(|from| levels([k[0] + q[0], k[1] + q[1]]).map(|to| (from, to)))
                {
                    let loop_ = times(&times(&from.1, a), &times(&to.1, b));
                    exact += (f(from.0) - f(to.0)) * (loop_[0] + loop_[3])
                        / Complex64::new(omega + from.0 - to.0, eta);
                }
            }
            let [a, b] = [a, b].map(|m| m.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt());
            let bound = bounds::susceptibility::<R::Complex>(
                2,
                wide.len(),
                [eta / REACH, temperature / REACH],
            ) * a
                * b
                / eta;
            trial.tally.within((value - exact / wide.len() as f64).norm(), bound, || {
                format!("χ at {omega}")
            });
        }
    }
    Ok(())
}

pub fn occupations<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, (k, wide)) = (trial.device, points::<R>(trial, 597)?);
    let eigen = model(1.0)?.eigh(device, device.asarray(k.view())?.view())?;
    let rounding = bounds::eigh::<R>(2) * REACH;
    for (filling, temperature) in [(1.0, 0.0), (1.0, 1e-300), (1.0, 0.05), (1.3, 0.25)] {
        let mu = fermi_level(device, eigen.values.view(), filling, temperature)?;
        if filling == 1.0 {
            trial.tally.within(mu.abs(), rounding, || format!("μ in the gap at T = {temperature}"));
        }
        let found =
            density_matrix(device, eigen.values.view(), eigen.vectors.view(), mu, temperature)?;
        let (found, bound) =
            (widen(device.to_host(found.view())?.as_slice()?), rounding / temperature.max(0.25));
        let mut electrons = 0.0;
        for (&k, found) in wide.iter().zip(found.chunks(4)) {
            let terms = levels(k).map(|(e, projector)| {
                projector.map(|entry| entry / (1.0 + ((e - mu) / temperature).exp().min(1e100)))
            });
            let error = (0..4)
                .map(|at| (found[at] - terms[0][at] - terms[1][at]).norm())
                .fold(0.0, crate::matrices::worse);
            trial.tally.within(error, bound, || format!("the density matrix at {k:?}"));
            electrons += terms.iter().map(|term| term[0].re + term[3].re).sum::<f64>();
        }
        trial.tally.within((electrons / wide.len() as f64 - filling).abs(), bound, || {
            format!("the filling {filling}")
        });
    }
    Ok(())
}

pub fn curvature<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (mesh, options) = ([11, 14], Default::default());
    let found = model(1.0)?.berry_curvature::<R>(trial.device, 0..1, mesh, &options)?;
    let mut total = 0.0;
    for (at, value) in found.as_slice()?.iter().enumerate() {
        let corner = |[i, j]: [usize; 2]| {
            levels([(at / 14 + i) as f64 / 11.0, (at % 14 + j) as f64 / 14.0])[0].1
        };
        let round = times(
            &times(&corner([0, 0]), &corner([1, 0])),
            &times(&corner([1, 1]), &corner([0, 1])),
        );
        let flux = -(round[0] + round[3]).arg();
        trial.tally.within(
            (value.widen() / 154.0 - flux).abs(),
            bounds::flux::<R>(2, 2.0 / REACH),
            || format!("plaquette {at}"),
        );
        total += flux / TAU;
    }
    for (mass, expected) in [(1.0, total.round()), (-1.0, -total.round()), (3.0, 0.0)] {
        let number = model(mass)?.chern_number::<R>(trial.device, 0..1, None, &options)?;
        trial.tally.require(number as f64 == expected && total.abs() > 0.5, || {
            format!("C = {number} at mass {mass}")
        });
    }
    Ok(())
}
