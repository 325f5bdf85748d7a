//! Cases for ensembles, against closed forms. Each large batch holds a bad member.

use std::f64::consts::PI;

use tercet_arrays::batch::Arg;
use tercet_core::{Real, Result, Status, Statuses, View};
use tercet_program::Function;
use tercet_solvers::integrate::{IvpOptions, OdeMethod, QuadOptions, quad, solve_ivp};
use tercet_solvers::optimize::find_root;

use crate::{Depth, Trial, bounds};

const MEMBERS: usize = 331;
const BAD_MEMBER: usize = 70;

/// Numbers from 1 to 3, and one NaN.
pub fn parameters<R: Real>(trial: &mut Trial<'_>) -> Vec<R> {
    (0..MEMBERS)
        .map(|member| {
            R::of(if member == BAD_MEMBER { f64::NAN } else { 2.0 + trial.random.real() })
        })
        .collect()
}

/// Requires `found` within `bound` of `exact` for each good member, and the bad one flagged alone.
pub fn judge<R: Real>(
    trial: &mut Trial<'_>,
    what: &str,
    statuses: &Statuses,
    pairs: impl Iterator<Item = (R, f64)>,
    bound: f64,
) {
    let failures = statuses.failures();
    trial.tally.require(failures == [(BAD_MEMBER, Status::NotFinite)], || {
        format!("{what}: the failures are {failures:?}")
    });
    for (member, (found, exact)) in pairs.enumerate().filter(|pair| pair.0 != BAD_MEMBER) {
        trial
            .tally
            .within((found.widen() - exact).abs(), bound, || format!("{what} of member {member}"));
    }
}

pub fn roots<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (a, function) = (parameters::<R>(trial), Function::new(|[x, a]| x.exp() - a)?);
    let solve = |a: &[R]| {
        find_root(
            trial.device,
            &function,
            (Arg::number(R::of(-5.0)), Arg::number(R::of(5.0))),
            &[a.into()],
            &Default::default(),
        )
    };
    let (found, alone) = (solve(&a)?, solve(&a[200..201])?);
    let x = found.x.as_slice()?;
    trial.tally.require(alone.x.as_slice()? == &x[200..201], || {
        "a root's bits depend on its batch".to_owned()
    });
    // The bracket is 4ε|x| wide, and the exponential is off by 8ε at most.
    judge(
        trial,
        "the root",
        &found.statuses,
        x.iter().zip(&a).map(|(&x, a)| (x, a.widen().ln())),
        13.0 * bounds::epsilon::<R>(),
    );
    Ok(())
}

pub fn integrals<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (a, function) =
        (parameters::<R>(trial), Function::new(|[x, a]| (-a * x).exp() / x.sqrt())?);
    let (rtol, limits) =
        (500.0 * bounds::epsilon::<R>(), (Arg::number(R::zero()), Arg::number(R::infinity())));
    let found = quad::<R>(
        trial.device,
        &function,
        limits,
        &[(&a).into()],
        &QuadOptions::default().rtol(rtol),
    )?;
    let pairs = found
        .integral
        .as_slice()?
        .iter()
        .zip(&a)
        .map(|(&integral, a)| (integral, (PI / a.widen()).sqrt()));
    judge(trial, "the integral", &found.statuses, pairs, rtol * PI.sqrt());
    Ok(())
}

fn spring() -> Result<Function<'static>> {
    Function::new(|[_, x, v, omega]| [omega * v, -omega * x])
}

pub fn trajectories<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (omega, y0, rtol) =
        (parameters::<R>(trial), [R::one(), R::zero()], 0.1 * bounds::epsilon::<R>().sqrt());
    for method in [OdeMethod::Tsit5, OdeMethod::Dop853, OdeMethod::Rodas] {
        let (options, span) = (
            IvpOptions::default().method(method).rtol(rtol).t_eval(&[0.5, 1.0]),
            (Arg::number(R::zero()), Arg::number(R::one())),
        );
        let found = solve_ivp(
            trial.device,
            &spring()?,
            span,
            View::from_slice(&y0, [2])?,
            &[(&omega).into()],
            &options,
        )?;
        // A rotation keeps the size of errors, and each step's is held to about `rtol`.
        // A fourth-order step of length h errs by less than (ωh)⁴, which caps the steps beforehand.
        let steps = found.evaluations.iter().max().map_or(0.0, |&count| count as f64 / 6.0);
        let bound = rtol * steps.min(3.0 / rtol.powf(0.25));
        for (slot, time) in [0.5, 1.0].into_iter().enumerate() {
            let pairs = found
                .y
                .as_slice()?
                .chunks(4)
                .zip(&omega)
                .map(|(y, omega)| (y[slot], (omega.widen() * time).cos()));
            judge(trial, &format!("{method:?} at {time}"), &found.statuses, pairs, bound);
        }
    }
    Ok(())
}

