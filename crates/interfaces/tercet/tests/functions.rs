//! Traced and host functions as a Rust program uses them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tercet::elementwise::{ApplyOptions, apply, update};
use tercet::integrate::{IvpOptions, OdeMethod, quad, solve_ivp};
use tercet::optimize::{find_root, polyroots};
use tercet::trace::{ComplexExpr, Expr, Function, Int, LocalArray, fori_loop};
use tercet::{
    Array, CancelToken, Complex64, ComputeBackend, Device, ErrorKind, Result, Split, ThreadCount,
    View,
};

fn cpu(threads: usize) -> Device {
    Device::builder()
        .threads(ThreadCount::Fixed(threads))
        .open(ComputeBackend::CpuMulti.resolve())
        .unwrap()
}

#[test]
fn a_host_function_borrows_its_data_and_knows_its_member() -> Result<()> {
    let squares: Vec<f64> = (1..=1000).map(f64::from).collect();
    for device in [Device::open(ComputeBackend::Serial)?, cpu(3)] {
        let calls: Vec<_> = squares.iter().map(|_| AtomicU64::new(0)).collect();
        let function = Function::host(1, 1, |member, x, y| {
            calls[member].fetch_add(1, Relaxed);
            y[0] = x[0] * x[0] - squares[member];
        })?;
        let found =
            find_root(&device, &function, (0.0, &vec![40.0_f64; 1000]), &[], &Default::default())?;
        for ((x, square), (calls, reported)) in
            found.x.as_slice()?.iter().zip(&squares).zip(calls.iter().zip(found.evaluations))
        {
            assert!((x - square.sqrt()).abs() <= 5.0 * f64::EPSILON * x);
            assert_eq!(calls.load(Relaxed), reported);
        }
    }
    Ok(())
}

#[test]
fn a_stiff_host_function_is_solved_by_finite_differences() -> Result<()> {
    let relax = Function::host(2, 1, |_, x, y| y[0] = -1e6 * (x[1] - x[0].cos()) - x[0].sin())?;
    let options = IvpOptions::default().method(OdeMethod::Rodas);
    let solved =
        solve_ivp(&cpu(1), &relax, (0.0, 2.0), View::from_slice(&[1.0], [1])?, &[], &options)?;
    assert!((solved.y_final.as_slice()?[0] - 2.0_f64.cos()).abs() < 1e-6);
    assert!(solved.evaluations[0] < 10_000);
    Ok(())
}

#[test]
fn a_split_batch_keeps_its_members_numbers() -> Result<()> {
    let (function, serial) = (
        Function::host(1, 1, |member, x, y| y[0] = member as f64 + x[0])?,
        Device::open(ComputeBackend::Serial)?,
    );
    for split in [Split::fixed(&serial, 0.37), Split::measured(&serial)] {
        let halves = View::from_slice(&[0.5], [1])?.broadcast([31, 33])?;
        let found = apply::<f64>(
            &cpu(2),
            &function,
            &[halves.into()],
            &ApplyOptions::default().split(split),
        )?;
        assert!(
            found
                .as_slice()?
                .iter()
                .enumerate()
                .all(|(member, &value)| value == member as f64 + 0.5)
        );
    }
    Ok(())
}

#[test]
fn complex_values_are_updated_in_place_through_strides() -> Result<()> {
    let turn = Function::new(|[re, im, angle]| ComplexExpr::new(re, im) * ComplexExpr::cis(angle))?;
    let mut z = Array::from_vec(vec![Complex64::from(2.0); 4], [4])?;
    update(&cpu(1), &turn, z.view_mut().slice(0, 0..4, 2)?, &[(&[1.0, 2.0]).into()])?;
    for (found, angle) in z.as_slice()?.iter().zip([1.0, 0.0, 2.0, 0.0]) {
        assert!((found - 2.0 * Complex64::cis(angle)).norm() < 1e-15);
    }
    Ok(())
}

#[test]
fn equal_subexpressions_are_shared_and_constants_folded() -> Result<()> {
    let function =
        Function::new(|[x]| (x + 1.0).sin() * (1.0 + x).sin() * (Expr::from(4.0).sqrt() - 1.0))?;
    // The input, 1, their sum, its sine, and the square.
    assert_eq!(format!("{function:?}"), "Function(1 inputs, 1 outputs, 5 operations)");
    Ok(())
}

