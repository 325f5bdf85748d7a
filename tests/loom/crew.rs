//! The CPU's thread pool in every order of its steps, with up to three preemptions.

#[path = "../../crates/backends/tercet-cpu/src/crew.rs"]
mod crew;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;

use crew::Crew;
use loom::cell::UnsafeCell;
use loom::thread;
use sync::{Arc, AtomicUsize};

/// There is no clock, so a lost wake-up is a deadlock.
mod sync {
    pub use std::sync::Arc;

    pub use loom::sync::atomic::AtomicUsize;
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
    pub use loom::thread;

    pub fn doze<'a, V>(signal: &Condvar, guard: MutexGuard<'a, V>) -> MutexGuard<'a, V> {
        signal.wait(guard).unwrap()
    }

    pub fn linger(is_waiting: impl Fn() -> bool) {
        is_waiting();
    }

    macro_rules! local {
        ($(#[$note:meta])* static $name:ident: $type:ty = const { $start:expr };) => {
            loom::thread_local!(static $name: $type = $start);
        };
    }
    pub(crate) use local as thread_local;
}

fn explore(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

/// Loom fails a test in which one of these is used by two threads with no order between them.
struct Slots([UnsafeCell<usize>; 2]);

// SAFETY: each slot goes to one thread at a time, which is what the tests check.
unsafe impl Sync for Slots {}

/// Shares out two tasks, and checks that both are done, and seen to be, when the call returns.
fn share_tasks(crew: &Crew, helpers: usize) {
    let (slots, next) = (&Slots(Default::default()), AtomicUsize::new(0));
    let work = || {
        while let Some(slot) = slots.0.get(next.fetch_add(1, Relaxed)) {
            // SAFETY: the counter gives each slot to one thread.
            slot.with_mut(|count| unsafe { *count += 1 });
        }
    };
    crew.run(helpers, &work, || ());
    // SAFETY: the helpers have finished.
    assert!(slots.0.iter().all(|slot| slot.with_mut(|count| unsafe { *count }) == 1));
}

#[test]
fn a_call_ends_after_its_helpers_and_the_next_reuses_them() {
    explore(|| {
        let crew = Crew::start(1).unwrap();
        share_tasks(&crew, 1);
        share_tasks(&crew, 1);
    });
}

#[test]
fn two_helpers_serve_one_call() {
    explore(|| share_tasks(&Crew::start(2).unwrap(), 2));
}

#[test]
fn two_callers_share_one_helper() {
    explore(|| {
        let crew = Arc::new(Crew::start(1).unwrap());
        let shared = crew.clone();
        let other = thread::spawn(move || share_tasks(&shared, 1));
        share_tasks(&crew, 1);
        other.join().unwrap();
    });
}

#[test]
fn a_helpers_panic_reaches_the_caller_and_the_helper_lives_on() {
    explore(|| {
        let (crew, caller) = (Crew::start(1).unwrap(), thread::current().id());
        let helped = AtomicUsize::new(0);
        let work = || {
            if thread::current().id() != caller {
                helped.store(1, Relaxed);
                resume_unwind(Box::new(()));
            }
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| crew.run(1, &work, || ())));
        assert_eq!(outcome.is_err(), helped.load(Relaxed) == 1);
        share_tasks(&crew, 1);
    });
}
