//! Which columns of a spectrum's file hold what.

use super::SpectrumUnit;
use crate::text::{Line, real};

/// The words that name the axis, the intensity and the phase. A column's name need only start with one.
const AXIS: [&str; 9] = ["wave", "lambda", "λ", "wl", "freq", "omega", "nm", "thz", "energy"];
const INTENSITY: [&str; 10] =
    ["int", "scope", "spec", "power", "psd", "level", "signal", "counts", "sample", "amp"];
pub const PHASE: [&str; 3] = ["phase", "phi", "φ"];

/// The words that name the columns of a pulse in time, which a FROG program may save beside its spectrum.
const TIME: [&str; 3] = ["time", "temporal", "delay"];

/// The cells of a header line in lower case, for each way to split it. The last is into words, each with its unit.
fn splits(line: &Line<'_>) -> impl Iterator<Item = Vec<String>> {
    let by = |separator: char| {
        line.text.split(separator).map(|own| own.trim().trim_matches('"').to_lowercase()).collect()
    };
    let mut words = Vec::<String>::new();
    for word in line.fields().map(str::to_lowercase) {
        let is_name = |name: &&mut String| !name.starts_with(['(', '[']);
        match words.last_mut().filter(is_name).filter(|_| word.starts_with(['(', '['])) {
            Some(name) => name.push_str(&word),
            None => words.push(word),
        }
    }
    ['\t', ';', ',', '|'].map(by).into_iter().chain([words])
}

fn is_unit(cell: &str) -> bool {
    cell.trim_matches(|c| "#()[] ".contains(c)).parse::<SpectrumUnit>().is_ok()
}

/// The name of each column with its unit, from the last header line that has them all and any line of units below it.
pub fn names_of(headers: &[Line<'_>], width: usize) -> Option<Vec<String>> {
    let last = || headers.iter().rev().take(3);
    let units = last().find_map(|line| {
        splits(line).find(|own| (2..=width).contains(&own.len()) && is_unit(&own[0]))
    });
    let are_named = |own: &Vec<String>| own.len() == width && are_names(own) && !is_unit(&own[0]);
    let Some(mut names) = last().find_map(|line| splits(line).find(are_named)) else {
        return units.filter(|own| own.len() == width);
    };
    for (name, unit) in names.iter_mut().zip(units.unwrap_or_default()) {
        *name = format!("{name} {unit}");
    }
    Some(names)
}

/// Whether the last header line has a cell for each column, and is not a title.
pub fn has_labels(headers: &[Line<'_>], width: usize) -> bool {
    let are_labels = |(way, cells): (usize, Vec<String>)| {
        cells.len() == width
            && cells.iter().all(|own| real(own).is_none())
            && (way < 4 || cells[0] == "x")
    };
    headers.last().is_some_and(|line| splits(line).enumerate().any(are_labels))
}

/// Whether some cells name columns, and are not a setting with its value.
fn are_names(cells: &[String]) -> bool {
    let has = |starts: &[&str]| cells.iter().any(|own| starts_as(own, starts));
    cells.iter().all(|own| real(own).is_none())
        && (starts_as(&cells[0], &AXIS) || (has(&AXIS) && has(&INTENSITY)))
}

pub fn starts_as(name: &str, starts: &[&str]) -> bool {
    name.split(|c: char| !c.is_alphanumeric())
        .any(|word| starts.iter().any(|start| word.starts_with(start)))
}

/// The columns of the axis, of the intensity, and of any phase.
pub fn columns_of(
    names: Option<&[String]>,
    (width, has_labels): (usize, bool),
    wants_phase: Option<bool>,
) -> Option<(usize, usize, Option<usize>)> {
    let Some(names) = names else {
        let has_phase = wants_phase.unwrap_or(width > 2);
        let is_clear =
            width == 2 || ([3, 5].contains(&width) && !has_labels) || wants_phase.is_some();
        return (is_clear && width >= 2 + usize::from(has_phase)).then_some((
            0,
            1,
            has_phase.then_some(2),
        ));
    };
    // The columns after that of a time are the pulse's, up to the next wavelength or frequency.
    let is_temporal = |at: usize| {
        let head = names[..=at].iter().rfind(|own| starts_as(own, &TIME) || starts_as(own, &AXIS));
        head.is_some_and(|own| starts_as(own, &TIME))
    };
    let find = |starts: &[&str], taken: &[Option<usize>]| {
        let free = || (0..width).filter(|at| !taken.contains(&Some(*at)) && !is_temporal(*at));
        starts.iter().find_map(|start| free().find(|&at| starts_as(&names[at], &[start])))
    };
    let phase = find(&PHASE, &[]);
    let axis = find(&AXIS, &[phase])?;
    let only = (0..width)
        .find(|&at| at != axis && Some(at) != phase)
        .filter(|_| width == 2 + usize::from(phase.is_some()));
    let intensity = find(&INTENSITY, &[phase, Some(axis)]).or(only)?;
    match wants_phase {
        Some(true) => Some((
            axis,
            intensity,
            Some(phase.or((width > 2 && axis.max(intensity) < 2).then_some(2))?),
        )),
        wanted => Some((axis, intensity, phase.filter(|_| wanted.is_none()))),
    }
}
