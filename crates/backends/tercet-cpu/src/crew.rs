//! Threads that join a caller in its work, and stay awake for a moment in case more follows.
//!
//! A sleeping thread takes as long to wake as a small transform takes in all. Here a caller never
//! waits for one: a seat that nobody has taken when the work runs out is withdrawn.

#![expect(unsafe_code, reason = "lasting threads run a closure that borrows from its caller")]

use std::any::Any;
use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::tuning::STAY_AWAKE;

const POLL_WHILE_WAITING: Duration = Duration::from_millis(20);

struct Errand {
    /// It is called only while `busy` counts the call, and its caller outlasts that.
    work: Mutex<*const (dyn Fn() + Sync)>,
    busy: AtomicUsize,
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the closure is `Sync`, and all else is safe to share.
unsafe impl Send for Errand {}
// SAFETY: as above.
unsafe impl Sync for Errand {}

thread_local! {
    /// This thread's last job, so that its next allocates nothing.
    static SPARE: Cell<Option<Arc<Errand>>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Board {
    /// A job, once for each helper that it could use.
    seats: Vec<Arc<Errand>>,
    sleepers: usize,
    is_closed: bool,
}

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    /// The number of seats, to watch without the lock.
    open: AtomicUsize,
    posted: Condvar,
}

/// The threads end when it is dropped.
pub struct Crew(Arc<Shared>);

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits awake, for a short time at most, while `is_waiting` holds.
fn linger(is_waiting: impl Fn() -> bool) {
    let start = Instant::now();
    while is_waiting() && start.elapsed() < STAY_AWAKE {
        thread::yield_now();
    }
}

impl Shared {
    fn take_seat(&self) -> Option<Arc<Errand>> {
        let mut has_lingered = false;
        loop {
            let mut board = lock(&self.board);
            if let Some(errand) = board.seats.pop() {
                self.open.store(board.seats.len(), SeqCst);
                errand.busy.fetch_add(1, SeqCst);
                return Some(errand);
            } else if board.is_closed {
                return None;
            } else if has_lingered {
                board.sleepers += 1;
                self.posted.wait(board).unwrap_or_else(PoisonError::into_inner).sleepers -= 1;
                has_lingered = false;
            } else {
                drop(board);
                linger(|| self.open.load(SeqCst) == 0);
                has_lingered = self.open.load(SeqCst) == 0;
            }
        }
    }

    fn serve(&self) {
        while let Some(errand) = self.take_seat() {
            let work = *lock(&errand.work);
            // SAFETY: the seat was counted in `busy` under the lock. `Crew::run` withdraws the other
            // seats under that lock, and returns only when `busy` is 0.
            if let Err(panic) = catch_unwind(AssertUnwindSafe(unsafe { &*work })) {
                *lock(&errand.panic) = Some(panic);
            }
            if errand.busy.fetch_sub(1, SeqCst) == 1 {
                errand.caller.unpark();
            }
        }
    }
}

impl Crew {
    pub fn start(helpers: usize) -> io::Result<Self> {
        let crew = Self(Arc::default());
        for index in 0..helpers {
            let shared = crew.0.clone();
            thread::Builder::new().name(format!("tercet-{index}")).spawn(move || shared.serve())?;
        }
        Ok(crew)
    }

    /// Runs `work` here and on up to `helpers` other threads, and calls `poll` while it waits for them.
    pub fn run(&self, helpers: usize, work: &(dyn Fn() + Sync), poll: impl Fn()) {
        // SAFETY: only the lifetime changes. Nothing below can unwind or return while a helper may
        // still call the closure.
        let erased =
            unsafe { std::mem::transmute::<&(dyn Fn() + Sync), *const (dyn Fn() + Sync)>(work) };
        let errand = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(|| {
            let (work, caller) = (Mutex::new(erased), thread::current());
            Arc::new(Errand { work, busy: AtomicUsize::new(0), caller, panic: Mutex::default() })
        });
        *lock(&errand.work) = erased;
        let sleepers =
            self.change(|seats| seats.extend(std::iter::repeat_n(errand.clone(), helpers)));
        (0..sleepers.min(helpers)).for_each(|_| self.0.posted.notify_one());
        let mut outcome = catch_unwind(AssertUnwindSafe(work));
        self.change(|seats| seats.retain(|seat| !Arc::ptr_eq(seat, &errand)));
        linger(|| errand.busy.load(SeqCst) > 0);
        while errand.busy.load(SeqCst) > 0 {
            thread::park_timeout(POLL_WHILE_WAITING);
            outcome = outcome.and_then(|()| catch_unwind(AssertUnwindSafe(&poll)));
        }
        if let Some(panic) = outcome.err().or_else(|| lock(&errand.panic).take()) {
            resume_unwind(panic);
        }
        let _ = SPARE.try_with(|spare| spare.set(Some(errand)));
    }

    /// Returns the number of sleeping threads.
    fn change(&self, change: impl FnOnce(&mut Vec<Arc<Errand>>)) -> usize {
        let mut board = lock(&self.0.board);
        change(&mut board.seats);
        self.0.open.store(board.seats.len(), SeqCst);
        board.sleepers
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        lock(&self.0.board).is_closed = true;
        self.0.posted.notify_all();
    }
}
