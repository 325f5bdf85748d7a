//! A measured spectrum, as spectrometers and FROG programs save it: columns of numbers between lines of text.

mod columns;
mod floor;
mod unit;

use std::f64::consts::{PI, TAU};
use std::path::Path;

use columns::{PHASE, columns_of, has_labels, names_of, starts_as};
use tercet_core::{Error, ErrorKind, Result};
use tercet_optics::Spectrum;
use unit::{UNITS, USUAL};

use crate::text::{Line, Text, counts_rows, real};

pub use unit::SpectrumUnit;

/// A million rows take a quarter of this.
const MAX_BYTES: u64 = 256 << 20;

/// Fewer rows than this, apart from the longest stretch of them, belong to the header.
const LEAST_ROWS: usize = 3;

/// A unit is guessed if it puts the spectrum within the first factor of the expected wavelength, and no other
/// comes within the second factor of doing as well.
const GUESS: [f64; 2] = [1.5, 1.3];

/// Rows that are this far below the peak may have no positive wavelength, as the far end of a FROG grid has not.
const DARK: f64 = 1e-3;

/// A phase may be blanked below this share of the peak.
const BLANKED: f64 = 0.2;

/// Options of [`read_spectrum`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SpectrumOptions {
    unit: Option<SpectrumUnit>,
    background: Option<f64>,
    phase: Option<bool>,
}

impl SpectrumOptions {
    /// The unit of the wavelengths or frequencies. By default it is the one that the file names, or else the one
    /// that fits the expected wavelength.
    #[must_use]
    pub fn unit(self, unit: SpectrumUnit) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// The dark level, which is taken off the intensity. By default it is the level of a flat end of the spectrum.
    #[must_use]
    pub fn background(self, background: f64) -> Self {
        Self { background: Some(background), ..self }
    }

    /// Whether to read a phase. By default it is read if a column is named so, or is the third of three or five
    /// that have no names.
    #[must_use]
    pub fn phase(self, phase: bool) -> Self {
        Self { phase: Some(phase), ..self }
    }
}

fn is_row(line: &Line<'_>) -> bool {
    line.fields().nth(1).is_some() && line.fields().all(|field| real(field).is_some())
}

/// The longest stretch of rows. A second one, or a row with a bad cell, is an error.
fn rows_of(text: &Text) -> Result<Vec<Line<'_>>> {
    let lines: Vec<_> = text.lines().collect();
    let widths: Vec<_> =
        lines.iter().map(|line| usize::from(is_row(line)) * line.fields().count()).collect();
    let (mut stretches, mut start) = (Vec::new(), 0);
    for alike in widths.chunk_by(|a, b| a == b) {
        stretches.extend((alike[0] > 0).then_some(start..start + alike.len()));
        start += alike.len();
    }
    let Some(rows) =
        stretches.iter().max_by_key(|own| own.len()).filter(|own| own.len() >= LEAST_ROWS)
    else {
        return Err(text.ended(
            "before three rows of numbers (wavelength or frequency, intensity, and any phase)",
        ));
    };
    let (first, width) = (&lines[rows.start], widths[rows.start]);
    let is_bad =
        |line: &&Line<'_>| line.is_garbled(first) && (line.starts_with_number() || width > 2);
    let above = rows.start.checked_sub(1).map(|at| &lines[at]).filter(is_bad);
    let below = lines.get(rows.end).filter(|line| line.starts_with_number() || is_bad(line));
    let other = stretches.iter().find(|own| {
        *own != rows
            && (own.len() >= LEAST_ROWS || own.start > rows.start)
            && widths[own.start] == width
    });
    let between = other.map(|own| &lines[own.end.min(rows.end)]);
    match between.or(above).or(below) {
        Some(line) => Err(line.error(format!(
            "expected a row of {width} numbers. A file may hold only one spectrum"
        ))),
        None => Ok(lines[rows.clone()].to_vec()),
    }
}

