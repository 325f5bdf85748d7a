//! Seeded property tests of transforms and dense algebra, on every backend.

mod support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::devices;
use tercet::fft::{DctType, Normalization, Plan};
use tercet::linalg::{self, Form, GemmOptions, Norm};
use tercet::{Complex64, ErrorKind, View, ViewMut};

/// Numbers of no pattern, with parts in [−1, 1].
fn numbers(len: usize, seed: usize) -> Vec<Complex64> {
    (seed..seed + len)
        .map(|at| Complex64::new((at as f64).powi(2).sin(), (at as f64).powi(3).cos()))
        .collect()
}

fn distance(a: &[Complex64], b: &[Complex64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).norm_sqr()).sum::<f64>().sqrt()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_determinant_is_the_product_of_each_spectrum_and_the_exponential_of_a_trace(n in 1..12_usize, seed in 0..1000_usize) {
        let (data, options) = (numbers(n * n, seed), &linalg::BatchOptions::default());
        let a = View::from_slice(&data, [n, n]).unwrap();
        for device in devices() {
            let det = |a| linalg::det(&device, a, options).unwrap().values.into_vec().unwrap()[0];
            let values = linalg::eigvals(&device, a.clone(), options).unwrap().values.into_vec().unwrap();
            let singular = linalg::svdvals(&device, a.clone(), &Default::default()).unwrap().values.into_vec().unwrap();
            let tolerance = 1e-13 * singular[0] / singular[n - 1];
            prop_assert!((values.iter().product::<Complex64>() / det(a.clone()) - 1.0).norm() < tolerance);
            prop_assert!((singular.iter().product::<f64>() / det(a.clone()).norm() - 1.0).abs() < tolerance);
            let exponential = linalg::expm(&device, a.clone(), options).unwrap().values;
            let grown = linalg::det(&device, exponential.view(), options).unwrap().values.into_vec().unwrap()[0];
            prop_assert!((grown / data.iter().step_by(n + 1).sum::<Complex64>().exp() - 1.0).norm() < 1e-9);
        }
    }

    #[test]
    fn unitary_transforms_keep_the_norm_and_are_undone(rows in 1..24_usize, columns in 1..40_usize) {
        let (data, plan) = (numbers(rows * columns, 0), Plan::new([rows, columns]).normalization(Normalization::Ortho));
        let size = distance(&data, &vec![Complex64::ZERO; data.len()]);
        for device in devices() {
            let x = View::from_slice(&data, [rows, columns])?;
            let (mut spectrum, cosines) = (plan.fft(&device, x.clone())?, plan.dct(&device, DctType::II, x)?);
            for y in [&spectrum, &cosines] {
                let norm = linalg::norm(&device, y.view().reshape([data.len()])?, Norm::Two)?;
                prop_assert!((norm.as_slice()?[0] - size).abs() < 1e-14 * size);
            }
            plan.ifft_in_place(&device, spectrum.view_mut())?;
            for back in [spectrum, plan.dct(&device, DctType::III, cosines.view())?] {
                prop_assert!(distance(back.as_slice()?, &data) < 1e-14 * size);
            }
        }
    }

    #[test]
    fn the_cholesky_factor_of_a_gram_matrix_is_the_adjoint_of_r(batch in 1..12_usize, n in 1..36_usize, seed in 0..99_usize) {
        let data = numbers(batch * 3 * n * n, seed + 1);
        for device in devices() {
            let (a, mut gram) = (View::from_slice(&data, [batch, 3 * n, n])?, vec![Complex64::ONE; batch * n * n]);
            let (target, options) = (ViewMut::from_slice(&mut gram, [batch, n, n])?, GemmOptions::default().a(Form::Adjoint));
            linalg::gemm(&device, Complex64::ONE, a.clone(), a.clone(), Complex64::ZERO, target, &options)?;
            let upper = linalg::CholeskyOptions::default().triangle(linalg::Triangle::Upper);
            let factor = linalg::cholesky(&device, View::from_slice(&gram, [batch, n, n])?, &upper)?.values;
            let r = linalg::qr(&device, a, &Default::default())?.r;
            prop_assert!(distance(factor.as_slice()?, r.as_slice()?) < 1e-13 * n as f64);
        }
    }
}

#[test]
fn a_plan_pads_only_when_it_is_asked_to() -> tercet::Result<()> {
    for device in devices() {
        let x = View::from_slice(&[1.0_f32], [1])?;
        for plan in [
            Plan::new([4]),
            Plan::new([0]),
            Plan::new([]),
            Plan::new([1, 1]),
            Plan::new([1]).axes([1]),
        ] {
            assert_eq!(
                plan.rfft(&device, x.clone()).unwrap_err().kind(),
                ErrorKind::InvalidArgument
            );
        }
        assert_eq!(
            Plan::new([4]).resize(true).rfft(&device, x)?.as_slice()?,
            [tercet::Complex32::ONE; 3]
        );
    }
    Ok(())
}
