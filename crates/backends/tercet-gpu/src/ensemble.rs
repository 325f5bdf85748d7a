//! Ensembles: the stepping is inside the kernel, and a member that needs more steps than one launch
//! allows is resumed from a buffer by the next.

use std::fmt::Write;

use tercet_core::contracts::{Ensemble, Inputs, Method, Results};
use tercet_core::{Call, Real, Result, ViewMut};

use crate::Gpu;
use crate::device::Sweep;
use crate::tape::{Kernel, list};
use crate::tuning::{ENSEMBLE_GROUP, LAUNCH_SECONDS, SECONDS_A_DEPENDENT_OPERATION};

/// The counters of `Report` in `ensemble.wgsl`.
const HEADER_WORDS: usize = 3;

impl<R: Real> Ensemble<R> for Gpu {
    fn ensemble(
        &self,
        call: &Call<'_>,
        method: &Method,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()> {
        let (device, memory, members) = (&*self.device, &self.device.memory, inputs.members());
        let dtype = memory.stored(R::DTYPE);
        let sizes = [4 * (HEADER_WORDS + members), members * method.states() * dtype.size()];
        let (report, saved) = (memory.take(call, sizes[0])?, memory.take(call, sizes[1])?);
        let mut kernel =
            Kernel::new::<R>(device, vec![report.window(sizes[0]), saved.window(sizes[1])]);
        kernel.inputs(inputs)?;
        kernel.outputs(&results.outputs)?;
        let once =
            kernel.function("start", &method.start)? + kernel.function("finish", &method.finish)?;
        let step = kernel.function("next_state", &method.step)?;
        write_moves(&mut kernel, method.states(), inputs, results.history.as_ref())?;
        let shader = kernel.shader(call, "ensemble", inputs.boundary, once + step)?;
        let shader = &shader.constant("GROUP", ENSEMBLE_GROUP);

        let (mut running, mut resume) = (members, false);
        while running > 0 {
            // A workgroup takes as long as its slowest member.
            let busy = members.min(running * ENSEMBLE_GROUP) as f64;
            let an_operation = device.seconds(dtype, busy).max(SECONDS_A_DEPENDENT_OPERATION);
            let fitting = LAUNCH_SECONDS / (an_operation * step as f64);
            let steps = (fitting as usize).clamp(1, device.iterations());
            memory.write_words(&report, 0, &[0; HEADER_WORDS])?;
            let sweep = Sweep {
                shader,
                parameters: kernel.parameters(steps, resume),
                windows: &kernel.windows,
                threads: members,
                group: ENSEMBLE_GROUP,
                seconds: an_operation * (once + steps * step) as f64,
            };
            let (groups, mut header) = (device.sweep(call, &sweep)?, [0; HEADER_WORDS]);
            memory.read_words(call, &report, 0, &mut header)?;
            let [marks, truncated, unfinished] = header.map(|word| word as usize);
            if marks != groups || truncated != 0 {
                return Err(device.abandoned(call));
            }
            call.advance(running.saturating_sub(unfinished));
            (running, resume) = (unfinished, true);
        }
        memory.read_words(call, &report, HEADER_WORDS, bytemuck::cast_slice_mut(results.outcomes))
    }
}

/// The functions that `ensemble.wgsl` passes states through.
fn write_moves<'a, R: Real>(
    kernel: &mut Kernel<'a>,
    states: usize,
    inputs: &Inputs<'_, R>,
    history: Option<&'a ViewMut<'_, R>>,
) -> Result<()> {
    let (members, feeds) = (kernel.integer(inputs.members() as isize), inputs.feeds.len());
    let saved = |row: usize| format!("saved[{row} * {members} + i32(member)]");
    let both = (0..states)
        .map(|row| format!("state[{row}]"))
        .chain((0..=feeds).map(|feed| format!("given[{feed}]")));
    let both = format!("array<Real, {}>({})", states + feeds + 1, list(both));
    let mut recording = String::new();
    if let Some(history) = history
        && let [_, n, slots, parts] = *history.shape()
    {
        let (start, slots) = (
            kernel.bind("history", "read_write", &history.view())?,
            kernel.integer(slots as isize),
        );
        let _ =
            writeln!(recording, "if next[{0}] >= 0.0 {{ let slot = i32(next[{0}]);", states - 1);
        for (i, part) in (0..n * parts).map(|value| (value / parts, value % parts)) {
            let at = format!(
                "{start} + ((i32(member) * {n} + {i}) * {slots} + slot) * {parts} + {part}"
            );
            let _ = writeln!(recording, "history[{at}] = next[{}];", 2 + i * parts + part);
        }
        recording.push('}');
    }
    let saving: String =
        (0..states).map(|row| format!("{} = state[{row}];\n", saved(row))).collect();
    kernel.line(format_args!(
        "alias State = array<Real, {states}>;
fn restore(member: u32) -> State {{ return State({}); }}
fn save(member: u32, state: State) {{\n{saving}}}
fn advance(member: u32, state: State, given: Given) -> State {{\nlet next = next_state({both});\n{recording}\nreturn next;\n}}
fn conclude(member: u32, state: State, given: Given) {{ write_results(member, finish({both})); }}",
        list((0..states).map(saved))
    ));
    Ok(())
}
