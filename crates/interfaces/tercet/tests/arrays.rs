//! The facade's joins, means, orders and `_into` forms, against plain Rust.

mod support;

use proptest::prelude::*;
use tercet::solvers::{SolverOptions, lsqr_into};
use tercet::sparse::Matrix;
use tercet::{Complex64, Result, View, ViewMut, arrays};

#[test]
fn arrays_are_joined_wherever_they_lie() -> Result<()> {
    for device in support::devices() {
        let host = View::from_slice(&[1.0_f64, 2.0, 3.0, 4.0], [2, 2])?;
        let resident = device.asarray(host.clone().swap_axes(0, 1)?)?;
        let parts = [host.clone(), resident.view()];
        let joined = device.to_host(arrays::concat(&device, &parts, 1)?.view())?;
        assert_eq!(joined.as_slice()?, [1.0, 2.0, 1.0, 3.0, 3.0, 4.0, 2.0, 4.0]);
        let stacked = device.to_host(arrays::stack(&device, &parts, 2)?.view())?;
        assert_eq!(
            (stacked.shape(), stacked.as_slice()?),
            (&[2, 2, 2][..], &[1.0, 1.0, 2.0, 3.0, 3.0, 2.0, 4.0, 4.0][..])
        );
        let narrow = [host.clone(), host.slice(1, 0..1, 1)?];
        assert!(arrays::concat(&device, &narrow, 0).unwrap_err().to_string().contains("differ"));
        assert!(arrays::stack(&device, &narrow, 0).unwrap_err().to_string().contains("one shape"));
    }
    Ok(())
}

#[test]
fn a_reduction_fills_a_strided_output_and_leaves_its_gaps() -> Result<()> {
    for device in support::devices() {
        let data = [1.0, 2.0, 3.0, 5.0, 6.0, 7.0].map(|re| Complex64::new(re, -re));
        let source = View::from_slice(&data, [2, 3])?;
        let mut room = [Complex64::ONE; 4];
        arrays::mean_into(
            &device,
            source.clone(),
            1..2,
            ViewMut::from_strided(&mut room, [2], [-2], 3)?,
        )?;
        assert_eq!(
            room,
            [Complex64::ONE, Complex64::new(6.0, -6.0), Complex64::ONE, Complex64::new(2.0, -2.0)]
        );
        arrays::sum_into(
            &device,
            source.clone().slice(1, 0..0, 1)?,
            1..2,
            ViewMut::from_slice(&mut room[..2], [2])?,
        )?;
        assert_eq!(room[..2], [Complex64::ZERO; 2]);
        let wrong = arrays::sum_into(&device, source, 0..1, ViewMut::from_slice(&mut room, [4])?);
        assert!(wrong.unwrap_err().to_string().contains("must have shape [3]"));
    }
    Ok(())
}

#[test]
fn damped_least_squares_of_a_diagonal_is_its_closed_form() -> Result<()> {
    for device in support::devices() {
        let a =
            Matrix::from_coo([2, 2], &[0, 1], &[0, 1], View::from_slice(&[1.0_f64, 3.0], [2])?)?;
        let mut x = [0.0; 2];
        let options = SolverOptions::default().damp(2.0);
        lsqr_into(
            &device,
            &a,
            View::from_slice(&[5.0, 13.0], [2])?,
            ViewMut::from_slice(&mut x, [2])?,
            &options,
        )?;
        // x = a·b / (a² + damp²)
        assert!((x[0] - 1.0_f64).abs() < 1e-12 && (x[1] - 3.0).abs() < 1e-12, "{x:?}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_row_is_ordered_as_the_standard_library_orders_it(row in prop::collection::vec(-9_i8..9, 1..200)) {
        let values: Vec<f64> = row.iter().map(|&value| value.into()).collect();
        let mut order: Vec<_> = (0..row.len()).collect();
        order.sort_by_key(|&index| row[index]);
        let greatest = row.iter().position(|value| Some(value) == row.iter().max());
        for device in support::devices() {
            let view = View::from_slice(&values, [values.len()])?;
            prop_assert_eq!(&arrays::argsort(&device, view.clone())?, &order);
            prop_assert_eq!(arrays::sort(&device, view.clone())?.into_vec()?, order.iter().map(|&index| values[index]).collect::<Vec<_>>());
            prop_assert_eq!(arrays::argmin(&device, view.clone())?, [order[0]]);
            prop_assert_eq!(arrays::argmax(&device, view)?.pop(), greatest);
        }
    }
}
