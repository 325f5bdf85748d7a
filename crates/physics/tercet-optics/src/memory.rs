//! Refuses a run that cannot fit, before it is translated.

mod cgroup;

use std::path::Path;

use tercet_arrays::batch::too_large;
use tercet_core::{Call, Context, Error, ErrorKind, Real, Result};

use crate::propagation::Method;
use crate::{Grid, KERNEL, PropagateOptions};

/// Arrays of a member's state that a step needs at least, and those of its tables: by Adams, and by Runge–Kutta.
const STEPPER: [[f64; 2]; 2] = [[10.0, 20.0], [11.0, 7.0]];

/// Coupled modes need this many more for each mode.
const PROPAGATORS: f64 = 10.0;

/// Those that stay on the host while a device steps.
const TABLES: f64 = 2.0;

/// The bytes of memory that the process may have, where the system says so.
fn host_bytes() -> Option<f64> {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let system = read(Path::new("/proc/meminfo"));
    let kilobytes = |name| {
        system.lines().find_map(|line| {
            line.strip_prefix(name)?.split_whitespace().next()?.parse::<f64>().ok()
        })
    };
    let total = 1024.0 * (kilobytes("MemTotal:")? + kilobytes("SwapTotal:").unwrap_or(0.0));
    Some(cgroup::limit(read).map_or(total, |limit| total.min(limit)))
}

/// Checks some members of this shape, with the times, against the host's memory and a device's reach. Their tables
/// are this share of a member, and their modes may be coupled.
pub fn check_memory<R: Real>(
    device: &Context,
    (members, shape): (usize, &[usize]),
    (table_share, is_coupled): (f64, bool),
    grid: &Grid,
    options: &PropagateOptions,
) -> Result<()> {
    let call = Call::unrecorded(device, KERNEL, 0);
    let field =
        shape.iter().map(|&extent| extent as f64).product::<f64>() * size_of::<R::Complex>() as f64;
    let state = field * grid.bins() as f64 / grid.points() as f64;
    if state > call.backend().window_bytes() as f64 {
        return Err(too_large(&call, &format!("a field of {shape:?}"), state as usize));
    }
    let [adams, stages] = STEPPER.map(|[fields, tables]| fields + table_share * tables);
    let working = match options.step_options().chosen() {
        _ if call.place().is_some() => TABLES,
        _ if is_coupled => {
            stages + PROPAGATORS * field / (grid.points() * size_of::<R::Complex>()) as f64
        }
        Method::Adams => adams,
        _ => stages,
    };
    let (planes, gibibytes) = (options.count(), |bytes: f64| bytes / f64::from(1 << 30));
    let needed = state * working + field * members as f64 * (planes + 1) as f64;
    // A small run is not worth asking the system about.
    let Some(limit) =
        (gibibytes(needed) > 0.25).then(host_bytes).flatten().filter(|&limit| needed > limit)
    else {
        return Ok(());
    };
    let [field, needed, limit] = [field, needed, limit].map(gibibytes);
    let message = format!(
        "{KERNEL}: a field of {shape:?} takes {field:.3} GiB, so {members} of them at {planes} planes need {needed:.1} GiB with the stepper's arrays, and the host has {limit:.1} GiB. Use fewer points, modes or planes, single precision, or an output file for the planes."
    );
    Err(Error::new(ErrorKind::OutOfMemory, message))
}
