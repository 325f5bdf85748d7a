//! Tables along z.

use bytemuck::cast_slice;
use rust_hdf5::H5Group;
use tercet_optics::propagation::{Pieces, Profile};

use super::Attempt;
use super::arrays::{Reader, checksum, extents, put, put_list};

pub fn write(parent: &H5Group, name: &str, profile: &Profile) -> Attempt<()> {
    let (group, Pieces { ends, starts, kinks, coefficients }, width) =
        (parent.create_group(name)?, profile.pieces(), profile.width());
    put(&group, "ends", &[ends.len()], ends)?;
    put(&group, "kinks", &[kinks.len()], kinks)?;
    put_list(&group, "starts", &[starts.len()], &extents(starts))?;
    put(&group, "coefficients", &[coefficients.len() / width, width], coefficients)?;
    if !profile.basis().is_empty() {
        put(&group.create_group("basis")?, "vectors", &[width, profile.len()], profile.basis())?;
    }
    Ok(())
}

pub fn read(reader: &Reader, name: &str) -> Attempt<Profile> {
    let path = |part: &str| format!("{name}/{part}");
    let profile = Profile::from_pieces(Pieces {
        ends: reader.list(&path("ends"))?,
        starts: reader.counts(&path("starts"))?,
        kinks: reader.list(&path("kinks"))?,
        coefficients: reader.list(&path("coefficients"))?,
    })?;
    if reader.has_group(name, "basis")? {
        return Ok(profile.times_basis(reader.list(&path("basis/vectors"))?)?);
    }
    Ok(profile)
}

pub fn checksum_of(profile: &Profile) -> u64 {
    let Pieces { ends, starts, kinks, coefficients } = profile.pieces();
    let starts = extents(starts);
    checksum([
        cast_slice(ends),
        cast_slice(&starts),
        cast_slice(kinks),
        cast_slice(coefficients),
        cast_slice(profile.basis()),
    ])
}
