//! A model's density of states from a k-mesh, and the defaults for it.

use tercet::tb::{DosOptions, Model};
use tercet::{Real, View, Workload};

use super::{MAX_POINTS, Table};
use crate::common::{Common, Failure, Outcome, watched};
use crate::spacing::{default_mesh, for_each_axis, probes, spaced};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "A model on a k-mesh")]
#[group(id = "k-mesh")]
pub struct Arguments {
    /// The k-points along each axis. One number serves each axis that has hoppings [default: up to 250,000 in all]
    #[arg(long, value_name = "N[,N,N]", value_delimiter = ',')]
    mesh: Option<Vec<usize>>,
    /// The standard deviation of the Gaussian that each level becomes [default: from the mesh and the energies]
    #[arg(long, value_name = "ENERGY")]
    sigma: Option<f64>,
}

pub fn density<R: Real>(
    arguments: &super::Arguments,
    common: &Common,
    model: &Model,
) -> Outcome<Table> {
    let Arguments { mesh, sigma } = &arguments.mesh;
    let mesh = mesh
        .as_ref()
        .map_or_else(|| default_mesh(model, 1.0), |given| for_each_axis("--mesh", given, model))?;
    let total = mesh.iter().fold(1_usize, |total, &count| total.saturating_mul(count));
    let device = common.open(&Workload::bands::<R>(model, total))?;

    let k = probes::<R>();
    let levels =
        model.bands(&watched(&device), View::from_slice(&k, [k.len() / 3, 3])?)?.into_vec()?;
    let ends = |levels: &mut dyn Iterator<Item = &R>| {
        levels.fold((f64::MAX, f64::MIN), |(low, high), level| {
            (low.min(level.widen()), high.max(level.widen()))
        })
    };
    let (low, high) = ends(&mut levels.iter());
    let band_widths = (0..model.orbitals())
        .map(|band| ends(&mut levels.iter().skip(band).step_by(model.orbitals())));
    let widest = band_widths.map(|(low, high)| high - low).fold(0.0, f64::max);

    // The Gaussian covers the step from one k-point to the next, and from one energy to the next.
    let points = arguments.points.unwrap_or(1001) as usize;
    // A single flat level has only its own size for a scale.
    let extent = [high - low, high.abs()].into_iter().find(|&size| size > 0.0).unwrap_or(1.0);
    let span = arguments.range.as_ref().map_or(extent, |ends| ends[1] - ends[0]);
    let sampled = mesh.iter().zip(model.hopping_axes()).filter(|&(&count, hops)| hops && count > 1);
    let coarsest = sampled.map(|(&count, _)| count).min().unwrap_or(usize::MAX);
    let sigma = sigma.unwrap_or((1.5 * widest / coarsest as f64).max(2.0 * span / points as f64));
    if !(sigma.is_normal() && sigma > 0.0) {
        return Err(Failure::Usage(format!("--sigma must be positive and finite, not {sigma}.")));
    }
    let margin = 6.0 * sigma + 0.1 * widest;
    let (low, high) =
        arguments.range.as_ref().map_or((low - margin, high + margin), |ends| (ends[0], ends[1]));
    let needed = ((high - low) / sigma).min(MAX_POINTS as f64) as usize + 1;
    let points = if arguments.points.is_some() { points } else { points.max(needed) };
    if (high - low) / (points - 1) as f64 > 2.0 * sigma {
        tracing::warn!(
            "the energies are over 2 sigma apart, and will miss levels. Raise --points or --sigma"
        );
    }
    tracing::info!("a mesh of {mesh:?}, with sigma = {sigma}");
    let energies: Vec<R> = spaced(low, high, points).into_iter().map(R::of).collect();
    let density = model.dos(
        &watched(&device),
        View::from_slice(&energies, [points])?,
        &mesh,
        &DosOptions::gaussian(sigma),
    )?;
    let widened = |values: &[R]| values.iter().map(|value| value.widen()).collect();
    Ok(Table {
        energies: widened(&energies),
        density: widened(density.as_slice()?),
        error: vec![0.0; points],
    })
}