#[test]
fn misuse_is_an_error_and_never_a_wrong_value() -> Result<()> {
    let mut kept = None;
    let identity = Function::new(|[x]| *kept.insert(x))?;
    assert!(
        Function::new(|[x]| x + kept.unwrap()).unwrap_err().to_string().contains("another call")
    );
    let long = Function::new(|[x]| (0..100_000).fold(x, |x, _| x.sin())).unwrap_err();
    assert_eq!((long.kind(), long.to_string().contains("50000")), (ErrorKind::Refused, true));
    assert!(Function::with_inputs(usize::MAX, |x| x[0]).is_err());
    let extra = quad::<f64>(&cpu(1), &identity, (0.0, 1.0), &[1.0.into()], &Default::default())
        .unwrap_err();
    assert!(extra.to_string().contains("must take 2 real inputs"));
    Ok(())
}

#[test]
fn one_endless_member_on_another_thread_can_be_cancelled() -> Result<()> {
    let (token, ends) = (CancelToken::new(), [vec![0.0; 5000], vec![1e9]].concat());
    let watcher = token.clone();
    let device = cpu(2).with_cancel(&token).with_progress(move |_| watcher.cancel());
    let (spring, options) =
        (Function::new(|[_, x, v]| [v, -x])?, IvpOptions::default().max_steps(usize::MAX));
    let error = solve_ivp(
        &device,
        &spring,
        (0.0, &ends),
        View::from_slice(&[1.0, 0.0], [2])?,
        &[],
        &options,
    )
    .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    Ok(())
}

#[test]
fn integers_are_exact_or_their_member_fails() -> Result<()> {
    let last_digit = Function::new(|[n]| {
        fori_loop(0, Int::floor(n), Int::from(1), |_, power| power * 3).rem_floor(10)
    })?;
    let doubles =
        apply::<f64>(&cpu(1), &last_digit, &[(&[15.0, 33.0, 34.0]).into()], &Default::default())?
            .into_vec()?;
    assert_eq!(doubles[..2], [15, 33].map(|n| (3_u64.pow(n) % 10) as f64));
    let singles =
        apply::<f32>(&cpu(1), &last_digit, &[(&[15.0_f32, 16.0]).into()], &Default::default())?
            .into_vec()?;
    assert!(singles[0] == 7.0 && singles[1].is_nan() && doubles[2].is_nan());
    Ok(())
}

#[test]
fn named_arguments_reach_their_inputs_and_index_a_members_own_array() -> Result<()> {
    let swapped = Function::with_names(["place", "value"], |[place, value]| {
        let mut own = LocalArray::new([1.0, 2.0, 3.0]);
        own.set(Int::floor(place), value);
        own.get(0) + 10.0 * own.get(2)
    })?;
    let args = swapped.arrange([("value", 7.0.into()), ("place", (&[0.0, 2.0, 3.0]).into())])?;
    let found = apply::<f64>(&cpu(1), &swapped, &args, &Default::default())?.into_vec()?;
    assert!(found[..2] == [37.0, 71.0] && found[2].is_nan());
    assert!(swapped.arrange([("place", 0)]).is_err() && swapped.arrange([("valve", 0)]).is_err());
    Ok(())
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn bits_depend_on_neither_threads_nor_neighbours(rates in prop::collection::vec(0.1..9.0_f64, 1..700), threads in 2..6_usize) {
        let function = Function::new(|[t, y, rate]| (rate * t).sin() - y * y)?;
        let solve = |threads, rates: &[f64]| {
            solve_ivp(&cpu(threads), &function, (0.0, 1.0), View::from_slice(&[1.0], [1])?, &[rates.into()], &Default::default())?.y_final.into_vec()
        };
        let (all, last) = (solve(1, &rates)?, rates.len() - 1);
        prop_assert_eq!(&solve(threads, &rates)?, &all);
        prop_assert_eq!(solve(1, &rates[last..])?[0], all[last]);
    }

    #[test]
    fn integrals_of_powers_are_within_their_tolerance(power in -0.9..20.0_f64, end in 0.01..100.0_f64) {
        let function = Function::new(|[x, power]| x.powf(power))?;
        let found = quad::<f64>(&cpu(1), &function, (0.0, end), &[power.into()], &Default::default())?;
        let exact = end.powf(power + 1.0) / (power + 1.0);
        prop_assert!(found.statuses.all_ok() && (found.integral.as_slice()?[0] / exact - 1.0).abs() < 1e-8);
    }

    #[test]
    fn a_cubic_gives_back_its_roots(mut roots in prop::array::uniform3(-9.0..9.0_f64)) {
        roots.sort_by(f64::total_cmp);
        let [a, b, c] = roots;
        let found = polyroots(&cpu(1), View::from_slice(&[-a * b * c, a * b + b * c + a * c, -(a + b + c), 1.0], [4])?)?;
        for ((x, error), root) in found.x.as_slice()?.iter().zip(found.error.as_slice()?).zip(roots) {
            prop_assert!((x - root).norm() <= 4.0 * error);
        }
    }
}
