//! `tercet propagate`

mod plot;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use tercet::optics::{Existing, RunFile};
use tercet::{CancelToken, Context, ErrorKind, Real};
use tercet_io::run_plan::{RunPlan, check_memory, read_run_plan};

use crate::common::{Common, Failure, Outcome, Precision, check_outputs, watched_by, write_to};

#[derive(Args)]
pub struct Arguments {
    /// A TOML file with the grid, the medium and the pulse
    #[arg(value_name = "RUN.toml")]
    file: PathBuf,
    /// The HDF5 file for the fields, their statistics and the snapshots
    #[arg(long, short, value_name = "RUN.h5")]
    out: PathBuf,
    /// Go on from the last snapshot in the output, or start if there is no output
    #[arg(long)]
    resume: bool,
    /// Replace an output that is there
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    /// Draw the spectrum, the power and any beam against z, for the first member
    #[arg(long, value_name = "SVG")]
    plot: Option<PathBuf>,
}

/// The device, with a progress bar. A first Ctrl-C or SIGTERM cancels its calls, and a second ends the process.
fn stoppable(device: &Context) -> Outcome<(Context, Arc<AtomicBool>)> {
    let (flag, token) = (Arc::new(AtomicBool::new(false)), CancelToken::new());
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, flag.clone())
            .and_then(|_| signal_hook::flag::register(signal, flag.clone()))
            .map_err(|cause| Failure::Run(format!("signals cannot be caught: {cause}.")))?;
    }
    let (is_signalled, device) = (flag.clone(), device.with_cancel(&token));
    let look = move || {
        if is_signalled.load(Ordering::Relaxed) {
            token.cancel();
        }
    };
    Ok((watched_by(&device, look), flag))
}

pub fn run(arguments: &Arguments, common: &Common) -> Outcome {
    let plan = read_run_plan(&arguments.file)?;
    check_outputs(plan.files.iter().cloned(), &Some(arguments.out.clone()), &arguments.plot)?;
    if arguments.out.as_os_str() == "-" {
        return Err(Failure::Usage("--out needs a file, since HDF5 cannot be streamed.".into()));
    }
    let (existing, is_there) = match (arguments.resume, arguments.overwrite) {
        (true, _) => (Existing::Resume, arguments.out.exists()),
        (_, true) => (Existing::Overwrite, false),
        _ if arguments.out.exists() => {
            let path = arguments.out.display();
            return Err(Failure::Run(format!(
                "{path} exists. Pass --resume or --overwrite, or choose another name."
            )));
        }
        _ => (Existing::Refuse, false),
    };
    let file = plan
        .period
        .into_iter()
        .fold(RunFile::new(&arguments.out), RunFile::snapshot_every)
        .single_precision(plan.is_single);
    let is_double = match common.precision {
        None if is_there => file.dtype()?.is_double(),
        precision => precision != Some(Precision::Single),
    };
    let host = common.builder()?.open_named("cpu")?;
    let (run, device) =
        (if is_double { run_in::<f64> } else { run_in::<f32> }, common.open_or_cpu()?);
    run(arguments, [&device, &host], &plan, &file.existing(existing))
}

fn run_in<R: Real>(
    arguments: &Arguments,
    [device, host]: [&Context; 2],
    plan: &RunPlan,
    file: &RunFile,
) -> Outcome {
    let (members, shape) = plan.pulse.shape(&plan.grid);
    let tables = (plan.medium.table_share(), false);
    check_memory::<R>(device, (members, &shape), tables, &plan.grid, &plan.options.streamed())?;
    let in_file = |error: tercet::Error| match error.kind() {
        ErrorKind::InvalidArgument => {
            Failure::Run(format!("{}: {error}", arguments.file.display()))
        }
        _ => error.into(),
    };
    let field = plan.pulse.field::<R::Complex>(host, &plan.grid).map_err(in_file)?;
    let (device, is_ending) = stoppable(device)?;
    let outcome =
        file.propagate_lazily(&device, &*plan.medium, &plan.grid, field.view(), &plan.options);
    // From here on a signal has its usual effect.
    is_ending.store(true, Ordering::Relaxed);
    drop(device);
    let (result, planes) = outcome.map_err(in_file)?;
    if let Some(path) = &arguments.plot {
        let (panels, title) = (plot::panels(host, &result, &planes)?, arguments.file.file_stem());
        write_to(Some(path), |out| {
            plot::draw(out, &title.unwrap_or_default().to_string_lossy(), &result.z, &panels)
        })?;
    }
    match result.statuses.failures().first() {
        None => Ok(()),
        Some(&(member, _)) => Err(Failure::Run(format!(
            "the run failed at z = {:.6e} m. {} has what was saved, and a snapshot to resume from.",
            result.tallies[member].reached,
            arguments.out.display()
        ))),
    }
}
