//! The work that a device has been given, and the host's waits for it.
//!
//! Launches and small uploads gather here. They go to the driver as one submission when the host needs a result, or
//! when the public call that made them ends.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tercet_core::{Call, Error, ErrorKind, Result, Traffic};

use crate::driver::{ALIGNMENT, Binding, Command, Driver, Handle, Kind, MAX_SUBMISSION_BYTES};
use crate::tuning::{
    LAUNCHES_IN_THE_QUEUE, QUEUED_UPLOAD_BYTES, SECONDS_FOR_ANY_LAUNCH, Tuning,
    UNINTERRUPTED_SECONDS,
};

pub struct Queue {
    driver: Box<dyn Driver>,
    tuning: Tuning,
    pending: Mutex<Pending>,
    /// Why a submission was dropped. Any array may then lack a result.
    failure: OnceLock<Error>,
}

#[derive(Default)]
struct Pending {
    commands: Vec<Arc<Command>>,
    /// What they carry, as a driver lays it out.
    bytes: usize,
    /// The longest run of replays among them, and where the latest run began.
    replays: Range<usize>,
    run_start: usize,
    /// The estimated time of all work since the host last waited, submitted or not.
    backlog: f64,
    /// The part of it that has been submitted.
    under_way: f64,
}

/// A launch that is ready for the queue.
pub struct Prepared {
    pub command: Arc<Command>,
    /// Its estimated time.
    pub seconds: f64,
    /// Whether another library knows its memory. That library's next work must find it submitted.
    pub is_shared: bool,
}

/// How a launch comes to the queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Its program has never run. It goes alone, so that a driver's refusal costs no other work.
    First,
    Once,
    Replay,
}

impl Queue {
    pub fn new(driver: Box<dyn Driver>, tuning: Tuning) -> Self {
        Self { driver, tuning, pending: Mutex::default(), failure: OnceLock::new() }
    }

    pub fn driver(&self) -> &dyn Driver {
        &*self.driver
    }

    pub fn tuning(&self) -> &Tuning {
        &self.tuning
    }

