//! The thread budget of a program that may also use OpenMP or MPI.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use tercet::ThreadCount;
use tercet_dynamic::{Devices, Result};

/// Each says how many cores the process is meant to use.
const BUDGETS: [&str; 2] = ["OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"];

/// The ranks on this node, as Open MPI, MPICH and its relatives, Cray's launcher and Slurm give them.
const LOCAL_RANKS: [&str; 4] = [
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "PALS_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
];

/// The first number of the first variable that has one. Some are lists, such as `4,2` or `8(x3)`.
fn first_number(variables: &[&str]) -> Option<usize> {
    variables.iter().find_map(|name| {
        let text = std::env::var(name).ok()?;
        text.trim().split(|own: char| !own.is_ascii_digit()).next()?.parse().ok().filter(|&n| n > 0)
    })
}

/// The cores of the whole node, whichever of them this process is bound to.
fn cores_of_node() -> Option<usize> {
    #[cfg(unix)]
    // SAFETY: it takes a constant, and returns a number.
    return usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).ok();
    #[cfg(not(unix))]
    None
}

pub fn default_budget() -> Result<usize> {
    let allowed = ThreadCount::Auto.resolve()?;
    let share = || Some(cores_of_node().unwrap_or(allowed) / first_number(&LOCAL_RANKS)?);
    Ok(match first_number(&["TERCET_THREADS"]) {
        Some(_) => allowed,
        None => first_number(&BUDGETS).or_else(share).unwrap_or(allowed).clamp(1, allowed),
    })
}

/// The devices of a budget. All handles with that budget share them, and so their threads.
pub fn devices(threads: usize) -> Arc<Devices> {
    static OPEN: Mutex<Vec<Weak<Devices>>> = Mutex::new(Vec::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    open.retain(|devices| devices.strong_count() > 0);
    let known = open.iter().filter_map(Weak::upgrade).find(|own| own.threads == Some(threads));
    known.unwrap_or_else(|| {
        let devices = Arc::new(Devices::new(Some(threads), false, 0));
        open.push(Arc::downgrade(&devices));
        devices
    })
}
