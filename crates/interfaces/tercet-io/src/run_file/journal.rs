//! Keeps the file up to date while a run goes on.

use std::fs::{File, TryLockError};
use std::io::{Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use rust_hdf5::H5File;
use same_file::Handle;
use tempfile::NamedTempFile;
use tercet_core::{Context, Real, Result};
use tercet_optics::propagation::{Settings, State};
use tercet_optics::{Journal, Session};

use super::arrays::{Reader, extents, patch};
use super::layout::{self, PROGRESS};
use super::planes::{self, Planes};
use super::{Attempt, Fault, Outcome, Stretch, Target, additions, check_absent, snapshots};
use crate::output::Draft;

const WARNINGS: &str = "warnings";

pub struct Writer<'a> {
    target: &'a Target<'a>,
    /// The backend, and then the rest of the record.
    texts: Vec<(String, String)>,
    stretches: Vec<Stretch>,
    may_replace: bool,
    /// Whether the file may hold things of the user's. That is known once a resumed run has first written it.
    has_additions: bool,
    is_single: bool,
    /// Those of a run that is resumed, until they are in its new file.
    earlier: Option<Planes>,
    open: Option<Open>,
    /// The file of an attempt with too few modes, until the next has taken its name.
    given_up: Option<Open>,
}

/// The file while its arrays are written in place. The library would rewrite its structure on closing it,
/// so it is closed only after another has taken its name.
struct Open {
    file: H5File,
    disk: File,
    sequence: u64,
}

/// Refuses a file that another run or a reader holds.
fn check_idle(path: &Path) -> Attempt<()> {
    let file =
        path.is_file().then(|| File::options().read(true).write(true).open(path)).transpose()?;
    match file.map(|file| file.try_lock()) {
        Some(Err(TryLockError::WouldBlock)) => {
            let news = "another run is writing it, or another program has it open";
            Err(std::io::Error::new(std::io::ErrorKind::ResourceBusy, news).into())
        }
        _ => Ok(()),
    }
}

impl<'a> Writer<'a> {
    pub fn new(
        device: &Context,
        target: &'a Target<'a>,
        (mut stretches, earlier): (Vec<Stretch>, Option<Planes>),
        may_replace: bool,
    ) -> Self {
        let own = [("backend", device.name()), ("hardware", device.hardware())];
        let texts: Vec<(String, String)> = own
            .into_iter()
            .map(|(name, text)| (name.into(), text.into()))
            .chain(target.build.clone())
            .collect();
        // Any other attribute may be the user's and of any type, so it is kept as an addition.
        for stretch in &mut stretches {
            stretch
                .texts
                .retain(|(name, _)| name == WARNINGS || texts.iter().any(|own| own.0 == *name));
        }
        let has_additions = !stretches.is_empty();
        let is_single = earlier.as_ref().map_or(target.is_single, |own| !own.dtype().is_double());
        Self {
            target,
            texts,
            stretches,
            may_replace,
            has_additions,
            is_single,
            earlier,
            open: None,
            given_up: None,
        }
    }

    /// Writes the whole file beside its place, and gives it the name.
    fn replace<R: Real>(
        &mut self,
        session: &Session<R>,
        snapshot: Option<&dyn State<R>>,
        old: Option<&Planes>,
    ) -> Attempt<()> {
        if let Some(stretch) = self.stretches.last_mut() {
            stretch.texts.clone_from(&self.texts);
            stretch.texts.push((WARNINGS.into(), session.result.warnings.join("\n")));
        }
        let path = self.target.path;
        let draft = Draft::new(path)?;
        layout::write(draft.path(), session, &self.stretches, snapshot, (old, self.is_single))?;
        if self.has_additions && path.exists() {
            let is_due = |name: &String| snapshot.is_some() || !additions::is_in_snapshots(name);
            let mut added = additions::lacking(path, draft.path())?;
            added.retain(is_due);
            additions::refuse_loss(added.iter().filter(|name| additions::is_in_snapshots(name)))?;
            if let Some(name) = added.first().filter(|_| self.given_up.is_some()) {
                return Err(Fault::Content(format!(
                    "the run must start again with more modes, which would lose {name}. Run it into another file"
                )));
            }
            self.has_additions = !added.is_empty();
            if self.has_additions {
                // Only the bytes of the old file hold whatever HDF5 allows.
                std::fs::copy(path, draft.path())?;
                layout::amend(draft.path(), session, &self.stretches, snapshot, old)?;
                let lost = additions::lacking(path, draft.path())?;
                additions::refuse_loss(lost.iter().filter(|name| is_due(name)))?;
            }
        }
        draft.commit(self.may_replace)?;
        self.may_replace = true;
        Ok(())
    }

    fn write<R: Real>(
        &mut self,
        session: &Session<R>,
        settings: &Settings,
        state: &dyn State<R>,
    ) -> Attempt<()> {
        if let Some(open) = &mut self.open {
            return open.update(session, state);
        } else if self.given_up.is_none() {
            check_idle(self.target.path)?;
        }
        let from =
            session.result.tallies.iter().fold(f64::INFINITY, |least, own| own.reached.min(least));
        self.stretches.push(Stretch { settings: settings.clone(), texts: Vec::new(), from });
        let earlier = self.earlier.take();
        if let Err(fault) = self.replace(session, Some(state), earlier.as_ref()) {
            self.stretches.pop();
            self.earlier = earlier;
            return Err(fault);
        }
        let file = H5File::options().no_locking().open_rw(self.target.path)?;
        let disk = File::options().read(true).write(true).open(self.target.path)?;
        // Readers share this lock. Elsewhere it would bar the run's own writes, and some file systems have none.
        if cfg!(unix) {
            let _ = disk.try_lock_shared();
        }
        (self.open, self.given_up) = (Some(Open { file, disk, sequence: 1 }), None);
        Ok(())
    }

