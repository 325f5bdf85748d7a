//! Cases for the Bloch phases, and for the bands that are built on them.

use std::f64::consts::TAU;

use tercet_core::{Call, Complex64, Context, Real, Result, View};
use tercet_linalg::eigh::eigvalsh;
use tercet_quantum::tb::Model;

use crate::matrices::{defects, widen, worse};
use crate::{Random, Trial, bounds};

fn compute_phases<R: Real>(
    device: &Context,
    k: &[R],
    cells: &[R],
    dimensions: usize,
) -> Result<Vec<R>> {
    let (points, count) = (k.len() / dimensions, cells.len() / dimensions);
    let k = device.asarray(View::from_slice(k, [points, dimensions])?)?;
    let cells = device.asarray(View::from_slice(cells, [dimensions, count])?)?;
    let mut phases = device.zeros([points, 2, count])?;
    let call = Call::begin(device, "phases", R::DTYPE, points)?;
    call.real_kernels::<R>().bloch_phases(&call, k.view(), cells.view(), phases.view_mut())?;
    device.to_host(phases.view())?.into_vec()
}

fn doubles<R: Real>(numbers: impl IntoIterator<Item = R>) -> Vec<f64> {
    numbers.into_iter().map(Real::widen).collect()
}

pub fn phases<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for (dimensions, count, reach) in
        [(1, 1, 1.0), (2, 7, 3.0), (3, 67, 9.0), (2, 61, 4.0), (3, 131, 5.0), (8, 17, 1000.0)]
    {
        let cells: Vec<R> = (0..dimensions * count)
            .map(|_| R::of((trial.random.real() * reach).ceil() + f64::from(count == 1)))
            .collect();
        let mut k: Vec<R> = (0..dimensions * 200)
            .map(|index| R::of(trial.random.real() * if index % 3 == 0 { 1e4 } else { 1.0 }))
            .collect();
        let special = [0.0, 0.125, 0.25, -0.375, 0.5, -0.5, 1.0, 1e20, 1e-30];
        k.extend(special.iter().flat_map(|&x| vec![R::of(x); dimensions]));
        let (found, expected) = (
            compute_phases(trial.device, &k, &cells, dimensions)?,
            compute_phases(trial.oracle, &k, &cells, dimensions)?,
        );
        for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
            let point =
                doubles(k[index / (2 * count) * dimensions..][..dimensions].iter().copied());
            let cell = doubles(cells[index % count..].iter().step_by(count).copied());
            trial.tally.within(
                (found.widen() - expected.widen()).abs(),
                bounds::phase::<R>(&point, &cell),
                || format!("k = {point:?}, R = {cell:?}"),
            );
        }
        for bad in [R::nan(), R::infinity()] {
            k[dimensions - 1] = bad;
            let found = compute_phases(trial.device, &k[..dimensions], &cells, dimensions)?;
            trial.tally.require(found.iter().all(|phase| phase.is_nan()), || {
                format!("k = {bad:?} does not give NaN")
            });
        }
    }
    Ok(())
}

/// A Hermitian model with complex hoppings to `pairs` pairs of cells, and an on-site matrix.
fn random_model(random: &mut Random, dimensions: usize, n: usize, pairs: usize) -> Result<Model> {
    let (mut cells, mut hoppings) = (Vec::new(), Vec::new());
    for pair in 0..=pairs {
        let cell: Vec<i32> =
            (0..dimensions).map(|_| (random.real() * 5.0) as i32 * i32::from(pair > 0)).collect();
        let block = random.scalars::<Complex64>(n * n);
        cells.extend([cell.iter().map(|index| -index).collect(), cell]);
        hoppings.extend((0..n * n).map(|index| block[index % n * n + index / n].conj()));
        hoppings.extend(block);
    }
    Model::new(&cells, View::from_slice(&hoppings, [cells.len(), n, n])?, &Default::default())
}

pub fn models<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for (dimensions, n, pairs, points) in
        [(1, 1, 2, 5), (2, 2, 3, 70), (3, 5, 40, 33), (3, 27, 9, 4)]
    {
        let model = random_model(&mut trial.random, dimensions, n, pairs)?;
        let k = trial.random.scalars::<R>(points * dimensions);
        let view = View::from_slice(&k, [points, dimensions])?;
        let matrices = widen(model.hamiltonian(trial.device, view.clone())?.as_slice()?);
        let bands = doubles(model.bands(trial.device, view.clone())?.into_vec()?);
        let eigen = model.eigh(trial.device, view)?;
        let (values, states) =
            (doubles(eigen.values.into_vec()?), widen(eigen.vectors.as_slice()?));

        let blocks = || model.hoppings().as_slice().map(|all| all.chunks(n * n));
        let weight: f64 =
            blocks()?.map(|block| block.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()).sum();
        for (point, k) in doubles(k.iter().copied()).chunks(dimensions).enumerate() {
            let (mut exact, mut phase_bound) = (vec![Complex64::ZERO; n * n], 0.0);
            for (cell, block) in model.cells().zip(blocks()?) {
                let cell: Vec<f64> = cell.iter().map(|&index| index.into()).collect();
                let turns: f64 = k.iter().zip(&cell).map(|(k, cell)| (k - k.round()) * cell).sum();
                exact.iter_mut().zip(block).for_each(|(sum, entry)| {
                    *sum += entry * Complex64::cis(TAU * (turns - turns.round()))
                });
                phase_bound = bounds::phase::<R>(k, &cell).max(phase_bound);
            }
            let what = |measure: &str| format!("{measure} of {n} orbitals at k = {k:?}");
            let bound = weight * bounds::hamiltonian::<R>(model.cells().len(), phase_bound);
            let error = matrices[point * n * n..]
                .iter()
                .zip(&exact)
                .map(|(found, exact)| (found - exact).norm_sqr())
                .sum::<f64>();
            trial.tally.within(error.sqrt(), bound, || what("H(k)"));

            let bound = bound + 2.0 * weight * bounds::eigh::<R>(n);
            let levels =
                eigvalsh(trial.oracle, View::from_slice(&exact, [n, n])?, &Default::default())?
                    .values
                    .into_vec()?;
            let error = bands[point * n..]
                .iter()
                .zip(levels)
                .map(|(found, exact)| (found - exact).abs())
                .fold(0.0, worse);
            trial.tally.within(error, bound, || what("the bands"));
            let (residual, orthogonality) =
                defects(&exact, &values[point * n..][..n], &states[point * n * n..][..n * n]);
            trial.tally.within(residual, bound, || what("the states' residual"));
            trial
                .tally
                .within(orthogonality, bounds::eigh::<R>(n), || what("the states' orthogonality"));
        }
    }
    Ok(())
}
