//! What a watch can find, and what to tell the user of it.

use std::f64::consts::{PI, TAU};

use crate::{Grid, LIGHT, Problem};

/// The places where light must not gather.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Window,
    Band,
    /// The waves that are nearly too fine for a cross-section.
    Fine,
    Highest,
}

pub const PLACES: [Place; 4] = [Place::Window, Place::Band, Place::Fine, Place::Highest];

impl Place {
    /// The shares of the energy that it must gain for a warning, and for a stop.
    pub fn limits(self) -> [f64; 2] {
        match self {
            Self::Window | Self::Fine => [1e-4, 1e-3],
            // A soliton of order 4 errs by 4 % once 2·10⁻⁵ is there.
            Self::Band => [1e-5, 5e-5],
            Self::Highest => [3e-3, 1e-2],
        }
    }
}

#[derive(Clone, Copy)]
pub enum Alarm {
    /// This share of the energy is in a place. For the band, it says whether that is mostly at the blue end.
    Stray(Place, f64, bool),
    /// The grid's times count the electrons wrongly by this share.
    Sampling(f64),
}

fn grid_with(grid: &Grid, points: usize, window: usize) -> String {
    let window = (window as f64 * grid.window()) as f32;
    format!("{} points in a window of {window:e} s", points * grid.points())
}

/// What would take in more of the spectrum at one of its ends.
fn wider_band(problem: &Problem, is_blue: bool) -> String {
    let (grid, omega) = (&problem.grid, problem.grid.bin_frequencies());
    let sign = if is_blue { 1.0 } else { -1.0 };
    let open = omega.iter().zip(&problem.open).filter(|bin| *bin.1 > 0.0);
    let end = sign * open.map(|bin| sign * bin.0).fold(f64::MIN, f64::max);
    let centre = if grid.is_carrier_resolved() { 0.0 } else { grid.omega0() };
    let (spacing, wavelength) = (TAU / grid.window(), TAU * LIGHT / end);
    let is_at = |omega: f64| (end - omega).abs() < 2.5 * spacing;
    let limit = grid.band().map(|band| band[usize::from(!is_blue)]);
    if is_at(centre + sign * PI / grid.step()) {
        format!("where it is aliased. Use {}", grid_with(grid, 2, 1))
    } else if let Some(limit) = limit.filter(|limit| is_at(TAU * LIGHT / limit)) {
        let wider = limit * 1.5_f64.powf(-sign);
        format!(
            "where it is cut off at {limit:.3e} m. Let the band reach {wider:.2e} m, as far as any dispersion fit does, or use an absorber"
        )
    } else if is_at(0.0) {
        "where its frequency falls to 0. Use an absorber".into()
    } else {
        format!(
            "where the dispersion fit ends, at {wavelength:.3e} m. Choose a fit that reaches further, or use an absorber"
        )
    }
}

impl Alarm {
    /// What has happened by this share of the way, and what would do.
    pub fn describe(&self, problem: &Problem, progress: f64) -> String {
        let grid = &problem.grid;
        let (place, share, is_blue) = match *self {
            Self::Stray(place, share, is_blue) => (place, share, is_blue),
            Self::Sampling(error) => {
                let (percent, finer) = (100.0 * error, grid_with(grid, 2, 1));
                return format!(
                    "the times are too far apart for the rate of ionisation, so the electrons err by {percent:.0} %. Use {finer}"
                );
            }
        };
        let news = match place {
            Place::Window => {
                // Light that goes on as fast must still be inside at the end.
                let factor = if progress > 0.0 { (1.25 / progress).clamp(2.0, 64.0) } else { 2.0 };
                let factor = (factor.ceil() as usize).next_power_of_two();
                let wider = grid_with(grid, factor, factor);
                format!("is at an edge of the window, where it wraps round unless it is absorbed. Use {wider}, or an absorber. If it is meant to wrap round, turn the watch off")
            }
            Place::Band => format!("is at an edge of the band, {}", wider_band(problem, is_blue)),
            Place::Fine => {
                "has gone into waves nearly too fine for the cross-section, as it does in a collapse. Use a finer grid, with twice the points across, or less power".into()
            }
            Place::Highest => "has gone into the highest mode. Use twice as many modes".into(),
        };
        format!("{share:.1e} of the energy {news}")
    }
}
