//! Cases for the iterative solvers, on a ring, whose spectrum is known.

use std::f64::consts::TAU;

use tercet_core::{Complex64, Real, Result, Scalar, Status, View};
use tercet_operators::eigs::{EigsOptions, Region, eigs};
use tercet_operators::eigsh::{EigshOptions, Which, eigsh};
use tercet_operators::factorize::factorize;
use tercet_operators::fista::{FistaOptions, fista};
use tercet_operators::krylov::{Method, Preconditioner, PreconditionerKind, Solver, SolverOptions};
use tercet_operators::multigrid::Multigrid;
use tercet_operators::sparse::Matrix;

use crate::matrices::widen;
use crate::{Trial, bounds};

/// Sites joined by −1, which a complex type turns by phases that cancel round the ring.
#[expect(clippy::type_complexity, reason = "an alias cannot name the closure")]
pub(crate) fn ring<T: Scalar>(
    n: usize,
    diagonal: impl Fn(usize) -> f64,
) -> Result<(Matrix<T>, impl Fn(&[Complex64], usize) -> Complex64)> {
    let phase =
        move |i: usize| Complex64::cis(if T::DTYPE.is_complex() { (i % n) as f64 } else { 0.0 });
    let entry = move |i: usize, step: usize| -> T {
        if step == 0 { diagonal(i).into() } else { -phase(i) * phase(i + step).conj() }.convert()
    };
    let places = move || (0..n).flat_map(move |i| [n - 1, 0, 1].map(|step| (i, step)));
    let (rows, columns): (Vec<_>, Vec<_>) = places().map(|(i, step)| (i, (i + step) % n)).unzip();
    let values: Vec<T> = places().map(|(i, step)| entry(i, step)).collect();
    let matrix = Matrix::from_coo([n; 2], &rows, &columns, View::from_slice(&values, [3 * n])?)?;
    Ok((matrix, move |x: &[Complex64], i: usize| {
        [n - 1, 0, 1]
            .map(|step| entry(i, step).convert::<Complex64>() * x[(i + step) % n])
            .iter()
            .sum()
    }))
}

/// The unit of the matrices here, in which the square of a residual would underflow.
fn unit<T: Scalar>() -> f64 {
    2.0_f64.powi(if T::DTYPE.is_double() { -600 } else { -70 })
}

/// The matrix times [`unit`].
fn in_small_units<T: Scalar>(trial: &Trial<'_>, a: &Matrix<T>) -> Result<Matrix<T>> {
    let values =
        a.values(trial.device)?.into_iter().map(|value| value.times(T::Real::of(unit::<T>())));
    let values: Vec<_> = values.collect();
    Matrix::from_csr(a.shape(), a.offsets(), a.indices(), View::from_slice(&values, [a.nnz()])?)
}

fn column<T: Scalar>(block: &[T], count: usize, index: usize) -> Vec<Complex64> {
    widen(block).into_iter().skip(index).step_by(count).collect()
}

fn length(vector: impl IntoIterator<Item = Complex64>) -> f64 {
    vector.into_iter().map(|entry| entry.norm_sqr()).sum::<f64>().sqrt()
}

pub fn systems<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    use Method::*;
    systems_in::<T>(trial, 597, true, &[Cg, Minres, Bicgstab, Gmres, Lsqr])?;
    // In plain units a device holds the products in its passes, and several workgroups share these vectors.
    systems_in::<T>(trial, 2111, false, &[Cg, Minres, Bicgstab])
}

