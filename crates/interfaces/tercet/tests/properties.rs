//! Seeded property tests, on every backend.

mod support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::devices;
use tercet::linalg::{EighOptions, eigh, eigh_into, eigvalsh};
use tercet::tb::Model;
use tercet::{Complex64, View, ViewMut};

/// An order, and a whole Hermitian matrix with zeros, repeats and entries of very different sizes.
fn hermitian(orders: std::ops::Range<usize>) -> impl Strategy<Value = (usize, Vec<Complex64>)> {
    let part = || {
        prop_oneof![Just(0.0), Just(1.0), -1.0..1.0, (-170..0).prop_map(|power| 10f64.powi(power))]
    };
    orders.prop_flat_map(move |n| {
        let entries = prop::collection::vec(
            (part(), part()).prop_map(|(re, im)| Complex64::new(re, im)),
            n * n,
        );
        entries.prop_map(move |a| {
            (n, (0..n * n).map(|i| a[i] + a[i % n * n + i / n].conj()).collect())
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_eigenpairs_rebuild_the_matrix((n, a) in hermitian(1..60)) {
        let norm = a.iter().map(|entry| entry.norm()).fold(0.0, f64::hypot);
        for device in devices() {
            let eigen = eigh(&device, View::from_slice(&a, [n, n])?, &EighOptions::default())?;
            let (w, v) = (eigen.values.as_slice()?, eigen.vectors.as_slice()?);
            for (index, entry) in a.iter().enumerate() {
                let rebuilt: Complex64 = (0..n).map(|j| v[index / n * n + j] * w[j] * v[index % n * n + j].conj()).sum();
                prop_assert!((rebuilt - entry).norm() <= 32.0 * n as f64 * f64::EPSILON * norm);
            }
        }
    }

    #[test]
    fn a_power_of_two_scales_the_values_exactly((n, a) in hermitian(1..12), power in 0..900) {
        let scaled: Vec<_> = a.iter().map(|entry| entry * 2f64.powi(power)).collect();
        for device in devices() {
            let values = |a: &[Complex64]| eigvalsh(&device, View::from_slice(a, [n, n])?, &EighOptions::default())?.values.into_vec();
            for (plain, large) in values(&a)?.into_iter().zip(values(&scaled)?) {
                prop_assert!(!plain.is_normal() || plain * 2f64.powi(power) == large);
            }
        }
    }

    #[test]
    fn strided_outputs_hold_what_contiguous_ones_do((n, a) in hermitian(1..7), batch in 1usize..4) {
        for device in devices() {
            let matrices = View::from_slice(&a, [n, n])?.broadcast([batch, n, n])?;
            let expected = eigh(&device, matrices.clone(), &EighOptions::default())?;
            let (mut w, mut v) = (vec![0.0; 2 * batch * n], vec![Complex64::ZERO; batch * n * n]);
            let values = ViewMut::from_slice(&mut w, [batch, 2 * n])?.slice(1, 0..2 * n, -2)?;
            let vectors = ViewMut::from_slice(&mut v, [n, n, batch])?.swap_axes(0, 2)?;
            eigh_into(&device, matrices, values, vectors, &EighOptions::default())?;
            for member in 0..batch {
                for j in 0..n {
                    prop_assert_eq!(w[(member + 1) * 2 * n - 1 - 2 * j], expected.values.as_slice()?[member * n + j]);
                    for i in 0..n {
                        prop_assert_eq!(v[(j * n + i) * batch + member], expected.vectors.as_slice()?[(member * n + i) * n + j]);
                    }
                }
            }
        }
    }

    #[test]
    fn a_strided_view_is_refused_or_reads_the_elements_that_it_names(axes in prop::collection::vec((0usize..4, -9isize..9), 0..4), offset in 0usize..40) {
        let data: Vec<f64> = (0..40).map(f64::from).collect();
        let mut named = vec![offset as isize];
        for &(extent, stride) in &axes {
            named = named.iter().flat_map(|start| (0..extent as isize).map(move |i| start + i * stride)).collect();
        }
        let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        let view = View::from_strided(&data, &shape, &strides, offset);
        prop_assert_eq!(view.is_ok(), named.iter().all(|at| (0..40).contains(at)));
        for (device, view) in devices().iter().filter_map(|device| Some((device, view.clone().ok()?))) {
            prop_assert_eq!(device.to_host(device.asarray(view)?.view())?.into_vec()?, named.iter().map(|&at| at as f64).collect::<Vec<_>>());
        }
    }

    #[test]
    fn bands_repeat_in_k_and_sum_to_the_trace((n, block) in hermitian(1..6), cell in 1..50i32, step in -1024..1024i32, turns in -1000..1000i32) {
        let model = Model::new(&[[cell], [-cell]], View::from_slice(&block, [n, n])?.broadcast([2, n, n])?, &Default::default())?;
        let k = f64::from(step) / 1024.0;
        let trace: f64 = (0..n).map(|i| block[i * n + i].re).sum();
        for device in devices() {
            let bands = model.bands(&device, View::from_slice(&[k, k + f64::from(turns)], [2, 1])?)?.into_vec()?;
            let expected = 2.0 * trace * (std::f64::consts::TAU * (k * f64::from(cell)).fract()).cos();
            prop_assert!((bands[..n].iter().sum::<f64>() - expected).abs() < 1e-12);
            prop_assert!((0..n).all(|band| (bands[band] - bands[n + band]).abs() < 1e-13));
        }
    }
}
