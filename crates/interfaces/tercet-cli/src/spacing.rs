//! The k-points and energies on which a table is worked out.

use tercet::Real;
use tercet::tb::Model;

use crate::common::{Failure, Outcome};

/// The default mesh has about this many k-points, and fewer where they would take this many
/// operations: some seconds on two cores.
const POINTS: f64 = 250_000.0;
const OPERATIONS: f64 = 2e10;

/// The k-points that find the ends of the spectrum.
const PROBES: usize = 512;

/// A count for each axis. Those without hoppings may be left out at the end.
pub fn for_each_axis(flag: &str, given: &[usize], model: &Model) -> Outcome<Vec<usize>> {
    let hops = model.hopping_axes();
    if given.contains(&0)
        || (given.len() > 1 && hops.get(given.len()..).is_none_or(|rest| rest.contains(&true)))
    {
        return Err(Failure::Usage(format!(
            "{flag} needs one positive count, or one for each axis with hoppings."
        )));
    }
    let count = |axis: usize| match given {
        &[all] if hops[axis] || !hops.contains(&true) => all,
        [_] => 1,
        _ => given.get(axis).copied().unwrap_or(1),
    };
    Ok((0..hops.len()).map(count).collect())
}

/// `cost` is that of a k-point, as a multiple of its bands'.
pub fn default_mesh(model: &Model, cost: f64) -> Outcome<Vec<usize>> {
    let (n, axes) =
        (model.orbitals() as f64, model.hopping_axes().iter().filter(|&&hops| hops).count());
    let points = POINTS.min(OPERATIONS / cost / (n * n * (6.0 * n + model.cells().len() as f64)));
    let count = if axes == 0 { 1.0 } else { points.powf(1.0 / axes as f64).clamp(2.0, 4000.0) };
    for_each_axis("--mesh", &[count as usize], model)
}

/// Bands often end at Γ or at a corner of the zone, which a mesh of eight has.
pub fn probes<R: Real>() -> Vec<R> {
    (0..3 * PROBES).map(|at| R::of((((at / 3) >> (at % 3 * 3)) & 7) as f64 / 8.0)).collect()
}

/// Evenly spaced energies, from the first to the last.
pub fn spaced(low: f64, high: f64, points: usize) -> Vec<f64> {
    let share = |index: usize| index as f64 / (points - 1) as f64;
    (0..points).map(|index| low * (1.0 - share(index)) + high * share(index)).collect()
}
