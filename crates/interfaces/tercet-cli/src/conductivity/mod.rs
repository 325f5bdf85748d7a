//! `tercet conductivity`.

mod plot;

use std::io::{self, Write};
use std::path::PathBuf;

use tercet::tb::{HallOptions, Model, OpticalOptions, RefineOptions};
use tercet::{Context, Real, Scalar, View};

use crate::common::{Common, Failure, Outcome, Precision, check_outputs, watched, write_to};
use crate::spacing::{default_mesh, for_each_axis, spaced};

const MAX_POINTS: i64 = 100_000;
const POINTS: u32 = 201;

/// On a mesh, a k-point costs about this share of what the bands at a lone one do.
const COST: f64 = 0.25;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[group(id = "sum")]
#[command(group = clap::ArgGroup::new("kind").required(true))]
pub struct Arguments {
    /// A Wannier90 model with its lattice and positions: NAME_tb.dat, or NAME_hr.dat with its other files
    file: PathBuf,
    /// The intrinsic Hall conductivity, against the Fermi level
    #[arg(long, group = "kind")]
    hall: bool,
    /// The interband optical conductivity, against the photon energy
    #[arg(long, group = "kind", requires = "mu")]
    optical: bool,
    /// The Fermi level in eV. With --hall it gives one row
    #[arg(long, value_name = "ENERGY")]
    mu: Option<f64>,
    /// The first and last Fermi level or photon energy [default: the whole spectrum, or from 0 to its width]
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], allow_hyphen_values = true)]
    range: Option<Vec<f64>>,
    /// How many rows the table gets [default: 201]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=MAX_POINTS))]
    points: Option<u32>,
    /// The k-points along each axis. One number serves each axis that has hoppings [default: up to 250,000 in all]
    #[arg(long, value_name = "N[,N,N]", value_delimiter = ',')]
    mesh: Option<Vec<usize>>,
    /// With --hall, choose the k-points to reach this relative error, and report it
    #[arg(long, value_name = "SHARE", conflicts_with_all = ["mesh", "optical"])]
    rtol: Option<f64>,
    /// The temperature in eV
    #[arg(long, value_name = "ENERGY", default_value_t = 0.0)]
    temperature: f64,
    /// With --optical, the half-width of each transition in eV [default: 0.1]
    #[arg(long, value_name = "ENERGY", conflicts_with = "hall")]
    eta: Option<f64>,
    /// Where the table goes, in eV and S/m [default: standard output]
    #[arg(long, value_name = "CSV")]
    out: Option<PathBuf>,
    /// Also draw it
    #[arg(long, value_name = "SVG")]
    plot: Option<PathBuf>,
}

struct Table {
    /// The Fermi levels or photon energies come first.
    names: Vec<String>,
    rows: Vec<Vec<f64>>,
}

pub fn run(arguments: &Arguments, common: &Common) -> Outcome {
    let Arguments { file, out, plot, hall, mu, range, points, .. } = arguments;
    check_outputs(tercet_io::wannier90_files(file).into_iter(), out, plot)?;
    if range.as_ref().is_some_and(|ends| !(ends[0] < ends[1] && (ends[1] - ends[0]).is_finite())) {
        return Err(Failure::Usage("--range needs two finite energies, the lower first.".into()));
    } else if *hall && mu.is_some() && (range.is_some() || points.is_some() || plot.is_some()) {
        return Err(Failure::Usage(
            "with --hall, --mu gives one row. For a table or a plot, give --range in its place."
                .into(),
        ));
    }
    let (model, device) = (tercet::tb::read_wannier90(file)?, common.open_or_cpu()?);
    let device = watched(&device);
    let table = match common.precision {
        Some(Precision::Single) => sum::<f32>(arguments, &model, &device),
        _ => sum::<f64>(arguments, &model, &device),
    }?;
    write_to(out.as_deref(), |out| table.write_csv(out))?;
    let title = &tercet_io::wannier90_name(file);
    plot.iter()
        .try_for_each(|path| write_to(Some(path), |out| plot::draw(out, title, &table, *hall)))
}

/// The Fermi levels or the photon energies.
fn energies<R: Real>(arguments: &Arguments, model: &Model, device: &Context) -> Outcome<Vec<f64>> {
    let [low, high] = match (&arguments.range, arguments.mu) {
        (Some(ends), _) => [ends[0], ends[1]],
        (None, Some(mu)) if arguments.hall => return Ok(vec![mu]),
        _ => {
            let k = crate::spacing::probes::<R>();
            let levels =
                model.bands(device, View::from_slice(&k, [k.len() / 3, 3])?)?.into_vec()?;
            let widened =
                |[low, high]: [f64; 2], own: &R| [low.min(own.widen()), high.max(own.widen())];
            let [low, high] = levels.iter().fold([f64::MAX, f64::MIN], widened);
            if arguments.hall { [low, high] } else { [0.0, high - low] }
        }
    };
    Ok(spaced(low, high, arguments.points.unwrap_or(POINTS) as usize))
}

fn sum<R: Real>(arguments: &Arguments, model: &Model, device: &Context) -> Outcome<Table> {
    let (energies, temperature) = (energies::<R>(arguments, model, device)?, arguments.temperature);
    let mesh = match &arguments.mesh {
        Some(given) => for_each_axis("--mesh", given, model),
        None => default_mesh(model, COST),
    }?;
    let mut names: Vec<String> = ["mu", "sigma_yz", "sigma_zx", "sigma_xy"].map(Into::into).into();
    let widened = |own: &[R]| own.iter().map(|value| value.widen()).collect::<Vec<_>>();
    let rows: Vec<Vec<f64>> = if let Some(rtol) = arguments.rtol {
        let options = RefineOptions::default().temperature(temperature);
        let found = model.hall_conductivity_within::<R>(device, &energies, rtol, &options)?;
        tracing::info!("{} k-points", found.points);
        names.push("error".into());
        found
            .value
            .as_slice()?
            .chunks(3)
            .map(|own| [widened(own), vec![found.error]].concat())
            .collect()
    } else if arguments.hall {
        tracing::info!("a mesh of {mesh:?}");
        let options = HallOptions::default().temperature(temperature);
        let found = model.hall_conductivity::<R>(device, &energies, &mesh, &options)?;
        found.as_slice()?.chunks(3).map(widened).collect()
    } else {
        tracing::info!("a mesh of {mesh:?}");
        let options =
            OpticalOptions::new(arguments.mu.unwrap_or(0.0), arguments.eta.unwrap_or(0.1));
        let found = model.optical_conductivity::<R>(
            device,
            &energies,
            &mesh,
            &options.temperature(temperature),
        )?;
        let entries = "xyz".chars().flat_map(|a| "xyz".chars().map(move |b| format!("{a}{b}")));
        let parts = entries.flat_map(|own| ["re", "im"].map(|part| format!("{part}_sigma_{own}")));
        names = ["omega".into()].into_iter().chain(parts).collect();
        let parts =
            |own: &[R::Complex]| own.iter().flat_map(|z| widened(&[z.real(), z.imag()])).collect();
        found.as_slice()?.chunks(9).map(parts).collect()
    };
    let rows = energies.into_iter().zip(rows).map(|(energy, row)| [vec![energy], row].concat());
    Ok(Table { names, rows: rows.collect() })
}

impl Table {
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", self.names.join(","))?;
        self.rows.iter().try_for_each(|row| {
            writeln!(
                out,
                "{}",
                row.iter().map(|own| format!("{own:?}")).collect::<Vec<_>>().join(",")
            )
        })
    }
}
