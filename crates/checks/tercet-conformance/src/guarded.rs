//! Cases for what samples alone would miss, and for events, algebraic equations and sensitivities, against closed forms.

use std::f64::consts::PI;

use tercet_arrays::batch::Arg;
use tercet_core::{Real, Result, Status, View};
use tercet_program::{Expr, Function};
use tercet_solvers::integrate::{
    Direction, Event, IvpOptions, OdeMethod, QuadOptions, quad, solve_ivp,
};
use tercet_solvers::optimize::find_root;

use crate::ensemble::{judge, parameters};
use crate::{Trial, bounds};

/// These members take many steps, which is slow on the oracle. The bad one is among them.
fn few_parameters<R: Real>(trial: &mut Trial<'_>) -> Vec<R> {
    parameters(trial)[..75].to_vec()
}

fn span<R: Real>(end: f64) -> (Arg<'static, R>, Arg<'static, R>) {
    (Arg::number(R::zero()), Arg::number(R::of(end)))
}

/// A peak of the area √π and the width 10⁻², which is 10⁻⁴ of the range.
fn peak(x: Expr, centre: Expr) -> Expr {
    100.0 * (-((x - centre) * 100.0).powi(2)).exp()
}

pub fn peaks<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let centres = few_parameters::<R>(trial);
    let rtol = bounds::epsilon::<R>().sqrt();
    let function = Function::new(|[x, centre]| 1e-3 * x + peak(x, centre))?;
    let options = QuadOptions::default().rtol(rtol);
    let found = quad::<R>(trial.device, &function, span(100.0), &[(&centres).into()], &options)?;
    let exact = 5.0 + PI.sqrt();
    let pairs = found.integral.as_slice()?.iter().map(|&integral| (integral, exact));
    judge(trial, "the integral", &found.statuses, pairs, rtol * exact);

    let function = Function::new(|[t, _, centre]| peak(t, centre))?;
    let (y0, options) = ([R::one()], IvpOptions::default().rtol(0.1 * rtol));
    let y0 = View::from_slice(&y0, [1])?;
    let found =
        solve_ivp(trial.device, &function, span(100.0), y0, &[(&centres).into()], &options)?;
    // The pulse takes fewer than ε^(−1/10)·20 steps, each of which is held to its tolerance.
    let bound = 2.0 * rtol.powf(0.8) * (1.0 + PI.sqrt());
    let pairs = found.y_final.as_slice()?.iter().map(|&y| (y, 1.0 + PI.sqrt()));
    judge(trial, "the pulse", &found.statuses, pairs, bound);
    Ok(())
}

/// The second function has a pole, and the third a jump, where the first has its root.
pub fn false_roots<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let function = Function::new(|[x, kind]| {
        let jump = x.lt(1.1).select(-1.0, 1.0) + x;
        let pole = (x - 1.1).recip() + (x - 1.1).powi(9);
        kind.eq(0.0).select((x - 1.1) * (-(x * x)).exp(), kind.eq(1.0).select(pole, jump - 1.1))
    })?;
    let kinds = [0.0, 1.0, 2.0].map(R::of);
    let found =
        find_root(trial.device, &function, span(3000.0), &[(&kinds).into()], &Default::default())?;
    let failures = found.statuses.failures();
    trial.tally.require(failures == [(1, Status::Pole), (2, Status::Pole)], || {
        format!("the failures are {failures:?}")
    });
    let error = (found.x.as_slice()?[0].widen() - 1.1).abs();
    trial.tally.within(error, 6.0 * bounds::epsilon::<R>(), || "the root".to_owned());
    Ok(())
}

/// A ball falls from the height `h` with `g = 2`, and keeps its speed. Every method is exact for a parabola.
pub fn bounces<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let heights = few_parameters::<R>(trial);
    let fall = Function::new(|[_, _, v, h]| [v, 0.0 * h - 2.0])?;
    let ground = Function::new(|[_, x, _, h]| x + h)?;
    let rebound = Function::new(|[_, x, v, _]| [x, -v])?;
    let event = Event::new(&ground, Direction::Either).action(&rebound);
    let (y0, options) =
        ([R::zero(); 2], IvpOptions::default().with_event(event).dense_output(true));
    let y0 = View::from_slice(&y0, [2])?;
    let found = solve_ivp(trial.device, &fall, span(6.0), y0, &[(&heights).into()], &options)?;
    // The weights of a step's sums add up to 30 in size, and those of its interpolant to 100.
    let bound = 2000.0 * bounds::epsilon::<R>();
    let times = &found.occurrences[0].t;
    let second = times.as_slice()?.chunks(times.shape()[1]).zip(&heights);
    judge(
        trial,
        "the second bounce",
        &found.statuses,
        second.map(|(t, h)| (t[1], 3.0 * h.widen().sqrt())),
        bound,
    );
    let states = found.dense.as_ref().expect("dense output was asked for").at(&[2.0])?;
    let pairs = states.as_slice()?.chunks(2).zip(&heights);
    let pairs = pairs.map(|(y, h)| (y[0], -(2.0 - 2.0 * h.widen().sqrt()).powi(2)));
    judge(trial, "the height at t = 2", &found.statuses, pairs, bound);
    Ok(())
}

/// `0 = z − k·y` and `y′ = −z` give `y = e^(−kt)`.
pub fn algebraic<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let rates = few_parameters::<R>(trial);
    let function = Function::new(|[_, z, y, k]| [z / k - y, -z])?;
    let y0: Vec<_> = rates.iter().flat_map(|&k| [k, R::one()]).collect();
    let y0 = View::from_slice(&y0, [rates.len(), 2])?;
    let rtol = 0.1 * bounds::epsilon::<R>().sqrt();
    let options = IvpOptions::default()
        .method(OdeMethod::Rodas)
        .mass(&[0.0, 0.0, 0.0, 1.0])
        .sensitivities(true)
        .rtol(rtol);
    let found = solve_ivp(trial.device, &function, span(1.0), y0, &[(&rates).into()], &options)?;
    // A decay damps errors, and a fourth-order step of length h errs by less than (kh)⁴.
    let bound = 3.0 * rtol.powf(0.75);
    let exact = || rates.iter().map(|k| (-k.widen()).exp());
    let pairs = found.y_final.as_slice()?.chunks(2).map(|y| y[1]).zip(exact());
    judge(trial, "the state", &found.statuses, pairs, bound);
    let derivatives = found.dy_dargs.as_ref().expect("sensitivities were asked for");
    let pairs = derivatives.as_slice()?.chunks(2).map(|by_rate| -by_rate[1]).zip(exact());
    judge(trial, "the sensitivity", &found.statuses, pairs, bound);
    Ok(())
}
