//! Counter-based random numbers.

use tercet_core::contracts::{Random, THREEFRY_PARITY, THREEFRY_ROTATIONS};
use tercet_core::{Call, DType, Real, Result, ViewMut};

use crate::Gpu;
use crate::device::Sweep;
use crate::shader::{Parameters, Shader};
use crate::tape::list;
use crate::tuning::WIDE_GROUP;

const OPERATIONS_A_NUMBER: usize = 120;

impl<R: Real> Random<R> for Gpu {
    fn uniform(
        &self,
        call: &Call<'_>,
        seed: u64,
        first: [u32; 2],
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let memory = &self.device.memory;
        let (dtype, written) = (memory.stored(R::DTYPE), memory.window(&target.view())?);
        let rotations =
            list(THREEFRY_ROTATIONS.chunks(4).map(|four| format!("vec4<u32>({})", list(four))));
        let shader = &Shader::new("random", dtype)
            .with_bits()
            .constant("GROUP", WIDE_GROUP)
            .constant("PARITY", THREEFRY_PARITY as usize)
            .define(format_args!("const ROTATIONS = array({rotations});"));
        let words =
            [seed as u32, (seed >> 32) as u32, first[0], first[1]].map(|word| word as usize);
        let sweep = Sweep {
            shader,
            parameters: Parameters::new(dtype)
                .words(words)
                .words([target.shape()[1], written.shift()]),
            windows: &[written],
            threads: written.len(),
            group: WIDE_GROUP,
            seconds: self.device.seconds(DType::F32, (written.len() * OPERATIONS_A_NUMBER) as f64),
        };
        self.device.sweep(call, &sweep).map(drop)
    }
}