    fn finish<R: Real>(&mut self, open: &mut Open, session: &mut Session<R>) -> Attempt<Planes> {
        let path = self.target.path;
        self.may_replace = open.is_at(path);
        let copy = (!self.may_replace).then(|| open.copy()).transpose()?;
        let source = copy.as_ref().map_or(path, NamedTempFile::path);
        let old = Planes::new(Reader::open(source)?, source, session)?;
        if !self.may_replace && path.exists() {
            session.warn(format!(
                "{} is no longer this run's output, and is left alone.",
                path.display()
            ));
            return Ok(old);
        } else if session.saved.iter().all(|&saved| saved == session.result.z.len()) {
            self.replace(session, None, Some(&old))?;
        } else {
            let (snapshot, saved) =
                snapshots::read::<R>(&old.reader, session.saved.len(), session.problem.entries())?;
            if saved != session.saved {
                // The last snapshot has failed, and the one that is there goes with fewer planes.
                return Ok(old);
            }
            self.replace(session, Some(&snapshot), Some(&old))?;
        }
        Planes::new(Reader::open(path)?, path, session)
    }

    /// Writes the file a last time: with all warnings, and without snapshots if the run is finished.
    pub fn close<R: Real>(
        mut self,
        mut session: Session<R>,
        outcome: Result<()>,
    ) -> Result<Outcome<R>> {
        let planes = self.open.take().map(|mut open| self.finish(&mut open, &mut session));
        outcome?;
        let planes = planes.expect("a run that ends well has recorded a snapshot");
        Ok(Outcome { planes: planes.map_err(|fault| self.unwritten(fault))?, session })
    }

    fn unwritten(&self, fault: Fault) -> tercet_core::Error {
        fault.error(self.target.path, "it cannot be written")
    }
}

impl Open {
    /// Whether it still has this name.
    fn is_at(&self, path: &Path) -> bool {
        let own = self.disk.try_clone().and_then(Handle::from_file);
        own.is_ok_and(|own| Handle::from_path(path).is_ok_and(|there| own == there))
    }

    /// The library opens files only by name, and this one has lost its own.
    fn copy(&mut self) -> Attempt<NamedTempFile> {
        let mut copy = NamedTempFile::new()?;
        self.disk.seek(SeekFrom::Start(0))?;
        std::io::copy(&mut self.disk, copy.as_file_mut())?;
        Ok(copy)
    }

    fn store<R: Real>(
        &self,
        session: &Session<R>,
        member: usize,
        field: &[R::Complex],
    ) -> Attempt<()> {
        let (result, file) = (&session.result, &self.file);
        let row = member * result.z.len() + session.saved[member] - 1;
        planes::write_row(file, session, row, field)?;
        let sum = layout::checksum_of(session, row, field);
        file.dataset_writer("progress/checksums")?.write_slice(&[row as u64], &[1], &[sum])?;
        let shape = [&result.batch[..], &[result.z.len()]].concat();
        let [starts, counts] = planes::place(&shape, shape.len(), row);
        layout::statistics(session).iter().try_for_each(|(name, _, value)| {
            let dataset = file.dataset_writer(&format!("statistics/{name}"))?;
            patch::<_, f64>(&dataset, &starts, &counts, &[value(&result.statistics[row])])
        })
    }

    fn update<R: Real>(&mut self, session: &Session<R>, state: &dyn State<R>) -> Attempt<()> {
        // The new planes and the last snapshot must be on the disk before the one before it is given up.
        self.file.flush()?;
        self.disk.sync_data()?;
        snapshots::write(&self.file, self.sequence + 1, state, &session.saved)?;
        let members = [session.saved.len()];
        for (name, _, value) in PROGRESS {
            let values: Vec<_> = session.result.tallies.iter().map(value).collect();
            patch::<_, f64>(
                &self.file.dataset_writer(&format!("progress/{name}"))?,
                &[0],
                &members,
                &values,
            )?;
        }
        self.file.dataset_writer("progress/saved")?.write_slice(
            &[0],
            &extents(&members),
            &extents(&session.saved),
        )?;
        self.file.flush()?;
        self.sequence += 1;
        Ok(())
    }
}

impl<R: Real> Journal<R> for Writer<'_> {
    fn period(&self) -> Duration {
        self.target.period
    }

    fn is_single(&self) -> bool {
        self.is_single
    }

    fn store(&mut self, session: &Session<R>, member: usize, field: &[R::Complex]) -> Result<()> {
        let open = self.open.as_ref().expect("a snapshot comes before the first plane");
        open.store(session, member, field).map_err(|fault| self.unwritten(fault))
    }

    fn record(
        &mut self,
        session: &Session<R>,
        settings: &Settings,
        state: &dyn State<R>,
    ) -> Result<()> {
        if !self.may_replace {
            check_absent(self.target.path)?;
        }
        self.write(session, settings, state).map_err(|fault| self.unwritten(fault))
    }

    fn restart(&mut self) {
        self.given_up = self.open.take();
        self.may_replace = self.given_up.as_ref().is_some_and(|own| own.is_at(self.target.path));
    }
}
