//! A propagation as a TOML file describes it.

mod columns;
mod fibre;
mod gas;
mod guide;
mod matter;
mod media;
mod pulse;
mod section;
mod solid;

use std::path::{Path, PathBuf};
use std::time::Duration;

use section::Section;
use tercet_core::Result;
use tercet_optics::propagation::StepOptions;
use tercet_optics::{Absorber, Grid, Medium, PropagateOptions};

pub use pulse::Pulse;
pub use tercet_optics::check_memory;

const VERSION: usize = 1;

/// Enough save planes for a plot.
const SAVES: usize = 101;

/// The share of an absorber that is left out.
const ABSORBING: f64 = 0.1;

/// All that a run needs.
pub struct RunPlan {
    /// The times and frequencies.
    pub grid: Grid,
    /// The medium.
    pub medium: Box<dyn Medium>,
    /// The input.
    pub pulse: Pulse,
    /// The rest of the physics, and the stepping.
    pub options: PropagateOptions,
    /// The time between snapshots.
    pub period: Option<Duration>,
    /// Whether the planes are stored in single precision.
    pub is_single: bool,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
}

fn grid(section: &Section) -> Result<Grid> {
    let new =
        if section.get("carrier")? == Some(true) { Grid::carrier_resolved } else { Grid::new };
    let grid = new(section.need("points")?, section.need("window")?, section.need("wavelength")?);
    match section.get::<Vec<f64>>("band")?.as_deref() {
        None => section.check(grid),
        Some(&[a, b]) => section.check(grid.and_then(|grid| grid.with_band([a, b]))),
        Some(_) => Err(section.error("band should be two wavelengths")),
    }
}

fn stepping(section: &Section) -> Result<StepOptions> {
    let method =
        section.get::<String>("method")?.map(|name| section.check(name.parse())).transpose()?;
    let options = method.into_iter().fold(StepOptions::default(), StepOptions::method);
    let options = section.get("rtol")?.into_iter().fold(options, StepOptions::rtol);
    let options = section.get("steps")?.into_iter().fold(options, StepOptions::steps);
    let options = section.set("watch", options, StepOptions::watch)?;
    Ok(section.get("max_steps")?.into_iter().fold(options, StepOptions::max_steps))
}

/// Reads the file, and those that it names.
pub fn read_run_plan(path: &Path) -> Result<RunPlan> {
    let keys = [
        &["version", "grid"][..],
        &media::NAMES,
        &["gas", "solid", "pulse", "noise", "absorber", "run"],
    ];
    let root = Section::read(path, &keys.concat())?;
    if let Some(version) = root.get::<usize>("version")?.filter(|&version| version != VERSION) {
        return Err(root
            .error(format!("it has version {version}, and this Tercet reads version {VERSION}")));
    }
    let grid = grid(&root.table("grid", &["points", "window", "wavelength", "carrier", "band"])?)?;
    let mut files = vec![path.to_owned()];
    let (medium, rows) = media::read(&root, &grid, &mut files)?;

    let run = root.optional(
        "run",
        &["method", "rtol", "steps", "max_steps", "saves", "snapshot_every", "watch", "storage"],
    )?;
    let mut options = PropagateOptions::default().stepping(stepping(&run)?);
    options = match run.get::<Vec<f64>>("saves")? {
        Some(planes) if run.is_list("saves") => options.planes(&planes),
        _ => options.saves(run.get("saves")?.unwrap_or(SAVES)),
    };
    let period = run.get("snapshot_every")?.map(Duration::try_from_secs_f64).transpose();
    let period = period.map_err(|_| run.error("snapshot_every should be a number of seconds"))?;

    let is_single = match run.get::<String>("storage")?.map(|own| own.to_lowercase()).as_deref() {
        None | Some("float64" | "complex128" | "double") => false,
        Some("float32" | "complex64" | "single") => true,
        Some(_) => return Err(run.error("storage should be \"float32\" or \"float64\"")),
    };

    let ends = root.optional("absorber", &["time", "frequency", "space", "rate"])?;
    if root.has("absorber") {
        let absorber = Absorber::new(
            ends.get("time")?.unwrap_or(ABSORBING),
            ends.get("frequency")?.unwrap_or(ABSORBING),
        );
        let space = ends.get("space")?.unwrap_or(ABSORBING);
        let absorber = absorber.and_then(|own| own.with_space(space));
        let absorber =
            ends.get("rate")?.into_iter().fold(absorber, |own, rate| own?.with_rate(rate));
        options = options.absorber(ends.check(absorber)?);
    }

    let noise = root.optional("noise", &["seed", "members", "first_member"])?;
    if root.has("noise") {
        let (seed, first) =
            (noise.get::<usize>("seed")?.unwrap_or(0), noise.get("first_member")?.unwrap_or(0));
        options = options.noise(seed as u64).first_member(first);
    }
    let pulse = Pulse::read(&root, &grid, &rows, noise.get("members")?, &mut files)?;
    Ok(RunPlan { grid, medium, pulse, options, period, is_single, files })
}
