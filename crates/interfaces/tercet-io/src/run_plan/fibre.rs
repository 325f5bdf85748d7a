//! The section `[fibre]`.

use std::f64::consts::TAU;
use std::path::PathBuf;

use tercet_core::Result;
use tercet_optics::propagation::FitOptions;
use tercet_optics::{Curve, Fibre, Grid, LIGHT, Raman};

use super::columns;
use super::section::Section;

const KEYS: [&str; 11] = [
    "length",
    "betas",
    "index",
    "gamma",
    "loss",
    "shock",
    "third_harmonic",
    "polarisations",
    "birefringence",
    "raman",
    "taper",
];

/// The table `raman` of a section, if it has one.
pub fn raman(parent: &Section, files: &mut Vec<PathBuf>) -> Result<Option<Raman>> {
    if !parent.has("raman") {
        return Ok(None);
    }
    let section = parent
        .table("raman", &["fraction", "tau1", "tau2", "weights", "anisotropy", "response"])?;
    let fraction = section.need("fraction")?;
    let raman = if section.one_of(&["tau1", "response"])? == "tau1" {
        let (tau1, tau2) = (section.need::<Vec<f64>>("tau1")?, section.need::<Vec<f64>>("tau2")?);
        Raman::oscillators(
            fraction,
            &tau1,
            &tau2,
            &section.get("weights")?.unwrap_or(vec![1.0; tau1.len()]),
        )
    } else if section.has("tau2") || section.has("weights") {
        return Err(section.error("a measured response takes no tau2 and no weights"));
    } else {
        let (times, response) = columns::read(
            &section.file("response", files)?,
            ["the time in s", "the response"],
            [&["time", "t"], &["response", "h"]],
        )?;
        Raman::measured(fraction, &times, &response)
    };
    let shares = section.get("anisotropy")?.unwrap_or(vec![0.0]);
    section.check(raman.and_then(|raman| raman.with_anisotropy(&shares))).map(Some)
}

/// β, from a file of indices or from coefficients that start at the order `first`.
pub fn dispersion(section: &Section, first: usize, files: &mut Vec<PathBuf>) -> Result<Curve> {
    if section.one_of(&["betas", "index"])? == "betas" {
        return Ok(Curve::taylor(&[vec![0.0; first], section.need("betas")?].concat()));
    }
    let (wavelengths, indices) = columns::read(
        &section.file("index", files)?,
        ["the wavelength in m", "the index"],
        [&["wavelength", "lambda", "λ", "wl"], &["neff", "n", "index"]],
    )?;
    let omega: Vec<_> = wavelengths.iter().map(|wavelength| TAU * LIGHT / wavelength).collect();
    let beta: Vec<_> =
        omega.iter().zip(indices).map(|(omega, index)| index * omega / LIGHT).collect();
    section.check(Curve::table(&omega, &beta))
}

/// A Taylor series whose coefficients are linear between the knots, and constant beyond the last.
fn tapered(knots: Vec<(f64, Vec<f64>)>, omega0: f64) -> Curve {
    let value = move |all: &[f64], offset: f64| {
        all.iter().enumerate().rev().fold(0.0, |sum, (k, c)| c + sum * offset / (k + 1) as f64)
    };
    Curve::function(move |omega, z| {
        let next = knots.partition_point(|knot| knot.0 <= z);
        let before = value(&knots[next - 1].1, omega - omega0);
        knots.get(next).map_or(before, |(end, all)| {
            before
                + (value(all, omega - omega0) - before) * (z - knots[next - 1].0)
                    / (end - knots[next - 1].0)
        })
    })
}

/// The entries `taper` of a medium, each with its z.
pub fn tapers(section: &Section, keys: &[&str]) -> Result<Vec<(f64, Section)>> {
    tapers_within(section, keys, section.need("length")?)
}

/// The same of any section, in a medium of this length.
pub fn tapers_within(section: &Section, keys: &[&str], length: f64) -> Result<Vec<(f64, Section)>> {
    let tapers = section.tables("taper", &[&["z"], keys].concat())?;
    let kinks = tapers.iter().map(|taper| taper.need("z")).collect::<Result<Vec<f64>>>()?;
    if !kinks.is_sorted_by(|a, b| a < b) || kinks.iter().any(|&z| z <= 0.0 || z > length) {
        return Err(
            section.error("the z of the tapers must ascend, from above 0 to the length at most")
        );
    }
    if let Some(idle) = tapers.iter().find(|own| !keys.iter().any(|key| own.has(key))) {
        return Err(idle.error(format!("give {} beside z", keys.join(" or "))));
    }
    Ok(kinks.into_iter().zip(tapers).collect())
}

pub fn fibre(root: &Section, grid: &Grid, files: &mut Vec<PathBuf>) -> Result<(Fibre, Section)> {
    let section = root.table("fibre", &KEYS)?;
    let length = section.need::<f64>("length")?;
    let (kinks, tapers): (Vec<_>, Vec<_>) =
        tapers(&section, &["betas", "gamma", "loss"])?.into_iter().unzip();
    // A property is tapered through the entries that name it.
    let along = |key: &str, plain: Curve| -> Result<Curve> {
        let read = |own: &Section| match key {
            "betas" => Ok([vec![0.0; 2], own.need(key)?].concat()),
            _ => Ok(vec![own.get(key)?.unwrap_or(0.0)]),
        };
        let named = kinks.iter().copied().zip(&tapers).filter(|knot| knot.1.has(key));
        if named.clone().next().is_none() {
            return Ok(plain);
        }
        let knots = [(0.0, &section)].into_iter().chain(named).map(|(z, own)| Ok((z, read(own)?)));
        Ok(tapered(knots.collect::<Result<_>>()?, grid.omega0()))
    };
    let shock = match section.get::<bool>("shock") {
        Ok(is_on) => f64::from(is_on == Some(true)) / grid.omega0(),
        Err(_) => section.need("shock")?,
    };
    let (beta, polarisations) = (
        along("betas", dispersion(&section, 2, files)?)?,
        section.get("polarisations")?.unwrap_or(1),
    );
    let mut fibre = Fibre::new(length, beta, along("gamma", section.need::<f64>("gamma")?.into())?)
        .loss(along("loss", section.get("loss")?.unwrap_or(0.0).into())?)
        .shock(shock)
        .third_harmonic(section.get("third_harmonic")? == Some(true))
        .polarisations(polarisations)
        .birefringence(&section.get::<Vec<f64>>("birefringence")?.unwrap_or_default())
        .tables(FitOptions::default().kinks(&kinks));
    if let Some(raman) = raman(&section, files)? {
        fibre = fibre.raman(raman);
    }
    Ok((fibre, section))
}
