//! What the [`crew`](crate::crew) needs of threads and of the clock, apart so that a model checker can stand in.

use std::sync::PoisonError;
pub use std::sync::atomic::AtomicUsize;
pub use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
pub use std::{thread, thread_local};

use crate::tuning::STAY_AWAKE;

const POLL_WHILE_WAITING: Duration = Duration::from_millis(20);

/// Waits awake, for a short time at most, while `is_waiting` holds.
pub fn linger(is_waiting: impl Fn() -> bool) {
    let start = Instant::now();
    while is_waiting() && start.elapsed() < STAY_AWAKE {
        thread::yield_now();
    }
}

/// Sleeps until it is notified, or it is time to poll.
pub fn doze<'a, V>(signal: &Condvar, guard: MutexGuard<'a, V>) -> MutexGuard<'a, V> {
    signal.wait_timeout(guard, POLL_WHILE_WAITING).unwrap_or_else(PoisonError::into_inner).0
}
