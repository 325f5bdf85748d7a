//! The keys that gases and solids share.

use std::path::PathBuf;

use tercet_core::Result;
use tercet_optics::Ionisation;

use super::columns;
use super::section::Section;

/// The terms and the wavelengths of the user's own fit, if there is one.
#[expect(clippy::type_complexity, reason = "they are a constructor's arguments")]
pub fn sellmeier(section: &Section) -> Result<Option<(Vec<[f64; 2]>, [f64; 2])>> {
    let Some(terms) = section.get::<Vec<Vec<f64>>>("sellmeier")? else {
        let stray =
            section.has("wavelengths").then(|| section.error("wavelengths go with sellmeier"));
        return stray.map_or(Ok(None), Err);
    };
    let terms: Option<Vec<_>> = terms.into_iter().map(|term| term.try_into().ok()).collect();
    let both = terms.zip(section.need::<Vec<f64>>("wavelengths")?.try_into().ok());
    both.map(Some).ok_or_else(|| {
        section.error("sellmeier should be pairs [B, C], and wavelengths two numbers")
    })
}

/// The rate that a section names, if it does.
pub fn ionisation(section: &Section, files: &mut Vec<PathBuf>) -> Result<Option<Ionisation>> {
    if !section.has("ionisation") && !section.has("rates") {
        return Ok(None);
    }
    Ok(Some(match section.one_of(&["ionisation", "rates"])? {
        "rates" => {
            let (fields, rates) = columns::read(
                &section.file("rates", files)?,
                ["the field in V/m", "the rate in 1/s"],
                [&["field", "e"], &["rate", "w"]],
            )?;
            Ionisation::Table(fields, rates)
        }
        _ if section.is_false("ionisation") => Ionisation::None,
        _ => section.check(section.need::<String>("ionisation")?.parse())?,
    }))
}
