//! A user's kernel, from the first element to the last.

use tercet_core::contracts::{Custom, CustomKernel};
use tercet_core::{Call, Result, Scalar, View, ViewMut};

use crate::Serial;

const ELEMENTS_BETWEEN_POLLS: usize = 1024;

impl<T: Scalar> Custom<T> for Serial {
    fn custom(
        &self,
        call: &Call<'_>,
        kernel: &CustomKernel<'_, T>,
        inputs: &[View<'_, T>],
        parameters: &[T],
        output: ViewMut<'_, T>,
    ) -> Result<()> {
        let inputs = inputs.iter().map(View::as_slice).collect::<Result<Vec<_>>>()?;
        for (index, block) in output.into_slice()?.chunks_mut(ELEMENTS_BETWEEN_POLLS).enumerate() {
            call.poll()?;
            (kernel.host)(index * ELEMENTS_BETWEEN_POLLS, &inputs, parameters, block);
            call.advance(block.len());
        }
        Ok(())
    }
}
