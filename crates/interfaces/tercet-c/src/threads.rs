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

/// The cores that this process is bound to, and those of the launcher that has started it.
#[cfg(target_os = "linux")]
fn bindings() -> Option<[usize; 2]> {
    let cores = |process| {
        // SAFETY: zeros are an empty set, and the call writes no more than its size.
        unsafe {
            let mut set = std::mem::zeroed();
            let status = libc::sched_getaffinity(process, size_of_val(&set), &mut set);
            (status == 0).then(|| libc::CPU_COUNT(&set) as usize)
        }
    };
    Some([cores(0)?, cores(std::os::unix::process::parent_id() as libc::pid_t)?])
}

#[cfg(not(target_os = "linux"))]
fn bindings() -> Option<[usize; 2]> {
    None
}

/// A rank that its launcher has bound gets a share of the launcher's cores. Any other shares those that it may use.
fn share(allowed: usize, bindings: Option<[usize; 2]>, ranks: usize) -> usize {
    bindings.filter(|[own, launcher]| own < launcher).map_or(allowed, |cores| cores[1]) / ranks
}

pub fn default_budget() -> Result<usize> {
    let allowed = ThreadCount::Auto.resolve()?;
    let share = || Some(share(allowed, bindings(), first_number(&LOCAL_RANKS)?));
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

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn ranks_share_the_cores_of_their_job_and_not_of_the_node() {
        assert_eq!(share(16, Some([16, 16]), 16), 1, "unbound, in a job of 16 cores");
        assert_eq!(share(16, Some([128, 128]), 4), 4, "unbound, with a quota of 16 cores");
        assert_eq!(share(64, Some([64, 128]), 8), 16, "bound to one of two sockets");
    }
}
