//! A propagation in HDF5, with the snapshots from which it resumes.
//!
//! The file's structure is only ever written whole, beside its place, and then renamed. While a run goes on, only the
//! elements of arrays that are already there change. Snapshots take turns in two slots, each sealed by a checksum. So
//! a kill at any moment leaves a sound file, and the last whole snapshot.

mod additions;
mod arrays;
mod compare;
mod journal;
mod layout;
mod planes;
mod problem;
mod profiles;
mod snapshots;
mod transverse;

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use journal::Writer;
use layout::Stored;
use tercet_core::{Context, Error, ErrorKind, Real, Result};
use tercet_optics::propagation::{Settings, StepOptions};
use tercet_optics::{Propagation, Session};

pub use layout::stored_type;
pub use planes::Planes;

const DAMAGED: &str = "it is cut off, damaged, or no output of a propagation";

/// Where and how a run is stored.
pub struct Target<'a> {
    /// The file.
    pub path: &'a Path,
    /// The time between snapshots.
    pub period: Duration,
    /// Whether a new file holds its planes in single precision.
    pub is_single: bool,
    /// The build record.
    pub build: Vec<(String, String)>,
}

/// A run whose planes are in its file.
pub struct Outcome<R: Real> {
    session: Session<R>,
    planes: Planes,
}

impl<R: Real> Outcome<R> {
    /// The result, with its planes in memory.
    pub fn loaded(mut self) -> Result<Propagation<R>> {
        self.session.result.field = self.planes.read_all()?;
        self.session.into_result()
    }

    /// The result with no planes in its arrays, and the way to read them.
    pub fn lazy(self) -> Result<(Propagation<R>, Planes)> {
        Ok((self.session.into_result()?, self.planes))
    }
}

/// One stretch of a run, on one backend.
struct Stretch {
    settings: Settings,
    /// The backend, the build, and what was changed or warned of.
    texts: Vec<(String, String)>,
    /// The least z of any member at its start.
    from: f64,
}

/// What went wrong with a file, before it is known whether it was being read or written.
enum Fault {
    System(std::io::Error),
    Content(String),
}

type Attempt<T> = Result<T, Fault>;

impl From<rust_hdf5::Hdf5Error> for Fault {
    fn from(error: rust_hdf5::Hdf5Error) -> Self {
        match error {
            rust_hdf5::Hdf5Error::Io(cause) if cause.raw_os_error().is_some() => {
                Self::System(cause)
            }
            other => Self::Content(other.to_string()),
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(cause: std::io::Error) -> Self {
        Self::System(cause)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::OutOfMemory => Self::System(std::io::ErrorKind::OutOfMemory.into()),
            _ => Self::Content(error.to_string().trim_end_matches('.').to_owned()),
        }
    }
}

impl Fault {
    fn error(self, path: &Path, verdict: &str) -> Error {
        match self {
            Self::System(cause) => about(path, ErrorKind::Io(cause.kind()), cause),
            Self::Content(cause) => {
                about(path, ErrorKind::InvalidFile, format!("{verdict}: {cause}"))
            }
        }
    }
}

fn about(path: &Path, kind: ErrorKind, news: impl Display) -> Error {
    Error::new(kind, format!("{}: {news}.", path.display()))
}

/// Refuses a file that is there.
pub fn check_absent(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let kind = ErrorKind::Io(std::io::ErrorKind::AlreadyExists);
    Err(about(path, kind, "it exists. Resume it, ask to overwrite it, or choose another name"))
}

/// Refuses a file that could not be resumed in this precision.
pub fn check<R: Real>(path: &Path) -> Result<()> {
    layout::read::<R>(path).map(drop)
}

/// Runs a session from its input.
pub fn start<R: Real>(
    device: &Context,
    target: &Target<'_>,
    mut session: Session<R>,
    stepping: &StepOptions,
    may_replace: bool,
) -> Result<Outcome<R>> {
    let mut writer = Writer::new(device, target, (Vec::new(), None), may_replace);
    let outcome = session.run(device, stepping, None, Some(&mut writer));
    writer.close(session, outcome)
}

/// Goes on from the last snapshot, if the stored problem is the `expected` one.
pub fn resume<R: Real>(
    device: &Context,
    target: &Target<'_>,
    expected: Option<Session<R>>,
    stepping: &StepOptions,
) -> Result<Outcome<R>> {
    let Stored { mut session, planes, stretches, snapshot } = layout::read::<R>(target.path)?;
    if let Some(mut expected) = expected {
        let count = session.problem.chosen_modes();
        if count > 1 && expected.problem.bore().is_some() {
            expected = expected.with_modes(count)?;
        }
        if let Some(change) = compare::difference(&session, &expected) {
            let news =
                format!("it was run with another {change}, so it cannot be resumed with this one");
            return Err(about(target.path, ErrorKind::Refused, news));
        } else if compare::is_outdated(&session.problem) {
            let path = target.path.display();
            session.warn(format!("resume: {path} was begun in format version 1, and keeps the dispersion fit, the rate, the wall and the modes that it had then."));
        }
    }
    let (Some(snapshot), Some(last)) = (snapshot, stretches.last()) else {
        if stretches.last().is_some_and(|last| stepping.differ_from(&last.settings)) {
            let path = target.path.display();
            session.warn(format!("resume: {path} is finished, with another tolerance or method than is now asked for. It is only read."));
        }
        return Ok(Outcome { session, planes });
    };
    let (earlier, mut writer) =
        (last.settings.clone(), Writer::new(device, target, (stretches, Some(planes)), true));
    let outcome =
        session.run(device, &stepping.or(&earlier), Some((snapshot, &earlier)), Some(&mut writer));
    writer.close(session, outcome)
}