fn systems_in<T: Scalar>(
    trial: &mut Trial<'_>,
    n: usize,
    is_small: bool,
    methods: &[Method],
) -> Result<()> {
    let (device, rtol) = (trial.device, bounds::epsilon::<T>().powf(0.6));
    let (a, times) = ring::<T>(n, |i| 6.0 + (i % 3) as f64)?;
    let (a, unit) = if is_small { (in_small_units(trial, &a)?, unit::<T>()) } else { (a, 1.0) };
    let (jacobi, mut b) = (
        Preconditioner::new(device, PreconditionerKind::Jacobi, &a)?,
        trial.random.scalars::<T>(3 * n),
    );
    b[3 * 17 + 1] = T::not_a_number();
    for &method in methods {
        let options = SolverOptions::default().rtol(rtol).restart(5_usize).preconditioner(&jacobi);
        let solved =
            Solver::new(method).solve(device, &a, View::from_slice(&b, [n, 3])?, &options)?;
        let statuses: Vec<_> = solved.convergence.iter().map(|end| end.status).collect();
        trial.tally.require(statuses == [Status::Ok, Status::NotFinite, Status::Ok], || {
            format!("{method:?} ends as {statuses:?}")
        });
        for index in [0, 2] {
            let (b, x) = (column(&b, 3, index), column(solved.x.as_slice()?, 3, index));
            let x: Vec<_> = x.iter().map(|entry| entry * unit).collect();
            let (residual, rounding) = (
                length((0..n).map(|i| b[i] - times(&x, i))),
                10.0 * bounds::gemm::<T>(4) * length(x.iter().copied()),
            );
            trial.tally.within(residual, rtol * length(b) + rounding, || {
                format!("the residual of {method:?}")
            });
            trial.tally.within(
                (residual - solved.convergence[index].residual).abs(),
                rounding,
                || format!("the residual that {method:?} reports"),
            );
        }
    }
    Ok(())
}

pub fn levels<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, n, rtol) = (trial.device, 102, bounds::epsilon::<T>().sqrt());
    let (a, times) = ring::<T>(n, |_| 2.0)?;
    let a = in_small_units(trial, &a)?;
    let level = |wave: f64| 2.0 - 2.0 * (TAU * wave / n as f64).cos();
    for (which, waves) in [
        (Which::Smallest, &[0.0, 1.0, 1.0][..]),
        (Which::Nearest(level(20.2) * unit::<T>()), &[20.0, 20.0]),
    ] {
        let (k, options) = (waves.len(), EigshOptions::default().which(which).rtol(rtol));
        let found = eigsh::<T>(device, &a, k, &options)?;
        let (vectors, bound) = (
            device.to_host(found.vectors.view())?.into_vec()?,
            (rtol * level(waves[k - 1])).max(800.0 * bounds::epsilon::<T>()),
        );
        for (index, (&wave, value)) in waves.iter().zip(&found.values).enumerate() {
            let (v, value) = (column(&vectors, k, index), value.widen() / unit::<T>());
            trial
                .tally
                .within((value - level(wave)).abs(), bound, || format!("a value of {which:?}"));
            trial.tally.within(
                length((0..n).map(|i| times(&v, i) - value * v[i])),
                1.1 * bound,
                || format!("a residual of {which:?}"),
            );
            for other in 0..=index {
                let overlap: Complex64 =
                    column(&vectors, k, other).iter().zip(&v).map(|(u, v)| u.conj() * v).sum();
                trial.tally.within(
                    (overlap - f64::from(other == index)).norm(),
                    bounds::eigh::<T>(16),
                    || "orthogonality".to_owned(),
                );
            }
        }
    }
    Ok(())
}

/// A ring that is nearly singular, on which conjugate gradients alone take hundreds of steps.
pub fn multigrid<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, n, rtol) = (trial.device, 1500, bounds::epsilon::<T>().sqrt());
    let (a, times) = ring::<T>(n, |_| 2.0 + 2.0_f64.powi(-10))?;
    let host = if device.backend().memory().is_some() { trial.oracle } else { device };
    let (cycle, b) =
        (Multigrid::new(host, &a, &Default::default())?, trial.random.scalars::<T>(2 * n));
    let factors = factorize(host, &a)?;
    let inverses: [(_, &dyn tercet_operators::ops::LinearOperator<T>, usize); 2] =
        [("multigrid", &cycle, 25), ("factors", &factors, 2)];
    for (name, inverse, steps) in inverses {
        let options = SolverOptions::default().rtol(rtol).maxiter(steps).preconditioner(inverse);
        let solved =
            Solver::new(Method::Cg).solve(device, &a, View::from_slice(&b, [n, 2])?, &options)?;
        for index in 0..2 {
            let (b, x) = (column(&b, 2, index), column(solved.x.as_slice()?, 2, index));
            let (residual, rounding) = (
                length((0..n).map(|i| b[i] - times(&x, i))),
                4.0 * bounds::gemm::<T>(4) * length(x.iter().copied()),
            );
            trial.tally.within(residual, rtol * length(b) + rounding, || {
                format!("the residual with {name}")
            });
        }
    }
    Ok(())
}

