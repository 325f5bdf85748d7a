//! Programs: `tercet-codegen` runs their blocks of lanes, over strips of members that stay in the first cache.

mod edges;
mod loader;
mod machine;
mod parking;
mod plan;
mod rows;
mod sinks;
mod task;

use tercet_core::contracts::{Inputs, Map, Results};
use tercet_core::tape::Tape;
use tercet_core::{Call, Result};

use self::plan::Plan;
use self::sinks::Sinks;
use crate::Cpu;
use crate::pack::Lane;
use crate::scratch::Scratch;

impl<R: Lane> Map<R> for Cpu {
    fn map(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        mut results: Results<'_, R>,
    ) -> Result<()> {
        let plan = Plan::new(self.level, self.pool.threads(), tape, inputs, &results)?;
        let sums = results.sums.take();
        let mut partial_sums = Scratch::large(plan.partial_sums(0..plan.strips), 0.0)?;
        let mut rest = Sinks::new(results, &mut partial_sums)?;
        let tasks = (0..plan.strips).step_by(plan.strips_in_a_task).map(|first| {
            let strips = first..plan.strips.min(first + plan.strips_in_a_task);
            rest.split_off(plan.members(strips.clone()).len(), plan.partial_sums(strips))
        });
        self.pool.run(call, plan.nanos, tasks, |sinks| task::run(call, &plan, sinks))?;
        drop(rest);
        if let Some(sums) = sums {
            let lines = partial_sums.chunks(plan.strips_in_a_line * plan.sums);
            for (sums, partial) in sums.into_slice()?.chunks_mut(plan.sums).zip(lines) {
                for (place, sum) in sums.iter_mut().enumerate() {
                    *sum = R::of(partial[place..].iter().step_by(plan.sums).sum());
                }
            }
        }
        Ok(())
    }
}
