//! A propagation that is kept in a file.

use std::path::PathBuf;
use std::time::Duration;

use tercet_io::run_file::{self, Outcome, Planes, Target};
use tercet_optics::Session;

use crate::optics::{Grid, Medium, PropagateOptions, Propagation};
use crate::propagation::StepOptions;
use crate::{Context, DType, Real, Result, Scalar, View, build_info};

const PERIOD: Duration = Duration::from_secs(60);

/// What to do where the file of a run is there already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Existing {
    /// Return an error, and leave it alone.
    #[default]
    Refuse,
    /// Replace it, once the new run has passed its checks.
    Overwrite,
    /// Go on from its last snapshot, if it has the same physics.
    Resume,
}

/// An HDF5 file for the planes and the snapshots of a propagation.
///
/// A snapshot is taken at each save plane, periodically, and when the call is cancelled or fails.
#[derive(Clone, Debug)]
pub struct RunFile {
    path: PathBuf,
    existing: Existing,
    period: Duration,
    is_single: bool,
}

impl RunFile {
    /// The file at `path`. Nothing is opened yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), existing: Existing::default(), period: PERIOD, is_single: false }
    }

    /// What [`propagate`](Self::propagate) does if the file is there.
    #[must_use]
    pub fn existing(self, existing: Existing) -> Self {
        Self { existing, ..self }
    }

    /// The time between snapshots: by default a minute.
    #[must_use]
    pub fn snapshot_every(self, period: Duration) -> Self {
        Self { period, ..self }
    }

    /// Whether a new file holds its planes in single precision, whatever the run computes in. Its snapshots lose nothing.
    #[must_use]
    pub fn single_precision(self, is_single: bool) -> Self {
        Self { is_single, ..self }
    }

    /// The type that the stored run computes in.
    pub fn dtype(&self) -> Result<DType> {
        run_file::stored_type(&self.path)
    }

    /// [`propagate`](crate::optics::propagate), into the file.
    pub fn propagate<T: Scalar>(
        &self,
        device: &Context,
        medium: &dyn Medium,
        grid: &Grid,
        field: View<'_, T>,
        options: &PropagateOptions,
    ) -> Result<Propagation<T::Real>> {
        self.run(device, medium, grid, field, options)?.loaded()
    }

    /// The same, but the planes stay in the file and take no memory. The result's arrays have none.
    pub fn propagate_lazily<T: Scalar>(
        &self,
        device: &Context,
        medium: &dyn Medium,
        grid: &Grid,
        field: View<'_, T>,
        options: &PropagateOptions,
    ) -> Result<(Propagation<T::Real>, Planes)> {
        self.run(device, medium, grid, field, &options.streamed())?.lazy()
    }

    fn run<T: Scalar>(
        &self,
        device: &Context,
        medium: &dyn Medium,
        grid: &Grid,
        field: View<'_, T>,
        options: &PropagateOptions,
    ) -> Result<Outcome<T::Real>> {
        if self.existing == Existing::Refuse {
            run_file::check_absent(&self.path)?;
        }
        let session = Session::prepare(device, medium, grid, field, options)?;
        match self.existing {
            Existing::Resume if self.path.exists() => {
                return run_file::resume(
                    device,
                    &self.target(),
                    Some(session),
                    options.step_options(),
                );
            }
            Existing::Resume => {
                tracing::warn!(
                    "{} is not there, so the run starts from z = 0.",
                    self.path.display()
                );
            }
            _ => {}
        }
        run_file::start(
            device,
            &self.target(),
            session,
            options.step_options(),
            self.existing == Existing::Overwrite,
        )
    }

    /// Goes on from the last snapshot, in the stored precision, on any device. A finished run is only read.
    ///
    /// What `options` leaves out stays as it was. A change is warned of, and recorded in the file.
    pub fn resume<R: Real>(
        &self,
        device: &Context,
        options: &StepOptions,
    ) -> Result<Propagation<R>> {
        run_file::resume(device, &self.target(), None, options)?.loaded()
    }

    /// The same, but the planes stay in the file.
    pub fn resume_lazily<R: Real>(
        &self,
        device: &Context,
        options: &StepOptions,
    ) -> Result<(Propagation<R>, Planes)> {
        run_file::resume(device, &self.target(), None, options)?.lazy()
    }

    fn target(&self) -> Target<'_> {
        let build = build_info();
        let record = [
            ("version", build.version),
            ("commit", build.commit.unwrap_or_default()),
            ("compiler", build.compiler),
            ("target", build.target),
            ("profile", build.profile),
            ("features", &build.features.join(" ")),
        ];
        let build = record.iter().map(|(name, text)| (format!("build_{name}"), (*text).to_owned()));
        Target {
            path: &self.path,
            period: self.period,
            is_single: self.is_single,
            build: build.collect(),
        }
    }
}
