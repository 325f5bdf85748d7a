//! Cases for what is done to a pulse before, during and after a run, in closed form.

use tercet_core::{Array, Complex64, Real, Result, Scalar, Status};
use tercet_optics::{Curve, Fibre, Grid};

use crate::matrices::widen;
use crate::propagation::relative_distance;
use crate::{Trial, bounds};

const POINTS: usize = 256;

/// The width of a Gaussian pulse, in a window of 40 times as much.
const WIDTH: f64 = 1e-14;

fn grid() -> Result<Grid> {
    Grid::new(POINTS, 40.0 * WIDTH, 800e-9)
}

/// That pulse after a GDD of `chirp` times the square of its width, with its frequency shifted by `shift` over the width.
fn gaussian<R: Real>(grid: &Grid, chirp: f64, shift: f64) -> Result<Array<R::Complex>> {
    let spread = Complex64::new(1.0, -chirp);
    let value = |x: f64| (-x * x / (2.0 * spread) - Complex64::I * shift * x).exp() / spread.sqrt();
    Array::from_vec(grid.times().iter().map(|t| value(t / WIDTH).convert()).collect(), [POINTS])
}

/// A pulse that would go round its window once must stop as it reaches the edge.
pub fn watch<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (grid, shift) = (grid()?, 12.0);
    let fibre = Fibre::new(1.0, Curve::betas(&[40.0 / shift * WIDTH * WIDTH]), 0.0);
    let pulse = gaussian::<R>(&grid, 0.0, shift)?;
    let run =
        tercet_optics::propagate(trial.device, &fibre, &grid, pulse.view(), &Default::default())?;
    let (failures, reached) = (run.statuses.failures(), run.tallies[0].reached);
    let is_stopped = failures == [(0, Status::Unresolved)] && (0.3..0.5).contains(&reached);
    trial.tally.require(is_stopped, || format!("it ended with {failures:?} at z = {reached}"));
    Ok(())
}

pub fn compressor<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let grid = grid()?;
    let (short, long) = (gaussian::<R>(&grid, 0.0, 0.0)?, gaussian::<R>(&grid, 2.0, 0.0)?);
    let stretched =
        tercet_optics::disperse(trial.device, &grid, short.view(), &[2.0 * WIDTH * WIDTH])?;
    let error = relative_distance(&widen(stretched.as_slice()?), &widen(long.as_slice()?));
    trial.tally.within(error, 2.0 * bounds::fft::<R>(&[POINTS]), || "a chirp".into());
    let found = tercet_optics::compress(trial.device, &grid, long.view())?;
    // The peak falls as 1 − d²/2 with the distance d from the best GDD, and the last trials are 10⁻³ apart.
    let bound = 1e-3 + (8.0 * bounds::fft::<R>(&[POINTS])).sqrt();
    trial
        .tally
        .within((found.gdd[0] / (WIDTH * WIDTH) + 2.0).abs(), bound, || "the best GDD".into());
    Ok(())
}