    /// An error if the device has been lost, or has dropped work.
    pub fn health(&self) -> Result<()> {
        self.driver.health()?;
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Mesa's software device takes a submission only once the last is done, and cannot be interrupted meanwhile.
    fn would_block(&self, pending: &Pending) -> bool {
        self.driver.description().kind == Kind::Software
            && pending.under_way > UNINTERRUPTED_SECONDS
    }

    /// Locks the queue for a submission. It first does any such waiting, outside the lock, since a poll runs a user's code.
    fn ready(&self, call: &Call<'_>) -> Result<MutexGuard<'_, Pending>> {
        if self.would_block(&self.pending()) {
            self.driver.wait(Some(&|| call.poll()))?;
        }
        Ok(self.pending())
    }

    fn hand_over(&self, call: &Call<'_>, pending: &mut Pending) -> Result<()> {
        pending.under_way = pending.backlog;
        let commands = std::mem::take(&mut pending.commands);
        let recurring = std::mem::take(&mut pending.replays);
        (pending.bytes, pending.run_start) = (0, 0);
        if !commands.is_empty() && self.failure.get().is_none() {
            let launches = commands.iter().any(|own| matches!(**own, Command::Launch { .. }));
            call.count(Traffic::Submissions, launches.into());
            if let Err(cause) = self.driver.submit(&commands, recurring) {
                let message = format!(
                    "{cause} Queued work was dropped, so the device is closed for this process."
                );
                self.failure.get_or_init(|| Error::new(ErrorKind::Device, message));
            }
        }
        self.health()
    }

    /// Hands all that has gathered to the driver.
    pub fn submit(&self, call: &Call<'_>) -> Result<()> {
        self.hand_over(call, &mut *self.ready(call)?)
    }

    /// The same unless the host would have to wait for that.
    pub fn start(&self, call: &Call<'_>) -> Result<()> {
        let pending = &mut *self.pending();
        if self.would_block(pending) { Ok(()) } else { self.hand_over(call, pending) }
    }

    fn add(
        &self,
        call: &Call<'_>,
        pending: &mut Pending,
        command: Arc<Command>,
        recurs: bool,
    ) -> Result<()> {
        let bytes = command.payload().len().max(1).next_multiple_of(ALIGNMENT);
        if pending.bytes + bytes > MAX_SUBMISSION_BYTES {
            self.hand_over(call, pending)?;
        }
        pending.bytes += bytes;
        pending.commands.push(command);
        let run = pending.run_start..pending.commands.len();
        if !recurs {
            pending.run_start = run.end;
        } else if run.len() > pending.replays.len() {
            pending.replays = run;
        }
        Ok(())
    }

    /// Counts a launch that is about to join the backlog, and first waits if that is long.
    fn make_room(&self, call: &Call<'_>, seconds: f64) -> Result<()> {
        call.poll()?;
        if self.pending().backlog > LAUNCHES_IN_THE_QUEUE * self.tuning.launch_seconds() {
            self.wait(call)?;
        }
        self.pending().backlog += seconds.max(SECONDS_FOR_ANY_LAUNCH);
        call.count(Traffic::Launches, 1);
        Ok(())
    }

    pub fn launch(&self, call: &Call<'_>, launch: &Prepared, occasion: Occasion) -> Result<()> {
        self.make_room(call, launch.seconds)?;
        if occasion == Occasion::First {
            // The earlier work goes first, so that any wait for it can be cancelled.
            self.submit(call)?;
            let pending = &mut *self.ready(call)?;
            self.hand_over(call, pending)?;
            call.count(Traffic::Submissions, 1);
            return self.driver.submit(std::slice::from_ref(&launch.command), 0..0);
        }
        let pending = &mut *self.pending();
        let recurs = occasion == Occasion::Replay && self.tuning.graphs > 0;
        self.add(call, pending, launch.command.clone(), recurs)?;
        if launch.is_shared { self.hand_over(call, pending) } else { Ok(()) }
    }

    /// Prepares for a routine of the vendor's, which goes to the device by itself.
    pub fn before_routine(&self, call: &Call<'_>, seconds: f64) -> Result<()> {
        self.make_room(call, seconds)?;
        call.count(Traffic::Submissions, 1);
        self.submit(call)
    }

    pub fn upload(
        &self,
        call: &Call<'_>,
        source: &[u8],
        target: Binding<'_>,
        is_shared: bool,
    ) -> Result<()> {
        if source.len() > QUEUED_UPLOAD_BYTES {
            self.submit(call)?;
            call.count(Traffic::Waits, 1);
            return self.driver.upload(source, target.buffer, target.offset);
        } else if source.is_empty() {
            return Ok(());
        }
        let command = Arc::new(Command::Write { bytes: source.to_vec(), target: target.into() });
        let pending = &mut *self.pending();
        self.add(call, pending, command, false)?;
        if is_shared { self.hand_over(call, pending) } else { Ok(()) }
    }

    /// Submits all work and counts a wait. If that may be long, it is done here, so that it can be cancelled.
    /// Returns whether it was.
    fn begin_wait(&self, call: &Call<'_>) -> Result<bool> {
        let backlog = {
            let pending = &mut *self.ready(call)?;
            self.hand_over(call, pending)?;
            pending.under_way = 0.0;
            std::mem::take(&mut pending.backlog)
        };
        call.count(Traffic::Waits, 1);
        if backlog <= UNINTERRUPTED_SECONDS {
            return Ok(false);
        }
        let outcome = self.driver.wait(Some(&|| call.poll()));
        if outcome.is_err() {
            let pending = &mut *self.pending();
            (pending.backlog, pending.under_way) =
                (pending.backlog + backlog, pending.under_way + backlog);
        }
        outcome.map(|()| true)
    }

    pub fn wait(&self, call: &Call<'_>) -> Result<()> {
        if self.begin_wait(call)? { Ok(()) } else { self.driver.wait(None) }
    }

    pub fn download(
        &self,
        call: &Call<'_>,
        source: &Handle,
        offset: usize,
        target: &mut [u8],
    ) -> Result<()> {
        self.begin_wait(call)?;
        self.driver.download(source, offset, target)
    }
}
