//! The strided copy, an element at a time.

use tercet_core::contracts::StridedCopy;
use tercet_core::{AnyView, Call, Result, Scalar, ViewMut, with_view};

use crate::Serial;

const ELEMENTS_BETWEEN_POLLS: usize = 1 << 16;

impl<T: Scalar> StridedCopy<T> for Serial {
    fn copy(&self, call: &Call<'_>, source: AnyView<'_>, target: ViewMut<'_, T>) -> Result<()> {
        let (to, layout) = target.into_host_memory()?;
        with_view!(source, source => {
            let from = source.host_memory()?;
            for index in 0..layout.len() {
                if index % ELEMENTS_BETWEEN_POLLS == 0 {
                    call.poll()?;
                }
                to[layout.position(index)] = from[source.layout().position(index)].convert();
            }
        });
        Ok(())
    }
}
