//! Picking along an axis.

use tercet_core::contracts::Gather;
use tercet_core::{Cache, Call, Real, Result, Traffic, View, ViewMut};

use crate::Gpu;
use crate::device::Sweep;
use crate::shader::{Parameters, Shader};
use crate::tuning::WIDE_GROUP;

impl<R: Real> Gather<R> for Gpu {
    fn gather(
        &self,
        call: &Call<'_>,
        source: View<'_, R>,
        indices: &[usize],
        kept: &Cache,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (memory, bytes) = (&self.device.memory, 4 * indices.len());
        let (dtype, read, written) =
            (memory.stored(R::DTYPE), memory.window(&source)?, memory.window(&target.view())?);
        let sent = kept.get(call.place(), || {
            let sent = memory.take(call, bytes)?;
            memory.write_words(
                call,
                &sent,
                0,
                &indices.iter().map(|&index| index as u32).collect::<Vec<_>>(),
            )?;
            call.count(Traffic::Uploaded, bytes);
            Ok(sent)
        })?;
        let sizes =
            [source.shape()[1], indices.len(), source.shape()[2], read.shift(), written.shift()];
        let sweep = Sweep {
            shader: &Shader::new("gather", dtype).constant("GROUP", WIDE_GROUP),
            parameters: Parameters::new(dtype).words(sizes),
            windows: &[read, sent.window(bytes), written],
            threads: written.len(),
            group: WIDE_GROUP,
            seconds: self.device.seconds_to_move(written.len()),
        };
        self.device.sweep(call, &sweep).map(drop)
    }
}
