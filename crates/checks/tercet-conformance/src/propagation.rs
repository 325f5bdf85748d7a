//! Cases for the propagation engine and the optics on top of it.

use std::ops::Range;

use tercet_arrays::elementwise::apply_into;
use tercet_core::{Array, Complex64, Context, Real, Result, Scalar, Status, View, ViewMut};
use tercet_optics::propagation::{FitOptions, Method, Profile, StepOptions, propagate};
use tercet_optics::{Absorber, Curve, Fibre, Grid, PropagateOptions, Raman};
use tercet_program::{ComplexExpr, Function};

use crate::matrices::widen;
use crate::{Depth, Trial, bounds};

/// Further steps do not widen a bound. The adaptive cases turn their phase by half a radian, and need fewer.
pub const MOST_STEPS: u64 = 100;

pub fn relative_distance(found: &[Complex64], exact: &[Complex64]) -> f64 {
    let wrong = found.iter().zip(exact).map(|(a, b)| (a - b).norm_sqr()).sum::<f64>();
    (wrong / exact.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt()
}

/// `u′ = (iφ(z) − a)u + i|u|²u`, whose modulus decays and whose phase is an integral. The last entry
/// loses `e⁻¹⁰⁰⁰`, a phase runs to a thousand radians, and its rate has a kink.
pub fn phases<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (decays, rates, heights) = ([0.5, 0.1, 1000.0], [3.0, 1000.0, 0.0], [0.9, 1e-3, 1e-3]);
    let kerr = Function::new(|[re, im]| ComplexExpr::new(-im, re) * (re * re + im * im))?;
    let source = |device: &Context,
                  _,
                  _: Range<usize>,
                  u: View<'_, R::Complex>,
                  slope: ViewMut<'_, R::Complex>| {
        apply_into(device, &kerr, &[u.into()], [slope.into()], &Default::default())
    };
    let fill = |z: f64, values: &mut [Complex64]| {
        let rate = |k: usize| Complex64::new(-decays[k], rates[k] + (z - 0.25).abs());
        values.copy_from_slice(&[0, 1, 2].map(rate));
        Ok(())
    };
    let linear = Profile::fit(3, [0.0, 1.0], fill, &FitOptions::default().kinks(&[0.25]))?;
    let exact = [0, 1, 2].map(|k| {
        let own = heights[k] * heights[k] * -(-2.0 * decays[k]).exp_m1() / (2.0 * decays[k]);
        heights[k] * Complex64::new(-decays[k], rates[k] + 0.3125 + own).exp()
    });
    let start =
        [heights, [f64::NAN; 3]].as_flattened().iter().map(|height| height.convert()).collect();
    let (start, rtol) = (Array::<R::Complex>::from_vec(start, [2, 3])?, 1e-5);
    let adaptive =
        [Method::Adams, Method::RungeKutta].map(|own| StepOptions::default().method(own));
    for options in adaptive.into_iter().chain([StepOptions::default().steps(8)]) {
        let options = options.rtol(rtol);
        let found =
            propagate::<R>(trial.device, &linear, &source, start.view(), &[0.0, 1.0], &options)?;
        let failures = found.statuses.failures();
        trial.tally.require(failures == [(1, Status::NotFinite)], || {
            format!("{options:?} fails {failures:?}")
        });
        let bound = bounds::propagation::<R>(3, found.tallies[0].steps.min(MOST_STEPS), rtol, 0.52);
        let error = relative_distance(&widen(&found.u.as_slice()?[3..6]), &exact);
        trial.tally.within(error, bound, || format!("{options:?}"));
    }
    Ok(())
}

/// A soliton only turns its phase.
pub fn soliton<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (grid, rtol) = (Grid::new(256, 40e-12, 1550e-9)?, 1e-6);
    let (fibre, options) =
        (Fibre::new(0.5, Curve::betas(&[-1e-24]), 1.0), StepOptions::default().rtol(rtol));
    let pulse: Vec<_> = grid.times().iter().map(|t| R::of(1.0 / (t / 1e-12).cosh())).collect();
    let options = PropagateOptions::default().stepping(options);
    let found = tercet_optics::propagate(
        trial.device,
        &fibre,
        &grid,
        View::from_slice(&pulse, [256])?,
        &options,
    )?;
    let exact: Vec<_> = pulse.iter().map(|height| height.widen() * Complex64::cis(0.25)).collect();
    let error = relative_distance(&widen(&found.field.as_slice()?[256..]), &exact);
    let bound = bounds::propagation::<R>(256, found.tallies[0].steps.min(MOST_STEPS), rtol, 0.5);
    trial.tally.within(error, bound, || "its shape".into());
    Ok(())
}

/// Every response at once, on a fixed schedule, so that only rounding parts a backend from the oracle.
pub fn responses<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (n, window, steps, length) = (90, 36e-15, 2, 1e-3);
    let grids = [Grid::new(n, window, 800e-9)?, Grid::carrier_resolved(n, window, 800e-9)?];
    let full = trial.depth == Depth::Full;
    for (grid, polarisations) in
        grids.iter().cycle().zip([2, 1, 1, 2]).take(if full { 4 } else { 2 })
    {
        let fibre = Fibre::new(
            length,
            Curve::betas(&[-2e-27, 1e-42]),
            Curve::function(|_, z| 0.1 + 10.0 * z),
        )
        .raman(Raman::new(0.2, 3e-15, 4e-15)?.with_anisotropy(&[0.3])?)
        .shock(1.0 / grid.omega0())
        .loss(20.0)
        .third_harmonic(true)
        .polarisations(polarisations);
        let (times, carrier) =
            (grid.times(), f64::from(grid.is_carrier_resolved()) * grid.omega0());
        let pulse = |at: usize| {
            let (t, row) = (times[at % n], (at / n) as f64);
            ((10.0 + row) / (t / 3e-15).cosh() * Complex64::cis(row - carrier * t)).convert()
        };
        let shape = [&[2], &[2, n][2 - polarisations..]].concat();
        let field =
            Array::<R::Complex>::from_vec((0..2 * polarisations * n).map(pulse).collect(), shape)?;
        let stepping = StepOptions::default().steps(steps).rtol(0.5);
        let absorber = Absorber::new(0.1, 0.1)?.with_rate(1.0 / length)?;
        let options =
            PropagateOptions::default().stepping(stepping.watch(false)).noise(7).absorber(absorber);
        let [found, exact] = [trial.device, trial.oracle].map(|device| {
            let session = tercet_optics::propagate(device, &fibre, grid, field.view(), &options);
            session.and_then(|own| Ok(widen(own.field.as_slice()?)))
        });
        let bound = bounds::propagation::<R>(2 * n, steps as u64 + 1, 0.0, 0.2);
        trial.tally.within(relative_distance(&found?, &exact?), bound, || {
            format!("{polarisations} on {grid:?}")
        });
    }
    Ok(())
}
