//! `tercet dos`.

mod mesh;
mod plot;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::ValueEnum;
use tercet::kpm::{self, Kernel, MomentOptions, SeriesOptions};
use tercet::sparse::Matrix;
use tercet::tb::{Model, SupercellOptions};
use tercet::{Complex32, Complex64, Context, Scalar, Workload};
use tercet_io::matrix_market::{Entries, has_banner};

use crate::common::{Common, Failure, Outcome, Precision, check_outputs, watched, write_to};
use crate::spacing::{for_each_axis, spaced};

/// More energies than this would be a table of a gigabyte.
const MAX_POINTS: i64 = 10_000_000;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// A Hermitian matrix as a Matrix Market file, or a Wannier90 model, NAME_hr.dat or NAME_tb.dat
    file: PathBuf,
    /// The first and last energy [default: the whole spectrum]
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], allow_hyphen_values = true)]
    range: Option<Vec<f64>>,
    /// How many energies the table gets [default: two for each moment, or for a k-mesh one for each sigma, and at least 1001]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=MAX_POINTS))]
    points: Option<u32>,
    /// Where the table goes [default: standard output]
    #[arg(long, value_name = "CSV")]
    out: Option<PathBuf>,
    /// Also draw the density
    #[arg(long, value_name = "SVG")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    mesh: mesh::Arguments,
    #[command(flatten)]
    sample: Sample,
    #[command(flatten)]
    expansion: Expansion,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "A finite sample of a model")]
struct Sample {
    /// The cells along each axis. One number serves each axis that has hoppings
    #[arg(long, value_name = "N[,N,N]", value_delimiter = ',')]
    supercell: Option<Vec<usize>>,
    /// Leave its edges open, and not periodic
    #[arg(long, requires = "supercell")]
    open: bool,
    /// Add to each site an energy drawn evenly from -W/2 to W/2
    #[arg(long, value_name = "W", requires = "supercell")]
    disorder: Option<f64>,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "The kernel polynomial method, for a matrix or a sample")]
struct Expansion {
    /// How many Chebyshev moments, which sets the resolution [default: 512]
    #[arg(long, value_name = "N")]
    moments: Option<usize>,
    /// How many random vectors, which sets the error bars [default: 16, or 256 below 10,000 sites]
    #[arg(long, value_name = "N")]
    vectors: Option<usize>,
    /// The seed of the vectors and of the disorder [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How the series is damped [default: jackson]
    #[arg(long, ignore_case = true)]
    kernel: Option<Damping>,
    /// An interval that holds the spectrum [default: one is found]
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], allow_hyphen_values = true)]
    bounds: Option<Vec<f64>>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Damping {
    Jackson,
    Lorentz,
    Fejer,
}

struct Table {
    energies: Vec<f64>,
    density: Vec<f64>,
    /// The standard error, which is 0 for a k-mesh.
    error: Vec<f64>,
}

/// What a matrix is made from, before its type is chosen.
enum Source {
    File(Entries),
    Sample(Model, Vec<usize>),
}

pub fn run(arguments: &Arguments, common: &Common) -> Outcome {
    let inputs = tercet_io::wannier90_files(&arguments.file);
    check_outputs(inputs.into_iter(), &arguments.out, &arguments.plot)?;
    if arguments
        .range
        .as_ref()
        .is_some_and(|range| !(range[0] < range[1] && (range[1] - range[0]).is_finite()))
    {
        return Err(Failure::Usage(
            "--range needs two finite energies, the lower first.".to_owned(),
        ));
    }
    let name = arguments.file.file_name().unwrap_or_default().to_string_lossy();
    let is_matrix = [".mtx", ".mm"]
        .iter()
        .any(|end| name.to_lowercase().trim_end_matches(".gz").ends_with(end))
        || has_banner(&arguments.file);
    let is_mesh = !is_matrix && arguments.sample.supercell.is_none();
    let misplaced = if is_matrix && arguments.sample != Sample::default() {
        Some("--supercell needs a Wannier90 model, and this is a Matrix Market file.")
    } else if !is_mesh && arguments.mesh != mesh::Arguments::default() {
        Some("--mesh and --sigma are for a Wannier90 model without --supercell.")
    } else if is_mesh && arguments.expansion != Expansion::default() {
        Some(
            "--moments, --vectors, --seed, --kernel and --bounds need --supercell, since a model is otherwise summed over a k-mesh.",
        )
    } else {
        None
    };
    misplaced.map_or(Ok(()), |message| Err(Failure::Usage(message.to_owned())))?;

    let is_single = common.precision == Some(Precision::Single);
    let table = if is_matrix {
        expand(
            arguments,
            common,
            Source::File(Entries::read(&arguments.file, common.threads()?)?),
            is_single,
        )?
    } else {
        let model = tercet::tb::read_wannier90(&arguments.file)?;
        match &arguments.sample.supercell {
            Some(shape) => {
                let shape = for_each_axis("--supercell", shape, &model)?;
                expand(arguments, common, Source::Sample(model, shape), is_single)?
            }
            None if is_single => mesh::density::<f32>(arguments, common, &model)?,
            None => mesh::density::<f64>(arguments, common, &model)?,
        }
    };
    write_to(arguments.out.as_deref(), |out| table.write_csv(out))?;
    let title = &tercet_io::wannier90_name(&arguments.file);
    arguments
        .plot
        .iter()
        .try_for_each(|path| write_to(Some(path), |out| plot::draw(out, title, &table, !is_matrix)))
}

