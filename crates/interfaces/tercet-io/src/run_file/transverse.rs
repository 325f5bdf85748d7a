//! The group `problem/transverse`, which a fibre does not have.

use bytemuck::cast_slice;
use rust_hdf5::H5Group;
use tercet_optics::{Bore, Species, Transverse};

use super::arrays::{Reader, checksum, count, extents, malformed, number, numbers, put, put_list};
use super::{Attempt, profiles};

const PATH: &str = "problem/transverse";

fn bore_checksums(bore: &Bore) -> Vec<u64> {
    let tables = [&bore.factors].into_iter().chain(&bore.taper).chain(&bore.coupling);
    tables.map(profiles::checksum_of).chain([checksum([cast_slice(&bore.spectra)])]).collect()
}

fn write_bore(group: &H5Group, bore: &Bore) -> Attempt<()> {
    let numbers = [bore.radius, bore.polarisations as f64, bore.is_coherent.into()];
    for (name, value) in ["radius", "polarisations", "coherent"].into_iter().zip(numbers) {
        group.set_attr_numeric(name, &value)?;
    }
    put(group, "spectra", &[bore.spectra.len()], &bore.spectra)?;
    let tables = [
        ("factors", Some(&bore.factors)),
        ("taper", bore.taper.as_ref()),
        ("coupling", bore.coupling.as_ref()),
    ];
    tables
        .into_iter()
        .try_for_each(|(name, own)| own.map_or(Ok(()), |own| profiles::write(group, name, own)))
}

fn read_bore(reader: &Reader) -> Attempt<Bore> {
    let path = format!("{PATH}/bore");
    let (group, table) =
        (reader.group(&path)?, |name: &str| profiles::read(reader, &format!("{path}/{name}")));
    let optional = |name: &str| reader.has_group(&path, name)?.then(|| table(name)).transpose();
    Ok(Bore {
        factors: table("factors")?,
        spectra: reader.list(&format!("{path}/spectra"))?,
        taper: optional("taper")?,
        coupling: optional("coupling")?,
        radius: number(&group, "radius")?,
        polarisations: number(&group, "polarisations")? as usize,
        is_coherent: number(&group, "coherent")? != 0.0,
    })
}

pub fn checksum_of(transverse: &Transverse) -> u64 {
    let tables = transverse.profiles().into_iter().flat_map(|own| own.1);
    let counts: Vec<_> = tables
        .map(profiles::checksum_of)
        .chain(extents(&transverse.shape))
        .chain(extents(&transverse.rows))
        .chain(extents(&transverse.classes))
        .chain(transverse.bore.iter().flat_map(bore_checksums))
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
    // A run that was begun in version 1 keeps the parts that it had then, and no others.
    let is_current = transverse.version > 1;
    if is_current {
        group.set_attr_numeric("version", &transverse.version)?;
    }
    transverse.bore.iter().try_for_each(|bore| write_bore(&group.create_group("bore")?, bore))?;
    let lists = [("shape", &shape[..]), ("rows", rows), ("classes", &transverse.classes)];
    for (name, counts) in lists.into_iter().filter(|own| is_current || own.0 != "classes") {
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
    for (name, tables) in
        transverse.profiles().into_iter().filter(|own| is_current || own.0 != "mixture")
    {
        let all = group.create_group(name)?;
        tables
            .iter()
            .enumerate()
            .try_for_each(|(at, own)| profiles::write(&all, &at.to_string(), own))?;
    }
    let plasma = group.create_group("plasma")?;
    for (at, Species { atoms, energy, ionised, mass, collisions, fields, rates }) in
        transverse.plasma.iter().enumerate()
    {
        let own = plasma.create_group(&at.to_string())?;
        let carriers =
            [("mass", mass), ("collisions", collisions)].into_iter().filter(|_| is_current);
        for (name, value) in
            [("atoms", atoms), ("energy", energy), ("ionised", ionised)].into_iter().chain(carriers)
        {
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

fn read_species(reader: &Reader, path: &str, is_current: bool) -> Attempt<Species> {
    let group = reader.group(path)?;
    Ok(Species {
        atoms: number(&group, "atoms")?,
        energy: number(&group, "energy")?,
        ionised: number(&group, "ionised")?,
        mass: if is_current { number(&group, "mass")? } else { 1.0 },
        collisions: if is_current { number(&group, "collisions")? } else { 0.0 },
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
    let version = if group.attr_names()?.iter().any(|name| name == "version") {
        count(&group, "version")?
    } else {
        1
    };
    let is_current = version > 1;
    Ok(Some(Transverse {
        version: version as u64,
        classes: if is_current { reader.counts(&path("classes"))? } else { Vec::new() },
        mixture: if is_current { each(reader, "mixture", profiles::read)? } else { Vec::new() },
        bore: (is_current && reader.has_group(PATH, "bore")?)
            .then(|| read_bore(reader))
            .transpose()?,
        shape: reader.counts(&path("shape"))?,
        rows: exactly(reader.counts(&path("rows"))?, "rows")?,
        matrices: each(reader, "matrices", profiles::read)?,
        is_sampled: number(&group, "sampled")? != 0.0,
        cell: number(&group, "cell")?,
        axis: profiles::read(reader, &path("axis/0"))?,
        weights: list("weights")?,
        scalars: profiles::read(reader, &path("scalars/0"))?,
        coupling: each(reader, "coupling", profiles::read)?,
        plasma: each(reader, "plasma", |reader, path| read_species(reader, path, is_current))?,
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
