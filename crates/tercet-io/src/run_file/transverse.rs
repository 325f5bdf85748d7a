//! The group `problem/transverse`, which a fibre does not have.

use bytemuck::cast_slice;
use rust_hdf5::H5Group;
use tercet_physics::optics::{Species, Transverse};

use super::arrays::{Reader, checksum, extents, malformed, number, numbers, put, put_list};
use super::{Attempt, profiles};

const PATH: &str = "problem/transverse";

pub fn checksum_of(transverse: &Transverse) -> u64 {
    let tables = transverse.profiles().into_iter().flat_map(|own| own.1);
    let counts: Vec<_> = tables
        .map(profiles::checksum_of)
        .chain(extents(&transverse.shape))
        .chain(extents(&transverse.rows))
        .collect();
    let lists = transverse.lists().into_iter().map(|own| own.1);
    let rates = transverse.plasma.iter().map(|own| &own.rates[..]);
    let axes = transverse.coordinates.iter().map(|own| &own.1[..]);
    checksum(lists.chain(rates).chain(axes).map(cast_slice).chain([cast_slice(&counts)]))
}

/// The positions along the axes are at the file's root.
pub fn write(parent: &H5Group, transverse: &Transverse) -> Attempt<()> {
    let group = parent.create_group("transverse")?;
    let Transverse { shape, rows, is_sampled, cell, trusted, .. } = transverse;
    for (name, counts) in [("shape", &shape[..]), ("rows", rows)] {
        put_list(&group, name, &[counts.len()], &extents(counts))?;
    }
    for (name, value) in
        [("sampled", f64::from(*is_sampled)), ("cell", *cell), ("trusted", *trusted)]
    {
        group.set_attr_numeric(name, &value)?;
    }
    let axes: Vec<_> = transverse.coordinates.iter().map(|own| own.0.clone()).collect();
    for (name, lines) in [("axes", &axes), ("fits", &transverse.fits)] {
        group.set_attr_string(name, &lines.join("\n"))?;
    }
    for (name, values) in transverse.lists() {
        put(&group, name, &[values.len()], values)?;
    }
    for (name, tables) in transverse.profiles() {
        let all = group.create_group(name)?;
        tables
            .iter()
            .enumerate()
            .try_for_each(|(at, own)| profiles::write(&all, &at.to_string(), own))?;
    }
    let plasma = group.create_group("plasma")?;
    for (at, Species { atoms, energy, ionised, fields, rates }) in
        transverse.plasma.iter().enumerate()
    {
        let own = plasma.create_group(&at.to_string())?;
        for (name, value) in [("atoms", atoms), ("energy", energy), ("ionised", ionised)] {
            own.set_attr_numeric(name, value)?;
        }
        own.set_attr_array_numeric("fields", fields)?;
        put(&own, "log_rates", &[rates.len()], rates)?;
    }
    Ok(())
}

fn exactly<T, const N: usize>(values: Vec<T>, name: &str) -> Attempt<[T; N]> {
    values.try_into().or_else(|_| malformed(name))
}

/// Each of the numbered groups in one.
fn each<T>(
    reader: &Reader,
    name: &str,
    read: impl Fn(&Reader, &str) -> Attempt<T>,
) -> Attempt<Vec<T>> {
    let path = format!("{PATH}/{name}");
    (0..reader.group(&path)?.group_names()?.len())
        .map(|at| read(reader, &format!("{path}/{at}")))
        .collect()
}

fn read_species(reader: &Reader, path: &str) -> Attempt<Species> {
    let group = reader.group(path)?;
    Ok(Species {
        atoms: number(&group, "atoms")?,
        energy: number(&group, "energy")?,
        ionised: number(&group, "ionised")?,
        fields: exactly(numbers(&group, "fields")?, "fields")?,
        rates: reader.list(&format!("{path}/log_rates"))?,
    })
}

pub fn read(reader: &Reader) -> Attempt<Option<Transverse>> {
    if !reader.has_group("problem", "transverse")? {
        return Ok(None);
    }
    let (group, path) = (reader.group(PATH)?, |name: &str| format!("{PATH}/{name}"));
    let list = |name: &str| reader.list::<f64>(&path(name));
    let lines = |name: &str| -> Attempt<Vec<String>> {
        Ok(group.attr_string(name)?.lines().map(String::from).collect())
    };
    let axes = lines("axes")?.into_iter().map(|name| Ok((name.clone(), reader.list(&name)?)));
    Ok(Some(Transverse {
        shape: reader.counts(&path("shape"))?,
        rows: exactly(reader.counts(&path("rows"))?, "rows")?,
        matrices: each(reader, "matrices", profiles::read)?,
        is_sampled: number(&group, "sampled")? != 0.0,
        cell: number(&group, "cell")?,
        axis: profiles::read(reader, &path("axis/0"))?,
        weights: list("weights")?,
        scalars: profiles::read(reader, &path("scalars/0"))?,
        coupling: each(reader, "coupling", profiles::read)?,
        plasma: each(reader, "plasma", read_species)?,
        fill: list("fill")?,
        absorption: list("absorption")?,
        areas: list("areas")?,
        rim: list("rim")?,
        fine: list("fine")?,
        highest: list("highest")?,
        trusted: number(&group, "trusted")?,
        coordinates: axes.collect::<Attempt<_>>()?,
        fits: lines("fits")?,
    }))
}