/// The unit that the file names, or else the one that fits.
fn unit_of(
    headers: &[Line<'_>],
    name: Option<&str>,
    middle: f64,
    expected: f64,
) -> Result<SpectrumUnit, String> {
    let misfit = |unit: &SpectrumUnit| (unit.wavelength(middle) / expected).ln().abs();
    if let Some(&unit) = name.map(SpectrumUnit::named_in).unwrap_or_default().first() {
        return Ok(unit);
    }
    // Other lines may name the unit of anything, so it must fit too.
    let mut named: Vec<_> =
        headers.iter().flat_map(|line| SpectrumUnit::named_in(line.text)).collect();
    named.retain(|unit| misfit(unit) < GUESS[0].ln());
    if let Some(first) = named.first().filter(|first| named.iter().all(|own| own == *first)) {
        return Ok(*first);
    }
    let mut usual = UNITS[..USUAL].to_vec();
    usual.sort_by(|a, b| misfit(a).total_cmp(&misfit(b)));
    if misfit(&usual[0]).is_nan() || misfit(&usual[0]) > GUESS[0].ln() {
        Err(format!(
            "its light lies near {}, which in no usual unit is near the grid's wavelength of {expected:e} m. Give the unit",
            middle as f32
        ))
    } else if misfit(&usual[1]) - misfit(&usual[0]) < GUESS[1].ln() {
        Err(format!(
            "its light lies near {}, which may be in {} or in {}. Give the unit",
            middle as f32, usual[0], usual[1]
        ))
    } else {
        Ok(usual[0])
    }
}

fn says(text: &str, words: &[&str]) -> bool {
    text.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|own| words.contains(&own))
}

