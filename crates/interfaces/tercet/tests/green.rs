//! Seeded property tests of Green's functions and response functions, on every backend.

mod support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::devices;
use tercet::green::{self, Lead};
use tercet::tb::{self, Model, SusceptibilityOptions};
use tercet::{Complex64, View};

fn adjoint(n: usize, a: &[Complex64]) -> Vec<Complex64> {
    (0..n * n).map(|at| a[at % n * n + at / n].conj()).collect()
}

/// An order, a Hermitian block, and a hopping block that often has zeros.
fn cells() -> impl Strategy<Value = (usize, Vec<Complex64>, Vec<Complex64>)> {
    let entry = || {
        let any = (-1.0..1.0, -1.0..1.0).prop_map(|(re, im)| Complex64::new(re, im));
        prop_oneof![Just(Complex64::ZERO), any]
    };
    (1..5_usize).prop_flat_map(move |n| {
        let block = || prop::collection::vec(entry(), n * n);
        (block(), block()).prop_map(move |(a, h1)| {
            (n, a.iter().zip(adjoint(n, &a)).map(|(a, b)| a + b).collect(), h1)
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_bulk_density_is_that_of_the_bands((n, h0, h1) in cells(), energy in -3.0..3.0_f64) {
        let (eta, hoppings) = (0.5, [h0.clone(), h1.clone(), adjoint(n, &h1)].concat());
        let model = Model::new(&[[0], [1], [-1]], View::from_slice(&hoppings, [3, n, n])?, &Default::default())?;
        let k: Vec<_> = (0..512).map(|at| f64::from(at) / 512.0).collect();
        for device in devices() {
            let bands = model.bands(&device, View::from_slice(&k, [512, 1])?)?;
            let exact: Complex64 = bands.as_slice()?.iter().map(|e| Complex64::new(energy - e, eta).inv() / 512.0).sum();
            let (h0, h1) = (View::from_slice(&h0, [n, n])?, View::from_slice(&h1, [n, n])?);
            let found = green::surface(&device, h0, h1, &[energy], eta, &Default::default())?;
            let trace: Complex64 = found.bulk.as_slice()?.iter().step_by(n + 1).sum();
            prop_assert!((trace - exact).norm() < 1e-11, "{trace} and {exact} on {}", device.name());
        }
    }

    #[test]
    fn a_clean_wire_transmits_a_whole_number((n, h0, h1) in cells(), energy in -2.0..2.0_f64, length in 1..5_usize) {
        let (h0, h1) = (View::from_slice(&h0, [n, n])?, View::from_slice(&h1, [n, n])?);
        let (lead, onsite, hoppings) = (Lead::new(h0.clone(), h1.clone()), vec![h0; length], vec![h1; length - 1]);
        for device in devices() {
            let found = green::transmission(&device, &onsite, &hoppings, [&lead; 2], &[energy], 1e-12, &Default::default())?;
            let value = found.transmission[0];
            prop_assert!((value - value.round()).abs() < 1e-7, "{value} on {}", device.name());
        }
    }

    #[test]
    fn the_static_charge_response_is_the_slope_of_the_filling((n, h0, h1) in cells(), share in 0.1..0.9_f64) {
        let (temperature, hoppings) = (0.3, [h0, h1.clone(), adjoint(n, &h1)].concat());
        let model = Model::new(&[[0], [1], [-1]], View::from_slice(&hoppings, [3, n, n])?, &Default::default())?;
        let one: Vec<_> = (0..n * n).map(|at| Complex64::from(f64::from(at % (n + 1) == 0))).collect();
        let (k, one) = (View::from_slice(&[0.0_f64, 0.1, 0.3, 0.7, 0.75], [5, 1])?, View::from_slice(&one, [1, n, n])?);
        for device in devices() {
            let bands = model.bands(&device, k.clone())?;
            let level = |more: f64| tb::fermi_level(&device, bands.view(), share * n as f64 + more, temperature);
            let options = SusceptibilityOptions::new(temperature, 0.0).mu(level(0.0)?);
            let chi = model.susceptibility(&device, View::from_slice(&[0.0], [1])?, &[0.0], [one.clone(), one.clone()], k.clone(), &options)?;
            let slope = 2e-6 / (level(1e-6)?.energy - level(-1e-6)?.energy);
            prop_assert!((chi.as_slice()?[0] + slope).norm() < 1e-6 * slope, "on {}", device.name());
        }
    }
}
