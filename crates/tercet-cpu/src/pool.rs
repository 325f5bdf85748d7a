//! The backend's threads.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tercet_core::{Call, Error, ErrorKind, Result};

use crate::tuning::{NANOS_IN_A_TASK, NANOS_TO_REPAY_A_THREAD};

const POLL_WHILE_WAITING: Duration = Duration::from_millis(20);

/// Tells the calling thread that a helper is done, even if a user's closure has panicked on it.
struct Leaving<'a>(&'a AtomicUsize, &'a Thread);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        if self.0.fetch_sub(1, SeqCst) == 1 {
            self.1.unpark();
        }
    }
}

/// A thread budget, and the threads once they are needed.
pub struct Pool {
    threads: usize,
    /// Lock-free, since a lock could be held at the moment of a `fork` and never be released.
    workers: ArcSwapOption<Workers>,
}

struct Workers {
    process: u32,
    pool: Option<ThreadPool>,
}

impl Drop for Workers {
    fn drop(&mut self) {
        // A forked child has none of these threads, and must not touch the locks that they held.
        if self.process != std::process::id() {
            std::mem::forget(self.pool.take());
        }
    }
}

/// How many items of `nanos` each make one task, as a multiple of `granule`.
pub fn items_in_a_task(nanos: f64, granule: usize) -> usize {
    ((NANOS_IN_A_TASK / nanos) as usize).max(1).next_multiple_of(granule)
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.max(1), workers: ArcSwapOption::empty() }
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
        let (caller, busy) = (thread::current(), AtomicUsize::new(0));
        let help = || {
            busy.fetch_add(1, SeqCst);
            let _leaving = Leaving(&busy, &caller);
            drain();
        };
        self.with_workers(|pool| {
            pool.in_place_scope(|scope| {
                (1..threads).for_each(|_| scope.spawn(|_| help()));
                drain();
                while busy.load(SeqCst) > 0 {
                    thread::park_timeout(POLL_WHILE_WAITING);
                    if let Err(error) = call.poll() {
                        failure.get_or_init(|| error);
                    }
                }
            });
        })?;
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Runs `work` where rayon, and so faer, finds this pool and no other.
    pub fn install<O: Send>(&self, work: impl FnOnce() -> O + Send) -> Result<O> {
        self.with_workers(|pool| pool.install(work))
    }

    fn with_workers<O>(&self, work: impl FnOnce(&ThreadPool) -> O) -> Result<O> {
        let process = std::process::id();
        if let Some(workers) = self.workers.load_full().filter(|workers| workers.process == process)
            && let Some(pool) = &workers.pool
        {
            return Ok(work(pool));
        }
        let builder = ThreadPoolBuilder::new()
            .num_threads(self.threads)
            .thread_name(|index| format!("tercet-{index}"));
        let pool = builder.build().map_err(|cause| {
            let message = format!("cpu: could not start {} threads ({cause}). Ask for fewer, as with TERCET_THREADS=1.", self.threads);
            Error::new(ErrorKind::Threads, message)
        })?;
        self.workers.store(Some(Arc::new(Workers { process, pool: Some(pool) })));
        self.with_workers(work)
    }
}
