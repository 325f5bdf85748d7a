//! The spectrum, the power and any beam of a pulse against z, as SVG.

use std::f64::consts::TAU;
use std::io::{self, Write};

use tercet::fft::Plan;
use tercet::optics::{Planes, Propagation};
use tercet::{Context, Real, Result, Scalar, View};

use crate::svg::{self, Frame};

/// The colours span this many decibels below the highest value, in as many steps.
const DECIBELS: usize = 40;

const COLUMNS: usize = 400;

const MAX_ROWS: usize = 200;

/// From the lowest value to the highest.
const COLOURS: [[f64; 3]; 5] = [
    [8.0, 8.0, 40.0],
    [70.0, 30.0, 130.0],
    [190.0, 55.0, 105.0],
    [248.0, 145.0, 50.0],
    [252.0, 250.0, 190.0],
];

pub struct Panel {
    /// What the colours show, and the axis.
    names: [String; 2],
    ends: [f64; 2],
    /// A plane, and the level of each column from 0 to `DECIBELS`.
    rows: Vec<(usize, Vec<usize>)>,
}

impl Panel {
    /// From values at `places`, which ascend, for some planes. It shows the range in which any is visible.
    fn new(names: [&str; 2], places: &[f64], planes: Vec<(usize, Vec<f64>)>) -> Self {
        let peak =
            planes.iter().flat_map(|plane| &plane.1).fold(0.0, |most, value| value.max(most));
        let level = |value: f64| (DECIBELS as f64 + 10.0 * (value / peak).log10()).ceil() as usize;
        let is_seen = |&at: &usize| planes.iter().any(|plane| level(plane.1[at]) > 0);
        let (last, mut seen) = (places.len() - 1, (0..places.len()).filter(is_seen));
        let (low, high) =
            seen.next().map_or((0, last), |low| (low, seen.next_back().unwrap_or(low)));
        let margin = (high - low) / 20 + 1;
        let ends = [places[low.saturating_sub(margin)], places[last.min(high + margin)]];
        let border = |column: usize| {
            let place = ends[0] + (ends[1] - ends[0]) * column as f64 / COLUMNS as f64;
            places.partition_point(|&own| own < place).min(last)
        };
        // A column shows its highest sample, so that no narrow peak is lost.
        let row = |(plane, values): &(usize, Vec<f64>)| {
            let samples =
                |column| &values[border(column)..border(column + 1).max(border(column) + 1)];
            (
                *plane,
                (0..COLUMNS)
                    .map(|at| level(samples(at).iter().copied().fold(0.0, f64::max)))
                    .collect(),
            )
        };
        Self { names: names.map(String::from), ends, rows: planes.iter().map(row).collect() }
    }
}

/// The energy for each area along the last axis of a cross-section, through the beam's axis. A planar guide's is
/// summed over its modes.
fn fluence<C: Scalar>(
    field: &[C],
    coordinates: &[(String, Vec<f64>)],
    [inner, n]: [usize; 2],
) -> Vec<f64> {
    let points = coordinates[coordinates.len() - 1].1.len();
    let (lines, mut sums) = (field.chunks(points * inner * n).enumerate(), vec![0.0; points]);
    for (_, line) in
        lines.filter(|line| coordinates.len() == 1 || line.0 == coordinates[0].1.len() / 2)
    {
        for (sum, own) in sums.iter_mut().zip(line.chunks(inner * n)) {
            *sum += own.iter().map(|a| a.abs_squared().widen()).sum::<f64>();
        }
    }
    sums
}

