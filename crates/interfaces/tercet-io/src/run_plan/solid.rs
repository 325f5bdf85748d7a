//! The section `[solid]`.

use std::path::PathBuf;

use tercet_core::Result;
use tercet_optics::Solid;

use super::section::Section;
use super::{fibre, matter};

const KEYS: [&str; 12] = [
    "name",
    "fit",
    "sellmeier",
    "wavelengths",
    "n2",
    "raman",
    "band_gap",
    "mass",
    "collision_time",
    "density",
    "ionisation",
    "rates",
];

type Setter = fn(Solid, f64) -> Result<Solid>;

fn described(section: &Section, files: &mut Vec<PathBuf>) -> Result<Solid> {
    let name = section.need::<String>("name")?;
    let mut solid = match matter::sellmeier(section)? {
        Some((terms, wavelengths)) => {
            let fit = section.get::<String>("fit")?.unwrap_or("own".into());
            Solid::new(&name, &fit, &terms, wavelengths, section.need("n2")?)
        }
        None if section.has("fit") => return Err(section.error("fit goes with sellmeier")),
        None => section.set("n2", Solid::named(&name), |own, n2| own?.with_n2(n2))?,
    };
    let setters: [(_, Setter); 4] = [
        ("band_gap", Solid::with_band_gap),
        ("mass", Solid::with_mass),
        ("collision_time", Solid::with_collision_time),
        ("density", Solid::with_density),
    ];
    for (key, setter) in setters {
        solid = section.set(key, solid, |own, value| setter(own?, value))?;
    }
    let solid = matter::ionisation(section, files)?
        .into_iter()
        .fold(solid, |own, rate| own?.with_ionisation(rate));
    let solid = section.check(solid)?;
    if section.is_false("raman") {
        return Ok(solid.with_raman(None));
    }
    Ok(fibre::raman(section, files)?
        .into_iter()
        .fold(solid, |own, raman| own.with_raman(Some(raman))))
}

/// The solid that a medium names, or else that of the file, if there is any.
pub fn read([root, section]: [&Section; 2], files: &mut Vec<PathBuf>) -> Result<Option<Solid>> {
    match section.get::<String>("solid")? {
        Some(_) if root.has("solid") => {
            Err(section.error("give either solid or the section [solid]"))
        }
        Some(name) => section.check(Solid::named(&name)).map(Some),
        None => {
            root.has("solid").then(|| described(&root.table("solid", &KEYS)?, files)).transpose()
        }
    }
}
