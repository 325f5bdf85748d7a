//! Users' own kernels.

use tercet_core::contracts::{Custom, CustomKernel, MAX_CUSTOM_INPUTS, MAX_CUSTOM_PARAMETERS};
use tercet_core::{Call, Complex64, Error, ErrorKind, Result, Scalar, View, ViewMut};

use crate::Gpu;
use crate::device::Launch;
use crate::shader::{Parameters, Shader};
use crate::tuning::WIDE_GROUP;

/// A guess, since nothing is known of the kernel.
const FLOPS_AN_ELEMENT: f64 = 100.0;

impl<T: Scalar> Custom<T> for Gpu {
    fn custom(
        &self,
        call: &Call<'_>,
        kernel: &CustomKernel<'_, T>,
        inputs: &[View<'_, T>],
        parameters: &[T],
        output: ViewMut<'_, T>,
    ) -> Result<()> {
        let (device, output) = (&*self.device, output.view());
        let (memory, dtype) = (&device.memory, device.memory.stored(T::DTYPE));
        let output = memory.window(&output)?;
        let truncated = memory.take(call, 4)?;
        let mut windows = vec![output, truncated.window(4)];
        let mut shader = Shader::custom(kernel.wgsl, dtype)
            .constant("GROUP", WIDE_GROUP)
            .constant("MAX_INPUTS", MAX_CUSTOM_INPUTS)
            .constant("MAX_PARAMETERS", MAX_CUSTOM_PARAMETERS);
        for (i, input) in inputs.iter().enumerate() {
            let window = memory.window(input)?;
            if window.len() * dtype.size() > device.window_bytes() {
                return Err(device.too_large(
                    call.kernel(),
                    &format!("input {i}"),
                    window.len() * dtype.size(),
                ));
            }
            shader = shader
                .define(format_args!("@group(0) @binding({}) var<storage, read> tercet_input{i}: array<Scalar>;", windows.len() + 1))
                .define(format_args!("fn input{i}(index: u32) -> Scalar {{ return tercet_input{i}[tercet.inputs[{i}].x + index]; }}"))
                .define(format_args!("fn length{i}() -> u32 {{ return tercet.inputs[{i}].y; }}"));
            windows.push(window);
        }
        let values = parameters
            .iter()
            .map(|value| value.convert())
            .chain(std::iter::repeat(Complex64::ZERO));
        let shared =
            values.take(MAX_CUSTOM_PARAMETERS).fold(Parameters::new(dtype), |all, value| {
                all.real(value.re).real(value.im).real(0.0).real(0.0)
            });
        let places = windows[2..].iter().flat_map(|window| [window.shift(), window.len(), 0, 0]);
        let shared = shared.words(places.chain(std::iter::repeat(0)).take(4 * MAX_CUSTOM_INPUTS));

        let seconds = device.seconds(dtype, FLOPS_AN_ELEMENT);
        let step = (device.window_bytes() / dtype.size())
            .min(device.max_threads(WIDE_GROUP))
            .min(((device.launch_seconds() / seconds) as usize).max(WIDE_GROUP));
        if device.loop_limit().is_some() {
            memory.write_words(call, &truncated, 0, &[0])?;
        }
        for first in (0..output.len()).step_by(step) {
            let count = step.min(output.len() - first);
            windows[0] = output.part(first..first + count);
            let parameters = shared.clone().words([first, count, windows[0].shift(), 2]);
            device.launch(
                call,
                &Launch {
                    shader: &shader,
                    parameters,
                    windows: &windows,
                    groups: count.div_ceil(WIDE_GROUP),
                    seconds: seconds * count as f64,
                },
            )?;
            call.advance(count);
        }
        let mut flag = [0];
        if device.loop_limit().is_some() {
            memory.read_words(call, &truncated, 0, &mut flag)?;
        }
        if flag != [0] {
            let message = format!(
                "{}: {} cut the loops short, so the output is wrong. Spread the work over several launches.",
                call.kernel(),
                memory.place()
            );
            return Err(Error::new(ErrorKind::Device, message));
        }
        Ok(())
    }
}