/// Turns decibels or a field's amplitude into an intensity.
fn linearise(
    levels: &mut [f64],
    (headers, name): (&[Line<'_>], &str),
    has_phase: bool,
) -> Result<(), String> {
    // Noise about 0 stays far smaller than the peak, and the floor of a trace in dB does not.
    let peak = levels.iter().copied().fold(f64::MIN, f64::max);
    let is_negative =
        peak <= 0.0 || 2 * levels.iter().filter(|&&own| own < -peak / 2.0).count() > levels.len();
    let is_trace = || headers.iter().any(|line| says(line.text, &["db", "dbm", "trace"]));
    if says(name, &["db", "dbm"]) || (is_negative && is_trace()) {
        levels.iter_mut().for_each(|own| *own = 10_f64.powf(*own / 10.0));
    } else if is_negative {
        let what =
            if peak > 0.0 { "most intensities are far below 0" } else { "no intensity is above 0" };
        return Err(format!("{what}. If they are in dB, say so in the column's name"));
    } else if starts_as(name, &["amp"]) && !says(name, &["counts", "w", "mw"]) {
        if !has_phase {
            return Err("an amplitude may be the field's or its square. Name the column intensity, and square it if it is the field's".into());
        }
        levels.iter_mut().for_each(|own| *own *= own.abs());
    }
    Ok(())
}

/// A column of phases, with NaN where a FROG program has blanked them: with NaN, or with zeros out to an end.
fn phases_of(rows: &[Line<'_>], at: usize, levels: &[f64]) -> Result<Vec<f64>> {
    let faint = BLANKED * levels.iter().copied().fold(0.0, f64::max);
    let read = |(line, &level): (&Line<'_>, &f64)| {
        let cell = line.fields().nth(at).unwrap_or_default();
        let is_blank = level < faint && real(cell).is_some_and(f64::is_nan);
        if is_blank { Ok(f64::NAN) } else { line.real(cell, "the phase") }
    };
    let mut phases = rows.iter().zip(levels).map(read).collect::<Result<Vec<_>>>()?;
    let is_known = |(&phase, &level): (&f64, &f64)| phase != 0.0 || level >= faint;
    let first = phases.iter().zip(levels).position(is_known).unwrap_or(0);
    let last = phases.iter().zip(levels).rposition(is_known).unwrap_or(0);
    phases[..first].fill(f64::NAN);
    phases[last + 1..].fill(f64::NAN);
    Ok(phases)
}

/// The radians in the unit that a phase's name gives.
fn phase_unit(name: &str) -> f64 {
    if says(name, &["deg", "degree", "degrees"]) || name.contains('°') {
        PI / 180.0
    } else if says(name, &["cycles", "waves"]) || name.contains("2pi") || name.contains("2π") {
        TAU
    } else if says(name, &["pi", "π"]) {
        PI
    } else {
        1.0
    }
}

/// Reads a spectrum that lies near the `expected` wavelength, in m. The intensity is the energy for each unit of
/// the file's own axis, as a spectrometer records it.
pub fn read_spectrum(path: &Path, expected: f64, options: &SpectrumOptions) -> Result<Spectrum> {
    let text = Text::read_up_to(path, MAX_BYTES)?;
    let (rows, whole) = (rows_of(&text)?, |cause: String| {
        Error::new(ErrorKind::InvalidFile, format!("{}: {cause}.", path.display()))
    });
    let headers = text.lines_with_comments().take_while(|line| line.number < rows[0].number);
    let headers: Vec<_> = headers.filter(|line| line.fields().next().is_some()).collect();
    let width = rows[0].fields().count();
    let names = names_of(&headers, width);
    let Some((axis, intensity, phase)) =
        columns_of(names.as_deref(), (width, has_labels(&headers, width)), options.phase)
    else {
        return Err(rows[0].error(format!("it is not clear which of these {width} columns to read. Name them in a line above: wavelength or frequency, intensity, and any phase")));
    };
    let column = |at: usize, what: &str| -> Result<Vec<f64>> {
        rows.iter().map(|line| line.real(line.fields().nth(at).unwrap_or_default(), what)).collect()
    };
    let name = |at: usize| names.as_ref().map(|own| &own[at][..]);
    let (mut places, mut levels) =
        (column(axis, "the wavelength or frequency")?, column(intensity, "the intensity")?);
    if counts_rows(places.iter().copied()) {
        return Err(rows[0].error(
            "the first column counts the rows or the pixels. Remove it, or name the columns",
        ));
    }
    let has_phase = names.iter().flatten().any(|own| starts_as(own, &PHASE));
    linearise(&mut levels, (&headers, name(intensity).unwrap_or_default()), has_phase)
        .map_err(whole)?;
    let mut phases = phase.map(|at| phases_of(&rows, at, &levels)).transpose()?;
    // Names of several words cannot be told apart at spaces, but the phase's unit still follows its name.
    let line = headers.last().map(|own| own.text.to_lowercase()).unwrap_or_default();
    let label = phase.and_then(name).or(line.rsplit_once("phase").map(|own| own.1));
    let radians = label.map_or(1.0, phase_unit);
    phases.iter_mut().flatten().for_each(|own| *own *= radians);
    let dark = DARK * levels.iter().copied().fold(0.0, f64::max);
    let counts: Vec<_> =
        places.iter().zip(&levels).map(|(&x, &own)| x > 0.0 || own >= dark).collect();
    for values in [&mut places, &mut levels].into_iter().chain(&mut phases) {
        let mut counts = counts.iter();
        values.retain(|_| counts.next() == Some(&true));
    }
    floor::remove(&mut levels, options.background).map_err(whole)?;
    let weights = levels.iter().map(|own| own.max(0.0));
    let middle = places.iter().zip(weights.clone()).map(|(x, weight)| x * weight).sum::<f64>()
        / weights.sum::<f64>();
    if middle.is_nan() {
        return Err(whole("no intensity is above the background".into()));
    }
    let unit = options
        .unit
        .map_or_else(|| unit_of(&headers, name(axis), middle, expected), Ok)
        .map_err(whole)?;
    let places: Vec<_> = places.iter().map(|own| own * unit.size).collect();
    let make =
        if unit.is_wavelength { Spectrum::over_wavelengths } else { Spectrum::over_frequencies };
    make(&places, &levels, phases.as_deref()).map_err(|error| {
        whole(error.to_string().trim_start_matches("Spectrum: ").trim_end_matches('.').into())
    })
}
