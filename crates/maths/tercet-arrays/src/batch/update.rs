//! A function that runs in place.

use tercet_core::contracts::Feed;
use tercet_core::{Call, Result, Scalar, ViewMut};
use tercet_program::Function;

use super::{Batch, Destinations};

/// Replaces each element of `target` by the function of it and of the batch, as a part of another call.
pub fn update_within<T: Scalar>(
    call: &Call<'_>,
    function: &Function<'_>,
    mut batch: Batch<'_, T::Real>,
    mut target: ViewMut<'_, T>,
) -> Result<()> {
    batch.feeds.splice(0..0, (0..T::DTYPE.parts()).map(|part| Feed::Previous { output: 0, part }));
    let len = target.layout().len();
    let mut writer = tercet_core::Writer::new(call, target.view_mut())?;
    if len > 0 {
        let to = Destinations::new(vec![writer.preloaded()?.into_parts()]);
        batch.run(call, function.tape(), 0..len, to)?;
        writer.commit(0..len)?;
    }
    call.finish();
    Ok(())
}
