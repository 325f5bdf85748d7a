//! Keeps the file up to date while a run goes on.

use same_file::Handle;
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use rust_hdf5::H5File;
use tercet_algorithms::propagation::{Settings, Snapshot};
use tercet_core::{Context, Real, Result};
use tercet_physics::optics::{Journal, Propagation, Session};

use super::arrays::{extents, patch};
use super::layout::{self, PROGRESS};
use super::{Attempt, Stretch, Target, additions, check_absent, snapshots};
use crate::output::Draft;

const WARNINGS: &str = "warnings";

pub struct Writer<'a, R: Real> {
    target: &'a Target<'a>,
    /// The backend, and then the rest of the record.
    texts: Vec<(String, String)>,
    stretches: Vec<Stretch>,
    may_replace: bool,
    /// Whether the file may hold things of the user's. That is known once a resumed run has first written it.
    has_additions: bool,
    open: Option<Open<R>>,
}

/// The file while its arrays are written in place. The library would rewrite its structure on closing it,
/// so it is closed only after another has taken its name.
struct Open<R: Real> {
    file: H5File,
    disk: File,
    /// The planes of each member that it holds.
    saved: Vec<usize>,
    sequence: u64,
    snapshot: Snapshot<R>,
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

impl<'a, R: Real> Writer<'a, R> {
    pub fn new(
        device: &Context,
        target: &'a Target<'a>,
        mut stretches: Vec<Stretch>,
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
        Self { target, texts, stretches, may_replace, has_additions, open: None }
    }

    /// Writes the whole file beside its place, and gives it the name.
    fn replace(&mut self, session: &Session<R>, snapshot: Option<&Snapshot<R>>) -> Attempt<()> {
        if let Some(stretch) = self.stretches.last_mut() {
            stretch.texts.clone_from(&self.texts);
            stretch.texts.push((WARNINGS.into(), session.result.warnings.join("\n")));
        }
        let path = self.target.path;
        let draft = Draft::new(path)?;
        layout::write(draft.path(), session, &self.stretches, snapshot)?;
        if self.has_additions && path.exists() {
            let is_due = |name: &String| snapshot.is_some() || !additions::is_in_snapshots(name);
            let mut added = additions::lacking(path, draft.path())?;
            added.retain(is_due);
            additions::refuse_loss(added.iter().filter(|name| additions::is_in_snapshots(name)))?;
            self.has_additions = !added.is_empty();
            if self.has_additions {
                // Only the bytes of the old file hold whatever HDF5 allows.
                std::fs::copy(path, draft.path())?;
                layout::amend(draft.path(), session, &self.stretches, snapshot)?;
                let lost = additions::lacking(path, draft.path())?;
                additions::refuse_loss(lost.iter().filter(|name| is_due(name)))?;
            }
        }
        draft.commit(self.may_replace)?;
        self.may_replace = true;
        Ok(())
    }

    fn write(
        &mut self,
        session: &Session<R>,
        settings: &Settings,
        snapshot: Snapshot<R>,
    ) -> Attempt<()> {
        if let Some(open) = &mut self.open {
            return open.update(session, snapshot);
        }
        check_idle(self.target.path)?;
        let from =
            session.result.tallies.iter().fold(f64::INFINITY, |least, own| own.reached.min(least));
        self.stretches.push(Stretch { settings: settings.clone(), texts: Vec::new(), from });
        if let Err(fault) = self.replace(session, Some(&snapshot)) {
            self.stretches.pop();
            return Err(fault);
        }
        let file = H5File::options().no_locking().open_rw(self.target.path)?;
        let disk = File::options().read(true).write(true).open(self.target.path)?;
        // Readers share this lock. Elsewhere it would bar the run's own writes, and some file systems have none.
        if cfg!(unix) {
            let _ = disk.try_lock_shared();
        }
        self.open = Some(Open { file, disk, saved: session.saved.clone(), sequence: 1, snapshot });
        Ok(())
    }

