//! Element-wise functions and stencils: a tape over strips that stay in the first cache.

use tercet_core::contracts::{Inputs, Map};
use tercet_core::tape::Tape;
use tercet_core::{Call, Result, ViewMut};

use crate::Cpu;
use crate::pack::Lane;
use crate::pool::items_in_a_task;
use crate::tape::{Code, Loader, Machine, Plan, Rows, split_targets};
use crate::tuning::{MAP_TASKS_MERGED, NANOS_A_MOVED_NUMBER, STRIP_BYTES};

impl<R: Lane> Map<R> for Cpu {
    fn map(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        outputs: Vec<ViewMut<'_, R>>,
    ) -> Result<()> {
        let (code, plan) = (Code::<R>::of(tape)?, Plan::new(self.level, inputs)?);
        let (members, moved) = (inputs.members(), inputs.sources.len() + code.outputs);
        let nanos = plan.nanos(&code) + moved as f64 * NANOS_A_MOVED_NUMBER;
        let strip = if plan.has_hosts() {
            plan.lanes
        } else {
            (STRIP_BYTES / size_of::<R>()).min(members).next_multiple_of(plan.block)
        };
        let merged = (members / (8 * self.pool.threads())).next_multiple_of(strip);
        let task = items_in_a_task(nanos, strip);
        let task = merged.clamp(task, MAP_TASKS_MERGED * task);
        let mut next_targets = split_targets(outputs, task)?;
        let tasks = (0..members).step_by(task).map(move |first| (first, next_targets()));
        let total = if plan.is_confined { 0.0 } else { members as f64 * nanos };
        self.pool.run(call, total, tasks, |(first, mut targets)| {
            let mut loader = Loader::new(inputs, &code.reads, plan.block, strip)?;
            let (mut machine, mut staged) =
                (Machine::new(&plan, &code), Rows::new(code.outputs, strip));
            let count = task.min(members - first);
            // A vector that straddles two cache lines costs two loads.
            let lead = if count > 4 * strip && !plan.has_hosts() { loader.lead(first) } else { 0 };
            for start in (lead > 0).then_some(0).into_iter().chain((lead..count).step_by(strip)) {
                let (end, parts) =
                    (if start < lead { lead } else { count.min(start + strip) }, targets[0].parts);
                loader
                    .load(first + start..first + end, &targets[0].data[start * parts..end * parts]);
                let (len, mut named) = ((end - start).next_multiple_of(plan.block), Vec::new());
                if plan.has_hosts() {
                    call.poll()?;
                    named.extend(inputs.first + first + start..inputs.first + first + end);
                }
                if len == end - start && targets.len() == code.outputs {
                    loader.streams(strip, &mut machine.streams);
                    machine.streams.extend(
                        targets
                            .iter()
                            .map(|target| target.data.as_ptr().wrapping_add(start + strip)),
                    );
                    let rows = targets.iter_mut().map(|target| &mut target.data[start..end]);
                    machine.run(loader.short_rows(), rows, len, &named)?;
                } else {
                    machine.run(loader.short_rows(), staged.iter_mut(), len, &named)?;
                    let mut rows = staged.iter();
                    targets.iter_mut().for_each(|target| target.write(start..end, &mut rows));
                }
            }
            call.advance(count);
            Ok(())
        })
    }
}
