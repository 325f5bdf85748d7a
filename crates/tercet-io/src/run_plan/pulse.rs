//! The section `[pulse]`.

use std::f64::consts::{LN_2, PI, SQRT_2};

use tercet_core::{Array, Complex64, Result, Scalar};
use tercet_physics::optics::{CrossSection, Grid, LIGHT};

use super::media::Rows;
use super::section::Section;

const KEYS: [&str; 11] = [
    "shape",
    "peak_power",
    "energy",
    "duration",
    "t0",
    "chirp",
    "delay",
    "angle",
    "modes",
    "waist",
    "focus",
];

/// The input, as a product of its factors. The field itself may be large, so it is made on demand.
pub struct Pulse {
    /// An axis for a list of powers or energies, and then one for the members of the noise.
    batch: Vec<usize>,
    shape: Vec<usize>,
    /// The root of each peak power.
    heights: Vec<f64>,
    /// The amplitude of each row, and by how much it comes early, for a power of 1.
    rows: Vec<[f64; 2]>,
    /// The amplitude of x = t/t0.
    envelope: fn(f64) -> f64,
    t0: f64,
    chirp: f64,
    delay: f64,
}

/// A Gaussian beam of power 1 behind a mirror that focuses it: each point's amplitude, and its lead in m.
fn beam(section: &Section, across: &CrossSection) -> Result<Vec<[f64; 2]>> {
    let (waist, focus) =
        (section.need::<f64>("waist")?, section.get("focus")?.unwrap_or(f64::INFINITY));
    let squares = across.coordinates().into_iter().fold(vec![0.0], |before, axis| {
        before.iter().flat_map(|square| axis.iter().map(move |x| square + x * x)).collect()
    });
    let amplitude = |square: &f64| (-square / (waist * waist)).exp();
    let power: f64 = squares
        .iter()
        .zip(across.areas())
        .map(|(square, area)| area * amplitude(square).powi(2))
        .sum();
    if waist <= 0.0 || focus == 0.0 {
        return Err(section.error("the waist must be positive, and the focus not 0"));
    } else if power == 0.0 || squares.iter().filter(|square| amplitude(square) > 0.01).count() < 2 {
        return Err(section.error(format!(
            "a waist of {waist:e} m is too narrow for the points of the cross-section"
        )));
    }
    Ok(squares
        .iter()
        .map(|square| [amplitude(square) / power.sqrt(), square / (2.0 * focus)])
        .collect())
}

/// Each row's amplitude and lead, through the modes, the cross-section and the polarisations.
fn rows(section: &Section, rows: &Rows) -> Result<Vec<[f64; 2]>> {
    let points = match &rows.section {
        Some(across) => beam(section, across)?,
        None if section.has("waist") || section.has("focus") => {
            return Err(section.error("a waist and a focus need a cross-section"));
        }
        None => vec![[1.0, 0.0]],
    };
    let modes = rows.shape.iter().product::<usize>() / (points.len() * rows.polarisations);
    let (shares, angle) =
        (section.get("modes")?.unwrap_or(vec![1.0]), section.get::<f64>("angle")?.unwrap_or(0.0));
    let total = shares.iter().sum::<f64>();
    if section.has("angle") && rows.polarisations == 1 {
        return Err(section.error("an angle needs two polarisations"));
    } else if shares.len() > modes || total <= 0.0 || shares.iter().any(|&share| share < 0.0) {
        return Err(section.error(format!("modes should be shares of the power for up to {modes} modes, not negative and not all 0")));
    }
    let mut all = Vec::new();
    for mode in (0..modes).map(|at| shares.get(at).map_or(0.0, |share| (share / total).sqrt())) {
        for [amplitude, lead] in &points {
            let parts = [angle.cos(), angle.sin()].into_iter().take(rows.polarisations);
            all.extend(parts.map(|part| [mode * amplitude * part, lead / LIGHT]));
        }
    }
    Ok(all)
}

impl Pulse {
    pub(super) fn read(
        root: &Section,
        grid: &Grid,
        medium: &Rows,
        copies: Option<usize>,
    ) -> Result<Self> {
        let section = root.table("pulse", &KEYS)?;
        // With the width at half maximum and the area of its square.
        let (envelope, width, area): (fn(f64) -> f64, _, _) =
            match &section.need::<String>("shape")?.to_lowercase()[..] {
                "sech" => (|x| 1.0 / x.cosh(), 2.0 * (1.0 + SQRT_2).ln(), 2.0),
                "gaussian" => (|x| (-x * x / 2.0).exp(), 2.0 * LN_2.sqrt(), PI.sqrt()),
                _ => return Err(section.error("shape should be \"sech\" or \"gaussian\"")),
            };
        let (time, strength) =
            (section.one_of(&["duration", "t0"])?, section.one_of(&["peak_power", "energy"])?);
        let t0 = section.need::<f64>(time)? / if time == "t0" { 1.0 } else { width };
        let strengths = section.need::<Vec<f64>>(strength)?;
        let (chirp, delay) =
            (section.get("chirp")?.unwrap_or(0.0), section.get::<f64>("delay")?.unwrap_or(0.0));
        let problem = if t0 <= 0.0 {
            format!("{time} must be positive")
        } else if strengths.is_empty() || strengths.iter().any(|&own| own < 0.0) {
            format!("{strength} needs a value, and none may be negative")
        } else if delay.abs() > grid.window() / 2.0 {
            "the delay, in seconds, lies outside the window".into()
        } else if copies == Some(0) {
            "the noise needs a member".into()
        } else {
            let scan = section.is_list(strength).then_some(strengths.len());
            let peaks = strengths
                .iter()
                .map(|own| if strength == "energy" { own / (area * t0) } else { *own });
            let (batch, heights) =
                (scan.into_iter().chain(copies).collect(), peaks.map(f64::sqrt).collect());
            let (shape, rows) = (medium.shape.clone(), rows(&section, medium)?);
            return Ok(Self { batch, shape, heights, rows, envelope, t0, chirp, delay });
        };
        Err(section.error(problem))
    }

    /// The number of members, and the shape of one.
    pub fn shape(&self, grid: &Grid) -> (usize, Vec<usize>) {
        let members = self.batch.iter().fold(1_usize, |all, &own| all.saturating_mul(own));
        (members, [&self.shape[..], &[grid.points()]].concat())
    }

    /// The field of all members.
    pub fn field<C: Scalar>(&self, grid: &Grid) -> Result<Array<C>> {
        let (members, shape) = self.shape(grid);
        let mut field = Array::host_zeros(&[self.batch.clone(), shape].concat())?;
        let (times, omega0, carrier) =
            (grid.times(), grid.omega0(), f64::from(grid.is_carrier_resolved()));
        for (index, row) in field.view_mut().into_slice()?.chunks_mut(grid.points()).enumerate() {
            let [amplitude, lead] = self.rows[index % self.rows.len()];
            let height =
                amplitude * self.heights[index / self.rows.len() / (members / self.heights.len())];
            for (value, t) in row.iter_mut().zip(&times) {
                let x = (t - self.delay + lead) / self.t0;
                let phase =
                    -self.chirp * x * x / 2.0 - omega0 * (carrier * (t - self.delay) + lead);
                *value = (height * (self.envelope)(x) * Complex64::cis(phase)).convert();
            }
        }
        Ok(field)
    }
}