    /// Writes the file a last time: with all warnings, and without snapshots if the run is finished.
    pub fn close(mut self, mut session: Session<R>, outcome: Result<()>) -> Result<Propagation<R>> {
        let Some(open) = self.open.take() else { return outcome.map(|()| session.result) };
        let is_finished = session.saved.iter().all(|&saved| saved == session.result.z.len());
        let (path, own) = (self.target.path, open.disk.try_clone().and_then(Handle::from_file));
        self.may_replace =
            own.is_ok_and(|own| Handle::from_path(path).is_ok_and(|there| own == there));
        let written = if !self.may_replace && path.exists() {
            session.warn(format!(
                "{} is no longer this run's output, and is left alone.",
                path.display()
            ));
            Ok(())
        } else if is_finished || open.saved == session.saved {
            self.replace(&session, (!is_finished).then_some(&open.snapshot))
        } else {
            // The last snapshot has failed, and the one that is there goes with fewer planes.
            Ok(())
        };
        outcome?;
        written
            .map(|()| session.result)
            .map_err(|fault| fault.error(self.target.path, "it cannot be written"))
    }
}

impl<R: Real> Open<R> {
    fn update(&mut self, session: &Session<R>, snapshot: Snapshot<R>) -> Attempt<()> {
        let (result, batch, len) = (&session.result, &session.result.batch, session.row_len());
        let (field, planes) = (self.file.dataset_writer("field")?, result.z.len());
        for (member, (&old, &new)) in
            self.saved.iter().zip(&session.saved).enumerate().filter(|own| own.1.0 < own.1.1)
        {
            let along =
                |axis: usize| member / batch[axis + 1..].iter().product::<usize>() % batch[axis];
            let starts: Vec<_> = (0..batch.len()).map(along).chain([old]).collect();
            let counts: Vec<_> = batch.iter().map(|_| 1).chain([new - old]).collect();
            let (rows, row) = (
                member * planes + old..member * planes + new,
                &result.field.shape()[starts.len()..],
            );
            let values = &result.field.as_slice()?[rows.start * len..rows.end * len];
            patch(
                &field,
                &[&starts[..], &vec![0; row.len()]].concat(),
                &[&counts, row].concat(),
                values,
            )?;
            let (sums, place) = (layout::checksums(session, rows.clone()), [rows.start as u64]);
            self.file.dataset_writer("progress/checksums")?.write_slice(
                &place,
                &[sums.len() as u64],
                &sums,
            )?;
            for (name, _, value) in layout::statistics(session) {
                let values: Vec<_> = result.statistics[rows.clone()].iter().map(value).collect();
                patch(
                    &self.file.dataset_writer(&format!("statistics/{name}"))?,
                    &starts,
                    &counts,
                    &values,
                )?;
            }
        }
        // The new planes and the last snapshot must be on the disk before the one before it is given up.
        self.file.flush()?;
        self.disk.sync_data()?;
        snapshots::write(
            &self.file,
            self.sequence + 1,
            &snapshot,
            &session.saved,
            session.problem.entries(),
        )?;
        let members = [session.saved.len()];
        for (name, _, value) in PROGRESS {
            let values: Vec<_> = result.tallies.iter().map(value).collect();
            patch(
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
        (self.saved, self.sequence, self.snapshot) =
            (session.saved.clone(), self.sequence + 1, snapshot);
        Ok(())
    }
}

impl<R: Real> Journal<R> for Writer<'_, R> {
    fn period(&self) -> Duration {
        self.target.period
    }

    fn record(
        &mut self,
        session: &Session<R>,
        settings: &Settings,
        snapshot: Snapshot<R>,
    ) -> Result<()> {
        if !self.may_replace {
            check_absent(self.target.path)?;
        }
        self.write(session, settings, snapshot)
            .map_err(|fault| fault.error(self.target.path, "it cannot be written"))
    }
}
