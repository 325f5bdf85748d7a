//! `tercet bands`.

mod axis;
mod plot;

use std::fmt::Debug;
use std::io::{self, Write};
use std::path::PathBuf;

use axis::Axis;
use tercet::tb::Model;
use tercet::{Array, Real, View, Workload};

use crate::common::{Common, Failure, Outcome, Precision, check_outputs, watched, write_to};

#[derive(clap::Args)]
pub struct Arguments {
    /// The model, NAME_hr.dat or NAME_tb.dat. The run's other files are read if they lie beside it
    #[arg(value_name = "FILE")]
    model: PathBuf,
    /// A file of fractional k-points, one on each line, such as NAME_band.kpt
    #[arg(long, value_name = "FILE", conflicts_with_all = ["path", "points"])]
    kpoints: Option<PathBuf>,
    /// Labelled points, as in "G 0 0 0, M 1/2 0 0, K 1/3 1/3 0, G"; | is a jump [default: the path in NAME.win]
    #[arg(long, num_args = 1.., allow_negative_numbers = true)]
    path: Option<Vec<String>>,
    /// About how many k-points the path gets
    #[arg(long, value_name = "N", default_value_t = 400)]
    points: usize,
    /// Where the table goes [default: standard output]
    #[arg(long, value_name = "CSV")]
    out: Option<PathBuf>,
    /// Also draw the bands
    #[arg(long, value_name = "SVG")]
    plot: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, common: &Common) -> Outcome {
    let inputs =
        tercet_io::wannier90_files(&arguments.model).into_iter().chain(arguments.kpoints.clone());
    check_outputs(inputs, &arguments.out, &arguments.plot)?;
    let model = tercet::tb::read_wannier90(&arguments.model)?;
    let (k, axis) = k_points(arguments, &model)?;
    let k = k.as_slice()?;
    let energies = if common.precision == Some(Precision::Single) {
        // Whole turns go first, so that they do not use up the digits of a single.
        let reduced: Vec<f32> = k.iter().map(|x| (x - x.round()) as f32).collect();
        tabulate(arguments, common, &model, k, &reduced)?.into_iter().map(f64::from).collect()
    } else {
        tabulate(arguments, common, &model, k, k)?
    };
    let Some(plot) = &arguments.plot else {
        return Ok(());
    };
    let name = tercet_io::wannier90_name(&arguments.model);
    let axis = axis.unwrap_or_else(|| Axis::through_points(k, &model));
    write_to(Some(plot), |out| plot::draw(out, &name, &axis, &energies))
}

/// The k-points, and their axis if they come from a path.
fn k_points(arguments: &Arguments, model: &Model) -> Outcome<(Array<f64>, Option<Axis>)> {
    if let Some(file) = &arguments.kpoints {
        return Ok((tercet_io::read_kpoints(file)?, None));
    }
    let path = match &arguments.path {
        Some(words) => tercet_io::parse_path(&words.join(" "), model.dimensions(), model.path())?,
        None => model.path().cloned().ok_or_else(|| {
            Failure::Usage(format!(
                "no .win file with a kpoint_path lies beside {}. Give --kpoints FILE, or a path such as --path \"G 0 0 0, X 1/2 0 1/2\".",
                arguments.model.display()
            ))
        })?,
    };
    let sampled = path.sample(arguments.points, model.lattice())?;
    let axis = Axis {
        distances: sampled.distances,
        ticks: sampled.ticks,
        has_unit: model.lattice().is_some(),
    };
    Ok((sampled.k, Some(axis)))
}

/// Computes the bands at `working`, which is `k` in the chosen precision, and writes the table.
fn tabulate<R: Real>(
    arguments: &Arguments,
    common: &Common,
    model: &Model,
    k: &[f64],
    working: &[R],
) -> Outcome<Vec<R>> {
    let points = k.len() / 3;
    let device = common.open(&Workload::bands::<R>(model, points))?;
    let energies =
        model.bands(&watched(&device), View::from_slice(working, [points, 3])?)?.into_vec()?;
    write_to(arguments.out.as_deref(), |out| write_csv(out, k, &energies, model.orbitals()))?;
    Ok(energies)
}

/// Every number has the fewest digits that read back as the same bits.
fn write_csv(
    out: &mut dyn Write,
    k: &[f64],
    energies: &[impl Debug],
    bands: usize,
) -> io::Result<()> {
    write!(out, "k1,k2,k3")?;
    (1..=bands).try_for_each(|band| write!(out, ",band{band}"))?;
    for (k, energies) in k.chunks(3).zip(energies.chunks(bands)) {
        write!(out, "\n{:?},{:?},{:?}", k[0], k[1], k[2])?;
        energies.iter().try_for_each(|energy| write!(out, ",{energy:?}"))?;
    }
    writeln!(out)
}