/// A diagonal operator, whose solution is each element of `b` shrunk.
pub fn shrinkage<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (n, rtol) = (301, 64.0 * bounds::epsilon::<T>());
    let entry = |i: usize| 1.0 + (i % 5) as f64 / 4.0;
    let (entries, b): (Vec<T>, _) =
        ((0..n).map(|i| entry(i).convert()).collect(), trial.random.scalars::<T>(n));
    let (a, options) = (
        Matrix::from_diagonal(View::from_slice(&entries, [n])?)?,
        FistaOptions::default().l1(0.5).rtol(rtol),
    );
    let (solved, b) = (fista(trial.device, &a, View::from_slice(&b, [n])?, &options)?, widen(&b));
    let exact = |i: usize| b[i] / entry(i) * (1.0 - 0.5 / (entry(i) * b[i].norm())).max(0.0);
    let error =
        length(widen(solved.x.as_slice()?).into_iter().enumerate().map(|(i, x)| x - exact(i)));
    // The least curvature is 1, so the error is at most twice the proximal gradient, and `‖Aᴴb‖ ≤ 2‖b‖`.
    trial.tally.within(error, 4.0 * rtol * length(b.iter().copied()), || "the solution".to_owned());
    Ok(())
}

/// Rotations by growing angles, times falling moduli, of which the first comes twice. The matrix is normal.
pub fn rotations<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (n, rtol) = (160, bounds::epsilon::<T>().sqrt());
    let value = |block: usize| {
        Complex64::from_polar(0.5_f64.powi(block.max(1) as i32 - 1), 0.3 * block.max(1) as f64)
    };
    let (rows, columns): (Vec<_>, Vec<_>) =
        (0..2 * n).map(|at| (at / 2, at / 4 * 2 + at % 2)).unzip();
    let entry = |at: usize| {
        [value(at / 4).re, -value(at / 4).im, value(at / 4).im, value(at / 4).re][at % 4]
    };
    let values: Vec<T> =
        (0..2 * n).map(|at| if at < 48 { entry(at) } else { 0.0 }.convert()).collect();
    let a = Matrix::from_coo([n; 2], &rows, &columns, View::from_slice(&values, [2 * n])?)?;
    let (first, second) = (value(1), value(2));
    for (region, exact) in [
        (
            Region::LargestMagnitude,
            &[first, first, first.conj(), first.conj(), second, second.conj()][..],
        ),
        (Region::Nearest(second + 0.05), &[second]),
    ] {
        let found = eigs::<T>(
            trial.device,
            &a,
            exact.len(),
            &EigsOptions::default().which(region).rtol(rtol),
        )?;
        let (values, bound) = (widen(&found.values), rtol + 400.0 * bounds::epsilon::<T>());
        for wanted in exact {
            let copies = |all: &[Complex64]| {
                all.iter().filter(|own| (*own - wanted).norm() <= bound).count()
            };
            trial.tally.require(copies(&values) == copies(exact), || {
                format!("{region:?} gives {values:?}")
            });
        }
        let vectors = trial.device.to_host(found.vectors.view())?.into_vec()?;
        for (index, value) in values.into_iter().enumerate() {
            let v = column(&vectors, exact.len(), index);
            let image = |i: usize| {
                (2 * i..2 * i + 2)
                    .filter(|&at| at < 48)
                    .map(|at| entry(at) * v[columns[at]])
                    .sum::<Complex64>()
            };
            trial.tally.within(length((0..n).map(|i| image(i) - value * v[i])), bound, || {
                format!("a residual of {region:?}")
            });
        }
    }
    Ok(())
}
