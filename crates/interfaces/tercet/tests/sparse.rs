//! Seeded property tests of sparse matrices and their moments, on every backend.

mod support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::devices;
use tercet::kpm::{self, MomentOptions};
use tercet::sparse::{Format, Matrix, WriteOptions, read_matrix_market, write_matrix_market};
use tercet::{Complex64, View, ViewMut, linalg};

/// An order, and entries with small whole values, so that every sum of them is exact.
fn entries() -> impl Strategy<Value = (usize, Vec<(usize, usize, Complex64)>)> {
    let value = || (-3..4, -3..4).prop_map(|(re, im)| Complex64::new(f64::from(re), f64::from(im)));
    (1..30_usize)
        .prop_flat_map(move |n| (Just(n), prop::collection::vec((0..n, 0..n, value()), 0..4 * n)))
}

fn both(
    n: usize,
    entries: &[(usize, usize, Complex64)],
) -> tercet::Result<(Matrix<Complex64>, Vec<Complex64>)> {
    let (rows, columns, values): (Vec<_>, Vec<_>, Vec<_>) = entries.iter().copied().collect();
    let mut dense = vec![Complex64::ZERO; n * n];
    entries.iter().for_each(|&(row, column, value)| dense[row * n + column] += value);
    Ok((
        Matrix::from_coo([n, n], &rows, &columns, View::from_slice(&values, [values.len()])?)?,
        dense,
    ))
}

fn identity(n: usize) -> Vec<Complex64> {
    (0..n * n).map(|at| f64::from(at / n == at % n).into()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn products_with_the_identity_give_the_matrix_and_its_adjoint((n, entries) in entries()) {
        let ((a, dense), unit) = (both(n, &entries)?, identity(n));
        for device in devices() {
            let (unit, mut found) = (View::from_slice(&unit, [n, n])?, vec![Complex64::ONE; n * n]);
            prop_assert_eq!(&a.apply(&device, unit.clone())?.into_vec()?, &dense);
            // Column-major blocks, so the result is transposed back.
            a.apply_adjoint_into(&device, unit.swap_axes(0, 1)?, ViewMut::from_slice(&mut found, [n, n])?.swap_axes(0, 1)?)?;
            prop_assert!(found.iter().zip(&dense).all(|(found, entry)| found.conj() == *entry));
        }
    }

    #[test]
    fn a_file_reads_back((n, entries) in entries(), is_array: bool) {
        let ((a, dense), device) = (both(n, &entries)?, &devices()[0]);
        let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.mtx.gz", std::process::id()));
        write_matrix_market(device, &path, &a, &WriteOptions::default().format(if is_array { Format::Array } else { Format::Coordinate }))?;
        let read = read_matrix_market::<Complex64>(&path)?;
        std::fs::remove_file(path)?;
        prop_assert_eq!(read.apply(device, View::from_slice(&identity(n), [n, n])?)?.into_vec()?, dense);
    }

    #[test]
    fn the_sites_moments_add_up_to_those_of_the_eigenvalues((n, entries) in entries()) {
        let mirrored = entries.iter().flat_map(|&(row, column, value)| [(row, column, value), (column, row, value.conj())]);
        let ((h, dense), sites) = (both(n, &mirrored.collect::<Vec<_>>())?, (0..n).collect::<Vec<_>>());
        for device in devices() {
            let levels = linalg::eigvalsh(&device, View::from_slice(&dense, [n, n])?, &Default::default())?.values.into_vec()?;
            let moments = kpm::moments(&device, &h, 20, &MomentOptions::default().sites(&sites))?;
            let (low, high) = moments.bounds();
            prop_assert!(low < levels[0] && levels[n - 1] < high);
            for k in 0..20 {
                let found: Complex64 = moments.mu().as_slice()?.iter().skip(k).step_by(20).sum();
                let term = |level: &f64| (k as f64 * ((2.0 * level - low - high) / (high - low)).acos()).cos();
                prop_assert!((found - levels.iter().map(term).sum::<f64>()).norm() < 1e-11 * n as f64);
            }
        }
    }
}