/// The first member's spectrum over the wavelength, its power over time, and any beam.
pub fn panels<R: Real>(
    host: &Context,
    result: &Propagation<R>,
    planes: &Planes,
) -> Result<Vec<Panel>> {
    let (grid, n, omega) = (&result.grid, result.grid.points(), result.grid.frequencies());
    let mut bins: Vec<_> = (0..n).filter(|&bin| omega[bin] > grid.omega0() / 8.0).collect();
    bins.sort_by(|&a, &b| omega[b].total_cmp(&omega[a]));
    let power = |rows: &[R::Complex]| {
        let mut sums = vec![0.0; n];
        for (row, area) in rows.chunks(n).zip(result.areas.iter().cycle()) {
            sums.iter_mut().zip(row).for_each(|(sum, a)| *sum += area * a.abs_squared().widen());
        }
        sums
    };
    let (plan, mut spectra, mut powers, mut beams) =
        (Plan::new([n]), Vec::new(), Vec::new(), Vec::new());
    let (count, rows) = (result.z.len(), result.z.len().min(MAX_ROWS));
    // An axis of a cross-section has four points or more.
    let inner = 1 + usize::from(result.field.shape().iter().rev().nth(1) == Some(&2));
    for plane in (0..rows).map(|row| row * (count - 1) / (rows - 1).max(1)) {
        let field = &planes.read::<R::Complex>(0, plane)?.into_vec()?;
        let spectrum =
            power(plan.fft(host, View::from_slice(field, [field.len() / n, n])?)?.as_slice()?);
        spectra.push((plane, bins.iter().map(|&bin| spectrum[bin]).collect()));
        powers.push((plane, power(field)));
        if !result.coordinates.is_empty() {
            beams.push((plane, fluence(field, &result.coordinates, [inner, n])));
        }
    }
    let light = grid.omega0() * grid.wavelength() / TAU;
    let wavelengths: Vec<_> = bins.iter().map(|&bin| 1e9 * TAU * light / omega[bin]).collect();
    let times: Vec<_> = grid.times().iter().map(|t| 1e12 * t).collect();
    let mut panels = vec![
        Panel::new(["energy for each frequency", "Wavelength (nm)"], &wavelengths, spectra),
        Panel::new(["power", "Time (ps)"], &times, powers),
    ];
    if let Some((name, places)) = result.coordinates.last() {
        let places: Vec<_> = places.iter().map(|place| 1e3 * place).collect();
        panels.push(Panel::new(["fluence", &format!("{name} (mm)")], &places, beams));
    }
    Ok(panels)
}

fn colour(level: usize) -> String {
    let place = (level * (COLOURS.len() - 1)) as f64 / DECIBELS as f64;
    let lower = (place as usize).min(COLOURS.len() - 2);
    let mixed = |at: usize| {
        COLOURS[lower][at] + (place - lower as f64) * (COLOURS[lower + 1][at] - COLOURS[lower][at])
    };
    format!("#{:02x}{:02x}{:02x}", mixed(0) as u8, mixed(1) as u8, mixed(2) as u8)
}

pub fn draw(out: &mut dyn Write, title: &str, z: &[f64], panels: &[Panel]) -> io::Result<()> {
    svg::side_by_side(out, panels.len(), |out, index| {
        let (Panel { names: [what, name], ends, rows }, mut paths) =
            (&panels[index], vec![String::new(); DECIBELS + 1]);
        let frame = Frame::filled_by(ends, &[0.0, z[z.len() - 1]]);
        frame.open(out, &format!("{title}: {what}, over {DECIBELS} dB"), [name, "z (m)"], &[])?;
        let across = |column: usize| ends[0] + (ends[1] - ends[0]) * column as f64 / COLUMNS as f64;
        for (row, (plane, levels)) in rows.iter().enumerate() {
            let neighbours = [row.saturating_sub(1), (row + 1).min(rows.len() - 1)];
            let [low, high] = neighbours.map(|other| (z[*plane] + z[rows[other].0]) / 2.0);
            let mut first = 0;
            for alike in levels.chunk_by(|a, b| a == b) {
                let ((x0, y0), (x1, y1)) = (
                    frame.pixel(across(first), low),
                    frame.pixel(across(first + alike.len()), high),
                );
                paths[alike[0].min(DECIBELS)] +=
                    &format!("M{x0:.1} {y0:.1}H{x1:.1}V{y1:.1}H{x0:.1}");
                first += alike.len();
            }
        }
        writeln!(out, r#"<g shape-rendering="crispEdges">"#)?;
        for (level, path) in paths.iter().enumerate().filter(|path| !path.1.is_empty()) {
            writeln!(out, r#"<path fill="{}" d="{path}"/>"#, colour(level))?;
        }
        svg::close(out)
    })
}
