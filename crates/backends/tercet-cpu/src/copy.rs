//! The strided copy, by runs along the last axis that cannot be merged away.

use tercet_core::contracts::StridedCopy;
use tercet_core::{AnyView, Call, Layout, Result, Scalar, View, ViewMut, with_view};

use crate::Cpu;
use crate::pool::items_in_a_task;

const NANOS_AN_ELEMENT: f64 = 0.5;

impl<T: Scalar> StridedCopy<T> for Cpu {
    fn copy(&self, call: &Call<'_>, source: AnyView<'_>, target: ViewMut<'_, T>) -> Result<()> {
        with_view!(source, source => self.copy_from(call, &source, target))
    }
}

impl Cpu {
    fn copy_from<S: Scalar, T: Scalar>(
        &self,
        call: &Call<'_>,
        source: &View<'_, S>,
        target: ViewMut<'_, T>,
    ) -> Result<()> {
        let (from, (to, layout)) = (source.host_memory()?, target.into_host_memory()?);
        let [reading, writing] = Layout::merge_axes(source.layout(), &layout);
        let (len, task) = (layout.len(), items_in_a_task(NANOS_AN_ELEMENT, 1));
        if layout.is_contiguous() {
            // A source that is broadcast along its first axis repeats itself.
            let period = match (reading.shape(), reading.strides()) {
                ([count, ..], [0, ..]) if len > 0 => len / count,
                _ => len,
            };
            let tasks = to[layout.span()].chunks_mut(task).enumerate();
            return self.pool.run(call, len as f64 * NANOS_AN_ELEMENT, tasks, |(index, whole)| {
                let mut filled = period.min(whole.len());
                let mut to = &mut whole[..filled];
                for run in reading.runs(index * task..index * task + filled) {
                    let (head, rest) = to.split_at_mut(run.len);
                    if run.stride == 1 {
                        head.iter_mut()
                            .zip(&from[run.start..])
                            .for_each(|(slot, value)| *slot = value.convert());
                    } else {
                        head.iter_mut()
                            .zip(run.positions())
                            .for_each(|(slot, at)| *slot = from[at].convert());
                    }
                    to = rest;
                }
                while filled < whole.len() {
                    let count = filled.min(whole.len() - filled);
                    whole.copy_within(..count, filled);
                    filled += count;
                }
                Ok(())
            });
        }
        // A strided target cannot be cut into slices for threads.
        for start in (0..len).step_by(task) {
            call.poll()?;
            let elements = start..len.min(start + task);
            for (read, write) in reading.runs(elements.clone()).zip(writing.runs(elements)) {
                if (read.stride, write.stride) == (1, 1) {
                    let slots = to[write.start..][..write.len].iter_mut();
                    slots
                        .zip(&from[read.start..])
                        .for_each(|(slot, value)| *slot = value.convert());
                } else {
                    read.positions()
                        .zip(write.positions())
                        .for_each(|(i, j)| to[j] = from[i].convert());
                }
            }
        }
        Ok(())
    }
}
