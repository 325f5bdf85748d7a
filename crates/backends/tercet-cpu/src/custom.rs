//! A user's kernel, in blocks on the pool's threads.

use std::time::Instant;

use tercet_core::contracts::{Custom, CustomKernel};
use tercet_core::{Call, Result, Scalar, View, ViewMut};

use crate::Cpu;
use crate::pool::items_in_a_task;

/// The kernel's cost is unknown, so the caller times this many elements first.
const TRIAL_ELEMENTS: usize = 64;

impl<T: Scalar> Custom<T> for Cpu {
    fn custom(
        &self,
        call: &Call<'_>,
        kernel: &CustomKernel<'_, T>,
        inputs: &[View<'_, T>],
        parameters: &[T],
        output: ViewMut<'_, T>,
    ) -> Result<()> {
        let inputs = inputs.iter().map(View::as_slice).collect::<Result<Vec<_>>>()?;
        let run = |first: usize, block: &mut [T]| {
            (kernel.host)(first, &inputs, parameters, block);
            call.advance(block.len());
        };
        let output = output.into_slice()?;
        let (trial, rest) = output.split_at_mut(TRIAL_ELEMENTS.min(output.len()));
        let start = Instant::now();
        run(0, trial);
        let nanos = (start.elapsed().as_nanos() as f64 / TRIAL_ELEMENTS as f64).max(0.1);
        let task = items_in_a_task(nanos, 1);
        self.pool.run(
            call,
            nanos * rest.len() as f64,
            rest.chunks_mut(task).enumerate(),
            |(index, block)| {
                run(TRIAL_ELEMENTS + index * task, block);
                Ok(())
            },
        )
    }
}
