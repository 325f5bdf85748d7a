//! The sections `[gas]`, and a medium's keys for what fills it.

use std::path::PathBuf;

use tercet_core::Result;
use tercet_physics::optics::{Along, Filling, Gas, Ionisation};

use super::section::Section;
use super::{columns, fibre};

/// Those of a medium.
pub const FILLING: [&str; 5] = ["gas", "pressure", "temperature", "third_harmonic", "taper"];

const KEYS: [&str; 11] = [
    "name",
    "fit",
    "share",
    "sellmeier",
    "wavelengths",
    "chi3",
    "ionisation_energy",
    "ionisation",
    "rates",
    "ionised",
    "raman",
];

fn dispersion(section: &Section) -> Result<Gas> {
    let (name, fit) = (section.need::<String>("name")?, section.get::<String>("fit")?);
    let Some(terms) = section.get::<Vec<Vec<f64>>>("sellmeier")? else {
        if section.has("wavelengths") {
            return Err(section.error("wavelengths go with sellmeier"));
        }
        let gas = section
            .set("chi3", Gas::named(&name, fit.as_deref()), |gas, chi3| gas?.with_chi3(chi3))?;
        return section.check(gas);
    };
    let terms: Option<Vec<_>> = terms.into_iter().map(|term| term.try_into().ok()).collect();
    let (Some(terms), Ok(wavelengths)) =
        (terms, section.need::<Vec<f64>>("wavelengths")?.try_into())
    else {
        return Err(section.error("sellmeier should be pairs [B, C], and wavelengths two numbers"));
    };
    section.check(Gas::new(
        &name,
        fit.as_deref().unwrap_or("own"),
        &terms,
        wavelengths,
        section.need("chi3")?,
    ))
}

fn gas(section: &Section, files: &mut Vec<PathBuf>) -> Result<(Gas, f64)> {
    let gas =
        section.set("ionisation_energy", Ok(dispersion(section)?), |gas: Result<Gas>, own| {
            gas?.with_ionisation_energy(own)
        })?;
    let mut gas = section.set("ionised", gas, |gas, share| gas?.with_ionised(share))?;
    if section.has("ionisation") || section.has("rates") {
        let ionisation = match section.one_of(&["ionisation", "rates"])? {
            "rates" => {
                let (fields, rates) = columns::read(
                    &section.file("rates", files)?,
                    ["the field in V/m", "the rate in 1/s"],
                    [&["field", "e"], &["rate", "w"]],
                )?;
                Ionisation::Table(fields, rates)
            }
            _ if section.get("ionisation").ok() == Some(Some(false)) => Ionisation::None,
            _ => section.check(section.need::<String>("ionisation")?.parse())?,
        };
        gas = gas.and_then(|gas| gas.with_ionisation(ionisation));
    }
    let gas = fibre::raman(section, files)?.into_iter().fold(section.check(gas)?, Gas::with_raman);
    Ok((gas, section.get("share")?.unwrap_or(1.0)))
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
    let mut gases =
        root.tables("gas", &KEYS)?.iter().map(|own| gas(own, files)).collect::<Result<Vec<_>>>()?;
    match section.get::<String>("gas")? {
        Some(_) if root.has("gas") => {
            return Err(section.error("give either gas or the section [gas]"));
        }
        Some(name) => gases.push((section.check(Gas::named(&name, None))?, 1.0)),
        None => {}
    }
    let filling = if !gases.is_empty() {
        Filling::mixture(&gases, along(section, "pressure", tapers)?)
    } else if section.has("pressure") || tapers.iter().any(|taper| taper.1.has("pressure")) {
        return Err(section.error("a pressure needs a gas"));
    } else {
        Filling::default()
    };
    section.set(
        "third_harmonic",
        section.set("temperature", filling, Filling::temperature)?,
        Filling::third_harmonic,
    )
}
