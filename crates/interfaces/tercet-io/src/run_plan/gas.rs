//! The sections `[gas]`, and a medium's keys for what fills it.

use std::path::PathBuf;

use tercet_core::Result;
use tercet_optics::{Along, Filling, Gas};

use super::matter::{ionisation, sellmeier};
use super::section::Section;
use super::{fibre, solid};

/// Those of a medium.
pub const FILLING: [&str; 6] =
    ["gas", "pressure", "temperature", "check_units", "third_harmonic", "taper"];

const KEYS: [&str; 14] = [
    "name",
    "fit",
    "share",
    "pressure",
    "taper",
    "orbital",
    "sellmeier",
    "wavelengths",
    "chi3",
    "ionisation_energy",
    "ionisation",
    "rates",
    "ionised",
    "raman",
];

fn gas(section: &Section, files: &mut Vec<PathBuf>) -> Result<Gas> {
    let (name, fit) = (section.need::<String>("name")?, section.get::<String>("fit")?);
    let gas = match sellmeier(section)? {
        Some((terms, ends)) => {
            Gas::new(&name, fit.as_deref().unwrap_or("own"), &terms, ends, section.need("chi3")?)
        }
        None => section
            .set("chi3", Gas::named(&name, fit.as_deref()), |gas, chi3| gas?.with_chi3(chi3))?,
    };
    let gas = section.set("ionisation_energy", gas, |gas, own| gas?.with_ionisation_energy(own))?;
    let gas = section.set("orbital", gas, |gas, own| gas?.with_orbital(own))?;
    let gas = section.set("ionised", gas, |gas, share| gas?.with_ionised(share))?;
    let gas = section.check(
        ionisation(section, files)?.into_iter().fold(gas, |gas, rate| gas?.with_ionisation(rate)),
    )?;
    if section.is_false("raman") {
        return Ok(gas.without_raman());
    }
    Ok(fibre::raman(section, files)?.into_iter().fold(gas, Gas::with_raman))
}

/// Gases that each have their own pressure.
fn partial(sections: &[Section], length: f64, files: &mut Vec<PathBuf>) -> Result<Filling> {
    let each = sections.iter().map(|own| {
        if own.has("share") {
            return Err(own.error("give each gas a share, or each a pressure"));
        }
        Ok((
            gas(own, files)?,
            along(own, "pressure", &fibre::tapers_within(own, &["pressure"], length)?)?,
        ))
    });
    Ok(Filling::partial(&each.collect::<Result<Vec<_>>>()?))
}

/// A medium's radius or pressure, which is linear through the tapers that name it.
pub fn along(section: &Section, key: &str, tapers: &[(f64, Section)]) -> Result<Along> {
    let named = tapers
        .iter()
        .filter(|taper| taper.1.has(key))
        .map(|(z, own)| Ok((*z, own.need::<f64>(key)?)));
    let (z, values): (Vec<_>, Vec<_>) = named.collect::<Result<_>>()?;
    match section.need::<Vec<f64>>(key)?[..] {
        [value] if z.is_empty() => Ok(value.into()),
        [value] => section
            .check(Along::table(&[&[0.0], &z[..]].concat(), &[&[value], &values[..]].concat())),
        [entrance, exit] if z.is_empty() && key == "pressure" => Ok(Along::flow(entrance, exit)),
        _ if key == "pressure" => Err(section
            .error("pressure should be one number, or without a taper those at the two ends")),
        _ => Err(section.error(format!("{key} should be one number"))),
    }
}

/// The gas that a medium names, or else those of the file. Without any it is a vacuum.
pub fn filling(
    [root, section]: [&Section; 2],
    tapers: &[(f64, Section)],
    files: &mut Vec<PathBuf>,
) -> Result<Filling> {
    let (sections, named) = (root.tables("gas", &KEYS)?, section.get::<String>("gas")?);
    let has_pressure =
        section.has("pressure") || tapers.iter().any(|taper| taper.1.has("pressure"));
    let filling = if named.is_some() && root.has("gas") {
        return Err(section.error("give either gas or the section [gas]"));
    } else if let Some(name) = named {
        Filling::new(section.check(Gas::named(&name, None))?, along(section, "pressure", tapers)?)
    } else if sections.iter().any(|own| own.has("pressure") || own.has("taper")) {
        if has_pressure {
            return Err(section.error("give either the whole pressure here, or that of each gas"));
        }
        partial(&sections, section.need("length")?, files)?
    } else if !sections.is_empty() {
        let gases =
            sections.iter().map(|own| Ok((gas(own, files)?, own.get("share")?.unwrap_or(1.0))));
        Filling::mixture(&gases.collect::<Result<Vec<_>>>()?, along(section, "pressure", tapers)?)
    } else if has_pressure {
        return Err(section.error("a pressure needs a gas"));
    } else {
        Filling::default()
    };
    let filling = match solid::read([root, section], files)? {
        Some(_) if root.has("gas") || section.has("gas") => {
            return Err(section.error("give either a gas or a solid"));
        }
        solid => solid.map_or(filling, Filling::from),
    };
    let filling = section.set("temperature", filling, Filling::temperature)?;
    section.set(
        "third_harmonic",
        section.set("check_units", filling, Filling::check_units)?,
        Filling::third_harmonic,
    )
}
