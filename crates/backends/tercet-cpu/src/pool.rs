//! The backend's threads.

use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arc_swap::ArcSwapOption;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tercet_core::{Call, Error, ErrorKind, Process, Result};

use crate::crew::Crew;
use crate::tuning::{NANOS_IN_A_TASK, NANOS_TO_REPAY_A_THREAD};

/// A thread budget, and the threads once they are needed.
pub struct Pool {
    threads: usize,
    /// Lock-free, since a lock could be held at the moment of a `fork` and never be released.
    crew: ArcSwapOption<Started<Crew>>,
    for_faer: ArcSwapOption<Started<ThreadPool>>,
}

/// Threads, and the process that has them.
struct Started<W> {
    process: Process,
    workers: Option<W>,
}

impl<W> Drop for Started<W> {
    fn drop(&mut self) {
        // A forked child has none of these threads, and must not touch the locks that they held.
        if self.process.is_inherited() {
            std::mem::forget(self.workers.take());
        }
    }
}

/// How many items of `nanos` each make one task, as a multiple of `granule`.
pub fn items_in_a_task(nanos: f64, granule: usize) -> usize {
    ((NANOS_IN_A_TASK / nanos) as usize).max(1).next_multiple_of(granule)
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self {
            threads: threads.max(1),
            crew: ArcSwapOption::empty(),
            for_faer: ArcSwapOption::empty(),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many threads a job of about `nanos` on one thread repays.
    pub fn threads_for(&self, nanos: f64) -> usize {
        ((nanos / NANOS_TO_REPAY_A_THREAD) as usize).clamp(1, self.threads)
    }

    /// Runs `work` on every task, on the calling thread and as many others as `nanos` repays.
    pub fn run<I>(
        &self,
        call: &Call<'_>,
        nanos: f64,
        mut tasks: I,
        work: impl Fn(I::Item) -> Result<()> + Sync,
    ) -> Result<()>
    where
        I: ExactSizeIterator + Send,
    {
        let attempt = |task| call.poll().and_then(|()| work(task));
        let threads = self.threads_for(nanos).min(tasks.len());
        if threads <= 1 {
            return tasks.try_for_each(attempt);
        }
        let (queue, failure) = (Mutex::new(tasks), OnceLock::new());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = || {
            while let Some(task) = next().filter(|_| failure.get().is_none()) {
                if let Err(error) = attempt(task) {
                    failure.get_or_init(|| error);
                }
            }
        };
        // Only the calling thread hears of Ctrl-C, so it goes on polling while others are busy.
        let poll = || {
            if let Err(error) = call.poll() {
                failure.get_or_init(|| error);
            }
        };
        let start = || Crew::start(self.threads - 1);
        self.with(&self.crew, start, |crew| crew.run(threads - 1, &drain, poll))?;
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Runs `work` where rayon, and so faer, finds a pool of this size and no other.
    pub fn install<O: Send>(&self, work: impl FnOnce() -> O + Send) -> Result<O> {
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(self.threads)
                .thread_name(|index| format!("tercet-faer-{index}"))
                .build()
        };
        self.with(&self.for_faer, start, |pool| pool.install(work))
    }

    fn with<W, E: Display, O>(
        &self,
        slot: &ArcSwapOption<Started<W>>,
        start: impl Fn() -> Result<W, E>,
        work: impl FnOnce(&W) -> O,
    ) -> Result<O> {
        let process = Process::current();
        let before = slot.load_full();
        if let Some(started) = before.as_ref().filter(|started| started.process == process)
            && let Some(workers) = &started.workers
        {
            return Ok(work(workers));
        }
        let workers = start().map_err(|cause| {
            let message = format!("cpu: could not start {} threads ({cause}). Ask for fewer, as with TERCET_THREADS=1.", self.threads);
            Error::new(ErrorKind::Threads, message)
        })?;
        // Of several callers that start threads at once, all but one give theirs up unused.
        slot.compare_and_swap(&before, Some(Arc::new(Started { process, workers: Some(workers) })));
        self.with(slot, start, work)
    }
}
