//! What all subcommands share: their flags, their failures and their output.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tercet::{Context, Device, DeviceBuilder, ErrorKind, ThreadCount, Workload};

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Common {
    /// serial, cpu, gpu, cuda, hip, vulkan, metal, dx12 or auto [default: $TERCET_BACKEND, else cpu]
    #[arg(long, global = true, value_name = "NAME")]
    backend: Option<String>,
    /// CPU threads [default: $TERCET_THREADS, else all cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// The precision to compute in [default: double; both for check]
    #[arg(long, global = true, ignore_case = true)]
    pub precision: Option<Precision>,
    /// Let a GPU without float64 compute doubles in single precision
    #[arg(long, global = true)]
    pub fast_mode: bool,
    /// Say which files and which backend are used
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Precision {
    Single,
    Double,
}

pub enum Failure {
    /// The command was right, and could not be carried out.
    Run(String),
    /// The command was wrong.
    Usage(String),
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl From<tercet::Error> for Failure {
    fn from(error: tercet::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidArgument => Self::Usage(error.to_string()),
            _ => Self::Run(error.to_string()),
        }
    }
}

impl Common {
    /// The backend that the flag or the environment names.
    pub fn named_backend(&self) -> Option<String> {
        let name = self.backend.clone().or_else(|| {
            std::env::var("TERCET_BACKEND").ok().filter(|name| !name.trim().is_empty())
        });
        name.map(|name| name.trim().to_ascii_lowercase())
    }

    pub fn threads(&self) -> Outcome<usize> {
        Ok(self.threads.map_or(ThreadCount::Auto, ThreadCount::Fixed).resolve()?)
    }

    pub fn builder(&self) -> Outcome<DeviceBuilder> {
        Ok(Device::builder().threads(ThreadCount::Fixed(self.threads()?)).fast_mode(self.fast_mode))
    }

    /// The named backend, or else every one that is there.
    pub fn named_or_all(&self) -> Outcome<Vec<String>> {
        if let Some(name) = self.named_backend().filter(|name| name != "auto") {
            return Ok(vec![name]);
        }
        // A device that fails its probe is there too, and must not be passed over in silence.
        let builder = self.builder()?;
        let is_faulty =
            |name| builder.open_named(name).is_err_and(|error| error.kind() == ErrorKind::Device);
        let backends = builder.backends();
        // "gpu" is another name for one of the others.
        let present = backends.iter().filter(|backend| {
            backend.name != "gpu" && (backend.available || is_faulty(&backend.name))
        });
        Ok(present.map(|backend| backend.name.clone()).collect())
    }

    /// Opens the backend for a workload.
    pub fn open(&self, workload: &Workload) -> Outcome<Device> {
        self.open_with(Some(workload))
    }

    /// Opens the backend for a call that has no workload, so that `auto` is the CPU.
    pub fn open_or_cpu(&self) -> Outcome<Device> {
        self.open_with(None)
    }

    fn open_with(&self, workload: Option<&Workload>) -> Outcome<Device> {
        let device = match (self.named_backend().as_deref(), workload) {
            (Some("auto"), Some(workload)) => self.builder()?.open_for(workload)?,
            (Some("auto") | None, _) => self.builder()?.open_named("cpu")?,
            (Some(name), _) => self.builder()?.open_named(name)?,
        };
        tracing::info!("computing on {} ({})", device.name(), device.hardware());
        Ok(device)
    }
}

/// A bar on standard error, drawn only on a terminal and cleared when it is dropped.
pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
    ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

/// The device, with a progress bar for its long calls.
pub fn watched(device: &Context) -> Context {
    watched_by(device, || ())
}

/// The same, calling `look` at each report.
pub fn watched_by(device: &Context, look: impl Fn() + Send + Sync + 'static) -> Context {
    let bar = progress_bar();
    device.with_progress(move |progress| {
        look();
        bar.set_length(progress.total as u64);
        bar.set_message(progress.kernel);
        bar.set_position(progress.done as u64);
    })
}

/// Refuses, before any work, an output that would destroy an input or could not be written.
pub fn check_outputs(
    inputs: impl Iterator<Item = PathBuf>,
    out: &Option<PathBuf>,
    plot: &Option<PathBuf>,
) -> Outcome {
    let mut taken: Vec<PathBuf> = inputs.collect();
    for output in [out, plot].into_iter().flatten() {
        let is_same = |other: &PathBuf| {
            std::path::absolute(other).ok() == std::path::absolute(output).ok()
                || (output.is_file() && same_file::is_same_file(other, output).unwrap_or(false))
        };
        if taken.iter().any(is_same) {
            return Err(Failure::Usage(format!(
                "{} is also an input or another output, and would be overwritten.",
                output.display()
            )));
        }
        if let Some(folder) =
            output.parent().filter(|folder| *folder != Path::new("") && !folder.is_dir())
        {
            return Err(Failure::Run(format!(
                "{}: there is no folder {}.",
                output.display(),
                folder.display()
            )));
        }
        taken.push(output.clone());
    }
    let extension = plot.as_deref().and_then(Path::extension);
    match extension.filter(|extension| !extension.eq_ignore_ascii_case("svg")) {
        Some(other) => Err(Failure::Usage(format!(
            "--plot writes SVG, so its file cannot end in .{}.",
            other.display()
        ))),
        None => Ok(()),
    }
}

/// Writes a file whole or not at all, or writes to standard output, where a reader that stops early is no failure.
pub fn write_to(
    path: Option<&Path>,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Outcome {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        let mut buffered = BufWriter::new(io::stdout().lock());
        return match content(&mut buffered).and_then(|()| buffered.flush()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::Run(format!("standard output: {cause}.")))
            }
            _ => Ok(()),
        };
    };
    tercet_io::output::write_whole(path, content)
        .map_err(|cause| Failure::Run(format!("{}: {cause}.", path.display())))
}

pub fn print_json(value: &serde_json::Value) -> Outcome {
    write_to(None, |out| writeln!(out, "{value:#}"))
}
