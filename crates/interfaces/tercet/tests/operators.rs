//! Operators and solvers from Rust, as a user writes them.

use proptest::prelude::*;
use tercet::elementwise::{Boundary, Stencil};
use tercet::ops::{Lbfgs, LinearOperator, Operator};
use tercet::solvers::{EigshOptions, Method, Solver, SolverOptions, cg, eigsh, gmres};
use tercet::trace::Function;
use tercet::{Complex64, Context, ErrorKind, Result, View, ViewMut, kpm};

mod support;

/// `−u″` on a chain with fixed ends.
struct Chain(usize, Stencil);

impl Chain {
    fn new(n: usize) -> Result<Self> {
        Ok(Self(
            n,
            Stencil::new(Boundary::Constant(Complex64::ZERO), |[u]| {
                2.0 * u.here() - u.at([-1]) - u.at([1])
            })?,
        ))
    }
}

impl LinearOperator<f64> for Chain {
    fn shape(&self) -> [usize; 2] {
        [self.0; 2]
    }

    fn multiply(&self, device: &Context, x: View<'_, f64>, y: ViewMut<'_, f64>) -> Result<()> {
        self.1.apply_into(device, &[x.into()], [y.into()])
    }
}

#[test]
fn a_users_own_operator_goes_to_every_solver() -> Result<()> {
    let n = 99;
    for device in support::devices() {
        let solved = cg(
            &device,
            &Chain::new(n)?,
            View::from_slice(&[2.0], [1])?.broadcast([n])?,
            &SolverOptions::default().rtol(1e-12),
        )?;
        assert!(solved.success());
        assert!(
            (1..)
                .zip(solved.x.as_slice()?)
                .all(|(i, x)| (x - f64::from(i * (100 - i))).abs() < 1e-7)
        );
        let lowest = eigsh(&device, &Chain::new(n)?, 2, &EigshOptions::default())?.values;
        assert!((1..).zip(lowest).all(|(k, value)| {
            (value - 2.0 + 2.0 * (f64::from(k) * std::f64::consts::PI / 100.0).cos()).abs() < 1e-12
        }));

        let a = Operator::custom("Chain", Chain::new(n)?)?;
        let moments = kpm::moments(
            &device,
            &a,
            3,
            &kpm::MomentOptions::default().sites(&[50]).bounds((0.0, 4.0)),
        )?;
        assert!(
            moments
                .mu()
                .as_slice()?
                .iter()
                .zip([1.0, 0.0, 0.0])
                .all(|(found, exact)| (found - exact).norm() < 1e-14)
        );
        assert!(a.dottest(&device, 0).unwrap_err().to_string().contains("has none"));
    }
    Ok(())
}

#[test]
fn newton_with_the_jacobian_finds_cube_roots() -> Result<()> {
    for device in support::devices() {
        let cube = Operator::elementwise(&[2], &Function::new(|[x]| x * x * x)?)?;
        let f = cube.shifted(&device, View::from_slice(&[-8.0, -27.0], [2])?)?;
        let mut x = vec![3.0_f64, 4.0];
        for _ in 0..6 {
            let point = View::from_slice(&x, [2])?;
            let (value, slope) =
                (f.apply::<f64>(&device, point.clone())?, f.jacobian(&device, point)?);
            let step =
                gmres(&device, &slope, value.view(), &SolverOptions::default().rtol(1e-10))?.x;
            x.iter_mut().zip(step.as_slice()?).for_each(|(x, step)| *x -= step);
        }
        assert!((x[0] - 2.0).abs() + (x[1] - 3.0).abs() < 1e-14);
    }
    Ok(())
}

#[test]
fn an_expression_past_the_limits_is_refused() -> Result<()> {
    let step = Operator::<f64>::roll(&[3], &[1])?;
    let nested =
        (0..200).try_fold(step.clone(), |a, _| a.plus(&Operator::identity(&[3])?)?.compose(&step));
    let doubled = (0..40).try_fold(step.clone(), |a, _| Operator::hadamard(&a, &a));
    for error in [nested.unwrap_err(), doubled.unwrap_err()] {
        assert!(
            error.kind() == ErrorKind::InvalidArgument
                && error.to_string().contains("nested 100 deep"),
            "{error}"
        );
    }
    Ok(())
}

#[test]
fn solvers_and_their_options_print_their_settings() -> Result<()> {
    assert_eq!(format!("{:?}", Solver::<f64>::new(Method::Cg)), "Solver(Cg, float64)");
    assert_eq!(format!("{:?}", Lbfgs::<f64>::new(&[3], 5)?), "Lbfgs(0 of 5 pairs)");
    let options = (
        SolverOptions::<f64>::default().rtol(0.25),
        EigshOptions::<f64>::default().maxiter(7),
        kpm::MomentOptions::<f64>::default().first_vector(3),
    );
    let text = format!("{options:?}");
    for setting in ["rtol: Some(0.25)", "maxiter: Some(7)", "first_vector: 3"] {
        assert!(text.contains(setting), "{text}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_wavelet_keeps_lengths_and_its_details_miss_polynomials(order in 1..=12_usize, halves in 24..40_usize) {
        let (n, device) = (2 * halves, "serial".parse::<tercet::Device>()?);
        let x: Vec<_> = (0..n).map(|i| (i as f64 / n as f64).powi(order as i32 - 1)).collect();
        let y = Operator::wavelet(&[n], &[0], order, 1)?.apply::<f64>(&device, View::from_slice(&x, [n])?)?.into_vec()?;
        let square = |v: &[f64]| v.iter().map(|v| v * v).sum::<f64>();
        prop_assert!((square(&y) / square(&x) - 1.0).abs() < 1e-13);
        prop_assert!(y[halves + order / 2..n - order / 2].iter().all(|detail| detail.abs() < 1e-13));
    }
}
