//! Cases for systems of equations and for fits, against closed forms. Each batch holds a bad member.

use tercet_core::{Real, Result, View};
use tercet_program::Function;
use tercet_solvers::optimize::{Data, SystemOptions, curve_fit, least_squares, root};

use crate::ensemble::{judge, parameters};
use crate::{Trial, bounds};

/// A circle of the radius `r` meets a line at `(3r/5, 4r/5)`. Held to `x ≤ 1/2`, the nearest point to `(r, r)` is `(1/2, r)`.
pub fn systems<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (radii, start) = (parameters::<R>(trial), [R::of(0.25); 2]);
    let (args, start) = ([(&radii).into()], View::from_slice(&start, [2])?);
    let function = Function::new(|[x, y, r]| [x * x + y * y - r * r, 4.0 * x - 3.0 * y])?;
    let found = root(trial.device, &function, start.clone(), &args, &Default::default())?;
    // Each equation holds to its rounding, which moves the root by less than 10ε of the radius.
    let bound = 30.0 * bounds::epsilon::<R>();
    let pairs = found.x.as_slice()?.chunks(2).zip(&radii).map(|(x, r)| (x[1], 0.8 * r.widen()));
    judge(trial, "the root", &found.statuses, pairs, bound);

    let (lower, upper) = ([R::zero()], [R::of(0.5), R::infinity()]);
    let options = SystemOptions::default()
        .bounds(View::from_slice(&lower, [1])?, View::from_slice(&upper, [2])?);
    let function = Function::new(|[x, y, r]| [x - r, y - r])?;
    let found = least_squares(trial.device, &function, start, &args, &options)?;
    let pairs =
        found.x.as_slice()?.chunks(2).zip(&radii).map(|(x, r)| (x[0] + x[1], 0.5 + r.widen()));
    judge(trial, "the bounded minimum", &found.statuses, pairs, bound);
    Ok(())
}

/// A line through points at −9 to 9, with the middle one missing. The slope's variance is `σ²/Σx²`.
pub fn lines<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let slopes = parameters::<R>(trial);
    let x: Vec<_> = (-9..=9).map(|x| R::of(x.into())).collect();
    // The even part adds to the residuals, and leaves the slope as it is.
    let datum = |slope: R, x: R| {
        if x == R::zero() { R::nan() } else { slope.min(R::of(3.0)) * x + x.abs() }
    };
    let y: Vec<_> =
        slopes.iter().flat_map(|&slope| x.iter().map(move |&x| datum(slope, x))).collect();
    let starts: Vec<_> = slopes.iter().flat_map(|&slope| [R::one(), -slope]).collect();
    let sigma = [R::of(2.0)];
    let data = Data::new(
        [View::from_slice(&x, [x.len()])?],
        View::from_slice(&y, [slopes.len(), x.len()])?,
    )
    .absolute_sigma(View::from_slice(&sigma, [1])?);
    let line = Function::new(|[x, offset, slope]| offset + slope * x)?;
    let starts = View::from_slice(&starts, [slopes.len(), 2])?;
    let found = curve_fit(trial.device, &line, &data, starts, &[], &Default::default())?;
    // The columns are orthogonal, so the errors are those of sums of 18 terms.
    let bound = 18.0 * 8.0 * bounds::epsilon::<R>();
    let pairs = found.x.as_slice()?.chunks(2).zip(&slopes).map(|(p, slope)| (p[1], slope.widen()));
    judge(trial, "the slope", &found.statuses, pairs, bound);
    let pairs =
        found.covariance.as_slice()?.chunks(4).map(|covariance| (covariance[3], 4.0 / 570.0));
    judge(trial, "the slope's variance", &found.statuses, pairs, bound * 4.0 / 570.0);
    Ok(())
}
