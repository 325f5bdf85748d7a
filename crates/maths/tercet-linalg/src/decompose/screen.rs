//! Finds the members of a composed method's result that are not finite.

use tercet_arrays::elementwise::update_quietly;
use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Result, Scalar, View, ViewMut};
use tercet_program::Function;

use crate::stack::{fetch, sizes};

/// Which members of a contiguous `(count, …)` hold a NaN or an infinity.
pub(super) fn not_finite<T: Scalar>(call: &Call<'_>, stack: View<'_, T>) -> Result<Vec<bool>> {
    let count = stack.shape()[0];
    if stack.layout().is_empty() || sizes(call, stack.clone())?.iter().all(|size| size.is_finite())
    {
        return Ok(vec![false; count]);
    }
    // A norm may overflow although every entry is finite.
    let entries = fetch::<T>(call, stack)?;
    Ok(entries
        .chunks(entries.len() / count)
        .map(|own| !own.iter().all(|entry| entry.is_finite_number()))
        .collect())
}

/// Fills those members of a contiguous `(count, …)` with NaN.
pub(super) fn withhold<T: Scalar>(
    call: &Call<'_>,
    stack: ViewMut<'_, T>,
    failed: &[bool],
) -> Result<()> {
    if stack.layout().is_empty() || !failed.contains(&true) {
        return Ok(());
    }
    let factors: Vec<f64> =
        failed.iter().map(|&has_failed| if has_failed { f64::NAN } else { 1.0 }).collect();
    let factors =
        Temporary::<T::Real>::copy_of(call, View::from_slice(&factors, [failed.len(), 1])?)?;
    let shape = [failed.len(), stack.layout().len() / failed.len() * T::DTYPE.parts()];
    let times = Function::new(|[part, factor]| factor.is_nan().select(factor, part))?;
    update_quietly(call, &times, &[factors.view().into()], stack.into_parts().reshape(shape)?)
}
