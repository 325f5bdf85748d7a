//! Cases for conductivities and invariants, on a Chern insulator whose Hamiltonian is `d·σ`.

use std::f64::consts::TAU;

use tercet_core::{Complex64, Real, Result, Scalar, View};
use tercet_operators::kpm::{ConductivityOptions, conductance_unit, conductivity};
use tercet_quantum::tb::{
    DosOptions, HallOptions, Lattice, Model, ModelOptions, OpticalOptions, SupercellOptions,
};

use crate::{Trial, bounds};

/// The bands' size over their gap, at a mass of 1.
const CONDITION: f64 = 2.5;

/// `d = (sin kₓ, sin k_y, mass + cos kₓ + cos k_y)`, and with `spins` = 2 also its time reverse.
fn model(mass: f64, spins: usize) -> Result<Model> {
    let (one, i, zero, n) = (Complex64::ONE / 2.0, Complex64::I / 2.0, Complex64::ZERO, 2 * spins);
    let blocks = [
        [mass.into(), zero, zero, (-mass).into()],
        [one, -i, -i, -one],
        [one, i, i, -one],
        [one, -one, one, -one],
        [one, one, -one, -one],
    ];
    let entry = |at: usize| {
        let (block, row, column) = (blocks[at / (n * n)], at / n % n, at % n);
        let own: Complex64 = block[row % 2 * 2 + column % 2];
        [[own, zero], [zero, own.conj()]][row / 2][column / 2]
    };
    let hoppings: Vec<_> = (0..5 * n * n).map(entry).collect();
    let options = ModelOptions::default().lattice(Lattice::new(&[[1.0, 0.0], [0.0, 1.0]])?);
    let cells = [[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]];
    Model::new(
        &cells,
        View::from_slice(&hoppings, [5, n, n])?,
        &options.positions(&vec![[0.25; 2]; n]),
    )
}

/// At each point of a mesh, `|d|`, the lower band's curvature, and its metric along x.
fn closed_form(mesh: [usize; 2]) -> impl Iterator<Item = [f64; 3]> {
    (0..mesh[0] * mesh[1]).map(move |at| {
        let (sx, cx) = (TAU * (at / mesh[1]) as f64 / mesh[0] as f64).sin_cos();
        let (sy, cy) = (TAU * (at % mesh[1]) as f64 / mesh[1] as f64).sin_cos();
        let z = 1.0 + cx + cy;
        let size = (sx * sx + sy * sy + z * z).sqrt();
        let curvature = (sx * sx * cy + sy * sy * cx + z * cx * cy) / (2.0 * size.powi(3));
        [size, curvature, (1.0 - (sx * (cx - z) / size).powi(2)) / (4.0 * size * size)]
    })
}

pub fn sums<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (model, mesh, unit) = (model(1.0, 1)?, [9, 14], conductance_unit(2));
    let (share, mean) =
        (bounds::conductivity::<R>(2, CONDITION), |term: &dyn Fn([f64; 3]) -> f64| {
            closed_form(mesh).map(term).sum::<f64>() / 126.0
        });
    let levels = [0.0, -1.45, 2.1, 9.0];
    for temperature in [0.0, 0.3] {
        let options = HallOptions::default().temperature(temperature);
        let found = model.hall_conductivity::<R>(trial.device, &levels, &mesh, &options)?;
        for (row, mu) in found.as_slice()?.chunks(3).zip(levels) {
            let filled = |level: f64| 1.0 / (1.0 + ((level - mu) / temperature).exp());
            let exact =
                -unit * mean(&|[size, curvature, _]| (filled(-size) - filled(size)) * curvature);
            let error =
                (row[2].widen() - exact).abs() + row[0].widen().abs() + row[1].widen().abs();
            trial.tally.within_share(error, share, unit / TAU, || {
                format!("Hall at {mu} and {temperature}")
            });
        }
    }
    let omega = [0.0, 2.5, 7.0];
    let found = model.optical_conductivity::<R>(
        trial.device,
        &omega,
        &mesh,
        &OpticalOptions::new(0.0, 1.0),
    )?;
    for (tensor, omega) in found.as_slice()?.chunks(9).zip(omega) {
        let z = Complex64::new(omega, 1.0);
        let term = |[size, _, metric]: [f64; 3]| {
            -4.0 * unit * Complex64::I * z * size * metric / (4.0 * size * size - z * z)
        };
        let exact = Complex64::new(mean(&|own| term(own).re), mean(&|own| term(own).im));
        let error = (tensor[0].convert::<Complex64>() - exact).norm();
        trial.tally.within_share(error, share, unit, || format!("optical at {omega}"));
    }
    let (energy, spin) = ([R::of(1.5)], [1.0, 0.0, 0.0, 1.0].map(Complex64::from));
    let (energy, spin) = (View::from_slice(&energy, [1])?, View::from_slice(&spin, [1, 2, 2])?);
    let found =
        model.projected_dos(trial.device, energy, &mesh, spin, &DosOptions::gaussian(1.0))?;
    let gaussians = |[size, ..]: [f64; 3]| {
        [size, -size].iter().map(|own| (-(own - 1.5).powi(2) / 2.0).exp()).sum()
    };
    for density in [found.total, found.weights] {
        let error = (density.as_slice()?[0].widen() - mean(&gaussians) / TAU.sqrt()).abs();
        trial.tally.within_share(error, share, 1.0, || "the density of states".into());
    }
    Ok(())
}

pub fn invariants<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    if R::DTYPE.is_double() {
        let options = Default::default();
        let found =
            model(1.0, 1)?.hall_conductivity_within::<R>(trial.device, &[0.0], 1e-6, &options)?;
        let sign = closed_form([9, 14]).map(|own| own[1]).sum::<f64>().signum();
        let error = (found.value.as_slice()?[2].widen() / conductance_unit(2) * TAU + sign).abs();
        trial.tally.within(error, 1e-6, || "the refined Hall sum".into());
    }
    // Inversion fixes the centres on two lines, at the orbitals or half a cell away.
    let centres =
        model(1.0, 1)?.wilson_loop::<R>(trial.device, 0..1, [30, 2], &Default::default())?;
    for (found, exact) in centres.as_slice()?.iter().zip([0.25, 0.75]) {
        let bound = 30.0 * bounds::flux::<R>(2, 1.0 / CONDITION);
        trial.tally.within((found.widen() - exact).abs(), bound, || "a Wannier centre".into());
    }
    for (mass, exact) in [(1.0, 1), (3.0, 0)] {
        let found = model(mass, 2)?.z2::<R>(trial.device, 0..2)?;
        trial.tally.require(found == [exact], || format!("Z₂ is {found:?} at mass {mass}"));
    }
    Ok(())
}

pub fn sample<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (model, shape, terms) = (model(1.0, 1)?, [5, 7], 24);
    let options = SupercellOptions::default().disorder(1.0);
    let (h, geometry) = (
        model.supercell::<R::Complex>(trial.oracle, &shape, &options)?,
        model.geometry(&shape, &options)?,
    );
    let options = ConductivityOptions::default().directions([0, 1]).num_vectors(2);
    let [found, expected] = [trial.device, trial.oracle]
        .map(|device| conductivity(device, &h, &geometry, terms, &options)?.at(&[-1.0, 0.0], 0.0));
    for (found, expected) in found?.value.as_slice()?.iter().zip(expected?.value.as_slice()?) {
        let share = bounds::sample_conductivity::<R>(terms);
        trial.tally.within_share((found - expected).abs(), share, conductance_unit(2), || {
            "Kubo–Bastin".into()
        });
    }
    Ok(())
}
