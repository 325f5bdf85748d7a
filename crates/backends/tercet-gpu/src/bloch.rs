//! Bloch phases.

use tercet_core::contracts::{BlochPhases, sincos_series};
use tercet_core::{Call, Real, Result, View, ViewMut};

use crate::Gpu;
use crate::device::Launch;
use crate::shader::{Parameters, Shader};
use crate::tuning::WIDE_GROUP;

const FLOPS_A_PHASE: f64 = 60.0;

impl<R: Real> BlochPhases<R> for Gpu {
    fn bloch_phases(
        &self,
        call: &Call<'_>,
        k: View<'_, R>,
        cells: View<'_, R>,
        phases: ViewMut<'_, R>,
    ) -> Result<()> {
        let (device, phases) = (&*self.device, phases.view());
        let (points, dimensions, count) = (k.shape()[0], cells.shape()[0], cells.shape()[1]);
        let (memory, dtype) = (&device.memory, device.memory.stored(R::DTYPE));
        let (k, cells, phases) =
            (memory.window(&k)?, memory.window(&cells)?, memory.window(&phases)?);
        let bytes = dimensions.max(2) * count * dtype.size();
        if bytes > device.window_bytes() || count > device.max_threads(WIDE_GROUP) {
            return Err(device.too_large(call.kernel(), "the model's list of cells", bytes));
        }
        let shader = &Shader::new("bloch", dtype)
            .constant("GROUP", WIDE_GROUP)
            .constant("TERMS", if dtype.is_double() { 9 } else { 6 })
            .define(format_args!(
                "const SERIES = array<Real, 18>({});",
                sincos_series().map(|term| format!("{term:e}")).join(", ")
            ));
        let step = (device.window_bytes() / (dimensions.max(2 * count) * dtype.size()))
            .min(device.max_threads(WIDE_GROUP) / count);
        (0..points).step_by(step).try_for_each(|first| {
            let end = points.min(first + step);
            let (k, phases) = (
                k.part(first * dimensions..end * dimensions),
                phases.part(first * 2 * count..end * 2 * count),
            );
            let parameters = Parameters::new(dtype).real(f64::NAN).words([
                end - first,
                dimensions,
                count,
                k.shift(),
                cells.shift(),
                phases.shift(),
            ]);
            let threads = (end - first) * count;
            let seconds = device.seconds(dtype, threads as f64 * FLOPS_A_PHASE);
            device.launch(
                call,
                &Launch {
                    shader,
                    parameters,
                    windows: &[k, k, cells, phases],
                    groups: threads.div_ceil(WIDE_GROUP),
                    seconds,
                },
            )
        })
    }
}