fn expand(
    arguments: &Arguments,
    common: &Common,
    source: Source,
    is_single: bool,
) -> Outcome<Table> {
    let is_complex = match &source {
        Source::File(entries) => entries.is_complex(),
        Source::Sample(model, _) => !model.is_real(),
    };
    let in_type = match (is_complex, is_single) {
        (false, true) => expand_in::<f32>,
        (false, false) => expand_in::<f64>,
        (true, true) => expand_in::<Complex32>,
        (true, false) => expand_in::<Complex64>,
    };
    in_type(arguments, common, source)
}

fn matrix<T: Scalar>(
    arguments: &Arguments,
    host: &Context,
    source: Source,
) -> Outcome<(Matrix<T>, usize)> {
    let Sample { open, disorder, .. } = arguments.sample;
    match source {
        Source::File(entries) => {
            Ok((entries.into_matrix().map_err(|error| Failure::Run(error.to_string()))?, 1))
        }
        Source::Sample(model, shape) => {
            let wraps: Vec<bool> = shape.iter().map(|_| !open).collect();
            let options =
                SupercellOptions::default().periodic(wraps).disorder(disorder.unwrap_or(0.0));
            let matrix = model.supercell(
                host,
                &shape,
                &options.seed(arguments.expansion.seed.unwrap_or(0)),
            )?;
            Ok((matrix, shape.iter().product()))
        }
    }
}

fn expand_in<T: Scalar>(arguments: &Arguments, common: &Common, source: Source) -> Outcome<Table> {
    let (Expansion { moments, vectors, seed, kernel, bounds }, host) =
        (&arguments.expansion, common.builder()?.open_named("cpu")?);
    let (h, cells) = matrix::<T>(arguments, &host, source)?;
    let (count, vectors) =
        (moments.unwrap_or(512), vectors.unwrap_or(if h.shape()[0] < 10_000 { 256 } else { 16 }));
    if count == 0
        || vectors == 0
        || bounds
            .as_ref()
            .is_some_and(|ends| !(ends[0] < ends[1] && (ends[1] - ends[0]).is_finite()))
    {
        return Err(Failure::Usage(
            "--moments and --vectors must be positive, and --bounds finite and ascending."
                .to_owned(),
        ));
    }
    let options = MomentOptions::default().num_vectors(vectors).seed(seed.unwrap_or(0));
    let options = bounds.iter().fold(options, |options, ends| options.bounds((ends[0], ends[1])));
    let device = common.open(&Workload::moments(&h, count, vectors))?;
    let failed = |error| Failure::Run(format!("{}: {error}", arguments.file.display()));
    let moments = kpm::moments(&watched(&device), &h, count, &options).map_err(failed)?;
    let (low, high) = moments.bounds();
    tracing::info!(
        "{count} moments of {vectors} vectors on {} sites, within ({low}, {high})",
        h.shape()[0]
    );

    let points =
        arguments.points.map_or((2 * count).min(MAX_POINTS as usize), |points| points as usize);
    // The series has poles at its bounds, so the default energies are the middles of equal bins.
    let inset = (high - low) / (2 * points) as f64;
    let energies = arguments.range.as_ref().map_or_else(
        || spaced(low + inset, high - inset, points),
        |ends| spaced(ends[0], ends[1], points),
    );
    let kernel = match kernel {
        None | Some(Damping::Jackson) => Kernel::Jackson,
        Some(Damping::Lorentz) => Kernel::Lorentz(4.0),
        Some(Damping::Fejer) => Kernel::Fejer,
    };
    let found =
        moments.dos(&watched(&host), &energies, &SeriesOptions::default().kernel(kernel))?;
    let for_a_cell = |values: Vec<f64>| values.iter().map(|value| value / cells as f64).collect();
    Ok(Table {
        energies,
        density: for_a_cell(found.value.into_vec()?),
        error: for_a_cell(found.error.into_vec()?),
    })
}

impl Table {
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "energy,density,error")?;
        let rows = self.energies.iter().zip(&self.density).zip(&self.error);
        rows.into_iter().try_for_each(|((energy, density), error)| {
            writeln!(out, "{energy:?},{density:?},{error:?}")
        })
    }
}
