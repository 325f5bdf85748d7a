//! Cases for the strided copy, which must be exact.

use tercet_core::{Complex32, Complex64, Context, Result, Scalar, View};

use crate::Trial;

/// Moves `data` through every kind of layout on a device, and returns each stage.
fn shuffle<T: Scalar>(device: &Context, data: &[T]) -> Result<Vec<Vec<Complex64>>> {
    let source = device.asarray(View::from_slice(data, [7, 33, 65])?)?;
    let mut target = device.zeros::<T>([9, 40, 70])?;
    let picked = source.view().slice(1, 2..31, -3)?.swap_axes(0, 2)?;
    device.copy(
        picked.clone(),
        target
            .view_mut()
            .slice(0, 1..8, -1)?
            .slice(1, 0..40, 4)?
            .slice(2, 3..68, 1)?
            .swap_axes(0, 2)?,
    )?;
    device.copy(
        source.view().slice(0, 6..7, 1)?.slice(2, 9..10, 1)?,
        target.view_mut().slice(0, 8..9, 1)?.slice(1, 1..34, 1)?,
    )?;
    device.copy(
        View::from_slice(&data[..35], [35])?,
        target.view_mut().slice(0, 0..1, 1)?.slice(2, 1..70, 2)?,
    )?;
    let narrowed = device.astype::<Complex32>(picked.clone())?;
    let own_precision =
        device.astype::<<T::Real as tercet_core::Real>::Complex>(narrowed.view())?;
    Ok(vec![
        crate::matrices::widen(device.to_host(picked)?.as_slice()?),
        crate::matrices::widen(device.to_host(target.view())?.as_slice()?),
        crate::matrices::widen(device.to_host(own_precision.view())?.as_slice()?),
    ])
}

pub fn layouts<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let data = trial.random.scalars::<T>(7 * 33 * 65);
    let (found, expected) = (shuffle(trial.device, &data)?, shuffle(trial.oracle, &data)?);
    for (stage, name) in
        ["a strided read", "strided and broadcast writes", "a conversion"].iter().enumerate()
    {
        trial.tally.require(found[stage] == expected[stage], || {
            format!("{name} differs from the oracle's")
        });
    }
    // The first element picked is [0, 30, 0], and the last is [6, 3, 64].
    let ends = [data[30 * 65], data[(6 * 33 + 3) * 65 + 64]].map(Scalar::convert::<Complex64>);
    trial.tally.require([found[0][0], found[0][found[0].len() - 1]] == ends, || {
        "a strided read picks the wrong elements".to_owned()
    });
    Ok(())
}