/// `y′ = (t − m)y` is back at 1 at `t = 2m`. For `m = 8` it dips to e⁻³², far below the default floor.
pub fn dip<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (middles, ends) = ([1.0, 8.0].map(R::of), [2.0, 16.0].map(R::of));
    let function = Function::new(|[t, y, middle]| (t - middle) * y)?;
    let rtol = 0.1 * bounds::epsilon::<R>().sqrt();
    let y0 = [R::one()];
    for method in [OdeMethod::Tsit5, OdeMethod::Dop853, OdeMethod::Rodas] {
        let options = IvpOptions::default().method(method).rtol(rtol);
        let span = (Arg::number(R::zero()), &ends);
        let y0 = View::from_slice(&y0, [1])?;
        let found = solve_ivp(trial.device, &function, span, y0, &[(&middles).into()], &options)?;
        // The steps' relative errors add up. Each of the 64 e-folds takes fewer than rtol^(−1/4) steps.
        let bound = 64.0 * rtol.powf(0.75);
        let failures = found.statuses.failures();
        trial.tally.require(failures.is_empty(), || format!("{method:?} failed: {failures:?}"));
        for (y, middle) in found.y_final.as_slice()?.iter().zip(middles) {
            let what = || format!("{method:?} through a dip at {middle:?}");
            trial.tally.within((y.widen() - 1.0).abs(), bound, what);
        }
    }
    Ok(())
}

/// The method integrates `y′ = 3t²` exactly, so its records err only by the rounding of a few steps.
pub fn polynomial<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let rate = parameters::<R>(trial);
    let function = Function::new(|[t, _, rate]| 3.0 * rate * t * t)?;
    let options = IvpOptions::default().first_step(0.25).t_eval(&[1.5, 2.0]);
    let span = (Arg::number(R::one()), Arg::number(R::of(2.0)));
    let y0 = [R::one()];
    let y0 = View::from_slice(&y0, [1])?;
    let found = solve_ivp(trial.device, &function, span, y0, &[(&rate).into()], &options)?;
    for (slot, time) in [1.5_f64, 2.0].into_iter().enumerate() {
        let exact = rate.iter().map(|rate| 1.0 + rate.widen() * (time.powi(3) - 1.0));
        let pairs = found.y.as_slice()?.chunks(2).map(|y| y[slot]).zip(exact);
        // The state stays below 22, and the moduli of a step's weights add up to less than 10.
        judge(trial, "a record", &found.statuses, pairs, 22.0 * 10.0 * bounds::gemm::<R>(7));
    }
    Ok(())
}

/// More steps than any device takes in one launch. Each adds exactly 1.
pub fn long_trajectory<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let ends = [3.0, if trial.depth == Depth::Full { 450_000.0 } else { 70_000.0 }].map(R::of);
    let (options, y0) =
        (IvpOptions::default().method(OdeMethod::Rk4).first_step(1.0), [R::of(0.5)]);
    let span = (Arg::number(R::zero()), &ends);
    let found = solve_ivp(
        trial.device,
        &Function::new(|[_, _, rate]| rate)?,
        span,
        View::from_slice(&y0, [1])?,
        &[Arg::number(R::one())],
        &options,
    )?;
    for ((&y, end), count) in found.y_final.as_slice()?.iter().zip(ends).zip(found.evaluations) {
        trial.tally.require(count == 1 + 4 * end.widen() as u64, || {
            format!("{end:?} steps took {count} evaluations")
        });
        trial.tally.within(
            (y - end - y0[0]).abs().widen(),
            4.0 * bounds::epsilon::<R>() * end.widen(),
            || format!("{end:?} steps"),
        );
    }
    Ok(())
}
