//! What happens to shared state when the process forks.
//!
//! A child has none of its parent's threads, and the locks that those held are never released. So
//! whatever depends on threads or on a driver carries the [`Process`] that made it, and a child
//! leaves it alone: it starts its own threads, and refuses a GPU. A cache is skipped if its lock is held.

use std::sync::{Mutex, MutexGuard};

/// The process in which something was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    /// This one.
    pub fn current() -> Self {
        Self(std::process::id())
    }

    /// Whether this process is a fork of that one.
    pub fn is_inherited(self) -> bool {
        self != Self::current()
    }
}

/// Takes a lock that is only ever held for a moment, or gives up.
pub(crate) fn attempt<T>(lock: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    const ATTEMPTS: usize = 1000;
    (0..ATTEMPTS).find_map(|_| lock.try_lock().inspect_err(|_| std::thread::yield_now()).ok())
}
