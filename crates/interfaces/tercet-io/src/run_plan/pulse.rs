//! The section `[pulse]`.

use std::f64::consts::{LN_2, PI, SQRT_2};
use std::path::PathBuf;

use tercet_arrays::fft::Plan;
use tercet_core::{Array, Complex64, Context, Result, Scalar, View};
use tercet_optics::{CrossSection, Grid, LIGHT, Spectrum, disperse};

use super::media::Rows;
use super::section::Section;
use crate::{SpectrumOptions, read_spectrum};

const KEYS: [&str; 16] = [
    "spectrum",
    "unit",
    "background",
    "phase",
    "phases",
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
    /// The root of each peak power, or of each energy for a measured spectrum.
    heights: Vec<f64>,
    /// The amplitude of each row, and by how much it comes early, for a power of 1.
    rows: Vec<[f64; 2]>,
    form: Form,
    delay: f64,
    /// The spectral phases that are added, from the GDD on.
    phases: Vec<f64>,
}

enum Form {
    Formula {
        /// The amplitude of x = t/t0.
        envelope: fn(f64) -> f64,
        t0: f64,
        chirp: f64,
    },
    Measured(Spectrum),
}

/// A formula, and its energy for a peak power of 1.
fn formula(section: &Section) -> Result<(Form, f64)> {
    if let Some(key) = ["unit", "background", "phase"].into_iter().find(|key| section.has(key)) {
        return Err(section.error(format!("{key} goes with a spectrum")));
    }
    // With the width at half maximum and the area of its square.
    let (envelope, width, area): (fn(f64) -> f64, _, _) =
        match &section.need::<String>("shape")?.to_lowercase()[..] {
            "sech" => (|x| 1.0 / x.cosh(), 2.0 * (1.0 + SQRT_2).ln(), 2.0),
            "gaussian" => (|x| (-x * x / 2.0).exp(), 2.0 * LN_2.sqrt(), PI.sqrt()),
            _ => return Err(section.error("shape should be \"sech\" or \"gaussian\"")),
        };
    let time = section.one_of(&["duration", "t0"])?;
    let t0 = section.need::<f64>(time)? / if time == "t0" { 1.0 } else { width };
    if t0 <= 0.0 {
        return Err(section.error(format!("{time} must be positive")));
    }
    Ok((Form::Formula { envelope, t0, chirp: section.get("chirp")?.unwrap_or(0.0) }, area * t0))
}

fn measured(section: &Section, grid: &Grid, files: &mut Vec<PathBuf>) -> Result<Form> {
    if let Some(key) =
        ["shape", "duration", "t0", "chirp", "peak_power"].into_iter().find(|key| section.has(key))
    {
        return Err(
            section.error(format!("a spectrum takes an energy and any phases, but no {key}"))
        );
    }
    let unit = section.get::<String>("unit")?.map(|own| section.check(own.parse())).transpose()?;
    let options = unit.into_iter().fold(SpectrumOptions::default(), SpectrumOptions::unit);
    let options = section.set(
        "phase",
        section.set("background", options, SpectrumOptions::background)?,
        SpectrumOptions::phase,
    )?;
    read_spectrum(&section.file("spectrum", files)?, grid.wavelength(), &options)
        .map(Form::Measured)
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
        files: &mut Vec<PathBuf>,
    ) -> Result<Self> {
        let section = root.table("pulse", &KEYS)?;
        let (form, area) = if section.has("spectrum") {
            (measured(&section, grid, files)?, 1.0)
        } else {
            formula(&section)?
        };
        let strength = section.one_of(&["peak_power", "energy"])?;
        let strengths = section.need::<Vec<f64>>(strength)?;
        let delay = section.get::<f64>("delay")?.unwrap_or(0.0);
        let problem = if strengths.is_empty() || strengths.iter().any(|&own| own < 0.0) {
            format!("{strength} needs a value, and none may be negative")
        } else if delay.abs() > grid.window() / 2.0 {
            "the delay, in seconds, lies outside the window".into()
        } else if copies == Some(0) {
            "the noise needs a member".into()
        } else {
            let scan = section.is_list(strength).then_some(strengths.len());
            let peaks =
                strengths.iter().map(|own| if strength == "energy" { own / area } else { *own });
            let (batch, heights) =
                (scan.into_iter().chain(copies).collect(), peaks.map(f64::sqrt).collect());
            let (shape, rows) = (medium.shape.clone(), rows(&section, medium)?);
            let phases = section.get("phases")?.unwrap_or_default();
            return Ok(Self { batch, shape, heights, rows, form, delay, phases });
        };
        Err(section.error(problem))
    }

    /// The number of members, and the shape of one.
    pub fn shape(&self, grid: &Grid) -> (usize, Vec<usize>) {
        let members = self.batch.iter().fold(1_usize, |all, &own| all.saturating_mul(own));
        (members, [&self.shape[..], &[grid.points()]].concat())
    }

    /// The pulse of height 1 that comes this much early. `terms` are the transform of a measured one.
    fn early(
        &self,
        host: &Context,
        grid: &Grid,
        terms: &[Complex64],
        lead: f64,
    ) -> Result<Array<Complex64>> {
        let (omega0, carrier) = (grid.omega0(), f64::from(grid.is_carrier_resolved()));
        let Form::Formula { envelope, t0, chirp } = self.form else {
            let turn = |omega: f64| (omega - (1.0 - carrier) * omega0) * self.delay - omega * lead;
            let terms: Vec<_> = terms
                .iter()
                .zip(grid.frequencies())
                .map(|(own, omega)| own * Complex64::cis(turn(omega)))
                .collect();
            return Plan::new([terms.len()]).ifft(host, View::from_slice(&terms, [terms.len()])?);
        };
        let value = |t: f64| {
            let x = (t - self.delay + lead) / t0;
            envelope(x)
                * Complex64::cis(
                    -chirp * x * x / 2.0 - omega0 * (carrier * (t - self.delay) + lead),
                )
        };
        Array::from_vec(grid.times().into_iter().map(value).collect(), [grid.points()])
    }

    /// The field of all members. Any transforms run on the `host`.
    pub fn field<C: Scalar>(&self, host: &Context, grid: &Grid) -> Result<Array<C>> {
        let (members, shape) = self.shape(grid);
        let mut field = Array::host_zeros(&[self.batch.clone(), shape].concat())?;
        let terms = match &self.form {
            Form::Measured(spectrum) => Plan::new([grid.points()])
                .fft(host, spectrum.pulse::<Complex64>(host, grid, 1.0)?.view())?
                .into_vec()?,
            Form::Formula { .. } => Vec::new(),
        };
        let mut last = (f64::NAN, Vec::new());
        for (index, row) in field.view_mut().into_slice()?.chunks_mut(grid.points()).enumerate() {
            let [amplitude, lead] = self.rows[index % self.rows.len()];
            if lead != last.0 {
                let pulse = self.early(host, grid, &terms, lead)?;
                let pulse = if self.phases.is_empty() {
                    pulse
                } else {
                    disperse(host, grid, pulse.view(), &self.phases)?
                };
                last = (lead, pulse.into_vec()?);
            }
            let height =
                amplitude * self.heights[index / self.rows.len() / (members / self.heights.len())];
            row.iter_mut().zip(&last.1).for_each(|(value, own)| *value = (height * own).convert());
        }
        Ok(field)
    }
}
