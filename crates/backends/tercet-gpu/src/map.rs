//! Element-wise functions and stencils.

use tercet_core::contracts::{Inputs, Map};
use tercet_core::tape::Tape;
use tercet_core::{Call, Real, Result, ViewMut};

use crate::Gpu;
use crate::device::Sweep;
use crate::tape::Kernel;
use crate::tuning::WIDE_GROUP;

impl<R: Real> Map<R> for Gpu {
    fn map(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        outputs: Vec<ViewMut<'_, R>>,
    ) -> Result<()> {
        let mut kernel = Kernel::new::<R>(&self.device, Vec::new());
        kernel.inputs(inputs)?;
        kernel.outputs(&outputs)?;
        let operations = kernel.function("evaluate", tape)?;
        let shader = kernel.shader(call, "map", inputs.boundary, operations)?;
        let sweep = Sweep {
            shader: &shader.constant("GROUP", WIDE_GROUP),
            parameters: kernel.parameters(0, false),
            windows: &kernel.windows,
            threads: inputs.members(),
            group: WIDE_GROUP,
            seconds: self.device.seconds(kernel.dtype, (inputs.members() * operations) as f64),
        };
        self.device.sweep(call, &sweep)?;
        call.advance(inputs.members());
        Ok(())
    }
}
