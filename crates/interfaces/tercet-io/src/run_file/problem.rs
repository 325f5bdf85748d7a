//! The group `problem`: the translated physics, and the input.

use bytemuck::cast_slice;
use rust_hdf5::H5Group;
use tercet_core::{Array, Complex64, Real};
use tercet_optics::{Grid, Problem, Session};

use super::arrays::{Reader, checksum, count, malformed, number, numbers, put, put_list};
use super::{Attempt, profiles, transverse};

/// Of the arrays. HDF5 has its own for the attributes.
fn checksum_of<R: Real>(session: &Session<R>) -> u64 {
    let (problem, band) = (&session.problem, session.problem.grid.band().unwrap_or_default());
    let mut profiles = [&problem.linear, &problem.prefactor].map(profiles::checksum_of).to_vec();
    profiles.extend(problem.transverse.iter().map(transverse::checksum_of));
    let (noise, input) =
        (session.noise.unwrap_or_default(), session.input.as_slice().unwrap_or_default());
    let reals = [&band[..], &problem.open, &problem.absorption, &session.result.z].map(cast_slice);
    let others = [cast_slice(&profiles), cast_slice(&noise), cast_slice(input)];
    checksum(
        reals.into_iter().chain(others).chain(problem.filters.iter().map(|own| cast_slice(own))),
    )
}

pub fn write<R: Real>(root: &H5Group, session: &Session<R>) -> Attempt<()> {
    let (group, problem, grid) =
        (root.create_group("problem")?, &session.problem, &session.problem.grid);
    let lengths =
        [("window", grid.window()), ("wavelength", grid.wavelength()), ("length", problem.length)];
    for (name, value) in
        lengths.into_iter().chain(["kerr", "third_harmonic"].into_iter().zip(problem.cubic))
    {
        group.set_attr_numeric(name, &value)?;
    }
    let carrier = usize::from(grid.is_carrier_resolved());
    let counts = [grid.points(), carrier, problem.polarisations, problem.padded];
    for (name, value) in ["points", "carrier", "polarisations", "padded"].into_iter().zip(counts) {
        group.set_attr_numeric(name, &(value as u64))?;
    }
    let (band, noise) =
        (grid.band().map_or(vec![], Vec::from), session.noise.map_or(vec![], Vec::from));
    put(&group, "band", &[band.len()], &band)?;
    put_list(&group, "noise", &[noise.len()], &noise)?;
    put(&group, "input", session.input.shape(), session.input.as_slice()?)?;
    put(&group, "open", &[problem.open.len()], &problem.open)?;
    put(&group, "absorption", &[problem.absorption.len()], &problem.absorption)?;
    put(
        &group,
        "filters",
        &[problem.filters.len(), problem.padded / 2 + 1],
        &problem.filters.concat(),
    )?;
    profiles::write(&group, "linear", &problem.linear)?;
    profiles::write(&group, "prefactor", &problem.prefactor)?;
    problem.transverse.iter().try_for_each(|own| transverse::write(&group, own))?;
    group.set_attr_numeric("checksum", &checksum_of(session))?;
    let medium = group.create_group("medium")?;
    problem
        .description
        .iter()
        .try_for_each(|(name, values)| Ok(medium.set_attr_array_numeric(name, values)?))
}

/// A session that has saved nothing.
pub fn read<R: Real>(reader: &Reader) -> Attempt<Session<R>> {
    let (group, medium) = (reader.group("problem")?, reader.group("problem/medium")?);
    let new = if count(&group, "carrier")? == 0 { Grid::new } else { Grid::carrier_resolved };
    let mut grid =
        new(count(&group, "points")?, number(&group, "window")?, number(&group, "wavelength")?)?;
    if let Ok(band) = reader.list::<f64>("problem/band")?.try_into() {
        grid = grid.with_band(band)?;
    }
    let padded = count(&group, "padded")?;
    // An attribute that is no number is a user's.
    let described = medium
        .attr_names()?
        .into_iter()
        .filter_map(|name| Some((name.clone(), numbers(&medium, &name).ok()?)));
    let problem = Problem {
        grid,
        polarisations: count(&group, "polarisations")?,
        linear: profiles::read(reader, "problem/linear")?,
        prefactor: profiles::read(reader, "problem/prefactor")?,
        open: reader.list("problem/open")?,
        cubic: [number(&group, "kerr")?, number(&group, "third_harmonic")?],
        padded,
        filters: reader
            .list::<Complex64>("problem/filters")?
            .chunks(padded / 2 + 1)
            .map(Vec::from)
            .collect(),
        absorption: reader.list("problem/absorption")?,
        length: number(&group, "length")?,
        transverse: transverse::read(reader)?,
        description: described.collect(),
        warnings: Vec::new(),
    };
    let ((input, shape), z) =
        (reader.array::<R::Complex>("problem/input")?, reader.list::<f64>("z")?);
    let fits = (8 * input.len() as u64).saturating_mul(z.len() as u64) <= reader.bytes;
    if !(problem.is_sound() && fits && z.is_sorted()) {
        return malformed("problem");
    }
    let noise = reader.list::<u64>("problem/noise")?.try_into().ok();
    let session = Session::new(problem, z, Array::from_vec(input, shape)?, noise)?;
    if checksum_of(&session) != group.attr("checksum")?.read_numeric::<u64>()? {
        return malformed("problem");
    }
    Ok(session)
}
