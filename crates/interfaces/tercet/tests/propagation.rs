//! Properties of the propagation engine, on random equations and pulses.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tercet::optics::{
    self, Along, Capillary, CrossSection, Curve, Fibre, Filling, FreeSpace, Gas, Grid, Ionisation,
    Medium, PropagateOptions, Raman,
};
use tercet::propagation::{FitOptions, Method, Profile, StepOptions, propagate};
use tercet::{Complex64, ComputeBackend, Context, Device, View, ViewMut};

fn device() -> Device {
    Device::open(ComputeBackend::CpuMulti.resolve()).unwrap()
}

fn methods() -> impl Strategy<Value = Method> {
    prop_oneof![Just(Method::Adams), Just(Method::RungeKutta)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_table_follows_its_function_on_both_sides_of_a_kink(rate in 0.0..200.0, kink in 0.01..0.99, z in 0.0..1.0) {
        let exact = |z: f64| Complex64::cis(rate * z) * if z < kink { 1.0 } else { z };
        let fill = |z, values: &mut [Complex64]| {
            values.fill(exact(z));
            Ok(())
        };
        let profile = Profile::fit(2, [0.0, 1.0], fill, &FitOptions::default().kinks(&[kink])).unwrap();
        for z in [z, kink, kink.next_down(), 1.0] {
            prop_assert!((profile.at(z)[1] - exact(z)).norm() < 3e-12);
        }
    }

    /// How `u′ = (a + b·z + c)u` is split between the operator and the source does not matter.
    #[test]
    fn a_linear_equation_is_an_exponential(
        [a, b, c] in proptest::array::uniform3((-2.0..0.5, -20.0..20.0).prop_map(|(re, im)| Complex64::new(re, im))),
        middle in 0.001..0.999,
        method in methods(),
    ) {
        let (device, planes) = (device(), [0.0, middle, 1.0]);
        let fill = |z: f64, values: &mut [Complex64]| {
            values.fill(a + b * z);
            Ok(())
        };
        let (linear, factor) = (Profile::fit(1, [0.0, 1.0], fill, &Default::default()).unwrap(), Profile::constant(&[c]).unwrap());
        let source = |device: &Context, z, _, u: View<'_, Complex64>, slope: ViewMut<'_, Complex64>| factor.multiply::<f64>(device, z, u, slope);
        let (start, options) = (View::from_slice(&[Complex64::I], [1]).unwrap(), StepOptions::default().method(method).rtol(1e-9));
        let solved = propagate::<f64>(&device, &linear, &source, start, &planes, &options).unwrap();
        for (found, z) in solved.u.as_slice().unwrap().iter().zip(planes) {
            let exact = Complex64::I * ((a + c) * z + b * z * z / 2.0).exp();
            prop_assert!((found / exact - 1.0).norm() <= solved.tallies[0].steps as f64 * 1e-9);
        }
    }

    #[test]
    fn a_fibre_loses_energy_only_to_its_loss(
        beta in -1e-27..1e-27, power in 0.0..3.0_f64, loss in 0.0..2.0_f64, fraction in 0.0..1.0, method in methods(),
    ) {
        let grid = Grid::new(128, 1e-12, 1e-6).unwrap();
        let fibre = Fibre::new(1.0, Curve::betas(&[beta]), 1.0).loss(loss).raman(Raman::new(fraction, 2e-14, 3e-14).unwrap());
        let pulse: Vec<_> = grid.times().iter().map(|t| power.sqrt() / (t / 4e-14).cosh()).collect();
        let options = PropagateOptions::default().stepping(StepOptions::default().method(method).rtol(1e-9));
        let run = optics::propagate(&device(), &fibre, &grid, View::from_slice(&pulse, [128]).unwrap(), &options).unwrap();
        let kept = run.statistics[1].energy / run.statistics[0].energy;
        prop_assert!((kept / (-loss).exp() - 1.0).abs() <= 2e-9 * run.tallies[0].steps as f64);
    }

    /// Without plasma or a wall's loss, nothing takes energy, however the pressure and the radius vary.
    #[test]
    fn a_gas_conserves_energy_in_each_geometry(
        pressures in [0.0..5e5, 0.0..5e5], radius in 80e-6..120e-6, modes in 1..4_usize, points in 12..20_usize, kind in 0..3,
    ) {
        let gas = Gas::named("Ar", None).unwrap().with_ionisation(Ionisation::None).unwrap();
        let (filling, grid) = (Filling::new(gas, Along::flow(pressures[0], pressures[1])), Grid::new(16, 1e-10, 1e-6).unwrap());
        let (medium, height): (Box<dyn Medium>, f64) = match kind {
            0 => {
                let taper = Along::table(&[0.0, 0.01], &[100e-6, radius]).unwrap();
                (Box::new(Capillary::new(taper, 0.01, filling).modes(modes).wall_index(None)), 3e4)
            }
            1 => (Box::new(FreeSpace::new(0.01, CrossSection::radial(points, 1e-3).unwrap(), filling)), 1e8),
            _ => (Box::new(FreeSpace::new(0.01, CrossSection::cartesian([points, 5], [1e-3; 2]).unwrap(), filling)), 1e8),
        };
        let shape = [medium.shape().unwrap(), vec![16]].concat();
        let entry = |at: usize| height * Complex64::cis((at / 16) as f64 / 3.0) / (grid.times()[at % 16] / 2e-11).cosh();
        let field: Vec<_> = (0..shape.iter().product()).map(entry).collect();
        let options = PropagateOptions::default().stepping(StepOptions::default().rtol(1e-8));
        let run = optics::propagate(&device(), &*medium, &grid, View::from_slice(&field, shape).unwrap(), &options).unwrap();
        let kept = run.statistics[1].energy / run.statistics[0].energy;
        prop_assert!((kept - 1.0).abs() <= 2e-8 * run.tallies[0].steps as f64, "{kept}");
    }
}

#[cfg(feature = "hdf5")]
#[test]
fn a_cancelled_run_resumes_from_its_file_with_the_same_bits() {
    use tercet::optics::RunFile;
    use tercet::{CancelToken, ErrorKind};

    let (folder, token, device) = (tempfile::tempdir().unwrap(), CancelToken::new(), device());
    let (file, grid) =
        (RunFile::new(folder.path().join("run.h5")), Grid::new(4096, 40e-12, 1e-6).unwrap());
    let fibre = Fibre::new(3.0, Curve::betas(&[-1e-24]), 9.0);
    let pulse: Vec<_> = grid.times().iter().map(|t| 1.0 / (t / 1e-12).cosh()).collect();
    let (pulse, options) =
        (View::from_slice(&pulse, [4096]).unwrap(), PropagateOptions::default().saves(4));
    // The first report that has come some way cancels it, in the middle of a step.
    let watched = device.with_cancel(&token).with_progress(move |progress| {
        if progress.done > 0 {
            token.cancel();
        }
    });
    let error = file.propagate(&watched, &fibre, &grid, pulse.clone(), &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    let resumed = file.resume::<f64>(&device, &Default::default()).unwrap();
    let whole = optics::propagate(&device, &fibre, &grid, pulse, &options).unwrap();
    assert_eq!(resumed.field.as_slice().unwrap(), whole.field.as_slice().unwrap());
}
