//! Threads that join a caller in its work, and stay awake for a moment in case more follows.
//!
//! A sleeping thread takes as long to wake as a small transform takes in all. Here a caller never
//! waits for one: a seat that nobody has taken when the work runs out is withdrawn.
//!
//! `tests/loom` runs this file under loom, with its own `sync`.

#![expect(unsafe_code, reason = "lasting threads run a closure that borrows from its caller")]

use std::any::Any;
use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::SeqCst;

use crate::sync::{
    Arc, AtomicUsize, Condvar, Mutex, MutexGuard, doze, linger, thread, thread_local,
};

type Work<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Errand {
    /// It is there, and is called, only while its caller waits in [`Crew::run`].
    work: Mutex<Option<Work<'static>>>,
    busy: AtomicUsize,
    is_caller_asleep: Mutex<bool>,
    finished: Condvar,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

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

/// Dropping it waits for its threads to end, so that a program which has freed its devices has none left.
#[derive(Default)]
pub struct Crew {
    shared: Arc<Shared>,
    helpers: Vec<thread::JoinHandle<()>>,
}

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Errand {
    fn doze(&self) {
        let mut is_asleep = lock(&self.is_caller_asleep);
        if self.busy.load(SeqCst) > 0 {
            *is_asleep = true;
            *doze(&self.finished, is_asleep) = false;
        }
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
            if let Some(Err(panic)) = work.map(|work| catch_unwind(AssertUnwindSafe(work))) {
                *lock(&errand.panic) = Some(panic);
            }
            if errand.busy.fetch_sub(1, SeqCst) == 1 && *lock(&errand.is_caller_asleep) {
                errand.finished.notify_one();
            }
        }
    }
}

impl Crew {
    pub fn start(helpers: usize) -> io::Result<Self> {
        let mut crew = Self::default();
        for index in 0..helpers {
            let shared = crew.shared.clone();
            let builder = thread::Builder::new().name(format!("tercet-{index}"));
            crew.helpers.push(builder.spawn(move || shared.serve())?);
        }
        Ok(crew)
    }

    /// Runs `work` here and on up to `helpers` other threads, and calls `poll` while it waits for them.
    pub fn run(&self, helpers: usize, work: Work<'_>, poll: impl Fn()) {
        // SAFETY: only the lifetime changes. A helper counts itself in `busy` under the board's lock. The other seats
        // are withdrawn under that lock, and nothing below can unwind or return until `busy` is 0.
        let erased = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        let errand = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        *lock(&errand.work) = Some(erased);
        let sleepers =
            self.change(|seats| seats.extend(std::iter::repeat_n(errand.clone(), helpers)));
        (0..sleepers.min(helpers)).for_each(|_| self.shared.posted.notify_one());
        let mut outcome = catch_unwind(AssertUnwindSafe(work));
        self.change(|seats| seats.retain(|seat| !Arc::ptr_eq(seat, &errand)));
        linger(|| errand.busy.load(SeqCst) > 0);
        while errand.busy.load(SeqCst) > 0 {
            errand.doze();
            outcome = outcome.and_then(|()| catch_unwind(AssertUnwindSafe(&poll)));
        }
        *lock(&errand.work) = None;
        if let Some(panic) = outcome.err().or_else(|| lock(&errand.panic).take()) {
            resume_unwind(panic);
        }
        let _ = SPARE.try_with(|spare| spare.set(Some(errand)));
    }

    /// Returns the number of sleeping threads.
    fn change(&self, change: impl FnOnce(&mut Vec<Arc<Errand>>)) -> usize {
        let mut board = lock(&self.shared.board);
        change(&mut board.seats);
        self.shared.open.store(board.seats.len(), SeqCst);
        board.sleepers
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        lock(&self.shared.board).is_closed = true;
        self.shared.posted.notify_all();
        for helper in self.helpers.drain(..) {
            // A helper catches the panics of its work, and has none of its own.
            let _ = helper.join();
        }
    }
}
